"""The one way in which cores order each other.

Every block of a group raises a signal, and it arrives at all of them once the last has. A block's
first wait on a channel is for the channel's first signal, its second for the second, and so on.
`sync_all` raises and awaits one at once, on a drained core; cross-core flags do so apart.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

from .operations import Flow, Operation


class Channel(NamedTuple):
    name: str
    group_size: int
    """Consecutive blocks that signal each other, or 0 for all of the launch."""
    latency: str
    """The chip's figure for the time from the last raising to the arrival."""
    act: str
    """What a block does to raise it, as in "cores 2-3 never ..."."""
    remedy: str
    """What to do if some never do."""
    is_one_group: bool = False
    """Whether only the first group raises it, and every block that waits does so for that one."""

    def group_of(self, block: int, block_count: int) -> range:
        size = self.group_size or block_count
        first = 0 if self.is_one_group else block - block % size
        return range(first, first + size)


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
