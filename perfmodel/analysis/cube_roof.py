"""The cube's peak, which depends on the types that it multiplies."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..isa.cube import SIDE, Mmad
from ..isa.instructions import Instruction
from ..isa.roster import CUBE
from ..isa.stream import Row
from ..timing.cube import mmad_cycles
from ..timing.timeline import Timeline

_FULL_DEPTH = 256
"""A length of K that no type pads."""


class CubeWork(NamedTuple):
    flops: float
    peak_gflops: float
    """The rate at which all the chip's cubes could do those operations, in their types."""
    dtype: str
    """Those types, such as ``float16`` or ``float16+int8``."""


def is_product(instruction: Instruction) -> bool:
    return isinstance(instruction.operation, Mmad)


def cube_work(timeline: Timeline) -> CubeWork:
    chip, counts = timeline.chip, Counter[Row]()
    for block in timeline.program.blocks:
        counts.update(block.counts())
    flops = cycles = 0.0
    types = set()
    for row, count in counts.items():
        if isinstance(operation := row.first.operation, Mmad):
            assert chip.cube is not None
            own = count * operation.flops * row.first.count
            full = operation.product._replace(m=SIDE, n=SIDE, k=_FULL_DEPTH)
            per_cycle = operation.flops * SIDE * SIDE * _FULL_DEPTH / mmad_cycles(chip.cube, full)
            flops, cycles = flops + own, cycles + own / per_cycle
            types.add("hf32" if full.mantissa else full.dtype.name)
    # Rounded, so that runs of one type agree on their roof to the last digit.
    per_cycle = round(flops / (cycles or 1), 3)
    peak = per_cycle * chip.kind(CUBE).count * chip.cycles_per_ns
    return CubeWork(flops, peak, "+".join(sorted(types)))
