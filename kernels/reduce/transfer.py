"""The copies that bring a tile into UB, and that take its results out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, MOST_BURSTS, ceil_div

from .matrix import batches
from .tiles import Layout, Loop

_MOST_NDDMA_LOOPS = 4
"""Besides the run of the last axis."""

ONCE = Loop(1, 0, 0)


def load_tile(
    dst: asc.LocalTensor, src: asc.GlobalTensor, layout: Layout, packed: bool, loop_mode: bool
) -> None:
    """Copy a tile in. `loop_mode` says whether a copy can have loops around its bursts."""
    loops, itemsize = layout.loops, src.dtype.itemsize
    if not packed or (len(loops) < 2 and all(_is_aligned(each, itemsize) for each in loops)):
        load_bursts(dst, src, layout.run, loops, loop_mode)
    elif len(loops) == 1 and loops[0].size <= MOST_BURSTS:
        gap = loops[0].gm_stride - layout.run
        params = asc.DataCopyExtParams(loops[0].size, layout.run * itemsize, gap * itemsize)
        asc.data_copy_pad(dst, src, params, compact=True)
    else:
        # The outermost loops are those of the rows, so each piece starts on a block.
        inner = [Loop(layout.run, 1, 1), *reversed(loops[-_MOST_NDDMA_LOOPS:])]
        sizes, gm_strides, ub_strides = zip(*inner, strict=True)
        for gm_offset, ub_offset in _offsets(loops[:-_MOST_NDDMA_LOOPS]):
            asc.data_copy(
                dst[ub_offset:], src[gm_offset:], asc.NdDmaParams(gm_strides, ub_strides, sizes)
            )


def load_bursts(
    dst: asc.LocalTensor,
    src: asc.GlobalTensor,
    run: int,
    loops: Sequence[Loop],
    loop_mode: bool = False,
) -> None:
    """Copy runs in, each to the start of a block. The hardware takes the longest loops."""
    itemsize = src.dtype.itemsize
    bursts, *others = sorted(loops, key=lambda each: -each.size) or [ONCE]
    around = None
    if loop_mode and others:
        inner, outer = (*others, ONCE)[:2]
        others = others[2:]
        strides = inner.gm_stride, inner.ub_stride, outer.gm_stride, outer.ub_stride
        around = asc.LoopModeParams(inner.size, outer.size, *(each * itemsize for each in strides))
    for gm_offset, ub_offset in _offsets(others):
        for first, count in batches(bursts.size, MOST_BURSTS):
            asc.data_copy_pad(
                dst[ub_offset + first * bursts.ub_stride :],
                src[gm_offset + first * bursts.gm_stride :],
                asc.DataCopyExtParams(count, run * itemsize, *_gaps(run, bursts, itemsize)),
                loop=around,
            )


def send(
    queue: asc.TQueBind, dst: asc.GlobalTensor, tile: asc.LocalTensor, run: int, bursts: Loop = ONCE
) -> None:
    """Pass a filled buffer through its queue, copy it out and free it."""
    queue.enque(tile)
    tile = queue.deque(tile.dtype)
    _store_bursts(dst, tile, run, bursts)
    queue.free_tensor(tile)


def _store_bursts(dst: asc.GlobalTensor, src: asc.LocalTensor, run: int, bursts: Loop) -> None:
    """Copy runs out, each from the start of a block."""
    itemsize = src.dtype.itemsize
    gm_gap, ub_gap = _gaps(run, bursts, itemsize)
    for first, count in batches(bursts.size, MOST_BURSTS):
        asc.data_copy_pad(
            dst[first * bursts.gm_stride :],
            src[first * bursts.ub_stride :],
            asc.DataCopyExtParams(count, run * itemsize, ub_gap, gm_gap),
        )


def _gaps(run: int, bursts: Loop, itemsize: int) -> tuple[int, int]:
    """Return the gap after each burst: in GM as bytes, and in UB as blocks."""
    if bursts.size == 1:
        return 0, 0
    ub_gap = bursts.ub_stride * itemsize // BLOCK_BYTES - ceil_div(run * itemsize, BLOCK_BYTES)
    return (bursts.gm_stride - run) * itemsize, ub_gap


def _is_aligned(loop: Loop, itemsize: int) -> bool:
    return loop.ub_stride * itemsize % BLOCK_BYTES == 0


def _offsets(loops: Sequence[Loop]) -> Iterator[tuple[int, int]]:
    """Yield the GM and UB offsets of every step of some nested loops."""
    for indexes in itertools.product(*(range(each.size) for each in loops)):
        steps = list(zip(indexes, loops, strict=True))
        yield (
            sum(index * each.gm_stride for index, each in steps),
            sum(index * each.ub_stride for index, each in steps),
        )
