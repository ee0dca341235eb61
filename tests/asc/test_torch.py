"""CPU torch tensors as arguments: torch's own where it is installed, and else a stand-in's."""

import importlib.util
import sys
import types

import ml_dtypes
import numpy as np
import pytest
from workbench import launch, load, store

import perfmodel


class Tensor:
    """The part of `torch.Tensor` that these tests reach, with torch's refusals."""

    def __init__(self, array, device="cpu", requires_grad=False):
        self._array, self._requires_grad = array, requires_grad
        self.dtype = f"torch.{array.dtype}"
        self.device = types.SimpleNamespace(type=device)

    def __getitem__(self, key):
        return Tensor(self._array[key])

    def as_subclass(self, subclass):
        return subclass(self._array)

    def requires_grad_(self):
        return Tensor(self._array, requires_grad=True)

    def detach(self):
        return Tensor(self._array)

    def view(self, dtype):
        return Tensor(self._array.view(dtype))

    def tolist(self):
        return self._array.astype(float).tolist()

    def numpy(self):
        if self._requires_grad or self._array.dtype.type.__module__ != "numpy":
            raise TypeError("this tensor cannot become an array")
        return self._array


@pytest.fixture
def torch(monkeypatch):
    if importlib.util.find_spec("torch"):
        return importlib.import_module("torch")
    module = types.ModuleType("torch")
    module.Tensor = Tensor
    module.tensor = lambda values, dtype, device="cpu": Tensor(np.array(values, dtype), device)
    for name in ("int8", "int16", "int32", "int64", "float32", "bfloat16", "float8_e5m2"):
        setattr(module, name, getattr(ml_dtypes, name, None) or getattr(np, name))
    monkeypatch.setitem(sys.modules, "torch", module)
    return module


def copy(x, y):
    store(y, load(x))


@pytest.mark.parametrize("name", ["float32", "int64", "bfloat16", "float8_e5m2"])
def test_a_tensor_is_written_in_place_even_through_a_strided_view(torch, name):
    x, y = (torch.tensor(each, dtype=getattr(torch, name)) for each in ([1, 2], [7, 7, 7, 7]))
    [output] = launch(copy, x, y[::2]).outputs
    assert y.tolist() == [1, 7, 2, 7]
    assert output.dtype.name == name


def test_a_subclass_and_a_tensor_with_a_gradient_are_tensors_too(torch):
    class Weights(torch.Tensor):
        pass

    x, y = (torch.tensor(each, dtype=torch.float32) for each in ([1, 2], [0, 0]))
    launch(copy, x.as_subclass(Weights), y.requires_grad_())
    assert y.tolist() == [1, 2]


def test_a_tensor_on_a_device_is_refused(torch):
    with pytest.raises(perfmodel.Error, match=r"Move it to the host with \.cpu"):
        launch(print, torch.tensor([1], dtype=torch.float32, device="meta"))
