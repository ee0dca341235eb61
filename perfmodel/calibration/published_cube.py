"""The published timings of the cube cores: the vendor's samples, and its matrix products."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..hardware.loading import load_chip
from ..isa.specs import TensorSpec
from ..profiles.measurements import CUBE_PIPES, PIPES, Measurement
from ..profiles.vendor import Case
from .tables import Cells, chip_of, clock_of, knobs_of, rows_of, tensors_of

KERNELS = "cube kernels, quality A"
MIXED_KERNELS = "mixed kernels, quality A"
OTHER_KERNELS = "cube kernels, quality B and C"
TRAINING = "products in training steps"
SERVING = "products in served models"
ISOLATED = "products, isolated"
SWEEP = "products in a loop of layers"
PRODUCTS = (TRAINING, SERVING, ISOLATED, SWEEP)
"""One for each source of operators."""
SUITES = (KERNELS, MIXED_KERNELS, OTHER_KERNELS, *PRODUCTS)

_TILING = (
    *("trans_b", "aivs", "single_m", "single_n", "base_m", "base_n", "base_k"),
    *("step_ka", "step_kb", "l1_buffers", "unit_flag"),
)
_UNSTATED = {"cores": 32, "step_ka": 2, "step_kb": 2}
"""The cores of matmul_steps, as its Mmad time implies; the chunks that `matmul` would take."""
_PHYSICAL_UB = {"core.ub_bytes": 256 << 10}
_LAYERS = 6
"""The sweep timed a loop over so many layers, which share their input."""
_FEW_COLUMNS = (1, 3)
"""One core takes millions of steps for a whole product, so it is given so many columns of tiles."""


def measurements() -> Iterator[Measurement]:
    yield from map(_kernel, rows_of("cube_kernels.csv"))
    yield from map(_product, rows_of("cube_operators.csv"))


def _kernel(row: Cells) -> Measurement:
    chip, family, variant = chip_of(row["soc"]), row["family"], knobs_of(row)
    suite = MIXED_KERNELS if int(row["aivs"]) else KERNELS
    suite = suite if variant.pop("quality") == "A" else OTHER_KERNELS
    has_case, n = row["dtype"] != "mxfp4", int(row["n"])
    parts: tuple[tuple[float, Case], ...] = ()
    if row["cores"] == "1":
        fewer, more = (count * int(row["base_n"]) for count in _FEW_COLUMNS)
        reach = (n - fewer) / (more - fewer)
        parts = (reach, _sample(row, variant, more)), (1 - reach, _sample(row, variant, fewer))
    return Measurement(
        row["id"],
        chip,
        suite,
        family,
        float(row["task_us"]),
        _sample(row, variant, n) if has_case else None,
        "" if has_case else "the model has no MX formats",
        figures=_PHYSICAL_UB if chip == "ascend950pr" else {},
        pipes_us={
            pipe: float(row[f"{pipe}_us"]) for pipe in (*PIPES, *CUBE_PIPES) if row[f"{pipe}_us"]
        },
        group=family,
        ladder=f"{family}, {chip}, {row['m']}x{n}x{row['k']}",
        source=row["source"],
        first_launch=True,
        parts=parts,
    )


def _sample(row: Cells, knobs: dict[str, Any], n: int) -> Case:
    variant: dict[str, Any] = knobs | {
        name: row[name] for name in ("kernel", "out_dtype", "b_format")
    }
    variant |= {name: int(row[name] or _UNSTATED[name]) for name in _TILING}
    m, k, kernel = int(row["m"]), int(row["k"]), "_cube_sample"
    shapes: list[tuple[int, ...]] = [(m, k), (n, k) if variant["trans_b"] else (k, n)]
    scales: tuple[TensorSpec, ...] = ()
    if "groups" in variant:
        kernel, shapes[1] = "_cube_sample_in_groups", (variant["groups"], *shapes[1])
        scales = TensorSpec((variant["groups"], n), "float32"), TensorSpec(m, "float32")
    elif variant["aivs"]:
        kernel = "_cube_sample_with_gelu"
    inputs = (*(TensorSpec(shape, row["dtype"]) for shape in shapes), *scales)
    return Case(
        kernel, inputs, {"cores": int(row["cores"] or _UNSTATED["cores"]), "variant": variant}
    )


def _product(row: Cells) -> Measurement:
    facts, chip = json.loads(row["attrs"]), chip_of(row["soc"])
    a, b, *bias = tensors_of(row["input_shapes"], row["input_dtypes"])
    batch, m, n, k = (facts[name] for name in ("batch", "m", "n", "k"))
    # Where a square operand hides a transpose, there is taken to be none.
    knobs = {name: bool(facts.get(name)) for name in ("trans_a", "trans_b", "hf32")}
    knobs["bias"] = bool(bias)
    a = TensorSpec((batch, k, m) if knobs["trans_a"] else (batch, m, k), a.dtype)
    b = TensorSpec((batch, n, k) if knobs["trans_b"] else (batch, k, n), b.dtype)
    is_nz = facts.get("formats", "").split(";")[1:2] == ["FRACTAL_NZ"]
    context, _, l2 = row["context"].partition("-")
    if context == "loop":
        held = a.nbytes + _LAYERS * b.nbytes + m * n * a.dtype.itemsize
        suite, l2 = SWEEP, "warm" if held <= load_chip(chip).l2.bytes else "busy"
    else:
        suite = SERVING if row["source"].startswith("msopmodeling") else TRAINING
        suite, l2 = ISOLATED if chip == "ascend950dt" else suite, "busy" if l2 == "model" else l2
    observed = {pipe: facts.get(f"obs_{pipe}_us") for pipe in CUBE_PIPES}
    return Measurement(
        row["id"],
        chip,
        suite,
        row["op"],
        float(row["task_us"]),
        Case("matmul", (a, b, *bias), {**knobs, "b_format": "nz" if is_nz else "nd"}),
        l2=l2,
        figures=clock_of(row),
        pipes_us={pipe: time_us for pipe, time_us in observed.items() if time_us},
        group=f"{n}x{k}",
        source=row["source"],
        peers_us={x: float(row[f"{x}_us"]) for x in ("tilesim", "roofline") if row[f"{x}_us"]},
    )
