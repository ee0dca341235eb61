"""Vector calls that go by a tensor of byte offsets: `gather`, `gatherb` and `scatter`.

A timing-only run does not look at offsets, and takes them to reach the rest of the buffer.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...errors import Error
from ...isa import rearranging
from ...isa.dtypes import Array
from ...isa.instructions import Work
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..lanewise.lanes import Mask, Repeats, lane_count, repeats_of
from ..lanewise.support import require_local
from ..limits import check_range, check_type
from ..tensors import LocalTensor
from .issuing import (
    check_apart,
    check_listed,
    check_words,
    common_type,
    contents_when_read,
    held_in,
    issue_move,
)

_MOST_OFFSET = 2**32 - 1


@dataclass(slots=True)
class GatherRepeatParams:
    """The destination's strides, in blocks, between the blocks of a repeat and between repeats."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8


def gather(
    dst: LocalTensor,
    src: LocalTensor,
    src_offset: LocalTensor,
    src_base: int,
    count: Mask = None,
    repeat_times: int | None = None,
    dst_rep_stride: int = 8,
    *,
    mask: Mask = None,
) -> None:
    """Take, for each lane, the element of `src` at byte `src_base` plus that lane's offset."""
    core = current()
    require_local("gather", dst, src, src_offset)
    base, chosen = _base(core, "gather", src, src_base), count if mask is None else mask
    # A loop gathers between the same buffers again and again, so that is checked only once.
    key: tuple[Any, ...] = "gather", chosen, core.modes.counts_lanes
    for each in dst, src, src_offset:
        key += each.buffer, each.address, each.dtype, each.lease == each.buffer.lease
    is_plain = repeat_times is None and isinstance(chosen, int)
    plan = core.lanewise_calls.get(key) if is_plain else None
    if plan is None:
        mistakes = core.mistakes
        plan = _plan(core, dst, src, src_offset, chosen, repeat_times, dst_rep_stride)
        if is_plain and core.mistakes == mistakes:
            core.lanewise_calls[key] = plan
    if plan.mask is not None:
        core.modes.mask = plan.mask
    for work in plan.instructions:
        if core.has_values:
            _gather_values(core, src, work, base)
        else:
            core.issue_work(work, work.reads)


class _Plan(NamedTuple):
    """What a gather comes to, before its offsets are looked at."""

    instructions: list[Work]
    mask: int | None
    """The mask that the form by count leaves set, if it sets one."""


def _plan(
    core: Core,
    dst: LocalTensor,
    src: LocalTensor,
    offsets: LocalTensor,
    count: Mask,
    times: int | None,
    stride: int,
) -> _Plan:
    if dst.dtype is not src.dtype or not offsets.dtype.is_int():
        raise Error("gather needs dst and src of one type, and integer byte offsets.")
    check_words(core, "gather", "offsets", offsets)
    operation, itemsize = rearranging.gather(0, _most_elements(core, src)), src.dtype.itemsize
    check_listed(core, "gather", operation, src.dtype, times is None)
    mask = None
    if times is None:
        lanes, width = lane_count(count), REPEAT_BYTES // itemsize
        pieces = list(_by_count(core, dst, offsets, lanes))
        if pieces and core.chip.holds("gather_counts_in_repeats"):
            mask = lanes % width or width
    else:
        stride = held_in(core, "move_stride", stride, "dst_rep_stride")
        pieces = list(_in_repeats(core, dst, offsets, count, times, stride))
    pipe, work = core.pipe_of["vector"], core.session.rows.work
    return _Plan(
        [
            work(pipe, operation, (target,), (_rest(src), given), target.nbytes // itemsize)
            for target, given in pieces
        ],
        mask,
    )


def _gather_values(core: Core, src: LocalTensor, planned: Work, base: int) -> None:
    """Issue a planned instruction, reading no further than its offsets reach."""
    target, offsets = planned.writes[0], planned.reads[1]
    itemsize, most = src.dtype.itemsize, _most_elements(core, src)
    given, furthest = _offsets(core, "gather", src, offsets, base)
    table = src.first(min(furthest, most) + base // itemsize + 1)
    if target.overlap(table):
        picked = rearranging.elements_at(given, base, itemsize, most)
        check_apart(core, "gather", target, _listed(src, picked))
    issue_move(core, rearranging.gather(base, most), target, (table, offsets))


def _by_count(
    core: Core, dst: LocalTensor, offsets: LocalTensor, count: int
) -> Iterator[tuple[Region, Region]]:
    if not core.chip.holds("gather_counts_in_repeats"):
        if count:
            yield dst.first(count), offsets.first(count)
        return
    width = REPEAT_BYTES // dst.dtype.itemsize
    whole, rest = divmod(count, width)
    if times := held_in(core, "move_repeats", whole, "the number of repeats in gather's count"):
        lanes = width if core.modes.counts_lanes else times * width
        yield dst.first(lanes), offsets.first(lanes)
    if rest:
        yield dst[count - rest :].first(rest), offsets[count - rest :].first(rest)


def _in_repeats(
    core: Core, lanes: LocalTensor, offsets: LocalTensor, mask: Mask, times: int, stride: int
) -> Iterator[tuple[Region, Region]]:
    """Yield the regions of the operand that is taken in order, and of its offsets."""
    itemsize = lanes.dtype.itemsize
    offset_stride = BLOCKS_PER_REPEAT * offsets.dtype.itemsize // itemsize
    for repeats in repeats_of(core, mask, times, True, itemsize):
        yield repeats.region(lanes, 1, stride), repeats.region(offsets, 1, offset_stride)


def scatter(
    dst: LocalTensor,
    src: LocalTensor,
    dst_offset: LocalTensor,
    dst_base: int,
    count: Mask = None,
    repeat_times: int | None = None,
    src_rep_stride: int = 8,
    *,
    mask: Mask = None,
) -> None:
    """Put each lane of `src` at byte `dst_base` plus that lane's offset in `dst`."""
    core, dtype = current(), common_type("scatter", dst, src)
    is_legal = check_type(core, "scatter", dtype, by_count=repeat_times is None)
    if not is_legal or not check_words(core, "scatter", "offsets", dst_offset):
        return
    base, chosen = _base(core, "scatter", dst, dst_base), count if mask is None else mask
    if repeat_times is None:
        lanes = lane_count(chosen)
        pieces = [(src.first(lanes), dst_offset.first(lanes))] if lanes else []
    else:
        stride = held_in(core, "short_move_stride", src_rep_stride, "src_rep_stride")
        pieces = list(_in_repeats(core, src, dst_offset, chosen, repeat_times, stride))
    for source, offsets in pieces:
        target = _rest(dst)
        if core.has_values:
            given, _ = _offsets(core, "scatter", dst, offsets, base)
            places = rearranging.elements_at(given, base, dtype.itemsize, _most_elements(core, dst))
            target = _listed(dst, places)
            _check_distinct(core, dst, places)
            check_apart(core, "scatter", target, source, offsets)
        lanes = source.nbytes // dtype.itemsize
        issue_move(core, rearranging.SCATTER, target, (source, offsets), lanes)


def _check_distinct(core: Core, dst: LocalTensor, places: Array) -> None:
    uses = np.bincount(places)
    if uses.max() > 1:
        core.report(
            "race",
            f"{uses.max()} lanes of scatter write element {uses.argmax()}, and any may win.",
            "give each lane an offset of its own.",
            buffer=dst.buffer.describe(),
        )


def gatherb(
    dst: LocalTensor,
    src0: LocalTensor,
    offset: LocalTensor,
    repeat_times: int,
    repeat_params: GatherRepeatParams,
) -> None:
    """Take eight blocks of `src0` in every repeat, each from a byte offset of its own."""
    core, dtype = current(), common_type("gatherb", dst, src0)
    if not check_type(core, "gatherb", dtype) or not check_words(
        core, "gatherb", "offsets", offset
    ):
        return
    times = held_in(core, "move_repeats", repeat_times, "repeat_times of gatherb")
    block_stride = held_in(
        core, "short_move_stride", repeat_params.dst_blk_stride, "dst_blk_stride"
    )
    repeat_stride = held_in(core, "move_stride", repeat_params.dst_rep_stride, "dst_rep_stride")
    if core.chip.holds("block_moves_reset_mask"):
        core.modes.mask = None
    if not times:
        return
    per_block = BLOCK_BYTES // dtype.itemsize
    repeats = Repeats(0, times, per_block * BLOCKS_PER_REPEAT)
    target = repeats.region(dst, block_stride or 1, repeat_stride)
    offsets = offset.first(times * BLOCKS_PER_REPEAT)
    given = contents_when_read(core, offsets) if core.has_values else None
    if given is None:
        source = _rest(src0)
    else:
        blocks = given.astype(np.int64) // BLOCK_BYTES
        picked = np.add.outer(blocks * per_block, np.arange(per_block)).reshape(-1)
        _require_inside(core, "gatherb", src0, int(given.min()), int(given.max()))
        _check_multiples(core, "gatherb", src0, given, BLOCK_BYTES)
        source = _listed(src0, picked)
        check_apart(core, "gatherb", target, source)
    issue_move(core, rearranging.gather_blocks(per_block), target, (source, offsets))


def _base(core: Core, call: str, tensor: LocalTensor, given: int) -> int:
    # It never affects time, and reading a loop's index would keep the fast engine from skipping.
    base = as_index(given) if core.has_values or isinstance(given, int) else 0
    if base % tensor.dtype.itemsize:
        core.report(
            "misaligned",
            f"the base of {call} is byte {base}, which is within a {tensor.dtype} element.",
            f"give it in bytes: an element's number times {tensor.dtype.itemsize}.",
            buffer=tensor.buffer.describe(),
        )
    return base if core.has_values else 0


def _most_elements(core: Core, tensor: LocalTensor) -> int:
    return core.chip.limits["narrow_offset"].most if tensor.dtype.itemsize < 4 else _MOST_OFFSET


def _check_multiples(core: Core, call: str, tensor: LocalTensor, given: Array, step: int) -> None:
    if int(np.bitwise_or.reduce(given)) % step:
        lane = int(np.flatnonzero(given % step)[0])
        core.report(
            "misaligned",
            f"offset {lane} of {call} is {given[lane]}, which is no multiple of {step}.",
            f"give offsets in bytes: the number of what it picks times {step}.",
            buffer=tensor.buffer.describe(),
        )


def _offsets(
    core: Core, call: str, tensor: LocalTensor, region: Region, base: int
) -> tuple[Array, int]:
    """In a run with values, return some offsets, checked, and the furthest in elements."""
    itemsize, given = tensor.dtype.itemsize, contents_when_read(core, region)
    assert given is not None
    given = given.reshape(-1)
    least, most = int(given.min()), int(given.max())
    # An offset that is far out, or was never written, is a worse mistake than its alignment.
    _require_inside(core, call, tensor, least + base, most + base)
    _check_multiples(core, call, tensor, given, itemsize)
    if most // itemsize > _most_elements(core, tensor):
        what = f"the furthest {tensor.dtype} element that {call} names"
        check_range(core, "narrow_offset", most // itemsize, what, "move part of it into the base.")
    return given, most // itemsize


def _require_inside(core: Core, call: str, tensor: LocalTensor, least: int, most: int) -> None:
    size = tensor.buffer.end - tensor.address
    if least < 0 or most >= size:
        verb, operand = ("writes", "destination") if call == "scatter" else ("reads", "source")
        core.fail(
            "out_of_bounds",
            f"{call} {verb} byte {least if least < 0 else most} of a {operand} of {size} bytes.",
            f"write every offset before the {call}, in bytes, and keep them inside the {operand}.",
            buffer=tensor.buffer.describe(),
        )


def _rest(tensor: LocalTensor) -> Region:
    return tensor.first((tensor.buffer.end - tensor.address) // tensor.dtype.itemsize)


def _listed(tensor: LocalTensor, elements: Array) -> Region:
    itemsize = tensor.dtype.itemsize
    offsets = (elements * itemsize).astype(np.int32)
    return tensor.checked(
        Region(tensor.buffer, tensor.dtype, tensor.address, itemsize, (), offsets)
    )
