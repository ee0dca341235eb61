"""A time that a launch cannot beat, found without simulating it."""

from __future__ import annotations

from collections import defaultdict

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.stream import Program
from .cache import Cache
from .memory import MemorySystem
from .plans import Plans


def least_time_us(program: Program, chip: Chip) -> float:
    """Return the work of the busiest pipe of any block, leaving out all that waits for memory."""
    memory, most = MemorySystem(chip, Cache(chip.l2)), 0.0
    kinds = {block.kind for block in program.blocks}
    plans = {kind: Plans(chip, chip.kind(kind), memory) for kind in kinds}
    for block in {each.shape: each for each in program.blocks}.values():
        cycles: dict[int, float] = defaultdict(float)
        for row, count in block.counts().items():
            plan = plans[block.kind][row]
            cycles[PROGRAM] += count * plan.issue_cycles
            if plan.fixed:
                cycles[plan.pipe] += count * (plan.fixed.cycles + min(plan.fixed.gap, 0))
        most = max([most, *cycles.values()])
    return most / chip.core.clock_mhz
