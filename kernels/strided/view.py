"""A strided view of a flat input: checked, and with its axes merged."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from perfmodel import Error, TensorSpec
from perfmodel.host import BLOCK_BYTES, ceil_div, round_up

from ..common.buffers import dense_strides

_MOST_AXES = 8
_WIDEST_ELEMENT = 8


@dataclass(frozen=True)
class View:
    """Output element `index` is input element ``offset + sum(index * strides)``."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    itemsize: int
    input_elements: int

    @classmethod
    def of(
        cls, source: TensorSpec, sizes: Sequence[int], strides: Sequence[int], offset: int
    ) -> View:
        """Merge and check in the vendor's order, which lets an empty view off most checks."""
        if len(sizes) != len(strides) or not sizes:
            raise Error(
                f"size has {len(sizes)} entries and stride has {len(strides)}. "
                "Give both one entry for each axis, and at least one."
            )
        if min(sizes) < 0:
            raise Error(f"size {list(sizes)} has a negative entry. Give each axis its length.")
        view = cls(*_merged(sizes, strides), offset, source.dtype.itemsize, source.size)
        if view.rank > _MOST_AXES:
            raise Error(
                f"the view has {view.rank} axes after merging, and the limit is {_MOST_AXES}. "
                "Move it in two steps."
            )
        if not view.elements:
            return view
        if min(view.strides) < 0:
            raise Error(
                f"stride {list(strides)} has a negative entry, and copies only walk forwards. "
                "Reverse that axis separately."
            )
        if offset + view.span >= source.size:
            index, position = _first_outside(sizes, strides, offset, source.size)
            raise Error(
                f"the view leaves its input: index {index} is the first to do so, reading element "
                f"{position} of {source.size}. Reduce the size, the stride or storage_offset."
            )
        if view.itemsize > _WIDEST_ELEMENT:
            raise Error(
                f"{source.dtype} is wider than the {_WIDEST_ELEMENT} bytes that copies take. "
                "View it as int64, with a last axis of 2."
            )
        return view

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def last(self) -> int:
        """The number of the last axis."""
        return self.rank - 1

    @property
    def elements(self) -> int:
        return math.prod(self.sizes)

    @property
    def nbytes(self) -> int:
        return self.elements * self.itemsize

    @property
    def span(self) -> int:
        """How far the last element lies from the first, in the input."""
        return span(self.sizes, self.strides)

    @property
    def block(self) -> int:
        """Elements in one block of UB."""
        return BLOCK_BYTES // self.itemsize

    @cached_property
    def output_strides(self) -> tuple[int, ...]:
        return dense_strides(self.sizes)


def padded_strides(extents: Sequence[int], block: int) -> tuple[int, ...]:
    """Return the strides of a box in UB whose rows each start on a block."""
    return dense_strides([*extents[:-1], round_up(extents[-1], block)])


def padded_elements(extents: Sequence[int], block: int) -> int:
    """Return the room that such a box takes."""
    return math.prod(extents[:-1]) * round_up(extents[-1], block)


def span(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """Return the distance from the first element of a box to its last."""
    return sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def _merged(
    sizes: Sequence[int], strides: Sequence[int]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Drop axes of size 1 and join seamless neighbours, unless every stride is 0."""
    if not any(strides):
        return tuple(sizes), tuple(strides)
    axes: list[tuple[int, int]] = []
    for size, stride in zip(sizes, strides, strict=True):
        if size == 1:
            continue
        if axes and axes[-1][1] == size * stride:
            axes[-1] = axes[-1][0] * size, stride
        else:
            axes.append((size, stride))
    merged_sizes, merged_strides = zip(*(axes or [(1, strides[0])]), strict=True)
    return merged_sizes, merged_strides


def _first_outside(
    sizes: Sequence[int], strides: Sequence[int], position: int, limit: int
) -> tuple[list[int], int]:
    """Return the first index, in output order, that reads at or past `limit`, and where."""
    index = []
    for axis, stride in enumerate(strides):
        shortfall = limit - position - span(sizes[axis + 1 :], strides[axis + 1 :])
        index.append(ceil_div(shortfall, stride) if shortfall > 0 else 0)
        position += index[-1] * stride
    return index, position
