"""Arithmetic progressions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...arithmetic import ceil_div, round_up
from ...isa import dtypes
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from ...record.unknown import Unknown
from .. import reg
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise import arithmetic as vector
from ..lanewise.lanes import lane_count, reset_mask, set_vector_mask
from ..registers.fusion import vf_call
from ..tensors import LocalTensor, scalar_operand
from .issuing import barrier
from .method import accepts, in_registers, number


def arith_progression(dst: LocalTensor, first_value: Any, diff_value: Any, count: Any) -> None:
    """Write `count` numbers from `first_value` in steps of `diff_value`, which is not negative."""
    core, lanes = current(), lane_count(count)
    if not accepts(core, "arith_progression", dst):
        return
    if isinstance(diff_value, int | float | np.number) and diff_value < 0:
        core.report(
            "illegal",
            f"adv.arith_progression takes a step of 0 or more, not {diff_value}.",
            "count upwards, and multiply by -1.",
        )
    first, step = (
        scalar_operand(core, number("arith_progression", each), dst.dtype)
        for each in (first_value, diff_value)
    )
    if not lanes:
        return
    if in_registers(core):
        vf_call(_in_registers, dst, first, step, lanes)
    else:
        _in_ub(core, dst, first, step, lanes)


def _in_ub(core: Core, dst: LocalTensor, first: Any, step: Any, lanes: int) -> None:
    """The scalar unit writes a block. Additions extend it to a repeat, then a repeat at a time."""
    block, repeat = (each // dst.dtype.itemsize for each in (BLOCK_BYTES, REPEAT_BYTES))
    if not isinstance(first, Unknown) and not isinstance(step, Unknown):
        wide = np.float32 if dst.dtype is dtypes.float16 else type(step)
        first, step = wide(first), wide(step)
    if lanes <= block:
        core.flags.set_and_wait(HardEvent.V_S)
    with np.errstate(all="ignore"):  # integers wrap, as they do on a board
        for index in range(min(lanes, block)):
            dst.set_value(index, first + step * index)
        core.flags.set_and_wait(HardEvent.S_V)
        start, end, width = block, round_up(lanes, block), block
        while start < end:
            stride = block if start < repeat else repeat
            width = min(stride, end - start)
            vector.adds(dst[start:], dst[start - stride :], step * stride, width)
            barrier()
            start += stride
    # Unlike the rest of the library, this leaves the mask of its last addition set.
    if lanes > block and width == repeat:
        reset_mask()
    elif lanes > block:
        set_vector_mask(width)


def _in_registers(dst: LocalTensor, first: Any, step: Any, lanes: int) -> None:
    """A register of terms, to which each iteration adds its own length in steps."""
    dtype, width = dst.dtype, REPEAT_BYTES // dst.dtype.itemsize
    terms = reg.adds(reg.muls(reg.arange(0, dtype), step), first)
    stride = reg.muls(reg.duplicate(width, dtype), step)
    for index in reg.loop(ceil_div(lanes, width)):
        mask = reg.update_mask(lanes - index * width, dtype)
        reg.store_align(dst, terms, index * width, mask=mask)
        terms = reg.add(terms, stride)


arange = arith_progression
