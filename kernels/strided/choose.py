"""Choosing a strategy, saying why, and launching it."""

from __future__ import annotations

from typing import Literal

from perfmodel import Error, Launch, Target, TensorSpec, asc
from perfmodel.host import one_of

from .dual_cut import plan_dual_cut
from .flat import plan_empty, plan_simt, plan_zero_stride
from .gather import plan_gather
from .move_align import LEAST_ROW_BYTES, plan_move_align
from .plan import Plan, Planner, Record, Unsuitable
from .single_cut import plan_single_cut
from .slices import plan_nddma_boxes, plan_packed_bursts, plan_sparse, plan_stepped_rows
from .tiled_gather import plan_tiled_gather
from .transpose_copies import plan_n_last, plan_nddma, plan_small_shape
from .transpose_gather import plan_with_gather
from .view import View

_VENDOR_ORDER: dict[str, Planner] = {
    "empty": plan_empty,
    "zero_stride": plan_zero_stride,
    "move_align": plan_move_align,
    "gather": plan_gather,
    "simt": plan_simt,
    "dual_cut": plan_dual_cut,
    "single_cut": plan_single_cut,
}
Kind = Literal["as_strided", "transpose", "slice"]
_OWN_ORDERS: dict[Kind, dict[str, Planner]] = {
    "as_strided": {},
    "transpose": {
        "with_gather": plan_with_gather,
        "small_shape": plan_small_shape,
        "n_last": plan_n_last,
        "nddma": plan_nddma,
    },
    "slice": {
        "packed_bursts": plan_packed_bursts,
        "stepped_rows": plan_stepped_rows,
        "nddma": plan_nddma_boxes,
        "sparse": plan_sparse,
    },
}
"""On the 950 these operators have strategies of their own."""


def _planners(kind: Kind) -> dict[str, Planner]:
    return _VENDOR_ORDER | {"tiled_gather": plan_tiled_gather} | _OWN_ORDERS[kind]


def strategies(kind: Kind) -> tuple[str, ...]:
    return ("auto", *_planners(kind))


_WORKSPACE_BYTES = 16 << 20
_EMPTY_WORKSPACE_BYTES = 8 << 20
_BITS = {1: asc.uint8, 2: asc.uint16, 4: asc.uint32, 8: asc.uint64}


@asc.jit(index_bits=64, emulate=True)
def move_view(x: asc.GlobalAddress, y: asc.GlobalAddress, plan: Plan) -> None:
    """Run a plan. Elements travel as unsigned integers, so only their width matters."""
    source, output = asc.GlobalTensor(), asc.GlobalTensor()
    if plan.view.elements:
        bits = _BITS[plan.view.itemsize]
        source.set_global_buffer(x.reinterpret_cast(bits) + plan.view.offset)
        output.set_global_buffer(y.reinterpret_cast(bits))
    plan.run(source, output)


def launch(
    target: Target, view: View, output: TensorSpec, strategy: str, kind: Kind = "as_strided"
) -> Launch:
    """Move a view into `output` by the strategy named, or by the vendor's choice."""
    if one_of("strategy", strategy, strategies(kind)) == "auto":
        strategy, plan, notes = _choose(view, target, kind)
    else:
        plan, notes = (
            _force(strategy, view, target, kind),
            [f"The strategy is {strategy}, as asked."],
        )

    def tiling() -> Record:
        return {
            "strategy": strategy,
            "tilingKey": plan.key,
            "blockDim": plan.blocks,
            # The vendor asks for this and never touches it, so it is reported but not allocated.
            "workspace": _WORKSPACE_BYTES if view.elements else _EMPTY_WORKSPACE_BYTES,
            "mergedSize": list(view.sizes),
            "mergedStride": list(view.strides),
            "tiling": plan.record(),
        }

    return Launch(move_view, plan.blocks, [output], (plan,), tiling=tiling, notes=notes)


def _force(strategy: str, view: View, target: Target, kind: Kind) -> Plan:
    try:
        if not view.elements and strategy != "empty":
            raise Unsuitable("the output has no elements")
        return _planners(kind)[strategy](view, target, forced=True)
    except Unsuitable as reason:
        raise Error(
            f"strategy {strategy} cannot move this view: {reason}. Leave strategy at auto."
        ) from None


def _choose(view: View, target: Target, kind: Kind) -> tuple[str, Plan, list[str]]:
    """Return the first strategy that takes the view, its plan, and why no earlier one did."""
    order = [*_VENDOR_ORDER]
    if _OWN_ORDERS[kind] and target.chip.features.nddma and view.elements:
        order = [*_OWN_ORDERS[kind], "single_cut"]
    # The vendor's list ends with NDDMA. Without that, take whatever can do the job.
    fallbacks = ["move_align", "tiled_gather"]
    if view.sizes[-1] * view.itemsize < LEAST_ROW_BYTES:
        fallbacks.reverse()
    reasons: dict[str, str] = {}
    for names, forced in ((order, False), (fallbacks, True)):
        for name in names:
            try:
                plan = _planners(kind)[name](view, target, forced)
            except Unsuitable as reason:
                reasons[name] = str(reason)
                continue
            notes = [f"Passed over {each}: {reason}." for each, reason in reasons.items()]
            whose = (
                "our own choice, as the vendor's rules leave none"
                if forced
                else "as the vendor chooses"
            )
            return name, plan, [*notes, f"The strategy is {name}, {whose}."]
    listing = "".join(f"\n  {name}: {reason}" for name, reason in reasons.items())
    raise Error(
        f"no strategy moves this view on {target.chip.name}. Use a chip, a wider dtype or more UB "
        f"that lifts one of these:{listing}"
    )
