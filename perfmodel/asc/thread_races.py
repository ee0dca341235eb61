"""Races between the threads of one SIMT function, which only a thread barrier orders."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..isa.dtypes import Array
from ..isa.regions import Region
from .core import Core


class Touch(NamedTuple):
    """A load or a store: an element for each work item, and its value if the run has them."""

    region: Region
    values: Array | None
    verb: str

    def addresses(self) -> Array:
        region = self.region
        if region.scatter is None:
            return np.arange(region.low, region.high, region.dtype.itemsize)
        return region.starts()

    def bits(self, items: Array) -> Array:
        assert self.values is not None
        values = self.values[items] if self.values.ndim else np.full(len(items), self.values)
        return values.view(f"V{values.itemsize}")


def check_agreement(core: Core, store: Touch, threads: int) -> None:
    """Report threads that store different values to one element."""
    if store.region.scatter is None or store.values is None or not store.values.ndim:
        return
    addresses = store.addresses()
    order = np.argsort(addresses, kind="stable")
    addresses, bits = addresses[order], store.bits(order)
    # Each store is compared with the next to its element, and with the last: one thread's stores
    # land in order, so they may stand between two that race.
    places = np.flatnonzero(addresses[1:] == addresses[:-1])
    earlier = np.concatenate((places, places))
    lasts = np.searchsorted(addresses, addresses[places], side="right") - 1
    later = np.concatenate((places + 1, lasts))
    is_racy = (bits[earlier] != bits[later]) & ((order[later] - order[earlier]) % threads != 0)
    if is_racy.any():
        first, second = earlier[is_racy.argmax()], later[is_racy.argmax()]
        _report(
            core,
            store,
            int(addresses[first]),
            f"work items {order[first]} and {order[second]} of a SIMT function store different "
            "values to one element, in no fixed order.",
            "give each work item an element of its own.",
        )


def check_order(core: Core, earlier: Touch, store: Touch, threads: int) -> None:
    """Report a store that may land before an access which stands earlier in the function.

    It cannot if one thread makes both, for the same item or the store for a later one.
    """
    mine, theirs = store.region, earlier.region
    is_apart = mine.high <= theirs.low or theirs.high <= mine.low
    if is_apart or mine.buffer.memory is not theirs.buffer.memory:
        return
    stored, touched = store.addresses(), earlier.addresses()
    size, is_alike = mine.dtype.itemsize, mine.dtype.itemsize == theirs.dtype.itemsize
    if is_alike and mine.scatter is None and np.array_equal(stored, touched):
        return
    order = np.argsort(stored, kind="stable")
    firsts = np.searchsorted(stored[order], touched - size, side="right")
    lasts = np.searchsorted(stored[order], touched + theirs.dtype.itemsize) - 1
    met = np.flatnonzero(firsts <= lasts)
    items = np.concatenate((met, met))
    storers = order[np.concatenate((firsts[met], lasts[met]))]
    is_racy = (storers < items) | ((storers - items) % threads != 0)
    if is_alike and store.values is not None and earlier.values is not None:
        is_racy &= store.bits(storers) != earlier.bits(items)
    if is_racy.any():
        item, storer = items[is_racy.argmax()], storers[is_racy.argmax()]
        is_one_thread = (storer - item) % threads == 0
        _report(
            core,
            store,
            int(stored[storer]),
            f"work item {storer} of a SIMT function stores to the element that item {item} "
            f"{earlier.verb}, "
            + (
                "earlier on the same thread; the model runs all items at once, and misses that."
                if is_one_thread
                else "on another thread, in no fixed order."
            ),
            "store to another tensor, or call asc.simt.sync_threads between the two.",
        )


def _report(core: Core, store: Touch, address: int, message: str, remedy: str) -> None:
    buffer, size = store.region.buffer, store.region.dtype.itemsize
    core.report(
        "race",
        message,
        remedy,
        buffer=buffer.describe(),
        byte_range=buffer.relative(address, address + size),
    )
