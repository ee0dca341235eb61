"""The order in which tiles are dealt to the cores, which decides what L2 can serve.

Both orders are those of the vendor's MatMulV3. Tile number t goes to core t mod cores.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from perfmodel.host import ceil_div, round_up

from .defaults import Room
from .problem import Problem, Tiling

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
    rows, columns = ceil_div(problem.m, tiling.base_m), ceil_div(problem.n, tiling.base_n)
    if order == "diagonals":
        places = list(diagonals(rows, columns, *l2_block(problem, tiling, room)))
    elif order == "bands":
        places = list(bands(rows, columns, _BAND_ROWS))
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
        for part in range(tiling.split_k)
    ]
    last = len(tiles) % room.cores
    if order == "bands" and 0 < last < len(tiles) and problem.batches == tiling.split_k == 1:
        tiles[-last:] = [
            x for each in tiles[-last:] for x in _cut(problem, each, room.cores // last)
        ]
    return tiles


def bands(rows: int, columns: int, height: int) -> Iterator[tuple[int, int]]:
    """Go down a band of rows and then across it; every other band runs backwards."""
    for number, top in enumerate(range(0, rows, height)):
        for column in range(columns)[:: -1 if number % 2 else 1]:
            yield from ((row, column) for row in range(top, min(top + height, rows)))


def diagonals(rows: int, columns: int, height: int, width: int) -> Iterator[tuple[int, int]]:
    """Take blocks in a snake, and each along its diagonals, so that few cores load one address."""
    for number, top in enumerate(range(0, rows, height)):
        for left in range(0, columns, width)[:: -1 if number % 2 else 1]:
            down, across = min(height, rows - top), min(width, columns - left)
            cycle = math.lcm(down, across)
            for item in range(down * across):
                yield top + item % down, left + (item + item // cycle) % across


def l2_block(problem: Problem, tiling: Tiling, room: Room) -> tuple[int, int]:
    """Return the rows and columns of tiles in a block whose operands and result stay in L2."""
    rows, columns = ceil_div(problem.m, tiling.base_m), ceil_div(problem.n, tiling.base_n)
    cores = room.cores

    def fits(height: int, width: int) -> bool:
        m, n = min(height * tiling.base_m, problem.m), min(width * tiling.base_n, problem.n)
        needed = (m + n) * problem.k * problem.itemsize + m * n * problem.out_dtype.itemsize
        return needed <= _USABLE_L2 * room.chip.l2.bytes

    def even_sizes(count: int) -> set[int]:
        sizes = range(max(cores // 6, 1), cores + 1)
        return {ceil_div(count, max(count // size, 1)) for size in sizes}

    def sharing(block: tuple[int, int]) -> tuple[int, int]:
        """How many cores load one tile at once, in the last and smallest block."""
        tails = [(count - 1) % size + 1 for count, size in zip((rows, columns), block, strict=True)]
        return sum(ceil_div(cores, tail) for tail in tails), -math.prod(block)

    if fits(rows, columns):
        return rows, columns
    blocks = [(x, y) for x in even_sizes(rows) for y in even_sizes(columns) if fits(x, y)]
    return min(sorted(blocks), key=sharing, default=(4, max(cores // 4, 1)))


def _cut(problem: Problem, tile: Tile, pieces: int) -> Iterator[Tile]:
    """Cut a tile of the last round into at most so many pieces, for cores that would be idle."""
    down = math.isqrt(pieces)
    height = round_up(ceil_div(tile.m, pieces // down), problem.a.side_grain)
    width = round_up(ceil_div(tile.n, down), problem.b.side_grain)
    for row in range(0, tile.m, height):
        for column in range(0, tile.n, width):
            m, n = min(height, tile.m - row), min(width, tile.n - column)
            yield Tile(tile.batch, tile.row + row, tile.column + column, m, n)
