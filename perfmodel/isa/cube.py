"""What the cube core's instructions compute, on matrices that are stored as fractals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ..arithmetic import ceil_div, round_up
from .access import bytes_of, read, write
from .casts import Saturation, saturated
from .dtypes import Array, DataType
from .instructions import Instruction
from .operations import Flow, Operation
from .quantising import scaled_by, to_eight_bits, unpack_int4
from .regions import BLOCK_BYTES, Region

SIDE = 16
"""The rows of a fractal. In L0C, its columns too."""
FRACTAL_BYTES = SIDE * BLOCK_BYTES
SUM_BYTES = 4
"""An element of L0C."""
SUM_FRACTAL_BYTES = SIDE * SIDE * SUM_BYTES
INDEXES_PER_BYTE = 4
"""Each element kept of a sparse operand has two bits that say where it stood."""
UNIT_FLAG = "the unit flag"
"""How the name of a wait begins, if its two instructions overlap block by block."""
_FLOAT32_MANTISSA = 23


@dataclass(frozen=True, eq=False, kw_only=True)
class CubeOperation(Operation):
    """Its operands are flat arrays, each in the order of its region, and scalars."""

    has_unit_flag: bool = False
    """Whether the unit flag orders its accesses to L0C with others that have it."""

    def result(self, operands: Sequence[Any], dtype: DataType, saturate: Saturation) -> Array:
        raise NotImplementedError

    def undefined(self, lanes: Sequence[Any]) -> Any:
        """Return which elements of the result are undefined, given which of each operand are."""
        raise NotImplementedError

    def apply(self, instruction: Instruction, saturate: Saturation) -> None:
        operands = [
            read(bytes_of(each), each) if type(each) is Region else each
            for each in instruction.operands
        ]
        [target] = instruction.writes
        values = self.result(operands, target.dtype, saturate).reshape(-1)
        if self.flow is Flow.ATOMIC:
            values = self.compute(read(bytes_of(target), target).reshape(-1), values)
        write(bytes_of(target), target, values)


def fractal_width(dtype: DataType) -> int:
    """Return the elements in a row of a fractal."""
    return 8 * BLOCK_BYTES // dtype.bits


def _lanes(packed: Array) -> Array:
    flat = packed.reshape(-1)
    return flat.repeat(2) if flat.dtype == bool else unpack_int4(flat)


class Layout(NamedTuple):
    """A rearrangement: pad an array to a larger shape, cut it up anew, and reorder the axes."""

    shape: tuple[int, ...] = (-1,)
    padded: tuple[int, ...] = (-1,)
    cut: tuple[int, ...] = (-1,)
    order: tuple[int, ...] = (0,)
    is_packed: bool = False
    """Whether the sizes count int4 lanes, of which the array has two in each byte."""

    @classmethod
    def reordering(cls, cut: tuple[int, ...], order: tuple[int, ...]) -> Layout:
        return cls(cut=cut, order=order)

    def of(self, values: Array) -> Array:
        """Rearrange values, or the marks of which are undefined."""
        if self.is_packed:
            low, high = self._replace(is_packed=False).of(_lanes(values)).reshape(-1, 2).T
            return np.asarray(low | high if values.dtype == bool else low & 0xF | high << 4)
        if self.shape != self.padded:
            whole = np.zeros(self.padded, values.dtype)
            whole[tuple(map(slice, self.shape))] = values.reshape(self.shape)
            values = whole
        return values.reshape(self.cut).transpose(self.order)


@dataclass(frozen=True, eq=False, kw_only=True)
class Move(CubeOperation):
    """A copy that may change the layout, pads with zeros, and widens a bias."""

    layout: Layout
    converts_layout: bool = False
    """Whether it goes from ND to NZ, or turns whole squares over. Both are slower."""
    is_contended: bool = False
    """Whether MTE2 is writing to the bank of L1 that it reads."""

    def result(self, operands: Sequence[Any], dtype: DataType, saturate: Saturation) -> Array:
        return self.layout.of(operands[0]).astype(dtype.numpy, copy=False)

    def undefined(self, lanes: Sequence[Any]) -> Any:
        return self.layout.of(lanes[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class Fill(CubeOperation):
    def result(self, operands: Sequence[Any], dtype: DataType, saturate: Saturation) -> Array:
        return np.asarray(operands[0], dtype.numpy)

    def undefined(self, lanes: Sequence[Any]) -> Any:
        return np.False_


class Product(NamedTuple):
    """The sizes of one Mmad, and how its left operand lies in L0A."""

    m: int
    n: int
    k: int
    dtype: DataType
    left: str
    """``ZZ``, ``NZ``, or ``row`` for a vector of consecutive elements."""
    stored_k: int
    """The length of a row of the left operand, with its padding."""
    mantissa: int = 0
    """In HF32 mode, the bits that the operands keep."""
    ties_to_zero: bool = False
    is_sparse: bool = False
    """Whether L0B has only two of every four elements along K."""

    @property
    def right_k(self) -> int:
        return ceil_div(self.k, 4) * 2 if self.is_sparse else self.k

    @property
    def width(self) -> int:
        return fractal_width(self.dtype)

    @property
    def rows(self) -> int:
        return 1 if self.left == "row" else round_up(self.m, SIDE)

    @property
    def columns(self) -> int:
        return round_up(self.n, SIDE)

    @property
    def fractals(self) -> int:
        """Of the result."""
        return round_up(self.m, SIDE) * self.columns // SIDE**2

    def left_matrix(self, flat: Array) -> Array:
        if self.left == "ZZ":
            flat = flat.reshape(self.rows // SIDE, -1, SIDE, self.width).transpose(0, 2, 1, 3)
        elif self.left == "NZ":
            flat = flat.reshape(-1, self.rows, self.width).transpose(1, 0, 2)
        return flat.reshape(self.rows, -1)[:, : self.k]

    def right_matrix(self, flat: Array) -> Array:
        columns = flat.reshape(-1, self.columns, self.width).transpose(1, 0, 2)
        return columns.reshape(self.columns, -1)[:, : self.right_k].T

    def spread(self, kept: Array, indexes: Array) -> Array:
        """Return a sparse right matrix with its zeros. The second of a pair counts from 1."""
        codes = indexes.reshape(-1, 1) >> np.arange(0, 8, 2) & 3
        row = np.arange(self.right_k)[:, None]
        places = row // 2 * 4 + np.minimum(self.right_matrix(codes) + row % 2, 3)
        whole = np.zeros((2 * self.right_k, self.columns), kept.dtype)
        np.add.at(whole, (places, np.arange(self.columns)), kept)
        return whole[: self.k]

    def as_stored(self, matrix: Array) -> Array:
        """Return a matrix of sums in the order of L0C."""
        return matrix.reshape(self.rows, -1, SIDE).transpose(1, 0, 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mmad(CubeOperation):
    """Takes the left and the right operand and then, unless it starts from zero, its start.

    The indexes of a sparse product come last.
    It fills whole fractals, so the padding of the result comes from that of the operands.
    """

    product: Product
    has_bias: bool
    needs_barrier: bool
    """Whether it is so short that the next Mmad can overtake its sums."""

    def result(self, operands: Sequence[Any], dtype: DataType, saturate: Saturation) -> Array:
        product = self.product
        left, right = (self._widened(each) for each in operands[:2])
        right = product.right_matrix(right)
        if product.is_sparse:
            right, operands = product.spread(right, operands[-1]), operands[:-1]
        # A board's order of additions is not documented. In float64 the order hardly matters.
        sums = product.as_stored(product.left_matrix(left) @ right)
        if len(operands) > 2:
            sums += self._start(operands[2])
        if dtype.is_int():
            limits = np.iinfo(np.int32)
            return np.asarray(sums.clip(limits.min, limits.max), np.int32)
        rounded = sums.astype(np.float32)
        return saturated(rounded) if saturate.floats else rounded

    def undefined(self, lanes: Sequence[Any]) -> Any:
        product = self.product
        left, right = map(_lanes, lanes[:2]) if product.dtype.bits < 8 else lanes[:2]
        if product.is_sparse:
            right, lanes = right.reshape(-1) | lanes[-1].repeat(INDEXES_PER_BYTE), lanes[:-1]
        rows = product.left_matrix(left).any(axis=1, keepdims=True)
        sums = product.as_stored(np.asarray(rows | product.right_matrix(right).any(axis=0)))
        return sums | self._start(lanes[2]) if len(lanes) > 2 else sums

    def _start(self, flat: Array) -> Array:
        return flat.reshape(-1, 1 if self.has_bias else self.product.rows, SIDE)

    def _widened(self, values: Array) -> Array:
        if self.product.dtype.bits < 8:
            values = _lanes(values)
        if self.product.mantissa:
            values = _shortened(values, self.product.mantissa, self.product.ties_to_zero)
        return values.astype(np.float64)


def _shortened(values: Array, mantissa: int, ties_to_zero: bool) -> Array:
    """Round float32 values to the nearest that have fewer bits of mantissa."""
    bits, dropped = values.view(np.uint32), _FLOAT32_MANTISSA - mantissa
    tie = 0 if ties_to_zero else bits >> dropped & 1
    rounded = (bits + ((1 << dropped - 1) - 1) + tie) >> dropped << dropped
    return np.where(np.isnan(values), values, rounded.view(np.float32))


class Drain(NamedTuple):
    """What one Fixpipe makes of `matrices` x `m` x `n` sums, which it reads in whole fractals."""

    matrices: int
    m: int
    n: int
    width: int
    """The columns that lie side by side in the result: `n` by rows, and 1 by columns."""
    relu: bool
    is_scaled: bool
    shifts: bool
    """Whether a scale's bits may ask for a shift of an integer sum."""

    def matrix(self, flat: Array) -> Array:
        sums = flat.reshape(self.matrices, -1, self.m, SIDE).transpose(0, 2, 1, 3)
        return sums.reshape(self.matrices, self.m, -1)[:, :, : self.n]

    def as_stored(self, matrix: Array) -> Array:
        return matrix.reshape(self.matrices, self.m, -1, self.width).transpose(0, 2, 1, 3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fixpipe(CubeOperation):
    """Takes the sums and, if it scales them, one packed scale or one for each column."""

    drain: Drain
    trails: Product | None = None
    """The Mmad that the unit flag lets it follow block by block."""
    is_half: bool = False
    """Whether it is one of the two halves of a Fixpipe to both vector cores."""

    def result(self, operands: Sequence[Any], dtype: DataType, saturate: Saturation) -> Array:
        drain = self.drain
        sums = drain.matrix(operands[0])
        if drain.relu:
            sums = np.maximum(sums, sums.dtype.type(0))
        if drain.is_scaled:
            words = np.asarray(operands[1]).reshape(-1).astype(np.int64)
            if drain.shifts and sums.dtype == np.int32:
                sums = _shifted(sums, words)
            sums = scaled_by(sums, words)
            if dtype.is_int():
                return drain.as_stored(
                    to_eight_bits(sums, words).astype(np.uint8).view(dtype.numpy)
                )
        if saturate.floats and dtype.is_float():
            largest = float(ml_dtypes.finfo(dtype.numpy).max)
            sums = np.nan_to_num(sums).clip(-largest, largest)
        return drain.as_stored(sums.astype(dtype.numpy))

    def undefined(self, lanes: Sequence[Any]) -> Any:
        sums = self.drain.matrix(lanes[0])
        return self.drain.as_stored(sums | lanes[1] if self.drain.is_scaled else sums)


def _shifted(sums: Array, words: Array) -> Array:
    """Bit 36 of a scale word asks for a shift of an integer sum, by 1 + bits 32 to 35."""
    shifted = (sums >> (words >> 32 & 0xF) + 1).clip(-(1 << 15), (1 << 15) - 1)
    return np.where(words >> 36 & 1, shifted, sums)
