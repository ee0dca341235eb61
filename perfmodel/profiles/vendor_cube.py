"""From the vendor's matrix products and attention to runs of the kernel library.

A profile holds no attributes, so transposes, layouts and masks are deduced from the shapes.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..arithmetic import round_up
from ..isa.specs import TensorSpec
from .vendor_records import NO_SHAPES, Case, Shape, UnmodelledError, VendorOp

_UNITS = ("AI_CORE", "MIX_AIC", "CUBE", "MIX")
_FRACTALS = ((16, 8), (16, 16), (16, 32))
_COMPRESSED_MASK = (2048, 2048)
"""One triangle that stands for a causal mask of any size, and is only read near the diagonal."""
_NO_AXES = "its axes cannot be deduced from its shapes"


def cube_case(unit: str, op: VendorOp) -> Case | None:
    """Return the run that stands for a product or for attention, or None for any other task.

    Of `op.attributes` it uses ``formats``, as in ``ND;FRACTAL_NZ``, and ``hf32``.
    """
    mapping = _MAPPINGS.get(re.sub(r"v\d$", "", op.type.lower()))
    if unit not in _UNITS or mapping is None:
        return None
    if len(op.inputs) < 2 or not op.outputs:
        raise UnmodelledError(NO_SHAPES)
    case = mapping(op)
    if case.kernel == "matmul" and unit.startswith("MIX"):  # its vector cores have had work
        return replace(case, knobs={**case.knobs, "convert": "unaligned"})
    return case


def _is_nz(op: VendorOp, index: int) -> bool:
    formats, shape = op.attributes.get("formats"), op.inputs[index].shape
    if formats:
        return bool(formats.split(";")[index : index + 1] == ["FRACTAL_NZ"])
    return len(shape) > 3 and shape[-2:] in _FRACTALS


def _product(op: VendorOp) -> Case:
    """Where a square operand hides a transpose, there is taken to be none."""
    (a, b, *bias), result, is_nz = op.inputs[:3], op.outputs[0], _is_nz(op, 1)
    if _is_nz(op, 0):
        raise UnmodelledError("its left operand is in a fractal layout")
    if min(len(a.shape), len(result.shape), len(b.shape) - 2 * is_nz) < 2:
        raise UnmodelledError(_NO_AXES)
    m, n = result.shape[-2:]
    for trans_a, trans_b in itertools.product((False, True), repeat=2):
        rows, k = a.shape[-2:][:: -1 if trans_a else 1]
        matrix = (n, k) if trans_b else (k, n)
        stored = _in_fractals(*matrix, b.shape[-1]) if is_nz else matrix
        if rows == m and b.shape[-len(stored) :] == stored:
            knobs = {"trans_a": trans_a, "trans_b": trans_b, "bias": bool(bias)}
            knobs["hf32"] = bool(op.attributes.get("hf32")) and a.dtype.name == "float32"
            return Case(
                "matmul",
                (a, TensorSpec((*b.shape[: -len(stored)], *matrix), b.dtype), *bias),
                {**knobs, "b_format": "nz" if is_nz else "nd", "out_dtype": result.dtype.name},
            )
    raise UnmodelledError(_NO_AXES)


def _quantised_product(op: VendorOp) -> Case:
    """A bias is left out, and a single scale is given to every column. Either is one row a tile."""
    product = _product(replace(op, inputs=op.inputs[:2]))
    (a, b), knobs, n = product.inputs, product.knobs, op.outputs[0].shape[-1]
    if knobs["trans_a"] or math.prod(b.shape[:-2]) > 1:
        raise UnmodelledError("its inputs are not those of the library's kernel")
    rows = TensorSpec((a.size // a.shape[-1], a.shape[-1]), a.dtype)
    # After the scale come an offset, the bias, and then a scale for each row.
    last = op.inputs[3:][-1:]
    per_row = last == (TensorSpec(rows.shape[0], "float32"),)
    return Case(
        "quant_matmul",
        (rows, TensorSpec(b.shape[-2:], b.dtype), TensorSpec(n, "float32"), *last[:per_row]),
        {name: knobs[name] for name in ("trans_b", "b_format", "out_dtype")} | {"per_row": per_row},
    )


def _in_fractals(rows: int, columns: int, width: int) -> Shape:
    """Return the shape under which a profile shows a matrix in NZ."""
    return round_up(columns, width) // width, round_up(rows, 16) // 16, 16, width


def _attention(op: VendorOp) -> Case:
    """The first output, each row's highest score, is [batch, heads, queries, 8] in any layout.

    A mask's values are not recorded. It is taken to be the causal one, as in language models.
    """
    q, k, statistics = op.inputs[0], op.inputs[1], op.outputs[0].shape
    if len(statistics) != 4:
        raise UnmodelledError("the lengths of its sequences are not recorded")
    batch, heads, queries, _ = statistics
    width = q.size // max(batch * heads * queries, 1)
    shared = next(_key_shapes(q.shape, k.shape, (batch, heads, queries, width)), None)
    if shared is None or [each.shape for each in op.inputs[2:3]] != [k.shape]:
        raise UnmodelledError(_NO_AXES)
    extras = [each for each in op.inputs[3:] if len(each.shape) > 1]
    if any(each.dtype.is_float() for each in extras):
        raise UnmodelledError("it adds a bias to its scores")
    keys = TensorSpec(shared, k.dtype)
    inputs = TensorSpec((batch, heads, queries, width), q.dtype), keys, keys
    knobs = {"causal": bool(extras), "schedule": "vendor"}
    knobs["whole_mask"] = any(each.shape != _COMPRESSED_MASK for each in extras)
    return Case("attention", inputs, knobs)


def _key_shapes(q: Shape, k: Shape, sizes: Shape) -> Iterator[Shape]:
    """Yield k as [batch, heads, length, width], for each of the vendor's layouts that q fits."""
    batch, heads, queries, width = sizes
    if len(q) != len(k) or not width:
        return
    if q == (batch, heads, queries, width):  # BNSD
        yield k
    if q == (batch, queries, heads, width):  # BSND
        yield k[0], k[2], k[1], k[3]
    if q == (batch, queries, heads * width) and not k[2] % width:  # BSH
        yield k[0], k[2] // width, k[1], width
    if q == (queries, batch, heads * width) and not k[2] % width:  # SBH
        yield k[1], k[2] // width, k[0], width


_MAPPINGS: dict[str, Callable[[VendorOp], Case]] = {
    "matmul": _product,
    "batchmatmul": _product,
    "quantbatchmatmul": _quantised_product,
    "flashattentionscore": _attention,
}
