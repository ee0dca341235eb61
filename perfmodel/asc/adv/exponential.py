"""Exponentials, logarithms, and the functions that are built from them.

The coefficients are those of the vendor's library.
"""

from __future__ import annotations

import math
from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...record.scalars import as_index
from ..lanewise.support import require_local
from ..tensors import LocalTensor
from .formulas import Value, horner, polynomial, sign_by_division
from .method import FLOAT32, FLOATS, Method, run, unary

_LN_2 = math.log(2)
_MOST_TERMS = 255
_TANH_LIMIT = 8.8
_ERF_LIMIT = 3.92
_ERF_NUMERATOR = (
    0.053443748819, 7.5517016694, 101.62808918, 1393.8061484, 5063.7915060, 29639.384698,
)  # fmt: skip
_ERF_DENOMINATOR = (31.212858877, 398.56963806, 3023.1248150, 13243.365831, 26267.224157)
_ERFC_LIMIT = 10
_ERFC_NUMERATOR = (
    1.735313680e-8, -9.856738394e-7, 2.517003236e-5, -3.848015171e-4, 0.5681528564,
    5.245623129, 21.07740710, 42.12761755, 43.80524149,
)  # fmt: skip
_ERFC_DENOMINATOR = (9.349684299, 37.56930664, 80.58268949, 91.55653738, 43.80524152)
"""Both denominators leave out their highest coefficient, which is 1."""


def _exp_by_series(x: Value, terms: int) -> Value:
    """The instruction takes the whole part of x, and Taylor's series the fraction."""
    if x.position is not None and not x.in_registers:
        x = x + 0
    whole = x.whole(RoundMode.CAST_FLOOR)
    fraction = x - whole
    scale = whole.exp()
    term = fraction if x.in_registers else fraction + 0
    total = (fraction if x.in_registers else fraction + 0) + 1
    for order in range(2, terms + 1):
        term = fraction * term * (1 / order)
        total = total + term
    total = total * scale
    if x.in_registers:  # an infinity has no fraction
        total = total.where(x.test("ne", -math.inf), 0).where(x.test("ne", math.inf), math.inf)
    return total


_EXP = Method("exp", Value.exp, widens=False, open_ended=FLOATS)
_EXP_BY_SERIES = Method("exp", _exp_by_series, 12, 16, reused_scratch=8, granule=None)


def exp(
    dst: LocalTensor,
    src: LocalTensor,
    count: Any,
    taylor_expand_level: int,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """e to the power of each lane: with so many terms of a series, or at level 0 as `asc.exp`."""
    require_local("adv.exp", src)
    terms = as_index(taylor_expand_level)
    if not 0 <= terms <= _MOST_TERMS:
        raise Error(f"taylor_expand_level is {terms}. Give 0 to {_MOST_TERMS} terms, such as 10.")
    method, settings = (_EXP_BY_SERIES, (terms,)) if terms else (_EXP, ())
    run(method, dst, (src,), count, temp_buffer, is_reuse_source, settings)


@unary(widens=False, open_ended=FLOATS)
def log(x: Value) -> Value:
    """The natural logarithm."""
    return x.ln()


@unary(0, 4, open_ended=FLOAT32)
def log2(x: Value) -> Value:
    """The logarithm to base 2."""
    return x.ln() * (1 / _LN_2)


@unary(widens=False, widens_in_registers=True, open_ended=FLOATS)
def log10(x: Value) -> Value:
    """The logarithm to base 10."""
    return x.ln() * (1 / math.log(10))


@unary(4, 8)
def sinh(x: Value) -> Value:
    """The hyperbolic sine. Near 0 its error is small against 1, not against the result."""
    if x.in_registers:
        rising = (x - _LN_2).exp()
        return rising - 0.25 / rising
    falling = (x * -1 - _LN_2).exp()
    return (x - _LN_2).exp() - falling


@unary(8, 12)
def cosh(x: Value) -> Value:
    """The hyperbolic cosine."""
    rising = (x - _LN_2).exp()
    return rising + 0.25 / rising


@unary(4, 8)
def tanh(x: Value) -> Value:
    """The hyperbolic tangent. Near 0 its error is small against 1, not against the result."""
    growth = (x.within(_TANH_LIMIT) * 2).exp()
    return (growth - 1) / (growth + 1)


@unary(12, 12, widens=False)
def asinh(x: Value) -> Value:
    """The inverse hyperbolic sine."""
    wide = x.to(dtypes.float32)
    size = abs(wide)
    result = ((size * size + 1).sqrt() + size).ln()
    if x.in_registers:
        return (result * -1).where(wide.test("lt", 0), result).to(x.dtype)
    # Scratch has no room to keep the widened source, so it is cast a second time.
    return (result * sign_by_division(x.to(dtypes.float32))).to(x.dtype)


@unary(4, 8)
def acosh(x: Value) -> Value:
    """The inverse hyperbolic cosine."""
    total = (x * x - 1).sqrt() + x
    # The quotient is 1, or NaN where the sum has cancelled to 0 or overflowed.
    return (total if x.in_registers else total * (total / total)).ln()


@unary(4, 8, open_ended=(dtypes.float16,))
def atanh(x: Value) -> Value:
    """The inverse hyperbolic tangent."""
    return ((x + 1) / (x.filled(1) - x if x.in_registers else 1 - x)).ln() * 0.5


@unary(12, 16, narrowing=RoundMode.CAST_ROUND)
def erf(x: Value) -> Value:
    """The error function, as a ratio of polynomials."""
    x = x.within(_ERF_LIMIT)
    square = x * x
    numerator = polynomial(square, _ERF_NUMERATOR) * x
    if x.in_registers:
        square = x * x
    return numerator / horner(square, square, _ERF_DENOMINATOR)


@unary(20, 24, narrowing=RoundMode.CAST_ROUND)
def erfc(x: Value) -> Value:
    """1 - erf(x), as exp(-x * x) times a ratio of polynomials, reflected below 0."""
    x = x.within(_ERFC_LIMIT)
    size = abs(x) + 2.0**-62
    sign = x / size
    capped = size.at_most(_ERFC_LIMIT)
    ratio = polynomial(capped, _ERFC_NUMERATOR) / horner(capped, capped, _ERFC_DENOMINATOR)
    tail = (size * size * -1).exp() * ratio
    return tail * sign + (1 - sign)
