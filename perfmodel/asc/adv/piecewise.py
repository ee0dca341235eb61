"""Rounding, signs, clamps, and the other calls that need no approximation."""

from __future__ import annotations

from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ..core import current
from ..lanewise.support import require_local
from ..tensors import LocalTensor
from .formulas import Number, Value
from .method import (
    FLOAT32,
    FLOATS,
    InPlace,
    Method,
    accepts,
    in_registers,
    issue,
    number,
    rounded,
    run,
    unary,
)


@unary(0, 4, widens_in_registers=False, open_ended=FLOAT32)
def floor(x: Value) -> Value:
    """Round down."""
    return x.whole(RoundMode.CAST_FLOOR)


# ceil and trunc cut float32 into passes by the size of a scratch that they never touch.
@unary(4, 4, widens_in_registers=False)
def ceil(x: Value) -> Value:
    """Round up."""
    return x.whole(RoundMode.CAST_CEIL)


@unary(4, 4, widens_in_registers=False, in_place=InPlace.ALLOWED)
def trunc(x: Value) -> Value:
    """Round towards 0."""
    return x.whole(RoundMode.CAST_TRUNC)


@unary(0, 4, widens_in_registers=False, in_place=InPlace.ALLOWED, open_ended=FLOAT32)
def round(x: Value) -> Value:
    """Round to the nearest whole number, and ties to the even one."""
    return x.whole(RoundMode.CAST_RINT)


@unary(0, 8, in_place=InPlace.BREAKS_FLOAT32)
def frac(x: Value) -> Value:
    """What follows the point, with the sign of the argument."""
    return x - x.whole(RoundMode.CAST_TRUNC)


@unary(12, 6, widens=False, in_place=InPlace.BREAKS)
def sign(x: Value) -> Value:
    """-1, 0 or 1. NaN gives 0."""
    zero = x.filled(0)
    if x.in_registers:
        not_positive = x.filled(-1).where(x.test("lt", 0), zero)
        return x.filled(1).where(x.test("gt", 0), not_positive)
    is_negative, is_positive = x.test("lt", zero), x.test("gt", zero)
    # A board's select reads its number from UB, and the library fills a whole pass with it.
    x.filled(1)
    unless_negative = zero.where(is_negative, 1)
    x.filled(-1)
    return unless_negative + zero.where(is_positive, -1)


_CLAMP_MIN = Method("clamp_min", Value.at_least, widens=False, open_ended=FLOATS)
_CLAMP_MAX = Method("clamp_max", Value.at_most, widens=False, open_ended=FLOATS)


def clamp_min(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Any,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """Raise every lane to at least `scalar`."""
    require_local("adv.clamp_min", src)
    run(_CLAMP_MIN, dst, (src, number("clamp_min", scalar)), count, temp_buffer)


def clamp_max(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Any,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """Lower every lane to at most `scalar`."""
    require_local("adv.clamp_max", src)
    run(_CLAMP_MAX, dst, (src, number("clamp_max", scalar)), count, temp_buffer)


def _fmod(x: Value, y: Value) -> Value:
    return x - (x / y).whole(RoundMode.CAST_TRUNC) * y


_FMOD = Method("fmod", _fmod, 4, 16, in_place=InPlace.BREAKS_FLOAT32)


def fmod(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """``src0 - trunc(src0 / src1) * src1``, with each step rounded."""
    require_local("adv.fmod", src0, src1)
    if in_registers(current()):
        raise Error("the model lacks the 950's method for adv.fmod. Use div, trunc, mul and sub.")
    run(_FMOD, dst, (src0, src1), count, temp_buffer)


def _xor(x: Value, y: Value) -> Value:
    return x.then("bitwise_xor", x, y) if x.in_registers else ~(x & y) & (x | y)


_XOR = Method("xor", _xor, half_scratch=2, in_place=InPlace.BREAKS)


def xor(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """The bits that are set in just one of the sources."""
    require_local("adv.xor", src0, src1)
    run(_XOR, dst, (src0, src1), count, temp_buffer)


def _axpy(x: Value, total: Value, factor: Number) -> Value:
    if x.in_registers or x.dtype is dtypes.float32:
        return total.then("axpy", x.to(total.dtype), factor, total)
    wide_x, wide_total = x.to(dtypes.float32), total.to(dtypes.float32)
    return (wide_x * factor + wide_total).to(total.dtype)


_AXPY = {
    dtype: Method("axpy", _axpy, 0, scratch, widens=False, in_place=InPlace.ALLOWED)
    for dtype, scratch in ((dtypes.float16, 8), (dtypes.float32, 4))
}
"""By the destination's type. It is one of the sources."""


def axpy(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Any,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """Add `scalar` times `src` to `dst`, which may be float32 where `src` is float16."""
    require_local("adv.axpy", dst, src)
    widens = (dst.dtype, src.dtype) == (dtypes.float32, dtypes.float16)
    if accepts(current(), "axpy", src, src if widens else dst):
        factor = rounded(number("axpy", scalar), src.dtype)
        issue(_AXPY[dst.dtype], dst, (src, dst, factor), count, temp_buffer)
