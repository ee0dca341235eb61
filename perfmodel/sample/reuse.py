"""Proving that a launch streams through a tensor, so that L2 need not be told its addresses."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..hardware.kinds import PROGRAM
from ..isa.dtypes import Array
from ..isa.operations import Flow
from ..isa.regions import Allocation, Region
from ..isa.stream import Part, Program, Row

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


def streamed(program: Program, sector: int) -> dict[Allocation, bool]:
    """Return the tensors of which no byte is touched twice, but for a write where a read just was.

    Each comes with whether it is updated in place like that.
    """
    touches = {row: touches_of(row) for row in program.rows}
    moving = {row for row, own in touches.items() if own}
    found: dict[tuple[Allocation, bool], dict[object, _Progression]] = defaultdict(dict)
    reused: set[Allocation] = set()
    ways: dict[Allocation, set[tuple[bool, bool]]] = defaultdict(set)
    for row in moving:
        for region, writes, cached in touches[row]:
            ways[region.buffer.memory.allocation].add((writes, cached))
    in_place = {each for each, own in ways.items() if len({writes for writes, _ in own}) > 1}
    reused = {each for each in in_place if not all(cached for _, cached in ways[each])}
    for block in program.blocks:
        for part in block.parts:
            read: set[object] = set()
            for row, shift, stride in _moving(part, moving):
                for region, writes, _ in touches[row]:
                    allocation = region.buffer.memory.allocation
                    if allocation in in_place:
                        place = allocation, region.low + shift, region.run, region.axes, stride
                        if writes and place not in read:
                            reused.add(allocation)
                        read.add(place)
                    progressions, key = found[allocation, writes], (region, stride, part.times)
                    if key not in progressions:
                        progressions[key] = _Progression(region, [], stride, part.times)
                    progressions[key].shifts.append(shift)
    for (allocation, _), progressions in found.items():
        if allocation not in reused and not _are_disjoint(list(progressions.values()), sector):
            reused.add(allocation)
    return {each: each in in_place for each in ways.keys() - reused}


def _moving(part: Part, moving: set[Row]) -> list[tuple[Row, int, int]]:
    columns = zip(part.rows, part.addresses.tolist(), part.strides.tolist(), strict=True)
    return [
        (row, address - row.address, stride) for row, address, stride in columns if row in moving
    ]


def _are_disjoint(progressions: list[_Progression], sector: int) -> bool:
    by_stride: dict[int, list[_Progression]] = defaultdict(list)
    for each in progressions:
        by_stride[each.stride if each.times > 1 else 0].append(each)
    if sum(x.region.run_count * len(x.shifts) for x in progressions) > _MOST_RUNS:
        return False
    pieces = []
    for stride, alike in by_stride.items():
        piece = _swept(alike, stride)
        if piece is None:
            return False
        pieces.append(piece)
    merged = _merged(*np.concatenate(pieces, axis=1))
    if merged is None:
        return False
    starts, ends = merged
    wasted = int((starts % sector + -ends % sector).sum())
    return wasted <= _MOST_SHARED * int((ends - starts).sum())


def _swept(alike: list[_Progression], stride: int) -> Array | None:
    """Return the starts and ends of all that progressions of one stride touch, or None if unsure."""
    firsts = [(np.add.outer(x.shifts, x.region.starts())).reshape(-1) for x in alike]
    starts = np.concatenate(firsts)
    sizes = [len(each) for each in firsts]
    ends = starts + np.repeat([x.region.run for x in alike], sizes)
    times = np.repeat([x.times for x in alike], sizes)
    if not stride:
        return np.stack([starts, ends]) if (times == 1).all() else None
    # Where one iteration touches a stretch as long as the stride, the next begins where it ends.
    chains, swept, done = _merged(starts, ends), np.empty((2, 0), np.int64), 0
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


def _merged(starts: Array, ends: Array) -> tuple[Array, Array] | None:
    """Join the runs that touch, in order of address. Return None if any two overlap."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], ends[order]
    if (starts[1:] < ends[:-1]).any():
        return None
    is_apart = starts[1:] > ends[:-1]
    return starts[np.concatenate(([True], is_apart))], ends[np.concatenate((is_apart, [True]))]
