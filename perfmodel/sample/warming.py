"""Showing L2 the accesses whose time is not simulated, so that it holds what it would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..isa.dtypes import Array
from ..isa.regions import Allocation
from ..isa.stream import Program, Row
from ..timing.cache import Cache
from ..timing.timeline import Timed
from .reuse import Touch, streamed, touches_of

_ACCESSES_AT_ONCE = 32
"""Between these, streamed bytes take their share of L2."""
_MOST_LISTED = 1 << 17


class Traffic(NamedTuple):
    """The bytes to and from HBM that depend on what L2 holds. The rest follow from the rows."""

    fetched: float
    evicted: float


class Period(NamedTuple):
    """The accesses to GM in one period of a loop, in about the order in which they happen."""

    rows: Sequence[Row]
    moments: Array
    """For each, how far through the period it is, from 0 to 1."""
    addresses: Callable[[Array, Array], Array]
    """Given some periods from now and some of the rows, their addresses: a line a period."""


class Plan(NamedTuple):
    """What warming needs of a period."""

    period: Period
    clean: float
    dirty: float
    """The streamed bytes that it brings into L2."""
    chosen: Array
    touches: list[tuple[Touch, int]]
    """The other accesses: the place of each one's row, and each with that row's own address."""


class Warmer:
    def __init__(self, program: Program, cache: Cache, sector: int, keeps_contents: bool) -> None:
        """Unless it `keeps_contents` for later launches, streamed tensors only take up room."""
        self._program, self._cache, self._sector = program, cache, sector
        self._keeps_contents = keeps_contents
        allocations = {buffer.memory.allocation for buffer in program.arguments}
        self._resident = {each for each in allocations if cache.holds_any_of(each)}
        self._touches = {row: touches_of(row) for row in program.rows}

    @cached_property
    def _streamed(self) -> dict[Allocation, bool]:
        if self._keeps_contents:
            return {}
        found = streamed(self._program, self._sector)
        return {each: in_place for each, in_place in found.items() if each not in self._resident}

    def touches_gm(self, row: Row) -> bool:
        return bool(self._touches[row])

    def plan(self, period: Period) -> Plan:
        clean = dirty = 0.0
        chosen, touches = [], []
        for place, row in enumerate(period.rows):
            for touch in self._touches[row]:
                region, writes, cached = touch
                in_place = self._streamed.get(region.buffer.memory.allocation)
                if in_place is None:
                    chosen.append(place)
                    touches.append((touch, row.address))
                elif cached:
                    is_dirty = writes and not self._cache.is_busy
                    dirty += region.nbytes * is_dirty
                    # An update in place only dirties what its read has brought in.
                    clean += region.nbytes * ((not is_dirty) - (writes and in_place))
        return Plan(period, clean, dirty, np.array(chosen, np.int64), touches)

    def warm(self, spans: Sequence[tuple[Plan, int, int]]) -> Traffic:
        """Let some periods of each loop pass, all of them evenly over the same time."""
        listed = sum(len(plan.touches) * (stop - start) for plan, start, stop in spans)
        if listed > _MOST_LISTED and any(stop - start > 1 for _, start, stop in spans):
            first = self.warm([(plan, start, (start + stop) // 2) for plan, start, stop in spans])
            second = self.warm([(plan, (start + stop) // 2, stop) for plan, start, stop in spans])
            return Traffic(first.fetched + second.fetched, first.evicted + second.evicted)
        cache = self._cache
        clean = sum(plan.clean * (stop - start) for plan, start, stop in spans)
        dirty = sum(plan.dirty * (stop - start) for plan, start, stop in spans)
        if not listed:
            return Traffic(0.0, cache.pass_through(clean, dirty))
        accesses = _in_order(spans)
        fetched = evicted = 0.0
        for first_access in range(0, listed, _ACCESSES_AT_ONCE):
            some = accesses[first_access : first_access + _ACCESSES_AT_ONCE]
            for (region, writes, cached), shift in some:
                _, missing, pushed_out = cache.access(region, shift, cached, writes)
                if not writes:
                    fetched += missing
                if not (writes and cache.is_busy):
                    evicted += pushed_out
            evicted += cache.pass_through(clean * len(some) / listed, dirty * len(some) / listed)
        return Traffic(fetched, evicted)

    def traffic_of(self, steps: Sequence[Timed]) -> tuple[Traffic, float]:
        """Return the same figures for simulated instructions, and a scale for changes in them."""
        fetched = evicted = hbm = l2 = 0.0
        for step in steps:
            transfer, touches = step.transfer, self._touches[step.row]
            if transfer and touches:
                region, writes, cached = touches[-1]
                if region.buffer.memory.allocation not in self._streamed:
                    fetched += transfer.hbm_read_bytes * step.weight
                if not writes or (cached and not self._cache.is_busy):
                    evicted += transfer.hbm_write_bytes * step.weight
                hbm += (transfer.hbm_read_bytes + transfer.hbm_write_bytes) * step.weight
                l2 += transfer.l2_bytes * step.weight
        # A miss costs several hits, so few misses matter even where L2 sets the pace.
        return Traffic(fetched, evicted), max(hbm, l2 / 4)


def _in_order(spans: Sequence[tuple[Plan, int, int]]) -> list[tuple[Touch, int]]:
    """Return each access that L2 must be told of, with its shift, in order of time."""
    touches: list[Touch] = []
    moments, numbers, shifts = [], [], []
    for plan, start, stop in spans:
        if plan.touches and stop > start:
            turns = np.arange(start, stop)
            origins = [origin for _, origin in plan.touches]
            shifts.append((plan.period.addresses(turns, plan.chosen) - origins).reshape(-1))
            offsets = np.add.outer(turns - start, plan.period.moments[plan.chosen])
            moments.append(offsets.reshape(-1) / (stop - start))
            numbers.append(np.tile(np.arange(len(origins)) + len(touches), stop - start))
            touches += [touch for touch, _ in plan.touches]
    order = np.argsort(np.concatenate(moments), kind="stable")
    in_order = map(touches.__getitem__, np.concatenate(numbers)[order].tolist())
    return list(zip(in_order, np.concatenate(shifts)[order].tolist(), strict=True))
