"""The strategies of the 950's StridedSlice: bursts, bursts with a gather, NDDMA, and threads.

After hicann/ops-math@c419332, conversion/strided_slice: op_host/arch35/
strided_slice_tiling_arch35.cpp, and the kernels in op_kernel/arch35.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from perfmodel import Target, asc
from perfmodel.host import BLOCK_BYTES, MOST_BURSTS, REPEAT_BYTES, ceil_div, round_down, round_up

from ..common.buffers import dense_strides
from .copies import Loop, copy_padded_box, copy_rows, copy_run, load_box
from .flat import Simt, plan_simt
from .offsets import RegisterGather
from .plan import CACHE_LINE_BYTES, Record, Unsuitable, require_nddma
from .single_cut import NDDMA_AXES
from .tiles import Grid, Tile, relay, relay_gathered
from .view import View, padded_elements

reg = asc.reg

_RESERVED_BYTES = 8192
_LEAST_CORE_BYTES = 1024
_LEAST_WANTED_BYTES = 64
"""Of a row for bursts, and of a cache line for NDDMA."""
_MOST_FOR_NDDMA = 1024
_LONGEST_STEP = 16
_MOST_GATHERED_BYTES = 1 << 16
_BURST_AXES = 4


class _Cuts(NamedTuple):
    """A core takes one box of the output, and cuts that into tiles."""

    boxes: Grid
    extents: tuple[int, ...]
    """Those of the largest tile."""

    @classmethod
    def of(cls, view: View, cores: int, room: int, row: int, most_axes: int) -> _Cuts:
        """A tile has at most `room` elements, if each of its rows takes a multiple of `row`."""
        box, left = list(view.sizes), min(cores, ceil_div(view.nbytes, _LEAST_CORE_BYTES))
        row_bytes = ((view.sizes[-1] - 1) * view.strides[-1] + 1) * view.itemsize
        if view.rank == 2 and row_bytes <= 4 * _LEAST_CORE_BYTES:
            left = min(left, view.sizes[0])
        for axis, size in enumerate(view.sizes):
            box[axis] = ceil_div(size, left)
            left //= size
            if left <= 1:
                break
        extents = [1] * view.rank
        for axis in range(view.last, max(view.last - most_axes, -1), -1):
            extents[axis] = min(box[axis], room)
            room //= round_up(box[axis], row if axis == view.last else 1)
            if not room:
                break
        if min(extents) < 1:
            raise Unsuitable("UB has no room for a tile")
        return cls(Grid.row_major(view, box), tuple(extents))

    def tiles(self) -> Iterator[Tile]:
        """Loop over this block's tiles."""
        box = self.boxes.tile(asc.get_block_idx())
        grid = Grid.row_major(replace(self.boxes.view, sizes=box.extents), self.extents)
        for tile in grid.tiles(range(grid.total)):
            yield Tile(box.source + tile.source, box.output + tile.output, tile.extents)


@dataclass(frozen=True)
class _Sliced:
    cuts: _Cuts

    @property
    def view(self) -> View:
        return self.cuts.boxes.view

    @property
    def blocks(self) -> int:
        return self.cuts.boxes.total

    def record(self) -> Record:
        shapes = {"coreShape": self.cuts.boxes.extents, "tileShape": self.cuts.extents}
        return {"realCoreNum": self.blocks} | {name: list(x) for name, x in shapes.items()}


@dataclass(frozen=True)
class PackedBursts(_Sliced):
    """Rows are packed as they are loaded, so that each plane of a tile leaves in one burst."""

    key = 100

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        *outer, rows, row = 1, *self.cuts.extents
        room = math.prod(outer) * round_up(rows * row, self.view.block)
        relay(self, source, output, self.cuts.tiles(), room)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        size = self.view.itemsize
        *_, outer, inner, rows, row = 1, 1, 1, *extents
        *_, outer_step, inner_step, pitch, _ = 0, 0, row, *self.view.strides
        plane = round_up(rows * row * size, BLOCK_BYTES)
        strides = inner_step * size, plane, outer_step * size, inner * plane
        params = asc.DataCopyExtParams(rows, row * size, (pitch - row) * size, 0)
        around = asc.LoopModeParams(inner, outer, *strides) if inner * outer > 1 else None
        asc.data_copy_pad(dst, src, params, loop=around, compact=True)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        _store_rows(dst, src, math.prod(extents[:-2]), math.prod(extents[-2:]))


def _store_rows(dst: asc.GlobalTensor, src: asc.LocalTensor, rows: int, row: int) -> None:
    """Store rows that start on blocks in UB, and follow each other in GM."""
    pitch = round_up(row, BLOCK_BYTES // src.dtype.itemsize)
    if pitch == row:
        copy_run(dst, src, rows * row)
    else:
        copy_rows(dst, src, row, [Loop(rows, row, pitch)], loop_mode=True)


def _room(view: View, target: Target) -> int:
    """Return the elements in one of two buffers. A tiny UB is let off the reserve."""
    usable = max(target.ub_bytes - _RESERVED_BYTES, target.ub_bytes // 2)
    return round_down(usable // 2 // view.itemsize, view.block)


def plan_packed_bursts(view: View, target: Target, forced: bool) -> PackedBursts:
    require_nddma(target)
    if view.strides[-1] != 1:
        raise Unsuitable(f"the last stride is {view.strides[-1]}, so rows are not contiguous")
    if (row_bytes := view.sizes[-1] * view.itemsize) < _LEAST_WANTED_BYTES and not forced:
        raise Unsuitable(f"a row has {row_bytes} B, fewer than {_LEAST_WANTED_BYTES} B")
    cuts = _Cuts.of(view, target.cores, _room(view, target), view.block, _BURST_AXES)
    if view.rank > 1 and cuts.extents[-2] > MOST_BURSTS:
        extents = *[1] * (view.rank - 2), MOST_BURSTS, cuts.extents[-1]
        cuts = cuts._replace(extents=extents)
    return PackedBursts(cuts)


@dataclass(frozen=True)
class SteppedRows(_Sliced):
    """Rows are loaded with the elements that they step over, and gathered in registers."""

    key = 300

    def _spanned(self, extents: Sequence[int]) -> list[int]:
        return [*extents[:-1], (extents[-1] - 1) * self.view.strides[-1] + 1]

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        view, dtype, largest = self.view, source.dtype, self.cuts.extents
        pipe = asc.TPipe()
        inward, outward = asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
        for queue, box in ((inward, self._spanned(largest)), (outward, largest)):
            pipe.init_buffer(queue, 2, padded_elements(box, view.block) * view.itemsize)
        buffer, gather = asc.TBuf(), RegisterGather(dtype)
        pipe.init_buffer(buffer, REPEAT_BYTES)
        steps = buffer.get(gather.signed)
        asc.create_vec_index(steps, 0, gather.lanes)
        asc.muls(steps, steps, view.strides[-1], gather.lanes)
        table = buffer.get(gather.unsigned)

        def gather_tile(
            dst: asc.LocalTensor, src: asc.LocalTensor, extents: tuple[int, ...]
        ) -> None:
            asc.vf_call(self._gather, dst, src, table, extents)

        relay_gathered(self, source, output, self.cuts.tiles(), inward, outward, gather_tile)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        copy_padded_box(dst, src, self._spanned(extents), self.view.strides, loop_mode=True)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        _store_rows(dst, src, math.prod(extents[:-1]), extents[-1])

    def _gather(
        self,
        dst: asc.LocalTensor,
        src: asc.LocalTensor,
        table: asc.LocalTensor,
        extents: Sequence[int],
    ) -> None:
        gather, block, columns = RegisterGather(dst.dtype), self.view.block, extents[-1]
        before, after = round_up(self._spanned(extents)[-1], block), round_up(columns, block)
        indexes = reg.load_align(table, 0)
        for column, mask in gather.along(columns):
            for row in reg.loop(math.prod(extents[:-1])):
                read = row * before + column * self.view.strides[-1]
                gather.move(dst, row * after + column, src, reg.adds(indexes, read), mask)


def plan_stepped_rows(view: View, target: Target, forced: bool) -> SteppedRows:
    require_nddma(target)
    step, size = view.strides[-1], view.itemsize
    if not 1 < step <= _LONGEST_STEP:
        raise Unsuitable(f"the last stride is {step}, not from 2 to {_LONGEST_STEP}")
    is_short = ((view.sizes[-1] - 1) * step + 1) * size < CACHE_LINE_BYTES
    if not forced and (is_short or view.nbytes <= _LEAST_CORE_BYTES):
        raise Unsuitable(
            f"a row spans under {CACHE_LINE_BYTES} B, or the output has at most "
            f"{_LEAST_CORE_BYTES} B"
        )
    usable = _room(view, target) * size - REPEAT_BYTES // 2
    room = min(usable // (step + 1), _MOST_GATHERED_BYTES // step)
    room = round_down(room, CACHE_LINE_BYTES) // size
    return SteppedRows(_Cuts.of(view, target.cores, max(room, 0), view.block, _BURST_AXES))


@dataclass(frozen=True)
class NddmaBoxes(_Sliced):
    key = 102

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        relay(self, source, output, self.cuts.tiles(), math.prod(self.cuts.extents))

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        box = extents[-NDDMA_AXES:]
        load_box(dst, src, box, dense_strides(box), self.view.strides[-NDDMA_AXES:])

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        copy_run(dst, src, math.prod(extents))


def plan_nddma_boxes(view: View, target: Target, forced: bool) -> NddmaBoxes:
    require_nddma(target)
    line = CACHE_LINE_BYTES // view.itemsize
    pairs = zip(view.sizes, view.strides, strict=True)
    wanted = view.itemsize * math.prod(min(size, ceil_div(line, step)) for size, step in pairs)
    is_for_threads = _MOST_FOR_NDDMA < view.elements <= asc.simt.MOST_ITEMS
    if not forced and wanted < _LEAST_WANTED_BYTES and is_for_threads:
        raise Unsuitable(f"it wants {wanted} B of a cache line, fewer than {_LEAST_WANTED_BYTES} B")
    return NddmaBoxes(_Cuts.of(view, target.cores, _room(view, target), 1, NDDMA_AXES))


@dataclass(frozen=True)
class Sparse(Simt):
    key = 200
    threads = 2048


def plan_sparse(view: View, target: Target, forced: bool) -> Sparse:
    plan_simt(view, target, forced=True)
    return Sparse(view, ceil_div(view.elements, target.cores))
