"""UB bank conflicts, from the addresses of an instruction's first repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..hardware.schema import Vector
from ..isa import dtypes
from ..isa.instructions import Instruction
from ..isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region

_BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES


def first_blocks(region: Region) -> list[int]:
    """Return the numbers of the UB blocks that a region's first repeat touches."""
    first = region.address // BLOCK_BYTES
    if region.scatter is not None and region.scatter.ndim == 2:  # a row for each repeat
        return sorted(set(((region.address + region.scatter[0]) // BLOCK_BYTES).tolist()))
    if len(region.axes) == 2:
        count, stride = region.axes[1]
        return [first + block * stride // BLOCK_BYTES for block in range(count)]
    return list(range(first, first + min(-(-region.run // BLOCK_BYTES), _BLOCKS_PER_REPEAT)))


def busiest_group(blocks: Iterable[int], figures: Vector) -> int:
    """Return the most distinct blocks that fall in one bank group."""
    return max(Counter(block % figures.bank_groups for block in set(blocks)).values(), default=0)


def cycles_per_repeat(instruction: Instruction, figures: Vector) -> int:
    """Return the least cycles a repeat on a memory-to-memory vector unit.

    A group serves one read and one write a cycle, and a bank only one of the two. A write at
    the same place in its repeat as a read slips by one repeat and costs nothing.
    """
    target = instruction.writes[0]
    sources = [region for region in instruction.reads if region.dtype is not dtypes.bit]
    reads = busiest_group((block for each in sources for block in first_blocks(each)), figures)
    clashes = any(
        source.address // figures.bank_bytes == target.address // figures.bank_bytes
        and source.nbytes == target.nbytes >= REPEAT_BYTES
        and (source.address - target.address) % REPEAT_BYTES
        for source in sources
    )
    return max(reads, busiest_group(first_blocks(target), figures), 1 + clashes)
