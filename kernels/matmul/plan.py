"""What the host hands to the kernels, and the flags by which their cores take turns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import round_up

from ..common.flags import WITHIN_BLOCK
from .order import Tile, dealt
from .problem import LINE_BYTES, SUM_BYTES, Matrix, Problem, Room, Tiling

STORED, ALL_STORED, CONVERTED, ALL_CONVERTED, ADDED, ALL_ADDED = range(6)
_ALL_OF_A_KIND = 0
"""The mode of a flag among all the cube cores, or all the vector cores."""
_SUMS_GRAIN = 64
"""The vendor pads the rows of sums in a workspace to 256 B."""


class Conversion(NamedTuple):
    """An input that the vector cores rewrite in NZ: so many matrices, as they are given."""

    input: int
    matrix: Matrix
    matrices: int

    @property
    def nbytes(self) -> int:
        each = self.matrix._replace(is_nz=True).stored_size * self.matrix.dtype.itemsize
        return round_up(self.matrices * each, LINE_BYTES)


class Tensors(NamedTuple):
    a: asc.GlobalTensor
    b: asc.GlobalTensor
    bias: asc.GlobalTensor | None
    output: asc.GlobalTensor
    sums: asc.GlobalTensor
    """Where sums wait for the vector cores. It is the output if none do."""


@dataclass(frozen=True)
class Plan:
    problem: Problem
    """As the cube cores find it, after any conversion."""
    tiling: Tiling
    room: Room
    order: str
    conversions: tuple[Conversion, ...] = ()

    @cached_property
    def tiles(self) -> list[Tile]:
        return dealt(self.problem, self.tiling, self.room, self.order)

    @property
    def last_round(self) -> int:
        """The tiles that stream-K splits."""
        return len(self.tiles) % self.room.cores

    @property
    def blocks(self) -> int:
        tiling, cores = self.tiling, self.room.cores
        if tiling.shares:
            return tiling.split_k if tiling.split_k > 1 else tiling.shares.rectangles
        if tiling.whole is None:
            tasks = self.problem.tiles(tiling.base_m, tiling.base_n) * tiling.split_k
        else:
            tasks = len(self.tiles)
        return cores if self.conversions else min(cores, tasks)

    @property
    def sums_pitch(self) -> int:
        """With slabs: the elements from one row of sums in the workspace to the next."""
        shares = self.tiling.shares
        is_split = shares and self.tiling.split_k > 1
        return round_up(shares.columns[1] if shares and is_split else self.problem.n, _SUMS_GRAIN)

    @property
    def part_size(self) -> int:
        """The elements from one part of some sums to the next."""
        problem, tiling = self.problem, self.tiling
        if tiling.schedule == "slabs":
            return tiling.step_m * tiling.base_m * self.sums_pitch
        if tiling.schedule == "stream_k":
            return tiling.base_m * tiling.base_n
        return problem.batches * problem.m * problem.n

    @property
    def sums_size(self) -> int:
        """The elements of the workspace in which sums wait for the vector cores."""
        problem, tiling = self.problem, self.tiling
        if tiling.split_k > 1:
            copies = self.last_round if tiling.schedule == "stream_k" else 2 if tiling.shares else 1
            return copies * tiling.split_k * self.part_size
        has_several_slabs = tiling.shares and problem.k > tiling.step_ka * tiling.base_k
        if has_several_slabs and problem.out_dtype is not problem.sum_dtype:
            return problem.batches * problem.m * self.sums_pitch
        return 0

    @property
    def workspace_bytes(self) -> int:
        return sum(each.nbytes for each in self.conversions) + self.sums_size * SUM_BYTES

    @property
    def is_mixed(self) -> bool:
        """As the vendor does, slabs launch the vector cores even if those have nothing to cast."""
        return bool(self.workspace_bytes) or self.tiling.schedule == "slabs"

    def corners(
        self, tensors: Tensors, tile: Tile, start: int = 0
    ) -> tuple[asc.GlobalTensor, asc.GlobalTensor, asc.GlobalTensor | None]:
        """Return where a tile's operands begin, from `start` of K. Only the first has a bias."""
        a, b, problem = self.problem.a, self.problem.b, self.problem
        left = problem.a_batches[tile.batch] * a.stored_size + a.offset(tile.row, start)
        right = problem.b_batches[tile.batch] * b.stored_size + b.offset(tile.column, start)
        bias = None if tensors.bias is None or start else tensors.bias[tile.column :]
        return tensors.a[left:], tensors.b[right:], bias

    def place(self, tile: Tile, pitch: int) -> int:
        """Return where a tile begins in a result whose rows are `pitch` elements apart."""
        return (tile.batch * self.problem.m + tile.row) * pitch + tile.column


def wait_for_all(flag: int, pipe: asc.PipeID) -> None:
    """Wait until this pipe has finished, in all cores of this kind."""
    asc.cross_core_set_flag(flag, _ALL_OF_A_KIND, pipe)
    asc.cross_core_wait_flag(flag, _ALL_OF_A_KIND, asc.PipeID.PIPE_S)


def tell_block(flag: int, pipe: asc.PipeID) -> None:
    """Tell the block's other kind of core when this pipe has finished."""
    asc.cross_core_set_flag(flag, WITHIN_BLOCK, pipe)


def wait_for_block(flag: int) -> None:
    asc.cross_core_wait_flag(flag, WITHIN_BLOCK, asc.PipeID.PIPE_S)
