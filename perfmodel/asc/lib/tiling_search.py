"""Choosing a `TCubeTiling`. The rules are the vendor's; the search among valid tilings is ours."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from operator import mul
from typing import NamedTuple

from ...arithmetic import ceil_div, round_down, round_up
from ...errors import Error
from ...hardware.schema import Chip
from ..adv.matmul.problem import Shape
from ..adv.matmul.settings import ScheduleType
from ..adv.matmul.tiling import FRACTAL_ROWS, MOST_BANDS
from ..properties import cube_of

_UNSET = Shape(0, 0, 0)
_SUM_BYTES = 4
_WIDEST_BASE = 256
_SCALE_BYTES = 8


class NoTilingError(Error):
    """Nothing meets all that was asked for."""


class Room(NamedTuple):
    """The bytes that a tiling may use."""

    l1: int
    l0a: int
    l0b: int
    l0c: int
    ub: int
    bias_table: int

    @staticmethod
    def of(chip: Chip) -> Room:
        cube = cube_of(chip)
        sizes = cube.l1_bytes, cube.l0a_bytes, cube.l0b_bytes, cube.l0c_bytes
        return Room(*sizes, chip.core.ub_bytes, cube.bias_table_bytes)


@dataclass
class Wishes:
    """What a host has asked for. In a `Shape`, 0 leaves that axis open."""

    room: Room
    cores: int = 1
    shape: Shape = _UNSET
    input_bits: int = 16
    units: Shape = field(default_factory=lambda: Shape(FRACTAL_ROWS, FRACTAL_ROWS, FRACTAL_ROWS))
    """What the base must be a multiple of."""
    ub_bytes_per_sum: int = 0
    """The size of an element of C, if a tile of it goes to UB."""
    in_l1: tuple[bool, bool] = (False, False)
    """Whether the kernel puts A, and B, in L1 itself. Such a matrix is not cut among cores."""
    has_bias: bool = False
    has_scales: bool = False
    splits_k: bool = False
    is_sparse: bool = False
    schedule: ScheduleType = ScheduleType.INNER_PRODUCT
    walks_m_first: bool = True
    share: Shape = _UNSET
    share_multiple: Shape = _UNSET
    least_share: Shape = _UNSET
    most_share: Shape = _UNSET
    base: Shape = _UNSET
    least_base: Shape = _UNSET
    most_base: Shape = _UNSET


def choose(wishes: Wishes) -> dict[str, int]:
    """Return the fields of a tiling that say how the product is cut."""
    if wishes.schedule == ScheduleType.OUTER_PRODUCT:
        return _for_outer_product(wishes)
    if wishes.schedule == ScheduleType.N_BUFFER_33:
        return _for_bands(wishes)
    return _cut(wishes, _share(wishes))


def _for_outer_product(wishes: Wishes) -> dict[str, int]:
    """K is one step, and L0C holds two neighbouring tiles."""
    share, room = _share(wishes), wishes.room
    wishes = replace(_in_steps(wishes, share, 1), room=room._replace(l0c=room.l0c // 2))
    step, depth = ("step_n", "depth_b1") if wishes.walks_m_first else ("step_m", "depth_a1")
    cuts = _cut(wishes, share)
    return _within_l1(wishes, cuts | {step: 2, depth: 2 * cuts[depth]})


def _for_bands(wishes: Wishes) -> dict[str, int]:
    """A core's A is at most three blocks each way, and L1 holds them all."""
    m, n, k = (MOST_BANDS * (size or _WIDEST_BASE // 2) for size in wishes.base)
    most = wishes.most_share
    most = Shape(min(most.m or m, m), most.n, min(most.k or k, k) if wishes.splits_k else most.k)
    whole_blocks = wishes.share_multiple
    if not any(whole_blocks):
        whole_blocks = Shape(m // MOST_BANDS, n // MOST_BANDS, 0)
    share = _share(replace(wishes, most_share=most, share_multiple=whole_blocks))
    least = wishes.least_base._replace(m=max(wishes.least_base.m, ceil_div(share.m, MOST_BANDS)))
    cuts = _cut(_in_steps(replace(wishes, least_base=least), share, MOST_BANDS), share)
    bands, steps = ceil_div(share.m, cuts["base_m"]), ceil_div(share.k, cuts["base_k"])
    if bands > MOST_BANDS:
        raise NoTilingError(f"a share's M of {share.m} is more than {MOST_BANDS} of the base's")
    cuts |= {"step_m": bands, "step_k_a": steps, "step_k_b": steps}
    return _within_l1(wishes, cuts | {"depth_a1": bands * steps, "depth_b1": 2 * steps})


def _in_steps(wishes: Wishes, share: Shape, steps: int) -> Wishes:
    """Fix the base's K so that a share has at most so many steps, and leave it room in L0."""
    k = wishes.base.k or round_up(ceil_div(share.k, steps), wishes.units.k)
    if k * steps < share.k:
        raise NoTilingError(f"{wishes.schedule.name} needs a K of at most {steps} x {k}")
    lines = (size * 8 // wishes.input_bits // k // 2 for size in (wishes.room.l0a, wishes.room.l0b))
    m, n = (min(x or y, y) or 1 for x, y in zip(wishes.most_base[:2], lines, strict=True))
    return replace(wishes, base=wishes.base._replace(k=k), most_base=Shape(m, n, k))


def _within_l1(wishes: Wishes, cuts: dict[str, int]) -> dict[str, int]:
    lines = cuts["depth_a1"] * cuts["base_m"] + cuts["depth_b1"] * cuts["base_n"]
    needed = lines * cuts["base_k"] * wishes.input_bits // 8
    if needed + _row_bytes(wishes, cuts["base_n"]) > wishes.room.l1:
        raise NoTilingError(f"{wishes.schedule.name} needs more than L1's {wishes.room.l1} B")
    return cuts


def _row_bytes(wishes: Wishes, columns: int) -> int:
    return columns * (_SUM_BYTES * wishes.has_bias + _SCALE_BYTES * wishes.has_scales)


def _cut(wishes: Wishes, share: Shape) -> dict[str, int]:
    base = _base(wishes, share)
    room, steps = wishes.room, ceil_div(share.k, base.k)
    block_a, block_b = (size * base.k * wishes.input_bits // 8 for size in base[:2])
    l1 = room.l1 - _row_bytes(wishes, base.n)
    if block_a + block_b > l1:
        raise NoTilingError(f"a base of {tuple(base)} needs more than L1's {room.l1} B")
    step_a, step_b, slots = _chunks(block_a, block_b, steps, l1)
    return {
        "used_core_num": _cores(wishes.shape, share),
        **dict(zip(("single_core_m", "single_core_n", "single_core_k"), share, strict=True)),
        **dict(zip(("base_m", "base_n", "base_k"), base, strict=True)),
        "step_m": 1,
        "step_n": 1,
        "step_k_a": step_a,
        "step_k_b": step_b,
        "depth_a1": slots * step_a,
        "depth_b1": slots * step_b,
        "db_l0a": 2 if 2 * block_a <= room.l0a else 1,
        "db_l0b": 2 if 2 * block_b <= room.l0b else 1,
        "db_l0c": 2 if 2 * base.m * base.n * _SUM_BYTES <= room.l0c else 1,
    }


def _cores(shape: Shape, share: Shape) -> int:
    rows, columns, parts = map(ceil_div, shape, share)
    return rows * columns * parts


def _share(wishes: Wishes) -> Shape:
    """Cut the product so that the busiest core has least to multiply and to load."""
    choices = [_share_sizes(wishes, axis) for axis in range(3)]
    shares = [Shape(*each) for each in itertools.product(*choices)]
    fitting = [each for each in shares if _cores(wishes.shape, each) <= wishes.cores]
    if not fitting and all(wishes.share[:2]):
        return shares[0]  # the kernel deals out its own shares, several to a core
    if not fitting:
        raise NoTilingError(f"no share in the ranges given covers C with {wishes.cores} cores")

    def effort(share: Shape) -> tuple[int, int]:
        work = share.m * share.n
        if not all(wishes.base[:2]):  # else each tile loads the same, whatever the share's form
            work += _WIDEST_BASE // 2 * (share.m + share.n)
        # Kernels often have no code for a ragged last share, so an even cut is worth a tenth.
        is_ragged = any(total % size for total, size in zip(wishes.shape, share, strict=True))
        # Of equals, the one in which most cores read the same larger block, as the vendor's has it.
        bands = map(ceil_div, wishes.shape, share)
        return work * share.k * (11 if is_ragged else 10), sum(map(mul, bands, wishes.base))

    return min(fitting, key=effort)


def _share_sizes(wishes: Wishes, axis: int) -> list[int]:
    total = wishes.shape[axis]
    if wishes.share[axis]:
        return [wishes.share[axis]]
    if (*wishes.in_l1, any(wishes.in_l1))[axis]:
        return [total]
    unit = wishes.share_multiple[axis] or wishes.base[axis] or wishes.units[axis]
    most_parts = wishes.cores if axis < 2 or wishes.splits_k else 1
    sizes = {min(round_up(ceil_div(total, x), unit), total) for x in range(1, most_parts + 1)}
    least, most = min(wishes.least_share[axis], total), wishes.most_share[axis] or total
    if axis == 2:  # kernels have no code for a shorter last part of K
        sizes = {size for size in sizes if total % size == 0}
    return sorted(size for size in sizes if least <= size <= most)


def _base(wishes: Wishes, share: Shape) -> Shape:
    room, bits = wishes.room, wishes.input_bits
    for name, size, unit in zip("MNK", wishes.base, wishes.units, strict=True):
        if size % unit:
            raise NoTilingError(f"the base's {name} is {size}, and must be a multiple of {unit}")
    area = room.l0c // _SUM_BYTES
    if wishes.ub_bytes_per_sum:
        tiles_in_ub = 1 if all(wishes.base[:2]) else 2  # a kernel mostly has a queue of two
        area = min(area, room.ub // wishes.ub_bytes_per_sum // tiles_in_ub)
    widest = room.bias_table // _SUM_BYTES if wishes.has_bias else _WIDEST_BASE
    least_m = wishes.base.m or wishes.least_base.m or wishes.units.m
    n = _base_size(wishes, 1, share.n, min(_WIDEST_BASE, widest, area // least_m))
    m = _base_size(wishes, 0, share.m, min(_WIDEST_BASE, area // n))
    # Two slots in L0A and L0B let a step's loads overlap the Mmad before it.
    deepest = min(room.l0a // m, room.l0b // n) * 8 // bits
    k = _base_size(wishes, 2, share.k, deepest // 2)
    if m * n > area or k > deepest or (wishes.has_bias and n > widest):
        raise NoTilingError(f"a base of {(m, n, k)} does not fit in {room}")
    return Shape(m, n, k)


def _base_size(wishes: Wishes, axis: int, share: int, most: int) -> int:
    """Return the largest size that fits, or one at least half as large that leaves no tail."""
    if wishes.base[axis]:
        return wishes.base[axis]
    unit = wishes.units[axis]
    least = round_up(wishes.least_base[axis] or unit, unit)
    most = min(most, wishes.most_base[axis] or most)
    most = max(min(round_down(most, unit), round_up(share, unit)), least)
    sizes = range(most, max(most // 2, least) - 1, -unit)
    return next((size for size in sizes if share % size == 0), most)


def _chunks(block_a: int, block_b: int, steps: int, l1: int) -> tuple[int, int, int]:
    """Return the steps in a load of A and of B, and their slots: doubled in turn while they fit."""
    slots = 2 if 2 * (block_a + block_b) <= l1 else 1
    step_a = step_b = 1
    while True:
        longer = [(min(2 * step_a, steps), step_b), (step_a, min(2 * step_b, steps))]
        if step_b * block_b < step_a * block_a:
            longer.reverse()
        fitting = [
            (a, b)
            for a, b in longer
            if (a, b) != (step_a, step_b) and slots * (a * block_a + b * block_b) <= l1
        ]
        if not fitting:
            return step_a, step_b, slots
        step_a, step_b = fitting[0]
