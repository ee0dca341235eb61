"""The cores that a launch starts, and each one's place among them."""

from __future__ import annotations

from typing import NamedTuple

CUBE, VECTOR = "cube", "vector"
"""The chip's names for the two kinds of core that can share a launch."""
PARTNER = "partner"
"""The role of a buffer through which a core reaches a local space of another in its block."""


class Seat(NamedTuple):
    """Where one core stands in its launch."""

    kind: str
    number: int
    """Among the cores of its kind: what the kernel sees as its block index."""
    block: int
    place: int
    """Among its block's cores of its kind."""
    ratio: int
    """How many of its kind a block has."""


class Roster(NamedTuple):
    """A block is one core of `kind`; in a mixed launch, a cube core with its vector cores.

    Clocks and streams know a core by its index, which counts those of `kind` and then the others.
    """

    blocks: int
    kind: str = VECTOR
    vector_cores: int = 0
    """With each cube core."""

    @property
    def is_mixed(self) -> bool:
        return self.vector_cores > 0

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind, VECTOR) if self.vector_cores else (self.kind,)

    @property
    def size(self) -> int:
        return self.blocks * (1 + self.vector_cores)

    def of_kind(self, kind: str) -> range:
        return range(self.blocks) if kind == self.kind else range(self.blocks, self.size)

    def in_block(self, block: int, kind: str) -> range:
        ratio = 1 if kind == self.kind else self.vector_cores
        return self.of_kind(kind)[block * ratio : (block + 1) * ratio]

    def members(self, block: int) -> list[int]:
        return [index for kind in self.kinds for index in self.in_block(block, kind)]

    def seat(self, index: int) -> Seat:
        if index < self.blocks or not self.vector_cores:
            return Seat(self.kind, index, index, 0, 1)
        number = index - self.blocks
        return Seat(VECTOR, number, *divmod(number, self.vector_cores), self.vector_cores)

    def describe(self, index: int) -> str:
        """Name a core for a message: ``core 3``, or in a mixed launch ``vector core 3``."""
        seat = self.seat(index)
        return f"{seat.kind} core {seat.number}" if self.vector_cores else f"core {index}"
