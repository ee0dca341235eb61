"""The vendor's search for where to cut a pattern into tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from perfmodel.host import ceil_div, round_down, round_up

from .pattern import KEPT, REDUCED, Pattern

_GOOD_FILL = 0.95
_COPY_SEARCH_STEP = 4


class Cut(NamedTuple):
    """A tile takes `step` of this axis, one of each earlier axis of its label, and all later."""

    axis: int
    step: int
    tiles: int
    """How many tiles that makes along the axes of this label."""

    @classmethod
    def of(cls, pattern: Pattern, axis: int, step: int) -> Cut:
        return cls(axis, step, ceil_div(pattern.sizes[axis], step or 1) * pattern.outside(axis))


UNCUT = Cut(-1, 1, 1)
"""The cut of the reduced axes when a tile holds all of them."""


class CacheLine(NamedTuple):
    """The axis on which a tile first spans a cache line, and the step that it takes for that."""

    axis: int
    step: int

    @classmethod
    def of(cls, pattern: Pattern, elements: int) -> CacheLine:
        for axis, stride in reversed(list(enumerate(pattern.strides))):
            if pattern.sizes[axis] * stride > elements:
                return cls(axis, ceil_div(elements, stride))
        return cls(0, pattern.sizes[0])

    @property
    def kept_axis(self) -> int:
        """The last kept axis that is not inside the line."""
        return self.axis if self.axis % 2 == KEPT else self.axis - 1

    @property
    def reduced_axis(self) -> int:
        """The last reduced axis that is not inside the line, or -1."""
        return self.axis if self.axis % 2 == REDUCED else self.axis - 1


@dataclass(frozen=True)
class Search:
    """A pattern and the limits on its tiles. Every size is in elements."""

    pattern: Pattern
    cores: int
    line: CacheLine
    line_size: int
    block: int
    """Each run of the last axis is padded to a multiple of this."""
    capacity: int
    """The most that a tile holds."""
    most_kept: int
    """The most outputs of a tile whose reduced axes may be cut."""
    most_results: int
    """The most outputs of a tile that holds its reduced axes whole."""

    def cuts(self) -> tuple[Cut, Cut]:
        """Return the cuts of the kept and of the reduced axes. They may not fit: see `fits`."""
        kept = self.cut_kept()
        reduced = self._cut_reduced(kept)
        return (self._grow_kept(kept) if reduced is UNCUT else kept), reduced

    def fits(self, kept: Cut, reduced: Cut) -> bool:
        return 0 < self._extent(kept) * self._extent(reduced) <= self.capacity

    def cut_kept(self) -> Cut:
        """Take enough of the kept axes to read whole cache lines, while every core has work."""
        pattern, line = self.pattern, self.line
        if line.axis == line.reduced_axis:
            reduced_tiles = Cut.of(pattern, *line).tiles
        else:
            reduced_tiles = math.prod(pattern.sizes[REDUCED : line.axis : 2])
        always_reduced = self._padded.inside(line.reduced_axis)
        most = min(self.most_kept, self.capacity // always_reduced)
        stride = 1 if pattern.reduces else _COPY_SEARCH_STEP
        axis = line.kept_axis
        while True:
            least, size = self._least_step(axis), pattern.sizes[axis]
            choice, best, all_fit = least, _GOOD_FILL, True
            for candidate in range(least, size + 1, stride):
                cut = Cut.of(pattern, axis, self._aligned(axis, candidate))
                all_fit = self._extent(cut) <= most
                if not all_fit:
                    break
                fill = self._fill(cut.tiles, reduced_tiles)
                if fill > best:
                    choice = cut.step
                    # Long runs of a kept last axis copy faster, so there the last good step wins.
                    if pattern.ends_reduced:
                        best = fill
            if not (all_fit and choice == size and axis > 0):
                return Cut.of(pattern, axis, max(choice, 1))
            axis -= 2

    def _cut_reduced(self, kept: Cut) -> Cut:
        """Take as much of the reduced axes as fits, or a little less if that fills the cores."""
        pattern = self.pattern
        for axis in range(self.line.reduced_axis, 0, -2):
            room = self.capacity // (self._extent(kept) * self._padded.inside(axis))
            if self._padded.sizes[axis] <= room:
                continue
            most = self._aligned(axis, min(room, pattern.sizes[axis]))
            for candidate in range(most, self._least_step(axis), -1):
                cut = Cut.of(pattern, axis, self._aligned(axis, candidate))
                if self._fill(kept.tiles, cut.tiles) > _GOOD_FILL:
                    return cut
            return Cut.of(pattern, axis, most)
        return UNCUT

    def _grow_kept(self, kept: Cut) -> Cut:
        """Spend the room that whole reduced axes leave on more outputs for each tile."""
        pattern = self.pattern
        most = min(self.most_results, self.capacity // self._extent(UNCUT))
        axis, choice, first = kept.axis, kept.step, kept.step + 1
        while True:
            all_fit = True
            for candidate in range(first, pattern.sizes[axis] + 1):
                step = round_up(candidate, self.block) if axis == pattern.last else candidate
                cut = Cut.of(pattern, axis, step)
                all_fit = self._extent(cut) <= most
                if not all_fit:
                    break
                balance = cut.tiles / round_up(cut.tiles, self.cores)
                if self._extent(cut) <= self.line_size or balance >= _GOOD_FILL:
                    choice = step
            if not (all_fit and axis > 0):
                return Cut.of(pattern, axis, choice)
            axis, choice, first = axis - 2, 1, 1

    def _fill(self, kept_tiles: int, reduced_tiles: int) -> float:
        """Return the share of the cores that so many tiles keep busy."""
        tiles = kept_tiles * reduced_tiles
        busy = tiles // ceil_div(tiles, self.cores)
        return (round_down(busy, kept_tiles) if busy > kept_tiles else busy) / self.cores

    def _least_step(self, axis: int) -> int:
        return self.line.step if axis == self.line.axis else 1

    def _aligned(self, axis: int, step: int) -> int:
        return round_down(step, self.block) if axis == self.pattern.last else step

    @cached_property
    def _padded(self) -> Pattern:
        return self.pattern.padded(self.block)

    def _extent(self, cut: Cut) -> int:
        """Return what a tile takes of the cut's label, with padding."""
        return cut.step * self._padded.inside(cut.axis)
