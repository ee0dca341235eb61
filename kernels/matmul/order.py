"""The order in which tiles are dealt to the cores, which decides what L2 can serve.

Both orders are those of the vendor's MatMulV3. Tile number t goes to core t mod cores.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from perfmodel.host import ceil_div, round_up

from .problem import Matrix, Problem, Room, Tiling

ORDERS = ("diagonals", "bands", "rows")
_BAND_ROWS = 4
_USABLE_L2 = 100 / 192


class Tile(NamedTuple):
    """A rectangle of the result, and the part of K that is summed for it."""

    batch: int
    row: int
    column: int
    m: int
    n: int
    part: int = 0


def dealt(problem: Problem, tiling: Tiling, room: Room, order: str) -> list[Tile]:
    """With a full load, a row or column of tiles is dealt as one. Stream-K splits tiles later."""
    if tiling.whole is not None:
        sides = (tiling.base_m, problem.n) if tiling.whole else (problem.m, tiling.base_n)
        tiling = replace(tiling, base_m=sides[0], base_n=sides[1])
    parts = tiling.split_k if tiling.schedule == "tiles" else 1
    rows, columns = ceil_div(problem.m, tiling.base_m), ceil_div(problem.n, tiling.base_n)
    if order == "diagonals":
        block = l2_block(problem, tiling, room) or (4, max(room.cores // 4, 1))
        places = list(diagonals(rows, columns, *block))
    elif order == "bands":
        places = list(bands(rows, columns, _BAND_ROWS, joins_rest=True))
    else:
        places = [(row, column) for row in range(rows) for column in range(columns)]
    corners = [(row * tiling.base_m, column * tiling.base_n) for row, column in places]
    tiles = [
        Tile(
            batch,
            row,
            column,
            min(tiling.base_m, problem.m - row),
            min(tiling.base_n, problem.n - column),
            part,
        )
        for batch in range(problem.batches)
        for row, column in corners
        for part in range(parts)
    ]
    last = len(tiles) % room.cores
    if order == "bands" and 0 < last < len(tiles) and problem.batches == tiling.split_k == 1:
        counts = _pieces(problem, tiling, room.cores // last)
        tiles[-last:] = [x for each in tiles[-last:] for x in _cut(problem, each, *counts)]
    return tiles


def bands(
    rows: int, columns: int, height: int, *, joins_rest: bool = False
) -> Iterator[tuple[int, int]]:
    """Go down a band of rows and then across it; every other band runs backwards.

    With `joins_rest`, rows too few for a band belong to the one before.
    """
    tops = range(0, max(rows - height + 1, 1) if joins_rest else rows, height)
    for number, (top, bottom) in enumerate(itertools.pairwise([*tops, rows])):
        for column in range(columns)[:: -1 if number % 2 else 1]:
            yield from ((row, column) for row in range(top, bottom))


def diagonals(rows: int, columns: int, height: int, width: int) -> Iterator[tuple[int, int]]:
    """Take blocks in a snake, and each along its diagonals, so that few cores load one address."""
    for number, top in enumerate(range(0, rows, height)):
        for left in range(0, columns, width)[:: -1 if number % 2 else 1]:
            down, across = min(height, rows - top), min(width, columns - left)
            cycle = math.lcm(down, across)
            for item in range(down * across):
                yield top + item % down, left + (item + item // cycle) % across


class _Span(NamedTuple):
    """One side of a block, in tiles; and how many cores then load one tile at once."""

    tiles: int
    sharing: int


def l2_block(problem: Problem, tiling: Tiling, room: Room) -> tuple[int, int] | None:
    """Return the rows and columns of tiles in a block whose operands and result stay in L2.

    There is none if every block that fits would have too many cores load one tile at once.
    """
    cores, base_m, base_n = room.cores, tiling.base_m, tiling.base_n

    def fits(m: int, n: int) -> bool:
        needed = (m + n) * problem.k * problem.itemsize + m * n * problem.out_dtype.itemsize
        return needed <= _USABLE_L2 * room.chip.l2.bytes

    def spans(matrix: Matrix, base: int, is_inner: bool) -> Iterator[_Span]:
        usual, strict = (5, 4) if cores == 20 else (6, 3)
        most = min(strict if is_inner and not matrix.runs_along_k else usual, cores)
        for wanted in range(cores, max(cores // most, 1) - 1, -1):
            blocks = max(matrix.side // (base * wanted), 1)
            tiles = ceil_div(ceil_div(matrix.side, blocks), base)
            last = (ceil_div(matrix.side, base) - 1) % tiles + 1  # the smallest block decides
            if last * most >= cores:
                yield _Span(tiles, ceil_div(cores, last))

    if fits(problem.m, problem.n):
        return ceil_div(problem.m, base_m), ceil_div(problem.n, base_n)
    is_wide = base_n >= base_m
    heights, widths = (
        list(spans(problem.a, base_m, is_wide)),
        list(spans(problem.b, base_n, not is_wide)),
    )
    blocks = itertools.product(heights, widths)
    # The later of two equal blocks wins, so the order of the search is the vendor's too.
    best = None
    for down, across in ((x, y) for y in widths for x in heights) if is_wide else blocks:
        is_calmer = not best or (
            down.sharing <= best[0].sharing and across.sharing <= best[1].sharing
        )
        if is_calmer and fits(down.tiles * base_m, across.tiles * base_n):
            best = down, across
    return (best[0].tiles, best[1].tiles) if best else None


def _pieces(problem: Problem, tiling: Tiling, most: int) -> tuple[int, int]:
    """Return how often to cut a tile of the last round each way, for cores that would be idle."""

    def can_cut(index: int, count: int) -> bool:
        matrix, side = (problem.a, problem.b)[index], tiling.base[index]
        has_long_rows = matrix.runs_along_k or ceil_div(side, count) * problem.itemsize > 128
        return has_long_rows and index != tiling.whole

    down = across = 1
    while (down + 1) * across <= most and can_cut(0, down):
        down += 1
        across += down * (across + 1) <= most and can_cut(1, across)
    while tiling.whole == 0 and across < most and can_cut(1, across):
        across += 1
    return down, across


def _cut(problem: Problem, tile: Tile, down: int, across: int) -> Iterator[Tile]:
    height = round_up(ceil_div(tile.m, down), problem.a.side_grain)
    width = round_up(ceil_div(tile.n, across), problem.b.side_grain)
    for row in range(0, tile.m, height):
        for column in range(0, tile.n, width):
            m, n = min(height, tile.m - row), min(width, tile.n - column)
            yield Tile(tile.batch, tile.row + row, tile.column + column, m, n)
