"""The vendor's element-wise operators, reductions and views that need more than their name."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from ..isa.specs import TensorSpec
from .vendor_records import NO_AXES, Case, Shape, UnmodelledError, VendorOp, first_input


def reduction_case(kernel: str, op: VendorOp) -> Case:
    source = first_input(op)
    axes = op.attributes.get("axes") or reduced_axes(source.shape, op.outputs[0].shape)
    return Case(kernel, (source,), {"axes": tuple(axes)})


def reduced_axes(source: Shape, result: Shape) -> Shape:
    """Deduce the axes from the output's shape; if several sets would do, take the last axes."""
    if len(source) == len(result) and all(b in (a, 1) for a, b in zip(source, result, strict=True)):
        return tuple(axis for axis, size in enumerate(result) if size != source[axis])
    wanted = [size for size in result if size != 1]
    for kept in itertools.combinations(range(len(source)), len(wanted)):
        if [source[axis] for axis in kept] == wanted:
            return tuple(axis for axis in range(len(source)) if axis not in kept)
    raise UnmodelledError(NO_AXES)


def _transpose(op: VendorOp) -> Case:
    source, result = first_input(op), op.outputs[0].shape
    perm = op.attributes.get("perm")
    if perm is None:
        if sorted(source.shape) != sorted(result):
            raise UnmodelledError(NO_AXES)
        spare = list(range(len(result)))
        perm = [spare.pop([source.shape[axis] for axis in spare].index(size)) for size in result]
        pairs = itertools.combinations(reversed(range(len(result))), 2)
        equal = next(((a, b) for a, b in pairs if result[a] == result[b] > 1), None)
        if perm == sorted(perm) and equal:  # equal sizes hide a swap; take the last such pair
            perm[equal[0]], perm[equal[1]] = equal[::-1]
    return Case("transpose", (source,), {"perm": tuple(perm)})


def _slice(op: VendorOp) -> Case:
    """Where a slice starts is not recorded, and barely matters."""
    source, result = first_input(op), op.outputs[0].shape
    size = (*result, *[1] * (len(source.shape) - len(result)))
    if len(size) != len(source.shape) or any(map(int.__gt__, size, source.shape)):
        raise UnmodelledError(NO_AXES)
    step = [*op.attributes.get("strides", ()), *[1] * len(size)][: len(size)]
    return Case(
        "slice", (source,), {"offsets": (0,) * len(size), "size": size, "step": tuple(step)}
    )


def _exponential(op: VendorOp) -> Case:
    if "fused" not in op.attributes:
        return Case("exp", (first_input(op),))
    base = float(op.attributes["base"])
    knobs = {name: float(op.attributes[name]) for name in ("scale", "shift")}
    return Case("scaled_exp", (first_input(op),), knobs | {"base": base if base > 0 else math.e})


def _gelu(op: VendorOp) -> Case:
    """Only GeluV2 has an exact form. Gelu takes as long whichever form its caller asked for."""
    form = op.attributes.get("approximate") if op.type.lower() == "geluv2" else None
    return Case("gelu", (first_input(op),), {"approximate": form} if form else {})


def _foreach_addcdiv(op: VendorOp) -> Case:
    """A list of tensors is handled in one launch, so it counts as one long tensor."""
    whole = TensorSpec(sum(each.size for each in op.outputs), op.outputs[0].dtype)
    return Case("foreach_addcdiv", (whole,) * 3, {"value": 2.0})


def _pows(op: VendorOp) -> Case:
    """It is launched only for the exponents 2, 3, -1, -2 and +-0.5, at one to three instructions
    each (hicann/ops-math@c419332, math/pows and math/pow/op_api). The square stands for all.
    Its kernel has a TPipe, as that of the uniform scheduler does.
    """
    return Case("square", (first_input(op),), {"scheduler": "uniform"})


def _filled(op: VendorOp) -> Case:
    return Case("fill", op.outputs[:1])


def _as_strided(op: VendorOp) -> Case:
    raise UnmodelledError("its strides are not recorded")


CASES: dict[str, Callable[[VendorOp], Case]] = {
    "as_strided": _as_strided,
    "broadcast_to": lambda op: Case(
        "broadcast_to", (first_input(op),), {"size": op.outputs[0].shape}
    ),
    "cast": lambda op: Case("cast", (first_input(op),), {"to": op.outputs[0].dtype.name}),
    "exp": _exponential,
    "fill": _filled,
    "foreach_addcdiv_scalar": _foreach_addcdiv,
    "gelu": _gelu,
    "muls": lambda op: Case("muls", (first_input(op),), {"value": 2}),
    "ones_like": _filled,
    "pows": _pows,
    "slice": _slice,
    "transpose": _transpose,
    "zeros_like": _filled,
}
