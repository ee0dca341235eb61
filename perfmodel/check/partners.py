"""Races on a local space that another core of the block reaches by a direct path."""

from __future__ import annotations

from collections import defaultdict

from ..findings import FindingLog
from ..isa.instructions import Instruction
from ..isa.regions import Memory
from .conflicts import Access, Setup, race
from .history import History

_REACHED = ("UB", "L1")


class PartnerRaces:
    """Instructions take effect in an order that a board could run them in. So of two that a
    signal orders, the earlier is always seen first."""

    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._setup = setup
        self._findings = findings
        self._histories: dict[Memory, dict[tuple[int, int, bool], History]] = defaultdict(dict)
        """By core, by pipe, and by whether they write."""

    def check(self, instruction: Instruction) -> None:
        for regions, writes in ((instruction.reads, False), (instruction.writes, True)):
            for region in regions:
                if region.buffer.memory.space in _REACHED:
                    self._check(Access(instruction, region, writes))

    def release(self, core: int) -> None:
        """Forget the spaces that a core has used. All of its block have returned."""
        for memory, histories in list(self._histories.items()):
            if any(each == core for each, _, _ in histories):
                del self._histories[memory]

    def _check(self, access: Access) -> None:
        instruction, region, writes = access
        histories, heard = self._histories[region.buffer.memory], instruction.heard
        for (core, pipe, wrote), history in histories.items():
            if core != instruction.block and (writes or wrote):
                finished = 0 if heard is None else int(heard[core, pipe])
                for earlier, shared in history.overlaps(region, finished):
                    self._report(earlier, access, shared)
        key = instruction.block, instruction.pipe, writes
        if key not in histories:
            histories[key] = History(region)
        histories[key].add(access)

    def _report(self, earlier: Access, later: Access, shared: tuple[int, int]) -> None:
        setup = self._setup
        cores = setup.cores_of(earlier.instruction, later.instruction)
        remedy = (
            "hand the buffer over with a cross-core flag, set on the pipe that fills it; and hand "
            "it back with another, set on the last pipe that uses it."
        )
        cause = f"{cores}, with no cross-core flag between them"
        self._findings.add(race(setup, earlier, later, shared, cause, remedy))
