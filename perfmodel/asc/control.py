"""Loops, the block's place in the launch, and compile-time helpers."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import Error
from ..isa.regions import BLOCK_BYTES
from ..record.core import current
from ..record.scalars import DeviceInt, Int32, as_index, int32


def get_block_idx() -> int:
    """Return this block's number, from 0."""
    core = current()
    return Int32(core.index) if core.session.narrow_integers else core.index


def get_block_num() -> int:
    """Return how many blocks were launched."""
    session = current().session
    return Int32(session.block_count) if session.narrow_integers else session.block_count


def get_data_block_size_in_bytes() -> int:
    return BLOCK_BYTES


def ascend_is_aiv() -> bool:
    """Return True: the model has vector cores only."""
    return True


def ascend_is_aic() -> bool:
    return False


def range(*bounds: int) -> Iterator[int]:
    """Loop like Python's `range`, letting the fast engine skip iterations that are alike."""
    core = current()
    indexes = builtins.range(*map(as_index, bounds))
    wrap: Callable[[int], int] = int
    if core.session.narrow_integers:
        wrap = DeviceInt if DeviceInt in map(type, bounds) else int32
    if core.session.loops:
        return core.session.loops(core, indexes, wrap)
    return core.iterate(indexes, wrap)


static_range = builtins.range


def ceildiv(x: int, y: int) -> int:
    """Divide, rounding up."""
    return (x + y - 1) // y


def static_assert(test: object, message: str | None = None) -> None:
    if not test:
        raise Error(f"static_assert failed: {message or 'its condition is false'}")


class ConstExpr:
    """Marks a kernel parameter, or a value, as known when the kernel is compiled.

    Such an integer is an ordinary Python one, and never overflows.
    """

    def __new__(cls, value: Any) -> Any:
        return value

    def __class_getitem__(cls, item: object) -> type[ConstExpr]:
        return cls
