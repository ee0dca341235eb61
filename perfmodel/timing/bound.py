"""Times that a launch cannot beat, found without simulating all of it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.regions import Region
from ..isa.stream import Program, has_signals
from .cache import Cache
from .core import Readiness
from .engine import Engine
from .memory import MemorySystem
from .plans import Plans

_FEWEST_BLOCKS, _LONGEST_BLOCK = 8, 4000
"""Otherwise one block by itself may cost nearly as much as the launch on the fast engine."""


class _Flawless(Cache):
    """An L2 that holds everything, and never has to write back."""

    def access(
        self, region: Region, shift: int, allocate: bool, writing: bool
    ) -> tuple[int, int, float]:
        return super().access(region, shift, False, writing)[0], 0, 0.0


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


def time_alone_us(program: Program, chip: Chip) -> float:
    """Return the time of the first block with the chip to itself and no misses; 0 if that is dear.

    Unlike `least_time_us`, it counts the time in which the pipes wait for each other.
    """
    first = program.blocks[0]
    # The fast engine must simulate what does not repeat, and on many cores.
    longest = max(_LONGEST_BLOCK, 2 * sum(len(part.rows) for part in first.parts))
    is_cheap = program.block_count >= _FEWEST_BLOCKS and first.length <= longest
    if not is_cheap or has_signals(program.rows):
        return 0.0
    return (
        Engine(replace(program, blocks=[first]), chip, _Flawless(chip.l2), Readiness(is_warm=True))
        .finish()
        .time_us
    )
