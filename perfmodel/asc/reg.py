"""Register instructions, for the body of a function that `asc.vf_call` fuses (950 only).

Each returns its result as a new register. Where a name ends in ``s`` one operand is a number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import Error
from ..isa.casts import RoundMode
from ..isa.dtypes import DataType
from ..isa.operations import Operation
from ..isa.reductions import reduction
from .enums import CMPMODE
from .fusion import RegTensor, body
from .support import checked_cast, comparison, operation_named
from .tensors import LocalTensor

__all__ = [
    "abs",
    "add",
    "adds",
    "apply",
    "cast",
    "compare",
    "div",
    "duplicate",
    "exp",
    "ln",
    "load_align",
    "load_broadcast",
    "max",
    "maxs",
    "min",
    "mins",
    "mul",
    "muls",
    "neg",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "relu",
    "select",
    "sqrt",
    "store_align",
    "store_first",
    "sub",
]


def load_align(src: LocalTensor) -> RegTensor:
    """Load this iteration's elements."""
    return body().load(src, streamed=True)


def load_broadcast(src: LocalTensor) -> RegTensor:
    """Load the tensor's first element into every lane, once before the loop."""
    return body().load(src, streamed=False)


def store_align(dst: LocalTensor, value: RegTensor) -> None:
    """Store this iteration's elements."""
    if value.reduced:
        raise Error("a reduction gives one element. Store it with asc.reg.store_first.")
    body().store(dst, value)


def store_first(dst: LocalTensor, value: RegTensor) -> None:
    """Store the result of a reduction, once after the loop."""
    if not value.reduced:
        raise Error("store_first takes the result of a reduction. Use asc.reg.store_align.")
    body().store(dst, value)


def apply(operation: str | Operation, *operands: Any, dtype: DataType | None = None) -> RegTensor:
    """Run a lane-wise operation, named or your own. `dtype` is the result's, if it differs."""
    return body().step(operation_named(operation), operands, dtype)


def cast(
    value: RegTensor, dtype: DataType, round_mode: RoundMode = RoundMode.CAST_RINT
) -> RegTensor:
    return body().step(checked_cast(value.dtype, dtype, round_mode), (value,), dtype)


def duplicate(scalar: Any, dtype: DataType) -> RegTensor:
    return apply("duplicate", scalar, dtype=dtype)


def compare(left: RegTensor, right: Any, cmp_mode: CMPMODE) -> RegTensor:
    """Return a mask for `select`."""
    return apply(comparison(cmp_mode), left, right)


def _lanewise(name: str) -> Callable[..., RegTensor]:
    operation = operation_named(name)
    return lambda *operands: body().step(operation, operands, None)


def _reduce(kind: str) -> Callable[[RegTensor], RegTensor]:
    return lambda value: body().step(reduction("whole", kind, (body().count,)), (value,), None)


add, sub, mul, div, max, min = map(_lanewise, ("add", "sub", "mul", "div", "max", "min"))
adds, muls, maxs, mins, select = map(_lanewise, ("adds", "muls", "maxs", "mins", "select"))
abs, neg, relu, exp, ln, sqrt = map(_lanewise, ("abs", "neg", "relu", "exp", "ln", "sqrt"))
reduce_sum, reduce_max, reduce_min = map(_reduce, ("sum", "max", "min"))
