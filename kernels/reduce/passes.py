"""A chain of steps over each row of a tile: kept in registers, or a pass through UB for each.

llm/passes.py does the same for other operators with other instructions, so neither can stand in
for the other. Here each row has a fused function of its own, and of a tile that is needed again
only each row's first repeat is copied before it is reduced.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from perfmodel import asc
from perfmodel.host import ceil_div

from ..common.buffers import scratch
from ..common.wide import HALF_BLOCK, WIDE, WIDE_BLOCK, widened
from .combiners import COMBINERS
from .fold import Folder
from .matrix import BLOCKS_PER_REPEAT, Matrix, combine

_MOST_SLICES = 4
_BINARY_CALLS = {"sub": asc.sub, "mul": asc.mul, "div": asc.div}
_REDUCE_IN_REGISTERS = {"sum": asc.reg.reduce_sum, "max": asc.reg.reduce_max}


class Extent(NamedTuple):
    """The size of a tile. Every tensor of a pass has this pitch."""

    rows: int
    columns: int
    pitch: int

    @property
    def size(self) -> int:
        return self.rows * self.pitch


class RowStep(NamedTuple):
    """``exp``, ``square``, or a binary operation whose right side is `operand`."""

    name: str
    operand: Matrix | asc.LocalTensor | None = None
    """A matrix has a value for each element, and a tensor has one for each row."""


class Total(NamedTuple):
    """Asks for the ``sum`` or the ``max`` of each row, as consecutive elements of `dst`."""

    kind: str
    dst: asc.LocalTensor


class Pass(NamedTuple):
    """Steps over a widened tile. The result is stored, has its rows reduced, or both."""

    extent: Extent
    source: asc.LocalTensor
    steps: Sequence[RowStep]
    store: asc.LocalTensor | None
    total: Total | None


class PassRunner(Protocol):
    def widened(self, tile: asc.LocalTensor, room: asc.LocalTensor, count: int) -> asc.LocalTensor:
        """Return a tile in the form that `run` reads, which may be a copy in `room`."""

    def run(self, one_pass: Pass) -> None:
        """Issue the instructions of a pass."""


class InRegisters:
    """One fused function for each row, which widens as it loads and narrows as it stores."""

    def widened(self, tile: asc.LocalTensor, room: asc.LocalTensor, count: int) -> asc.LocalTensor:
        return tile

    def run(self, one_pass: Pass) -> None:
        extent, source, steps, store, total = one_pass
        slices = _slice_count(extent.columns) if total else 1
        length = extent.columns // slices

        def over_slice(row: int, column: int) -> asc.RegTensor:
            start = row * extent.pitch + column
            value = _apply_in_registers(_load(source[start:]), steps, row, column)
            if store is not None:
                stored = value if store.dtype is WIDE else asc.reg.cast(value, store.dtype)
                asc.reg.store_align(store[start:], stored)
            return value

        def over_row(row: int) -> None:
            values = [over_slice(row, each * length) for each in range(slices)]
            if total:
                value = functools.reduce(COMBINERS[total.kind].in_registers, values)
                asc.reg.store_first(total.dst[row:], _REDUCE_IN_REGISTERS[total.kind](value))

        for row in range(extent.rows):
            asc.vf_call(over_row, row, count=length)


def _slice_count(columns: int) -> int:
    """Return into how many equal slices, each starting on a block, a reduced row is unrolled.

    Every iteration of a reduction waits for the running total, so fewer, longer ones are faster.
    """
    blocks, ragged = divmod(columns, HALF_BLOCK)
    return 1 if ragged else math.gcd(blocks, _MOST_SLICES)


def _load(tensor: asc.LocalTensor) -> asc.RegTensor:
    value = asc.reg.load_align(tensor)
    return value if value.dtype is WIDE else asc.reg.cast(value, WIDE, asc.RoundMode.CAST_NONE)


def _apply_in_registers(
    value: asc.RegTensor, steps: Sequence[RowStep], row: int, column: int
) -> asc.RegTensor:
    for name, operand in steps:
        if operand is None:
            value = asc.reg.mul(value, value) if name == "square" else asc.reg.apply(name, value)
        elif isinstance(operand, Matrix):
            value = asc.reg.apply(name, value, _load(operand.at(row, column)))
        else:
            value = asc.reg.apply(name, value, asc.reg.load_broadcast(operand[row:]))
    return value


class ThroughUb:
    """One pass over the whole tile for each step."""

    widened = staticmethod(widened)

    def __init__(self, pipe: asc.TPipe, largest: Extent) -> None:
        self._spare = scratch(pipe, "spare", WIDE, largest.size)
        self._spread = scratch(
            pipe, "spread", WIDE, (largest.rows + BLOCKS_PER_REPEAT) * WIDE_BLOCK
        )

    def run(self, one_pass: Pass) -> None:
        extent, source, steps, store, total = one_pass
        target = store if store is not None and store.dtype is WIDE else self._spare
        for step in steps:
            self._apply(extent, target, source, step)
            source = target
        if store is not None and store is not target:
            asc.cast(store, source, asc.RoundMode.CAST_RINT, extent.size)
        if total:
            self._reduce(extent, Matrix(source, extent.pitch), total)

    def _apply(
        self, extent: Extent, dst: asc.LocalTensor, src: asc.LocalTensor, step: RowStep
    ) -> None:
        rows, columns, pitch = extent
        name, operand = step
        if name == "square":
            asc.mul(dst, src, src, extent.size)
        elif operand is None:
            asc.apply(name, dst, src, count=extent.size)
        else:
            if not isinstance(operand, Matrix):
                repeats = ceil_div(rows, BLOCKS_PER_REPEAT)
                asc.brcb(self._spread, operand, repeats, asc.BrcbRepeatParams())
                operand = Matrix(self._spread, WIDE_BLOCK, spread=True)
            call = _BINARY_CALLS[name]
            combine(call, Matrix(dst, pitch), Matrix(src, pitch), operand, rows, columns)

    def _reduce(self, extent: Extent, tile: Matrix, total: Total) -> None:
        rows, columns, pitch = extent
        folder, lanes = Folder(COMBINERS[total.kind], fused=False), tile.lanes
        if columns > lanes and tile.tensor is not self._spare:
            # The tile is needed again, so the running totals go to the spare buffer.
            gap, totals = tile.pitch_blocks - BLOCKS_PER_REPEAT, Matrix(self._spare, pitch)
            first_repeats = asc.DataCopyParams(rows, BLOCKS_PER_REPEAT, gap, gap)
            asc.data_copy(totals.tensor, tile.tensor, first_repeats)
            folder.accumulate(totals, tile.from_column(lanes), rows, columns - lanes)
            tile, columns = totals, lanes
        folder.across(total.dst, tile, rows, columns)
