"""Survey every block, record a few of them thinly, time those, and restore what was skipped."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Collection
from dataclasses import replace

from ..errors import Error
from ..hardware.schema import Chip
from ..isa.operations import Flow
from ..isa.stream import Block, Program
from ..record.recorder import InstructionLimitError
from ..record.session import Session
from ..sample.loops import Sampler
from ..sample.survey import NotApplicable, Work, choose_stand_ins, require_streaming, volume_of
from ..timing.timeline import Timeline
from .device import Device
from .job import Job
from .options import Options
from .simulation import Simulation

_STAND_INS = 8
_SAMPLES = 32
"""Iterations run in the steady state of the busiest block."""
_MARGIN = 4
_BURST = 2
_MOST_DISTORTION = 0.03
_ESTIMATE_LIMIT = 20_000


def estimate_instructions(job: Job, options: Options) -> float | None:
    """Return about how many instructions a run has, or None if there is no cheap way to tell."""
    options = replace(options, timing_only=True, max_instructions=_ESTIMATE_LIMIT)
    sample = sorted({0, job.block_count // 2, job.block_count - 1})
    try:
        _, blocks = _record(job, options, Sampler(), sample)
    except Error:  # the run proper will report it, if it was not ours
        return None
    counts = [sum(each.weight for each in block.rows) for block in blocks]
    return statistics.median_low(counts) * job.block_count


def run_fast(job: Job, options: Options) -> Simulation:
    """Time a run approximately, or raise `NotApplicable`."""
    _require_plain_launch(job, options)
    try:
        surveyor = Sampler()
        survey, surveyed = _record(job, options, surveyor, range(job.block_count))
        require_streaming(surveyed, options.chip.l2.sector_bytes)
        works = [Work.of(block) for block in surveyed]
        shares = choose_stand_ins(works, _STAND_INS)
        blocks = _record_stand_ins(
            job, options, [surveyed[index] for index in shares], shares, surveyor.longest
        )
    except InstructionLimitError:
        raise
    except Error as error:  # the exact engine reports it in the kernel's own terms
        raise NotApplicable("its loops cannot be followed") from error
    for block in blocks:
        block.stands_for = shares[block.index]
    program = Program(
        blocks,
        [*{row: None for block in blocks for row in block.rows}],
        job.arguments,
        job.block_count,
    )
    timeline = _timed(program, options)
    simulated = sum(len(block.rows) for block in blocks)
    note = (
        f"The fast engine simulated {len(blocks)} of {job.block_count} cores and {simulated:,} of "
        f"{sum(work.instructions for work in works):,.0f} instructions. The trace holds only "
        "those, back to back; its weight column says how many each stands for."
    )
    findings = list(survey.findings)
    return Simulation(job.name, options, timeline, findings, "fast", survey.assumed, [note])


def retimed(simulation: Simulation, chip: Chip) -> Simulation:
    """Time the same instructions, from either engine, on a chip that differs only in speed."""
    options = replace(simulation.options, chip=chip)
    return replace(simulation, options=options, timeline=_timed(simulation.program, options))


def _timed(program: Program, options: Options) -> Timeline:
    timeline = Device(options).time("", program)
    if any(each.weight > 1 for block in program.blocks for each in block.rows):
        timeline.skipped_cycles = _skipped_cycles(timeline)
        timeline.cycles += timeline.skipped_cycles
    return timeline


def _require_plain_launch(job: Job, options: Options) -> None:
    obstacles = {
        "values are computed": not options.timing_only,
        "hazards are checked": options.checks_hazards,
        "L2 starts warm": options.l2 == "warm",
        "it runs on the AI CPU": options.chip.kind(job.kind).dispatch == "threads",
        "its blocks run in waves": job.block_count > options.chip.core.count,
    }
    for reason, applies in obstacles.items():
        if applies:
            raise NotApplicable(reason)


def _record(
    job: Job, options: Options, sampler: Sampler, indexes: Collection[int]
) -> tuple[Session, list[Block]]:
    session = job.session(options)
    session.loops = sampler
    return session, job.record(session, indexes).blocks


def _record_stand_ins(
    job: Job, options: Options, surveyed: list[Block], shares: dict[int, float], steady: int
) -> list[Block]:
    """Record the stand-ins as thinly as leaves them in proportion to each other."""
    if not steady:
        return surveyed
    whole = [Work.of(block).volume for block in surveyed]
    thinning = max(steady / _SAMPLES, 1)
    while True:
        _, blocks = _record(job, options, Sampler(thinning, _MARGIN, _BURST), shares)
        kept = [sum(map(volume_of, block.rows)) for block in blocks]
        distortions = [
            abs(part / max(kept) - full / max(whole))
            for part, full in zip(kept, whole, strict=True)
        ]
        distortion = statistics.fmean(distortions, list(shares.values()))
        if thinning == 1 or distortion <= _MOST_DISTORTION:
            return blocks
        thinning = max(thinning / 4, 1)


def _skipped_cycles(timeline: Timeline) -> float:
    """Stretch every moment by the mean weight of the cores that are at work in it."""
    changes = []
    for block in timeline.blocks:
        now, share = block.start, block.block.stands_for
        steps = sorted(block.steps, key=lambda step: step.issued)
        stretches = itertools.groupby(
            steps,
            lambda each: 0 if each.row.first.operation.flow is Flow.SIGNAL else each.row.weight,
        )
        for weight, instructions in stretches:
            end = max(now, *(each.end for each in instructions))
            if weight:
                changes += [(now, share, share * weight), (end, -share, -share * weight)]
            now = end
    skipped = cores = weights = last = 0.0
    for moment, more_cores, more_weight in sorted(changes):
        if cores > 0.5:
            skipped += (moment - last) * (weights / cores - 1)
        cores, weights, last = cores + more_cores, weights + more_weight, moment
    return max(skipped, 0.0)
