"""Runs every block of a launch, each for as long as it can before it needs the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

import numpy as np
from greenlet import greenlet

from ..errors import Error, HazardError
from ..findings import Finding
from ..isa.roster import Roster
from ..isa.stream import Block
from .crossing import CoreSignal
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
    _check_counters(session)
    return sorted(blocks, key=lambda block: block.index)


def _run(recorder: Recorder, kernel: Callable[[], object]) -> None:
    CURRENT.set(recorder)  # each greenlet has a context of its own
    try:
        with np.errstate(all="ignore"):
            kernel()
        recorder.finish()
    except HazardError:
        raise
    except ZeroDivisionError as error:
        # Python divides its own floats, such as a literal by an index, without asking our types.
        raise Error(
            f"{located(error, 'the kernel', recorder.site)}\n  A board gives inf or NaN for "
            "floats, as asc.number(x, asc.float32) / y does here. For integers, test y first."
        ) from error
    except Exception as error:
        raise located(error, "the kernel", recorder.site) from error


def _able_to_go_on(session: Session, suspended: list[Recorder]) -> list[Recorder]:
    ready = []
    for recorder in suspended:
        if arrived := [each for each in recorder.awaited if not each.shared.missing]:
            _require_resident(session, recorder, arrived[0])
            ready.append(recorder)
        elif recorder.until and recorder.until():
            ready.append(recorder)
    ready = ready or [recorder for recorder in suspended if recorder.has_given_way]
    ready = ready or [recorder for recorder in suspended if recorder.can_run_ahead]
    if not ready:
        _report_cause(session, suspended)
    return ready


def _report_cause(session: Session, suspended: list[Recorder]) -> NoReturn:
    """Blame a wait for cores that have returned, if there is one: the others follow from it."""
    waits = [(recorder, recorder.awaited[0]) for recorder in suspended if recorder.awaited]
    if not waits:
        names = _cores(session.roster, sorted(each.index for each in suspended))
        raise Error(f"{names} wait for work that no other core hands them.")
    running = {recorder.index for recorder in suspended}
    causes = [each for each in waits if each[1].shared.missing - running]
    recorder, awaited = (causes if causes and session.roster.is_mixed else waits)[0]
    channel, missing = awaited.shared.channel, sorted(awaited.shared.missing)
    message = f"{_cores(session.roster, missing)} never {channel.act}."
    _deadlock(recorder, awaited, message, channel.remedy)


def _require_resident(session: Session, recorder: Recorder, awaited: Awaited) -> None:
    """Blocks can wait for each other only if they all have a core at once."""
    roster, group = session.roster, awaited.shared.group
    first, last = roster.seat(group[0]), roster.seat(group[-1])
    room = min(kind.count // len(roster.in_block(0, name)) for name, kind in session.kinds.items())
    if not room:
        raise Error(
            f"a block of this kernel takes {roster.vector_cores} vector cores, and "
            f"{session.chip.name} has {session.chip.core.count}. Raise core.count."
        )
    if last.block - first.block >= room:
        late = _ranges(list(range(first.block + room, last.block + 1)))
        _deadlock(
            recorder,
            awaited,
            f"blocks {late} never reach {awaited.shared.channel.name}: "
            "they start only when a core is free.",
            f"launch at most {room} blocks, one for each "
            f"{'cube core' if roster.is_mixed else 'core'} of the chip.",
        )


def _check_counters(session: Session) -> None:
    """Report signals to the other kind of core that nobody takes, or that may pile up."""
    most = session.chip.limits["cross_core_sets_ahead"].most
    for signal, receivers in session.exchange.crossings():
        name, earlier = signal.channel.name, session.exchange.before(signal, most)
        if idle := [each for each in receivers if each not in signal.waits]:
            message = (
                f"{name} is set, but {_cores(session.roster, idle)} never wait for it, so it "
                "may leak into the next kernel."
            )
            remedy = "wait for it once for each set, after the loop if need be."
            # The vendor's own samples let a vector core that has no work return at once.
            kind = "doubtful" if signal.waits and not earlier else "sync"
        elif earlier and not _is_taken(earlier, signal):
            message = (
                f"nothing keeps {name} from being set more than {most} times ahead of its waits, "
                "which overflows its counter."
            )
            remedy = f"wait for a flag back, at least once in {most} sets."
            kind = "sync"
        else:
            continue
        assert signal.raised_at is not None
        core, site = signal.raised_at
        session.findings.add(Finding(kind, message, remedy, (site,), core))


def _is_taken(earlier: CoreSignal, later: CoreSignal) -> bool:
    """Whether every wait for one signal is sure to be over when another is raised."""
    heard = later.heard
    return heard is None or all(heard[x, pipe] >= n for x, (pipe, n) in earlier.waits.items())


def _deadlock(recorder: Recorder, awaited: Awaited, message: str, remedy: str) -> NoReturn:
    findings, pipe = recorder.session.findings, recorder.kind.pipes[awaited.pipe].name
    findings.add(Finding("deadlock", message, remedy, (awaited.site,), recorder.index, pipe))
    raise HazardError(list(findings))


def _cores(roster: Roster, indexes: Sequence[int]) -> str:
    """Name sorted cores, as ``cores 0-3`` or ``cube cores 1 and vector cores 2-3``."""
    if not roster.is_mixed:
        return f"cores {_ranges(list(indexes))}"
    seats = [roster.seat(index) for index in indexes]
    numbers = {kind: [x.number for x in seats if x.kind == kind] for kind in roster.kinds}
    return " and ".join(f"{kind} cores {_ranges(own)}" for kind, own in numbers.items() if own)


def _ranges(numbers: list[int]) -> str:
    """Write sorted numbers as ``0-3, 7``."""
    members = set(numbers)
    firsts = [number for number in numbers if number - 1 not in members]
    lasts = [number for number in numbers if number + 1 not in members]
    pairs = zip(firsts, lasts, strict=True)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
