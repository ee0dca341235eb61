"""An operator as the vendor's profiler records it, and the run that stands for one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import Error
from ..isa.dtypes import as_dtype
from ..isa.specs import TensorSpec
from ..operators.lookup import find

Shape = tuple[int, ...]

NO_SHAPES = "its shapes were not recorded"
NO_AXES = "its axes cannot be deduced from its shapes"
OTHER_INPUTS = "its inputs are not those of the library's kernel"

_COUNTS_VECTOR_CORES = ("AI_VECTOR_CORE", "MIX_AIV")
_BEFORE_V3 = re.compile(r"(batch)?matmul(v2)?", re.IGNORECASE)
"""The products whose tiling is not published."""
_MOST_BLOCKS = 65535


class UnmodelledError(Error):
    """An operator cannot be predicted. The message is a short reason, shared by its like."""


@dataclass(frozen=True)
class VendorOp:
    """An operator's type and tensors. Profiles hold no attributes, so `attributes` may be empty."""

    type: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Case:
    """A run of a built-in kernel."""

    kernel: str
    inputs: tuple[TensorSpec, ...]
    knobs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    blocks: int = field(default=0, kw_only=True)
    """How many the board launched, or 0 to leave that to the library's tiling."""

    @property
    def is_on_cube(self) -> bool:
        return find(self.kernel).kind == "cube"

    def as_launched(self, kind: str, unit: str, blocks: float) -> Case:
        """Return the run with the block count of a task of some type, if that counts its cores."""
        if not 1 <= blocks <= _MOST_BLOCKS:
            return self
        if self.kernel == "matmul":
            knobs = {"even_shares": True} if _BEFORE_V3.fullmatch(kind) else {}
            return replace(self, knobs={**self.knobs, **knobs}, blocks=int(blocks))
        is_counted = unit in _COUNTS_VECTOR_CORES and not self.is_on_cube
        return replace(self, blocks=int(blocks)) if is_counted else self


def tensors_of(shapes: str, dtypes: str) -> tuple[TensorSpec, ...]:
    """Read a profiler's ``"4096,64;;64"`` and ``FLOAT;DT_BF16;INT64``, without absent tensors."""
    if not dtypes:
        return ()
    # msprof has three styles of name: FLOAT16, DT_BF16, and FLOAT32_.
    names = [
        name.strip().lower().removeprefix("dt_").removesuffix("_")
        for name in dtypes.strip('"').split(";")
    ]
    listed = shapes.strip("\"' ").split(";")
    if len(listed) != len(names):
        raise UnmodelledError("its shapes do not match its dtypes" if shapes else NO_SHAPES)
    return tuple(
        _tensor(shape, name)
        for shape, name in zip(listed, names, strict=True)
        if name not in ("undefined", "")
    )


def _tensor(shape: str, dtype: str) -> TensorSpec:
    sizes = [size.strip() for size in shape.split(",")] if shape.strip() else []
    if not all(re.fullmatch("[0-9]{1,15}", size) for size in sizes):
        raise UnmodelledError("its shapes are dynamic or unreadable")
    try:
        return TensorSpec([int(size) for size in sizes], as_dtype(dtype))
    except Error:
        raise UnmodelledError(f"the model has no dtype {dtype}") from None


def first_input(op: VendorOp) -> TensorSpec:
    if not op.inputs:
        raise UnmodelledError(NO_SHAPES)
    return op.inputs[0]
