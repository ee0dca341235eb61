"""The timings that others have published, which ship beside this file under their credits."""

from __future__ import annotations

import functools
import json
from dataclasses import replace
from typing import Any

from ..isa.specs import TensorSpec
from ..profiles.measurements import Measurement
from ..profiles.vendor import Case, UnmodelledError, VendorOp, case_of
from . import published_cube, published_l2, published_llm
from .tables import (
    Cells,
    chip_of,
    knobs_of,
    rows_of,
    tensors_of,
    timing_of,
    vector_pipes_of,
)

KERNELS = "kernels, quality A"
OTHER_KERNELS = "kernels, quality B and C"
GIVEN = "kernels, given a measured figure"
ISOLATED = "operators, isolated"
IN_MODEL = "operators, in a model"
UNKNOWN_CONTEXT = "operators, context unknown"
LAUNCHES = "empty launches"
SUITES = (
    *(KERNELS, OTHER_KERNELS, GIVEN, ISOLATED, IN_MODEL, UNKNOWN_CONTEXT, LAUNCHES),
    *published_llm.SUITES,
    *published_cube.SUITES,
)

PARTLY_KNOWN = (OTHER_KERNELS, GIVEN)
"""Replays that rest on a guess at the kernel, or on a figure from their own row."""

_LAUNCHED_REPEATEDLY = ("fast_hadamard_a5", "vector_function_gelu")
_PHYSICAL_UB = {"core.ub_bytes": 256 << 10}
# The third party's part is no 950PR. These are the rates of its own copy benchmark.
_HADAMARD_BOARD = {
    "hbm.peak_gb_s": 2547,
    "hbm.read_efficiency": 1,
    "hbm.write_efficiency": 1,
    "l2.peak_gb_s": 3577 / 2,
    "l2.write_peak_gb_s": 3577 / 2,
}


@functools.cache
def published() -> tuple[Measurement, ...]:
    return (
        *map(_kernel, rows_of("kernels.csv")),
        *map(_operator, rows_of("operators.csv")),
        *map(_launch, rows_of("launches.csv")),
        *published_llm.measurements(),
        *published_cube.measurements(),
    )


def _kernel(row: Cells) -> Measurement:
    variant = knobs_of(row)
    family, chip = row["family"], chip_of(row["soc"])
    variant |= {name: row[name] for name in ("kernel", "l2_hint")}
    variant |= {"tile": int(row["tile_elements"]), "buffer_num": int(row["buffer_num"])}
    suite = KERNELS if variant.pop("quality") == "A" else OTHER_KERNELS
    figures: dict[str, Any] = dict(_PHYSICAL_UB) if chip == "ascend950pr" else {}
    if family == "reg_trait_div" or (family == "floor_mod" and variant["api"] == "simt"):
        suite, variant["vector_us"] = GIVEN, float(row["vec_us"])
    if family == "fast_hadamard_a5":
        suite, figures = GIVEN, figures | _HADAMARD_BOARD
    spec = TensorSpec([int(size) for size in row["shape"].split("x")], row["dtype"])
    pipes_us = vector_pipes_of(row)
    if variant.get("core_type") == "AIC":
        suite, pipes_us = published_cube.LOADS, {f"aic_{x}": y for x, y in pipes_us.items()}
    knobs = {"cores": int(row["cores"]), "variant": variant}
    return Measurement(
        row["id"],
        chip,
        suite,
        family,
        float(row["task_us"]),
        Case(f"_{family}", (spec,) * int(row["n_inputs"]), knobs),
        "",
        "warm" if family in _LAUNCHED_REPEATEDLY else "cold",
        figures,
        pipes_us,
        family,
        f"{family}, {chip}, {row['shape']}, {variant.get('passes', 1)} passes",
        row["source"],
        first_launch=family not in _LAUNCHED_REPEATEDLY,
    )


def _case(row: Cells) -> Case:
    if row["core_type"] == "AI_CPU":
        raise UnmodelledError("the only AI CPU kernel in the library is Add")
    inputs = tensors_of(row["input_shapes"], row["input_dtypes"])
    outputs = tensors_of(row["output_shapes"], row["output_dtypes"])
    return case_of(VendorOp(row["op"], inputs, outputs, json.loads(row["attrs"] or "{}")))


def _operator(row: Cells) -> Measurement:
    suite = IN_MODEL if row["context"] == "in-model" else UNKNOWN_CONTEXT
    if row["context"].startswith("isolated"):
        suite = ISOLATED
    return replace(
        timing_of(row, suite, lambda: _case(row), vector_pipes_of(row)),
        group=row["input_shapes"].partition(";")[0],
        held=published_l2.held_by(row),
    )


def _launch(row: Cells) -> Measurement:
    chip, case = chip_of(row["soc"]), Case("_empty", (), {"cores": int(row["blocks"])})
    name = f"launch_{chip}_{row['blocks']}"
    return Measurement(
        name,
        chip,
        LAUNCHES,
        "launch",
        float(row["task_us"]),
        case,
        group=row["blocks"],
        source=row["source"],
    )
