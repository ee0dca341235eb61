"""Lines of the scalar cache that go stale. Copies and other cores write GM behind its back.

A line is fetched by the first scalar access to it, and stays until it is cleaned. A write that
may land after the fetch is missed by later reads, and undone if the line is written back.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..findings import Finding, FindingLog
from ..hardware.kinds import PROGRAM
from ..isa.instructions import Clock, Instruction
from ..isa.regions import Memory, Region
from .conflicts import Access, Setup, race
from .intervals import sorted_runs

_SURELY_EVICTED = 2
"""A line is taken to be gone once the cache has been filled this often since its last use."""


class _Event(NamedTuple):
    """An access, and its place in the order in which the launch was recorded."""

    access: Access
    time: int
    residency: _Residency | None = None
    """For a scalar store, the residency of the line that holds it."""

    def done(self) -> float:
        """Return the number on its pipe by which a write has reached GM."""
        return self.residency.cleaned_by if self.residency else self.access.instruction.number


@dataclass(eq=False, slots=True)
class _Residency:
    """The time that one line spends in one core's cache."""

    fetch: Instruction
    finished: Clock
    """What is certain to have finished on its own core before the fetch."""
    reads: dict[int, _Event] = field(default_factory=dict)
    stores: dict[int, _Event] = field(default_factory=dict)
    """The latest of each, by address."""
    latest: Instruction | None = None
    ends: float = math.inf
    cleaned_by: float = math.inf


class StaleLines:
    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._setup = setup
        self._findings = findings
        self._time = 0
        self._cached: dict[int, dict[tuple[Memory, int], _Residency]] = defaultdict(dict)
        """Each running block's lines, the least recently used first."""
        self._residencies: dict[Memory, dict[int, list[_Residency]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._writes: dict[Memory, list[_Event]] = defaultdict(list)
        self._most_lines = _SURELY_EVICTED * setup.cache_bytes // setup.line_bytes

    def note_copy(self, in_gm: list[Access]) -> None:
        for access in in_gm:
            if access.writes:
                self._time += 1
                self._writes[access.region.buffer.memory].append(_Event(access, self._time))

    def note_scalar(self, access: Access, finished: Clock) -> None:
        instruction, region, writes = access
        memory, line = region.buffer.memory, region.low // self._setup.line_bytes
        cached = self._cached[instruction.block]
        self._time += 1
        residency = cached.pop((memory, line), None)
        if residency is None:
            residency = _Residency(instruction, finished)
            self._residencies[memory][line].append(residency)
            if len(cached) >= self._most_lines:
                cached.pop(next(iter(cached))).ends = self._time
        cached[memory, line], residency.latest = residency, instruction
        event = _Event(access, self._time, residency)
        if writes:
            residency.stores[region.low] = event
            self._writes[memory].append(event)
        elif region.low not in residency.stores:  # or it reads what the core has put there itself
            residency.reads[region.low] = event

    def clean(self, clean: Instruction) -> None:
        cached, line_bytes = self._cached[clean.block], self._setup.line_bytes
        self._time += 1
        named = [(each.buffer.memory, each.low // line_bytes) for each in clean.operands]
        for key in named or list(cached):
            if residency := cached.pop(key, None):
                residency.ends, residency.cleaned_by = self._time, clean.number

    def release(self, block: int) -> None:
        self._cached.pop(block, None)

    def finish(self) -> None:
        for memory, residencies in self._residencies.items():
            for line, writers in self._writers_by_line(memory).items():
                for residency in residencies[line]:
                    for writes in writers.values():
                        if finding := next(self._faults(line, residency, writes), None):
                            self._findings.add(finding)

    def _writers_by_line(self, memory: Memory) -> dict[int, dict[object, list[_Event]]]:
        """Return the writes to each line that was ever cached, by block and pipe, in order."""
        writes, line_bytes = self._writes[memory], self._setup.line_bytes
        lines = sorted(self._residencies[memory])
        starts, ends, owners = sorted_runs([each.access.region for each in writes])
        firsts = np.searchsorted(lines, starts // line_bytes)
        lasts = np.searchsorted(lines, (ends - 1) // line_bytes, side="right")
        touches = {
            (int(owners[run]), line)
            for run in np.flatnonzero(firsts < lasts)
            for line in lines[firsts[run] : lasts[run]]
        }
        writers: dict[int, dict[object, list[_Event]]] = defaultdict(lambda: defaultdict(list))
        for owner, line in sorted(touches):
            instruction = writes[owner].access.instruction
            writers[line][instruction.block, instruction.pipe].append(writes[owner])
        return writers

    def _faults(self, line: int, residency: _Residency, writes: list[_Event]) -> Iterator[Finding]:
        """Yield what one pipe's writes to a line do to one of its residencies."""
        writer = writes[0].access.instruction
        is_own = writer.block == residency.fetch.block
        if is_own and writer.pipe == PROGRAM:
            return
        known = float(
            residency.finished[writer.pipe] if is_own else _heard(residency.fetch, writer)
        )
        assert residency.latest
        for position in range(bisect_right(writes, known, key=_Event.done), len(writes)):
            write = writes[position]
            # Between cores, what is not ordered at all is reported as a plain race.
            if (
                write.time > residency.ends
                if is_own
                else write.done() > _heard(residency.latest, writer)
            ):
                return
            for read in residency.reads.values():
                shared = read.access.region.overlap(write.access.region)
                if shared and _precedes(write, read):
                    yield self._stale_read(residency, write, read, shared)
            if residency.stores and (finding := self._written_back(line, residency, write)):
                yield finding

    def _stale_read(
        self, residency: _Residency, write: _Event, read: _Event, at: tuple[int, int]
    ) -> Finding:
        finding = race(
            self._setup,
            write.access,
            read.access,
            at,
            "but the scalar cache may hold that line from before the write",
            "once the write has finished, call data_cache_clean_and_invalid before the read.",
        )
        return _with_fetch(finding, residency)

    def _written_back(self, line: int, residency: _Residency, write: _Event) -> Finding | None:
        store, size = next(iter(residency.stores.values())), self._setup.line_bytes
        target = write.access.region
        if write.access.instruction.block != residency.fetch.block:
            if not _precedes(write, store):
                return None
        elif any(_is_plain_race(write, each) for each in residency.stores.values()):
            return None
        whole = Region(target.buffer, target.dtype, line * size, size)
        shared = whole.overlap(target)
        if shared is None or _is_replaced(write, shared, residency):
            return None
        earlier, later = sorted((write, store), key=lambda each: each.time)
        finding = race(
            self._setup,
            earlier.access,
            later.access,
            shared,
            f"since the scalar cache writes back a whole {size}-byte line, as it was when fetched",
            "let the one finish, and call data_cache_clean_and_invalid, before the other; or keep "
            f"scalar stores {size} bytes from other writes.",
        )
        return _with_fetch(finding, residency)


def _heard(listener: Instruction, writer: Instruction) -> int:
    return 0 if listener.heard is None else int(listener.heard[writer.block, writer.pipe])


def _precedes(write: _Event, use: _Event) -> bool:
    writer, user = write.access.instruction, use.access.instruction
    if writer.block == user.block:
        return write.time < use.time
    return write.done() <= _heard(user, writer)


def _is_plain_race(copy: _Event, store: _Event) -> bool:
    """Whether a copy and a scalar store race on the stored element itself, as is found anyway."""
    assert store.residency
    writer, storer = copy.access.instruction, store.access.instruction
    finished = max(storer.after[writer.pipe], store.residency.finished[writer.pipe])
    return finished < writer.number and bool(store.access.region.overlap(copy.access.region))


def _is_replaced(write: _Event, span: tuple[int, int], residency: _Residency) -> bool:
    """Whether later scalar stores put new values in all of some bytes of a write."""
    stored = [each.access.region for each in residency.stores.values() if _precedes(write, each)]
    covered = {byte for each in stored for byte in range(each.low, each.high)}
    return covered.issuperset(range(*span))


def _with_fetch(finding: Finding, residency: _Residency) -> Finding:
    """Name the line of the kernel that fetched the cache line, too."""
    site = residency.fetch.site
    return finding if site in finding.sites else replace(finding, sites=(site, *finding.sites))
