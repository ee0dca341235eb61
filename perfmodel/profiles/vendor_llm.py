"""From the vendor's operators for language models to runs of the kernel library.

A profile holds no attributes. What shapes do not reveal is taken to be the operator's default.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ..isa.specs import TensorSpec
from .vendor_records import NO_AXES, NO_SHAPES, OTHER_INPUTS, Case, UnmodelledError, VendorOp
from .vendor_tensors import reduced_axes

_Mapping = Callable[[VendorOp], Case]


def case_of(op: VendorOp) -> Case:
    """Return the run for one of the types in `CASES`."""
    mapping = CASES[op.type.lower()]
    if not op.inputs or not (op.outputs or mapping is _adamw):  # that one works in place
        raise UnmodelledError(NO_SHAPES)
    return mapping(op)


def _inputs(op: VendorOp, *counts: int) -> tuple[TensorSpec, ...]:
    """Return the inputs, unless an optional one asks for work that the kernel does not do."""
    if len(op.inputs) not in counts:
        raise UnmodelledError(OTHER_INPUTS)
    return op.inputs


def _plain(kernel: str, count: int, **knobs: bool) -> _Mapping:
    return lambda op: Case(kernel, _inputs(op, count), knobs)


def _differing_axis(one: TensorSpec, other: TensorSpec) -> int:
    pairs = enumerate(zip(one.shape, other.shape, strict=False))
    axes = [axis for axis, (mine, theirs) in pairs if mine != theirs]
    if len(axes) != 1 or len(one.shape) != len(other.shape):
        raise UnmodelledError(NO_AXES)
    return axes[0]


def _layer_norm(op: VendorOp) -> Case:
    """The fourth version also has the normalised shape among its inputs."""
    floats = tuple(each for each in op.inputs if each.dtype.is_float())
    if len(floats) != 3:
        raise UnmodelledError(OTHER_INPUTS)
    return Case("layer_norm", floats)


def _softmax(op: VendorOp) -> Case:
    axis = op.attributes.get("dim", -1)
    return Case("softmax", op.inputs[:1], {} if axis == -1 else {"axis": axis})


def _swiglu(op: VendorOp) -> Case:
    if len(_inputs(op, 1, 2)) == 2:
        return Case("swiglu", op.inputs)
    axis = _differing_axis(op.inputs[0], op.outputs[0])
    return Case("swiglu", op.inputs, {"packed": True, "axis": axis})


def _swiglu_grad(op: VendorOp) -> Case:
    return Case("swiglu_grad", op.inputs, {"axis": _differing_axis(*_inputs(op, 2))})


def _adamw(op: VendorOp) -> Case:
    """The last input is the step's number. One more would be the maximum that AMSGrad keeps."""
    return Case("adamw", _inputs(op, 5)[:4])


def _lp_norm(op: VendorOp) -> Case:
    axes = reduced_axes(op.inputs[0].shape, op.outputs[0].shape)
    return Case("lp_norm", op.inputs[:1], {"axes": axes})


def _quantize(op: VendorOp) -> Case:
    return Case("quantize", op.inputs, {"offset": len(_inputs(op, 2, 3)) == 3})


def _concat(op: VendorOp) -> Case:
    """Some versions have the axis as an input, before or after the tensors."""
    result = op.outputs[0]
    parts = tuple(
        x for x in op.inputs if x.dtype is result.dtype and len(x.shape) == len(result.shape)
    )
    if not parts or sum(each.size for each in parts) != result.size:
        raise UnmodelledError(NO_AXES)
    axis = next((_differing_axis(each, result) for each in parts if each != result), 0)
    return Case("concat", parts, {"count": len(parts), "axis": axis})


def _pad(op: VendorOp) -> Case:
    """On which side an axis grows is not recorded, and barely matters."""
    source, result = op.inputs[0].shape, op.outputs[0].shape
    after = tuple(new - old for old, new in zip(source, result, strict=False))
    if len(source) != len(result) or min(after, default=-1) < 0:
        raise UnmodelledError(NO_AXES)
    return Case("pad", op.inputs[:1], {"after": after})


def _as_rows(table: TensorSpec, axes: int) -> TensorSpec:
    """Return a table whose first `axes` are one."""
    return TensorSpec((math.prod(table.shape[:axes]), *table.shape[axes:]), table.dtype)


def _gather(op: VendorOp) -> Case:
    table, indexes = _inputs(op, 2, 3)[:2]
    if op.outputs[0].shape != (*indexes.shape, *table.shape[1:]):
        raise UnmodelledError("it does not take whole rows")
    return Case("gather_rows", (table, indexes))


def _index(op: VendorOp) -> Case:
    """After the table come two lists that describe it, and the indexes of each indexed axis."""
    table, indexes = op.inputs[0], op.inputs[3:]
    if not indexes:
        raise UnmodelledError(OTHER_INPUTS)
    rows, longest = _as_rows(table, len(indexes)), max(indexes, key=lambda each: each.size)
    return _gather(VendorOp(op.type, (rows, longest), op.outputs))


def _scatter(op: VendorOp) -> Case:
    """The last axis of the indexes has an entry for each indexed axis of the table."""
    table, indexes, updates = _inputs(op, 3)
    *places, axes = indexes.shape or (1,)
    return Case("scatter_rows", (_as_rows(table, axes), TensorSpec(places, indexes.dtype), updates))


def _top_k(op: VendorOp) -> Case:
    source, result = op.inputs[0], op.outputs[0].shape
    if not result or source.shape[:-1] != result[:-1]:
        raise UnmodelledError("it is not over the last axis")
    return Case("top_k", (source,), {"k": result[-1]})


def _moe_gating(op: VendorOp) -> Case:
    """Models whose router has a bias score by sigmoid, and the others by softmax."""
    knobs = {"bias": True, "score": "sigmoid"} if len(_inputs(op, 1, 2)) == 2 else {}
    return Case("moe_gating", op.inputs, {**_top_k(op).knobs, **knobs})


CASES: dict[str, _Mapping] = {
    "addrmsnorm": _plain("add_rms_norm", 3),
    "applyadamwv2": _adamw,
    "ascendquantv2": _quantize,
    "dynamicquant": _plain("dynamic_quantize", 1),
    "index": _index,
    "moegatingtopk": _moe_gating,
    "rmsnormgrad": _plain("rms_norm_grad", 4),
    "rotarypositionembedding": _plain("rotary", 3),
    "rotarypositionembeddinggrad": _plain("rotary", 3, backward=True),
    "scatterndupdate": _scatter,
    "sort": _plain("sort", 1),
    "swiglu": _swiglu,
    "swiglugrad": _swiglu_grad,
    "tensormove": _concat,  # of one tensor, which is a plain copy
    **dict.fromkeys(("concat", "concatd", "concatv2", "concatv2d"), _concat),
    **dict.fromkeys(("embedding", "gatherv2", "gatherv3"), _gather),
    **dict.fromkeys(("layernorm", "layernormv3", "layernormv4"), _layer_norm),
    **dict.fromkeys(("lpnorm", "lpnormv2"), _lp_norm),
    **dict.fromkeys(("pad", "padv2", "padv3"), _pad),
    **dict.fromkeys(("softmax", "softmaxv2"), _softmax),
    **dict.fromkeys(("topk", "topkv2"), _top_k),
}
"""By the operator's type, in lower case."""
