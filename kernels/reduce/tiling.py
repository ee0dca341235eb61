"""The host side of the reduce template: buffer sizes, tiles, and their share-out to cores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from perfmodel.host import BLOCK_BYTES, REPEAT_BYTES, ceil_div, round_down, round_up

from .cutting import UNCUT, CacheLine, Cut, Search
from .pattern import Pattern

_CACHE_BYTES = 16384
"""UB that is set aside for partial results."""
_LINE_BYTES = 256
_LEAST_RESULT_BYTES, _MOST_RESULT_BYTES = 512, 16384
_FRAMEWORK_WORKSPACE_BYTES = 16 << 20


@dataclass(frozen=True)
class Demand:
    """What a graph asks of UB."""

    input_size: int
    """Bytes in an element of the input."""
    wide_size: int
    """Bytes in the widest element."""
    narrow_size: int
    """Bytes in the narrowest element."""
    input_buffers: int
    wide_buffers: int
    """Buffers that hold a whole tile of wide elements."""
    result_buffers: int

    @property
    def block(self) -> int:
        """The fewest elements that fill whole UB blocks in every type."""
        return BLOCK_BYTES // self.narrow_size


@dataclass(frozen=True)
class Tiling:
    """Which tiles there are, and which core takes each."""

    pattern: Pattern
    demand: Demand
    cores: int
    kept: Cut
    reduced: Cut
    tile_bytes: int
    """The size of a buffer for the input."""
    result_bytes: int
    packed: bool
    """Whether NDDMA packs the runs of a tile, which a burst copy would pad one by one."""

    @property
    def _wanted_cores(self) -> int:
        tiles = self.kept.tiles * self.reduced.tiles
        cores = ceil_div(tiles, ceil_div(tiles, self.cores))
        if cores <= self.kept.tiles:
            return cores
        more = round_up(cores, self.kept.tiles)
        return more if more <= self.cores else round_down(cores, self.kept.tiles)

    @property
    def kept_per_core(self) -> int:
        return ceil_div(self.kept.tiles, self._wanted_cores)

    @property
    def reduced_per_core(self) -> int:
        return ceil_div(self.reduced.tiles, ceil_div(self._wanted_cores, self.kept.tiles))

    @property
    def group(self) -> int:
        """How many cores share the reduction of each output."""
        return ceil_div(self.reduced.tiles, self.reduced_per_core)

    @property
    def blocks(self) -> int:
        return ceil_div(self.kept.tiles, self.kept_per_core) * self.group

    @property
    def partial_bytes(self) -> int:
        """The pitch of the workspace, in which each core of a group fills its part of a row."""
        return round_up(self.pattern.output_size * self.demand.wide_size, REPEAT_BYTES)

    def report(self) -> dict[str, Any]:
        """Return the plan under the vendor's names."""
        pattern = self.pattern
        kept_loops, reduced_loops = self.kept.axis // 2 + 1, (self.reduced.axis + 1) // 2
        if self.group > 1:
            loops, inner_loops = 11 * kept_loops + reduced_loops, 0
            workspace = self.cores * self.partial_bytes
        else:
            loops, inner_loops, workspace = 10 * kept_loops, reduced_loops, 0
        return _header(self.blocks, pattern.vendor_id, loops, inner_loops, workspace) | {
            "tiling": self._shares()
            | {
                "resultBlock": self.result_bytes,
                "useNddma": int(self.packed),
                "shape": list(pattern.sizes),
                "stride": list(pattern.strides),
                "dstStride": list(pattern.output_strides),
            }
        }

    def report_fill(self) -> dict[str, Any]:
        """Return the same for a plan that `fill_tiling` made."""
        return _header(self.blocks) | {"tiling": self._shares()}

    def _shares(self) -> dict[str, int]:
        return {
            "factorACntPerCore": self.kept_per_core,
            "factorATotalCnt": self.kept.tiles,
            "ubFactorA": self.kept.step,
            "factorRCntPerCore": self.reduced_per_core,
            "factorRTotalCnt": self.reduced.tiles,
            "ubFactorR": self.reduced.step,
            "groupR": self.group,
            "outSize": self.pattern.output_size,
            "basicBlock": self.tile_bytes,
            "coreNum": self.cores,
            "realCoreNum": self.blocks,
        }


def reduce_tiling(
    pattern: Pattern, demand: Demand, cores: int, ub_bytes: int, has_nddma: bool
) -> Tiling | None:
    """Plan the reduction of a tensor that is not empty. Return None if no tile fits UB."""
    tile_bytes, result_bytes = _buffer_sizes(pattern, demand, ub_bytes - _CACHE_BYTES)
    if tile_bytes <= 0:
        return None
    capacity, line_size = tile_bytes // demand.input_size, _LINE_BYTES // demand.input_size
    search = Search(
        pattern,
        cores,
        CacheLine.of(pattern, line_size),
        line_size,
        demand.block,
        capacity,
        most_kept=_LEAST_RESULT_BYTES // demand.wide_size if pattern.reduces else capacity,
        most_results=result_bytes // demand.wide_size,
    )
    kept, reduced = search.cuts()
    if not search.fits(kept, reduced):
        return None
    packed = has_nddma and _should_pack(search, reduced if pattern.ends_reduced else kept)
    return Tiling(pattern, demand, cores, kept, reduced, tile_bytes, result_bytes, packed)


def fill_tiling(pattern: Pattern, demand: Demand, cores: int, ub_bytes: int) -> Tiling | None:
    """Plan writing one value to every output, for a reduction of nothing. None if UB is short."""
    tile_bytes = round_down((ub_bytes - _CACHE_BYTES) // 2, REPEAT_BYTES)
    if tile_bytes <= 0:
        return None
    flat = Pattern((pattern.output_size,))
    capacity, line_size = tile_bytes // demand.wide_size, _LINE_BYTES // demand.input_size
    line = CacheLine.of(flat, line_size)
    if flat.output_size > line_size > pattern.sizes[0]:
        # The vendor's code looks here at the first axis of the input, not of the output.
        line = CacheLine(0, round_down(line_size, pattern.sizes[0]))
    search = Search(
        flat, cores, line, line_size, demand.block, capacity, most_kept=capacity, most_results=0
    )
    return Tiling(flat, demand, cores, search.cut_kept(), UNCUT, tile_bytes, 0, packed=False)


def report_idle(cores: int) -> dict[str, Any]:
    """Return the plan, under the vendor's names, of a reduction that has no outputs."""
    return _header(cores) | {"tiling": {"outSize": 0}}


def _header(
    blocks: int, pattern_id: int = 0, loops: int = 0, inner_loops: int = 0, workspace: int = 0
) -> dict[str, Any]:
    return {
        # No published key has inner loops, so their weight is inferred from the field widths.
        "tilingKey": 1 + (pattern_id << 1) + (loops << 9) + (inner_loops << 17),
        "patternID": pattern_id,
        "loopARCount": loops,
        "loopInnerARCount": inner_loops,
        "blockDim": blocks,
        "workspace": _FRAMEWORK_WORKSPACE_BYTES + workspace,
    }


def _buffer_sizes(pattern: Pattern, demand: Demand, room: int) -> tuple[int, int]:
    """Return the bytes of an input buffer and of a result buffer."""
    growth = demand.wide_size // demand.input_size
    tiles = demand.input_buffers + growth * demand.wide_buffers
    results = growth * demand.result_buffers
    if not pattern.reduces:
        tile_bytes = round_down(room // (tiles + results), REPEAT_BYTES)
        return tile_bytes, growth * tile_bytes
    shrinkage = pattern.padded(demand.block).reduced_size
    ideal = room / (tiles + results / shrinkage)
    result_bytes = round_down(int(ideal * growth / shrinkage), REPEAT_BYTES)
    result_bytes = min(max(result_bytes, _LEAST_RESULT_BYTES), _MOST_RESULT_BYTES)
    left = room - demand.result_buffers * result_bytes
    return round_down(left // tiles, REPEAT_BYTES), result_bytes


def _should_pack(search: Search, cut: Cut) -> bool:
    """Whether runs are so short that NDDMA pays. `cut` is that of the last axis's label."""
    pattern, line = search.pattern, search.line
    if pattern.sizes[-1] >= search.block:
        return False
    depth = pattern.last - line.axis
    if depth > 2 or (depth == 2 and line.step != 1):
        return True
    return cut.step * pattern.inside(cut.axis) <= search.block
