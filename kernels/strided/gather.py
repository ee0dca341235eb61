"""UB gather: every core loads all that is viewed, and gathers its tiles from that."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from perfmodel import Target, asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_down, round_up

from .copies import copy_run
from .offsets import LEAST_SCRATCH_BYTES, gather_by_bytes, gather_by_indexes, write_offsets
from .plan import Record, Unsuitable, left_aligned, require_gather, useful_cores
from .tiles import Grid, last_piece
from .view import View

_TILE_AXES = 3
_LEAST_TILE_BYTES = 2048
_MOST_NARROW_INDEX = 65535
_TABLES = {
    2: (asc.int16, asc.uint16, gather_by_indexes),
    4: (asc.int32, asc.uint32, gather_by_bytes),
}
"""By an entry's bytes: the type that it is computed in, the type that it is used in, and how."""


class _Split(NamedTuple):
    """Each core takes `share` indexes of the axes up to `axis`, counted together."""

    axis: int
    share: int
    last_share: int
    blocks: int
    indexes: int
    """All such indexes. The vendor leaves this and `pieces` at 0 for a single core."""
    pieces: int
    """The shares along `axis` alone."""


class _Walk(NamedTuple):
    """A core goes `length` along the tile's axis, `step` at a time, and does so `repeats` times."""

    length: int
    step: int
    repeats: int


@dataclass(frozen=True)
class Gather:
    view: View
    ub_bytes: int
    split: _Split
    axis: int
    """A tile is some indexes of this axis, with all that follows."""
    capacity: int
    """The most elements in a tile."""
    offset_bytes: int
    key = 500

    @property
    def blocks(self) -> int:
        return self.split.blocks

    @property
    def volume(self) -> int:
        """Elements in one index of the tile's axis."""
        return self.view.output_strides[self.axis]

    def _walk(self, share: int) -> _Walk:
        """Return the walk of a core that has this share of the split."""
        sizes, length, repeats = self.view.sizes, share, 1
        if self.axis > self.split.axis:
            length = sizes[self.axis]
            repeats = share * math.prod(sizes[self.split.axis + 1 : self.axis])
        return _Walk(length, min(length, self.capacity // self.volume), repeats)

    @property
    def step(self) -> int:
        return self._walk(self.split.share).step

    def record(self) -> Record:
        view, split, axis = self.view, self.split, self.axis
        pieces = ceil_div(view.sizes[axis], self.step)
        is_whole = axis > split.axis and view.sizes[axis] * self.volume < self.capacity
        main_blocks = split.blocks - split.blocks // split.pieces if axis == split.axis > 0 else 0
        return {
            "storageOffset": view.offset,
            "ubSizePlatForm": self.ub_bytes,
            "outDimNum": view.rank,
            "inDataLen": view.span + 1,
            "inUbSize": _input_bytes(view),
            "blockNum": split.blocks,
            "mainBlockCnt": main_blocks,
            "blockAxisIdx": split.axis,
            "tilingAxisIdx": axis,
            "preSize": self.volume * (view.sizes[axis] if is_whole else 1),
            "coreCurAxisFactor": split.indexes,
            "coreInnerAxisFactor": split.share,
            "coreInnerAxisTailFactor": split.last_share,
            "coreOuterAxisFactor": split.pieces,
            "mainBlockUbParam": self._core_record(split.share),
            "tailBlockUbParam": self._core_record(split.last_share),
            "sizeArr": left_aligned(view.sizes, 0),
            "strideArr": left_aligned(view.strides, 0),
            "idxStrideArr": left_aligned(
                [pieces * math.prod(view.sizes[outer:axis]) for outer in range(axis + 1)], 0
            ),
        }

    def _core_record(self, share: int) -> Record:
        length, step, repeats = self._walk(share)
        last_step = last_piece(length, step)
        return {
            "innerAxisFactor": step,
            "innerAxisFactorTail": last_step,
            "outerAxisFactor": ceil_div(length, step),
            "ubFactor": step * self.volume,
            "ubFactorTail": last_step * self.volume,
            "loopsPerCore": ceil_div(length, step) * repeats,
        }

    @cached_property
    def fitted(self) -> tuple[int, int] | None:
        """The step and the number of output buffers that the kernel uses, if any fit.

        The vendor's budget forgets that buffers are rounded up to blocks. Where that overshoots
        UB, the step shrinks or, as a last resort, the second buffer goes.
        """
        for buffers in (2, 1):
            for step in range(self.step, 0, -1):
                table, tile = self._buffer_bytes(step)
                if _input_bytes(self.view) + table + buffers * tile <= self.ub_bytes:
                    return step, buffers
        return None

    def _buffer_bytes(self, step: int) -> tuple[int, int]:
        """Return the bytes of the table, and of an output buffer."""
        elements = step * self.volume
        tile = max(round_up(elements * self.view.itemsize, BLOCK_BYTES), LEAST_SCRATCH_BYTES)
        return round_up(elements * self.offset_bytes, BLOCK_BYTES), tile

    def _pieces(self, step: int) -> Iterator[tuple[int, int, int]]:
        """Yield this core's tiles: where each starts in the input and the output, and its size."""
        view, split, axis, core = self.view, self.split, self.axis, asc.get_block_idx()
        rows = Grid.row_major(view, (*[1] * axis, *view.sizes[axis:]))
        if axis == split.axis:
            first_row, piece = divmod(core, split.pieces or 1)
            first = piece * split.share
            share = min(split.share, view.sizes[axis] - first)
        else:
            first_row, first = core * self._walk(split.share).repeats, 0
            share = split.last_share if core == split.blocks - 1 else split.share
        length, _, repeats = self._walk(share)
        steps = ceil_div(length, step)
        for number in asc.range(repeats * steps):
            repeat, index = divmod(number, steps) if repeats > 1 else (0, number)
            row, start = rows.tile(first_row + repeat), first + index * step
            extent = last_piece(length, step) if index == steps - 1 else step
            yield (
                row.source + start * view.strides[axis],
                row.output + start * self.volume,
                extent * self.volume,
            )

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        assert self.fitted
        view, dtype, (step, buffers) = self.view, source.dtype, self.fitted
        table_bytes, tile_bytes = self._buffer_bytes(step)
        pipe = asc.TPipe()
        inward = asc.TQue(asc.TPosition.VECIN)
        outward = asc.TQue(asc.TPosition.VECOUT)
        offsets = asc.TBuf()
        pipe.init_buffer(inward, 1, _input_bytes(view))
        pipe.init_buffer(outward, buffers, tile_bytes)
        pipe.init_buffer(offsets, table_bytes)

        viewed = inward.alloc_tensor(dtype)
        copy_run(viewed, source, view.span + 1)
        inward.enque(viewed)
        signed, unsigned, gather = _TABLES[self.offset_bytes]
        unit = view.itemsize if gather is gather_by_bytes else 1
        scratch = outward.alloc_tensor(dtype)
        write_offsets(
            offsets.get(signed),
            scratch,
            (step, *view.sizes[self.axis + 1 :]),
            [stride * unit for stride in view.strides[self.axis :]],
        )
        outward.free_tensor(scratch)
        viewed, table = inward.deque(dtype), offsets.get(unsigned)
        for base, start, count in self._pieces(step):
            tile = outward.alloc_tensor(dtype)
            gather(tile, viewed, table, base, count)
            outward.enque(tile)
            tile = outward.deque(dtype)
            copy_run(output[start:], tile, count)
            outward.free_tensor(tile)


def plan_gather(view: View, target: Target, forced: bool) -> Gather:
    require_gather(view, target)
    whole_bytes, quarter = view.input_elements * view.itemsize, target.ub_bytes // 4
    if whole_bytes >= quarter and not forced:
        raise Unsuitable(f"the input has {whole_bytes} B, not under a quarter of UB ({quarter} B)")
    if view.itemsize <= 2 and view.span > (most := target.chip.limits["narrow_offset"].most):
        raise Unsuitable(f"it spans {view.span} elements, and a gather of these reaches {most}")
    # Only a gather in registers takes 16-bit indexes.
    is_narrow = view.itemsize <= 2 and target.chip.features.register_vectors
    spare = round_down(target.ub_bytes - _input_bytes(view), BLOCK_BYTES)
    capacity = spare // (2 * view.itemsize + (2 if is_narrow else 4))
    no_room = Unsuitable(
        f"the {_input_bytes(view)} B viewed leave no room for tiles in {target.ub_bytes} B of UB"
    )
    if capacity < 1:
        raise no_room
    split, axis = _divide(view, useful_cores(view, target), capacity)
    offset_bytes = 2 if is_narrow and view.span * view.itemsize <= _MOST_NARROW_INDEX else 4
    plan = Gather(view, target.ub_bytes, split, axis, capacity, offset_bytes)
    if not forced:
        _check_worthwhile(plan, is_narrow)
    if not plan.fitted:
        raise no_room
    return plan


def _input_bytes(view: View) -> int:
    return round_up((view.span + 1) * view.itemsize, BLOCK_BYTES)


def _divide(view: View, cores: int, capacity: int) -> tuple[_Split, int]:
    """Return the split between cores, and the axis that tiles cut."""
    sizes = view.sizes
    shared = next(axis for axis in range(view.rank) if math.prod(sizes[: axis + 1]) >= cores)
    outermost = max(shared, view.rank - _TILE_AXES)
    filling = (axis for axis in range(outermost, view.rank) if math.prod(sizes[axis:]) >= capacity)
    axis = max(filling, default=outermost)
    rows, size = math.prod(sizes[:shared]), sizes[shared]
    if cores == 1:
        return _Split(0, size, size, 1, 0, 0), axis
    indexes = rows * size
    if axis == shared > 0:  # a core must stay within one row of the earlier axes
        share = ceil_div(size, cores // rows)
        whole_steps = round_up(share, min(share, capacity // view.output_strides[axis]))
        share = whole_steps if whole_steps <= size else share
        blocks, last_share = rows * ceil_div(size, share), last_piece(size, share)
    else:
        share = ceil_div(indexes, cores)
        blocks, last_share = ceil_div(indexes, share), last_piece(indexes, share)
    return _Split(shared, share, last_share, blocks, indexes, ceil_div(size, share)), axis


def _check_worthwhile(plan: Gather, is_narrow: bool) -> None:
    view, elements = plan.view, plan.step * plan.volume
    if elements * view.itemsize <= _LEAST_TILE_BYTES:
        raise Unsuitable(
            f"a tile would have {elements * view.itemsize} B, not over {_LEAST_TILE_BYTES} B"
        )
    reach = view.strides[-1] * (elements - 1) if plan.axis == view.last else plan.volume
    if is_narrow and reach > _MOST_NARROW_INDEX:
        raise Unsuitable(f"a tile reaches index {reach}, which does not fit 16 bits")
