"""The schedules in which a small operand stays in L1 whole, and only the other passes through."""

from __future__ import annotations

from perfmodel import asc
from perfmodel.host import ceil_div

from ..common.shares import share
from .order import Tile
from .pipeline import LONGEST_REACH, Extent, Pipeline, Source
from .plan import Plan, Tensors


def _lines_of(plan: Plan, block: int) -> list[Tile]:
    """Return a core's rows or columns of tiles. Those that share one load lie together."""
    if not (group := plan.tiling.reload_after):
        return plan.tiles[block :: plan.blocks]
    first, count = share(ceil_div(len(plan.tiles), group), plan.blocks, block)
    return plan.tiles[first * group : (first + count) * group]


def multiply(plan: Plan, tensors: Tensors) -> None:
    problem, tiling, holds_b = plan.problem, plan.tiling, bool(plan.tiling.whole)
    pipeline = Pipeline(problem, tiling, plan.room.chip)
    held, passing = (pipeline.b, pipeline.a) if holds_b else (pipeline.a, pipeline.b)
    # A chunk that has all of K serves every tile of its line. Shorter ones come again for each.
    is_one_chunk = problem.k <= passing.steps * tiling.base_k

    def compute(
        to_hold: asc.GlobalTensor | None,
        source: asc.GlobalTensor,
        bias: asc.GlobalTensor | None,
        result: asc.GlobalTensor,
        side: int,
        turn: int,
    ) -> None:
        if to_hold is not None:
            held.load_whole(to_hold)
        slot = turn % len(passing.l1)
        other: Source = slot if is_one_chunk else source
        if is_one_chunk:
            passing.fetch(slot, source, side, problem.k)
            passing.acquire(slot)
        for number, start in enumerate(range(0, held.matrix.side, held.base)):
            own, its_turn = min(held.base, held.matrix.side - start), turn * len(held.l1) + number
            if holds_b:
                added = None if bias is None else bias[start:]
                pipeline.multiply(other, number, added, Extent(side, own, problem.k), its_turn % 2)
                pipeline.store(result[start:], side, own, problem.n)
            else:
                pipeline.multiply(number, other, bias, Extent(own, side, problem.k), its_turn % 2)
                pipeline.store(result[start * problem.n :], own, side, problem.n)
        if is_one_chunk:
            passing.release(slot)

    lines, calls = _lines_of(plan, int(asc.get_block_idx())), []
    for turn, line in enumerate(lines):
        a, b, bias = plan.corners(tensors, line)
        whole, source, side = (b, a, line.m) if holds_b else (a, b, line.n)
        is_loaded = turn % (tiling.reload_after or len(lines)) == 0
        result = tensors.output[plan.place(line, problem.n) :]
        calls.append((whole if is_loaded else None, source, bias, result, side, turn % 2))
    asc.call_each(compute, calls, reach=LONGEST_REACH, is_last=True)
    pipeline.finish()
