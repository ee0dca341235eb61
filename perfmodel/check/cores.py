"""Races between cores on GM. Only `sync_all` orders two cores, so it cuts a run into phases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..arithmetic import round_down
from ..findings import Finding, FindingLog
from ..isa.dtypes import Array
from ..isa.instructions import Block, Program
from ..isa.operations import CLEAN_CACHE, SET_VALUE, SYNC_ALL, Flow
from ..isa.regions import Memory, Region
from .conflicts import Access, cleans, commute, race
from .intervals import sorted_runs


def check_between_cores(program: Program, line_bytes: int, findings: FindingLog) -> None:
    """Report accesses of two blocks to the same bytes in one phase, where either writes."""
    if len(program.blocks) < 2:
        return
    written = {
        region.buffer.memory
        for block in program.blocks
        for instruction in block.instructions
        for region in instruction.writes
        if region.buffer.memory.is_global
    }
    groups: dict[tuple[Memory, int], list[Access]] = defaultdict(list)
    for block in program.blocks:
        for phase, access in _accesses(block, written, line_bytes):
            groups[access.region.buffer.memory, phase].append(access)
    for accesses in groups.values():
        for finding in _races(accesses, line_bytes):
            findings.add(finding)


def _accesses(block: Block, memories: set[Memory], line_bytes: int) -> Iterator[tuple[int, Access]]:
    """Yield each access with its phase. A scalar store may land in any, until cleaned."""
    phase = 0
    cached: list[Access] = []
    for instruction in block.instructions:
        if instruction.operation is SYNC_ALL:
            phase += 1
            yield from ((phase, access) for access in cached)
        elif instruction.operation is CLEAN_CACHE:
            cached = [each for each in cached if not cleans(instruction, each.region, line_bytes)]
        for regions, writes in ((instruction.reads, False), (instruction.writes, True)):
            for region in regions:
                if region.buffer.memory in memories:
                    access = Access(block.index, instruction, region, writes)
                    yield phase, access
                    if instruction.operation is SET_VALUE:
                        line = _written_back(access, line_bytes)
                        yield phase, line
                        cached += access, line


def _written_back(store: Access, line_bytes: int) -> Access:
    """Return the write of a scalar store's whole line, which undoes other writes to that line."""
    element = store.region
    address = round_down(element.low, line_bytes)
    return store._replace(region=Region(element.buffer, element.dtype, address, line_bytes))


def _is_whole_line(access: Access) -> bool:
    instruction = access.instruction
    return instruction.operation is SET_VALUE and access.region is not instruction.writes[0]


def _races(accesses: list[Access], line_bytes: int) -> Iterator[Finding]:
    # For each kind of access, the runs of two different blocks that reach furthest so far.
    furthest: dict[object, list[tuple[int, Access]]] = {}
    reported = set()
    for start, end, access in _contested_runs(accesses):
        instruction = access.instruction
        for rivals in furthest.values():
            for rival_end, rival in rivals:
                pair = instruction, rival.instruction.site, rival.writes
                if rival_end > start and pair not in reported and _conflict(rival, access):
                    reported.add(pair)
                    first, second = sorted((rival, access), key=_writer_first)
                    shared = start, min(end, rival_end)
                    yield race(first, second, shared, *_explain(first, second, line_bytes))
        kind = instruction.site, instruction.operation.name, access.writes, _is_whole_line(access)
        rivals = furthest.setdefault(kind, [])
        rivals.append((end, access))
        rivals.sort(key=lambda each: -each[0])
        rivals[1:] = [each for each in rivals if each[1].block != rivals[0][1].block][:1]


def _writer_first(access: Access) -> tuple[bool, int, int]:
    """Order two accesses the same way whichever cores make them, so that their findings fold."""
    return not access.writes, access.instruction.pipe, access.block


def _contested_runs(accesses: list[Access]) -> Iterator[tuple[int, int, Access]]:
    """Yield, by address, the runs in each chain of overlaps that has a write and two blocks."""
    starts, ends, owners = sorted_runs([access.region for access in accesses])
    opens = np.concatenate(([True], starts[1:] >= np.maximum.accumulate(ends)[:-1]))
    firsts = np.flatnonzero(opens)

    def varies(values: list[int]) -> Array:
        column = np.array(values)[owners]
        least, most = np.minimum.reduceat(column, firsts), np.maximum.reduceat(column, firsts)
        return np.asarray(least != most)

    kinds = [_commuting_class(access, number) for number, access in enumerate(accesses)]
    contested = varies([access.block for access in accesses]) & varies(kinds)
    for run in np.flatnonzero(contested[np.cumsum(opens) - 1]):
        yield int(starts[run]), int(ends[run]), accesses[owners[run]]


def _commuting_class(access: Access, number: int) -> int:
    """Reads commute with each other, and so do atomics of one kind; plain writes do not."""
    if not access.writes:
        return 0
    operation = access.instruction.operation
    return id(operation) if operation.flow is Flow.ATOMIC else -1 - number


def _conflict(first: Access, second: Access) -> bool:
    if first.block == second.block or not (first.writes or second.writes):
        return False
    if first.writes and second.writes:
        return not commute(first.instruction, second.instruction)
    return not (_is_whole_line(first) or _is_whole_line(second))


def _explain(first: Access, second: Access, line_bytes: int) -> tuple[str, str]:
    cores = f"on cores {first.block} and {second.block}"
    is_scalar = first.instruction.operation is SET_VALUE
    if is_scalar and first.writes and second.writes:
        return (
            f"{cores}: the scalar cache writes back whole {line_bytes}-byte lines",
            f"keep the cores' scalar stores {line_bytes} bytes apart, or use data_copy_pad.",
        )
    if first.writes and second.writes:
        remedy = "give each core its own bytes (data_copy_pad is exact), or use set_atomic_add."
    elif is_scalar:
        remedy = "call data_cache_clean_and_invalid after the store, then sync_all."
    else:
        remedy = "put sync_all between the write and the read."
    return f"{cores}, with nothing to order them", remedy
