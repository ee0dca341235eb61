"""Showing the caches the accesses whose time is not simulated, so that they hold what they would.

The same pass tells whether those accesses would cost what the simulated ones did. It compares all
that an address can change: traffic with HBM, meetings between cores, alignment and scalar misses.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.regions import Region
from ..isa.stream import Program, Row
from ..timing.cache import Cache
from ..timing.memory import MemorySystem
from ..timing.timeline import BlockTimeline, Timed
from .reuse import Streamed, Touch, touches_of

_PIECES_OF_L2 = 32
"""Within so short a time that only this part of L2 is replaced, a load that recurs hits."""
_ACCESSES_AT_ONCE = 32
"""Between these, streamed bytes take their share of L2."""
_MOST_CLOSE_CALLS = 0.1


class Costs(NamedTuple):
    """What depends on addresses and on the contents of the caches. The rest follows from rows."""

    fetched: float = 0.0
    evicted: float = 0.0
    """Bytes from and to HBM."""
    scalar_cycles: float = 0.0
    meetings: float = 0.0
    """Accesses at a place that another core is at too."""
    misaligned: float = 0.0


class Period(NamedTuple):
    """The instructions of one period of a loop, in about the order in which they happen."""

    rows: Sequence[Row]
    moments: Array
    """For each, how far through the period it is, from 0 to 1."""
    addresses: Callable[[Array, Array], Array]
    """Given some periods from now and some of the rows, their addresses: a line a period."""
    block: BlockTimeline | None
    """Whose scalar cache it uses; None if each period starts with an empty one."""
    per_block: int
    """How many of the rows in a row belong to one block."""


class Plan(NamedTuple):
    """What warming needs of a period."""

    period: Period
    clean: float
    dirty: float
    """The streamed bytes that it brings into L2."""
    places: Array
    touches: list[Touch]
    """The other accesses to L2, and the place of each one's row in the period."""
    scalars: list[int]
    """The places of its scalar accesses to GM."""


class Span(NamedTuple):
    """Some periods of a loop, counted from now."""

    plan: Plan
    start: int
    stop: int
    cycles: float
    """The time of one."""


class _Listing(NamedTuple):
    """Accesses in order of time."""

    touches: list[Touch]
    numbers: Array
    """Which of `touches` each is."""
    shifts: Array
    times: Array
    """When it happens, in cycles from now."""
    owners: Array
    """Which span it belongs to."""
    is_within: Array
    """False for the period before a span, which is listed so that meetings across the two count."""


class _CloseCalls:
    """Counts the bytes that hit in L2 only just before they were evicted.

    Real cores drift apart, so some would have missed. Each miss evicts more, and the rest follow.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache, self._admitted, self._total = cache, 0.0, 0.0
        self._turns = itertools.count()
        self._watched: deque[tuple[float, Region, int, int]] = deque()

    def follow(self, hits: list[tuple[Region, int]], admitted: float) -> None:
        """Take note of some hits, and of the bytes that have entered L2 meanwhile."""
        if hits:  # one stands for them all, and not always that of the same row
            region, shift = hits[next(self._turns) % len(hits)]
            self._watched.append((self._admitted, region, shift, len(hits)))
        self._admitted += admitted
        self._settle(self._admitted - self._cache.capacity / _PIECES_OF_L2)

    def total(self) -> float:
        self._settle(math.inf)
        return self._total

    def _settle(self, before: float) -> None:
        while self._watched and self._watched[0][0] < before:
            _, region, shift, count = self._watched.popleft()
            self._total += count * self._cache.access(region, shift, False, False)[1]


class Warmer:
    def __init__(
        self, program: Program, chip: Chip, memory: MemorySystem, streamed: Streamed
    ) -> None:
        """The tensors that are `streamed` only take up room."""
        self._chip, self._memory, self._cache = chip, memory, memory.cache
        self._streamed = streamed
        self._touches = {row: touches_of(row) for row in program.rows}

    def plan(self, period: Period) -> Plan:
        clean = dirty = 0.0
        places, touches = [], []
        for place, row in enumerate(period.rows):
            for touch in self._touches[row]:
                region, writes, cached = touch
                in_place = self._streamed.get(region.buffer.memory.allocation)
                if in_place is None:
                    places.append(place)
                    touches.append(touch)
                elif cached:
                    is_dirty = writes and not self._cache.is_busy
                    dirty += region.nbytes * is_dirty
                    # An update in place only dirties what its read has brought in.
                    clean += region.nbytes * ((not is_dirty) - (writes and in_place))
        scalars = [place for place, row in enumerate(period.rows) if _scalar_region(row)]
        return Plan(period, clean, dirty, np.array(places, np.int64), touches, scalars)

    def warm(self, spans: Sequence[Span]) -> tuple[Costs, Callable[[], None]]:
        """Let some periods of each loop pass through L2, all of them evenly over the same time.

        Return their costs, and what to call if they are kept, to fill the scalar caches too.
        """
        scalar_cycles, fill = self._scalar_misses(spans)
        clean = sum(plan.clean * (stop - start) for plan, start, stop, _ in spans)
        dirty = sum(plan.dirty * (stop - start) for plan, start, stop, _ in spans)
        cache, listing = self._cache, _listed(spans)
        if listing is None:
            return Costs(0.0, cache.pass_through(clean, dirty), scalar_cycles), fill
        kept = self._first_mentions(listing, clean + dirty)
        touches = map(listing.touches.__getitem__, listing.numbers[kept].tolist())
        accesses = list(zip(touches, listing.shifts[kept].tolist(), strict=True))
        fetched = evicted = 0.0
        calls = _CloseCalls(cache)
        for first in range(0, len(accesses), _ACCESSES_AT_ONCE):
            some = accesses[first : first + _ACCESSES_AT_ONCE]
            share, admitted, hits = len(some) / len(accesses), 0.0, []
            for (region, writes, cached), shift in some:
                _, missing, pushed_out = cache.access(region, shift, cached, writes)
                admitted += missing * cached
                if not writes:
                    fetched += missing
                    if not missing:
                        hits.append((region, shift))
                if cached or not (writes and cache.is_busy):
                    evicted += pushed_out
            evicted += cache.pass_through(clean * share, dirty * share)
            calls.follow(hits, admitted + (clean + dirty) * share)
        sizes = np.array([each.region.nbytes for each in listing.touches])
        volume = sizes[listing.numbers[listing.is_within]].sum() + clean + dirty
        if calls.total() > _MOST_CLOSE_CALLS * volume:
            fetched = math.inf  # no pace that was measured can be trusted here
        return Costs(fetched, evicted, scalar_cycles, *self._patterns(listing, spans)), fill

    def _first_mentions(self, listing: _Listing, streamed_bytes: float) -> Array:
        """Return the places in a listing of all but the loads that have only just been made."""
        touches, within = listing.touches, np.flatnonzero(listing.is_within)
        numbers, count = listing.numbers[within], len(within)
        forms: dict[object, int] = {}
        keys = [(x.region.buffer.memory.allocation, x.region.run, x.region.axes) for x in touches]
        kinds = np.array([forms.setdefault(key, len(forms)) for key in keys])[numbers]
        lows = np.array([each.region.low for each in touches])[numbers] + listing.shifts[within]
        volumes = (
            np.array([each.region.nbytes for each in touches])[numbers] + streamed_bytes / count
        )
        pieces = np.cumsum(volumes) // max(self._cache.capacity / _PIECES_OF_L2, 1)
        loads = np.flatnonzero(np.array([x.cached and not x.writes for x in touches])[numbers])
        columns = np.stack([lows, kinds, pieces.astype(np.int64)])[:, loads]
        order = np.lexsort(columns)  # which is stable, so that the earliest comes first
        is_again = (columns[:, order[1:]] == columns[:, order[:-1]]).all(axis=0)
        return np.delete(within, loads[order[1:][is_again]])

    def _scalar_misses(self, spans: Sequence[Span]) -> tuple[float, Callable[[], None]]:
        memory, line_bytes = self._memory, self._chip.scalar.cache_line_bytes
        cycles, fetched = 0.0, []
        for (period, *_, scalars), start, stop, _ in (x for x in spans if x.plan.scalars):
            addresses = period.addresses(np.arange(start, stop), np.array(scalars))
            held = memory.scalar_lines[period.block] if period.block else set()
            new: set[object] = set()
            for place, column in zip(scalars, addresses.T.tolist(), strict=True):
                row = period.rows[place]
                region = _scalar_region(row)
                assert region is not None
                for turn, address in enumerate(column):
                    line = region.buffer.memory.allocation, address // line_bytes
                    key = line if period.block else (line, turn, place // period.per_block)
                    if key not in held and key not in new:
                        new.add(key)
                        cycles += memory.scalar_latency(region, address - row.address)
            fetched.append((held, new))

        def fill() -> None:
            for held, new in fetched:
                held |= new

        return cycles, fill

    def patterns_of(self, spans: Sequence[Span]) -> tuple[int, int]:
        """Return how many accesses meet another core's, and how many start inside a sector."""
        listing = _listed(spans)
        return self._patterns(listing, spans) if listing else (0, 0)

    def _patterns(self, listing: _Listing, spans: Sequence[Span]) -> tuple[int, int]:
        l2, touches, numbers = self._chip.l2, listing.touches, listing.numbers
        period, is_counted = min(span.cycles for span in spans), listing.is_within
        lows = np.array([each.region.low for each in touches])[numbers] + listing.shifts
        # Loads meet at one address, and stores only if they are small, in one line.
        can_meet = np.array([not x.writes or x.region.nbytes < l2.sector_bytes for x in touches])
        grains = np.array([l2.line_bytes if each.writes else 1 for each in touches])
        tensors = np.array([id(each.region.buffer.memory.allocation) for each in touches])
        chosen = np.flatnonzero(can_meet[numbers])
        places = np.stack([lows // grains[numbers], tensors[numbers]])
        chosen = chosen[np.lexsort(places[:, chosen])]
        earlier, later = chosen[:-1], chosen[1:]
        meets = (
            (places[:, earlier] == places[:, later]).all(axis=0)
            & (listing.owners[earlier] != listing.owners[later])
            & (listing.times[later] - listing.times[earlier] < 0.99 * period)
        )
        misaligned = np.count_nonzero(lows[is_counted] % l2.sector_bytes)
        return int(np.count_nonzero(meets & is_counted[later])), int(misaligned)

    def reuses(self, steps: Sequence[Timed]) -> bool:
        """Whether any of some instructions touches GM other than to stream through it."""
        for row in {step.row for step in steps}:
            allocations = (each.region.buffer.memory.allocation for each in self._touches[row])
            if _scalar_region(row) or not all(each in self._streamed for each in allocations):
                return True
        return False

    def costs_of(self, steps: Sequence[Timed]) -> tuple[Costs, float]:
        """Return the other costs of simulated instructions, and a scale for their traffic."""
        fetched = evicted = scalar_cycles = hbm = l2 = 0.0
        for step in steps:
            transfer, touches, weight = step.transfer, self._touches[step.row], step.weight
            if transfer and touches:
                region, writes, cached = touches[-1]
                is_followed = region.buffer.memory.allocation not in self._streamed
                if is_followed:
                    fetched += transfer.hbm_read_bytes * weight
                if not writes or (cached and (is_followed or not self._cache.is_busy)):
                    evicted += transfer.hbm_write_bytes * weight
                hbm += (transfer.hbm_read_bytes + transfer.hbm_write_bytes) * weight
                l2 += transfer.l2_bytes * weight
            elif transfer and _scalar_region(step.row):
                scalar_cycles += (step.busy - self._chip.scalar.ub_access_cycles) * weight
        # A miss costs several hits, so a few misses matter even where L2 sets the pace.
        return Costs(fetched, evicted, scalar_cycles), max(hbm, l2 / 4)


def _scalar_region(row: Row) -> Region | None:
    regions = row.first.reads + row.first.writes if row.first.pipe == PROGRAM else ()
    return next((each for each in regions if each.buffer.memory.is_global), None)


def _listed(spans: Sequence[Span]) -> _Listing | None:
    """Return each access that L2 must be told of, if there are any."""
    touches: list[Touch] = []
    columns = []
    for owner, (plan, start, stop, cycles) in enumerate(spans):
        if plan.touches and stop > start:
            period, turns, width = plan.period, np.arange(start - 1, stop), len(plan.touches)
            origins = [period.rows[place].address for place in plan.places]
            shifts = (period.addresses(turns, plan.places) - origins).ravel()
            times = (np.add.outer(turns, period.moments[plan.places]) * cycles).ravel()
            order = np.arange(shifts.size)
            numbers, owners = order % width + len(touches), np.full(shifts.size, owner)
            columns.append((numbers, shifts, times, owners, order >= width))
            touches += plan.touches
    if not touches:
        return None
    joined = [np.concatenate(each) for each in zip(*columns, strict=True)]
    order = np.argsort(joined[2], kind="stable")
    return _Listing(touches, *(each[order] for each in joined))
