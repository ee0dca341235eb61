"""Vector cores that only prepare a product's operands, and finish its results.

If finishing is slight beside the cube's work, it matters little when it is done. Then all of it is
put after the cube's last round, so that the rounds hold no signals and can be sampled. That makes
the run longer by at most the time of the finishing.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..hardware.schema import Chip
from ..isa.signals import Signalling
from ..isa.stream import Block, Part, Row
from ..timing.plans import Plans
from .reuse import touches_of


class Parted(NamedTuple):
    """A cube core's stream: the signals before its first work, its work, and all other signals."""

    opening: Part
    work: Block
    closing: Part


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
    first = block.between(0, min(len(signals), block.length)).rows
    count = next((place for place, row in enumerate(first) if row not in signalling), len(first))
    opening, closing = (
        Part.once(tuple(rows), np.zeros(len(rows), np.int64))
        for rows in (signals[:count], signals[count:])
    )
    return Parted(opening, replace(block, parts=parts) if signals else block, closing)


def preparing(block: Block, is_awaited: bool) -> int:
    """Return how many of a vector core's instructions the cube waits for before it starts.

    They end with its first signal to the cube, if the cube `is_awaited` one.
    """
    for position, (row, _) in enumerate(block if is_awaited else ()):
        signal = _signalling(row)
        if signal and signal.channel.to:
            return position + 1 if signal.raises else 0
    return 0


def finishing_cycles(block: Block, start: int, chip: Chip, plans: Plans, cores: int) -> float:
    """Return a generous time for the rest: nothing overlaps, and all bytes go through HBM."""
    per_byte = cores * chip.cycles_per_ns / chip.hbm.peak_gb_s
    counts = block.counts()
    counts.subtract(block.between(0, start).rows)

    def cycles(row: Row) -> float:
        if signal := _signalling(row):
            return float(chip.figure(signal.channel.latency)) * chip.cycles_per_ns
        fixed = plans[row].fixed
        nbytes = sum(touch.region.nbytes for touch in touches_of(row))
        return fixed.cycles if fixed else nbytes * per_byte

    return sum(count * cycles(row) for row, count in counts.items())
