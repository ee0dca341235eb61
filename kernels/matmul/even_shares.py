"""A stand-in for MatMulV2's tiling, which is not published.

Its block counts on boards are those of a grid with one rectangle of the result for each core.
"""

from __future__ import annotations

import math

from perfmodel.host import ceil_div, round_up

from .problem import FRACTAL_ROWS, SUM_BYTES, Matrix, Problem, Room


def tile(problem: Problem, room: Room) -> tuple[int, int] | None:
    """Return the tile that cuts the squarest shares evenly, or None if the cores form no grid."""
    cores = room.cores // math.gcd(room.cores, problem.batches)
    rows, columns = ceil_div(problem.m, FRACTAL_ROWS), ceil_div(problem.n, FRACTAL_ROWS)
    shares = [
        (ceil_div(rows, down), ceil_div(columns, cores // down))
        for down in range(1, min(cores, rows) + 1)
        if cores % down == 0 and cores // down <= columns
    ]
    if not shares:
        return None
    height, width = min(shares, key=lambda each: (sum(each), each))
    widest = room.bias_table // SUM_BYTES if problem.has_bias else math.inf

    def even(fractals: int, most: float, matrix: Matrix) -> int:
        pieces = math.ceil(fractals * FRACTAL_ROWS / most)
        return round_up(ceil_div(fractals, pieces) * FRACTAL_ROWS, matrix.side_grain)

    limits = [(256, 256)] if room.holds_square_tiles else [(128, 256), (256, 128)]
    tiles = [
        (even(height, m, problem.a), even(width, min(n, widest), problem.b)) for m, n in limits
    ]
    return min(tiles, key=lambda each: 1 / each[0] + 1 / each[1])
