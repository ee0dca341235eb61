"""The kernels: each cube core takes its tiles in turn.

Vector cores may first convert an operand to NZ, and afterwards add the parts of K.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.buffers import global_tensor
from ..common.flags import WITHIN_BLOCK
from .adding import add_parts
from .converting import Converter
from .defaults import Room
from .order import Tile, dealt
from .pipeline import Extent, Pipeline
from .problem import SUM_BYTES, Matrix, Problem, Tiling

_ALL_OF_A_KIND = 0
"""The mode of a flag among all the cube cores, or all the vector cores."""
_STORED, _ALL_STORED, _CONVERTED, _ALL_CONVERTED = range(4)
_LINE_BYTES = 512


class Conversion(NamedTuple):
    """An input that the vector cores rewrite in NZ: so many matrices, as they are given."""

    input: int
    matrix: Matrix
    matrices: int

    @property
    def nbytes(self) -> int:
        each = self.matrix._replace(is_nz=True).stored_size * self.matrix.dtype.itemsize
        return round_up(self.matrices * each, _LINE_BYTES)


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
    def blocks(self) -> int:
        tiling = self.tiling
        tasks = self.problem.tiles(tiling.base_m, tiling.base_n) * tiling.split_k
        return self.room.cores if self.conversions else min(self.room.cores, tasks)

    @property
    def workspace_bytes(self) -> int:
        problem, parts = self.problem, self.tiling.split_k
        sums = parts * problem.batches * problem.m * problem.n if parts > 1 else 0
        return sum(each.nbytes for each in self.conversions) + sums * SUM_BYTES


def part_depth(problem: Problem, parts: int) -> int:
    """Return how much of K each part but the last has."""
    return round_up(ceil_div(problem.k, parts), problem.k_grain)


def _multiply(plan: Plan, inputs: list[asc.GlobalAddress], output: asc.GlobalTensor) -> None:
    problem, pipeline = plan.problem, Pipeline(plan.problem, plan.tiling, plan.room.chip)
    a, b, *bias = map(global_tensor, inputs)
    depth = part_depth(problem, plan.tiling.split_k)

    def compute(
        left: asc.GlobalTensor,
        right: asc.GlobalTensor,
        added: asc.GlobalTensor | None,
        result: asc.GlobalTensor,
        extent: Extent,
        turn: int,
    ) -> None:
        pipeline.multiply(left, right, added, extent, turn)
        pipeline.store(result, extent.m, extent.n, problem.n)

    def arguments(turn: int, tile: Tile) -> tuple[Any, ...]:
        start = tile.part * depth
        left = problem.a_batches[tile.batch] * problem.a.stored_size
        right = problem.b_batches[tile.batch] * problem.b.stored_size
        row = (tile.part * problem.batches + tile.batch) * problem.m + tile.row
        return (
            a[left + problem.a.offset(tile.row, start) :],
            b[right + problem.b.offset(tile.column, start) :],
            bias[0][tile.column :] if bias and tile.part == 0 else None,
            output[row * problem.n + tile.column :],
            Extent(tile.m, tile.n, min(depth, problem.k - start)),
            turn % 2,
        )

    mine = plan.tiles[int(asc.get_block_idx()) :: plan.blocks]
    shortest = problem.k - (plan.tiling.split_k - 1) * depth
    calls = [arguments(*each) for each in enumerate(mine)]
    asc.call_each(compute, calls, reach=pipeline.reach(shortest), is_last=plan.tiling.split_k == 1)
    pipeline.finish()


@asc.jit(index_bits=64, kernel_type=asc.KernelType.AIC_ONLY)
def whole_k(*arguments: Any) -> None:
    *inputs, output, plan = arguments
    _multiply(plan, inputs, global_tensor(output))


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def mixed(*arguments: Any) -> None:
    """The workspace holds the converted operands, and then the parts of the sums."""
    *inputs, output, workspace, plan = arguments
    problem, is_split, sources = plan.problem, plan.tiling.split_k > 1, list(inputs)
    for each in plan.conversions:
        inputs[each.input] = workspace.reinterpret_cast(each.matrix.dtype)
        workspace += each.nbytes
    sums = global_tensor(workspace, problem.sum_dtype) if is_split else global_tensor(output)
    if asc.ascend_is_aic():
        if plan.conversions:
            asc.cross_core_wait_flag(_ALL_CONVERTED, WITHIN_BLOCK, asc.PipeID.PIPE_S)
        _multiply(plan, inputs, sums)
        if is_split:
            _tell_when_all_have(_STORED, _ALL_STORED, asc.PipeID.PIPE_FIX)
        return
    pipe, cores = asc.TPipe(), 2 * plan.blocks
    if plan.conversions:
        converter = Converter(pipe)
        for index, matrix, count in plan.conversions:
            converter.convert(inputs[index], sources[index], matrix, count, cores)
        _tell_when_all_have(_CONVERTED, _ALL_CONVERTED, asc.PipeID.PIPE_MTE3)
    if is_split:
        asc.cross_core_wait_flag(_ALL_STORED, WITHIN_BLOCK, asc.PipeID.PIPE_S)
        if plan.conversions:
            pipe.reset()  # the barrier is behind all of its stores, so UB is free
        size = problem.batches * problem.m * problem.n
        add_parts(pipe, global_tensor(output), sums, plan.tiling.split_k, size, cores)


def _tell_when_all_have(own: int, all_have: int, pipe: asc.PipeID) -> None:
    """Wait for the stores of all cores of this kind, and then tell the block's other kind."""
    asc.cross_core_set_flag(own, _ALL_OF_A_KIND, pipe)
    asc.cross_core_wait_flag(own, _ALL_OF_A_KIND, asc.PipeID.PIPE_S)
    asc.cross_core_set_flag(all_have, WITHIN_BLOCK, pipe)
