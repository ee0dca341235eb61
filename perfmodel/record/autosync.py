"""The flags that the compiler puts between the scalar unit and the other pipes."""

from __future__ import annotations

import itertools

from ..isa.instructions import PIPES, Instruction, Signal
from ..isa.regions import Region
from .recorder import Core


def await_other_pipes(core: Core, region: Region, *, writing: bool) -> None:
    """Before a scalar access, make the program wait for the instructions that it depends on."""
    if not core.options.auto_sync:
        return
    ordering = core.ordering
    for blockage in ordering.blocked.values():
        if any(_depends(region, writing, held) for held in blockage.instructions):
            core.deadlock()
    known = ordering.scalar_clock
    waiting = {pipe for pipe in PIPES[1:] if ordering.issued[pipe] > known[pipe]}
    # Older ones have long finished, and the checker assumes these flags in any case.
    recent = len(PIPES) * core.chip.core.queue_depth if waiting else 0
    for earlier in itertools.islice(reversed(core.block.instructions), recent):
        pipe = earlier.pipe
        if pipe in waiting and earlier.number > known[pipe] and _depends(region, writing, earlier):
            clock = list(earlier.after)
            clock[pipe] = earlier.number
            signal = Signal(f"scalar access to {region.buffer.name}", "data")
            signal.clock = clock[0], clock[1], clock[2], clock[3]
            core.wait_in_program(signal)
            waiting.remove(pipe)


def _depends(region: Region, writing: bool, earlier: Instruction) -> bool:
    touched = earlier.writes + earlier.reads if writing else earlier.writes
    return any(region.overlap(other) for other in touched)
