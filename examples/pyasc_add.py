"""A double-buffered add and its launch script, written as for a board: python pyasc_add.py

Only the imports differ from pyasc, where the package is `asc` rather than `perfmodel.asc`.
"""

import numpy as np

import perfmodel.asc.lib.runtime as rt
import perfmodel.asc.runtime.config as config
from perfmodel import asc

CORES = 8
TILE = 2048
BUFFERS = 2


@asc.jit
def fetch(queue: asc.TQue, source: asc.GlobalTensor, count: int):
    local = queue.alloc_tensor(source.dtype)
    asc.data_copy(local, source, count)
    queue.enque(local)


@asc.jit
def add_kernel(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    share: int,
    tile: asc.ConstExpr[int],
):
    start = asc.get_block_idx() * share
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + start, share)
    y_gm.set_global_buffer(y + start, share)
    z_gm.set_global_buffer(z + start, share)

    pipe = asc.TPipe()
    lefts = asc.TQue(asc.TPosition.VECIN, 1)
    rights = asc.TQue(asc.TPosition.VECIN, 1)
    sums = asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(lefts, BUFFERS, tile * x.dtype.sizeof())
    pipe.init_buffer(rights, BUFFERS, tile * y.dtype.sizeof())
    pipe.init_buffer(sums, BUFFERS, tile * z.dtype.sizeof())

    for offset in asc.range(0, share, tile):
        fetch(lefts, x_gm[offset:], tile)
        fetch(rights, y_gm[offset:], tile)

        left, right = lefts.deque(x.dtype), rights.deque(y.dtype)
        total = sums.alloc_tensor(z.dtype)
        asc.add(total, left, right, count=tile)
        sums.enque(total)
        lefts.free_tensor(left)
        rights.free_tensor(right)

        total = sums.deque(z.dtype)
        asc.data_copy(z_gm[offset:], total, tile)
        sums.free_tensor(total)


def main():
    config.set_platform(config.Backend.Model, config.Platform.Ascend910B1)
    x, y = np.random.default_rng(0).random((2, CORES * 16 * TILE), np.float32)
    z = np.zeros_like(x)
    result = add_kernel[CORES, rt.current_stream()](x, y, z, x.size // CORES, TILE)
    assert np.array_equal(z, x + y)
    print(result)


if __name__ == "__main__":
    main()
