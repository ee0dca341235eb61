"""A view cut into boxes, and the loops that pass them through UB."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from perfmodel import asc
from perfmodel.host import ceil_div

from .view import View


class Tile(NamedTuple):
    source: int
    """Its first element in the input, from the view's first."""
    output: int
    extents: tuple[int, ...]
    """Its length along every axis of the view."""


@dataclass(frozen=True)
class Grid:
    """Boxes of `extents`, shorter at the far end of an axis that they do not divide."""

    view: View
    extents: tuple[int, ...]
    order: tuple[int, ...]
    """The axes along which tiles are numbered, fastest first. Any other has a single tile."""

    @classmethod
    def row_major(cls, view: View, extents: Sequence[int]) -> Grid:
        return cls(view, tuple(extents), tuple(reversed(range(view.rank))))

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The tiles along each axis."""
        return tuple(map(ceil_div, self.view.sizes, self.extents))

    @cached_property
    def largest(self) -> tuple[int, ...]:
        """The first tile's extents: a plan may ask for more than an axis has."""
        return tuple(map(min, self.view.sizes, self.extents))

    @property
    def total(self) -> int:
        return math.prod(self.counts)

    def tile(self, number: int) -> Tile:
        view, extents = self.view, list(self.largest)
        source = output = 0
        cut = [axis for axis in self.order if self.counts[axis] > 1]
        for axis in cut:
            # The slowest axis needs no remainder, which would hide that the loop is regular.
            number, index = (0, number) if axis == cut[-1] else divmod(number, self.counts[axis])
            start = index * extents[axis]
            source += start * view.strides[axis]
            output += start * view.output_strides[axis]
            short = view.sizes[axis] % extents[axis]
            if short and index == self.counts[axis] - 1:
                extents[axis] = short
        return Tile(source, output, tuple(extents))

    def dealt(self) -> range:
        """Return the numbers of this block's tiles when they are dealt round-robin."""
        return range(asc.get_block_idx(), self.total, asc.get_block_num())

    def tiles(self, numbers: range) -> Iterator[Tile]:
        """Loop over tiles."""
        for number in asc.range(numbers.start, numbers.stop, numbers.step):
            yield self.tile(number)


@dataclass(frozen=True)
class SharedInRuns:
    """A grid whose tiles go to the cores in equal runs, the last core taking what is left."""

    grid: Grid
    cores: int

    @property
    def view(self) -> View:
        return self.grid.view

    @property
    def share(self) -> int:
        """Tiles on each core but the last."""
        return ceil_div(self.grid.total, self.cores)

    @property
    def blocks(self) -> int:
        return ceil_div(self.grid.total, self.share)

    def own_numbers(self) -> range:
        """Return the numbers of this block's tiles."""
        first = asc.get_block_idx() * self.share
        return range(first, min(first + self.share, self.grid.total))


def last_piece(total: int, step: int) -> int:
    """Return the length of the last of the pieces that `step` cuts `total` into. It is never 0."""
    return (total - 1) % step + 1


class Mover(Protocol):
    """The two copies of a tile. Their GM tensor starts at its first element."""

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, extents: Sequence[int]) -> None: ...

    def store(
        self, dst: asc.GlobalTensor, src: asc.LocalTensor, extents: Sequence[int]
    ) -> None: ...


def relay(
    mover: Mover,
    source: asc.GlobalTensor,
    output: asc.GlobalTensor,
    tiles: Iterable[Tile],
    room: int,
    buffers: int = 2,
) -> None:
    """Pass tiles through alternating buffers of `room` elements, with no vector work."""
    dtype = source.dtype
    queue = asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT)
    asc.TPipe().init_buffer(queue, buffers, room * dtype.sizeof())
    for tile in tiles:
        buffer = queue.alloc_tensor(dtype)
        mover.load(buffer, source[tile.source :], tile.extents)
        queue.enque(buffer)
        buffer = queue.deque(dtype)
        mover.store(output[tile.output :], buffer, tile.extents)
        queue.free_tensor(buffer)


def relay_gathered(
    mover: Mover,
    source: asc.GlobalTensor,
    output: asc.GlobalTensor,
    tiles: Iterable[Tile],
    inward: asc.TQue,
    outward: asc.TQue,
    gather: Callable[[asc.LocalTensor, asc.LocalTensor, tuple[int, ...]], None],
) -> None:
    """Load each tile into one queue, `gather(dst, src, extents)` it into another, and store it."""
    dtype = source.dtype
    for tile in tiles:
        loaded = inward.alloc_tensor(dtype)
        mover.load(loaded, source[tile.source :], tile.extents)
        inward.enque(loaded)
        loaded, gathered = inward.deque(dtype), outward.alloc_tensor(dtype)
        gather(gathered, loaded, tile.extents)
        inward.free_tensor(loaded)
        outward.enque(gathered)
        gathered = outward.deque(dtype)
        mover.store(output[tile.output :], gathered, tile.extents)
        outward.free_tensor(gathered)
