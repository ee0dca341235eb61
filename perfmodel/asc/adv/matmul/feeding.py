"""From L1 to L0A and L0B: the load that suits each architecture, type and orientation."""

from __future__ import annotations

from ....arithmetic import ceil_div, round_up
from ....isa.cube import fractal_width
from ...core import Core
from ...cube.loads import load_data, load_data_with_transpose
from ...cube.params import (
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData3DParamsV2,
)
from ...tensors import LocalTensor
from .staging import Window
from .tiling import FRACTAL_ROWS


def fed_size(size: int, l0: LocalTensor, is_turned: bool) -> int:
    """Return the m or n of the Mmad. Narrow types are turned over in whole squares."""
    width = fractal_width(l0.dtype)
    return round_up(size, width) if is_turned and width > FRACTAL_ROWS else size


def feed(
    core: Core, l0: LocalTensor, block: Window, size: int, depth: int, is_a: bool, is_turned: bool
) -> None:
    """Load `size` rows of A, or columns of B, over `depth` of K."""
    width = fractal_width(l0.dtype)
    square = max(width, FRACTAL_ROWS)
    if is_turned:
        rows, columns = round_up(depth, square), round_up(size, square)
    else:
        rows, columns = round_up(size, FRACTAL_ROWS), round_up(depth, width)
    if core.chip.holds("cube_has_v2_forms"):
        window = LoadData2DParamsV2(
            m_start_position=block.row // FRACTAL_ROWS,
            k_start_position=block.column // width,
            m_step=rows // FRACTAL_ROWS,
            k_step=columns // width,
            src_stride=block.rows // FRACTAL_ROWS,
            dst_stride=ceil_div(size, FRACTAL_ROWS),
            if_transpose=is_turned,
        )
        load_data(l0, block.tensor, window)
    elif is_turned and width > FRACTAL_ROWS:
        _squares(l0, block, rows // width, columns // width, is_a)
    elif is_a or is_turned:
        image = LoadData3DParamsV2(
            l1_h=1,
            l1_w=block.rows,
            channel_size=block.columns,
            k_extension=columns,
            m_extension=rows,
            k_start_pt=block.column,
            m_start_pt=block.row,
            en_transpose=is_a and is_turned,
        )
        load_data(l0, block.tensor, image)
    else:
        _fractals(l0, block, rows, columns)


def _fractals(l0: LocalTensor, block: Window, rows: int, columns: int) -> None:
    """B stored as [N, K] is already in L0B's order: one load if it is whole columns of NZ."""
    width = fractal_width(l0.dtype)
    start = block.tensor[block.column * block.rows + block.row * width :]
    down, across = rows // FRACTAL_ROWS, columns // width
    if rows == block.rows:
        load_data(l0, start, LoadData2DParams(repeat_times=down * across, src_stride=1))
        return
    params = LoadData2DParams(repeat_times=down, src_stride=1)
    for column in range(0, columns, width):
        load_data(l0[column * rows :], start[column * block.rows :], params)


def _squares(l0: LocalTensor, block: Window, down: int, across: int, is_a: bool) -> None:
    """Turn over a row of squares at a time. Each gives fractals that are neighbours in M or N."""
    width = fractal_width(l0.dtype)
    pieces, fractal = width // FRACTAL_ROWS, FRACTAL_ROWS * width
    start = block.tensor[block.column * block.rows + block.row * width :]
    apart = down if is_a else 1  # L0A is ZZ, where K runs fastest
    params = LoadData2dTransposeParams(
        repeat_times=across,
        src_stride=block.rows // width,
        dst_gap=pieces * apart - 1,
        dst_frac_gap=apart - 1,
    )
    for row in range(down):
        target = row * fractal * (1 if is_a else pieces * across)
        load_data_with_transpose(l0[target:], start[row * width * width :], params)
