"""A tensor's shape and type."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import whole_number
from .dtypes import DataType, as_dtype


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A tensor's shape and type, which is all that a host side sees of it."""

    shape: tuple[int, ...]
    dtype: DataType

    def __init__(self, shape: int | Sequence[int], dtype: Any) -> None:
        sizes = shape if isinstance(shape, Sequence) and not isinstance(shape, str) else [shape]
        checked = tuple(whole_number("each size of a shape", size, 0) for size in sizes)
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
