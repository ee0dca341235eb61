"""Vector calls that move elements between lanes."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..isa import operations
from ..isa.access import bytes_of, read
from ..isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from ..record.scalars import as_index
from .core import Core, current
from .lanes import Mask, Repeats, lane_count, repeats_of
from .params import BrcbRepeatParams
from .support import require_local, require_supported
from .tensors import LocalTensor, scalar_operand

_BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES


def gather(
    dst: LocalTensor,
    src: LocalTensor,
    src_offset: LocalTensor,
    src_base: int,
    count: Mask = None,
    repeat_times: int | None = None,
    dst_rep_stride: int = 8,
    *,
    mask: Mask = None,
) -> None:
    """Take, for each lane, the element of `src` at byte `src_base` plus that lane's offset."""
    core = current()
    require_local("gather", dst, src, src_offset)
    if dst.dtype is not src.dtype or not src_offset.dtype.is_int():
        raise Error("gather needs dst and src of one type, and integer byte offsets.")
    # The base never affects time, and reading it would keep the fast engine from skipping a loop.
    base = as_index(src_base) if core.has_values else 0
    if repeat_times is None:
        lanes = lane_count(count)
        if lanes:
            _gather(core, dst.first(lanes), src, src_offset.first(lanes), base)
        return
    offset_stride = _BLOCKS_PER_REPEAT * src_offset.dtype.itemsize // src.dtype.itemsize
    chosen = count if mask is None else mask
    for repeats in repeats_of(core, chosen, repeat_times, True, src.dtype.itemsize):
        target = repeats.region(dst, 1, dst_rep_stride)
        _gather(core, target, src, repeats.region(src_offset, 1, offset_stride), base)


def _gather(core: Core, target: Region, src: LocalTensor, offsets: Region, base: int) -> None:
    operation, itemsize = operations.gather(base), src.dtype.itemsize
    require_supported(core, operation, src.dtype, src.dtype)
    reach = (src.buffer.end - src.address) // itemsize
    if core.has_values:
        picked = read(bytes_of(offsets), offsets)
        least, most = int(picked.min()) + base, int(picked.max()) + base
        if least < 0 or most // itemsize >= reach:
            core.fail(
                "out_of_bounds",
                f"gather reads byte {least if least < 0 else most} of a source of "
                f"{reach * itemsize} bytes.",
                "write every offset before the gather, in bytes, and keep them inside the source.",
                buffer=src.buffer.describe(),
            )
        reach = most // itemsize + 1
    reads = src.first(reach), offsets
    core.issue(
        core.pipe_of["vector"], operation, (target,), reads, reads, target.nbytes // itemsize
    )


def brcb(
    dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams
) -> None:
    """Fill one block with each of eight elements, in every repeat."""
    require_local("brcb", dst, src0)
    if dst.dtype is not src0.dtype:
        raise Error(f"brcb cannot turn {src0.dtype} into {dst.dtype}. Cast first.")
    core, itemsize = current(), dst.dtype.itemsize
    operation = operations.spread(BLOCK_BYTES // itemsize)
    require_supported(core, operation, src0.dtype, dst.dtype)
    repeats = Repeats(0, lane_count(repeat_times), REPEAT_BYTES // itemsize)
    if repeats.times:
        target = repeats.region(dst, repeat_params.dst_blk_stride, repeat_params.dst_rep_stride)
        reads = (src0.first(repeats.times * _BLOCKS_PER_REPEAT),)
        core.issue(
            core.pipe_of["vector"], operation, (target,), reads, reads, target.nbytes // itemsize
        )


def create_vec_index(dst: LocalTensor, first_value: Any, count: int) -> None:
    """Write `first_value`, `first_value` + 1, and so on."""
    require_local("create_vec_index", dst)
    core, lanes = current(), lane_count(count)
    operation = operations.index_ramp(lanes)
    require_supported(core, operation, dst.dtype, dst.dtype)
    if lanes:
        operands = (scalar_operand(core, first_value, dst.dtype),)
        core.issue(core.pipe_of["vector"], operation, (dst.first(lanes),), (), operands, lanes)
