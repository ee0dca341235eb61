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

from ..arithmetic import ceil_div
from ..record.scalars import Overflowed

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


_Method = Callable[["LoopIndex", Any], Any]


def _comparison(relation: Callable[[Any, Any], bool]) -> _Method:
    return lambda self, other: self._compare(other, relation)


def _escaping(compute: Callable[[Any, Any], Any]) -> _Method:
    return lambda self, other: compute(self.escape(), other)


def _reflected(compute: Callable[[Any, Any], Any]) -> _Method:
    return lambda self, other: compute(other, self.escape())


class LoopIndex:
    """An integer that gains `slope` every `SPAN` iterations of `loop`."""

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
        """Return the value for use as an offset into GM. An overflow stays one."""
        value = self.value
        return value if isinstance(value, Overflowed) else MovingAddress(value)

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

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __invert__(self) -> Any:
        return -1 - self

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
        to_wrap = step - int(remainder) if self.slope > 0 else int(remainder) + 1
        self._changes_after(to_wrap, self.slope)
        return quotient, self._like(remainder, self.slope)

    def __floordiv__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[0]

    def __mod__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[1]

    def ceildiv(self, divisor: Any) -> Any:
        return (self + divisor - 1) // divisor

    __truediv__, __rtruediv__ = _escaping(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _escaping(operator.pow), _reflected(operator.pow)
    __or__, __ror__ = _escaping(operator.or_), _reflected(operator.or_)
    __xor__, __rxor__ = _escaping(operator.xor), _reflected(operator.xor)
    __rfloordiv__, __rmod__ = _reflected(operator.floordiv), _reflected(operator.mod)
    __rlshift__, __rrshift__ = _reflected(operator.lshift), _reflected(operator.rshift)
    __rdivmod__ = _reflected(divmod)

    def _changes_after(self, distance: int, slope: int) -> None:
        """Bring the horizon in to where a value of this slope has moved by `distance`."""
        loop = self.loop
        iterations = ceil_div(distance * SPAN, abs(slope))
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

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__: Any = _comparison(operator.eq)
    __ne__: Any = _comparison(operator.ne)

    def __bool__(self) -> bool:
        return self._compare(0, operator.ne)

    def cast(self, dtype: Any) -> Any:
        value: Any = self.value
        return float(self) if dtype.is_float() else self._like(value.cast(dtype), self.slope)
