"""Softmax over any axis, by the kernel for rows or by that for columns."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, operator
from perfmodel.host import Array, whole_number

from ..reduce import rowwise
from ..reduce.bounds import TOLERANCE
from ..reduce.row_tiling import RANGES
from . import checks, column_softmax, short_softmax


def _reference(x: Array, axis: int) -> Array:
    rows = np.atleast_1d(x).swapaxes(axis, -1)
    return rowwise.softmax_reference(rows).swapaxes(axis, -1).reshape(x.shape)


def _magnitude(x: Array, axis: int, tile: int | None) -> Array:
    rows = np.atleast_1d(x).swapaxes(axis, -1)
    return rowwise.softmax_magnitude(rows, tile).swapaxes(axis, -1).reshape(x.shape)


def _over_rows(
    target: Target, x: TensorSpec, tile: int | None, buffer_num: int, fuse: bool | None
) -> Launch:
    """Very short rows are transposed, unless a knob asks for the usual kernel."""
    is_open, buffer_num = tile is None and fuse is None, whole_number("buffer_num", buffer_num)
    short = short_softmax.launch(target, x, buffer_num) if is_open else None
    return short or rowwise.launch_softmax(target, x, tile, buffer_num, fuse)


@operator(reference=_reference, tolerance=TOLERANCE, magnitude=_magnitude, ranges=RANGES)
def softmax(
    target: Target,
    x: TensorSpec,
    *,
    axis: int = -1,
    tile: int | None = None,
    buffer_num: int = 2,
    fuse: bool | None = None,
) -> Launch:
    """exp(x) / sum(exp(x)) over an axis, by default the last."""
    shape = x.shape or (1,)
    axis = checks.checked_axis(axis, TensorSpec(shape, x.dtype))
    if axis == len(shape) - 1:
        return _over_rows(target, x, tile, buffer_num, fuse)
    if not x.size or math.prod(shape[axis + 1 :]) == 1:
        as_rows = TensorSpec((*shape[:axis], math.prod(shape[axis:])), x.dtype)
        return replace(_over_rows(target, as_rows, tile, buffer_num, fuse), outputs=[x])
    if fuse is not None:
        raise Error("fuse is a knob of softmax over the last axis. Leave it out.")
    return column_softmax.launch(target, x, axis, tile, buffer_num)
