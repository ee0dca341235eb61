"""Watches a launch as it is recorded, and reports what would make its result undefined."""

from __future__ import annotations

from ..findings import FindingLog
from ..isa.instructions import Instruction, Program
from ..launch.options import Options
from ..values.execute import execute
from .cores import check_between_cores
from .overwrites import Overwrites
from .pipes import PipeRaces
from .unwritten import UnwrittenReads


class Checker:
    """The observer of a session whose hazards are checked."""

    def __init__(self, options: Options, findings: FindingLog) -> None:
        self._options = options
        self._findings = findings
        self._overwrites = Overwrites(options, findings)
        self._races = PipeRaces(options, findings, self._overwrites)
        self._unwritten = UnwrittenReads(options, findings)

    def apply(self, block: int, instruction: Instruction) -> None:
        """Check an instruction against those before it, and let it take effect."""
        self._unwritten.follow(block, instruction)
        self._races.check(block, instruction)
        if not self._options.timing_only:
            execute(instruction, self._options.saturate)
        if self._overwrites.noted:
            self._overwrites.judge()

    def release(self, block: int) -> None:
        """Forget a block that has returned."""
        self._races.release(block)
        self._unwritten.release(block)

    def finish(self, program: Program) -> None:
        """Report what shows only once every block has returned."""
        check_between_cores(program, self._options.chip.scalar.cache_line_bytes, self._findings)
        self._unwritten.finish(program)
