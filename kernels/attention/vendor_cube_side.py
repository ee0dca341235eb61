"""The cube core under the vendor's schedule: it starts each product when it is asked to."""

from __future__ import annotations

from functools import partial

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.flags import WITHIN_BLOCK
from ..common.wide import WIDE
from .cube_side import BASE
from .plan import PARTIAL_READY, SCORES_READY, WEIGHTS_READY
from .vendor_plan import SCORES_WANTED, VendorPlan, area

_CACHED_BLOCKS = 8
"""Half of L1."""
_FRACTAL = 16


def _matmul(plan: VendorPlan, n: int, k: int, transposes_b: bool) -> asc.adv.Matmul:
    """The Norm template. Keys and values stay in L1 for the second vector core's rows."""
    in_gm = partial(asc.adv.MatmulType, asc.TPosition.GM, asc.CubeFormat.ND)
    dtype, m = plan.sizes.dtype, plan.most_rows
    types = in_gm(dtype), in_gm(dtype, transposes_b), in_gm(WIDE)
    matmul = asc.adv.Matmul(*types, matmul_config=asc.adv.get_normal_config())
    tiling = asc.adv.TCubeTiling(m=m, n=n, k_a=k, k_b=k, step_m=1, iterate_order=0)
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = m, n, k
    tiling.base_m, tiling.base_n, tiling.base_k = (
        min(round_up(size, _FRACTAL), BASE) for size in (plan.rows_of_half, n, k)
    )
    steps = ceil_div(k, BASE)
    tiling.step_n = columns = min(ceil_div(n, BASE), _CACHED_BLOCKS // steps)
    tiling.step_k_a = tiling.step_k_b = tiling.depth_a1 = steps
    tiling.depth_b1 = columns * steps
    tiling.db_l0a = tiling.db_l0b = 2
    matmul.init(tiling)
    return matmul


def multiply(
    plan: VendorPlan,
    q: asc.GlobalTensor,
    k: asc.GlobalTensor,
    v: asc.GlobalTensor,
    workspace: asc.GlobalTensor,
    block: int,
) -> None:
    sizes, areas, steps = plan.sizes, plan.areas, plan.steps(block)
    width = sizes.width
    scoring = _matmul(plan, sizes.block_n, width, transposes_b=True)
    weighing = _matmul(plan, width, sizes.block_n, transposes_b=False)
    for new, old in zip([*steps, None], [None, *steps], strict=True):
        if new:
            shape = new.shape
            asc.cross_core_wait_flag(SCORES_WANTED, WITHIN_BLOCK, asc.PipeID.PIPE_S)
            scoring.set_org_shape(shape.rows, shape.columns, width, width, shape.pitch)
            scoring.set_tail(shape.rows, shape.columns)
            scoring.set_tensor_a(q[new.query * width :])
            scoring.set_tensor_b(k[new.key * width :], transpose=True)
            scoring.iterate_all(area(workspace, areas.scores[shape.slot], WIDE))
            scoring.end()
            asc.cross_core_set_flag(SCORES_READY, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
        if old:
            shape = old.shape
            asc.cross_core_wait_flag(WEIGHTS_READY, WITHIN_BLOCK, asc.PipeID.PIPE_S)
            weighing.set_org_shape(shape.rows, width, 2 * shape.pitch, shape.columns, width)
            weighing.set_tail(shape.rows, width, shape.columns)
            weighing.set_tensor_a(area(workspace, areas.scores[shape.slot], sizes.dtype))
            weighing.set_tensor_b(v[old.key * width :])
            weighing.iterate_all(area(workspace, areas.partial[shape.slot], WIDE))
            weighing.end()
            asc.cross_core_set_flag(PARTIAL_READY, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
