"""Sorting and merging, downwards and stably, of 8-byte records: a key, then at byte 4 an index."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .dtypes import Array
from .operations import Operation
from .rearranging import Rearrangement

RECORD_BYTES = 8
SORTED_AT_ONCE = 32
"""The keys in a repeat of `sort32`."""


def _ranks(keys: Array) -> Array:
    """Return numbers that rise as the keys fall. NaN is taken to come first."""
    return np.where(np.isnan(keys), -np.inf, -keys.astype(np.float64).clip(-1e300, 1e300))


def _sorting_order(keys: Array) -> Array:
    return np.argsort(_ranks(keys).reshape(-1, SORTED_AT_ONCE), axis=1, kind="stable")


def _in_order(lanes: Array, order: Array) -> Array:
    return np.take_along_axis(lanes.reshape(order.shape), order, axis=1).reshape(-1)


def _sort(keys: Array, indexes: Array) -> Array:
    order = _sorting_order(keys)
    words = _in_order(keys.view(f"u{keys.itemsize}"), order), _in_order(indexes, order)
    return np.column_stack(words).astype(np.uint32).view(keys.dtype).reshape(-1)


@functools.cache
def sorting(itemsize: int) -> Operation:
    """Sort each 32 keys of `itemsize` bytes, with their indexes, into records."""

    def trace(undefined: list[Array], values: list[Any]) -> Array:
        # One unknown key leaves the order of its whole repeat unknown.
        keys, indexes = (each.reshape(-1, SORTED_AT_ONCE) for each in undefined)
        is_misplaced = np.repeat(keys.any(axis=1), SORTED_AT_ONCE)
        if values:
            lost = _in_order(indexes, _sorting_order(values[0]))
        else:
            lost = np.repeat(indexes.all(axis=1), SORTED_AT_ONCE)
        return np.repeat(np.column_stack([is_misplaced, is_misplaced | lost]), 4 // itemsize)

    return Rearrangement("sort32", _sort, trace=trace)


def _records(lists: Sequence[Array], repeats: int, width: int) -> list[Array]:
    """Index each list by repeat, record, and lane of the record."""
    return [each.reshape(repeats, -1, width) for each in lists]


def merging_order(lists: Sequence[Array], repeats: int) -> Array:
    """Return, for each repeat, the places of the merged records among the lists laid end to end."""
    # A merge compares heads only. So in a list that is not sorted, a large key waits its turn.
    ranks = [
        np.maximum.accumulate(_ranks(each[:, :, 0]), axis=1)
        for each in _records(lists, repeats, RECORD_BYTES // lists[0].itemsize)
    ]
    return np.argsort(np.concatenate(ranks, axis=1), axis=1, kind="stable")


@functools.lru_cache(maxsize=1024)
def merging(itemsize: int, repeats: int, taken: int) -> Operation:
    """Merge lists of records, up to the first `taken` of each repeat."""
    width = RECORD_BYTES // itemsize

    def merged(records: Array, order: Array) -> Array:
        return np.take_along_axis(records, order[:, :taken, None], axis=1).reshape(-1)

    def compute(*lists: Array) -> Array:
        records = np.concatenate(_records(lists, repeats, width), axis=1)
        return merged(records, merging_order(lists, repeats))

    def trace(undefined: list[Array], values: list[Any]) -> Array:
        records = np.concatenate(_records(undefined, repeats, width), axis=1)
        is_misplaced = records[:, :, :1].any(axis=1, keepdims=True)
        if values:
            return merged(records | is_misplaced, merging_order(values, repeats))
        lost = records.all(axis=1, keepdims=True) | is_misplaced
        return np.repeat(lost, taken, axis=1).reshape(-1)

    return Rearrangement("mrg_sort", compute, trace=trace)
