"""Rounding down to a power of two, as trees of sums and the cube's steps need."""

from __future__ import annotations


def floor_power_of_two(number: int) -> int:
    """Return the largest power of two that is at most `number`, or 1."""
    return 1 << (max(number, 1).bit_length() - 1)
