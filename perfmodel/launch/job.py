"""What a front end hands over to be launched."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from ..findings import Finding
from ..isa.dtypes import Array
from ..isa.regions import Buffer
from ..isa.roster import Roster
from ..record.blocks import Start
from ..record.session import Session
from .options import Options


@dataclass(frozen=True)
class Job:
    """A kernel bound to its arguments, ready to run once for each block."""

    name: str
    run: Callable[[], object]
    start: Start
    block_count: int
    arguments: list[Buffer]
    kind: str
    """The chip's name for the kind of core that runs it."""
    auto_sync: bool = True
    inputs: Mapping[Buffer, Callable[[], Array]] = field(default_factory=dict)
    """For each argument whose contents a timing-only run may read, what makes its bytes."""
    is_regular: bool = False
    """A promise that its loops and its blocks differ only by what their indexes tell."""
    running: Callable[[], AbstractContextManager[object]] = nullcontext
    """Encloses each pass over its blocks, for a front end that has processes to start and end."""
    reworded: Callable[[Finding], Finding] = field(default=lambda finding: finding)
    """Puts a finding in the words of the kernel's own language."""
    vector_cores: int = 0
    """With each cube core, in a mixed launch."""
    is_undeclared: bool = False
    """Whether nobody has named its kernel type, so that what it calls may yet make it mixed."""

    @property
    def roster(self) -> Roster:
        return Roster(self.block_count, self.kind, self.vector_cores)

    def session(self, options: Options) -> Session:
        return Session(
            options.chip,
            self.roster,
            has_values=not options.timing_only,
            auto_sync=options.auto_sync and self.auto_sync,
            max_instructions=options.max_instructions,
        )
