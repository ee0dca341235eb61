"""Arithmetic that records itself, so that a method is written once for UB and for registers.

Every operator is one instruction, in the order that Python evaluates them. Nothing is simplified
or shared, since the count of instructions is what a method is there to get right.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.dtypes import DataType


@dataclass(frozen=True)
class Number:
    """An argument of the call that is a number, and so may differ from one call to the next."""

    position: int


class Step(NamedTuple):
    result: Value
    operation: str
    operands: tuple[Operand, ...]
    mode: RoundMode


@dataclass
class Trace:
    in_registers: bool
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Value:
    """The lanes of a tensor argument, or of an instruction's result."""

    trace: Trace
    dtype: DataType
    position: int | None = None
    """Which argument it is, if it is one."""

    @property
    def in_registers(self) -> bool:
        return self.trace.in_registers

    def then(
        self,
        operation: str,
        *operands: Operand,
        dtype: DataType | None = None,
        mode: RoundMode = RoundMode.CAST_NONE,
    ) -> Value:
        """Record an instruction on `operands`, whose result has this type unless one is given."""
        result = Value(self.trace, dtype or self.dtype)
        self.trace.steps.append(Step(result, operation, operands, mode))
        return result

    def _with(self, operation: str, other: Operand) -> Value:
        return self.then(operation if isinstance(other, Value) else f"{operation}s", self, other)

    def __add__(self, other: Operand) -> Value:
        return self._with("add", other)

    def __mul__(self, other: Operand) -> Value:
        return self._with("mul", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.then("sub", self, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> Value:
        return self * -1 + other

    def __truediv__(self, other: Value) -> Value:
        return self.then("div", self, other)

    def __rtruediv__(self, other: float) -> Value:
        return self.filled(other) / self

    def __abs__(self) -> Value:
        return self.then("abs", self)

    def __and__(self, other: Value) -> Value:
        return self.then("bitwise_and", self, other)

    def __or__(self, other: Value) -> Value:
        return self.then("bitwise_or", self, other)

    def __invert__(self) -> Value:
        return self.then("bitwise_not", self)

    def at_most(self, other: Operand) -> Value:
        return self._with("min", other)

    def at_least(self, other: Operand) -> Value:
        return self._with("max", other)

    def within(self, limit: float) -> Value:
        return self.at_most(limit).at_least(-limit)

    def exp(self) -> Value:
        return self.then("exp", self)

    def ln(self) -> Value:
        return self.then("ln", self)

    def sqrt(self) -> Value:
        return self.then("sqrt", self)

    def filled(self, number: float | Number) -> Value:
        """Return a number in every lane, in this type."""
        return self.then("duplicate", number)

    def whole(self, mode: RoundMode) -> Value:
        """Round to a whole number of the same type."""
        return self.then("cast", self, mode=mode)

    def to(self, dtype: DataType, mode: RoundMode | None = None) -> Value:
        """Convert, if the type differs. Registers must name the rounding that UB calls imply."""
        if dtype is self.dtype:
            return self
        names_it = self.in_registers and dtype.itemsize <= self.dtype.itemsize
        implied = RoundMode.CAST_RINT if names_it else RoundMode.CAST_NONE
        return self.then("cast", self, dtype=dtype, mode=implied if mode is None else mode)

    def test(self, relation: str, other: Operand) -> Value:
        """Return the bits of a comparison: lt, le, gt, ge, eq or ne."""
        return self.then(f"compare_{relation}", self, other, dtype=dtypes.bit)

    def where(self, bits: Value, otherwise: Value | float) -> Value:
        """Keep the lanes whose bit is set. Only a call on UB can take a number for the rest."""
        if self.in_registers and not isinstance(otherwise, Value):
            otherwise = self.filled(otherwise)
        return self.then("select", bits, self, otherwise)


Operand = Value | Number | float


def horner(total: Value, x: Value, coefficients: Sequence[float]) -> Value:
    """Continue Horner's rule from `total`, which has just been multiplied by `x`.

    The highest coefficient comes first.
    """
    for coefficient in coefficients[:-1]:
        total = (total + coefficient) * x
    return total + coefficients[-1]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    return horner(x * coefficients[0], x, coefficients[1:])


def sign_by_division(x: Value) -> Value:
    """Return -1, 0 or 1 without a comparison. It is short of 1 for the very smallest numbers."""
    scale = 2.0**62 if x.dtype is dtypes.float32 else 2.0**15
    scaled = x * scale
    return scaled / (abs(scaled) + 1 / scale)
