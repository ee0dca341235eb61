"""The addresses that a kernel's pointers hold. `include/perfmodel/memory.h` says why, and has the
same figures."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import Error
from ..isa.regions import Buffer

_FIRST = 1 << 45
_BITS = 37
_HALF = 1 << _BITS - 1
COUNT = 128
"""Window 0 is UB, and the others are GM."""


def window_of(pointer: int) -> int:
    return pointer - _FIRST >> _BITS


def origin(window: int) -> int:
    """Return the pointer to the first byte of what a window shows."""
    return _FIRST + (window << _BITS) + _HALF


UB = origin(0)


def locate(pointer: int, buffers: Mapping[int, Buffer]) -> tuple[Buffer, int]:
    """Return the buffer in GM that a pointer was derived from, and its offset there."""
    window = window_of(pointer)
    if window in buffers:
        return buffers[window], pointer - origin(window)
    if 0 <= pointer < _HALF:
        raise Error(
            "this pointer is null, or this GlobalTensor points nowhere. Call SetGlobalBuffer on "
            "it first, with an argument that was given an array."
        )
    what = "UB" if window == 0 else "none of the kernel's arguments"
    raise Error(
        f"an address in GM points into {what}. Derive it from an argument, and look for an "
        "offset that is uninitialised or has wrapped around."
    )
