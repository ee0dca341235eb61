"""One launch from start to end: choose an engine, record the instructions, check and time them."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator
from dataclasses import replace

from ..check.checker import Checker
from ..errors import HazardError
from ..isa.instructions import Program
from ..record.blocks import record
from ..record.recorder import InstructionLimitError
from ..sample.engine import estimate_instructions, run_fast
from ..sample.survey import NotApplicable
from ..timing.engine import run_timing
from .job import Job, Simulation
from .options import Options

_SMALL_BYTES = 1 << 22
"""Runs on less data than this start without an estimate of their size."""
_FEW_INSTRUCTIONS = 8000
"""Runs with fewer are quick enough on the exact engine."""


def simulate(job: Job, options: Options) -> Simulation:
    """Run a job on the engine that suits it, and raise its hazards unless told only to warn."""
    options = replace(options, auto_sync=options.auto_sync and job.auto_sync)
    with _collector_paused():
        simulation = _on_best_engine(job, options)
    if options.check == "off":
        simulation.findings = []
    elif options.check != "warn" and not all(each.is_warning for each in simulation.findings):
        raise HazardError(simulation.findings)
    return simulation


def _on_best_engine(job: Job, options: Options) -> Simulation:
    is_small = sum(buffer.end - buffer.start for buffer in job.arguments) < _SMALL_BYTES
    estimated = functools.cache(lambda: 0 if is_small else estimate_instructions(job, options))
    may_skip = options.engine == "auto" and options.timing_only and not options.checks_hazards
    obstacle = None
    if options.engine == "fast" or (may_skip and _is_many(estimated())):
        try:
            return run_fast(job, options)
        except NotApplicable as reason:
            obstacle = str(reason)
    _require_within_limit(estimated(), options.max_instructions, obstacle)
    simulation = _exact(job, options)
    if obstacle:
        simulation.notes.append(f"The exact engine ran, because {obstacle}.")
    return simulation


def _require_within_limit(estimate: float | None, limit: int, obstacle: str | None) -> None:
    """Refuse a run too long for the exact engine. `obstacle` is why the fast one cannot take it."""
    if estimate is None or estimate <= limit:
        return
    engines = (
        f"The exact engine is needed, because {obstacle}."
        if obstacle
        else "Timing-only runs on the fast engine have no such limit."
    )
    raise InstructionLimitError(
        f"this run has about {estimate:,.0f} instructions, and the limit is {limit:,}. {engines} "
        "Use a larger tile or a smaller shape, or raise max_instructions (--max-instructions); "
        "a million take about 1 GB."
    )


def _is_many(instructions: float | None) -> bool:
    return instructions is None or instructions >= _FEW_INSTRUCTIONS


def _exact(job: Job, options: Options) -> Simulation:
    session = job.session(options)
    checker = Checker(options, session.findings) if options.checks_hazards else None
    session.observer = checker
    blocks = record(session, job.run, range(job.block_count))
    program = Program(blocks, job.arguments, job.block_count, job.processor)
    if checker:
        checker.finish(program)
    timeline = run_timing(program, options)
    findings = list(session.findings)
    return Simulation(job.name, options, program, timeline, findings, "exact", session.assumed)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep the garbage collector from walking a growing stream that holds no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
