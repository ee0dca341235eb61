"""The trace for other tools: Chrome trace JSON for Perfetto, CSV and Parquet."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..analysis.trace import awaited_signal
from ..errors import Error
from ..findings import describe_site
from ..isa.instructions import PIPE_NAMES, PIPES
from ..result import Result
from ..tables import replacing, write_table
from ..timing.timeline import BlockTimeline

FORMAT = 1
Event = dict[str, Any]


def export_trace(
    result: Result, path: str | os.PathLike[str], *, cores: Iterable[int] | None = None
) -> None:
    """Write a result's trace, or that of some cores, as ``.json``, ``.csv`` or ``.parquet``."""
    path, simulation = Path(path), result._simulation
    present = sorted({block.core for block in simulation.timeline.blocks})
    chosen = set(present if cores is None else cores)
    for core in chosen.difference(present):
        raise Error(
            f"core {core} is not in the trace. Choose from: {', '.join(map(str, present))}."
        )
    if path.suffix.lower() not in (".json", ".csv", ".parquet"):
        raise Error(f"{path} must end in .json (for Perfetto), .csv or .parquet.")
    if path.suffix.lower() != ".json":
        write_table(result.trace[result.trace["core"].isin(chosen)].assign(format=FORMAT), path)
        return
    lanes = PIPE_NAMES if simulation.program.processor == "aicore" else ("AICPU",)
    clock, flows = simulation.options.chip.core.clock_mhz, itertools.count(1)
    events = [event for core in sorted(chosen) for event in _names(core, lanes)]
    for block in simulation.timeline.blocks:
        if block.core in chosen:
            events += _events(block, clock, flows)
    about = {
        "format": FORMAT,
        "run": result._title,
        "time_us": result.time_us,
        "notes": result.notes,
    }
    with replacing(path) as scratch:
        document = {"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}
        scratch.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")


def _lane(core: int, pipe: int) -> Event:
    # Perfetto keeps id 0 for the idle task, and wants thread ids that no two processes share.
    return {"pid": (core + 1) * 10, "tid": (core + 1) * 10 + pipe + 1}


def _names(core: int, lanes: tuple[str, ...]) -> Iterator[Event]:
    yield {"ph": "M", "name": "process_name", **_lane(core, 0), "args": {"name": f"core {core}"}}
    for pipe, name in enumerate(lanes):
        yield {"ph": "M", "name": "thread_name", **_lane(core, pipe), "args": {"name": name}}


def _events(block: BlockTimeline, clock: float, flows: Iterator[int]) -> Iterator[Event]:
    """Slices on a lane may not overlap, so a copy is drawn from when its predecessor ends."""
    spans: list[list[tuple[int, int]]] = [[] for _ in PIPES]
    for instruction, _, start, end, _, _ in block.steps:
        earlier = spans[instruction.pipe]
        begin = max(round(start / clock * 1000), earlier[-1][1] if earlier else 0)
        earlier.append((begin, max(round(end / clock * 1000), begin + 1)))
    known = [(0, 0, 0, 0)] * len(PIPES)
    for instruction, _, start, *_ in block.steps:
        pipe, lane = instruction.pipe, _lane(block.core, instruction.pipe)
        begin, end = spans[pipe][instruction.number - 1]
        details = {
            "source": describe_site(instruction.site),
            "start_cycle": round(start),
            "weight": instruction.weight,
        }
        timing = {"ts": begin / 1000, "dur": (end - begin) / 1000}
        yield {
            "ph": "X",
            "name": instruction.operation.name,
            "cat": "instruction",
            **lane,
            **timing,
            "args": details,
        }
        drawn = set()
        # A signal also carries what its setter waited for; the setter is the pipe that ended last.
        sources = [
            other
            for other in PIPES
            if other != pipe and instruction.after[other] > known[pipe][other]
        ]
        for other in sorted(sources, key=lambda each: -spans[each][instruction.after[each] - 1][1]):
            signal = awaited_signal(instruction, other)
            if signal and signal not in drawn:
                drawn.add(signal)
                flow = {"name": signal.name, "cat": "signal", "id": next(flows)}
                set_at = spans[other][instruction.after[other] - 1][1] - 1
                yield {"ph": "s", **flow, **_lane(block.core, other), "ts": set_at / 1000}
                yield {"ph": "f", "bp": "e", **flow, **lane, "ts": max(begin, set_at) / 1000}
        known[pipe] = instruction.after
