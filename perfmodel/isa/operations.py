"""What each operation means. What it costs, and on which types it exists, is chip data."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any

import numpy as np

from .dtypes import Array


class Flow(enum.Enum):
    """How an operation's results depend on its operands."""

    LANES = enum.auto()
    """Lane i of the result depends on lane i of each operand."""
    SELECT = enum.auto()
    """Each lane is taken from the second or the third operand, as the first says."""
    MOVE = enum.auto()
    """The first operand's elements are rearranged; any other operand holds offsets."""
    REDUCE = enum.auto()
    """Many lanes fold into one."""
    COPY = enum.auto()
    """Bytes move unchanged; any further regions written are padding."""
    ATOMIC = enum.auto()
    """The source is combined with what the destination holds."""
    THREADS = enum.auto()
    """SIMT threads move elements between addresses that each computes for itself."""
    CONTROL = enum.auto()
    """No result in memory: cleaning a cache, or a read into a scalar register."""
    SIGNAL = enum.auto()
    """Cores order each other."""


COPYING = (Flow.COPY, Flow.ATOMIC)


def _unchanged(values: Array) -> Array:
    return values


@dataclass(frozen=True, eq=False)
class Operation:
    """An instruction's meaning.

    `compute` takes one flat array per tensor operand and one NumPy scalar per scalar operand;
    its result is rounded to the destination's type. `costs_as` names the row of the chip's
    cost table that applies, where that is not `name`. `flops` counts arithmetic per lane.
    """

    name: str
    compute: Callable[..., Any] = _unchanged
    _: KW_ONLY
    costs_as: str = ""
    flops: int = 1
    flow: Flow = Flow.LANES
    saturating: Callable[..., Any] | None = None
    """What replaces `compute` when the run saturates, if that differs."""
    accumulates_as: str = ""
    """For a reduction: the row of the cost table for combining two registers lane by lane."""
    call: str = ""
    """The entry of the chip's table of calls that lists its types. Without one, its costs do."""
    rounding: str = ""
    """For a cast: the name of its mode."""
    changes_type: bool = False
    """Whether, though no mere cast, it gives another type than it takes."""
    widens: bool = False
    """Whether its last operand and its result may be of a wider type than the other operands."""
    cost_name: str = field(init=False, repr=False)
    # An operation that borrows a row of the cost table is of that row's class too.
    converts: bool = field(init=False, repr=False)
    """Whether its result has another type, so that the chip lists it among its casts."""
    compares: bool = field(init=False, repr=False)
    """Whether its result is one bit a lane."""
    is_bitwise: bool = field(init=False, repr=False)
    """Whether each bit of its result depends only on the same bit of each operand."""

    def __post_init__(self) -> None:
        row = self.costs_as or self.name
        vars(self).update(
            cost_name=row,
            converts=row == "cast",
            compares=row in ("compare", "compare_order"),
            is_bitwise=row == "logic",
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedLoop(Operation):
    """An operation on the AI CPU that works out each element's position axis by axis."""

    axes: int


@functools.lru_cache(maxsize=1024)
def indexed_loop(operation: Operation, axes: int) -> IndexedLoop:
    given = {each.name: getattr(operation, each.name) for each in fields(operation) if each.init}
    return IndexedLoop(**given, axes=axes)


VECTOR_OPERATIONS: dict[str, Operation] = {}
"""The lane-wise operations, by name."""


def _define(name: str, compute: Callable[..., Any], **details: Any) -> None:
    details.setdefault("call", name)
    VECTOR_OPERATIONS[name] = Operation(name, compute, **details)


def _relu(values: Array) -> Any:
    return np.maximum(values, values.dtype.type(0))


def _divide(left: Array, right: Array) -> Any:
    if np.result_type(left, right).kind not in "iu":
        return np.divide(left, right)
    return (left - np.fmod(left, right)) // right  # integers truncate, as in C


def _rsqrt(values: Array) -> Array:
    return 1 / np.sqrt(values.astype(np.float64))


def _multiply_add(left: Array, right: Array, addend: Array) -> Any:
    if addend.dtype.kind in "iu":
        return left * right + addend
    return left.astype(np.float64) * np.asarray(right, np.float64) + addend.astype(np.float64)


def _scale_and_add(factor: Array, addend: Array, destination: Array) -> Any:
    return _multiply_add(destination, factor, addend)


def _rounding_shift(values: Array, distance: Any) -> Any:
    wide = values.astype(np.int64)
    return (wide + (1 << max(int(distance), 0) >> 1)) >> distance


_define("add", np.add)
_define("sub", np.subtract)
_define("mul", np.multiply)
_define("div", _divide)
_define("max", np.maximum)
_define("min", np.minimum)
_define("adds", np.add)
# Only the 950 has calls for subs, divs and neg, but `apply` runs them wherever they have a cost.
_define("subs", np.subtract, costs_as="adds", call="")
_define("muls", np.multiply)
_define("divs", _divide, costs_as="div", call="")
_define("maxs", np.maximum)
_define("mins", np.minimum, costs_as="maxs")
_define("abs", np.abs)
_define("neg", np.negative, call="")
_define("relu", _relu)
_define("leaky_relu", lambda values, slope: np.where(values > 0, values, values * slope))
_define("add_relu", lambda left, right: _relu(left + right), costs_as="add", flops=2)
_define("sub_relu", lambda left, right: _relu(left - right), costs_as="sub", flops=2)
_define("axpy", _multiply_add, flops=2, widens=True)
_define("mul_add", _multiply_add, flops=2, widens=True, call="mul_add_dst")
_define("fused_mul_add", _scale_and_add, costs_as="mul_add", flops=2)
_define(
    "fused_mul_add_relu",
    lambda *operands: _relu(_scale_and_add(*operands)),
    costs_as="mul_add",
    flops=3,
)
_define("exp", np.exp)
_define("ln", np.log)
_define("sqrt", np.sqrt)
_define("rsqrt", _rsqrt)
_define("reciprocal", np.reciprocal)
_define("bitwise_and", np.bitwise_and, costs_as="logic")
_define("bitwise_or", np.bitwise_or, costs_as="logic")
_define("bitwise_not", np.invert, costs_as="logic")
XOR = Operation("bitwise_xor", np.bitwise_xor, costs_as="logic")
"""Only registers have it, so it is not among the operations on UB."""
_define("shift_left", np.left_shift, costs_as="shift")
_define("shift_right", np.right_shift, costs_as="shift")
_define("compare_lt", np.less, costs_as="compare", call="compare")
_define("compare_gt", np.greater, costs_as="compare", call="compare")
_define("compare_eq", np.equal, costs_as="compare", call="compare")
_define("compare_le", np.less_equal, costs_as="compare", call="compare")
_define("compare_ge", np.greater_equal, costs_as="compare", call="compare")
_define("compare_ne", np.not_equal, costs_as="compare", call="compare")
_define("select", np.where, flops=0, flow=Flow.SELECT)
_define("duplicate", _unchanged, flops=0)
_define("copy", _unchanged, flops=0)

COMPARISONS = {
    mode: VECTOR_OPERATIONS[f"compare_{mode}"] for mode in ("lt", "gt", "eq", "le", "ge", "ne")
}
EMULATED_COMPARISONS = {
    each: replace(each, costs_as="compare_order", call="")
    for mode, each in COMPARISONS.items()
    if mode != "eq"
}
"""The same results from a chip that has only EQ for a type."""
SELECT_AS_SET = replace(VECTOR_OPERATIONS["select"])
"""A select for which the kernel itself has loaded the comparison register."""
SELECT_REPEATING = replace(SELECT_AS_SET)
"""A select whose every repeat goes by the same bits."""
ROUNDING_SHIFT = replace(VECTOR_OPERATIONS["shift_right"], compute=_rounding_shift)

COPY_IN = Operation("copy_in", flops=0, flow=Flow.COPY)
COPY_OUT = Operation("copy_out", flops=0, flow=Flow.COPY)
COPY_LOCAL = Operation("copy_local", flops=0, flow=Flow.COPY)
NDDMA = Operation("nddma", flops=0, flow=Flow.COPY)
ATOMICS = {
    name: Operation(f"atomic_{name}", compute, flops=0, flow=Flow.ATOMIC)
    for name, compute in (("add", np.add), ("max", np.maximum), ("min", np.minimum))
}
GET_VALUE = Operation("get_value", flops=0, flow=Flow.CONTROL)
SET_VALUE = Operation("set_value", flops=0)
RAW_STORE = Operation("scalar_store", flops=0)
"""A store to UB through a bare pointer, as in the vendor's library: no flag is put before it."""
CLEAN_CACHE = Operation("clean_cache", flops=0, flow=Flow.CONTROL)


class Padding(enum.Enum):
    """What a copy puts in its padding, when that is not a given number."""

    FIRST_ELEMENT = enum.auto()
    JUNK = enum.auto()


@functools.cache
def spread(lanes: int) -> Operation:
    """Repeat each element `lanes` times."""
    return Operation("brcb", lambda values: np.repeat(values, lanes), flops=0, flow=Flow.MOVE)
