"""Where the tiles of C lie, in each of its formats."""

from __future__ import annotations

from typing import NamedTuple

from ....arithmetic import round_up
from ...cube.params import CO2Layout
from ...tensors import GlobalTensor
from .problem import Declaration, Tile, WholeShape
from .settings import CubeFormat
from .staging import fractal_width
from .tiling import FRACTAL_ROWS

_ORDERS = {CubeFormat.NZ: CO2Layout.NZ, CubeFormat.COLUMN_MAJOR: CO2Layout.COLUMN_MAJOR}


class Target(NamedTuple):
    """Where a tile goes in GM."""

    tensor: GlobalTensor
    pitch: int
    """The columns of that matrix, or its rows if it is NZ or by columns."""
    atomic: int = 0


class ResultLayout:
    def __init__(self, declared: Declaration) -> None:
        self.is_nz, width = declared.c.format == CubeFormat.NZ, fractal_width(declared.c.dtype)
        self.order = _ORDERS.get(declared.c.format, CO2Layout.ROW_MAJOR)
        self.column_unit = width if declared.c.format == CubeFormat.ND_ALIGN else 1
        """What a row is padded to. In NZ, that is the width of a column of blocks."""
        if self.is_nz:
            is_split = declared.config.is_enable_channel_split
            self.column_unit = width if is_split else max(width, FRACTAL_ROWS)

    def pitch(self, rows: int, columns: int) -> int:
        if self.order == CO2Layout.ROW_MAJOR:
            return round_up(columns, self.column_unit)
        return round_up(rows, FRACTAL_ROWS) if self.is_nz else rows

    def size(self, rows: int, columns: int) -> int:
        """Return the elements of a matrix that is packed."""
        lines = rows if self.order == CO2Layout.ROW_MAJOR else round_up(columns, self.column_unit)
        return lines * self.pitch(rows, columns)

    def packed(self, start: GlobalTensor, tile: Tile) -> Target:
        return Target(start[0:], self.pitch(tile.rows.size, tile.columns.size))

    def placed(self, c: GlobalTensor, tile: Tile, whole: WholeShape) -> Target:
        pitch = self.pitch(whole.m, whole.columns_of_c)
        row, column = tile.rows.start, tile.columns.start
        if self.order == CO2Layout.ROW_MAJOR:
            return Target(c[row * pitch + column :], pitch)
        return Target(c[column * pitch + row * self.column_unit :], pitch)
