"""HBM: one server, whose speed and latency depend on its recent traffic."""

from __future__ import annotations

import math

from ..hardware.schema import Chip


class Hbm:
    def __init__(self, chip: Chip) -> None:
        clock, figures = chip.cycles_per_ns, chip.hbm
        self._read_cycles = clock / (figures.peak_gb_s * figures.read_efficiency)
        self._write_cycles = clock / (figures.peak_gb_s * figures.write_efficiency)
        self._turnaround_cycles = clock / figures.peak_gb_s * figures.turnaround
        self._loaded_latency = figures.loaded_latency_ns * clock
        self._window = figures.load_window_ns * clock
        self.free_at = 0.0
        """When it will have served everything asked of it so far."""
        self._idle_cycles = 0.0
        self._load = 0.0
        """The share of the recent past for which it was busy."""
        self._reading = 0.0
        """The share of its recent bytes that were read."""

    @property
    def busy_cycles(self) -> float:
        return self.free_at - self._idle_cycles

    def book(self, now: float, read: float, written: float, stall: float) -> tuple[float, float]:
        """Queue bytes and `stall` idle cycles. Return their time, and the latency of the load."""
        # Both shares are moving averages, which forget the past over one window.
        window = self._window
        idle = now - self.free_at
        if idle > 0:
            self._load *= math.exp(-idle / window)
            self._idle_cycles += idle
            self.free_at = now
        # In random order, the chance that a write follows a read is the share of reads.
        write_cycles = self._write_cycles + self._turnaround_cycles * self._reading
        cycles = read * self._read_cycles + written * write_cycles + stall
        self.free_at += cycles
        load, kept = self._load, math.exp(-cycles / window)
        self._load = 1 - (1 - load) * kept
        self._reading += (read / (read + written) - self._reading) * (1 - kept)
        return cycles, self._loaded_latency * (load * load)
