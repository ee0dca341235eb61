"""A tensor's shape and type."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import Error, whole_number
from .dtypes import DataType, as_dtype

_MOST_ELEMENTS = 1 << 56
"""So that the bytes of a few tensors of any type can be counted in 64 bits."""


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A tensor's shape and type, which is all that a host side sees of it."""

    shape: tuple[int, ...]
    dtype: DataType

    def __init__(self, shape: int | Sequence[int], dtype: Any) -> None:
        sizes = shape if isinstance(shape, Sequence) and not isinstance(shape, str) else [shape]
        checked = tuple(whole_number("each size of a shape", size, 0) for size in sizes)
        if math.prod(size or 1 for size in checked) > _MOST_ELEMENTS:
            raise Error(
                f"the shape {checked} has more elements than the limit of 2**56. Check its sizes."
            )
        object.__setattr__(self, "shape", checked)
        object.__setattr__(self, "dtype", as_dtype(dtype))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"
