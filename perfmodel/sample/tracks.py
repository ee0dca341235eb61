"""Tracks: what can be cut short while the engine is stopped, a core's loop or waves of blocks."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.operations import Flow
from ..isa.signals import Channel, Signalling
from ..isa.stream import Row
from ..timing.core import Core
from ..timing.engine import Dispatcher
from ..timing.timeline import UNKNOWN, Timed
from .periods import Loop
from .warming import Period


class Track(Protocol):
    """Something periodic, as it stands now. Its periods are counted from its own start."""

    kind: object
    """The same for tracks that do the same work."""
    signals: object
    """The signals between cores in one period."""
    done: float
    length: int
    """The instructions in a period."""

    @property
    def remaining(self) -> int: ...

    @property
    def cycle(self) -> int:
        """After this many periods its addresses cost the same again."""

    @property
    def is_inside(self) -> bool: ...

    def time_at(self, periods: float) -> float:
        """Return when so many periods were over, with the time of any gaps before that."""

    def steps(self, periods: int) -> Sequence[Timed]:
        """Return the instructions of the last periods that are over."""

    def upcoming(self) -> Period: ...

    def jump(self, periods: int, like: int, gap: int) -> None:
        """Leave out some periods, for which the last `like` stand. `gap` numbers their time."""


class CutTime:
    """The time cut out so far, gap by gap."""

    def __init__(self) -> None:
        self.gaps: list[float] = []

    def cut_before(self, gap: int) -> float:
        return sum(self.gaps[:gap])


class Body(NamedTuple):
    """One period of a loop."""

    counts: Counter[Row]
    per_pipe: Counter[int]
    pipe: int
    """The pipe whose instructions tell the time: that of the last access to GM, if there is any."""
    kind: object
    signals: object
    crossing: object
    """Those of its signals that pass between the kinds of core."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Body:
        counts = Counter(rows)
        firsts = [row.first for row in counts]
        in_gm = [x for x in firsts if any(y.buffer.memory.is_global for y in x.reads + x.writes)]
        pipe = max(each.pipe for each in in_gm or firsts)
        signals = Counter(x.first.operation for x in rows if x.first.operation.flow is Flow.SIGNAL)
        # Between two kinds of core, one end's raisings are the other's waits.
        passed = frozenset(
            (each.channel if isinstance(each, Signalling) and each.channel.to else each, count)
            for each, count in signals.items()
        )
        per_pipe = Counter(row.first.pipe for row in rows)
        crossing = frozenset(each for each in passed if isinstance(each[0], Channel))
        return cls(counts, per_pipe, pipe, frozenset(counts.items()), passed, crossing)


class Cuts:
    """Where one core's stream has been cut."""

    def __init__(self, pipes: int, first_gap: int) -> None:
        # For each pipe and cut: the instructions simulated before it, and all left out so far.
        self.simulated: list[list[int]] = [[0] for _ in range(pipes)]
        self.left_out: list[list[int]] = [[0] for _ in range(pipes)]
        self.gaps = [first_gap]
        """For each cut, how many gaps the launch has had by its end."""


class CoreTrack:
    def __init__(
        self, core: Core, loop: Loop, body: Body, cuts: Cuts, cut_time: CutTime, chip: Chip
    ) -> None:
        self._core, self._loop, self._body, self._cuts = core, loop, body, cuts
        self._cut_time, self._chip = cut_time, chip
        self.kind, self.signals, self.crossing = body.kind, body.signals, body.crossing
        self.core_kind = core.timeline.kind.name
        self._position, self.length = core.cursor.position, loop.period
        self._retired = [_retired(steps) for steps in core.issued]
        self._each = body.per_pipe[body.pipe]
        self.done = (self._retired[body.pipe] + cuts.left_out[body.pipe][-1]) / self._each
        self.remaining = (loop.stop - self._position) // loop.period
        self.ends_block = core.timeline.block.length - loop.stop <= 2 * loop.period

    @cached_property
    def _pending(self) -> list[tuple[int, Timed]]:
        """The instructions that are issued but have yet to start, each with its position."""
        count = sum(map(len, self._core.issued)) - sum(self._retired)
        pending: list[tuple[int, Timed]] = []
        step, position = self._core.latest, self._position
        while step and len(pending) < count:
            position -= 1
            if step.end == UNKNOWN:
                pending.append((position, step))
            step = step.previous
        return pending

    @property
    def is_inside(self) -> bool:
        """Whether all that is still to happen on the core belongs to the loop, or comes after."""
        return all(position >= self._loop.start for position, _ in self._pending)

    @cached_property
    def cycle(self) -> int:
        block, period = self._core.timeline.block, self._loop.period
        start = min(self._position, self._loop.stop - 2 * period)
        both = block.between(start, start + 2 * period)
        strides = (both.addresses[period:] - both.addresses[:period]).tolist()
        cycle = 1
        for row, stride in set(zip(both.rows[:period], strides, strict=True)):
            # A scalar read misses at each new line, and a copy costs more off a sector's start.
            is_scalar = row.first.pipe == PROGRAM
            unit = self._chip.scalar.cache_line_bytes if is_scalar else self._chip.l2.sector_bytes
            cycle = max(cycle, unit // math.gcd(unit, stride))
        return cycle

    def _place(self, pipe: int, number: float) -> tuple[int, int, float]:
        """Return the cut before a pipe's instruction, its place among those simulated, and how
        far through the next cut it is, if it was left out."""
        simulated, left_out = self._cuts.simulated[pipe], self._cuts.left_out[pipe]
        cut = len(simulated) - 1
        while simulated[cut] + left_out[cut] > number:
            cut -= 1
        index = round(number) - left_out[cut]
        if cut + 1 < len(simulated) and index >= simulated[cut + 1]:
            beyond = index - simulated[cut + 1] + 1
            return cut, simulated[cut + 1] - 1, beyond / (left_out[cut + 1] - left_out[cut])
        return cut, index, 0.0

    def time_at(self, periods: float) -> float:
        pipe, gaps = self._body.pipe, self._cuts.gaps
        cut, index, through = self._place(pipe, max(round(periods * self._each) - 1, 0))
        before = self._cut_time.cut_before(gaps[cut])
        if through:
            before += through * (self._cut_time.cut_before(gaps[cut + 1]) - before)
        return self._core.issued[pipe][index].end + before

    def steps(self, periods: int) -> list[Timed]:
        steps = []
        for pipe, count in self._body.per_pipe.items():
            number = self._retired[pipe] + self._cuts.left_out[pipe][-1] - periods * count
            _, first, _ = self._place(pipe, max(number, 0))
            steps += self._core.issued[pipe][first : self._retired[pipe]]
        return steps

    def upcoming(self) -> Period:
        block, period = self._core.timeline.block, self._loop.period
        # Pipes are at different points of the loop, and each loses the periods from its own on.
        fronts = {step.row.first.pipe: position for position, step in self._pending}
        first = min([self._position, *fronts.values()])
        rows, positions, moments = [], [], []
        for position, row in enumerate(block.between(first, self._position + period).rows, first):
            offset = position - fronts.get(row.first.pipe, self._position)
            if 0 <= offset < period:
                rows.append(row)
                positions.append(position)
                moments.append(offset / period)

        column = np.array(positions)

        def addresses(turns: Array, chosen: Array) -> Array:
            places = np.add.outer(turns * period, column[chosen])
            return block.addresses_at(np.maximum(places, 0))

        return Period(rows, np.array(moments), addresses, self._core.timeline, period)

    def jump(self, periods: int, like: int, gap: int) -> None:
        core, cuts, distance = self._core, self._cuts, periods * self._loop.period
        _reweigh(self.steps(like), self._body.counts, periods, core)
        # What is queued has the right rows already, and becomes the same work further on.
        if self._pending:
            first = self._pending[-1][0]
            later = core.timeline.block.between(first + distance, self._position + distance)
            for position, step in self._pending:
                step.address = int(later.addresses[position - first])
        core.cursor.jump(distance)
        for pipe, retired in enumerate(self._retired):
            cuts.simulated[pipe].append(retired)
            cuts.left_out[pipe].append(
                cuts.left_out[pipe][-1] + periods * self._body.per_pipe[pipe]
            )
        cuts.gaps.append(gap + 1)


def _retired(steps: list[Timed]) -> int:
    count = len(steps)
    while count and steps[count - 1].end == UNKNOWN:
        count -= 1
    return count


def _reweigh(steps: list[Timed], counts: Counter[Row], periods: int, core: Core) -> None:
    """Let the simulated instructions of each row stand for those that are left out."""
    totals: dict[Row, float] = defaultdict(float)
    for step in steps:
        totals[step.row] += step.weight
    for step in steps:
        step.weight *= 1 + counts[step.row] * periods / totals[step.row]
    # A row that an inner gap has hidden from these steps was simulated at some other point.
    for row in counts.keys() - totals.keys():
        latest = next(step for step in reversed(core.issued[row.first.pipe]) if step.row is row)
        latest.weight += counts[row] * periods


class WaveTrack:
    """Alike blocks that wait for cores. A period is one block for each core."""

    signals: object = frozenset()
    cycle, is_inside = 1, True

    def __init__(self, dispatcher: Dispatcher, begun: list[int], cut_time: CutTime) -> None:
        """`begun` has, for each gap of the launch, how many blocks had begun by then."""
        self._dispatcher, self._begun, self._cut_time = dispatcher, begun, cut_time
        latest, self._width = dispatcher.timelines[-1].block, dispatcher.kind.count
        self.kind: object = latest.shape
        self.length = latest.length * self._width
        self.done = len(dispatcher.timelines) / self._width - 1  # the last wave is still running

    @cached_property
    def remaining(self) -> int:
        alike = itertools.takewhile(
            lambda block: block.shape == self.kind, self._dispatcher.waiting
        )
        return sum(1 for _ in alike) // self._width

    def time_at(self, periods: float) -> float:
        first, timelines = round(periods * self._width), self._dispatcher.timelines
        return (
            sum(
                timelines[number].start
                + self._cut_time.cut_before(bisect_right(self._begun, number))
                for number in range(first, first + self._width)
            )
            / self._width
        )

    def steps(self, periods: int) -> list[Timed]:
        timelines = self._dispatcher.timelines[-(periods + 1) * self._width : -self._width]
        return [step for timeline in timelines for step in timeline.steps]

    def upcoming(self) -> Period:
        begun = [timeline.block for timeline in self._dispatcher.timelines]
        blocks, width = [*begun, *self._dispatcher.waiting], self._width
        own = begun[-1].between(0, begun[-1].length).rows
        moments = np.add.outer(np.arange(width) / width, np.arange(len(own)) / len(own))

        def addresses(turns: Array, chosen: Array) -> Array:
            waves = blocks[len(begun) + turns[0] * width : len(begun) + (turns[-1] + 1) * width]
            table = np.array([np.resize(x.between(0, len(own)).addresses, len(own)) for x in waves])
            return table.reshape(len(turns), -1)[:, chosen]

        return Period(own * width, moments.reshape(-1), addresses, None, len(own))

    def jump(self, periods: int, like: int, gap: int) -> None:
        for timeline in self._dispatcher.timelines[-(like + 1) * self._width : -self._width]:
            timeline.stands_for += periods / like
        for _ in range(periods * self._width):
            self._dispatcher.waiting.popleft()
