"""What is to be multiplied, and how the work is cut up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, Chip, ceil_div, round_up

FRACTAL_ROWS = 16
SUM_BYTES = 4
"""The cube sums in float32 or int32, whatever it multiplies."""
LINE_BYTES = 512
SCHEDULES = ("tiles", "full_a", "full_b", "slabs", "stream_k")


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
    def row_bytes(self) -> int:
        return self.stored_shape[1] * self.dtype.itemsize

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
    def trans_a(self) -> bool:
        return not self.a.runs_along_k

    @property
    def trans_b(self) -> bool:
        return self.b.runs_along_k

    @property
    def has_bias(self) -> bool:
        return self.bias_dtype is not None

    @property
    def is_full_float32(self) -> bool:
        return self.itemsize == 4 and not self.hf32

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

    def part_depth(self, parts: int) -> int:
        """Return how much of K each part but the last has."""
        return round_up(ceil_div(self.k, parts), self.k_grain)

    def whole_size(self, matrix: Matrix) -> int:
        """Return the elements of L1 that all of an operand takes."""
        return round_up(matrix.side, matrix.side_grain) * round_up(self.k, self.k_grain)


class Room(NamedTuple):
    """What a tiling has to work with."""

    chip: Chip
    cores: int
    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int

    @classmethod
    def of(cls, chip: Chip, cores: int) -> Room:
        spaces = {space.name: space.size for space in chip.kind("cube").spaces}
        return cls(chip, cores, *(spaces[name] for name in ("L1", "L0A", "L0B", "L0C", "BT")))

    @property
    def holds_square_tiles(self) -> bool:
        """Whether L0C holds 256 x 256 sums. The vendor has one set of rules for each answer."""
        return self.l0c >= 256 * 256 * SUM_BYTES

    def deepest_step(self, problem: Problem, m: int, n: int) -> int:
        """Return the most of K that fits half of L0A and of L0B, for a tile of this size."""
        return min(self.l0a // m, self.l0b // n) // 2 // problem.itemsize


class Base(NamedTuple):
    m: int
    n: int
    k: int


class Shares(NamedTuple):
    """The edges of the rectangles into which the result is cut."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]

    @property
    def rectangles(self) -> int:
        return (len(self.rows) - 1) * (len(self.columns) - 1)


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
    schedule: str = "tiles"
    l0c_buffers: int = 1
    step_m: int = 1
    """With slabs: for how many rows of tiles a slab of A stays in L1."""
    shares: Shares | None = None
    """With slabs: a rectangle for each core, or those that all cores take in turn if K is split."""
    reload_after: int = 0
    """With a full load: after how many rows or columns of tiles it is repeated. 0 is never."""

    @property
    def base(self) -> Base:
        return Base(self.base_m, self.base_n, self.base_k)

    @property
    def whole(self) -> int | None:
        """The operand that stays in L1 whole: 0 for A, and 1 for B."""
        return {"full_a": 0, "full_b": 1}.get(self.schedule)
