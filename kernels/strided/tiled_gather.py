"""Tiled gather, for chips without NDDMA or SIMT. This strategy is ours, not the vendor's.

A tile is loaded by bursts in the input's order, rearranged by one gather, and stored by bursts
in the output's order. Every tile has the same layout in UB, so one table of offsets serves all.
A chip that cannot gather single bytes gathers them as float16, which holds each exactly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from perfmodel import Target, asc
from perfmodel.host import BLOCK_BYTES, round_up

from .copies import Loop, Tensor, copy_rows
from .offsets import LEAST_SCRATCH_BYTES, gather_by_bytes, repeat_offsets, write_offsets
from .plan import Record, Unsuitable, require_gather
from .tiles import Grid, SharedInRuns, relay_gathered
from .view import View, span

_OFFSET_BYTES = 4
_WIDE = asc.float16
_LEAST_SHARED_TILE_BYTES = 2048
"""Below this a tile grows even if that leaves cores idle."""


@dataclass(frozen=True)
class _Layout:
    """A tile in UB, as runs of GM that each start on a block."""

    run_axes: tuple[int, ...]
    """The axes that lie within one run, and so keep the strides that they have in GM."""
    row_axes: tuple[int, ...]
    """The axes that step from run to run, innermost first."""
    gm_strides: tuple[int, ...]
    strides: tuple[int, ...]
    pitch: int
    elements: int

    @classmethod
    def of(
        cls, extents: Sequence[int], gm_strides: Sequence[int], block: int, widest_gap: int
    ) -> _Layout:
        """Make runs as long as they can be, reaching over gaps of up to `widest_gap` elements."""
        axes = [axis for axis, extent in enumerate(extents) if extent > 1]
        axes.sort(key=lambda axis: gm_strides[axis])
        run, inside = 1, 0
        while inside < len(axes) and gm_strides[axes[inside]] <= run + widest_gap:
            run += (extents[axes[inside]] - 1) * gm_strides[axes[inside]]
            inside += 1
        strides, pitch = list(gm_strides), round_up(run, block)
        elements = pitch
        for axis in axes[inside:]:
            strides[axis], elements = elements, elements * extents[axis]
        within, between = tuple(sorted(axes[:inside])), tuple(axes[inside:])
        return cls(within, between, tuple(gm_strides), tuple(strides), pitch, elements)

    def copy(self, dst: Tensor, src: Tensor, extents: Sequence[int], loop_mode: bool) -> None:
        """Copy a tile, which may be a short one, into or out of this layout."""
        run = 1 + sum((extents[axis] - 1) * self.strides[axis] for axis in self.run_axes)
        loops = [
            Loop(extents[axis], self.gm_strides[axis], self.strides[axis]) for axis in self.row_axes
        ]
        copy_rows(dst, src, run, loops, loop_mode)


@dataclass(frozen=True)
class TiledGather(SharedInRuns):
    loop_mode: bool
    widens: bool = False
    """Whether bytes are cast to float16 for the gather, and back."""
    key = None

    @cached_property
    def loaded(self) -> _Layout:
        # A gap within a block is cheaper to load than the padding of another burst.
        return _Layout.of(self.grid.extents, self.view.strides, self.view.block, self.view.block)

    @cached_property
    def gathered(self) -> _Layout:
        # The table has this layout too, so its rows must start on blocks as well.
        block = max(self.view.block, BLOCK_BYTES // _OFFSET_BYTES)
        return _Layout.of(self.grid.extents, self.view.output_strides, block, 0)

    @property
    def buffer_bytes(self) -> tuple[int, int, int]:
        """The bytes of an input buffer, of an output buffer and of the table."""
        itemsize, elements = self.view.itemsize, self.gathered.elements
        return (
            self.loaded.elements * itemsize,
            max(elements * itemsize, LEAST_SCRATCH_BYTES),
            elements * _OFFSET_BYTES,
        )

    @property
    def ub_bytes(self) -> int:
        inward, outward, table = self.buffer_bytes
        return 2 * inward + 2 * outward + table + self._wide_elements * _WIDE.itemsize

    @property
    def _wide_elements(self) -> int:
        return self.loaded.elements + self.gathered.elements if self.widens else 0

    def record(self) -> Record:
        return {
            "storageOffset": self.view.offset,
            "blockNum": self.blocks,
            "loopsPerCore": self.share,
            "tileShape": list(self.grid.extents),
            "tileCounts": list(self.grid.counts),
            "ubBytes": self.ub_bytes,
        }

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        dtype, (input_bytes, output_bytes, table_bytes) = source.dtype, self.buffer_bytes
        pipe = asc.TPipe()
        inward = asc.TQue(asc.TPosition.VECIN)
        outward = asc.TQue(asc.TPosition.VECOUT)
        offsets = asc.TBuf()
        pipe.init_buffer(inward, 2, input_bytes)
        pipe.init_buffer(outward, 2, output_bytes)
        pipe.init_buffer(offsets, table_bytes)
        wide = asc.TBuf()
        if self.widens:
            pipe.init_buffer(wide, self._wide_elements * _WIDE.itemsize)
        scratch = outward.alloc_tensor(dtype)
        self._write_table(offsets.get(asc.int32), scratch)
        outward.free_tensor(scratch)
        table = offsets.get(asc.uint32)

        def gather_tile(
            dst: asc.LocalTensor, src: asc.LocalTensor, extents: tuple[int, ...]
        ) -> None:
            # A short tile also gathers lanes that were not loaded, and does not store them.
            count = span(extents, self.gathered.strides) + 1
            if self.widens:
                before = wide.get(_WIDE)
                after = before[self.loaded.elements :]
                asc.cast(before, src, asc.RoundMode.CAST_NONE, self.loaded.elements)
                gather_by_bytes(after, before, table, 0, count)
                asc.cast(dst, after, asc.RoundMode.CAST_NONE, count)
            else:
                gather_by_bytes(dst, src, table, 0, count)

        tiles = self.grid.tiles(self.own_numbers())
        relay_gathered(self, source, output, tiles, inward, outward, gather_tile)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        self.loaded.copy(dst, src, extents, self.loop_mode)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        self.gathered.copy(dst, src, extents, self.loop_mode)

    def _write_table(self, table: asc.LocalTensor, scratch: asc.LocalTensor) -> None:
        extents, layout = self.grid.extents, self.gathered
        itemsize = _WIDE.itemsize if self.widens else self.view.itemsize
        strides = [stride * itemsize for stride in self.loaded.strides]
        asc.duplicate(table, 0, layout.pitch)  # the padding of a row must point somewhere
        if layout.run_axes:
            box = [extents[axis] for axis in layout.run_axes]
            write_offsets(table, scratch, box, [strides[axis] for axis in layout.run_axes])
        for axis in layout.row_axes:
            repeat_offsets(table, layout.strides[axis], extents[axis], strides[axis])


def plan_tiled_gather(view: View, target: Target, forced: bool) -> TiledGather:
    """Double the tile along the input's fast axes or the output's, whichever has got less."""
    widens = view.itemsize == 1 and target.chip.rate("gather", "uint8") is None
    if not widens:
        require_gather(view, target)

    def with_extents(extents: Sequence[int]) -> TiledGather:
        grid = Grid.row_major(view, extents)
        return TiledGather(grid, target.cores, target.chip.features.nddma, widens)

    def is_allowed(plan: TiledGather) -> bool:
        is_small = math.prod(plan.grid.extents) * view.itemsize <= _LEAST_SHARED_TILE_BYTES
        if view.itemsize <= 2 and plan.loaded.elements > target.chip.limits["narrow_offset"].most:
            return False
        return plan.ub_bytes <= target.ub_bytes and (is_small or plan.grid.total >= target.cores)

    plan = with_extents([1] * view.rank)
    if not is_allowed(plan):
        raise Unsuitable(f"it needs at least {plan.ub_bytes} B of UB, not {target.ub_bytes} B")
    output_order = range(view.last, -1, -1)
    input_order = sorted(output_order, key=lambda axis: view.strides[axis] or math.inf)
    while plan.grid.total > 1:
        choices = [_doubled(plan.grid, order) for order in (output_order, input_order)]
        choices.sort(key=lambda choice: choice[0])
        larger = next(filter(is_allowed, (with_extents(extents) for _, extents in choices)), None)
        if larger is None:
            break
        plan = larger
    return plan


def _doubled(grid: Grid, order: Sequence[int]) -> tuple[int, list[int]]:
    """Return the elements that a tile has in a row along `order`, and extents that double them."""
    extents, length = list(grid.extents), 1
    for axis in order:
        length *= extents[axis]
        if grid.counts[axis] > 1:
            extents[axis] = min(2 * extents[axis], grid.view.sizes[axis])
            break
    return length, extents
