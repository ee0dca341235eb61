"""In a sweep over GM by address: the earlier accesses of other cores that a new one may race."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from .conflicts import Access

_DONE = attrgetter("done")


class Run(NamedTuple):
    """Contiguous bytes of an access."""

    start: int
    end: int
    block: int
    access: Access
    done: float
    """The number on its pipe by which it has reached GM; infinite for a store left in a cache."""

    def heard_of(self, other: Run) -> int:
        """Return how many instructions of the other's pipe are known to precede this."""
        heard = self.access.instruction.heard
        return 0 if heard is None else int(heard[other.block, other.access.instruction.pipe])


class Rivals:
    """The runs so far of one kind of access, such as one line's stores."""

    def __init__(self) -> None:
        self._furthest: list[Run] = []
        """Without flags nothing is ordered, so two blocks' runs do: one is not the newcomer's."""
        self._by_block: dict[int, list[Run]] = {}
        """With flags, each block's runs in the order in which they are done."""

    def add(self, run: Run, has_flags: bool) -> None:
        if has_flags:
            insort(self._by_block.setdefault(run.block, []), run, key=_DONE)
        else:
            best, *rest = sorted([*self._furthest, run], key=lambda each: -each.end)
            self._furthest = [best, *[each for each in rest if each.block != best.block][:1]]

    def against(self, run: Run) -> Iterator[Run]:
        """Yield runs of other blocks that overlap a new one, and that no signal orders with it."""
        for rival in self._furthest:
            if rival.end > run.start and rival.block != run.block:
                yield rival
        for block, rivals in self._by_block.items():
            if block == run.block or not rivals:
                continue
            # Those that precede the newcomer come first, and those that follow it last. So if
            # any is unordered, the first that does not precede it is.
            position = bisect_right(rivals, run.heard_of(rivals[0]), key=_DONE)
            while position < len(rivals) and rivals[position].end <= run.start:
                del rivals[position]  # the sweep has passed it
            if position < len(rivals) and rivals[position].heard_of(run) < run.done:
                yield rivals[position]
