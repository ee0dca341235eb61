"""Moving a box of elements between GM and UB in as few copies as the chip allows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from perfmodel import asc

from .view import BLOCK_BYTES

Tensor = asc.GlobalTensor | asc.LocalTensor

_MOST_BURSTS = 4095
_MOST_GAP_BYTES = (1 << 32) - 1
_LOOP_MODE_AXES = 2


class Loop(NamedTuple):
    """One axis around the rows of a box. Strides are in elements."""

    steps: int
    dst_stride: int
    src_stride: int


_ONCE = Loop(1, 0, 0)


def copy_run(dst: Tensor, src: Tensor, count: int) -> None:
    """Copy consecutive elements."""
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, count * src.dtype.sizeof()))


def load_box(
    dst: asc.LocalTensor,
    src: asc.GlobalTensor,
    extents: Sequence[int],
    dst_strides: Sequence[int],
    src_strides: Sequence[int],
) -> None:
    """Load a box by NDDMA. Axes are listed outermost first."""
    asc.data_copy(dst, src, asc.NdDmaParams(src_strides[::-1], dst_strides[::-1], extents[::-1]))


def copy_rows(dst: Tensor, src: Tensor, row: int, loops: Iterable[Loop], loop_mode: bool) -> None:
    """Copy a run of `row` elements at every step of `loops`. In UB each starts on a block.

    The longest axis that can be becomes the bursts of a copy. With `loop_mode`, which also lets
    bursts overlap in GM, the next two fit in that copy too. The rest cost a copy for each step.
    """
    itemsize, inward = src.dtype.sizeof(), isinstance(dst, asc.LocalTensor)

    def gaps(loop: Loop) -> tuple[int, int]:
        """Return the gap between two bursts in GM, in bytes, and in UB, in whole blocks."""
        ub_stride, gm_stride = loop[1:] if inward else loop[:0:-1]
        return (gm_stride - row) * itemsize, (ub_stride - row) * itemsize // BLOCK_BYTES

    rest = sorted((loop for loop in loops if loop.steps > 1), key=lambda loop: -loop.steps)
    least_gap = -row * itemsize if loop_mode else 0
    bursts = next((each for each in rest if least_gap <= gaps(each)[0] <= _MOST_GAP_BYTES), _ONCE)
    gm_gap = ub_gap = 0
    if bursts is not _ONCE:
        rest.remove(bursts)
        gm_gap, ub_gap = gaps(bursts)
    src_gap, dst_gap = (gm_gap, ub_gap) if inward else (ub_gap, gm_gap)
    around = None
    if loop_mode and rest:
        around, rest = _loop_mode(rest[:_LOOP_MODE_AXES], itemsize), rest[_LOOP_MODE_AXES:]
    starts = [range(0, bursts.steps, _MOST_BURSTS), *(range(loop.steps) for loop in rest)]
    for index in itertools.product(*starts):
        steps = list(zip(index, (bursts, *rest), strict=True))
        count = min(_MOST_BURSTS, bursts.steps - index[0])
        asc.data_copy_pad(
            dst[sum(step * loop.dst_stride for step, loop in steps) :],
            src[sum(step * loop.src_stride for step, loop in steps) :],
            asc.DataCopyExtParams(count, row * itemsize, src_gap, dst_gap),
            loop=around,
        )


def _loop_mode(loops: Sequence[Loop], itemsize: int) -> asc.LoopModeParams:
    inner, outer = (*loops, _ONCE)[:_LOOP_MODE_AXES]
    return asc.LoopModeParams(
        loop1_size=inner.steps,
        loop2_size=outer.steps,
        loop1_src_stride=inner.src_stride * itemsize,
        loop1_dst_stride=inner.dst_stride * itemsize,
        loop2_src_stride=outer.src_stride * itemsize,
        loop2_dst_stride=outer.dst_stride * itemsize,
    )
