"""`TCubeTiling`, and the rules that one must keep."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ....arithmetic import ceil_div
from ....errors import unknown
from ....isa.dtypes import int32
from ....record.scalars import DeviceInt, as_index

FRACTAL_ROWS = 16
MOST_BANDS = 3
"""The NBuffer33 policy cuts A into at most so many blocks each way."""

_LAYOUTS = [f"{operand}_layout_info_{axis}" for operand in "ab" for axis in "bsngd"]
_LAYOUTS += [f"c_layout_info_{axis}" for axis in ("b", "s1", "n", "g", "s2")]


class TCubeTiling:
    """How a product is cut up. Every field is an int32, and they are in the order of C++."""

    used_core_num: int
    m: int
    n: int
    k_a: int
    k_b: int
    single_core_m: int
    single_core_n: int
    single_core_k: int
    base_m: int
    base_n: int
    base_k: int
    depth_a1: int
    depth_b1: int
    step_m: int
    step_n: int
    is_bias: int
    trans_length: int
    iterate_order: int
    share_mode: int
    share_l1_size: int
    share_l0c_size: int
    share_ub_size: int
    batch_m: int
    batch_n: int
    single_batch_m: int
    single_batch_n: int
    step_k_a: int
    step_k_b: int
    depth_a_l1_cache_ub: int
    depth_b_l1_cache_ub: int
    db_l0a: int
    db_l0b: int
    db_l0c: int

    def __init__(self, **fields: int) -> None:
        for name, value in (dict.fromkeys(FIELDS, 0) | fields).items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in FIELDS:
            raise unknown("field of TCubeTiling", name, FIELDS)
        super().__setattr__(name, DeviceInt(as_index(value)).cast(int32))

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={int(value)}" for name, value in vars(self).items() if value)
        return f"TCubeTiling({given})"


FIELDS = (*TCubeTiling.__annotations__, *_LAYOUTS, "batch_num", "mx_type_para")


class Side(NamedTuple):
    """What a tiling says of A, along M, or of B, along N."""

    base: int
    """The rows of a tile of C, or its columns."""
    step: int
    """The tiles that share a stay in L1."""
    step_k: int
    """The steps of K in one load of the MDL template."""
    depth: int
    """The base blocks that L1 holds."""


class Cuts(NamedTuple):
    """The part of a tiling that lays out the buffers, in plain integers."""

    a: Side
    b: Side
    base_k: int
    steps: int
    """The steps of a core's whole K."""
    l0_slots: int
    l0c_slots: int
    walks_m_first: bool
    has_bias: bool
    second_halves: tuple[int, int]
    """Where in L1 and L0C the buffers of the second sub-block start."""

    @staticmethod
    def of(tiling: TCubeTiling) -> Cuts:
        a = tiling.base_m, tiling.step_m, tiling.step_k_a, tiling.depth_a1
        b = tiling.base_n, tiling.step_n, tiling.step_k_b, tiling.depth_b1
        # The library ANDs the two counts less one, so a count that was left at 0 acts as 2.
        is_double = (int(tiling.db_l0a) - 1) & (int(tiling.db_l0b) - 1)
        return Cuts(
            Side(*map(int, a)),
            Side(*map(int, b)),
            int(tiling.base_k),
            ceil_div(int(tiling.single_core_k), max(int(tiling.base_k), 1)),
            2 if is_double else 1,
            2 if tiling.db_l0c == 2 else 1,
            not tiling.iterate_order,
            bool(tiling.is_bias),
            (int(tiling.share_l1_size) // 2, int(tiling.share_l0c_size) // 2)
            if tiling.share_mode == 1
            else (0, 0),
        )


def faults(tiling: TCubeTiling, is_mdl: bool, units: tuple[int, int, int]) -> Iterator[str]:
    """Yield each rule that a tiling breaks. The base must be in whole `units` of M, N and K."""
    counts = ["single_core_m", "single_core_n", "single_core_k", "base_m", "base_n", "base_k"]
    counts += ["depth_a1", "depth_b1", "step_m", "step_n"] + ["step_k_a", "step_k_b"] * is_mdl
    if unset := [name for name in counts if getattr(tiling, name) < 1]:
        yield f"{', '.join(unset)} must be at least 1"
        return
    for name, unit in zip(("base_m", "base_n", "base_k"), units, strict=True):
        if (size := int(getattr(tiling, name))) % unit:
            yield f"{name} is {size}, and for these operands must be a multiple of {unit}"
    if tiling.iterate_order not in (0, 1):
        yield f"iterate_order is {int(tiling.iterate_order)}, and must be 0 or 1"
    if not is_mdl:
        return
    cuts = Cuts.of(tiling)
    for side, operand, axis in ((cuts.a, "a", "m"), (cuts.b, "b", "n")):
        if side.depth // (load := side.step * side.step_k) not in (1, 2):
            yield (
                f"depth_{operand}1 is {side.depth}, and with MDL must be once or twice "
                f"step_{axis} x step_k_{operand}, which is {load}"
            )
        if side.step > 1 and side.step_k < cuts.steps:
            yield (
                f"with MDL, step_{axis} can exceed 1 only if step_k_{operand} covers all "
                f"{cuts.steps} steps of K"
            )
    shorter, longer = sorted((cuts.a.step_k, cuts.b.step_k))
    if longer < cuts.steps and longer % shorter:
        yield f"of step_k_a and step_k_b, {longer} must be a multiple of {shorter}"
