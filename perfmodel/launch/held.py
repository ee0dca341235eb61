"""A busy L2 in which earlier kernels have left some of a launch's own tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..hardware.schema import L2
from ..isa.regions import Allocation, Buffer, Region
from ..timing.cache import Cache


class Slot(NamedTuple):
    """One tensor of a launch.

    It is named by its size, since a kernel may take a task's tensors in other shapes, or only some.
    """

    role: str
    """``input`` or ``output``."""
    nbytes: int
    rank: int
    """How many tensors of the same role and size come before it."""


Held = frozenset[Slot]
"""The tensors that are in L2, and dirty, when a launch starts."""


def slots_of(tensors: Iterable[tuple[str, int]]) -> list[Slot]:
    """Return the slot of each of a launch's tensors, given their roles and bytes in order."""
    seen: Counter[tuple[str, int]] = Counter()
    slots = []
    for tensor in tensors:
        slots.append(Slot(*tensor, seen[tensor]))
        seen[tensor] += 1
    return slots


class InheritedCache(Cache):
    """In a busy L2 a write pays for its write-back at once, so a dirty byte has been paid for.

    Writing it again is free. That goes for the tensors held, and for a workspace that is reused.
    """

    def __init__(self, figures: L2, held: Held, arguments: Sequence[Buffer]) -> None:
        super().__init__(figures, is_busy=True)
        slots = slots_of((each.role, each.end - each.start) for each in arguments)
        resident = [each for each, slot in zip(arguments, slots, strict=True) if slot in held]
        self.warm(resident)
        workspaces = [each for each in arguments if each.role == "workspace"]
        self._paid: set[Allocation] = {x.memory.allocation for x in (*resident, *workspaces)}

    def access(
        self, region: Region, shift: int, allocate: bool, writing: bool
    ) -> tuple[int, int, float]:
        nbytes, missing, evicted = super().access(region, shift, allocate, writing)
        if writing and region.buffer.memory.allocation in self._paid:
            evicted = missing
        return nbytes, missing, evicted
