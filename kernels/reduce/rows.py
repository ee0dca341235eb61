"""The device side that row-wise operators share: their buffers, and their walk over rows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from perfmodel import asc
from perfmodel.host import round_up

from ..common.buffers import global_tensor, scratch
from ..common.wide import WIDE, WIDE_BLOCK, widened
from .passes import Extent, InRegisters, Passes, ThroughUb
from .row_tiling import STATISTIC_SIZE, STATISTICS, RowPlan
from .tiles import Loop
from .transfer import ONCE, load_bursts, send
from .whole_tiles import partial_pitch


class Stream:
    """A tensor in GM, and the queue through which its tiles enter or leave."""

    def __init__(
        self,
        pipe: asc.TPipe,
        plan: RowPlan,
        address: asc.GlobalAddress,
        position: asc.TPosition,
        name: str,
    ) -> None:
        self._tensor, self._columns = global_tensor(address), plan.columns
        self._queue = asc.TQue(position, name=name)
        pipe.init_buffer(self._queue, plan.buffer_num, plan.largest.size * address.dtype.itemsize)

    @contextlib.contextmanager
    def reading(self, offset: int, extent: Extent) -> Iterator[asc.LocalTensor]:
        """Copy a tile in, and free its buffer after the block."""
        dtype = self._tensor.dtype
        tile = self._queue.alloc_tensor(dtype)
        run, bursts = self._bursts(extent)
        load_bursts(tile, self._tensor[offset:], run, [bursts])
        self._queue.enque(tile)
        tile = self._queue.deque(dtype)
        yield tile
        self._queue.free_tensor(tile)

    @contextlib.contextmanager
    def writing(self, offset: int, extent: Extent) -> Iterator[asc.LocalTensor]:
        """Give a buffer to fill, and copy it out after the block."""
        tile = self._queue.alloc_tensor(self._tensor.dtype)
        yield tile
        send(self._queue, self._tensor[offset:], tile, *self._bursts(extent))

    def _bursts(self, extent: Extent) -> tuple[int, Loop]:
        if extent.pitch == self._columns:
            return extent.size, ONCE
        return extent.columns, Loop(extent.rows, self._columns, extent.pitch)


def row_tiles(plan: RowPlan) -> Iterator[tuple[int, Extent]]:
    """Yield the offset and the size of this core's tiles; of split rows, their first."""
    first = asc.get_block_idx() * plan.rows_per_core
    stop = min(first + plan.rows_per_core, plan.rows)
    for row in asc.range(first, stop, plan.largest.rows):
        rows = min(plan.largest.rows, stop - row)
        yield row * plan.columns, plan.largest._replace(rows=int(rows))


class RowKernel:
    """One core's buffers, and its walk over its rows."""

    def __init__(self, plan: RowPlan, x: asc.GlobalAddress, y: asc.GlobalAddress) -> None:
        self.plan = plan
        self.pipe = pipe = asc.TPipe()
        inward = replace(plan, buffer_num=plan.buffer_num + plan.spare_inputs)
        self.x = Stream(pipe, inward, x, asc.TPosition.VECIN, "x")
        self.y = Stream(pipe, plan, y, asc.TPosition.VECOUT, "y")
        self.passes: Passes = InRegisters() if plan.fused else ThroughUb(pipe, plan.largest)
        self._wide = None if plan.is_lean else self.wide_buffer("wide")
        statistics = scratch(pipe, "statistics", WIDE, STATISTICS * STATISTIC_SIZE)
        self.statistics = [statistics[each * STATISTIC_SIZE :] for each in range(STATISTICS)]
        """Room for values that each row of a tile has one of."""
        sums = plan.largest.rows * partial_pitch(plan.largest.columns) if plan.fused else 0
        self.partials = scratch(pipe, "partial sums", WIDE, sums) if sums else statistics
        """Room for those of rows that are summed in two rounds."""

    @property
    def wide(self) -> asc.LocalTensor:
        """Room for a tile in float32."""
        assert self._wide is not None, "a lean plan has no such room"
        return self._wide

    def wide_buffer(self, name: str) -> asc.LocalTensor:
        return scratch(self.pipe, name, WIDE, self.plan.largest.size)

    @contextlib.contextmanager
    def reading_x(self, offset: int, extent: Extent) -> Iterator[asc.LocalTensor]:
        """Copy a tile of the input in, ready for passes over it."""
        with self.x.reading(offset, extent) as tile:
            yield tile if self.plan.fused else widened(tile, self.wide, extent.size)

    def row_tiles(self) -> Iterator[tuple[int, Extent]]:
        return row_tiles(self.plan)

    def row_parts(self, every: int = 1) -> Iterator[tuple[int, Extent]]:
        """Yield the column and the size of each part of a split row, or of `every` so many."""
        for column in asc.range(0, self.plan.columns, every * self.plan.largest.columns):
            yield column, self.part_at(column)

    def part_at(self, column: int) -> Extent:
        columns = int(min(self.plan.largest.columns, self.plan.columns - column))
        return Extent(1, columns, round_up(columns, WIDE_BLOCK))
