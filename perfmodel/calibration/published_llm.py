"""The published timings of the operators of language models: norms, gates, indexing and so on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from ..profiles.measurements import Measurement
from ..profiles.vendor import VendorOp, case_on
from .published_l2 import held_in_serving
from .tables import Cells, rows_of, tensors_of, timing_of, vector_pipes_of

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
    suite = _SUITE_OF_OWNER[row["source"].partition("/")[0]]
    timing = timing_of(
        row, suite, lambda: case_on(row["core_type"], operator), vector_pipes_of(row)
    )
    return replace(
        timing,
        held=held_in_serving(inputs[0], timing.chip) if suite == SERVING else None,
        group=row["input_shapes"].partition(";")[0],
        peers_us={"tilesim": float(row["tilesim_us"])} if row["tilesim_us"] else {},
    )
