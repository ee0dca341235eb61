"""The cube core's two products: queries by keys, and weights by values."""

from __future__ import annotations

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.flags import WITHIN_BLOCK
from ..common.wide import WIDE
from .plan import PARTIAL_READY, SCORES_READY, WEIGHTS_READY, Handover, Plan

BASE = 128
"""Two such cubes of 16-bit operands fill L0A and L0B, and a tile of each product fills L0C."""
_STEPS_A_LOAD = 2
"""With two slots for each of the four operands, that fills L1."""
_FRACTAL = 16


def _matmul(plan: Plan, n: int, k: int, transposes_b: bool, half: int) -> asc.adv.Matmul:
    def in_gm(dtype: asc.DataType, is_trans: bool = False) -> asc.adv.MatmulType:
        return asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, dtype, is_trans)

    config = asc.adv.get_mdl_config(en_unit_flag=True)
    types = in_gm(plan.dtype), in_gm(plan.dtype, transposes_b), in_gm(WIDE)
    matmul = asc.adv.Matmul(*types, matmul_config=config)
    m = plan.most_rows
    base_m, base_n, base_k = (min(round_up(size, _FRACTAL), BASE) for size in (m, n, k))
    step_k = min(ceil_div(k, base_k), _STEPS_A_LOAD)
    tiling = asc.adv.TCubeTiling(m=m, n=n, k_a=k, k_b=k, step_m=1, step_n=1, iterate_order=1)
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = m, n, k
    tiling.base_m, tiling.base_n, tiling.base_k = base_m, base_n, base_k
    tiling.step_k_a = tiling.step_k_b = step_k
    tiling.depth_a1 = tiling.depth_b1 = 2 * step_k
    tiling.db_l0a = tiling.db_l0b = 2
    tiling.share_mode, tiling.share_l1_size = 1, asc.property(asc.TOTAL_L1_SIZE)
    tiling.share_l0c_size = asc.property(asc.TOTAL_L0C_SIZE)
    matmul.set_sub_block_idx(half)
    matmul.init(tiling)
    return matmul


def multiply(
    plan: Plan,
    q: asc.GlobalTensor,
    k: asc.GlobalTensor,
    v: asc.GlobalTensor,
    slots: list[Handover],
    block: int,
) -> None:
    scoring = _matmul(plan, plan.block_n, plan.width, transposes_b=True, half=0)
    weighing = _matmul(plan, plan.width, plan.block_n, transposes_b=False, half=1)
    for new, old in plan.pipeline(block):
        if new:
            scoring.set_tail(new.rows, new.columns)
            scoring.set_tensor_a(q[new.query * plan.width :])
            scoring.set_tensor_b(k[new.key * plan.width :], transpose=True)
            scoring.iterate_all(slots[new.slot].scores)
            asc.cross_core_set_flag(SCORES_READY, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
        if old:
            # This also tells that the vector cores have read all that the slot held before.
            asc.cross_core_wait_flag(WEIGHTS_READY, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
            weighing.set_tail(old.rows, plan.width, old.columns)
            weighing.set_tensor_a(slots[old.slot].weights)
            weighing.set_tensor_b(v[old.key * plan.width :])
            weighing.iterate_all(slots[old.slot].partial)
            asc.cross_core_set_flag(PARTIAL_READY, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
    scoring.end()
    weighing.end()
