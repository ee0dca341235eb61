"""Adding up the partial products of a split K, on the vector cores and in a fixed order."""

from __future__ import annotations

from typing import NamedTuple

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_up

from ..common.buffers import scratch
from ..common.shares import share

_MOST_ELEMENTS = 8192
_GRAIN = 256
"""Elements, so that no two cores write to one line."""
_ROW_GRAIN = 16
"""Rows in UB are padded to this, so that they are whole blocks before a cast and after it."""


class Sums(NamedTuple):
    """A rectangle of sums in GM, in so many parts."""

    first: asc.GlobalTensor
    pitch: int
    parts: int
    part_size: int
    """The elements from one part to the next."""


class Portion(NamedTuple):
    rows: range
    columns: range


def portion(m: int, n: int, cores: int, index: int) -> Portion:
    """Return one core's piece of a rectangle. Rows are cut only if they are fewer than cores."""
    down = min(m, cores)
    top, height = share(m, down, index % down)
    width = round_up(ceil_div(n, cores // down), _GRAIN)
    left = index // down * width
    return Portion(range(top, top + height), range(left, min(left + width, n)))


class Adder:
    def __init__(
        self,
        pipe: asc.TPipe,
        summed: asc.DataType,
        result: asc.DataType,
        size: int = _MOST_ELEMENTS,
    ) -> None:
        self._loaded = asc.TQue(asc.TPosition.VECIN, 1, name="loaded")
        self._finished = asc.TQue(asc.TPosition.VECOUT, 1, name="finished")
        pipe.init_buffer(self._loaded, 2, size * summed.itemsize)
        pipe.init_buffer(self._finished, 1, size * result.itemsize)
        self._total, self._size = scratch(pipe, "total", summed, size), size

    def add(self, output: asc.GlobalTensor, pitch: int, sums: Sums, mine: Portion) -> None:
        """Write a portion of the total to a rectangle of the output, in the output's type."""
        for left in mine.columns[:: self._size]:
            width = min(self._size, mine.columns.stop - left)
            most = self._size // round_up(width, _ROW_GRAIN)
            for top in asc.range(mine.rows.start, mine.rows.stop, most):
                height = int(min(most, mine.rows.stop - top))
                source = sums._replace(first=sums.first[top * sums.pitch + left :])
                self.add_piece(output[top * pitch + left :], pitch, source, height, width)

    def add_piece(
        self, output: asc.GlobalTensor, pitch: int, sums: Sums, height: int, width: int
    ) -> None:
        padded, total = round_up(width, _ROW_GRAIN), self._total
        length = (height - 1) * padded + width

        def copy(dtype: asc.DataType, pitch: int, is_load: bool) -> asc.DataCopyExtParams:
            in_gm = (pitch - width) * dtype.itemsize if height > 1 else 0
            in_ub = (padded - width) * dtype.itemsize // BLOCK_BYTES if height > 1 else 0
            gaps = (in_gm, in_ub) if is_load else (in_ub, in_gm)
            return asc.DataCopyExtParams(height, width * dtype.itemsize, *gaps)

        def load(part: int) -> asc.LocalTensor:
            local, source = (
                self._loaded.alloc_tensor(total.dtype),
                sums.first[part * sums.part_size :],
            )
            asc.data_copy_pad(local, source, copy(total.dtype, sums.pitch, is_load=True))
            self._loaded.enque(local)
            return self._loaded.deque(total.dtype)

        if sums.parts == 1:
            total = load(0)
        else:
            asc.duplicate(total, 0, length)
            for part in asc.range(sums.parts):
                local = load(part)
                asc.pipe_barrier(asc.PipeID.PIPE_V)
                asc.add(total, total, local, length)
                self._loaded.free_tensor(local)
        result = self._finished.alloc_tensor(output.dtype)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        if output.dtype is total.dtype:
            asc.adds(result, total, 0, length)
        else:
            asc.cast(result, total, asc.RoundMode.CAST_RINT, length)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        if sums.parts == 1:
            self._loaded.free_tensor(total)
        self._finished.enque(result)
        result = self._finished.deque(output.dtype)
        asc.data_copy_pad(output, result, copy(output.dtype, pitch, is_load=False))
        self._finished.free_tensor(result)


def add_parts(
    pipe: asc.TPipe,
    output: asc.GlobalTensor,
    parts: asc.GlobalTensor,
    count: int,
    size: int,
    cores: int,
) -> None:
    """Sum `count` tensors of `size` elements, which lie one after another."""
    tile = min(round_up(ceil_div(size, cores), _GRAIN), _MOST_ELEMENTS)
    adder = Adder(pipe, parts.dtype, output.dtype, tile)
    for start in asc.range(asc.get_block_idx() * tile, size, cores * tile):
        length = int(min(tile, size - start))
        adder.add_piece(output[start:], size, Sums(parts[start:], size, count, size), 1, length)
