"""Kernels for the reductions that combine nothing: copies, and those of empty tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from perfmodel import asc

from ..common.buffers import global_tensor
from .tiling import Tiling
from .transfer import load_bursts, send


@asc.jit(index_bits=64, emulate=True)
def copy_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: Tiling) -> None:
    source, dst = global_tensor(x), global_tensor(y, x.dtype)
    tiles = asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT)
    asc.TPipe().init_buffer(tiles, 2, tiling.tile_bytes)
    for offset, count in _own_tiles(tiling):
        tile = tiles.alloc_tensor(x.dtype)
        load_bursts(tile, source[offset:], count, [])
        send(tiles, dst[offset:], tile, count)


@asc.jit(index_bits=64, emulate=True)
def fill_kernel(*arguments: Any) -> None:
    """Take the inputs, which are empty, then the output, the tiling and the value to write."""
    *_, y, tiling, value = arguments
    dst = global_tensor(y)
    tiles = asc.TQue(asc.TPosition.VECOUT)
    asc.TPipe().init_buffer(tiles, 2, tiling.tile_bytes)
    for offset, count in _own_tiles(tiling):
        tile = tiles.alloc_tensor(y.dtype)
        asc.duplicate(tile, value, count)
        send(tiles, dst[offset:], tile, count)


@asc.jit(index_bits=64, emulate=True)
def idle_kernel(*addresses: asc.GlobalAddress) -> None:
    """Do nothing, for there are no outputs."""


def _own_tiles(tiling: Tiling) -> Iterator[tuple[int, int]]:
    """Yield the offset and the length of this core's tiles."""
    step = tiling.kept.step
    start = asc.get_block_idx() * tiling.kept_per_core * step
    stop = min(start + tiling.kept_per_core * step, tiling.pattern.output_size)
    for offset in asc.range(start, stop, step):
        yield offset, int(min(step, stop - offset))
