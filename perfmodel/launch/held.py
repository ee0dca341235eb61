"""The L2 that a task inherits: full, partly dirty, and perhaps with some of its own tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..hardware.schema import L2
from ..isa.regions import Buffer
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


class Held(NamedTuple):
    """What L2 holds when a launch starts."""

    slots: frozenset[Slot] = frozenset()
    """Those of its own tensors that are there."""
    dirty: float | None = None
    """The share of the rest that has yet to be written back. If that is not known, it is what
    tasks like this one would leave."""


def slots_of(tensors: Iterable[tuple[str, int]]) -> list[Slot]:
    """Return the slot of each of a launch's tensors, given their roles and bytes in order."""
    seen: Counter[tuple[str, int]] = Counter()
    slots = []
    for tensor in tensors:
        slots.append(Slot(*tensor, seen[tensor]))
        seen[tensor] += 1
    return slots


class InheritedCache(Cache):
    """Whatever enters it, read or written, pushes out as much of what earlier tasks have left.

    Those bytes are taken to be well mixed, so each costs the same share of a write-back.
    """

    def __init__(self, figures: L2, held: Held, arguments: Sequence[Buffer]) -> None:
        super().__init__(figures)
        slots = slots_of((each.role, each.end - each.start) for each in arguments)
        resident = [x for x, slot in zip(arguments, slots, strict=True) if slot in held.slots]
        self._dirty = _written_share(set(slots) - held.slots) if held.dirty is None else held.dirty
        others = max(self.capacity - sum(x.end - x.start for x in resident), 0)
        self.pass_through(others * (1 - self._dirty), others * self._dirty)
        self.warm(resident)

    def resized(self, figures: L2) -> Cache:
        return InheritedCache(figures, Held(dirty=self._dirty), ())


def _written_share(slots: set[Slot]) -> float:
    read, written = (sum(x.nbytes for x in slots if x.role == role) for role in ("input", "output"))
    return written / max(read + written, 1)
