"""What a front end hands over to be launched."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..isa.dtypes import Array
from ..isa.regions import Buffer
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

    def session(self, options: Options) -> Session:
        return Session(
            options.chip,
            options.chip.kind(self.kind),
            self.block_count,
            has_values=not options.timing_only,
            auto_sync=options.auto_sync and self.auto_sync,
            max_instructions=options.max_instructions,
        )
