"""Runs every block of a launch, each for as long as it can before it needs the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn

import numpy as np
from greenlet import greenlet

from ..errors import HazardError
from ..findings import Finding
from ..isa.stream import Block
from .recorder import CURRENT, Awaited, Recorder
from .session import Session
from .sites import located

Start = Callable[[Session, int], Recorder]
"""Makes the recorder of a block, which a front end extends with the state of its language."""


def record(
    session: Session, start: Start, kernel: Callable[[], object], indexes: Iterable[int]
) -> list[Block]:
    """Run `kernel` as each of the blocks in `indexes`, and return their streams."""
    blocks = []
    # A kernel is plain Python and never yields, so one that has to wait is parked in a greenlet.
    suspended: dict[Recorder, greenlet] = {}
    for index in indexes:
        recorder, task = start(session, index), greenlet(_run)
        blocks.append(recorder.block)
        task.switch(recorder, kernel)
        if not task.dead:
            suspended[recorder] = task
    while suspended:
        for recorder in _able_to_go_on(session, list(suspended)):
            suspended[recorder].switch()
            if suspended[recorder].dead:
                del suspended[recorder]
    return blocks


def _run(recorder: Recorder, kernel: Callable[[], object]) -> None:
    CURRENT.set(recorder)  # each greenlet has a context of its own
    try:
        with np.errstate(all="ignore"):
            kernel()
        recorder.finish()
    except HazardError:
        raise
    except Exception as error:
        raise located(error, "the kernel", recorder.site) from error


def _able_to_go_on(session: Session, suspended: list[Recorder]) -> list[Recorder]:
    ready = []
    for recorder in suspended:
        if arrived := [each for each in recorder.awaited if not each.shared.missing]:
            _require_resident(session, recorder, arrived[0])
            ready.append(recorder)
    ready = ready or [recorder for recorder in suspended if recorder.can_run_ahead]
    if not ready:
        awaited = suspended[0].awaited[0]
        channel, missing = awaited.shared.channel, _ranges(sorted(awaited.shared.missing))
        _deadlock(suspended[0], awaited, f"cores {missing} never {channel.act}.", channel.remedy)
    return ready


def _require_resident(session: Session, recorder: Recorder, awaited: Awaited) -> None:
    """Blocks can wait for each other only if they all have a core at once."""
    group, cores = awaited.shared.group, session.kind.count
    if len(group) > cores:
        _deadlock(
            recorder,
            awaited,
            f"blocks {_ranges(list(group[cores:]))} never reach {awaited.shared.channel.name}: "
            "they start only when a core is free.",
            f"launch at most {cores} blocks, one for each core of the chip.",
        )


def _deadlock(recorder: Recorder, awaited: Awaited, message: str, remedy: str) -> NoReturn:
    findings, pipe = recorder.session.findings, recorder.kind.pipes[awaited.pipe].name
    findings.add(Finding("deadlock", message, remedy, (awaited.site,), recorder.index, pipe))
    raise HazardError(list(findings))


def _ranges(numbers: list[int]) -> str:
    """Write sorted numbers as ``0-3, 7``."""
    members = set(numbers)
    firsts = [number for number in numbers if number - 1 not in members]
    lasts = [number for number in numbers if number + 1 not in members]
    pairs = zip(firsts, lasts, strict=True)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
