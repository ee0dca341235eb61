"""Layer normalisation over the last axis.

The kernel here is the 910B's, after hicann/ops-nn@e5c3fa9,
norm/layer_norm_v4/op_kernel/layer_norm_v4_single_read.h. Its way with rows beyond a tile is ours.
"""

from __future__ import annotations

import numpy as np

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, Within

from ..common.wide import WIDE, inverse_root
from ..reduce.passes import PerRow, Step, Total
from . import checks, layer_norm_950
from .core import Core, weights_bytes
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, plan_rows

_MOST_ROWS_IN_TURN = 32


@asc.jit(index_bits=64)
def layer_norm_kernel(
    x_gm: asc.GlobalAddress,
    weight_gm: asc.GlobalAddress,
    bias_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    mean_gm: asc.GlobalAddress,
    rstd_gm: asc.GlobalAddress,
    tiling: Tiling,
    eps: float,
) -> None:
    with Core(tiling) as core:
        xs, ys = core.input(x_gm, "x"), core.output(y_gm, "y")
        means = core.output(mean_gm, "mean", size=core.statistic_size)
        rstds = core.output(rstd_gm, "rstd", size=core.statistic_size)
        weights, biases = core.weights(weight_gm, "weight"), core.weights(bias_gm, "bias")
        centred, variance = core.wide("centred"), core.statistic("variance")
        of_part = core.statistic("part's mean"), core.statistic("part's variance")
        run = core.passes.run

        def moments(tile: Tile, x: asc.LocalTensor, *results: asc.LocalTensor) -> None:
            mean, spread = (Total("sum", each, "rows in turn") for each in results)
            share: Step = "mul", 1 / tile.columns
            x = core.passes.widened(x, centred, tile.size)
            run(tile, x, share, total=mean)
            run(tile, x, ("sub", PerRow(mean.dst, "scalar")), into=[centred])
            run(tile, centred, ("square",), share, total=spread)

        def finish(tile: Tile, source: asc.LocalTensor, *steps: Step) -> None:
            with weights.of(tile) as weight, biases.of(tile) as bias, ys.writing(tile) as y:
                run(tile, source, *steps, ("mul", weight), ("add", bias), into=[y])

        for band in tiling.bands():
            with means.writing(band.per_row) as mean, rstds.writing(band.per_row) as rstd:
                scale: Step = "mul", PerRow(rstd, "scalar")
                if tiling.splits_rows:
                    for tile in tiling.parts(band):
                        with xs.reading(tile) as x:
                            moments(tile, x, *(of_part if tile.column else (mean, variance)))
                        if tile.column:
                            _merge(mean, variance, *of_part, int(tile.column), tile.columns)
                    inverse_root(rstd, variance, eps, 1)
                    for tile in tiling.parts(band):
                        with xs.reading(tile) as x:
                            finish(tile, x, ("sub", PerRow(mean, "scalar")), scale)
                else:
                    with xs.reading(band) as x:  # the vendor's scratch, and so held throughout
                        moments(band, x, mean, variance)
                        inverse_root(rstd, variance, eps, band.rows)
                        finish(band, centred, scale)


def _merge(
    mean: asc.LocalTensor,
    variance: asc.LocalTensor,
    new_mean: asc.LocalTensor,
    new_variance: asc.LocalTensor,
    count: int,
    new_count: int,
) -> None:
    """Extend the moments of `count` elements by those of some more, as Chan and others do."""
    old, new = count / (count + new_count), new_count / (count + new_count)
    gap = new_mean
    asc.sub(gap, new_mean, mean, 1)
    asc.axpy(mean, gap, new, 1)
    asc.mul(gap, gap, gap, 1)
    asc.muls(variance, variance, old, 1)
    asc.axpy(variance, new_variance, new, 1)
    asc.axpy(variance, gap, old * new, 1)


def _reference(x: Array, weight: Array, bias: Array, eps: float) -> tuple[Within, ...]:
    wide, scale, shift = checks.exact(x, weight.reshape(-1), bias.reshape(-1))
    mean, size = (each.mean(axis=-1, keepdims=True) for each in (wide, np.abs(wide)))
    rstd = 1 / np.sqrt(wide.var(axis=-1, keepdims=True) + eps)
    terms = (np.abs(wide) + size) * rstd * np.abs(scale) + np.abs(shift)
    return (
        checks.close_to((wide - mean) * rstd * scale + shift, x.dtype, terms),
        checks.close_to(mean, np.float32, size),
        checks.close_to(rstd, np.float32),
    )


@operator(reference=_reference, ranges=RANGES)
def layer_norm(
    target: Target,
    x: TensorSpec,
    weight: TensorSpec,
    bias: TensorSpec,
    *,
    eps: float = 1e-5,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """(x - mean) / sqrt(variance + eps) * weight + bias, with each row's mean and 1 / sqrt."""
    checks.require_floats(x=x)
    rows, columns = checks.as_matrix("x", x)
    checks.require_per_column(columns, weight=weight, bias=bias)
    eps = checks.number("eps", eps)
    if target.chip.features.register_vectors:
        return layer_norm_950.launch(target, x, (weight, bias), eps, tile, buffer_num)
    buffer_num, most_rows = buffers(buffer_num, 1), _MOST_ROWS_IN_TURN
    footprint = Footprint(
        2 * buffer_num * x.dtype.itemsize + 2 * WIDE.itemsize, weights_bytes(target, weight, bias)
    )
    tiling = plan_rows(
        target, rows, columns, footprint, tile=tile, buffer_num=buffer_num, most_rows=most_rows
    )
    outputs = [x, checks.per_row(x), checks.per_row(x)]
    return Launch(layer_norm_kernel, tiling.blocks, outputs, (tiling, eps), tiling=tiling.report)
