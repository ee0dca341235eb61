"""From an operator as the vendor's profiler records it to a run of the kernel library."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import Error
from ..isa.dtypes import as_dtype
from ..isa.specs import TensorSpec
from ..operators.lookup import find, library

Shape = tuple[int, ...]

NO_SHAPES = "its shapes were not recorded"


class UnmodelledError(Error):
    """An operator cannot be predicted. The message is a short reason, shared by its like."""


@dataclass(frozen=True)
class VendorOp:
    """An operator's type and tensors. Profiles hold no attributes, so `attributes` may be empty."""

    type: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Case:
    """A run of a built-in kernel."""

    kernel: str
    inputs: tuple[TensorSpec, ...]
    knobs: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def is_on_cube(self) -> bool:
        return find(self.kernel).kind == "cube"


_RENAMED = {
    "realdiv": "div",
    "pows": "pow",
    "addv2": "add",
    "geluv2": "gelu",
    "softmaxv2": "softmax",
    "selectv2": "select",
    "silu": "swish",
    "stridedslice": "slice",
}
_VECTOR_UNITS = ("AI_VECTOR_CORE", "MIX_AIV", "AI_CORE", "VECTOR", "")
"""The 950 and the first 910 report vector kernels as AI_CORE too."""
_CUBE_UNITS = ("MIX_AIC", "CUBE", "MIX")
_CUBE_TYPES = re.compile(r"matmul|gemm|conv\dd|attention", re.IGNORECASE)
_PRODUCT_TYPES = re.compile(r"(batch)?matmul(v\d)?", re.IGNORECASE)


def tensors_of(shapes: str, dtypes: str) -> tuple[TensorSpec, ...]:
    """Read a profiler's ``"4096,64;;64"`` and ``FLOAT;DT_BF16;INT64``, without absent tensors."""
    if not dtypes:
        return ()
    # msprof has three styles of name: FLOAT16, DT_BF16, and FLOAT32_.
    names = [
        name.strip().lower().removeprefix("dt_").removesuffix("_")
        for name in dtypes.strip('"').split(";")
    ]
    listed = shapes.strip("\"' ").split(";")
    if len(listed) != len(names):
        raise UnmodelledError("its shapes do not match its dtypes" if shapes else NO_SHAPES)
    return tuple(
        _tensor(shape, name)
        for shape, name in zip(listed, names, strict=True)
        if name not in ("undefined", "")
    )


def _tensor(shape: str, dtype: str) -> TensorSpec:
    sizes = [size.strip() for size in shape.split(",")] if shape.strip() else []
    if not all(re.fullmatch("[0-9]{1,15}", size) for size in sizes):
        raise UnmodelledError("its shapes are dynamic or unreadable")
    try:
        return TensorSpec([int(size) for size in sizes], as_dtype(dtype))
    except Error:
        raise UnmodelledError(f"the model has no dtype {dtype}") from None


def runs_on_vector_cores(unit: str, kind: str) -> bool:
    """Return whether an operator type, on the unit that a profiler names, is a vector kernel."""
    return unit in _VECTOR_UNITS and not _CUBE_TYPES.search(kind)


def case_on(unit: str, op: VendorOp) -> Case:
    """Like `case_of`, for an operator that ran on the unit that a profiler names."""
    if runs_on_vector_cores(unit, op.type):
        return case_of(op)
    if unit in (*_CUBE_UNITS, "AI_CORE") and _PRODUCT_TYPES.fullmatch(op.type):
        return _matmul(op)
    if unit in ("HCCL", "COMMUNICATION"):
        raise UnmodelledError("it is communication")
    if unit in _CUBE_UNITS or unit in _VECTOR_UNITS:
        raise UnmodelledError("it runs on the cube cores")
    if unit != "AI_CPU":
        raise UnmodelledError(f"it runs on {unit}, which is not modelled")
    if _kernel_name(op.type) != "add":
        raise UnmodelledError("the library has no such AI CPU kernel")
    return Case("aicpu_add", case_of(op).inputs)


def case_of(op: VendorOp) -> Case:
    """Return the run that stands for an operator, or raise `UnmodelledError`."""
    kernel = _kernel_name(op.type)
    if kernel is None and (op.inputs or op.outputs):
        raise UnmodelledError("the library has no such kernel")
    if kernel is None or not op.outputs:
        raise UnmodelledError(NO_SHAPES)
    if kernel.startswith("reduce_"):
        return _reduction(kernel, op)
    if kernel in _SPECIAL:
        return _SPECIAL[kernel](op)
    operator = library()[kernel]
    arity = len(operator.input_names({}))
    if len(op.inputs) < arity:
        raise UnmodelledError("its inputs are not those of the library's kernel")
    return Case(operator.name, op.inputs[:arity])


def _kernel_name(kind: str) -> str | None:
    """Return the kernel or the special case for a type in any letter case, if there is one."""
    public = [name for name in library() if not name.startswith(("_", "expr"))]
    known = {name.replace("_", ""): name for name in (*public, *_SPECIAL)} | _RENAMED
    # A final D marks the same operator with constant attributes.
    return known.get(kind.lower()) or known.get(kind.lower().removesuffix("d"))


def _first(op: VendorOp) -> TensorSpec:
    if not op.inputs:
        raise UnmodelledError(NO_SHAPES)
    return op.inputs[0]


def _reduction(kernel: str, op: VendorOp) -> Case:
    source = _first(op)
    axes = op.attributes.get("axes") or _reduced_axes(source.shape, op.outputs[0].shape)
    return Case(kernel, (source,), {"axes": tuple(axes)})


def _reduced_axes(source: Shape, result: Shape) -> Shape:
    """Deduce the axes from the output's shape; if several sets would do, take the last axes."""
    if len(source) == len(result) and all(b in (a, 1) for a, b in zip(source, result, strict=True)):
        return tuple(axis for axis, size in enumerate(result) if size != source[axis])
    wanted = [size for size in result if size != 1]
    for kept in itertools.combinations(range(len(source)), len(wanted)):
        if [source[axis] for axis in kept] == wanted:
            return tuple(axis for axis in range(len(source)) if axis not in kept)
    raise UnmodelledError("its axes cannot be deduced from its shapes")


def _transpose(op: VendorOp) -> Case:
    source, result = _first(op), op.outputs[0].shape
    perm = op.attributes.get("perm")
    if perm is None:
        if sorted(source.shape) != sorted(result):
            raise UnmodelledError("its axes cannot be deduced from its shapes")
        spare = list(range(len(result)))
        perm = [spare.pop([source.shape[axis] for axis in spare].index(size)) for size in result]
        if perm == sorted(perm) and len(perm) > 1:  # equal sizes hide a swap; the last two is usual
            perm[-2:] = perm[:-3:-1]
    return Case("transpose", (source,), {"perm": tuple(perm)})


def _slice(op: VendorOp) -> Case:
    """Where a slice starts is not recorded, and barely matters."""
    source, result = _first(op), op.outputs[0].shape
    size = (*result, *[1] * (len(source.shape) - len(result)))
    if len(size) != len(source.shape) or any(map(int.__gt__, size, source.shape)):
        raise UnmodelledError("its axes cannot be deduced from its shapes")
    step = [*op.attributes.get("strides", ()), *[1] * len(size)][: len(size)]
    return Case(
        "slice", (source,), {"offsets": (0,) * len(size), "size": size, "step": tuple(step)}
    )


def _exponential(op: VendorOp) -> Case:
    if "fused" not in op.attributes:
        return Case("exp", (_first(op),))
    base = float(op.attributes["base"])
    knobs = {name: float(op.attributes[name]) for name in ("scale", "shift")}
    return Case("scaled_exp", (_first(op),), knobs | {"base": base if base > 0 else math.e})


def _gelu(op: VendorOp) -> Case:
    """Only GeluV2 has an exact form. Gelu takes as long whichever form its caller asked for."""
    form = op.attributes.get("approximate") if op.type.lower() == "geluv2" else None
    return Case("gelu", (_first(op),), {"approximate": form} if form else {})


def _foreach_addcdiv(op: VendorOp) -> Case:
    """A list of tensors is handled in one launch, so it counts as one long tensor.

    Unlike Addcdiv it has the bare division (hicann/ops-nn:foreach/foreach_addcdiv_scalar).
    """
    whole = TensorSpec(sum(each.size for each in op.outputs), op.outputs[0].dtype)
    return Case("addcdiv", (whole,) * 3, {"value": 2.0, "refine": False})


def _softmax(op: VendorOp) -> Case:
    source = _first(op)
    if op.attributes.get("dim", -1) not in (-1, len(source.shape) - 1):
        raise UnmodelledError("it is not over the last axis")
    return Case("softmax", (source,))


def _swiglu(op: VendorOp) -> Case:
    """The vendor's operator takes the gate and the values as the halves of one tensor."""
    return Case("swiglu", op.inputs if len(op.inputs) == 2 else op.outputs[:1] * 2)


def _matmul(op: VendorOp) -> Case:
    """Transposes are not recorded. They are deduced, and where squares hide one there is none."""
    if len(op.inputs) < 2 or not op.outputs:
        raise UnmodelledError(NO_SHAPES)
    (a, b, *bias), result = op.inputs[:3], op.outputs[0]
    # A tensor in NZ shows as a batch of single fractals.
    if any(len(x.shape) > 3 and x.shape[-2:] in ((16, 8), (16, 16), (16, 32)) for x in (a, b)):
        raise UnmodelledError("its shapes are those of a fractal layout")
    for trans_a, trans_b in itertools.product((False, True), repeat=2):
        left, right = a.shape[-2:][:: -1 if trans_a else 1], b.shape[-2:][:: -1 if trans_b else 1]
        if left[1:] == right[:1] and (*left[:1], *right[1:]) == result.shape[-2:]:
            knobs = {"trans_a": trans_a, "trans_b": trans_b, "bias": bool(bias)}
            return Case("matmul", (a, b, *bias), {**knobs, "out_dtype": result.dtype.name})
    raise UnmodelledError("its axes cannot be deduced from its shapes")


def _as_strided(op: VendorOp) -> Case:
    raise UnmodelledError("its strides are not recorded")


_SPECIAL: dict[str, Callable[[VendorOp], Case]] = {
    "as_strided": _as_strided,
    "broadcast_to": lambda op: Case("broadcast_to", (_first(op),), {"size": op.outputs[0].shape}),
    "cast": lambda op: Case("cast", (_first(op),), {"to": op.outputs[0].dtype.name}),
    "exp": _exponential,
    "fill": lambda op: Case("fill", op.outputs[:1]),
    "foreach_addcdiv_scalar": _foreach_addcdiv,
    "gelu": _gelu,
    "matmul": _matmul,
    "muls": lambda op: Case("muls", (_first(op),), {"value": 2}),
    "slice": _slice,
    "softmax": _softmax,
    "swiglu": _swiglu,
    "transpose": _transpose,
}
