"""The critical path: the chain of instructions, back from the last one, that set the time."""

from __future__ import annotations

import functools
import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..hardware.kinds import PROGRAM
from ..isa.roster import CUBE
from ..isa.signals import Signalling
from ..isa.stream import Row
from ..timing.timeline import BlockTimeline, Limit, Timed, Timeline

HBM = Limit("HBM", "memory")
L2 = Limit("L2", "memory")
PORT = Limit("the core's copy port", "memory")
ISSUE = Limit("scalar issue", "compute")
BUFFER = Limit("waiting for a buffer", "latency")
LAUNCH = Limit("launch", "latency")
UNEVEN = Limit("uneven cores", "latency")
"""With those of the timing units, these are all that can limit a kernel."""


class Stretch(NamedTuple):
    """A part of the path: what limited it, and the core, pipe and instruction that spent it."""

    limit: Limit
    cycles: float
    kind: str = ""
    core: int | None = None
    pipe: str = ""
    row: Row | None = None
    weight: float = 1.0
    """How many instructions that one stands for."""
    block: BlockTimeline | None = None
    step: Timed | None = None


class _Place(NamedTuple):
    """Where the path has got to: it goes on back from `until`, within `step`."""

    block: BlockTimeline
    step: Timed | None
    until: float


def critical_path(timeline: Timeline) -> list[Stretch]:
    """Return stretches that add up to the run's time, latest first."""
    last = max(timeline.blocks, key=lambda block: block.end)
    stretches: list[Stretch] = []
    worked = left_out = 0.0
    place: _Place | None = _end_of(last)
    busy_of = functools.cache(_Busy)
    while place:
        leg = _Leg(timeline, place, busy_of)
        stretches += leg.stretches()
        worked += place.until - leg.began
        block, place = place.block, leg.came_from or _block_before(timeline, place.block)
        if place and not leg.came_from:  # the blocks that it stands for had to wait for a core too
            left_out += (block.start - place.until) * (block.stands_for - 1)
    launch = Stretch(LAUNCH, last.end - worked + left_out)
    # The fast engine's rows are weighted, so the stretches are scaled to the time that is left.
    scale = (timeline.cycles - launch.cycles) / (sum(each.cycles for each in stretches) or 1)
    surplus = _surplus(timeline.blocks)
    even = [
        each._replace(cycles=each.cycles * scale * (1 - surplus[each.kind, each.core]))
        for each in stretches
    ]
    uneven = sum(each.cycles * scale * surplus[each.kind, each.core] for each in stretches)
    return [launch, Stretch(UNEVEN, uneven), *even]


def _end_of(block: BlockTimeline) -> _Place:
    return _Place(block, max(block.steps, key=lambda step: step.end, default=None), block.end)


def _block_before(timeline: Timeline, block: BlockTimeline) -> _Place | None:
    """Return the end of the block that the same core ran before, if blocks ran in waves."""
    earlier = reversed(timeline.blocks[: timeline.blocks.index(block)])
    return next((_end_of(each) for each in earlier if _core(each) == _core(block)), None)


def _core(block: BlockTimeline) -> tuple[str, int]:
    return block.kind.name, block.core


def _surplus(blocks: list[BlockTimeline]) -> dict[tuple[str, int | None], float]:
    """Return the share of each core's work that an even split would have spared it.

    The bytes that a core writes stand for its work, and it shares that with its own kind.
    """
    volumes = dict.fromkeys(map(_core, blocks), 0.0)
    for block in blocks:
        for row, count in block.block.counts().items():
            written = sum(region.nbytes for region in row.first.writes)
            volumes[_core(block)] += count * block.stands_for * written
    shares: dict[tuple[str, int | None], float] = {}
    for kind in {name for name, _ in volumes}:
        own = {core: volume for core, volume in volumes.items() if core[0] == kind}
        mean = sum(own.values()) / len(own)
        shares |= {core: max(1 - mean / volume, 0) if volume else 0 for core, volume in own.items()}
    return shares


class _Busy:
    """How long one pipe of a block has worked by any moment."""

    def __init__(self, block: BlockTimeline, pipe: int) -> None:
        steps = [each for each in block.steps if each.row.first.pipe == pipe]
        self._ends = [each.end for each in steps]
        cycles = (
            0 if isinstance(each.row.first.operation, Signalling) else each.busy * each.weight
            for each in steps
        )
        self._totals = list(itertools.accumulate(cycles, initial=0.0))

    def until(self, moment: float) -> float:
        return self._totals[bisect_right(self._ends, moment)]


class _Leg:
    """The path within one block, back to its start or to a signal that another core raised."""

    def __init__(self, timeline: Timeline, end: _Place, busy_of: Callable[..., _Busy]) -> None:
        self._busy_of = busy_of
        self._limits = timeline.limits
        self._block, self._end = end.block, end
        self._reuses_buffers = False
        self.began = end.block.start
        self.came_from: _Place | None = None

    def stretches(self) -> list[Stretch]:
        found = list(self._backwards())
        if not self._reuses_buffers:
            return found
        # With buffers to spare, only the busiest pipe would be on the path.
        by_pipe = dict.fromkeys(self._block.kind.pipe_names, 0.0)
        for each in found:
            by_pipe[each.pipe] += each.cycles
        is_cube = self._block.kind.name == CUBE
        if is_cube:
            by_pipe = {name: self._worked(name) if own else 0 for name, own in by_pipe.items()}
        busiest = max(by_pipe, key=by_pipe.__getitem__)
        named = [
            each
            if each.pipe == busiest or each.limit in (HBM, L2) or _is_signal(each)
            else each._replace(limit=BUFFER)
            for each in found
        ]
        return self._within_idle_time(named, busiest) if is_cube else named

    def _worked(self, pipe: str) -> float:
        """Return how long a pipe was busy during this leg, on the path or off it."""
        busy = self._busy_of(self._block, self._block.kind.pipe_named(pipe))
        return (busy.until(self._end.until) - busy.until(self.began)) * self._block.stands_for

    def _within_idle_time(self, named: list[Stretch], busiest: str) -> list[Stretch]:
        """Blame buffers for no more time than the busiest pipe stood idle.

        A cube core's small buffers in L0 come back just in time, so the path may run through the
        loads although the cube never stops.
        """
        idle = max(sum(each.cycles for each in named) - self._worked(busiest), 0)
        waiting = sum(each.cycles for each in named if each.limit == BUFFER)
        own = sum(each.cycles for each in named if each.pipe == busiest)
        if waiting <= idle or not own:
            return named
        shrunk, grown = idle / waiting, 1 + (waiting - idle) / own
        return [
            each._replace(cycles=each.cycles * (shrunk if each.limit == BUFFER else grown))
            if each.limit == BUFFER or each.pipe == busiest
            else each
            for each in named
        ]

    def _stretch(self, limit: Limit, cycles: float, pipe: int, step: Timed) -> Stretch:
        block, weight = self._block, step.weight * self._block.stands_for
        name = block.kind.pipes[pipe].name
        return Stretch(limit, cycles * weight, *_core(block), name, step.row, weight, block, step)

    def _backwards(self) -> Iterator[Stretch]:
        _, step, until = self._end
        while step:
            row, pipe = step.row, step.row.first.pipe
            until = min(until, step.end)
            if step.raised_by and until > step.raised_by[2] and step.raised_by[1] is not step:
                self.came_from = _Place(*step.raised_by)
                self.began = self.came_from.until
                yield self._stretch(self._limits[row], until - self.began, pipe, step)
                return
            for limit, cycles in _split(step, self._limits[row], max(until - step.start, 0)):
                yield self._stretch(limit, cycles, pipe, step)
            until = min(until, step.start)
            if step.after:
                self._reuses_buffers |= bool(step.wait and step.wait.reason == "buffer")
                step = step.after
                continue
            # It started when it was issued, so follow the program back to what last held that up.
            while True:
                until -= step.issue
                yield self._stretch(ISSUE, step.issue, PROGRAM, step)
                holder, step = step.held_by, step.held_by or step.previous
                if holder or not step or step.row.first.pipe == PROGRAM:
                    break


def _is_signal(stretch: Stretch) -> bool:
    return stretch.row is not None and isinstance(stretch.row.first.operation, Signalling)


def _split(step: Timed, own: Limit, cycles: float) -> Iterator[tuple[Limit, float]]:
    """Divide the first `cycles` of an instruction between the memory system and its unit.

    The parts come in order of time. Where the next copy follows at once, the path leaves this one
    before its latency, and so before what HBM's load adds to that.
    """
    if transfer := step.transfer:
        queueing = transfer.released - step.start - transfer.l2_wait - transfer.port_busy
        for_hbm = min(max(queueing, 0), transfer.hbm_wait)
        parts = (
            (L2, transfer.l2_wait),
            (HBM, for_hbm),
            (PORT, transfer.streaming),
            (own, transfer.port_busy - transfer.streaming),
            (HBM, transfer.hbm_wait - for_hbm),
        )
        for limit, part in parts:
            if (spent := min(part, cycles)) > 0:
                yield limit, spent
                cycles -= spent
    yield own, cycles
