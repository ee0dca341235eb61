"""Moving a box of elements between GM and UB in as few copies as the chip allows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, MOST_BURSTS

from .view import padded_strides

Tensor = asc.GlobalTensor | asc.LocalTensor

_MOST_GAP_BYTES = (1 << 32) - 1
_LOOP_MODE_AXES = 2


class Loop(NamedTuple):
    """One axis around the rows of a box. Strides are in elements."""

    steps: int
    gm_stride: int
    ub_stride: int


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


def copy_padded_box(
    dst: Tensor, src: Tensor, extents: Sequence[int], gm_strides: Sequence[int], loop_mode: bool
) -> None:
    """Copy a box whose rows are contiguous in GM, and in UB follow each other on whole blocks."""
    ub_strides = padded_strides(extents, BLOCK_BYTES // src.dtype.sizeof())
    copy_rows(dst, src, extents[-1], map(Loop, extents[:-1], gm_strides, ub_strides), loop_mode)


def copy_rows(dst: Tensor, src: Tensor, row: int, loops: Iterable[Loop], loop_mode: bool) -> None:
    """Copy a run of `row` elements at every step of `loops`. In UB each starts on a block.

    The longest axis that can be becomes the bursts of a copy. With `loop_mode`, which also lets
    bursts overlap in GM, the next two fit in that copy too. The rest cost a copy for each step.
    """
    itemsize, inward = src.dtype.sizeof(), isinstance(dst, asc.LocalTensor)

    def from_and_to(in_gm: int, in_ub: int) -> tuple[int, int]:
        return (in_gm, in_ub) if inward else (in_ub, in_gm)

    def gm_gap(loop: Loop) -> int:
        return (loop.gm_stride - row) * itemsize

    def byte_strides(loop: Loop) -> tuple[int, int]:
        return from_and_to(loop.gm_stride * itemsize, loop.ub_stride * itemsize)

    rest = sorted((loop for loop in loops if loop.steps > 1), key=lambda loop: -loop.steps)
    least_gap = -row * itemsize if loop_mode else 0
    bursts = next((loop for loop in rest if least_gap <= gm_gap(loop) <= _MOST_GAP_BYTES), _ONCE)
    gaps = 0, 0
    if bursts is not _ONCE:
        rest.remove(bursts)
        gaps = from_and_to(gm_gap(bursts), (bursts.ub_stride - row) * itemsize // BLOCK_BYTES)
    around = None
    if loop_mode and rest:
        inner, outer = (*rest, _ONCE)[:_LOOP_MODE_AXES]
        rest = rest[_LOOP_MODE_AXES:]
        strides = *byte_strides(inner), *byte_strides(outer)
        around = asc.LoopModeParams(inner.steps, outer.steps, *strides)
    starts = [range(0, bursts.steps, MOST_BURSTS), *(range(loop.steps) for loop in rest)]
    for index in itertools.product(*starts):
        steps = list(zip(index, (bursts, *rest), strict=True))
        src_start, dst_start = from_and_to(
            sum(step * loop.gm_stride for step, loop in steps),
            sum(step * loop.ub_stride for step, loop in steps),
        )
        count = min(MOST_BURSTS, bursts.steps - index[0])
        params = asc.DataCopyExtParams(count, row * itemsize, *gaps)
        asc.data_copy_pad(dst[dst_start:], src[src_start:], params, loop=around)
