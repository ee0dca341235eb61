"""What a launch leaves behind: its distinct rows, and for each block their order and addresses.

A tiled loop issues the same few instructions again and again, on other addresses in GM. So an
instruction is kept as a row and an address, and whatever follows from the row alone, such as its
cost, is worked out once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .instructions import Instruction
from .regions import Buffer, Region


class Wait(NamedTuple):
    """An instruction that must finish first: the last on `pipe` so far, or `lag` before that."""

    pipe: int
    lag: int
    name: str
    """The flag, queue or barrier that says so."""
    reason: str
    """What the waiting pipe lacks: ``data``, a ``buffer`` or a ``barrier``."""


@dataclass(eq=False, slots=True)
class Row:
    """Instructions that differ only in where they lie in GM, and in the values of their scalars."""

    first: Instruction
    """The first of them, without its scalars."""
    address: int
    """Where that one's first region in GM starts. Any others move with it."""
    flag_calls: int
    """Flag, mutex and barrier calls that the program made since the previous instruction."""
    queue_calls: int
    """Likewise for TQue calls."""
    waits: tuple[Wait, ...]
    """What its pipe has come to wait for since its previous instruction."""
    issue_waits: tuple[tuple[int, int], ...]
    """The pipe and the lag of what the program itself waited for, before it issued this."""
    weight: float

    def moved(self, region: Region, address: int) -> Region:
        """Return one of the regions of `first`, as the instruction at `address` has it."""
        return region.shifted(address - self.address) if region.buffer.memory.is_global else region


@dataclass(eq=False)
class Block:
    """What one launched block asks of the core that runs it."""

    index: int
    kind: str
    """The chip's name for that kind of core."""
    buffers: list[Buffer]
    """The layout of its local spaces."""
    rows: list[Row] = field(default_factory=list)
    addresses: list[int] = field(default_factory=list)
    stands_for: float = 1
    """How many alike blocks it represents."""

    def __iter__(self) -> Iterator[tuple[Row, int]]:
        return zip(self.rows, self.addresses, strict=True)


@dataclass(eq=False)
class Program:
    """Everything that one launch does."""

    blocks: list[Block]
    rows: list[Row]
    arguments: list[Buffer]
    block_count: int
    """Blocks launched, which exceeds ``len(blocks)`` when some stand in for others."""

    def buffers_read(self) -> list[Buffer]:
        read = {region.buffer for row in self.rows for region in row.first.reads}
        return [buffer for buffer in self.arguments if buffer in read]

    def buffers_written(self) -> list[Buffer]:
        written = {region.buffer for row in self.rows for region in row.first.writes}
        return [buffer for buffer in self.arguments if buffer in written]
