"""One core's buffers, and the queues through which its tiles come and go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from perfmodel import Target, TensorSpec, asc

from ..common.buffers import global_tensor, scratch
from ..common.wide import LANES, WIDE
from ..reduce.matrix import Matrix
from ..reduce.passes import InRegisters, Passes, ThroughUb
from ..reduce.tiles import Loop
from ..reduce.transfer import ONCE, load_bursts, send
from .tiling import Tile, Tiling


class Port:
    """A matrix in GM whose rows are `stride` elements apart, and a queue for its tiles."""

    def __init__(self, tensor: asc.GlobalTensor, stride: int, queue: asc.TQue) -> None:
        self.tensor, self._stride, self._queue = tensor, stride, queue

    def load(self, tile: Tile, start: int = 0) -> asc.LocalTensor:
        """Copy in a tile of the matrix that begins at element `start`. It must be freed."""
        local = self._queue.alloc_tensor(self.tensor.dtype)
        run, bursts = self._bursts(tile)
        load_bursts(local, self._at(tile, start), run, [bursts])
        self._queue.enque(local)
        return self._queue.deque(self.tensor.dtype)

    def free(self, local: asc.LocalTensor) -> None:
        self._queue.free_tensor(local)

    @contextlib.contextmanager
    def reading(self, tile: Tile, start: int = 0) -> Iterator[asc.LocalTensor]:
        local = self.load(tile, start)
        yield local
        self.free(local)

    @contextlib.contextmanager
    def writing(self, tile: Tile, start: int = 0) -> Iterator[asc.LocalTensor]:
        """Give a buffer to fill, and copy it out after the block."""
        local = self._queue.alloc_tensor(self.tensor.dtype)
        yield local
        send(self._queue, self._at(tile, start), local, *self._bursts(tile))

    @contextlib.contextmanager
    def lending(self, dtype: asc.DataType) -> Iterator[asc.LocalTensor]:
        """Give a buffer to compute in, from which nothing is copied."""
        local = self._queue.alloc_tensor(dtype)
        yield local
        self.free(local)

    def beside(self, address: asc.GlobalAddress) -> Port:
        """Return a port for another such matrix, which shares these buffers."""
        return Port(global_tensor(address), self._stride, self._queue)

    def _at(self, tile: Tile, start: int) -> asc.GlobalTensor:
        view: asc.GlobalTensor = self.tensor[start + tile.row * self._stride + tile.column :]
        return view

    def _bursts(self, tile: Tile) -> tuple[int, Loop]:
        if tile.columns == tile.pitch == self._stride:
            return tile.size, ONCE
        return tile.columns, Loop(tile.rows, self._stride, tile.pitch)


class Weights:
    """A value for each column. It stays in UB, unless rows are split into parts."""

    def __init__(
        self, core: Core, address: asc.GlobalAddress, name: str, widen: bool, buffer_num: int
    ) -> None:
        tiling, self._passes = core.tiling, core.passes
        self._port = core.input(address, name, size=tiling.largest.pitch, buffer_num=buffer_num)
        self._room = None
        if widen and not tiling.fused and address.dtype is not WIDE:
            self._room = core.wide(f"wide {name}", tiling.largest.pitch)
        self._resident: Matrix | None = None
        if not tiling.splits_rows:
            column = asc.get_block_idx() % tiling.column_cores * tiling.core_columns
            first = tiling.tile_at(0, column, 1, tiling.columns)
            self._resident = core.enter_context(self.of(first))

    @contextlib.contextmanager
    def of(self, tile: Tile) -> Iterator[Matrix]:
        if self._resident is not None:
            yield self._resident
            return
        with self._port.reading(tile.per_column) as row:
            if self._room is None:
                yield Matrix(row, 0)
            else:
                yield Matrix(self._passes.widened(row, self._room, tile.pitch), 0)


class Core(contextlib.ExitStack[Any]):
    """Hands out UB. Whatever stays there is freed when its ``with`` block ends."""

    def __init__(
        self, tiling: Tiling, *, has_passes: bool = True, computes: Tile | None = None
    ) -> None:
        """`computes` is the largest tile of a pass, if that is less than what is copied."""
        super().__init__()
        self.tiling, self.pipe = tiling, asc.TPipe()
        self.passes: Passes = InRegisters()
        if has_passes and not tiling.fused:
            self.passes = ThroughUb(self.pipe, computes or tiling.largest)

    def input(self, address: asc.GlobalAddress, name: str, **layout: int) -> Port:
        return self._port(address, name, asc.TPosition.VECIN, **layout)

    def output(self, address: asc.GlobalAddress, name: str, **layout: int) -> Port:
        return self._port(address, name, asc.TPosition.VECOUT, **layout)

    def weights(
        self, address: asc.GlobalAddress, name: str, *, widen: bool = True, buffer_num: int = 1
    ) -> Weights:
        return Weights(self, address, name, widen, buffer_num)

    def wide(self, name: str, size: int | None = None) -> asc.LocalTensor:
        """Set aside room in float32, by default for a tile."""
        return scratch(self.pipe, name, WIDE, size or self.tiling.largest.size)

    def statistic(self, name: str) -> asc.LocalTensor:
        """Set aside a float32 for each row of a tile."""
        return self.wide(name, self.statistic_size)

    @property
    def statistic_size(self) -> int:
        return int(asc.ceildiv(self.tiling.largest.rows, LANES)) * LANES

    def _port(
        self,
        address: asc.GlobalAddress,
        name: str,
        position: asc.TPosition,
        *,
        stride: int = 0,
        size: int = 0,
        buffer_num: int = 0,
    ) -> Port:
        """What is left at 0 is the tiling's."""
        tiling, queue = self.tiling, asc.TQue(position, name=name)
        nbytes = (size or tiling.largest.size) * address.dtype.itemsize
        self.pipe.init_buffer(queue, buffer_num or tiling.buffer_num, nbytes)
        return Port(global_tensor(address), stride or tiling.columns, queue)


def weights_bytes(target: Target, *specs: TensorSpec) -> int:
    """Return the UB for each column that widened `Weights` take."""
    widens = not target.chip.features.register_vectors
    copies = sum(widens and each.dtype is not WIDE for each in specs)
    return sum(each.dtype.itemsize for each in specs) + copies * WIDE.itemsize
