"""RMS normalisation of long rows on a chip without registers, one row at a time.

The sequence, and the length at which it takes over, are those of the vendor's RmsNorm
(hicann/ops-nn@e5c3fa9, norm/rms_norm/op_kernel/rms_norm.h). A row's scale goes through the scalar
unit, so the program cannot issue the next row's load until this row has been summed.
"""

from __future__ import annotations

from dataclasses import replace

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, round_up

from ..common.buffers import scratch
from ..common.flags import hand_over
from ..common.powers import floor_power_of_two
from ..common.wide import LANES, WIDE, widened
from .passes import Extent
from .row_tiling import RowPlan
from .rows import Stream, row_tiles

_LONGEST_MERGED_ROW = 2000
"""Rows of up to so many elements, padding included, share their tiles."""
_LONGEST_ROW = {2: 12288, 4: 10240}
"""By the bytes of an element. Longer rows are split."""


def launch(
    target: Target, x: TensorSpec, weight: TensorSpec, plan: RowPlan, eps: float
) -> Launch | None:
    """Return the launch, or None if the rows are too short for it or too long."""
    sizes = x.dtype.itemsize, weight.dtype.itemsize
    pitch = round_up(plan.columns, BLOCK_BYTES // min(sizes))
    scratches = 1 if x.dtype is weight.dtype is WIDE else 2
    needed = pitch * (plan.buffer_num * (2 * sizes[0] + sizes[1]) + scratches * WIDE.itemsize)
    if not plan.rows or needed > target.ub_bytes:
        return None
    if not _LONGEST_MERGED_ROW < pitch <= _LONGEST_ROW[x.dtype.itemsize]:
        return None
    plan = replace(plan, largest=Extent(1, plan.columns, pitch))
    return Launch(rms_norm_kernel, plan.blocks, [x], (plan, eps), tiling=plan.report)


@asc.jit(index_bits=64, emulate=True)
def rms_norm_kernel(
    x: asc.GlobalAddress, weight: asc.GlobalAddress, y: asc.GlobalAddress, plan: RowPlan, eps: float
) -> None:
    pipe, count = asc.TPipe(), plan.columns
    inputs = Stream(pipe, plan, x, asc.TPosition.VECIN, "x")
    weights = Stream(pipe, plan, weight, asc.TPosition.VECIN, "weight")
    outputs = Stream(pipe, plan, y, asc.TPosition.VECOUT, "y")
    terms = wide = scratch(pipe, "terms", WIDE, plan.largest.size)
    if not x.dtype is weight.dtype is WIDE:
        wide = scratch(pipe, "wide", WIDE, plan.largest.size)

    with weights.reading(0, plan.largest) as factors:
        for offset, extent in row_tiles(plan):
            with inputs.reading(offset, extent) as row:
                if x.dtype is WIDE:
                    _normalise(terms, row, count, eps)
                else:
                    widened(row, wide, count)
            if x.dtype is not WIDE:  # its buffer is free for the next row by now
                _normalise(terms, wide, count, eps)
            with outputs.writing(offset, extent) as result:
                wide_factors = widened(factors, wide, count)
                asc.mul(result if y.dtype is WIDE else terms, terms, wide_factors, count)
                if y.dtype is not WIDE:
                    asc.cast(result, terms, asc.RoundMode.CAST_RINT, count)


def _normalise(dst: asc.LocalTensor, row: asc.LocalTensor, count: int, eps: float) -> None:
    """Divide a row by its root mean square. The squares are summed by halves, in `dst`."""
    asc.mul(dst, row, row, count)
    width = floor_power_of_two(count)
    if count > width:
        asc.add(dst, dst, dst[width:], count - width)
    while width > LANES:
        width //= 2
        asc.add(dst, dst, dst[width:], width)
    asc.whole_reduce_sum(dst, dst, LANES, 1, 1, 1, 0)
    hand_over(asc.HardEvent.V_S)
    scale = 1 / (dst.get_value(0) * (1 / count) + eps) ** 0.5
    hand_over(asc.HardEvent.S_V)
    asc.muls(dst, row, scale, count)
