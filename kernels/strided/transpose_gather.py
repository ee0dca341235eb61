"""A transpose of the last axis that loads long runs, and gathers them into other long runs.

After hicann/ops-math@c419332, conversion/transpose: transpose_tiling_with_gather_arch35.cpp and
op_kernel/arch35/transpose_with_gather.h.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfmodel import Target, asc
from perfmodel.host import ceil_div, round_down, round_up

from ..common.wide import Offset
from .copies import Loop, copy_rows
from .offsets import LEAST_SCRATCH_BYTES, RegisterGather, write_offsets
from .permutation import input_order, layout, output_order, record_of, volume
from .plan import CACHE_LINE_BYTES, Record, Unsuitable, require_nddma
from .tiles import Grid, SharedInRuns, last_piece, relay_gathered
from .view import View

reg = asc.reg

_MOST_RUN_AXES = 3
_LEAST_TILE_BYTES = 32 << 10
_SUB_BANK_BYTES = 8
_TABLES = 4
"""One for a whole tile, and one for each way in which a tile can be short."""


@dataclass(frozen=True)
class WithGather(SharedInRuns):
    read: tuple[int, ...]
    """The axes of a run of the input, fastest first. Only the last may be cut."""
    written: tuple[int, ...]
    """The same for the output."""
    key = 10006

    @property
    def _between_reads(self) -> list[int]:
        """The output's last axis comes first, so that one gather strides evenly."""
        others = [x for x in input_order(self.view) if x in self.written and x not in self.read]
        return sorted(others, key=lambda axis: axis != self.view.last)

    @property
    def _between_writes(self) -> list[int]:
        return [x for x in output_order(self.view) if x in self.read and x not in self.written]

    def loaded(self, extents: Sequence[int]) -> list[int]:
        """The bursts of a load are packed, and only its loops start on blocks."""
        order = [*self.read, *self._between_reads]
        return layout(extents, order, min(len(self.read) + 1, len(order)), self.view.block)

    def gathered(self, extents: Sequence[int]) -> list[int]:
        order = [*self.written, *self._between_writes]
        return layout(extents, order, len(self.written), self.view.block)

    def record(self) -> Record:
        return {"usedCoreCnt": self.blocks, "blkFactor": self.share, **record_of(self.grid)}

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        view, dtype, largest = self.view, source.dtype, self.grid.largest
        pipe = asc.TPipe()
        inward, outward = asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
        pipe.init_buffer(inward, 2, self.loaded(largest)[-1] * view.itemsize)
        gathered_bytes = self.gathered(largest)[-1] * view.itemsize
        pipe.init_buffer(outward, 2, max(gathered_bytes, LEAST_SCRATCH_BYTES))
        scratch = outward.alloc_tensor(dtype)
        tables = self._tables(pipe, scratch)
        outward.free_tensor(scratch)

        def gather_tile(
            dst: asc.LocalTensor, src: asc.LocalTensor, extents: tuple[int, ...]
        ) -> None:
            asc.vf_call(self._gather, dst, src, tables[extents], extents)

        tiles = self.grid.tiles(self.own_numbers())
        relay_gathered(self, source, output, tiles, inward, outward, gather_tile)

    def _tables(
        self, pipe: asc.TPipe, scratch: asc.LocalTensor
    ) -> dict[tuple[int, ...], asc.LocalTensor]:
        """For each shape of tile, say where the elements of the output's first run were loaded."""
        gather = RegisterGather(scratch.dtype)
        lengths = [
            dict.fromkeys((extent, last_piece(size, extent)))
            for size, extent in zip(self.view.sizes, self.grid.largest, strict=True)
        ]
        tables, axes = {}, self.written[::-1]
        for extents in itertools.product(*lengths):
            buffer, strides = asc.TBuf(), self.loaded(extents)
            pipe.init_buffer(buffer, volume(extents, axes) * gather.signed.itemsize)
            box = [extents[axis] for axis in axes]
            write_offsets(buffer.get(gather.signed), scratch, box, [strides[axis] for axis in axes])
            tables[extents] = buffer.get(gather.unsigned)
        return tables

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        size, in_ub = self.view.itemsize, self.loaded(extents)
        loops = [Loop(extents[x], self.view.strides[x], in_ub[x]) for x in self._between_reads]
        run = volume(extents, self.read)
        bursts, inner, outer, *_ = *loops, *[Loop(1, run, 0)] * _MOST_RUN_AXES
        strides = [size * each for loop in (inner, outer) for each in loop[1:]]
        params = asc.DataCopyExtParams(bursts.steps, run * size, (bursts.gm_stride - run) * size, 0)
        around = asc.LoopModeParams(inner.steps, outer.steps, *strides)
        asc.data_copy_pad(dst, src, params, loop=around, compact=True)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        in_gm, in_ub = self.view.output_strides, self.gathered(extents)
        loops = [Loop(extents[x], in_gm[x], in_ub[x]) for x in self._between_writes]
        copy_rows(dst, src, volume(extents, self.written), loops, loop_mode=True)

    def _gather(
        self,
        dst: asc.LocalTensor,
        src: asc.LocalTensor,
        table: asc.LocalTensor,
        extents: Sequence[int],
    ) -> None:
        """A register of indexes is loaded once, and moved on from each run to the next."""
        before, after = self.loaded(extents), self.gathered(extents)
        gather = RegisterGather(dst.dtype)

        def offsets(axes: Sequence[int]) -> Iterator[tuple[Offset, Offset]]:
            """Loop over the runs, and yield where each begins in both buffers."""
            if not axes:
                yield 0, 0
                return
            for step in reg.loop(extents[axes[-1]]):
                for read, written in offsets(axes[:-1]):
                    yield read + step * before[axes[-1]], written + step * after[axes[-1]]

        for first, mask in gather.along(volume(extents, self.written)):
            indexes = reg.load_align(table, first)
            for read, written in offsets(self._between_writes):
                gather.move(dst, first + written, src, reg.adds(indexes, read), mask)


def plan_with_gather(view: View, target: Target, forced: bool) -> WithGather:
    require_nddma(target)
    inward = input_order(view)
    if inward[0] == view.last:
        raise Unsuitable("the last axis stays the last")
    room = _room(view, target.ub_bytes)
    side = _side(view, room, view.sizes[inward[0]])
    read, written = (_run_axes(view, order, side) for order in (inward, output_order(view)))

    def with_extents(extents: Sequence[int]) -> WithGather:
        return WithGather(Grid(view, tuple(extents), tuple(inward)), target.cores, read, written)

    extents, cut = _tile(view, read, written, room, side)
    while min(extents) > 0:  # shorten one axis until the padded tile fits both buffers
        plan = with_extents(extents)
        if max(plan.loaded(extents)[-1], plan.gathered(extents)[-1]) <= room:
            break
        extents[cut] -= 1
    else:
        raise Unsuitable(f"{target.ub_bytes} B of UB have no room for a tile")
    if _TABLES * round_up(volume(extents, written), view.block) > room:
        raise Unsuitable(f"{target.ub_bytes} B of UB have no room for the indexes")
    if not forced:
        _check_worthwhile(plan, volume(extents, inward[: inward.index(view.last)]))
    return plan


def _room(view: View, ub_bytes: int) -> int:
    """Return the elements in each of four buffers, which leave room for as many indexes."""
    index_bytes = 2 if view.itemsize <= 2 else 4
    return round_down(ub_bytes // (4 * view.itemsize + index_bytes), view.block)


def _conflicts(step_bytes: int) -> bool:
    """Whether lanes so far apart meet in sub-banks, which an odd number of those avoids."""
    return ceil_div(step_bytes, _SUB_BANK_BYTES) % 2 == 0


def _side(view: View, room: int, row: int) -> int:
    """Return the side of a square tile: whole cache lines, less a sub-bank if that is a pitch."""
    side = round_down(math.isqrt(room), view.block)
    side = round_down(side, CACHE_LINE_BYTES // view.itemsize) or side
    if row > side > 0 and _conflicts(side * view.itemsize):
        side -= _SUB_BANK_BYTES // view.itemsize
    return side


def _run_axes(view: View, order: Sequence[int], side: int) -> tuple[int, ...]:
    """Take axes until they are longer than a side."""
    counts = range(1, min(len(order), _MOST_RUN_AXES) + 1)
    count = next((x for x in counts if volume(view.sizes, order[:x]) > side), counts[-1])
    return tuple(order[:count])


def _tile(
    view: View, read: Sequence[int], written: Sequence[int], room: int, side: int
) -> tuple[list[int], int]:
    """Return a tile's extents before padding is allowed for, and the axis that must give way."""
    sizes, (*in_read, read_cut), (*in_written, written_cut) = view.sizes, read, written
    whole = sorted({*in_read, *in_written})
    extents = [size if axis in whole else 1 for axis, size in enumerate(sizes)]
    most = room // volume(sizes, whole)
    if read_cut in whole and written_cut in whole:
        return extents, written_cut
    if written_cut in whole:
        extents[read_cut] = min(sizes[read_cut], most)
        return extents, read_cut
    if read_cut in whole or read_cut == written_cut:
        # The tables must fit too.
        longest = round_down(room // _TABLES, view.block)
        longest //= round_up(volume(sizes, in_written), view.block)
        extents[written_cut] = min(sizes[written_cut], most, longest)
        return extents, written_cut
    shared = volume(sizes, [axis for axis in in_read if axis in in_written])
    if set(read) & set(written):
        side = math.isqrt(round_down(room // shared, view.block))
    for axis, inner in ((read_cut, in_read), (written_cut, in_written)):
        extents[axis] = min(sizes[axis], side // (volume(sizes, inner) // shared))
    return extents, written_cut


def _check_worthwhile(plan: WithGather, step: int) -> None:
    """`step` is the distance in UB between the elements that neighbouring lanes gather."""
    itemsize = plan.view.itemsize
    if (tile_bytes := math.prod(plan.grid.extents) * itemsize) < _LEAST_TILE_BYTES:
        raise Unsuitable(f"a tile has {tile_bytes} B, fewer than {_LEAST_TILE_BYTES} B")
    if _conflicts(step * itemsize):
        raise Unsuitable(f"lanes {step * itemsize} B apart would meet in the banks of UB")
    if plan.blocks < plan.cores // 2:
        raise Unsuitable(f"it has work for {plan.blocks} of {plan.cores} cores")
