"""One launch from start to end: choose an engine, record the instructions, check and time them."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator

from ..check.checker import Checker
from ..check.conflicts import Rules
from ..errors import HazardError
from ..findings import Finding
from ..record.recorder import InstructionLimitError
from ..sample.survey import NotApplicable
from ..values.execute import execute
from .device import Device
from .fast import estimate_instructions, run_fast
from .job import Job
from .options import Options
from .simulation import Simulation

_SMALL_BYTES = 1 << 22
"""Runs on less data than this start without an estimate of their size."""
_FEW_INSTRUCTIONS = 8000
"""Runs with fewer are quick enough on the exact engine."""


def simulate(job: Job, options: Options, device: Device | None = None) -> Simulation:
    """Run a job on the engine that suits it, and raise its hazards unless told only to warn."""
    device = device or Device(options)
    with _collector_paused():
        simulation = _on_best_engine(job, options, device)
    simulation.in_sequence = device.gm.is_lasting
    return simulation


def _on_best_engine(job: Job, options: Options, device: Device) -> Simulation:
    is_small = sum(buffer.end - buffer.start for buffer in job.arguments) < _SMALL_BYTES
    estimated = functools.cache(lambda: 0 if is_small else estimate_instructions(job, options))
    may_skip = options.engine == "auto" and options.timing_only and not options.checks_hazards
    obstacle = None
    if options.engine == "fast" or (may_skip and _is_many(estimated())):
        try:
            if device.gm.is_lasting:
                raise NotApplicable("later launches need the contents of L2")
            simulation = run_fast(job, options)
        except NotApplicable as reason:
            obstacle = str(reason)
        else:
            simulation.findings = _reported(simulation.findings, options)
            return simulation
    _require_within_limit(estimated(), options.max_instructions, obstacle)
    simulation = _exact(job, options, device)
    if obstacle:
        simulation.notes.append(f"The exact engine ran, because {obstacle}.")
    return simulation


def _reported(findings: list[Finding], options: Options) -> list[Finding]:
    if options.check == "off":
        return []
    if options.check != "warn" and not all(each.is_warning for each in findings):
        raise HazardError(findings)
    return findings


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


def _exact(job: Job, options: Options, device: Device) -> Simulation:
    """Record every block, showing each instruction to the checker and the values; then time it."""
    session = job.session(options)
    values = [functools.partial(execute, saturate=options.saturate)] if session.has_values else []
    checker = None
    if options.checks_hazards:
        line_bytes = options.chip.scalar.cache_line_bytes
        rules = Rules(
            session.kind, line_bytes, session.auto_sync, session.has_values, options.saturate
        )
        checker = Checker(rules, session.findings)
        session.on_return = checker.release
    session.readers = [checker.before, *values, checker.after] if checker else values
    program = job.record(session)
    if checker:
        checker.finish(job.arguments)
    # Before the timing, so that a refused launch leaves the device as it was.
    findings = _reported(list(session.findings), options)
    timeline = device.time(job.name, program)
    return Simulation(job.name, options, timeline, findings, "exact", session.assumed)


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
