"""The fast engine: the timing model, given fewer blocks and a shorter stretch of time."""

from __future__ import annotations

from dataclasses import replace

from ..hardware.schema import Chip
from ..isa.stream import Program
from ..timing.bound import least_time_us
from ..timing.cache import Cache
from ..timing.core import Readiness
from ..timing.engine import Engine
from ..timing.timeline import Timeline
from .reuse import Streamed, streamed
from .rounds import time_by_rounds
from .skipping import Skipper
from .stand_ins import ENOUGH_CORES, FEW_CORES, stand_ins

_SATURATED_HBM, _SATURATED_PIPE = 0.95, 0.8
"""While HBM still has gaps, where a few cores' copies happen to fall changes their pace."""


def time_sampled(
    program: Program,
    chip: Chip,
    cache: Cache,
    readiness: Readiness,
    keeps_contents: bool,
    most_instructions: int,
) -> Timeline:
    """Time a program approximately. If it `keeps_contents`, L2 ends as on the exact engine."""
    if by_rounds := time_by_rounds(program, chip, cache, readiness, most_instructions):
        return by_rounds
    passing: Streamed = {}
    if not keeps_contents:
        allocations = {buffer.memory.allocation for buffer in program.arguments}
        resident = set(filter(cache.holds_any_of, allocations))
        found = streamed(program, chip.l2.sector_bytes)
        passing = {each: found[each] for each in found.keys() - resident}
        cache.passing = {each for each, in_place in passing.items() if not in_place}
        for fewest in () if resident else (FEW_CORES, ENOUGH_CORES):
            few = stand_ins(program, chip, passing, fewest)
            if few is None:
                break
            smaller = cache.resized(few.chip.l2)
            smaller.passing = cache.passing
            engine = Engine(few.program, few.chip, smaller, readiness, is_watched=True)
            timeline = Skipper(engine, passing, most_instructions).run()
            if len(few.program.blocks) >= ENOUGH_CORES or _is_saturated(engine, timeline):
                for block in timeline.blocks:
                    block.stands_for = few.each
                return replace(timeline, program=program, chip=chip, cores_each=few.each)
    engine = Engine(program, chip, cache, readiness, is_watched=True)
    return Skipper(engine, passing, most_instructions).run()


def _is_saturated(engine: Engine, timeline: Timeline) -> bool:
    """Whether HBM or one pipe of a core was so busy that little else can have mattered."""
    simulated = max(x.end - x.start for x in timeline.blocks)
    return (
        engine.machine.memory.hbm.busy_cycles > _SATURATED_HBM * simulated
        or least_time_us(timeline.program, timeline.chip) > _SATURATED_PIPE * timeline.time_us
    )
