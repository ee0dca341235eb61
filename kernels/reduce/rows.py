"""What row-wise operators share: their tiling, and the queues that stream their tiles."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from perfmodel import Error, Target, TensorSpec, asc
from perfmodel.arithmetic import ceil_div, round_down, round_up
from perfmodel.errors import whole_number
from perfmodel.isa.regions import BLOCK_BYTES, REPEAT_BYTES

from .matrix import BLOCKS_PER_REPEAT, MOST_REPEATS
from .sweeps import WIDE, Extent, InRegisters, Sweeper, ThroughUb
from .tiles import Loop
from .transfer import ONCE, global_tensor, load_bursts, store_bursts

RANGES: dict[str, Sequence[Any]] = {
    "tile": [1024, 2048, 4096, 8192, 16384],
    "buffer_num": [1, 2, 3],
}

_FLOATS = (asc.float16, asc.bfloat16, asc.float32)
_MOST_ROWS = MOST_REPEATS
_STATISTICS = 3
_STATISTIC_BYTES = round_up(_MOST_ROWS * WIDE.itemsize, BLOCK_BYTES)
_RESERVED_BYTES = _STATISTICS * _STATISTIC_BYTES + (_MOST_ROWS + BLOCKS_PER_REPEAT) * BLOCK_BYTES
"""For the values that each row has one of, and for spreading them over blocks."""
_LEAST_FUSED_COLUMNS = 16 * REPEAT_BYTES // WIDE.itemsize
"""A fused function serves one row. On shorter rows, passes over many at once are faster."""


@dataclass(frozen=True)
class RowPlan:
    """A tile is some whole rows or, if not even one fits, a part of a row."""

    rows: int
    columns: int
    rows_per_core: int
    largest: Extent
    buffer_num: int
    fused: bool

    @property
    def blocks(self) -> int:
        return max(ceil_div(self.rows, self.rows_per_core), 1)

    @property
    def splits_rows(self) -> bool:
        return self.largest.columns < self.columns

    def report(self) -> dict[str, Any]:
        return {
            "blockDim": self.blocks,
            "rows": self.rows,
            "columns": self.columns,
            "rowsPerCore": self.rows_per_core,
            "tileRows": self.largest.rows,
            "tileColumns": self.largest.columns,
            "passes": 2 if self.splits_rows else 1,
            "bufferNum": self.buffer_num,
            "fused": self.fused,
        }


def plan_rows(
    target: Target, streamed: Sequence[TensorSpec], tile: int | None, buffer_num: int, fuse: Any
) -> RowPlan:
    """Plan an operator over the last axis. `streamed` are its inputs, the main one first.

    The output has the main input's shape and type.
    """
    for spec in streamed:
        if spec.dtype not in _FLOATS:
            names = ", ".join(map(str, _FLOATS))
            raise Error(f"row-wise operators take {names}, not {spec.dtype}. Cast first.")
    buffer_num = whole_number("buffer_num", buffer_num)
    *outer, columns = streamed[0].shape or (1,)
    rows = math.prod(outer) if columns else 0
    fused = _should_fuse(target, columns, fuse)
    block = BLOCK_BYTES // min(spec.dtype.itemsize for spec in streamed)
    if tile is None:
        tile = _largest_tile(target.ub_bytes, streamed, buffer_num, fused)
        if tile < block:
            raise Error(
                f"{target.ub_bytes} bytes of UB leave no room for a tile in {buffer_num} buffers. "
                "Raise ub_bytes, or lower buffer_num."
            )
    tile = round_down(whole_number("tile", tile, block), block)
    rows_per_core = max(ceil_div(rows, target.cores), 1)
    pitch = round_up(columns, block) or block
    if pitch <= tile:
        largest = Extent(min(tile // pitch, rows_per_core, _MOST_ROWS), columns, pitch)
    else:
        largest = Extent(1, tile, tile)
    return RowPlan(rows, columns, rows_per_core, largest, buffer_num, fused)


def _should_fuse(target: Target, columns: int, fuse: Any) -> bool:
    possible = target.chip.features.register_vectors
    if fuse is None:
        return possible and columns >= _LEAST_FUSED_COLUMNS
    if fuse not in (True, False):
        raise Error(f"fuse must be True or False, not {fuse!r}.")
    if fuse and not possible:
        raise Error(f"{target.chip.name} has no fused vector functions. Leave fuse out.")
    return bool(fuse)


def _largest_tile(
    ub_bytes: int, streamed: Sequence[TensorSpec], buffer_num: int, fused: bool
) -> int:
    queued = streamed[0].dtype.itemsize + sum(spec.dtype.itemsize for spec in streamed)
    # Unfused, each input is widened in UB and the steps need a spare buffer too.
    wide_buffers = 1 if fused else len(streamed) + 1
    tile = (ub_bytes - _RESERVED_BYTES) // (buffer_num * queued + wide_buffers * WIDE.itemsize)
    # Parts of a row that start on cache lines copy faster.
    return round_down(tile, REPEAT_BYTES) or tile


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
        nbytes = plan.largest.rows * plan.largest.pitch * address.dtype.itemsize
        pipe.init_buffer(self._queue, plan.buffer_num, nbytes)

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
        dtype = self._tensor.dtype
        tile = self._queue.alloc_tensor(dtype)
        yield tile
        self._queue.enque(tile)
        tile = self._queue.deque(dtype)
        store_bursts(self._tensor[offset:], tile, *self._bursts(extent))
        self._queue.free_tensor(tile)

    def _bursts(self, extent: Extent) -> tuple[int, Loop]:
        if extent.pitch == self._columns:
            return extent.rows * extent.pitch, ONCE
        return extent.columns, Loop(extent.rows, self._columns, extent.pitch)


class RowKernel:
    """One core's buffers, and its walk over its rows."""

    def __init__(self, plan: RowPlan, x: asc.GlobalAddress, y: asc.GlobalAddress) -> None:
        self.plan = plan
        self.pipe = pipe = asc.TPipe()
        self.x = Stream(pipe, plan, x, asc.TPosition.VECIN, "x")
        self.y = Stream(pipe, plan, y, asc.TPosition.VECOUT, "y")
        self.sweeper: Sweeper = InRegisters() if plan.fused else ThroughUb(pipe, plan.largest)
        self.wide = self.wide_buffer("wide")
        statistics = asc.TBuf()
        pipe.init_buffer(statistics, _STATISTICS * _STATISTIC_BYTES)
        count = _STATISTIC_BYTES // WIDE.itemsize
        self.statistics = [statistics.get(WIDE)[each * count :] for each in range(_STATISTICS)]
        """Room for values that each row of a tile has one of."""

    def wide_buffer(self, name: str) -> asc.TBuf:
        buffer, largest = asc.TBuf(name=name), self.plan.largest
        self.pipe.init_buffer(buffer, largest.rows * largest.pitch * WIDE.itemsize)
        return buffer

    @contextlib.contextmanager
    def reading_x(self, offset: int, extent: Extent) -> Iterator[asc.LocalTensor]:
        """Copy a tile of the input in, ready for sweeping."""
        with self.x.reading(offset, extent) as tile:
            yield self.sweeper.widened(tile, self.wide, extent.rows * extent.pitch)

    def row_tiles(self) -> Iterator[tuple[int, Extent]]:
        """Yield the offset and the size of this core's tiles; of split rows, their first."""
        plan = self.plan
        first = asc.get_block_idx() * plan.rows_per_core
        stop = min(first + plan.rows_per_core, plan.rows)
        for row in asc.range(first, stop, plan.largest.rows):
            rows = min(plan.largest.rows, stop - row)
            yield row * plan.columns, plan.largest._replace(rows=int(rows))

    def row_parts(self) -> Iterator[tuple[int, Extent]]:
        """Yield the column and the size of each part of a split row."""
        largest = self.plan.largest
        for column in asc.range(0, self.plan.columns, largest.columns):
            columns = int(min(largest.columns, self.plan.columns - column))
            yield column, Extent(1, columns, round_up(columns, BLOCK_BYTES // WIDE.itemsize))
