"""Signals between cores while a launch is recorded: who has raised each, and what it tells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..findings import Site
from ..isa.dtypes import Array
from ..isa.instructions import Clock
from ..isa.roster import Roster
from ..isa.signals import Channel


class CoreSignal:
    """One signal of a channel, among one group of cores."""

    def __init__(self, channel: Channel, group: range, turn: int, missing: set[int]) -> None:
        self.channel = channel
        self.group = group
        self.turn = turn
        """Its place among the channel's signals, from 1."""
        self.missing = missing
        """The cores that have yet to raise it."""
        self.heard: Array | None = None
        """What has finished on every core by the time that it arrives, a clock a row."""
        self.raised_at: tuple[int, Site] | None = None
        """The last core to raise it so far, and the line."""
        self.waits: dict[int, tuple[int, int]] = {}
        """For each core that has come to wait for it, the pipe and the number of that wait."""

    def join(self, core: int, clock: Clock, heard: Array | None, shape: tuple[int, int]) -> None:
        """Raise it from one core, with all that the raising pipe knows.

        `shape` is the cores of the launch, and the pipes of the widest.
        """
        if self.heard is None:
            self.heard = np.zeros(shape, np.int64)
        if heard is not None:
            np.maximum(self.heard, heard, out=self.heard)
        own = self.heard[core, : len(clock)]
        np.maximum(own, clock, out=own)
        self.missing.discard(core)


class Exchange:
    """Pairs the raisings and the waits of every channel, each core's in program order."""

    def __init__(self, roster: Roster, is_alone: bool = False) -> None:
        """A core that `is_alone` is recorded without the others, and does not wait for them."""
        self._roster, self.is_alone = roster, is_alone
        self._signals: dict[tuple[Channel, range, int], CoreSignal] = {}
        self._turns: Counter[tuple[Channel, int, bool]] = Counter()

    def next(self, channel: Channel, core: int, *, raising: bool) -> CoreSignal:
        """Return the signal that a core raises next, or waits for next."""
        self._turns[channel, core, raising] += 1
        group = channel.group_of(core, self._roster)
        key = channel, group, self._turns[channel, core, raising]
        if key not in self._signals:
            missing = {core} & set(group) if self.is_alone else set(group)
            self._signals[key] = CoreSignal(*key, missing)
        return self._signals[key]

    def crossings(self) -> Iterator[tuple[CoreSignal, range]]:
        """Yield the signals raised from one kind of core to the other, and whom each is for."""
        for (channel, group, _), signal in self._signals.items():
            if channel.to and signal.raised_at and not self.is_alone:
                block = self._roster.seat(group.start).block
                yield signal, channel.within(block, channel.to, self._roster)

    def before(self, signal: CoreSignal, turns: int) -> CoreSignal | None:
        """Return the signal that came so many turns earlier on the same channel, if any did."""
        return self._signals.get((signal.channel, signal.group, signal.turn - turns))
