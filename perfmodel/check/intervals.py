"""The runs of many regions, sorted by address."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from ..isa.dtypes import Array
from ..isa.regions import Region


def sorted_runs(regions: Sequence[Region]) -> tuple[Array, Array, Array]:
    """Return every run's start and end, and the position of its region in `regions`."""
    compact = [region.compact() for region in regions]
    plain = [
        (each.low, each.high, number) for number, each in enumerate(compact) if each.is_contiguous
    ]
    parts = [np.array(plain, np.int64).reshape(-1, 3)]
    for number, region in enumerate(compact):
        if not region.is_contiguous:
            starts = region.starts()
            parts.append(
                np.column_stack([starts, starts + region.run, np.full(len(starts), number)])
            )
    runs = np.concatenate(parts)
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    return runs[:, 0], runs[:, 1], runs[:, 2]


def gaps(regions: Sequence[Region], low: int, high: int) -> tuple[Array, Array]:
    """Return the starts and ends of the stretches from `low` to `high` that no region covers."""
    starts, ends, _ = sorted_runs(regions)
    covered = np.maximum.accumulate(np.concatenate(([low], ends)))
    resumed = np.minimum(np.concatenate((starts, [high])), high)
    is_gap = resumed > covered
    return covered[is_gap], resumed[is_gap]


class Coverage:
    """The bytes that any of a growing number of regions covers."""

    def __init__(self) -> None:
        self._edges: list[int] = []
        """The starts and ends of disjoint stretches, in turn."""

    def add(self, region: Region) -> None:
        edges, region = self._edges, region.compact()
        for start in region.starts().tolist():
            end = start + region.run
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            # An odd position is within a stretch, whose own edge then stays.
            edges[first:last] = ([] if first % 2 else [start]) + ([] if last % 2 else [end])

    def touches(self, region: Region) -> bool:
        edges, region = self._edges, region.compact()
        for start in region.starts().tolist():
            position = bisect_right(edges, start)
            if position % 2 or (position < len(edges) and edges[position] < start + region.run):
                return True
        return False
