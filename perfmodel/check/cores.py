"""Races between cores on GM, which only signals between them can order.

A signal that every core raises and awaits at once, as `sync_all` does, orders everything before
it with everything after. So it cuts the run into phases, and only accesses of one phase meet.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..arithmetic import round_down
from ..findings import Finding, FindingLog
from ..isa.dtypes import Array
from ..isa.instructions import Instruction
from ..isa.operations import CLEAN_CACHE, SET_VALUE
from ..isa.regions import Memory, Region
from ..isa.signals import Signalling
from .conflicts import Access, Setup, atomic_kind, cleans, commute, race
from .intervals import sorted_runs
from .rivals import Rivals, Run


@dataclass
class _Accesses:
    """One block's accesses to GM."""

    phases: list[list[Access]] = field(default_factory=lambda: [[]])
    cached: list[Access] = field(default_factory=list)
    """Scalar stores, which may land in any phase until they are cleaned."""


class CoreRaces:
    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._setup = setup
        self._findings = findings
        self._blocks: dict[int, _Accesses] = defaultdict(_Accesses)
        self._written: set[Memory] = set()
        self._cleaned: dict[Instruction, int] = {}
        """For a scalar store, the number of the instruction that wrote its line back."""
        self._has_flags = False

    def note(self, instruction: Instruction, in_gm: list[Access]) -> None:
        own, operation = self._blocks[instruction.block], instruction.operation
        if in_gm:
            self._add(own, in_gm)
        elif isinstance(operation, Signalling):
            if operation.raises and operation.awaits:
                own.phases.append(own.cached.copy())
            else:
                self._has_flags = True
        elif operation is CLEAN_CACHE:
            for each in own.cached:
                if cleans(instruction, each.region, self._setup.line_bytes):
                    self._cleaned[each.instruction] = instruction.number
            own.cached = [each for each in own.cached if each.instruction not in self._cleaned]

    def _add(self, own: _Accesses, accesses: list[Access]) -> None:
        own.phases[-1] += accesses
        for access in accesses:
            if access.writes:
                self._written.add(access.region.buffer.memory)
                if access.instruction.operation is SET_VALUE:
                    line = _written_back(access, self._setup.line_bytes)
                    own.phases[-1].append(line)
                    own.cached += access, line

    def finish(self) -> None:
        """Report accesses of two blocks to the same bytes, unordered, where either writes."""
        if len(self._blocks) < 2:
            return
        groups: dict[tuple[Memory, int], list[Access]] = defaultdict(list)
        for _, own in sorted(self._blocks.items()):
            for phase, accesses in enumerate(own.phases):
                for access in accesses:
                    if (memory := access.region.buffer.memory) in self._written:
                        groups[memory, phase].append(access)
        for accesses in groups.values():
            for finding in self._races(accesses):
                self._findings.add(finding)

    def _races(self, accesses: list[Access]) -> Iterator[Finding]:
        kinds: dict[object, Rivals] = defaultdict(Rivals)
        reported = set()
        for start, end, access in _contested_runs(accesses):
            instruction = access.instruction
            run = Run(start, end, instruction.block, access, self._done(instruction))
            for rivals in kinds.values():
                for rival in rivals.against(run):
                    pair = instruction, rival.access.instruction.site, rival.access.writes
                    if pair not in reported and _conflict(rival.access, access):
                        reported.add(pair)
                        yield self._race(rival.access, access, (start, min(end, rival.end)))
            what = instruction.pipe, instruction.operation.name, access.writes, atomic_kind(access)
            kinds[instruction.site, what, _is_whole_line(access)].add(run, self._has_flags)

    def _done(self, instruction: Instruction) -> float:
        if instruction.operation is SET_VALUE:
            return self._cleaned.get(instruction, math.inf)
        return instruction.number

    def _are_unlike(self, first: Access, second: Access) -> bool:
        kind_of = self._setup.kind_of
        return kind_of(first.instruction.block) is not kind_of(second.instruction.block)

    def _race(self, one: Access, other: Access, shared: tuple[int, int]) -> Finding:
        first, second = sorted((one, other), key=_writer_first)
        cores = self._setup.cores_of(first.instruction, second.instruction)
        cause, line_bytes = f"{cores}, with nothing to order them", self._setup.line_bytes
        is_scalar = first.instruction.operation is SET_VALUE
        if is_scalar and first.writes and second.writes:
            cause = f"{cores}: the scalar cache writes back whole {line_bytes}-byte lines"
            remedy = (
                f"keep the cores' scalar stores {line_bytes} bytes apart, or use data_copy_pad."
            )
        elif first.writes and second.writes and not self._are_unlike(first, second):
            remedy = "give each core its own bytes (data_copy_pad is exact), or use set_atomic_add."
        elif is_scalar:
            remedy = "call data_cache_clean_and_invalid after the store, then sync_all."
        elif self._has_flags or self._setup.roster.is_mixed:
            remedy = (
                "after the earlier access, call cross_core_set_flag on its pipe; before the later "
                "one, cross_core_wait_flag on its own."
            )
        else:
            remedy = "put sync_all between the write and the read."
        return race(self._setup, first, second, shared, cause, remedy)


def _written_back(store: Access, line_bytes: int) -> Access:
    """Return the write of a scalar store's whole line, which undoes other writes to that line."""
    element = store.region
    address = round_down(element.low, line_bytes)
    return store._replace(region=Region(element.buffer, element.dtype, address, line_bytes))


def _is_whole_line(access: Access) -> bool:
    instruction = access.instruction
    return instruction.operation is SET_VALUE and access.region is not instruction.writes[0]


def _writer_first(access: Access) -> tuple[bool, int, int]:
    """Order two accesses the same way whichever cores make them, so that their findings fold."""
    return not access.writes, access.instruction.pipe, access.instruction.block


def _contested_runs(accesses: list[Access]) -> Iterator[tuple[int, int, Access]]:
    """Yield, by address, the runs in each chain of overlaps that has a write and two blocks."""
    starts, ends, owners = sorted_runs([access.region for access in accesses])
    opens = np.concatenate(([True], starts[1:] >= np.maximum.accumulate(ends)[:-1]))
    firsts = np.flatnonzero(opens)

    def varies(values: list[int]) -> Array:
        column = np.array(values)[owners]
        least, most = np.minimum.reduceat(column, firsts), np.maximum.reduceat(column, firsts)
        return np.asarray(least != most)

    atomics: dict[Hashable, int] = {}
    kinds = [_commuting_class(access, number, atomics) for number, access in enumerate(accesses)]
    contested = varies([access.instruction.block for access in accesses]) & varies(kinds)
    for run in np.flatnonzero(contested[np.cumsum(opens) - 1]):
        yield int(starts[run]), int(ends[run]), accesses[owners[run]]


def _commuting_class(access: Access, number: int, atomics: dict[Hashable, int]) -> int:
    """Reads commute with each other, and so do atomics of one kind; plain writes do not."""
    if not access.writes:
        return 0
    kind = atomic_kind(access)
    return -1 - number if kind is None else atomics.setdefault(kind, 1 + len(atomics))


def _conflict(first: Access, second: Access) -> bool:
    if first.writes and second.writes:
        return not commute(first, second)
    return (first.writes or second.writes) and not (_is_whole_line(first) or _is_whole_line(second))
