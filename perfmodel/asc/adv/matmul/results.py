"""Where the tiles of C lie, in each of its formats, and the Fixpipe that puts one there."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ....arithmetic import round_up
from ....isa import dtypes
from ....isa.cube import fractal_width
from ....isa.dtypes import DataType
from ....isa.regions import BLOCK_BYTES
from ...core import Core
from ...cube.params import (
    CO2Layout,
    FixpipeParamsArch3510,
    FixpipeParamsV220,
    Nz2DnParams,
    QuantModes,
)
from ...tensors import GlobalTensor, LocalTensor
from .problem import Declaration, Tile, WholeShape
from .settings import CubeFormat, unsupported
from .tiling import FRACTAL_ROWS

_ORDERS = {CubeFormat.NZ: CO2Layout.NZ, CubeFormat.COLUMN_MAJOR: CO2Layout.COLUMN_MAJOR}
_CASTS = {
    ("float32", "float16", False): "F322F16",
    ("float32", "bfloat16", False): "F322BF16",
    ("int32", "float16", True): "DEQF16",
    ("int32", "bfloat16", True): "QS322BF16_PRE",
    ("int32", "int8", True): "REQ8",
    ("int32", "uint8", True): "REQ8",
    ("float32", "int8", True): "QF322B8_PRE",
    ("float32", "uint8", True): "QF322B8_PRE",
    ("float32", "float16", True): "QF322F16_PRE",
    ("float32", "bfloat16", True): "QF322BF16_PRE",
    ("float32", "float32", True): "QF322F32_PRE",
}
"""Fixpipe's mode for the type of the sums, that of C, and whether there is a scale."""


def sum_type(operand: DataType) -> DataType:
    return dtypes.int32 if operand.is_int() or operand.bits < 8 else dtypes.float32


def may_scale(declared: Declaration) -> bool:
    """Return whether C's type can only be reached through a scale."""
    sums, c = sum_type(declared.a.dtype), declared.c.dtype
    return c is not sums and (sums.name, c.name, False) not in _CASTS


class Target(NamedTuple):
    """Where a tile goes."""

    tensor: GlobalTensor | LocalTensor
    """A local one is an address in the UB of both vector cores, which get half the rows each."""
    pitch: int
    """The columns of that matrix, or its rows if it is NZ or by columns."""
    atomic: int = 0


class ResultLayout:
    def __init__(self, declared: Declaration) -> None:
        self._declared = declared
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

    def packed(self, start: GlobalTensor | LocalTensor, tile: Tile) -> Target:
        return Target(start[0:], self.pitch(tile.rows.size, tile.columns.size))

    def placed(self, c: GlobalTensor, tile: Tile, whole: WholeShape) -> Target:
        pitch = self.pitch(whole.m, whole.columns_of_c)
        row, column = tile.rows.start, tile.columns.start
        if self.order == CO2Layout.ROW_MAJOR:
            return Target(c[row * pitch + column :], pitch)
        return Target(c[column * pitch + row * self.column_unit :], pitch)

    def fixpipe_params(
        self, core: Core, tile: Tile, target: Target, scale: int | GlobalTensor | None
    ) -> FixpipeParamsV220 | FixpipeParamsArch3510:
        """Return all the fields but those that depend on how the sums were made."""
        c, config, stride = self._declared.c, self._declared.config, target.pitch
        if self.is_nz:
            stride *= self.column_unit
            if not core.chip.holds("cube_has_v2_forms"):  # a 910B counts it in blocks
                stride = stride * c.dtype.itemsize // BLOCK_BYTES
        record: Callable[..., FixpipeParamsV220 | FixpipeParamsArch3510] = FixpipeParamsV220
        rows = tile.rows.size
        if isinstance(target.tensor, LocalTensor):
            record, rows = partial(FixpipeParamsArch3510, dual_dst_ctl=1), round_up(rows, 2)
        elif self.order == CO2Layout.COLUMN_MAJOR:
            record = partial(FixpipeParamsArch3510, params=Nz2DnParams(src_nz_c0_stride=1))
        return record(
            n_size=round_up(tile.columns.size, self.column_unit),
            m_size=rows,
            dst_stride=stride,
            quant_pre=self._mode(scale),
            deq_scalar=scale if isinstance(scale, int) else 0,
            relu_en=config.enable_relu,
            is_channel_split=config.is_enable_channel_split,
        )

    def _mode(self, scale: int | GlobalTensor | None) -> QuantModes:
        declared = self._declared
        key = sum_type(declared.a.dtype).name, declared.c.dtype.name, scale is not None
        if key[0] == key[1] and key not in _CASTS:
            return QuantModes.NoQuant
        if key not in _CASTS:
            raise unsupported(
                f"{key[1]} results of {key[0]} sums with{'out' * (not key[2])} a scale"
            )
        return QuantModes["V" * isinstance(scale, GlobalTensor) + _CASTS[key]]
