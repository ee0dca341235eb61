"""Where each tile lies in GM, and the matrix that it becomes in UB."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel.host import ceil_div, round_up

from .cutting import UNCUT, Cut
from .pattern import KEPT, REDUCED, Pattern


class Loop(NamedTuple):
    """One axis of a tile, with its strides in elements."""

    size: int
    gm_stride: int
    ub_stride: int


class Piece(NamedTuple):
    """What a tile takes of the axes of one label."""

    offset: int
    """Its first element in the input."""
    position: int
    """Its first element among those of this label alone: for kept axes, in the output."""
    extent: int
    """How much of the cut axis it has."""


@dataclass(frozen=True)
class Layout:
    """A tile as a matrix: its columns are the axes that have the label of the last one.

    The room for reduced axes is that of a full tile, so that any two tiles can be combined.
    """

    loops: tuple[Loop, ...]
    """Around the last axis: those of the rows and then of the columns, outermost first."""
    run: int
    """The elements that the tile has of the last axis."""
    run_pitch: int
    """From one such run to the next in UB."""
    rows: int
    columns: int
    """Up to the last element of a full tile."""
    pitch: int
    loaded_rows: int
    """Fewer than `rows` in a short tile."""
    loaded_columns: int
    """Up to the end of the last run that is loaded, with its padding if there are several."""

    @property
    def size(self) -> int:
        return self.rows * self.pitch

    @property
    def padded_runs(self) -> int:
        """How many runs a row has if there are gaps between them, and otherwise 0."""
        has_gaps = self.run < self.run_pitch < self.pitch
        return self.pitch // self.run_pitch if has_gaps else 0


@dataclass(frozen=True)
class Tiles:
    """A tensor cut into tiles, which are numbered row-major along each label."""

    pattern: Pattern
    strides: tuple[int, ...]
    kept: Cut
    reduced: Cut
    block: int
    packed: bool = False

    def piece(self, cut: Cut, number: int) -> Piece:
        """Locate a tile along the label of `cut`."""
        if cut == UNCUT:
            return Piece(0, 0, 1)
        sizes, size = self.pattern.sizes, self.pattern.sizes[cut.axis]
        outer, inner = self._divide(number, cut.axis, ceil_div(size, cut.step))
        start = inner * cut.step
        position = (outer * size + start) * self.pattern.inside(cut.axis)
        offset = start * self.strides[cut.axis]
        for axis in range(cut.axis - 2, -1, -2):
            outer, index = self._divide(outer, axis, sizes[axis])
            offset += index * self.strides[axis]
        return Piece(offset, position, int(min(cut.step, size - start)))

    def _divide(self, number: int, axis: int, steps: int) -> tuple[int, int]:
        """Split a number into that of the earlier axes and the step on this one."""
        # A needless remainder would tell the fast engine of a period that is not there.
        return divmod(number, steps) if self.pattern.outside(axis) > 1 else (0, number)

    def layout(self, kept_extent: int, reduced_extent: int | None = None) -> Layout:
        """Lay out the tile that has so much of each cut axis; of the reduced, by default all."""
        return _layout(self, kept_extent, reduced_extent or self.reduced.step)

    @property
    def largest(self) -> Layout:
        return self.layout(self.piece(self.kept, 0).extent)

    def result_count(self, layout: Layout) -> int:
        """Return the elements that a tile reduces to, with any padding."""
        return layout.rows if self.pattern.ends_reduced else layout.pitch


@functools.lru_cache(maxsize=256)
def _layout(tiles: Tiles, kept_extent: int, reduced_extent: int) -> Layout:
    pattern, last = tiles.pattern, tiles.pattern.last
    cuts = {KEPT: tiles.kept, REDUCED: tiles.reduced}
    inner = [axis for axis in range(last + 1) if axis > cuts[axis % 2].axis]
    loaded = {axis: pattern.sizes[axis] for axis in inner} | {tiles.kept.axis: kept_extent}
    full = dict(loaded)
    if tiles.reduced != UNCUT:
        loaded[tiles.reduced.axis], full[tiles.reduced.axis] = reduced_extent, tiles.reduced.step
    row_axes = sorted(axis for axis in full if axis % 2 != last % 2)
    column_axes = sorted(axis for axis in full if axis % 2 == last % 2)

    run_pitch = full[last] if tiles.packed else round_up(full[last], tiles.block)
    ub_strides, span = {last: 1}, run_pitch
    for axis in reversed(column_axes[:-1]):
        ub_strides[axis], span = span, span * full[axis]
    columns, pitch = span - run_pitch + full[last], round_up(span, tiles.block)
    span = pitch
    for axis in reversed(row_axes):
        ub_strides[axis], span = span, span * full[axis]

    outer_axes = [axis for axis in row_axes + column_axes[:-1] if loaded[axis] > 1]
    return Layout(
        tuple(Loop(loaded[axis], tiles.strides[axis], ub_strides[axis]) for axis in outer_axes),
        run=loaded[last],
        run_pitch=run_pitch,
        rows=span // pitch,
        columns=columns,
        pitch=pitch,
        loaded_rows=math.prod(loaded[axis] for axis in row_axes),
        loaded_columns=loaded[column_axes[0]] * ub_strides[column_axes[0]],
    )
