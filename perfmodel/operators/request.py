"""What a user asked for, sorted into inputs, knobs and options, and checked."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Error, unknown, whole_number
from ..isa.dtypes import Array, DataType, as_dtype
from ..isa.specs import TensorSpec
from ..launch.arrays import as_numpy
from ..launch.gm import Tensor
from ..launch.options import OPTION_NAMES, Options
from .declare import TARGET_KNOBS, Launch, Operator, Target, flag_for
from .lookup import OperatorLike, find
from .tolerance import Within
from .user_code import blaming

Shapes = Sequence[int | Sequence[int]]


@dataclass(frozen=True, eq=False)
class Request:
    """One run of an operator. `knobs` holds only those given; `arrays` is None with shapes."""

    operator: Operator
    specs: list[TensorSpec]
    arrays: list[Any] | None
    knobs: dict[str, Any]
    options: Options
    seed: int | None = 0
    """For inputs that are generated. With None, a timing-only run has no inputs to read."""

    @classmethod
    def of(
        cls,
        kernel: OperatorLike,
        inputs: Sequence[Any],
        shapes: Shapes | None,
        dtype: Any,
        settings: Mapping[str, Any],
        seed: int = 0,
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
            if operator.adapt and not any(isinstance(each, Tensor) for each in arrays):
                arrays, knobs = operator.adapt(arrays, knobs)
        known = {*knobs, *operator.defaults, *TARGET_KNOBS}
        for name in operator.knobs:
            if name not in known:
                raise Error(f"{operator.name} needs {name} ({flag_for(name)}).")
        names = operator.input_names(knobs)
        if arrays is None:
            specs = _specs_of_shapes(operator, names, shapes, dtype)
        else:
            specs = _specs_of_arrays(arrays, dtype)
            _require_count(operator, names, len(specs))
        return cls(operator, specs, arrays, knobs, options, whole_number("seed", seed, 0))

    @cached_property
    def target(self) -> Target:
        chip = self.options.chip
        is_cube = self.operator.kind == "cube"
        available = chip.kind("cube").count if is_cube else chip.core.count
        cores = whole_number("cores", self.knobs.get("cores", available))
        ub_bytes = whole_number("ub_bytes", self.knobs.get("ub_bytes", chip.core.ub_bytes))
        return Target(cores, ub_bytes, chip, self.options.saturation.integers)

    @cached_property
    def knob_values(self) -> dict[str, Any]:
        """Every knob's value: as given, or else its default, or else the chip's."""
        of_chip = {name: getattr(self.target, name) for name in TARGET_KNOBS}
        return of_chip | self.operator.defaults | self.knobs

    @cached_property
    def launch(self) -> Launch:
        """The host side's plan."""
        name = self.operator.name
        left_out = self.operator.defaults.keys() - self.knobs.keys()
        knobs = {key: self.knob_values[key] for key in self.operator.knobs if key not in left_out}
        with blaming(f"the host side of {name}"):
            launch = self.operator.host(self.target, *self.specs, **knobs)
        if not isinstance(launch, Launch):
            raise Error(f"the host side of {name} must return a perfmodel.Launch, not {launch!r}.")
        whole_number(f"the number of blocks that {name} launches", launch.blocks)
        return launch

    def tiling(self) -> dict[str, Any]:
        tiling = self.launch.tiling
        return dict(tiling() if callable(tiling) else tiling)

    def evaluate(self, function: Callable[..., Any], arrays: Sequence[Array]) -> list[Any]:
        """Call a reference with the inputs and the knobs that it names.

        It may also name `saturates`, as in `Target`. Each result is an array, or a `Within`.
        """
        offered = {"saturates": self.target.saturates} | self.knob_values
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
        named = {
            name: offered[name]
            for position, (name, each) in enumerate(parameters.items())
            if name in offered and (position >= len(arrays) or each.kind is each.KEYWORD_ONLY)
        }
        with blaming(f"the reference of {self.operator.name}"), np.errstate(all="ignore"):
            results = function(*arrays, **named)
        several = results if isinstance(results, tuple | list) else [results]
        return [each if isinstance(each, Within) else np.asarray(each) for each in several]


def check_names(operator: Operator, names: Iterable[str]) -> None:
    """Refuse a setting that neither the operator nor a run has."""
    valid = {*OPTION_NAMES, *TARGET_KNOBS, *operator.knobs}
    for name in names:
        if name not in valid:
            # The arguments that are given beside the knobs can be misspelt too.
            beside = {"shapes", "dtype", "seed"} - {name}
            raise unknown(f"knob of {operator.name}", name, valid | beside)


def as_arrays(inputs: Sequence[Any]) -> list[Any]:
    """Return the inputs as arrays. A Python number takes the type of the first array."""
    arrays = [each if isinstance(each, Tensor) else as_numpy(each) for each in inputs]
    first = next((each for each in arrays if each is not None), None)
    converted: list[Array | Tensor] = []
    for value, array in zip(inputs, arrays, strict=True):
        if array is not None:
            converted.append(array)
        elif isinstance(value, np.generic):
            converted.append(np.asarray(value))
        elif isinstance(value, int | float) and first is not None:
            converted.append(_number_as(value, as_dtype(first.dtype).numpy))
        else:
            fix = "To have inputs generated, pass shapes=[...] instead."
            if hasattr(value, "outputs"):
                fix = "Pass one of its outputs, as in result.outputs[0]."
            raise Error(f"an input must be a NumPy array, not {type(value).__name__}. {fix}")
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
        for spec, each in zip(specs, _dtype_of_each(dtype, len(specs)), strict=True)
    ]
    for spec, array in zip(named, arrays, strict=True):
        if spec.dtype.numpy != as_dtype(array.dtype).numpy:
            raise Error(
                f"dtype is {spec.dtype}, but an input is {array.dtype}. Convert it, or drop dtype."
            )
    return named


def _require_count(operator: Operator, names: Sequence[str], count: int) -> None:
    if count == len(names):
        return
    message = f"{operator.name} takes {len(names)} inputs ({', '.join(names)}), not {count}."
    if count > len(names) and operator.is_built_in and operator.adapt:
        message += f" A knob may add one; see: perfmodel list {operator.name}"
    raise Error(message)


def _specs_of_shapes(
    operator: Operator, names: Sequence[str], shapes: Shapes | None, dtype: Any
) -> list[TensorSpec]:
    count = len(names)
    if shapes is None and count:
        raise Error(f"{operator.name} needs input arrays or shapes (--input or --shape).")
    if shapes is not None and (isinstance(shapes, str) or not isinstance(shapes, Sequence)):
        raise Error(f"shapes must be a list of shapes such as [(1024, 1024)], not {shapes!r}.")
    listed = list(shapes or ())
    if listed and all(isinstance(each, int) for each in listed):
        raise Error(f"shapes must be a list of shapes. Did you mean [{tuple(listed)}]?")
    listed = listed * count if len(listed) == 1 else listed
    _require_count(operator, names, len(listed))
    if dtype is None:  # a list has a type for any optional inputs too
        is_list = isinstance(operator.dtype, list | tuple)
        dtype = operator.dtype[:count] if is_list else operator.dtype
    types = _dtype_of_each(dtype, len(listed))
    return [TensorSpec(shape, each) for shape, each in zip(listed, types, strict=True)]


def _dtype_of_each(dtype: Any, count: int) -> list[DataType]:
    types = list(dtype) if isinstance(dtype, list | tuple) else [dtype]
    if len(types) not in (1, count):
        raise Error(f"give one dtype, or one for each of the {count} inputs, not {len(types)}.")
    return [as_dtype(each) for each in (types * count if len(types) == 1 else types)]
