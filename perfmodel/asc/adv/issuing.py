"""Turning the steps of a formula into calls on UB, or into one vector function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...arithmetic import ceil_div
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.operations import VECTOR_OPERATIONS, XOR, Flow, Operation
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from .. import reg
from ..core import Core
from ..enums import PipeID
from ..lanewise import arithmetic as vector
from ..lanewise.lanes import mask_bits, reset_mask, set_mask_norm
from ..registers.enums import LoadDist, RegLayout, StoreDist
from ..registers.fusion import vf_call
from ..registers.nests import RegTensor
from ..sync import pipe_barrier
from ..tensors import LocalTensor, scalar_operand
from .formulas import Number, Step, Value

_OPERATIONS = VECTOR_OPERATIONS | {
    "bitwise_xor": XOR,
    # A shift of the float's bits. Shifts are listed for integers only, and cost what abs does.
    "sign_bit": Operation("sign_bit", np.signbit, costs_as="abs", flops=0),
}
_BITS_IN_WORD = 16

WIDE_LANES, WIDE_BLOCK = (each // dtypes.float32.itemsize for each in (REPEAT_BYTES, BLOCK_BYTES))
"""The float32 elements in a repeat, and in a block."""


def barrier() -> None:
    pipe_barrier(PipeID.PIPE_V)


def then_barrier(call: Callable[..., None], *arguments: Any) -> None:
    call(*arguments)
    barrier()


def restore_mask() -> None:
    """Leave the mask as the library does: every lane, in normal mode."""
    set_mask_norm()
    reset_mask()


def issue_in_ub(
    core: Core, step: Step, tensors: Mapping[Value, LocalTensor], given: Sequence[Any], count: int
) -> None:
    """Make one step's call. `tensors` holds the bits of a comparison as uint8."""
    dst = tensors[step.result]
    operands = [_resolved(each, tensors, given) for each in step.operands]
    if step.operation == "cast":
        vector.cast(dst, operands[0], step.mode, count)
        return
    operation = _OPERATIONS[step.operation]
    if operation.compares or operation.flow is Flow.SELECT:
        _choose(core, operation, dst, operands, count)
    elif step.result.dtype is dtypes.bit:
        words = [each.reinterpret_cast(dtypes.uint16) for each in (dst, *operands)]
        vector.apply(operation, *words, count=ceil_div(count, _BITS_IN_WORD))
    else:
        vector.apply(operation, dst, *operands, count=count)


def _choose(
    core: Core, operation: Operation, dst: LocalTensor, operands: Sequence[Any], count: int
) -> None:
    """Compare or select exactly `count` lanes.

    A board's library compares whole repeats and ignores the lanes beyond. That takes as long, but
    through the public calls it would be reported as the kernel's reading past its tensor.
    """
    selects = operation.flow is Flow.SELECT
    data = operands[selects:]
    sources = [mask_bits(operands[0], count)] if selects else []
    sources += [
        each.first(count)
        if type(each) is LocalTensor
        else scalar_operand(core, each, data[0].dtype)
        for each in data
    ]
    target = dst.first(count) if selects else mask_bits(dst, count)
    reads = tuple(each for each in sources if type(each) is Region)
    core.issue(core.pipe_of["vector"], operation, (target,), reads, tuple(sources), count)


def issue_in_registers(
    steps: Sequence[Step],
    arguments: Sequence[Value],
    dst: LocalTensor,
    given: Sequence[Any],
    count: int,
) -> None:
    def function() -> None:
        registers = {each: reg.load_align(given[each.position or 0]) for each in arguments}
        for result, name, operands, mode in steps:
            sources = [_resolved(each, registers, given) for each in operands]
            if name == "cast":
                registers[result] = reg.cast(sources[0], result.dtype, mode)
            elif name == "duplicate":
                registers[result] = reg.duplicate(sources[0], result.dtype)
            else:
                registers[result] = reg.apply(_OPERATIONS[name], *sources)
        reg.store_align(dst, registers[steps[-1].result])

    vf_call(function, count=count)


def _resolved(operand: Any, values: Mapping[Value, Any], given: Sequence[Any]) -> Any:
    if isinstance(operand, Value):
        return values[operand]
    return given[operand.position] if isinstance(operand, Number) else operand


def load_widened(src: LocalTensor, offset: Any) -> RegTensor:
    if src.dtype is dtypes.float32:
        return reg.load_align(src, offset)
    unpacked = reg.load_align(src, offset, dist=LoadDist.DIST_UNPACK_B16)
    return reg.cast(unpacked, dtypes.float32, RoundMode.CAST_NONE, layout=RegLayout.ZERO)


def store_narrowed(dst: LocalTensor, value: RegTensor, offset: Any, mask: RegTensor) -> None:
    if dst.dtype is dtypes.float32:
        reg.store_align(dst, value, offset, mask=mask)
    else:
        narrow = reg.cast(value, dtypes.float16, layout=RegLayout.ZERO)
        reg.store_align(dst, narrow, offset, mask=mask, dist=StoreDist.DIST_PACK_B32)
