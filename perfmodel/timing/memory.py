"""The memory system that all cores share: L2's bandwidth in front of HBM.

Each level serves copies first come, first served. The moment a copy arrives settles when it
ends, so a copy costs one SimPy event, and cores fall out of step as they do on a board.
"""

from __future__ import annotations

import math

from ..hardware.schema import Chip
from ..isa.regions import Memory, Region
from .cache import Cache
from .timeline import Transfer

Port = tuple[float, float]
"""The least time that a copy holds its port, and the port's cycles for each byte."""
Access = tuple[bool, float, float, int]
"""Whether an access allocates in L2, the cores and the iterations it stands for, and its core."""

_REMEMBERED_LOADS = 4096
_MOST_HASTE = 8


class MemorySystem:
    def __init__(self, chip: Chip) -> None:
        clock, hbm, l2 = chip.cycles_per_ns, chip.hbm, chip.l2
        self.cache = Cache(l2)
        self._chip = chip
        self._l2_cycles = clock / (l2.peak_gb_s * l2.efficiency)
        self._l2_write_cycles = clock / (l2.write_peak_gb_s * l2.efficiency)
        self._read_cycles = clock / (hbm.peak_gb_s * hbm.read_efficiency)
        self._write_cycles = clock / (hbm.peak_gb_s * hbm.write_efficiency)
        self._hit_latency = l2.latency_ns * clock
        self._miss_latency = hbm.latency_ns * clock
        self._loaded_latency = hbm.loaded_latency_ns * clock
        self._store_latency = chip.mte.store_latency_ns * clock
        self._write_buffer = hbm.write_buffer_ns * clock
        self._window = hbm.load_window_ns * clock
        self._sector, self._line = l2.sector_bytes, l2.line_bytes
        self._l2_free = self._l2_write_free = self._translation_free = 0.0
        self.hbm_free = 0.0
        """When HBM will have served everything asked of it so far."""
        self._load = 0.0
        self._sampled_since = math.inf
        self._in_flight: dict[tuple[Memory, int], tuple[float, int]] = {}

    def translate(self, now: float, share: float) -> float:
        """Return when a core that touches GM for the first time may go ahead."""
        cycles = self._chip.launch.first_access_ns * self._chip.cycles_per_ns
        begin = max(now, self._translation_free)
        self._translation_free = begin + cycles * share
        return begin + cycles * (share + 1) / 2

    def load(
        self,
        now: float,
        region: Region,
        port: Port,
        access: Access,
    ) -> Transfer:
        """Serve a read."""
        cached, share, weight, core = access
        touched, missing, evicted = self.cache.access(region, cached, False, share * weight)
        misaligned, short = self._lost_bytes(region, cached)
        conflict = 0.0
        key = region.buffer.memory, region.low
        rival = self._in_flight.get(key)
        if rival and rival[0] > now and rival[1] != core:
            lines = region.run_count * -(-region.run // self._line)
            conflict = lines * self._chip.l2.same_line_ns * self._chip.cycles_per_ns
        l2_begin = begin = now if now > self._l2_free else self._l2_free
        self._l2_free = served = (
            begin + ((touched + misaligned) * self._l2_cycles + conflict) * share
        )
        latency, crowding = self._hit_latency, 0.0
        if missing:
            fetched = missing * (1 + (misaligned + short) / touched)
            busy = (fetched * self._read_cycles + evicted * self._write_cycles + conflict) * share
            if self.hbm_free > begin:
                begin = self.hbm_free
            crowding = self._loaded_latency * self._use_hbm(now, busy, weight) ** 2
            latency = self._miss_latency + crowding
            if self.hbm_free > served:
                served = self.hbm_free
        least, per_byte = port
        released = max(begin + least, begin + (touched + misaligned) * per_byte, served)
        if len(self._in_flight) > _REMEMBERED_LOADS:
            self._in_flight = {k: v for k, v in self._in_flight.items() if v[0] > now}
        end = released + latency
        self._in_flight[key] = end, core
        hbm_wait, l2_wait = begin - l2_begin + crowding, l2_begin - now
        return Transfer(
            released, end, touched, missing, evicted, hbm_wait, l2_wait, region.nbytes * per_byte
        )

    def store(
        self,
        now: float,
        region: Region,
        port: Port,
        access: Access,
    ) -> Transfer:
        """Serve a write. It is posted: it waits for HBM only beyond the write buffer."""
        cached, share, weight, _ = access
        touched, _, written = self.cache.access(region, cached, True, share * weight)
        misaligned, short = self._lost_bytes(region, cached)
        l2_begin = begin = now if now > self._l2_write_free else self._l2_write_free
        self._l2_write_free = begin + (touched + misaligned) * self._l2_write_cycles * share
        busy = written
        if not cached:
            written, busy = touched, touched + misaligned + short
        if written:
            begin = max(begin, self.hbm_free - self._write_buffer)
            self._use_hbm(now, busy * self._write_cycles * share, weight)
        least, per_byte = port
        released = max(
            begin + least, begin + (touched + misaligned) * per_byte, self._l2_write_free
        )
        end = released + self._store_latency
        hbm_wait, l2_wait = begin - l2_begin, l2_begin - now
        return Transfer(
            released, end, touched, 0, written, hbm_wait, l2_wait, region.nbytes * per_byte
        )

    def use_l2(self, now: float, nbytes: float, access: Access) -> float:
        """Move bytes that L2 is known to hold, and return when that is done."""
        self._l2_free = max(now, self._l2_free) + nbytes * self._l2_cycles * access[1]
        return self._l2_free

    def _use_hbm(self, now: float, cycles: float, weight: float) -> float:
        """Book HBM, and return the share of the recent past for which it was busy."""
        window = self._window
        if weight > 1:
            # Sampled iterations stand for a longer time, in which the start is soon forgotten.
            self._sampled_since = since = min(self._sampled_since, now)
            window = min(window, max(window / min(weight, _MOST_HASTE), (now - since) / 2))
        idle = now - self.hbm_free
        if idle > 0:
            self._load *= math.exp(-idle / window)
            self.hbm_free = now
        load = self._load
        self._load = 1 - (1 - load) * math.exp(-cycles / window)
        self.hbm_free += cycles
        return load

    def _lost_bytes(self, region: Region, cached: bool) -> tuple[float, float]:
        """Return the time, in bytes, lost to bursts that start inside a sector or are short."""
        if region.scatter is not None:  # SIMT asks for whole sectors
            return 0.0, 0.0
        if region.run >= self._line and not region.axes:
            return self._chip.mte.misaligned_bytes if region.low % self._sector else 0.0, 0.0
        bursts, hbm = region.run_count, self._chip.hbm
        misaligned = short = 0.0
        if region.run > self._sector:
            step = math.gcd(self._sector, *(stride for _, stride in region.axes))
            aligned_share = 0 if region.low % step else step / self._sector
            misaligned = bursts * (1 - aligned_share) * self._chip.mte.misaligned_bytes
        if region.run < self._line:
            short = bursts * (hbm.short_burst_bytes if cached else hbm.uncached_burst_bytes)
        return misaligned, short
