"""What the timing model reports. All times are core cycles from the start of the task."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..isa.instructions import Block, Instruction

ISSUE, OWN_PIPE = -1, -2
"""What an instruction waited for last, when that is not another pipe."""


class Transfer(NamedTuple):
    """The memory system's answer to one access."""

    released: float
    """When the pipe may start its next instruction."""
    end: float
    l2_bytes: float
    hbm_read_bytes: float
    hbm_write_bytes: float
    hbm_wait: float
    """Cycles spent queueing for HBM, or on latency that its load added."""
    l2_wait: float
    streaming: float
    """Cycles that the bytes alone need at the port; the remainder is the cost of a copy."""

    @classmethod
    def total(cls, released: float, end: float, parts: list[Transfer]) -> Transfer:
        """Sum the traffic of the accesses that one instruction makes."""
        return cls(
            released, end, *(sum(part[n] for part in parts) for n in range(2, len(cls._fields)))
        )


Step = tuple[Instruction, float, float, float, int, Transfer | None]
"""An instruction, the scalar cycles that issued it, its start, its end, what it waited for
last, and its traffic."""


@dataclass(eq=False)
class BlockTimeline:
    block: Block
    core: int
    start: float
    end: float = 0.0
    steps: list[Step] = field(default_factory=list)


@dataclass(eq=False)
class Timeline:
    blocks: list[BlockTimeline]
    cycles: float
    skipped_cycles: float = 0.0
    """The part of `cycles` that iterations left out by the fast engine would have taken."""
