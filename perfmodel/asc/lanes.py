"""Which lanes a vector call covers: a count, or a mask over repeats, and the mask state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import ceil_div
from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import Array, DataType
from ..isa.regions import BLOCK_BYTES, MOST_REPEATS, REPEAT_BYTES, Region
from ..record.scalars import as_index
from .core import Core, current
from .enums import MaskMode
from .tensors import LocalTensor

Mask = int | Sequence[int] | None
"""The first so many lanes of each repeat, or a bitmap as its low and high 64 bits."""


class Repeats(NamedTuple):
    """`times` repeats from number `first` on, each over its first `lanes` or those listed."""

    first: int
    times: int
    lanes: int | Array

    @property
    def width(self) -> int:
        return self.lanes if isinstance(self.lanes, int) else len(self.lanes)

    def region(self, tensor: LocalTensor, block_stride: int, repeat_stride: int) -> Region:
        """Return what these repeats touch of an operand with the given strides, in blocks."""
        dtype, lanes = tensor.dtype, self.lanes
        block_stride = as_index(block_stride) * BLOCK_BYTES
        repeat_stride = as_index(repeat_stride) * BLOCK_BYTES
        per_block = BLOCK_BYTES // dtype.itemsize
        place = tensor.buffer, dtype, tensor.address + self.first * repeat_stride
        repeats = (self.times, repeat_stride)
        if isinstance(lanes, int) and (block_stride == BLOCK_BYTES or lanes <= per_block):
            region = Region(*place, lanes * dtype.itemsize, (repeats,))
        elif isinstance(lanes, int) and lanes % per_block == 0:
            region = Region(*place, BLOCK_BYTES, (repeats, (lanes // per_block, block_stride)))
        else:
            block, lane = np.divmod(
                np.arange(lanes) if isinstance(lanes, int) else lanes, per_block
            )
            offsets = block * block_stride + lane * dtype.itemsize
            scatter = np.arange(self.times)[:, None] * repeat_stride + offsets
            region = Region(*place, dtype.itemsize, (), scatter)
        return tensor.checked(region)


def repeats_of(
    core: Core, mask: Mask, repeat_times: Any, is_set_mask: bool, itemsize: int
) -> Iterator[Repeats]:
    """Resolve a call's mask. In counter mode a ragged last repeat comes separately."""
    full = REPEAT_BYTES // itemsize
    if is_set_mask:
        if not isinstance(mask, int) and isinstance(mask, Sequence):  # the quick test first
            core.modes.mask = as_index(mask[0]), as_index(mask[1]) if len(mask) > 1 else 0
        else:
            core.modes.mask = as_index(mask)
    state = core.modes.mask
    if core.modes.counts_lanes:
        total = state[0] if isinstance(state, tuple) else state or 0
        if total >= full:
            yield Repeats(0, total // full, full)
        if total % full:
            yield Repeats(total // full, 1, total % full)
        return
    count = as_index(repeat_times)
    if not 0 <= count <= MOST_REPEATS:
        raise Error(
            f"a call runs 0 to {MOST_REPEATS} repeats, not {count}. Split it, or give a count."
        )
    lanes: int | Array = full if state is None else 0
    if isinstance(state, tuple):
        bitmap = (state[0] % 2**64) | (state[1] % 2**64) << 64
        listed = [lane for lane in range(full) if bitmap >> lane & 1]
        lanes = len(listed) if listed == list(range(len(listed))) else np.array(listed)
    elif state is not None:
        if not 0 <= state <= full:
            raise Error(
                f"a repeat of {itemsize}-byte elements has {full} lanes, so it cannot take mask "
                f"{state}. Use more repeats, or give a count."
            )
        lanes = state
    repeats = Repeats(0, count, lanes)
    if count and repeats.width:
        yield repeats


def mask_bits(tensor: LocalTensor, count: int, first_byte: int = 0) -> Region:
    """Return the region of `count` comparison results, one bit each."""
    address = tensor.address + first_byte
    return tensor.checked(Region(tensor.buffer, dtypes.bit, address, ceil_div(count, 8)))


def lane_count(count: Any) -> int:
    """Return the count of a vector call as a plain int, refusing what cannot be one."""
    if count is None:
        raise Error("a vector call needs a count, or a mask with repeat_times and repeat_params.")
    lanes = count if type(count) is int else as_index(count)
    if lanes < 0:
        raise Error(f"a vector call cannot cover {lanes} elements. Clamp the count at 0.")
    return lanes


def set_mask_count() -> None:
    """Read masks as a total number of elements from now on."""
    current().modes.counts_lanes = True


def set_mask_norm() -> None:
    """Read masks as the lanes of each repeat from now on."""
    current().modes.counts_lanes = False


def reset_mask() -> None:
    """Enable every lane."""
    current().modes.mask = None


def set_vector_mask(
    *values: Any,
    length: int | None = None,
    mask_high: int = 0,
    mask_low: int | None = None,
    dtype: DataType | None = None,
    mode: MaskMode = MaskMode.NORMAL,
) -> None:
    """Set the mask of calls with ``is_set_mask=False``: a length, or high and low bits."""
    numbers = [each for each in values if not isinstance(each, DataType | MaskMode)]
    if len(numbers) == 2:
        mask_high, mask_low = numbers
    elif numbers:
        length = numbers[0]
    core = current()
    core.count_call()
    core.modes.mask = (
        as_index(length) if mask_low is None else (as_index(mask_low), as_index(mask_high))
    )
