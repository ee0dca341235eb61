"""A typical call of every built-in operator, for the library's roofline and for its tests."""

from __future__ import annotations

from typing import Any

from perfmodel.operators.lookup import library


def library_cases(rows: int, columns: int) -> dict[str, dict[str, Any]]:
    """Return the arguments of `perfmodel.run` for each operator, on a matrix of about this size."""
    matrix, row, tokens = (rows, columns), (columns,), rows // 8
    shapes: dict[str, list[tuple[int, ...]]] = {
        "add_rms_norm": [matrix, matrix, row],
        "attention": [(1, max(rows // 512, 1), columns // 4, 128)],
        "gather_rows": [matrix, (rows // 2,)],
        "layer_norm": [matrix, row, row],
        "matmul": [matrix, (columns, rows)],
        "moe_gating": [(rows, 256)],
        "quant_matmul": [matrix, (columns, rows), (rows,)],
        "quantize": [matrix, row],
        "rms_norm": [matrix, row],
        "rms_norm_grad": [matrix, matrix, (rows, 1), row],
        "rotary": [(rows, columns // 128, 128), (rows, 1, 128), (rows, 1, 128)],
        "scatter_rows": [matrix, (rows // 2,), (rows // 2, columns)],
        "sort": [(tokens, columns)],
        "swiglu_grad": [(rows, columns // 2), matrix],
        "top_k": [(tokens, columns)],
    }
    knobs: dict[str, dict[str, Any]] = {
        "as_strided": {"size": (columns, rows), "stride": (1, columns)},
        "broadcast_to": {"size": (2, *matrix)},
        "expr": {"expr": "x / (1 + exp(-1.702 * x))"},
        "pad": {"after": (0, 128)},
        "slice": {"offsets": (0, 0), "size": (rows, columns // 2)},
    }
    names = sorted(name for name in library() if not name.startswith("_"))
    return {name: {"shapes": shapes.get(name, [matrix])} | knobs.get(name, {}) for name in names}
