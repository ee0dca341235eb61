"""The fast engine: the timing model, given fewer blocks and a shorter stretch of time."""

from __future__ import annotations

from dataclasses import replace

from ..hardware.schema import Chip
from ..isa.stream import Program
from ..timing.cache import Cache
from ..timing.engine import Engine
from ..timing.timeline import Timeline
from .reuse import Streamed, streamed
from .skipping import Skipper
from .stand_ins import stand_ins


def time_sampled(
    program: Program,
    chip: Chip,
    cache: Cache,
    code_fetch: float | None,
    keeps_contents: bool,
    most_instructions: int,
) -> Timeline:
    """Time a program approximately. If it `keeps_contents`, L2 ends as on the exact engine."""
    passing: Streamed = {}
    few = None
    if not keeps_contents:
        allocations = {buffer.memory.allocation for buffer in program.arguments}
        resident = set(filter(cache.holds_any_of, allocations))
        found = streamed(program, chip.l2.sector_bytes)
        passing = {each: found[each] for each in found.keys() - resident}
        few = None if resident else stand_ins(program, chip, passing)
    if few is None:
        engine = Engine(program, chip, cache, code_fetch, is_watched=True)
        return Skipper(engine, passing, most_instructions).run()
    smaller = Cache(few.chip.l2, cache.is_busy)
    engine = Engine(few.program, few.chip, smaller, code_fetch, is_watched=True)
    timeline = Skipper(engine, passing, most_instructions).run()
    for block in timeline.blocks:
        block.stands_for = few.each
    return replace(timeline, program=program, chip=chip, cores_each=few.each)
