"""Longer sequences that do not rely on the accuracy of Div, Sqrt and Exp.

On the 950 those instructions flush subnormals to zero, and need not round correctly. The
sequences here compute in float32, and round once more if their operands are narrower.
"""

import math

from perfmodel import asc

from ..graph import functions
from ..graph.nodes import Node, apply, cast, filled, reinterpret, where
from ..graph.promotion import is_narrow_float

_MODERATE = 2.0**32
_SCALE = 2.0**60
"""It takes a float32 that is not moderate to where no quotient that matters underflows."""
_LN2_PARTS = (0.693359375, -2.12194440e-4)
"""They add up to ln 2, and the first is so short that multiples of it are exact."""
_EXPM1_SERIES = (0.499999982, 0.166665436, 0.0416671998, 0.00836652227, 0.00138825298)
"""A minimax fit of (expm1(r) - r) / r**2, for |r| up to ln(2) / 2."""
_EXPM1_SATURATES = (-18.0, 89.0)
_EXPM1_IS_LINEAR_BELOW = 2.0**-25
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23


def divide(x: Node, y: Node) -> Node:
    """Markstein's residual correction, on operands that are scaled by powers of two."""
    x_scale, y_scale = _scale(_wide(x)), _scale(_wide(y))
    dividend, divisor = x * x_scale, y * y_scale
    unscale = y_scale / x_scale
    estimate = dividend / divisor * unscale
    # The residual is that of the unscaled estimate, so that a subnormal one is not rounded twice.
    residual = _mul_add(-estimate * (x_scale / y_scale), divisor, dividend)
    corrected = _mul_add(residual / divisor, unscale, estimate)
    # Correcting makes NaN of an infinity, and loses the sign of a zero.
    return cast(where(abs(corrected) > 0, corrected, estimate), x.dtype)


def floor_div(x: Node, y: Node) -> Node:
    """Floor the quotient, and step back if it had been rounded up to a whole number."""
    dividend, divisor = _wide(x), _wide(y)
    quotient = functions.floor(divide(dividend, divisor))
    remainder = functions.remainder_of(dividend, divisor, quotient)
    return cast(functions.floored(dividend, divisor, quotient, remainder), x.dtype)


def addcdiv(x: Node, y: Node, z: Node, *, value: float = 1.0) -> Node:
    return cast(_wide(x) + divide(_wide(y), _wide(z)) * value, x.dtype)


def reciprocal(x: Node) -> Node:
    return divide(filled(1, x.dtype), x)


def rsqrt(x: Node) -> Node:
    return cast(reciprocal(functions.sqrt(_wide(x))), x.dtype)


def sqrt(x: Node) -> Node:
    """Scale small arguments up. Only a float32 result has enough bits to need correcting."""
    wide = _wide(x)
    is_moderate = wide >= 1 / _MODERATE
    scaled = where(is_moderate, wide, wide * _SCALE)
    root = functions.sqrt(scaled) if is_narrow_float(x.dtype) else _corrected_root(scaled)
    return cast(where(is_moderate, root, root * _SCALE**-0.5), x.dtype)


def _corrected_root(x: Node) -> Node:
    """Markstein's square root: a Newton step on 1 / sqrt(x), then a residual correction."""
    estimate = functions.sqrt(x)
    one = filled(1, x.dtype)
    inverse = one / estimate
    inverse = _mul_add(_mul_add(x * inverse, -inverse, one), inverse * 0.5, inverse)
    root = x * inverse
    corrected = _mul_add(_mul_add(-root, root, x), inverse * 0.5, root)
    return where(corrected > 0, corrected, estimate)


def expm1(x: Node) -> Node:
    """As in fdlibm: with x = k ln 2 + r, the result is 2**k expm1(r) + (2**k - 1)."""
    wide = _wide(x)
    rest = functions.clip(wide, *_EXPM1_SATURATES)
    doublings = functions.rint(rest * (1 / math.log(2)))
    for part in _LN2_PARTS:
        rest = rest - doublings * part
    series = functions.polynomial(rest, _EXPM1_SERIES) * (rest * rest) + rest
    # Half of 2**k is finite even for the largest results.
    exponent = cast(doublings, asc.int32) + (_EXPONENT_BIAS - 1)
    half = reinterpret(apply("shift_left", exponent, _FRACTION_BITS), asc.float32)
    result = _mul_add(series, half, half - 0.5) * 2
    return cast(where(abs(wide) < _EXPM1_IS_LINEAR_BELOW, wide, result), x.dtype)


def mish(x: Node) -> Node:
    """tanh(softplus(x)) as a ratio of exponentials, on each side of 0 of those that are small."""
    wide = _wide(x)
    rising = functions.exp(wide) * 2 + functions.exp(wide * 2)
    falling = functions.exp(-wide) * 2 + 1
    above = falling / (functions.exp(wide * -2) * 2 + falling)
    return cast(wide * where(wide > 0, above, rising / (rising + 2)), x.dtype)


def _scale(x: Node) -> Node:
    size = abs(x)
    return where(size <= _MODERATE, where(size < 1 / _MODERATE, _SCALE, 1.0), 1 / _SCALE)


def _wide(x: Node) -> Node:
    return cast(x, asc.float32)


def _mul_add(left: Node, right: Node, addend: Node) -> Node:
    return apply("mul_add", left, right, addend)
