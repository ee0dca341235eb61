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
    """An operator's inputs."""
    is_built_in: bool = False

    @property
    def title(self) -> str:
        return f"{self.name}({', '.join(map(str, self.inputs))}) on {self.options.chip.name}"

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
