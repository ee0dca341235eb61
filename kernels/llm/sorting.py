"""Sorting each row, and taking its k first.

Keys become float32, and go through the vector unit's sort of 32 and its merges, as in
hicann/ops-math, math/sort/op_kernel/arch35/sort_merge_sort.h. Carrying the best k from each part
of a long row into the next is our own way.
"""

from __future__ import annotations

import math

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import MOST_REPEATS, Array, ceil_div, round_up, truth_value, whole_number

from ..common.buffers import scratch
from ..common.wide import WIDE, narrow, widened
from ..reduce.matrix import Matrix, fill
from . import checks
from .core import Core
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, plan_rows

GROUP = 32
"""The keys that the first round sorts together."""


class Sorter:
    """Room to sort `size` float32 keys downwards and stably, with an index each."""

    BYTES_PER_KEY = 24

    def __init__(self, pipe: asc.TPipe, size: int) -> None:
        self.keys = scratch(pipe, "keys", WIDE, size)
        self.indexes = scratch(pipe, "indexes", asc.int32, size)
        self._records, self._spare = (
            scratch(pipe, name, WIDE, asc.get_sort_len(size)) for name in ("records", "merged")
        )

    def sort(self, count: int, first: int, indexes: asc.LocalTensor) -> None:
        """Sort `count` keys. Leave the `first` so many in `keys`, and theirs in `indexes`."""
        padded = round_up(count, GROUP)
        fill(Matrix(self.keys, padded), -math.inf, 1, count, padded)
        unsigned = self.indexes.reinterpret_cast(asc.uint32)
        asc.sort(self._records, self.keys, unsigned, self._spare, padded // GROUP, True)
        groups = ceil_div(first, GROUP)
        asc.extract(self.keys, indexes.reinterpret_cast(asc.uint32), self._records, groups)


@asc.jit(index_bits=64)
def top_k_kernel(
    x_gm: asc.GlobalAddress,
    values_gm: asc.GlobalAddress,
    indexes_gm: asc.GlobalAddress,
    tiling: Tiling,
    k: int,
    descending: bool,
) -> None:
    core, kept = Core(tiling, has_passes=False), round_up(k, GROUP)
    xs = core.input(x_gm, "x")
    values_out = core.output(values_gm, "values", stride=k, size=kept)
    indexes_out = core.output(indexes_gm, "best indexes", stride=k, size=kept)
    sorter = Sorter(core.pipe, tiling.largest.pitch + (kept if tiling.splits_rows else 0))
    for band in tiling.bands():
        for tile in tiling.parts(band):
            # The best so far stay in front, so that of equal keys the earlier wins.
            start = kept if tile.column else 0
            keys = sorter.keys[start:]
            with xs.reading(tile) as x:
                wide = widened(x, keys, tile.columns)
                if wide is x or not descending:  # the unit sorts only downwards
                    asc.muls(keys, wide, 1 if descending else -1, tile.columns)
            asc.create_vec_index(sorter.indexes[start:], int(tile.column), tile.pitch)
            sorter.sort(start + tile.columns, k, sorter.indexes)
        result = Tile(band.row, 0, 1, k, kept)
        if not descending:
            asc.muls(sorter.keys, sorter.keys, -1, k)
        with values_out.writing(result) as values, indexes_out.writing(result) as indexes:
            narrow(values, sorter.keys, k)
            asc.data_copy(indexes, sorter.indexes, kept)


def _launch(
    target: Target,
    x: TensorSpec,
    k: int,
    descending: bool,
    tile: int | None,
    buffer_num: int | None,
) -> Launch:
    checks.require_floats(x=x)
    rows, columns = checks.as_matrix("x", x)
    buffer_num, kept = buffers(buffer_num, 1), round_up(k, GROUP)
    per_key = buffer_num * x.dtype.itemsize + Sorter.BYTES_PER_KEY
    results = kept * buffer_num * (x.dtype.itemsize + asc.int32.itemsize)
    most = min(MOST_REPEATS * GROUP, whole_number("tile", tile or MOST_REPEATS * GROUP, GROUP))

    def plan(carried: int) -> Tiling | None:
        footprint = Footprint(per_key, fixed=results + carried * Sorter.BYTES_PER_KEY)
        if footprint.fixed + kept * per_key > target.ub_bytes * 31 // 32 or most - carried < kept:
            return None
        return plan_rows(
            target,
            rows,
            columns,
            footprint,
            tile=most - carried,
            buffer_num=buffer_num,
            block=GROUP,
            most_rows=1,
        )

    tiling = plan(0)
    if tiling and tiling.splits_rows:
        tiling = plan(kept)
    if not tiling or tiling.largest.pitch < kept:
        raise Error(
            f"a core sorts within one tile, which cannot hold the {k} first of {columns} keys. "
            "Use top_k with a smaller k, or raise tile or ub_bytes."
        )
    shape = (*x.shape[:-1], k)
    outputs = [TensorSpec(shape, x.dtype), TensorSpec(shape, asc.int32)]
    return Launch(
        top_k_kernel, tiling.blocks, outputs, (tiling, k, descending), tiling=tiling.report
    )


def _sorted(x: Array, descending: bool) -> tuple[Array, Array]:
    keys = x.astype(np.float64)
    order = np.lexsort((-keys if descending else keys, ~np.isnan(keys)), axis=-1)
    return np.take_along_axis(x, order, -1), order.astype(np.int32)


def _first(x: Array, k: int, largest: bool) -> tuple[Array, ...]:
    return tuple(each[..., :k] for each in _sorted(x, largest))


@operator(reference=_sorted, ranges=RANGES, tolerance=0)
def sort(
    target: Target,
    x: TensorSpec,
    *,
    descending: bool = False,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """Each row in order, and where each element came from. It is stable, and NaN comes first."""
    columns = checks.as_matrix("x", x)[1]
    return _launch(target, x, columns, truth_value("descending", descending), tile, buffer_num)


def checked_k(k: int, x: TensorSpec) -> int:
    columns = checks.as_matrix("x", x)[1]
    if whole_number("k", k) > columns:
        raise Error(f"k is {k}, but the rows of x, {x}, have {columns} elements. Lower k.")
    return int(k)


@operator(reference=_first, ranges=RANGES, tolerance=0)
def top_k(
    target: Target,
    x: TensorSpec,
    *,
    k: int = 8,
    largest: bool = True,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """The k largest or smallest elements of each row, in order, and where they came from."""
    return _launch(target, x, checked_k(k, x), truth_value("largest", largest), tile, buffer_num)
