"""Reductions within the vector unit, which fold neighbouring lanes as a balanced tree."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from . import dtypes
from .casts import saturated
from .dtypes import Array
from .operations import Flow, Operation

Lanes = range | tuple[int, ...]
"""The numbers of the lanes of a repeat that take part."""
WIDER_SUMS = {dtypes.int16: dtypes.int32, dtypes.uint16: dtypes.uint32}
"""The types whose sum across lanes is of another."""

_Combine = Callable[[Array, Array], Any]

_COMBINE: dict[str, _Combine] = {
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
        """Elements written for each result. An index alone is a uint32, whatever the data."""
        return 2 if self <= ReduceOrder.ORDER_INDEX_VALUE else 1


def _saturating_add(left: Array, right: Array) -> Any:
    return saturated(left + right) if left.dtype == np.float16 else left + right


def _operation(scope: str, kind: str, compute: Callable[[_Combine, Array], Any]) -> Operation:
    """`scope` is ``whole``, ``block`` or ``pair``, and chooses the row of the cost table."""
    is_sum = kind == "sum"
    return Operation(
        f"{scope}_reduce_{kind}",
        functools.partial(compute, _COMBINE[kind]),
        costs_as=f"{scope}_reduce_{'sum' if is_sum else 'max'}",
        flow=Flow.REDUCE,
        # A saturating sum clamps at every node of its tree, and not only at the root.
        saturating=functools.partial(compute, _saturating_add) if is_sum else None,
        accumulates_as="add" if is_sum else "max",
    )


def _fold(combine: _Combine, rows: Array) -> Array:
    """Reduce each row, rounding after every step."""
    while rows.shape[1] > 1:
        paired = rows.shape[1] // 2 * 2
        folded = combine(rows[:, 0:paired:2], rows[:, 1:paired:2])
        rows = folded if paired == rows.shape[1] else np.hstack([folded, rows[:, -1:]])
    return rows[:, 0]


def _rows_of(values: Array, width: int) -> Array:
    """Cut the last axis of a sum's terms into rows, and fill up a ragged one with zeros."""
    if missing := -values.shape[-1] % width:
        zeros = np.zeros((*values.shape[:-1], missing), values.dtype)
        values = np.concatenate([values, zeros], axis=-1)
    return values.reshape(-1, width)


def _position(kind: str, rows: Array) -> Array:
    """Return where each row's extreme first occurs."""
    return np.asarray(rows.argmax(axis=1) if kind == "max" else rows.argmin(axis=1))


def as_stored_index(index: Any, dtype: np.dtype[Any]) -> Array:
    """Return indexes as a reduction stores them: unsigned bits in elements of the data's type."""
    return np.asarray(index).astype(f"u{dtype.itemsize}").view(dtype)


@functools.lru_cache(maxsize=4096)
def reduction(scope: str, kind: str, size: int) -> Operation:
    """Reduce each run of `size` consecutive lanes."""
    return _operation(scope, kind, lambda combine, x: _fold(combine, x.reshape(-1, size)))


@functools.lru_cache(maxsize=4096)
def group_reduction(
    scope: str, kind: str, size: int, lanes: Lanes, groups: Lanes, widens: bool = False
) -> Operation:
    """Reduce the listed `groups` of each repeat, which have `size` lanes each.

    Lanes that do not take part keep their places in the tree, and hold what changes no result.
    With `widens`, the lanes are 16-bit integers and the results have 32 bits.
    """
    width, neutral = (groups[-1] + 1) * size, {"sum": 0, "max": -np.inf, "min": np.inf}[kind]

    def compute(combine: _Combine, values: Array) -> Array:
        rows = values.reshape(-1, len(lanes))
        if widens:
            rows = rows.astype(f"{rows.dtype.kind}4")
        if len(lanes) < width:
            fill = neutral
            if neutral and rows.dtype.kind in "iu":
                fill = np.iinfo(rows.dtype).min if kind == "max" else np.iinfo(rows.dtype).max
            spread = np.full((len(rows), width), fill, rows.dtype)
            spread[:, list(lanes)] = rows
            rows = spread
        return _fold(combine, rows.reshape(-1, size)).reshape(len(rows), -1)[:, list(groups)]

    return _operation(scope, kind, compute)


@functools.lru_cache(maxsize=4096)
def repeat_extreme(kind: str, lanes: Lanes, order: ReduceOrder) -> Operation:
    """Find the extreme of each repeat, its lane, or both."""

    def compute(combine: _Combine, values: Array) -> Array:
        rows = values.reshape(-1, len(lanes))
        if order is ReduceOrder.ORDER_ONLY_VALUE:
            return _fold(combine, rows)
        position = _position(kind, rows)
        lane = np.take(lanes, position)
        if order is ReduceOrder.ORDER_ONLY_INDEX:
            return np.asarray(lane, np.uint32)
        pair = [rows[np.arange(len(rows)), position], as_stored_index(lane, rows.dtype)]
        return np.column_stack(pair if order is ReduceOrder.ORDER_VALUE_INDEX else pair[::-1])

    return _operation("whole", kind, compute)


@functools.lru_cache(maxsize=4096)
def repeat_sums(full: int, rows: int = 1) -> Operation:
    """Sum each repeat of `full` lanes. The last of each of the equally long rows may be ragged."""
    return _operation(
        "whole", "sum", lambda add, values: _fold(add, _rows_of(values.reshape(rows, -1), full))
    )


@functools.cache
def running_sum(full: int) -> Operation:
    """Sum each repeat as a tree, and add those sums up one after another."""

    def compute(add: _Combine, values: Array) -> Any:
        sums = _fold(add, _rows_of(values, full))
        if add is np.add:  # unlike `sum`, this is sure to take them in order
            return np.add.accumulate(sums, dtype=sums.dtype)[-1:]
        return functools.reduce(add, sums[:, None])

    return _operation("whole", "sum", compute)


@functools.cache
def register_sum(full: int) -> Operation:
    """Add the repeats up lane by lane, and then sum that one register."""

    def compute(add: _Combine, values: Array) -> Array:
        return _fold(add, _fold(add, _rows_of(values, full).T)[None])

    return _operation("whole", "sum", compute)


@functools.lru_cache(maxsize=4096)
def register_extreme(kind: str, lanes: Lanes, pitch: int, with_index: bool) -> Operation:
    """Find the extreme of all repeats, which start `pitch` elements apart, and its index.

    The search starts from the type's last finite number, and so never gives the infinity there.
    """

    def compute(combine: _Combine, values: Array) -> Array:
        bounds = (np.iinfo if values.dtype.kind in "iu" else ml_dtypes.finfo)(values.dtype)
        start = np.array(bounds.min if kind == "max" else bounds.max, values.dtype)
        values = combine(values, start)
        position = int(_position(kind, values[None])[0])
        best: Array = values[position : position + 1]
        if not with_index:
            return best
        repeat, lane = divmod(position, len(lanes))
        return np.asarray(
            np.append(best, as_stored_index([repeat * pitch + lanes[lane]], values.dtype))
        )

    return _operation("whole", kind, compute)


@functools.lru_cache(maxsize=4096)
def axis_reduction(kind: str, rows: int, axis: int) -> Operation:
    """Reduce an axis of a matrix by combining its halves, again and again, lane by lane."""

    def compute(values: Array) -> Array:
        terms = np.moveaxis(values.reshape(rows, -1), axis, 0)
        while len(terms) > 1:
            half = 1 << (len(terms) - 1).bit_length() - 1
            rest = len(terms) - half
            terms = np.concatenate([_COMBINE[kind](terms[:rest], terms[half:]), terms[rest:half]])
        return np.asarray(terms[0])

    row = {"sum": "add", "prod": "mul"}.get(kind, "max")
    return Operation(f"reduce_{kind}", compute, costs_as=row, flow=Flow.REDUCE, accumulates_as=row)
