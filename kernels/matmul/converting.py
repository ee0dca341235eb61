"""Rewriting an ND operand in NZ, on the vector cores, before the cube cores start on it."""

from __future__ import annotations

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, ceil_div, round_up

from ..common.buffers import global_tensor
from .problem import FRACTAL_ROWS, Matrix

_ROWS, _BLOCKS = 32, 32
"""A piece: its rows, and its columns of fractals. That makes every burst 1 KiB."""
_PITCH_BLOCKS = _BLOCKS + 1
"""Odd, so that the blocks of a column lie in different banks of UB."""
_ROWS_A_REPEAT = 8
_WORDS = BLOCK_BYTES // asc.int16.itemsize


class Converter:
    """Moves bytes, whatever their type, and fills the padding with zeros."""

    def __init__(self, pipe: asc.TPipe) -> None:
        self._rows_in = asc.TQue(asc.TPosition.VECIN, 1, name="rows")
        self._fractals_out = asc.TQue(asc.TPosition.VECOUT, 1, name="fractals")
        pipe.init_buffer(self._rows_in, 2, _ROWS * _PITCH_BLOCKS * BLOCK_BYTES)
        pipe.init_buffer(self._fractals_out, 2, _ROWS * _BLOCKS * BLOCK_BYTES)

    def convert(
        self,
        target: asc.GlobalAddress,
        source: asc.GlobalAddress,
        matrix: Matrix,
        count: int,
        cores: int,
    ) -> None:
        """Do this core's part of `count` matrices. Cores share out the axis with most pieces."""
        nz, nd = global_tensor(target, asc.int8), global_tensor(source, asc.int8)
        rows, pitch = matrix.stored_shape[0], matrix.stored_shape[1] * matrix.dtype.itemsize
        padded, span = round_up(rows, FRACTAL_ROWS), _BLOCKS * BLOCK_BYTES

        def piece(number: int, top: int, left: int) -> None:
            height, length = int(min(_ROWS, rows - top)), int(min(span, pitch - left))
            loaded = self._load(nd[(number * rows + top) * pitch + left :], height, length, pitch)
            start = (number * round_up(pitch, BLOCK_BYTES) + left) * padded + top * BLOCK_BYTES
            self._store(nz[start:], loaded, height, ceil_div(length, BLOCK_BYTES), padded)

        # Each loop moves evenly through GM, so that a timing-only run can predict it.
        loops = [(0, count, 1), (0, rows, _ROWS), (0, pitch, span)]
        shared = max(range(len(loops)), key=lambda axis: ceil_div(*loops[axis][1:]))
        _, stop, step = loops[shared]
        loops[shared] = int(asc.get_block_idx()) * step, stop, cores * step
        for number in asc.range(*loops[0]):
            for top in asc.range(*loops[1]):
                for left in asc.range(*loops[2]):
                    piece(number, top, left)

    def _load(
        self, source: asc.GlobalTensor, height: int, length: int, pitch: int
    ) -> asc.LocalTensor:
        local, blocks = self._rows_in.alloc_tensor(asc.int8), ceil_div(length, BLOCK_BYTES)
        copy = asc.DataCopyExtParams(height, length, pitch - length, _PITCH_BLOCKS - blocks)
        asc.data_copy_pad(
            local,
            source,
            copy,
            asc.DataCopyPadExtParams(asc.int8, True, 0, -length % BLOCK_BYTES, 0),
        )
        self._rows_in.enque(local)
        return self._rows_in.deque(asc.int16)

    def _store(
        self, target: asc.GlobalTensor, loaded: asc.LocalTensor, height: int, blocks: int, rows: int
    ) -> None:
        """A repeat takes one block from each of eight rows. The matrix has so many `rows`."""
        fractals, tall = self._fractals_out.alloc_tensor(asc.int16), round_up(height, FRACTAL_ROWS)
        if tall > height:
            asc.duplicate(fractals, 0, tall * blocks * _WORDS)
            asc.pipe_barrier(asc.PipeID.PIPE_V)
        strides = asc.UnaryRepeatParams(1, _PITCH_BLOCKS, tall, 1)
        for row in range(0, height, _ROWS_A_REPEAT):
            lanes, first = min(_ROWS_A_REPEAT, height - row) * _WORDS, row * _WORDS
            asc.adds(fractals[first:], loaded[first * _PITCH_BLOCKS :], 0, lanes, blocks, strides)
        self._rows_in.free_tensor(loaded)
        self._fractals_out.enque(fractals)
        fractals = self._fractals_out.deque(asc.int8)
        copy = asc.DataCopyExtParams(blocks, tall * BLOCK_BYTES, 0, (rows - tall) * BLOCK_BYTES)
        asc.data_copy_pad(target, fractals, copy)
        self._fractals_out.free_tensor(fractals)
