"""How the vendor's MatMulV3 tiles a product on the 910B. `rules_slabs` has those that split K.

The rules are those of hicann/ops-nn@e5c3fa932, matmul/mat_mul_v3/op_host/op_tiling.
"""

from __future__ import annotations

from dataclasses import replace

from perfmodel.host import ceil_div, round_down, round_up

from ..common.powers import floor_power_of_two
from . import rules_slabs
from .order import l2_block
from .problem import FRACTAL_ROWS, LINE_BYTES, SUM_BYTES, Base, Matrix, Problem, Room, Tiling

_QUICK_ROW_BYTES = (32, 64, 96, 128, 160, 192, 224, 256, 384)
"""Rows that a copy converts well, although they are short."""
_FULL_AREA = 128 * 256
_BIAS_COLUMNS = 256
_RESERVED_BYTES = 256
"""What the vendor's host takes off the sizes of L1 and UB."""
_SHORT_CHUNK_RANGES = (
    ((10368, 18000), (1280, 5120), (1280, 5120)),
    ((1280, 5120), (1280, 5120), (13788, 19304)),
    ((320000, 380000), (960, 3500), (1280, 3328)),
)
"""Of M, N and K."""


def default(problem: Problem, room: Room) -> Tiling:
    """Return the first of the vendor's kernels that takes the product."""
    plain = tiles(problem, room, 1)
    if problem.batches > 1 or (problem.a.is_nz and problem.b.is_nz):
        return plain
    return (
        _narrow_result(problem, room)
        or _small_a(problem, room)
        or rules_slabs.for_few_rows(problem, room)
        or _small_b(problem, room, plain)
        or rules_slabs.for_long_k(problem, room, l2_block(problem, plain, room) is not None)
        or plain
    )


def is_unaligned(matrix: Matrix, hf32: bool) -> bool:
    """Return whether MatMulV3 has the vector cores convert an ND operand, for its rows' length."""
    (rows, columns), nbytes = matrix.stored_shape, matrix.row_bytes
    if matrix.is_nz or nbytes % 256 == 0 or nbytes in _QUICK_ROW_BYTES:
        return False
    is_narrow = any(nbytes <= x and columns % y == 0 for x, y in ((192, 1), (384, 2), (512, 4)))
    is_tall = rows > 8192 and columns > 1 and is_narrow
    return matrix.dtype.itemsize < 4 or (hf32 and nbytes >= LINE_BYTES) or is_tall


def split_k(problem: Problem, room: Room) -> int:
    """Return how many cores share a tile: more than one if K is long, and tiles are few."""
    is_split = problem.batches == 1 and rules_slabs.has_few_tiles(problem, room)
    return room.cores // problem.tiles(128, 128) if is_split else 1


def tiles(problem: Problem, room: Room, parts: int) -> Tiling:
    """Return the tiling in which both operands pass through L1, with K in so many parts."""
    m, n = problem.m, problem.n
    if parts > 1:
        m, n = (round_up(ceil_div(x, ceil_div(x, 128)), FRACTAL_ROWS) for x in (m, n))
        base = Base(m, n, base_k(problem, room, m, n, problem.part_depth(parts)))
        return Tiling(*base, *steps(problem, room, base), split_k=parts)
    sides = (256, 128) if _prefers_tall(problem, room.cores) else (128, 256)
    base = Base(*sides, 128 // problem.itemsize)
    count = problem.batches * (round_up(m, 128) // base.m) * (round_up(n, 256) // base.n)
    if min(m, n) < 256 or count < room.cores:
        each_batch = room._replace(cores=max(room.cores // problem.batches, 1))
        base = _within_l0c(problem, _spread(problem, each_batch, base))
    counts = steps(problem, room, base)
    # The vendor makes these two changes on 24 cores only.
    is_full_size = base.m * base.n == _FULL_AREA and base.k * problem.itemsize == 128
    if room.cores == 24 and is_full_size and problem.batches == 1:
        base = _evened(problem, room.cores, base)
        if base.m * base.n == _FULL_AREA and _takes_short_chunks(problem, room):
            counts = min(counts[0], 4), min(counts[1], 4)
    if problem.has_bias:
        base = base._replace(n=min(base.n, _BIAS_COLUMNS))
    return Tiling(*base, *counts)


def base_k(problem: Problem, room: Room, m: int, n: int, depth: int) -> int:
    """Return the deepest step that fits L0: a power of two, or all of `depth`."""
    most = min(room.deepest_step(problem, m, n), LINE_BYTES // problem.itemsize)
    if round_up(depth, problem.k_grain) <= most:
        return round_up(depth, problem.k_grain)
    return floor_power_of_two(most)


def steps(problem: Problem, room: Room, base: Base) -> tuple[int, int]:
    """Return the steps in a chunk of A, and in one of B. Each operand gets half of L1, in two."""
    step_bytes = base.k * problem.itemsize
    halves = [room.l1 // 2 // (side * step_bytes) for side in base[:2]]
    taken = step_bytes * (base.m * halves[0] + base.n * halves[1])
    if problem.has_bias and taken + _BIAS_COLUMNS * SUM_BYTES > room.l1:
        halves[base.m > base.n] //= 2

    def in_lines(count: int) -> int:
        line = LINE_BYTES if count * step_bytes > LINE_BYTES else LINE_BYTES // 2
        if count * base.k >= problem.k or line % step_bytes:
            return count
        return round_down(count, line // step_bytes) or count

    a, b = (in_lines(max(half // 2, 1)) for half in halves)
    return round_down(a, min(a, b)), round_down(b, min(a, b))


def _prefers_tall(problem: Problem, cores: int) -> bool:
    m, n = problem.m, problem.n
    if problem.trans_a == problem.trans_b:
        return problem.trans_a
    if problem.b.is_nz:
        return False
    if min(m, n) < cores // 2 * 256:
        return m > n

    def loaded(rows: int, columns: int) -> int:
        return ceil_div(m, rows) * n + ceil_div(n, columns) * m

    return loaded(256, 128) < loaded(128, 256)


def _spread(problem: Problem, room: Room, full: Base) -> Base:
    """Shrink tiles towards one for each core. Rows that are multiples of 256 B are not cut."""
    m, n, cores, size = problem.m, problem.n, room.cores, problem.itemsize
    # BatchMatMulV3 has rules of its own, for which those of aligned rows stand in.
    is_a_free, is_b_free = (
        problem.batches == 1 and each.row_bytes % 256 != 0 for each in (problem.a, problem.b)
    )

    def shared(length: int, tiles_across: int, most: int) -> int:
        return min(round_up(max(length // max(cores // tiles_across, 1), 1), FRACTAL_ROWS), most)

    def lower(base: Base, most: int) -> Base:
        return base._replace(m=shared(m, ceil_div(n, base.n), most))

    def narrower(base: Base) -> Base:
        return base._replace(n=shared(n, ceil_div(m, base.m), 256))

    def either(base: Base, most_m: int = 128, most_n: int = 256) -> Base:
        rows, columns = ceil_div(m, most_m), ceil_div(n, most_n)
        height = base.m if rows < columns else shared(m, columns, most_m)
        width = shared(n, rows, most_n) if rows < columns else base.n
        height, width = (round_up(x, FRACTAL_ROWS) for x in (min(m, height), min(n, width)))
        return Base(height, width, base.k)

    def loaded(base: Base) -> int:
        return ceil_div(ceil_div(m, base.m) * ceil_div(n, base.n), cores) * (base.m + base.n)

    if problem.trans_a and problem.trans_b:
        if is_a_free:
            return either(narrower(full)) if is_b_free else _freely(problem, room)
        return narrower(full)
    if is_a_free and is_b_free:
        return _freely(problem, room)
    if problem.trans_a:
        return lower(full, 128) if is_a_free else narrower(full) if is_b_free else full
    if problem.trans_b:
        sizes = Base(64, 64, 512 // size), Base(128, 128, 256 // size), Base(128, 256, full.k)
        return min((either(each, each.m, each.n) for each in sizes), key=loaded)
    if is_a_free:
        return lower(full, 128)
    sizes = full, Base(128, 128, 256 // size), Base(64, 512, 64 // size)
    least = min((lower(each, each.m) for each in sizes), key=loaded)
    return either(least._replace(k=full.k)) if is_b_free else least


def _freely(problem: Problem, room: Room) -> Base:
    """The tile for operands that the vendor converts to NZ, and so may cut anywhere."""
    m, n, cores = problem.m, problem.n, room.cores
    if m >= 128:
        across = max(cores // ceil_div(m, 128), 1)
        width = min(round_up(ceil_div(n, across), FRACTAL_ROWS), 256)
        return Base(128, width, round_down(room.deepest_step(problem, 256, width), FRACTAL_ROWS))
    height = round_up(m, FRACTAL_ROWS)
    width = max(round_up(n // cores, FRACTAL_ROWS), 128 if m >= 64 else 1024)
    most = round_down(room.l0c // SUM_BYTES // height, FRACTAL_ROWS)
    width = min(width, most, _BIAS_COLUMNS if problem.has_bias else most)
    if width > 256 and ceil_div(n, width) % cores < ceil_div(n, 256) % cores:
        width = 256
    depth = round_down(room.deepest_step(problem, height, width), FRACTAL_ROWS)
    return Base(height, width, depth) if depth else Base(128, 256, 128 // problem.itemsize)


def _within_l0c(problem: Problem, base: Base) -> Base:
    m, n, k = base
    if 128 < problem.m < 256 and n > 128:
        n = 128
    elif 128 < problem.n < 256 and m > 128:
        m = 128
    elif m * n > _FULL_AREA:
        m, n = (128 if 128 < side < 256 else side for side in (m, n))
    return Base(min(m, round_down(_FULL_AREA // n, FRACTAL_ROWS)), n, k)


def _evened(problem: Problem, cores: int, base: Base) -> Base:
    """Make the tiles lower, to fill the last of a few rounds or the last of a few rows."""
    rows, columns = ceil_div(problem.m, base.m), ceil_div(problem.n, base.n)
    if problem.trans_a:
        return base
    if rows * columns < 4 * cores:
        rows = round_up(rows * columns, cores) // columns
    elif not 128 < problem.m <= 672:
        return base
    return base._replace(m=round_up(ceil_div(problem.m, rows), FRACTAL_ROWS))


def _takes_short_chunks(problem: Problem, room: Room) -> bool:
    sizes = m, n, k = problem.m, problem.n, problem.k
    is_round = m % 256 == n % 256 == k % 256 == 0 and min(m, n) >= 768 and k.bit_count() > 1
    is_listed = any(
        all(low <= size <= high for size, (low, high) in zip(sizes, ranges, strict=True))
        for ranges in _SHORT_CHUNK_RANGES
    )
    return (
        (is_round or is_listed)
        and problem.itemsize == problem.out_dtype.itemsize == 2
        and m * n > _FULL_AREA * room.cores
        and all(side % 16384 for side in (m, n))
        and not any(_is_converted(each, problem, room) for each in (problem.a, problem.b))
    )


def _is_converted(matrix: Matrix, problem: Problem, room: Room) -> bool:
    is_long = matrix.stored_shape[1] > room.chip.limits["nz_pitch"].most
    return (is_long and not matrix.is_nz) or is_unaligned(matrix, problem.hf32)


def _narrow_result(problem: Problem, room: Room) -> Tiling | None:
    """A full load of B, for very many short rows whose stores would set the pace."""
    n, k, size, line = problem.n, problem.k, problem.itemsize, 256 // problem.out_dtype.itemsize
    is_narrow = n < 256 and k <= 256 and n % line and line % n and max(n, k) >= problem.a.width
    loads_well = not problem.trans_a and (k * size % 256 == 0 or k * size < 256)
    if not is_narrow or problem.m < 512 * room.cores:
        return None
    if problem.out_dtype.itemsize == 2 and not loads_well:
        return None
    width = round_up(n, FRACTAL_ROWS)
    # The vendor's vector cores unpad each tile, in rows of 256 elements.
    in_ub = (room.chip.core.ub_bytes - _RESERVED_BYTES) // 256 // problem.out_dtype.itemsize
    height = round_down(min(room.l0c // SUM_BYTES // width, in_ub), 128) or FRACTAL_ROWS
    depth = round_down(room.deepest_step(problem, height, width), FRACTAL_ROWS) or FRACTAL_ROWS
    count = ceil_div(k, depth)
    count = 4 if count >= 8 else count
    return Tiling(height, width, depth, count, count, schedule="full_b")


def _small_a(problem: Problem, room: Room) -> Tiling | None:
    """A full load of A, for a few long rows of float32."""
    m, n, k = problem.m, problem.n, problem.k
    if problem.itemsize < 4 or problem.trans_a or not problem.trans_b:
        return None
    if m >= 8 and rules_slabs.is_tiny_and_deep(problem):
        return None
    is_small = m <= 16 < n <= 16 * room.cores and k >= 4096 and k % 128 == 0
    needed = (problem.whole_size(problem.a) + 2 * 16 * 256 + 16 * problem.has_bias) * 4
    return Tiling(16, 16, 256, 1, 1, schedule="full_a") if is_small and needed < room.l1 else None


def _small_b(problem: Problem, room: Room, plain: Tiling) -> Tiling | None:
    """A full load of B, for a tall A. The vendor repeats it for every two rows of tiles."""
    m, n, k, size = problem.m, problem.n, problem.k, problem.itemsize
    # The vendor looks N up in elements, although the list is one of bytes.
    is_quick = n in _QUICK_ROW_BYTES and (not problem.trans_b or k * size in _QUICK_ROW_BYTES)
    is_quick = is_quick and not _is_converted(problem.b, problem, room)
    rows, columns = problem.a.stored_shape
    is_thin = size == 4 and rows >= 72368 and 1 < columns <= problem.a.width
    is_thin = is_thin and problem.whole_size(problem.b) * size < room.l1 // 2
    if m <= 16 * max(k, n) or k > 256 or not (is_quick or is_thin):
        return None
    height, width = plain.base_m, min(plain.base_n, round_up(n, FRACTAL_ROWS))
    count = ceil_div(k, plain.base_k)
    row_bytes = count * plain.base_k * size
    spare = room.l1 - _RESERVED_BYTES - round_up(n, width) * row_bytes
    spare -= problem.has_bias * width * SUM_BYTES
    if 2 * FRACTAL_ROWS * row_bytes > spare:
        return None
    while 2 * height * row_bytes > spare:
        height = round_up(height // 2, FRACTAL_ROWS)
    sizes = Tiling(height, width, plain.base_k, count, count)
    return replace(sizes, schedule="full_b", reload_after=2)
