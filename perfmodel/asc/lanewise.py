"""Turns a lane-wise call, in its count form or its repeat form, into instructions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import DataType
from ..isa.instructions import Work
from ..isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ..isa.regions import REPEAT_BYTES, Region
from .core import Core, current
from .lanes import Mask, Repeats, lane_count, mask_bits, repeats_of
from .params import BinaryRepeatParams, UnaryRepeatParams
from .support import not_in_ub, require_local, require_supported
from .tensors import LocalTensor, scalar_operand

RepeatParams = UnaryRepeatParams | BinaryRepeatParams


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
    # A loop makes the same calls on the same buffers, so each is checked and laid out only once.
    key: tuple[Any, ...] = operation, repeat_times, tuple(count) if type(count) is list else count
    for each in (dst, *operands):
        if type(each) is LocalTensor:
            key += each.buffer, each.address, each.dtype, each.lease == each.buffer.lease
        else:
            key += (None,)
    if params is not None:
        modes = core.modes
        key += _strides(params), modes.counts_lanes, is_set_mask or (modes.mask,)
    try:
        call = core.lanewise_calls[key]
    except (KeyError, TypeError):
        mistakes = core.mistakes
        call = _resolve(core, operation, dst, operands, count, repeat_times, params, is_set_mask)
        if core.mistakes == mistakes and isinstance(key[2], Hashable):
            core.lanewise_calls[key] = call
    if params is not None:
        core.modes.mask = call.mask
    for work, sources in call.instructions:
        if call.has_scalars:
            sources = tuple(
                [
                    x or scalar_operand(core, y, call.dtype)
                    for x, y in zip(sources, operands, strict=True)
                ]
            )
        core.issue_work(work, sources)


class _Call(NamedTuple):
    """What a lane-wise call comes to."""

    instructions: list[tuple[Work, tuple[Region | None, ...]]]
    """Each with its operands, which are None where the call has a number."""
    has_scalars: bool
    dtype: DataType
    mask: int | tuple[int, int] | None
    """The mask that it leaves set."""


def _resolve(
    core: Core,
    operation: Operation,
    dst: LocalTensor,
    operands: Sequence[Any],
    count: Mask,
    repeat_times: int | None,
    params: RepeatParams | None,
    is_set_mask: bool,
) -> _Call:
    selector = None
    if operation.flow is Flow.SELECT:
        selector, *operands = operands
        require_local(operation.name, selector)
    dtype = _check_operands(core, operation, dst, operands)
    tensors = [each if type(each) is LocalTensor else None for each in operands]
    pieces: list[tuple[Region, list[Region | None], int, int]] = []
    if params is not None:
        widest = dtype.itemsize if operation.compares else max(dtype.itemsize, dst.dtype.itemsize)
        for repeats in repeats_of(core, count, repeat_times, is_set_mask, widest):
            target, sources = _repeated(operation, dst, selector, tensors, repeats, params, widest)
            pieces.append((target, sources, repeats.times * repeats.width, repeats.times))
    elif repeat_times is not None and type(repeat_times) is not bool:
        # A bool in this place is the count form's is_set_mask.
        raise Error(f"{operation.name} is given repeat_times, and so needs repeat_params too.")
    elif lanes := lane_count(count):
        target = mask_bits(dst, lanes) if operation.compares else dst.first(lanes)
        sources = [] if selector is None else [mask_bits(selector, lanes)]
        sources += [each.first(lanes) if each else None for each in tensors]
        pieces.append((target, sources, lanes, 0))
    pipe, work = core.pipe_of["vector"], core.session.rows.work
    instructions = [
        (work(pipe, operation, (target,), tuple(filter(None, sources)), n, times), tuple(sources))
        for target, sources, n, times in pieces
    ]
    return _Call(instructions, None in tensors, dtype, core.modes.mask)


def _repeated(
    operation: Operation,
    dst: LocalTensor,
    selector: LocalTensor | None,
    operands: Sequence[LocalTensor | None],
    repeats: Repeats,
    params: RepeatParams,
    widest: int,
) -> tuple[Region, list[Region | None]]:
    """Return the regions of some repeats, whose widest element has `widest` bytes."""
    dst_strides, *source_strides = _strides(params)
    strides = iter(source_strides)
    sources: list[Region | None] = (
        [] if selector is None else [_repeat_bits(selector, repeats, widest)]
    )
    sources += [
        # A tensor beyond those that `params` describes is the destination, accumulated.
        repeats.region(each, *next(strides, dst_strides)) if each else None
        for each in operands
    ]
    if operation.compares:
        target = _repeat_bits(dst, repeats, widest)
    else:
        target = repeats.region(dst, *dst_strides)
    return target, sources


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


def _strides(params: RepeatParams) -> tuple[tuple[int, int], ...]:
    """Return the block and the repeat stride of the destination, then of each source."""
    if isinstance(params, BinaryRepeatParams):
        return (
            (params.dst_blk_stride, params.dst_rep_stride),
            (params.src0_blk_stride, params.src0_rep_stride),
            (params.src1_blk_stride, params.src1_rep_stride),
        )
    if isinstance(params, UnaryRepeatParams):
        return (
            (params.dst_blk_stride, params.dst_rep_stride),
            (params.src_blk_stride, params.src_rep_stride),
        )
    raise Error(f"repeat_params must be UnaryRepeatParams or BinaryRepeatParams, not {params!r}.")


def _repeat_bits(tensor: LocalTensor, repeats: Repeats, itemsize: int) -> Region:
    """Return the bits of a comparison mask that some repeats use; each repeat has a full set."""
    pitch = REPEAT_BYTES // itemsize // 8
    if not isinstance(repeats.lanes, int) or (repeats.times > 1 and repeats.lanes % 8):
        raise Error("compare and select take a mask that is a multiple of 8 lanes, or a count.")
    first = mask_bits(tensor, repeats.lanes, repeats.first * pitch)
    axes = ((repeats.times, pitch),)
    return tensor.checked(Region(first.buffer, dtypes.bit, first.address, first.run, axes))
