"""Reducing an axis of a matrix with vector instructions on UB, as the 910B's library does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...arithmetic import round_up
from ...isa import dtypes
from ...isa.reductions import ReduceOrder
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, MOST_REPEATS, REPEAT_BYTES
from ..copies import data_copy
from ..core import Core
from ..lanewise import arithmetic as vector
from ..moves.packing import GatherMaskParams, gather_mask
from ..moves.spreading import brcb
from ..params import BinaryRepeatParams, BrcbRepeatParams, DataCopyParams, UnaryRepeatParams
from ..reductions import calls as reduce
from ..tensors import LocalTensor
from .issuing import restore_mask
from .reducing import Scratch

_COMBINE: dict[str, Callable[..., None]] = {
    "sum": vector.add,
    "max": vector.maximum,
    "min": vector.minimum,
    "prod": vector.mul,
}
_MOST_SUMMED_ROWS = 248
"""The most repeats of an instruction whose results end on a block."""


def _power_of_two_within(count: int) -> int:
    return 1 << count.bit_length() - 1


def _batches(rows: int, most: int = MOST_REPEATS) -> Iterator[tuple[int, int]]:
    """Yield the first row, and the number of rows, of each instruction."""
    return ((first, min(most, rows - first)) for first in range(0, rows, most))


class Fold:
    """One call's matrix, whose rows are padded to whole blocks, and the steps that reduce it."""

    def __init__(
        self,
        core: Core,
        kind: str,
        src: LocalTensor,
        shape: tuple[int, int],
        scratch: Scratch,
        is_reuse_source: bool,
    ) -> None:
        self._core, self._kind, self._src, self._scratch = core, kind, src, scratch
        self._is_apart = not is_reuse_source
        """Whether the work is done in the scratch, and so leaves the source as it is."""
        self._rows, self._width = shape
        self._block = BLOCK_BYTES // src.dtype.itemsize
        self._full = REPEAT_BYTES // src.dtype.itemsize
        self._pitch = round_up(self._width, self._block)

    def _work(self, count: int) -> LocalTensor:
        return self._scratch.take(self._src.dtype, count) if self._is_apart else self._src

    def _combine(self, *arguments: Any, **named: Any) -> None:
        _COMBINE[self._kind](*arguments, **named)
        self._core.vector_barrier()

    def _move(self, dst: LocalTensor, src: LocalTensor, *form: Any, **named: Any) -> None:
        vector.adds(dst, src, 0, *form, **named)
        self._core.vector_barrier()

    @contextmanager
    def _counting(self, count: int) -> Iterator[None]:
        """Let calls with `is_set_mask=False` cover so many elements, whatever their strides."""
        self._core.modes.mask, self._core.modes.counts_lanes = count, True
        yield
        restore_mask()

    def _halve(self, work: LocalTensor, src: LocalTensor, count: int, unit: int, last: int) -> None:
        """Combine `count` stretches of `unit` elements by halves, until `work` has `last`."""
        kept = _power_of_two_within(count)
        if count <= last:
            if work is not src:
                self._move(work, src, count * unit)
            return
        if kept == count:
            kept //= 2
            self._combine(work, src, src[kept * unit :], kept * unit)
        else:
            if work is not src:
                self._move(work, src, kept * unit)
            self._combine(work, work, src[kept * unit :], (count - kept) * unit)
        while kept > last:
            kept //= 2
            self._combine(work, work, work[kept * unit :], kept * unit)

    def columns(self, dst: LocalTensor) -> None:
        """Reduce the first axis."""
        work = self._src
        if self._rows > 1:
            work = self._work(_power_of_two_within(self._rows - 1) * self._pitch)
            self._halve(work, self._src, self._rows, self._pitch, 1)
        self._move(dst, work, self._width)

    def rows(self, dst: LocalTensor) -> None:
        """Reduce the last axis."""
        if self._kind == "prod":
            self._products(dst)
        elif self._width <= self._block:
            self._short_rows(dst)
        elif self._kind == "sum":
            self._sums(dst)
        else:
            self._extremes(dst)

    def _blocks(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int,
        strides: tuple[int, int] = (1, BLOCKS_PER_REPEAT),
    ) -> None:
        with self._counting(count):
            getattr(reduce, f"block_reduce_{self._kind}")(dst, src, 1, 0, 1, *strides, False)
        self._core.vector_barrier()

    def _short_rows(self, dst: LocalTensor) -> None:
        """Each row is a block, so a repeat takes eight."""
        if self._width == self._block and self._kind != "sum":
            self._blocks(dst, self._src, self._rows * self._block)
            return
        whole, rest = divmod(self._rows, BLOCKS_PER_REPEAT)
        parts = [(first, times, BLOCKS_PER_REPEAT) for first, times in _batches(whole)]
        for first, times, blocks in [*parts, (whole, 1, rest)] if rest else parts:
            bits = sum((2**self._width - 1) << block * self._block for block in range(blocks))
            mask = divmod(bits, 2**64)[::-1]
            call = getattr(reduce, f"block_reduce_{self._kind}")
            call(
                dst[first * BLOCKS_PER_REPEAT :],
                self._src[first * self._full :],
                times,
                mask,
                1,
                1,
                BLOCKS_PER_REPEAT,
            )
            self._core.vector_barrier()

    def _sums(self, dst: LocalTensor) -> None:
        """Fold each row to a power of two, pack the rows, and add neighbours from there on."""
        width, pitch, full, block = self._width, self._pitch, self._full, self._block
        kept = _power_of_two_within(width - 1)
        if self._rows > _MOST_SUMMED_ROWS and width > full and not self._is_apart:
            # Its offset into the work area counts one repeat a row, also when that is the source.
            self._core.report(
                "doubtful",
                f"in its own source, the library sums the wrong rows after {_MOST_SUMMED_ROWS}.",
                "split the call, or leave out is_reuse_source.",
            )
        for first, rows in _batches(self._rows, _MOST_SUMMED_ROWS):
            src = self._src[first * pitch :]
            if width <= full:
                reduce.whole_reduce_sum(dst[first:], src, width, rows, 1, 1, pitch // block)
                continue
            work = src
            packing = DataCopyParams(rows, kept // block, (pitch - kept) // block, 0)
            if self._is_apart:
                work = self._work(first * full + rows * kept)[first * full :]
                data_copy(work, src, packing)
                self._core.vector_barrier()
            self._add_tails(work, kept if self._is_apart else pitch, src[kept:], rows, width - kept)
            if not self._is_apart:
                data_copy(work, work, packing)
                self._core.vector_barrier()
            for shift in range((kept // full).bit_length() - 1):
                with self._counting(rows * kept >> shift):
                    reduce.pair_reduce_sum(work, work, 1, 0, 1, 1, BLOCKS_PER_REPEAT, False)
                self._core.vector_barrier()
            self._blocks(work, work, rows * full)
            self._blocks(dst[first:], work, rows * block)
        self._core.vector_barrier()

    def _add_tails(
        self, work: LocalTensor, work_pitch: int, tails: LocalTensor, rows: int, length: int
    ) -> None:
        """Add what lies beyond the power of two: by columns, if that takes fewer instructions."""
        starts = range(0, length, self._full)
        own, other = work_pitch // self._block, self._pitch // self._block
        if len(starts) < rows and other <= MOST_REPEATS:
            strides = BinaryRepeatParams(1, 1, 1, own, own, other)
            for start in starts:
                lanes = min(self._full, length - start)
                vector.add(work[start:], work[start:], tails[start:], lanes, rows, strides)
        else:
            for row in range(rows):
                total = work[row * work_pitch :]
                vector.add(total, total, tails[row * self._pitch :], length)
        self._core.vector_barrier()

    def _extremes(self, dst: LocalTensor) -> None:
        """Fold each row into its first block or, if it is long enough, its first repeat."""
        rows, full, block = self._rows, self._full, self._block
        unit = block if self._width < full else full
        work = self._work(rows * unit)
        if self._width > MOST_REPEATS * block:
            own = BLOCKS_PER_REPEAT
            self._fold_long_rows(work)
        else:
            own = (unit if self._is_apart else self._pitch) // block
            self._fold_columns(work, own, unit)
        if unit == block:
            self._blocks(dst, work, rows * block, (own, own * BLOCKS_PER_REPEAT))
        elif self._src.dtype is dtypes.float16:
            search = getattr(reduce, f"whole_reduce_{self._kind}")
            for first, times in _batches(rows):
                source = work[first * own * block :]
                search(dst[first:], source, full, times, 1, 1, own, ReduceOrder.ORDER_ONLY_VALUE)
                self._core.vector_barrier()
        else:
            self._blocks(work, work, rows * full, (1, own))
            self._blocks(dst, work, rows * BLOCKS_PER_REPEAT)

    def _fold_columns(self, work: LocalTensor, own: int, unit: int) -> None:
        """Combine all rows at once, `unit` columns at a time. Rows of `work` are `own` blocks."""
        src, other = self._src, self._pitch // self._block
        # With a unit of one block, a repeat takes eight rows.
        blocks = (own, other) if unit == self._block else (1, 1)
        repeats = (
            (own * BLOCKS_PER_REPEAT, other * BLOCKS_PER_REPEAT)
            if unit == self._block
            else (own, other)
        )
        whole, rest = divmod(self._width, unit)
        if self._is_apart:
            with self._counting(self._rows * unit):
                self._move(work, src, 0, 1, UnaryRepeatParams(*blocks, *repeats), is_set_mask=False)
        strides = BinaryRepeatParams(blocks[0], *blocks, repeats[0], *repeats)
        for step in range(1, whole):
            with self._counting(self._rows * unit):
                self._combine(work, work, src[step * unit :], 0, 1, strides, is_set_mask=False)
        strides = BinaryRepeatParams(1, 1, 1, own, own, other)
        for first, times in _batches(self._rows if rest else 0):
            best, tails = (
                work[first * own * self._block :],
                src[first * self._pitch + whole * unit :],
            )
            self._combine(best, best, tails, rest, times, strides)

    def _fold_long_rows(self, work: LocalTensor) -> None:
        """A repeat stride cannot step over these rows, so each repeat is an instruction."""
        full = self._full
        for row in range(self._rows):
            best, src = work[row * full :], self._src[row * self._pitch :]
            if self._is_apart:
                self._move(best, src, full)
            for start in range(full, self._width, full):
                so_far = src if start == full and not self._is_apart else best
                self._combine(best, so_far, src[start:], min(full, self._width - start))

    def _products(self, dst: LocalTensor) -> None:
        """No instruction multiplies across lanes, so a row's last block is spread over eight."""
        rows, block, full = self._rows, self._block, self._full
        longest = max(_power_of_two_within(self._width), block)
        spread = self._scratch.take(dst.dtype, full + self._is_apart * (rows * block + longest))
        products = spread[full:] if self._is_apart else self._src
        for row in range(rows):
            src = self._src[row * self._pitch :]
            work = products[row * block :] if self._is_apart else src
            self._halve(work, src, self._width, 1, block)
            brcb(spread, work, 1, BrcbRepeatParams())
            self._core.vector_barrier()
            self._halve(spread, spread, min(self._width, block), block, 1)
            self._move(products[row * block :], spread, block)
        pattern = spread.reinterpret_cast(dtypes.uint32)
        vector.duplicate(pattern, 1, full)
        self._core.vector_barrier()
        gather_mask(dst, products, pattern, True, block, GatherMaskParams(1, rows, 1, 0))
