"""What one pipe has read, or has written, of one memory."""

from __future__ import annotations

from collections.abc import Callable

from ..isa.regions import Region
from .conflicts import Access
from .intervals import Coverage

_MOST_SEARCHED = 32
"""Where more accesses than this may be unfinished, an index says whether to search them."""


class History:
    """The latest access for each footprint and source line, oldest first."""

    __slots__ = ("_accesses", "_coverage", "high", "low", "newest")

    def __init__(self, region: Region) -> None:
        self._accesses: dict[object, Access] = {}
        self._coverage: Coverage | None = None
        self.low, self.high = region.low, region.high
        self.newest = 0
        """The number of the last instruction in it."""

    def add(self, access: Access) -> None:
        instruction, region, _ = access
        layout = region.axes if region.scatter is None else id(region)
        what = instruction.operation.name, region.dtype.name  # atomics commute only within a type
        key = region.address, region.run, layout, instruction.site, what
        if self._accesses.pop(key, None) is None and self._coverage is not None:
            self._coverage.add(region)
        self._accesses[key] = access
        self.newest = instruction.number
        if region.low < self.low:
            self.low = region.low
        if region.high > self.high:
            self.high = region.high

    def overlaps(self, region: Region, finished: int) -> list[tuple[Access, tuple[int, int]]]:
        """Return the accesses after number `finished` that share bytes with `region`, and those."""
        is_long = min(self.newest - finished, len(self._accesses)) > _MOST_SEARCHED
        if is_long and not self._covered().touches(region):
            return []
        found = []
        low, high = region.low, region.high
        for earlier in reversed(self._accesses.values()):
            if earlier.instruction.number <= finished:
                break
            theirs = earlier.region
            if low < theirs.high and theirs.low < high and (shared := region.overlap(theirs)):
                found.append((earlier, shared))
        return found

    def forget(self, is_over: Callable[[Region], bool]) -> None:
        self._accesses = {
            key: access for key, access in self._accesses.items() if not is_over(access.region)
        }
        self._coverage = None

    def _covered(self) -> Coverage:
        if self._coverage is None:
            self._coverage = Coverage()
            for access in self._accesses.values():
                self._coverage.add(access.region)
        return self._coverage
