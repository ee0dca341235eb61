"""The functions of a formula. Each is one instruction, or a named algorithm of several.

The error bounds in docs/elementwise.md are for float32, which narrower floats compute in.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from perfmodel import Error, asc
from perfmodel.asc import RoundMode

from .nodes import (
    COMPOUND,
    MASK,
    Node,
    Operand,
    apply,
    binary,
    cast,
    cast_instruction,
    compare,
    filled,
    unify,
    where,
)

__all__ = [
    "ceil",
    "clip",
    "cos",
    "divs",
    "equal",
    "erfc",
    "exp",
    "expm1",
    "floor",
    "floor_div",
    "floor_mod",
    "gelu",
    "leaky_relu",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "mish",
    "not_equal",
    "power",
    "reciprocal",
    "relu",
    "rint",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sqrt",
    "swish",
    "tanh",
    "trunc",
]

_TANH_SERIES_BELOW = 0.625
_TANH_IS_ONE_FROM = 8.8
_TANH_SERIES = (
    -3.33332819422e-1,
    1.33314422036e-1,
    -5.37397155531e-2,
    2.06390887954e-2,
    -5.70498872745e-3,
)
_SINE_SERIES = (-1.66666597128e-1, 8.33307858557e-3, -1.98106907192e-4, 2.60831598098e-6)
_PI_PARTS = (3.140625, 9.670257568359375e-4, 6.277114152908325e-7, 1.2154201256553421e-10)
"""They add up to pi, and the first three are so short that multiples of them are exact."""
_ERFC_SERIES = (
    -1.26551223, 1.00002368, 0.37409196, 0.09678418, -0.18628806,
    0.27886807, -1.13520398, 1.48851587, -0.82215223, 0.17087277,
)  # fmt: skip
_GELU_CUBIC = 0.044715
_GELU_SERIES = (
    -1.59576988, -7.26661691e-2, 6.51899468e-5, 1.10612389e-4,
    -7.92948923e-6, 2.64526713e-7, -3.51234251e-9,
)  # fmt: skip
"""A minimax fit of -logit(p) / x in powers of x**2, weighted by its effect on p."""
_MOST_SQUARINGS = 64


def real(x: Operand) -> Node:
    """Return `x` as a float: integers and truth values become float32."""
    return _nodes(x, real=True)[0]


def _nodes(*operands: Operand, real: bool = False) -> list[Node]:
    """Promote operands, and make tensors of those that are numbers."""
    promoted = unify(*operands, real=real)
    dtype = next(each.dtype for each in promoted if isinstance(each, Node))
    return [each if isinstance(each, Node) else filled(each, dtype) for each in promoted]


def polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Evaluate by Horner's rule; the constant term comes first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def maximum(x: Operand, y: Operand) -> Node:
    return binary("max", x, y)


def minimum(x: Operand, y: Operand) -> Node:
    return binary("min", x, y)


def clip(x: Operand, low: Operand, high: Operand) -> Node:
    return minimum(maximum(x, low), high)


def equal(x: Operand, y: Operand) -> Node:
    return compare("eq", x, y)


def not_equal(x: Operand, y: Operand) -> Node:
    return compare("ne", x, y)


def exp(x: Operand) -> Node:
    return apply("exp", real(x))


def log(x: Operand) -> Node:
    return apply("ln", real(x))


def sqrt(x: Operand) -> Node:
    return apply("sqrt", real(x))


def rsqrt(x: Operand) -> Node:
    return apply("rsqrt", real(x))


def reciprocal(x: Operand) -> Node:
    return apply("reciprocal", real(x))


def relu(x: Operand) -> Node:
    [x] = _nodes(x)
    return x if x.dtype.kind in ("bool", "unsigned") else apply("relu", x)


def leaky_relu(x: Operand, negative_slope: float = 0.01) -> Node:
    return apply("leaky_relu", *unify(real(x), negative_slope))


def _whole(x: Operand, mode: RoundMode) -> Node:
    [x] = _nodes(x)
    return cast_instruction(x, x.dtype, mode) if x.dtype.is_float() else x


def floor(x: Operand) -> Node:
    return _whole(x, RoundMode.CAST_FLOOR)


def ceil(x: Operand) -> Node:
    return _whole(x, RoundMode.CAST_CEIL)


def trunc(x: Operand) -> Node:
    return _whole(x, RoundMode.CAST_TRUNC)


def rint(x: Operand) -> Node:
    return _whole(x, RoundMode.CAST_RINT)


def sign(x: Operand) -> Node:
    [x] = _nodes(x)
    if x.dtype.is_float():
        return where(x > 0, 1, where(x < 0, -1, x))
    if x.dtype.kind == "bool":
        return x
    return minimum(x, 1) if x.dtype.is_unsigned() else clip(x, -1, 1)


def divs(x: Operand, divisor: float) -> Node:
    """Divide by a constant by multiplying with its reciprocal. Integers become float32 first."""
    if not isinstance(divisor, int | float) or not divisor:
        raise Error("divs takes a constant divisor other than 0. For anything else, use /.")
    return real(x) * (1 / divisor)


def sigmoid(x: Operand) -> Node:
    return 1 / (exp(-real(x)) + 1)


def swish(x: Operand, scale: float = 1.0) -> Node:
    return real(x) / (exp(real(x) * -scale) + 1)


def gelu(x: Operand) -> Node:
    """The tanh form, with 1 + tanh(u) rewritten as 2 / (1 + exp(-2u))."""
    x = real(x)
    return x / (exp((x * x * x * _GELU_CUBIC + x) * -math.sqrt(8 / math.pi)) + 1)


def exact_gelu(x: Operand) -> Node:
    """Page's form of the normal distribution function p: the sigmoid of an odd polynomial."""
    x = real(x)
    return x / (exp(polynomial(x * x, _GELU_SERIES) * x) + 1)


def erfc(x: Operand) -> Node:
    """The Chebyshev fit of Numerical Recipes, reflected for negative arguments."""
    x = real(x)
    ratio = 2 / (abs(x) + 2)
    tail = ratio * exp(polynomial(ratio, _ERFC_SERIES) - x * x)
    return where(x < 0, 2 - tail, tail)


def mish(x: Operand) -> Node:
    """As defined, with the tanh of asc-devkit's impl/adv_api/detail/math/tanh for the 910B."""
    x = real(x)
    growth = exp(clip(log(exp(x) + 1), -_TANH_IS_ONE_FROM, _TANH_IS_ONE_FROM) * 2)
    return x * ((growth - 1) / (growth + 1))


def tanh(x: Operand) -> Node:
    """As in Cephes: an odd polynomial near 0, where 1 - 2 / (exp(2x) + 1) would cancel."""
    x = real(x)
    square = x * x
    near_zero = polynomial(square, _TANH_SERIES) * square * x + x
    return where(square < _TANH_SERIES_BELOW**2, near_zero, 1 - 2 / (exp(x + x) + 1))


def expm1(x: Operand) -> Node:
    """Kahan's method: x / log(exp(x)) cancels the rounding error of exp(x)."""
    x = real(x)
    growth = exp(x)
    plain = growth - 1
    return where(equal(growth, 1), x, where(abs(x) < 1, plain * (x / log(growth)), plain))


def log1p(x: Operand) -> Node:
    """Goldberg's method: x / ((1 + x) - 1) cancels the rounding error of 1 + x."""
    x = real(x)
    total = x + 1
    kept = total - 1
    return where(equal(total, 1), x, log(total) * where(not_equal(kept, x), x / kept, 1))


def sin(x: Operand) -> Node:
    """Cody-Waite reduction by multiples of pi, then an odd polynomial."""
    x = real(x)
    turns = rint(x * (1 / math.pi))
    return _reduced_sine(x, turns) * _alternating(turns)


def cos(x: Operand) -> Node:
    """The same as `sin`, about the odd multiples of pi / 2."""
    x = real(x)
    turns = ceil(x * (1 / math.pi))
    return _reduced_sine(x, turns - 0.5) * _alternating(turns)


def _reduced_sine(x: Node, turns: Node) -> Node:
    for part in _PI_PARTS:
        x = x - turns * part
    square = x * x
    return polynomial(square, _SINE_SERIES) * square * x + x


def _alternating(whole: Node) -> Node:
    """Return -1 to the power of a whole number."""
    half = whole * 0.5
    return (floor(half) - half) * 4 + 1


def power(base: Operand, exponent: Operand) -> Node:
    """Square and multiply for a whole constant exponent, and else take exp(y log |x|)."""
    if isinstance(base, Node) and isinstance(exponent, int | float):
        base = real(base) if isinstance(exponent, float) or exponent < 0 else base
        if abs(exponent) < 2**_MOST_SQUARINGS and exponent == int(exponent):
            product = _repeated_product(base, abs(int(exponent)))
            return product if exponent >= 0 else 1 / product
        if exponent == 0.5:
            return sqrt(base)
    if isinstance(base, Node) and isinstance(exponent, Node):
        x, y = _nodes(base, exponent)
        if x.dtype.is_int():
            return _integer_power(x, y)
    x, y = _nodes(base, exponent, real=True)
    if isinstance(exponent, Node) and exponent.dtype.is_int():
        is_odd = not_equal(exponent & 1, 0)  # the float may have lost its last bit
    else:
        is_odd = equal(_alternating(y), -1)
    is_one = equal(y, 0) | equal(abs(x), 1)
    magnitude = exp(where(is_one, 0, y * log(abs(x))))
    # The reciprocal tells -0 from 0.
    signed = where((x + 1 / x < 0) & is_odd, -magnitude, magnitude)
    return where((x < 0) & (x > -math.inf) & not_equal(floor(y), y), math.nan, signed)


def _integer_power(base: Node, exponent: Node) -> Node:
    """Square for each bit of the exponent, and multiply where that bit is set."""
    is_signed = not base.dtype.is_unsigned()
    square, product = base, where(not_equal(exponent & 1, 0), base, 1)
    for bit in range(1, 8 * base.dtype.itemsize - is_signed):
        square = square * square
        product = product * where(not_equal(exponent & (1 << bit), 0), square, 1)
    if not is_signed:
        return product
    return where((exponent < 0) & not_equal(base, 1) & not_equal(base, -1), 0, product)


def _repeated_product(base: Node, times: int) -> Node:
    if times <= 1:
        return base if times else filled(1, asc.bool_ if base.dtype is MASK else base.dtype)
    root = _repeated_product(base, times // 2)
    return root * root * base if times % 2 else root * root


def floor_div(x: Operand, y: Operand) -> Node:
    """Return the quotient rounded down. An integer divided by 0 gives 0, as in NumPy."""
    x, y = _numbers(x, y)
    quotient, remainder = _truncated_division(x, y)
    if x.dtype.is_unsigned():
        return quotient
    rounded = where(_opposes(remainder, y), quotient - 1, quotient)
    # An infinite dividend has no whole quotient: x - x is then NaN.
    return where(equal(y, 0), quotient, rounded + (x - x)) if x.dtype.is_float() else rounded


def floor_mod(x: Operand, y: Operand) -> Node:
    """Return the remainder that has the sign of the divisor."""
    x, y = _numbers(x, y)
    _, remainder = _truncated_division(x, y)
    if x.dtype.is_unsigned():
        return remainder
    return where(_opposes(remainder, y), remainder + y, remainder)


def _numbers(x: Operand, y: Operand) -> list[Node]:
    return [cast(each, asc.int8) if each.dtype.kind == "bool" else each for each in _nodes(x, y)]


def _truncated_division(x: Node, y: Node) -> tuple[Node, Node]:
    quotient = trunc(binary("div", x, y))
    return quotient, _remainder(x, y, quotient)


def _remainder(x: Node, y: Node, quotient: Node) -> Node:
    """Return x - quotient * y, which a fused multiply-add keeps exact for floats."""
    if x.dtype.is_int():
        return where(not_equal(y, 0), x - quotient * y, 0)
    # Against an infinite divisor the product would be 0 * inf.
    return where(equal(quotient, 0), x, apply("mul_add", -quotient, y, x))


def _opposes(remainder: Node, divisor: Node) -> Node:
    return where(divisor < 0, -remainder, remainder) < 0


COMPOUND.update(floor_div=floor_div, floor_mod=floor_mod, power=power)
