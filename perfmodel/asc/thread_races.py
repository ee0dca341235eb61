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
    order = _telling_storers(store, stored, threads)
    firsts = np.searchsorted(stored[order], touched - size, side="right")
    counts = np.searchsorted(stored[order], touched + theirs.dtype.itemsize) - firsts
    # Pair each item with every one of those that stores to any of its bytes.
    items = np.repeat(np.arange(len(touched)), counts)
    storers = order[np.arange(len(items)) + (firsts + counts - np.cumsum(counts))[items]]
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


def _telling_storers(store: Touch, addresses: Array, threads: int) -> Array:
    """Return, by address, at most five items an element, one of which races if any of its does.

    Pairing them all could take the square of their number. A storer is harmless to an access by
    sharing its value, or its thread and coming later. So keep an element's first storer, the first
    with another value and one unlike that in thread; then the same with thread and value swapped.
    """
    order = np.argsort(addresses, kind="stable")
    _, heads, element = np.unique(addresses[order], return_index=True, return_inverse=True)
    if len(heads) == len(order):
        return order

    def first_of_each(is_among: Array) -> Array:
        firsts, places = heads.copy(), np.flatnonzero(is_among)
        found, earliest = np.unique(element[places], return_index=True)
        firsts[found] = places[earliest]
        return firsts

    thread = order % threads
    value = thread if store.values is None else store.bits(order)
    kept = [heads]
    for one, other in ((value, thread), (thread, value)):
        is_unlike = one != one[heads][element]
        seconds = first_of_each(is_unlike)
        kept += seconds, first_of_each(is_unlike & (other != other[seconds][element]))
    return np.asarray(order[np.unique(np.concatenate(kept))])


def _report(core: Core, store: Touch, address: int, message: str, remedy: str) -> None:
    buffer, size = store.region.buffer, store.region.dtype.itemsize
    core.report(
        "race",
        message,
        remedy,
        buffer=buffer.describe(),
        byte_range=buffer.relative(address, address + size),
    )
