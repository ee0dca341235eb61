"""The one form that every instruction takes, and the program that holds them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..findings import Site
from .operations import Operation
from .regions import Buffer, Region

# Pipes are small integers because they index clocks in the innermost loops.
SCALAR, MTE2, VECTOR, MTE3 = PIPES = range(4)
PIPE_NAMES = ("S", "MTE2", "V", "MTE3")

Clock = tuple[int, int, int, int]
"""For each pipe of a core, how many of its instructions have finished."""


class Signal:
    """One raising of a flag, a queue slot or a mutex. `clock` is None until it is raised."""

    __slots__ = ("clock", "name", "reason")

    def __init__(self, name: str, reason: str) -> None:
        self.name = name
        self.reason = reason
        """What a pipe that waits for it lacks: ``data``, ``buffer`` or a ``barrier``."""
        self.clock: Clock | None = None


class Instruction:
    """One step of one pipe.

    Flags, queues and barriers are not instructions. They are resolved into `after`, which
    both the hazard checker and the timing model read, and `signals`, which names them.
    """

    __slots__ = (
        "after",
        "cached",
        "count",
        "flag_calls",
        "indexed_axes",
        "issue_after",
        "number",
        "operands",
        "operation",
        "pipe",
        "queue_calls",
        "reads",
        "repeats",
        "signals",
        "site",
        "weight",
        "writes",
    )

    after: Clock
    """What is certain to have finished before this starts."""
    issue_after: Clock
    """The part of that which the scalar unit waited for before it issued this."""
    signals: tuple[Signal, ...]
    """The signals that its pipe has waited for since its previous instruction."""
    number: int
    """Its place in its pipe, from 1: it has finished once a clock reaches this."""
    site: Site
    flag_calls: int
    """Flag, mutex and barrier calls that the scalar unit made since the previous instruction."""
    queue_calls: int
    """Likewise for TQue calls."""
    indexed_axes: int
    """On the AI CPU only: the axes of index arithmetic that each element costs."""
    weight: float
    """How many instructions this one stands for, where iterations of a loop were skipped."""

    def __init__(
        self,
        pipe: int,
        operation: Operation,
        writes: tuple[Region, ...],
        reads: tuple[Region, ...],
        operands: tuple[Any, ...],
        count: int = 0,
        repeats: int = 0,
        cached: bool = True,
    ) -> None:
        self.pipe = pipe
        self.operation = operation
        self.writes = writes
        self.reads = reads
        self.operands = operands
        """The operation's arguments in order: `reads`, with any scalars among them."""
        self.count = count
        """Lanes computed, or bursts copied."""
        self.repeats = repeats
        """In the repeat form of a vector call, the steps of each region's outermost loop."""
        self.cached = cached
        """Whether its GM accesses allocate in L2."""


@dataclass(eq=False)
class Block:
    """What one launched block asks of the core that runs it."""

    index: int
    instructions: list[Instruction] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    """Its UB layout."""
    stands_for: float = 1
    """How many alike blocks it represents."""


@dataclass(eq=False)
class Program:
    """Everything that one launch does."""

    blocks: list[Block]
    arguments: list[Buffer]
    block_count: int
    """Blocks launched, which exceeds ``len(blocks)`` when some stand in for others."""
    processor: str = "aicore"
