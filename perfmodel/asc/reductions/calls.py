"""Vector reductions: of each pair, block or repeat, and of a whole tensor."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.reductions import WIDER_SUMS, Lanes, ReduceOrder, group_reduction, repeat_extreme
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..lanewise.lanes import Mask, lane_count, repeats_of
from ..lanewise.support import require_local
from ..limits import check_range
from ..tensors import LocalTensor
from . import registers as reduce_registers
from . import rounds as reduce_rounds
from .results import keep_extreme
from .steps import Source, check_empty, check_types, issue, lanes_of, stride_of


class _Strides(NamedTuple):
    dst_rep_stride: int
    """It counts what one full repeat writes."""
    src_blk_stride: int
    src_rep_stride: int


def _per_repeat(
    call: str,
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_times: int,
    strides: _Strides,
    is_set_mask: bool,
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
) -> None:
    """Reduce each repeat, block or pair, as the name of the call says."""
    require_local("a reduction", dst, src)
    core, itemsize = current(), src.dtype.itemsize
    scope, _, kind = call.replace("repeat", "whole").split("_")
    full = REPEAT_BYTES // itemsize
    size = {"whole": full, "block": BLOCK_BYTES // itemsize, "pair": 2}[scope]
    check_types(core, call, scope, kind, src.dtype, by_count=False)
    dtype = _result_type(core, call, dst.dtype, src.dtype, order)
    if is_set_mask and call.startswith("whole") and not isinstance(mask, list | tuple):
        _check_normal_mode(core, call, "give the count to set_vector_mask, with is_set_mask=False.")
    strides = _Strides(*map(partial(stride_of, core), _Strides._fields, strides))
    width = order.width * dtype.itemsize
    unit = full // size * width
    is_strict = scope == "pair" or core.chip.holds("reduction_results_are_aligned")
    alignment = min(unit, BLOCK_BYTES) if is_strict else dtype.itemsize
    parts = repeats_of(core, mask, repeat_times, is_set_mask, itemsize)
    if not parts and as_index(repeat_times):
        check_empty(core, call)
    for repeats in parts:
        lanes = lanes_of(repeats)
        groups = _groups_written(core, lanes, size, full)
        source = repeats.region(src, strides.src_blk_stride, strides.src_rep_stride)
        pitch = strides.dst_rep_stride * unit
        place = dst.buffer, dtype, dst.address + repeats.first * pitch
        if isinstance(groups, range):
            target = Region(*place, len(groups) * width, ((repeats.times, pitch),))
        else:
            scatter = np.arange(repeats.times)[:, None] * pitch + np.array(groups) * width
            target = Region(*place, width, (), scatter)
        if scope == "whole" and kind != "sum":
            operation = repeat_extreme(kind, lanes, order)
            is_dense = strides[1:] == (1, BLOCKS_PER_REPEAT) and not core.modes.counts_lanes
            keep_extreme(core, kind, source, lanes, is_dense)
        else:
            operation = group_reduction(scope, kind, size, lanes, groups, dtype is not src.dtype)
        issue(core, operation, dst.checked(target, alignment), source, repeats.times)


def _groups_written(core: Core, lanes: Lanes, size: int, full: int) -> Lanes:
    """Return which of a repeat's groups of `size` lanes get a result."""
    if core.chip.holds("masked_groups_are_written"):
        return range(full // size)
    if isinstance(lanes, range):
        return range(lanes[-1] // size + 1)
    groups = sorted({lane // size for lane in lanes})
    return range(len(groups)) if groups[-1] < len(groups) else tuple(groups)


def _result_type(
    core: Core, call: str, given: DataType, source: DataType, order: ReduceOrder
) -> DataType:
    """Return the type of what a call writes to a destination of the `given` type."""
    is_sum_of_repeat = call in ("whole_reduce_sum", "repeat_reduce_sum")
    wanted = WIDER_SUMS.get(source, source) if is_sum_of_repeat else source
    if given not in (wanted, source):
        raise Error(f"{call} cannot turn {source} into {given}. Cast first.")
    if given is not wanted:
        core.report(
            "illegal",
            f"{call} of {source} gives {wanted}, but its destination is {given}.",
            f"make the destination {wanted}.",
        )
    return dtypes.uint32 if order is ReduceOrder.ORDER_ONLY_INDEX else given


def _check_normal_mode(core: Core, call: str, remedy: str) -> None:
    if core.modes.counts_lanes and core.chip.holds("reductions_set_bit_masks"):
        core.report(
            "illegal",
            f"{call} sets its mask as bits, which counter mode reads as a huge count.",
            remedy,
        )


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
    strides = _Strides(dst_rep_stride, src_blk_stride, src_rep_stride)
    _per_repeat("whole_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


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
    strides = _Strides(dst_rep_stride, src_blk_stride, src_rep_stride)
    _per_repeat("repeat_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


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
    strides = _Strides(dst_rep_stride, src_blk_stride, src_rep_stride)
    _per_repeat("pair_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


class _Call:
    """One of a family of calls that share an argument list, and differ in how they combine."""

    def __init__(self, name: str) -> None:
        self._name = name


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
        strides = _Strides(dst_rep_stride, src_blk_stride, src_rep_stride)
        order = ReduceOrder(order)
        _per_repeat(self._name, dst, src, mask, repeat_time, strides, is_set_mask, order)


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
        is_set_mask: bool = True,
    ) -> None:
        strides = _Strides(dst_rep_stride, src_blk_stride, src_rep_stride)
        _per_repeat(self._name, dst, src, mask, repeat, strides, is_set_mask)


class _TensorReduction(_Call):
    """Reduces a count of elements, or the masked lanes of any number of repeats, to one."""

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
        is_set_mask: bool = True,
    ) -> None:
        core, scratch, call = current(), shared_tmp_buffer, self._name
        kind, by_count = call.removeprefix("reduce_"), src_rep_stride is None
        if by_count and repeat_time is True:  # in this place, the count form's cal_index
            cal_index = True
        elif by_count and repeat_time:
            raise Error("a reduction is given repeat_time, and so needs src_rep_stride too.")
        if cal_index and kind == "sum":
            raise Error("a sum has no index. Give cal_index to reduce_max or reduce_min only.")
        if not is_set_mask and not (by_count and kind == "sum"):
            raise Error("only reduce_sum by count takes is_set_mask. Give this call its mask.")
        require_local("a reduction", dst, src, scratch)
        check_types(core, call, "whole", kind, src.dtype, by_count=by_count)
        _result_type(core, call, dst.dtype, src.dtype, ReduceOrder.ORDER_ONLY_VALUE)
        in_rounds = core.chip.holds("reductions_end_on_scalar_unit")
        if not by_count:
            source = _masked(
                core, src, count if mask is None else mask, repeat_time, src_rep_stride
            )
        elif in_rounds and not is_set_mask:
            source = Source(src, repeats_of(core, None, 1, False, src.dtype.itemsize))
        else:
            source = Source.counted(src, lane_count(count))
        if not source.parts:
            check_empty(core, call)
            return
        if cal_index and src.dtype.itemsize == 2:
            last = source.parts[-1]
            highest = (source.repeats - 1) * source.pitch + lanes_of(last)[-1]
            check_range(core, "short_index", highest, "the last index", "search it in parts.")
        if scratch.dtype is not src.dtype:
            scratch = scratch.reinterpret_cast(src.dtype)
        if not in_rounds and kind == "sum":
            reduce_registers.sum_of(core, dst, scratch, source, by_count or core.modes.counts_lanes)
            if by_count:
                reduce_registers.fetch_sum(core, dst)
        elif not in_rounds:
            reduce_registers.extreme(core, kind, dst, source, bool(cal_index))
        elif kind == "sum" and by_count:
            reduce_rounds.sum_by_count(core, dst, source)
            if is_set_mask:
                core.modes.mask, core.modes.counts_lanes = None, False
        else:
            _check_normal_mode(core, call, "call set_mask_norm first.")
            if kind == "sum":
                reduce_rounds.sum_by_mask(core, dst, scratch, source)
            else:
                reduce_rounds.extreme(core, kind, dst, scratch, source, bool(cal_index))


def _masked(core: Core, src: LocalTensor, mask: Mask, repeat_time: Any, stride: Any) -> Source:
    """Return what the mask form reads. Unlike an instruction, it may have over 255 repeats."""
    stride, times = stride_of(core, "src_rep_stride", stride), as_index(repeat_time)
    if times < 0:
        raise Error(f"a reduction cannot run {times} repeats. Clamp the number at 0.")
    parts = repeats_of(core, mask, min(times, 1), True, src.dtype.itemsize)
    if not core.modes.counts_lanes:
        parts = [part._replace(times=times) for part in parts]
    return Source(src, parts, stride)


whole_reduce_max = _RepeatExtreme("whole_reduce_max")
whole_reduce_min = _RepeatExtreme("whole_reduce_min")
block_reduce_sum = _BlockReduction("block_reduce_sum")
block_reduce_max = _BlockReduction("block_reduce_max")
block_reduce_min = _BlockReduction("block_reduce_min")
reduce_sum = _TensorReduction("reduce_sum")
reduce_max = _TensorReduction("reduce_max")
reduce_min = _TensorReduction("reduce_min")
