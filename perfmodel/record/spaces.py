"""The layout of one core's UB."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ..arithmetic import round_up
from ..findings import Finding, Site
from ..isa.access import POISON
from ..isa.regions import BLOCK_BYTES, Buffer, Memory


class UnifiedBuffer:
    """Buffers are laid out even if they do not fit, so that the report can list them all."""

    def __init__(self, size: int, with_values: bool) -> None:
        self.memory = Memory(size, False, np.full(size, POISON, np.uint8) if with_values else None)
        self.buffers: list[Buffer] = []
        self.used = 0
        self.beyond: Site | None = None
        """Where the first buffer that does not fit was asked for."""
        self._placed: dict[tuple[int, int], Buffer] = {}

    def allocate(self, name: str, count: int, nbytes: int, site: Site) -> list[Buffer]:
        """Take `count` buffers from the end of those taken so far."""
        size = round_up(nbytes, BLOCK_BYTES)
        first, self.used = self.used, self.used + count * size
        names = [name] if count == 1 else [f"{name}[{slot}]" for slot in range(count)]
        return [self._add(name, first + slot * size, size, site) for slot, name in enumerate(names)]

    def at(self, name: str, address: int, nbytes: int, site: Site) -> Buffer:
        """Return the buffer that the kernel placed at an address of its own choosing."""
        size = round_up(nbytes, BLOCK_BYTES)
        if (address, size) not in self._placed:
            self._placed[address, size] = self._add(name, address, size, site)
        return self._placed[address, size]

    def _add(self, name: str, start: int, size: int, site: Site) -> Buffer:
        buffer = Buffer(name, self.memory, start, start + size)
        self.buffers.append(buffer)
        if buffer.end > self.memory.size and self.beyond is None:
            self.beyond = site
        return buffer

    def overflow(self, core: int) -> Finding:
        """Describe a layout that does not fit."""
        groups = Counter((each.name.split("[")[0], each.end - each.start) for each in self.buffers)
        needed = max(buffer.end for buffer in self.buffers)
        listing = "".join(
            f"\n    {name}: {count} x {size} B = {count * size} B"
            for (name, size), count in groups.items()
        )
        return Finding(
            "ub_overflow",
            f"the buffers need {needed} B, but the limit of UB is {self.memory.size} B:{listing}",
            f"shrink the tile to {self.memory.size * 100 // needed} % of its size or less, "
            "or use fewer buffers.",
            (self.beyond,) if self.beyond else (),
            core=core,
        )
