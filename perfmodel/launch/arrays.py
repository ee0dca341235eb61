"""A caller's arrays and torch tensors, as contiguous NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import Array


def as_numpy(value: Any) -> Array | None:
    """Return an array or a CPU torch tensor as an array on the same memory, and else None."""
    if isinstance(value, np.ndarray):
        if not value.dtype.isnative:
            raise Error("an array has the wrong byte order. Convert it with astype first.")
        return value
    if "torch" not in sys.modules:  # so there is no tensor, and no need for a slow import
        return None
    import torch

    if not isinstance(value, torch.Tensor):
        return None
    if value.device.type != "cpu":
        raise Error(f"a tensor is on {value.device}. Move it to the host with .cpu().")
    dtype, tensor = dtypes.as_dtype(value.dtype), value.detach()
    if dtype.itemsize <= 4:  # as integers, since torch hands NumPy no bfloat16, float8 or complex32
        tensor = tensor.view(getattr(torch, f"int{8 * dtype.itemsize}"))
    array: Array = tensor.numpy().view(dtype.numpy)
    return array


def packed(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return each array itself if it is contiguous, and else a copy, which its aliases share."""
    copies: dict[object, Array] = {}
    for array in arrays.values():
        if _layout(array) not in copies:
            copy = np.ascontiguousarray(array)
            if not array.flags.c_contiguous:
                copy.flags.writeable = array.flags.writeable
            copies[_layout(array)] = copy
    return {name: copies[_layout(array)] for name, array in arrays.items()}


def unpack(name: str, arrays: Mapping[str, Array], copy: Array) -> None:
    """Bring the array `name` up to date with what the kernel wrote to its `packed` form."""
    array = arrays[name]
    for other, rival in arrays.items():
        were_apart = not (array.flags.c_contiguous and rival.flags.c_contiguous)
        if were_apart and _layout(rival) != _layout(array) and np.shares_memory(array, rival):
            raise Error(
                f"the kernel writes {name}, which overlaps {other}, and one of them is not "
                "contiguous. Pass contiguous arrays, or a copy of one."
            )
    if not array.flags.c_contiguous:
        array[...] = copy


def _layout(array: Array) -> object:
    return array.ctypes.data, array.shape, array.strides, array.dtype
