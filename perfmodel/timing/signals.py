"""When signals between cores arrive."""

from __future__ import annotations

import math
from collections import Counter

import simpy

from ..hardware.schema import Chip
from ..isa.signals import Channel
from ..isa.stream import Program
from .timeline import BlockTimeline, Timed


class Arrival:
    """One signal of a channel, among one group of blocks."""

    def __init__(self, event: simpy.Event, missing: int) -> None:
        self.event = event
        """Happens when the signal arrives, at `time`."""
        self.time = math.inf
        self.missing = missing
        self.raised_last: tuple[BlockTimeline, Timed, float] | None = None


class Signals:
    def __init__(self, env: simpy.Environment, chip: Chip, program: Program) -> None:
        self._env, self._chip, self._roster = env, chip, program.roster
        self._blocks = {block.index for block in program.blocks}
        self._arrivals: dict[tuple[Channel, int, int], Arrival] = {}
        self._turns: Counter[tuple[Channel, int, bool]] = Counter()

    def raise_at(self, time: float, channel: Channel, block: BlockTimeline, step: Timed) -> None:
        """Raise a block's next signal. A core works ahead, so `time` is still to come."""
        arrival = self._next(channel, block, raising=True)
        if arrival.raised_last is None or time >= arrival.raised_last[2]:
            arrival.raised_last = block, step, time
        arrival.missing -= 1
        if not arrival.missing:
            latency = self._chip.figure(channel.latency) * self._chip.cycles_per_ns
            arrival.time = arrival.raised_last[2] + latency
            travel = self._env.timeout(max(arrival.time - self._env.now, 0))
            travel.callbacks.append(arrival.event.trigger)

    def awaited(self, channel: Channel, block: BlockTimeline) -> Arrival:
        """Return the signal that a block's next wait is for."""
        return self._next(channel, block, raising=False)

    def _next(self, channel: Channel, block: BlockTimeline, *, raising: bool) -> Arrival:
        index = block.block.index
        self._turns[channel, index, raising] += 1
        group = channel.group_of(index, self._roster)
        key = channel, group.start, self._turns[channel, index, raising]
        if key not in self._arrivals:
            self._arrivals[key] = Arrival(self._env.event(), len(self._blocks.intersection(group)))
        return self._arrivals[key]
