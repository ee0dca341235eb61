"""Predicts the iterations of `asc.range` loops, and whole blocks, in place of running them.

A loop runs with a symbolic index until two periods in a row have issued the same rows. The index
then says for how long that holds. All but the last of those periods are written into the stream as
a repeat, and the last is run, to see that it is as predicted.

That follows the index, but not whatever else a kernel's Python may keep from one iteration to the
next. So a prediction is only as good as a promise that there is nothing else, or a check.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error
from ..findings import Site
from ..isa.stream import Block, Part
from ..record.recorder import Recorder
from ..record.scalars import as_index
from .calls import CallPredictor
from .index import LONGEST_PERIOD, SPAN, Dependence, moving, taken_apart

_SHORTEST_LOOP = 8
_LONGEST_BODY = 1 << 17
"""A repeat holds its body written out, with any inner repeats, so that must stay small."""
_ATTEMPTS = 4
"""How often in a row a loop may fail to show a steady state before it is run in full."""


class MispredictedError(Error):
    """The kernel did something that its indexes had not told of."""


class _Mark(NamedTuple):
    """How far a block had got when an iteration began."""

    position: int
    issued: list[int]
    state: object


class Predictor:
    def __init__(self) -> None:
        self.calls: CallPredictor | None = None
        """Only where blocks are predicted too, since both rest on the kernel's promise."""
        self.sites: dict[Site, None] = {}
        """The loops in which iterations were predicted."""
        self.has_read_data = False
        self._blocks: Dependence | None = None
        self._open: list[Dependence] = []
        self._unconfirmed = 0

    def require_finished(self) -> None:
        if self._unconfirmed:
            raise MispredictedError("a loop was left for a reason that its index did not give.")
        if self.calls and not self.calls.has_held:
            raise MispredictedError("a block went on after the calls that were to be its last.")

    def block_index(self, index: int) -> Any:
        return moving(index, {self._blocks: SPAN}) if self._blocks else index

    def depends_on_data(self) -> None:
        self.has_read_data = True
        for loop in filter(None, [self._blocks, *self._open]):
            loop.horizon = 0

    def iterate(
        self, recorder: Recorder, bounds: Sequence[Any], wrap: Callable[[int], int]
    ) -> Iterator[Any]:
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        step, (first, slopes) = as_index(step), taken_apart(start)
        if step <= 0 or len(bounds) > 3:
            yield from recorder.iterate(range(*map(as_index, bounds)), wrap)
            return
        # Both bounds may move with outer loops, so long as the number of iterations does not.
        count = as_index((stop - start + step - 1) // step) if stop > start else 0
        indexes = range(as_index(first), as_index(first) + count * step, step)
        loop = Dependence()
        if count >= _SHORTEST_LOOP:
            own = slopes | {loop: step * SPAN}
            self._open.append(loop)
            try:
                yield from self._stretches(
                    recorder, loop, count, lambda: moving(wrap(indexes[loop.iteration]), own)
                )
            finally:
                self._open.remove(loop)
        for index in recorder.iterate(indexes[loop.iteration :], wrap):
            yield moving(index, slopes) if slopes else index

    def _stretches(
        self, recorder: Recorder, loop: Dependence, count: int, index: Callable[[], Any]
    ) -> Iterator[Any]:
        """Run steady stretches one after another, for as long as there seem to be any."""
        failures, site = 0, recorder.where()
        while failures < _ATTEMPTS and count - loop.iteration >= _SHORTEST_LOOP:
            loop.horizon, loop.period = count, 1
            found = yield from _observe(recorder, loop, index)
            if found is None:
                failures += 1
                continue
            period, began, body = found
            skipped = int(loop.horizon - loop.iteration) // period - 1
            if skipped < 1:
                continue
            tape = recorder.tape
            tape.note_gap(began.issued, recorder.ordering.issued, body.rows, skipped)
            loop.iteration += skipped * period
            loop.skipped += skipped * period
            last_began = tape.length
            self._unconfirmed += 1
            for _ in range(period):
                yield index()
                loop.iteration += 1
            self._unconfirmed -= 1
            repeat, last = body._replace(times=skipped + 3), tape.since(last_began)
            expected = repeat.addresses + (repeat.times - 1) * repeat.strides
            if last.rows != repeat.rows or not np.array_equal(last.addresses, expected):
                raise MispredictedError("a loop depends on more than its index.")
            tape.replace_since(began.position, repeat)
            self.sites[site], failures = None, 0

    def blocks(self, count: int, recorded: list[Block], predicted: list[Block]) -> Iterator[int]:
        """Yield the blocks to record, which then join `recorded`; add the rest to `predicted`."""
        loop = self._blocks = Dependence(horizon=count)
        self.calls = self.calls or CallPredictor()
        observed = 0
        while loop.iteration < count:
            yield loop.iteration
            loop.iteration, observed = loop.iteration + 1, observed + 1
            period = loop.period
            skipped = int(loop.horizon - loop.iteration) // period - 1
            if skipped >= 1 and observed >= 2 * period:
                pairs = list(zip(recorded[-2 * period : -period], recorded[-period:], strict=True))
                if all(_is_shifted(*pair) for pair in pairs):
                    later = [
                        _continued(*pair, turn, period)
                        for turn in range(1, skipped + 2)
                        for pair in pairs
                    ]
                    predicted += later[:-period]
                    loop.iteration += skipped * period
                    for expected in later[-period:]:
                        yield loop.iteration
                        loop.iteration += 1
                        if not _is_same(recorded[-1], expected):
                            raise MispredictedError("a block depends on more than its index.")
                    loop.horizon = 0
            if loop.horizon <= loop.iteration:
                loop.horizon, loop.period, observed = count, 1, 0


def _observe(
    recorder: Recorder, loop: Dependence, index: Callable[[], Any]
) -> Generator[Any, None, tuple[int, _Mark, Part] | None]:
    """Run iterations until two periods are alike. Return the period, their start and the first."""
    tape = recorder.tape

    def mark() -> _Mark:
        return _Mark(tape.length, recorder.ordering.issued.copy(), recorder.state())

    marks = [mark()]
    while loop.iteration < loop.horizon and len(marks) <= 3 * LONGEST_PERIOD:
        yield index()
        loop.iteration += 1
        marks.append(mark())
        for period in range(
            loop.period, min(LONGEST_PERIOD, (len(marks) - 1) // 2) + 1, loop.period
        ):
            first, second, now = marks[-1 - 2 * period :: period]
            length = now.position - second.position
            is_steady = length == second.position - first.position and now.state == second.state
            if is_steady and 0 < length <= _LONGEST_BODY and loop.iteration < loop.horizon:
                both = tape.since(first.position)
                rows, addresses = both.rows[:length], both.addresses[:length]
                if rows == both.rows[length:]:
                    return (
                        period,
                        first,
                        Part(rows, addresses, both.addresses[length:] - addresses, 1),
                    )
    return None


def _is_shifted(first: Block, second: Block) -> bool:
    """Whether two blocks that have returned differ only in where their instructions lie in GM."""
    pairs = zip(first.parts, second.parts, strict=True)
    return (
        bool(first.parts and second.parts)
        and first.shape == second.shape
        and all(np.array_equal(one.strides, other.strides) for one, other in pairs)
    )


def _continued(first: Block, second: Block, turns: int, period: int) -> Block:
    """Return the block that is so many periods after the second of two."""
    parts = [
        Part(rows, addresses + turns * (addresses - earlier.addresses), strides, times)
        for earlier, (rows, addresses, strides, times) in zip(
            first.parts, second.parts, strict=True
        )
    ]
    return replace(second, index=second.index + turns * period, parts=parts)


def _is_same(first: Block, second: Block) -> bool:
    return _is_shifted(first, second) and all(
        np.array_equal(one.addresses, other.addresses)
        for one, other in zip(first.parts, second.parts, strict=True)
    )
