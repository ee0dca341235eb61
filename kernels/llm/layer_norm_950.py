"""Layer normalisation in registers, by the first of three templates that UB has room for.

On the 950, aclnnLayerNorm launches LayerNormV4 and nothing else. The templates, their order and
their buffers are those of hicann/ops-nn@e5c3fa9, norm/layer_norm_v4: op_kernel/arch35 has
layer_norm_v4_two_pass_perf.h, _two_pass.h and _welford.h, and op_host their tilings. The last two
call the library of asc-devkit, impl/adv_api/detail/normalization.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import round_down

from ..common.wide import HALF_BLOCK, LANES, WIDE, Mask, Offset, along_row, load_wide, store_narrow
from ..reduce.matrix import Matrix
from ..reduce.passes import Extent, InRegisters, PerRow, Step
from ..reduce.whole_tiles import MOST_COLUMNS, inverse_roots, partial_pitch, row_sums, sums
from . import checks
from .core import Core, weights_bytes
from .tiling import Footprint, Tile, Tiling, buffers, capacity, plan_rows

reg = asc.reg

_MANY_ROWS, _LONG_ROW = 4096, 8192
"""From both of these on, the vendor gives the room of the centred rows to a taller tile."""
_WELFORD_RESERVED_BYTES = 5632


class _Moments(NamedTuple):
    """A float32 for each row of a tile or, in Welford's method, for each column."""

    mean: asc.LocalTensor
    spread: asc.LocalTensor
    """The variance of a row; the sum of a column's squared deviations."""


@asc.jit(index_bits=64)
def layer_norm_950_kernel(
    x_gm: asc.GlobalAddress,
    weight_gm: asc.GlobalAddress,
    bias_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    mean_gm: asc.GlobalAddress,
    rstd_gm: asc.GlobalAddress,
    tiling: Tiling,
    eps: float,
    keeps_centred: bool,
) -> None:
    with Core(tiling) as core:
        xs, ys = core.input(x_gm, "x"), core.output(y_gm, "y")
        means = core.output(mean_gm, "mean", size=core.statistic_size)
        rstds = core.output(rstd_gm, "rstd", size=core.statistic_size)
        buffer_num = tiling.buffer_num if tiling.splits_rows else 1
        weights = core.weights(weight_gm, "weight", buffer_num=buffer_num)
        biases = core.weights(bias_gm, "bias", buffer_num=buffer_num)
        variance, largest = core.statistic("variance"), tiling.largest
        partials = core.wide("partial sums", largest.rows * partial_pitch(largest.columns) or 1)
        centred = core.wide("centred") if keeps_centred else None
        welford = _Welford(core, partials) if tiling.splits_rows else None

        def finish(
            tile: Tile, x: asc.LocalTensor, mean: asc.LocalTensor, rstd: asc.LocalTensor
        ) -> None:
            source, centre = (x, mean) if centred is None else (centred, None)
            with weights.of(tile) as weight, biases.of(tile) as bias, ys.writing(tile) as y:
                asc.vf_call(_normalise, y, source, centre, rstd, weight, bias, _extent(tile))

        for band in tiling.bands():
            with means.writing(band.per_row) as mean, rstds.writing(band.per_row) as rstd:
                moments, each_row = _Moments(mean, variance), Extent(band.rows, 1, 1)
                if welford is None:
                    with xs.reading(band) as x:
                        _two_passes(moments, x, centred, partials, _extent(band))
                        inverse_roots(rstd, variance, each_row, eps)
                        finish(band, x, mean, rstd)
                    continue
                welford.clear()
                for tile in tiling.parts(band):
                    with xs.reading(tile) as x:
                        welford.update(x, tile)
                welford.combine(moments)
                inverse_roots(rstd, variance, each_row, eps)
                for tile in tiling.parts(band):
                    with xs.reading(tile) as x:
                        finish(tile, x, mean, rstd)


def _extent(tile: Tile) -> Extent:
    return Extent(tile.rows, tile.columns, tile.pitch)


def _two_passes(
    moments: _Moments,
    x: asc.LocalTensor,
    centred: asc.LocalTensor | None,
    partials: asc.LocalTensor,
    extent: Extent,
) -> None:
    """Find each row's mean, then its variance. The second pass may store x less its mean."""
    share = 1 / extent.columns

    def element(offset: Offset, mask: Mask) -> asc.RegTensor:
        return reg.muls(load_wide(x, offset, mask), share, mask=mask)

    def square(
        value: asc.RegTensor, centre: asc.RegTensor, offset: Offset, mask: Mask
    ) -> asc.RegTensor:
        gap = reg.sub(value, centre, mask=mask)
        if centred is not None:
            reg.store_align(centred, gap, offset, mask=mask)
        return reg.muls(reg.mul(gap, gap, mask=mask), share, mask=mask)

    def loaded_square(centre: asc.RegTensor, offset: Offset, mask: Mask) -> asc.RegTensor:
        return square(load_wide(x, offset, mask), centre, offset, mask)

    def squares(row: Offset) -> functools.partial[asc.RegTensor]:
        return functools.partial(loaded_square, reg.load_broadcast(moments.mean, row))

    def short_rows() -> None:
        """A row of one or two registers stays in them for both passes."""
        starts = range(0, extent.columns, LANES)
        masks = [reg.update_mask(extent.columns - each, WIDE) for each in starts]
        for row in reg.loop(extent.rows):
            places = [(row * extent.pitch + at, on) for at, on in zip(starts, masks, strict=True)]
            held = [(load_wide(x, at, mask), at, mask) for at, mask in places]
            mean = _total([reg.muls(value, share, mask=mask) for value, _, mask in held])
            reg.store_first(moments.mean, mean, row)
            centre = reg.duplicate(mean)
            variance = _total([square(value, centre, at, mask) for value, at, mask in held])
            reg.store_first(moments.spread, variance, row)

    if extent.columns <= 2 * LANES:
        asc.vf_call(short_rows)
    else:
        row_sums(moments.mean, lambda _: element, partials, extent)
        row_sums(moments.spread, squares, partials, extent)


def _total(terms: Sequence[asc.RegTensor]) -> asc.RegTensor:
    return reg.reduce_sum(functools.reduce(reg.add, terms))


class _Welford:
    """Running moments for each column of a part, over the parts of one row."""

    def __init__(self, core: Core, partials: asc.LocalTensor) -> None:
        self._columns = _Moments(core.wide("means"), core.wide("deviations"))
        self._terms, self._partials = core.wide("terms"), partials
        self._length, self._width = core.tiling.columns, core.tiling.largest.columns

    def clear(self) -> None:
        def function() -> None:
            zero = reg.duplicate(0, WIDE)
            for column, mask in along_row(self._width):
                for each in self._columns:
                    reg.store_align(each, zero, column, mask=mask)

        asc.vf_call(function)

    def update(self, x: asc.LocalTensor, part: Tile) -> None:
        share = 1 / (int(part.column) // self._width + 1)

        def function() -> None:
            for column, mask in along_row(part.columns):
                value = load_wide(x, column, mask)
                mean, spread = (reg.load_align(each, column) for each in self._columns)
                gap = reg.sub(value, mean, mask=mask)
                mean = reg.add(reg.muls(gap, share, mask=mask), mean, mask=mask)
                growth = reg.mul(gap, reg.sub(value, mean, mask=mask), mask=mask)
                spread = reg.add(growth, spread, mask=mask)
                for each, new in zip(self._columns, (mean, spread), strict=True):
                    reg.store_align(each, new, column, mask=mask)

        asc.vf_call(function)

    def combine(self, row: _Moments) -> None:
        """Weigh each column by its count, which is one more where a short last part reached."""
        count, reached = divmod(self._length, self._width)
        counts = [(self._width, count), *([(reached, count + 1)] if reached else [])]
        share: Step = "mul", 1 / self._length

        def total(dst: asc.LocalTensor, before: Sequence[Step], after: Sequence[Step]) -> None:
            for width, weight in counts:
                steps: list[Step] = [*before, ("mul", weight), *after, share]
                extent = Extent(1, width, self._width)
                InRegisters().run(extent, self._columns.mean, *steps, into=[self._terms])
            sums(dst, self._terms, self._partials, Extent(1, self._width, self._width))

        total(row.mean, [], [])
        own: Step = "add", Matrix(self._columns.spread, 0)
        total(row.spread, [("sub", PerRow(row.mean)), ("square",)], [own])


def _normalise(
    y: asc.LocalTensor,
    x: asc.LocalTensor,
    mean: asc.LocalTensor | None,
    rstd: asc.LocalTensor,
    weight: Matrix,
    bias: Matrix,
    extent: Extent,
) -> None:
    """Rows go in pairs, which share each load of the weights. Without a mean, x is centred."""

    def together(*rows: Offset) -> None:
        scales = [reg.load_broadcast(rstd, row) for row in rows]
        centres = [None if mean is None else reg.load_broadcast(mean, row) for row in rows]
        for column, mask in along_row(extent.columns):
            factor, shift = (load_wide(each.tensor, column, mask) for each in (weight, bias))
            for row, scale, centre in zip(rows, scales, centres, strict=True):
                value = load_wide(x, row * extent.pitch + column, mask)
                if centre is not None:
                    value = reg.sub(value, centre, mask=mask)
                value = reg.mul_add(reg.mul(value, scale, mask=mask), factor, shift, mask=mask)
                store_narrow(y, value, row * extent.pitch + column, mask)

    for pair in reg.loop(extent.rows // 2):
        together(pair * 2, pair * 2 + 1)
    if extent.rows % 2:
        together(extent.rows - 1)


def launch(
    target: Target,
    x: TensorSpec,
    weights: Sequence[TensorSpec],
    eps: float,
    tile: int | None,
    buffer_num: int | None,
) -> Launch:
    tiling, keeps_centred = _plan(target, x, weights, tile, buffers(buffer_num, 2))
    template = "welford" if tiling.splits_rows else "two_pass_perf" if keeps_centred else "two_pass"
    return Launch(
        layer_norm_950_kernel,
        tiling.blocks,
        [x, checks.per_row(x), checks.per_row(x)],
        (tiling, eps, keeps_centred),
        tiling=lambda: tiling.report() | {"template": template},
    )


def _plan(
    target: Target, x: TensorSpec, weights: Sequence[TensorSpec], tile: int | None, buffer_num: int
) -> tuple[Tiling, bool]:
    """Return the tiling, and whether the centred rows stay in UB."""
    rows, columns = checks.as_matrix("x", x)
    queues, per_column = 2 * buffer_num * x.dtype.itemsize, weights_bytes(target, *weights)
    planned = functools.partial(plan_rows, target, rows, columns, tile=tile, buffer_num=buffer_num)
    if columns <= MOST_COLUMNS and (rows < _MANY_ROWS or columns <= _LONG_ROW - HALF_BLOCK):
        # The vendor counts the weights once for each row, though it keeps one copy.
        tiling = planned(Footprint(queues + WIDE.itemsize + per_column))
        if not tiling.splits_rows:
            return tiling, True
    tiling = planned(Footprint(queues, per_column))
    if tiling.splits_rows:
        per_element = queues + buffer_num * per_column + 3 * WIDE.itemsize
        most = capacity(target.ub_bytes - _WELFORD_RESERVED_BYTES, per_element, HALF_BLOCK, tile)
        width = round_down(most, LANES) or most
        tiling = replace(tiling, largest=Tile(0, 0, 1, width, width))
    return tiling, False
