"""What the blocks of one launch share while they are recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..findings import FindingLog
from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.instructions import Instruction
from ..isa.stream import Row
from .crossing import Exchange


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
    loops: Callable[..., Iterator[Any]] | None = None
    """Chooses which iterations of an `asc.range` loop run; None runs them all."""
    rows: dict[object, Row] = field(default_factory=dict)
    exchange: Exchange = field(default_factory=Exchange)
    supported: set[object] = field(default_factory=set)
    """The operations and types that the language has found the chip to have."""
    assumed: set[str] = field(default_factory=set)
    """Parts of the chip in use whose costs nobody has measured."""
    instructions: int = 0
