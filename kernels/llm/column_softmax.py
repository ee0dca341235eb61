"""Softmax over an axis that is not the last, so that lanes run along the axes after it.

No kernel for the 910B is published. Ours takes the passes of `column_softmax_950` through UB: it
reads x once where a tile holds the whole axis, and else three times.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, REPEAT_BYTES

from ..common.wide import HALF_BLOCK, WIDE
from ..reduce.matrix import Matrix
from ..reduce.passes import Step, Total
from . import checks, column_softmax_950
from .core import Core
from .tiling import Tile, Tiling, buffers, capacity, strip_width

_PART_ROWS = 128
"""The rows of a tile, where it cannot hold all."""
_RESERVED_BYTES = 512


@asc.jit(index_bits=64)
def column_softmax_kernel(
    x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, tiling: Tiling, matrices: int
) -> None:
    core, width = Core(tiling), tiling.largest.pitch
    xs, ys, powers = core.input(x_gm, "x"), core.output(y_gm, "y"), core.wide("powers")
    peak, total, part = (core.wide(name, width) for name in ("peak", "total", "part"))
    shifted_exp: list[Step] = [("sub", Matrix(peak, 0)), ("exp",)]
    share: Step = "div", Matrix(total, 0)
    run = core.passes.run

    def tiles(column: int) -> Iterator[Tile]:
        for row in asc.range(0, tiling.rows, tiling.largest.rows):
            yield tiling.tile_at(row, column, tiling.rows, tiling.columns)

    def fold(start: int, column: int, kind: str, dst: asc.LocalTensor, *steps: Step) -> None:
        for tile in tiles(column):
            with xs.reading(tile, start) as x:
                run(tile, x, *steps, total=Total(kind, part if tile.row else dst, "columns"))
            if tile.row:
                (asc.add if kind == "sum" else asc.max)(dst, dst, part, tile.columns)

    for start, column in tiling.strips(matrices):
        if tiling.largest.rows < tiling.rows:
            fold(start, column, "max", peak)
            fold(start, column, "sum", total, *shifted_exp)
            for tile in tiles(column):
                with ys.writing(tile, start) as y, xs.reading(tile, start) as x:
                    run(tile, x, *shifted_exp, share, into=[y])
            continue
        tile = tiling.tile_at(0, column, tiling.rows, tiling.columns)
        with xs.reading(tile, start) as x:
            wide = core.passes.widened(x, powers, tile.size)
            run(tile, wide, total=Total("max", peak, "columns"))
            run(tile, wide, *shifted_exp, into=[powers], total=Total("sum", total, "columns"))
        with ys.writing(tile, start) as y:
            run(tile, powers, share, into=[y])


def launch(
    target: Target, x: TensorSpec, axis: int, tile: int | None, buffer_num: int | None
) -> Launch:
    """Take x as matrices whose rows run along the axis, and cut each into strips of columns."""
    checks.require_floats(x=x)
    matrices, rows = math.prod(x.shape[:axis]), x.shape[axis]
    columns = math.prod(x.shape[axis + 1 :])
    buffer_num = buffers(buffer_num, 2, most=8)
    if target.chip.features.register_vectors:
        return column_softmax_950.launch(target, x, (matrices, rows, columns), tile, buffer_num)
    # The passes keep a block for each row, and the three statistics count as one more row.
    per_element = 2 * (buffer_num * x.dtype.itemsize + WIDE.itemsize) + BLOCK_BYTES // HALF_BLOCK
    room = target.ub_bytes - _RESERVED_BYTES
    most = capacity(room, per_element, 2 * HALF_BLOCK, tile)
    unit, height = REPEAT_BYTES // x.dtype.itemsize, rows
    if (rows + 1) * unit > most:
        unit = HALF_BLOCK
        height = min(rows, _PART_ROWS, most // unit - 1)
    widest = most // (height + 1)
    width = strip_width(target, matrices, columns, unit, widest)
    largest = Tile(0, 0, height, width, width)
    tiling = Tiling(rows, columns, rows, width, largest, HALF_BLOCK, buffer_num)
    blocks = tiling.strip_blocks(matrices, target.cores)
    return Launch(
        column_softmax_kernel, blocks, [x], (tiling, matrices), tiling=tiling.report_dealt
    )
