"""`bilinear_interpolation`: weighted sums of gathered blocks."""

from __future__ import annotations

from ...errors import Error
from ...isa import dtypes
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES
from ...record.scalars import as_index
from ..core import current
from ..lanewise.arithmetic import add, adds, mul
from ..lanewise.lanes import Mask
from ..lanewise.support import require_local
from ..limits import check_type
from ..params import BinaryRepeatParams, BrcbRepeatParams, UnaryRepeatParams
from ..tensors import LocalTensor
from .gathers import GatherRepeatParams, gatherb
from .issuing import common_type, counted_barrier, held_in
from .spreading import brcb


def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    h_repeat: int,
    repeat_mode: bool,
    dst_blk_stride: int,
    v_r_offset: int,
    v_repeat: int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """Write `v_repeat` sums, `v_r_offset` elements apart, each of `h_repeat` weighted repeats.

    A repeat is eight blocks of `src0`, by byte offset. `src1` has a weight for each repeat or,
    with `repeat_mode`, for each block. The scratch holds every repeat, and a block for each weight.
    """
    core, call = current(), "bilinear_interpolation"
    dtype = common_type(call, dst, src0, src1)
    require_local(call, shared_tmp_buffer)
    if not core.chip.holds("interpolates_in_scratch"):
        raise Error(
            f"the model lacks {call} on {core.chip.name}, where it is one vector function. "
            "Use gatherb, brcb, mul and add."
        )
    terms, sums = as_index(h_repeat), as_index(v_repeat)
    times = held_in(core, "move_repeats", terms * sums, "h_repeat times v_repeat")
    if not check_type(core, call, dtype) or not times:
        return
    width = REPEAT_BYTES // dtype.itemsize
    products = shared_tmp_buffer.reinterpret_cast(dtype)
    weights = products[times * width :]
    words = (each.reinterpret_cast(dtypes.uint16) for each in (products, src0))
    gatherb(next(words), next(words), src0_offset, times, GatherRepeatParams())
    brcb(weights, src1, src1.get_size() // BLOCKS_PER_REPEAT, BrcbRepeatParams())
    counted_barrier(core)
    core.modes.counts_lanes = False
    shared = BinaryRepeatParams(src0_blk_stride=0, src0_rep_stride=1)
    mul(products, weights, products, width, times, BinaryRepeatParams() if repeat_mode else shared)
    counted_barrier(core)
    in_place = BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
    for number in range(sums if terms > 1 else 0):
        total = products[number * terms * width :]
        add(total, total[width:], total, mask, terms - 1, in_place)
    counted_barrier(core)
    pitch = as_index(v_r_offset) * dtype.itemsize // BLOCK_BYTES
    adds(
        dst,
        products,
        0,
        mask,
        sums,
        UnaryRepeatParams(dst_blk_stride, 1, pitch, terms * BLOCKS_PER_REPEAT),
    )
