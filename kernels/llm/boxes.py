"""Moving or filling boxes of a tensor through UB, as bytes. It serves `concat` and `pad`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, MOST_BURSTS, REPEAT_BYTES, ceil_div, round_up

from ..common.buffers import global_tensor, scratch
from ..common.flags import hand_over
from .tiling import LINE_BYTES, buffers, capacity

_FILLER_BYTES = 16 << 10
_LEAST_CORE_BYTES = 4096
"""A smaller share is not worth starting a core for."""
_ODD_LANES = 0xAAAA_AAAA_AAAA_AAAA


class Box(NamedTuple):
    """A part of the output, which a whole input or the filler goes to."""

    source: int | None
    corner: Sequence[int]
    shape: Sequence[int]


class _Axis(NamedTuple):
    size: int
    stride: int
    """In the output, in bytes."""


@dataclass(frozen=True)
class _Job:
    """A box as runs of bytes. Some consecutive cores share out one of its axes."""

    source: int | None
    offset: int
    axes: tuple[_Axis, ...]
    """At least two. The last is a run, with a stride of one byte."""
    first_core: int
    cores: int

    @property
    def shared(self) -> int:
        """The outermost axis with a step for every core, or else the one with the most."""
        steps = [each.size for each in self.axes[:-1]] + [ceil_div(self.axes[-1].size, LINE_BYTES)]
        return max(range(len(steps)), key=lambda axis: min(steps[axis], self.cores))

    def span(self, axis: int, core: int) -> tuple[int, int]:
        size = self.axes[axis].size
        if axis != self.shared:
            return 0, size
        share = round_up(
            ceil_div(size, self.cores), LINE_BYTES if axis == len(self.axes) - 1 else 1
        )
        return min(core * share, size), min((core + 1) * share, size)

    def tiles(self, core: int, room: int) -> Iterator[tuple[Any, Any, int, int]]:
        """Yield each tile's offsets in the input and the output, its rows and its bytes a row."""
        *outer, down, run = self.axes
        (top, bottom), (left, right) = (self.span(len(outer) + each, core) for each in (0, 1))
        width = min(int(right - left), room)
        if not width:
            return
        height = min(room // round_up(width, BLOCK_BYTES), MOST_BURSTS)
        for number, offset in self._matrices(len(outer), core):
            for row in asc.range(top, bottom, height):
                for column in asc.range(left, right, width):
                    yield (
                        (number * down.size + row) * run.size + column,
                        offset + row * down.stride + column,
                        int(min(height, bottom - row)),
                        int(min(width, right - column)),
                    )

    def _matrices(self, rank: int, core: int) -> Iterator[tuple[Any, Any]]:
        """Yield the number in the box, and the offset in the output, of each step of some axes."""
        if not rank:
            yield 0, self.offset
            return
        size, stride = self.axes[rank - 1]
        for number, offset in self._matrices(rank - 1, core):
            for index in asc.range(*self.span(rank - 1, core)):
                yield number * size + index, offset + index * stride


@dataclass(frozen=True)
class _Plan:
    jobs: tuple[_Job, ...]
    tile_bytes: int
    buffer_num: int
    filler: bytes
    """Eight bytes of the value to fill with, if any."""


@asc.jit(index_bits=64)
def move_boxes(*arguments: Any) -> None:
    *addresses, plan = arguments
    *inputs, output = (global_tensor(each, asc.uint8) for each in addresses)
    pipe, queue = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, name="tiles")
    pipe.init_buffer(queue, plan.buffer_num, plan.tile_bytes)
    filler = _filler(pipe, plan.filler) if plan.filler else None
    for job in plan.jobs:
        core = asc.get_block_idx() - job.first_core
        if not 0 <= core < job.cores:
            continue
        down, run = job.axes[-2:]
        room = _FILLER_BYTES if job.source is None else plan.tile_bytes
        for source, target, rows, width in job.tiles(core, room):
            store = asc.DataCopyExtParams(rows, width, 0, down.stride - width if rows > 1 else 0)
            if job.source is None:
                assert filler is not None
                asc.data_copy_pad(output[target:], filler, store)
                continue
            tile = queue.alloc_tensor(asc.uint8)
            load = asc.DataCopyExtParams(rows, width, run.size - width if rows > 1 else 0, 0)
            asc.data_copy_pad(tile, inputs[job.source][source:], load)
            queue.enque(tile)
            tile = queue.deque(asc.uint8)
            asc.data_copy_pad(output[target:], tile, store)
            queue.free_tensor(tile)


def _filler(pipe: asc.TPipe, pattern: bytes) -> asc.LocalTensor:
    words = scratch(pipe, "filler", asc.uint32, _FILLER_BYTES // asc.uint32.itemsize)
    low, high = (int.from_bytes(each, "little") for each in (pattern[:4], pattern[4:]))
    asc.duplicate(words, low, _FILLER_BYTES // asc.uint32.itemsize)
    if high != low:
        asc.duplicate(words, high, [_ODD_LANES, 0], _FILLER_BYTES // REPEAT_BYTES)
    hand_over(asc.HardEvent.V_MTE3)
    return words.reinterpret_cast(asc.uint8)


def _axes(box: Box, strides: Sequence[int], itemsize: int) -> tuple[_Axis, ...]:
    """Merge the axes that follow on from each other in the output."""
    axes = [_Axis(itemsize, 1)]
    for size, stride in zip(box.shape[::-1], strides[::-1], strict=True):
        if stride == axes[0].size * axes[0].stride:
            axes[0] = axes[0]._replace(size=size * axes[0].size)
        elif size > 1:
            axes.insert(0, _Axis(size, stride))
    return tuple(axes) if len(axes) > 1 else (_Axis(1, axes[0].size), axes[0])


def launch(
    target: Target,
    output: TensorSpec,
    boxes: Sequence[Box],
    tile: int | None,
    buffer_num: int | None,
    filler: bytes = b"",
) -> Launch:
    """Give each box a run of cores in proportion to its bytes."""
    itemsize, buffer_num = output.dtype.itemsize, buffers(buffer_num, 2)
    room = target.ub_bytes - (_FILLER_BYTES if filler else 0)
    tile_bytes = itemsize * capacity(room, buffer_num * itemsize, BLOCK_BYTES // itemsize, tile)
    strides = [itemsize * math.prod(output.shape[axis + 1 :]) for axis in range(len(output.shape))]
    cores = max(min(target.cores, output.nbytes // _LEAST_CORE_BYTES), 1)
    jobs, done = [], 0
    for box in boxes:
        if size := math.prod(box.shape):
            first, stop = (cores * each // output.size for each in (done, done + size))
            offset = sum(map(math.prod, zip(box.corner, strides, strict=True)))
            axes = _axes(box, strides, itemsize)
            jobs.append(_Job(box.source, offset, axes, first, max(stop - first, 1)))
            done += size
    plan = _Plan(tuple(jobs), tile_bytes, buffer_num, filler)
    report = {"boxes": len(jobs), "tileBytes": tile_bytes, "bufferNum": buffer_num}
    return Launch(move_boxes, cores, [output], (plan,), tiling=report)
