"""Reductions within the vector unit, which fold neighbouring lanes as a balanced tree."""

from __future__ import annotations

import enum
import functools

import numpy as np

from .dtypes import Array
from .operations import Flow, Operation

_COMBINE: dict[str, np.ufunc] = {
    "sum": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "prod": np.multiply,
}


class ReduceOrder(enum.IntEnum):
    """What a maximum or minimum writes."""

    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3

    @property
    def width(self) -> int:
        """Elements written for each result."""
        return 2 if self <= ReduceOrder.ORDER_INDEX_VALUE else 1


def _fold(rows: Array, kind: str) -> Array:
    """Reduce each row, rounding after every step."""
    combine = _COMBINE[kind]
    while rows.shape[1] > 1:
        paired = rows.shape[1] // 2 * 2
        folded = combine(rows[:, 0:paired:2], rows[:, 1:paired:2])
        rows = folded if paired == rows.shape[1] else np.hstack([folded, rows[:, -1:]])
    return rows[:, 0]


@functools.lru_cache(maxsize=4096)
def reduction(
    scope: str,
    kind: str,
    groups: tuple[int, ...],
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
    lanes: tuple[int, ...] = (),
) -> Operation:
    """Reduce consecutive groups of lanes, whose sizes cycle through `groups`.

    `scope` is ``whole``, ``block`` or ``pair``, and chooses the row of the cost table.
    `lanes` numbers the lanes of a group for the index of an extreme, if a mask leaves gaps.
    """

    def compute(values: Array) -> Array:
        cycles = values.reshape(-1, sum(groups))
        if len(set(groups)) == 1:
            return reduce_rows(cycles.reshape(-1, groups[0]))
        parts = np.split(cycles, np.cumsum(groups)[:-1], axis=1)
        return np.column_stack([reduce_rows(part) for part in parts])

    def reduce_rows(rows: Array) -> Array:
        best = _fold(rows, kind)
        if order is ReduceOrder.ORDER_ONLY_VALUE:
            return best
        position = rows.argmax(axis=1) if kind == "max" else rows.argmin(axis=1)
        lane = np.take(lanes, position) if lanes else position
        index = lane.astype(f"u{rows.itemsize}").view(rows.dtype)
        if order is ReduceOrder.ORDER_ONLY_INDEX:
            return np.asarray(index)
        pair = [best, index] if order is ReduceOrder.ORDER_VALUE_INDEX else [index, best]
        return np.column_stack(pair)

    return Operation(
        f"{scope}_reduce_{kind}",
        compute,
        costs_as=f"{scope}_reduce_{'sum' if kind == 'sum' else 'max'}",
        flow=Flow.REDUCE,
        accumulates_as="add" if kind == "sum" else "max",
    )
