"""A block's stream while it grows, whose latest instructions can be folded into a repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..isa.stream import Block, Part, Row


class _Gap(NamedTuple):
    """Instructions that are in the stream, but that the recorder never numbered."""

    numbered: Sequence[int]
    """For each pipe, the last instruction that is certain to come before them."""
    skipped: Counter[int]


class Tape:
    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._closed_length = 0
        self.rows: list[Row] = []
        self.addresses: list[int] = []
        """The instructions since the last part."""
        self.gaps: list[_Gap] = []

    @property
    def length(self) -> int:
        return self._closed_length + len(self.rows)

    def closed(self) -> list[Part]:
        if self.rows:
            self._append(self.since(self._closed_length))
            self.rows, self.addresses = [], []
        return self._parts

    def _append(self, part: Part) -> None:
        self._parts.append(part)
        self._closed_length += part.length

    def since(self, position: int) -> Part:
        """Return the instructions from a position on, written out."""
        first = position - self._closed_length
        if first >= 0:
            return Part.once(tuple(self.rows[first:]), np.array(self.addresses[first:], np.int64))
        return Block(0, "", [], self.closed()).between(position, self.length)

    def replace_since(self, position: int, part: Part) -> None:
        """Put one part in place of the instructions from a position on."""
        parts = self.closed()
        while self._closed_length > position:
            last = parts.pop()
            self._closed_length -= last.length
            if (kept := position - self._closed_length) > 0:
                assert last.times == 1, "a repeat lies within one iteration of any outer loop"
                self._append(Part.once(last.rows[:kept], last.addresses[:kept]))
        self._append(part)

    def note_gap(
        self, began: Sequence[int], issued: Sequence[int], rows: Sequence[Row], times: int
    ) -> None:
        """Take note that a loop's `rows` run so many more times than they were issued.

        `began` and `issued` count each pipe's instructions at the loop's start, and now.
        """
        # What the loop still waits for stands for an instruction of its last periods.
        numbered = list(began)
        for row in set(rows):
            for pipe, lag in (*(wait[:2] for wait in row.waits), *row.issue_waits):
                numbered[pipe] = min(numbered[pipe], issued[pipe] - lag - 1)
        pipes = Counter(row.first.pipe for row in rows)
        self.gaps.append(_Gap(numbered, Counter({n: count * times for n, count in pipes.items()})))

    def skipped_since(self, pipe: int, number: int) -> int:
        """Return how many instructions of a pipe follow one of its own, but have no numbers."""
        return sum([gap.skipped[pipe] for gap in self.gaps if number <= gap.numbered[pipe]])
