"""Broadcasting a tile within UB, by copies that double what is already in place."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div

from ..common.buffers import dense_strides


class _Axis(NamedTuple):
    """An axis of a copy, with strides in blocks."""

    size: int
    src_stride: int
    dst_stride: int


@dataclass(frozen=True)
class Expansion:
    """Expands a compact tile, whose rows are whole blocks, along the axes that it `repeats`.

    `inner` has the sizes of all axes of the tile but the first. If the last axis repeats, each
    compact row is one block that is already filled with its element.
    """

    inner: tuple[int, ...]
    repeats: tuple[bool, ...]

    def __call__(self, dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
        *sizes, row = count // math.prod(self.inner), *self.inner
        sizes.append(ceil_div(row * dst.dtype.itemsize, BLOCK_BYTES))
        compact = [1 if flag else size for size, flag in zip(sizes, self.repeats, strict=True)]
        strides = dense_strides(sizes)
        axes = list(map(_Axis, compact, dense_strides(compact), strides))
        _copy(dst, 0, src, 1, axes)
        for axis in reversed(range(len(sizes))):
            outer = [_Axis(size, stride, stride) for size, _, stride in axes[:axis]]
            done = compact[axis]
            while done < sizes[axis]:
                more = min(done, sizes[axis] - done)
                _copy(dst, done * strides[axis], dst, more * strides[axis], outer)
                done += more


def _copy(
    dst: asc.LocalTensor, start: int, src: asc.LocalTensor, run: int, axes: Sequence[_Axis]
) -> None:
    """Copy runs of blocks to block `start`: the longest axis as bursts, the others in a loop."""
    loops = [axis for axis in axes if axis.size > 1]
    while loops and loops[-1].src_stride == loops[-1].dst_stride == run:
        run *= loops.pop().size
    *loops, bursts = sorted(loops) or [_Axis(1, run, run)]
    params = asc.DataCopyParams(bursts.size, run, bursts.src_stride - run, bursts.dst_stride - run)
    lanes = BLOCK_BYTES // dst.dtype.itemsize
    for indexes in itertools.product(*(range(axis.size) for axis in loops)):
        steps = list(zip(indexes, loops, strict=True))
        source = sum(index * axis.src_stride for index, axis in steps)
        target = start + sum(index * axis.dst_stride for index, axis in steps)
        asc.data_copy(dst[target * lanes :], src[source * lanes :], params)
