"""A SIMT function, reduced to what its cost depends on."""

from __future__ import annotations

from dataclasses import dataclass

from .operations import Operation


@dataclass(frozen=True, eq=False, kw_only=True)
class ThreadFunction(Operation):
    """Its instruction's regions list one element for each work item, in the items' order."""

    threads: int
    instructions: int
    """Arithmetic instructions for each work item."""
    divisions: int
    """Divisions by a value that differs between threads."""
    cache_bytes: int
    """What the kernel's own buffers leave of UB for caching GM."""
    is_resumed: bool = False
    """Whether it is the part after a thread barrier, whose threads are running already."""
