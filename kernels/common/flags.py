"""Flags between the pipes of a core, and between the cores of a block."""

from __future__ import annotations

from perfmodel import asc

WITHIN_BLOCK = 2
"""The mode of a flag between a cube core and its own vector cores."""


def hand_over(event: asc.HardEvent) -> None:
    """Have one pipe wait for another, on a flag that no queue holds."""
    number = asc.get_tpipe_ptr().fetch_event_id(event)
    asc.set_flag(event, number)
    asc.wait_flag(event, number)
