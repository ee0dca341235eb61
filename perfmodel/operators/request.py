"""What a user asked for, sorted into inputs, knobs and options, and checked."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Error, unknown, whole_number
from ..isa.dtypes import Array, as_dtype
from ..options import OPTION_NAMES, Options
from ..record.arrays import as_numpy
from ..record.launch import located
from .declare import TARGET_KNOBS, Launch, Operator, Target, TensorSpec
from .lookup import OperatorLike, find

Shapes = Sequence[int | Sequence[int]]


@dataclass(frozen=True, eq=False)
class Request:
    operator: Operator
    specs: list[TensorSpec]
    arrays: list[Array] | None
    knobs: dict[str, Any]
    options: Options

    @classmethod
    def of(
        cls,
        kernel: OperatorLike,
        inputs: Sequence[Any],
        shapes: Shapes | None,
        dtype: Any,
        settings: Mapping[str, Any],
    ) -> Request:
        operator = find(kernel)
        check_names(operator, settings)
        given = {name: value for name, value in settings.items() if value is not None}
        knobs = {name: value for name, value in given.items() if name not in OPTION_NAMES}
        options = Options.of(**{name: given[name] for name in given.keys() & OPTION_NAMES})
        arrays = None
        if inputs:
            if shapes is not None:
                raise Error("give either input arrays or shapes, not both.")
            arrays = as_arrays(inputs)
            if operator.adapt:
                arrays, knobs = operator.adapt(arrays, knobs)
        for name, knob in operator.knobs.items():
            if knob.default is knob.empty and name not in knobs and name not in TARGET_KNOBS:
                raise Error(f"{operator.name} needs {name} (--{name.replace('_', '-')}).")
        names = operator.input_names(knobs)
        if arrays is None:
            specs = _specs(operator, len(names), shapes, dtype)
        else:
            specs = _specs_of_arrays(arrays, dtype)
        if len(specs) != len(names):
            raise Error(
                f"{operator.name} takes {len(names)} inputs ({', '.join(names)}), not {len(specs)}."
            )
        return cls(operator, specs, arrays, knobs, options)

    @cached_property
    def target(self) -> Target:
        chip = self.options.chip
        cores = whole_number("cores", self.knobs.get("cores", chip.core.count))
        return Target(
            cores, whole_number("ub_bytes", self.knobs.get("ub_bytes", chip.core.ub_bytes)), chip
        )

    @cached_property
    def launch(self) -> Launch:
        """The host side's plan."""
        name, declared = self.operator.name, self.operator.knobs
        required = {key for key, knob in declared.items() if knob.default is knob.empty}
        knobs = {key: getattr(self.target, key) for key in required.intersection(TARGET_KNOBS)}
        knobs |= {key: value for key, value in self.knobs.items() if key in declared}
        try:
            launch = self.operator.host(self.target, *self.specs, **knobs)
        except Error:
            raise
        except Exception as error:
            raise located(error, f"the host side of {name}") from error
        if not isinstance(launch, Launch):
            raise Error(f"the host side of {name} must return a perfmodel.Launch, not {launch!r}.")
        whole_number(f"the number of blocks that {name} launches", launch.blocks)
        return launch

    def tiling(self) -> dict[str, Any]:
        tiling = self.launch.tiling
        return dict(tiling() if callable(tiling) else tiling)

    def evaluate(self, function: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
        """Call a reference with the inputs and the knobs that it names."""
        knobs = {name: knob.default for name, knob in self.operator.knobs.items()} | self.knobs
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
        named = {name: knobs[name] for name in list(parameters)[len(arrays) :] if name in knobs}
        named |= {
            name: knobs[name]
            for name, each in parameters.items()
            if each.kind is each.KEYWORD_ONLY and name in knobs
        }
        try:
            with np.errstate(all="ignore"):
                results = function(*arrays, **named)
        except Exception as error:
            raise located(error, f"the reference of {self.operator.name}") from error
        return [
            np.asarray(each)
            for each in (results if isinstance(results, tuple | list) else [results])
        ]


def check_names(operator: Operator, settings: Mapping[str, Any]) -> None:
    """Refuse a setting that neither the operator nor a run has."""
    valid = {*OPTION_NAMES, *TARGET_KNOBS, *operator.knobs}
    for name in settings:
        if name not in valid:
            raise unknown(f"knob of {operator.name}", name, valid)


def as_arrays(inputs: Sequence[Any]) -> list[Array]:
    """Return the inputs as arrays. A Python number takes the type of the first array."""
    arrays = [as_numpy(each) for each in inputs]
    first = next((each for each in arrays if each is not None), None)
    converted = []
    for value, array in zip(inputs, arrays, strict=True):
        if array is not None:
            converted.append(
                array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
            )
        elif isinstance(value, np.generic):
            converted.append(np.asarray(value))
        elif isinstance(value, int | float) and first is not None:
            converted.append(_number_as(value, first.dtype))
        else:
            raise Error(
                f"an input must be a NumPy array, not {type(value).__name__}. "
                "To have inputs generated, pass shapes=[...] instead."
            )
    return converted


def _number_as(value: float, dtype: np.dtype[Any]) -> Array:
    number = np.asarray(value).astype(dtype)
    if dtype.kind in "iub" and number != value:
        raise Error(f"{value} is no {dtype} value. Convert the array to a type that holds it.")
    return number


def _specs_of_arrays(arrays: list[Array], dtype: Any) -> list[TensorSpec]:
    specs = [TensorSpec(array.shape, array.dtype) for array in arrays]
    if dtype is None:
        return specs
    named = [
        TensorSpec(spec.shape, each)
        for spec, each in zip(specs, _each(dtype, len(specs)), strict=True)
    ]
    for spec, array in zip(named, arrays, strict=True):
        if spec.dtype.numpy != array.dtype:
            raise Error(
                f"dtype is {spec.dtype}, but an input is {array.dtype}. Convert it, or drop dtype."
            )
    return named


def _specs(operator: Operator, count: int, shapes: Shapes | None, dtype: Any) -> list[TensorSpec]:
    if shapes is None and count:
        raise Error(f"{operator.name} needs input arrays or shapes (--input or --shape).")
    if shapes is not None and (isinstance(shapes, str) or not isinstance(shapes, Sequence)):
        raise Error(f"shapes must be a list of shapes such as [(1024, 1024)], not {shapes!r}.")
    listed = list(shapes or ())
    if listed and all(isinstance(each, int) for each in listed):
        raise Error(f"shapes must be a list of shapes. Did you mean [{tuple(listed)}]?")
    listed = listed * count if len(listed) == 1 else listed
    types = _each(operator.dtype if dtype is None else dtype, len(listed))
    return [TensorSpec(shape, each) for shape, each in zip(listed, types, strict=True)]


def _each(dtype: Any, count: int) -> list[Any]:
    types = list(dtype) if isinstance(dtype, list | tuple) else [dtype]
    if len(types) not in (1, count):
        raise Error(f"give one dtype, or one for each of the {count} inputs, not {len(types)}.")
    return [as_dtype(each) for each in (types * count if len(types) == 1 else types)]
