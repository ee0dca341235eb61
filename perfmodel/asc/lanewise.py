"""Turns a lane-wise call, in its count form or its repeat form, into instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import DataType
from ..isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ..isa.regions import REPEAT_BYTES, Region
from .core import Core, current
from .lanes import Mask, Repeats, lane_count, mask_bits, repeats_of
from .params import BinaryRepeatParams, UnaryRepeatParams
from .support import not_in_ub, require_local, require_supported
from .tensors import LocalTensor, scalar_operand

RepeatParams = UnaryRepeatParams | BinaryRepeatParams

_SELECT = Flow.SELECT  # looking up a member of an enum is slow


def issue_lanewise(
    operation: Operation,
    dst: LocalTensor,
    operands: Sequence[Any],
    count: Mask,
    mask: Mask = None,
    repeat_times: int | None = None,
    params: RepeatParams | None = None,
    is_set_mask: bool = True,
) -> None:
    """Issue `operation` on tensors and numbers: over `count` lanes or, with `params`, in repeats.

    A call's count and its mask share one position, so either may arrive as `count`.
    """
    core = current()
    if mask is not None:
        count = mask
    selector = None
    if operation.flow is _SELECT:
        selector, *operands = operands
        require_local(operation.name, selector)
    dtype = _check_operands(core, operation, dst, operands)
    compares = operation.compares
    if params is not None:
        widest = dtype.itemsize if compares else max(dtype.itemsize, dst.dtype.itemsize)
        values = [
            each if type(each) is LocalTensor else scalar_operand(core, each, dtype)
            for each in operands
        ]
        for repeats in repeats_of(core, count, repeat_times, is_set_mask, widest):
            _issue_repeats(core, operation, dst, selector, values, repeats, params, widest)
        return
    # A bool in this place is the count form's is_set_mask.
    if repeat_times is not None and type(repeat_times) is not bool:
        raise Error(f"{operation.name} is given repeat_times, and so needs repeat_params too.")
    lanes = lane_count(count)
    if not lanes:
        return
    target = mask_bits(dst, lanes) if compares else dst.first(lanes)
    sources: list[Any] = [] if selector is None else [mask_bits(selector, lanes)]
    reads = sources.copy()
    for each in operands:
        if type(each) is LocalTensor:
            region = each.first(lanes)
            reads.append(region)
            sources.append(region)
        else:
            sources.append(scalar_operand(core, each, dtype))
    core.issue(core.pipe_of["vector"], operation, (target,), tuple(reads), tuple(sources), lanes)


def _issue_repeats(
    core: Core,
    operation: Operation,
    dst: LocalTensor,
    selector: LocalTensor | None,
    operands: Sequence[Any],
    repeats: Repeats,
    params: RepeatParams,
    widest: int,
) -> None:
    """Issue the instruction for some repeats, whose widest element has `widest` bytes."""
    dst_strides, *source_strides = _strides(params)
    strides = iter(source_strides)
    sources = [] if selector is None else [_repeat_bits(selector, repeats, widest)]
    sources += [
        # A tensor beyond those that `params` describes is the destination, accumulated.
        repeats.region(each, *next(strides, dst_strides)) if type(each) is LocalTensor else each
        for each in operands
    ]
    if operation.compares:
        target = _repeat_bits(dst, repeats, widest)
    else:
        target = repeats.region(dst, *dst_strides)
    reads = tuple([each for each in sources if type(each) is Region])
    lanes = repeats.times * repeats.width
    pipe = core.pipe_of["vector"]
    core.issue(pipe, operation, (target,), reads, tuple(sources), lanes, repeats.times)


def _check_operands(
    core: Core, operation: Operation, dst: LocalTensor, operands: Sequence[Any]
) -> DataType:
    """Return the type that the operation computes in."""
    if type(dst) is not LocalTensor:
        raise not_in_ub(operation.name)
    dtype = None
    for each in operands:
        if type(each) is LocalTensor:
            if dtype is not None and each.dtype is not dtype:
                raise _mixed_types(operation, dtype, each.dtype)
            dtype = each.dtype
    dtype = dtype or dst.dtype
    if dtype is not dst.dtype:
        is_users_own = operation.name not in VECTOR_OPERATIONS
        if not (is_users_own or operation.converts or operation.compares):
            raise _mixed_types(operation, dtype, dst.dtype)
    require_supported(core, operation, dtype, dst.dtype)
    return dtype


def _mixed_types(operation: Operation, first: DataType, second: DataType) -> Error:
    return Error(f"{operation.name} is given {first} and {second}, but needs one type. Cast first.")


def _strides(params: RepeatParams) -> list[tuple[int, int]]:
    if isinstance(params, UnaryRepeatParams):
        sources = [(params.src_blk_stride, params.src_rep_stride)]
    elif isinstance(params, BinaryRepeatParams):
        sources = [
            (params.src0_blk_stride, params.src0_rep_stride),
            (params.src1_blk_stride, params.src1_rep_stride),
        ]
    else:
        raise Error(
            f"repeat_params must be UnaryRepeatParams or BinaryRepeatParams, not {params!r}."
        )
    return [(params.dst_blk_stride, params.dst_rep_stride), *sources]


def _repeat_bits(tensor: LocalTensor, repeats: Repeats, itemsize: int) -> Region:
    """Return the bits of a comparison mask that some repeats use; each repeat has a full set."""
    pitch = REPEAT_BYTES // itemsize // 8
    if not isinstance(repeats.lanes, int) or (repeats.times > 1 and repeats.lanes % 8):
        raise Error("compare and select take a mask that is a multiple of 8 lanes, or a count.")
    first = mask_bits(tensor, repeats.lanes, repeats.first * pitch)
    axes = ((repeats.times, pitch),)
    return tensor.checked(Region(first.buffer, dtypes.bit, first.address, first.run, axes))
