"""Between NumPy's views and the operator's size, stride and offset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from perfmodel import Error
from perfmodel.host import Array

from .view import span


def viewed(x: Array, size: Sequence[int], stride: Sequence[int], storage_offset: int) -> Array:
    """Return NumPy's view of an input, taken flat."""
    flat = np.ascontiguousarray(x).reshape(-1)
    if not all(size):
        return np.empty(size, x.dtype)
    steps = [
        step * x.itemsize if count > 1 else 0 for count, step in zip(size, stride, strict=True)
    ]
    return np.ndarray(size, x.dtype, flat.view(np.uint8), storage_offset * x.itemsize, steps)


def describe_view(arrays: list[Array], knobs: dict[str, Any]) -> tuple[list[Array], dict[str, Any]]:
    """Where size and stride are left out, read them off the input and pass its storage instead."""
    if "size" in knobs or "stride" in knobs or len(arrays) != 1:
        return arrays, knobs
    if "storage_offset" in knobs:
        raise Error(
            "a NumPy view has its own offset. Drop storage_offset, or give size and stride."
        )
    view = np.atleast_1d(arrays[0])
    if any(step % view.itemsize for step in view.strides):
        raise Error(
            f"the view's strides of {view.strides} B are not whole {view.itemsize}-byte elements. "
            "Copy it with np.ascontiguousarray."
        )
    stride = tuple(step // view.itemsize for step in view.strides)
    storage, offset = _storage(view, stride)
    return [storage], knobs | {"size": view.shape, "stride": stride, "storage_offset": offset}


def _storage(view: Array, stride: Sequence[int]) -> tuple[Array, int]:
    """Return the flat array that a view looks into, and where in it the view starts.

    The whole of it matters, since the vendor's choice depends on the size of the input.
    """
    owner, link = view, view.base
    while link is not None:
        owner = link if isinstance(link, np.ndarray) else owner
        link = getattr(link, "base", None)
    if not view.size:
        return np.empty(0, view.dtype), 0
    offset, ragged = divmod(view.ctypes.data - owner.ctypes.data, view.itemsize)
    in_memory_order = owner.transpose(np.argsort(owner.strides)[::-1])
    if in_memory_order.flags.c_contiguous and not ragged and owner.nbytes % view.itemsize == 0:
        return in_memory_order.reshape(-1).view(np.uint8).view(view.dtype), offset
    # The owner is foreign, such as a torch tensor: all that is known is what the view spans.
    length = span(view.shape, [max(step, 0) for step in stride]) + 1
    spanned = as_strided(view.view(f"V{view.itemsize}"), (length,), (view.itemsize,))
    return spanned.view(view.dtype), 0
