"""VectorScheduler: each core cuts its own share into pieces of whole 32-byte blocks."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, round_down, round_up, whole_number

from ..graph.graph import Graph
from . import shapes
from .placement import PipedUb
from .program import TilePolicy, TileProgram, compile_tiles
from .runners import runner
from .transfers import Transfers


@dataclass(frozen=True)
class VectorScheduler:
    """Divides `content_len` elements of `itemsize` bytes among cores, and then into pieces.

    `ub_var_count` is how many piece-sized arrays the kernel claims to need; nothing checks the
    claim. Build it on the host and pass it to the kernel.
    """

    content_len: int
    num_blocks: int
    buffer_num: int
    ub_var_count: float
    itemsize: int
    ub_bytes: int
    tile: int | None = None
    """Elements in a piece, to be rounded down to whole blocks; it replaces the claim."""

    def __post_init__(self) -> None:
        whole_number("content_len", self.content_len, 0)
        for name in ("num_blocks", "buffer_num", "itemsize", "ub_bytes"):
            whole_number(name, getattr(self, name))
        count: object = self.ub_var_count
        if not isinstance(count, numbers.Real) or not 1e-3 <= float(count) <= self.ub_bytes:
            raise Error(f"ub_var_count must be a number of arrays such as 3 or 4.5, not {count!r}.")
        if not self.data_len_per_loop:
            raise Error(
                f"{self.buffer_num} buffers of {count} arrays leave less than one block each of "
                f"{self.ub_bytes} bytes of UB. Lower ub_var_count or buffer_num."
            )

    @property
    def data_len_per_block(self) -> int:
        return BLOCK_BYTES // self.itemsize

    @functools.cached_property
    def data_bytes_per_loop(self) -> int:
        """The bytes to give each buffer."""
        if self.tile is not None:
            nbytes = whole_number("tile", self.tile) * self.itemsize
            return max(round_down(nbytes, BLOCK_BYTES), BLOCK_BYTES)
        # The core divides in single precision, and double precision can differ by a block.
        share = np.float32(self.ub_bytes) / np.float32(self.ub_var_count)
        return round_down(int(share / np.float32(self.buffer_num)), BLOCK_BYTES)

    @property
    def data_len_per_loop(self) -> int:
        return self.data_bytes_per_loop // self.itemsize

    @property
    def _is_tiny(self) -> bool:
        return self.content_len // self.num_blocks < self.data_len_per_block

    @property
    def data_len_tail(self) -> int:
        """The elements that the last core takes on top of its share."""
        return 0 if self._is_tiny else self.content_len % self.num_blocks

    def data_len_per_core(self, core: int) -> int:
        if self._is_tiny:
            return 0 if core else self.content_len
        return self.content_len // self.num_blocks

    def offset(self, core: int) -> int:
        """Return the element at which a core starts."""
        return core * self.data_len_per_core(core)

    def data_len(self, core: int) -> int:
        is_last = core == self.num_blocks - 1
        return self.data_len_per_core(core) + (self.data_len_tail if is_last else 0)

    def run(self, calculate: Callable[[int, int], object]) -> None:
        """In a kernel: call ``calculate(start, length)`` for each piece of this core.

        A start counts from `offset`. A ragged end is covered by stepping back one block, so some
        elements come twice, and a tensor shorter than a block is overrun. The fast engine may
        skip calls, so `calculate` must not carry state from one to the next.
        """
        length, piece = self.data_len(asc.get_block_idx()), self.data_len_per_loop
        for index in asc.range(length // piece):
            calculate(index * piece, piece)
        for start, size in self._tail_pieces(length):
            calculate(start, size)

    def _tail_pieces(self, length: int) -> list[list[int]]:
        block, tail = self.data_len_per_block, length % self.data_len_per_loop
        aligned = [[length - tail, round_down(tail, block)]] if tail >= block else []
        return aligned + ([[max(length - block, 0), block]] if length % block else [])

    def describe(self) -> dict[str, Any]:
        """Return the tiling under the vendor's names."""
        return {
            "dataLenPer32B": self.data_len_per_block,
            "dataBytesPerLoop": self.data_bytes_per_loop,
            "dataLenPerLoop": self.data_len_per_loop,
            "dataLenTailL1": self.data_len_tail,
            "cores": [self._describe_core(core) for core in range(self.num_blocks)],
        }

    def _describe_core(self, core: int) -> dict[str, Any]:
        length, piece = self.data_len(core), self.data_len_per_loop
        full = [[index * piece, piece] for index in range(length // piece)]
        return {
            "dataLenPerCore": self.data_len_per_core(core),
            "dataLen": length,
            "bufferBytesPerVar": round_up(min(length, piece) * self.itemsize, BLOCK_BYTES),
            "offset": self.offset(core),
            "calls": full + self._tail_pieces(length),
        }


def vector_launch(
    graph: Graph,
    target: Target,
    specs: Sequence[TensorSpec],
    shape: shapes.Shape,
    policy: TilePolicy,
    tile: int | None = None,
    ub_var_count: float | None = None,
) -> Launch:
    """Run a graph under a `VectorScheduler`, which by default claims just what the graph needs."""
    length = math.prod(shape)
    shapes.require_flat(graph, specs, length, "vector")
    if tile is not None and ub_var_count is not None:
        raise Error("tile and ub_var_count both set the size of a piece. Give one of them.")
    program = compile_tiles(graph, target.chip, policy, saturates=target.saturates)
    # Whole blocks of the narrowest type are whole blocks of every type.
    itemsize = min(node.dtype.itemsize for node in program.copied)
    if ub_var_count is None:
        ub_var_count = sum(program.widths) / (itemsize * policy.buffer_num)
    # A piece is whole blocks, so each buffer may have to be rounded up for a comparison.
    room = program.graph.within(target).ub_bytes - (program.graph.granule - 1) * sum(program.widths)
    scheduler = VectorScheduler(
        length, target.cores, policy.buffer_num, ub_var_count, itemsize, room, tile
    )
    piece = scheduler.data_len_per_loop
    notes = [] if tile in (None, piece) else [f"Pieces are whole blocks, so the tile is {piece}."]
    notes += program.notes
    lengths = map(scheduler.data_len, (0, target.cores - 1))
    if graph.in_out and any(each % scheduler.data_len_per_block for each in lengths):
        notes.append(
            "In place, a back-off piece can apply the formula twice. Use scheduler='builtin'."
        )
    body = functools.partial(_run, scheduler, program)
    return shapes.launch(graph, specs, shape, target.cores, body, scheduler.describe, notes)


def _run(scheduler: VectorScheduler, program: TileProgram, *arguments: Any) -> None:
    offset, piece = scheduler.offset(asc.get_block_idx()), scheduler.data_len_per_loop
    tiles = runner(PipedUb(), program, Transfers(program.graph, arguments), piece)
    scheduler.run(lambda start, size: tiles.run(start // piece, (offset + start, size), size))
