"""Vector cores that only prepare a product's operands, and finish its results.

If finishing is slight beside the cube's work, it matters little when it is done. Then all of it is
put after the cube's last round, so that the rounds hold no signals and can be sampled. That makes
the run longer by at most the time of the finishing, provided that no cube core waits for another
meanwhile.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..hardware.schema import Chip
from ..isa.signals import Signalling
from ..isa.stream import Block, Part, Program, Row
from ..timing.cache import Cache
from ..timing.core import Readiness
from ..timing.engine import Engine


class Parted(NamedTuple):
    """A cube core's stream: the signals before its first work, its work, and all other signals."""

    opening: Part
    work: Block
    closing: Part
    midway: list[Signalling]
    """The waits that have work both before and after them."""


def _signalling(row: Row) -> Signalling | None:
    operation = row.first.operation
    return operation if isinstance(operation, Signalling) else None


def parted(block: Block) -> Parted:
    signalling = {row for part in block.parts for row in set(part.rows) if _signalling(row)}
    parts, signals = [], list[Row]()
    for part in block.parts:
        if signalling.isdisjoint(part.rows):
            parts.append(part)
            continue
        signals += [row for row in part.rows if row in signalling] * part.times
        if kept := [place for place, row in enumerate(part.rows) if row not in signalling]:
            rows = tuple(part.rows[place] for place in kept)
            parts.append(Part(rows, part.addresses[kept], part.strides[kept], part.times))
    most = len(signals)
    first = _leading(block.between(0, most).rows)
    last = _leading(block.between(block.length - most, block.length).rows[::-1])
    opening, closing = (
        Part.once(tuple(rows), np.zeros(len(rows), np.int64))
        for rows in (signals[:first], signals[first:])
    )
    midway = [x for x in map(_signalling, signals[first : most - last]) if x and x.awaits]
    return Parted(opening, replace(block, parts=parts) if signals else block, closing, midway)


def _leading(rows: Sequence[Row]) -> int:
    """Return how many signals come before any other instruction."""
    return sum(1 for _ in itertools.takewhile(_signalling, rows))


def keep_in_step(cubes: list[Parted], helpers: list[Block], starts: list[int]) -> bool:
    """Whether cube cores wait for each other amid their work, if only by way of vector cores."""
    waits = [each for cube in cubes for each in cube.midway]
    if not waits:
        return False
    for block, start in zip(helpers, starts, strict=True):
        waits += filter(None, map(_signalling, set(block.between(start, block.length).rows)))
    return not all(each.channel.to for each in waits)


def preparing(block: Block, is_awaited: bool) -> int:
    """Return how many of a vector core's instructions the cube waits for before it starts.

    They end with its first signal to the cube, if that `is_awaited`.
    """
    for position, (row, _) in enumerate(block if is_awaited else ()):
        signal = _signalling(row)
        if signal and signal.channel.to:
            return position + 1 if signal.raises else 0
    return 0


def finishing_cycles(program: Program, cubes: list[Parted], chip: Chip) -> float:
    """Time the launch without the cube's work, from when that would start. L2 helps nothing."""
    idle = [
        replace(each.work, parts=[x for x in (each.opening, each.closing) if x.rows])
        for each in cubes
    ]
    skeleton = replace(program, blocks=idle + program.blocks[len(cubes) :])
    timeline = Engine(skeleton, chip, Cache(chip.l2), Readiness()).finish()
    began = min(
        block.in_program_order()[count - 1].end if (count := cube.opening.length) else block.start
        for cube, block in zip(cubes, timeline.blocks, strict=False)
    )
    return timeline.cycles - began
