"""How far an output may be from its reference."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ..errors import Error
from ..isa.dtypes import Array, as_dtype

Tolerance = float | Sequence[float]
"""Epsilons for every float output, or a number for each output, which for integers is steps."""

_CHUNK = 1 << 18
_WIDEST_SHARE = 1 / 64
"""What 16 epsilons of float16 come to. As many of bfloat16 would pass an error of an eighth."""


class Capped(float):
    """Epsilons that were chosen for no type in particular, and so are fewer for a coarse one."""

    def of(self, dtype: np.dtype[Any]) -> float:
        # One epsilon always stays: a right result may round to the neighbour of the reference's.
        return min(float(self), max(_WIDEST_SHARE / float(ml_dtypes.finfo(dtype).eps), 1))


DEFAULT_TOLERANCE = Capped(16)


@dataclass(frozen=True)
class Within:
    """What a reference returns for an output whose allowed error it works out itself.

    `error` is absolute, broadcasts against `value`, and replaces the tolerance. Where it is
    infinite, anything is right.
    """

    value: Any
    error: Any


def checked_tolerance(tolerance: Any) -> Tolerance:
    if isinstance(tolerance, Capped):
        return tolerance
    several = isinstance(tolerance, list | tuple)
    if not all(
        isinstance(x, numbers.Real) and float(x) >= 0
        for x in (tolerance if several else [tolerance])
    ):
        raise Error(
            "tolerance must be a number that is not negative, or a list with one for each output, "
            f"not {tolerance!r}."
        )
    return tuple(tolerance) if several else float(tolerance)


def tolerance_of_each(tolerance: Tolerance, outputs: Sequence[Array]) -> Sequence[float]:
    """A single number is for floats alone, so that integers are exact unless asked otherwise."""
    if isinstance(tolerance, Capped):
        return [tolerance.of(each.dtype) if _is_inexact(each) else 0 for each in outputs]
    if not isinstance(tolerance, Sequence):
        return [tolerance if _is_inexact(each) else 0 for each in outputs]
    if len(tolerance) != len(outputs):
        raise Error(
            f"tolerance lists {len(tolerance)} numbers, but there are {len(outputs)} outputs. "
            "Give one for each, in their order."
        )
    return tolerance


def _is_inexact(values: Array) -> bool:
    return as_dtype(values.dtype).kind in ("float", "complex")


def errors(actual: Array, expected: Array) -> Array:
    """Return how far each element is off. NaN matches NaN, and is infinitely far from the rest."""
    if _is_inexact(actual) or expected.dtype.kind not in "iub":
        wide = np.complex128 if "c" in (actual.dtype.kind, expected.dtype.kind) else np.float64
        got, wanted = actual.astype(wide), expected.astype(wide)
        distance = np.nan_to_num(np.abs(got - wanted), nan=np.inf, posinf=np.inf)
        return np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, distance)
    # float64 would lose the low bits of large integers, and their own type would wrap.
    first, second = actual.astype(np.uint64), expected.astype(np.uint64)
    return np.where(actual > expected, first - second, second - first).astype(np.float64)


def wrong_elements(
    actual: Array,
    expected: Array,
    tolerance: float,
    magnitude: Array | None,
    allowed: Array | None = None,
) -> Array:
    """Return the flat positions at which `actual` is not what is expected.

    `allowed` is an absolute error for each element, in place of the tolerance.
    """
    is_float, shape = _is_inexact(actual), actual.shape
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    if expected.dtype.kind == "c" != actual.dtype.kind:
        if (imaginary := np.flatnonzero(expected.imag)).size:
            return imaginary
        expected = expected.real
    if is_float:
        expected = expected.astype(actual.dtype, copy=False)
    if allowed is not None:
        magnitude = allowed
    elif magnitude is None or not is_float:
        magnitude = _mean_size(expected) if is_float else np.zeros(())
    if magnitude.size not in (1, actual.size):
        magnitude = np.broadcast_to(magnitude, shape)
    scales = np.broadcast_to(magnitude.reshape(-1), actual.shape)
    bits = f"V{actual.itemsize}" if actual.itemsize > 8 else f"u{actual.itemsize}"
    wrong = [np.empty(0, np.int64)]
    for start in range(0, actual.size, _CHUNK):  # in pieces, to need no wide copy of the whole
        got, wanted = actual[start : start + _CHUNK], expected[start : start + _CHUNK]
        differing = np.flatnonzero(
            got.view(bits) != wanted.view(bits) if is_float else got != wanted
        )
        got, wanted = got[differing], wanted[differing]
        scale = scales[differing + start].astype(np.float64)
        error = errors(got, wanted)
        if allowed is not None:
            close = error <= scale
        elif is_float:
            limits = ml_dtypes.finfo(actual.real.dtype)
            size = errors(wanted, np.zeros(())) + scale + float(limits.tiny)
            close = np.isfinite(error) & (error <= tolerance * float(limits.eps) * size)
        else:
            close = error <= tolerance
        wrong.append(differing[~(close | (error == 0))] + start)
    return np.concatenate(wrong)


def _mean_size(expected: Array) -> Array:
    stride = (expected.size // _CHUNK) | 1  # odd, so that it does not stay in one column
    sample = errors(expected[::stride], np.zeros(()))
    finite = sample[np.isfinite(sample)]
    if not finite.any():
        return np.zeros(())
    # Otherwise one huge value, such as a mask's, would excuse any error in all the others.
    ceiling = np.percentile(finite[finite > 0], 99, method="lower")
    return np.asarray(finite.clip(max=ceiling).mean())
