"""One step of the AdamW optimiser, in place.

After hicann/ops-nn@e5c3fa9, optim/apply_adam_w_v2/op_kernel/apply_adam_w_v2_fp.h and its tiling.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Within, whole_number

from ..common.wide import HALF_BLOCK, WIDE
from ..reduce.matrix import Matrix
from ..reduce.passes import Step
from . import checks
from .core import Core
from .tiling import RANGES, Tile, Tiling, buffers, capacity

_TILE = 2432
_RESERVED_BYTES = 1024


class Rates(NamedTuple):
    beta1: float
    beta2: float
    eps: float
    decay: float
    """What the parameters are first multiplied by."""
    step_size: float
    root_correction: float
    """What undoes the bias of the second moment's root."""


@asc.jit(index_bits=64)
def adamw_kernel(
    param_gm: asc.GlobalAddress,
    m_gm: asc.GlobalAddress,
    v_gm: asc.GlobalAddress,
    grad_gm: asc.GlobalAddress,
    new_param_gm: asc.GlobalAddress,
    new_m_gm: asc.GlobalAddress,
    new_v_gm: asc.GlobalAddress,
    tiling: Tiling,
    rates: Rates,
) -> None:
    core = Core(tiling)
    inputs = list(map(core.input, (param_gm, m_gm, v_gm, grad_gm), ("param", "m", "v", "grad")))
    params, ms, vs = map(
        core.output, (new_param_gm, new_m_gm, new_v_gm), ("new param", "new m", "new v")
    )
    term, room, wide_m, wide_v = map(core.wide, ("term", "wide", "wide m", "wide v"))
    run, is_wide = core.passes.run, param_gm.dtype is WIDE
    for tile in tiling.dealt():
        param, m, v, grad = loaded = [port.load(tile) for port in inputs]
        the_term = Matrix(term, tile.pitch)
        with vs.writing(tile) as new_v, ms.writing(tile) as new_m, params.writing(tile) as new:
            # A narrow moment is also kept in float32, so that its rounding spoils no update.
            first, second = ([new_m], [new_v]) if is_wide else ([wide_m, new_m], [wide_v, new_v])
            old = Matrix(core.passes.widened(m, room, tile.size), tile.pitch)
            run(tile, grad, ("sub", old), ("mul", 1 - rates.beta1), ("add", old), into=first)
            run(tile, v, ("mul", rates.beta2), into=[term])
            run(tile, grad, ("square",), ("mul", 1 - rates.beta2), ("add", the_term), into=second)
            root: list[Step] = [("sqrt",), ("mul", rates.root_correction), ("add", rates.eps)]
            run(tile, second[0], *root, into=[term])
            run(tile, first[0], ("div", the_term), ("mul", rates.step_size), into=[term])
            run(tile, param, ("mul", rates.decay), ("sub", the_term), into=[new])
            for port, each in zip(inputs, loaded, strict=True):
                port.free(each)


def _reference(
    *arrays: Array,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> tuple[Within, ...]:
    param, m, v, grad = checks.exact(*arrays)
    m_terms, dtype = np.abs(m) + np.abs(grad), arrays[0].dtype
    m, v = beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * grad**2
    rate = lr / (1 - beta1**step) / (np.sqrt(v / (1 - beta2**step)) + eps)
    new = param - lr * weight_decay * param - rate * m
    return (
        checks.close_to(new, dtype, np.abs(param) + rate * m_terms),
        checks.close_to(m, dtype, m_terms),
        checks.close_to(v, dtype),
    )


@operator(
    reference=_reference, ranges=RANGES, dtype="float32", domain=[(-2, 2), (-2, 2), (0, 2), (-2, 2)]
)
def adamw(
    target: Target,
    param: TensorSpec,
    m: TensorSpec,
    v: TensorSpec,
    grad: TensorSpec,
    *,
    step: int = 1,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 1e-2,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """The parameters and their two moments after step number `step`, counted from 1."""
    checks.require_floats(param=param, grad=grad)
    checks.require_alike(param=param, m=m, v=v)
    if grad.shape != param.shape or not param.size:
        raise Error(f"grad is {grad} and param is {param}. Give them one shape, with elements.")
    step, lr = whole_number("step", step), checks.number("lr", lr)
    beta1, beta2 = checks.number("beta1", beta1, 0, 1), checks.number("beta2", beta2, 0, 1)
    rates = Rates(
        beta1,
        beta2,
        checks.number("eps", eps),
        1 - lr * checks.number("weight_decay", weight_decay),
        lr / (1 - beta1**step),
        1 / math.sqrt(1 - beta2**step),
    )
    buffer_num = buffers(buffer_num, 2)
    per_element = buffer_num * (6 * param.dtype.itemsize + grad.dtype.itemsize) + 5 * WIDE.itemsize
    room = target.ub_bytes - _RESERVED_BYTES
    width = capacity(room, per_element, HALF_BLOCK, _TILE if tile is None else tile)
    largest, fused = Tile(0, 0, 1, width, width), target.chip.features.register_vectors
    tiling = Tiling(1, param.size, 1, width, largest, HALF_BLOCK, buffer_num, fused)
    return Launch(
        adamw_kernel,
        min(tiling.tile_count, target.cores),
        [param] * 3,
        (tiling, rates),
        tiling=tiling.report_dealt,
        in_place={0: 0, 1: 1, 2: 2},
    )
