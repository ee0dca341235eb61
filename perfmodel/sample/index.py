"""A loop index that finds out how the loop's body depends on it.

Arithmetic keeps track of how a value moves with the iteration. A remainder tells the loop its
period, a comparison tells it the iteration at which the answer changes, and any other use tells
it that no iteration may be skipped. So skipping never rests on iterations merely looking alike.

Nested loops are followed at once, and the blocks of a launch count as the outermost loop. Each
loop's horizon is worked out with the others standing still. That is enough, because a linear
value has its extremes at the ends of a stretch, and both ends of every stretch are run.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..arithmetic import ceil_div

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


Slopes = dict[Dependence, int]


def moving(value: int, slopes: Slopes) -> Any:
    """Return an index, or a plain number if it moves with no loop."""
    slopes = {loop: slope for loop, slope in slopes.items() if slope}
    return LoopIndex(value, slopes) if slopes else value


def taken_apart(number: Any) -> tuple[Any, Slopes]:
    return (number.value, number.slopes) if type(number) is LoopIndex else (number, {})


def _summed(mine: Slopes, theirs: Slopes, sign: int) -> Slopes:
    return mine | {loop: mine.get(loop, 0) + sign * slope for loop, slope in theirs.items()}


def _changes_after(loop: Dependence, distance: int, slope: int) -> None:
    """Bring a horizon in to where a value of this slope has moved by `distance`."""
    iterations = ceil_div(distance * SPAN, abs(slope))
    loop.horizon = min(loop.horizon, loop.iteration + max(iterations, 1))


_Method = Callable[["LoopIndex", Any], Any]


def _comparison(relation: Callable[[Any, Any], bool]) -> _Method:
    return lambda self, other: self._compare(other, relation)


def _escaping(compute: Callable[[Any, Any], Any]) -> _Method:
    return lambda self, other: compute(self.escape(), other)


def _reflected(compute: Callable[[Any, Any], Any]) -> _Method:
    return lambda self, other: compute(other, self.escape())


class LoopIndex:
    """An integer that gains a loop's slope every `SPAN` iterations of that loop."""

    __slots__ = ("_moved", "_value", "slopes")
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def __init__(self, value: int, slopes: Slopes) -> None:
        self._value = value
        self.slopes = slopes
        self._moved = self._skipped()

    def _skipped(self) -> int:
        return sum([slope * loop.skipped for loop, slope in self.slopes.items()])

    @property
    def value(self) -> int:
        """The value, moved on by whatever has been skipped since it was computed."""
        moved = self._skipped() - self._moved
        return self._value + moved // SPAN if moved else self._value

    def escape(self) -> int:
        """Return the plain value, for a use that cannot be followed."""
        for loop in self.slopes:
            loop.horizon = 0
        return self.value

    def as_address(self) -> int:
        """Return the value for use as an offset into GM, which is free to move."""
        return self.value

    def __index__(self) -> int:
        return int(self.escape())

    def __float__(self) -> float:
        return float(self.escape())

    def __hash__(self) -> int:
        return hash(self.escape())

    def __repr__(self) -> str:
        return repr(self.escape())

    def __add__(self, other: Any) -> Any:
        value, slopes = taken_apart(other)
        if not isinstance(value, int):
            return self.escape() + value
        return moving(self.value + value, _summed(self.slopes, slopes, 1))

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
        factor = int(other)
        return moving(self.value * other, {x: each * factor for x, each in self.slopes.items()})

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
        value, step = self.value, int(divisor)
        quotient, remainder = value // divisor, value % divisor
        in_quotient, in_remainder = {}, {}
        for loop, slope in self.slopes.items():
            period = math.lcm(loop.period, step * SPAN // math.gcd(slope, step * SPAN))
            if period <= LONGEST_PERIOD:  # the remainder soon comes round again
                loop.period, in_quotient[loop] = period, slope // step
            else:  # the quotient stands still until the remainder wraps
                in_remainder[loop] = slope
                _changes_after(
                    loop, step - int(remainder) if slope > 0 else int(remainder) + 1, slope
                )
        return moving(quotient, in_quotient), moving(remainder, in_remainder)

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

    def _compare(self, other: Any, relation: Callable[[Any, Any], bool]) -> bool:
        value, slopes = taken_apart(other)
        if not isinstance(value, int):
            return relation(self.escape(), value)
        gap = int(self.value) - int(value)
        answer = relation(gap, 0)
        for loop, slope in _summed(self.slopes, slopes, -1).items():
            if slope and gap * slope <= 0:  # the two are level, or will be
                if relation(0, 0) != answer:
                    _changes_after(loop, abs(gap), slope)
                elif relation(1 if slope > 0 else -1, 0) != answer:
                    _changes_after(loop, abs(gap) + 1, slope)
        return answer

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__: Any = _comparison(operator.eq)
    __ne__: Any = _comparison(operator.ne)

    def __bool__(self) -> bool:
        return self._compare(0, operator.ne)

    def cast(self, dtype: Any) -> Any:
        value: Any = self.value
        if dtype.is_float():
            return float(self)
        if dtype.itemsize < 4 or dtype.is_unsigned():  # it may wrap in any iteration
            self.escape()
        return moving(value.cast(dtype), self.slopes)
