"""Softmax along the last axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...arithmetic import ceil_div
from ...errors import Error
from ...isa.casts import RoundMode
from ...isa.dtypes import float16, float32, int32
from ...isa.reductions import ReduceOrder
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, MOST_REPEATS, REPEAT_BYTES
from ...record.scalars import as_index
from .. import reg
from ..core import current
from ..lanewise import arithmetic as vector
from ..lanewise.lanes import set_mask_count
from ..moves.spreading import brcb
from ..params import BinaryRepeatParams, BrcbRepeatParams, UnaryRepeatParams
from ..reductions import calls as reduce
from ..registers.fusion import vf_call
from ..structs import Field, Struct
from ..tensors import LocalTensor
from .issuing import WIDE_BLOCK, WIDE_LANES, barrier, load_widened, restore_mask, store_narrowed
from .method import accepts, in_registers, scratch_for

MOST_ROWS = MOST_REPEATS // BLOCKS_PER_REPEAT * BLOCKS_PER_REPEAT
_NARROW = 192
"""Shorter rows meet their maxima and sums a column of blocks at a time, longer ones by rows."""


class SoftmaxTiling(Struct):
    """The host's tiling. The call works out its own, from the scratch that it has."""

    src_m = Field(dtype=int32, default=0)
    src_k = Field(dtype=int32, default=0)
    src_size = Field(dtype=int32, default=0)
    out_max_m = Field(dtype=int32, default=0)
    out_max_k = Field(dtype=int32, default=0)
    out_max_size = Field(dtype=int32, default=0)
    split_m = Field(dtype=int32, default=0)
    split_k = Field(dtype=int32, default=0)
    split_size = Field(dtype=int32, default=0)
    reduce_m = Field(dtype=int32, default=0)
    reduce_k = Field(dtype=int32, default=0)
    reduce_size = Field(dtype=int32, default=0)
    range_m = Field(dtype=int32, default=0)
    tail_m = Field(dtype=int32, default=0)
    tail_split_size = Field(dtype=int32, default=0)
    tail_reduce_size = Field(dtype=int32, default=0)


class SoftmaxShapeInfo(NamedTuple):
    """The rows and columns as they lie in UB, and how many of each hold data."""

    src_m: int
    src_k: int
    ori_src_m: int
    ori_src_k: int


class Rows(NamedTuple):
    height: int
    pitch: int
    width: int


def softmax(
    dst: LocalTensor,
    sum: LocalTensor | None,
    max: LocalTensor | None,
    src: LocalTensor,
    tiling: SoftmaxTiling | None = None,
    temp_buffer: Any = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    *,
    shape_info: Sequence[int] | None = None,
) -> None:
    """Normalise each row of `src`, whose shape is `shape_info` or else its own.

    `sum` and `max`, unless None, get a block for each row that is filled with that row's.
    """
    core = current()
    statistics = [each for each in (sum, max) if each is not None]
    if not accepts(core, "softmax", dst, src) or (
        statistics and not accepts(core, "softmax", *statistics)
    ):
        return
    if data_format_nz:
        raise Error("the model has adv.softmax on rows only, not in the NZ format.")
    rows = rows_of(src, shape_info)
    if rows.pitch * src.dtype.itemsize % BLOCK_BYTES:
        core.report(
            "illegal",
            f"adv.softmax is given rows of {rows.pitch} {src.dtype}, which are no whole blocks.",
            f"pad them to a multiple of {BLOCK_BYTES} bytes, and give the original shape too.",
        )
        return
    core.session.assumed.add("the sequence of adv.softmax")
    fused = in_registers(core)
    wide = rows.pitch if fused or src.dtype is float16 else 0
    row_bytes = (wide + WIDE_BLOCK + (0 if fused else WIDE_LANES)) * float32.itemsize
    # A single row's totals are too short for the two repeats that float16 results are cast from.
    spare = REPEAT_BYTES if not fused and statistics and statistics[0].dtype is float16 else 0
    operands = [(each, rows.height * rows.pitch) for each in (dst, src)]
    tmp = scratch_for(core, "softmax", temp_buffer, row_bytes + spare, operands)
    tmp = tmp.reinterpret_cast(float32)
    span = min((tmp.get_length() - spare) // row_bytes, rows.height if fused else MOST_ROWS)
    for first in range(0, rows.height, span):
        part = rows._replace(height=min(span, rows.height - first))
        sums, maxima = (x and x[first * BLOCK_BYTES // x.dtype.itemsize :] for x in (sum, max))
        arguments = dst[first * rows.pitch :], sums, maxima, src[first * rows.pitch :], tmp, part
        if fused:
            vf_call(_in_registers, *arguments)
        else:
            _in_ub(*arguments)


def rows_of(src: LocalTensor, given: Sequence[int] | None) -> Rows:
    if given is not None:
        _, pitch, height, width = map(as_index, given)
    elif (shape := src.get_shape_info()).dims:
        *leading, width = shape.original_dims
        height, pitch = math.prod(leading), shape.dims[-1]
    else:
        raise Error("adv.softmax needs a shape. Call src.set_shape_info, or give shape_info.")
    if height < 1 or not 0 < width <= pitch:
        raise Error(f"adv.softmax cannot take {height} rows of {width}, that are {pitch} apart.")
    return Rows(height, pitch, width)


def _in_ub(
    dst: LocalTensor,
    sums: LocalTensor | None,
    maxima: LocalTensor | None,
    src: LocalTensor,
    tmp: LocalTensor,
    rows: Rows,
) -> None:
    size, work = rows.height * rows.pitch, dst
    if src.dtype is float16:
        work, tmp = tmp, tmp[size:]
        vector.cast(work, src, RoundMode.CAST_NONE, size)
        barrier()
        src = work
    by_rows(vector.sub, work, src, folded(vector.maximum, src, maxima, tmp, rows), rows)
    vector.exp(work, work, size)
    barrier()
    by_rows(vector.div, work, work, folded(vector.add, work, sums, tmp, rows), rows)
    if work is not dst:
        vector.cast(dst, work, RoundMode.CAST_ROUND, size)
    restore_mask()


def folded(
    combine: Callable[..., None],
    src: LocalTensor,
    kept: LocalTensor | None,
    tmp: LocalTensor,
    rows: Rows,
) -> LocalTensor:
    """Return a block of each row's maximum or sum, and copy those to `kept`."""
    height, lanes = rows.height, min(rows.width, WIDE_LANES)
    # Once the rows are reduced their totals are free, and brcb fills eight rows at a time there.
    results = tmp
    totals: LocalTensor = tmp[WIDE_BLOCK * height :]
    restore_mask()
    _fold_to_a_repeat(combine, totals, src, rows)
    if combine is vector.add:
        reduce.whole_reduce_sum(results, totals, lanes, height, 1, 1, BLOCKS_PER_REPEAT)
    else:
        order = ReduceOrder.ORDER_ONLY_VALUE
        reduce.whole_reduce_max(results, totals, lanes, height, 1, 1, BLOCKS_PER_REPEAT, order)
    barrier()
    repeats = ceil_div(height, BLOCKS_PER_REPEAT)
    if kept is not None and kept.dtype is float16:
        for start in (0, WIDE_BLOCK):  # a block of float16 is cast from two
            brcb(totals[start:], results, repeats, BrcbRepeatParams(2, 2 * BLOCKS_PER_REPEAT))
        barrier()
        vector.cast(kept, totals, RoundMode.CAST_ROUND, 2 * WIDE_BLOCK * height)
        barrier()
    brcb(totals, results, repeats, BrcbRepeatParams(1, BLOCKS_PER_REPEAT))
    barrier()
    if kept is not None and kept.dtype is float32:
        vector.adds(kept, totals, 0, WIDE_BLOCK * height)
    return totals


def _fold_to_a_repeat(
    combine: Callable[..., None], totals: LocalTensor, src: LocalTensor, rows: Rows
) -> None:
    """Repeats go down the rows or along one, whichever takes fewer instructions."""
    height, pitch, width = rows
    stride, (whole, tail) = pitch // WIDE_BLOCK, divmod(width, WIDE_LANES)
    # An instruction reaches across rows only if their distance fits in a stride.
    together, stride = (height, stride) if stride <= MOST_REPEATS else (1, 0)
    down = BinaryRepeatParams(1, 1, 1, BLOCKS_PER_REPEAT, stride, BLOCKS_PER_REPEAT)
    along = BinaryRepeatParams(1, 1, 1, 0, BLOCKS_PER_REPEAT, 0)
    for first in range(0, height, together):
        total, row = totals[first * WIDE_LANES :], src[first * pitch :]
        strides = UnaryRepeatParams(1, 1, BLOCKS_PER_REPEAT, stride)
        vector.adds(total, row, 0, min(width, WIDE_LANES), together, strides)
        barrier()
        if together >= whole:
            for chunk in range(1, whole):
                combine(total, row[chunk * WIDE_LANES :], total, WIDE_LANES, together, down)
                barrier()
        else:
            for each in range(together):
                own = total[each * WIDE_LANES :]
                for chunk in range(1, whole, MOST_REPEATS):
                    repeats = min(MOST_REPEATS, whole - chunk)
                    combine(
                        own,
                        row[each * pitch + chunk * WIDE_LANES :],
                        own,
                        WIDE_LANES,
                        repeats,
                        along,
                    )
            barrier()
        if whole and tail:
            combine(total, row[whole * WIDE_LANES :], total, tail, together, down)
            barrier()


def by_rows(
    combine: Callable[..., None],
    dst: LocalTensor,
    src: LocalTensor,
    blocks: LocalTensor,
    rows: Rows,
) -> None:
    """Combine each row with its block of `blocks`."""
    height, pitch, _ = rows
    set_mask_count()
    if pitch < _NARROW:
        step = pitch // WIDE_BLOCK
        strides = BinaryRepeatParams(step, step, 1, pitch, pitch, BLOCKS_PER_REPEAT)
        for start in range(0, pitch, WIDE_BLOCK):
            combine(dst[start:], src[start:], blocks, height * WIDE_BLOCK, 1, strides)
    else:
        strides = BinaryRepeatParams(1, 1, 0, BLOCKS_PER_REPEAT, BLOCKS_PER_REPEAT, 0)
        for row in range(height):
            combine(
                dst[row * pitch :],
                src[row * pitch :],
                blocks[row * WIDE_BLOCK :],
                pitch,
                1,
                strides,
            )
    restore_mask()
    barrier()


def _in_registers(
    dst: LocalTensor,
    sums: LocalTensor | None,
    maxima: LocalTensor | None,
    src: LocalTensor,
    tmp: LocalTensor,
    rows: Rows,
) -> None:
    """Two loops over each row leave its exponentials in scratch, and a third divides them."""
    height, pitch, width = rows
    steps, divisors = ceil_div(width, WIDE_LANES), tmp[height * pitch :]
    for row in reg.loop(height):
        largest = reg.duplicate(-math.inf, float32)
        for step in reg.loop(steps):
            mask = reg.update_mask(width - step * WIDE_LANES, float32)
            value = load_widened(src, row * pitch + step * WIDE_LANES)
            largest = reg.max(largest, value, mask=mask, merge=largest)
        largest, total = reg.duplicate(reg.reduce_max(largest)), reg.duplicate(0, float32)
        for step in reg.loop(steps):
            at, mask = (
                row * pitch + step * WIDE_LANES,
                reg.update_mask(width - step * WIDE_LANES, float32),
            )
            value = reg.exp(reg.sub(load_widened(src, at), largest), mask=mask)
            reg.store_align(tmp, value, at, mask=mask)
            total = reg.add(total, value)
        total = reg.duplicate(reg.reduce_sum(total))
        for kept, value in ((maxima, largest), (sums, total), (divisors, total)):
            if kept is not None:
                block = BLOCK_BYTES // kept.dtype.itemsize
                store_narrowed(kept, value, row * block, reg.update_mask(block, float32))
    reg.local_mem_bar()
    for row in reg.loop(height):
        total = reg.load_broadcast(divisors, row * WIDE_BLOCK)
        for step in reg.loop(steps):
            at, mask = (
                row * pitch + step * WIDE_LANES,
                reg.update_mask(width - step * WIDE_LANES, float32),
            )
            store_narrowed(dst, reg.div(reg.load_align(tmp, at), total, mask=mask), at, mask)
