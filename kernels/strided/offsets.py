"""Building a table of offsets on the vector unit, and gathering by it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from perfmodel import asc
from perfmodel.host import MOST_REPEATS, REPEAT_BYTES, ceil_div, round_down

from ..common.buffers import dense_strides

_ALIGNED_LANES = 16
"""So many offsets fill whole blocks in either width."""
LEAST_SCRATCH_BYTES = _ALIGNED_LANES * (asc.float32.sizeof() + asc.int32.sizeof())


def write_offsets(
    table: asc.LocalTensor,
    scratch: asc.LocalTensor,
    extents: Sequence[int],
    strides: Sequence[int],
) -> None:
    """Write ``sum(index * strides)`` for each index of a box, in row-major order.

    Entry n is n times the last stride, plus a correction each time an outer index has advanced.
    The table is signed, and its arithmetic may wrap on the way to a result that fits.
    """
    count, dtype = math.prod(extents), table.dtype
    asc.create_vec_index(table, 0, count)
    asc.muls(table, table, strides[-1], count)

    lane_bytes = asc.float32.sizeof() + dtype.sizeof()
    lanes = round_down(scratch.get_length() // lane_bytes, _ALIGNED_LANES)
    ratios = scratch.reinterpret_cast(asc.float32)
    advances = ratios[lanes:].reinterpret_cast(dtype)
    for axis, volume in enumerate(dense_strides(extents)[:-1]):
        correction = strides[axis] - extents[axis + 1] * strides[axis + 1]
        if volume == count or not correction:
            continue
        for first in range(0, count, lanes):
            length = min(lanes, count - first)
            # No chip divides integers in hardware. The half keeps float32's rounding from
            # crossing a whole number in any table of under 2^21 entries.
            asc.create_vec_index(ratios, first + 0.5, length)
            asc.muls(ratios, ratios, 1 / volume, length)
            asc.cast(advances, ratios, asc.RoundMode.CAST_FLOOR, length)
            asc.muls(advances, advances, correction, length)
            asc.add(table[first:], table[first:], advances, length)


def repeat_offsets(table: asc.LocalTensor, length: int, times: int, stride: int) -> None:
    """Follow the first `length` entries, whole blocks, with copies that each add `stride` more."""
    done = 1
    while done < times:
        more = min(done, times - done)
        asc.adds(table[done * length :], table, done * stride, more * length)
        done += more


def gather_by_bytes(
    dst: asc.LocalTensor, src: asc.LocalTensor, table: asc.LocalTensor, base: int, count: int
) -> None:
    """Gather by 32-bit byte offsets from element `base` on, in calls that any chip takes."""
    itemsize = dst.dtype.itemsize
    most = MOST_REPEATS * REPEAT_BYTES // itemsize
    for first in range(0, count, most):
        asc.gather(dst[first:], src, table[first:], base * itemsize, min(most, count - first))


class RegisterGather:
    """The steps of a gather into registers, whose lanes have at least 16 bits."""

    def __init__(self, dtype: asc.DataType) -> None:
        self._lane_type = asc.uint16 if dtype.itemsize == 1 else dtype
        self.lanes = REPEAT_BYTES // self._lane_type.itemsize
        is_narrow = dtype.itemsize <= 2
        self.signed = asc.int16 if is_narrow else asc.int32
        self.unsigned = asc.uint16 if is_narrow else asc.uint32

    def along(self, count: int) -> Iterator[tuple[asc.reg.Index, asc.RegTensor]]:
        """Yield the first element and the mask of each register of a run."""
        for step in asc.reg.loop(ceil_div(count, self.lanes)):
            yield step * self.lanes, asc.reg.update_mask(count - step * self.lanes, self._lane_type)

    def move(
        self,
        dst: asc.LocalTensor,
        offset: asc.reg.Index | int,
        src: asc.LocalTensor,
        indexes: asc.RegTensor,
        mask: asc.RegTensor,
    ) -> None:
        dists = asc.reg.StoreDist
        packing = dists.DIST_PACK_B16 if dst.dtype.itemsize == 1 else dists.DIST_NORM
        picked = asc.reg.reinterpret(asc.reg.gather(src, indexes, mask=mask), dst.dtype)
        asc.reg.store_align(dst, picked, offset, mask=mask, dist=packing)


def gather_by_indexes(
    dst: asc.LocalTensor, src: asc.LocalTensor, table: asc.LocalTensor, base: int, count: int
) -> None:
    """The same by 16-bit element numbers, which only a gather into registers takes."""
    gather = RegisterGather(dst.dtype)

    def function() -> None:
        for first, mask in gather.along(count):
            gather.move(dst, first, src, asc.reg.adds(asc.reg.load_align(table, first), base), mask)

    asc.vf_call(function)
