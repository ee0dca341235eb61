"""The memory system that all cores share: L2's bandwidth in front of HBM.

Each level serves copies first come, first served. The moment a copy arrives settles when it
ends, so a copy costs one SimPy event, and cores fall out of step as they do on a board.
"""

from __future__ import annotations

from ..hardware.schema import Chip
from ..isa.regions import Allocation, Region
from .cache import Cache
from .hbm import Hbm
from .timeline import Transfer

Port = tuple[float, float, float, float]
"""The least time that a copy holds its port, the port's cycles for each byte, and the time, in
bytes, that its misaligned bursts and its short ones waste."""
NO_PORT: Port = (0.0, 0.0, 0.0, 0.0)
Access = tuple[bool, float, float, int]
"""Whether an access allocates in L2, the cores and the iterations it stands for, and its core."""
_Claims = dict[tuple[Allocation, int], tuple[float, int, float]]
"""For a place in GM: when its last access ends, whose that is, and when the next has its turn."""

_MOST_CLAIMS = 4096


class MemorySystem:
    def __init__(self, chip: Chip, cache: Cache) -> None:
        clock, l2 = chip.cycles_per_ns, chip.l2
        self.cache = cache
        self.hbm = Hbm(chip)
        self._translation = chip.launch.first_access_ns * clock
        self._read_cycles = clock / (l2.peak_gb_s * l2.efficiency)
        self._write_cycles = clock / (l2.write_peak_gb_s * l2.efficiency)
        self._hit_latency = l2.latency_ns * clock
        self._miss_latency = chip.hbm.latency_ns * clock
        self._store_latency = chip.mte.store_latency_ns * clock
        self._write_buffer = chip.hbm.write_buffer_ns * clock
        self._same_line = l2.same_line_ns * clock
        self._shared_read = l2.shared_read_ns * clock
        self._shared_write = l2.shared_write_ns * clock
        self._sector, self._line = l2.sector_bytes, l2.line_bytes
        self._read_free = self._write_free = self._translation_free = 0.0
        self._loading: _Claims = {}
        self._merging: _Claims = {}

    def translate(self, now: float, share: float) -> float:
        """Return when a core that touches GM for the first time may go ahead."""
        begin = max(now, self._translation_free)
        self._translation_free = begin + self._translation * share
        return begin + self._translation * (share + 1) / 2

    def load(self, now: float, region: Region, port: Port, access: Access) -> Transfer:
        """Serve a read."""
        least, per_byte, misaligned, short = port
        cached, share, weight, core = access
        touched, missing, evicted = self.cache.access(region, cached, False, share * weight)
        conflict, turn = 0.0, now
        key = region.buffer.memory.allocation, region.low
        rival = self._loading.get(key)
        if rival and rival[0] > now and rival[1] != core:
            conflict = region.run_count * -(-region.run // self._line) * self._same_line * share
            # Not times `share`: stand-ins run only where few loads are shared, and so few meet.
            turn = max(now, rival[2]) + self._shared_read
        begin = now if now > self._read_free else self._read_free
        served = begin + (touched + misaligned) * self._read_cycles * share + conflict
        self._read_free = served
        l2_begin = begin = begin if begin > turn else turn
        latency, crowding = self._hit_latency, 0.0
        if missing:
            hbm = self.hbm
            if hbm.free_at > begin:
                begin = hbm.free_at
            fetched = missing * (1 + (misaligned + short) / touched)
            crowding = hbm.book(now, fetched * share, evicted * share, conflict, weight)
            latency = self._miss_latency + crowding
            if hbm.free_at > served:
                served = hbm.free_at
        released = max(begin + least, begin + (touched + misaligned) * per_byte, served)
        end = released + latency
        if len(self._loading) > _MOST_CLAIMS:
            self._loading = _current(self._loading, now)
        self._loading[key] = end, core, turn
        hbm_wait, l2_wait = begin - l2_begin + crowding, l2_begin - now
        return Transfer(
            released, end, touched, missing, evicted, hbm_wait, l2_wait, region.nbytes * per_byte
        )

    def store(self, now: float, region: Region, port: Port, access: Access) -> Transfer:
        """Serve a write. It is posted: it waits for HBM only beyond the write buffer."""
        least, per_byte, misaligned, short = port
        cached, share, weight, _ = access
        touched, _, written = self.cache.access(region, cached, True, share * weight)
        l2_begin = begin = now if now > self._write_free else self._write_free
        self._write_free = begin + (touched + misaligned) * self._write_cycles * share
        busy = written
        if not cached:
            written, busy = touched, touched + misaligned + short
        if written:
            begin = max(begin, self.hbm.free_at - self._write_buffer)
            self.hbm.book(now, 0.0, busy * share, 0.0, weight)
        released = max(begin + least, begin + (touched + misaligned) * per_byte, self._write_free)
        merging = self._merge(released, region, access) if region.nbytes < self._sector else 0.0
        end = released + merging + self._store_latency
        hbm_wait, l2_wait = begin - l2_begin, l2_begin - now + merging
        return Transfer(
            released, end, touched, 0, written, hbm_wait, l2_wait, region.nbytes * per_byte
        )

    def use_l2(self, now: float, nbytes: float, access: Access) -> float:
        """Move bytes that L2 is known to hold, and return when that is done."""
        self._read_free = max(now, self._read_free) + nbytes * self._read_cycles * access[1]
        return self._read_free

    def scalar_latency(self, region: Region) -> float:
        """Return the cycles in which a scalar cache gets a line."""
        _, missing, _ = self.cache.access(region, False, False, 1.0)
        return self._miss_latency if missing else self._hit_latency

    def _merge(self, now: float, region: Region, access: Access) -> float:
        """Return the wait of a write to part of a sector: cores take turns at a line."""
        _, share, _, core = access
        key = region.buffer.memory.allocation, region.low // self._line
        _, writer, free_at = self._merging.get(key, (now, core, now))
        done = max(now, free_at) + (0 if writer == core else self._shared_write * share)
        if len(self._merging) > _MOST_CLAIMS:
            self._merging = _current(self._merging, now)
        self._merging[key] = done, core, done
        return done - now


def _current(claims: _Claims, now: float) -> _Claims:
    return {place: claim for place, claim in claims.items() if claim[0] > now}
