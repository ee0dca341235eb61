"""The runs of many regions, as arrays sorted by address."""

from __future__ import annotations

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
