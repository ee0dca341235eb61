"""Dividing each row by its root mean square."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...arithmetic import ceil_div
from ...errors import Error
from ...isa.casts import RoundMode
from ...isa.dtypes import float16, float32, int32
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, MOST_REPEATS
from ...record.scalars import as_index
from .. import reg
from ..core import current
from ..enums import HardEvent, MaskMode
from ..lanewise import arithmetic as vector
from ..lanewise.lanes import set_mask_count, set_vector_mask
from ..params import BinaryRepeatParams
from ..reductions import calls as reduce
from ..registers.fusion import vf_call
from ..structs import Field, Struct
from ..tensors import LocalTensor
from .issuing import (
    WIDE_BLOCK,
    WIDE_LANES,
    barrier,
    load_widened,
    restore_mask,
    store_narrowed,
    then_barrier,
)
from .method import accepts, in_registers, number, rounded, scratch_for


class RmsNormTiling(Struct):
    """Rows of `h_length`, taken `main_bs_length` at a time `loop_round` times, and then a tail."""

    b_length = Field(dtype=int32, default=0)
    s_length = Field(dtype=int32, default=0)
    h_length = Field(dtype=int32, default=0)
    original_h_length = Field(dtype=int32, default=0)
    reciprocal_of_h_length = Field(dtype=float32, default=0.0)
    main_bsh_length = Field(dtype=int32, default=0)
    main_bs_length = Field(dtype=int32, default=0)
    main_bs_length_align = Field(dtype=int32, default=0)
    loop_round = Field(dtype=int32, default=0)
    input_tail_pos = Field(dtype=int32, default=0)
    tail_bsh_length = Field(dtype=int32, default=0)
    tail_bs_length = Field(dtype=int32, default=0)


class _Job(NamedTuple):
    dst: LocalTensor
    src: LocalTensor
    gamma: LocalTensor
    pitch: int
    width: int
    reciprocal: Any
    epsilon: Any


class _Pass(NamedTuple):
    start: int
    rows: int


def rmsnorm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: Any,
    tiling: Any,
    temp_buffer: Any = None,
    basic_block: bool = False,
) -> None:
    """Write ``src / sqrt(mean(src ** 2) + epsilon) * gamma`` for each row of an `RmsNormTiling`."""
    core = current()
    if not accepts(core, "rmsnorm", dst, src, gamma):
        return
    pitch, width, rows, size, tail = (
        as_index(getattr(tiling, f"{name}_length"))
        for name in ("h", "original_h", "main_bs", "main_bsh", "tail_bs")
    )
    if rows < 1 or not 0 < width <= pitch or pitch * src.dtype.itemsize % BLOCK_BYTES:
        raise Error(
            f"the tiling of adv.rmsnorm has {rows} rows of {width} at a time, that are {pitch} "
            f"apart. Fill in its lengths, with rows padded to a multiple of {BLOCK_BYTES} bytes."
        )
    passes = [_Pass(each * size, rows) for each in range(as_index(tiling.loop_round))]
    passes += [_Pass(as_index(tiling.input_tail_pos), tail)] * bool(tail)
    epsilon = rounded(number("rmsnorm", epsilon), src.dtype)
    job = _Job(dst, src, gamma, pitch, width, tiling.reciprocal_of_h_length, epsilon)
    fused, sums = in_registers(core), as_index(tiling.main_bs_length_align)
    copies = 0 if fused else 1 + (src.dtype is float16)
    least = (max(sums, rows) + copies * size) * float32.itemsize
    extent = max((start + count * pitch for start, count in passes), default=0)
    operands = [(dst, extent), (src, extent), (gamma, pitch)]
    tmp = scratch_for(core, "rmsnorm", temp_buffer, least, operands).reinterpret_cast(float32)
    if fused:
        vf_call(_in_registers, job, passes, tmp)
        return
    if basic_block:
        core.session.assumed.add("adv.rmsnorm with basic_block, which runs as it does without")
    for each in passes:
        _in_ub(job, each, tmp, tmp[sums:], tmp[sums + size :])


def _in_ub(
    job: _Job, part: _Pass, factors: LocalTensor, work: LocalTensor, wide: LocalTensor
) -> None:
    dst, src, gamma = job.dst[part.start :], job.src[part.start :], job.gamma
    rows, size, is_half = part.rows, part.rows * job.pitch, job.src.dtype is float16
    if is_half:
        then_barrier(vector.cast, wide, src, RoundMode.CAST_NONE, size)
        src = wide
    then_barrier(vector.mul, work, src, src, size)
    set_mask_count()
    for row in range(rows):
        squares, count = work[row * job.pitch :], job.width
        while count > WIDE_LANES:
            _sum_each_repeat(squares, squares, count)
            count = ceil_div(count, WIDE_LANES)
        _sum_each_repeat(factors[row:], squares, count)
    restore_mask()
    then_barrier(vector.muls, factors, factors, job.reciprocal, rows)
    then_barrier(vector.adds, factors, factors, job.epsilon, rows)
    then_barrier(vector.ln, factors, factors, rows)
    then_barrier(vector.muls, factors, factors, -0.5, rows)
    then_barrier(vector.exp, factors, factors, rows)
    current().flags.set_and_wait(HardEvent.V_S)
    for row in range(rows):
        start = row * job.pitch
        vector.muls(work[start:], src[start:], factors.get_value(row), job.pitch)
    barrier()
    if is_half:
        then_barrier(vector.cast, wide, gamma, RoundMode.CAST_NONE, job.pitch)
        _times_row(work, work, wide, rows, job.pitch)
        then_barrier(vector.cast, dst, work, RoundMode.CAST_NONE, size)
    else:
        _times_row(dst, work, gamma, rows, job.pitch)
    restore_mask()


def _sum_each_repeat(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    set_vector_mask(count, mode=MaskMode.COUNTER)
    reduce.whole_reduce_sum(dst, src, 0, 1, 1, 1, BLOCKS_PER_REPEAT, is_set_mask=False)
    barrier()


def _times_row(dst: LocalTensor, src: LocalTensor, row: LocalTensor, rows: int, pitch: int) -> None:
    """Go row by row or down the columns, whichever takes fewer instructions."""
    stride = pitch // WIDE_BLOCK
    if pitch // WIDE_LANES >= rows or max(stride, rows) > MOST_REPEATS:
        for start in range(0, rows * pitch, pitch):
            vector.mul(dst[start:], src[start:], row, pitch)
    else:
        strides = BinaryRepeatParams(1, 1, 1, stride, stride, 0)
        for at in range(0, pitch, WIDE_LANES):
            vector.mul(dst[at:], src[at:], row[at:], min(WIDE_LANES, pitch - at), rows, strides)
    barrier()


def _in_registers(job: _Job, passes: list[_Pass], sums: LocalTensor) -> None:
    steps = ceil_div(job.width, WIDE_LANES)
    for start, rows in passes:
        for row in reg.loop(rows):
            total = reg.duplicate(0, float32)
            for step in reg.loop(steps):
                mask = reg.update_mask(job.width - step * WIDE_LANES, float32)
                value = load_widened(job.src, start + row * job.pitch + step * WIDE_LANES)
                total = reg.add(total, reg.mul(value, value, mask=mask))
            reg.store_first(sums, reg.reduce_sum(total), row)
        reg.local_mem_bar()
        for row in reg.loop(rows):
            for step in reg.loop(steps):
                at = start + row * job.pitch + step * WIDE_LANES
                mask = reg.update_mask(job.width - step * WIDE_LANES, float32)
                # The library works a row's factor out again for each register of it.
                mean = reg.adds(
                    reg.muls(reg.load_broadcast(sums, row), job.reciprocal), job.epsilon
                )
                value = reg.mul(load_widened(job.src, at), reg.exp(reg.muls(reg.ln(mean), -0.5)))
                value = reg.mul(value, load_widened(job.gamma, step * WIDE_LANES))
                store_narrowed(job.dst, value, at, mask)
