"""Vector calls that fill blocks and lanes: `brcb` and `create_vec_index`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...arithmetic import ceil_div
from ...isa import operations
from ...isa.rearranging import counting
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES, Region
from ...record.unknown import UNKNOWN
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise.lanes import Mask, Repeats, lane_count, repeats_of
from ..lanewise.support import require_local
from ..params import BrcbRepeatParams
from ..tensors import LocalTensor, scalar_operand
from .issuing import check_apart, check_listed, common_type, counted_barrier, held_in, issue_move


def brcb(
    dst: LocalTensor, src0: LocalTensor, repeat_times: int, repeat_params: BrcbRepeatParams
) -> None:
    """Fill one block with each of eight elements, in every repeat."""
    core, dtype = current(), common_type("brcb", dst, src0)
    operation = operations.spread(BLOCK_BYTES // dtype.itemsize)
    check_listed(core, "brcb", operation, dtype)
    times = held_in(core, "move_repeats", lane_count(repeat_times), "repeat_times of brcb")
    block_stride = held_in(core, "move_stride", repeat_params.dst_blk_stride, "dst_blk_stride")
    repeat_stride = held_in(core, "move_stride", repeat_params.dst_rep_stride, "dst_rep_stride")
    if core.chip.holds("block_moves_reset_mask"):
        core.modes.mask = None
    if not times:
        return
    if not block_stride:
        is_defined = core.chip.holds("brcb_takes_zero_stride")
        core.report(
            "doubtful" if is_defined else "illegal",
            f"dst_blk_stride of brcb is 0, which {core.chip.name} "
            + ("takes for 1." if is_defined else "leaves undefined."),
            "use 1 for blocks that follow each other.",
        )
    repeats = Repeats(0, times, REPEAT_BYTES // dtype.itemsize)
    target = repeats.region(dst, block_stride or 1, repeat_stride)
    source = src0.first(times * BLOCKS_PER_REPEAT)
    check_apart(core, "brcb", target, source)
    issue_move(core, operation, target, (source,))


def create_vec_index(
    dst: LocalTensor,
    first_value: Any,
    count: Mask = None,
    repeat_times: int | None = None,
    dst_blk_stride: int = 1,
    dst_rep_stride: int = 8,
    *,
    mask: Mask = None,
) -> None:
    """Write `first_value`, `first_value` + 1, and so on. Lanes that a mask leaves out count too."""
    require_local("create_vec_index", dst)
    core, dtype, by_count = current(), dst.dtype, repeat_times is None
    width = REPEAT_BYTES // dtype.itemsize
    check_listed(core, "create_vec_index", counting(1, range(1), range(1), 1), dtype, by_count)
    first = scalar_operand(core, first_value, dtype)
    if by_count:
        _count_up(core, dst, first, lane_count(count))
        return
    strides = (
        held_in(core, "move_stride", dst_blk_stride, "dst_blk_stride"),
        held_in(core, "short_move_stride", dst_rep_stride, "dst_rep_stride"),
    )
    chosen = count if mask is None else mask
    pieces = list(repeats_of(core, chosen, repeat_times, True, dtype.itemsize))
    if not pieces:
        return
    if not strides[0] and pieces[0].width * dtype.itemsize > BLOCK_BYTES:
        core.report(
            "illegal",
            "dst_blk_stride of create_vec_index is 0, which a board leaves undefined.",
            "use 1 for blocks that follow each other.",
        )
    if core.chip.holds("indexes_are_added_up"):
        is_bitmap = isinstance(chosen, Sequence)
        if not is_bitmap and pieces[0].width * dtype.itemsize < BLOCK_BYTES:
            core.report(
                "illegal",
                f"with a mask of less than a block, create_vec_index on {core.chip.name} counts "
                "on from the bytes before its destination.",
                "give a count, or the mask as a bitmap.",
            )
        _add_up(core, dst, first, pieces, strides, is_bitmap)
        return
    for start, times, lanes in pieces:
        listed = range(lanes) if isinstance(lanes, int) else tuple(lanes.tolist())
        operation = counting(width, range(start, start + times), listed, times * len(listed))
        target = Repeats(start, times, lanes).region(dst, *strides)
        core.issue(core.pipe_of["vector"], operation, (target,), (), (first,), times * width)


def _count_up(core: Core, dst: LocalTensor, first: Any, count: int) -> None:
    width = REPEAT_BYTES // dst.dtype.itemsize
    if not count:
        return
    target = dst.first(count)
    if core.chip.holds("indexes_are_added_up"):
        whole, rest = divmod(count, width)
        pieces = [Repeats(0, whole, width), Repeats(whole, min(rest, 1), rest)]
        _add_up(core, dst, first, pieces, (1, BLOCKS_PER_REPEAT), False)
    else:
        operation = counting(width, range(ceil_div(count, width)), range(width), count)
        core.issue(core.pipe_of["vector"], operation, (target,), (), (first,), count)


def _add_up(
    core: Core,
    dst: LocalTensor,
    first: Any,
    pieces: Sequence[Repeats],
    strides: tuple[int, int],
    is_bitmap: bool,
) -> None:
    """Count without an instruction for it.

    The scalar unit writes the first block, or with a bitmap the first repeat. Each further block
    of that repeat, and then each further repeat, is the one before plus a number.
    """
    per_block = BLOCK_BYTES // dst.dtype.itemsize
    each_repeat = [piece.lanes for piece in pieces for _ in range(piece.times)]
    opening = each_repeat[0]
    lanes = list(range(opening)) if isinstance(opening, int) else opening.tolist()
    for lane in lanes if is_bitmap else lanes[:per_block]:
        place = lane // per_block * per_block * strides[0] + lane % per_block
        dst.set_value(place, first if first is UNKNOWN else first.item() + lane)
    core.flags.set_and_wait(HardEvent.S_V)
    for block in () if is_bitmap else range(1, ceil_div(len(lanes), per_block)):
        width = min(per_block, len(lanes) - block * per_block)
        _add(core, dst, Repeats(block, 1, width), (1, strides[0]), per_block)
    for number, active in enumerate(each_repeat[1:], 1):
        _add(core, dst, Repeats(number, 1, active), strides, per_block * BLOCKS_PER_REPEAT)


def _add(core: Core, dst: LocalTensor, part: Repeats, strides: tuple[int, int], step: int) -> None:
    target: Region = part.region(dst, *strides)
    source = target.shifted(-strides[1] * BLOCK_BYTES)
    operands = source, scalar_operand(core, step, dst.dtype)
    operation = operations.VECTOR_OPERATIONS["adds"]
    core.issue(core.pipe_of["vector"], operation, (target,), (source,), operands, part.width, 1)
    if isinstance(part.lanes, int):
        core.modes.mask = part.lanes
    counted_barrier(core)
