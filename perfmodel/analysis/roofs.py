"""The roofs of a run: the least time in which each resource could do the work that it was given.

They come from totals, as if everything overlapped and the cores shared the work evenly. The verdict
follows the order of events instead, so the two are separate evidence of what limits a kernel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..hardware.kinds import PROGRAM
from ..isa.stream import Row
from ..timing.aicpu import AiCpuUnit
from ..timing.cache import Cache
from ..timing.copies import CopyUnit
from ..timing.cube import CubeMoveUnit, CubeUnit
from ..timing.direct import DirectUnit
from ..timing.memory import MemorySystem
from ..timing.plans import Plan, Plans
from ..timing.scalar import ScalarUnit
from ..timing.timeline import Timeline
from ..timing.vector import VectorUnit


class Roof(NamedTuple):
    name: str
    column: str
    """Where a summary has its time."""
    bound: str
    """``memory`` or ``compute``."""


ROOFS = HBM, L2, PORT, MOVES, VECTOR, CUBE, SCALAR, AI_CPU = (
    Roof("HBM", "hbm_roof_us", "memory"),
    Roof("L2", "l2_roof_us", "memory"),
    Roof("copy port", "port_roof_us", "memory"),
    Roof("local move", "move_roof_us", "memory"),
    Roof("vector", "vector_roof_us", "compute"),
    Roof("cube", "cube_roof_us", "compute"),
    Roof("scalar", "scalar_roof_us", "compute"),
    Roof("AI CPU", "aicpu_roof_us", "compute"),
)
TIE = 0.05
"""Roofs that differ by less than this share both bind: the model's error is no smaller."""
_OF_A_UNIT = {
    CopyUnit.limit: PORT,
    CubeMoveUnit.limit: MOVES,
    DirectUnit.limit: MOVES,
    VectorUnit.limit: VECTOR,
    CubeUnit.limit: CUBE,
    ScalarUnit.limit: SCALAR,
    AiCpuUnit.limit: AI_CPU,
}


class _Work(NamedTuple):
    """What the instructions of one row add up to, in cycles, over all the cores of one kind."""

    instructions: float
    issue: float
    port: float
    l2: float
    hbm: float
    unqueued: float
    """Their whole time, but for that spent in the queues of L2 and HBM."""


def roof_times_us(timeline: Timeline) -> dict[Roof, float]:
    """Return the time of each roof. None is longer than the run."""
    chip = timeline.chip
    memory = MemorySystem(chip, Cache(chip.l2))
    # By roof and server: a core's pipes work side by side, and so do L2's reads and writes.
    cycles: dict[tuple[Roof, object], float] = defaultdict(float)
    for kind in timeline.kinds:
        plans, cores = Plans(chip, kind, memory), cores_in_use(timeline, kind.name)
        for row, work in _work_by_row(timeline, kind.name).items():
            plan, roof = plans[row], _OF_A_UNIT.get(timeline.limits[row])
            cycles[SCALAR, (kind, PROGRAM)] += work.issue / cores
            if roof:
                cycles[roof, (kind, plan.pipe)] += _in_its_unit(work, roof, plan) / cores
            # Cores that stand in for others were served by a memory that much slower.
            is_load = any(each.buffer.memory.is_global for each in row.first.reads)
            cycles[L2, is_load] += work.l2 / timeline.cores_each
            cycles[HBM, None] += work.hbm / timeline.cores_each
    longest = {
        roof: max((total for (own, _), total in cycles.items() if own is roof), default=0.0)
        for roof in ROOFS
    }
    # HBM may still be writing when the run ends, and a sampled run's totals are estimates.
    return {roof: min(x, timeline.cycles) / chip.core.clock_mhz for roof, x in longest.items()}


def nearest_roofs(times_us: Mapping[Roof, float]) -> list[Roof]:
    """Return the roof that takes longest, and then those that tie with it."""
    ranked = sorted(times_us, key=lambda roof: -times_us[roof])
    return ranked[:1] + [x for x in ranked[1:] if times_us[x] > (1 - TIE) * times_us[ranked[0]]]


def binding_roof(times_us: Mapping[Roof, float], bound: str) -> Roof:
    """Return the roof that takes longest. Only a tie is settled by the verdict's `bound`."""
    nearest = nearest_roofs(times_us)
    return next((roof for roof in nearest if roof.bound == bound), nearest[0])


def cores_in_use(timeline: Timeline, kind: str) -> int:
    return min(len(timeline.program.roster.of_kind(kind)), timeline.chip.kind(kind).count)


def _in_its_unit(work: _Work, roof: Roof, plan: Plan) -> float:
    if plan.fixed:
        return work.instructions * (plan.fixed.cycles + plan.fixed.gap)
    return work.port if roof is PORT else work.unqueued


def _work_by_row(timeline: Timeline, kind: str) -> dict[Row, _Work]:
    totals: dict[Row, list[float]] = defaultdict(lambda: [0.0] * len(_Work._fields))
    for block in timeline.blocks:
        for step in block.steps if block.kind.name == kind else ():
            own, weight = totals[step.row], step.weight * block.stands_for
            own[0] += weight
            own[1] += weight * step.issue
            if moved := step.transfer:
                own[2] += weight * moved.port_busy
                own[3] += weight * moved.l2_busy
                own[4] += weight * moved.hbm_busy
                own[5] += weight * max(step.busy - moved.hbm_wait - moved.l2_wait, 0)
    return {row: _Work(*own) for row, own in totals.items()}
