"""The flags that the compiler puts between the program and the other pipes."""

from __future__ import annotations

from ..hardware.kinds import PROGRAM
from ..isa.regions import Region
from .ordering import Signal
from .recorder import Recorder


def await_other_pipes(recorder: Recorder, region: Region, *, writing: bool) -> None:
    """Before a scalar access, make the program wait for the instructions that it depends on."""
    if not recorder.session.auto_sync or not recorder.kind.has_auto_flags:
        return

    memory, low, high = region.buffer.memory, region.low, region.high
    if writing and memory.is_global:
        return  # the compiler inserts nothing for GlobalTensor.set_value
    is_untouched = memory.is_global and memory not in recorder.session.rows.written
    if is_untouched and not recorder.ordering.blocked:
        return  # a read of an input, which is the usual case

    def depends(writes: tuple[Region, ...], reads: tuple[Region, ...]) -> bool:
        for other in writes + reads if writing else writes:
            if other.low < high and low < other.high and region.overlap(other):
                return True
        return False

    ordering = recorder.ordering
    while any(depends(*held) for each in ordering.blocked.values() for held in each.held):
        recorder.stall()
    known = ordering.clocks[PROGRAM]
    waiting = {pipe for pipe in range(1, len(known)) if ordering.issued[pipe] > known[pipe]}
    signals = []
    # Older ones have long finished, and the checker assumes these flags in any case.
    for work, number, after, heard in reversed(recorder.recent):
        if not waiting:
            break
        pipe = work.pipe
        if pipe not in waiting:
            continue
        if number <= known[pipe]:
            waiting.remove(pipe)
        elif depends(work.writes, work.reads):
            signal = Signal(f"scalar access to {region.buffer.name}", "data")
            signal.clock, signal.heard = list(after), heard
            signal.clock[pipe] = number
            signals.append(signal)
            waiting.remove(pipe)
    for signal in signals:
        recorder.wait_in_program(signal)
