"""The kernels: each cube core takes its tiles in turn, and vector cores add any parts of K."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.buffers import global_tensor
from ..common.flags import WITHIN_BLOCK
from .adding import add_parts
from .defaults import Room
from .order import Tile, dealt
from .pipeline import Extent, Pipeline
from .problem import Problem, Tiling

_ALL_CUBES = 0
"""The mode of a flag among all the cube cores."""
_STORED, _ALL_STORED = 0, 1


@dataclass(frozen=True)
class Plan:
    problem: Problem
    tiling: Tiling
    room: Room
    order: str

    @cached_property
    def tiles(self) -> list[Tile]:
        return dealt(self.problem, self.tiling, self.room, self.order)

    @property
    def blocks(self) -> int:
        tiling = self.tiling
        return min(
            self.room.cores, self.problem.tiles(tiling.base_m, tiling.base_n) * tiling.split_k
        )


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
def split_k(*arguments: Any) -> None:
    *inputs, output, workspace, plan = arguments
    problem = plan.problem
    parts = global_tensor(workspace, problem.sum_dtype)
    if asc.ascend_is_aic():
        _multiply(plan, inputs, parts)
        asc.cross_core_set_flag(_STORED, _ALL_CUBES, asc.PipeID.PIPE_FIX)
        asc.cross_core_wait_flag(_STORED, _ALL_CUBES, asc.PipeID.PIPE_S)
        asc.cross_core_set_flag(_ALL_STORED, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
    else:
        asc.cross_core_wait_flag(_ALL_STORED, WITHIN_BLOCK, asc.PipeID.PIPE_S)
        size = problem.batches * problem.m * problem.n
        add_parts(global_tensor(output), parts, plan.tiling.split_k, size, 2 * plan.blocks)
