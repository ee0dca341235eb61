"""Which lanes a vector call covers: a count, or a mask over repeats, and the mask state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arithmetic import ceil_div
from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import Array, DataType
from ...isa.regions import BLOCK_BYTES, MOST_REPEATS, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..enums import MaskMode
from ..tensors import LocalTensor

Mask = int | Sequence[int] | None
"""The first so many lanes of each repeat, or a bitmap as its low and high 64 bits."""
HeldMask = int | tuple[int, int] | None
"""A mask as the core holds it. None enables every lane."""


class MaskState(NamedTuple):
    """The fields of `Modes` that a call may leave changed."""

    mask: HeldMask
    counts_lanes: bool


class Repeats(NamedTuple):
    """`times` repeats from number `first` on, each over its first `lanes` or those listed."""

    first: int
    times: int
    lanes: int | Array

    @property
    def width(self) -> int:
        return self.lanes if isinstance(self.lanes, int) else len(self.lanes)

    @property
    def end(self) -> int:
        """One more than the last lane."""
        return self.lanes if isinstance(self.lanes, int) else int(self.lanes[-1]) + 1

    def blocks(self, per_block: int) -> tuple[int, ...]:
        """Return the blocks of a repeat that hold its lanes."""
        if isinstance(self.lanes, int):
            return tuple(range(ceil_div(self.lanes, per_block)))
        return tuple(np.unique(self.lanes // per_block).tolist())

    def region(
        self, tensor: LocalTensor, block_stride: int, repeat_stride: int, half: int | None = None
    ) -> Region:
        """Return what these repeats touch of an operand with the given strides, in blocks.

        With `half`, the lanes fill only the first (0) or the second (1) half of each block.
        """
        dtype, lanes = tensor.dtype, self.lanes
        if dtype is dtypes.int4b_t:
            lanes = lanes // 2 if isinstance(lanes, int) else lanes[::2] // 2
        block_stride = as_index(block_stride) * BLOCK_BYTES
        repeat_stride = as_index(repeat_stride) * BLOCK_BYTES
        filled = BLOCK_BYTES if half is None else BLOCK_BYTES // 2
        per_block = filled // dtype.itemsize
        address = tensor.address + self.first * repeat_stride + (half or 0) * filled
        place, repeats = (tensor.buffer, dtype, address), (self.times, repeat_stride)
        if isinstance(lanes, int) and (block_stride == filled or lanes <= per_block):
            region = Region(*place, lanes * dtype.itemsize, (repeats,))
        elif isinstance(lanes, int) and lanes % per_block == 0:
            region = Region(*place, filled, (repeats, (lanes // per_block, block_stride)))
        else:
            block, lane = np.divmod(
                np.arange(lanes) if isinstance(lanes, int) else lanes, per_block
            )
            offsets = block * block_stride + lane * dtype.itemsize
            scatter = np.arange(self.times)[:, None] * repeat_stride + offsets
            region = Region(*place, dtype.itemsize, (), scatter)
        return tensor.checked(region)


def as_mask(mask: Mask) -> HeldMask:
    if not isinstance(mask, int) and isinstance(mask, Sequence):  # the quick test first
        if not mask:
            raise Error(
                "a bitmap mask is a list of its low and its high 64 bits, not an empty one."
            )
        return as_index(mask[0]), as_index(mask[1]) if len(mask) > 1 else 0
    return as_index(mask)


def mask_left_by_count(core: Core) -> MaskState | None:
    """Return what a call by count leaves set, or None if it leaves the mask alone."""
    return MaskState(None, False) if core.chip.holds("count_resets_mask") else None


def mask_left_by_repeats(core: Core, mask: HeldMask) -> MaskState | None:
    """The same for a call that is given `mask`."""
    counts_lanes = core.modes.counts_lanes
    is_bitmap = isinstance(mask, tuple) and not counts_lanes
    stays = is_bitmap or core.chip.holds("every_mask_stays_set")
    return MaskState(mask, counts_lanes) if stays else None


def leave_mask(core: Core, state: MaskState | None) -> None:
    if state:
        core.modes.mask, core.modes.counts_lanes = state


def repeats_of(
    core: Core, mask: Mask, repeat_times: Any, is_set_mask: bool, itemsize: int
) -> list[Repeats]:
    """Resolve a call's mask, and leave it set where a board does."""
    held = core.modes.mask
    if is_set_mask:
        held = as_mask(mask)
        leave_mask(core, mask_left_by_repeats(core, held))
    return repeats_under(core, held, repeat_times, REPEAT_BYTES // itemsize, is_given=is_set_mask)


def repeats_under(
    core: Core, mask: HeldMask, repeat_times: Any, full: int, *, is_given: bool
) -> list[Repeats]:
    """Return what a mask covers of repeats of `full` lanes. It `is_given` to the call, or held."""
    if core.modes.counts_lanes:
        if mask is None:
            core.report(
                "illegal",
                "the mask is to count elements, but no count is set: every bit of it is 1.",
                "call set_vector_mask after set_mask_count.",
            )
        return counted(mask[0] if isinstance(mask, tuple) else mask or 0, full)
    count = repeat_count(repeat_times)
    lanes: int | Array = full
    if isinstance(mask, tuple):
        bitmap = (mask[0] % 2**64) | (mask[1] % 2**64) << 64
        listed = [lane for lane in range(full) if bitmap >> lane & 1]
        lanes = len(listed) if listed == list(range(len(listed))) else np.array(listed)
    elif mask is not None:
        if mask < 0:
            raise Error(f"a repeat cannot take mask {mask}. Give 0 to {full} lanes, or a bitmap.")
        # A held mask may well have been set for a narrower type.
        if mask > full and is_given:
            core.report(
                "doubtful",
                f"a repeat of this type has {full} lanes, so mask {mask} covers only those.",
                "use more repeats, or give a count.",
            )
        lanes = min(mask, full)
    repeats = Repeats(0, count, lanes)
    return [repeats] if count and repeats.width else []


def counted(total: int, full: int) -> list[Repeats]:
    """Return `total` lanes as whole repeats, and then a ragged one."""
    whole, rest = divmod(lane_count(total), full)
    return [
        each
        for each in (Repeats(0, whole, full), Repeats(whole, 1, rest))
        if each.times and each.width
    ]


def repeat_count(repeat_times: Any) -> int:
    count = as_index(repeat_times)
    if not 0 <= count <= MOST_REPEATS:
        raise Error(
            f"a call runs 0 to {MOST_REPEATS} repeats, not {count}. Split it, or give a count."
        )
    return count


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
    if mask_low is not None:
        core.modes.mask = as_index(mask_low), as_index(mask_high)
    elif any(each is MaskMode.COUNTER for each in (mode, *values)):
        core.modes.mask = as_index(length), 0  # which normal mode reads as a bitmap
    else:
        core.modes.mask = as_index(length)
