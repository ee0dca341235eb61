"""Tensors in GM, scratch space in UB, and the strides of a dense array."""

from __future__ import annotations

import math
from collections.abc import Sequence

from perfmodel import asc


def global_tensor(
    address: asc.GlobalAddress, dtype: asc.DataType | None = None
) -> asc.GlobalTensor:
    """Return the tensor at an address, read as `dtype` if that is given."""
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address.reinterpret_cast(dtype or address.dtype))
    return tensor


def scratch(pipe: asc.TPipe, name: str, dtype: asc.DataType, size: int) -> asc.LocalTensor:
    """Set aside `size` elements of UB."""
    buffer = asc.TBuf(name=name)
    pipe.init_buffer(buffer, size * dtype.itemsize)
    return buffer.get(dtype)


def dense_strides(sizes: Sequence[int]) -> tuple[int, ...]:
    """Return the strides of a row-major array."""
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))
