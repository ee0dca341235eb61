"""Circular functions and their inverses. The coefficients are those of the vendor's library."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...isa import dtypes
from ...isa.casts import RoundMode
from .formulas import Value, horner, polynomial, sign_by_division
from .method import FLOATS, InPlace, unary

_PI_PARTS = (3.140625, 9.670257568359375e-4, 6.277114152908325e-7, 1.2164491636212915e-10)
"""They add up to pi, and are so short that their products with a count of turns are exact."""
_PI_REST_FOR_COSINE = -1.0290623200529979e-13
_PI_REST_FOR_TANGENT = -1.0291767438275201e-13
_HALF_PI_HIGH = 1.5707963705062866
_HALF_PI_LOW = -4.371139000189375e-8
_SINE = (2.604926501e-6, -1.980894471e-4, 8.333049340e-3, -0.1666665792, 1.0)
_TANGENT_NUMERATOR = (0.06985208315519988, -6.87115736516342, 61.203625728110894)
_TANGENT_FAR_POLE = 24.804892886112677
_ARCSINE = tuple(math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(7, -1, -1))
_ARCTANGENT = tuple((-1) ** n / (2 * n + 1) for n in range(7))
_LARGEST_TANGENT = 10_000


def _less_turns(x: Value, turns: Value, parts: Sequence[float]) -> Value:
    for part in parts:
        x = x - turns * part
    return x


def _sine_after(turns: Value, rest: Value) -> Value:
    """Return the sine of `rest` plus so many times pi."""
    square = rest * rest
    sign = (turns * 0.5).whole(RoundMode.CAST_FLOOR) * 4 + turns * -2 + 1
    return polynomial(square, _SINE) * rest * sign


@unary(12, 16, reused_scratch=8)
def sin(x: Value) -> Value:
    """The sine, for arguments up to 65 504."""
    ties = RoundMode.CAST_RINT if x.in_registers else RoundMode.CAST_ROUND
    turns = (x * (1 / math.pi)).whole(ties)
    return _sine_after(turns, _less_turns(x, turns, _PI_PARTS))


@unary(12, 16, reused_scratch=8)
def cos(x: Value) -> Value:
    """The cosine, for arguments up to 65 504."""
    turns = (x * (1 / math.pi) + 0.5).whole(RoundMode.CAST_RINT)
    shifted = _less_turns(x, turns, _PI_PARTS[:2]) + _HALF_PI_HIGH
    rest = _less_turns(shifted, turns, (*_PI_PARTS[2:], _PI_REST_FOR_COSINE)) + _HALF_PI_LOW
    return _sine_after(turns, rest).within(1)


@unary(16, 20)
def tan(x: Value) -> Value:
    """The tangent, for arguments below 65 504."""
    if x.position is not None and not x.in_registers:
        x = x + 0  # reduced in place, so it is copied first
    turns = (x * (1 / math.pi)).whole(RoundMode.CAST_RINT)
    x = _less_turns(x, turns, _PI_PARTS[:2])
    # The distances to the two nearest poles are reduced apart, which keeps their low bits.
    above, below = x + _HALF_PI_HIGH, x - _HALF_PI_HIGH
    for part in (*_PI_PARTS[2:], _PI_REST_FOR_TANGENT):
        excess = turns * part
        x, above, below = x - excess, above - excess, below - excess
        if part == _PI_PARTS[2]:
            above, below = above + _HALF_PI_LOW, below - _HALF_PI_LOW
    square = x * x
    numerator = polynomial(square, _TANGENT_NUMERATOR) * x
    return numerator / ((square - _TANGENT_FAR_POLE) * above * below)


def _odd_series(x: Value, coefficients: Sequence[float]) -> Value:
    square = x * x
    return horner(x * x * coefficients[0], square, coefficients[1:]) * x


def _arcsine_of_root(square: Value) -> tuple[Value, Value]:
    """Return the arcsine of a number's root, and that root."""
    series = horner(square * 1 * _ARCSINE[0], square, _ARCSINE[1:])
    root = square.sqrt()
    return series * root, root


def _is_near_zero(size: Value) -> Value:
    """Return 1 below the root of a half, and else 0, by flooring a difference."""
    limit = math.sqrt(0.5)
    integer = dtypes.int32 if size.dtype is dtypes.float32 else dtypes.int8
    floored = (size.at_most(limit) - limit).to(integer, RoundMode.CAST_FLOOR)
    return floored.to(size.dtype) * -1


def _arcsine(x: Value) -> Value:
    """In float32: Taylor's series in x near 0, and else in the root of 1 - x * x."""
    wide = dtypes.float32
    if x.dtype is wide:
        far = math.pi / 2 - _odd_series((1 - x * x).sqrt(), _ARCSINE)
        near, size = _arcsine_of_root(x * x)
    else:
        widened = x.to(wide)
        far = math.pi / 2 - _arcsine_of_root(1 - widened * widened)[0]
        size = abs(x)
        near = _odd_series(size, _ARCSINE)
    weight = _is_near_zero(size)
    near = near * weight
    blended = far * (1 - weight).to(wide) + near.to(wide)
    return blended * sign_by_division(x).to(wide)


@unary(16, 12, widens=False, in_place=InPlace.BREAKS)
def asin(x: Value) -> Value:
    """The inverse sine."""
    return _arcsine(x).to(x.dtype)


@unary(16, 12, widens=False, in_place=InPlace.BREAKS, open_ended=FLOATS)
def acos(x: Value) -> Value:
    """The inverse cosine."""
    angle = _arcsine(x)
    if not x.in_registers:
        angle.to(x.dtype)  # the whole of asin runs first, though its last cast goes unused
    return ((angle - math.pi / 2) * -1).to(x.dtype)


def _arctangent_series(x: Value, last: int) -> Value:
    terms = _ARCTANGENT
    if not x.in_registers:
        return _odd_series(x, terms[last::-1])
    # The 950's series takes its highest coefficient twice, and the long one merges two others.
    square, total = x * x, x * x * terms[last]
    if last > 4:
        total = (total + terms[6]) * square + terms[5]
    return horner(total, square, terms[4::-1]) * x


def _turned_back(tangent: Value) -> Value:
    """Return the size of the tangent of an angle that is less by pi / 8."""
    step = math.tan(math.pi / 8)
    denominator = tangent * step + 1
    return abs((tangent - step) / denominator)


@unary(20, 24)
def atan(x: Value) -> Value:
    """The inverse tangent: the least of four series, about 0, pi / 8, pi / 4 and 3 pi / 8."""
    x = x.within(_LARGEST_TANGENT)
    size = abs(x)
    angle = _arctangent_series(size, 4)
    angle = angle.at_most(_arctangent_series(_turned_back(size), 4) + math.pi / 8)
    denominator = size + 1
    size = abs((size - 1) / denominator)
    angle = angle.at_most(_arctangent_series(size, 4) + math.pi / 4)
    angle = angle.at_most(_arctangent_series(_turned_back(size), 6) + math.pi / 8 + math.pi / 4)
    return angle * sign_by_division(x)
