"""One launch from start to end: record its instructions, report what is wrong, and time them."""

from __future__ import annotations

import contextlib
import gc
import math
from collections.abc import Iterator
from dataclasses import replace

from ..errors import HazardError
from ..findings import Finding
from ..hardware.schema import Chip
from ..isa.roster import CUBE
from ..isa.stream import Program
from ..record.session import CubeNeededError
from ..timing.timeline import Timeline
from .device import Device
from .job import Job
from .options import Options
from .recording import Recording, Recordings, require_within_limit
from .simulation import Simulation

_FEW_INSTRUCTIONS = 8000
"""Timing-only runs with fewer are quick enough on the exact engine."""
_FEW_IF_ALL_ARE_RUN = 50_000
"""Where values or hazards take most of the time, a whole trace is worth more."""


def simulate(job: Job, options: Options, device: Device) -> Simulation:
    """Run a job on the engine that suits it, and raise its hazards unless told only to warn."""
    is_bare = options.timing_only and not options.checks_hazards
    fewest = {
        "exact": math.inf,
        "fast": 0,
        "auto": _FEW_INSTRUCTIONS if is_bare else _FEW_IF_ALL_ARE_RUN,
    }[options.engine]
    with collector_paused():
        recording = _recorded(job, options, device)
        # Before the timing, so that a refused launch leaves the device as it was.
        findings = _reported(recording.findings, options)
        samples = recording.program.length >= fewest
        if not samples:
            require_within_limit(recording.program.length, options.max_instructions)
        timeline = device.time(job.name, recording.program, options, samples)
    engine = "exact" if timeline.is_whole and recording.is_proved else "fast"
    simulation = Simulation(job.name, options, timeline, findings, engine, recording.assumed)
    simulation.notes += [*_note_on_sampling(timeline, samples), *recording.notes]
    simulation.notes += _note_on_library_ub(recording.program, options.chip)
    simulation.in_sequence, simulation.held = device.gm.is_lasting, device.held
    return simulation


def _recorded(job: Job, options: Options, device: Device) -> Recording:
    try:
        return Recordings(job, options, device).best(may_sample=options.engine != "exact")
    except CubeNeededError:
        if not job.is_undeclared:
            raise
    return _recorded(replace(job, kind=CUBE, vector_cores=2, is_undeclared=False), options, device)


def retimed(simulation: Simulation, chip: Chip, program: Program | None = None) -> Simulation:
    """Time the same instructions, or others, on a chip that differs only in speed."""
    options = replace(simulation.options, chip=chip)
    program, samples = program or simulation.program, not simulation.timeline.is_whole
    with collector_paused():
        device = Device(options, held=simulation.held)
        timeline = device.time(simulation.name, program, options, samples)
    return replace(simulation, options=options, timeline=timeline)


def _reported(findings: list[Finding], options: Options) -> list[Finding]:
    if options.check == "off":
        return []
    if options.check != "warn" and not all(each.is_warning for each in findings):
        raise HazardError(findings)
    return findings


def _note_on_library_ub(program: Program, chip: Chip) -> list[str]:
    """Say if buffers reach into the top of UB, which a default build keeps for the library."""
    kept = chip.limits["library_ub"].most
    usable = chip.core.ub_bytes - kept
    buffers = (each for block in program.blocks for each in block.buffers) if kept else ()
    if not any(
        each.end > usable and each.memory.space == "UB" and not each.role for each in buffers
    ):
        return []
    return [
        f"The buffers reach beyond {usable} B of UB. A board's build keeps the last {kept} B for "
        "library calls, unless it is given --cce-disable-asc-reserved-ubuf."
    ]


def _note_on_sampling(timeline: Timeline, was_tried: bool) -> Iterator[str]:
    if not timeline.is_whole:
        yield (
            f"The fast engine simulated {timeline.length:,} of {timeline.program.length:,} "
            "instructions. The trace holds only those, back to back; its weight column says how "
            "many each stands for."
        )
    elif was_tried:
        yield "Every instruction was simulated, because no steady stretch was long enough to skip."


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
