"""A loop index that finds out how the loop's body depends on it.

Arithmetic keeps track of how a value moves with the iteration. A remainder tells the loop its
period, a comparison tells it the iteration at which the answer changes, and any other use tells
it that no iteration may be skipped. So skipping never rests on iterations merely looking alike.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

LONGEST_PERIOD = 8
SPAN = math.lcm(*range(1, LONGEST_PERIOD + 1))
"""Slopes are per this many iterations, which keeps them whole under every period."""


@dataclass(eq=False, slots=True)
class Dependence:
    """What is known of one loop."""

    iteration: int = 0
    skipped: int = 0
    period: int = 1
    horizon: float = math.inf
    """The first iteration that may differ from those observed."""


class MovingAddress(int):
    """An offset into GM that came from the index. It is expected to differ between iterations."""

    __slots__ = ()

    def __add__(self, other: int) -> MovingAddress:
        return MovingAddress(int(self) + int(other))

    def __mul__(self, other: int) -> MovingAddress:
        return MovingAddress(int(self) * int(other))

    def __rsub__(self, other: int) -> MovingAddress:
        return MovingAddress(int(other) - int(self))

    __radd__ = __add__


class LoopIndex:
    __slots__ = ("_skipped", "_value", "loop", "slope")
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def __init__(self, value: int, slope: int, loop: Dependence) -> None:
        self._value = value
        self._skipped = loop.skipped
        self.slope = slope
        self.loop = loop

    @property
    def value(self) -> int:
        """The value, moved on by whatever has been skipped since it was computed."""
        skipped = self.loop.skipped - self._skipped
        return self._value + self.slope * skipped // SPAN if skipped else self._value

    def _like(self, value: int, slope: int) -> Any:
        return LoopIndex(value, slope, self.loop) if slope else value

    def _parts(self, other: Any) -> tuple[Any, int]:
        """Return another operand's value, and its slope in this loop."""
        if type(other) is not LoopIndex:
            return other, 0
        return (other.value, other.slope) if other.loop is self.loop else (other.escape(), 0)

    def escape(self) -> int:
        """Return the plain value, for a use that cannot be followed."""
        self.loop.horizon = 0
        return self.value

    def as_address(self) -> int:
        value = self.value
        return value if hasattr(value, "exact") else MovingAddress(value)  # an overflow stays one

    def __index__(self) -> int:
        return int(self.escape())

    def __float__(self) -> float:
        return float(self.escape())

    def __hash__(self) -> int:
        return hash(self.escape())

    def __repr__(self) -> str:
        return repr(self.escape())

    def __add__(self, other: Any) -> Any:
        value, slope = self._parts(other)
        if not isinstance(value, int):
            return self.escape() + value
        return self._like(self.value + value, self.slope + slope)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, int):
            return self.escape() * other
        return self._like(self.value * other, self.slope * int(other))

    def __lshift__(self, bits: int) -> Any:
        return self * (1 << bits)

    def __rshift__(self, bits: int) -> Any:
        return self // (1 << bits)

    def __and__(self, mask: Any) -> Any:
        is_low_bits = isinstance(mask, int) and mask >= 0 and not mask & (mask + 1)
        return self % (mask + 1) if is_low_bits else self.escape() & mask

    __radd__, __rmul__, __rand__ = __add__, __mul__, __and__

    def __divmod__(self, divisor: Any) -> tuple[Any, Any]:
        if not isinstance(divisor, int) or divisor <= 0:
            return self.escape() // divisor, self.value % divisor
        loop, value, step = self.loop, self.value, int(divisor)
        quotient, remainder = value // divisor, value % divisor
        period = math.lcm(loop.period, step * SPAN // math.gcd(self.slope, step * SPAN))
        if period <= LONGEST_PERIOD:
            loop.period = period
            return self._like(quotient, self.slope // step), remainder
        self._changes_after(step - int(remainder) if self.slope > 0 else int(remainder) + 1)
        return quotient, self._like(remainder, self.slope)

    def __floordiv__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[0]

    def __mod__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[1]

    def _changes_after(self, distance: int, slope: int = 0) -> None:
        loop = self.loop
        iterations = -(-distance * SPAN // abs(slope or self.slope))
        loop.horizon = min(loop.horizon, loop.iteration + max(iterations, 1))

    def _compare(self, other: Any, relation: Callable[[Any, Any], bool]) -> bool:
        value, slope = self._parts(other)
        if not isinstance(value, int):
            return relation(self.escape(), value)
        gap, slope = int(self.value) - int(value), self.slope - slope
        answer = relation(gap, 0)
        if slope and gap * slope <= 0:  # the two are level, or will be
            onward = 1 if slope > 0 else -1
            if relation(0, 0) != answer:
                self._changes_after(abs(gap), slope)
            elif relation(onward, 0) != answer:
                self._changes_after(abs(gap) + 1, slope)
        return answer

    def __bool__(self) -> bool:
        return self._compare(0, operator.ne)

    def cast(self, dtype: Any) -> Any:
        value: Any = self.value
        return float(self) if dtype.is_float() else self._like(value.cast(dtype), self.slope)


def _comparison(relation: Callable[[Any, Any], bool]) -> Callable[[LoopIndex, Any], bool]:
    return lambda self, other: self._compare(other, relation)


def _escaping(name: str, *, reflected: bool) -> Callable[[LoopIndex, Any], Any]:
    compute = getattr(operator, f"__{name}__")
    if reflected:
        return lambda self, other: compute(other, self.escape())
    return lambda self, other: compute(self.escape(), other)


for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(LoopIndex, f"__{_name}__", _comparison(getattr(operator, _name)))
for _name in ("truediv", "pow", "or", "xor"):
    setattr(LoopIndex, f"__{_name}__", _escaping(_name, reflected=False))
for _name in ("truediv", "pow", "or", "xor", "floordiv", "mod", "lshift", "rshift"):
    setattr(LoopIndex, f"__r{_name}__", _escaping(_name, reflected=True))
