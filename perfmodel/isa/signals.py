"""The one way in which cores order each other.

Every core of a group raises a signal, and it arrives once the last has: at all of them, or at the
other kind of core in their block. A core's first wait on a channel is for the channel's first
signal, its second for the second, and so on.
`sync_all` raises and awaits one at once, on a drained core; cross-core flags do so apart.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

from .operations import Flow, Operation
from .roster import VECTOR, Roster


class Channel(NamedTuple):
    name: str
    group_size: int
    """Consecutive cores that signal each other, or 0 for all."""
    latency: str
    """The chip's figure for the time from the last raising to the arrival."""
    act: str
    """What a block does to raise it, as in "cores 2-3 never ..."."""
    remedy: str
    """What to do if some never do."""
    is_one_group: bool = False
    """Whether only one group raises it, and every block that waits does so for that one."""
    kind: str = ""
    """The kind of core that raises it, if not every core of the launch."""
    to: str = ""
    """The other kind, if the signal crosses to that within a block."""
    place: int | None = None
    """The one vector core of the block that such a signal concerns, if not all."""
    first: int = 0
    """Where the one group starts, among the cores of its kind."""

    def group_of(self, index: int, roster: Roster) -> range:
        """Return the cores that raise the signals which one core raises, or waits for."""
        if self.to:
            return self.within(roster.seat(index).block, self.kind, roster)
        cores = roster.of_kind(self.kind) if self.kind else range(roster.size)
        size = self.group_size or len(cores)
        own = index - (index - cores.start) % size
        first = cores.start + self.first if self.is_one_group else own
        return range(first, first + size)

    def within(self, block: int, kind: str, roster: Roster) -> range:
        """Return one end of a channel that crosses between the kinds."""
        cores = roster.in_block(block, kind)
        is_one = kind == VECTOR and self.place is not None
        return cores[self.place :][:1] if is_one else cores


@dataclass(frozen=True, eq=False, kw_only=True)
class Signalling(Operation):
    """Raises a signal once its pipe's earlier work is done, holds its pipe for one, or both."""

    channel: Channel
    raises: bool
    awaits: bool


@functools.cache
def signalling(name: str, channel: Channel, *, raises: bool, awaits: bool) -> Signalling:
    return Signalling(
        name, flops=0, flow=Flow.SIGNAL, channel=channel, raises=raises, awaits=awaits
    )
