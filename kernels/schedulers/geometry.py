"""The axes of a broadcast: fusing them, and cutting them into tiles."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from perfmodel import Error
from perfmodel.host import ceil_div

from ..common.buffers import dense_strides
from .shapes import Shape

_MOST_AXES = 8

Strides = tuple[int, ...]


def fuse_axes(inputs: Mapping[int, Shape], output: Shape) -> tuple[Shape, dict[int, Strides]]:
    """Return the fused shape, and each input's strides in it: 0 where the input repeats."""
    aligned = [(1,) * (len(output) - len(shape)) + shape for shape in inputs.values()]
    sizes: list[int] = []
    patterns: list[list[bool]] = []
    for axis, size in enumerate(output):
        pattern = [shape[axis] == 1 for shape in aligned]
        if patterns and pattern == patterns[-1]:
            sizes[-1] *= size
        elif size > 1:
            sizes.append(size)
            patterns.append(pattern)
    if len(sizes) > _MOST_AXES:
        raise Error(
            f"this broadcast has {len(sizes)} axes that cannot be fused, and the limit is "
            f"{_MOST_AXES}. Expand an input along some of them first."
        )
    strides = {}
    for position, repeats in zip(inputs, zip(*patterns, strict=True), strict=True):
        own = dense_strides([1 if x else size for x, size in zip(repeats, sizes, strict=True)])
        strides[position] = tuple(
            0 if x else stride for x, stride in zip(repeats, own, strict=True)
        )
    return tuple(sizes), strides


@dataclass(frozen=True)
class Cut:
    """A tile takes `former` steps of axis `axis`, and all later axes whole."""

    shape: Shape
    axis: int
    former: int
    pitch: int
    """The elements from one row to the next in UB, where a tile has several rows."""

    @classmethod
    def of(cls, shape: Shape, pitch: int, most: int) -> Cut:
        """Return the cut whose tiles come closest to `most` elements of UB."""
        padded = (*shape[:-1], pitch)
        too_long = [axis for axis in range(len(shape)) if math.prod(padded[axis:]) > most]
        axis = max(too_long, default=0)
        return cls(shape, axis, min(most // math.prod(padded[axis + 1 :]), shape[axis]), pitch)

    @functools.cached_property
    def inner(self) -> Shape:
        """The sizes in UB of the axes after the cut."""
        return (*self.shape[:-1], self.pitch)[self.axis + 1 :]

    @functools.cached_property
    def step_lanes(self) -> int:
        """The elements of UB for one step along the cut axis."""
        return math.prod(self.inner)

    @functools.cached_property
    def parts(self) -> int:
        """The tiles along the cut axis."""
        return ceil_div(self.shape[self.axis], self.former)

    @property
    def tail(self) -> int:
        """The steps in the last of those tiles."""
        return self.shape[self.axis] - (self.parts - 1) * self.former

    @property
    def tiles(self) -> int:
        return math.prod(self.shape[: self.axis]) * self.parts

    def locate(self, sweep: int) -> list[int]:
        """Return the indexes, on the axes before the cut, of a sweep: a pass along the cut axis."""
        if not self.axis:
            return []
        indexes: list[int] = []
        for size in self.shape[1 : self.axis][::-1]:
            sweep, index = divmod(sweep, size)
            indexes.insert(0, index)
        return [sweep, *indexes]

    def lifetime(self, strides: Strides) -> int:
        """Return for how many consecutive sweeps an input is the same in every tile."""
        if strides[self.axis]:
            return 0
        varying = [axis for axis in range(self.axis) if strides[axis]]
        return math.prod(self.shape[max(varying, default=-1) + 1 : self.axis])
