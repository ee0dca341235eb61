"""What every strategy answers with: a plan, or the reason why it has none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from perfmodel import Target, asc
from perfmodel.host import ceil_div

from .view import View

Record = dict[str, Any]

_RECORD_AXES = 10
"""The length of the vendor's arrays that have an entry for each axis."""
CACHE_LINE_BYTES = 256


class Unsuitable(Exception):
    """A strategy does not take a view. The message is a clause that says why."""


class Plan(Protocol):
    """One strategy's way to move one view."""

    @property
    def view(self) -> View: ...

    @property
    def key(self) -> int | None:
        """The vendor's tiling key, if the strategy is the vendor's."""

    @property
    def blocks(self) -> int: ...

    def record(self) -> Record:
        """Return the tiling numbers under the vendor's field names."""

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        """Be one block of the kernel. `source` starts at the view's first element."""


class Planner(Protocol):
    def __call__(self, view: View, target: Target, forced: bool) -> Plan:
        """Plan, or raise `Unsuitable`. When `forced`, ask only whether it can do the job."""


def useful_cores(view: View, target: Target) -> int:
    """Return how many cores can each be given a cache line of output."""
    return min(target.cores, ceil_div(view.nbytes, CACHE_LINE_BYTES))


def buffer_elements(view: View, target: Target) -> int:
    """Return the elements in one of two buffers that share UB."""
    elements = target.ub_bytes // 2 // view.itemsize
    if elements < view.block:
        raise Unsuitable(f"{target.ub_bytes} B of UB do not hold two buffers of one block")
    return elements


def require_nddma(target: Target) -> None:
    if not target.chip.features.nddma:
        raise Unsuitable(f"{target.chip.name} has no NDDMA")


def require_gather(view: View, target: Target) -> None:
    if target.chip.rate("gather", f"uint{8 * view.itemsize}") is None:
        raise Unsuitable(f"{target.chip.name} has no gather for {view.itemsize}-byte elements")


def left_aligned(values: Sequence[int], filler: int, length: int = _RECORD_AXES) -> list[int]:
    return [*values, *[filler] * (length - len(values))]


def right_aligned(values: Sequence[int], filler: int, length: int = _RECORD_AXES) -> list[int]:
    return [*[filler] * (length - len(values)), *values]
