"""Reading the tables of published timings that ship beside this file."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..isa.specs import TensorSpec
from ..profiles.measurements import PIPES, Measurement
from ..profiles.vendor import Case, UnmodelledError

Cells = dict[str, str]

_SMALLER_950PR = {"hbm.peak_gb_s": 1426, "l2.bytes": 112 << 20}
"""The 112 GB part, by its platform file. cann-bench names no part, but its long rows all level
off at 1.39 TB/s, where the vendor's samples on the full part reach 1.6."""


def rows_of(name: str) -> Iterator[Cells]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def chip_of(soc: str) -> str:
    if "Atlas A2" in soc:
        return "ascend910b1"
    if soc == "Ascend950DT":
        return "ascend950dt"
    if soc == "Ascend910_93":  # an A3 part of which only the 24 cube cores are known
        return "ascend910_9382"
    if "950" in soc:
        return "ascend950pr"
    return soc.replace(" ", "").lower().partition("/")[0]


def board_of(row: Cells) -> dict[str, Any]:
    """Return the figures in which an operator's board differed from its chip file."""
    if "hardware=950pr" in row["soc_evidence"]:
        return dict(_SMALLER_950PR)
    is_faster = "at 1650 MHz" in row["soc_evidence"] or row["soc"] == "Ascend910B4-1"
    return {"core.clock_mhz": 1650} if is_faster else {}


def knobs_of(row: Cells) -> dict[str, Any]:
    pairs = (each.split("=") for each in row["other_knobs"].split(";"))
    return {
        key: int(value) if value.isdigit() else value
        for key, value in pairs
        if not key.startswith("obs_")
    }


def tensors_of(shapes: str, dtypes: str) -> tuple[TensorSpec, ...]:
    pairs = zip(shapes.split(";"), dtypes.split(";"), strict=False)
    return tuple(
        TensorSpec([int(size) for size in shape.split(",") if size], dtype)
        for shape, dtype in pairs
    )


def vector_pipes_of(row: Cells) -> dict[str, float]:
    return {pipe: float(row[f"{pipe}_us"]) for pipe in PIPES if row[f"{pipe}_us"]}


def timing_of(
    row: Cells, suite: str, find_case: Callable[[], Case], pipes_us: dict[str, float]
) -> Measurement:
    """Return what every table of the vendor's operators says of a row.

    A row that the model has no run for is kept, with the reason that `find_case` raised.
    """
    try:
        case, skipped = find_case(), ""
    except UnmodelledError as reason:
        case, skipped = None, str(reason)
    context, _, state = row["context"].partition("-")
    if case and row.get("block_dim"):
        case = case.as_launched(row["op"], row.get("core_type", ""), float(row["block_dim"]))
    return Measurement(
        row["id"],
        chip_of(row["soc"]),
        suite,
        row["op"],
        float(row["task_us"]),
        case,
        skipped,
        state if context == "isolated" else "busy",
        board_of(row),
        pipes_us,
        source=row["source"],
    )
