"""The library's sum and mean of each row of a matrix."""

from __future__ import annotations

from dataclasses import dataclass

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.dtypes import DataType
from ...isa.reductions import repeat_sums
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..lanewise.arithmetic import cast, muls
from ..lanewise.support import require_supported
from ..reductions.steps import issue, results
from ..tensors import LocalTensor
from .issuing import restore_mask
from .reducing import Scratch, begin_reduction

_SCRATCH_ROW = 32
"""In one loop over all rows, the partial sums of each take a multiple of so many elements."""


@dataclass(slots=True)
class SumParams:
    """`outter` rows, which start `inner` elements apart. The first `n` of each count."""

    outter: int = 1
    inner: int = 0
    n: int = 0


MeanParams = SumParams


def sum(
    dst: LocalTensor,
    src: LocalTensor,
    sum_params: SumParams,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Write the sum of each row."""
    core, scratch = current(), Scratch("sum", temp_buffer)
    if shape := _checked(core, "sum", dst, src, sum_params):
        _sum_rows(core, dst, src, shape, scratch)
        restore_mask()


def mean(
    dst: LocalTensor,
    src: LocalTensor,
    mean_params: MeanParams,
    temp_buffer: LocalTensor | None = None,
    acc_type: DataType | None = None,
) -> None:
    """Write the mean of each row. An `acc_type` of float32 sums float16 without overflow."""
    core, scratch = current(), Scratch("mean", temp_buffer)
    shape = _checked(core, "mean", dst, src, mean_params)
    if acc_type not in (None, src.dtype, dtypes.float32):
        raise Error(f"mean cannot sum {src.dtype} in {acc_type}. Leave out acc_type.")
    if not shape:
        return
    if acc_type in (None, src.dtype):
        _sum_rows(core, dst, src, shape, scratch)
        core.vector_barrier()
        muls(dst, dst, 1 / shape.n, shape.outter)
    else:
        _widened_means(core, dst, src, shape, scratch)
    restore_mask()


def _checked(
    core: Core, call: str, dst: LocalTensor, src: LocalTensor, params: SumParams
) -> SumParams | None:
    """Return the shape in plain numbers, unless there is nothing that the chip can compute."""
    shape = SumParams(as_index(params.outter), as_index(params.inner), as_index(params.n))
    if shape.outter < 0 or not 1 <= shape.n <= shape.inner:
        raise Error(f"{call} cannot take {shape}. Give n from 1 to inner.")
    if not begin_reduction(core, call, dst, shape.outter, src, shape.outter * shape.inner):
        return None
    require_supported(core, repeat_sums(1), src.dtype, src.dtype)
    if shape.outter > 1 and shape.inner * src.dtype.itemsize % BLOCK_BYTES:
        core.report(
            "misaligned",
            f"the rows of {call} start {shape.inner} elements apart, which is not whole blocks.",
            f"round inner up to a multiple of {BLOCK_BYTES // src.dtype.itemsize}.",
        )
    return shape if shape.outter else None


def _sum_rows(
    core: Core, dst: LocalTensor, src: LocalTensor, shape: SumParams, scratch: Scratch
) -> None:
    full = REPEAT_BYTES // src.dtype.itemsize
    if core.chip.holds("library_reduces_in_registers"):
        _sum_all_rows(core, dst, src, shape, scratch)
        return
    partial = scratch.take(src.dtype, ceil_div(shape.n, full)) if shape.n > full else dst
    for row in range(shape.outter):
        _sum_row(core, dst[row:], src[row * shape.inner :], shape.n, partial)
        if shape.n > full:
            core.vector_barrier()


def _sum_row(
    core: Core, dst: LocalTensor, src: LocalTensor, count: int, partial: LocalTensor
) -> None:
    itemsize = src.dtype.itemsize
    full = REPEAT_BYTES // itemsize
    while (repeats := ceil_div(count, full)) > 1:
        target = partial.checked(results(partial, 0, repeats))
        issue(core, repeat_sums(full), target, src.first(count), repeats)
        core.vector_barrier()
        src, count = partial, repeats
    issue(core, repeat_sums(full), dst.first(1, itemsize), src.first(count), 1)


def _sum_all_rows(
    core: Core, dst: LocalTensor, src: LocalTensor, shape: SumParams, scratch: Scratch
) -> None:
    rows, count, dtype = shape.outter, shape.n, src.dtype
    full, pipe = REPEAT_BYTES // dtype.itemsize, core.pipe_of["vector"]
    pitch = round_up(ceil_div(shape.inner, full), _SCRATCH_ROW)
    partial = scratch.take(dtype, rows * pitch) if count > full else dst

    def matrix(tensor: LocalTensor, width: int, pitch: int) -> Region:
        axes = ((rows, pitch * dtype.itemsize),)
        region = Region(tensor.buffer, dtype, tensor.address, width * dtype.itemsize, axes)
        return tensor.checked(region)

    reads = (matrix(src, count, shape.inner),)
    while True:
        count = ceil_div(count, full)
        writes = (matrix(partial, count, pitch) if count > 1 else dst.first(rows),)
        core.issue(pipe, repeat_sums(full, rows), writes, reads, reads, rows * count * full)
        if count == 1:
            return
        core.vector_barrier()
        reads = writes


def _widened_means(
    core: Core, dst: LocalTensor, src: LocalTensor, shape: SumParams, scratch: Scratch
) -> None:
    repeats = ceil_div(shape.n * dtypes.float32.itemsize, REPEAT_BYTES)
    wide = scratch.take(dtypes.float32, shape.inner + repeats)
    total, narrow = wide[shape.inner :], wide.reinterpret_cast(src.dtype)
    for row in range(shape.outter):
        cast(wide, src[row * shape.inner :], RoundMode.CAST_NONE, shape.n)
        core.vector_barrier()
        _sum_row(core, total, wide, shape.n, total)
        core.vector_barrier()
        muls(total, total, 1 / shape.n, 1)
        core.vector_barrier()
        cast(narrow, total, RoundMode.CAST_NONE, 1)
        core.vector_barrier()
        _sum_row(core, dst[row:], narrow, 1, narrow)  # only a reduction writes off a block's start
