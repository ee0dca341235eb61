"""What a cheap pass over every block says about whether a few can stand for all."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..isa.operations import Flow
from ..isa.regions import Memory
from ..isa.signals import Signalling
from ..isa.stream import Block, Row

_ALIKE = 0.015
"""Blocks whose work differs by less than this share count as alike."""
_MOST_REUSE = 0.02
_MOST_KINDS = 12
_PIPES = 8


class NotApplicable(Exception):
    """The fast engine cannot be trusted with this run; the message says why."""


def volume_of(row: Row) -> int:
    """Return the bytes of an instruction's first operand, as a measure of its work."""
    regions = row.first.reads or row.first.writes
    return regions[0].nbytes if regions else 0


@dataclass(frozen=True)
class Work:
    """All that one block does, skipped iterations included."""

    index: int
    sequence: tuple[object, ...]
    """Its distinct instructions, in order of first appearance."""
    amounts: tuple[float, ...]
    """For each pipe, instructions and then bytes."""

    @classmethod
    def of(cls, block: Block) -> Work:
        amounts = [0.0] * (2 * _PIPES)
        sequence: dict[object, None] = {}
        for row in block.rows:
            instruction = row.first
            if (
                isinstance(instruction.operation, Signalling)
                and instruction.operation.name != "sync_all"
            ):
                raise NotApplicable("it has cross-core flags")
            if instruction.operation.flow is Flow.THREADS:
                raise NotApplicable("SIMT threads choose their own addresses")
            sequence[instruction.site, instruction.operation.name, instruction.cached] = None
            amounts[instruction.pipe] += row.weight
            amounts[_PIPES + instruction.pipe] += row.weight * volume_of(row)
        return cls(block.index, tuple(sequence), tuple(amounts))

    @property
    def instructions(self) -> float:
        return sum(self.amounts[:_PIPES])

    @property
    def volume(self) -> float:
        return sum(self.amounts[_PIPES:])

    def resembles(self, other: Work) -> bool:
        pairs = zip(self.amounts, other.amounts, strict=True)
        return self.sequence == other.sequence and all(
            abs(mine - theirs) <= _ALIKE * max(mine, theirs) for mine, theirs in pairs
        )


def choose_stand_ins(works: list[Work], wanted: int) -> dict[int, float]:
    """Return the blocks to simulate, each with the number of blocks that it stands for."""
    kinds: list[list[Work]] = []
    for work in works:
        kind = next((each for each in kinds if each[0].resembles(work)), None)
        if kind:
            kind.append(work)
        elif len(kinds) < _MOST_KINDS:
            kinds.append([work])
        else:
            raise NotApplicable("its cores do different amounts of work")
    shares = {}
    for kind in kinds:
        groups = min(max(round(wanted * len(kind) / len(works)), 1), len(kind))
        for group in range(groups):
            members = kind[len(kind) * group // groups : len(kind) * (group + 1) // groups]
            chosen = members[len(members) // 2]
            total = sum(member.volume for member in members)
            shares[chosen.index] = total / chosen.volume if chosen.volume else len(members)
    return dict(sorted(shares.items()))


def require_streaming(blocks: list[Block], sector: int) -> None:
    """Refuse a run in which L2 hits matter: they depend on the cores and iterations left out."""
    total = reused = 0.0
    for memory, listed in _runs_in_gm(blocks).items():
        lows, highs, weights = np.array(sorted(listed)).T
        lows, highs = lows // sector * sector, -(-highs // sector) * sector
        reached = np.concatenate(([-np.inf], np.maximum.accumulate(highs)[:-1]))
        touched = float(((highs - lows) * weights).sum())
        overlapping = float((np.maximum(np.minimum(highs, reached) - lows, 0) * weights).sum())
        total += touched
        reused += max(overlapping, touched - memory.size - sector)
    if reused > _MOST_REUSE * total:
        raise NotApplicable("it shares or reuses data through L2")


def _runs_in_gm(blocks: list[Block]) -> dict[Memory, list[tuple[int, int, float]]]:
    """Return the start, end and weight of every run of bytes that is loaded or stored."""
    runs: dict[Memory, list[tuple[int, int, float]]] = defaultdict(list)
    for block in blocks:
        loaded = set()
        for row, address in block:
            for first in row.first.reads + row.first.writes:
                memory = first.buffer.memory
                if not memory.is_global:
                    continue
                region = row.moved(first, address)
                footprint = memory, region.low, region.high
                if first in row.first.reads:
                    loaded.add(footprint)
                elif footprint in loaded:
                    continue  # an update in place hits whatever else is left out
                compact = region.compact()
                starts = [compact.low] if compact.is_contiguous else compact.starts().tolist()
                runs[memory] += [(start, start + compact.run, row.weight) for start in starts]
    return runs
