"""Casts, against rounding done in exact arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from perfmodel.isa.casts import RoundMode, convert
from perfmodel.isa.dtypes import as_dtype

HALF = Fraction(1, 2)
TO_WHOLE = {
    RoundMode.CAST_RINT: round,
    RoundMode.CAST_FLOOR: math.floor,
    RoundMode.CAST_CEIL: math.ceil,
    RoundMode.CAST_TRUNC: math.trunc,
    RoundMode.CAST_ROUND: lambda value: math.trunc(value + (HALF if value > 0 else -HALF)),
}
TO_FLOAT = TO_WHOLE | {
    RoundMode.CAST_NONE: round,
    RoundMode.CAST_ODD: lambda value: value if value.denominator == 1 else math.floor(value) | 1,
}


def samples(name):
    """Return finite values: random bit patterns, and ties of each type with their neighbours."""
    dtype = as_dtype(name).numpy
    values = np.random.default_rng(0).integers(0, 256, 150 * dtype.itemsize, np.uint8).view(dtype)
    ties = [2**bits + odd for bits in (3, 4, 8, 11, 24) for odd in (1, 3)]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        ties += [(tie << 30) + nudge for tie in ties for nudge in (-1, 0, 1)]
        chosen = [0, limits.min, limits.max, *ties, *(-tie for tie in ties)]
        return np.append(
            values, np.array([n for n in chosen if limits.min <= n <= limits.max], dtype)
        )
    ties += [0.5, 1.5, 2.5, 127.5, 257, 65504, 65520, 2.0**31, 2.0**63, 2.0**-25, 3 * 2.0**-25]
    with np.errstate(all="ignore"):
        bits = np.array([*ties, *(-tie for tie in ties)]).astype(dtype).view(f"u{dtype.itemsize}")
        values = np.concatenate(
            [values, *(each.view(dtype) for each in (bits - 1, bits, bits + 1))]
        )
        return values[np.isfinite(values.astype(np.float64))]


def exactly(values):
    wide = values if values.dtype.kind in "iu" else values.astype(np.float64)
    return [Fraction(value) for value in wide.tolist()]


def converted(values, target, mode, saturate=False):
    with np.errstate(all="ignore"):
        result = convert(values, as_dtype(target), mode, saturate)
    return (result if result.dtype.kind in "iu" else result.astype(np.float64)).tolist()


def rounded_to_float(value, target, mode):
    limits = ml_dtypes.finfo(as_dtype(target).numpy)
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    spacing = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    result, largest = TO_FLOAT[mode](value / spacing) * spacing, float(limits.max)
    if abs(result) <= largest:
        return float(result)
    inward = RoundMode.CAST_FLOOR if value > 0 else RoundMode.CAST_CEIL
    stops = mode in (inward, RoundMode.CAST_TRUNC, RoundMode.CAST_ODD)
    return math.copysign(largest if stops else math.inf, value)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float32", "float16"),
        ("float32", "bfloat16"),
        ("float32", "float8_e5m2"),
        ("float16", "bfloat16"),
        ("bfloat16", "float16"),
        ("float16", "float32"),
        ("int16", "float16"),
        ("int32", "float32"),
        ("int64", "float32"),
    ],
)
def test_to_floats(source, target):
    values = samples(source)
    for mode in TO_FLOAT:
        expected = [rounded_to_float(value, target, mode) for value in exactly(values)]
        assert converted(values, target, mode) == expected, mode


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float32", "int16"),
        ("float32", "int32"),
        ("float32", "int64"),
        ("float16", "int8"),
        ("float16", "uint8"),
        ("bfloat16", "int32"),
        ("int32", "int16"),
        ("int16", "uint32"),
        ("uint32", "int16"),
        ("int64", "int32"),
    ],
)
def test_to_integers_keeps_the_low_bits_or_saturates(source, target):
    values, limits = samples(source), np.iinfo(target)
    for mode, to_whole in TO_WHOLE.items():
        whole = [to_whole(value) for value in exactly(values)]
        wrapped = [(each - limits.min) % 2**limits.bits + limits.min for each in whole]
        clamped = [min(max(each, limits.min), limits.max) for each in whole]
        assert converted(values, target, mode) == wrapped, mode
        assert converted(values, target, mode, saturate=True) == clamped, mode


def test_a_float_cast_to_its_own_type_becomes_whole():
    values = samples("float32")
    for mode, to_whole in TO_WHOLE.items():
        assert converted(values, "float32", mode) == [to_whole(each) for each in exactly(values)]


@pytest.mark.parametrize("mode", TO_WHOLE)
def test_infinity_and_nan(mode):
    values = np.float32([np.inf, -np.inf, np.nan])
    for saturate in (False, True):
        assert converted(values, "int16", mode, saturate) == [32767, -32768, 0]
    np.testing.assert_array_equal(converted(values, "float16", mode), values)
