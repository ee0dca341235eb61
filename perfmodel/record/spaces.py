"""The layout of one core's local spaces, such as UB."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ..arithmetic import round_up
from ..findings import Finding, Site
from ..hardware.kinds import CoreKind
from ..isa.access import POISON
from ..isa.regions import BLOCK_BYTES, Buffer, Memory


class LocalSpaces:
    """Buffers are laid out even if they do not fit, so that the report can list them all."""

    def __init__(self, kind: CoreKind, with_values: bool) -> None:
        self.memories = {
            name: Memory(name, size, np.full(size, POISON, np.uint8) if with_values else None)
            for name, size, _ in kind.spaces
        }
        self.buffers: list[Buffer] = []
        self.beyond: tuple[Memory, Site] | None = None
        """The first space that has overflowed, and where that buffer was asked for."""
        self._used: Counter[str] = Counter()
        self._placed: dict[tuple[str, int, int], Buffer] = {}
        self.borrowed: set[Buffer] = set()
        """The buffers that are scratch in the spare part of a space."""
        self._first_in_use = 0

    def allocate(self, space: str, name: str, count: int, nbytes: int, site: Site) -> list[Buffer]:
        """Take `count` buffers from the end of those taken so far."""
        first = self.take(space, count * round_up(nbytes, BLOCK_BYTES))
        return self.lay_out(space, name, first, count, nbytes, site)

    def take(self, space: str, nbytes: int) -> int:
        """Hand out the next bytes of a space, and return their address."""
        self._used[space] += nbytes
        return self._used[space] - nbytes

    def lay_out(
        self, space: str, name: str, first: int, count: int, nbytes: int, site: Site
    ) -> list[Buffer]:
        """Return `count` new buffers, side by side from address `first`."""
        size = round_up(nbytes, BLOCK_BYTES)
        names = [name] if count == 1 else [f"{name}[{slot}]" for slot in range(count)]
        return [
            self._add(space, name, first + slot * size, size, site)
            for slot, name in enumerate(names)
        ]

    def at(self, space: str, name: str, address: int, nbytes: int, site: Site) -> Buffer:
        """Return the buffer that the kernel placed at an address of its own choosing."""
        size = round_up(nbytes, BLOCK_BYTES)
        if (space, address, size) not in self._placed:
            self._placed[space, address, size] = self._add(space, name, address, size, site)
        return self._placed[space, address, size]

    def spare_from(self, space: str) -> int:
        """Return where the part of a space starts that has not been handed out."""
        return self._used[space]

    def borrow(self, space: str, name: str, nbytes: int, site: Site) -> Buffer:
        """Return a buffer at the start of the spare part, which stays spare."""
        buffer = self.at(space, name, self._used[space], nbytes, site)
        self.borrowed.add(buffer)
        return buffer

    def reserve_placed(self, space: str) -> None:
        """Count the buffers that the kernel placed itself as handed out."""
        for buffer in self._placed.values():
            if buffer.memory.space == space and buffer not in self.borrowed:
                self._used[space] = max(self._used[space], buffer.end)

    def start_again(self) -> None:
        """Hand out every space from address 0 again."""
        self._used.clear()
        self._first_in_use = len(self.buffers)

    def in_use(self) -> list[Buffer]:
        """Return the buffers that the kernel placed, or was handed since the last new start."""
        buffers = dict.fromkeys([*self._placed.values(), *self.buffers[self._first_in_use :]])
        return [each for each in buffers if each not in self.borrowed]

    def extent(self, space: str) -> int:
        """Return where the highest buffer of a space ends."""
        return max((each.end for each in self.buffers if each.memory.space == space), default=0)

    def discard_values(self) -> None:
        """The stream outlives the block, and must not keep its bytes."""
        for memory in self.memories.values():
            memory.data, memory.views = None, {}

    def _add(self, space: str, name: str, start: int, size: int, site: Site) -> Buffer:
        buffer = Buffer(name, self.memories[space], start, start + size)
        self.buffers.append(buffer)
        if buffer.end > buffer.memory.size and self.beyond is None:
            self.beyond = buffer.memory, site
        return buffer

    def overflow(self, core: int) -> Finding:
        """Describe every space whose layout does not fit."""
        assert self.beyond is not None
        first, site = self.beyond
        others = [x for x in self.memories.values() if x is not first]
        full = [first, *(x for x in others if self.extent(x.space) > x.size)]
        share = min(x.size * 100 // self.extent(x.space) for x in full)
        return Finding(
            "ub_overflow",
            "\n  and ".join(map(self._listing, full)),
            f"shrink the tile to {share} % of its size or less, or use fewer buffers.",
            (site,),
            core=core,
        )

    def _listing(self, memory: Memory) -> str:
        buffers = [each for each in self.buffers if each.memory is memory]
        groups = Counter((each.name.split("[")[0], each.end - each.start) for each in buffers)
        needed = self.extent(memory.space)
        listing = "".join(
            f"\n    {name}: {count} x {size} B = {count * size} B"
            for (name, size), count in groups.items()
        )
        limit = f"the limit of {memory.space} is {memory.size} B"
        return f"the buffers need {needed} B, but {limit}:{listing}"
