"""Vector reductions: of each block, of each repeat, and of a whole tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arithmetic import ceil_div
from ..errors import Error
from ..isa.operations import Operation
from ..isa.reductions import ReduceOrder, reduction
from ..isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from ..record.scalars import as_index
from .core import Core, current
from .lanes import Mask, lane_count, repeats_of
from .support import not_in_ub, require_local, require_supported
from .tensors import LocalTensor


def _issue(
    core: Core, operation: Operation, target: Region, source: Region, repeats: int = 0
) -> None:
    if target.dtype is not source.dtype:
        raise Error(f"{operation.name} cannot turn {source.dtype} into {target.dtype}. Cast first.")
    require_supported(core, operation, source.dtype, target.dtype)
    lanes = source.nbytes // source.dtype.itemsize
    core.issue(core.pipe_of["vector"], operation, (target,), (source,), (source,), lanes, repeats)


def _per_repeat(
    scope: str,
    kind: str,
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_times: int,
    strides: tuple[int, int, int],
    is_set_mask: bool = True,
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
) -> int:
    """Reduce each repeat, block or pair, and return how many repeats that took.

    `strides` are the destination's between repeats, and the source's between blocks and repeats.
    """
    require_local("a reduction", dst, src)
    core, itemsize = current(), src.dtype.itemsize
    full = REPEAT_BYTES // itemsize
    group = {"whole": full, "block": BLOCK_BYTES // itemsize, "pair": 2}[scope]
    dst_stride, block_stride, repeat_stride = strides
    # The destination's stride counts what one full repeat writes.
    pitch = as_index(dst_stride) * (full // group) * order.width * itemsize
    total = 0
    for repeats in repeats_of(core, mask, repeat_times, is_set_mask, itemsize):
        lanes = np.arange(repeats.lanes) if isinstance(repeats.lanes, int) else repeats.lanes
        groups = tuple(np.bincount(lanes // group).tolist())
        if not all(groups):
            raise Error(
                f"the mask leaves a {scope} with no lane before one that has some, which is "
                "unsupported. Start the source at its first lane, or split the call."
            )
        address, run = dst.address + repeats.first * pitch, len(groups) * order.width * itemsize
        target = Region(dst.buffer, dst.dtype, address, run, ((repeats.times, pitch),))
        source = repeats.region(src, block_stride, repeat_stride)
        numbers = () if isinstance(repeats.lanes, int) else tuple(lanes.tolist())
        operation = reduction(scope, kind, groups, order, numbers)
        _issue(core, operation, dst.checked(target, itemsize), source, repeats.times)
        total += repeats.times
    return total


def whole_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """Sum each repeat to one element."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _per_repeat("whole", "sum", dst, src, mask, repeat_time, strides, is_set_mask)


def repeat_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: Mask,
    dst_blk_stride: int,
    src_blk_stride: int,
    dst_rep_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """The same as `whole_reduce_sum`, with its arguments in another order."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _per_repeat("whole", "sum", dst, src, mask, repeat_time, strides, is_set_mask)


def pair_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: Mask,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """Sum each pair of neighbours."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _per_repeat("pair", "sum", dst, src, mask, repeat_time, strides, is_set_mask)


class _Call:
    """One of a family of calls that share an argument list, and differ in how they combine."""

    def __init__(self, kind: str) -> None:
        self._kind = kind


class _RepeatExtreme(_Call):
    """Writes each repeat's extreme value, its lane, or both, as `order` says."""

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_time: int,
        dst_rep_stride: int,
        src_blk_stride: int,
        src_rep_stride: int,
        order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
        is_set_mask: bool = True,
    ) -> None:
        strides = dst_rep_stride, src_blk_stride, src_rep_stride
        _per_repeat("whole", self._kind, dst, src, mask, repeat_time, strides, is_set_mask, order)


class _BlockReduction(_Call):
    """Reduces each 32-byte block to one element."""

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        repeat: int,
        mask: Mask,
        dst_rep_stride: int,
        src_blk_stride: int,
        src_rep_stride: int,
    ) -> None:
        strides = dst_rep_stride, src_blk_stride, src_rep_stride
        _per_repeat("block", self._kind, dst, src, mask, repeat, strides)


class _TensorReduction(_Call):
    """Reduces to one element. The scratch buffer needs one element for each repeat."""

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        shared_tmp_buffer: LocalTensor,
        count: Mask = None,
        repeat_time: Any = None,
        src_rep_stride: int | None = None,
        cal_index: bool = False,
        *,
        mask: Mask = None,
    ) -> None:
        core, scratch = current(), shared_tmp_buffer
        require_local("a reduction", dst, src)
        if src_rep_stride is not None:
            if cal_index:
                raise Error("cal_index is unsupported with a mask. Give a count instead.")
            chosen = count if mask is None else mask
            strides = 1, 1, src_rep_stride
            count = _per_repeat("whole", self._kind, scratch, src, chosen, repeat_time, strides)
            core.ordering.barrier(core.pipe_of["vector"])
            src = scratch
        elif repeat_time is True:  # in this place, the count form's cal_index
            cal_index = True
        elif repeat_time:
            raise Error("a reduction is given repeat_time, and so needs src_rep_stride too.")
        if cal_index and self._kind == "sum":
            raise Error("a sum has no index. Give cal_index to reduce_max or reduce_min only.")
        lanes = lane_count(count)
        if not lanes:
            return
        if cal_index:
            operation = reduction("whole", self._kind, (lanes,), ReduceOrder.ORDER_VALUE_INDEX)
            _issue(core, operation, dst.first(2, dst.dtype.itemsize), src.first(lanes))
        else:
            _fold(core, self._kind, dst, src, scratch, lanes)


def _fold(
    core: Core, kind: str, dst: LocalTensor, src: LocalTensor, scratch: LocalTensor, lanes: int
) -> None:
    """Reduce every repeat to one element, again and again, as the vendor's library does."""
    itemsize = src.dtype.itemsize
    full = REPEAT_BYTES // itemsize
    while lanes > full:
        if type(scratch) is not LocalTensor:
            raise not_in_ub("a reduction")
        whole, rest = divmod(lanes, full)
        target, source = scratch.first(whole), src.first(whole * full)
        _issue(core, reduction("whole", kind, (full,)), target, source)
        core.ordering.barrier(core.pipe_of["vector"])
        if rest:
            target, source = scratch[whole:].first(1, itemsize), src[whole * full :].first(rest)
            _issue(core, reduction("whole", kind, (rest,)), target, source)
            core.ordering.barrier(core.pipe_of["vector"])
        src, lanes = scratch, ceil_div(lanes, full)
    _issue(core, reduction("whole", kind, (lanes,)), dst.first(1, itemsize), src.first(lanes))


whole_reduce_max = _RepeatExtreme("max")
whole_reduce_min = _RepeatExtreme("min")
block_reduce_sum = _BlockReduction("sum")
block_reduce_max = _BlockReduction("max")
block_reduce_min = _BlockReduction("min")
reduce_sum = _TensorReduction("sum")
reduce_max = _TensorReduction("max")
reduce_min = _TensorReduction("min")
