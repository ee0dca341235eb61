"""What comes out of a launch, before any analysis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ..findings import Finding
from ..isa.roster import CUBE
from ..isa.specs import TensorSpec
from ..isa.stream import Program
from ..timing.timeline import Timeline
from .held import Held
from .options import Options

if TYPE_CHECKING:
    from ..analysis.verdict import Verdict


@dataclass(eq=False)
class Simulation:
    """A job's instructions, their times, and what is wrong with them."""

    name: str
    options: Options
    timeline: Timeline
    findings: list[Finding]
    engine: str
    assumed: set[str]
    """What the run used whose cost on this chip is assumed, not measured."""
    notes: list[str] = field(default_factory=list)
    in_sequence: bool = False
    """Whether it found L2 as earlier launches had left it."""
    inputs: Sequence[TensorSpec] = ()
    """An operator's inputs, or the tensors of a bare launch."""
    is_built_in: bool = False
    held: Held | None = None
    """What its device's L2 began with, for timing it again."""

    @property
    def title(self) -> str:
        return f"{self.name}({self.inputs_text}) on {self.options.chip.name}"

    @property
    def inputs_text(self) -> str:
        """Their types and shapes. A C++ program's memory has none, so it is named as it is used."""
        if self.inputs:
            return ", ".join(map(str, self.inputs))
        used = {
            region.buffer: region.dtype
            for row in self.program.rows
            for region in row.first.reads + row.first.writes
        }
        return ", ".join(
            str(TensorSpec(int((each.end - each.start) // used[each].itemsize), used[each]))
            for each in self.program.arguments
            if each in used
        )

    @property
    def hazards(self) -> list[Finding]:
        """The findings that leave the outputs undefined."""
        return [each for each in self.findings if not each.is_warning]

    @cached_property
    def verdict(self) -> Verdict:
        from ..analysis.verdict import Verdict  # with pandas, which a plain run never needs

        return Verdict(self.timeline)

    @property
    def program(self) -> Program:
        return self.timeline.program

    @property
    def has_cube(self) -> bool:
        return self.program.roster.kind == CUBE

    @property
    def time_us(self) -> float:
        return self.timeline.time_us
