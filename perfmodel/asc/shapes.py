"""The shape that a kernel may attach to a tensor, for library calls to read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from ..errors import Error
from ..isa.dtypes import DataType
from ..record.scalars import as_index

_MOST_DIMENSIONS = 8


class DataFormat(IntEnum):
    ND = 0
    NZ = 1
    NCHW = 2
    NC1HWC0 = 3
    NHWC = 4


class ShapeInfo:
    """A tensor's shape as it lies in memory, and as it was before any padding."""

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        original_shape: Sequence[int] | None = None,
        data_format: DataFormat = DataFormat.ND,
    ) -> None:
        self.dims = _sizes(() if shape is None else shape)
        self.original_dims = self.dims if original_shape is None else _sizes(original_shape)
        self.data_format = data_format

    def shape(self, dim: int) -> int:
        return _size(self.dims, dim)

    def original_shape(self, dim: int) -> int:
        return _size(self.original_dims, dim)


def _sizes(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > _MOST_DIMENSIONS:
        raise Error(
            f"a ShapeInfo holds {_MOST_DIMENSIONS} dimensions, not {len(shape)}. Merge some."
        )
    return tuple(map(as_index, shape))


def _size(sizes: tuple[int, ...], dim: int) -> int:
    if not 0 <= dim < len(sizes):
        raise Error(f"the shape {sizes} has no dimension {dim}. Give it one with set_shape_info.")
    return sizes[dim]


def get_shape_size(shape_info: ShapeInfo) -> int:
    """Return the number of elements."""
    return math.prod(shape_info.dims)


def array(dtype: DataType, length_or_values: Any, fill_value: Any = None) -> list[Any]:
    """Return a list for the scalar unit: of the given values, or of so many `fill_value`."""
    if isinstance(length_or_values, Sequence):
        return list(length_or_values)
    zero = 0.0 if dtype.is_float() else 0
    return [zero if fill_value is None else fill_value] * as_index(length_or_values)
