"""Turns a lane-wise call, in its count form or its repeat form, into instructions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ...errors import Error
from ...isa.dtypes import DataType
from ...isa.instructions import Work
from ...isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ...isa.regions import Region
from ..core import Core, current
from ..tensors import LocalTensor, scalar_operand
from .lanes import Mask, MaskState
from .layout import by_count, in_repeats
from .strides import RepeatParams, given_strides
from .support import Operands, admitted, check_library_ub, operand_type, require_local

_SELECT = VECTOR_OPERATIONS["select"]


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
    modes = core.modes
    if mask is not None:
        count = mask
    if type(dst) is not LocalTensor:
        require_local(operation.name, dst)
    # A loop makes the same calls on the same buffers, so each is checked and laid out only once.
    lanes, buffer = tuple(count) if type(count) is list else count, dst.buffer
    key: tuple[Any, ...]
    key = operation, repeat_times, lanes, buffer, dst.address, dst.dtype, dst.lease == buffer.lease
    for each in operands:
        if type(each) is LocalTensor:
            key += each.buffer, each.address, each.dtype, each.lease == each.buffer.lease
        else:
            key += (None,)
    if operation is _SELECT:  # a buffer made since may lie where it keeps values of its own
        key += (len(core.spaces.buffers),)
    if params is not None:
        key += given_strides(params), modes.counts_lanes, is_set_mask or (modes.mask,)
    try:
        call = core.lanewise_calls[key]
    except (KeyError, TypeError):
        mistakes = core.mistakes
        call = _resolve(core, operation, dst, operands, count, repeat_times, params, is_set_mask)
        if core.mistakes == mistakes and isinstance(lanes, Hashable):
            core.lanewise_calls[key] = call
    instructions, scalar_type, leaves = call
    if leaves:
        modes.mask, modes.counts_lanes = leaves
    for work, sources in instructions:
        if scalar_type:
            sources = tuple(
                [
                    x or scalar_operand(core, y, scalar_type)
                    for x, y in zip(sources, operands, strict=True)
                ]
            )
        core.issue_work(work, sources)


class _Call(NamedTuple):
    """What a lane-wise call comes to."""

    instructions: list[tuple[Work, tuple[Region | None, ...]]]
    """Each with its operands, which are None where the call has a number."""
    scalar_type: DataType | None
    """What its numbers are rounded to, if it has any."""
    leaves: MaskState | None
    """The mask that it leaves set, if it sets one."""


def _resolve(
    core: Core,
    asked: Operation,
    dst: LocalTensor,
    operands: Sequence[Any],
    count: Mask,
    repeat_times: int | None,
    params: RepeatParams | None,
    is_set_mask: bool,
) -> _Call:
    selector = None
    if asked.flow is Flow.SELECT:
        selector, *operands = operands
        require_local(asked.name, selector)
    sources = [each if type(each) is LocalTensor else None for each in operands]
    tensors = Operands(dst, selector, sources, operand_type(asked, dst, sources))
    if params is None and repeat_times is not None and type(repeat_times) is not bool:
        # A bool in this place is the count form's is_set_mask.
        raise Error(f"{asked.name} is given repeat_times, and so needs repeat_params too.")
    operation = admitted(core, asked, tensors, by_count=params is None)
    if params is None:
        pieces, leaves = by_count(core, operation or asked, tensors, count)
    else:
        pieces, leaves = in_repeats(
            core, operation or asked, tensors, count, repeat_times, params, is_set_mask
        )
    if operation is None:
        return _Call([], None, leaves)
    if operation is _SELECT:
        check_library_ub(core, "select")
    pipe, work = core.pipe_of["vector"], core.session.rows.work
    instructions = [
        (work(pipe, operation, (target,), tuple(filter(None, read)), lanes, times), tuple(read))
        for target, read, lanes, times in pieces
    ]
    scalar_type = dst.dtype if operation.changes_type else tensors.dtype
    return _Call(instructions, scalar_type if None in sources else None, leaves)
