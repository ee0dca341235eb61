"""NDDMA single-cut: tiles that are consecutive stretches of the output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from perfmodel import Target, asc
from perfmodel.host import ceil_div, round_down

from ..common.buffers import dense_strides
from .copies import copy_run, load_box
from .plan import Record, buffer_elements, require_nddma, right_aligned
from .tiles import Grid, relay
from .view import View, padded_elements

NDDMA_AXES = 5
_LEAST_EVEN_FILL = 0.9
_RANKS_MOVED_IN_HALVES = range(5, 8)


@dataclass(frozen=True)
class SingleCut:
    """A tile is `step` indexes of `axis` and all that follows, or else the last five axes."""

    view: View
    cores: int
    room: int
    """Elements in one buffer."""
    axis: int
    step: int | None
    """None if the view fits one buffer, or `axis` is too far out for NDDMA to reach."""

    @classmethod
    def of(cls, view: View, target: Target) -> SingleCut:
        """Cut the innermost axis that, taken whole, would fill a buffer."""
        room = buffer_elements(view, target)
        filling = (
            axis
            for axis in reversed(range(view.rank))
            if padded_elements(view.sizes[axis:], view.block) >= room
        )
        axis = next(filling, None)
        if axis is None or view.rank - axis > NDDMA_AXES:
            return cls(view, target.cores, room, axis or 0, None)
        return cls(view, target.cores, room, axis, _step(view, axis, room))

    @property
    def key(self) -> int:
        return self.view.itemsize

    @property
    def inner_axes(self) -> int:
        return self.view.rank - self.axis

    @cached_property
    def grid(self) -> Grid:
        if self.step is None:
            return self.whole_axes(NDDMA_AXES)
        extents = (*[1] * self.axis, self.step, *self.view.sizes[self.axis + 1 :])
        return Grid.row_major(self.view, extents)

    def whole_axes(self, count: int) -> Grid:
        """Return the grid whose tile is the last `count` axes in full."""
        return Grid.row_major(self.view, right_aligned(self.view.sizes[-count:], 1, self.view.rank))

    @property
    def blocks(self) -> int:
        return min(self.grid.total, self.cores)

    def record(self) -> Record:
        view, axis, step = self.view, self.axis, self.step
        extents = self.grid.extents[axis:][-NDDMA_AXES:]
        short = view.sizes[axis] % step if step else 0
        tail = [short, *extents[1:]]
        if step:
            factor, looped = step, axis + 1
        elif self.inner_axes > NDDMA_AXES:
            factor, looped, tail = 1, view.rank - NDDMA_AXES, []
        else:
            factor, looped = view.sizes[0], 0
        return {
            "storageOffset": view.offset,
            "tilingAxisIdx": axis,
            "innerAxisNum": self.inner_axes,
            "innerAxisFactor": factor,
            "outerAxisFactor": self.grid.counts[axis] if step else 1,
            "innerAxisFactorTail": short,
            "ubFactorTail": short * view.output_strides[axis],
            "ubSize": self.room,
            "en32BAligned": 0,
            "nddmaLoop": right_aligned(extents, 1, NDDMA_AXES),
            "nddmaTailLoop": right_aligned(tail, 1, NDDMA_AXES),
            "nddmaSrcStride": right_aligned(view.strides[-NDDMA_AXES:], 0, NDDMA_AXES),
            "nddmaDstStride": right_aligned(dense_strides(extents), 1, NDDMA_AXES),
        } | self.loop_record(self.grid, looped)

    def loop_record(self, grid: Grid, looped: int) -> Record:
        """Return the fields that describe the loops over a grid's first `looped` axes."""
        counts = grid.counts[:looped] or (1,)
        strides = [grid.extents[axis] * self.view.strides[axis] for axis in range(looped)]
        blocks = min(grid.total, self.cores)
        return {
            "blockNum": blocks,
            "loopsPerCore": ceil_div(grid.total, blocks),
            "ubFactor": math.prod(grid.extents),
            "outerAxisNum": len(counts),
            "axisOutTotalFactor": grid.total,
            "outLoopArr": right_aligned(counts, 1),
            "outStrideArr": right_aligned(strides, 0),
        }

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        relay(
            self, source, output, self.grid.tiles(self.grid.dealt()), math.prod(self.grid.largest)
        )

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        box = extents[-NDDMA_AXES:]
        load_box(dst, src, box, dense_strides(box), self.view.strides[-NDDMA_AXES:])

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        copy_run(dst, src, math.prod(extents))


def plan_single_cut(view: View, target: Target, forced: bool) -> SingleCut:
    require_nddma(target)
    if view.itemsize == 8 and view.rank in _RANKS_MOVED_IN_HALVES:
        view = _in_halves(view)
    return SingleCut.of(view, target)


def _step(view: View, axis: int, room: int) -> int:
    """Return the largest divisor of the axis that nearly fills a buffer, or else all that fits."""
    if axis == view.last:
        greedy, most = room, round_down(room, view.block)
    else:
        greedy = most = room // padded_elements(view.sizes[axis + 1 :], view.block)
    volume = view.output_strides[axis]
    for step in range(most, 0, -1):
        if step * volume < _LEAST_EVEN_FILL * room:
            break
        if view.sizes[axis] % step == 0:
            return step
    return greedy


def _in_halves(view: View) -> View:
    """Restate a view as one of elements half as wide."""
    sizes, strides = view.sizes, view.strides
    if strides[-1] != 1:
        sizes, strides = (*sizes, 1), (*strides, 1)
    return replace(
        view,
        sizes=(*sizes[:-1], 2 * sizes[-1]),
        strides=(*(2 * stride for stride in strides[:-1]), 1),
        offset=2 * view.offset,
        itemsize=view.itemsize // 2,
        input_elements=2 * view.input_elements,
    )
