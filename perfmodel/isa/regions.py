"""Memories, the buffers in them, and the exact bytes that an instruction touches."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..hardware.kinds import GM
from .dtypes import Array, DataType

BLOCK_BYTES = 32
"""The unit of UB addressing."""
REPEAT_BYTES = 256
"""What the vector unit takes at once: a repeat on the 910B, a register on the 950."""
BLOCKS_PER_REPEAT = REPEAT_BYTES // BLOCK_BYTES
"""Also the repeat stride at which each repeat starts where the last one ended."""

MOST_BURSTS = 4095
"""The bursts of one copy."""
MOST_REPEATS = 255
"""The repeats of one vector instruction."""

Axes = tuple[tuple[int, int], ...]
"""Nested loops, outermost first, each a count and a stride in bytes."""


@dataclass(eq=False, slots=True)
class Allocation:
    """A place in GM. L2 knows bytes by their place, which may outlive a launch."""

    size: int


class Memory:
    """A local space of one core, or an allocation in GM as one launch sees it."""

    __slots__ = ("allocation", "data", "is_global", "is_read_only", "size", "space", "views")

    def __init__(
        self, space: str, size: int, data: Array | None = None, allocation: Allocation | None = None
    ) -> None:
        self.space = space
        self.is_global = space == GM
        self.size = size
        self.data = data
        """Its bytes, or None when values are not computed."""
        self.is_read_only = data is not None and not data.flags.writeable
        self.views: dict[object, Array] = {}
        """Locally: the lanes of the regions used so far, by their forms, as views of `data`."""
        self.allocation = allocation or Allocation(size)


@dataclass(eq=False, slots=True)
class Buffer:
    """A named stretch of a memory: a kernel argument, or a buffer in a local space."""

    name: str
    memory: Memory
    start: int
    end: int
    role: str = ""
    """In GM: ``input``, ``output`` or ``workspace``, where an operator has declared it.

    Locally: ``scratch``, if a library call has borrowed it.
    """
    blank: bool = False
    """In GM: whether it is known to hold nothing when the kernel starts."""
    bypasses_l2: bool = False
    """In GM: whether accesses stay out of L2, unless the kernel says otherwise."""
    lease: int = 0
    """Locally: how often a queue has taken this buffer back. Older tensors are stale."""
    position: str = ""
    """Locally: the name of the position that it was made for."""
    tag: int = 0
    """Locally: what `set_user_tag` has attached to it."""
    addressed_as: DataType | None = None
    """Locally: the type of the last tensor in it whose address the kernel took."""
    regions: dict[object, Region] = field(default_factory=dict, repr=False)
    """Locally: the regions used in it so far, which every tile needs again."""
    label: str = field(init=False, repr=False)
    """The same for the corresponding buffers of different blocks."""

    def __post_init__(self) -> None:
        self.label = f"{self.memory.space} {self.start} {self.name}"

    def describe(self) -> str:
        return f"{self.memory.space} buffer {self.name}"

    def relative(self, low: int, high: int) -> tuple[int, int]:
        """Return a range of the memory's bytes counted from the buffer's start, as reports do."""
        return low - self.start, high - self.start


class Region:
    """Equal runs of `run` contiguous bytes, in the order that an instruction takes them.

    The runs start at `address` plus the offsets that `axes` generates or, for irregular
    footprints of one element a run, that `scatter` lists. All lie in ``low <= byte < high``.
    """

    __slots__ = (
        "address",
        "axes",
        "buffer",
        "dtype",
        "form",
        "high",
        "lanes",
        "low",
        "nbytes",
        "run",
        "scatter",
    )

    def __init__(
        self,
        buffer: Buffer,
        dtype: DataType,
        address: int,
        run: int,
        axes: Axes = (),
        scatter: Array | None = None,
    ) -> None:
        self.buffer = buffer
        self.dtype = dtype
        self.address = self.low = address
        self.run = self.nbytes = run
        self.high = address + run
        self.axes = axes
        self.scatter = scatter
        self.form: object = None
        """For a local region, once recorded: what stands for it in the key of a row."""
        self.lanes: Any = None
        """In a comparison mask with a run for each repeat: an index of the bits in use, unless
        all are. Reading skips the others, and writing clears them."""
        if axes:
            for count, stride in axes:
                self.nbytes *= count
                if stride < 0:
                    self.low += (count - 1) * stride
                else:
                    self.high += (count - 1) * stride
        if scatter is not None:
            self.nbytes *= scatter.size
            self.low += int(scatter.min())
            self.high += int(scatter.max())

    @classmethod
    def strided(cls, buffer: Buffer, dtype: DataType, address: int, axes: Axes) -> Region:
        """Build the region of an N-dimensional view, with the longest runs that keep its order."""
        return cls(buffer, dtype, address, *_merge(dtype.itemsize, axes))

    @property
    def is_contiguous(self) -> bool:
        return not self.axes and self.scatter is None

    def starts(self) -> Array:
        """Return the address of every run, in order."""
        if self.scatter is not None:
            return self.scatter.reshape(-1).astype(np.int64) + self.address
        starts = np.array([self.address], np.int64)
        for count, stride in self.axes:
            starts = (starts[:, None] + np.arange(count, dtype=np.int64) * stride).reshape(-1)
        return starts

    def compact(self) -> Region:
        """Return the same set of bytes in address order, without repeats along an axis."""
        if not self.axes:
            return self
        axes = [(count, abs(stride)) for count, stride in self.axes if stride]
        axes.sort(key=lambda axis: -axis[1])
        run = self.run
        while axes and axes[-1][1] <= run:
            count, stride = axes.pop()
            run += (count - 1) * stride
        return Region(self.buffer, self.dtype, self.low, *_merge(run, axes))

    def shifted(self, distance: int) -> Region:
        """Return the same pattern, `distance` bytes further on."""
        address = self.address + distance
        return Region(self.buffer, self.dtype, address, self.run, self.axes, self.scatter)

    def slice(self, index: int) -> Region:
        """Return one step of the outermost loop."""
        if self.scatter is not None:
            return Region(self.buffer, self.dtype, self.address, self.run, (), self.scatter[index])
        address = self.address + index * self.axes[0][1]
        step = Region(self.buffer, self.dtype, address, self.run, self.axes[1:])
        step.lanes = self.lanes
        return step

    def overlap(self, other: Region) -> tuple[int, int] | None:
        """Return the first range of bytes in both regions, or None if they share none."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        if low >= high or self.buffer.memory is not other.buffer.memory:
            return None
        mine, theirs = self.compact(), other.compact()
        if mine.is_contiguous and theirs.is_contiguous:
            return low, high
        if len(mine.axes) == len(theirs.axes) == 1 and mine.axes[0][1] == theirs.axes[0][1]:
            pitch = mine.axes[0][1]
            if mine.run <= (theirs.low - mine.low) % pitch <= pitch - theirs.run:
                return None  # columns side by side
        starts, others = np.sort(mine.starts()), np.sort(theirs.starts())
        # For each of my runs, the first of theirs that ends after mine starts.
        nearest = np.searchsorted(others, starts - theirs.run, side="right")
        inside = nearest < len(others)
        starts, others = starts[inside], others[nearest[inside]]
        hits = np.flatnonzero(others < starts + mine.run)
        if not hits.size:
            return None
        first, second = int(starts[hits[0]]), int(others[hits[0]])
        return max(first, second), min(first + mine.run, second + theirs.run)

    @property
    def run_count(self) -> int:
        if self.scatter is not None:
            return self.scatter.size
        return math.prod(count for count, _ in self.axes)


def _merge(run: int, axes: Iterable[tuple[int, int]]) -> tuple[int, Axes]:
    """Drop loops of one step, and join each loop to the one inside it where they are seamless."""
    merged: list[tuple[int, int]] = []
    for count, stride in reversed(list(axes)):
        if count == 1:
            continue
        if not merged and stride == run:
            run *= count
        elif merged and stride == merged[-1][0] * merged[-1][1]:
            merged[-1] = (merged[-1][0] * count, merged[-1][1])
        else:
            merged.append((count, stride))
    return run, tuple(reversed(merged))
