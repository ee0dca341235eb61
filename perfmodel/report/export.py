"""The trace for other tools: Chrome trace JSON for Perfetto, CSV and Parquet."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..analysis.trace import awaited_signal, pipe_names, require_cores
from ..errors import Error
from ..files.tables import write_table
from ..files.text import replacing
from ..findings import describe_site
from ..isa.instructions import PIPES, Clock, Instruction
from ..launch.result import Result
from ..timing.timeline import BlockTimeline

FORMAT = 1
Event = dict[str, Any]
Spans = list[list[tuple[int, int]]]
"""For each pipe, where the slice of each of its instructions begins and ends, in nanoseconds."""


def export_trace(
    result: Result, path: str | os.PathLike[str], *, cores: Iterable[int] | None = None
) -> None:
    """Write a result's trace, or that of some cores, as ``.json``, ``.csv`` or ``.parquet``."""
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in (".json", ".csv", ".parquet"):
        raise Error(f"{path} must end in .json (for Perfetto), .csv or .parquet.")
    present = sorted({block.core for block in result._simulation.timeline.blocks})
    chosen = set(present if cores is None else cores)
    require_cores(chosen, present)
    if suffix != ".json":
        write_table(result.trace[result.trace["core"].isin(chosen)].assign(format=FORMAT), path)
        return
    text = json.dumps(_chrome_trace(result, chosen), separators=(",", ":"))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _chrome_trace(result: Result, cores: set[int]) -> dict[str, Any]:
    simulation = result._simulation
    lanes, flow_ids = pipe_names(simulation.program), itertools.count(1)
    events = [event for core in sorted(cores) for event in _names(core, lanes)]
    for block in simulation.timeline.blocks:
        if block.core in cores:
            events += _events(block, simulation.options.chip.core.clock_mhz, flow_ids)
    about = {
        "format": FORMAT,
        "run": result._title,
        "time_us": result.time_us,
        "notes": result.notes,
    }
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}


def _lane(core: int, pipe: int) -> Event:
    # Perfetto keeps id 0 for the idle task, and wants thread ids that no two processes share.
    return {"pid": (core + 1) * 10, "tid": (core + 1) * 10 + pipe + 1}


def _names(core: int, lanes: Sequence[str]) -> Iterator[Event]:
    yield {"ph": "M", "name": "process_name", **_lane(core, 0), "args": {"name": f"core {core}"}}
    for pipe, name in enumerate(lanes):
        yield {"ph": "M", "name": "thread_name", **_lane(core, pipe), "args": {"name": name}}


def _events(block: BlockTimeline, clock_mhz: float, flow_ids: Iterator[int]) -> Iterator[Event]:
    spans = _spans(block, clock_mhz)
    known: list[Clock] = [(0, 0, 0, 0)] * len(PIPES)
    for instruction, _, start, *_ in block.steps:
        pipe, lane = instruction.pipe, _lane(block.core, instruction.pipe)
        begin, end = spans[pipe][instruction.number - 1]
        yield {
            "ph": "X",
            "name": instruction.operation.name,
            "cat": "instruction",
            **lane,
            "ts": begin / 1000,
            "dur": (end - begin) / 1000,
            "args": {
                "source": describe_site(instruction.site),
                "start_cycle": round(start),
                "weight": instruction.weight,
            },
        }
        for name, setter, set_at in _waits(instruction, known[pipe], spans):
            flow = {"name": name, "cat": "signal", "id": next(flow_ids)}
            yield {"ph": "s", **flow, **_lane(block.core, setter), "ts": set_at / 1000}
            yield {"ph": "f", "bp": "e", **flow, **lane, "ts": max(begin, set_at) / 1000}
        known[pipe] = instruction.after


def _spans(block: BlockTimeline, clock_mhz: float) -> Spans:
    """Slices on a lane may not overlap, so a copy is drawn from when its predecessor ends."""
    spans: Spans = [[] for _ in PIPES]
    for instruction, _, start, end, *_ in block.steps:
        earlier = spans[instruction.pipe]
        begin = max(round(start / clock_mhz * 1000), earlier[-1][1] if earlier else 0)
        earlier.append((begin, max(round(end / clock_mhz * 1000), begin + 1)))
    return spans


def _waits(instruction: Instruction, known: Clock, spans: Spans) -> Iterator[tuple[str, int, int]]:
    """Yield each signal that told a pipe more than it had `known`, with who set it and when."""
    ends = {
        pipe: spans[pipe][count - 1][1]
        for pipe, count in enumerate(instruction.after)
        if pipe != instruction.pipe and count > known[pipe]
    }
    seen = set()
    # A signal also carries what its setter waited for; the setter is the pipe that ended last.
    for pipe in sorted(ends, key=lambda each: -ends[each]):
        signal = awaited_signal(instruction, pipe)
        if signal and signal not in seen:
            seen.add(signal)
            yield signal.name, pipe, ends[pipe] - 1  # within the slice, for the arrow to bind
