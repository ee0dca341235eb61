"""From the knobs that were given to a whole tiling. What is left out follows the vendor's rules."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Protocol

from perfmodel import Error
from perfmodel.host import ceil_div, round_down, round_up

from . import even_shares, rules_910b, rules_950, rules_slabs
from .problem import FRACTAL_ROWS, SUM_BYTES, Base, Matrix, Problem, Room, Tiling


class Knobs(NamedTuple):
    """Each is None unless it was given."""

    schedule: str | None
    base_m: int | None
    base_n: int | None
    base_k: int | None
    step_k: int | None
    split_k: int | None
    buffer_num: int | None
    unit_flag: bool | None
    even_shares: bool | None


class _Rules(Protocol):
    """What the module for an architecture offers."""

    def default(self, problem: Problem, room: Room) -> Tiling: ...
    def tiles(self, problem: Problem, room: Room, parts: int) -> Tiling: ...
    def split_k(self, problem: Problem, room: Room) -> int: ...
    def base_k(self, problem: Problem, room: Room, m: int, n: int, depth: int) -> int: ...
    def steps(self, problem: Problem, room: Room, base: Base) -> tuple[int, int]: ...


def _rules(room: Room) -> _Rules:
    return rules_950 if room.holds_square_tiles else rules_910b


def tiling_for(problem: Problem, room: Room, knobs: Knobs) -> Tiling:
    _check(problem, room, knobs)
    start, buffers = _start(problem, room, knobs), knobs.buffer_num or 2
    tiling = replace(start, l1_buffers=buffers, l0_buffers=buffers)
    tiling = _with_base(problem, room, tiling, knobs)
    if tiling.schedule == "stream_k":
        tiling = _with_last_round_split(problem, room, tiling, knobs.split_k)
    if knobs.step_k:
        tiling = replace(tiling, step_ka=knobs.step_k, step_kb=knobs.step_k)
    else:
        tiling = _with_steps_that_fit(problem, room, tiling, knobs)
    if tiling.schedule == "slabs":
        tiling = _with_slabs_that_fit(problem, room, tiling)
    elif tiling.whole is not None:
        all_steps = ceil_div(problem.k, tiling.base_k)
        a, b = (tiling.step_ka, all_steps) if tiling.whole else (all_steps, tiling.step_kb)
        tiling = replace(tiling, step_ka=a, step_kb=b)
    return _with_overlapped_stores(problem, room, tiling, knobs.unit_flag)


def _check(problem: Problem, room: Room, knobs: Knobs) -> None:
    for name, grain in (
        ("base_m", problem.a.side_grain),
        ("base_n", problem.b.side_grain),
        ("base_k", problem.k_grain),
    ):
        if (size := getattr(knobs, name) or 0) % grain:
            raise Error(
                f"{name} is {size}, but the cube takes these operands in multiples of "
                f"{grain}. Use {round_up(size, grain)}."
            )
    if (knobs.buffer_num or 0) > 2:
        raise Error(
            f"buffer_num is {knobs.buffer_num}, but matmul has 1 or 2 slots for each operand."
        )
    parts, said = knobs.split_k or 1, f'schedule="{knobs.schedule}"'
    if knobs.even_shares and knobs.schedule not in (None, "tiles"):
        raise Error(
            f'even_shares sizes the tiles of schedule="tiles", not {said}. Leave out either.'
        )
    if knobs.schedule == "slabs" and parts > room.cores:
        raise Error(
            f"split_k is {parts}, but with {said} each part of K has a core of its own. "
            f'Use at most {room.cores}, or schedule="tiles".'
        )
    if knobs.schedule not in ("full_a", "full_b"):
        return
    name = knobs.schedule[-1]
    nbytes = problem.whole_size(getattr(problem, name)) * problem.itemsize
    if nbytes >= room.l1:
        raise Error(
            f"{said} keeps all of {name} in L1, but that takes {nbytes} B, and L1 is {room.l1} B "
            'for both operands. Use schedule="slabs" or "tiles".'
        )
    if any(getattr(problem, f"{name}_batches")):
        raise Error(
            f"{said} keeps one matrix in L1, but {name} has one for each batch. "
            'Use schedule="tiles".'
        )
    if parts > 1:
        raise Error(
            f"split_k is {parts}, but {said} keeps all of K in one core. Leave out either knob."
        )


def _start(problem: Problem, room: Room, knobs: Knobs) -> Tiling:
    """Return the vendor's tiling for the schedule that was asked for, or the nearest to one."""
    rules = _rules(room)
    schedule = knobs.schedule or "tiles"
    if schedule == "tiles" and any(each is not None for each in knobs):
        sides = even_shares.tile(problem, room) if knobs.even_shares else None
        parts = knobs.split_k or (1 if sides else rules.split_k(problem, room))
        depth = problem.part_depth(parts)
        tiling = rules.tiles(problem, room, ceil_div(problem.k, depth))
        if sides:
            base = Base(*sides, rules.base_k(problem, room, *sides, depth))
            a, b = rules.steps(problem, room, base)
            return Tiling(*base, a, b, split_k=tiling.split_k)
        return tiling
    tiling = rules.default(problem, room)
    if knobs.schedule is None or (schedule == tiling.schedule and knobs.split_k is None):
        return tiling
    if schedule != "slabs":
        return replace(rules.tiles(problem, room, 1), schedule=schedule)
    if (knobs.split_k or 1) > 1:
        return rules_slabs.across_cores(problem, room, knobs.split_k or 1)
    is_same = tiling.schedule == schedule and tiling.split_k == 1
    return tiling if is_same else rules_slabs.within_cores(problem, room)


def _with_base(problem: Problem, room: Room, tiling: Tiling, knobs: Knobs) -> Tiling:
    def side(default: int, across: int, matrix: Matrix) -> int:
        """A default side makes way in L0C for one that was asked for."""
        most = max(round_down(room.l0c // SUM_BYTES // across, matrix.side_grain), 1)
        return round_up(min(default, matrix.side, most), matrix.side_grain)

    m = knobs.base_m or side(tiling.base_m, knobs.base_n or 1, problem.a)
    n = knobs.base_n or side(tiling.base_n, m, problem.b)
    depth, k = problem.part_depth(1 if tiling.shares else tiling.split_k), tiling.base_k
    if knobs.base_m or knobs.base_n or k > room.deepest_step(problem, m, n):
        k = _rules(room).base_k(problem, room, m, n, depth)
    k = min(round_down(k, problem.k_grain) or problem.k_grain, depth)
    parts = tiling.split_k if tiling.shares else ceil_div(problem.k, depth)
    return replace(tiling, base_m=m, base_n=n, base_k=knobs.base_k or k, split_k=parts)


def _with_last_round_split(
    problem: Problem, room: Room, tiling: Tiling, parts: int | None
) -> Tiling:
    """A last round that is full, or whose tiles have one part each, leaves plain tiles."""
    last = problem.tiles(tiling.base_m, tiling.base_n) % room.cores
    parts = ceil_div(problem.k, problem.part_depth(parts or room.cores // last)) if last else 1
    return replace(tiling, split_k=parts, schedule="stream_k" if parts > 1 else "tiles")


def _spare_rows(problem: Problem, room: Room, tiling: Tiling) -> int:
    """Return how many rows of one step fit in L1, beside any bias and any whole operand."""
    taken = round_up(tiling.base_n, 32) * problem.bias_dtype.itemsize if problem.bias_dtype else 0
    if tiling.whole is not None:
        taken += problem.whole_size((problem.a, problem.b)[tiling.whole]) * problem.itemsize
    return (room.l1 - taken) // (tiling.base_k * problem.itemsize)


def _with_steps_that_fit(problem: Problem, room: Room, tiling: Tiling, knobs: Knobs) -> Tiling:
    """Shorten the chunks to K and to L1. One operand's stay a multiple of the other's."""
    a, b, (m, n, k) = tiling.step_ka, tiling.step_kb, tiling.base
    if knobs.base_m or knobs.base_n or knobs.base_k:
        a, b = (b, b) if tiling.shares else _rules(room).steps(problem, room, Base(m, n, k))
    depth = problem.part_depth(tiling.split_k) if tiling.schedule == "tiles" else problem.k
    spare, slots = _spare_rows(problem, room, tiling), tiling.l1_buffers
    if tiling.whole is not None:
        a = b = max(min((b, a)[tiling.whole], spare // (slots * (n, m)[tiling.whole])), 1)
    a_slots = 1 if tiling.shares else slots
    while tiling.whole is None and max(a, b) > 1 and a_slots * a * m + slots * b * n > spare:
        a, b = (a - 1, b - 1) if a == b else (min(a, b),) * 2
    least = min(a, b, ceil_div(depth, k))
    a, b = (min(round_down(each, least), round_up(ceil_div(depth, k), least)) for each in (a, b))
    return replace(tiling, step_ka=a, step_kb=b)


def _with_slabs_that_fit(problem: Problem, room: Room, tiling: Tiling) -> Tiling:
    assert tiling.shares
    spare = _spare_rows(problem, room, tiling) - tiling.l1_buffers * tiling.step_kb * tiling.base_n
    rows = ceil_div(tiling.shares.rows[1], tiling.base_m)
    step_m = max(min(tiling.step_m, rows, spare // (tiling.step_ka * tiling.base_m)), 1)
    parts = min(tiling.split_k, ceil_div(problem.k, tiling.step_ka * tiling.base_k))
    if parts == 1 < tiling.split_k:  # K is a single slab after all, so the cores share the result
        tiling = replace(tiling, shares=rules_slabs.within_cores(problem, room).shares)
    return replace(tiling, step_m=step_m, split_k=parts)


def _with_overlapped_stores(
    problem: Problem, room: Room, tiling: Tiling, unit_flag: bool | None
) -> Tiling:
    """A store overlaps the next tile's steps by the unit flag, or else by a second slot in L0C."""
    has_room = 2 * tiling.base_m * tiling.base_n * SUM_BYTES <= room.l0c
    has_two = has_room and tiling.l0_buffers == 2 and tiling.schedule not in ("tiles", "stream_k")
    if unit_flag is None:
        unit_flag = tiling.unit_flag or not has_two
    # Each block of L0C that a step marks must be stored, so padded squares rule the unit flag out.
    unit_flag &= all(
        round_up(each.side, each.side_grain) == round_up(each.side, FRACTAL_ROWS)
        for each in (problem.a, problem.b)
    )
    return replace(tiling, unit_flag=unit_flag, l0c_buffers=2 if has_two and not unit_flag else 1)
