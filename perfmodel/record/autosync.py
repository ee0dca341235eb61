"""The flags that the compiler puts between the program and the other pipes."""

from __future__ import annotations

from ..hardware.kinds import PROGRAM
from ..isa.regions import Region
from .ordering import Signal
from .recorder import Recorder


def await_other_pipes(recorder: Recorder, region: Region, *, writing: bool) -> None:
    """Before a scalar access, make the program wait for the instructions that it depends on."""
    if not recorder.session.auto_sync:
        return

    def depends(writes: tuple[Region, ...], reads: tuple[Region, ...]) -> bool:
        return any(region.overlap(other) for other in (writes + reads if writing else writes))

    ordering = recorder.ordering
    while any(depends(*held) for each in ordering.blocked.values() for held in each.held):
        recorder.stall()
    known = ordering.clocks[PROGRAM]
    waiting = {pipe for pipe in range(1, len(known)) if ordering.issued[pipe] > known[pipe]}
    signals = []
    # Older ones have long finished, and the checker assumes these flags in any case.
    for earlier in reversed(recorder.recent) if waiting else ():
        pipe = earlier.pipe
        is_open = pipe in waiting and earlier.number > known[pipe]
        if is_open and depends(earlier.writes, earlier.reads):
            signal = Signal(f"scalar access to {region.buffer.name}", "data")
            signal.clock, signal.heard = list(earlier.after), earlier.heard
            signal.clock[pipe] = earlier.number
            signals.append(signal)
            waiting.remove(pipe)
    for signal in signals:
        recorder.wait_in_program(signal)
