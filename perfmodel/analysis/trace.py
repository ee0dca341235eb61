"""The trace: one row for each instruction that was simulated."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import pandas as pd

from ..errors import Error
from ..findings import Site, describe_site
from ..isa.instructions import PIPE_NAMES, PIPES, SCALAR, Instruction, Program, Signal
from ..isa.operations import SYNC_ALL
from ..launch.job import Simulation
from ..timing.timeline import ISSUE, BlockTimeline

SAME_MOMENT = 1e-6
"""In cycles: times that differ by less do so only by rounding."""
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


def trace_of(simulation: Simulation) -> pd.DataFrame:
    names, source_of = pipe_names(simulation.program), functools.cache(describe_site)
    slack = simulation.options.chip.scalar.signal_cycles + SAME_MOMENT
    blocks = simulation.timeline.blocks
    rows = [row for block in blocks for row in _rows(block, names, source_of, slack)]
    if not rows:
        return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in _COLUMNS.items()})
    columns = list(_COLUMNS)
    rows.sort(key=itemgetter(columns.index("block"), columns.index("start")))
    return pd.DataFrame(rows, columns=columns)


def pipe_names(program: Program) -> Sequence[str]:
    return PIPE_NAMES if program.processor == "aicore" else ("AICPU",)


def transfers_in(trace: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that move bytes to or from GM."""
    return trace[trace["l2_bytes"] > 0]


def require_cores(wanted: Iterable[int], present: Sequence[int]) -> None:
    """Refuse a core that did not run, or that the fast engine left out."""
    for core in wanted:
        if core not in present:
            choices = ", ".join(map(str, present))
            raise Error(f"core {core} is not in the trace. Choose from: {choices}.")


def awaited_signal(instruction: Instruction, pipe: int) -> Signal | None:
    """Return the signal through which an instruction learnt of its last predecessor on `pipe`."""
    for signal in instruction.signals:
        if signal.clock and signal.clock[pipe] == instruction.after[pipe]:
            return signal
    return None


def _rows(
    timeline: BlockTimeline, names: Sequence[str], source_of: Callable[[Site], str], slack: float
) -> Iterator[tuple[Any, ...]]:
    block, idle_since = timeline.block, [timeline.start] * len(PIPES)
    ends = [[-math.inf] for _ in PIPES]
    for instruction, issue, start, end, cause, transfer in timeline.steps:
        pipe, operation = instruction.pipe, instruction.operation
        stall, busy = start - idle_since[pipe], end - max(start, idle_since[pipe])
        idle_since[pipe] = end
        ends[pipe].append(end)
        if stall > 0 and cause == ISSUE:
            # The program itself may have been waiting, as it does at a barrier across all pipes.
            held_until, holder = max((ends[x][instruction.issue_after[x]], x) for x in PIPES[1:])
            cause = holder if held_until >= start - issue - slack else cause
        reason = waited_for = ""
        if operation is SYNC_ALL:
            stall, busy, reason, waited_for = busy, 0.0, "barrier", "sync_all"
        elif stall > 0 and cause >= 0:
            signal = awaited_signal(instruction, cause)
            reason, waited_for = (signal.reason, signal.name) if signal else ("data", names[cause])
        elif stall > 0 and cause == ISSUE:
            reason, waited_for = "issue", "the scalar unit"
        regions = instruction.reads + instruction.writes
        if transfer:
            nbytes = sum(each.nbytes for each in regions if each.buffer.memory.is_global)
            traffic = transfer.l2_bytes, transfer.hbm_read_bytes, transfer.hbm_write_bytes
        else:
            nbytes, traffic = regions[-1].nbytes if regions else 0, (0.0, 0.0, 0.0)
        yield (
            timeline.core,
            block.index,
            names[pipe],
            operation.name,
            start,
            end,
            busy,
            nbytes,
            *traffic,
            operation.flops * instruction.count if pipe != SCALAR or transfer else 0,
            issue,
            stall if reason else 0.0,
            reason,
            waited_for,
            source_of(instruction.site),
            instruction.weight * block.stands_for,
        )
