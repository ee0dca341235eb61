"""From an operator as the vendor's profiler records it to a run of the kernel library."""

from __future__ import annotations

import re

from ..operators.lookup import library
from . import vendor_llm, vendor_tensors
from .vendor_cube import cube_case
from .vendor_records import (
    NO_SHAPES,
    OTHER_INPUTS,
    Case,
    Shape,
    UnmodelledError,
    VendorOp,
    tensors_of,
)

__all__ = [
    "NO_SHAPES",
    "Case",
    "Shape",
    "UnmodelledError",
    "VendorOp",
    "case_of",
    "case_on",
    "runs_on_vector_cores",
    "tensors_of",
]

_RENAMED = {
    "realdiv": "div",
    "addv2": "add",
    "geluv2": "gelu",
    "selectv2": "select",
    "silu": "swish",
    "stridedslice": "slice",
}
_VECTOR_UNITS = ("AI_VECTOR_CORE", "MIX_AIV", "AI_CORE", "VECTOR", "")
"""The 950 and the first 910 report vector kernels as AI_CORE too."""
_CUBE_UNITS = ("MIX_AIC", "CUBE", "MIX")
_CUBE_TYPES = re.compile(r"matmul|gemm|conv\dd|attention", re.IGNORECASE)
_VECTOR_TYPES_ON_MIXED_UNITS = ("rotarypositionembedding",)
"""These are built as mixed kernels, but in their usual form the cube core has no work."""


def runs_on_vector_cores(unit: str, kind: str) -> bool:
    """Return whether an operator type, on the unit that a profiler names, is a vector kernel."""
    if unit in _CUBE_UNITS:
        return kind.lower() in _VECTOR_TYPES_ON_MIXED_UNITS
    return unit in _VECTOR_UNITS and not _CUBE_TYPES.search(kind)


def case_on(unit: str, op: VendorOp) -> Case:
    """Like `case_of`, for an operator that ran on the unit that a profiler names."""
    if runs_on_vector_cores(unit, op.type):
        return case_of(op)
    if case := cube_case(unit, op):
        return case
    if unit in ("HCCL", "COMMUNICATION"):
        raise UnmodelledError("it is communication")
    if unit in _CUBE_UNITS or unit in _VECTOR_UNITS:
        raise UnmodelledError("it runs on the cube cores, and the library has no such kernel")
    if unit != "AI_CPU":
        raise UnmodelledError(f"it runs on {unit}, which is not modelled")
    if _kernel_name(op.type) != "add":
        raise UnmodelledError("the library has no such AI CPU kernel")
    return Case("aicpu_add", case_of(op).inputs)


def case_of(op: VendorOp) -> Case:
    """Return the run that stands for an operator, or raise `UnmodelledError`."""
    if op.type.lower() in vendor_llm.CASES:
        return vendor_llm.case_of(op)
    kernel = _kernel_name(op.type)
    if kernel is None and (op.inputs or op.outputs):
        raise UnmodelledError("the library has no such kernel")
    if kernel is None or not op.outputs:
        raise UnmodelledError(NO_SHAPES)
    if kernel.startswith("reduce_"):
        return vendor_tensors.reduction_case(kernel, op)
    if kernel in vendor_tensors.CASES:
        return vendor_tensors.CASES[kernel](op)
    operator = library()[kernel]
    arity = len(operator.input_names({}))
    if len(op.inputs) < arity:
        raise UnmodelledError(OTHER_INPUTS)
    return Case(operator.name, op.inputs[:arity])


def _kernel_name(kind: str) -> str | None:
    """Return the kernel or the special case for a type in any letter case, if there is one."""
    # A language operator's namesake may differ from it, so only `vendor_llm` maps to those.
    public = [
        name
        for name, each in library().items()
        if not name.startswith(("_", "expr"))
        and ".llm." not in each.declared_in
        and each.kind == "vector"
    ]
    known = {name.replace("_", ""): name for name in (*public, *vendor_tensors.CASES)} | _RENAMED
    # A final D marks the same operator with constant attributes.
    return known.get(kind.lower()) or known.get(kind.lower().removesuffix("d"))
