"""Completing a tiling that C++ has fixed, in part, at compile time."""

from __future__ import annotations

from ...errors import Error
from ...hardware.schema import Chip
from ..adv.matmul.checks import base_units
from ..adv.matmul.problem import Declaration, Shape
from ..adv.matmul.tiling import TCubeTiling
from .tiling_search import Room, Wishes, choose


def completed(
    chip: Chip, declared: Declaration, fixed: dict[str, int], given: dict[str, int]
) -> TCubeTiling:
    """Take each field from `fixed` unless it is -1 there, then from `given`, or else choose it."""
    fixed = {name: value for name, value in fixed.items() if value != -1}
    fields = given | fixed
    base = Shape(*(fixed.get(f"base_{axis}", 0) for axis in "mnk"))
    if not any(base):
        return TCubeTiling(**fields)
    share = Shape(*(fields.get(f"single_core_{axis}", 0) for axis in "mnk"))
    if not all(share):
        raise Error("this Matmul's constant tiling has no share. Give it singleCoreM, N and K.")
    room = Room.of(chip)
    wishes = Wishes(room._replace(l1=fixed.get("share_l1_size", room.l1)), shape=share, base=base)
    wishes.input_bits, wishes.has_bias = declared.a.dtype.bits, bool(fields["is_bias"])
    wishes.units = base_units(declared.a.dtype, turns_a=False, turns_b=False)
    whole = {"m": share.m, "n": share.n, "k_a": share.k, "k_b": share.k}
    return TCubeTiling(**whole | given | choose(wishes) | fixed)
