"""Counting the bits of a 64-bit number on the scalar unit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import Error
from ..record.unknown import Unknown
from .core import current
from .moves.issuing import as_count

_WIDTH = 64


def _counted(value: Any, digit: int, count: Callable[[int], int]) -> Any:
    """Apply `count` to the number that has a 1 wherever `value` has `digit`."""
    if digit not in (0, 1):
        raise Error(f"count_value is a binary digit, 0 or 1, and cannot be {digit!r}.")
    if isinstance(value, Unknown):
        return value
    return as_count(current(), count((int(value) if digit else ~int(value)) % 2**_WIDTH))


def scalar_get_count_of_value(value_in: int, count_value: int) -> Any:
    """Return how many bits are `count_value`."""
    return _counted(value_in, count_value, int.bit_count)


def scalar_get_sff_value(value_in: int, count_value: int) -> Any:
    """Return the place of the lowest bit that is `count_value`, or -1."""
    return _counted(value_in, count_value, lambda bits: (bits & -bits).bit_length() - 1)


def scalar_count_leading_zero(value_in: int) -> Any:
    """Return how many zeros come before the highest 1."""
    return _counted(value_in, 1, lambda bits: _WIDTH - bits.bit_length())


def count_bits_cnt_same_as_sign_bit(value_in: int) -> Any:
    """Return how many bits after the sign bit equal it, or -1 if all do."""

    def count(bits: int) -> int:
        differing = bits ^ (2**_WIDTH - 1) if bits >> (_WIDTH - 1) else bits
        return _WIDTH - 1 - differing.bit_length() if differing else -1

    return _counted(value_in, 1, count)
