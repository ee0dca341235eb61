"""Watches a launch as it is recorded, and reports what would make its result undefined.

What happens in a core's own spaces follows from the order of its rows. So once a sequence of rows
has been found faultless there, blocks that issue the same one are checked only in GM.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..findings import FindingLog
from ..hardware.kinds import PROGRAM
from ..isa.instructions import Instruction
from ..isa.operations import CLEAN_CACHE, GET_VALUE, SET_VALUE, Flow
from ..isa.regions import Buffer
from .conflicts import Access, Setup, accesses_in_gm
from .cores import CoreRaces
from .lines import StaleLines
from .overwrites import Overwrites
from .partners import PartnerRaces
from .pipes import PipeRaces
from .unwritten import UnwrittenReads

_SIGNAL = Flow.SIGNAL  # looking up a member of an enum is slow
_Sequences = dict[object, "_Sequences"]
"""Faultless sequences of rows, as a tree: each row that may come next, and what may follow it."""


@dataclass(slots=True)
class _Progress:
    """How far a block has got."""

    node: _Sequences | None
    """Its place among the faultless sequences, or None once it has done something doubtful."""
    unchecked: list[Instruction] | None
    """Its instructions so far, while all have been those of a known sequence."""


class Checker:
    """Is shown each instruction before it takes effect, and again after.

    It computes no values. Where the launch has them, it looks at memory to rule out false alarms.
    """

    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._overwrites = Overwrites(setup, findings)
        self._pipes = PipeRaces(setup, findings, self._overwrites)
        self._cores = CoreRaces(setup, findings)
        self._lines = StaleLines(setup, findings)
        self._has_own_cache = setup.kind_of(0).dispatch == "blocks"  # a CPU's are coherent
        self._partners = PartnerRaces(setup, findings) if setup.has_direct_paths else None
        self._unwritten = UnwrittenReads(setup, findings)
        self._findings = findings
        self._faultless: _Sequences = {}
        self._blocks: dict[int, _Progress] = {}

    def before(self, instruction: Instruction) -> None:
        """Check an instruction against those before it."""
        progress = self._blocks.get(instruction.block)
        if progress is None:
            # Where other cores write to its spaces, its own rows do not tell what happens there.
            progress = _Progress(None, None) if self._partners else _Progress(self._faultless, [])
            self._blocks[instruction.block] = progress
        in_gm = accesses_in_gm(instruction)
        if in_gm or instruction.pipe == PROGRAM or instruction.operation.flow is _SIGNAL:
            self._cores.note(instruction, in_gm)
        if progress.unchecked is not None:  # so far, it has kept to a faultless sequence
            assert progress.node is not None
            following = progress.node.get(instruction.row)
            if in_gm and instruction.pipe == PROGRAM and self._pipes.may_race(in_gm[0]):
                following = None  # that depends on the flags that its local accesses implied
            is_settled = not in_gm and len(instruction.writes) < 2  # a second may be junk padding
            if following is not None and (is_settled or self._unwritten.follow_in_gm(instruction)):
                progress.node = following
                progress.unchecked.append(instruction)
                if in_gm or instruction.pipe == PROGRAM:
                    self._pipes.check_accesses(instruction, in_gm)
                    self._follow_lines(instruction, in_gm)
                return
            for earlier in progress.unchecked:  # to bring the state of its spaces up to date
                self._unwritten.follow_locally(earlier)
                self._pipes.check_locally(earlier)
            progress.unchecked = None
        found = self._findings.total
        is_repeatable = self._unwritten.follow(instruction)
        self._pipes.check(instruction)
        if self._partners:
            self._partners.check(instruction)
        if in_gm or instruction.pipe == PROGRAM:
            self._follow_lines(instruction, in_gm)
        if progress.node is not None:
            is_sure = is_repeatable and not self._overwrites.noted and self._findings.total == found
            progress.node = progress.node.setdefault(instruction.row, {}) if is_sure else None

    def _follow_lines(self, instruction: Instruction, in_gm: list[Access]) -> None:
        operation = instruction.operation
        if operation is CLEAN_CACHE:
            self._lines.clean(instruction)
        elif operation is not GET_VALUE and operation is not SET_VALUE:
            self._lines.note_copy(in_gm)
        elif in_gm and self._has_own_cache:
            self._lines.note_scalar(in_gm[0], self._pipes.finished_before(instruction))

    def after(self, _: Instruction) -> None:
        if self._overwrites.noted:
            self._overwrites.judge()

    def release(self, block: int) -> None:
        """Forget a block that has returned."""
        self._blocks.pop(block, None)
        self._pipes.release(block)
        self._lines.release(block)
        if self._partners:
            self._partners.release(block)
        self._unwritten.release(block)

    def finish(self, arguments: list[Buffer]) -> None:
        """Report what shows only once every block has returned."""
        self._cores.finish()
        self._lines.finish()
        self._unwritten.finish(arguments)
