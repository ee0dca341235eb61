"""Totals over a whole run, from its trace. Every sum counts each row `weight` times."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..digits import size
from ..hardware.kinds import PROGRAM, Pipe
from ..hardware.schema import Chip
from ..isa import dtypes
from ..isa.fused import FusedFunction
from ..isa.operations import Flow
from ..isa.regions import REPEAT_BYTES
from ..timing.timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd

_ALWAYS_REPORTED = ("vec", "scalar", "mte2", "mte3")
"""Tables of runs have these columns, whatever kind of core ran."""
_SUMMED = ["bytes", "l2_bytes", "hbm_read_bytes", "hbm_write_bytes", "flops"]
_MULTIPLY_ADD = 2
_NOTABLE_SHARE = 0.15


def summarise(timeline: Timeline, trace: pd.DataFrame) -> dict[str, Any]:
    """Return the figures of a run. Pipe times are means over blocks, as the profiler's are."""
    chip, time_us = timeline.chip, timeline.time_us
    blocks, weights = timeline.program.block_count, trace["weight"].to_numpy()
    totals = {name: float(trace[name].to_numpy() @ weights) for name in _SUMMED}
    requested = float((trace["bytes"].to_numpy() * (trace["l2_bytes"].to_numpy() > 0)) @ weights)
    hbm_bytes = totals["hbm_read_bytes"] + totals["hbm_write_bytes"]
    durations = _block_durations_us(timeline)
    aiv_time_us = sum(us * share for us, share in durations) / sum(share for _, share in durations)
    figures: dict[str, Any] = {"blocks": blocks, "aiv_time_us": aiv_time_us}
    for name, pipe_us in pipe_times_us(timeline).items():
        figures[f"aiv_{name}_time_us"] = pipe_us
        figures[f"aiv_{name}_ratio"] = min(pipe_us / aiv_time_us, 1.0) if aiv_time_us else 0.0
    peaks = {
        "HBM": chip.hbm.peak_gb_s,
        "L2": chip.l2.peak_gb_s + chip.l2.write_peak_gb_s,
        "vector": _peak_gflops(timeline),
    }
    amounts = {"HBM": hbm_bytes, "L2": totals["l2_bytes"], "vector": totals["flops"]}
    rates = {name: amount / time_us / 1000 if time_us else 0.0 for name, amount in amounts.items()}
    roof = max(peaks, key=lambda name: rates[name] / peaks[name])
    return figures | {
        "balance": aiv_time_us / (max(us for us, _ in durations) or 1),
        "instructions": round(float(weights.sum())),
        "flops": round(totals["flops"]),
        "requested_bytes": round(requested),
        "l2_bytes": round(totals["l2_bytes"]),
        "hbm_bytes": round(hbm_bytes),
        "hbm_read_bytes": round(totals["hbm_read_bytes"]),
        "hbm_write_bytes": round(totals["hbm_write_bytes"]),
        "gflops": rates["vector"],
        "l2_gb_s": rates["L2"],
        "hbm_gb_s": rates["HBM"],
        "peak_gflops": peaks["vector"],
        "l2_peak_gb_s": peaks["L2"],
        "hbm_peak_gb_s": peaks["HBM"],
        "roof": roof,
        "percent_of_roof": 100 * rates[roof] / peaks[roof],
    }


def _block_durations_us(timeline: Timeline) -> list[tuple[float, float]]:
    """Return each simulated block's duration, with the number of blocks that it stands for."""
    clock = timeline.chip.core.clock_mhz
    return [
        ((each.end - each.start + each.skipped_cycles) / clock, each.stands_for)
        for each in timeline.blocks
    ]


def pipe_times_us(timeline: Timeline) -> dict[str, float]:
    """Return how long each pipe that the profiler reports is busy, as a mean over the blocks."""
    busy = dict.fromkeys(_ALWAYS_REPORTED, 0.0)
    for block in timeline.blocks:
        cycles = [0.0] * len(block.kind.pipes)
        for step in block.steps:
            operation, weight = step.row.first.operation, step.weight
            cycles[PROGRAM] += step.issue * weight
            if operation.flow is not Flow.SIGNAL:
                cycles[step.row.first.pipe] += step.busy * weight
        for pipe, own in zip(block.kind.pipes, cycles, strict=True):
            if pipe.profiler:
                busy[pipe.profiler] = busy.get(pipe.profiler, 0.0) + own * block.stands_for
    per_block_us = 1 / (timeline.program.block_count * timeline.chip.core.clock_mhz)
    return {name: cycles * per_block_us for name, cycles in busy.items()}


def dirty_bytes(timeline: Timeline) -> float:
    """Estimate how much of a lone launch's output is left in L2, not yet written back."""
    stored = written_back = 0.0
    for block in timeline.blocks:
        stores = [block.kind.pipe_named(name) for name in block.kind.store_pipes]
        for step in block.steps:
            if step.transfer:
                weight = step.weight * block.stands_for
                stored += step.transfer.l2_bytes * weight if step.row.first.pipe in stores else 0
                written_back += step.transfer.hbm_write_bytes * weight
    outputs = [each for each in timeline.program.arguments if each.role != "input"]
    written = min(stored, sum(each.end - each.start for each in outputs))
    return min(written - written_back, timeline.chip.l2.bytes)


def unpaid_write_back(dirty: float, chip: Chip, time_us: float) -> str | None:
    """Say how much is left dirty in L2, if writing that back would matter."""
    if dirty / chip.hbm.peak_gb_s / 1000 <= _NOTABLE_SHARE * time_us:
        return None
    return (
        f"{size(dirty)} of the output stays in L2, and its write-back is not in this time. "
        "Inside a model it would be: see l2=busy."
    )


def stalls_of(timeline: Timeline, trace: pd.DataFrame) -> pd.DataFrame:
    """Return why each pipe stood idle before an instruction, in microseconds a block."""
    scale = trace["weight"] / (timeline.program.block_count * timeline.chip.core.clock_mhz)
    stalled = trace.assign(time_us=trace["stall"] * scale)[trace["stall"] > 0]
    grouped = stalled.groupby(["pipe", "stall_reason", "waited_for"])[["time_us"]].sum()
    return grouped.sort_values("time_us", ascending=False).reset_index()


def column_of(pipe: Pipe) -> str:
    """Return the column of `cores_of` that has a pipe's busy time."""
    return f"{pipe.profiler or pipe.name.lower()}_us"


def cores_of(timeline: Timeline, trace: pd.DataFrame) -> pd.DataFrame:
    """Return each simulated core's time, and how long each of its pipes was busy."""
    import pandas as pd

    blocks = timeline.blocks
    table = pd.DataFrame({"time_us": [us * share for us, share in _block_durations_us(timeline)]})
    table = table.groupby(pd.Series([block.core for block in blocks], name="core")).sum()
    table = (table / timeline.cores_each).assign(stands_for=timeline.cores_each)
    busy = trace["busy"] * trace["weight"] / (timeline.cores_each * timeline.chip.core.clock_mhz)
    by_pipe = busy.groupby([trace["core"], trace["pipe"]]).sum().unstack()
    named = by_pipe.rename(columns={pipe.name: column_of(pipe) for pipe in blocks[0].kind.pipes})
    return table.join(named).fillna(0.0).reset_index()


def _peak_gflops(timeline: Timeline) -> float:
    """Return the vendor's peak, a multiply-add in every lane, for the narrowest type in use."""
    chip = timeline.chip
    kinds = {
        (each.operation, each.reads[0].dtype if each.reads else dtypes.float32)
        for each in (row.first for row in timeline.program.rows)
        if each.operation.flops
    }
    widths = []
    for operation, dtype in kinds:
        if isinstance(operation, FusedFunction):
            widths += [
                step.source_dtype.itemsize for step in operation.steps if step.operation.flops
            ]
        else:
            widths.append(dtype.itemsize)
    ports = chip.registers.arithmetic_ports if chip.registers else 1
    lanes = REPEAT_BYTES / min(widths, default=dtypes.float16.itemsize)
    return chip.core.count * chip.cycles_per_ns * lanes * ports * _MULTIPLY_ADD
