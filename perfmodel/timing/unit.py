"""What a core needs of a unit: the time of an instruction, given that it may start."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ..hardware.schema import Chip
from ..isa.instructions import Instruction
from ..isa.stream import Row, Wait
from .memory import MemorySystem
from .timeline import BlockTimeline, Figures, Limit


@dataclass(frozen=True, slots=True)
class Fixed:
    """The cost of an instruction that depends on nothing outside its core."""

    cycles: float
    """From its start until its result is there."""
    gap: float = 0.0
    """From then until the pipe starts another; negative if the two overlap."""


Shared = Callable[[float, int, BlockTimeline], Figures]
"""Starts an instruction that uses the memory system, given the time, its address and its block."""


class Unit:
    """One kind of hardware behind a pipe. A launch has one instance of each, for all its cores."""

    limit: ClassVar[Limit]
    """What its time on the critical path is called."""

    def __init__(self, chip: Chip, memory: MemorySystem) -> None:
        self.chip = chip
        self.memory = memory

    def takes(self, instruction: Instruction) -> bool:
        """Return whether an instruction is its own, where a pipe has several units."""
        return True

    def cost(self, row: Row) -> Fixed | Shared:
        """Return the cost of a row's instructions. It is asked once for each row."""
        raise NotImplementedError

    def head_start(self, row: Row, wait: Wait) -> float:
        """Return the cycles by which an instruction may start before one that it waits for ends."""
        return 0.0
