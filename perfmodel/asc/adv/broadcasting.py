"""Stretching an axis of length 1."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.dtypes import Array
from ...isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ...isa.rearranging import EVERY_LANE
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, MOST_REPEATS, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise import arithmetic as vector
from ..moves.packing import GatherMaskParams, gather_mask
from ..moves.spreading import brcb
from ..params import BinaryRepeatParams, BrcbRepeatParams
from ..tensors import LocalTensor
from .issuing import barrier, restore_mask
from .method import accepts, in_registers, overlap, scratch_for

_WORDS = BLOCK_BYTES // dtypes.uint16.itemsize
Shape = tuple[int, ...]


def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: Sequence[int],
    src_shape: Sequence[int],
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
    *,
    axis: int | None = None,
) -> None:
    """Repeat `src` along its axes of length 1. Rows are not padded, in either tensor.

    `axis` is the one that stretches; the shapes imply it.
    """
    core = current()
    wanted, given = (tuple(map(as_index, each)) for each in (dst_shape, src_shape))
    fits = len(wanted) == len(given) and all(
        x in (1, y) for x, y in zip(given, wanted, strict=True)
    )
    if not fits or min(wanted, default=0) < 1:
        raise Error(
            f"adv.broadcast cannot stretch {list(given)} to {list(wanted)}. Give shapes of one "
            "rank, that differ only where the source has length 1."
        )
    size, source_size = math.prod(wanted), math.prod(given)
    if axis is not None and 1 < source_size < size and given[axis : axis + 1] != (1,):
        raise Error(f"axis {axis} of {list(given)} does not have length 1. Name the one that has.")
    if not accepts(core, "broadcast", dst, src):
        return
    if len(wanted) > core.chip.limits["broadcast_rank"].most:
        _report(core, f"is given {len(wanted)} axes", "merge axes, or stretch one at a time.")
        return
    if overlap(dst, size, src, source_size):
        _report(core, "writes to its source", "give the result a tensor of its own.")
    if in_registers(core):
        _in_registers(core, dst, src, wanted, given)
        return
    is_byte = dst.dtype.itemsize == 1
    block = BLOCK_BYTES // (2 if is_byte else dst.dtype.itemsize)
    if 1 < source_size < size and given[0] == 1 and wanted[1] % block:
        problem = f"repeats rows of {wanted[1]} elements, which are no whole blocks"
        _report(core, problem, f"pad the rows to a multiple of {block} elements.")
        return
    # Bytes are stretched as float16, so scratch first holds both tensors in that type.
    widened = [2 * round_up(each, _WORDS) * is_byte for each in (source_size, size)]
    least = sum(widened) + _least_scratch(wanted, given, block)
    operands = [(dst, size), (src, source_size)]
    tmp = scratch_for(core, "broadcast", temp_buffer, least, operands) if least else dst
    if is_byte:
        wide_src, wide_dst = (tmp[at:].reinterpret_cast(dtypes.float16) for at in (0, widened[0]))
        vector.cast(wide_src, src, RoundMode.CAST_NONE, source_size)
        barrier()
        _in_ub(core, wide_dst, wide_src, wanted, given, tmp[sum(widened) :])
        vector.cast(dst, wide_dst, RoundMode.CAST_NONE, size)
        barrier()
    else:
        _in_ub(core, dst, src, wanted, given, tmp)
    restore_mask()


def _report(core: Core, problem: str, remedy: str) -> None:
    core.report("illegal", f"adv.broadcast {problem}, which {core.chip.name} cannot do.", remedy)


def _least_scratch(wanted: Shape, given: Shape, block: int) -> int:
    """Return the bytes for one block of zeros, or for as many rows as a block has elements."""
    if math.prod(given) in (1, math.prod(wanted)):
        return 0
    if given[0] == 1:
        return BLOCK_BYTES
    return BLOCK_BYTES * (block + (round_up(wanted[1], block) if wanted[1] % block else 0))


def _in_ub(
    core: Core, dst: LocalTensor, src: LocalTensor, wanted: Shape, given: Shape, tmp: LocalTensor
) -> None:
    size, block = math.prod(wanted), BLOCK_BYTES // dst.dtype.itemsize
    if wanted == given:
        _copy(core, dst.first(size), src.first(size), size, 0)
    elif math.prod(given) == 1:
        core.flags.set_and_wait(HardEvent.V_S)
        value = src.get_value(0)
        core.flags.set_and_wait(HardEvent.S_V)
        vector.duplicate(dst, value, size)
    elif given[0] == 1:
        words = [each.reinterpret_cast(dtypes.uint16) for each in (dst, src, tmp)]
        _repeat_row(words[0], words[1], words[2], wanted[0], wanted[1] // block)
    else:
        rows, width = wanted
        span = tmp.get_length() // _least_scratch(wanted, given, block) * block
        for row in range(0, rows, span):
            part = dst[row * width :], src[row:], tmp.reinterpret_cast(dst.dtype)
            _fill_rows(core, *part, min(span, rows - row), width)
    barrier()


def _repeat_row(
    dst: LocalTensor, src: LocalTensor, zeros: LocalTensor, rows: int, blocks: int
) -> None:
    """Copy by an or with zeros. A repeat takes one block to eight rows, if the strides allow."""
    vector.duplicate(zeros, 0, _WORDS)
    barrier()
    restore_mask()
    if blocks < MOST_REPEATS:
        strides = BinaryRepeatParams(blocks, 0, 0, 1, 1, 0)
        for row in range(0, rows, BLOCKS_PER_REPEAT):
            mask = min(BLOCKS_PER_REPEAT, rows - row) * _WORDS
            vector.bitwise_or(dst[row * blocks * _WORDS :], src, zeros, mask, blocks, strides)
        return
    current().modes.counts_lanes = True
    strides = BinaryRepeatParams(1, 1, 0, BLOCKS_PER_REPEAT, BLOCKS_PER_REPEAT, 0)
    for row in range(rows):
        vector.bitwise_or(dst[row * blocks * _WORDS :], src, zeros, blocks * _WORDS, 1, strides)


def _fill_rows(
    core: Core, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, rows: int, width: int
) -> None:
    """Give each element a block, and copy that along its row. Ragged rows are then packed."""
    itemsize = dst.dtype.itemsize
    block = BLOCK_BYTES // itemsize
    most = (
        MOST_REPEATS if itemsize == 4 else MOST_REPEATS - 1
    ) * BLOCKS_PER_REPEAT  # stays on a block
    for row in range(0, rows, most):
        repeats = ceil_div(min(most, rows - row), BLOCKS_PER_REPEAT)
        brcb(tmp[row * block :], src[row:], repeats, BrcbRepeatParams(1, BLOCKS_PER_REPEAT))
    barrier()
    pitch = round_up(width, block)
    padded = dst if pitch == width else tmp[rows * block :]
    for row in range(0, rows, MOST_REPEATS):
        times, source = min(MOST_REPEATS, rows - row), tmp[row * block :]
        axes = ((times, BLOCK_BYTES), (pitch // block, 0))
        read = source.checked(Region(source.buffer, dst.dtype, source.address, BLOCK_BYTES, axes))
        repeats = times * ceil_div(pitch * itemsize, REPEAT_BYTES)
        _copy(core, padded[row * pitch :].first(times * pitch), read, times * pitch, repeats)
    barrier()
    if padded is not dst:
        gather_mask(dst, padded, EVERY_LANE, True, width, GatherMaskParams(1, rows, pitch // block))
        barrier()


def _copy(core: Core, target: Region, source: Region, count: int, repeats: int) -> None:
    operation = VECTOR_OPERATIONS["copy"]
    core.issue(core.pipe_of["vector"], operation, (target,), (source,), (source,), count, repeats)


def _in_registers(
    core: Core, dst: LocalTensor, src: LocalTensor, wanted: Shape, given: Shape
) -> None:
    """One loop that stores whole registers, which is what the library's many cases aim at."""
    core.session.assumed.add("the sequence of adv.broadcast")
    size, source = math.prod(wanted), src.first(math.prod(given))
    operation = _stretch(wanted, given)
    core.issue(core.pipe_of["vector"], operation, (dst.first(size),), (source,), (source,), size)


@functools.lru_cache(maxsize=1024)
def _stretch(wanted: Shape, given: Shape) -> Operation:
    def compute(values: Array) -> Array:
        return np.broadcast_to(values.reshape(given), wanted).reshape(-1)

    return Operation("broadcast", compute, costs_as="copy", flops=0, flow=Flow.MOVE)
