"""What the blocks of one launch share while they are recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..errors import Error
from ..findings import FindingLog
from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.instructions import Instruction, Work
from ..isa.regions import Region
from ..isa.roster import Roster
from .crossing import Exchange
from .rows import Rows
from .spaces import LocalSpaces


class CubeNeededError(Error):
    """A vector launch has made a call that makes a kernel mixed, unless its type was named."""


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
    roster: Roster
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
    rows: Rows = field(default_factory=Rows)
    exchange: Exchange = field(init=False)
    kinds: dict[str, CoreKind] = field(init=False)
    """In a mixed launch each has the other's spaces too, since both lay out the same buffers."""
    shared: dict[object, Any] = field(default_factory=dict)
    """What a front end keeps for several cores."""
    supported: set[object] = field(default_factory=set)
    """The operations and types that the language has found the chip to have."""
    assumed: set[str] = field(default_factory=set)
    """Parts of the chip in use whose costs nobody has measured."""
    instructions: int = 0
    """How many have been recorded."""
    inputs: Inputs | None = None

    def __post_init__(self) -> None:
        self.block_count = self.roster.blocks
        self.exchange = Exchange(self.roster)
        own = [self.chip.kind(name) for name in self.roster.kinds]
        self.kinds = {kind.name: _with_spaces_of(kind, own) for kind in own}
        self.clocks_shape = self.roster.size, max(len(kind.pipes) for kind in own)
        self._spaces: dict[int, LocalSpaces] = {}
        self._returned: set[int] = set()

    def kind_of(self, index: int) -> CoreKind:
        return self.kinds[self.roster.seat(index).kind]

    def spaces_of(self, index: int) -> LocalSpaces:
        """Return a core's local spaces, which others of its block may reach before it starts."""
        if index not in self._spaces:
            self._spaces[index] = LocalSpaces(self.kind_of(index), self.has_values)
        return self._spaces[index]

    def retire(self, index: int) -> None:
        """Note that a core has returned. Its spaces last until the rest of its block has."""
        members = self.roster.members(self.roster.seat(index).block)
        self._returned.add(index)
        if self.exchange.is_alone or self._returned.issuperset(members):
            for each in filter(self._spaces.__contains__, members):
                if self.on_return:
                    self.on_return(each)
                self._spaces.pop(each).discard_values()


def _with_spaces_of(kind: CoreKind, kinds: list[CoreKind]) -> CoreKind:
    others = tuple(space for each in kinds if each is not kind for space in each.spaces)
    return replace(kind, spaces=kind.spaces + others) if others else kind
