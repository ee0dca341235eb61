"""What goes into a simulation and what comes out, before any analysis."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..findings import Finding
from ..isa.instructions import Program
from ..isa.regions import Buffer
from ..record.recorder import Session
from ..timing.timeline import Timeline
from .options import Options


@dataclass(frozen=True)
class Job:
    """A kernel bound to its arguments, ready to run once for each block."""

    name: str
    run: Callable[[], object]
    block_count: int
    arguments: list[Buffer]
    narrow_integers: bool = True
    emulate: bool = False
    auto_sync: bool = True
    processor: str = "aicore"

    def session(self, options: Options) -> Session:
        return Session(
            options, self.block_count, self.narrow_integers, self.emulate, self.processor
        )


@dataclass(eq=False)
class Simulation:
    """A job's instructions, their times, and what is wrong with them."""

    name: str
    options: Options
    program: Program
    timeline: Timeline
    findings: list[Finding]
    engine: str
    assumed: set[str]
    """What the run used whose cost on this chip is assumed, not measured."""
    notes: list[str] = field(default_factory=list)

    @property
    def time_us(self) -> float:
        return self.timeline.cycles / self.options.chip.core.clock_mhz

    def written_buffers(self) -> set[Buffer]:
        return {
            region.buffer
            for block in self.program.blocks
            for instruction in block.instructions
            for region in instruction.writes
        }
