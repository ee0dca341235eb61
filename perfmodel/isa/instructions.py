"""The one form that every instruction takes, as the values and the checker are shown it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..findings import Site
from .dtypes import Array
from .operations import Operation
from .regions import Region

Clock = Sequence[int]
"""For each pipe of a core, how many of its instructions have finished. It is never changed."""


class Instruction:
    """One call's work on one pipe, with its place in the order of the launch.

    A core's own flags, queues and barriers are not instructions. They are resolved into `after`.
    """

    __slots__ = (
        "after",
        "block",
        "cached",
        "count",
        "heard",
        "number",
        "operands",
        "operation",
        "pipe",
        "reads",
        "repeats",
        "site",
        "writes",
    )

    def __init__(
        self,
        pipe: int,
        operation: Operation,
        writes: tuple[Region, ...],
        reads: tuple[Region, ...],
        operands: tuple[Any, ...],
        count: int,
        repeats: int,
        cached: bool,
        site: Site,
        block: int,
        number: int,
        after: Clock,
        heard: Array | None,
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
        self.site = site
        self.block = block
        self.number = number
        """Its place in its pipe, from 1: it has finished once a clock reaches this."""
        self.after = after
        """What is certain to have finished on its own core before it starts."""
        self.heard = heard
        """The same for every block, a clock a row, once a signal has come from other cores."""
