"""Softmax of very short rows. A tile is transposed, so that each lane has a row to itself.

After hicann/ops-nn@e5c3fa9, activation/softmax_v2: op_kernel/arch35/softmax_v2_ar_small_r.h and
its tiling. No kernel for the 910B is published. Ours transposes by gathers there, since that chip
has no NDDMA, and its stores of less than a block take turns.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, MOST_REPEATS, ceil_div, round_down, round_up

from ..common.buffers import global_tensor, scratch
from ..common.wide import FLOATS, LANES, WIDE
from ..reduce.matrix import Matrix
from ..reduce.passes import InRegisters, Passes, ThroughUb, Total
from ..strided.copies import copy_run
from ..strided.offsets import gather_by_bytes, write_offsets
from .tiling import Tile

_MOST_COLUMNS = 16
_FEW_ROWS, _MANY_ROWS = 5, 160
"""For each core. Between these, the vendor leaves the rows to its usual kernel."""
_SIDE = 16
"""The blocks that `trans_data_to_5hd` takes at a time."""
_RESERVED_BYTES = 1024


@dataclass(frozen=True)
class _Plan:
    rows: int
    columns: int
    height: int
    """The rows of a tile, and so its pitch once it is transposed."""
    share: int
    """The tiles of a core."""
    buffer_num: int
    fused: bool

    @property
    def blocks(self) -> int:
        return ceil_div(ceil_div(self.rows, self.height), self.share)

    def report(self) -> dict[str, Any]:
        sizes = {"blockDim": self.blocks, "rows": self.rows, "columns": self.columns}
        tiles = {"rowsPerCore": self.share * self.height, "tileRows": self.height}
        rest = {"tileColumns": self.columns, "passes": 1, "bufferNum": self.buffer_num}
        return sizes | tiles | rest | {"fused": self.fused, "transposed": True}


class _ByNddma:
    """The 950 transposes as it loads. It turns the result back in UB, a row to a block or two."""

    def __init__(self, pipe: asc.TPipe, plan: _Plan, dtype: asc.DataType) -> None:
        self._plan = plan
        self.pitch = round_up(plan.columns, BLOCK_BYTES // dtype.itemsize)

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int) -> None:
        columns, height = self._plan.columns, self._plan.height
        asc.data_copy(dst, src, asc.NdDmaParams([1, columns], [height, 1], [columns, rows]))

    def turned(self, loaded: asc.LocalTensor, room: asc.LocalTensor) -> asc.LocalTensor:
        return loaded

    def turn_back(self, dst: asc.LocalTensor, src: asc.LocalTensor, rows: int) -> None:
        block, pitch, height = BLOCK_BYTES // dst.dtype.itemsize, self.pitch, self._plan.height
        halves, repeats = _SIDE // block, ceil_div(rows, _SIDE)
        strides = (_SIDE * pitch // block, halves) if repeats > 1 else (0, 0)
        for first in range(0, pitch, block):
            # Padding repeats the last column, where the vendor's reads what was never written.
            columns = [min(first + each, self._plan.columns - 1) for each in range(block)]
            sources = [src[x * height + half * block :] for half in range(halves) for x in columns]
            places = [row + half * block for row in range(block) for half in range(halves)]
            targets = [dst[place * pitch + first :] for place in places]
            params = asc.TransDataTo5HDParams(False, False, repeats, *strides)
            asc.trans_data_to_5hd(targets, sources, params)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, rows: int) -> None:
        row_bytes = self._plan.columns * src.dtype.itemsize
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, row_bytes, 0, 0))


class _ByGathers:
    """A tile comes and goes in one burst, and is gathered into columns and back."""

    def __init__(self, pipe: asc.TPipe, plan: _Plan, dtype: asc.DataType) -> None:
        self.pitch, self._size = plan.columns, plan.height * plan.columns
        there, back, spare = (
            scratch(pipe, name, asc.int32, self._size) for name in ("there", "back", "spare")
        )
        size = dtype.itemsize
        write_offsets(there, spare, (plan.columns, plan.height), (size, plan.columns * size))
        write_offsets(back, spare, (plan.height, plan.columns), (size, plan.height * size))
        self._there, self._back = (each.reinterpret_cast(asc.uint32) for each in (there, back))

    def load(self, dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int) -> None:
        copy_run(dst, src, rows * self.pitch)

    def turned(self, loaded: asc.LocalTensor, room: asc.LocalTensor) -> asc.LocalTensor:
        gather_by_bytes(room, loaded, self._there, 0, self._size)
        return room

    def turn_back(self, dst: asc.LocalTensor, src: asc.LocalTensor, rows: int) -> None:
        gather_by_bytes(dst, src, self._back, 0, rows * self.pitch)

    def store(self, dst: asc.GlobalTensor, src: asc.LocalTensor, rows: int) -> None:
        copy_run(dst, src, rows * self.pitch)


@asc.jit(index_bits=64, emulate=True)
def short_softmax_kernel(x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, plan: _Plan) -> None:
    pipe, dtype, xs, ys = asc.TPipe(), x_gm.dtype, global_tensor(x_gm), global_tensor(y_gm)
    largest = Tile(0, 0, plan.columns, plan.height, plan.height)
    mover = (_ByNddma if plan.fused else _ByGathers)(pipe, plan, dtype)
    passes: Passes = InRegisters() if plan.fused else ThroughUb(pipe, largest)
    inward, outward = (
        asc.TQue(asc.TPosition.VECIN, name="x"),
        asc.TQue(asc.TPosition.VECOUT, name="y"),
    )
    pipe.init_buffer(inward, plan.buffer_num, largest.size * dtype.itemsize)
    pipe.init_buffer(outward, plan.buffer_num, plan.height * mover.pitch * dtype.itemsize)
    powers, columns = (
        scratch(pipe, "powers", WIDE, largest.size),
        scratch(pipe, "columns", dtype, largest.size),
    )
    peak, total = (scratch(pipe, name, WIDE, plan.height) for name in ("peak", "total"))

    first = asc.get_block_idx() * plan.share * plan.height
    for row in asc.range(first, min(first + plan.share * plan.height, plan.rows), plan.height):
        rows = int(min(plan.height, plan.rows - row))
        tile, x = largest._replace(columns=rows), inward.alloc_tensor(dtype)
        mover.load(x, xs[row * plan.columns :], rows)
        inward.enque(x)
        x = inward.deque(dtype)
        wide = passes.widened(mover.turned(x, columns), powers, tile.size)
        passes.run(tile, wide, total=Total("max", peak, "columns"))
        sums = Total("sum", total, "columns")
        passes.run(tile, wide, ("sub", Matrix(peak, 0)), ("exp",), into=[powers], total=sums)
        inward.free_tensor(x)
        passes.run(tile, powers, ("div", Matrix(total, 0)), into=[columns])
        y = outward.alloc_tensor(dtype)
        mover.turn_back(y, columns, rows)
        outward.enque(y)
        y = outward.deque(dtype)
        mover.store(ys[row * plan.columns :], y, rows)
        outward.free_tensor(y)


def launch(target: Target, x: TensorSpec, buffer_num: int) -> Launch | None:
    """Return the launch, or None if the usual kernel has these rows."""
    columns, size = x.shape[-1] if x.shape else 1, x.dtype.itemsize
    if x.dtype not in FLOATS or not x.size or columns > _MOST_COLUMNS:
        return None
    rows, fused = x.size // columns, target.chip.features.register_vectors
    is_many = rows > _MANY_ROWS * target.cores
    if fused:
        is_wanted = is_many or rows < _FEW_ROWS * target.cores
        pitch = round_up(columns, BLOCK_BYTES // size)
        row_bytes = pitch * (2 * buffer_num * size + 2 * WIDE.itemsize) + 2 * WIDE.itemsize
    else:
        is_wanted = is_many and columns * size % BLOCK_BYTES > 0
        # Two float32 tiles, and two tables with a spare.
        row_bytes = columns * ((2 * buffer_num + 1) * size + 5 * WIDE.itemsize) + 2 * WIDE.itemsize
    fitting = (target.ub_bytes - (0 if fused else _RESERVED_BYTES)) // row_bytes
    height = round_down(min(fitting, _SIDE * MOST_REPEATS), LANES)
    # The vendor fills a tile before it takes another core.
    height = min(height, round_up(ceil_div(rows, 1 if fused else target.cores), LANES))
    if not is_wanted or height < LANES:
        return None
    share = ceil_div(ceil_div(rows, height), target.cores)
    plan = _Plan(rows, columns, height, share, buffer_num, fused)
    return Launch(short_softmax_kernel, plan.blocks, [x], (plan,), tiling=plan.report)
