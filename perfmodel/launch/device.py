"""A chip in some state: where tensors lie, what L2 holds, and whose code the cores have."""

from __future__ import annotations

import math

from ..errors import Error
from ..isa.regions import Allocation
from ..isa.stream import Program
from ..sample.engine import time_sampled
from ..timing.bound import least_time_us, time_alone_us
from ..timing.cache import Cache
from ..timing.core import Readiness
from ..timing.engine import Engine
from ..timing.timeline import Timeline
from .gm import GlobalMemory
from .held import Held, InheritedCache
from .options import Options


class TooSlowError(Error):
    """A launch is sure to miss its device's deadline, and so was not timed."""

    def __init__(self, least_us: float) -> None:
        super().__init__("one of its blocks alone needs longer than the time to beat.")
        self.least_us = least_us


class Device:
    """Starts in the state that `options` name. A lone launch has one to itself."""

    def __init__(
        self,
        options: Options,
        *,
        is_lasting: bool = False,
        deadline_us: float = math.inf,
        held: Held | None = None,
    ) -> None:
        """For a task of a profile, `held` is what earlier tasks have left in L2."""
        self._options, self._deadline_us, self.held = options, deadline_us, held
        self.gm = GlobalMemory(is_lasting)
        self.cache = Cache(options.chip.l2, is_busy=options.l2 == "busy")
        self._used: set[Allocation] = set()
        self._kernels: set[str] = set()

    def require_in_time(self, program: Program) -> None:
        """Refuse a launch that these blocks of it are sure to take past the deadline."""
        for bound in (least_time_us, time_alone_us) if self._deadline_us < math.inf else ():
            if (least_us := bound(program, self._options.chip)) > self._deadline_us:
                raise TooSlowError(least_us)

    def time(self, name: str, program: Program, options: Options, samples: bool) -> Timeline:
        """Time the launch of a kernel, and keep the state in which it leaves the chip."""
        self.require_in_time(program)
        if self.held is not None:
            self.cache = InheritedCache(options.chip.l2, self.held, program.arguments)
        elif self._options.l2 == "warm":
            # Nobody knows a sequence's inputs at its start, so each is warmed when it first shows.
            self.cache.warm(
                [
                    buffer
                    for buffer in program.buffers_read()
                    if buffer.role in ("", "input") and buffer.memory.allocation not in self._used
                ]
            )
        chip = self._options.chip
        readiness = Readiness(self._code_fetch(name), self._options.l2 == "warm")
        if samples:
            limit, keeps_contents = options.max_instructions, self.gm.is_lasting
            timeline = time_sampled(program, chip, self.cache, readiness, keeps_contents, limit)
        else:
            timeline = Engine(program, chip, self.cache, readiness).finish()
        if not self.gm.is_lasting:  # L2's history is long, and nobody will ask for it
            self.cache = Cache(chip.l2, self.cache.is_busy)
        self.gm.computed.update(buffer.memory.allocation for buffer in program.buffers_written())
        self._used.update(buffer.memory.allocation for buffer in program.arguments)
        self._kernels.add(name)
        return timeline

    def _code_fetch(self, name: str) -> float | None:
        options, chip = self._options, self._options.chip
        if options.first_launch and name not in self._kernels:
            return chip.launch.code_fetch_ns * chip.cycles_per_ns
        # The other kernels of a model push code out of the instruction caches, but not out of L2.
        fetch_ns = chip.l2.latency_ns / chip.launch.calls_per_fetch
        return fetch_ns * chip.cycles_per_ns if options.l2 == "busy" else None
