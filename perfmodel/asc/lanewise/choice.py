"""Comparisons, which write one bit a lane, and choosing between lanes by such bits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.operations import COMPARISONS, SELECT_AS_SET, SELECT_REPEATING, VECTOR_OPERATIONS
from ...record.unknown import UNKNOWN
from ..core import Core, current
from ..enums import CMPMODE, PipeID, SelMode
from ..params import BinaryRepeatParams
from ..sync import pipe_barrier
from ..tensors import LocalTensor, is_local, whole_tensor
from .issuing import issue_lanewise
from .lanes import Mask
from .mask_register import register_to_read, register_to_write, set_cmp_mask
from .strides import RepeatParams
from .support import comparison, require_local

_INTO_REGISTER = {x: replace(x, call="compare_into_register") for x in COMPARISONS.values()}


def compare(*args: Any, **kwargs: Any) -> None:
    """Write one bit for each lane, least significant first.

    ``compare(dst, src0, src1, cmp_mode, ...)`` takes a count, or a mask with repeats.
    ``compare(src0, src1, cmp_mode, mask, repeat_params)`` puts one repeat's bits in the
    comparison register.
    """
    operands = [each for each in args[:3] if type(each) is not CMPMODE]
    has_dst = len(operands) + len(kwargs.keys() & {"dst", "src0", "src1"}) != 2
    (_compare if has_dst else _compare_into_register)(*args, **kwargs)


def _compare(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: Any,
    cmp_mode: CMPMODE,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    is_local(src1)  # here tile[n] is a tensor, though a number is accepted too
    compare_scalar(
        dst, src0, src1, cmp_mode, count, repeat_times, repeat_params, is_set_mask, mask=mask
    )


def _compare_into_register(
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None:
    require_local("compare", src0, src1)
    operation, register = _INTO_REGISTER[comparison(cmp_mode)], register_to_write(current())
    issue_lanewise(operation, register, (src0, src1), None, mask, 1, repeat_params, is_set_mask)


def compare_scalar(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_scalar: Any,
    cmp_mode: CMPMODE,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """The same as `compare`, against one number."""
    if type(src1_scalar) is not LocalTensor:
        require_local("compare_scalar", src0)
    else:
        is_local(src0)
    operation, operands = comparison(cmp_mode), (src0, src1_scalar)
    issue_lanewise(operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask)


def select(*args: Any, **kwargs: Any) -> None:
    """Take `src0` where a bit is set, and else `src1`, a tensor or a number.

    ``select(dst, sel_mask, src0, src1, sel_mode, ...)`` takes a count, or a mask with repeats.
    The forms without either go by `set_vector_mask` and the comparison register:
    ``select(dst, src0, src1, repeat_times, repeat_params, sel_mode)``, and
    ``select(dst, sel_mask, src0, repeat_times, repeat_params)`` for a number in that register.
    """
    if len(args) > 4:
        is_bare = isinstance(args[4], BinaryRepeatParams)
    else:
        is_bare = "repeat_params" in kwargs and not kwargs.keys() & {"mask", "count"}
    if not is_bare:
        _select(*args, **kwargs)
    elif len(args) > 5 or "sel_mode" in kwargs:
        _select_by_register(*args, **kwargs)
    else:
        _select_from_register(*args, **kwargs)


def _select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: Any,
    sel_mode: SelMode,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: BinaryRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    core, operation = current(), VECTOR_OPERATIONS["select"]
    require_local("select", sel_mask, src0)
    wants_number = sel_mode == SelMode.VSEL_TENSOR_SCALAR_MODE
    is_tensor = type(src1) is LocalTensor or (not wants_number and is_local(src1))
    if is_tensor == wants_number:
        core.report(
            "illegal",
            f"select is given a {'tensor' if is_tensor else 'number'} as src1, with "
            f"{SelMode(sel_mode).name}.",
            f"use VSEL_TENSOR_{'TENSOR' if is_tensor else 'SCALAR'}_MODE.",
        )
        if is_tensor:
            return  # a board's code has no branch for this, and issues nothing
    if not is_set_mask and repeat_params is not None:
        core.report(
            "doubtful",
            "select goes by the mask that it is given, even with is_set_mask=False.",
            "give it the real mask, or use a form of select that has none.",
        )
    if sel_mode == SelMode.VSEL_CMPMASK_SPR:
        operation = SELECT_REPEATING
        if core.chip.holds("select_loads_register"):
            set_cmp_mask(sel_mask)
            pipe_barrier(PipeID.PIPE_V)
            sel_mask = register_to_read(core, "select").reinterpret_cast(sel_mask.dtype)
    elif core.modes.cmp_mask and core.chip.holds("select_loads_register"):
        core.modes.cmp_mask = False
    issue_lanewise(operation, dst, (sel_mask, src0, src1), count, mask, repeat_times, repeat_params)


def _select_by_register(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    sel_mode: SelMode,
) -> None:
    """The register holds the bits of every repeat or, between two tensors, their address."""
    require_local("select", src0, src1)
    if sel_mode == SelMode.VSEL_TENSOR_SCALAR_MODE:
        raise Error("select between two tensors has no VSEL_TENSOR_SCALAR_MODE. Use another mode.")
    core = current()
    if sel_mode == SelMode.VSEL_CMPMASK_SPR:
        operation, bits = SELECT_REPEATING, register_to_read(core, "select")
    else:
        operation, bits = SELECT_AS_SET, _bits_at(core, int(_in_register(core, dtypes.uint32)))
    operands = bits, src0, src1
    issue_lanewise(operation, dst, operands, None, None, repeat_times, repeat_params, False)


def _select_from_register(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
) -> None:
    require_local("select", sel_mask, src0)
    operands = sel_mask, src0, _in_register(current(), src0.dtype)
    issue_lanewise(SELECT_AS_SET, dst, operands, None, None, repeat_times, repeat_params, False)


def _in_register(core: Core, dtype: DataType) -> Any:
    """Return the number at the start of the comparison register."""
    register = register_to_read(core, "select").reinterpret_cast(dtype)
    if not core.has_values:
        return UNKNOWN
    while core.pipe_of["vector"] in core.ordering.blocked:  # the load may not have run yet
        core.stall()
    values = core.contents(register.first(1))
    assert values is not None
    return values[0]


def _bits_at(core: Core, address: int) -> LocalTensor:
    for buffer in reversed(core.buffers_in("UB")):
        if buffer.start <= address < buffer.end:
            bits: LocalTensor = whole_tensor(buffer, dtypes.uint8)[address - buffer.start :]
            return bits
    raise Error(
        f"select takes its bits from byte {address} of UB, which is in no buffer. Fill a uint32 "
        "tensor with sel_mask.get_phy_addr(), and pass that to set_cmp_mask."
    )
