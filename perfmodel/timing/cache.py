"""L2's contents: a write-back cache that evicts the address ranges it has held longest.

What has been written again meanwhile gets a second chance, so a workspace in constant use stays.
A load renews nothing: that would slow every hit, and moved no published row that was tried.
"""

from __future__ import annotations

import contextlib
import mmap
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ..digits import size
from ..errors import Error
from ..hardware.schema import L2
from ..isa.dtypes import Array
from ..isa.regions import Allocation, Buffer, Region

_ABSENT, _CLEAN, _DIRTY, _PAID = 0, 1, 2, 3
"""A sector is `_PAID` if it was written into a busy L2, and so owes no write-back."""
_REWRITTEN = 4
"""Added to the state of a sector that has been written twice in its turn."""
_ALL_CLEAN = bytes([_CLEAN])
_MOST_REMEMBERED_RUNS = 4096
_WARM_RANGE_BYTES = 1 << 17


class _Sectors:
    """The state of every sector of one allocation, a byte each.

    An anonymous map takes memory only where it is touched, so a huge tensor costs nothing.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        try:
            self.states = mmap.mmap(-1, count + 1)
        except OSError:
            raise Error(
                f"following a tensor through L2 takes {size(count)} of address space, which this "
                "process cannot get. Use a smaller shape."
            ) from None
        self.array = np.frombuffer(self.states, np.uint8)


class Cache:
    def __init__(self, figures: L2, is_busy: bool = False) -> None:
        """It starts empty or, if it `is_busy`, full of the results of other kernels."""
        self.is_busy = is_busy
        written = _PAID if is_busy else _DIRTY
        self._after_store = bytes(
            written + _REWRITTEN * (state % _REWRITTEN == written) for state in range(256)
        )
        self._sector = figures.sector_bytes
        self.capacity = figures.bytes * figures.usable_fraction
        self._room = self.capacity
        self.passing: Collection[Allocation] = ()
        """Tensors known to miss everywhere and never to be asked for again, so not followed."""
        self._memories: dict[Allocation, _Sectors] = {}
        self._ranges: deque[tuple[_Sectors | None, Any, float]] = deque()
        """Oldest first: sectors and their bytes. Bytes with no address have their dirty share."""
        self._patterns: dict[object, Array] = {}
        self._leaving = 0.0
        self._leaving_dirty_share = 0.0
        self._undo: list[tuple[_Sectors, Any, Any]] | None = None
        """During a trial: sectors that have changed, and what they were."""

    def resized(self, figures: L2) -> Cache:
        """Return an L2 of another size that starts as this one did, without any tensor."""
        return Cache(figures, self.is_busy)

    def warm(self, buffers: list[Buffer]) -> None:
        """Make the buffers resident and clean, in order, as far as they fit."""
        for buffer in buffers:
            sectors, step = (
                self._sectors_of(buffer.memory.allocation),
                _WARM_RANGE_BYTES // self._sector or 1,
            )
            last = -(-buffer.end // self._sector)
            for first in range(buffer.start // self._sector, last, step):
                count = min(step, last - first, int(self._room // self._sector))
                if count <= 0:
                    return
                if sectors.states[first] == _ABSENT:
                    sectors.array[first : first + count] = _CLEAN
                    self._admit(sectors, slice(first, first + count), count * self._sector)

    def dirty_bytes(self) -> int:
        """Return how much is still to be written back."""
        states = (each.array % _REWRITTEN for each in self._memories.values())
        return int(sum(np.count_nonzero(each == _DIRTY) for each in states)) * self._sector

    def access(
        self, region: Region, shift: int, allocate: bool, writing: bool
    ) -> tuple[int, int, float]:
        """Return the bytes touched, the bytes missing, and the dirty bytes evicted."""
        # In a busy L2 each byte written pushes out a result, which pays for its own write-back.
        # Writing it again while it is there is free.
        pays = writing and self.is_busy
        size, allocation = self._sector, region.buffer.memory.allocation
        first, last = (region.low + shift) // size, -(-(region.high + shift) // size)
        if allocation in self.passing and region.run == region.nbytes:
            nbytes = (last - first) * size
            evicted = self._admit(None, float(writing and not pays), nbytes) if allocate else 0.0
            return nbytes, nbytes, nbytes if pays else evicted
        sectors = self._memories.get(allocation) or self._sectors_of(allocation)
        if region.run == region.nbytes and first >= 0 and first < last and last <= sectors.count:
            # The usual cases, without NumPy: all of one run is missing, or none, or one stretch.
            stretch, count = slice(first, last), last - first
            states = sectors.states[stretch]
            absent, missing = stretch, states.count(_ABSENT)
            if missing and missing < count:
                absent = slice(first + states.find(_ABSENT), first + states.rfind(_ABSENT) + 1)
            if absent is stretch or absent.stop - absent.start == missing:
                if not allocate or not (missing or writing):
                    return count * size, missing * size, count * size if pays else 0.0
                if self._undo is not None:
                    self._undo.append((sectors, stretch, states))
                if writing:
                    sectors.states[stretch] = states.translate(self._after_store)
                else:
                    sectors.states[absent] = _ALL_CLEAN * missing
                missing *= size
                evicted = self._admit(sectors, absent, missing) if missing else 0.0
                return count * size, missing, _unpaid(states) * size if pays else evicted
        touched = self._touched(region, shift)
        inside = touched
        if first < 0 or last > sectors.count:
            inside = touched[(touched >= 0) & (touched < sectors.count)]
        found = sectors.array[inside]
        absent = inside[found == _ABSENT]
        evicted = 0.0
        if allocate:
            if self._undo is not None:
                self._undo.append((sectors, inside, found))
            if writing:
                stored = found.tobytes().translate(self._after_store)
                sectors.array[inside] = np.frombuffer(stored, np.uint8)
            elif absent.size:
                sectors.array[absent] = _CLEAN
            if absent.size:
                evicted = self._admit(sectors, absent, absent.size * size)
        if pays:
            evicted = (_unpaid(found.tobytes()) if allocate else touched.size) * size
        return touched.size * size, absent.size * size, evicted

    def pass_through(self, clean: float, dirty: float) -> float:
        """Admit bytes that nobody will ask for again. Return the dirty bytes that they evict."""
        return self._admit(None, dirty / (clean + dirty), clean + dirty) if clean or dirty else 0.0

    @contextlib.contextmanager
    def trial(self) -> Iterator[Callable[[], None]]:
        """Within the block, the function given takes back every access made in it."""
        before = self._ranges.copy(), self._room, self._leaving, self._leaving_dirty_share
        changes: list[tuple[_Sectors, Any, Any]] = []
        self._undo = changes

        def take_back() -> None:
            self._ranges, self._room, self._leaving, self._leaving_dirty_share = before
            for sectors, which, states in reversed(changes):
                if type(which) is slice:
                    sectors.states[which] = states
                else:
                    sectors.array[which] = np.frombuffer(states, np.uint8)

        try:
            yield take_back
        finally:
            self._undo = None

    def holds_any_of(self, allocation: Allocation) -> bool:
        return allocation in self._memories and bool(self._memories[allocation].array.any())

    def _sectors_of(self, memory: Allocation) -> _Sectors:
        if memory not in self._memories:
            self._memories[memory] = _Sectors(-(-memory.size // self._sector))
        return self._memories[memory]

    def _touched(self, region: Region, shift: int) -> Array:
        """Return the numbers of the sectors that a region touches, each once."""
        if region.scatter is not None or region.run_count > _MOST_REMEMBERED_RUNS:
            return _sectors_under(region.starts() + shift, region.run, self._sector)
        first, offset = divmod(region.address + shift, self._sector)
        shape = offset, region.run, region.axes
        if shape not in self._patterns:
            starts = region.starts() + shift - first * self._sector
            self._patterns[shape] = _sectors_under(starts, region.run, self._sector)
        return self._patterns[shape] + first

    def _admit(self, sectors: _Sectors | None, which: Any, volume: float) -> float:
        """Make room for a range, and return the dirty bytes that this pushes out."""
        self._ranges.append((sectors, which, volume))
        room, dirty = self._room - volume, 0.0
        while room < 0:
            if not self._leaving:
                if not self._ranges:
                    break
                self._start_evicting()
            # A large range leaves bit by bit, so that write-backs are as smooth as the traffic.
            freed = self._leaving if self._leaving < -room else -room
            self._leaving -= freed
            room += freed
            dirty += freed * self._leaving_dirty_share
        self._room = room
        return dirty

    def _start_evicting(self) -> None:
        sectors, which, self._leaving = self._ranges.popleft()
        if sectors is None:
            self._leaving_dirty_share = which
            return
        if type(which) is slice:
            states = sectors.states[which]
            sectors.states[which] = bytes(len(states))
        else:
            states = sectors.array[which].tobytes()
            sectors.array[which] = _ABSENT
        if self._undo is not None:
            self._undo.append((sectors, which, states))
        leaving = len(states)
        if states[0] < _REWRITTEN and states.count(states[0]) == leaving:  # the usual case
            self._leaving_dirty_share = float(states[0] == _DIRTY)
            return
        if _DIRTY + _REWRITTEN in states or _PAID + _REWRITTEN in states:
            leaving -= self._renew(sectors, which, np.frombuffer(states, np.uint8))
            self._leaving = leaving * self._sector
        self._leaving_dirty_share = states.count(_DIRTY) / leaving if leaving else 0.0

    def _renew(self, sectors: _Sectors, which: Any, states: Array) -> int:
        """Send the rewritten sectors of a range to the back of the queue. Return how many."""
        places = np.flatnonzero(states >= _REWRITTEN)
        if len(places) < len(states):
            which = places + which.start if type(which) is slice else which[places]
        sectors.array[which] = states[places] - _REWRITTEN
        self._ranges.append((sectors, which, len(places) * self._sector))
        return len(places)


def _unpaid(states: bytes) -> int:
    return len(states) - states.count(_PAID) - states.count(_PAID + _REWRITTEN)


def _sectors_under(starts: Array, run: int, size: int) -> Array:
    span = np.arange(-(-run // size) + 1)
    last = (starts + (run - 1)) // size
    numbers = np.minimum((starts // size)[:, None] + span, last[:, None]).reshape(-1)
    numbers.sort(kind="stable")
    distinct: Array = numbers[np.concatenate(([True], numbers[1:] != numbers[:-1]))]
    return distinct
