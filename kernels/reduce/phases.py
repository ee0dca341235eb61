"""The passes over GM that carry out a tiling, and the UB that each takes."""

from __future__ import annotations

from dataclasses import dataclass

from perfmodel import asc
from perfmodel.host import REPEAT_BYTES, Chip, ceil_div, round_up

from ..common.powers import floor_power_of_two
from .combiners import COMBINERS, Combiner
from .cutting import UNCUT, Cut
from .fold import Transposer
from .parts import Part, Split
from .pattern import Pattern
from .tiles import Tiles
from .tiling import Tiling

MOST_LEVELS = 6
"""Of a tree over tiles. Beyond that a core keeps a running total of smaller trees."""


def leaf_count(tiles: int) -> int:
    """Return the leaves of the tree over so many tiles. Each is one tile, or two combined."""
    return floor_power_of_two(tiles - 1)


@dataclass(frozen=True)
class Phase:
    """Tiles go through `before`, are reduced, and go through `after`."""

    tiles: Tiles
    kept_per_core: int
    reduced_per_core: int
    before: Part
    kind: str
    after: Part
    tile_size: int
    """The elements of a buffer that holds a tile."""
    least_result_size: int
    chip: Chip

    @property
    def combiner(self) -> Combiner:
        return COMBINERS[self.kind]

    @property
    def dtype(self) -> asc.DataType:
        """The type in which elements are combined."""
        return self.before.output

    @property
    def group(self) -> int:
        return ceil_div(self.tiles.reduced.tiles, self.reduced_per_core)

    @property
    def partial_size(self) -> int:
        """The elements that the largest tile reduces to, in whole blocks."""
        return round_up(self.tiles.result_count(self.tiles.largest), self.tiles.block)

    @property
    def result_size(self) -> int:
        return round_up(
            max(self.least_result_size, self.partial_size), self.after.stage.graph.granule
        )

    @property
    def levels(self) -> int:
        """How many partial results can be waiting for their neighbour."""
        return min(leaf_count(self.reduced_per_core).bit_length() - 1, MOST_LEVELS)

    @property
    def transposes(self) -> bool:
        ends_reduced = self.tiles.pattern.ends_reduced
        return ends_reduced and not self.combiner.crosses_lanes(self.chip, self.dtype)

    @property
    def output_buffers(self) -> int:
        return 2 if self.after.is_empty else 1

    @property
    def ub_bytes(self) -> int:
        before, after, wide = self.before, self.after, self.dtype.itemsize
        per_element = before.queue_length * sum(each.itemsize for each in before.inputs)
        per_element += before.scratch_bytes + (0 if before.is_empty else 2 * wide)
        per_result = self.output_buffers * after.output.itemsize
        per_result += after.scratch_bytes + (0 if after.is_empty else wide)
        return (
            self.tile_size * per_element
            + self.result_size * per_result
            + self.levels * self.partial_size * wide
            + (Transposer.nbytes(self.dtype) if self.transposes else 0)
        )


def phases_of(tiling: Tiling, split: Split, chip: Chip) -> tuple[Phase, ...]:
    """Return one phase or, where a group of cores shares each output, two."""
    pattern, demand = tiling.pattern, tiling.demand
    nothing = Part.empty(split.before.output)
    first = Phase(
        Tiles(pattern, pattern.strides, tiling.kept, tiling.reduced, demand.block, tiling.packed),
        kept_per_core=tiling.kept_per_core,
        reduced_per_core=tiling.reduced_per_core,
        before=split.before,
        kind=split.kind,
        after=split.after if tiling.group == 1 else nothing,
        tile_size=round_up(
            tiling.tile_bytes // demand.input_size, split.before.stage.graph.granule
        ),
        least_result_size=tiling.result_bytes // demand.wide_size,
        chip=chip,
    )
    if tiling.group == 1:
        return (first,)
    tiles = _workspace_tiles(tiling, nothing.output.itemsize)
    second = Phase(
        tiles,
        kept_per_core=ceil_div(tiles.kept.tiles, tiling.blocks),
        reduced_per_core=tiles.reduced.tiles,
        before=nothing,
        kind=split.kind,
        after=split.after,
        tile_size=tiles.largest.size,
        least_result_size=0,
        chip=chip,
    )
    return first, second


def _workspace_tiles(tiling: Tiling, itemsize: int) -> Tiles:
    """Cut the partial results into strips one register wide, with all their rows if those fit."""
    pattern = Pattern((1, tiling.group, tiling.pattern.output_size))
    rows = tiling.tile_bytes // REPEAT_BYTES
    return Tiles(
        pattern,
        (0, tiling.partial_bytes // itemsize, 1),
        Cut.of(pattern, 2, REPEAT_BYTES // itemsize),
        UNCUT if tiling.group <= rows else Cut.of(pattern, 1, rows),
        tiling.demand.block,
    )
