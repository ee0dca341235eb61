"""Softmax down the columns of matrices, in registers.

The passes, buffers and tilings are those of hicann/ops-nn@e5c3fa9, activation/softmax_v2, arch35:
softmax_v2_ara_full_load where UB holds the whole axis, and else softmax_v2_ara_recompute, which
reads x three times.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, REPEAT_BYTES, ceil_div, whole_number

from ..common.powers import floor_power_of_two
from ..common.wide import WIDE, Offset, along_row, load_wide, store_narrow
from .core import Core, Port
from .tiling import Tile, Tiling, capacity, strip_width

reg = asc.reg

_PART_ROWS = 128
"""The rows of a tile, where it cannot hold all."""
_SPARE_ROWS = 11
"""With those, the vendor keeps this many float32 for each column, and more for its partial sums."""
_TREE_ROWS = 16
"""The rows that an iteration adds by halves."""


@asc.jit(index_bits=64)
def full_load_kernel(
    x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, tiling: Tiling, matrices: int
) -> None:
    core = Core(tiling)
    xs, ys, powers = core.input(x_gm, "x"), core.output(y_gm, "y"), core.wide("powers")
    total = core.wide("total", tiling.largest.pitch)
    for start, column in tiling.strips(matrices):
        tile = tiling.tile_at(0, column, tiling.rows, tiling.columns)
        with xs.reading(tile, start) as x:
            asc.vf_call(_powers, powers, x, None, tile)
        asc.vf_call(_sums, total, powers, tile, False)
        with ys.writing(tile, start) as y:
            asc.vf_call(_shares, y, powers, None, total, tile)


@asc.jit(index_bits=64)
def recompute_kernel(
    x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, tiling: Tiling, matrices: int
) -> None:
    core, largest = Core(tiling), tiling.largest
    # The powers borrow a buffer of y, which so has to hold float32.
    room = largest.size * WIDE.itemsize // y_gm.dtype.itemsize
    xs, ys = core.input(x_gm, "x"), core.output(y_gm, "y", size=room)
    peak, total = (core.wide(name, largest.pitch) for name in ("peak", "total"))
    parts = ceil_div(tiling.rows, largest.rows)
    half = floor_power_of_two(parts - 1)

    def part_of(column: int, part: int) -> Tile:
        return tiling.tile_at(part * largest.rows, column, tiling.rows, tiling.columns)

    for start, column in tiling.strips(matrices):
        tile_of = functools.partial(part_of, column)
        for tile in map(tile_of, asc.range(parts)):
            with xs.reading(tile, start) as x:
                asc.vf_call(_peaks, peak, x, tile, bool(tile.row))
        # The end of the axis is folded onto its start, so the parts are not read in order.
        for part in asc.range(parts - half):
            _add_powers(total, peak, xs, ys, start, [tile_of(part), tile_of(part + half)])
        for part in asc.range(parts - half, half):
            _add_powers(total, peak, xs, ys, start, [tile_of(part)])
        for tile in map(tile_of, asc.range(parts)):
            with xs.reading(tile, start) as x, ys.writing(tile, start) as y:
                asc.vf_call(_shares, y, x, peak, total, tile)


def _add_powers(
    total: asc.LocalTensor,
    peak: asc.LocalTensor,
    xs: Port,
    ys: Port,
    start: int,
    tiles: Sequence[Tile],
) -> None:
    """Add the powers of the later tiles to those of the first, and their sums to `total`."""
    with ys.lending(WIDE) as powers:
        for place, tile in enumerate(tiles):
            with xs.reading(tile, start) as x:
                asc.vf_call(_powers, powers, x, peak, tile, place > 0)
        asc.vf_call(_sums, total, powers, tiles[0], bool(tiles[0].row))


def _greatest(
    peak: asc.RegTensor, x: asc.LocalTensor, tile: Tile, column: Offset, mask: asc.RegTensor
) -> asc.RegTensor:
    for row in reg.loop(tile.rows):
        peak = reg.max(peak, load_wide(x, row * tile.pitch + column, mask), mask=mask)
    return peak


def _peaks(peaks: asc.LocalTensor, x: asc.LocalTensor, tile: Tile, accumulates: bool) -> None:
    for column, mask in along_row(tile.columns):
        peak = reg.load_align(peaks, column) if accumulates else reg.duplicate(-np.inf, WIDE)
        reg.store_align(peaks, _greatest(peak, x, tile, column, mask), column, mask=mask)


def _powers(
    powers: asc.LocalTensor,
    x: asc.LocalTensor,
    peaks: asc.LocalTensor | None,
    tile: Tile,
    accumulates: bool = False,
) -> None:
    """Write exp(x - peak), or add it. Without `peaks`, they are found in this tile."""
    for column, mask in along_row(tile.columns):
        if peaks is None:
            peak = _greatest(reg.duplicate(-np.inf, WIDE), x, tile, column, mask)
        else:
            peak = reg.load_align(peaks, column)
        for row in reg.loop(tile.rows):
            at = row * tile.pitch + column
            power = reg.exp(reg.sub(load_wide(x, at, mask), peak, mask=mask), mask=mask)
            if accumulates:
                power = reg.add(power, reg.load_align(powers, at), mask=mask)
            reg.store_align(powers, power, at, mask=mask)


def _sums(totals: asc.LocalTensor, powers: asc.LocalTensor, tile: Tile, accumulates: bool) -> None:
    def tree(at: Offset, rows: int, mask: asc.RegTensor) -> asc.RegTensor:
        if rows == 1:
            return reg.load_align(powers, at)
        upper = rows // 2
        halves = tree(at, upper, mask), tree(at + upper * tile.pitch, rows - upper, mask)
        both: asc.RegTensor = reg.add(*halves, mask=mask)
        return both

    trees, rest = divmod(tile.rows, _TREE_ROWS)
    step = _TREE_ROWS * tile.pitch
    for column, mask in along_row(tile.columns):
        total = reg.load_align(totals, column) if accumulates else reg.duplicate(0, WIDE)
        for each in reg.loop(trees):
            total = reg.add(total, tree(each * step + column, _TREE_ROWS, mask), mask=mask)
        if rest:
            total = reg.add(total, tree(trees * step + column, rest, mask), mask=mask)
        reg.store_align(totals, total, column, mask=mask)


def _shares(
    y: asc.LocalTensor,
    x: asc.LocalTensor,
    peaks: asc.LocalTensor | None,
    totals: asc.LocalTensor,
    tile: Tile,
) -> None:
    """Divide the powers by their sums. Without `peaks`, x holds the powers themselves."""
    for column, mask in along_row(tile.columns):
        total = reg.load_align(totals, column)
        peak = None if peaks is None else reg.load_align(peaks, column)
        for row in reg.loop(tile.rows):
            at = row * tile.pitch + column
            power = load_wide(x, at, mask)
            if peak is not None:
                power = reg.exp(reg.sub(power, peak, mask=mask), mask=mask)
            store_narrow(y, reg.div(power, total, mask=mask), at, mask)


def launch(
    target: Target, x: TensorSpec, shape: tuple[int, int, int], tile: int | None, buffer_num: int
) -> Launch:
    """`shape` is that of x as matrices, rows and columns."""
    matrices, rows, columns = shape
    size, ub_bytes = x.dtype.itemsize, target.ub_bytes
    block, queues = BLOCK_BYTES // size, buffer_num * (size + WIDE.itemsize)
    most = ub_bytes if tile is None else whole_number("tile", tile, block)
    template, kernel, height, unit = "full_load", full_load_kernel, rows, REPEAT_BYTES // size
    widest = min(ub_bytes // (rows * (queues + WIDE.itemsize) + 2 * WIDE.itemsize), most // rows)
    if widest < unit:
        half = floor_power_of_two(ceil_div(rows, _PART_ROWS) - 1)
        spare = WIDE.itemsize * (_SPARE_ROWS + half.bit_length())
        height = min(_PART_ROWS, capacity(ub_bytes - block * spare, queues, block, tile) // block)
        template, kernel, unit = "recompute", recompute_kernel, block
        widest = min(ub_bytes // (height * queues + spare), most // height)
    width = strip_width(target, matrices, columns, unit, widest)
    largest = Tile(0, 0, min(height, rows), width, width)
    tiling = Tiling(rows, columns, rows, width, largest, block, buffer_num, fused=True)
    return Launch(
        kernel,
        tiling.strip_blocks(matrices, target.cores),
        [x],
        (tiling, matrices),
        tiling=lambda: tiling.report_dealt() | {"template": template},
    )
