"""The published timings of the operators of language models: norms, gates, indexing and so on."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ..profiles.measurements import PIPES, Measurement
from ..profiles.vendor import UnmodelledError, VendorOp, case_on
from .tables import Cells, chip_of, clock_of, rows_of, tensors_of

BENCHMARK = "language operators, isolated, cann-bench"
TILE_OPS = "language operators, isolated, TileOPs"
SERVING = "language operators in served models"
SUITES = (BENCHMARK, TILE_OPS, SERVING)
"""One for each source. Only the last has TileSim's predictions."""

_SUITE_OF_OWNER = {"hicann": BENCHMARK, "yyttt6": TILE_OPS, "pypi": SERVING}


def measurements() -> Iterator[Measurement]:
    return map(_operator, rows_of("operators_llm.csv"))


def _operator(row: Cells) -> Measurement:
    inputs = tensors_of(row["input_shapes"], row["input_dtypes"])
    outputs = tensors_of(row["output_shapes"], row["output_dtypes"])
    operator = VendorOp(row["op"], inputs, outputs, json.loads(row["attrs"]))
    case, skipped = None, ""
    try:
        case = case_on(row["core_type"], operator)
    except UnmodelledError as reason:
        skipped = str(reason)
    return Measurement(
        row["id"],
        chip_of(row["soc"]),
        _SUITE_OF_OWNER[row["source"].partition("/")[0]],
        row["op"],
        float(row["task_us"]),
        case,
        skipped,
        "busy" if row["context"] == "in-model" else "cold",
        clock_of(row),
        {pipe: float(row[f"{pipe}_us"]) for pipe in PIPES if row[f"{pipe}_us"]},
        group=row["input_shapes"].partition(";")[0],
        source=row["source"],
        peers_us={"tilesim": float(row["tilesim_us"])} if row["tilesim_us"] else {},
    )
