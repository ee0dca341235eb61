"""The published timings of the cube cores: the vendor's samples, products and attention."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..hardware.loading import load_chip
from ..isa.specs import TensorSpec
from ..launch.held import Held
from ..profiles.measurements import CUBE_PIPES, PIPES, Measurement
from ..profiles.vendor import Case, VendorOp, case_on
from .published_l2 import held_by, held_in_serving
from .tables import Cells, board_of, chip_of, knobs_of, rows_of, tensors_of, timing_of

KERNELS = "cube kernels, quality A"
MIXED_KERNELS = "mixed kernels, quality A"
LOADS = "loads to L1, quality A"
OTHER_KERNELS = "cube kernels, quality B and C"
TRAINING = "products in training steps"
SERVING = "products in served models"
ISOLATED = "products, isolated"
SWEEP = "products in a loop of layers"
PRODUCTS = (TRAINING, SERVING, ISOLATED, SWEEP)
"""One for each source of operators."""
QUANTISED = "quantised products"
ATTENTION = "attention, isolated"
ATTENTION_IN_MODEL = "attention in training steps"
SUITES = (
    *(KERNELS, MIXED_KERNELS, LOADS, OTHER_KERNELS, *PRODUCTS),
    *(QUANTISED, ATTENTION, ATTENTION_IN_MODEL),
)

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
_FEW_QUERIES = 16
"""Up to so many, the vendor's attention for inference takes another kernel or tiling."""
_QUERIES_A_TASK = 256
"""Under a mask, `attention` deals out an early and a late block of 128 together."""


def measurements() -> Iterator[Measurement]:
    yield from map(_kernel, rows_of("cube_kernels.csv"))
    yield from map(_product, rows_of("cube_operators.csv"))
    yield from map(_quantised, rows_of("cube_operators_quant.csv"))
    yield from map(_attention, rows_of("cube_operators_attention.csv"))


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
    knobs: dict[str, Any] = {name: bool(facts.get(name)) for name in ("trans_a", "trans_b", "hf32")}
    knobs["bias"] = bool(bias)
    a = TensorSpec((batch, k, m) if knobs["trans_a"] else (batch, m, k), a.dtype)
    b = TensorSpec((batch, n, k) if knobs["trans_b"] else (batch, k, n), b.dtype)
    for name, form in zip("ab", facts.get("formats", "").split(";"), strict=False):
        knobs[f"{name}_format"] = "nz" if form == "FRACTAL_NZ" else "nd"
    context, _, l2 = row["context"].partition("-")
    if context == "loop":
        held = a.nbytes + _LAYERS * b.nbytes + m * n * a.dtype.itemsize
        suite, l2 = SWEEP, "warm" if held <= load_chip(chip).l2.bytes else "busy"
    else:
        suite = SERVING if row["source"].startswith("msopmodeling") else TRAINING
        suite, l2 = ISOLATED if chip == "ascend950dt" else suite, "busy" if l2 == "model" else l2
    case, kind = Case("matmul", (a, b, *bias), knobs), facts.get("kernel") or row["op"]
    return Measurement(
        row["id"],
        chip,
        suite,
        row["op"],
        float(row["task_us"]),
        case.as_launched(kind, row["core_type"], float(row["block_dim"] or 0)),
        l2=l2,
        figures=board_of(row),
        pipes_us=_cube_pipes(facts),
        source=row["source"],
        held=held_in_serving(a, chip) if suite == SERVING and l2 == "busy" else held_by(row),
        peers_us={x: float(row[f"{x}_us"]) for x in ("tilesim", "roofline") if row[f"{x}_us"]},
    )


def _cube_pipes(facts: dict[str, Any]) -> dict[str, float]:
    return {pipe: facts[f"obs_{pipe}_us"] for pipe in CUBE_PIPES if facts.get(f"obs_{pipe}_us")}


def _quantised(row: Cells) -> Measurement:
    inputs = _present(row["input_shapes"], row["input_dtypes"])
    # Rows without the result's shape have plain operands.
    plain = ",".join(map(str, (*inputs[0].shape[:-1], inputs[1].shape[-1])))
    filled = row | {"output_shapes": row["output_shapes"] or plain}
    return _operator(row, QUANTISED, lambda: _mapped(filled))


def _attention(row: Cells) -> Measurement:
    """The library's kernel has its heads before its lengths, whatever the board's layout was."""
    if row["context"] == "in-model":
        return _operator(row, ATTENTION_IN_MODEL, lambda: _mapped(row))
    facts, inputs = json.loads(row["attrs"]), []
    for spec in tensors_of(row["input_shapes"], row["input_dtypes"]):
        *rows, heads, width = spec.shape
        batch, length = (facts["batch"], facts["seq"]) if facts["layout"] == "TND" else rows
        inputs.append(TensorSpec((batch, heads, length, width), spec.dtype))
    knobs, q = {"causal": facts["is_causal"]}, inputs[0]
    if facts["layout"] != "TND" and q.shape[2] > _FEW_QUERIES:
        # The vendor's PromptFlashAttention has the stages of FlashAttentionScore, and these steps.
        is_narrow = q.dtype.name == "bfloat16" or inputs[1].shape[2] <= 1024
        knobs |= {"schedule": "vendor"} | ({"block_n": 512} if is_narrow else {})
    case = Case("attention", tuple(inputs), knobs)
    measurement = _operator(row, ATTENTION, lambda: case)
    if facts["layout"] != "TND":
        return measurement
    return replace(measurement, parts=_fewer_heads(case, measurement.chip))


def _fewer_heads(case: Case, chip: str) -> tuple[tuple[float, Case], ...]:
    """Draw a line through two runs of the same length, in which all cores have as many tasks.

    Long sequences take up to 60 million instructions. Rows of one length share their two runs.
    """
    q = case.inputs[0]
    batch, heads, length, width = q.shape
    tasks, cores = length // _QUERIES_A_TASK, load_chip(chip).kind("cube").count
    few, keys = math.lcm(tasks, cores) // tasks, TensorSpec((1, 1, length, width), q.dtype)
    fewer, more = (
        replace(case, inputs=(TensorSpec((1, count, length, width), q.dtype), keys, keys))
        for count in (few, 2 * few)
    )
    reach = batch * heads / few - 1
    return (reach, more), (1 - reach, fewer)


def _present(shapes: str, dtypes: str) -> tuple[TensorSpec, ...]:
    """Read tensors, without the optional ones that were not given."""
    pairs = zip(shapes.split(";"), dtypes.split(";"), strict=True)
    return tuple(spec for shape, dtype in pairs if shape for spec in tensors_of(shape, dtype))


def _mapped(row: Cells) -> Case:
    """Return the run that a user's profile would get for a row."""
    inputs, outputs = (
        _present(row[f"{x}_shapes"], row[f"{x}_dtypes"]) for x in ("input", "output")
    )
    return case_on("MIX_AIC", VendorOp(row["op"], inputs, outputs, json.loads(row["attrs"])))


def _operator(row: Cells, suite: str, find_case: Callable[[], Case]) -> Measurement:
    return replace(
        timing_of(row, suite, find_case, _cube_pipes(json.loads(row["attrs"]))),
        # No tensor is known to be in L2, but a workspace stays there as it is written again.
        held=None if row["context"].startswith("isolated") else Held(),
    )
