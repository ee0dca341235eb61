"""Proving that a launch streams through a tensor, so that L2 need not be told its addresses."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ..hardware.kinds import PROGRAM
from ..isa.dtypes import Array
from ..isa.operations import Flow
from ..isa.regions import Allocation, Region
from ..isa.stream import Block, Part, Program, Row

_MOST_RUNS = 1 << 22
"""A proof that would have to list more runs of bytes than this is not attempted."""
_MOST_SHARED = 0.005
"""The share of its bytes that a streamed tensor may lose to sectors at the ends of its runs."""


class Touch(NamedTuple):
    """One region in GM of a row."""

    region: Region
    writes: bool
    cached: bool


def touches_of(row: Row) -> list[Touch]:
    """Return a row's accesses that can change L2, in the order in which it makes them."""
    first = row.first
    if first.pipe == PROGRAM:
        return []
    reads = first.reads + (first.writes if first.operation.flow is Flow.ATOMIC else ())
    return [
        Touch(region.compact(), writes, first.cached)
        for regions, writes in ((reads, False), (first.writes, True))
        for region in regions
        if region.buffer.memory.is_global
    ]


class _Progression(NamedTuple):
    """A region that is touched `times` times, `stride` bytes apart, first at each of `shifts`."""

    region: Region
    shifts: list[int]
    stride: int
    times: int


Runs = tuple[Array, Array]
"""The starts and the ends of some runs of bytes."""
Streamed = dict[Allocation, bool]
"""Tensors whose hits and misses are known, each with whether it is updated in place."""


def streamed(program: Program, sector: int) -> Streamed:
    """Return the tensors of which no byte is touched twice, but for a write where a read was."""
    touches = {row: own for row in program.rows if (own := touches_of(row))}
    ways: dict[Allocation, set[tuple[bool, bool]]] = defaultdict(set)
    for own in touches.values():
        for region, writes, cached in own:
            ways[region.buffer.memory.allocation].add((writes, cached))
    found = {each: len({writes for writes, _ in used}) > 1 for each, used in ways.items()}
    for each, used in ways.items():
        if found[each] and not all(cached for _, cached in used):
            del found[each]
    # Cores that take different bytes of one sector share it all the same, so the runs of a block
    # by itself must be whole sectors, or nearly.
    for block in {each.shape: each for each in program.blocks}.values():
        if _has_whole_sectors(block, touches, sector):
            continue
        for allocation, runs in _runs([block], touches, found):
            if (
                runs is None
                or (runs[0] % sector + -runs[1] % sector).sum()
                > _MOST_SHARED * (runs[1] - runs[0]).sum()
            ):
                found.pop(allocation, None)
    for allocation, runs in _runs(program.blocks, touches, found):
        if runs is None:
            found.pop(allocation, None)
    return found


def _has_whole_sectors(block: Block, touches: dict[Row, list[Touch]], sector: int) -> bool:
    """Whether every access is one run that starts and ends at the edge of a sector."""
    return not any(
        region.run != region.nbytes or math.gcd(region.low + shift, region.run, stride) % sector
        for part in block.parts
        for row, shift, stride in _shifts(part, touches)
        for region, _, _ in touches[row]
    )


def _runs(
    blocks: list[Block], touches: dict[Row, list[Touch]], wanted: Streamed
) -> list[tuple[Allocation, Runs | None]]:
    """Return what some blocks read of each tensor, and what they write; None if anything twice."""
    found: dict[tuple[Allocation, bool], dict[object, _Progression]] = defaultdict(dict)
    unpaired = set()
    for part in (part for block in blocks for part in block.parts) if wanted else ():
        read: set[object] = set()
        for row, shift, stride in _shifts(part, touches):
            for region, writes, _ in touches[row]:
                allocation = region.buffer.memory.allocation
                if allocation not in wanted:
                    continue
                if wanted[allocation]:
                    place = allocation, region.low + shift, region.run, region.axes, stride
                    if writes and place not in read:
                        unpaired.add(allocation)
                    read.add(place)
                progressions, key = found[allocation, writes], (region, stride, part.times)
                if key not in progressions:
                    progressions[key] = _Progression(region, [], stride, part.times)
                progressions[key].shifts.append(shift)
    return [
        (allocation, None if allocation in unpaired else _joined(list(progressions.values())))
        for (allocation, _), progressions in found.items()
    ]


def _shifts(part: Part, wanted: Container[Row]) -> list[tuple[Row, int, int]]:
    """Return the wanted rows of a part, each with its first shift in GM and its stride."""
    columns = zip(part.rows, part.addresses.tolist(), part.strides.tolist(), strict=True)
    return [
        (row, address - row.address, stride) for row, address, stride in columns if row in wanted
    ]


def _joined(progressions: list[_Progression]) -> Runs | None:
    by_stride: dict[int, list[_Progression]] = defaultdict(list)
    for each in progressions:
        by_stride[each.stride if each.times > 1 else 0].append(each)
    if sum(x.region.run_count * len(x.shifts) for x in progressions) > _MOST_RUNS:
        return None
    pieces = []
    for stride, alike in by_stride.items():
        piece = _swept(alike, stride)
        if piece is None:
            return None
        pieces.append(piece)
    return _merged(*np.concatenate(pieces, axis=1))


def _swept(alike: list[_Progression], stride: int) -> Array | None:
    """Return the starts and ends of what progressions of one stride touch, or None if unsure."""
    firsts = [(np.add.outer(x.shifts, x.region.starts())).reshape(-1) for x in alike]
    starts = np.concatenate(firsts)
    sizes = [len(each) for each in firsts]
    ends = starts + np.repeat([x.region.run for x in alike], sizes)
    times = np.repeat([x.times for x in alike], sizes)
    if not stride:
        return np.stack([starts, ends]) if (times == 1).all() else None
    # Where one iteration touches a stretch as long as the stride, the next begins where it ends.
    chains, swept, done = _merged(starts, ends), np.empty((2, 0), np.int64), np.zeros_like(times)
    if chains is not None and not ((chains[1] - chains[0]) - abs(stride)).any():
        # Cores with different counts share a chain only if their tiles are interleaved.
        owner = np.searchsorted(chains[0], starts, side="right") - 1
        common = np.full(len(chains[0]), times.max())
        np.minimum.at(common, owner, times)
        reach = (common - 1) * stride
        swept, done = (
            np.stack([chains[0] + np.minimum(reach, 0), chains[1] + np.maximum(reach, 0)]),
            common[owner],
        )
    left = times - done
    if left.sum() > _MOST_RUNS:
        return None
    turns = np.arange(left.sum()) - np.repeat(np.cumsum(left) - left - done, left)
    rest = np.repeat(np.stack([starts, ends]), left, axis=1) + turns * stride
    return np.concatenate([swept, rest], axis=1)


def _merged(starts: Array, ends: Array) -> Runs | None:
    """Join the runs that touch, in order of address. Return None if any two overlap."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], ends[order]
    if (starts[1:] < ends[:-1]).any():
        return None
    is_apart = starts[1:] > ends[:-1]
    return starts[np.concatenate(([True], is_apart))], ends[np.concatenate((is_apart, [True]))]
