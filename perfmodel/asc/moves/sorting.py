"""Sorting, from the largest key down. A record has 8 bytes: its key, and at byte 4 its index."""

from __future__ import annotations

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.rearranging import pack_pattern
from ...isa.regions import BLOCKS_PER_REPEAT, REPEAT_BYTES, Region
from ...isa.sorting import RECORD_BYTES, SORTED_AT_ONCE, merging, merging_order, sorting
from ...record.scalars import as_index
from ...record.unknown import ValuesNeededError
from ..copies import data_copy
from ..core import Core, current
from ..enums import HardEvent
from ..lanewise.support import require_local
from ..limits import check_range, check_type
from ..tensors import LocalTensor
from .issuing import (
    as_count,
    check_apart,
    check_words,
    common_type,
    contents_when_read,
    counted_barrier,
    held_in,
    issue_move,
)
from .packing import GatherMaskParams, gather_mask

_MOST_LISTS = 4
_LISTS_BY_VALID_BIT = {0b11: 2, 0b111: 3, 0b1111: 4}


@dataclass(slots=True)
class MrgSortSrcList:
    """Two to four sorted lists of records."""

    dtype: DataType
    src1: LocalTensor
    src2: LocalTensor
    src3: LocalTensor | None = None
    src4: LocalTensor | None = None


@dataclass(slots=True)
class MrgSort4Info:
    """The records in each list, whether to stop at a list's end, and a bit for each list in use."""

    element_lengths: Sequence[int]
    if_exhausted_suspension: bool = False
    valid_bit: int = 15
    repeat_times: int = 1


def get_sort_len(elem_count: int, dtype: DataType = dtypes.float32) -> int:
    """Return how many elements of `dtype` so many records take up."""
    return elem_count * (RECORD_BYTES // dtype.itemsize)


def get_sort_offset(elem_offset: int, dtype: DataType = dtypes.float32) -> int:
    """Return the element of `dtype` at which a record starts."""
    return get_sort_len(elem_offset, dtype)


def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: int) -> None:
    """Sort each 32 keys of `src0`, with their indexes in `src1`, into records."""
    _sort_repeats(current(), dst, src0, src1, repeat_time)


def _sort_repeats(
    core: Core, dst: LocalTensor, keys: LocalTensor, indexes: LocalTensor, repeat_time: int
) -> int:
    """Return the number of records written."""
    dtype = common_type("sort32", dst, keys)
    if not check_type(core, "sort32", dtype) or not check_words(core, "sort32", "indexes", indexes):
        return 0
    count = SORTED_AT_ONCE * held_in(core, "move_repeats", repeat_time, "repeat_time of a sort")
    if count:
        target = dst.first(get_sort_len(count, dtype))
        sources = keys.first(count), indexes.first(count)
        if count > SORTED_AT_ONCE:  # records would cover keys that later repeats have to read
            check_apart(core, "sort32", target, *sources)
        issue_move(core, sorting(dtype.itemsize), target, sources)
    return count


def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> None:
    """Prepare keys for `sort`. They need nothing, so this makes `dst` another name for `src`."""
    core = current()
    require_local("concat", dst, src)
    check_type(core, "sort32", src.dtype)
    held_in(core, "move_repeats", repeat_time, "repeat_time of concat")
    dst.dtype = src.dtype
    dst.set_addr_with_offset(src, 0)


def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: int,
    is_full_sort: bool = False,
) -> None:
    """Sort each 32 keys or, with `is_full_sort`, all. That needs a `tmp` as large as `dst`."""
    core = current()
    count = _sort_repeats(core, dst, concat, index, repeat_time)
    if not is_full_sort or not count:
        return
    require_local("sort", tmp)
    tmp, length = tmp.reinterpret_cast(dst.dtype), SORTED_AT_ONCE
    while True:
        counted_barrier(core)
        data_copy(tmp, dst, get_sort_len(count, dst.dtype))
        counted_barrier(core)
        if length >= count:
            return
        _merge_round(core, dst, tmp, count, length)
        length *= _MOST_LISTS


def _merge_round(core: Core, dst: LocalTensor, src: LocalTensor, count: int, length: int) -> None:
    """Merge `count` records, which are in lists of `length`, four lists at a time."""

    def at(tensor: LocalTensor, record: int) -> Any:
        return tensor[get_sort_offset(record, dst.dtype) :]

    whole, rest = divmod(count, _MOST_LISTS * length)
    if whole:
        lists = [at(src, number * length) for number in range(_MOST_LISTS)]
        _merge(core, dst, lists, [length] * _MOST_LISTS, whole, False)
    counted_barrier(core)
    starts = range(count - rest, count, length)
    if len(starts) > 1:
        lengths = [min(length, count - start) for start in starts]
        _merge(core, at(dst, starts[0]), [at(src, each) for each in starts], lengths, 1, False)
    elif starts:
        data_copy(at(dst, starts[0]), at(src, starts[0]), get_sort_len(rest, dst.dtype))


def mrg_sort(
    dst: LocalTensor,
    sort_list: MrgSortSrcList,
    element_count_list: Sequence[int] | MrgSort4Info | None = None,
    sorted_num: MutableSequence[int] | None = None,
    valid_bit: int = 15,
    repeat_time: int = 1,
    is_exhausted_suspension: bool = False,
    *,
    params: MrgSort4Info | None = None,
) -> None:
    """Merge sorted lists. If it stops at a list's end, `sorted_num` gets what each has given."""
    core, info = current(), params or element_count_list
    if info is None:
        raise Error("mrg_sort needs the lists' lengths, or a MrgSort4Info.")
    if not isinstance(info, MrgSort4Info):
        info = MrgSort4Info(info, is_exhausted_suspension, valid_bit, repeat_time)
    used = _LISTS_BY_VALID_BIT.get(as_index(info.valid_bit))
    if used is None:
        core.report(
            "illegal",
            f"valid_bit of mrg_sort is {info.valid_bit}, but a board takes 3, 7 or 15.",
            "merge the first two, three or four lists. A single one can be copied.",
        )
        return
    given = sort_list.src1, sort_list.src2, sort_list.src3, sort_list.src4
    lists = [each for each in given[:used] if each is not None]
    lengths = [as_index(each) for each in info.element_lengths[:used]]
    if min(len(lists), len(lengths)) < used:
        raise Error(f"valid_bit {info.valid_bit} asks for {used} lists, each with its length.")
    if not check_type(core, "mrg_sort", common_type("mrg_sort", dst, *lists)):
        return
    for length in lengths:
        check_range(core, "merged_length", length, "the length of a list", "merge it in parts.")
    times = held_in(core, "move_repeats", info.repeat_times, "repeat_times of mrg_sort")
    if times and min(lengths) >= 0:
        _merge(core, dst, lists, lengths, times, bool(info.if_exhausted_suspension))
    if info.if_exhausted_suspension and sorted_num is not None:
        sorted_num[:_MOST_LISTS] = get_mrg_sort_result()


def _merge(
    core: Core,
    dst: LocalTensor,
    lists: Sequence[LocalTensor],
    lengths: Sequence[int],
    times: int,
    stops: bool,
) -> None:
    dtype, pitch = dst.dtype, sum(lengths) * RECORD_BYTES
    places = [each.address - lists[0].address for each in lists]
    is_regular = [*places, pitch] == [n * lengths[0] * RECORD_BYTES for n in range(_MOST_LISTS + 1)]
    if times > 1 and (stops or not is_regular or len(set(lengths)) > 1):
        core.report(
            "illegal",
            "mrg_sort repeats only on four lists of one length that follow each other, and "
            "without stopping at a list's end.",
            "make one call for each merge.",
        )
        times = 1
    sources = tuple(
        each.checked(
            Region(each.buffer, dtype, each.address, length * RECORD_BYTES, ((times, pitch),)),
            RECORD_BYTES,
        )
        for each, length in zip(lists, lengths, strict=True)
        if length
    )
    taken = _until_exhausted(core, sources, lengths) if stops else list(lengths)
    if stops:
        core.tallies["mrg_sort"] = (*taken, *[0] * (_MOST_LISTS - len(taken)))
    else:
        core.tallies.pop("mrg_sort", None)
    if total := sum(taken):
        target = dst.first(get_sort_len(times * total, dtype))
        check_apart(core, "mrg_sort", target, *sources)
        issue_move(core, merging(dtype.itemsize, times, total), target, sources)


def _until_exhausted(core: Core, sources: Sequence[Region], lengths: Sequence[int]) -> list[int]:
    """Return how many records each list has given by the time that one has given all."""
    if not all(lengths):
        return [0] * len(lengths)
    known = [contents_when_read(core, each) for each in sources]
    lists = [each for each in known if each is not None]
    if len(lists) < len(known):
        raise ValuesNeededError(
            "where mrg_sort stops depends on keys that a kernel computed, which a timing-only run "
            "does not have. Run with values instead."
        )
    order, ends = merging_order(lists, 1)[0], np.cumsum(lengths)
    last = np.flatnonzero(np.isin(order, ends - 1))[0]
    origins = np.searchsorted(ends, order[: last + 1], side="right")
    return [int(each) for each in np.bincount(origins, minlength=len(lengths))]


def get_mrg_sort_result() -> tuple[Any, ...]:
    """Wait for a merge that stops at a list's end, and return what each of four lists gave."""
    core = current()
    taken = core.tallies.get("mrg_sort")
    if taken is None:
        core.report(
            "illegal",
            "get_mrg_sort_result is defined only after a merge that stops at a list's end.",
            "set if_exhausted_suspension, or use the lists' lengths.",
        )
    core.flags.set_and_wait(HardEvent.V_S)
    return tuple(as_count(core, each) for each in taken or [0] * _MOST_LISTS)


def extract(
    dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: int
) -> None:
    """Take 32 records a repeat apart, into keys and indexes."""
    core, dtype = current(), common_type("extract", dst_value, src)
    if not check_type(core, "extract", dtype) or not check_words(
        core, "extract", "indexes", dst_index
    ):
        return
    times = held_in(core, "move_repeats", repeat_time, "repeat_time of extract")
    words, is_half = src.reinterpret_cast(dst_index.dtype), dtype.itemsize == 2
    parts = (dst_value, src, 3 if is_half else 1), (dst_index, words, 2)
    if not core.chip.holds("extract_packs_twice"):
        for dst, records, pattern in parts if times else ():
            width = REPEAT_BYTES // records.dtype.itemsize
            target, source = dst.first(times * SORTED_AT_ONCE), records.first(times * width)
            check_apart(core, "extract", target, source)
            # One loop loads two registers of records at a time, and stores both halves.
            issue_move(core, pack_pattern(pattern, width, "extract"), target, (source,))
        return
    gather_mask(*parts[0], False, 0, GatherMaskParams(1, times, BLOCKS_PER_REPEAT))
    counted_barrier(core)
    if is_half:
        times *= 2
        _check_room_for_excess(core, dst_index, words, times)
    gather_mask(*parts[1], False, 0, GatherMaskParams(1, times, BLOCKS_PER_REPEAT))


def _check_room_for_excess(
    core: Core, indexes: LocalTensor, words: LocalTensor, times: int
) -> None:
    for tensor, nbytes in (indexes, times * SORTED_AT_ONCE * 4), (words, times * REPEAT_BYTES):
        if tensor.address + nbytes > tensor.buffer.end:
            core.report(
                "out_of_bounds",
                f"on {core.chip.name}, extract of float16 takes the indexes of twice as many "
                f"records as it is asked for, and overruns {tensor.buffer.name}.",
                "give the records and the indexes twice the room, or use gather_mask.",
                buffer=tensor.buffer.describe(),
            )
