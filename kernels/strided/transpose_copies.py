"""The transposes that need no vector work: by threads, by bursts, and by NDDMA.

After hicann/ops-math@c419332, conversion/transpose: op_host/arch35/transpose_tiling_arch35.cpp, and
transpose_small_shape.h, transpose_n_last.h and transpose_cut_*_axis.h in op_kernel/arch35.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from perfmodel import Target, asc
from perfmodel.host import ceil_div, round_down, round_up

from ..common.shares import share
from .copies import Loop, copy_rows, copy_run, load_box
from .flat import Simt, plan_simt
from .permutation import input_order, layout, output_order, record_of
from .plan import Record, Unsuitable, buffer_elements, require_nddma
from .single_cut import NDDMA_AXES
from .tiles import Grid, relay
from .view import View

_LEAST_LARGE_BYTES = 4_000_000
_SHARE_BYTES = 128
_LEAST_ROW = 32
_ENOUGH_CORES = 0.9


@dataclass(frozen=True)
class SmallShape(Simt):
    key = 10001
    threads = 2048


def plan_small_shape(view: View, target: Target, forced: bool) -> SmallShape:
    plan_simt(view, target, forced=True)
    if not forced and view.rank == 1:
        raise Unsuitable("no axis moves")
    if not forced and view.nbytes >= _LEAST_LARGE_BYTES:
        raise Unsuitable(f"the output has {view.nbytes} B, not under {_LEAST_LARGE_BYTES} B")
    each = round_up(ceil_div(view.elements, target.cores), _SHARE_BYTES // view.itemsize)
    return SmallShape(view, each)


@dataclass(frozen=True)
class _SharedEvenly:
    """A grid whose tiles go to the cores in runs, the first cores taking one more."""

    grid: Grid
    cores: int

    @property
    def view(self) -> View:
        return self.grid.view

    @property
    def blocks(self) -> int:
        return min(self.grid.total, self.cores)

    def own_numbers(self) -> range:
        first, count = share(self.grid.total, self.blocks, asc.get_block_idx())
        return range(first, first + count)

    def record(self) -> Record:
        each, more = divmod(self.grid.total, self.blocks)
        shares = {"realCoreNum": self.blocks, "blkFactor": each, "blkTailFactor": more}
        return shares | record_of(self.grid)


@dataclass(frozen=True)
class NLast(_SharedEvenly):
    """The last axis stays. A stretch of the input is loaded, and its rows are stored apart."""

    @property
    def key(self) -> int:
        return 10000 if self.view.rank == 1 else 10004

    def in_ub(self, extents: Sequence[int]) -> list[int]:
        return layout(extents, input_order(self.view), 1, self.view.block)

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        room = self.in_ub(self.grid.largest)[-1]
        relay(self, source, output, self.grid.tiles(self.own_numbers()), room)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        row, count = extents[-1], math.prod(extents)
        if row % self.view.block:
            rows = Loop(count // row, row, round_up(row, self.view.block))
            copy_rows(dst, src, row, [rows], loop_mode=True)
        else:
            copy_run(dst, src, count)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        loops = map(Loop, extents[:-1], self.view.output_strides, self.in_ub(extents))
        copy_rows(dst, src, extents[-1], loops, loop_mode=True)


def plan_n_last(view: View, target: Target, forced: bool) -> NLast:
    require_nddma(target)
    order, room = input_order(view), buffer_elements(view, target)
    if order[0] != view.last:
        raise Unsuitable("the last axis moves")
    if not forced and view.rank > 1 and view.sizes[-1] < _LEAST_ROW:
        raise Unsuitable(f"a row has {view.sizes[-1]} elements, fewer than {_LEAST_ROW}")
    extents = [1] * view.rank

    def plan(axis: int, extent: int) -> NLast:
        extents[axis] = extent
        return NLast(Grid(view, tuple(extents), tuple(order)), target.cores)

    for axis in order:
        size = view.sizes[axis]
        if axis == view.last:
            fitting = min(size, round_down(room, view.block))
        else:
            fitting = min(size, room // plan(axis, 1).in_ub(extents)[-1])
        outer = plan(axis, size).grid.total
        if outer * ceil_div(size, fitting) < target.cores:
            return plan(axis, _spread(size, fitting, outer, target.cores))
        if fitting < size:
            return plan(axis, _evened(size, fitting, outer, target.cores))
    return plan(order[-1], view.sizes[order[-1]])


def _last(most: int, holds: Callable[[int], bool]) -> int:
    """Return the largest number up to `most` of which something holds, or else 1."""
    return max(bisect_left(range(1, most + 1), True, key=lambda each: not holds(each)), 1)


def _spread(size: int, most: int, outer: int, cores: int) -> int:
    """Return the longest cut of an axis that gives nearly every core a tile."""
    return _last(most, lambda x: outer * ceil_div(size, x) >= _ENOUGH_CORES * cores)


def _evened(size: int, most: int, outer: int, cores: int) -> int:
    """Return the shortest cut of an axis that adds no full round of tiles to that of `most`."""
    rounds = outer * ceil_div(size, most) // cores
    return ceil_div(size, ((rounds + 1) * cores - 1) // outer)


@dataclass(frozen=True)
class Nddma(_SharedEvenly):
    """NDDMA loads a box into the output's order. It has all of UB, so nothing overlaps."""

    cut: int
    """The outermost axis of a run of the output."""
    key: int

    def in_ub(self, extents: Sequence[int]) -> list[int]:
        return layout(extents, output_order(self.view), self.view.rank - self.cut, self.view.block)

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        room = self.in_ub(self.grid.largest)[-1]
        relay(self, source, output, self.grid.tiles(self.own_numbers()), room, buffers=1)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        axes = input_order(self.view)[::-1]
        columns = extents, self.in_ub(extents), self.view.strides
        load_box(dst, src, *([column[axis] for axis in axes] for column in columns))

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        loops = map(Loop, extents[: self.cut], self.view.output_strides, self.in_ub(extents))
        copy_rows(dst, src, math.prod(extents[self.cut :]), loops, loop_mode=True)


def plan_nddma(view: View, target: Target, forced: bool) -> Nddma:
    """Give the input's run the square root of UB, and the output's run what that leaves."""
    require_nddma(target)
    inward, sizes, cores = input_order(view), view.sizes, target.cores
    if view.rank > NDDMA_AXES:
        raise Unsuitable(f"it has {view.rank} axes, and NDDMA has {NDDMA_AXES}")
    room, extents = target.ub_bytes // view.itemsize, [1] * view.rank
    side = math.isqrt(room)
    for read_cut in inward:
        extents[read_cut] = min(sizes[read_cut], side)
        side //= sizes[read_cut]
        if not side:
            break
    # The output's run goes on to the first axis that does not fit whole.
    for cut in output_order(view):
        steps, most = ceil_div(sizes[cut], extents[cut]), room // math.prod(extents)
        if steps > most:
            break
        extents[cut] = sizes[cut]
    is_twice = cut > read_cut
    order = tuple(inward if is_twice else output_order(view))

    def plan(axis: int, extent: int) -> Nddma:
        extents[axis] = min(extent, sizes[axis])
        return Nddma(Grid(view, tuple(extents), order), cores, cut, 10002 + is_twice)

    unit = extents[cut] if steps > most else 1
    steps = ceil_div(sizes[cut], unit)
    outer = plan(cut, sizes[cut]).grid.total
    longest = _last(steps, lambda x: plan(cut, x * unit).in_ub(extents)[-1] <= room)
    if outer * ceil_div(steps, most) > cores:
        longest = min(longest, _evened(steps, min(most, steps), outer, cores))
    chosen = plan(cut, longest * unit)
    if chosen.in_ub(extents)[-1] > room:
        raise Unsuitable(f"{target.ub_bytes} B of UB have no room for a padded tile")
    if chosen.grid.total >= cores:
        return chosen
    axis = read_cut if is_twice else cut
    outer = chosen.grid.total // chosen.grid.counts[axis]
    return plan(axis, _spread(sizes[axis], extents[axis], outer, cores))
