"""The default tiling, by the rules of the vendor's MatMulV3.

They are those of hicann/ops-nn@e5c3fa932, matmul/mat_mul_v3/op_host/op_tiling. Its table of tuned
shapes is left out, and so are its rules for lists of particular sizes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from perfmodel.host import Chip, ceil_div, round_down, round_up

from .problem import FRACTAL_ROWS, SUM_BYTES, Matrix, Problem

_FULL_SIDE = 256
_LINE_BYTES = 512
_QUICK_ROW_BYTES = (32, 64, 96, 128, 160, 192, 224, 384)
"""Rows that a copy converts well, although they are no multiple of 256 B."""


class Base(NamedTuple):
    m: int
    n: int


class Room(NamedTuple):
    """What a tiling has to work with."""

    chip: Chip
    cores: int
    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int

    @classmethod
    def of(cls, chip: Chip, cores: int) -> Room:
        spaces = {space.name: space.size for space in chip.kind("cube").spaces}
        return cls(chip, cores, *(spaces[name] for name in ("L1", "L0A", "L0B", "L0C", "BT")))

    @property
    def holds_square_tiles(self) -> bool:
        """Whether L0C holds 256 x 256 sums. The vendor has one set of rules for each answer."""
        return self.l0c >= _FULL_SIDE**2 * SUM_BYTES


def is_unaligned(matrix: Matrix, hf32: bool, room: Room) -> bool:
    """Return whether MatMulV3 has the vector cores convert an ND operand, for its rows' length."""
    nbytes = matrix.stored_shape[1] * matrix.dtype.itemsize
    if room.holds_square_tiles or nbytes % 256 == 0 or nbytes in _QUICK_ROW_BYTES:
        return False
    return matrix.dtype.itemsize < 4 or (hf32 and nbytes >= _LINE_BYTES)


def split_k(problem: Problem, room: Room) -> int:
    """Return how many cores share a tile: more than one if K is long, and tiles are few."""
    if problem.batches > 1:
        return 1
    if room.holds_square_tiles:
        side = 32 if problem.itemsize == 4 and not problem.hf32 else _FULL_SIDE
        is_long = round_up(problem.k, 256) * problem.itemsize >= max(8192, 256 * room.cores)
        if is_long and problem.tiles(side, side) <= room.cores // 2:
            return room.cores // problem.tiles(_FULL_SIDE, _FULL_SIDE)
        return 1
    tiles = problem.tiles(128, 128)
    both_run_along_k = problem.a.runs_along_k and problem.b.runs_along_k
    if problem.k >= 384 * room.cores and tiles < room.cores // 2 and not both_run_along_k:
        return room.cores // tiles
    return 1


def base(problem: Problem, room: Room, parts: int) -> Base:
    """Return the size of a tile, when K is cut into `parts`."""
    if parts > 1:
        side = _FULL_SIDE if room.holds_square_tiles else 128
        chosen = Base(*(ceil_div(x, ceil_div(x, side)) for x in (problem.m, problem.n)))
    else:
        chosen = (_balanced if room.holds_square_tiles else _oblong)(problem, room)
    return Base(
        round_up(min(chosen.m, problem.m), problem.a.side_grain),
        round_up(min(chosen.n, problem.n), problem.b.side_grain),
    )


def _oblong(problem: Problem, room: Room) -> Base:
    """128 x 256 or the reverse, unless that would leave cores idle."""
    m, n, cores = problem.m, problem.n, room.cores
    chosen = Base(256, 128) if _prefers_tall(problem, cores) else Base(128, 256)
    if min(m, n) < _FULL_SIDE or problem.tiles(*chosen) < cores:
        chosen = _spread(problem, max(cores // problem.batches, 1), chosen)
    tiles = problem.tiles(*chosen)
    is_full_size = chosen.m * chosen.n == 128 * 256
    if cores == 24 and is_full_size and problem.a.runs_along_k and problem.batches == 1:
        # The last round is filled by making the tiles lower. The vendor does so on 24 cores only.
        if tiles < 4 * cores:
            return chosen._replace(m=ceil_div(m, round_up(tiles, cores) // ceil_div(n, chosen.n)))
        if 128 < m <= 672:
            return chosen._replace(m=ceil_div(m, ceil_div(m, chosen.m)))
    return chosen


def _prefers_tall(problem: Problem, cores: int) -> bool:
    m, n = problem.m, problem.n
    trans_a, trans_b = not problem.a.runs_along_k, problem.b.runs_along_k
    if trans_a == trans_b:
        return trans_a
    if problem.b.is_nz:
        return False
    if min(m, n) < cores // 2 * _FULL_SIDE:
        return m > n

    def loaded(rows: int, columns: int) -> int:
        return ceil_div(m, rows) * n + ceil_div(n, columns) * m

    return loaded(256, 128) < loaded(128, 256)


def _spread(problem: Problem, cores: int, full: Base) -> Base:
    """Shrink tiles towards one for each core, and take the size at which a core loads least."""
    m, n = problem.m, problem.n

    def shared(length: int, tiles_across: int, most: int) -> int:
        return min(round_up(max(length // max(cores // tiles_across, 1), 1), FRACTAL_ROWS), most)

    def lower(most: Base) -> Base:
        return Base(shared(m, ceil_div(n, most.n), most.m), min(most.n, round_up(n, FRACTAL_ROWS)))

    def narrower(most: Base) -> Base:
        return Base(min(most.m, round_up(m, FRACTAL_ROWS)), shared(n, ceil_div(m, most.m), most.n))

    if not problem.a.runs_along_k:
        return narrower(full) if problem.b.runs_along_k else full
    if problem.b.runs_along_k:
        sizes = [Base(64, 64), Base(128, 128), Base(128, 256)]
        choices = [(narrower if ceil_div(m, x.m) < ceil_div(n, x.n) else lower)(x) for x in sizes]
    else:
        sizes = [Base(128, 256), Base(128, 128)]
        # The bias table has room for 256 columns.
        if problem.bias_dtype is None:
            sizes.append(Base(64, 512))
        choices = list(map(lower, sizes))
    return min(choices, key=lambda x: ceil_div(ceil_div(m, x.m) * ceil_div(n, x.n), cores) * sum(x))


def _balanced(problem: Problem, room: Room) -> Base:
    """Shrink 256 x 256 to occupy the cores evenly, for as long as the cube sets the pace.

    A tile's `hunger` is the elements that it loads for each multiplication.
    """
    m, n, k, chip, itemsize = problem.m, problem.n, problem.k, room.chip, problem.itemsize
    operations_per_ns = 8192 * room.cores * chip.cycles_per_ns
    if itemsize == 4 and not problem.hf32:
        operations_per_ns /= 16
    slower = chip.l2.peak_gb_s / chip.hbm.peak_gb_s
    overflow = max(problem.batches * (m + n) * k * itemsize / max(chip.l2.bytes, 1), 1)
    affordable = chip.l2.peak_gb_s / operations_per_ns
    affordable += overflow * (1 - slower) * (1 / m + 1 / n) - (1 + slower) / k

    def hunger(size: Base) -> float:
        return 1 / size.m + 1 / size.n

    def widest(rows: int, grain: int) -> int:
        return round_down(room.l0c // SUM_BYTES // rows, grain)

    rows = min(round_up(m, FRACTAL_ROWS), _FULL_SIDE)
    is_starved = hunger(Base(rows, min(round_up(n, 16), widest(rows, 16)))) > affordable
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
        return min(round_up(side, grain), max(round_down(limit, grain), grain))

    most_m = longest(m, m_grain, most)
    bias_columns = most if problem.bias_dtype is None else room.bias_table // 2 // SUM_BYTES
    most_n = longest(n, n_grain, min(most, bias_columns))
    best = Base(min(most_m, _FULL_SIDE), min(most_n, widest(min(most_m, _FULL_SIDE), n_grain)))
    balance, affordable = _balance(problem, room.cores, best), 0.85 * affordable
    for rows in range(most_m, 0, -m_grain):
        for columns in range(min(most_n, widest(rows, n_grain)), 0, -n_grain):
            size = Base(rows, columns)
            if balance >= 0.9 and hunger(size) > max(hunger(best), affordable) and affordable > 0:
                break
            is_tiny = min(size) < 64 and problem.tiles(*size) > room.cores
            if itemsize == 4 and not problem.hf32 and is_tiny and hunger(size) < affordable:
                continue
            its_balance = _balance(problem, room.cores, size)
            if hunger(size) <= affordable and its_balance > balance:
                best, balance, affordable = size, its_balance, hunger(size)
            elif (hunger(size) / its_balance, -its_balance) < (hunger(best) / balance, -balance):
                best, balance = size, its_balance
    return best


def _balance(problem: Problem, cores: int, size: Base) -> float:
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
    return problem.batches * problem.m * problem.n / (cores * rounds * area)


def base_k(problem: Problem, room: Room, size: Base, depth: int) -> int:
    """Return the deepest step that fits L0: a power of two, or all of `depth`."""
    most = min(room.l0a // size.m, room.l0b // size.n) // 2 // problem.itemsize
    if not room.holds_square_tiles:
        most = min(most, _LINE_BYTES // problem.itemsize)
    if round_up(depth, problem.k_grain) <= most:
        return round_up(depth, problem.k_grain)
    return max(1 << max(most, 1).bit_length() - 1, problem.k_grain)


def steps(problem: Problem, room: Room, size: Base, base_k: int, depth: int) -> tuple[int, int]:
    """Return the steps in a chunk of A, and in one of B. Each operand gets half of L1, in two."""
    step_bytes, all_steps = base_k * problem.itemsize, ceil_div(depth, base_k)
    fitting = [max(room.l1 // 4 // (side * step_bytes), 1) for side in size]
    if problem.bias_dtype is not None:
        taken = 2 * step_bytes * (size.m * fitting[0] + size.n * fitting[1])
        if taken + size.n * SUM_BYTES > room.l1:
            smaller = size.m > size.n
            fitting[smaller] = max(fitting[smaller] // 2, 1)
    if room.holds_square_tiles:
        # Chunks stop growing at whole lines once a copy is long enough to hide its latency.
        count, most = 1, min(*fitting, all_steps, 8)
        while count < most and (
            count * step_bytes % _LINE_BYTES or count * step_bytes * max(size) < 48 << 10
        ):
            count += 1
        return count, count
    line = max(_LINE_BYTES // step_bytes, 1)
    counts = [min(round_down(each, line) or each, all_steps) for each in fitting]
    return round_down(counts[0], min(counts)), round_down(counts[1], min(counts))
