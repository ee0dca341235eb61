"""How the vendor's MatMulV3 tiles a product on the 950.

The rules are those of hicann/ops-nn@e5c3fa932, matmul/mat_mul_v3/op_host/op_tiling/arch35.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from perfmodel.host import ceil_div, round_down, round_up

from ..common.powers import floor_power_of_two
from .problem import FRACTAL_ROWS, LINE_BYTES, SUM_BYTES, Base, Problem, Room, Tiling

_FULL_SIDE = 256
_MOST_STEPS = 4
_LONG_COPY_BYTES = 48 << 10
"""A copy to L1 of this size hides its latency."""
_LONG_K_BYTES = 8192
_TIE = 1e-9


class _Size(NamedTuple):
    m: int
    n: int


class _Balanced(NamedTuple):
    base: Base
    is_starved: bool
    """Whether the loads set the pace, and not the cube."""


def default(problem: Problem, room: Room) -> Tiling:
    if problem.batches > 1:
        return tiles(problem, room, 1)
    if not problem.a.is_nz:
        if (parts := split_k(problem, room)) > 1:
            return tiles(problem, room, parts)
        if _has_short_last_round(problem, room):
            tiling = replace(_split(problem, room, _FULL_SIDE, _FULL_SIDE), schedule="stream_k")
            return replace(tiling, step_ka=3, step_kb=3) if problem.has_bias else tiling
    base, is_starved = _balanced(problem, room)
    whole = _small_operand(problem, room, base) if is_starved else None
    return _plain(problem, room, base) if whole is None else _full_load(problem, room, base, whole)


def split_k(problem: Problem, room: Room) -> int:
    """Return how many cores share a tile: more than one if K is long, and tiles are few."""
    side = 32 if problem.is_full_float32 else _FULL_SIDE
    is_long = round_up(problem.k, 256) * problem.itemsize >= max(_LONG_K_BYTES, 256 * room.cores)
    if problem.batches == 1 and is_long and problem.tiles(side, side) <= room.cores // 2:
        return room.cores // problem.tiles(_FULL_SIDE, _FULL_SIDE)
    return 1


def tiles(problem: Problem, room: Room, parts: int) -> Tiling:
    """Return the tiling in which both operands pass through L1, with K in so many parts."""
    if parts == 1:
        return _plain(problem, room, _balanced(problem, room).base)

    def even(side: int) -> int:
        count = ceil_div(side, _FULL_SIDE)
        if room.cores // 3 < count < room.cores // 2:
            count = room.cores // 2
        return round_up(ceil_div(side, count), FRACTAL_ROWS)

    return replace(_split(problem, room, even(problem.m), even(problem.n)), split_k=parts)


def base_k(problem: Problem, room: Room, m: int, n: int, depth: int) -> int:
    most = room.deepest_step(problem, m, n)
    if round_up(depth, problem.k_grain) <= most:
        return round_up(depth, problem.k_grain)
    if problem.trans_a and not problem.trans_b:  # no row runs along K, so any depth loads well
        return round_down(most, FRACTAL_ROWS)
    return round_down(most, 256 // problem.itemsize) or floor_power_of_two(most)


def steps(problem: Problem, room: Room, base: Base) -> tuple[int, int]:
    """Return the steps in a chunk of A, and in one of B. They are as many, and share L1."""
    l1 = room.l1 - problem.has_bias * max(base.n, _FULL_SIDE) * SUM_BYTES
    count = l1 // (2 * (base.m + base.n) * base.k * problem.itemsize)
    return (min(max(count, 1), _MOST_STEPS),) * 2


def _plain(problem: Problem, room: Room, base: Base) -> Tiling:
    if _has_slow_stores(problem, room, base):
        return _with_whole_lines(problem, room, base)
    return Tiling(*base, *steps(problem, room, base))


def _has_short_last_round(problem: Problem, room: Room) -> bool:
    rounds, last = divmod(problem.tiles(_FULL_SIDE, _FULL_SIDE), room.cores)
    return (
        problem.m % _FULL_SIDE == problem.n % _FULL_SIDE == 0
        and problem.k * problem.itemsize >= max(_LONG_K_BYTES, 128 * room.cores)
        and rounds > 0
        and 0 < last <= room.cores // 2
    )


def _split(problem: Problem, room: Room, m: int, n: int) -> Tiling:
    grain = FRACTAL_ROWS if problem.trans_a and not problem.trans_b else 128 // problem.itemsize
    base = Base(m, n, round_down(room.deepest_step(problem, m, n), grain) or problem.k_grain)
    return _with_whole_lines(problem, room, base)


def _with_whole_lines(problem: Problem, room: Room, base: Base) -> Tiling:
    """Let a chunk grow only until it has whole lines and is long."""
    size = problem.itemsize
    line = FRACTAL_ROWS if problem.trans_a and not problem.trans_b else LINE_BYTES // size
    step_bytes = max(base.m, base.n) * base.k * size
    l1 = room.l1 - problem.has_bias * 2 * base.n * SUM_BYTES
    fitting = min(room.l1 // (4 * step_bytes), l1 // (2 * (base.m + base.n) * base.k * size))
    count = 1
    for more in range(2, min(fitting, ceil_div(problem.k, base.k), 2 * _MOST_STEPS) + 1):
        is_short = count * step_bytes < _LONG_COPY_BYTES
        if count * base.k % line:
            is_better = is_short or more * base.k * size % 256 == 0
        else:
            is_better = is_short and more * base.k % line == 0
        count = more if is_better else count
    return Tiling(*base, min(count, _MOST_STEPS), min(count, _MOST_STEPS))


def _has_slow_stores(problem: Problem, room: Room, base: Base) -> bool:
    row_bytes = problem.n * problem.out_dtype.itemsize
    is_unaligned = row_bytes > 256 and row_bytes % 128 != 0
    return is_unaligned and problem.k <= 256 <= problem.m and problem.tiles(*base[:2]) > room.cores


def _small_operand(problem: Problem, room: Room, base: Base) -> int | None:
    """Return the operand that fits three quarters of L1, if a core would load it again."""
    rows, columns = ceil_div(problem.m, base.m), ceil_div(problem.n, base.n)
    is_a_useful = columns > room.cores and (problem.k > 128 or rows == 1)
    is_a_useful = is_a_useful and not _has_slow_stores(problem, room, base)
    for whole, is_useful in enumerate((is_a_useful, rows > room.cores)):
        if is_useful and _held_bytes(problem, base, whole) <= room.l1 * 3 // 4:
            return whole
    return None


def _held_bytes(problem: Problem, base: Base, whole: int) -> int:
    bias_columns = round_up(problem.n, FRACTAL_ROWS) if whole else 2 * base.n
    bias = bias_columns * problem.bias_dtype.itemsize if problem.bias_dtype else 0
    return problem.whole_size((problem.a, problem.b)[whole]) * problem.itemsize + bias


def _full_load(problem: Problem, room: Room, base: Base, whole: int) -> Tiling:
    """The other operand's tiles shrink to fit the rest of L1, and half of L0C."""
    passing, size = (problem.b, problem.a)[whole], problem.itemsize
    held_side, side, depth = base[whole], base[1 - whole], base.k
    spare = room.l1 - _held_bytes(problem, base, whole)
    most = min(spare // (2 * depth * size), room.l0c // (2 * held_side * SUM_BYTES))
    even = round_up(ceil_div(passing.side, room.cores), FRACTAL_ROWS)
    side = max(min(side, round_down(most, FRACTAL_ROWS), even), FRACTAL_ROWS)
    if not passing.runs_along_k:
        side = round_down(side, 128 // size) or side
    fitting = spare // (2 * side * depth * size)
    most_steps = min(ceil_div(problem.k, depth), fitting, _MOST_STEPS)
    is_cramped = passing.runs_along_k and most_steps == fitting and most_steps * depth % 256
    if is_cramped and 4 * depth * held_side * size <= room.l0a:
        depth *= 2
        side = min(side, round_down(room.l0b // (2 * depth * size), FRACTAL_ROWS))

    def is_enough(count: int) -> bool:
        has_whole_rows = not passing.runs_along_k or count * depth * size % 256 == 0
        return has_whole_rows and count * depth * side * size >= _LONG_COPY_BYTES

    count = next(filter(is_enough, range(1, most_steps)), max(most_steps, 1))
    sides = (side, held_side) if whole else (held_side, side)
    return Tiling(*sides, depth, count, count, unit_flag=False, schedule=f"full_{'ab'[whole]}")


def _balanced(problem: Problem, room: Room) -> _Balanced:
    """Shrink 256 x 256 to occupy the cores evenly, for as long as the cube sets the pace.

    A tile's `hunger` is the elements that it loads for each multiplication.
    """
    m, n, k, chip, itemsize = problem.m, problem.n, problem.k, room.chip, problem.itemsize
    operations_per_ns = 8192 * room.cores * chip.cycles_per_ns
    if problem.is_full_float32:
        operations_per_ns /= 16
    slower = chip.l2.peak_gb_s / chip.hbm.peak_gb_s
    overflow = max(problem.batches * (m + n) * k * itemsize / max(chip.l2.bytes, 1), 1)
    affordable = chip.l2.peak_gb_s / operations_per_ns
    affordable += overflow * (1 - slower) * (1 / m + 1 / n) - (1 + slower) / k

    def hunger(size: _Size) -> float:
        return 1 / size.m + 1 / size.n

    def widest(rows: int, grain: int) -> int:
        return round_down(room.l0c // SUM_BYTES // rows, grain)

    rows = min(round_up(m, FRACTAL_ROWS), _FULL_SIDE)
    is_starved = hunger(_Size(rows, min(round_up(n, 16), widest(rows, 16)))) > affordable
    run = max((128 if is_starved else 64) // itemsize, FRACTAL_ROWS)
    m_grain = FRACTAL_ROWS if problem.a.runs_along_k else run
    n_grain = FRACTAL_ROWS if problem.b.runs_along_k else run
    if k < m * n / (m + n) / slower:  # the stores set the pace, so they get long rows
        n_grain = 256 // itemsize
    shallowest = problem.k_grain if is_starved else 128 // itemsize
    chunk = (256 if is_starved and problem.batches == 1 else 512) // itemsize
    if not (problem.a.runs_along_k or problem.b.runs_along_k):
        chunk = problem.k_grain
    depth = round_up(k, problem.k_grain)
    most = min(room.l0a // 2 // min(shallowest, depth), room.l1 // 4 // min(chunk, depth))
    most //= itemsize

    def longest(side: int, grain: int, limit: int) -> int:
        padded = round_up(side, grain if side >= grain else FRACTAL_ROWS)
        return min(padded, max(round_down(limit, grain), grain))

    most_m = longest(m, m_grain, most)
    bias_columns = most if problem.bias_dtype is None else room.bias_table // 2 // SUM_BYTES
    most_n = longest(n, n_grain, min(most, bias_columns))
    best = _Size(min(most_m, _FULL_SIDE), min(most_n, widest(min(most_m, _FULL_SIDE), n_grain)))
    balance, affordable = _balance(problem, room.cores, best), 0.85 * affordable
    for rows in range(most_m, 0, -m_grain):
        for columns in range(min(most_n, widest(rows, n_grain)), 0, -n_grain):
            size = _Size(rows, columns)
            if balance >= 0.9 and hunger(size) > max(hunger(best), affordable) and affordable > 0:
                break
            is_tiny = min(size) < 64 and problem.tiles(*size) > room.cores
            if problem.is_full_float32 and is_tiny and hunger(size) < affordable:
                continue
            its_balance = _balance(problem, room.cores, size)
            gain = hunger(best) / balance - hunger(size) / its_balance
            if hunger(size) <= affordable and its_balance > balance:
                best, balance, affordable = size, its_balance, hunger(size)
            elif gain > 0 or (gain > -_TIE and its_balance > balance):
                best, balance = size, its_balance
    m, n = min(best.m, round_up(m, FRACTAL_ROWS)), min(best.n, round_up(n, FRACTAL_ROWS))
    return _Balanced(Base(m, n, base_k(problem, room, m, n, k)), hunger(best) > affordable)


def _balance(problem: Problem, cores: int, size: _Size) -> float:
    """Return the share of the cores' time that goes on useful sums."""
    whole_rounds, last = divmod(problem.tiles(*size) - 1, cores)
    pieces = cores // (last + 1)
    area = math.prod(
        side if side <= FRACTAL_ROWS else tile
        for side, tile in zip((problem.m, problem.n), size, strict=True)
    )
    rounds = whole_rounds + 1.0
    if whole_rounds and area // pieces >= 4096 and problem.batches == 1:
        rounds = whole_rounds + 1 / round_down(pieces, math.isqrt(pieces))
    return problem.batches * problem.m * problem.n / cores / (rounds * area)
