"""A user's operator that logs its runs, and whose `fate` knob makes one go wrong."""

import os
from pathlib import Path

import perfmodel
from perfmodel import asc

FACTOR = 2


@asc.jit
def scale(x, y, length, tile, fate):
    source, target = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    target.set_global_buffer(y)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, tile)
    for start in asc.range(0, length, tile):
        asc.data_copy(local, source[start:], tile)
        if fate != "racy":
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.muls(local, local, 3 if fate == "wrong" else FACTOR, tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(target[start:], local, tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@perfmodel.operator(
    reference=lambda x: 2 * x, ranges={"tile": [256, 1024, 4096], "fate": ["fine", "racy"]}
)
def double(target, x, *, tile: int = 256, fate: str = "fine", log: str = ""):
    if log:
        with Path(log).open("a") as file:
            print(tile, file=file)
    if fate == "raises":
        raise ValueError("no such fate")
    if fate == "dies":
        os._exit(3)
    if fate == "interrupted" and tile == 1024 and len(Path(log).read_text().split()) < 4:
        raise KeyboardInterrupt
    return perfmodel.Launch(scale, 1, [x], (x.size, tile, fate))
