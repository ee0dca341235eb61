"""What a front end hands over to be launched."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..isa.regions import Buffer
from ..isa.stream import Program
from ..record.blocks import Start, record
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

    def session(self, options: Options) -> Session:
        return Session(
            options.chip,
            options.chip.kind(self.kind),
            self.block_count,
            has_values=not options.timing_only,
            auto_sync=options.auto_sync and self.auto_sync,
            max_instructions=options.max_instructions,
        )

    def record(self, session: Session, indexes: Collection[int] | None = None) -> Program:
        """Run the kernel as every block, or as some of them."""
        chosen = range(self.block_count) if indexes is None else indexes
        blocks = record(session, self.start, self.run, chosen)
        return Program(blocks, list(session.rows.values()), self.arguments, self.block_count)
