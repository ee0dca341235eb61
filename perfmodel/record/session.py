"""What the blocks of one launch share while they are recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..findings import FindingLog
from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.instructions import Instruction, Work
from ..isa.regions import Region
from .crossing import Exchange
from .rows import Rows


class Predictor(Protocol):
    """Chooses which iterations of a kernel's loops run, and writes the others into the stream."""

    def block_index(self, index: int) -> int:
        """Return what the kernel is to see as the index of the block that is running."""

    def iterate(
        self, recorder: Any, bounds: Sequence[Any], wrap: Callable[[int], int]
    ) -> Iterator[Any]:
        """Yield the indexes of a loop with the bounds of a `range`, each through `wrap`."""

    def depends_on_data(self) -> None:
        """Take note that the kernel has read a value, and so may do anything."""


class Inputs(Protocol):
    """What a timing-only run knows of the contents of memory."""

    def follow(self, work: Work) -> None:
        """Take note of work that takes effect now."""

    def peek(self, region: Region) -> Array | None:
        """Return a region's elements, if they are those of an input."""

    @property
    def depends_on_order(self) -> bool: ...


@dataclass(eq=False)
class Session:
    chip: Chip
    kind: CoreKind
    block_count: int
    has_values: bool
    auto_sync: bool
    max_instructions: int
    findings: FindingLog = field(default_factory=FindingLog)
    readers: Sequence[Callable[[Instruction], None]] = ()
    """Each is shown every instruction as it takes effect, in this order."""
    on_return: Callable[[int], None] | None = None
    """Is told the index of each block that has returned."""
    predictor: Predictor | None = None
    """Without one, every iteration of every block runs."""
    rows: Rows = field(init=False)
    exchange: Exchange = field(default_factory=Exchange)
    supported: set[object] = field(default_factory=set)
    """The operations and types that the language has found the chip to have."""
    assumed: set[str] = field(default_factory=set)
    """Parts of the chip in use whose costs nobody has measured."""
    instructions: int = 0
    """How many have been recorded."""
    inputs: Inputs | None = None

    def __post_init__(self) -> None:
        self.rows = Rows(self.kind)
