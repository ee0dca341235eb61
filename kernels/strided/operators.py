"""AsStrided, and the transposes and slices that are special cases of it."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, ceil_div, whole_number

from ..common.buffers import dense_strides
from .arrays import describe_view, viewed
from .choose import Kind, launch, strategies
from .view import View


def _ranges(kind: Kind) -> dict[str, Sequence[str]]:
    return {"strategy": strategies(kind)}


def _as_strided_reference(
    x: Array, size: Sequence[int], stride: Sequence[int], storage_offset: int
) -> Array:
    return viewed(x, _integers("size", size), _integers("stride", stride), storage_offset)


@operator(
    reference=_as_strided_reference, ranges=_ranges("as_strided"), tolerance=0, adapt=describe_view
)
def as_strided(
    target: Target,
    x: TensorSpec,
    *,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int = 0,
    strategy: str = "auto",
) -> Launch:
    """Copy a strided view of the flat input into a dense tensor."""
    sizes = _integers("size", size)
    offset = whole_number("storage_offset", storage_offset, 0)
    view = View.of(x, sizes, _integers("stride", stride), offset)
    if view.elements and x.dtype is asc.float64:
        raise Error("the vendor's AsStrided does not take float64. View the array as int64.")
    return launch(target, view, TensorSpec(sizes, x.dtype), strategy)


def _transpose_reference(x: Array, perm: Sequence[int] | None) -> Array:
    return x.transpose(perm)


@operator(reference=_transpose_reference, ranges=_ranges("transpose"), tolerance=0)
def transpose(
    target: Target, x: TensorSpec, *, perm: Sequence[int] | None = None, strategy: str = "auto"
) -> Launch:
    """Permute the axes; by default, reverse them."""
    rank = len(x.shape)
    given = range(rank)[::-1] if perm is None else _integers("perm", perm)
    axes = [axis + rank if axis < 0 else axis for axis in given]
    if sorted(axes) != list(range(rank)):
        raise Error(f"perm {list(given)} must name each of the {rank} axes of {x} once.")
    dense = dense_strides(x.shape)
    sizes, strides = [x.shape[axis] for axis in axes], [dense[axis] for axis in axes]
    return _move(target, x, sizes, strides, 0, strategy, "transpose")


def _slice_reference(
    x: Array, offsets: Sequence[int], size: Sequence[int], step: Sequence[int] | None
) -> Array:
    firsts, counts = np.atleast_1d(offsets), np.atleast_1d(size)
    paces = np.ones_like(firsts) if step is None else np.atleast_1d(step)
    rest = np.asarray(x[tuple(slice(a, None, b) for a, b in zip(firsts, paces, strict=True))])
    return np.asarray(rest[tuple(slice(None if count == -1 else count) for count in counts)])


@operator(name="slice", reference=_slice_reference, ranges=_ranges("slice"), tolerance=0)
def slice_(
    target: Target,
    x: TensorSpec,
    *,
    offsets: Sequence[int],
    size: Sequence[int],
    step: Sequence[int] | None = None,
    strategy: str = "auto",
) -> Launch:
    """Take `size` elements, `step` apart, from `offsets` on each axis; a size of -1 takes all."""
    sizes, strides, offset = [], [], 0
    axes = _slice_axes(x.shape, offsets, size, step)
    for (first, count, pace), stride in zip(axes, dense_strides(x.shape), strict=True):
        sizes.append(count)
        strides.append(pace * stride)
        offset += first * stride
    return _move(target, x, sizes, strides, offset, strategy, "slice")


def _slice_axes(
    shape: Sequence[int], offsets: Sequence[int], size: Sequence[int], step: Sequence[int] | None
) -> list[tuple[int, int, int]]:
    """Return each axis's first index, count and step."""
    knobs = {"offsets": offsets, "size": size, "step": [1] * len(shape) if step is None else step}
    columns = [_integers(name, values) for name, values in knobs.items()]
    for name, column in zip(knobs, columns, strict=True):
        if len(column) != len(shape):
            raise Error(
                f"{name} has {len(column)} entries. Give one for each of {len(shape)} axes."
            )
    axes = []
    for axis, (length, first, count, pace) in enumerate(zip(shape, *columns, strict=True)):
        if pace < 1:
            raise Error(
                f"step is {pace} on axis {axis}, but copies only walk forwards. Use 1 or more."
            )
        if not 0 <= first <= length:
            raise Error(f"the offset on axis {axis} is {first}. Keep it from 0 to {length}.")
        most = ceil_div(length - first, pace)
        if not -1 <= count <= most:
            raise Error(
                f"size is {count} on axis {axis}, where {most} of {length} elements lie from "
                f"{first} on in steps of {pace}. Ask for at most that many, or -1 for all."
            )
        axes.append((first, most if count == -1 else count, pace))
    return axes


def _move(
    target: Target,
    x: TensorSpec,
    sizes: Sequence[int],
    strides: Sequence[int],
    offset: int,
    strategy: str,
    kind: Kind,
) -> Launch:
    view = View.of(x, sizes or [1], strides or [1], offset)  # a view has at least one axis
    return launch(target, view, TensorSpec(sizes, x.dtype), strategy, kind)


def _integers(name: str, values: Sequence[int] | int) -> tuple[int, ...]:
    """Return a knob as Python integers, which never overflow. One number is one axis."""
    try:
        return tuple(map(index, values)) if hasattr(values, "__iter__") else (index(values),)
    except TypeError:
        raise Error(f"{name} must be whole numbers, not {values!r}.") from None
