"""Comparisons, which write one bit a lane, and choosing between lanes by such bits."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..isa.operations import VECTOR_OPERATIONS
from .enums import CMPMODE, SelMode
from .lanes import Mask
from .lanewise import RepeatParams, issue_lanewise
from .params import BinaryRepeatParams
from .support import comparison
from .tensors import LocalTensor


def compare(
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
    """Write one bit for each lane, least significant first."""
    operation, operands = comparison(cmp_mode), (src0, src1)
    issue_lanewise(operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask)


def compare_scalar(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_scalar: Any,
    cmp_mode: CMPMODE,
    *args: Any,
    **kwargs: Any,
) -> None:
    """The same as `compare`, against one number."""
    compare(dst, src0, src1_scalar, cmp_mode, *args, **kwargs)


def select(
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
    """Take `src0` where the bit of `sel_mask` is set, and else `src1`, a tensor or a number."""
    if sel_mode == SelMode.VSEL_CMPMASK_SPR:
        raise Error("VSEL_CMPMASK_SPR is unsupported. Use VSEL_TENSOR_TENSOR_MODE.")
    operation, operands = VECTOR_OPERATIONS["select"], (sel_mask, src0, src1)
    issue_lanewise(operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask)
