"""Finding loops in what was recorded, whatever Python or C++ made them."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..isa.stream import Block, Row

FEWEST_PERIODS = 8
_LONGEST_SEARCHED = 1 << 18
"""A longer block is searched part by part, so that it need not be written out."""
_LONG = 1 << 14
_MOST_CANDIDATES = 12
_MOST_MENTIONS = 4
"""A period is found if some row occurs in it no more often than this."""


class Loop(NamedTuple):
    """From position `start` up to `stop`, the rows come round every `period` instructions."""

    start: int
    stop: int
    period: int


class Loops:
    """The loops of a launch's blocks. Blocks with the same rows are searched once."""

    def __init__(self) -> None:
        self._found: dict[object, list[Loop]] = {}
        self._of_block: dict[Block, list[Loop]] = {}

    def around(self, block: Block, position: int) -> list[Loop]:
        """Return the loops that a position is in, outermost first."""
        if position >= block.length:
            return []
        number = bisect_right(block.starts, position) - 1
        part, start = block.parts[number], block.starts[number]
        if block.length <= _LONGEST_SEARCHED and not _is_one_long_repeat(block):
            found, offset = self._whole(block), 0
        else:
            if id(part.rows) not in self._found:
                self._found[id(part.rows)] = loops_in(part.rows)
            offset = position - (position - start) % len(part.rows)
            whole = Loop(start - offset, start - offset + part.length, len(part.rows))
            found = [whole] * (part.times > 1) + self._found[id(part.rows)]
        return [
            Loop(loop.start + offset, loop.stop + offset, loop.period)
            for loop in found
            if loop.start <= position - offset < loop.stop
        ]

    def _whole(self, block: Block) -> list[Loop]:
        if block not in self._of_block:
            if (shape := block.shape) not in self._found:
                self._found[shape] = loops_in(block.between(0, block.length).rows)
            self._of_block[block] = self._found[shape]
        return self._of_block[block]


def _is_one_long_repeat(block: Block) -> bool:
    """Whether a search of the whole block would cost much, and find little that is not known."""
    return block.length > _LONG and any(
        part.times > 1 and 2 * part.length > block.length for part in block.parts
    )


def loops_in(rows: Sequence[Row]) -> list[Loop]:
    """Return the stretches in which the rows repeat, longest period first. They may nest."""
    ids = np.fromiter(map(id, rows), np.int64, len(rows))
    # A period is the distance from a row to one of its next few mentions.
    order = np.argsort(ids, kind="stable")
    candidates: Counter[int] = Counter()
    for step in range(1, _MOST_MENTIONS + 1):
        is_same_row = ids[order[step:]] == ids[order[:-step]]
        distances, counts = np.unique(
            (order[step:] - order[:-step])[is_same_row], return_counts=True
        )
        often = (counts >= FEWEST_PERIODS - 1) & (distances * FEWEST_PERIODS <= len(rows))
        for distance, count in zip(distances[often].tolist(), counts[often].tolist(), strict=True):
            candidates[distance] += min(count * distance, len(rows)) // step
    loops: list[Loop] = []
    for period in sorted(dict(candidates.most_common(_MOST_CANDIDATES))):
        repeats = np.concatenate(([False], ids[period:] == ids[:-period], [False]))
        starts, stops = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
        is_long = stops + period - starts >= FEWEST_PERIODS * period
        known = {(loop.start, loop.stop) for loop in loops}  # a multiple finds the same stretch
        spans = zip(starts[is_long].tolist(), (stops[is_long] + period).tolist(), strict=True)
        loops += [Loop(*span, period) for span in spans if span not in known]
    return loops[::-1]
