"""How a matrix is shared among cores, and cut into tiles that fit in UB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from perfmodel import Error, Target, asc
from perfmodel.host import BLOCK_BYTES, MOST_REPEATS, ceil_div, round_down, round_up, whole_number

from ..common.wide import HALF_BLOCK

RANGES: dict[str, Sequence[Any]] = {"tile": [1024, 2048, 4096, 8192], "buffer_num": [1, 2]}

LINE_BYTES = 512
"""A line of L2. Copies that start on one are the fastest."""

_RESERVED_BYTES = 3072
_BYTES_PER_ROW = 2 * BLOCK_BYTES
"""With the former: room for a few statistics of each row, and for spreading one over a block."""


class Tile(NamedTuple):
    """A rectangle of a matrix. In UB its rows are `pitch` elements apart, whatever their type."""

    row: int
    column: int
    rows: int
    columns: int
    pitch: int

    @property
    def size(self) -> int:
        return self.rows * self.pitch

    @property
    def per_row(self) -> Tile:
        """Its share of a vector that has an element for each row of the matrix."""
        return Tile(0, self.row, 1, self.rows, self.rows)

    @property
    def per_column(self) -> Tile:
        """Its share of a vector that has an element for each column."""
        return self._replace(row=0, rows=1)


class Footprint(NamedTuple):
    """The bytes of UB that a kernel needs."""

    per_element: int
    per_column: int = 0
    """For the weights that go with a tile."""
    fixed: int = 0


@dataclass(frozen=True)
class Tiling:
    """Each core has a rectangle. A tile is some rows of it or, if none fits, a part of one."""

    rows: int
    columns: int
    core_rows: int
    core_columns: int
    largest: Tile
    block: int
    """What pitches are multiples of."""
    buffer_num: int
    fused: bool = False
    """Whether the kernel computes in registers."""

    @property
    def column_cores(self) -> int:
        return ceil_div(self.columns, self.core_columns)

    @property
    def blocks(self) -> int:
        return max(ceil_div(self.rows, self.core_rows), 1) * self.column_cores

    @property
    def splits_rows(self) -> bool:
        return self.largest.columns < self.core_columns

    def report(self) -> dict[str, Any]:
        shares = {"rowsPerCore": self.core_rows, "columnsPerCore": self.core_columns}
        return self.report_dealt() | shares

    def report_dealt(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "columns": self.columns,
            "tileRows": self.largest.rows,
            "tileColumns": self.largest.columns,
            "bufferNum": self.buffer_num,
            "fused": self.fused,
        }

    def tile_at(self, row: int, column: int, row_stop: int, column_stop: int) -> Tile:
        """Return the tile with this corner, cut short at the stops."""
        rows = int(min(self.largest.rows, row_stop - row))
        columns = int(min(self.largest.columns, column_stop - column))
        return Tile(row, column, rows, columns, round_up(columns, self.block))

    def bands(self, core: int | None = None) -> Iterator[Tile]:
        """In a kernel: yield the first tile of each band of this core's rows, or of another's."""
        down, across = divmod(asc.get_block_idx() if core is None else core, self.column_cores)
        first, column = down * self.core_rows, across * self.core_columns
        stop = min(first + self.core_rows, self.rows)
        for row in asc.range(first, stop, self.largest.rows):
            yield self.tile_at(row, column, stop, self.columns)

    def parts(self, band: Tile) -> Iterator[Tile]:
        """Yield the tiles of a band, from left to right."""
        if not self.splits_rows:
            yield band
            return
        stop = min(band.column + self.core_columns, self.columns)
        for column in asc.range(band.column, stop, self.largest.columns):
            yield self.tile_at(band.row, column, band.row + band.rows, stop)

    def dealt(self) -> Iterator[Tile]:
        """In a kernel: yield this core's tiles, if the cores take the matrix's tiles in turn."""
        height, width = self.largest.rows, self.largest.columns
        across = ceil_div(self.columns, width)
        for number in asc.range(asc.get_block_idx(), self.tile_count, asc.get_block_num()):
            is_one_band = self.rows <= height  # then a remainder would only slow the fast engine
            band, part = (0, number) if is_one_band else divmod(number, across)
            yield self.tile_at(band * height, part * width, self.rows, self.columns)

    def strips(self, matrices: int) -> Iterator[tuple[int, int]]:
        """In a kernel: yield the matrix's first element, and the column, of this core's strips."""
        count = matrices * self.column_cores
        each_core = ceil_div(count, asc.get_block_num())
        first = asc.get_block_idx() * each_core
        for strip in asc.range(first, min(first + each_core, count)):
            matrix, across = divmod(strip, self.column_cores)
            yield matrix * self.rows * self.columns, across * self.core_columns

    def strip_blocks(self, matrices: int, cores: int) -> int:
        count = matrices * self.column_cores
        return ceil_div(count, ceil_div(count, cores))

    @property
    def tile_count(self) -> int:
        across = ceil_div(self.columns, self.largest.columns)
        return ceil_div(self.rows, self.largest.rows) * across


def buffers(buffer_num: int | None, default: int, most: int = 2) -> int:
    """Return the buffers of a queue. Kernels here have up to four queues in each direction."""
    count = default if buffer_num is None else whole_number("buffer_num", buffer_num)
    if count > most:
        raise Error(
            f"buffer_num is {count}, but a core has only 8 buffers for all the queues of one "
            f"direction. Use at most {most}."
        )
    return count


def capacity(room: int, per_element: int, block: int, tile: int | None) -> int:
    """Return the most elements of a tile: what `room` bytes hold, or the knob if that is less."""
    most = round_down(max(room, 0) // per_element, block)
    if not most:
        raise Error(
            f"UB has no room for a tile of {block} elements at {per_element} bytes each. "
            "Raise ub_bytes, or lower buffer_num."
        )
    return most if tile is None else min(most, round_down(whole_number("tile", tile, block), block))


def strip_width(target: Target, matrices: int, columns: int, unit: int, widest: int) -> int:
    """Return the columns of a strip: whole units, and no more than leaves every core one."""
    units = ceil_div(columns, unit)
    return unit * min(widest // unit, ceil_div(matrices * units, target.cores), units)


def plan_rows(
    target: Target,
    rows: int,
    columns: int,
    footprint: Footprint,
    *,
    tile: int | None,
    buffer_num: int,
    block: int = HALF_BLOCK,
    most_rows: int = MOST_REPEATS,
    core_columns: int | None = None,
) -> Tiling:
    """Give each core a run of rows, and make tiles as large as UB and `tile` allow."""
    width = min(core_columns or columns, columns)
    core_rows = max(ceil_div(rows, target.cores // ceil_div(columns, width)), 1)
    room = target.ub_bytes - footprint.fixed - _RESERVED_BYTES
    longest = capacity(room, footprint.per_element + footprint.per_column, block, tile)
    pitch = round_up(width, block)
    if pitch <= longest:
        row_bytes = pitch * footprint.per_element + _BYTES_PER_ROW
        fitting = max((room - pitch * footprint.per_column) // row_bytes, 1)
        height = min(fitting, (tile or room) // pitch, core_rows, most_rows)
        largest = Tile(0, 0, height, width, pitch)
    else:
        part = round_up(ceil_div(width, ceil_div(width, longest)), block)
        largest = Tile(0, 0, 1, part, part)
    fused = target.chip.features.register_vectors
    return Tiling(rows, columns, core_rows, width, largest, block, buffer_num, fused)
