"""Sets, or waits, of one cross-core flag that different pipes make, and so may change places.

The checker pairs the nth wait with the nth set. A counter knows no such order.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

from ...findings import Site, distinct_sites
from ...hardware.kinds import PROGRAM
from ...isa.signals import Channel
from ...record.recorder import Recorder


@dataclass(slots=True)
class _Turn:
    pipe: int
    site: Site
    instructions: float = math.inf
    """How many of that pipe's must be over before the next turn. Unknown while the pipe is held."""


class Turns:
    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._latest: dict[tuple[Channel, bool], _Turn] = {}
        self._sets: dict[int, range] = {}
        """For each pipe, the places of its latest run of sets with no work between them."""

    def take(self, channel: Channel, pipe: int, is_set: bool) -> None:
        """Note a set or a wait that is about to be issued."""
        earlier, turn = self._latest.get((channel, is_set)), _Turn(pipe, self._core.where())
        self._latest[channel, is_set] = turn
        self._core.ordering.in_turn(pipe, partial(self._reach, channel, is_set, earlier, turn))

    def _reach(self, channel: Channel, is_set: bool, earlier: _Turn | None, turn: _Turn) -> None:
        issued = self._core.ordering.issued[turn.pipe]
        if is_set:  # it tells only of the work before it
            run = self._sets.get(turn.pipe, range(0))
            turn.instructions = first = run.start if run.stop == issued else issued
            self._sets[turn.pipe] = range(first, issued + 1)
        else:
            turn.instructions = issued + 1
        is_elsewhere = earlier and earlier.pipe not in (turn.pipe, PROGRAM)
        if earlier and is_elsewhere and self._known(turn.pipe, earlier.pipe) < earlier.instructions:
            first_pipe, second = (self._core.kind.pipes[x.pipe].name for x in (earlier, turn))
            self._core.report(
                "sync" if is_set else "doubtful",  # how waiting pipes compete is not documented
                f"{channel.name} is {'set' if is_set else 'waited for'} on {first_pipe} and then "
                f"on {second}, with nothing to keep that order. The second may "
                + (
                    "let the first one's waiter go too soon." if is_set else "take the first's set."
                ),
                f"use {first_pipe} for both, or another id for each pipe.",
                sites=distinct_sites(earlier.site, turn.site),
            )

    def _known(self, pipe: int, other: int) -> int:
        """Return how many instructions of `other` are over, as far as `pipe` knows."""
        ordering = self._core.ordering
        heard = ordering.heard[pipe]
        by_way_of_others = 0 if heard is None else int(heard[self._core.index, other])
        return max(ordering.clocks[pipe][other], by_way_of_others)
