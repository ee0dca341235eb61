"""Casts that scale, combine or pack as they convert."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import dtypes
from .casts import RoundMode, convert, mode_name
from .dtypes import Array, DataType
from .operations import Operation
from .rearranging import Rearrangement

# Where the parts of a scale lie in its 64-bit word. The float is in the low 32 bits.
_OFFSET_BIT, _OFFSET_MASK, _SIGN_BIT = 37, 0x1FF, 46
_TEN_MANTISSA_BITS = 0xFFFFE000


def scale_word(scale: float, offset: int, is_signed: bool) -> np.uint64:
    """Return the word from which `quantise` takes its scale, its offset and its range."""
    bits = int(np.float32(scale).view(np.uint32))
    return np.uint64(bits | (offset & _OFFSET_MASK) << _OFFSET_BIT | is_signed << _SIGN_BIT)


def scaled_by(values: Array, words: Array) -> Array:
    """Multiply by the floats in some scale words. The vector unit and Fixpipe read them alike."""
    scales = (words & _TEN_MANTISSA_BITS).astype(np.uint32).view(np.float32)
    return np.asarray(values.astype(np.float32) * scales)


def to_eight_bits(scaled: Array, words: Array) -> Array:
    """Round, add the words' offsets and clamp. Their bit, not a type, makes the range signed."""
    offset = ((words >> _OFFSET_BIT & _OFFSET_MASK) ^ 256) - 256
    # The product is held in nine bits before the offset is added.
    whole = np.clip(np.nan_to_num(np.rint(scaled)), -256, 255).astype(np.int64)
    least = -128 * (words >> _SIGN_BIT & 1)
    return np.asarray(np.clip(whole + offset, least, least + 255))


def _quantise(values: Array, words: Any) -> Array:
    words = np.asarray(words).astype(np.int64)
    return to_eight_bits(scaled_by(values, words), words)


def _dequantise(values: Array, scale: Any) -> Array:
    return values.astype(np.float32) * np.float32(scale)


def _changing(call: str, compute: Callable[..., Any], **details: Any) -> Operation:
    return Operation(call, compute, call=call, changes_type=True, **details)


QUANTISE = _changing("cast_deq", _quantise, flops=2)
QUANTISE_BY_TABLE = _changing("cast_deq", _quantise, flops=2, costs_as="cast_deq_by_table")
DEQUANTISE = _changing("cast_deq", _dequantise)
ADD_DEQ_RELU = _changing(
    "add_deq_relu",
    lambda left, right, scale: np.maximum(_dequantise(left + right, scale), 0),
    flops=3,
)

_COMBINATIONS: dict[str, tuple[Callable[[Array, Array], Array], str]] = {
    "add_relu_cast": (lambda left, right: np.maximum(left + right, 0), "add_relu_cast"),
    "sub_relu_cast": (lambda left, right: np.maximum(left - right, 0), "add_relu_cast"),
    "mul_cast": (np.multiply, "mul_cast"),
}
"""What each call computes, in the type of its sources, and the row of its cost."""


@functools.cache
def combine_and_cast(call: str, target: DataType) -> Operation:
    """Return the operation that combines two lanes, and rounds the result to `target`."""
    combine, row = _COMBINATIONS[call]

    def compute(left: Array, right: Array, saturate: bool = False) -> Array:
        return convert(combine(left, right), target, RoundMode.CAST_RINT, saturate)

    saturating = functools.partial(compute, saturate=True)
    return _changing(call, compute, saturating=saturating, costs_as=row)


def _pack(values: Array, mode: RoundMode, saturate: bool) -> Array:
    whole = convert(values, dtypes.int32, mode, saturate)
    # An infinity has become the largest or the least integer, which even wrapping must clamp.
    nibbles = np.where(np.isinf(values) | saturate, np.clip(whole, -8, 7), whole) & 0xF
    return nibbles[::2] | nibbles[1::2] << 4


def unpack_int4(packed: Array) -> Array:
    nibbles = np.stack([packed & 0xF, packed >> 4], axis=1).reshape(-1).astype(np.int8)
    return (nibbles ^ 8) - 8


@functools.cache
def int4_cast(target: DataType, mode: RoundMode) -> Operation:
    """Return the cast to or from int4. Of the two lanes in a byte, the first has the low bits."""
    if target is not dtypes.int4b_t:
        return Rearrangement(
            "cast",
            unpack_int4,
            rounding=mode_name(mode),
            trace=lambda undefined, _: np.repeat(undefined[0], 2),
        )
    return Rearrangement(
        "cast",
        functools.partial(_pack, mode=mode, saturate=False),
        saturating=functools.partial(_pack, mode=mode, saturate=True),
        rounding=mode_name(mode),
        trace=lambda undefined, _: undefined[0][::2] | undefined[0][1::2],
    )
