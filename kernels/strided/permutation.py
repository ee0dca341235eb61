"""What the strategies of the vendor's Transpose share: both orders of the axes, and the layouts."""

from __future__ import annotations

import math
from collections.abc import Sequence

from perfmodel.host import round_up

from .plan import Record
from .tiles import Grid
from .view import View


def input_order(view: View) -> list[int]:
    """Return the axes as the input has them, fastest first."""
    return sorted(output_order(view), key=lambda axis: view.strides[axis])


def output_order(view: View) -> list[int]:
    return list(range(view.last, -1, -1))


def volume(extents: Sequence[int], axes: Sequence[int]) -> int:
    return math.prod(extents[axis] for axis in axes)


def layout(extents: Sequence[int], order: Sequence[int], dense: int, block: int) -> list[int]:
    """Return a tile's stride in UB along each axis, and then its size.

    Its first `dense` axes in `order` make a run, which is padded to whole blocks.
    """
    strides, size = [0] * len(extents), 1
    for place, axis in enumerate(order):
        strides[axis] = size
        size *= extents[axis]
        if place + 1 == dense:
            size = round_up(size, block)
    return [*strides, size]


def record_of(grid: Grid) -> Record:
    """The vendor's fields number the input's axes. These number the output's."""
    return {"tileShape": list(grid.largest), "tileCounts": list(grid.counts)}
