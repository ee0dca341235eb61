"""Alternating the elements of two tensors, and parting them again. Each is a vector function."""

from __future__ import annotations

from typing import Any

from ...arithmetic import ceil_div
from ...errors import Error
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from .. import reg
from ..core import current
from ..lanewise.lanes import lane_count
from ..lanewise.support import require_local
from ..limits import check_type
from ..registers.fusion import vf_call
from ..tensors import LocalTensor


def interleave(
    dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any
) -> None:
    """Alternate `count` elements of each source. `dst0` gets the first half of the result."""
    half = _half_of("interleave", count, dst0, dst1, src0, src1)
    lanes = REPEAT_BYTES // src0.dtype.itemsize

    def function() -> None:
        for dst, start in ((dst0, 0), (dst1, half)):
            for step in reg.loop(ceil_div(half, lanes)):
                left, right = (reg.load_align(x, start + step * lanes) for x in (src0, src1))
                for place, value in enumerate(reg.interleave(left, right)):
                    at = (2 * step + place) * lanes
                    reg.store_align(dst, value, at, mask=reg.update_mask(2 * half - at, dst.dtype))

    if half:
        vf_call(function)


def de_interleave(
    dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any
) -> None:
    """Give `dst0` the even ones of `count` elements of each source, and `dst1` the odd ones."""
    half = _half_of("de_interleave", count, dst0, dst1, src0, src1)
    lanes = REPEAT_BYTES // src0.dtype.itemsize

    def function() -> None:
        for src, start in ((src0, 0), (src1, half)):
            for step in reg.loop(ceil_div(half, lanes)):
                mask = reg.update_mask(half - step * lanes, src.dtype)
                pair = reg.load_pair(src, 2 * step * lanes)
                for dst, value in zip((dst0, dst1), pair, strict=True):
                    reg.store_align(dst, value, start + step * lanes, mask=mask)

    if half:
        vf_call(function)


def _half_of(name: str, count: Any, *tensors: LocalTensor) -> int:
    """Return half the count, or 0 if the chip lacks the call."""
    require_local(name, *tensors)
    core, dtype, lanes = current(), tensors[0].dtype, lane_count(count)
    if any(each.dtype is not dtype for each in tensors):
        raise Error(f"{name} needs four tensors of one type. Cast first.")
    if not check_type(core, name, dtype):
        return 0
    if lanes * dtype.itemsize % (2 * BLOCK_BYTES):
        raise Error(
            f"the model has {name} only on a multiple of {2 * BLOCK_BYTES} bytes. Pad them."
        )
    core.session.assumed.add(f"the sequence of {name}")
    return lanes // 2
