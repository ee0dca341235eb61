"""The host side of row-wise operators: how many rows, or how much of one, make a tile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from perfmodel import Error, Target, TensorSpec
from perfmodel.host import (
    BLOCK_BYTES,
    MOST_REPEATS,
    REPEAT_BYTES,
    ceil_div,
    round_down,
    round_up,
    truth_value,
    whole_number,
)

from ..common.powers import floor_power_of_two
from ..common.wide import FLOATS, WIDE, WIDE_BLOCK
from .matrix import BLOCKS_PER_REPEAT
from .passes import Extent
from .whole_tiles import MOST_COLUMNS

RANGES: dict[str, Sequence[Any]] = {
    "tile": [1024, 2048, 4096, 8192, 16384],
    "buffer_num": [1, 2, 3],
}

_MOST_ROWS = MOST_REPEATS
STATISTICS = 3
"""How many values a kernel may keep for each row of a tile."""
STATISTIC_SIZE = round_up(_MOST_ROWS, WIDE_BLOCK)

_RESERVED_BYTES = (
    STATISTICS * STATISTIC_SIZE * WIDE.itemsize + (_MOST_ROWS + BLOCKS_PER_REPEAT) * BLOCK_BYTES
)
"""For the statistics, and for spreading one of them over blocks, or for partial sums."""


@dataclass(frozen=True)
class RowPlan:
    """A tile is some whole rows or, if not even one fits, a part of a row."""

    rows: int
    columns: int
    rows_per_core: int
    largest: Extent
    buffer_num: int
    fused: bool
    is_lean: bool = False
    """Whether UB has no float32 copy of a tile, and a single row of weights."""
    spare_inputs: int = 0
    """How many buffers the main input has beyond `buffer_num`."""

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
        if spec.dtype not in FLOATS:
            names = ", ".join(map(str, FLOATS))
            raise Error(f"row-wise operators take {names}, not {spec.dtype}. Cast first.")
    buffer_num = whole_number("buffer_num", buffer_num)
    *outer, columns = streamed[0].shape or (1,)
    rows = math.prod(outer) if columns else 0
    fused = _should_fuse(target, fuse)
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
    if fused and pitch > MOST_COLUMNS:  # as in the vendor's kernels, even if UB has room
        tile = min(tile, MOST_COLUMNS)
    if pitch <= tile:
        largest = Extent(min(tile // pitch, rows_per_core, _MOST_ROWS), columns, pitch)
    else:
        largest = Extent(1, tile, tile)
    return RowPlan(rows, columns, rows_per_core, largest, buffer_num, fused)


def as_rms_norm_is_tiled(
    plan: RowPlan, ub_bytes: int, x: TensorSpec, weight: TensorSpec
) -> RowPlan:
    """Return a fused plan with the tiles of the vendor's RmsNorm for the 950.

    After hicann/ops-nn@e5c3fa9, norm/rms_norm/op_host/rms_norm_tiling_arch35.cpp.
    """
    pitch = round_up(plan.columns, BLOCK_BYTES // min(x.dtype.itemsize, weight.dtype.itemsize))
    room = ub_bytes - _RESERVED_BYTES - pitch * weight.dtype.itemsize
    rows = room // (2 * plan.buffer_num * pitch * x.dtype.itemsize) if plan.rows else 0
    if rows > 0 and pitch <= MOST_COLUMNS:
        largest = Extent(min(rows, plan.rows_per_core, _MOST_ROWS), plan.columns, pitch)
        return replace(plan, largest=largest, is_lean=True)
    if not plan.splits_rows:
        return plan
    part = floor_power_of_two(plan.largest.columns)
    return replace(plan, largest=Extent(1, part, part))


def with_spare_input(plan: RowPlan, ub_bytes: int, x: TensorSpec) -> RowPlan:
    """Give double-buffered parts of rows a third input buffer, as the vendor's SoftmaxV2 does."""
    per_element = (2 * plan.buffer_num + 1) * x.dtype.itemsize + WIDE.itemsize
    part = min(round_down((ub_bytes - _RESERVED_BYTES) // per_element, REPEAT_BYTES), MOST_COLUMNS)
    if plan.buffer_num != 2 or not part:
        return plan
    return replace(plan, largest=Extent(1, part, part), spare_inputs=1)


def _should_fuse(target: Target, fuse: Any) -> bool:
    possible = target.chip.features.register_vectors
    if fuse is None:
        return possible
    truth_value("fuse", fuse)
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
