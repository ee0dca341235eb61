"""Totals over a whole run. Every sum counts each instruction `weight` times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..digits import size
from ..hardware.kinds import PROGRAM, CoreKind, Pipe
from ..hardware.schema import Chip
from ..isa import dtypes
from ..isa.cube import Fixpipe
from ..isa.dtypes import DataType
from ..isa.fused import FusedFunction
from ..isa.operations import Flow
from ..isa.regions import REPEAT_BYTES
from ..isa.roster import CUBE
from ..timing.timeline import BlockTimeline, Timed, Timeline
from .cube_roof import cube_work, is_product
from .roofs import binding_roof, cores_in_use

if TYPE_CHECKING:
    import pandas as pd

    from .trace import Totals
    from .verdict import Verdict

_ALWAYS_REPORTED = ("vec", "scalar", "mte2", "mte3")
"""Tables of runs have these columns under ``aiv_``, whatever kind of core ran."""
_MULTIPLY_ADD = 2
_NOTABLE_SHARE = 0.15


def summarise(timeline: Timeline, totals: Totals, verdict: Verdict) -> dict[str, Any]:
    """Return the figures of a run.

    Pipe times are means over blocks; the profiler multiplies those by the number of waves.
    """
    chip, time_us = timeline.chip, timeline.time_us
    blocks = timeline.program.block_count
    hbm_bytes = totals.hbm_read_bytes + totals.hbm_write_bytes
    figures: dict[str, Any] = {"blocks": blocks} | _core_times(timeline, "aiv")
    dtype = _narrowest_type(timeline)
    peak_dtype = dtype.name
    peaks = {
        "HBM": chip.hbm.peak_gb_s,
        "L2": chip.l2_read_gb_s + chip.l2_write_gb_s,
        "vector": _peak_gflops(chip, dtype),
    }
    amounts = {"HBM": hbm_bytes, "L2": totals.l2_bytes, "vector": totals.flops}
    if timeline.program.roster.kind == CUBE:
        products = cube_work(timeline)
        figures |= _core_times(timeline, "aic") | {"cube_flops": round(products.flops)}
        if products.flops:
            peaks["cube"], amounts["cube"] = products.peak_gflops, products.flops
            amounts["vector"] = max(amounts["vector"] - products.flops, 0)
            peak_dtype = products.dtype
    rates = {name: amount / time_us / 1000 if time_us else 0.0 for name, amount in amounts.items()}
    peak = max(peaks, key=lambda name: rates[name] / peaks[name])
    roofs = verdict.roofs
    roof = binding_roof(roofs, verdict.bound)
    return figures | {
        "balance": _balance(timeline),
        "instructions": round(totals.instructions),
        "flops": round(totals.flops),
        "requested_bytes": round(totals.requested_bytes),
        "l2_bytes": round(totals.l2_bytes),
        "hbm_bytes": round(hbm_bytes),
        "hbm_read_bytes": round(totals.hbm_read_bytes),
        "hbm_write_bytes": round(totals.hbm_write_bytes),
        "gflops": rates["vector"] + rates.get("cube", 0),
        "l2_gb_s": rates["L2"],
        "hbm_gb_s": rates["HBM"],
        "peak_gflops": peaks.get("cube", peaks["vector"]),
        "l2_peak_gb_s": peaks["L2"],
        "hbm_peak_gb_s": peaks["HBM"],
        "roof": roof.name,
        "percent_of_roof": 100 * roofs[roof] / time_us if time_us else 0.0,
        "nearest_peak": peak,
        "percent_of_peak": 100 * rates[peak] / peaks[peak],
        "peak_dtype": peak_dtype,
        "cores_in_use": cores_in_use(timeline, timeline.program.roster.kind),
        **{each.column: each_us for each, each_us in roofs.items()},
    }


def _blocks_under(timeline: Timeline, prefix: str) -> list[BlockTimeline]:
    """Return the blocks that the profiler reports as ``aic``, or as ``aiv``."""
    return [each for each in timeline.blocks if (each.kind.name == CUBE) == (prefix == "aic")]


def _duration_us(timeline: Timeline, block: BlockTimeline) -> float:
    return (block.end - block.start + block.skipped_cycles) / timeline.chip.core.clock_mhz


def _mean_us(timeline: Timeline, blocks: list[BlockTimeline]) -> float:
    total = sum(_duration_us(timeline, each) * each.stands_for for each in blocks)
    return total / (sum(each.stands_for for each in blocks) or 1)


def _core_times(timeline: Timeline, prefix: str) -> dict[str, float]:
    time_us = _mean_us(timeline, _blocks_under(timeline, prefix))
    figures = {f"{prefix}_time_us": time_us}
    for name, pipe_us in pipe_times_us(timeline, prefix).items():
        figures[f"{prefix}_{name}_time_us"] = pipe_us
        figures[f"{prefix}_{name}_ratio"] = min(pipe_us / time_us, 1.0) if time_us else 0.0
    return figures


def _balance(timeline: Timeline) -> float:
    """Return the mean block's time over the slowest's, among the kind of core that has that."""
    slowest = max(timeline.blocks, key=lambda each: _duration_us(timeline, each))
    alike = [each for each in timeline.blocks if each.kind.name == slowest.kind.name]
    return _mean_us(timeline, alike) / (_duration_us(timeline, slowest) or 1)


def pipe_times_us(timeline: Timeline, prefix: str = "aiv") -> dict[str, float]:
    """Return how long each pipe that the profiler reports is busy, as a mean over the blocks."""
    busy = dict.fromkeys(_ALWAYS_REPORTED if prefix == "aiv" else (), 0.0)
    launched = 1
    for block in _blocks_under(timeline, prefix):
        launched = len(timeline.program.roster.of_kind(block.kind.name))
        cycles = [0.0] * len(block.kind.pipes)
        for step in block.steps:
            operation, weight = step.row.first.operation, step.weight
            cycles[PROGRAM] += step.issue * weight
            if operation.flow is not Flow.SIGNAL:
                cycles[step.row.first.pipe] += _counted(step) * weight
        for pipe, own in zip(block.kind.pipes, cycles, strict=True):
            if pipe.profiler:
                busy[pipe.profiler] = busy.get(pipe.profiler, 0.0) + own * block.stands_for
    per_block_us = 1 / (launched * timeline.chip.core.clock_mhz)
    return {name: cycles * per_block_us for name, cycles in busy.items()}


def _counted(step: Timed) -> float:
    """Return the time that a profiler counts. Under the unit flag a Fixpipe waits in its pipe."""
    operation = step.row.first.operation
    if type(operation) is Fixpipe and operation.trails:
        return step.end - max(step.issued, step.idle_since)
    return step.busy


def pipes_in(summary: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the pipes to show of each kind of core that ran, under ``aic`` and ``aiv``."""
    order = {
        "aic": ("mte2", "mte1", "mac", "fixpipe", "mte3", "scalar"),
        "aiv": ("mte2", "vec", "mte3", "scalar"),
    }
    if "aic_time_us" not in summary:
        del order["aic"]
    elif not summary["aiv_time_us"]:
        del order["aiv"]
    return {
        prefix: [name for name in names if f"{prefix}_{name}_ratio" in summary]
        for prefix, names in order.items()
    }


def dirty_bytes(timeline: Timeline) -> float:
    """Estimate how much of a lone launch's output is left in L2, not yet written back."""
    stored = written_back = 0.0
    for block in timeline.blocks:
        stores = [block.kind.pipe_named(name) for name in block.kind.store_pipes]
        for step in block.steps:
            if transfer := step.transfer:
                weight = step.weight * block.stands_for
                stored += transfer.l2_bytes * weight if step.row.first.pipe in stores else 0
                written_back += transfer.hbm_write_bytes * weight
    outputs = [each for each in timeline.program.arguments if each.role != "input"]
    written = min(stored, sum(each.end - each.start for each in outputs))
    return min(written - written_back, timeline.chip.l2.bytes)


def unpaid_write_back(dirty: float, chip: Chip, time_us: float, of: str = "output") -> str | None:
    """Say how much is left dirty in L2, if writing that back would matter."""
    if dirty / chip.hbm.peak_gb_s / 1000 <= _NOTABLE_SHARE * time_us:
        return None
    return (
        f"{size(dirty)} of the {of} stays in L2, and its write-back is not in this time. "
        "Inside a model it would be: see l2=busy."
    )


def stalls_of(timeline: Timeline, trace: pd.DataFrame) -> pd.DataFrame:
    """Return why each pipe stood idle before an instruction, in microseconds a block."""
    roster, keys = timeline.program.roster, ["pipe", "stall_reason", "waited_for"]
    blocks: Any = roster.blocks
    if roster.is_mixed:
        blocks = trace["kind"].map({kind: len(roster.of_kind(kind)) for kind in roster.kinds})
        keys.insert(0, "kind")
    scale = trace["weight"] / (blocks * timeline.chip.core.clock_mhz)
    stalled = trace.assign(time_us=trace["stall"] * scale)[trace["stall"] > 0]
    grouped = stalled.groupby(keys)[["time_us"]].sum()
    return grouped.sort_values("time_us", ascending=False).reset_index()


def column_of(pipe: Pipe) -> str:
    """Return the column of `cores_of` that has a pipe's busy time."""
    return f"{pipe.profiler or pipe.name.lower()}_us"


def cores_of(timeline: Timeline, trace: pd.DataFrame) -> pd.DataFrame:
    """Return each simulated core's time, and how long each of its pipes was busy."""
    import pandas as pd

    from .trace import rows_of_kind

    tables = {x.name: _cores_of(timeline, x, rows_of_kind(trace, x.name)) for x in timeline.kinds}
    if CUBE not in tables:
        return tables.popitem()[1]
    return pd.concat(tables, names=["kind"]).reset_index(0).reset_index(drop=True).fillna(0.0)


def _cores_of(timeline: Timeline, kind: CoreKind, trace: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    blocks = [each for each in timeline.blocks if each.kind.name == kind.name]
    table = pd.DataFrame({"time_us": [_duration_us(timeline, x) * x.stands_for for x in blocks]})
    table = table.groupby(pd.Series([block.core for block in blocks], name="core")).sum()
    table = (table / timeline.cores_each).assign(stands_for=timeline.cores_each)
    busy = trace["busy"] * trace["weight"] / (timeline.cores_each * timeline.chip.core.clock_mhz)
    by_pipe = busy.groupby([trace["core"], trace["pipe"]]).sum().unstack()
    named = by_pipe.rename(columns={pipe.name: column_of(pipe) for pipe in kind.pipes})
    return table.join(named).fillna(0.0).reset_index()


def _narrowest_type(timeline: Timeline) -> DataType:
    """Return the narrowest type that the vector cores compute in, which has the highest peak."""
    kinds = {
        (each.operation, each.reads[0].dtype if each.reads else dtypes.float32)
        for each in (row.first for row in timeline.program.rows)
        if each.operation.flops and not is_product(each)
    }
    types = []
    for operation, dtype in kinds:
        if isinstance(operation, FusedFunction):
            types += [step.source_dtype for step in operation.steps if step.operation.flops]
        else:
            types.append(dtype)
    types = [each for each in types if each is not dtypes.bit]  # a mask only chooses lanes
    return min(types, key=lambda each: (each.itemsize, each.name), default=dtypes.float16)


def _peak_gflops(chip: Chip, dtype: DataType) -> float:
    """Return the vendor's peak for the vector cores: a multiply-add in every lane."""
    ports = chip.registers.arithmetic_ports if chip.registers else 1
    lanes = REPEAT_BYTES / dtype.itemsize
    return chip.core.count * chip.cycles_per_ns * lanes * ports * _MULTIPLY_ADD
