"""The 950's direct paths between a cube core and its vector cores."""

from __future__ import annotations

from ..isa.cube import SUM_BYTES, Fixpipe
from ..isa.instructions import Instruction
from ..isa.roster import PARTNER
from .cube import CubeMoveUnit
from .timeline import Limit


class DirectUnit(CubeMoveUnit):
    """Timed as a move within the cube core. It does not slow the other core's own accesses."""

    limit = Limit("the direct paths", "memory")

    def takes(self, instruction: Instruction) -> bool:
        return any(each.buffer.role == PARTNER for each in instruction.writes)

    def _port_cycles(self, instruction: Instruction) -> float:
        operation, figures = instruction.operation, self._figures
        if not (isinstance(operation, Fixpipe) and operation.is_half):
            return super()._port_cycles(instruction)
        # The two halves go through two ports at once, and here follow each other.
        written = instruction.writes[0].nbytes / (2 * figures.local_bytes_per_cycle)
        return max(written, instruction.reads[0].nbytes / SUM_BYTES / figures.sums_per_cycle)
