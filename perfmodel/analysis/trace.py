"""The trace: one row for each instruction that was simulated."""

from __future__ import annotations

import functools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import pandas as pd

from ..errors import Error
from ..findings import describe_site
from ..hardware.kinds import PROGRAM
from ..isa.roster import CUBE, VECTOR, Roster
from ..isa.signals import Signalling
from ..isa.stream import Row
from ..timing.timeline import BlockTimeline, Timed, Timeline, Transfer

_NO_TRAFFIC = Transfer(0.0, 0.0)
_COLUMNS = {
    "core": int,
    "block": int,
    "pipe": str,
    "op": str,
    "start": float,
    "end": float,
    "busy": float,
    "bytes": int,
    "l2_bytes": float,
    "hbm_read_bytes": float,
    "hbm_write_bytes": float,
    "flops": int,
    "issue": float,
    "stall": float,
    "stall_reason": str,
    "waited_for": str,
    "source": str,
    "weight": float,
}


def trace_of(timeline: Timeline) -> pd.DataFrame:
    """With cube cores there is a column `kind`, within which `core` and `block` count."""
    facts_of = functools.cache(_facts)
    roster, columns = timeline.program.roster, list(_COLUMNS)
    rows, kinds = [], []
    for block in timeline.blocks:
        own = _rows(block, roster.seat(block.block.index).number, facts_of)
        rows += sorted(own, key=itemgetter(columns.index("start")))
        kinds += [block.kind.name] * len(block.steps)
    if rows:
        trace = pd.DataFrame(rows, columns=columns)
    else:
        trace = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in _COLUMNS.items()})
    return trace.assign(kind=pd.Series(kinds, dtype=str)) if roster.kind == CUBE else trace


class Totals(NamedTuple):
    """What the trace adds up to, with each row counted `weight` times."""

    instructions: float
    flops: float
    requested_bytes: float
    """Of the instructions that reach GM."""
    l2_bytes: float
    hbm_read_bytes: float
    hbm_write_bytes: float


def totals_of(timeline: Timeline) -> Totals:
    """Sum the trace without making it, which would take a sweep as long as its simulations."""
    counts: dict[Row, float] = defaultdict(float)
    in_gm: dict[Row, float] = defaultdict(float)
    l2 = read = written = 0.0
    for block in timeline.blocks:
        for step in block.steps:
            weight = step.weight * block.stands_for
            counts[step.row] += weight
            if transfer := step.transfer:
                in_gm[step.row] += weight * (transfer.l2_bytes > 0)
                l2 += weight * transfer.l2_bytes
                read += weight * transfer.hbm_read_bytes
                written += weight * transfer.hbm_write_bytes
    flops = sum(count * _flops(row) for row, count in counts.items())
    requested = sum(count * _nbytes(row) for row, count in in_gm.items())
    return Totals(sum(counts.values()), flops, requested, l2, read, written)


def rows_of_kind(trace: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return the rows of one kind of core. Only a launch with cube cores needs to name them."""
    return trace[trace["kind"] == kind] if "kind" in trace else trace


def leading_core(roster: Roster, kind: str, core: Any) -> Any:
    """Return the number that selects a core: in a mixed launch, that of its cube core."""
    return core // len(roster.in_block(0, kind))


def leading_cores(trace: pd.DataFrame, roster: Roster) -> pd.Series[int]:
    """The same for every row of a trace."""
    if not roster.is_mixed:
        return trace["core"]
    return trace["core"].where(trace["kind"] == CUBE, leading_core(roster, VECTOR, trace["core"]))


def transfers_in(trace: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that move bytes to or from GM."""
    return trace[trace["l2_bytes"] > 0]


def require_cores(wanted: Iterable[int], present: Sequence[int]) -> None:
    """Refuse a core that did not run, or that the fast engine left out."""
    for core in wanted:
        if core not in present:
            choices = ", ".join(map(str, present))
            raise Error(f"core {core} is not in the trace. Choose from: {choices}.")


class _Facts(NamedTuple):
    """The columns that follow from a row of the stream."""

    nbytes: int
    flops: int
    source: str


def _facts(row: Row) -> _Facts:
    return _Facts(_nbytes(row), _flops(row), describe_site(row.first.site))


def _flops(row: Row) -> int:
    return row.first.operation.flops * row.first.count


def _nbytes(row: Row) -> int:
    regions = row.first.reads + row.first.writes
    counted = [each for each in regions if each.buffer.memory.is_global] or regions[-1:]
    return sum(each.nbytes for each in counted)


def _stall_cause(step: Timed, names: Sequence[str]) -> tuple[str, str]:
    """Return why a pipe stood idle before an instruction, and what it waited for."""
    if wait := step.wait:
        return wait.reason, wait.name
    if step.awaited:
        return "data", names[step.awaited.row.first.pipe]
    was_not_issued = step.after is None and step.row.first.pipe != PROGRAM
    return ("issue", "the scalar unit") if was_not_issued else ("", "")


class _Holds:
    """The stretches in which a core's program waits for the other kind of core."""

    def __init__(self, steps: Iterable[Timed]) -> None:
        self._waits = [
            (step, operation.channel.name)
            for step in steps
            if isinstance(operation := step.row.first.operation, Signalling)
            and operation.channel.to
            and step.row.first.pipe == PROGRAM
        ]

    def behind(self, step: Timed) -> str:
        """Return the flag that accounts for most of an instruction's wait for issue, if any."""
        position = bisect_right(self._waits, step.issued, key=lambda each: each[0].end)
        if not position:
            return ""
        wait, name = self._waits[position - 1]
        held = wait.end - max(wait.start, step.idle_since)
        return name if 2 * held > step.start - step.idle_since else ""


def _rows(
    timeline: BlockTimeline, block: int, facts_of: Callable[[Row], _Facts]
) -> Iterator[tuple[Any, ...]]:
    names, holds = timeline.kind.pipe_names, _Holds(timeline.steps)
    for step in timeline.steps:
        row, transfer, facts = step.row, step.transfer or _NO_TRAFFIC, facts_of(step.row)
        operation, stall, busy = row.first.operation, step.start - step.idle_since, step.busy
        if isinstance(operation, Signalling) and operation.awaits:
            stall, busy, (reason, waited_for) = busy, 0.0, ("barrier", operation.channel.name)
        else:
            reason, waited_for = _stall_cause(step, names) if stall > 0 else ("", "")
            if reason == "issue" and (flag := holds.behind(step)):
                reason, waited_for = "barrier", flag
        yield (
            timeline.core,
            block,
            names[row.first.pipe],
            operation.name,
            step.start,
            step.end,
            busy,
            facts.nbytes,
            transfer.l2_bytes,
            transfer.hbm_read_bytes,
            transfer.hbm_write_bytes,
            facts.flops,
            step.issue,
            stall if reason else 0.0,
            reason,
            waited_for,
            facts.source,
            step.weight * timeline.stands_for,
        )
