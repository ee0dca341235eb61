"""Operations that move elements between lanes, and where each leaves undefined ones."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arithmetic import round_up
from .dtypes import Array
from .operations import Flow, Operation


@dataclass(frozen=True, eq=False, kw_only=True)
class Rearrangement(Operation):
    """A move whose course depends on an operand's values: on offsets, a pattern or keys."""

    trace: Callable[[list[Array], list[Any]], Any]
    """Given each operand's undefined lanes, and the values if the run has them, the result's."""
    flops: int = 0
    flow: Flow = Flow.MOVE


def elements_at(offsets: Array, first_byte: int, itemsize: int, most: int) -> Array:
    """Return the element that each byte offset means, to a unit that counts no more than `most`."""
    picked: Array = offsets.astype(np.int64) // itemsize
    if picked.max() > most:
        picked %= most + 1
    return picked + first_byte // itemsize


@functools.lru_cache(maxsize=1024)
def gather(first_byte: int, most: int) -> Operation:
    """Pick elements by byte offset from `first_byte` of the first operand."""

    def compute(table: Array, offsets: Array) -> Array:
        return table[elements_at(offsets, first_byte, table.itemsize, most)]

    def trace(undefined: list[Array], values: list[Any]) -> Any:
        table, offsets = undefined
        if not values:
            return offsets | table.all()
        return offsets | table[elements_at(values[1], first_byte, values[0].itemsize, most)]

    return Rearrangement("gather", compute, trace=trace)


def _first(elements: Array, offsets: Array) -> Array:
    return elements


def _trace_scatter(undefined: list[Array], values: list[Any]) -> Any:
    elements, offsets = undefined
    return elements | offsets if values else (elements | offsets).all()


SCATTER = Rearrangement("scatter", _first, trace=_trace_scatter)
"""With values, the region written lists the places that the offsets name."""


@functools.cache
def gather_blocks(lanes: int) -> Operation:
    """Pick blocks of `lanes` elements. With values, the region read lists just those."""

    def trace(undefined: list[Array], values: list[Any]) -> Any:
        blocks, offsets = undefined
        return np.repeat(offsets, lanes) | (blocks if values else blocks.all())

    return Rearrangement("gatherb", _first, trace=trace)


EVERY_LANE = 7
PATTERNS = {
    1: slice(0, None, 2),
    2: slice(1, None, 2),
    3: slice(0, None, 4),
    4: slice(1, None, 4),
    5: slice(2, None, 4),
    6: slice(3, None, 4),
    EVERY_LANE: slice(None),
}
"""The lanes of a repeat that each of `gather_mask`'s numbered patterns keeps."""


@functools.lru_cache(maxsize=1024)
def pack_pattern(pattern: int, lanes: int, name: str = "gather_mask") -> Operation:
    """Keep what a numbered pattern chooses of each repeat of `lanes` elements."""

    def compute(elements: Array) -> Array:
        return elements.reshape(-1, lanes)[:, PATTERNS[pattern]].flatten()

    return Operation(name, compute, flops=0, flow=Flow.MOVE)


def chosen_lanes(bits: Array, repeats: int, lanes: int) -> Array:
    """Return a pattern's bit for each lane. Each repeat's bits start on a byte."""
    width = round_up(lanes, 8)
    return bits[: repeats * width].reshape(repeats, width)[:, :lanes].reshape(-1)


@functools.lru_cache(maxsize=1024)
def pack_bits(repeats: int, lanes: int) -> Operation:
    """Keep the elements whose bit is set in the second operand."""

    def compute(elements: Array, bits: Array) -> Array:
        return elements[chosen_lanes(bits, repeats, lanes)]

    def trace(undefined: list[Array], values: list[Any]) -> Any:
        # One unknown bit puts in doubt the place of everything after it.
        is_misplaced = np.logical_or.accumulate(chosen_lanes(undefined[1], repeats, lanes))
        lost = undefined[0] | is_misplaced
        return compute(lost, values[1]) if values else lost.all()

    return Rearrangement("gather_mask", compute, trace=trace)


@functools.cache
def transposition(name: str, columns: int) -> Operation:
    """Transpose each matrix of 16 rows of `columns` elements."""

    def compute(elements: Array) -> Array:
        return elements.reshape(-1, 16, columns).transpose(0, 2, 1).flatten()

    return Operation(name, compute, flops=0, flow=Flow.MOVE)


@functools.lru_cache(maxsize=1024)
def counting(width: int, repeats: range, lanes: range | tuple[int, ...], count: int) -> Operation:
    """Count upwards from a scalar, and keep the first `count` of some `lanes` of some `repeats`.

    Each repeat is the one before plus its `width`, and so a float is rounded at every step.
    """

    def compute(first: Any) -> Array:
        steps = np.full((repeats.stop, width), width).astype(first.dtype)
        steps[0] = (np.arange(width) + first.item()).astype(first.dtype)
        rows = np.add.accumulate(steps, dtype=first.dtype)
        return rows[repeats.start :, list(lanes)].reshape(-1)[:count]

    return Operation("create_vec_index", compute, flops=0)
