"""Taking and replacing rows by index: embeddings, and the caches of keys and values.

The scalar unit reads the indexes from UB, and each row is one copy. After hicann/ops-nn@e5c3fa9,
index/gather_v2/op_kernel/arch35/gather_v2_simd_two_dim.h and
index/scatter_nd_update/op_kernel/arch22/scatter_nd_update_hp.h.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES, Array

from ..common.buffers import global_tensor, scratch
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, capacity, plan_rows


@asc.jit(index_bits=64)
def gather_rows_kernel(
    table_gm: asc.GlobalAddress,
    indexes_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    tiling: Tiling,
    table_rows: int,
) -> None:
    table, y = global_tensor(table_gm, asc.uint8), global_tensor(y_gm, asc.uint8)
    for queue, tile, rows in _tiles(indexes_gm, tiling, table_rows):
        local = queue.alloc_tensor(asc.uint8)
        for place, row in enumerate(rows):
            source = table[row * tiling.columns + tile.column :]
            asc.data_copy_pad(local[place * tile.pitch :], source, _bursts(1, tile))
        queue.enque(local)
        local = queue.deque(asc.uint8)
        target = y[tile.row * tiling.columns + tile.column :]
        asc.data_copy_pad(target, local, _bursts(tile.rows, tile))
        queue.free_tensor(local)


@asc.jit(index_bits=64)
def scatter_rows_kernel(
    table_gm: asc.GlobalAddress,
    indexes_gm: asc.GlobalAddress,
    updates_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    tiling: Tiling,
    table_rows: int,
) -> None:
    updates, table = global_tensor(updates_gm, asc.uint8), global_tensor(y_gm, asc.uint8)
    for queue, tile, rows in _tiles(indexes_gm, tiling, table_rows):
        local = queue.alloc_tensor(asc.uint8)
        source = updates[tile.row * tiling.columns + tile.column :]
        asc.data_copy_pad(local, source, _bursts(tile.rows, tile))
        queue.enque(local)
        local = queue.deque(asc.uint8)
        for place, row in enumerate(rows):
            target = table[row * tiling.columns + tile.column :]
            asc.data_copy_pad(target, local[place * tile.pitch :], _bursts(1, tile))
        queue.free_tensor(local)


def _bursts(rows: int, tile: Tile) -> asc.DataCopyExtParams:
    """A tile of several rows has them whole, so they have no gaps in GM."""
    return asc.DataCopyExtParams(rows, tile.columns, 0, 0)


def _tiles(
    indexes_gm: asc.GlobalAddress, tiling: Tiling, table_rows: int
) -> Iterator[tuple[asc.TQueBind, Tile, Iterator[int]]]:
    """Yield the queue for each tile, the tile, and the rows of the table that it goes with."""
    pipe, queue = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, name="rows")
    pipe.init_buffer(queue, tiling.buffer_num, tiling.largest.size)
    indexes = global_tensor(indexes_gm)
    local = scratch(pipe, "indexes", indexes.dtype, tiling.largest.rows)
    for band in tiling.bands():
        nbytes = band.rows * indexes.dtype.itemsize
        asc.data_copy_pad(local, indexes[band.row :], asc.DataCopyExtParams(1, nbytes, 0, 0))
        for tile in tiling.parts(band):
            yield queue, tile, (int(local.get_value(x)) % table_rows for x in range(tile.rows))


def _launch(
    kernel: Any,
    target: Target,
    table: TensorSpec,
    indexes: TensorSpec,
    tile: int | None,
    buffer_num: int | None,
    **launch: Any,
) -> Launch:
    if indexes.dtype not in (asc.int32, asc.int64):
        raise Error(f"indexes is {indexes.dtype}, but must be int32 or int64. Cast it first.")
    if not table.shape or not table.size:
        raise Error(f"table is {table}. Give it at least one row, with elements.")
    itemsize, buffer_num = table.dtype.itemsize, buffers(buffer_num, 2)
    most = capacity(target.ub_bytes, itemsize, BLOCK_BYTES // itemsize, tile) * itemsize
    tiling = plan_rows(
        target,
        indexes.size,
        table.nbytes // table.shape[0],
        Footprint(buffer_num),
        tile=most,
        buffer_num=buffer_num,
        block=BLOCK_BYTES,
    )
    report = {"rowsPerCore": tiling.core_rows, "tileRows": tiling.largest.rows}
    # The 910B's profiles show every core launched, however few the indexes.
    blocks = tiling.blocks if target.chip.features.register_vectors else target.cores
    return Launch(kernel, blocks, args=(tiling, table.shape[0]), tiling=report, **launch)


def _in_range(arrays: list[Array], knobs: dict[str, Any]) -> tuple[list[Array], dict[str, Any]]:
    """Refuse given indexes that a board would follow out of the table, or race on."""
    if len(arrays) > 1 and arrays[0].ndim and arrays[1].dtype.kind in "iu":
        rows, indexes = len(arrays[0]), arrays[1].astype(np.int64)
        for index in indexes[(indexes < -rows) | (indexes >= rows)][:1]:
            raise Error(f"index {index} is outside a table of {rows} rows. Keep it below {rows}.")
        if len(arrays) > 2 and len(np.unique(indexes % max(rows, 1))) < indexes.size:
            raise Error("an index comes twice, and either update might win. Drop one of them.")
    return arrays, knobs


def _gathered(table: Array, indexes: Array) -> Array:
    return np.asarray(np.take(table, indexes.astype(np.int64) % len(table), axis=0))


def _scattered(table: Array, indexes: Array, updates: Array) -> Array:
    result = table.copy()
    result[indexes] = updates
    return result


@operator(
    reference=_gathered,
    ranges=RANGES,
    tolerance=0,
    dtype=["float16", "int32"],
    domain=[(-2, 2), (0, 2**31 - 1)],
    adapt=_in_range,
)
def gather_rows(
    target: Target,
    table: TensorSpec,
    indexes: TensorSpec,
    *,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """table[indexes], along the first axis."""
    outputs = [TensorSpec((*indexes.shape, *table.shape[1:]), table.dtype)]
    return _launch(gather_rows_kernel, target, table, indexes, tile, buffer_num, outputs=outputs)


@operator(
    reference=_scattered,
    ranges=RANGES,
    tolerance=0,
    dtype=["float16", "int32", "float16"],
    domain=[(-2, 2), lambda generator, spec: generator.permutation(spec.size), (-2, 2)],
    adapt=_in_range,
)
def scatter_rows(
    target: Target,
    table: TensorSpec,
    indexes: TensorSpec,
    updates: TensorSpec,
    *,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """table[indexes] = updates, along the first axis and in place. No index may come twice."""
    wanted = TensorSpec((*indexes.shape, *table.shape[1:]), table.dtype)
    if updates != wanted:
        raise Error(f"updates is {updates}. Give it a row of the table for each index: {wanted}.")
    if indexes.size > math.prod(table.shape[:1]):
        raise Error(f"{indexes.size} indexes cannot all differ in {table}. Give fewer.")
    launch = {"outputs": [table], "in_place": {0: 0}}
    return _launch(scatter_rows_kernel, target, table, indexes, tile, buffer_num, **launch)
