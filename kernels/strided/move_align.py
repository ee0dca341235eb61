"""Move-align: ordinary burst copies, one burst for each contiguous row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from perfmodel import Target, asc
from perfmodel.host import BLOCK_BYTES, round_up

from .copies import copy_padded_box
from .plan import Record, Unsuitable
from .single_cut import SingleCut
from .tiles import Grid, relay
from .view import View, padded_elements

LEAST_ROW_BYTES = 128
_LEAST_STRIDE_RANGE_BYTES = 32
_BURST_AXES = 4


@dataclass(frozen=True)
class MoveAlign:
    """The single-cut tiles, of at most four axes."""

    cut: SingleCut
    loop_mode: bool

    @property
    def view(self) -> View:
        return self.cut.view

    @property
    def key(self) -> int:
        return 100 + self.view.itemsize

    @cached_property
    def grid(self) -> Grid:
        cut = self.cut
        return cut.whole_axes(_BURST_AXES) if cut.inner_axes > _BURST_AXES else cut.grid

    @property
    def blocks(self) -> int:
        return min(self.grid.total, self.cut.cores)

    def record(self) -> Record:
        record, axes = self.cut.record(), self.cut.inner_axes
        if axes > _BURST_AXES:
            record |= self.cut.loop_record(self.grid, self.view.rank - _BURST_AXES)
            record |= {"ubFactorTail": 0, "innerAxisFactorTail": 0}
        # The vendor's kernel reads neither of these two fields.
        strides = record["nddmaDstStride"]
        plane_bytes = strides[2] * self.view.itemsize
        if axes >= 3 and plane_bytes % BLOCK_BYTES:
            record["en32BAligned"] = 1
            strides[2] = round_up(plane_bytes, BLOCK_BYTES)
            strides[1] = strides[2] * record["nddmaLoop"][2] if axes > 3 else 0
        return record

    def run(self, source: asc.GlobalTensor, output: asc.GlobalTensor) -> None:
        room = padded_elements(self.grid.largest, self.view.block)
        relay(self, source, output, self.grid.tiles(self.grid.dealt()), room)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None:
        copy_padded_box(dst, src, extents, self.view.strides, self.loop_mode)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]) -> None:
        copy_padded_box(dst, src, extents, self.view.output_strides, self.loop_mode)
        # The vendor waits here, so its second buffer gains nothing.
        asc.set_flag(asc.HardEvent.MTE3_S)
        asc.wait_flag(asc.HardEvent.MTE3_S)


def plan_move_align(view: View, target: Target, forced: bool) -> MoveAlign:
    if view.strides[-1] != 1 and view.sizes[-1] != 1:
        raise Unsuitable(f"the last stride is {view.strides[-1]}, so rows are not contiguous")
    if not forced:
        _check_worthwhile(view)
    # Loop mode came with NDDMA, and has no feature of its own.
    return MoveAlign(SingleCut.of(view, target), loop_mode=target.chip.features.nddma)


def _check_worthwhile(view: View) -> None:
    row_bytes = view.sizes[-1] * view.itemsize
    range_bytes = (max(view.strides) - min(view.strides)) * view.itemsize
    if row_bytes < LEAST_ROW_BYTES:
        raise Unsuitable(f"a row has {row_bytes} B, fewer than {LEAST_ROW_BYTES} B")
    if range_bytes < _LEAST_STRIDE_RANGE_BYTES:
        raise Unsuitable(
            f"the merged strides {list(view.strides)} lie within {range_bytes} B of each other, "
            f"less than {_LEAST_STRIDE_RANGE_BYTES} B"
        )
    if len(set(view.strides)) < view.rank:
        raise Unsuitable(f"two of the merged strides {list(view.strides)} are equal")
