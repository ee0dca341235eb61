"""Padding with a constant. The sequence is ours: the vendor publishes none for the 910B."""

from __future__ import annotations

import numbers
from collections.abc import Sequence

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, operator
from perfmodel.host import Array, whole_number

from . import boxes
from .tiling import RANGES

_PATTERN_BYTES = 8


def _reference(
    x: Array, before: Sequence[int] | int, after: Sequence[int] | int, value: float
) -> Array:
    widths = np.stack([np.broadcast_to(each, x.ndim) for each in (before, after)], axis=1)
    return np.pad(x, widths, constant_values=np.asarray(value).astype(x.dtype))


def _widths(name: str, given: Sequence[int] | int, x: TensorSpec) -> list[int]:
    listed = list(given) if isinstance(given, Sequence) else [given] * len(x.shape)
    if len(listed) != len(x.shape) or not listed:
        raise Error(f"{name} is {given!r}. Give one number, or one for each axis of x, {x}.")
    return [whole_number(name, each, 0) for each in listed]


def _pattern(value: float, x: TensorSpec) -> bytes:
    if x.dtype.itemsize > _PATTERN_BYTES or not isinstance(value, numbers.Real):
        raise Error(
            f"value must be a number, and x of a type of up to 8 bytes; not {value!r} and {x}."
        )
    with np.errstate(all="ignore"):
        stored = np.asarray(value).astype(x.dtype.numpy)
    if stored.dtype.kind in "iub" and stored != value:
        raise Error(f"value is {value}, which is no {x.dtype}. Choose another, or cast x.")
    return stored.tobytes() * (_PATTERN_BYTES // x.dtype.itemsize)


@operator(reference=_reference, ranges=RANGES, tolerance=0)
def pad(
    target: Target,
    x: TensorSpec,
    *,
    before: Sequence[int] | int = 0,
    after: Sequence[int] | int = 0,
    value: float = 0,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """Put so many elements of `value` before and after each axis."""
    leading, trailing = _widths("before", before, x), _widths("after", after, x)
    shape = tuple(map(sum, zip(leading, x.shape, trailing, strict=True)))
    parts = [boxes.Box(0, leading, x.shape)]
    # An axis's two margins lie within x along the axes before it, and span those after it.
    for axis, size in enumerate(x.shape):
        for start, width in (0, leading[axis]), (leading[axis] + size, trailing[axis]):
            corner = (*leading[:axis], start, *[0] * (len(shape) - axis - 1))
            parts.append(boxes.Box(None, corner, (*x.shape[:axis], width, *shape[axis + 1 :])))
    output = TensorSpec(shape, x.dtype)
    return boxes.launch(target, output, parts, tile, buffer_num, _pattern(value, x))
