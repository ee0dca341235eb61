"""NDDMA dual-cut, for transposes: tiles that are long in the input as well as in the output."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel import Target, asc
from perfmodel.host import round_down, round_up

from .copies import copy_padded_box, load_box
from .plan import Record, Unsuitable, left_aligned, require_nddma, right_aligned
from .single_cut import NDDMA_AXES, SingleCut
from .tiles import Grid, SharedInRuns, last_piece, relay
from .view import View, padded_elements, padded_strides

_NEAR_BYTES = 64
_NEAR_CUT_BYTES = 128
_LARGE_TILE_BYTES = 32768
_NO_SECOND_CUT = (1 << 32) - 1


@dataclass(frozen=True)
class DualCut(SharedInRuns):
    room: int
    """Elements in one buffer."""
    axes: tuple[int, ...]
    """The axes that a tile extends along, in index order."""
    cuts: tuple[int, ...]
    """The one or two of them that it does not take whole."""
    key = 200

    def _in_tile(self, values: Sequence[int]) -> list[int]:
        return [values[axis] for axis in self.axes]

    def record(self) -> Record:
        view, grid = self.view, self.grid
        slots = [NDDMA_AXES - len(self.axes) + self.axes.index(axis) for axis in self.cuts]
        pieces = [last_piece(view.sizes[axis], grid.extents[axis]) for axis in self.cuts]

        def between_tiles(strides: Sequence[int]) -> list[int]:
            return left_aligned([strides[axis] * grid.extents[axis] for axis in grid.order], 0)

        return {
            "storageOffset": view.offset,
            "blockNum": self.blocks,
            "loopsPerCore": self.share,
            "innerAxisFactorTail": last_piece(grid.total, self.share),
            "outerAxisNum": len(grid.order),
            "innerAxisNum": len(self.axes),
            "axisOutTotalFactor": len(self.cuts),
            "ubSize": self.room,
            "nddmaLoop": right_aligned(self._in_tile(grid.extents), 1, NDDMA_AXES),
            "nddmaTailLoop": (
                left_aligned(slots, _NO_SECOND_CUT, 2) + left_aligned(pieces, _NO_SECOND_CUT, 2)
            ),
            "nddmaSrcStride": right_aligned(self._in_tile(view.strides), 0, NDDMA_AXES),
            "nddmaDstStride": right_aligned(self._in_tile(view.output_strides), 0, NDDMA_AXES),
            "gmShape": left_aligned([grid.counts[axis] for axis in grid.order], 1),
            "gmInStride": between_tiles(view.strides),
            "gmOutStride": between_tiles(view.output_strides),
        }

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        room = padded_elements(self.grid.largest, self.view.block)
        relay(self, source, output, self.grid.tiles(self.own_numbers()), room)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        box = self._in_tile(extents)
        in_ub = padded_strides(box, self.view.block)
        load_box(dst, src, box, in_ub, self._in_tile(self.view.strides))

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        copy_padded_box(dst, src, extents, self.view.output_strides, loop_mode=True)


def plan_dual_cut(view: View, target: Target, forced: bool) -> DualCut:
    require_nddma(target)
    single = SingleCut.of(view, target)
    if not forced:
        _check_wanted(view, single.axis)
    whole, steps = _search(view, single.room)
    # NDDMA has five axes. Those that jump furthest gain least from being in the tile.
    spare = sorted(
        whole - {view.last}, key=lambda axis: (-view.strides[axis], view.sizes[axis], -axis)
    )
    whole -= set(spare[: max(len(whole) + len(steps) - NDDMA_AXES, 0)])
    extents = {axis: view.sizes[axis] for axis in whole} | steps
    outer = [axis for axis in range(view.rank) if axis not in extents]
    grid = Grid(view, tuple(extents.get(axis, 1) for axis in range(view.rank)), (*outer, *steps))
    plan = DualCut(grid, target.cores, single.room, tuple(sorted(extents)), tuple(steps))
    if not forced:
        _check_worthwhile(plan, single)
    return plan


def _check_wanted(view: View, cut: int) -> None:
    """Ask whether the single cut, on axis `cut`, would leave a short stride out of its tile."""
    if view.itemsize == 8:
        raise Unsuitable("the vendor never uses it for 8-byte elements")
    jumps = [stride * view.itemsize for stride in view.strides]
    cuts_the_nearest = cut == jumps.index(min(jumps)) and jumps[cut] <= _NEAR_CUT_BYTES
    if not cuts_the_nearest and not any(jump <= _NEAR_BYTES for jump in jumps[:cut]):
        raise Unsuitable(
            f"with strides of {jumps} B, a single cut on axis {cut} neither splits the shortest "
            f"(at most {_NEAR_CUT_BYTES} B) nor leaves one of at most {_NEAR_BYTES} B outside"
        )
    if view.sizes[-1] <= view.block:
        raise Unsuitable(
            f"a row of {view.sizes[-1]} elements is no longer than a block of {view.block}"
        )


def _check_worthwhile(plan: DualCut, single: SingleCut) -> None:
    view = plan.view
    elements, rival = math.prod(plan.grid.extents), math.prod(single.grid.extents)
    if elements < rival and elements * view.itemsize < _LARGE_TILE_BYTES:
        raise Unsuitable(
            f"its tile of {elements} elements is smaller than the single cut's {rival}, "
            f"and under {_LARGE_TILE_BYTES} B"
        )
    is_far = [stride * view.itemsize > _NEAR_BYTES for stride in view.strides]
    far, rival_far = sum(is_far[axis] for axis in plan.axes), sum(is_far[single.axis :])
    turns_a_corner = is_far[-1] and not all(is_far[single.axis : -1])
    row, rival_row = plan.grid.extents[-1], single.grid.extents[-1]
    if far >= rival_far and not turns_a_corner and rival_row <= row:
        raise Unsuitable(
            f"its tile has {far} axes with strides over {_NEAR_BYTES} B against the single cut's "
            f"{rival_far}, and rows of {row} against {rival_row}, so it would gain nothing"
        )


class _Scan(NamedTuple):
    taken: set[int]
    stop: int
    """The first axis that did not fit."""
    step: int
    """How much of that axis does."""


def _scan(order: Iterable[int], sizes: Sequence[int], budget: int) -> _Scan:
    """Take axes in turn for as long as the product of their sizes is within `budget`."""
    taken: set[int] = set()
    for axis in order:
        if sizes[axis] > budget:
            return _Scan(taken, axis, budget)
        taken.add(axis)
        budget //= sizes[axis]
    raise Unsuitable("the whole view fits one tile, so there is nothing to cut")


def _search(view: View, room: int) -> tuple[set[int], dict[int, int]]:
    """Return the axes that a tile holds whole, and its step along each cut, the output's first.

    The output's fast axes and the input's each get the square root of the room. An axis that
    both want is held whole, and what is left is shared out again.
    """
    padded = (*view.sizes[:-1], round_up(view.sizes[-1], view.block))
    output_order = range(view.last, -1, -1)
    input_order = sorted(output_order, key=lambda axis: (view.strides[axis], view.sizes[axis]))
    whole: set[int] = set()

    def room_left() -> int:
        return room // math.prod(padded[axis] for axis in whole)

    while budget := math.isqrt(room_left()):
        writing, reading = (
            _scan((axis for axis in order if axis not in whole), padded, budget)
            for order in (output_order, input_order)
        )
        taken = writing.taken | reading.taken
        shared = (writing.taken & reading.taken) | (taken & {writing.stop, reading.stop})
        with_stop = math.prod(view.sizes[axis] for axis in whole | taken | {writing.stop})
        if shared:
            whole |= shared
        elif writing.stop == reading.stop and with_stop < room:
            whole.add(writing.stop)
        else:
            whole |= taken
            steps = _steps(view, writing, reading, room_left())
            if all(steps.values()):
                return whole, steps
            break
    raise Unsuitable(f"no tile with rows padded to whole blocks fits {room} elements")


def _steps(view: View, writing: _Scan, reading: _Scan, room: int) -> dict[int, int]:
    """Share `room` between the cuts, so that a cut through the rows falls on a block."""
    if writing.stop == reading.stop:
        return {writing.stop: round_down(room, view.block) if writing.stop == view.last else room}
    steps = {writing.stop: writing.step, reading.stop: reading.step}
    if view.last not in steps:
        return steps
    row = max(view.block, round_down(steps[view.last], view.block))
    return {axis: row if axis == view.last else room // row for axis in steps}
