"""`gather_mask`, which packs the lanes that a pattern chooses."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa import dtypes, rearranging
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise.lanes import Repeats, lane_count
from ..limits import check_range, check_type
from ..tensors import LocalTensor, is_local
from .issuing import as_count, check_apart, common_type, contents_when_read, held_in, issue_move


class GatherMaskMode(IntEnum):
    """Reserved by the vendor, and without effect."""

    DEFAULT = 0


@dataclass(slots=True)
class GatherMaskParams:
    """The repeats, and the strides in blocks of the source and of a pattern that is a tensor."""

    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = 0
    src1_repeat_stride: int = 0


def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: Any,
    reduce_mode: bool,
    mask: int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> Any:
    """Pack the elements that a pattern chooses at the start of `dst`, and return how many.

    The pattern is a tensor of bits, or a number: 1 and 2 keep the first or the second of each two
    elements, 3 to 6 one of each four, and 7 all. A repeat has 256 bytes or, with `reduce_mode`,
    `mask` elements.
    """
    core, dtype = current(), common_type("gather_mask", dst, src0)
    if not check_type(core, "gather_mask", dtype):
        return as_count(core, 0)
    width = REPEAT_BYTES // dtype.itemsize
    lanes = lane_count(mask) if reduce_mode else width
    times = held_in(core, "packing_repeats", params.repeat_times, "repeat_times of gather_mask")
    strides = (
        held_in(core, "short_move_stride", params.src0_block_stride, "src0_block_stride"),
        held_in(core, "move_stride", params.src0_repeat_stride, "src0_repeat_stride"),
    )
    kept: int | None = 0
    if not lanes:
        core.report(
            "illegal", "with reduce_mode, the mask of gather_mask cannot be 0.", "skip the call."
        )
    elif times:
        repeats = Repeats(0, times, lanes)
        source = repeats.region(src0, *strides)
        if is_local(src1_pattern):
            kept = _by_bits(
                core, dst, source, _bits(core, dst, src1_pattern, repeats, params), repeats
            )
        else:
            kept = _by_number(core, dst, source, as_index(src1_pattern), repeats)
    if core.chip.holds("gather_mask_sets_mask"):
        core.modes.counts_lanes, core.modes.mask = False, (as_index(mask), 0)
    core.tallies["gather_mask"] = None if kept is None else (kept,)
    return as_count(core, kept)


def _by_number(core: Core, dst: LocalTensor, source: Region, pattern: int, repeats: Repeats) -> int:
    remedy = "use 1 or 2 for every second element, 3 to 6 for every fourth, or 7 for all."
    if not check_range(core, "packing_pattern", pattern, "the pattern of gather_mask", remedy):
        return 0
    kept = repeats.times * len(range(repeats.width)[rearranging.PATTERNS[pattern]])
    operation = rearranging.pack_pattern(pattern, repeats.width)
    issue_move(core, operation, _target(core, dst, kept, source), (source,), _covered(dst, repeats))
    return kept


def _bits(
    core: Core, dst: LocalTensor, pattern: LocalTensor, repeats: Repeats, params: GatherMaskParams
) -> Region:
    wanted = f"uint{8 * dst.dtype.itemsize}"
    if pattern.dtype.name != wanted:
        core.report(
            "illegal",
            f"gather_mask on {dst.dtype} takes its pattern as {wanted}, not {pattern.dtype}.",
            f"pass pattern.reinterpret_cast(asc.{wanted}).",
        )
    stride = held_in(core, "short_move_stride", params.src1_repeat_stride, "src1_repeat_stride")
    run, axes = ceil_div(repeats.width, 8), ((repeats.times, stride * BLOCK_BYTES),)
    return pattern.checked(Region(pattern.buffer, dtypes.bit, pattern.address, run, axes))


def _by_bits(
    core: Core, dst: LocalTensor, source: Region, bits: Region, repeats: Repeats
) -> int | None:
    """Return how many are kept, or None if the run does not know the bits."""
    times, lanes, itemsize = repeats.times, repeats.width, dst.dtype.itemsize
    in_bytes = Region(bits.buffer, dtypes.uint8, bits.address, bits.run, bits.axes)
    known, kept = contents_when_read(core, in_bytes), None
    if known is None:
        target = dst.first(min(times * lanes, (dst.buffer.end - dst.address) // itemsize))
    else:
        unpacked = np.unpackbits(known.reshape(-1), bitorder="little")
        kept = int(rearranging.chosen_lanes(unpacked, times, lanes).sum())
        target = _target(core, dst, kept, source)
    operation = rearranging.pack_bits(times, lanes)
    issue_move(core, operation, target, (source, bits), _covered(dst, repeats))
    core.flags.set_and_wait(HardEvent.V_S)  # the count exists only once the instruction has run
    return kept


def _target(core: Core, dst: LocalTensor, kept: int, source: Region) -> Region:
    target = dst.first(kept)
    if target.low > source.low:  # from anywhere earlier, the writing never overtakes the reading
        check_apart(core, "gather_mask", target, source)
    return target


def _covered(dst: LocalTensor, repeats: Repeats) -> int:
    """Return the lanes that take time, which are those of every 256 bytes that are begun."""
    return repeats.times * round_up(repeats.width, REPEAT_BYTES // dst.dtype.itemsize)


def get_gather_mask_remain_count() -> Any:
    """Return how many elements the last `gather_mask` kept."""
    core = current()
    if "gather_mask" not in core.tallies:
        raise Error("get_gather_mask_remain_count has nothing to tell. Call gather_mask first.")
    if not core.chip.holds("keeps_packed_count"):
        core.report(
            "illegal",
            f"{core.chip.name} has no get_gather_mask_remain_count.",
            "use the number that gather_mask returns.",
        )
        return as_count(core, 0)
    tally = core.tallies["gather_mask"]
    return as_count(core, tally[0] if tally else None)
