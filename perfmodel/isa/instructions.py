"""The one form that every instruction takes, as the values and the checker are shown it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..findings import Site
from .dtypes import Array
from .operations import Operation
from .regions import Region

Clock = Sequence[int]
"""For each pipe of a core, how many of its instructions have finished. It is never changed."""


class Work(NamedTuple):
    """What a call gives a pipe to do, but for its scalars. It can be issued again and again."""

    pipe: int
    operation: Operation
    writes: tuple[Region, ...]
    reads: tuple[Region, ...]
    lanes: int
    """Lanes computed, or bursts copied: an instruction's `count`."""
    repeats: int
    """In the repeat form of a vector call, the steps of each region's outermost loop."""
    cached: bool
    """Whether its GM accesses allocate in L2."""
    form: int
    """The same for work that differs only in its block, and in where it lies in GM."""
    address: int


class Instruction:
    """The fields of some `Work`, with its scalars and its place in the order of the launch.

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
        "row",
        "site",
        "writes",
    )

    def __init__(
        self,
        work: Work,
        operands: tuple[Any, ...],
        site: Site,
        block: int,
        number: int,
        after: Clock,
        heard: Array | None,
        row: object = None,
    ) -> None:
        self.pipe, self.operation, self.writes, self.reads, count, repeats, cached, _, _ = work
        self.count, self.repeats, self.cached = count, repeats, cached
        self.operands = operands
        """The operation's arguments in order: `reads`, with any scalars among them."""
        self.site = site
        self.row = row
        """The same for instructions of any block that differ only in addresses and scalars."""
        self.block = block
        self.number = number
        """Its place in its pipe, from 1: it has finished once a clock reaches this."""
        self.after = after
        """What is certain to have finished on its own core before it starts."""
        self.heard = heard
        """The same for every block, a clock a row, once a signal has come from other cores."""
