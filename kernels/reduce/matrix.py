"""Vector calls over a rectangle of a matrix in UB, in as few instructions as strides allow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, MOST_REPEATS, REPEAT_BYTES, ceil_div, round_down

BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES

MOST_STRIDE = 255
_BITMAP_LANES = 128

BinaryCall = Callable[..., None]
"""A vector call such as `asc.add`."""


class Matrix(NamedTuple):
    """Rows that start `pitch` elements apart, on whole blocks. With pitch 0 all are one row."""

    tensor: asc.LocalTensor
    pitch: int
    spread: bool = False
    """Whether each row is a single block that stands for all of its columns."""

    def at(self, row: int, column: int = 0) -> asc.LocalTensor:
        """Return the tensor from that element on."""
        view: asc.LocalTensor = self.tensor[row * self.pitch + (0 if self.spread else column) :]
        return view

    def from_column(self, column: int) -> Matrix:
        return self._replace(tensor=self.at(0, column))

    @property
    def pitch_blocks(self) -> int:
        return self.pitch * self.tensor.dtype.itemsize // BLOCK_BYTES

    @property
    def lanes(self) -> int:
        """The elements in one repeat."""
        return REPEAT_BYTES // self.tensor.dtype.itemsize

    @property
    def block(self) -> int:
        """The elements in one block."""
        return BLOCK_BYTES // self.tensor.dtype.itemsize


def combine(
    call: BinaryCall, dst: Matrix, left: Matrix, right: Matrix, rows: int, columns: int
) -> None:
    """Apply a binary call to the first `rows` and `columns` of three matrices."""
    operands = dst, left, right
    block_strides = [0 if each.spread else 1 for each in operands]
    if all(each.pitch == columns and not each.spread for each in operands):
        call(dst.tensor, left.tensor, right.tensor, rows * columns)
    elif _repeats_go_down(operands, rows, columns):
        params = asc.BinaryRepeatParams(*block_strides, *(each.pitch_blocks for each in operands))
        for row, column, lanes, repeats in _down(rows, columns, dst.lanes):
            call(*(each.at(row, column) for each in operands), lanes, repeats, params)
    elif all(block_strides):
        for row in range(rows):
            call(*(each.at(row) for each in operands), columns)
    else:
        repeat_strides = [stride * BLOCKS_PER_REPEAT for stride in block_strides]
        params = asc.BinaryRepeatParams(*block_strides, *repeat_strides)
        for row, column, lanes, repeats in _across(rows, columns, dst.lanes):
            call(*(each.at(row, column) for each in operands), lanes, repeats, params)


def fill(matrix: Matrix, value: float, rows: int, start: int, stop: int) -> None:
    """Write `value` to columns `start` to `stop` of the first `rows`. `start` may be ragged."""
    aligned = round_down(start, matrix.block)
    if aligned < start < stop:
        # An operand starts on a block, so a bitmap protects the elements before the gap.
        end = min(stop, aligned + min(matrix.lanes, _BITMAP_LANES))
        bitmap = (1 << (end - aligned)) - (1 << (start - aligned))
        high, low = divmod(bitmap, 1 << 64)
        stride = matrix.pitch_blocks if matrix.pitch_blocks <= MOST_STRIDE else 0
        for row, repeats in batches(rows, MOST_REPEATS if stride else 1):
            asc.duplicate(matrix.at(row, aligned), value, [low, high], repeats, 1, stride)
        start = end
    if start >= stop:
        return
    if _repeats_go_down((matrix,), rows, stop - start):
        for row, column, lanes, repeats in _down(rows, stop - start, matrix.lanes):
            target = matrix.at(row, start + column)
            asc.duplicate(target, value, lanes, repeats, 1, matrix.pitch_blocks)
    else:
        for row in range(rows):
            asc.duplicate(matrix.at(row, start), value, stop - start)


def combine_in_registers(
    operation: Callable[..., asc.RegTensor],
    dst: Matrix,
    left: Matrix,
    right: Matrix,
    rows: int,
    columns: int,
) -> None:
    """The same as `combine`, for a type that has no calls in repeats."""

    def function() -> None:
        for row, column in _registers(rows, columns, dst.lanes):
            mask = asc.reg.update_mask(columns - column, dst.tensor.dtype)
            terms = [asc.reg.load_align(x.tensor, row * x.pitch + column) for x in (left, right)]
            asc.reg.store_align(dst.tensor, operation(*terms), row * dst.pitch + column, mask=mask)

    asc.vf_call(function)


def fill_in_registers(matrix: Matrix, value: float, rows: int, start: int, stop: int) -> None:
    """The same as `fill`, for such a type."""
    aligned, dtype = round_down(start, matrix.block), matrix.tensor.dtype

    def function() -> None:
        values = asc.reg.duplicate(value, dtype)
        for row, column in _registers(rows, stop - aligned, matrix.lanes):
            kept, covered = (
                asc.reg.update_mask(x - aligned - column, dtype) for x in (start, stop)
            )
            mask = asc.reg.bitwise_and(covered, asc.reg.bitwise_not(kept))
            at = row * matrix.pitch + aligned + column
            asc.reg.store_align(matrix.tensor, values, at, mask=mask)

    if start < stop:
        asc.vf_call(function)


def _registers(rows: int, columns: int, lanes: int) -> Iterator[tuple[Any, Any]]:
    """In a vector function: loop over the row and the first column of each register."""
    for row in asc.reg.loop(rows):
        for step in asc.reg.loop(ceil_div(columns, lanes)):
            yield row, step * lanes


def batches(total: int, most: int) -> Iterator[tuple[int, int]]:
    """Split a count into pieces, each a start and a length."""
    return ((start, min(most, total - start)) for start in range(0, total, most))


def _repeats_go_down(operands: tuple[Matrix, ...], rows: int, columns: int) -> bool:
    """Whether a repeat for each row takes fewer instructions than an instruction for each."""
    calls = ceil_div(columns, operands[0].lanes) * ceil_div(rows, MOST_REPEATS)
    return calls < rows and all(each.pitch_blocks <= MOST_STRIDE for each in operands)


def _down(rows: int, columns: int, lanes: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the row, column, lanes and repeats of calls whose repeats are successive rows."""
    for row, repeats in batches(rows, MOST_REPEATS):
        for column, width in batches(columns, lanes):
            yield row, column, width, repeats


def _across(rows: int, columns: int, lanes: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the same for calls whose repeats go along one row."""
    whole, rest = divmod(columns, lanes)
    for row in range(rows):
        for first, repeats in batches(whole, MOST_REPEATS):
            yield row, first * lanes, lanes, repeats
        if rest:
            yield row, whole * lanes, rest, 1
