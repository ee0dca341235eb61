"""The memory system that all cores share: L2's bandwidth in front of HBM.

Each level is one server that takes copies first come, first served, and all it keeps is when it
will next be free. So the moment at which a copy arrives settles when it ends: a copy costs one
SimPy event, and cores fall out of step as they do on a board.

A copy holds its core's port until the slowest of the port, L2 and HBM has moved its bytes. Its
latency follows, and overlaps the next copy.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeVar

from ..hardware.schema import Chip
from ..isa.regions import Allocation, Region
from .cache import Cache
from .hbm import Hbm
from .timeline import BlockTimeline, Figures


@dataclass(frozen=True, slots=True)
class Port:
    """What a copy costs at its own core."""

    least: float = 0.0
    """The least time for which it holds the port."""
    per_byte: float = 0.0
    misaligned: float = 0.0
    """The time, in bytes, that its bursts waste by starting inside a sector."""
    short: float = 0.0
    """The same for bursts that are shorter than a line, which only HBM minds."""
    per_missing_byte: float = 0.0
    """Added for a byte from HBM, whose request keeps its place among those in flight for longer."""
    loss_per_rival: float | None = None
    """How much of `l2.same_line_ns` it loses for each core that waits for the same lines. With
    None it loses all of it, however many there are."""


NO_PORT = Port()

_Place = tuple[Allocation, int]
_Loading = tuple[float, int, float, tuple[float, ...]]
"""When the last load of a place ends, whose that is, when the next has its turn, and when the
loads end that it met there."""
_Merging = tuple[float, int]
"""When the last small write to a line ends, and whose that is."""
_Claim = TypeVar("_Claim", _Loading, _Merging)
_MOST_CLAIMS = 4096


class MemorySystem:
    """An access is a region of a row, and the `shift` from there to the instruction's own."""

    def __init__(self, chip: Chip, cache: Cache) -> None:
        clock, l2 = chip.cycles_per_ns, chip.l2
        self.cache = cache
        self.hbm = Hbm(chip)
        self._translation = chip.launch.first_access_ns * clock
        self._read_cycles = clock / (chip.l2_read_gb_s * l2.efficiency)
        self._write_cycles = clock / (chip.l2_write_gb_s * l2.efficiency)
        self._hit_latency = l2.latency_ns * clock
        self._miss_latency = chip.hbm.latency_ns * clock
        self._store_latency = chip.mte.store_latency_ns * clock
        self._write_buffer = chip.hbm.write_buffer_ns * clock
        self._same_line = l2.same_line_ns * clock
        self._shared_read = l2.shared_read_ns * clock
        self._shared_write = l2.shared_write_ns * clock
        self._sector, self._line = l2.sector_bytes, l2.line_bytes
        self._read_free = self._write_free = self._translation_free = 0.0
        self._loading: dict[_Place, _Loading] = {}
        self._most_loading = 0
        self._merging: dict[_Place, _Merging] = {}
        self.scalar_lines: dict[BlockTimeline, set[object]] = defaultdict(set)
        """The lines of GM in each block's scalar cache."""

    def translate(self, now: float) -> float:
        """Return when a core that touches GM for the first time may go ahead."""
        self._translation_free = max(now, self._translation_free) + self._translation
        return self._translation_free

    def load(
        self, now: float, region: Region, shift: int, port: Port, cached: bool, core: int
    ) -> Figures:
        """Serve a read. Unless it is `cached`, it may hit in L2 but leaves nothing there."""
        least, per_byte, misaligned = port.least, port.per_byte, port.misaligned
        touched, missing, evicted = self.cache.access(region, shift, cached, False)
        # Cores that load one address at once take turns, and waste time on each of its lines.
        conflict, turn = 0.0, now
        met: tuple[float, ...] = ()
        place = region.buffer.memory.allocation, region.low + shift
        rival = self._loading.get(place)
        if rival and rival[0] > now and rival[1] != core:
            conflict = region.run_count * -(-region.run // self._line) * self._same_line
            if port.loss_per_rival is not None:
                met = (*[end for end in rival[3] if end > now], rival[0])
                conflict *= len(met) * port.loss_per_rival
            turn = max(now, rival[2]) + self._shared_read
        begin = now if now > self._read_free else self._read_free
        self._read_free = served = begin + (touched + misaligned) * self._read_cycles + conflict
        l2_busy, hbm_busy = served - begin, 0.0
        l2_begin = begin = begin if begin > turn else turn
        latency, crowding, streaming = self._hit_latency, 0.0, region.nbytes * per_byte
        at_port = (touched + misaligned) * per_byte
        port_busy = least if least > at_port else at_port
        if missing:  # then it queues for HBM too, along with the dirty bytes that it pushes out
            hbm = self.hbm
            if hbm.free_at > begin:
                begin = hbm.free_at
            fetched = missing * (1 + (misaligned + port.short) / touched)
            hbm_busy, crowding = hbm.book(now, fetched, evicted, conflict)
            latency = self._miss_latency + crowding
            if hbm.free_at > served:
                served = hbm.free_at
        released = begin + port_busy
        if served > released:
            released = served
        if missing:
            streaming += missing * port.per_missing_byte
            if streaming > port_busy:  # its wait in HBM's queue counts towards that
                port_busy, released = streaming, max(released, now + streaming)
        end = released + latency
        if len(self._loading) > self._most_loading:
            self._loading = _current(self._loading, now)
            self._most_loading = 4 * len(self._loading) + 64  # a small table is quicker
        self._loading[place] = end, core, turn, met
        hbm_wait, l2_wait = begin - l2_begin + crowding, l2_begin - now
        return (
            released, end, touched, missing, evicted,
            hbm_wait, l2_wait, streaming, port_busy, l2_busy, hbm_busy,
        )  # fmt: skip

    def store(
        self, now: float, region: Region, shift: int, port: Port, cached: bool, core: int
    ) -> Figures:
        """Serve a write. It is posted: it waits for HBM only beyond the write buffer."""
        least, per_byte, misaligned = port.least, port.per_byte, port.misaligned
        touched, _, written = self.cache.access(region, shift, cached, True)
        l2_begin = begin = now if now > self._write_free else self._write_free
        self._write_free = begin + (touched + misaligned) * self._write_cycles
        # HBM gets what this pushes out of L2 or, if it bypasses L2, its own bytes and their waste.
        busy, hbm_busy = written, 0.0
        if not cached:
            written, busy = touched, touched + misaligned + port.short
        if written:
            if (has_room := self.hbm.free_at - self._write_buffer) > begin:
                begin = has_room
            hbm_busy, _ = self.hbm.book(now, 0.0, busy, 0.0)
        at_port = (touched + misaligned) * per_byte
        port_busy = least if least > at_port else at_port
        released = begin + port_busy
        if self._write_free > released:
            released = self._write_free
        merging = (
            self._merge(released, region, shift, core) if region.nbytes < self._sector else 0.0
        )
        end = released + merging + self._store_latency
        hbm_wait, l2_wait = begin - l2_begin, l2_begin - now + merging
        streaming = region.nbytes * per_byte
        l2_busy = self._write_free - l2_begin
        return (
            released, end, touched, 0.0, written,
            hbm_wait, l2_wait, streaming, port_busy, l2_busy, hbm_busy,
        )  # fmt: skip

    def use_l2(self, now: float, nbytes: float) -> float:
        """Move bytes that L2 is known to hold, and return when that is done."""
        self._read_free = max(now, self._read_free) + nbytes * self._read_cycles
        return self._read_free

    def scalar_latency(self, region: Region, shift: int) -> float:
        """Return the cycles in which a scalar cache gets a line."""
        _, missing, _ = self.cache.access(region, shift, False, False)
        return self._miss_latency if missing else self._hit_latency

    def _merge(self, now: float, region: Region, shift: int, core: int) -> float:
        """Return the wait of a write to part of a sector: cores take turns at a line."""
        place = region.buffer.memory.allocation, (region.low + shift) // self._line
        free_at, writer = self._merging.get(place, (now, core))
        done = max(now, free_at) + (0 if writer == core else self._shared_write)
        if len(self._merging) > _MOST_CLAIMS:
            self._merging = _current(self._merging, now)
        self._merging[place] = done, core
        return done - now


def _current(claims: dict[_Place, _Claim], now: float) -> dict[_Place, _Claim]:
    return {place: claim for place, claim in claims.items() if claim[0] > now}
