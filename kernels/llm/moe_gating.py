"""Choosing each token's experts, in a mixture of experts.

After hicann/ops-transformer@c29bc10, moe/moe_gating_top_k/op_kernel/
moe_gating_top_k_without_group.h, which takes one token at a time.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Within, one_of, round_up, truth_value

from ..common.wide import WIDE, narrow, widened
from . import checks
from .core import Core
from .sorting import GROUP, Sorter, checked_k
from .tiling import Footprint, Tile, buffers, plan_rows

_MOST_EXPERTS = 2048
_EPS = 1e-20


class Routing(NamedTuple):
    k: int
    score: str
    scale: float


@asc.jit(index_bits=64)
def moe_gating_kernel(x_gm: asc.GlobalAddress, *arguments: Any) -> None:
    *bias_gm, weights_gm, experts_gm, tiling, routing = arguments
    k, count, pitch = routing.k, tiling.columns, tiling.largest.pitch
    with Core(tiling, has_passes=False) as core:
        kept = round_up(k, GROUP)
        xs = core.input(x_gm, "x")
        weights_out = core.output(weights_gm, "weights", stride=k, size=kept)
        experts_out = core.output(experts_gm, "experts", stride=k, size=kept)
        sorter = Sorter(core.pipe, pitch)
        room, scores, spare, bias = map(core.wide, ("wide", "scores", "spare", "wide bias"))
        for address in bias_gm:
            row = core.enter_context(
                core.input(address, "bias", buffer_num=1).reading(tiling.largest)
            )
            bias = widened(row, bias, count)
        asc.create_vec_index(sorter.indexes, 0, pitch)
        for tile in tiling.bands():
            with xs.reading(tile) as x:
                _score(routing.score, scores, widened(x, room, count), spare, count)
                if bias_gm:
                    asc.add(sorter.keys, scores, bias, count)
                else:
                    asc.data_copy(sorter.keys, scores, pitch)
            result = Tile(tile.row, 0, 1, k, kept)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # the vendor's, so no load overlaps the sort
            with experts_out.writing(result) as experts, weights_out.writing(result) as weights:
                sorter.sort(count, k, experts)
                offsets = spare.reinterpret_cast(asc.int32)
                asc.muls(offsets, experts, WIDE.itemsize, k)
                asc.gather(room, scores, offsets.reinterpret_cast(asc.uint32), 0, k)
                if routing.score == "sigmoid":
                    asc.reduce_sum(spare, room, scores, k)
                    asc.duplicate(spare, spare.get_value(0) + _EPS, k)
                    asc.div(room, room, spare, k)
                asc.muls(room, room, routing.scale, k)
                narrow(weights, room, k)


def _score(
    kind: str, dst: asc.LocalTensor, logits: asc.LocalTensor, spare: asc.LocalTensor, count: int
) -> None:
    if kind == "sigmoid":
        asc.adv.sigmoid(dst, logits, count, spare.reinterpret_cast(asc.uint8))
        return
    total, temporary = spare, spare[GROUP // 2 :]
    asc.reduce_max(total, logits, dst, count)
    asc.adds(dst, logits, -total.get_value(0), count)
    asc.exp(dst, dst, count)
    asc.reduce_sum(total, dst, temporary, count)
    asc.muls(dst, dst, 1 / total.get_value(0), count)


def _reference(x: Array, *biases: Array, k: int, score: str, scale: float) -> tuple[Within, ...]:
    logits = x.astype(np.float64)
    scores = 1 / (1 + np.exp(-logits))
    if score == "softmax":
        scores = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
    shift = np.broadcast_to(biases[0].astype(np.float64).reshape(-1) if biases else 0, x.shape)
    order = np.argsort(-(scores + shift), axis=-1, kind="stable")[..., : k + 1]
    logits, scores, shift = (
        np.take_along_axis(each, order, -1) for each in (logits, scores, shift)
    )
    # Where float32 cannot tell two different candidates apart, either order is right.
    doubt = checks.close_to(scores + shift, np.float32, np.abs(scores) + np.abs(shift)).error
    differ = (np.diff(logits) != 0) | (np.diff(shift) != 0)
    is_open = (differ & (-np.diff(scores + shift) <= doubt[..., 1:])).any(-1, keepdims=True)
    chosen = scores[..., :k]
    if score == "sigmoid":
        chosen = chosen / (chosen.sum(axis=-1, keepdims=True) + _EPS)
    weights, anything = checks.close_to(chosen * scale, x.dtype), np.where(is_open, np.inf, 0)
    experts = order[..., :k].astype(np.int32)
    return Within(weights.value, weights.error + anything), Within(experts, anything)


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    return ["x", "bias"] if truth_value("bias", knobs.get("bias", False)) else ["x"]


@operator(
    reference=_reference,
    ranges={"buffer_num": [1, 2]},
    inputs=_input_names,
    adapt=lambda arrays, knobs: (arrays, {"bias": len(arrays) > 1} | knobs),
)
def moe_gating(
    target: Target,
    x: TensorSpec,
    *biases: TensorSpec,
    k: int = 8,
    score: str = "softmax",
    scale: float = 1.0,
    bias: bool = False,
    buffer_num: int | None = None,
) -> Launch:
    """The weights and the numbers of each row's k best experts. A bias sways only the choice."""
    checks.require_floats(x=x)
    rows, experts = checks.as_matrix("x", x)
    checks.require_per_column(experts, **dict(zip(["bias"], biases, strict=False)))
    routing = Routing(
        checked_k(k, x),
        one_of("score", score, ("softmax", "sigmoid")),
        checks.number("scale", scale),
    )
    buffer_num = buffers(buffer_num, 1)
    queued = buffer_num * (2 * x.dtype.itemsize + asc.int32.itemsize)
    footprint = Footprint(queued + Sorter.BYTES_PER_KEY + 5 * WIDE.itemsize)
    tiling = plan_rows(
        target, rows, experts, footprint, tile=None, buffer_num=buffer_num, block=GROUP, most_rows=1
    )
    if experts > _MOST_EXPERTS:
        raise Error(f"x has {experts} experts, of {_MOST_EXPERTS} at most. Use softmax and top_k.")
    if tiling.splits_rows:
        raise Error(f"UB cannot hold the scores of {experts} experts. Raise ub_bytes.")
    tiling, shape = replace(tiling, fused=False), (*x.shape[:-1], routing.k)
    outputs = [TensorSpec(shape, x.dtype), TensorSpec(shape, asc.int32)]
    return Launch(
        moe_gating_kernel, tiling.blocks, outputs, (tiling, routing), tiling=tiling.report
    )
