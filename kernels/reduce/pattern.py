"""Checking a list of axes, and fusing a shape into alternating kept and reduced axes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfmodel import Error
from perfmodel.host import round_up

Axes = Sequence[int] | int | None
"""The axes to reduce: None for all of them, and an empty list for none."""

KEPT, REDUCED = 0, 1
"""The label of a fused axis, which is the parity of its position. The vendor writes A and R."""

_MOST_AXES = 8
_PADDED_RANKS = {5: 9, 6: 8, 7: 9}
_PATTERN_IDS = {1: 100, 2: 11, 3: 20, 4: 31, 8: 71, 9: 80}


def checked_axes(shape: Sequence[int], axes: Axes) -> tuple[int, ...]:
    """Return the reduced axes, counted from the front and in order. A scalar has one axis."""
    rank = max(len(shape), 1)
    if rank > _MOST_AXES:
        raise Error(f"a reduction takes up to {_MOST_AXES} axes, not {rank}. Merge some first.")
    if axes is None:
        return tuple(range(len(shape)))
    listed = axes.tolist() if isinstance(axes, np.ndarray) else axes
    spellings: dict[int, int] = {}
    for axis in listed if isinstance(listed, list | tuple | range) else [listed]:
        if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
            raise Error(f"axes must be whole numbers such as (0, -1), but {axis!r} is not one.")
        if not -rank <= axis < rank:
            raise Error(
                f"axis {axis} is out of range for shape {tuple(shape)}. Use {-rank} to {rank - 1}."
            )
        position = int(axis) % rank
        if position in spellings:
            raise Error(
                f"axis {position} is repeated, as {spellings[position]} and {axis}. List it once."
            )
        spellings[position] = int(axis)
    return tuple(sorted(spellings)) if shape else ()


def output_shape(shape: Sequence[int], axes: Sequence[int], keepdims: bool) -> tuple[int, ...]:
    """Return what is left of a shape. `axes` are checked ones."""
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@dataclass(frozen=True)
class Pattern:
    """Sizes that alternate between kept and reduced, beginning with a kept one."""

    sizes: tuple[int, ...]

    @classmethod
    def fuse(cls, shape: Sequence[int], axes: Sequence[int]) -> Pattern:
        """Drop axes of size 1 and merge neighbours of one label. `axes` are checked ones."""
        labelled = [(axis in axes, size) for axis, size in enumerate(shape) if size != 1]
        runs = itertools.groupby([(False, 1), *labelled], key=lambda each: each[0])
        sizes = tuple(math.prod(size for _, size in run) for _, run in runs)
        rank = _PADDED_RANKS.get(len(sizes), len(sizes))
        return cls((1,) * (rank - len(sizes)) + sizes)

    @property
    def vendor_id(self) -> int:
        return _PATTERN_IDS[len(self.sizes)]

    @property
    def last(self) -> int:
        """The position of the last axis."""
        return len(self.sizes) - 1

    @property
    def reduces(self) -> bool:
        """Whether there is a reduced axis at all."""
        return len(self.sizes) > 1

    @property
    def ends_reduced(self) -> bool:
        return self.last % 2 == REDUCED

    @property
    def output_size(self) -> int:
        return math.prod(self.sizes[KEPT::2])

    @property
    def reduced_size(self) -> int:
        """How many elements fold into each output."""
        return math.prod(self.sizes[REDUCED::2])

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.sizes[axis + 1 :]) for axis in range(len(self.sizes)))

    @property
    def output_strides(self) -> tuple[int, ...]:
        return tuple(
            math.prod(self.sizes[axis + 2 - axis % 2 :: 2]) for axis in range(len(self.sizes))
        )

    def padded(self, block: int) -> Pattern:
        """Return the pattern with its last axis rounded up to a multiple of `block`."""
        *outer, last = self.sizes
        return Pattern((*outer, round_up(last, block)))

    def outside(self, axis: int) -> int:
        """Return the product of the earlier axes that have this one's label."""
        return math.prod(self.sizes[axis % 2 : axis : 2])

    def inside(self, axis: int) -> int:
        """Return the product of the later axes that have this one's label."""
        return math.prod(self.sizes[axis + 2 :: 2])
