"""A few blocks on a smaller chip, in place of many alike ones on the whole.

Cores that work on their own parts of some tensors meet only in the bandwidth and the room that
they share. So a sixth of them, with a sixth of each, take the same time.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from ..hardware.figures import quickly_changed
from ..hardware.schema import Chip
from ..isa.regions import Allocation
from ..isa.stream import Block, Program, has_signals
from .reuse import Streamed, touches_of

FEW_CORES, ENOUGH_CORES = 6, 16
"""A few cores can lock into a rhythm of their own, which matters unless something is saturated."""
_MOST_EACH = 8
_LONGEST_SERVICE_NS = 40
"""On the smaller chip a copy holds HBM for longer, which must stay small beside its latency."""
_LONG_PERIOD = 64
"""In a period of so many instructions that evens out, and every core costs much more."""
_SHORTEST_BLOCK = 256
_ALIKE = 0.02
_MOST_SHARED = 0.002
"""The share of their copies that blocks may have in common, such as a weight loaded once."""
_SHARED = ("hbm.peak_gb_s", "l2.peak_gb_s", "l2.write_peak_gb_s", "l2.bytes")


class StandIns(NamedTuple):
    program: Program
    chip: Chip
    each: float
    """How many blocks each one stands for."""


def stand_ins(program: Program, chip: Chip, streamed: Streamed, fewest: int) -> StandIns | None:
    """Return a launch on fewer cores, but no fewer than `fewest`, that should take as long."""
    blocks, kind = program.blocks, chip.kind(program.blocks[0].kind)
    touches = [touch for row in program.rows for touch in touches_of(row)]
    if len(blocks) > kind.count or program.roster.is_mixed or has_signals(program.rows):
        return None
    service_ns = max((each.region.nbytes for each in touches), default=1) / chip.hbm.peak_gb_s
    count = max(math.ceil(len(blocks) / min(_LONGEST_SERVICE_NS / service_ns, _MOST_EACH)), fewest)
    if any(len(part.rows) >= _LONG_PERIOD and part.times > 1 for part in blocks[0].parts):
        count = ENOUGH_CORES
    if 2 * count > len(blocks):
        return None
    # Cores start one after another, so the first and the last that has a full share are kept.
    last = len(blocks) - 1 - (blocks[-1].shape != blocks[-2].shape)
    kept = [blocks[round(number * last / (count - 1))] for number in range(count)]
    usual = kept[0].counts()
    if usual.total() < _SHORTEST_BLOCK:
        return None
    # The last block often has less to do than the others, which holds nobody up.
    for block in {each.shape: each for each in blocks[:-1]}.values():
        counts = block.counts()
        if (counts - usual).total() + (usual - counts).total() > _ALIKE * block.length:
            return None
    if (blocks[-1].counts() - usual).total() > _ALIKE * usual.total():
        return None
    # Two blocks are enough to rule most launches out.
    if not all(_keep_apart(x, streamed, chip.l2.sector_bytes) for x in (blocks[:2], blocks)):
        return None
    each = program.length / sum(block.length for block in kept)
    shares = {name: chip.figure(name) / each for name in _SHARED}
    turns = {"launch.first_access_ns": chip.launch.first_access_ns * each}
    smaller = quickly_changed(chip, shares | turns)
    return StandIns(replace(program, blocks=kept), smaller, each)


def _keep_apart(blocks: list[Block], streamed: Streamed, sector: int) -> bool:
    """Whether each block has a range of its own in every tensor that it uses more than once."""
    touches = functools.cache(touches_of)
    ranges: dict[Allocation, dict[Block, tuple[float, float]]] = defaultdict(dict)
    copies: Counter[Allocation] = Counter()
    for row, count in blocks[0].counts().items():
        for touch in touches(row):
            copies[touch.region.buffer.memory.allocation] += count
    rare = _MOST_SHARED * copies.total()
    reused = {each for each, count in copies.items() if count > rare and each not in streamed}
    for block, part in ((x, part) for x in blocks for part in x.parts if reused):
        reach = (part.strides * (part.times - 1)).tolist()
        for row, address, distance in zip(part.rows, part.addresses.tolist(), reach, strict=True):
            for region, *_ in touches(row):
                if (allocation := region.buffer.memory.allocation) in reused:
                    shift = address - row.address
                    low, high = ranges[allocation].get(block, (math.inf, -math.inf))
                    ranges[allocation][block] = (
                        min(low, region.low + shift + min(distance, 0)),
                        max(high, region.high + shift + max(distance, 0)),
                    )
    return all(
        first[1] <= second[0] and first[1] - first[0] >= sector / _MOST_SHARED
        for own in ranges.values()
        for first, second in itertools.pairwise(sorted(own.values()))
    )
