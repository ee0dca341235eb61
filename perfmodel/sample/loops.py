"""Runs an `asc.range` loop by sampling its steady state.

The first iterations run as they are, and show whether the loop has a steady state. After that a
few evenly spread iterations run, each weighted by how many it stands for, and then the last few.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..arithmetic import ceil_div
from ..isa.operations import Flow
from ..record.recorder import Recorder as Core
from .index import LONGEST_PERIOD, SPAN, Dependence, LoopIndex
from .state import Snapshots

_SHORTEST_LOOP = 12
_ATTEMPTS = 3
"""How often a loop may fail to show a steady state before it is run in full."""


@dataclass(eq=False)
class Sampler:
    """A session's way through loops. By default it runs as little as it can, for a survey."""

    thinning: float = math.inf
    """Of this many iterations in a steady state, one is run."""
    margin: int = 0
    """Iterations run unweighted at each end, while the pipeline fills and drains."""
    burst: int = 1
    """Iterations sampled in a row, at least."""
    longest: int = 0
    """The most iterations in any steady stretch that was thinned."""
    _snapshots: Snapshots = field(default_factory=Snapshots)
    _sampling: set[Core] = field(default_factory=set)

    def __call__(self, core: Core, indexes: range, wrap: Callable[[int], int]) -> Iterator[Any]:
        position = 0
        if len(indexes) >= _SHORTEST_LOOP and core not in self._sampling:  # outermost loop only
            self._sampling.add(core)
            try:
                position = yield from self._sample(core, indexes, wrap)
            finally:
                self._sampling.remove(core)
                core.weight = 1.0
        yield from core.iterate(indexes[position:], wrap)

    def _sample(
        self, core: Core, indexes: range, wrap: Callable[[int], int]
    ) -> Generator[Any, None, int]:
        """Run steady stretches one after another, and return where the plain run takes over."""
        loop, failures = Dependence(), 0

        def plain() -> int:
            return wrap(indexes[loop.iteration])

        def observed() -> LoopIndex:
            return LoopIndex(plain(), indexes.step * SPAN, loop)

        while failures < _ATTEMPTS and len(indexes) - loop.iteration >= _SHORTEST_LOOP:
            yield observed()  # the first iteration defines the body's variables
            loop.iteration += 1
            loop.horizon, loop.period = len(indexes), 1
            anchor, issued = loop.iteration, len(core.block.rows)
            period = yield from self._find_period(core, loop, observed)
            if period is None:
                failures += 1
                continue
            body = core.block.rows[issued:]
            if not body or any(each.first.operation.flow is Flow.SIGNAL for each in body):
                break
            for _ in self._thin(core, loop, period, anchor):
                yield plain()
            failures = 0
        return loop.iteration

    def _find_period(
        self, core: Core, loop: Dependence, index: Callable[[], LoopIndex]
    ) -> Generator[LoopIndex, None, int | None]:
        """Run iterations until the kernel is as it was, and return how many, if it ever is."""
        language, python = core.state(), self._snapshots.take()  # type: ignore[attr-defined]
        for period in range(1, LONGEST_PERIOD + 1):
            yield index()
            loop.iteration += 1
            if loop.horizon <= loop.iteration:
                break
            # The cheaper comparisons come first.
            is_steady = not period % loop.period and core.state() == language  # type: ignore[attr-defined]
            if is_steady and self._snapshots.take() == python:
                return period
        return None

    def _thin(self, core: Core, loop: Dependence, period: int, anchor: int) -> Iterator[None]:
        """Step `loop.iteration` through the samples of a steady stretch, to its horizon."""

        def run(iterations: int) -> Iterator[None]:
            for _ in range(iterations):
                yield
                loop.iteration += 1

        horizon = int(loop.horizon)
        yield from run(min(max(anchor + self.margin - loop.iteration, 0), horizon - loop.iteration))
        periods = (horizon - self.margin - loop.iteration) // period
        per_burst = ceil_div(self.burst, period)
        bursts = max(round(periods / self.thinning / per_burst), 1)
        spare = periods - bursts * per_burst
        if spare > 0:
            self.longest = max(self.longest, periods * period)
            core.weight = periods / (bursts * per_burst)
            for burst in range(bursts):
                jump = (spare * (burst + 1) // bursts - spare * burst // bursts) * period
                loop.iteration += jump
                loop.skipped += jump
                yield from run(per_burst * period)
            core.weight = 1.0
        yield from run(horizon - loop.iteration)
