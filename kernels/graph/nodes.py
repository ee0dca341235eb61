"""The values of a formula, and the Python operators that combine them."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np

from perfmodel import Error, asc
from perfmodel.asc import DataType, Operation, RoundMode
from perfmodel.host import VECTOR_OPERATIONS, as_dtype, bit, cast_to, unknown

from .promotion import floating, holds, promote, promote_with_number

Operand: TypeAlias = "Node | float"

MASK = bit
"""The type of a comparison's result."""

COMPOUND: dict[str, Callable[[Operand, Operand], Node]] = {}
"""What `//`, `%` and `**` mean. They are written with the other operators, in `functions`."""

_WITH_SCALAR = ("add", "sub", "mul", "div", "max", "min")
_ON_TRUTH_VALUES = {
    "add": "bitwise_or",
    "max": "bitwise_or",
    "mul": "bitwise_and",
    "min": "bitwise_and",
}


class Kind(enum.Enum):
    TENSOR = enum.auto()
    """An input that is copied in for each tile."""
    RESIDENT = enum.auto()
    """An input that its scheduler keeps in UB."""
    SCALAR = enum.auto()
    """An input that is one number for the whole launch."""
    LANES = enum.auto()
    """One lane-wise instruction."""
    ROUTINE = enum.auto()
    """Vector calls that move data between lanes."""
    REDUCE = enum.auto()
    """The reduction that divides a graph into a pre and a post part."""


@dataclass(frozen=True)
class Routine:
    """``issue(dst, *sources, count)`` makes the calls; ``compute(*arrays)`` is their meaning."""

    issue: Callable[..., None]
    compute: Callable[..., Any]
    crosses_lanes: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A value of a formula. ``==`` asks for identity: compare lanes with `equal`."""

    kind: Kind
    name: str
    dtype: DataType
    operands: tuple[Operand, ...] = ()
    operation: Operation | None = None
    mode: RoundMode | None = None
    """How it rounds, if it is a cast."""
    routine: Routine | None = None
    granule: int = 1
    """Its instruction covers a multiple of so many lanes, and so may read beyond a tile."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to the operators below

    @property
    def is_input(self) -> bool:
        return self.kind in (Kind.TENSOR, Kind.RESIDENT, Kind.SCALAR)

    @property
    def sources(self) -> list[Node]:
        """The operands that are not constants."""
        return [each for each in self.operands if isinstance(each, Node)]

    def __repr__(self) -> str:
        return f"<{self.name}: {self.dtype}>"

    def __bool__(self) -> NoReturn:
        raise Error("a formula cannot branch on a tensor. Use where(condition, a, b), & and |.")

    def __add__(self, other: Operand) -> Node:
        return binary("add", self, other)

    def __sub__(self, other: Operand) -> Node:
        return binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return binary("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return binary("div", *unify(self, other, real=True))

    def __rtruediv__(self, other: Operand) -> Node:
        return binary("div", *unify(other, self, real=True))

    def __floordiv__(self, other: Operand) -> Node:
        return COMPOUND["floor_div"](self, other)

    def __rfloordiv__(self, other: Operand) -> Node:
        return COMPOUND["floor_div"](other, self)

    def __mod__(self, other: Operand) -> Node:
        return COMPOUND["floor_mod"](self, other)

    def __rmod__(self, other: Operand) -> Node:
        return COMPOUND["floor_mod"](other, self)

    def __pow__(self, other: Operand) -> Node:
        return COMPOUND["power"](self, other)

    def __rpow__(self, other: Operand) -> Node:
        return COMPOUND["power"](other, self)

    def __neg__(self) -> Node:
        if self.dtype.kind == "bool":
            raise Error("a truth value cannot be negated. Use ~, or cast it to a number first.")
        return apply("neg", self)

    def __pos__(self) -> Node:
        return self

    def __abs__(self) -> Node:
        return self if self.dtype.kind in ("bool", "unsigned") else apply("abs", self)

    def __and__(self, other: Operand) -> Node:
        return binary("bitwise_and", self, other)

    def __or__(self, other: Operand) -> Node:
        return binary("bitwise_or", self, other)

    def __invert__(self) -> Node:
        if self.dtype.is_float():
            raise Error(f"~ needs integers or truth values, not {self.dtype}. Compare or cast.")
        inverse = apply("bitwise_not", self)
        return inverse & True if self.dtype is asc.bool_ else inverse

    def __lt__(self, other: Operand) -> Node:
        return compare("lt", self, other)

    def __le__(self, other: Operand) -> Node:
        return compare("le", self, other)

    def __gt__(self, other: Operand) -> Node:
        return compare("gt", self, other)

    def __ge__(self, other: Operand) -> Node:
        return compare("ge", self, other)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__


def tensor(name: str, dtype: Any) -> Node:
    """Return a tensor parameter."""
    return Node(Kind.TENSOR, name, as_dtype(dtype))


def scalar(name: str, dtype: Any) -> Node:
    """Return a scalar parameter: a number, or a one-element tensor that each core reads once."""
    return Node(Kind.SCALAR, name, as_dtype(dtype))


def filled(value: Operand, dtype: Any) -> Node:
    """Return `value` as a tensor, duplicating a number or a scalar into every lane."""
    if is_tensor(value):
        return cast(value, dtype)
    operand = cast(value, dtype) if isinstance(value, Node) else _checked(value)
    if isinstance(operand, Node) and is_tensor(operand):
        return operand
    return Node(
        Kind.LANES, "duplicate", as_dtype(dtype), (operand,), VECTOR_OPERATIONS["duplicate"]
    )


def is_tensor(operand: Operand) -> bool:
    return isinstance(operand, Node) and operand.kind is not Kind.SCALAR


def apply(operation: str | Operation, *operands: Operand, dtype: Any = None) -> Node:
    """Return one lane-wise instruction, named or your own, with no promotion.

    `dtype` is the result's, if it is not that of the first tensor or scalar operand.
    """
    if not isinstance(operation, Operation):
        if operation not in VECTOR_OPERATIONS:
            raise unknown("operation", operation, VECTOR_OPERATIONS)
        operation = VECTOR_OPERATIONS[operation]
    checked = [_checked(each) for each in operands]
    first = _first_node(checked)
    if not any(map(is_tensor, checked)):
        checked[checked.index(first)] = filled(first, first.dtype)
    result = first.dtype if dtype is None else as_dtype(dtype)
    return Node(Kind.LANES, operation.name, result, tuple(checked), operation)


def cast(value: Operand, dtype: Any, mode: RoundMode | str | None = None) -> Node:
    """Convert to `dtype`. By default floats truncate to integers, and the rest round to even."""
    source, target = _first_node([_checked(value)]), as_dtype(dtype)
    truncates = source.dtype.is_float() and target.is_int()
    default = RoundMode.CAST_TRUNC if truncates else RoundMode.CAST_RINT
    rounding = default if mode is None else round_mode(mode)
    if source.dtype is target:
        return source
    halves_a_float = source.dtype is asc.float32 and target is asc.float16
    if rounding is RoundMode.CAST_ODD and not halves_a_float:
        raise Error("CAST_ODD is for float32 to float16 only. Use CAST_RINT.")
    if source.dtype is MASK:
        return where(source, filled(1, target), filled(0, target))
    if target.kind == "bool":
        return cast(compare("ne", source, 0 if source.dtype.kind != "bool" else False), target)
    if holds(target, source.dtype):
        if source.kind is Kind.SCALAR:
            return scalar(source.name, target)
        rounding = RoundMode.CAST_NONE
    elif rounding is RoundMode.CAST_NONE:
        rounding = RoundMode.CAST_RINT
    return cast_instruction(source, target, rounding)


def cast_instruction(
    source: Node, target: DataType, mode: RoundMode, *, wraps: bool = False
) -> Node:
    """Return one Cast. From a float type to itself, it rounds to a whole number."""
    operation = (_wrapping_cast if wraps else cast_to)(target, mode)
    return Node(Kind.LANES, "cast", target, (filled(source, source.dtype),), operation, mode)


@functools.cache
def _wrapping_cast(target: DataType, mode: RoundMode) -> Operation:
    """A cast with saturation off: by a control bit on the 910B, and by its trait on the 950."""
    return replace(cast_to(target, mode), saturating=None)


def reinterpret(value: Node, target: DataType) -> Node:
    """Return the same bits as another type of the same width."""
    return apply(_reinterpretation(target), value, dtype=target)


@functools.cache
def _reinterpretation(target: DataType) -> Operation:
    return Operation(
        "reinterpret", lambda values: values.view(target.numpy), costs_as="copy", flops=0
    )


def round_mode(mode: object) -> RoundMode:
    """Return the mode that a name such as ``"floor"`` or ``"CAST_FLOOR"`` stands for."""
    if isinstance(mode, RoundMode):
        return mode
    names = {each.name.removeprefix("CAST_").lower(): each for each in RoundMode}
    name = str(mode).lower().removeprefix("cast_")
    if name not in names:
        raise unknown("round_mode", mode, names)
    return names[name]


def reduce(name: str, value: Node) -> Node:
    """Return the reduction of `value`, such as ``"prod"``. The reduce template runs it."""
    return Node(Kind.REDUCE, name, value.dtype, (value,))


def unify(*operands: Operand, real: bool = False) -> list[Operand]:
    """Cast operands to their common type, which with `real` is a float type."""
    checked = [_checked(each) for each in operands]
    dtype = _first_node(checked).dtype
    dtype = functools.reduce(promote, [x.dtype for x in checked if isinstance(x, Node)], dtype)
    dtype = floating(dtype) if real else dtype
    numbers = [each for each in checked if not isinstance(each, Node)]
    # A float first, since it lifts the limits of an integer type from the other numbers.
    numbers.sort(key=lambda each: not isinstance(each, float))
    dtype = functools.reduce(promote_with_number, numbers, dtype)
    return [cast(each, dtype) if isinstance(each, Node) else each for each in checked]


def binary(name: str, left: Operand, right: Operand) -> Node:
    """Return an instruction on two promoted operands, in its scalar form if one is a scalar."""
    operands = unify(left, right)
    dtype = _first_node(operands).dtype
    if dtype.kind == "bool":
        name = _ON_TRUTH_VALUES.get(name, name)
        if name in _WITH_SCALAR:
            raise Error(f"{name} needs numbers, not two truth values. Cast one of them first.")
    elif name not in _WITH_SCALAR and not dtype.is_int():
        raise Error(f"& and | need integers or truth values, not {dtype}. Compare or cast first.")
    if name in _WITH_SCALAR and not all(map(is_tensor, operands)):
        name += "s"
    return apply(name, *operands)


def compare(relation: str, left: Operand, right: Operand) -> Node:
    """Return the mask of the lanes in a relation: lt, le, gt, ge, eq or ne."""
    operands = [
        cast(each, asc.bool_) if isinstance(each, Node) and each.dtype is MASK else each
        for each in unify(left, right)
    ]
    return apply(f"compare_{relation}", *operands, dtype=MASK)


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    """Take `chosen` in the lanes where `condition` is true or not zero, and else `otherwise`."""
    if not isinstance(condition, Node):
        raise Error("the condition of where must be a tensor. For == and != use equal, not_equal.")
    if condition.dtype is not MASK:
        condition = compare("ne", condition, False)
    if not isinstance(chosen, Node) and not isinstance(otherwise, Node):
        number = _checked(chosen) + _checked(otherwise)
        chosen = filled(chosen, asc.float32 if isinstance(number, float) else asc.int64)
    chosen, otherwise = unify(chosen, otherwise)
    dtype = _first_node([chosen, otherwise]).dtype
    if dtype is MASK:
        return (condition & chosen) | (~condition & otherwise)
    # Select takes a scalar in second place only.
    if is_tensor(otherwise) and not is_tensor(chosen):
        condition, chosen, otherwise = ~condition, otherwise, chosen
    if isinstance(otherwise, Node) and otherwise.name == "duplicate" and not otherwise.is_input:
        otherwise = otherwise.operands[0]
    return apply("select", condition, filled(chosen, dtype), otherwise, dtype=dtype)


def _checked(operand: object) -> Operand:
    if isinstance(operand, np.generic):
        operand = operand.item()
    if isinstance(operand, Node | int | float):
        return operand
    raise Error(
        f"a formula combines its parameters and real numbers, not {type(operand).__name__}. "
        "Pass arrays as inputs."
    )


def _first_node(operands: list[Operand]) -> Node:
    for operand in operands:
        if isinstance(operand, Node):
            return operand
    raise Error("an operation needs at least one tensor operand. Work out constants beforehand.")
