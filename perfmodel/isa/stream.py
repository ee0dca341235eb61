"""What a launch leaves behind: its distinct rows, and for each block their order and addresses.

A tiled loop issues the same few instructions again and again, on other addresses in GM. So an
instruction is kept as a row and an address, and whatever follows from the row alone, such as its
cost, is worked out once. Iterations that were predicted and not run are kept as a repeat.
"""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .dtypes import Array
from .instructions import Instruction
from .operations import Flow
from .regions import Buffer, Region
from .roster import Roster

_ZERO = bytes(8)
"""The one number behind a column of zeros."""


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

    @property
    def signature(self) -> object:
        """Equal for the same row in two recordings of one launch."""
        first, calls = self.first, (self.flag_calls, self.queue_calls)
        regions = [self.moved(each, 0) for each in first.writes + first.reads]
        places = [(x.buffer.label, x.dtype, x.address, x.run, x.axes) for x in regions]
        what = first.site, first.operation.name, first.count, first.repeats, first.cached
        return what, places, calls, self.waits, self.issue_waits

    def moved(self, region: Region, address: int) -> Region:
        """Return one of the regions of `first`, as the instruction at `address` has it."""
        return region.shifted(address - self.address) if region.buffer.memory.is_global else region


class Part(NamedTuple):
    """Instructions that run `times` times over, each time `strides` further on in GM."""

    rows: tuple[Row, ...]
    addresses: Array
    strides: Array
    times: int

    @classmethod
    def once(cls, rows: tuple[Row, ...], addresses: Array) -> Part:
        return cls(rows, addresses, np.ndarray(len(rows), np.int64, _ZERO, strides=(0,)), 1)

    @property
    def length(self) -> int:
        return len(self.rows) * self.times

    def addresses_at(self, positions: Array) -> Array:
        turns, places = np.divmod(positions, len(self.rows))
        return np.asarray(self.addresses[places] + turns * self.strides[places])

    def rows_between(self, start: int, stop: int) -> tuple[Row, ...]:
        period, first = len(self.rows), start % len(self.rows)
        end = first + stop - start
        if end <= period:
            return self.rows[first:end]
        turns, rest = divmod(end, period)
        return self.rows[first:] + self.rows * (turns - 1) + self.rows[:rest]


def has_signals(rows: Iterable[Row]) -> bool:
    return any(row.first.operation.flow is Flow.SIGNAL for row in set(rows))


class Shape:
    """Equal for blocks whose parts have the same rows, wherever they lie in GM."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self._parts = tuple((part.rows, part.times) for part in parts)
        self._hash = hash(self._parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Shape) or self._parts != other._parts:
            return False
        other._parts = self._parts  # so that the next comparison of the two is one of identity
        return True


@dataclass(eq=False)
class Block:
    """What one launched block asks of a core that runs it: its parts, one after another."""

    index: int
    """That core's, in the roster."""
    kind: str
    """The chip's name for that kind of core."""
    buffers: list[Buffer]
    """The layout of its local spaces."""
    parts: list[Part] = field(default_factory=list)
    has_pipe: bool = False
    """Whether its program makes a TPipe, whose state the core must first set up."""

    @cached_property
    def starts(self) -> list[int]:
        """The position of each part's first instruction, and then the block's length."""
        return list(itertools.accumulate((part.length for part in self.parts), initial=0))

    @cached_property
    def _start_column(self) -> Array:
        return np.array(self.starts)

    @property
    def length(self) -> int:
        return self.starts[-1]

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.parts)

    @property
    def has_signals(self) -> bool:
        return any(has_signals(part.rows) for part in self.parts)

    def between(self, start: int, stop: int) -> Part:
        """Return the instructions from one position up to another, written out."""
        rows: tuple[Row, ...] = ()
        addresses = []
        for number in range(bisect_right(self.starts, start) - 1, len(self.parts)):
            part, offset = self.parts[number], self.starts[number]
            if offset >= stop:
                break
            first, last = max(start - offset, 0), min(stop - offset, part.length)
            rows += part.rows_between(first, last)
            if part.times == 1:
                addresses.append(part.addresses[first:last])
            else:
                addresses.append(part.addresses_at(np.arange(first, last)))
        if len(addresses) == 1:
            return Part.once(rows, addresses[0])
        return Part.once(rows, np.concatenate([np.empty(0, np.int64), *addresses]))

    def addresses_at(self, positions: Array) -> Array:
        numbers = self._start_column.searchsorted(positions, side="right") - 1
        first, last = int(numbers.min(initial=len(self.parts))), int(numbers.max(initial=-1))
        if first == last:
            return self.parts[first].addresses_at(positions - self.starts[first])
        addresses = np.empty(positions.shape, np.int64)
        for number in range(first, last + 1):
            chosen = numbers == number
            offsets = positions[chosen] - self.starts[number]
            addresses[chosen] = self.parts[number].addresses_at(offsets)
        return addresses

    def counts(self) -> Counter[Row]:
        """Return how many instructions each row has."""
        counts: Counter[Row] = Counter()
        for part in self.parts:
            counts.update({row: count * part.times for row, count in Counter(part.rows).items()})
        return counts

    def __iter__(self) -> Iterator[tuple[Row, int]]:
        whole = self.between(0, self.length)
        return zip(whole.rows, whole.addresses.tolist(), strict=True)


@dataclass(eq=False)
class Program:
    """Everything that one launch does."""

    blocks: list[Block]
    rows: list[Row]
    arguments: list[Buffer]
    roster: Roster
    """The cores launched, which are more than `blocks` if only some were recorded."""

    @property
    def block_count(self) -> int:
        return self.roster.blocks

    @property
    def length(self) -> int:
        return sum(block.length for block in self.blocks)

    def buffers_read(self) -> list[Buffer]:
        read = {region.buffer for row in self.rows for region in row.first.reads}
        return [buffer for buffer in self.arguments if buffer in read]

    def buffers_written(self) -> list[Buffer]:
        written = {region.buffer for row in self.rows for region in row.first.writes}
        return [buffer for buffer in self.arguments if buffer in written]
