"""What is to be multiplied, and how the work is cut up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_up

FRACTAL_ROWS = 16
SUM_BYTES = 4
"""The cube sums in float32 or int32, whatever it multiplies."""


class Matrix(NamedTuple):
    """An operand as it lies in GM. Its `side` is M or N."""

    dtype: asc.DataType
    side: int
    k: int
    runs_along_k: bool
    """Whether it is stored as [side, K], which both of the cube's inputs take untransposed."""
    is_nz: bool = False

    @property
    def width(self) -> int:
        """The columns of a fractal."""
        return BLOCK_BYTES // self.dtype.itemsize

    @property
    def stored_shape(self) -> tuple[int, int]:
        return (self.side, self.k) if self.runs_along_k else (self.k, self.side)

    @property
    def stored_size(self) -> int:
        rows, columns = self.stored_shape
        if self.is_nz:
            return round_up(rows, FRACTAL_ROWS) * round_up(columns, self.width)
        return rows * columns

    @property
    def side_grain(self) -> int:
        """What its side is padded to on the core. Transposing loads turn whole squares."""
        return FRACTAL_ROWS if self.runs_along_k else max(FRACTAL_ROWS, self.width)

    @property
    def k_grain(self) -> int:
        return self.width if self.runs_along_k else max(FRACTAL_ROWS, self.width)

    def offset(self, along_side: int, along_k: int) -> int:
        """Return where an element lies. In NZ it must be the first of a fractal's row."""
        row, column = (along_side, along_k) if self.runs_along_k else (along_k, along_side)
        rows, columns = self.stored_shape
        if self.is_nz:
            return column * round_up(rows, FRACTAL_ROWS) + row * self.width
        return row * columns + column


@dataclass(frozen=True)
class Problem:
    a: Matrix
    b: Matrix
    out_dtype: asc.DataType
    bias_dtype: asc.DataType | None = None
    a_batches: tuple[int, ...] = (0,)
    b_batches: tuple[int, ...] = (0,)
    """For each matrix of the result, which matrix of the operand it is made from."""
    hf32: bool = False

    @property
    def m(self) -> int:
        return self.a.side

    @property
    def n(self) -> int:
        return self.b.side

    @property
    def k(self) -> int:
        return self.a.k

    @property
    def batches(self) -> int:
        return len(self.a_batches)

    @property
    def itemsize(self) -> int:
        return self.a.dtype.itemsize

    @property
    def k_grain(self) -> int:
        return math.lcm(FRACTAL_ROWS, self.a.width)

    @property
    def sum_dtype(self) -> asc.DataType:
        return asc.float32 if self.a.dtype.is_float() else asc.int32

    def tiles(self, base_m: int, base_n: int) -> int:
        return self.batches * ceil_div(self.m, base_m) * ceil_div(self.n, base_n)


@dataclass(frozen=True)
class Tiling:
    """A tile of the result is base_m x base_n. It takes steps that are `base_k` deep."""

    base_m: int
    base_n: int
    base_k: int
    step_ka: int
    step_kb: int
    """The steps in a chunk, which is what one copy brings from GM to L1."""
    l1_buffers: int = 2
    l0_buffers: int = 2
    unit_flag: bool = True
    """Whether the store of a tile trails its last step block by block."""
    split_k: int = 1
    """Into how many parts K is cut, whose sums the vector cores add."""
