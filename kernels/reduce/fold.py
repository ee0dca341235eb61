"""Reducing one tile in UB. The tile is overwritten on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, MOST_REPEATS, REPEAT_BYTES

from ..common.buffers import scratch
from ..common.powers import floor_power_of_two
from .combiners import Combiner
from .matrix import BLOCKS_PER_REPEAT, MOST_STRIDE, Matrix, batches, combine, combine_in_registers

_MOST_FUSED_TERMS = 16
"""Half of the registers, which leaves room for the partial results."""
_MOST_GATHERED_ROWS = 64


class Transposer:
    """Scratch space that turns the first block of some rows into columns, by one gather."""

    def __init__(self, pipe: asc.TPipe, dtype: asc.DataType) -> None:
        self.rows = self._rows(dtype)
        block = BLOCK_BYTES // dtype.itemsize
        self._count = self.rows * block
        self.blocks = scratch(pipe, "transposer", dtype, self.nbytes(dtype) // dtype.itemsize)
        self._columns = self.blocks[self._count :]
        self._offsets = offsets = self._columns[self._count :].reinterpret_cast(asc.int32)
        asc.create_vec_index(offsets, 0, self.rows)
        asc.muls(offsets, offsets, BLOCK_BYTES, self.rows)
        for doubling in range(block.bit_length() - 1):
            known = self.rows << doubling
            asc.adds(offsets[known:], offsets, dtype.itemsize << doubling, known)

    @classmethod
    def nbytes(cls, dtype: asc.DataType) -> int:
        offset_bytes = BLOCK_BYTES // dtype.itemsize * asc.int32.itemsize
        return cls._rows(dtype) * (2 * BLOCK_BYTES + offset_bytes)

    @staticmethod
    def _rows(dtype: asc.DataType) -> int:
        return min(_MOST_GATHERED_ROWS, REPEAT_BYTES // dtype.itemsize)

    def columns(self, count: int) -> Matrix:
        """Return a matrix whose rows are the first `count` columns of `blocks`."""
        offsets = self._offsets.reinterpret_cast(asc.uint32)
        asc.gather(self._columns, self.blocks, offsets, 0, count * self.rows)
        return Matrix(self._columns, self.rows)


@dataclass(frozen=True)
class Folder:
    """Folds matrices with one combiner."""

    combiner: Combiner
    fused: bool
    """Whether several levels of the tree may stay in registers."""
    transposer: Transposer | None = None
    """Takes the place of a reduction across lanes, where the chip lacks that."""
    accumulates: bool = True
    """Whether one call may carry a total of this type from repeat to repeat."""
    has_repeats: bool = True
    """Whether this type has calls in repeats at all. If not, vector functions take their place."""

    def down(self, dst: asc.LocalTensor, tile: Matrix, rows: int) -> None:
        """Combine the rows into one, padding included."""
        if rows == 1:
            asc.data_copy(dst, tile.tensor, tile.pitch)
            return
        width = floor_power_of_two(rows) * tile.pitch
        flat = Matrix(tile.tensor, rows * tile.pitch)
        self._fold_overhang(flat, 1, flat.pitch, width)
        self._halve(flat, 1, width, tile.pitch, dst)

    def across(self, dst: asc.LocalTensor, tile: Matrix, rows: int, columns: int) -> None:
        """Combine each row into one element.

        With a transposer, whatever follows `columns` in the same block must be the identity.
        """
        if columns > tile.lanes and self.fused:
            width = floor_power_of_two(columns)
            self._fold_overhang(tile, rows, columns, width)
            tile = self._halve(tile, rows, width, tile.lanes)
        elif columns > tile.lanes:
            self.accumulate(tile, tile.from_column(tile.lanes), rows, columns - tile.lanes)
        columns = min(columns, tile.lanes)
        if self.transposer:
            for row, count in batches(rows, self.transposer.rows):
                piece = Matrix(tile.at(row), tile.pitch)
                self._across_by_gather(dst[row:], piece, count, columns, self.transposer)
        else:
            assert self.combiner.across_lanes
            for row, count in batches(rows, MOST_REPEATS):
                strides = 1, 1, tile.pitch_blocks
                self.combiner.across_lanes(dst[row:], tile.at(row), columns, count, *strides)

    def accumulate(self, totals: Matrix, terms: Matrix, rows: int, columns: int) -> None:
        """Combine each row of `terms`, a repeat at a time, into the first repeat of `totals`.

        Without fused functions this takes a fraction of the instructions of a tree.
        """
        lanes = terms.lanes
        # A call goes along one row or down all of them: take the way that needs fewer.
        whole = columns // lanes if columns // lanes > rows else 0
        for row in range(rows) if whole else ():
            self._total(totals.at(row), terms.at(row), lanes, whole, BLOCKS_PER_REPEAT)
        for column, width in batches(columns - whole * lanes, lanes):
            self._combine(totals, totals, terms.from_column(whole * lanes + column), rows, width)

    def _combine(self, dst: Matrix, left: Matrix, right: Matrix, rows: int, columns: int) -> None:
        if self.has_repeats:
            combine(self.combiner.call, dst, left, right, rows, columns)
        else:
            combine_in_registers(self.combiner.in_registers, dst, left, right, rows, columns)

    def _total(
        self,
        total: asc.LocalTensor,
        terms: asc.LocalTensor,
        lanes: int,
        count: int,
        step: int,
        block_stride: int = 1,
    ) -> None:
        """Combine `count` terms, each `step` blocks after the last, into a running total.

        A repeat may read what an earlier one wrote only as its second source, and in some types.
        """
        params = asc.BinaryRepeatParams(1, block_stride, 1, 0, step, 0)
        block = BLOCK_BYTES // total.dtype.itemsize
        for first, repeats in batches(count, MOST_REPEATS if self.accumulates else 1):
            form = (repeats, params) if self.has_repeats else ()
            self.combiner.call(total, terms[first * step * block :], total, lanes, *form)

    def _fold_overhang(self, tile: Matrix, rows: int, columns: int, width: int) -> None:
        """Combine the columns beyond `width` into the first ones."""
        if columns > width:
            self._combine(tile, tile, tile.from_column(width), rows, columns - width)

    def _halve(
        self, tile: Matrix, rows: int, width: int, stop: int, dst: asc.LocalTensor | None = None
    ) -> Matrix:
        """Combine the upper half of each row into the lower, until `stop` columns are left.

        Return where they are, which for a single row is `dst` if that is given.
        """
        while width > stop:
            # A strided call covers one register of every row. Few, long rows go one at a time.
            if rows > max(width // tile.lanes, 1):
                width //= 2
                self._combine(tile, tile, tile.from_column(width), rows, width)
                continue
            ways = min(width // stop, _MOST_FUSED_TERMS if self.fused else 2)
            width //= ways
            # Rows move together as they shrink, to keep their pitch within a repeat stride.
            target = Matrix(dst if dst is not None and width == stop else tile.tensor, width)
            for row in range(rows):
                terms = [tile.at(row, way * width) for way in range(ways)]
                if ways == 2:
                    self.combiner.call(target.at(row), *terms, width)
                else:
                    asc.vf_call(self._halve_in_registers, target.at(row), terms, count=width)
            tile = target
        return tile

    def _halve_in_registers(self, dst: asc.LocalTensor, terms: Sequence[asc.LocalTensor]) -> None:
        values = [asc.reg.load_align(term) for term in terms]
        while half := len(values) // 2:
            values = list(map(self.combiner.in_registers, values[:half], values[half:]))
        asc.reg.store_align(dst, values[0])

    def _across_by_gather(
        self, dst: asc.LocalTensor, tile: Matrix, rows: int, columns: int, transposer: Transposer
    ) -> None:
        """Combine the blocks of each row from left to right, and then the elements of the block.

        Both are accumulations: the repeats of one call step through the terms, while the
        running total stays where it is.
        """
        call, pitch = self.combiner.call, tile.pitch_blocks
        asc.data_copy(transposer.blocks, tile.tensor, asc.DataCopyParams(rows, 1, pitch - 1, 0))
        if later_blocks := (columns - 1) // tile.block:
            # A repeat takes one block from each of eight rows, if their pitch fits its field.
            fits = self.has_repeats and pitch <= MOST_STRIDE
            together, stride = (BLOCKS_PER_REPEAT, pitch) if fits else (1, 1)
            for row, count in batches(rows, together):
                total, terms = transposer.blocks[row * tile.block :], tile.at(row, tile.block)
                self._total(total, terms, count * tile.block, later_blocks, 1, stride)
        columns = min(columns, tile.block)
        elements = transposer.columns(columns)
        call(dst, elements.at(0), elements.at(1), rows)
        if columns > 2:
            self._total(dst, elements.at(2), rows, columns - 2, elements.pitch_blocks)
