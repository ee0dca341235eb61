"""When and how the vendor's MatMulV3 splits K on the 910B, within a core or across cores.

The rules are those of hicann/ops-nn@e5c3fa932, matmul/mat_mul_v3/op_host/op_tiling.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from perfmodel.host import ceil_div, round_down, round_up

from ..common.shares import share
from .problem import FRACTAL_ROWS, LINE_BYTES, SUM_BYTES, Problem, Room, Shares, Tiling

_SIDE = 128
_STEP_BYTES = 256
_THREE_TILES = 3 * _SIDE
_LONG_K = 27392
_L2_COLUMNS = 3072
"""The widest share whose sums the vendor expects to stay in L2."""


def for_long_k(problem: Problem, room: Room, has_l2_block: bool) -> Tiling | None:
    """Split K within a core if the result is large enough to share out, or else across cores."""
    if _wants_slabs(problem, room, has_l2_block):
        tiling = within_cores(problem, room)
        if _shares_well(problem, room, tiling):
            return tiling
    if not _wants_parts(problem, room):
        return None
    parts = room.cores
    if is_tiny_and_deep(problem):
        fractals = ceil_div(problem.m, FRACTAL_ROWS) + ceil_div(problem.n, FRACTAL_ROWS)
        parts = min(parts, 8 + (problem.k - 6144) // 1024 + fractals)
    return across_cores(problem, room, parts)


def has_few_tiles(problem: Problem, room: Room) -> bool:
    """Whether K is long, and the cores cannot be kept busy by cutting M and N finer."""
    is_few = problem.tiles(_SIDE, _SIDE) < room.cores // 2
    both_run_along_k = problem.a.runs_along_k and problem.b.runs_along_k
    return problem.k >= _THREE_TILES * room.cores and is_few and not both_run_along_k


def is_tiny_and_deep(problem: Problem) -> bool:
    return problem.is_full_float32 and max(problem.m, problem.n) <= 64 and problem.k >= 6144


def _has_aligned_n(problem: Problem) -> bool:
    return problem.n * problem.itemsize % 256 == 0


def _wants_slabs(problem: Problem, room: Room, has_l2_block: bool) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    if problem.hf32 and not _has_aligned_n(problem) and m * n < 4 << 20:
        return False
    is_large = min(m, k) >= _THREE_TILES and n >= 1024 and m * k >= 5 * _THREE_TILES**2
    if k >= _LONG_K or (
        not has_l2_block and is_large and m * n >= 1024 * _THREE_TILES * room.cores
    ):
        return True
    # What remains are pitches at which the rows of a chunk collide in memory.
    if problem.trans_a and not problem.trans_b:
        collides = any(x % 8192 == 0 and y >= 6144 for x, y in ((m, n), (n, m)))
        return collides and _has_aligned_n(problem) and k >= 11000
    is_plain = problem.itemsize == 2 and not (problem.a.is_nz or problem.b.is_nz or problem.trans_a)
    is_converted = 4096 <= m <= 4480 and n >= 7168  # the vendor then rewrites B in NZ instead
    collides = problem.trans_b and k == 16384 and all(1280 <= side <= 8192 for side in (m, n))
    return is_plain and collides and not is_converted and room.cores == 24


def _shares_well(problem: Problem, room: Room, tiling: Tiling) -> bool:
    m, n = problem.m, problem.n
    is_column = problem.itemsize == 4 and n <= 64 and m >= 1920 and _LONG_K <= problem.k < 65535
    if is_column and problem.trans_b and not problem.trans_a:
        return True
    if n < 1024 and ceil_div(m, _step_m(problem, room) * _SIDE) < room.cores:
        return False
    assert tiling.shares
    height, width = tiling.shares.rows[1], tiling.shares.columns[1]
    width = round_up(width, 256 // problem.itemsize) if n < 1024 else width
    busy = m * n / (height * width * room.cores)
    if _has_aligned_n(problem) and 896 <= n <= 2048:
        return width > 640 and busy >= 0.85
    return width >= 512 and busy >= 0.7


def _wants_parts(problem: Problem, room: Room) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    is_gradient = problem.trans_a and not problem.trans_b and max(m, n) <= 256 and 1000 <= k <= 4608
    if has_few_tiles(problem, room) or is_tiny_and_deep(problem) or is_gradient:
        return True
    tiles = problem.tiles(_SIDE, _SIDE)
    fills_cores = min(m, n) > _THREE_TILES and tiles / round_up(tiles, room.cores) > 0.8
    loads_badly = problem.itemsize == 4 and any(x.row_bytes % 256 for x in (problem.a, problem.b))
    return k >= _LONG_K and (_has_aligned_n(problem) or loads_badly or not fills_cores)


def within_cores(problem: Problem, room: Room) -> Tiling:
    """Give each core a rectangle. Slabs of A are 3 x 3 blocks, or 2 x 4, or 1 x 4."""
    step_m = _step_m(problem, room)
    down, across = ceil_div(problem.m, step_m * _SIDE), ceil_div(problem.n, _L2_COLUMNS)
    shares = _rectangles(problem, room.cores, down, across)
    has_slow_stores = problem.itemsize == 4 and not _has_aligned_n(problem)
    if 2 * _SIDE < shares.rows[1] <= _THREE_TILES and not has_slow_stores:
        step_m = 3
    return _tiling(problem, step_m, shares)


def _step_m(problem: Problem, room: Room) -> int:
    if problem.has_bias:  # the others leave no room in L1
        return 3
    if min(problem.m, problem.n) < _THREE_TILES:
        return 1
    return 2 if problem.tiles(_THREE_TILES, _L2_COLUMNS) < room.cores else 3


def _rectangles(problem: Problem, cores: int, down: int, across: int) -> Shares:
    """Start from so many shares down and across, and seek one for each core."""
    line = 256 // problem.itemsize
    # The vendor cuts float32 every 8 rows, which an A in NZ, given or converted, does not allow.
    stays_nd = not problem.a.is_nz and problem.a.row_bytes % 256 == 0 and problem.k <= 65535
    grain = line if problem.trans_a else max(problem.a.width, 1 if stays_nd else FRACTAL_ROWS)

    def dividing(count: int) -> int:
        return next(each for each in range(count, cores + 1) if cores % each == 0)

    def cut(across: int) -> Shares:
        height = round_up(ceil_div(problem.m, cores // across), grain)
        width = round_up(ceil_div(problem.n, across), line)
        return Shares(_edges(problem.m, height), _edges(problem.n, width))

    # Beyond 3072 columns a core, the vendor gives each several shares. Here they are one.
    across = dividing(min(across, cores))
    if down * across >= cores:
        if cut(across).rectangles == cores:
            return cut(across)
        down = cores // across
    elif problem.n < 1024:  # the vendor does not search among so few columns
        return max(map(cut, map(dividing, range(1, cores + 1))), key=lambda each: each.rectangles)
    tried = [cut(across := dividing(max(cores // down, 1)))]
    while across < cores and tried[-1].rectangles < cores and tried[-1].columns[1] >= 1024:
        tried.append(cut(across := dividing(across + 1)))
    return max(tried, key=lambda each: each.rectangles)


def across_cores(problem: Problem, room: Room, parts: int) -> Tiling:
    """Give each core some slabs of K, for as many columns at a time as 70 % of L2 holds."""
    rows, slab_bytes = min(problem.m, _THREE_TILES), 3 * _STEP_BYTES
    spare = room.chip.l2.bytes * 7 // 10 // room.cores - rows * slab_bytes
    most = round_up(max(spare // (slab_bytes + rows * SUM_BYTES), 1), _SIDE)
    width = round_up(ceil_div(problem.n, ceil_div(problem.n, most)), _SIDE)
    return _tiling(problem, 3, Shares((0, problem.m), _edges(problem.n, width)), parts)


def _edges(length: int, each: int) -> tuple[int, ...]:
    return (*range(0, length, each), length)


def _tiling(problem: Problem, step_m: int, shares: Shares, parts: int = 1) -> Tiling:
    steps = 3 if step_m == 3 else 4
    return Tiling(
        *(_SIDE, _SIDE, _STEP_BYTES // problem.itemsize, steps, steps),
        unit_flag=False,
        split_k=parts,
        schedule="slabs",
        step_m=step_m,
        shares=shares,
    )


class _Chunks(NamedTuple):
    """The steps of A and of B in L1, after the two figures by which the vendor ranks them."""

    alignment: int
    fewer_slabs: int
    b: int
    a: int


def for_few_rows(problem: Problem, room: Room) -> Tiling | None:
    """With few rows and a large B, all rows of A are one tile, and its slabs fill most of L1."""
    m, n, k, cores = problem.m, problem.n, problem.k, room.cores
    is_plain = problem.itemsize == 2 and not (problem.a.is_nz or problem.b.is_nz or problem.trans_a)
    is_large = min(n, k) >= 6144 and max(n, k) < 65536 and (9216 <= k <= 20480 or n < 16384)
    if not (is_plain and is_large and m <= 256 and n % _SIDE == k % _SIDE == 0):
        return None
    height = round_up(m, FRACTAL_ROWS)
    most = _SIDE if problem.trans_b and k > n else room.l0c // SUM_BYTES // height
    widths = [each for each in (512, 384, 256, 128) if each <= most]

    def depths(width: int) -> range:
        return range(min(round_down(room.deepest_step(problem, height, width), 32), 256), 0, -32)

    def is_even(width: int) -> bool:
        """Whether at least half of the cores have as many tiles as any."""
        last = ceil_div(n, width) % min(ceil_div(n, width), cores)
        return not last or 2 * last >= cores

    def merit(size: tuple[int, int]) -> tuple[float | Fraction, ...]:
        width, depth = size
        tiles = ceil_div(n, width)
        used, each = min(tiles, cores), ceil_div(tiles, cores)
        chunks = _chunks(problem, room, height, width, depth)
        # Steps are counted against those of a 256 x 128 block: best as many, and else fewer.
        steps = Fraction(each * ceil_div(k, depth), ceil_div(each * width, 256) * ceil_div(k, 128))
        rest = steps <= 1, steps if steps <= 1 else -steps, width, depth
        if problem.trans_b:
            return used, chunks.alignment if chunks else -1, *rest
        return tiles % used == 0, used, -(tiles % used), *rest

    sizes = [(width, depth) for width in widths for depth in depths(width)]
    if not sizes:
        return None
    width, depth = max((x for x in sizes if is_even(x[0])), key=merit, default=sizes[0])
    if (chunks := _chunks(problem, room, height, width, depth)) is None:
        return None
    tiles = ceil_div(n, width)
    starts = [share(tiles, min(tiles, cores), x)[0] * width for x in range(min(tiles, cores))]
    width = min(width, 256) if problem.has_bias else width
    shares = Shares((0, m), (*starts, n))
    return Tiling(height, width, depth, chunks.a, chunks.b, schedule="slabs", shares=shares)


def _chunks(problem: Problem, room: Room, m: int, n: int, depth: int) -> _Chunks | None:
    step_bytes, steps = depth * problem.itemsize, problem.k // depth
    spare = (room.l1 - 2 * problem.has_bias * n * SUM_BYTES) // step_bytes
    choices = []
    for b in range(1, min(spare // (2 * n + m), steps) + 1):
        a = round_down(min((spare - 2 * n * b) // m, steps), b)
        lines = sum(b * step_bytes % each == 0 for each in (LINE_BYTES // 2, LINE_BYTES))
        choices.append(_Chunks(lines * problem.trans_b, -ceil_div(problem.k, a * depth), b, a))
    return max(choices, default=None)
