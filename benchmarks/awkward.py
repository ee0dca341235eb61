"""Seeded kernels of the kinds that users write, and that a sampled simulation finds hard."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import perfmodel
from perfmodel import asc

FEATURES = ["stencil", "shared", "table", "uneven", "hidden", "nested", "twice", "waves"]
CORES = {"ascend950pr": 64, "ascend950dt": 64, "ascend910b1": 48, "ascend910b4": 40}


@dataclass(frozen=True)
class Design:
    features: frozenset[str]
    style: str
    """How the loop is written: ``asc.range``, ``range`` or ``while``."""
    blocks: int
    tiles: int
    tile: int
    buffers: int
    work: int
    is_interleaved: bool
    lag: int
    """Of the stencil, in tiles; and how many tiles the shared input has."""
    turn: int
    """The iteration at which the hidden state changes the work."""

    def tiles_of(self, block: int) -> int:
        return self.tiles * (2 + block * 7 % 5) // 6 if "uneven" in self.features else self.tiles


def _loop(style: str, count: int) -> Iterator[int]:
    if style == "while":
        index = 0
        while index < count:
            yield index
            index += 1
    else:
        yield from asc.range(count) if style == "asc.range" else range(count)


@asc.jit(index_bits=64)
def _kernel(x: Any, other: Any, table: Any, y: Any, design: Design) -> None:
    source, second, places, target = tensors = [asc.GlobalTensor() for _ in range(4)]
    for tensor, address in zip(tensors, (x, other, table, y), strict=True):
        tensor.set_global_buffer(address)
    block, tile, features, pipe = asc.get_block_idx(), design.tile, design.features, asc.TPipe()
    inward, outward = asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
    pipe.init_buffer(inward, design.buffers, 2 * tile * 4)
    pipe.init_buffer(outward, design.buffers, tile * 4)
    seen = 0
    for visit in range(2 if "twice" in features else 1):
        for index in _loop(design.style, design.tiles_of(block)):
            seen += 1
            number = index * design.blocks + block
            if not design.is_interleaved:
                number = block * design.tiles + index
            pair = inward.alloc_tensor(asc.float32)
            asc.data_copy(pair, source[number * tile :], tile)
            if "table" in features:
                asc.data_copy(pair[tile:], second[places.get_value(number) * tile :], tile)
            elif "shared" in features:
                asc.data_copy(pair[tile:], second[index % design.lag * tile :], tile)
            elif "stencil" in features:
                asc.data_copy(pair[tile:], source[(number + design.lag) * tile :], tile)
            else:
                asc.data_copy(pair[tile:], second[number * tile :], tile)
            inward.enque(pair)
            pair, total = inward.deque(asc.float32), outward.alloc_tensor(asc.float32)
            asc.add(total, pair, pair[tile:], tile)
            has_turned = "hidden" in features and seen > design.turn + block % 3 * 20
            for _ in range(design.work + 3 * has_turned):
                asc.exp(total, total, tile)
            inward.free_tensor(pair)
            outward.enque(total)
            total = outward.deque(asc.float32)
            if "nested" not in features or index % 12 == 11:
                asc.data_copy(target[number * tile :], total, tile)
            outward.free_tensor(total)
        if visit == 0 and "twice" in features and "waves" not in features:
            asc.sync_all()


@perfmodel.operator(name="awkward", dtype=["float32", "float32", "int32"])
def awkward(
    target: perfmodel.Target,
    x: perfmodel.TensorSpec,
    other: perfmodel.TensorSpec,
    table: perfmodel.TensorSpec,
    *,
    design: Design,
) -> perfmodel.Launch:
    return perfmodel.Launch(_kernel, design.blocks, [x], (design,))


def draw(seed: int, most_tiles: int = 12_000) -> tuple[list[Any], dict[str, Any]]:
    """Return the inputs and the settings of a case with at most so many tiles in all."""
    pick = random.Random(seed)
    hw = pick.choice(list(CORES))
    features = frozenset(pick.sample(FEATURES, pick.choice([1, 1, 2, 3])))
    cores = min(pick.choice([CORES[hw], CORES[hw], 32, pick.randint(2, 24)]), most_tiles // 100)
    blocks = cores * pick.choice([3, 20, 60]) if "waves" in features else cores
    tiles = max(int(most_tiles * pick.uniform(0.4, 1)) // blocks, 2)
    tile, lag = pick.choice([256, 1000, 1024, 2048, 4096]), pick.choice([1, 3, 8, 50, tiles])
    design = Design(
        features,
        pick.choice(["asc.range", "range", "while"]),
        blocks,
        tiles,
        tile,
        buffers=pick.choice([1, 2, 2, 3]),
        work=pick.choice([0, 0, 1, 3]),
        is_interleaved=pick.random() < 0.3,
        lag=lag,
        turn=pick.randrange(tiles),
    )
    count, generator = blocks * tiles, np.random.default_rng(seed)
    places = pick.choice(
        [
            generator.permutation(count),
            generator.integers(0, count // 20 + 1, count),
            np.minimum(generator.zipf(1.3, count), count) - 1,
            np.where(np.arange(count) % tiles < tiles // 2, np.arange(count), 0),
        ]
    )
    # These are never read, so they need no memory.
    data = np.broadcast_to(np.float32(0), (count + lag) * tile)
    figures = {"core.count": cores} if "waves" in features else {}
    if pick.random() < 0.6:  # so that L2 fills, as it does at the sizes of a model
        figures["l2.bytes"] = int(data.nbytes * pick.uniform(0.1, 2.5))
    settings = {
        "hw": hw,
        "design": design,
        "set": figures,
        "l2": pick.choice(["cold", "cold", "warm", "busy"]),
        "l2_bypass": pick.choice(["none", "none", "none", "inputs", "outputs"]),
    }
    return [data, data, places.astype(np.int32)], settings
