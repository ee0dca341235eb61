"""An operand's way from GM through L1 to the cube's input, in the layouts that each asks for."""

from __future__ import annotations

from dataclasses import dataclass, field

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from .problem import FRACTAL_ROWS, Matrix


@dataclass
class Operand:
    """A or B on one core. Each slot in L1 has a flag that says "ready", and one for "free"."""

    matrix: Matrix
    is_left: bool
    base: int
    """The side of a tile."""
    steps: int
    flags: tuple[int, ...]
    l1: list[asc.LocalTensor] = field(default_factory=list)
    l0: list[asc.LocalTensor] = field(default_factory=list)

    def fetch(self, slot: int, source: asc.GlobalTensor, side: int, depth: int) -> None:
        asc.wait_flag(asc.HardEvent.MTE1_MTE2, self.flags[slot])
        load_chunk(self.l1[slot], source, self.matrix, side, depth)
        asc.set_flag(asc.HardEvent.MTE2_MTE1, self.flags[slot])

    def acquire(self, slot: int) -> None:
        asc.wait_flag(asc.HardEvent.MTE2_MTE1, self.flags[slot])

    def release(self, slot: int) -> None:
        asc.set_flag(asc.HardEvent.MTE1_MTE2, self.flags[slot])

    def load_whole(self, source: asc.GlobalTensor) -> None:
        """Fill every slot with all of K for one tile. One pair of flags guards them all."""
        matrix = self.matrix
        self.release(0)
        asc.wait_flag(asc.HardEvent.MTE1_MTE2, self.flags[0])
        for slot, start in zip(self.l1, range(0, matrix.side, self.base), strict=True):
            side = min(self.base, matrix.side - start)
            load_chunk(slot, source[matrix.offset(start, 0) :], matrix, side, matrix.k)
        asc.set_flag(asc.HardEvent.MTE2_MTE1, self.flags[0])
        self.acquire(0)


def rows_in_l1(matrix: Matrix, side: int, depth: int) -> int:
    """Return the padded rows of a chunk, which lies in L1 in NZ and the same way up as in GM."""
    return round_up(side, FRACTAL_ROWS) if matrix.runs_along_k else round_up(depth, matrix.k_grain)


def load_chunk(
    slot: asc.LocalTensor, source: asc.GlobalTensor, matrix: Matrix, side: int, depth: int
) -> None:
    """Copy `side` x `depth` elements from GM to L1."""
    rows, columns = (side, depth) if matrix.runs_along_k else (depth, side)
    (all_rows, pitch), padded = matrix.stored_shape, rows_in_l1(matrix, side, depth)
    if matrix.is_nz:
        rows = round_up(rows, FRACTAL_ROWS)
        gaps = round_up(all_rows, FRACTAL_ROWS) - rows, padded - rows
        asc.data_copy(
            slot, source, asc.DataCopyParams(ceil_div(columns, matrix.width), rows, *gaps)
        )
    else:
        asc.data_copy(slot, source, asc.Nd2NzParams(1, rows, columns, 0, pitch, padded, 1, 0))


def load_step(
    target: asc.LocalTensor,
    chunk: asc.LocalTensor,
    matrix: Matrix,
    *,
    is_left: bool,
    side: int,
    rows: int,
    start: int,
    depth: int,
) -> None:
    """Move `depth` of K, from `start` in a chunk of so many `rows`, to L0A or L0B.

    These are the 910B's loads, whose L0A has its fractals row by row.
    """
    side, depth = round_up(side, matrix.side_grain), round_up(depth, matrix.k_grain)
    if matrix.runs_along_k and is_left:
        window = asc.LoadData3DParamsV2(
            l1_w=rows, channel_size=depth, k_extension=depth, m_extension=side
        )
        asc.load_data(target, chunk[start * rows :], window)
    elif matrix.runs_along_k:
        fractals = side // FRACTAL_ROWS * (depth // matrix.width)
        asc.load_data(target, chunk[start * rows :], asc.LoadData2DParams(0, fractals, 1))
    elif matrix.dtype.itemsize > 1:
        window = asc.LoadData3DParamsV2(
            l1_w=rows,
            channel_size=side,
            k_extension=side,
            m_extension=depth,
            m_start_pt=start,
            en_transpose=is_left,
        )
        asc.load_data(target, chunk, window)
    else:
        # Only squares of two fractals can be turned, one line of them in a call.
        square, fractal = matrix.width, FRACTAL_ROWS * matrix.width
        lines = depth // square
        gaps = (2 * lines - 1, lines - 1) if is_left else (1, 0)
        for line in range(lines):
            squares = asc.LoadData2dTransposeParams(
                start // square + line, side // square, rows // square, *gaps
            )
            offset = line * (fractal if is_left else side * square)
            asc.load_data_with_transpose(target[offset:], chunk, squares)


def load_step_in_one(
    target: asc.LocalTensor,
    chunk: asc.LocalTensor,
    matrix: Matrix,
    *,
    is_left: bool,
    side: int,
    rows: int,
    start: int,
    depth: int,
) -> None:
    """The same on the 950, where one load serves every case, since both inputs lie alike."""
    side, depth = round_up(side, matrix.side_grain), round_up(depth, matrix.k_grain)
    top, left, height, length = (
        (0, start, side, depth) if matrix.runs_along_k else (start, 0, depth, side)
    )
    window = asc.LoadData2DParamsV2(
        m_start_position=top // FRACTAL_ROWS,
        k_start_position=left // matrix.width,
        m_step=height // FRACTAL_ROWS,
        k_step=length // matrix.width,
        src_stride=rows // FRACTAL_ROWS,
        dst_stride=side // FRACTAL_ROWS,
        if_transpose=not matrix.runs_along_k,
    )
    asc.load_data(target, chunk, window)
