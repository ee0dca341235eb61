"""One launch from start to end: record its instructions, check them, time them."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from dataclasses import replace

from .errors import HazardError
from .isa.instructions import Program
from .options import Options
from .record.launch import record
from .simulation import Job, Simulation
from .timing.engine import run_timing


def simulate(job: Job, options: Options) -> Simulation:
    options = replace(options, auto_sync=options.auto_sync and job.auto_sync)
    with collector_paused():
        simulation = _exact(job, options)
    if options.check == "off":
        simulation.findings = []
    elif options.check != "warn" and not all(each.is_warning for each in simulation.findings):
        raise HazardError(simulation.findings)
    return simulation


def _exact(job: Job, options: Options) -> Simulation:
    session = job.session(options)
    blocks = record(session, job.run, range(job.block_count))
    program = Program(blocks, job.arguments, job.block_count, job.processor)
    timeline = run_timing(program, options.chip, options.l2 == "warm")
    findings = list(session.findings)
    return Simulation(job.name, options, program, timeline, findings, "exact", session.assumed)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Keep the garbage collector from walking a growing stream that holds no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
