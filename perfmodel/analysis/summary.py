"""Totals over a whole run, from its trace. Every sum counts each row `weight` times."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..digits import size
from ..isa import dtypes
from ..isa.fused import FusedFunction
from ..isa.regions import REPEAT_BYTES
from ..launch.job import Simulation

PROFILER_NAMES = {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"}
_SUMMED = ["bytes", "l2_bytes", "hbm_read_bytes", "hbm_write_bytes", "flops"]
_MULTIPLY_ADD = 2
_NOTABLE_SHARE = 0.15


def summarise(simulation: Simulation, trace: pd.DataFrame) -> dict[str, Any]:
    """Return the figures of a run. Pipe times are means over blocks, as the profiler's are."""
    chip, time_us = simulation.options.chip, simulation.time_us
    blocks, weights = simulation.program.block_count, trace["weight"].to_numpy()
    per_block_us = 1 / (blocks * chip.core.clock_mhz)
    busy = (trace["busy"] * weights).groupby(trace["pipe"]).sum().to_dict()
    busy["S"] = busy.get("S", 0.0) + float(trace["issue"].to_numpy() @ weights)
    totals = {name: float(trace[name].to_numpy() @ weights) for name in _SUMMED}
    requested = float((trace["bytes"].to_numpy() * (trace["l2_bytes"].to_numpy() > 0)) @ weights)
    hbm_bytes = totals["hbm_read_bytes"] + totals["hbm_write_bytes"]
    durations = _block_durations_us(simulation)
    aiv_time_us = sum(us * share for us, share in durations) / sum(share for _, share in durations)
    figures: dict[str, Any] = {"blocks": blocks, "aiv_time_us": aiv_time_us}
    for pipe, name in PROFILER_NAMES.items():
        figures[f"aiv_{name}_time_us"] = pipe_us = busy.get(pipe, 0.0) * per_block_us
        figures[f"aiv_{name}_ratio"] = min(pipe_us / aiv_time_us, 1.0) if aiv_time_us else 0.0
    peaks = {
        "HBM": chip.hbm.peak_gb_s,
        "L2": chip.l2.peak_gb_s + chip.l2.write_peak_gb_s,
        "vector": _peak_gflops(simulation),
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


def _block_durations_us(simulation: Simulation) -> list[tuple[float, float]]:
    """Return each simulated block's duration, with the number of blocks that it stands for."""
    timeline, clock = simulation.timeline, simulation.options.chip.core.clock_mhz
    longest = max(block.end - block.start for block in timeline.blocks)
    stretch = 1 + timeline.skipped_cycles / longest if longest else 1
    return [
        ((each.end - each.start) * stretch / clock, each.block.stands_for)
        for each in timeline.blocks
    ]


def unpaid_write_back(simulation: Simulation, trace: pd.DataFrame) -> str | None:
    """Say how much is left dirty in L2, if writing that back would matter."""
    chip, weights = simulation.options.chip, trace["weight"]
    stored = (trace["l2_bytes"] * weights)[trace["pipe"] == "MTE3"].sum()
    written = sum(
        each.end - each.start for each in simulation.program.arguments if each.role != "input"
    )
    dirty = min(min(stored, written) - (trace["hbm_write_bytes"] * weights).sum(), chip.l2.bytes)
    if dirty / chip.hbm.peak_gb_s / 1000 <= _NOTABLE_SHARE * simulation.time_us:
        return None
    return (
        f"{size(dirty)} of the output stays in L2, and its write-back is not in this time. "
        "Inside a model it would be: see l2=busy."
    )


def stalls_of(simulation: Simulation, trace: pd.DataFrame) -> pd.DataFrame:
    """Return why each pipe stood idle before an instruction, in microseconds a block."""
    scale = trace["weight"] / (
        simulation.program.block_count * simulation.options.chip.core.clock_mhz
    )
    stalled = trace.assign(time_us=trace["stall"] * scale)[trace["stall"] > 0]
    grouped = stalled.groupby(["pipe", "stall_reason", "waited_for"])[["time_us"]].sum()
    return grouped.sort_values("time_us", ascending=False).reset_index()


def cores_of(simulation: Simulation, trace: pd.DataFrame) -> pd.DataFrame:
    """Return each simulated core's time, and how long each of its pipes was busy."""
    blocks = simulation.timeline.blocks
    table = pd.DataFrame(_block_durations_us(simulation), columns=["time_us", "stands_for"])
    table["core"] = [block.core for block in blocks]
    table = table.groupby("core").agg({"time_us": "sum", "stands_for": "first"})
    own_weight = trace["weight"] / trace["core"].map(table["stands_for"])
    busy = trace["busy"] * own_weight / simulation.options.chip.core.clock_mhz
    by_pipe = busy.groupby([trace["core"], trace["pipe"]]).sum().unstack()
    named = by_pipe.rename(columns=lambda pipe: f"{PROFILER_NAMES.get(pipe, 'aicpu')}_us")
    return table.join(named).fillna(0.0).reset_index()


def _peak_gflops(simulation: Simulation) -> float:
    """Return the vendor's peak, a multiply-add in every lane, for the narrowest type in use."""
    chip = simulation.options.chip
    kinds = {
        (each.operation, each.reads[0].dtype if each.reads else dtypes.float32)
        for block in simulation.program.blocks
        for each in block.instructions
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
