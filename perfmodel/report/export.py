"""The trace for other tools: Chrome trace JSON for Perfetto, CSV and Parquet."""

from __future__ import annotations

import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analysis.trace import leading_core, leading_cores, require_cores
from ..errors import Error
from ..files.tables import write_table
from ..files.text import replacing
from ..findings import describe_site
from ..isa.roster import CUBE
from ..isa.signals import Signalling
from ..launch.result import Result
from ..launch.sequence import Timetable
from ..timing.timeline import BlockTimeline, Timed

FORMAT = 1
Event = dict[str, Any]


class _Slice(NamedTuple):
    """An instruction as it is drawn, in nanoseconds."""

    lane: Event
    begin: int
    end: int
    start_cycle: int


def export_trace(
    result: Result | Timetable, path: str | os.PathLike[str], *, cores: Iterable[int] | None = None
) -> None:
    """Write the trace of a result or a sequence, or of some cores, as JSON, CSV or Parquet.

    In a mixed launch `cores` counts cube cores, each with its vector cores.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in (".json", ".csv", ".parquet"):
        raise Error(f"{path} must end in .json (for Perfetto), .csv or .parquet.")
    launches = [(result, 0.0)] if isinstance(result, Result) else _launches_of(result)
    runs = [(launch.simulation.timeline, at) for launch, at in launches]
    blocks = {
        (block, at): leading_core(run.program.roster, block.kind.name, block.core)
        for run, at in runs
        for block in run.blocks
    }
    present = sorted(set(blocks.values()))
    chosen = set(present if cores is None else cores)
    require_cores(chosen, present)
    if suffix != ".json":
        leading = [leading_cores(x.trace, x.simulation.program.roster) for x, _ in launches]
        is_chosen = np.isin(np.concatenate(leading), list(chosen))
        write_table(result.trace[is_chosen].assign(format=FORMAT), path)
        return
    clock_mhz = launches[0][0].simulation.options.chip.core.clock_mhz
    events = _chrome_events([each for each, core in blocks.items() if core in chosen], clock_mhz)
    if isinstance(result, Timetable):
        events += _launch_events(launches, clock_mhz)
    title = result.title if isinstance(result, Timetable) else result.simulation.title
    about = {
        "format": FORMAT,
        "run": title,
        "time_us": result.time_us,
        "notes": result.notes,
    }
    document = {"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")


def _launches_of(sequence: Timetable) -> list[tuple[Result, float]]:
    sequence.require_launches()
    return list(zip(sequence.results, sequence.starts, strict=True))


def _launch_events(launches: list[tuple[Result, float]], clock_mhz: float) -> Iterator[Event]:
    lane = {"pid": 1, "tid": 2}
    yield {"ph": "M", "name": "process_name", **lane, "args": {"name": "launches"}}
    for result, start in launches:
        begin = round(start / clock_mhz * 1000)
        end = round((start + result.simulation.timeline.cycles) / clock_mhz * 1000) - 1
        timing = {"ts": begin / 1000, "dur": (end - begin) / 1000}
        yield {"ph": "X", "name": result.simulation.name, "cat": "launch", **lane, **timing}


def _chrome_events(blocks: list[tuple[BlockTimeline, float]], clock_mhz: float) -> list[Event]:
    """Return a process for each core, a lane for each of its pipes, and their slices."""
    names = list(dict.fromkeys(name for block, _ in blocks for name in block.kind.pipe_names))
    # Perfetto keeps id 0 for the idle task, and wants thread ids that no two processes share.
    spacing = max(10, len(names) + 1)
    cubes = max((block.core + 1 for block, _ in blocks if block.kind.name == CUBE), default=0)

    def process(block: BlockTimeline) -> int:
        return (block.core + 1 + (0 if block.kind.name == CUBE else cubes)) * spacing

    lanes: dict[tuple[int, str], Event] = {}
    events: list[Event] = []
    for block, name in ((x, name) for x, _ in blocks for name in x.kind.pipe_names):
        if (pid := process(block), name) in lanes:
            continue
        lane = lanes[pid, name] = {"pid": pid, "tid": pid + names.index(name) + 1}
        if name == names[0]:
            title = f"{block.kind.title if cubes else 'core'} {block.core}"
            events.append({"ph": "M", "name": "process_name", **lane, "args": {"name": title}})
        events.append({"ph": "M", "name": "thread_name", **lane, "args": {"name": name}})
    slices: dict[Timed, _Slice] = {}
    free_at: Counter[int] = Counter()  # by lane, which a core's blocks and launches share
    for block, offset in sorted(blocks, key=lambda each: each[0].start + each[1]):
        own = [lanes[process(block), name] for name in block.kind.pipe_names]
        slices |= _slices(block, own, offset, clock_mhz, free_at)
    stands_for = {step: block.stands_for for block, _ in blocks for step in block.steps}
    flow_ids = itertools.count(1)
    for step, (lane, begin, end, start_cycle) in slices.items():
        instruction = step.row.first
        source, weight = describe_site(instruction.site), step.weight * stands_for[step]
        events.append(
            {
                "ph": "X",
                "name": instruction.operation.name,
                "cat": "instruction",
                **lane,
                "ts": begin / 1000,
                "dur": (end - begin) / 1000,
                "args": {"source": source, "start_cycle": start_cycle, "weight": weight},
            }
        )
    for block, _ in blocks:
        for name, setter, waiter in _arrows(block):
            if setter in slices:
                set_at = slices[setter].end - 1  # within the slice, for the arrow to bind
                flow = {"name": name, "cat": "signal", "id": next(flow_ids)}
                seen_at = max(slices[waiter].begin, set_at)
                events += [
                    {"ph": "s", **flow, **slices[setter].lane, "ts": set_at / 1000},
                    {"ph": "f", "bp": "e", **flow, **slices[waiter].lane, "ts": seen_at / 1000},
                ]
    return events


def _slices(
    block: BlockTimeline, lanes: list[Event], offset: float, clock_mhz: float, free_at: Counter[int]
) -> dict[Timed, _Slice]:
    """Slices on a lane may not overlap, so a copy is drawn from when its predecessor ends.

    Nor may they touch: viewers add a start and a duration in floats, or truncate each, and then
    take one slice for a child of the last. So each ends a nanosecond early.
    """
    slices = {}
    for step in block.steps:
        pipe, start = step.row.first.pipe, step.start + offset
        lane = lanes[pipe]
        begin = max(round(start / clock_mhz * 1000), free_at[lane["tid"]])
        end = max(round((step.end + offset) / clock_mhz * 1000) - 1, begin + 1)
        slices[step], free_at[lane["tid"]] = _Slice(lane, begin, end, round(start)), end + 1
    return slices


def _arrows(block: BlockTimeline) -> Iterator[tuple[str, Timed, Timed]]:
    """Yield each signal that told a pipe something new, with who set it and who waited."""
    issued: list[list[Timed]] = [[] for _ in block.kind.pipes]
    crossing = set()  # such flags also bring back news of this core's own pipes
    for step in block.in_program_order():
        pipe, operation = step.row.first.pipe, step.row.first.operation
        told = [(wait.name, issued[wait.pipe][-1 - wait.lag]) for wait in step.row.waits]
        if isinstance(operation, Signalling) and operation.channel.to:
            crossing.add(operation.channel.name)
        told = [x for x in told if x[1].row.first.pipe != pipe and x[0] not in crossing]
        # A signal also carries what its setter waited for; the setter is the pipe that ended last.
        for name, setter in dict(sorted(told, key=lambda each: each[1].end)).items():
            yield name, setter, step
        if step.raised_by and step.raised_by[1] is not step and isinstance(operation, Signalling):
            yield operation.channel.name, step.raised_by[1], step
        issued[pipe].append(step)
