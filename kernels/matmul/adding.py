"""Adding up the partial products of a split K, on the vector cores and in a fixed order."""

from __future__ import annotations

from perfmodel import asc
from perfmodel.host import ceil_div, round_up

from ..common.buffers import scratch

_MOST_ELEMENTS = 8192
_GRAIN = 256
"""Elements, so that no two cores write to one line."""


def add_parts(
    pipe: asc.TPipe,
    output: asc.GlobalTensor,
    parts: asc.GlobalTensor,
    count: int,
    size: int,
    cores: int,
) -> None:
    """Sum `count` tensors of `size` elements, which lie one after another."""
    tile = min(round_up(ceil_div(size, cores), _GRAIN), _MOST_ELEMENTS)
    loaded = asc.TQue(asc.TPosition.VECIN, 1)
    finished = asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(loaded, 2, tile * parts.dtype.itemsize)
    pipe.init_buffer(finished, 1, tile * output.dtype.itemsize)
    total = scratch(pipe, "total", parts.dtype, tile)
    for start in asc.range(asc.get_block_idx() * tile, size, cores * tile):
        length = min(tile, size - start)
        asc.duplicate(total, 0, length)
        for part in asc.range(count):
            local = loaded.alloc_tensor(parts.dtype)
            burst = asc.DataCopyExtParams(1, length * parts.dtype.itemsize, 0, 0)
            asc.data_copy_pad(local, parts[part * size + start :], burst)
            loaded.enque(local)
            local = loaded.deque(parts.dtype)
            asc.pipe_barrier(asc.PipeID.PIPE_V)
            asc.add(total, total, local, length)
            loaded.free_tensor(local)
        result = finished.alloc_tensor(output.dtype)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        if output.dtype is parts.dtype:
            asc.adds(result, total, 0, length)
        else:
            asc.cast(result, total, asc.RoundMode.CAST_RINT, length)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        finished.enque(result)
        result = finished.deque(output.dtype)
        burst = asc.DataCopyExtParams(1, length * output.dtype.itemsize, 0, 0)
        asc.data_copy_pad(output[start:], result, burst)
        finished.free_tensor(result)
