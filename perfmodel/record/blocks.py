"""Runs every block of a launch, suspending each at `sync_all` until the others arrive."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
from greenlet import greenlet

from ..errors import Error, HazardError
from ..findings import Finding, describe_site, source_text
from ..isa.instructions import Block
from .recorder import CURRENT, Core, Session
from .sites import raising_site
from .watchdog import watching


def record(session: Session, kernel: Callable[[], object], indexes: Iterable[int]) -> list[Block]:
    """Run `kernel` as each of the blocks in `indexes`, and return their instruction streams."""
    with watching(session):
        return _interleave(session, kernel, indexes)


def _interleave(
    session: Session, kernel: Callable[[], object], indexes: Iterable[int]
) -> list[Block]:
    blocks = []
    waiting: list[tuple[Core, greenlet]] = []
    for index in indexes:
        core = Core(session, index)
        blocks.append(core.block)
        task = greenlet(_run)
        task.switch(core, kernel)
        if not task.dead:
            waiting.append((core, task))
    while waiting:
        _check_barrier(session, [core for core, _ in waiting], blocks)
        for _, task in waiting:
            task.switch()
        waiting = [(core, task) for core, task in waiting if not task.dead]
    return blocks


def suspend() -> None:
    """Hand control to the next block; this returns when all have reached the barrier."""
    scheduler = greenlet.getcurrent().parent
    assert scheduler is not None
    scheduler.switch()


def _run(core: Core, kernel: Callable[[], object]) -> None:
    CURRENT.set(core)  # each greenlet has a context of its own
    try:
        with np.errstate(all="ignore"):
            kernel()
        core.finish()
    except HazardError:
        raise
    except Exception as error:
        raise located(error, "the kernel") from error


def located(error: Exception, culprit: str) -> Error:
    """Restate an exception from a user's code as a refusal that names the line."""
    site = raising_site(error)
    place = f"\n  {describe_site(site)}: {source_text(site)}" if site else ""
    if isinstance(error, Error):
        return type(error)(f"{error}{place}")
    return Error(f"{culprit} raised {type(error).__name__}: {error}{place}")


def _check_barrier(session: Session, arrived: list[Core], blocks: list[Block]) -> None:
    missing = sorted({block.index for block in blocks} - {core.index for core in arrived})
    cores = session.options.chip.core.count
    if missing:
        message = f"cores {_ranges(missing)} never reach the sync_all that the others wait at."
        remedy = "call sync_all on every core, the same number of times, even on idle cores."
    elif session.block_count > cores:
        late = _ranges(list(range(cores, session.block_count)))
        message = f"blocks {late} never reach sync_all: they start only when a core is free."
        remedy = f"launch at most {cores} blocks, one for each core of the chip."
    else:
        return
    sites = (arrived[0].waiting_at,) if arrived[0].waiting_at else ()
    session.findings.add(Finding("deadlock", message, remedy, sites, arrived[0].index, "S"))
    raise HazardError(list(session.findings))


def _ranges(numbers: list[int]) -> str:
    """Write sorted numbers as ``0-3, 7``."""
    members = set(numbers)
    firsts = [number for number in numbers if number - 1 not in members]
    lasts = [number for number in numbers if number + 1 not in members]
    pairs = zip(firsts, lasts, strict=True)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
