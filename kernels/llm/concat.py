"""Joining tensors along an axis.

It copies rows through UB and computes nothing, as the vendor's pure-copy kernel does
(hicann/ops-math, conversion/concat/op_kernel/arch35/one_axis_concat_pure_copy.h).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, operator
from perfmodel.host import Array, whole_number

from . import boxes, checks
from .tiling import RANGES


def _reference(*arrays: Array, axis: int) -> Array:
    return np.concatenate(arrays, axis)


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    return [f"x{each}" for each in range(whole_number("count", knobs.get("count", 2)))]


@operator(
    reference=_reference,
    ranges=RANGES,
    tolerance=0,
    inputs=_input_names,
    adapt=lambda arrays, knobs: (arrays, {"count": len(arrays)} | knobs),
)
def concat(
    target: Target,
    *inputs: TensorSpec,
    count: int = 2,
    axis: int = 0,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """Join `count` tensors along an axis."""
    first = inputs[0]
    axis = checks.checked_axis(axis, first)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    parts, length = [], 0
    for position, spec in enumerate(inputs):
        size = spec.shape[axis : axis + 1]
        if not size or spec != TensorSpec((*before, *size, *after), first.dtype):
            raise Error(
                f"x{position} is {spec} and x0 is {first}. They may differ only along axis {axis}."
            )
        corner = [length if each == axis else 0 for each in range(len(spec.shape))]
        parts.append(boxes.Box(position, corner, spec.shape))
        length += size[0]
    output = TensorSpec((*before, length, *after), first.dtype)
    return boxes.launch(target, output, parts, tile, buffer_num)
