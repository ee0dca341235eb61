"""The `attention` operator: its reference, its tiling and its entry."""

from __future__ import annotations

import math
from dataclasses import replace

import ml_dtypes
import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Within, ceil_div, one_of, round_up, truth_value, whole_number

from ..common.buffers import global_tensor
from ..common.wide import LANES, WIDE_BLOCK
from . import cube_side, vector_side, vendor_cube_side, vendor_plan
from .plan import SLOTS, Plan
from .vendor_plan import VendorPlan
from .vendor_vector_side import VendorHalf

_MOST_KEYS = LANES * WIDE_BLOCK
"""Two reductions, of blocks and then of repeats, cover a row of this many."""
_MOST_WIDTH = 512
_STRIP = 8192
_RANGES = {"block_m": (32, 64, 128), "block_n": (128, 256, 512), "lookahead": (0, 1, 2, 3)}


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def attention_kernel(
    q: asc.GlobalAddress,
    k: asc.GlobalAddress,
    v: asc.GlobalAddress,
    out: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    plan: Plan,
) -> None:
    block = asc.get_block_idx() if asc.ascend_is_aic() else asc.get_block_idx() // 2
    slots = plan.handovers(workspace, block)
    if asc.ascend_is_aic():
        cube_side.multiply(plan, global_tensor(q), global_tensor(k), global_tensor(v), slots, block)
    else:
        vector_side.Half(plan, global_tensor(out), slots).run(block)


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def vendor_kernel(
    q: asc.GlobalAddress,
    k: asc.GlobalAddress,
    v: asc.GlobalAddress,
    out: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    plan: VendorPlan,
) -> None:
    block = int(asc.get_block_idx()) // (1 if asc.ascend_is_aic() else 2)
    own = global_tensor(workspace + block * plan.areas.end)
    if asc.ascend_is_aic():
        inputs = global_tensor(q), global_tensor(k), global_tensor(v)
        vendor_cube_side.multiply(plan, *inputs, own, block)
    else:
        VendorHalf(plan).run(global_tensor(out), own, block)


def _reference(q: Array, k: Array, v: Array, causal: bool, scale: float | None) -> Within:
    exact, error = np.empty(q.shape), np.empty(q.shape)
    queries, keys, info = q.shape[2], k.shape[2], ml_dtypes.finfo(q.dtype)
    is_seen = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    factor = q.shape[-1] ** -0.5 if scale is None else scale
    for batch, head in np.ndindex(q.shape[:2]):
        shared = batch, head * k.shape[1] // q.shape[1]
        query, key, value = (x.astype(np.float64) for x in (q[batch, head], k[shared], v[shared]))
        scores = np.where(is_seen, query @ key.T * factor, -np.inf)
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        exact[batch, head] = weights @ value
        # Weights and result are each rounded to the inputs' type. The rounding of a float32 score
        # is absolute, and exp makes it relative.
        in_scores = 2.0**-21 * factor * (abs(query) @ abs(key).T).max(axis=1, keepdims=True)
        error[batch, head] = (1.5 * float(info.eps) + in_scores) * (weights @ abs(value))
        error[batch, head] += float(info.smallest_subnormal) * (1 + abs(value).sum(axis=0))
    return Within(exact, error)


@operator(reference=_reference, ranges=_RANGES, kind="cube")
def attention(
    target: Target,
    q: TensorSpec,
    k: TensorSpec,
    v: TensorSpec,
    *,
    causal: bool = False,
    scale: float | None = None,
    block_m: int | None = None,
    block_n: int | None = None,
    lookahead: int = 2,
    schedule: str = "overlapped",
    whole_mask: bool = False,
) -> Launch:
    """softmax(q k' x scale) v, for [batch, heads, length, width]; k and v may have fewer heads."""
    _check_inputs(q, k, v, truth_value("causal", causal))
    batches, heads, queries, width = q.shape
    scale = width**-0.5 if scale is None else scale
    if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 < scale < math.inf:
        raise Error(f"scale must be a positive number, such as 0.125, not {scale!r}.")
    if lookahead not in range(SLOTS):
        raise Error(f"lookahead is {lookahead!r}. Give a number of steps from 0 to {SLOTS - 1}.")
    one_of("schedule", schedule, ("overlapped", "vendor"))
    if truth_value("whole_mask", whole_mask) and not (causal and schedule == "vendor"):
        raise Error('whole_mask needs a mask in GM. Give causal and schedule="vendor" too.')
    # The vendor has quite another kernel for the 950, to which the overlapped one is nearer.
    is_vendors = schedule == "vendor" and not target.chip.features.register_vectors
    most_keys, rows = _MOST_KEYS, cube_side.BASE
    if is_vendors:  # a vector core takes 64 queries, or 128 if that leaves none of them idle
        most_keys = vendor_plan.MOST_KEYS
        rows *= 2 if batches * heads * ceil_div(queries, LANES) > 2 * target.cores else 1
    keys = _multiple("block_n", most_keys if block_n is None else block_n, LANES, most_keys)
    plan = Plan(
        dtype=q.dtype,
        heads=batches * heads,
        group=heads // k.shape[1],
        queries=queries,
        keys=k.shape[2],
        width=width,
        causal=truth_value("causal", causal),
        scale=float(scale),
        block_m=_multiple("block_m", rows if block_m is None else block_m, 16, 256),
        block_n=min(keys, round_up(k.shape[2], LANES)),
        lookahead=int(lookahead),
        strip=_STRIP,
        cores=target.cores,
    )
    if is_vendors:
        return _as_the_vendor(VendorPlan(plan, bool(whole_mask)), q)
    while block_m is None and plan.block_m > 16 and vector_side.ub_bytes(plan) > target.ub_bytes:
        plan = replace(plan, block_m=plan.block_m // 2)
    if (needed := vector_side.ub_bytes(plan)) > target.ub_bytes:
        raise Error(
            f"with block_m={plan.block_m} and a width of {width}, attention needs {needed} B of "
            f"UB, and has {target.ub_bytes} B. Use a smaller block_m, or more UB."
        )
    tiling = {"cores": plan.blocks, "tasks": plan.tasks, "heads_a_step": plan.folded}
    tiling |= {"block_m": plan.block_m, "block_n": plan.block_n, "lookahead": plan.lookahead}
    return Launch(
        attention_kernel, plan.blocks, [q], (plan,), workspace=plan.workspace_bytes, tiling=tiling
    )


def _as_the_vendor(plan: VendorPlan, q: TensorSpec) -> Launch:
    tiling = {"cores": plan.blocks, "tasks": plan.starts[-1]}
    tiling |= {"block_m": plan.sizes.block_m, "block_n": plan.sizes.block_n}
    nbytes = plan.blocks * plan.areas.end
    return Launch(vendor_kernel, plan.blocks, [q], (plan,), workspace=nbytes, tiling=tiling)


def _multiple(name: str, value: int, step: int, most: int) -> int:
    if (size := whole_number(name, value)) % step or size > most:
        raise Error(f"{name} is {size}. Give a multiple of {step}, up to {most}.")
    return size


def _check_inputs(q: TensorSpec, k: TensorSpec, v: TensorSpec, causal: bool) -> None:
    given = f"q is {q}, k is {k} and v is {v}"
    if q.dtype not in (asc.float16, asc.bfloat16) or not q.dtype is k.dtype is v.dtype:
        raise Error(f"{given}. Make all three float16, or all three bfloat16.")
    if any(len(each.shape) != 4 or not each.size for each in (q, k, v)):
        raise Error(f"{given}. Give each the shape [batch, heads, length, width], with no zero.")
    if k.shape != v.shape or q.shape[::3] != k.shape[::3] or q.shape[1] % k.shape[1]:
        raise Error(
            f"{given}. Give k and v one shape, with the batch and the width of q, and a number of "
            "heads that divides that of q."
        )
    if q.shape[3] % 16 or q.shape[3] > _MOST_WIDTH:
        raise Error(f"{given}. Pad the width to a multiple of 16, up to {_MOST_WIDTH}.")
    if causal and q.shape[2] > k.shape[2]:
        raise Error(
            f"{given}. With causal, the last query sees every key, so the first ones would see "
            "none. Give at least as many keys as queries."
        )
