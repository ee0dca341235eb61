"""Conversion between types, in every rounding mode."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

import ml_dtypes
import numpy as np

from .dtypes import Array, DataType, as_dtype
from .operations import Operation


class RoundMode(enum.IntEnum):
    """How a cast rounds."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


class Saturation(NamedTuple):
    """Which results are clamped to their type's range. A board has a control bit for each."""

    floats: bool = False
    """Those of fewer than 32 bits."""
    integers: bool = False
    """Those of casts."""


def mode_name(mode: RoundMode) -> str:
    """Return what the chips' tables call a mode, such as ``"rint"``."""
    return mode.name.removeprefix("CAST_").lower()


_NEAREST_EVEN = (RoundMode.CAST_NONE, RoundMode.CAST_RINT)


@functools.cache
def cast_to(target: DataType, mode: RoundMode) -> Operation:
    """Return the operation that converts to `target`."""
    return Operation(
        "cast",
        functools.partial(convert, target=target, mode=mode, saturate=False),
        saturating=functools.partial(convert, target=target, mode=mode, saturate=True),
        flops=0,
        rounding=mode_name(mode),
    )


def convert(values: Array, target: DataType, mode: RoundMode, saturate: bool) -> Array:
    """Convert as the vector unit does. A float cast to its own type rounds to a whole number."""
    source = as_dtype(values.dtype)
    if target.is_float():
        if source is not target:
            return _to_float(values, target, mode)
        return values if mode is RoundMode.CAST_NONE else _to_whole(values, mode)
    limits = np.iinfo(target.numpy)
    if source.is_float():
        return _float_to_integer(_to_whole(values, mode), target, saturate)
    if saturate and source.is_int():
        own = np.iinfo(source.numpy)
        values = np.clip(values, max(limits.min, own.min), min(limits.max, own.max))
    return values.astype(target.numpy)


def saturated(values: Array) -> Array:
    """Clamp floats to their finite range and turn NaN into zero."""
    largest = float(ml_dtypes.finfo(values.dtype).max)
    wide = np.nan_to_num(values.astype(np.float32), nan=0, posinf=largest, neginf=-largest)
    return wide.astype(values.dtype)


def _to_whole(values: Array, mode: RoundMode) -> Array:
    values = values.astype(np.float64)
    if mode is RoundMode.CAST_ROUND:
        whole = np.trunc(values)
        return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)
    directed = {
        RoundMode.CAST_FLOOR: np.floor,
        RoundMode.CAST_CEIL: np.ceil,
        RoundMode.CAST_TRUNC: np.trunc,
    }
    return directed.get(mode, np.rint)(values)


def _float_to_integer(whole: Array, target: DataType, saturate: bool) -> Array:
    limits = np.iinfo(target.numpy)
    too_high = whole >= float(limits.max) if saturate else whole == np.inf
    too_low = whole <= float(limits.min) if saturate else whole == -np.inf
    # Out-of-range values keep their low bits; fmod is exact, so none are lost on the way.
    magnitude = np.fmod(np.abs(np.where(np.isfinite(whole), whole, 0)), 2.0**64).astype(np.uint64)
    result = np.where(whole < 0, -magnitude, magnitude).astype(target.numpy)
    result[too_high] = limits.max
    result[too_low] = limits.min
    return result


def _to_float(values: Array, target: DataType, mode: RoundMode) -> Array:
    nearest = values.astype(target.numpy)
    if mode in _NEAREST_EVEN:
        return nearest
    # float64 cannot hold every 64-bit integer, and Python's numbers compare exactly.
    wide = object if values.dtype.kind in "iu" and values.itemsize == 8 else np.float64
    exact = np.abs(values.astype(wide))

    def magnitude(bits: Array) -> Array:
        rounded = np.abs(bits.view(target.numpy).astype(np.float64))
        return np.array([int(value) for value in rounded], object) if wide is object else rounded

    # Floats are sign and magnitude, so neighbouring bit patterns are neighbouring numbers.
    bits = nearest.view(f"u{target.itemsize}")
    inward = bits - (magnitude(bits) > exact)
    inexact = magnitude(inward) < exact
    if mode is RoundMode.CAST_ROUND:
        tie = exact - magnitude(inward) == magnitude(inward + inexact) - exact
        outward = tie | (bits != inward)
    elif mode is RoundMode.CAST_ODD:
        outward = inward % 2 == 0
    elif mode is RoundMode.CAST_TRUNC:
        outward = np.zeros_like(inexact)
    else:
        outward = (values < 0) == (mode is RoundMode.CAST_FLOOR)
    rounded: Array = (inward + (inexact & outward)).view(target.numpy)
    return rounded
