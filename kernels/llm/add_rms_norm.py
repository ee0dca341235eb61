"""A residual addition and the RMS normalisation that follows it.

After hicann/ops-nn@e5c3fa9, norm/add_rms_norm/op_kernel: add_rms_norm.h for long rows and
add_rms_norm_merge_n.h for short ones, and on the 950 arch35/add_rms_norm_regbase.h.
"""

from __future__ import annotations

import numpy as np

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import MOST_REPEATS, Array, Within

from ..common.wide import WIDE, inverse_root
from ..reduce.matrix import Matrix
from ..reduce.passes import PerRow, Step
from . import checks
from .core import Core
from .statistics import running
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, plan_rows

_SHORT_ROW = 2000
"""On the 910B only rows up to this length share a tile, and have two buffers."""


@asc.jit(index_bits=64)
def add_rms_norm_kernel(
    x_gm: asc.GlobalAddress,
    residual_gm: asc.GlobalAddress,
    weight_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    rstd_gm: asc.GlobalAddress,
    sum_gm: asc.GlobalAddress,
    tiling: Tiling,
    eps: float,
) -> None:
    with Core(tiling) as core:
        xs, residuals = core.input(x_gm, "x"), core.input(residual_gm, "residual")
        ys = core.output(y_gm, "y")
        sums = core.output(sum_gm, "sum") if tiling.fused else ys.beside(sum_gm)
        rstds = core.output(rstd_gm, "rstd", size=core.statistic_size, buffer_num=2)
        weights = core.weights(weight_gm, "weight", widen=False)
        wide, mean, part = core.wide("wide"), core.statistic("mean"), core.statistic("part")
        run = core.passes.run

        def normalise(tile: Tile, source: asc.LocalTensor, rstd: asc.LocalTensor) -> None:
            scale: Step = "mul", PerRow(rstd, "scalar" if tile.rows == 1 else "blocks")
            with weights.of(tile) as weight, ys.writing(tile) as y:
                if tiling.fused:
                    run(tile, source, scale, ("mul", weight), into=[y])
                else:  # the vendor rounds before it weights, as PyTorch's models do
                    run(tile, source, scale, into=[y], via=wide)
                    run(tile, y, ("mul", weight), into=[y], via=wide)

        for band in tiling.bands():
            for tile in tiling.parts(band):
                x, residual = xs.load(tile), residuals.load(tile)
                with sums.writing(tile) as total:
                    run(tile, x, ("add", Matrix(residual, tile.pitch)), into=[wide, total])
                xs.free(x)
                with running("sum", mean, part, tile) as squares:
                    run(tile, wide, ("square",), ("mul", 1 / tiling.columns), total=squares)
                if tiling.splits_rows:
                    residuals.free(residual)
            with rstds.writing(band.per_row) as rstd:
                inverse_root(rstd, mean, eps, band.rows)
                if tiling.splits_rows:
                    asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # the sums must have reached GM
                    for tile in tiling.parts(band):
                        with xs.beside(sum_gm).reading(tile) as total:
                            normalise(tile, total, rstd)
                else:
                    normalise(band, wide, rstd)
                    # The vendor's residual lies in its scratch, so the next cannot come sooner.
                    residuals.free(residual)


def _reference(x: Array, residual: Array, weight: Array, eps: float) -> tuple[Within, ...]:
    total = np.add(*checks.exact(x, residual))
    rstd = 1 / np.sqrt(np.mean(total**2, axis=-1, keepdims=True) + eps)
    y = total * rstd * weight.astype(np.float64).reshape(-1)
    rounded = checks.close_to(y, x.dtype, roundings=3)
    return rounded, checks.close_to(rstd, np.float32), checks.close_to(total, x.dtype)


@operator(reference=_reference, ranges=RANGES)
def add_rms_norm(
    target: Target,
    x: TensorSpec,
    residual: TensorSpec,
    weight: TensorSpec,
    *,
    eps: float = 1e-6,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """The RMS normalisation of x + residual, each row's 1 / rms, and the sum itself."""
    checks.require_floats(x=x)
    checks.require_alike(x=x, residual=residual)
    rows, columns = checks.as_matrix("x", x)
    checks.require_per_column(columns, weight=weight)
    fused = target.chip.features.register_vectors
    shares_tiles = fused or columns <= _SHORT_ROW
    buffer_num = buffers(buffer_num, 2 if shares_tiles else 1)
    queues, wide_buffers = (4, 1) if fused else (3, 2)
    per_element = queues * buffer_num * x.dtype.itemsize + wide_buffers * WIDE.itemsize
    tiling = plan_rows(
        target,
        rows,
        columns,
        Footprint(per_element, weight.dtype.itemsize),
        tile=tile,
        buffer_num=buffer_num,
        most_rows=MOST_REPEATS if shares_tiles else 1,
    )
    arguments = tiling, checks.number("eps", eps)
    outputs = [x, checks.per_row(x), x]
    return Launch(add_rms_norm_kernel, tiling.blocks, outputs, arguments, tiling=tiling.report)
