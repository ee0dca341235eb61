"""The instruction sequences of the vendor's operators on the 950, where they are not the shortest.

Each has the instructions of the kernel that its entry in `builds` cites, unless it names another
source. A constant that the kernel duplicates in every iteration is `filled`, and one that it keeps
in a register across the loop is a plain number.
"""

import math

import numpy as np

from perfmodel import asc
from perfmodel.asc import Operation

from ..graph import functions
from ..graph.nodes import Node, Operand, apply, cast, filled, reinterpret, where
from ..graph.promotion import is_narrow_float

FAST_GELU_SCALE = 1.702

_EXPONENT_BIAS, _FRACTION_BITS = 127, 23
_LEAST_UNSCALED_EXPONENT = -64
_SMALLEST_NORMAL = 2.0**-126
_LN2_PARTS = (0.693145751953125, 1.428606765330187e-6)
_EXPM1_SERIES = (0.49999994, 0.166663975, 0.0416678302, 0.0083824126, 0.00138795073)
_TANH_SERIES = (-0.333327681, 0.133152977, -0.0523039624, 0.0157396831)
_TANH_SATURATES = 9.010913848876953
_GELU_CUBIC = 0.044715

# The vendor treats a float register as integers at no cost, where a graph would need a copy. So
# these take floats, and cost what a float instruction of the same rate does.
_STEP = Operation(
    "step", lambda x, by: (x.view(np.int32) + np.int32(by)).view(np.float32), costs_as="add"
)
_SIGN_BIT = Operation("sign_bit", lambda zero, x: np.copysign(zero, x), costs_as="max", flops=0)
_WITH_SIGN = Operation("with_sign", np.copysign, costs_as="max", flops=0)
_EXP2 = Operation("exp2", np.exp2, costs_as="exp")


def _quotient(x: Node, y: Node) -> Node:
    """Take whichever of Div's result and its two neighbours leaves the least residual.

    This is DivPrecisionImpl, in asc-devkit's impl/basic_api/reg_compute/dav_3510, which
    DivHighPrecision of hicann/opbase calls.
    """
    estimate = x / y
    # A board flushes a subnormal quotient to 0. Like 0, it has no neighbours worth trying.
    is_ordinary = (abs(estimate) >= _SMALLEST_NORMAL) & (abs(estimate) < math.inf)
    scale = _scale_of_tiny(x)
    dividend, divisor = x * scale, y * scale * -1
    below, above = apply(_STEP, estimate, -1), apply(_STEP, estimate, 1)
    miss, miss_below, miss_above = (
        abs(_mul_add(each, divisor, dividend)) for each in (estimate, below, above)
    )
    stays = miss < miss_below
    best = where(miss_above < where(stays, miss, miss_below), above, where(stays, estimate, below))
    return where(is_ordinary, best, estimate)


def _scale_of_tiny(x: Node) -> Node:
    """Return the power of two that lifts a dividend to where its residual cannot underflow."""

    def constant(value: int) -> Node:
        return filled(value, asc.int32)

    field = reinterpret(x, asc.int32) & constant(0xFF << _FRACTION_BITS)
    exponent = apply("shift_right", field, _FRACTION_BITS) - constant(_EXPONENT_BIAS)
    lift = functions.maximum(constant(_LEAST_UNSCALED_EXPONENT) - exponent, constant(0))
    power = reinterpret(apply("shift_left", lift + _EXPONENT_BIAS, _FRACTION_BITS), asc.float32)
    return _select(exponent < _LEAST_UNSCALED_EXPONENT, power, filled(1, asc.float32))


def divide(x: Node, y: Node) -> Node:
    return cast(_quotient(_wide(x), _wide(y)), x.dtype)


def floor_div(x: Node, y: Node) -> Node:
    return cast(functions.floor(_quotient(_wide(x), _wide(y))), x.dtype)


def addcdiv(x: Node, y: Node, z: Node, *, value: float = 1.0) -> Node:
    return cast(_mul_add(_quotient(_wide(y), _wide(z)), value, _wide(x)), x.dtype)


def reciprocal(x: Node) -> Node:
    return cast(_quotient(filled(1, asc.float32), _wide(x)), x.dtype)


def rsqrt(x: Node) -> Node:
    return cast(reciprocal(functions.sqrt(_wide(x))), x.dtype)


def sqrt(x: Node) -> Node:
    """For float32, a Newton step on 1 / sqrt(x) and then a residual correction.

    This is SqrtFastInverseImpl, beside DivPrecisionImpl, which Sqrt0ULP of hicann/opbase calls.
    """
    if is_narrow_float(x.dtype):
        return cast(functions.sqrt(_wide(x)), x.dtype)
    is_small, one = x < 1, filled(1, x.dtype)
    scaled = where(is_small, x * 2.0**24, x)
    inverse = one / functions.sqrt(scaled)
    inverse = _mul_add(_mul_add(inverse * scaled, inverse * -1, one), inverse * 0.5, inverse)
    root = inverse * scaled
    root = _mul_add(inverse * 0.5, _mul_add(root, root * -1, scaled), root)
    is_its_own_root = functions.equal(scaled, math.inf) | functions.equal(abs(scaled), 0)
    return where(is_its_own_root, scaled, where(is_small, root * 2.0**-12, root))


def scaled_exp(x: Node, *, scale: float, shift: float, base: float) -> Node:
    """Unless there is nothing to scale or shift, all three constants are applied."""
    wide = _wide(x)
    if (scale, shift, base) != (1, 0, math.e):
        wide = (wide * scale + shift) * math.log(base)
    return cast(functions.exp(wide), x.dtype)


def expm1(x: Node) -> Node:
    """Up to 2, with x = k ln 2 + r, it is 2**k expm1(r) + (2**k - 1). Beyond, it is as defined."""
    wide = rest = _wide(x)
    doublings = where(abs(wide) >= 0.41, functions.rint(wide * (1 / math.log(2))), 0)
    for part in _LN2_PARTS:
        rest = _mul_add(-doublings, part, rest)
    series: Operand = _EXPM1_SERIES[-1]
    for coefficient in _EXPM1_SERIES[-2::-1]:
        series = _mul_add(rest, series, coefficient)
    # The guards against overflow do nothing up to 2, but the vendor's kernel runs them.
    is_halved = functions.equal(doublings, 128)
    doublings = where(is_halved, doublings - 1, doublings)
    power = apply(_EXP2, doublings)
    near = _mul_add(_mul_add(rest * series, rest, rest), power, power - 1)
    near = where(doublings <= 128, where(is_halved, near + near, near), math.inf)
    near = where(functions.equal(wide, 0), wide + wide, where(doublings >= -25, near, -1))
    return cast(where(abs(wide) <= 2, near, functions.exp(wide) - 1), x.dtype)


def log1p(x: Node) -> Node:
    wide = _wide(x)
    total = wide + 1
    corrected = functions.log(total) * (wide / (total - 1))
    finite = where(functions.not_equal(total, 1), corrected, wide)
    is_finite = functions.not_equal(total, math.inf)
    return cast(_select(is_finite, finite, filled(math.inf, asc.float32)), x.dtype)


def tanh(x: Node) -> Node:
    """An odd polynomial below 0.6, and else 1 - 2 / (exp(2 |x|) + 1) with the sign of x."""
    wide = _wide(x)
    square, size = wide * wide, abs(wide)
    series = square * _TANH_SERIES[3] + _TANH_SERIES[2]
    for coefficient in _TANH_SERIES[1::-1]:
        series = _mul_add(series, square, coefficient)
    near = _mul_add(series * square, wide, wide)
    far = where(size < _TANH_SATURATES, 1 / (functions.exp(size * 2) + 1) * -2 + 1, 1)
    signed = apply(_WITH_SIGN, far, apply(_SIGN_BIT, 0, wide))
    return cast(where(size >= 0.6, signed, near), x.dtype)


def trunc(x: Node) -> Node:
    """The sign bit is put back, for results of 0."""
    return apply(_WITH_SIGN, functions.trunc(x), apply(_SIGN_BIT, filled(0, x.dtype), x))


def lerp(start: Node, end: Node, weight: Node) -> Node:
    """From the nearer end."""
    first, last, share = _wide(start), _wide(end), _wide(weight)
    span = last - first
    forwards, backwards = _mul_add(share, span, first), _mul_add(share - 1, span, last)
    return cast(where(share < 0.5, forwards, backwards), start.dtype)


def leaky_relu(x: Node, *, negative_slope: float) -> Node:
    wide = _wide(x)
    return cast(where(wide > 0, wide, wide * negative_slope), x.dtype)


def elu(x: Node, *, alpha: float) -> Node:
    """Taylor's series near 0. The vendor's kernel also scales its input and output, here by 1."""
    wide = _wide(x)
    scaled, degree = wide * 1, 4 if is_narrow_float(x.dtype) else 5
    series = functions.polynomial(scaled, [1 / math.factorial(n + 1) for n in range(degree)])
    negative = where(abs(scaled) < 0.1, series * scaled, functions.exp(scaled) - 1)
    return cast(where(wide > 0, wide, negative * alpha) * 1, x.dtype)


def hard_sigmoid(x: Node) -> Node:
    """It clips after it has rounded."""
    mode = "round" if x.dtype is asc.bfloat16 else "rint"
    line = cast(_wide(x) * (1 / 6) + 0.5, x.dtype, mode)
    return functions.maximum(functions.minimum(line, 1), 0)


def swish(x: Node, *, scale: float) -> Node:
    wide = _wide(x)
    return cast(wide / (functions.exp(wide * -1 * scale) + 1), x.dtype)


def fast_gelu(x: Node) -> Node:
    """Only float32 has the longer division."""
    wide = _wide(x)
    below = functions.exp(wide * -FAST_GELU_SCALE) + 1
    return cast(wide / below if is_narrow_float(x.dtype) else _quotient(wide, below), x.dtype)


def gelu(x: Node, *, approximate: str) -> Node:
    """The tanh form saves an instruction by Axpy. The exact form is not the vendor's GeluV2."""
    wide = _wide(x)
    if approximate != "tanh":
        return cast(functions.exact_gelu(wide), x.dtype)
    cubic = apply("axpy", wide, 1 / _GELU_CUBIC, wide * wide * wide)
    growth = functions.exp(cubic * (-math.sqrt(8 / math.pi) * _GELU_CUBIC))
    return cast(wide / (growth + 1), x.dtype)


def mish(x: Node) -> Node:
    """tanh(softplus(x)) as a ratio of exponentials, on each side of 0 of those that are small."""
    wide = _wide(x)
    falling = functions.exp(wide * -1) * 2 + 1
    above = falling / (falling + functions.exp(wide * -2) * 2)
    rising = apply("axpy", functions.exp(wide), 2, functions.exp(wide * 2))
    return cast(where(wide < 0, rising / (rising + 2), above) * wide, x.dtype)


def _wide(x: Node) -> Node:
    return cast(x, asc.float32)


def _mul_add(left: Operand, right: Operand, addend: Operand) -> Node:
    return apply("mul_add", left, right, addend)


def _select(condition: Node, chosen: Node, otherwise: Node) -> Node:
    """Unlike `where`, this keeps a duplicated constant as an instruction."""
    return apply("select", condition, chosen, otherwise, dtype=chosen.dtype)
