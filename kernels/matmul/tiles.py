"""The schedules in which both operands pass through L1, and each cube core takes tiles in turn.

Either every tile is split along K, or none; or with stream-K, those of the last round.
"""

from __future__ import annotations

from typing import Any

from perfmodel import asc

from .adding import Adder, Sums, add_parts, portion
from .order import Tile
from .pipeline import Extent, Pipeline
from .plan import ALL_STORED, STORED, Plan, Tensors, tell_block, wait_for_all, wait_for_block

_FIX = asc.PipeID.PIPE_FIX


def _compute(
    pipeline: Pipeline, calls: list[tuple[Any, ...]], shortest: int, is_last: bool
) -> None:
    def compute(
        left: asc.GlobalTensor,
        right: asc.GlobalTensor,
        added: asc.GlobalTensor | None,
        result: asc.GlobalTensor,
        pitch: int,
        extent: Extent,
        turn: int,
    ) -> None:
        pipeline.multiply(left, right, added, extent, turn)
        pipeline.store(result, extent.m, extent.n, pitch)

    asc.call_each(compute, calls, reach=pipeline.reach(shortest), is_last=is_last)


def _operands(
    plan: Plan, tensors: Tensors, tile: Tile, depth: int
) -> tuple[tuple[Any, ...], Extent]:
    start = tile.part * depth
    extent = Extent(tile.m, tile.n, min(depth, plan.problem.k - start))
    return plan.corners(tensors, tile, start), extent


def multiply(plan: Plan, tensors: Tensors) -> None:
    problem, parts = plan.problem, plan.tiling.split_k
    pipeline, depth = Pipeline(problem, plan.tiling, plan.room.chip), problem.part_depth(parts)
    calls, part_size = [], plan.part_size
    for turn, tile in enumerate(plan.tiles[int(asc.get_block_idx()) :: plan.blocks]):
        corners, extent = _operands(plan, tensors, tile, depth)
        result = tensors.sums[tile.part * part_size + plan.place(tile, problem.n) :]
        calls.append((*corners, result, problem.n, extent, turn % 2))
    _compute(pipeline, calls, problem.k - (parts - 1) * depth, is_last=parts == 1)
    pipeline.finish()
    if parts > 1:
        wait_for_all(STORED, _FIX)
        tell_block(ALL_STORED, _FIX)


def add(plan: Plan, tensors: Tensors, pipe: asc.TPipe) -> None:
    wait_for_block(ALL_STORED)
    parts, cores = plan.tiling.split_k, 2 * plan.blocks
    add_parts(pipe, tensors.output, tensors.sums, parts, plan.part_size, cores)


def _parts_of(plan: Plan, block: int) -> list[tuple[int, Tile]]:
    """Return a block's parts of the last round, each with its number in the workspace."""
    last, parts = plan.tiles[-plan.last_round :], range(plan.tiling.split_k)
    return list(enumerate(x._replace(part=part) for x in last for part in parts))[
        block :: plan.blocks
    ]


def multiply_stream_k(plan: Plan, tensors: Tensors) -> None:
    """The parts come before a core's last whole tile, which then hides their addition."""
    problem, tiling, block = plan.problem, plan.tiling, int(asc.get_block_idx())
    pipeline, depth = Pipeline(problem, tiling, plan.room.chip), problem.part_depth(tiling.split_k)
    whole, parts = [], []
    for tile in plan.tiles[: -plan.last_round][block :: plan.blocks]:
        corners, extent = _operands(plan, tensors, tile, problem.k)
        whole.append((*corners, tensors.output[plan.place(tile, problem.n) :], problem.n, extent))
    for number, tile in _parts_of(plan, block):
        corners, extent = _operands(plan, tensors, tile, depth)
        parts.append((*corners, tensors.sums[number * plan.part_size :], tiling.base_n, extent))
    calls = [(*x, turn % 2) for turn, x in enumerate([*whole[:-1], *parts, *whole[-1:]])]
    before, shortest = len(calls) - bool(whole), problem.k - (tiling.split_k - 1) * depth
    _compute(pipeline, calls[:before], shortest, is_last=False)
    tell_block(STORED, _FIX)
    _compute(pipeline, calls[before:], shortest, is_last=True)
    pipeline.finish()


def add_stream_k(plan: Plan, tensors: Tensors, pipe: asc.TPipe) -> None:
    """A tile is added up by the vector cores of the blocks that had its parts."""
    tiling, (block, half) = plan.tiling, divmod(int(asc.get_block_idx()), 2)
    adder, pitch = Adder(pipe, tensors.sums.dtype, tensors.output.dtype), plan.problem.n
    wait_for_block(STORED)
    wait_for_all(ALL_STORED, asc.PipeID.PIPE_MTE3)
    for number, tile in _parts_of(plan, block):
        first = tensors.sums[(number - tile.part) * plan.part_size :]
        sums = Sums(first, tiling.base_n, tiling.split_k, plan.part_size)
        mine = portion(tile.m, tile.n, 2 * tiling.split_k, 2 * tile.part + half)
        adder.add(tensors.output[plan.place(tile, pitch) :], pitch, sums, mine)
