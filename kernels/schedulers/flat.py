"""The built-in operators' tiling of one axis, whose tile follows from the size of UB."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from perfmodel import Error, Target, asc
from perfmodel.host import REPEAT_BYTES, ceil_div, round_down, round_up

from .placement import built_in_ub
from .program import TileProgram
from .runners import runner
from .transfers import Transfers

_LINE_BYTES = 512
_LEAST_BYTES_A_CORE = 4096
_SHARE_ALIGNMENT = 512
_LEAST_TILES_A_CORE = 2


@dataclass(frozen=True)
class FlatPlan:
    """Each core takes `share` elements, and the first `longer_cores` one tile more."""

    program: TileProgram
    length: int
    tile: int
    share: int
    block_num: int
    longer_cores: int = 0

    def run(self, *arguments: Any) -> None:
        """In a kernel: compute this core's part. The inputs come first, then the outputs."""
        core, tile, program = asc.get_block_idx(), self.tile, self.program
        offset, count = self._part(core)
        whole, tail = divmod(count, tile)
        ub = built_in_ub(program.has_mutexes)
        tiles = runner(ub, program, Transfers(program.graph, arguments), tile)
        for index in asc.range(whole):
            tiles.run(index, (offset + index * tile, tile), tile)
        if tail:
            tiles.run(whole, (offset + whole * tile, tail), tail)
        ub.close()

    def _part(self, core: int) -> tuple[int, int]:
        """Return a core's first element, and how many it has.

        It tests the index only once, since each outcome is a kind of block to be recorded.
        """
        if core < self.longer_cores:
            offset, share = core * (self.share + self.tile), self.share + self.tile
        else:
            offset, share = core * self.share + self.longer_cores * self.tile, self.share
        return offset, max(min(share, self.length - offset), 0)

    def describe(self) -> dict[str, Any]:
        """Return the tiling, under the vendor's names where it has any."""
        return {
            "blockNum": self.block_num,
            "blockFormer": self._part(0)[1],
            "blockTail": self._part(self.block_num - 1)[1],
            "ubFormer": self.tile,
            "bufferCount": self.program.layout.buffers,
            "memLevel": self.program.layout.level,
        }


def plan_flat(program: TileProgram, target: Target, length: int, tile: int | None) -> FlatPlan:
    """Tile as the vendor does, unless the caller has chosen the tile or the cores."""
    if tile is None:
        plan = _vendor_plan(program, target, length)
        if target.cores == target.chip.core.count:
            return plan
        block = _LINE_BYTES // program.narrowest
        tile = min(plan.tile, max(round_down(length // target.cores, block), block))
    tiles = max(ceil_div(length, tile), 1)
    blocks = min(target.cores, tiles)
    return FlatPlan(program, length, tile, tiles // blocks * tile, blocks, tiles % blocks)


def largest_tile(program: TileProgram, ub_bytes: int, buffers: int) -> int:
    """Return the most elements, in whole registers, of which `buffers` widest tiles fit."""
    tile = round_down(ub_bytes // (buffers * program.widest), REPEAT_BYTES // program.narrowest)
    return _checked(tile, ub_bytes, buffers)


def _vendor_plan(program: TileProgram, target: Target, length: int) -> FlatPlan:
    if not target.chip.features.register_vectors:
        # The 910B's kernels are unpublished. Its profiles show a core for each 4 KiB of the widest.
        return _even_plan(program, target, length, program.widest)
    if len(program.graph.inputs) <= 1:
        return _even_plan(program, target, length, program.narrowest)
    return _binary_plan(program, target, length)


def _even_plan(program: TileProgram, target: Target, length: int, itemsize: int) -> FlatPlan:
    """The element-wise template, which counts its cores by elements of `itemsize` bytes."""
    elements = max(length, 1)
    cores = min(target.cores, ceil_div(elements * itemsize, _LEAST_BYTES_A_CORE))
    share = round_up(ceil_div(elements, cores), _SHARE_ALIGNMENT)
    tile = largest_tile(program, target.ub_bytes, program.layout.buffers)
    return FlatPlan(program, length, tile, share, ceil_div(elements, share))


def _binary_plan(program: TileProgram, target: Target, length: int) -> FlatPlan:
    """The broadcast template, when one axis is left."""
    buffers, cores = program.layout.buffers, target.cores
    tile = round_down(target.ub_bytes // buffers, _LINE_BYTES) // program.widest
    _checked(tile, target.ub_bytes, buffers)
    if length < cores * _LINE_BYTES // program.narrowest:
        tile = min(tile, _LINE_BYTES // program.narrowest)
    elif length < cores * tile:
        tile = round_down(length // cores, _LINE_BYTES // program.widest)
    tiles = max(ceil_div(length, tile), 1)
    each = max(_LEAST_TILES_A_CORE, ceil_div(tiles, cores))
    return FlatPlan(program, length, tile, each * tile, ceil_div(tiles, each))


def _checked(tile: int, ub_bytes: int, buffers: int) -> int:
    if not tile:
        raise Error(
            f"{ub_bytes} bytes of UB are too few for {buffers} buffers. "
            "Lower buffer_num, or give a tile."
        )
    return tile
