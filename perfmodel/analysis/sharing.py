"""Dividing the critical path among instructions, so that no copy pays for its neighbours.

The path enters a run of copies at the last one, which thus has the latency of them all. But one
wait covered them all, so they share its time by what each costs: how long it holds its pipe.
"""

from __future__ import annotations

import functools
from collections import defaultdict

from ..hardware.kinds import PROGRAM
from ..isa.stream import Row
from ..timing.timeline import BlockTimeline, Timed
from .critical import ISSUE, Stretch

Copies = tuple[Timed, ...]


def cycles_by_row(path: list[Stretch]) -> dict[Row, float]:
    batches_of = functools.cache(_batches)
    cycles: dict[Row, float] = defaultdict(float)
    entered: dict[Timed, tuple[Copies, list[tuple[Timed, float]]]] = {}
    for each in path:
        if not (each.block and each.step):
            continue
        batch = batches_of(each.block).get(each.step) if each.limit != ISSUE else None
        if batch:
            entered.setdefault(batch[-1], (batch, []))[1].append((each.step, each.cycles))
        else:
            cycles[each.step.row] += each.cycles
    for batch, spent in entered.values():
        # A copy that had landed before the path reached its batch, or came after, delayed nothing.
        since = min(step.start for step, _ in spent)
        until = max(step.start for step, _ in spent)
        costs = {x: _cost(x) for x in batch if x.end >= since and x.start <= until}
        each_cycle = sum(own for _, own in spent) / (sum(costs.values()) or 1)
        for copy, cost in costs.items():
            cycles[copy.row] += cost * each_cycle
    return cycles


def _cost(copy: Timed) -> float:
    assert copy.transfer is not None
    return (copy.transfer.released - copy.start) * copy.weight


def _batches(block: BlockTimeline) -> dict[Timed, Copies]:
    """Return, for each copy, those of its pipe that the same wait is the first to cover."""
    issued: dict[int, list[Timed]] = defaultdict(list)
    awaited = set()
    for step in block.in_program_order():
        for pipe, lag in (*(wait[:2] for wait in step.row.waits), *step.row.issue_waits):
            if lag < len(issued[pipe]):
                awaited.add(issued[pipe][-1 - lag])
        issued[step.row.first.pipe].append(step)
    batches: dict[Timed, Copies] = {}
    for steps in (steps for pipe, steps in issued.items() if pipe != PROGRAM):
        copies = []
        for step in steps:
            if step.transfer and step.transfer.port_busy:
                copies.append(step)
            if step in awaited or step is steps[-1]:
                batches |= dict.fromkeys(copies, tuple(copies))
                copies = []
    return batches
