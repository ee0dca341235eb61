"""Signals between cores while a launch is recorded: who has raised each, and what it tells."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ..isa.dtypes import Array
from ..isa.instructions import Clock
from ..isa.signals import Channel


class CoreSignal:
    """One signal of a channel, among one group of blocks."""

    def __init__(self, channel: Channel, group: range, missing: set[int]) -> None:
        self.channel = channel
        self.group = group
        self.missing = missing
        """The blocks that have yet to raise it."""
        self.heard: Array | None = None
        """What has finished on every block by the time that it arrives, a clock a row."""

    def join(self, block: int, clock: Clock, heard: Array | None, block_count: int) -> None:
        """Raise it from one block, with all that the raising pipe knows."""
        if self.heard is None:
            self.heard = np.zeros((block_count, len(clock)), np.int64)
        if heard is not None:
            np.maximum(self.heard, heard, out=self.heard)
        np.maximum(self.heard[block], clock, out=self.heard[block])
        self.missing.discard(block)


class Exchange:
    """Pairs the raisings and the waits of every channel, each block's in program order."""

    def __init__(self, is_alone: bool = False) -> None:
        """A block that `is_alone` is recorded without the others, and does not wait for them."""
        self._is_alone = is_alone
        self._signals: dict[tuple[Channel, range, int], CoreSignal] = {}
        self._turns: Counter[tuple[Channel, int, bool]] = Counter()

    def next(self, channel: Channel, block: int, block_count: int, *, raising: bool) -> CoreSignal:
        """Return the signal that a block raises next, or waits for next."""
        self._turns[channel, block, raising] += 1
        group = channel.group_of(block, block_count)
        key = channel, group, self._turns[channel, block, raising]
        if key not in self._signals:
            self._signals[key] = CoreSignal(
                channel, group, {block} if self._is_alone else set(group)
            )
        return self._signals[key]
