"""What the timing model reports. All times are core cycles from the start of the task."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.stream import Block, Program, Row, Wait

UNKNOWN = math.inf
"""The start or the end of an instruction, until it has been worked out."""


class Limit(NamedTuple):
    """Something that can set a kernel's time, and the profiler's word for its class."""

    name: str
    bound: str
    """``memory``, ``compute`` or ``latency``."""


class Transfer(NamedTuple):
    """The answer to an instruction whose time depends on the state of the memory system."""

    released: float
    """When the pipe may start its next instruction."""
    end: float
    l2_bytes: float = 0.0
    hbm_read_bytes: float = 0.0
    hbm_write_bytes: float = 0.0
    hbm_wait: float = 0.0
    """Cycles spent queueing for HBM, or on latency that its load added."""
    l2_wait: float = 0.0
    streaming: float = 0.0
    """Cycles that the bytes alone need at the port; the remainder is the cost of a copy."""
    port_busy: float = 0.0
    """Cycles for which it would hold the core's port if it met no queue."""
    l2_busy: float = 0.0
    """Cycles for which L2 serves it, and so nobody else in that direction."""
    hbm_busy: float = 0.0

    @classmethod
    def total(cls, released: float, end: float, parts: list[Transfer]) -> Transfer:
        """Sum the traffic of the accesses that one instruction makes."""
        return cls(
            released, end, *(sum(part[n] for part in parts) for n in range(2, len(cls._fields)))
        )


Figures = tuple[float, ...]
"""A `Transfer`, or only its fields in order. Naming those of every copy takes 4 % of a run."""
PACKED_TRANSFER = struct.Struct(f"{len(Transfer._fields)}d")


class Timed:
    """One instruction's times, and what set them."""

    __slots__ = (
        "address",
        "after",
        "end",
        "held_by",
        "idle_since",
        "issue",
        "issued",
        "packed_transfer",
        "previous",
        "raised_by",
        "row",
        "start",
        "waited_for_flag",
        "waited_to_issue",
        "weight",
    )

    def __init__(
        self,
        row: Row,
        address: int,
        previous: Timed | None,
        held_by: Timed | None,
        waited_to_issue: bool,
        issue: float,
        issued: float,
    ) -> None:
        self.row = row
        self.address = address
        self.previous = previous
        """The instruction before it in the program, on whichever pipe."""
        self.held_by = held_by
        """The instruction whose end the program waited for last, before it issued this."""
        self.waited_to_issue = waited_to_issue
        """Whether the program asked for that wait, rather than finding this pipe's queue full."""
        self.issue = issue
        """The program's cycles for issuing it."""
        self.issued = issued
        self.start = self.end = UNKNOWN
        self.after: Timed | None = None
        """The instruction whose end let it start, on its own pipe or through a flag; or None if
        it started as soon as it was issued."""
        self.raised_by: tuple[BlockTimeline, Timed, float] | None = None
        """For a wait that a signal between cores ended: who raised that last, and when."""
        self.weight = 1.0
        """How many instructions it stands for, if the stream was thinned."""

    waited_for_flag: bool
    """Whether it was a flag that made it wait for `after`."""
    idle_since: float
    """When the instruction before it on its pipe ended."""
    packed_transfer: bytes | None
    """As bytes, which the garbage collector need not walk. That saves 5 % of an exact run."""

    @property
    def transfer(self) -> Transfer | None:
        packed = self.packed_transfer
        return tuple.__new__(Transfer, PACKED_TRANSFER.unpack(packed)) if packed else None

    @property
    def awaited(self) -> Timed | None:
        """The instruction that a flag, queue or barrier made it wait for last, if any did."""
        if self.after:
            return self.after if self.waited_for_flag else None
        # The program itself may have been waiting, as it does at a barrier across all pipes.
        return self.held_by if self.waited_to_issue else None

    @property
    def wait(self) -> Wait | None:
        """That flag, queue or barrier, unless its pipe had already heard of the instruction."""
        pipe = self.awaited.row.first.pipe if self.awaited else None
        return next((each for each in self.row.waits if each.pipe == pipe), None)

    @property
    def busy(self) -> float:
        """The part of its time that no earlier instruction of its pipe covers."""
        return self.end - max(self.start, self.idle_since)


@dataclass(eq=False)
class BlockTimeline:
    block: Block
    kind: CoreKind
    core: int
    """Its number among the cores of its kind."""
    start: float
    end: float = 0.0
    steps: list[Timed] = field(default_factory=list)
    """In order on each pipe, and after whatever they waited for."""
    skipped_cycles: float = 0.0
    """How much longer it would have lasted, had its stream not been thinned."""
    stands_for: float = 1.0
    """How many alike blocks it represents, if some were left out."""

    def in_program_order(self) -> list[Timed]:
        following = {step.previous: step for step in self.steps}
        ordered = [following[None]] if following else []
        while len(ordered) < len(following):
            ordered.append(following[ordered[-1]])
        return ordered


@dataclass(eq=False)
class Timeline:
    program: Program
    chip: Chip
    blocks: list[BlockTimeline]
    limits: dict[Row, Limit]
    """For each row, what its unit's time counts as."""
    cycles: float
    """The launch's time, with any that was cut out."""
    cores_each: float = 1.0
    """How many cores each one here stands for. A block's `stands_for` includes this."""

    @property
    def kinds(self) -> list[CoreKind]:
        """The kinds of core that ran, with any cube cores first."""
        return list(map(self.chip.kind, self.program.roster.kinds))

    @property
    def length(self) -> int:
        """How many instructions were simulated."""
        return sum(len(block.steps) for block in self.blocks)

    @property
    def is_whole(self) -> bool:
        return self.length == self.program.length

    @property
    def time_us(self) -> float:
        return self.cycles / self.chip.core.clock_mhz
