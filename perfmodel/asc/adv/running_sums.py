"""Cumulative sums."""

from __future__ import annotations

from typing import Any

from ...errors import Error
from ...isa.casts import RoundMode
from ...isa.dtypes import float32
from ...record.scalars import as_index
from ..core import current
from ..lanewise import arithmetic as vector
from ..tensors import LocalTensor
from .issuing import barrier, restore_mask
from .method import accepts, scratch_for


def cumsum(
    dst: LocalTensor,
    last_row: LocalTensor | None,
    src: LocalTensor,
    height: int,
    width: int,
    temp_buffer: Any = None,
    *,
    is_last_axis: bool = True,
) -> None:
    """Add to each row all those before it, in float32. `last_row`, unless None, gets the total."""
    core, height, width = current(), as_index(height), as_index(width)
    if is_last_axis:
        raise Error("the model has adv.cumsum along the first axis only. Transpose the data first.")
    if not accepts(core, "cumsum", dst, src) or not (size := height * width):
        return
    core.session.assumed.add("the sequence of adv.cumsum")
    sums, terms = dst, src
    if src.dtype is float32:
        vector.adds(dst, src, 0, width)
    else:
        operands = [(dst, size), (src, size)]
        scratch = scratch_for(core, "cumsum", temp_buffer, size * float32.itemsize, operands)
        sums = terms = scratch.reinterpret_cast(float32)
        vector.cast(sums, src, RoundMode.CAST_NONE, size)
    barrier()
    for start in range(width, size, width):
        vector.add(sums[start:], sums[start - width :], terms[start:], width)
        barrier()
    if sums is not dst:
        vector.cast(dst, sums, RoundMode.CAST_NONE, size)
        barrier()
    if last_row is not None:
        vector.adds(last_row, dst[size - width :], 0, width)
        barrier()
    restore_mask()
