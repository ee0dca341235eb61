"""Watches a launch as it is recorded, and reports what would make its result undefined."""

from __future__ import annotations

from ..findings import FindingLog
from ..isa.instructions import Instruction
from ..isa.regions import Buffer
from .conflicts import Rules
from .cores import CoreRaces
from .overwrites import Overwrites
from .pipes import PipeRaces
from .unwritten import UnwrittenReads


class Checker:
    """Is shown each instruction before it takes effect, and again after.

    It computes no values. Where the launch has them, it looks at memory to rule out false alarms.
    """

    def __init__(self, rules: Rules, findings: FindingLog) -> None:
        self._overwrites = Overwrites(rules, findings)
        self._pipes = PipeRaces(rules, findings, self._overwrites)
        self._cores = CoreRaces(rules, findings)
        self._unwritten = UnwrittenReads(rules, findings)

    def before(self, instruction: Instruction) -> None:
        """Check an instruction against those before it."""
        self._unwritten.follow(instruction)
        self._pipes.check(instruction)
        self._cores.note(instruction)

    def after(self, _: Instruction) -> None:
        if self._overwrites.noted:
            self._overwrites.judge()

    def release(self, block: int) -> None:
        """Forget a block that has returned."""
        self._pipes.release(block)
        self._unwritten.release(block)

    def finish(self, arguments: list[Buffer]) -> None:
        """Report what shows only once every block has returned."""
        self._cores.finish()
        self._unwritten.finish(arguments)
