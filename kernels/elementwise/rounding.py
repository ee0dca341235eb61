"""Conversion between types, for references. It shares nothing with the simulated Cast."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from perfmodel.host import Array, as_dtype


def _half_away(values: Array) -> Any:
    fraction, whole = np.modf(values)
    return whole + np.trunc(2 * fraction)


def _to_odd(values: Array) -> Any:
    low, high = np.floor(values), np.ceil(values)
    return np.where(low % 2 == 1, low, high)


_TO_WHOLE: dict[str, Callable[[Array], Any]] = {
    "none": np.rint,
    "rint": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": _half_away,
    "odd": _to_odd,
}
_FLOAT64_BITS = 53


def converted(values: Array, to: Any, mode: Any = None, *, saturates: bool = True) -> Array:
    """Convert with one rounding. By default floats truncate to integers; the rest round to even.

    Integers keep their low bits. Floats beyond an integer's range do too, unless that `saturates`.
    """
    source, target = as_dtype(values.dtype), as_dtype(to)
    default = "trunc" if target.is_int() else "rint"
    name = default if mode is None else str(getattr(mode, "name", mode)).lower()
    to_whole = _TO_WHOLE[name.removeprefix("cast_")]
    if source.is_float() and target.is_int():
        return _as_integers(to_whole(values.astype(np.float64)), target.numpy, saturates)
    if source is not target and target.is_float() and target.itemsize < 8:
        return _as_floats(_in_float64(values), target.numpy, to_whole)
    return values.astype(target.numpy)


def _as_integers(whole: Array, dtype: np.dtype[Any], saturates: bool) -> Array:
    limits = np.iinfo(dtype)
    size = np.nan_to_num(np.abs(whole), posinf=0) % 2.0**64
    wrapped = (size.astype(np.uint64) * np.where(whole < 0, -1, 1).astype(np.uint64)).astype(dtype)
    clamps = saturates | np.isinf(whole)
    wrapped = np.where(clamps & (whole >= limits.max), dtype.type(limits.max), wrapped)
    return np.asarray(np.where(clamps & (whole <= limits.min), dtype.type(limits.min), wrapped))


def _in_float64(values: Array) -> Array:
    """Return numbers that round to any narrower float as `values` themselves do."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return values.astype(np.float64)
    # All that matters of the bits that float64 lacks is whether any is set.
    size, lost = np.abs(values).astype(np.uint64), np.uint64(64 - _FLOAT64_BITS)
    kept = (size >> lost) | (size % (np.uint64(1) << lost) != 0)
    size = np.where(size >= 2**_FLOAT64_BITS, kept << lost, size)
    return np.asarray(np.sign(values) * size.astype(np.float64))


def _as_floats(values: Array, dtype: np.dtype[Any], to_whole: Callable[[Array], Any]) -> Array:
    limits = ml_dtypes.finfo(dtype)
    spacing = 2.0 ** (np.maximum(np.frexp(values)[1] - 1, limits.minexp) - limits.nmant)
    rounded = np.copysign(to_whole(values / spacing) * spacing, values)
    # What rounds towards 0 stops at the largest number, as 1.75 stops short of 2.
    rounds_inwards = np.abs(to_whole(np.copysign(1.75, values))) == 1
    largest = float(limits.max)
    rounded = np.where(rounds_inwards, np.clip(rounded, -largest, largest), rounded)
    return np.asarray(np.where(np.isfinite(values), rounded, values).astype(dtype))
