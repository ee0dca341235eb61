"""A few blocks on a smaller chip, in place of many alike ones on the whole.

Cores that stream through their own parts of some tensors meet only in the bandwidth and the room
that they share. So a sixth of them, with a sixth of each, take the same time.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from ..hardware.figures import quickly_changed
from ..hardware.schema import Chip
from ..isa.stream import Program, has_signals
from .reuse import Streamed, touches_of

_FEWEST_CORES, _MOST_EACH = 6, 8
_LONGEST_SERVICE_NS = 40
"""On the smaller chip a copy holds HBM for longer, which must stay small beside its latency."""
_SHORTEST_BLOCK = 256
_ALIKE = 0.02
_SHARED = ("hbm.peak_gb_s", "l2.peak_gb_s", "l2.write_peak_gb_s", "l2.bytes")


class StandIns(NamedTuple):
    program: Program
    chip: Chip
    each: float
    """How many blocks each one stands for."""


def stand_ins(program: Program, chip: Chip, streamed: Streamed) -> StandIns | None:
    """Return a smaller launch that takes as long, if there is one."""
    blocks, kind = program.blocks, chip.kind(program.blocks[0].kind)
    touches = [touch for row in program.rows for touch in touches_of(row)]
    is_streaming = all(each.region.buffer.memory.allocation in streamed for each in touches)
    if not is_streaming or len(blocks) > kind.count or has_signals(program.rows):
        return None
    service_ns = max((each.region.nbytes for each in touches), default=1) / chip.hbm.peak_gb_s
    count = max(
        math.ceil(len(blocks) / min(_LONGEST_SERVICE_NS / service_ns, _MOST_EACH)), _FEWEST_CORES
    )
    if 2 * count > len(blocks):
        return None
    kept = [blocks[(2 * number + 1) * len(blocks) // (2 * count)] for number in range(count)]
    usual = kept[0].counts()
    if usual.total() < _SHORTEST_BLOCK:
        return None
    # The last block often has less to do than the others, which holds nobody up.
    for block in {each.shape: each for each in blocks[:-1]}.values():
        if (block.counts() - usual).total() + (
            usual - block.counts()
        ).total() > _ALIKE * block.length:
            return None
    if (blocks[-1].counts() - usual).total() > _ALIKE * usual.total():
        return None
    each = program.length / sum(block.length for block in kept)
    shares = {name: chip.figure(name) / each for name in _SHARED}
    turns = {"launch.first_access_ns": chip.launch.first_access_ns * each}
    smaller = quickly_changed(chip, shares | turns)
    return StandIns(replace(program, blocks=kept), smaller, each)
