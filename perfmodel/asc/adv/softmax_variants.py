"""What is built from the steps of a softmax: its logarithm, its gradient, and its running form."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import float32
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ..core import current
from ..lanewise import arithmetic as vector
from ..lanewise.support import require_local
from ..tensors import LocalTensor
from .issuing import WIDE_BLOCK, WIDE_LANES, barrier, restore_mask, then_barrier
from .method import accepts, in_registers, scratch_for
from .softmax_rows import MOST_ROWS, Rows, by_rows, folded, rows_of, softmax

_FOLDING = WIDE_BLOCK + WIDE_LANES
"""The elements of scratch that folding one row takes."""


def log_softmax(
    dst: LocalTensor,
    sum: LocalTensor | None,
    max: LocalTensor | None,
    src: LocalTensor,
    temp_buffer: Any = None,
    *,
    shape_info: Sequence[int] | None = None,
) -> None:
    """The logarithm of `softmax`, which the vendor takes to base 10."""
    if rows := _checked("log_softmax", shape_info, src, dst):
        softmax(dst, sum, max, src, None, temp_buffer, shape_info=shape_info)
        vector.ln(dst, dst, rows.height * rows.pitch)
        barrier()
        vector.muls(dst, dst, 1 / math.log(10), rows.height * rows.pitch)
        barrier()


def softmax_grad(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    temp_buffer: Any = None,
    is_front: bool = False,
    *,
    shape_info: Sequence[int] | None = None,
) -> None:
    """``(grad - sum(grad * src)) * src`` by rows. With `is_front`, a block of each sum instead."""
    if not (rows := _checked("softmax_grad", shape_info, src, grad, dst)):
        return
    operands = [(each, rows.height * rows.pitch) for each in (grad, src)]
    for first, part, tmp in _passes("softmax_grad", rows, rows.pitch, temp_buffer, operands):
        start, size = first * rows.pitch, part.height * rows.pitch
        vector.mul(tmp, grad[start:], src[start:], size)
        barrier()
        sums = folded(
            vector.add, tmp, dst[first * WIDE_BLOCK :] if is_front else None, tmp[size:], part
        )
        if not is_front:
            by_rows(vector.sub, tmp, grad[start:], sums, part)
            vector.mul(dst[start:], tmp, src[start:], size)
        barrier()
    restore_mask()


def softmax_flash_v2(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor,
    in_sum: LocalTensor,
    in_max: LocalTensor,
    temp_buffer: Any = None,
    is_update: bool = False,
    *,
    shape_info: Sequence[int] | None = None,
) -> None:
    """Write ``exp(src - max)``, with a block of each row's maximum and sum.

    With `is_update` those go on from `in_max` and `in_sum`, and `exp_max` gets
    ``exp(in_max - max)``, by which earlier results must be scaled.
    """
    if not (rows := _checked("softmax_flash_v2", shape_info, src, dst, sum, max)):
        return
    operands = [(each, rows.height * rows.pitch) for each in (dst, src)]
    for first, part, tmp in _passes("softmax_flash_v2", rows, 0, temp_buffer, operands):
        at, blocks = first * WIDE_BLOCK, part.height * WIDE_BLOCK
        result, given = dst[first * rows.pitch :], src[first * rows.pitch :]
        largest = folded(vector.maximum, given, None if is_update else max[at:], tmp, part)
        if is_update:
            then_barrier(vector.maximum, largest, largest, in_max[at:], blocks)
            then_barrier(vector.sub, exp_max[at:], in_max[at:], largest, blocks)
            then_barrier(vector.exp, exp_max[at:], exp_max[at:], blocks)
            then_barrier(vector.adds, max[at:], largest, 0, blocks)
        by_rows(vector.sub, result, given, largest, part)
        then_barrier(vector.exp, result, result, part.height * rows.pitch)
        total = folded(vector.add, result, None if is_update else sum[at:], tmp, part)
        if is_update:
            then_barrier(vector.mul, sum[at:], exp_max[at:], in_sum[at:], blocks)
            vector.add(sum[at:], sum[at:], total, blocks)
        barrier()
    restore_mask()


def adjust_softmax_res(
    result: LocalTensor, max: LocalTensor, bits: int, to: Any, shape_info: Sequence[int]
) -> bool:
    """Fill with `to` each row whose maximum has these `bits`. Return whether there was one."""
    require_local("adv.adjust_softmax_res", result, max)
    height, pitch, _, _ = map(as_index, shape_info)
    patterns = max.reinterpret_cast(dtypes.as_dtype(f"uint{max.dtype.bits}"))
    step, sought = BLOCK_BYTES // max.dtype.itemsize, bits % (1 << max.dtype.bits)
    has_changed = False
    for row in range(height):
        if patterns.get_value(row * step) == sought:
            vector.duplicate(result[row * pitch :], to, pitch)
            has_changed = True
    restore_mask()
    return has_changed


def _checked(name: str, shape_info: Sequence[int] | None, *tensors: LocalTensor) -> Rows | None:
    """Return the rows of the first tensor, unless the chip cannot take them."""
    core = current()
    if not accepts(core, "softmax", *tensors):
        return None
    if in_registers(core) or tensors[0].dtype is not float32:
        raise Error(f"the model has adv.{name} only in float32, and not in the 950's registers.")
    rows = rows_of(tensors[0], shape_info)
    if rows.pitch % WIDE_BLOCK:
        core.report(
            "illegal",
            f"adv.{name} is given rows of {rows.pitch} float32, which are no whole blocks.",
            f"pad them to a multiple of {BLOCK_BYTES} bytes, and give the original shape too.",
        )
        return None
    core.session.assumed.add(f"the sequence of adv.{name}")
    return rows


def _passes(
    name: str, rows: Rows, extra: int, temp_buffer: Any, operands: list[tuple[LocalTensor, int]]
) -> Iterator[tuple[int, Rows, LocalTensor]]:
    """Yield each pass's first row, its rows, and the scratch, with `extra` elements for a row."""
    row_bytes = (extra + _FOLDING) * float32.itemsize
    tmp = scratch_for(current(), name, temp_buffer, row_bytes, operands).reinterpret_cast(float32)
    span = min(tmp.get_length() // row_bytes, MOST_ROWS)
    for first in range(0, rows.height, span):
        yield first, rows._replace(height=min(span, rows.height - first)), tmp
