"""The gradients of RMS normalisation.

After hicann/ops-nn@e5c3fa9, norm/rms_norm_grad/op_kernel/rms_norm_grad_split_n_high_precision.h.
"""

from __future__ import annotations

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import MOST_REPEATS, Array, Within, round_up

from ..common.buffers import global_tensor
from ..common.wide import HALF_BLOCK, WIDE
from ..reduce.matrix import Matrix
from ..reduce.passes import PerRow
from . import checks
from .core import Core, weights_bytes
from .statistics import running
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, plan_rows

_SHORT_ROW = 640
"""On the 910B only rows up to this length share a tile."""


@asc.jit(index_bits=64)
def rms_norm_grad_kernel(
    dy_gm: asc.GlobalAddress,
    x_gm: asc.GlobalAddress,
    rstd_gm: asc.GlobalAddress,
    weight_gm: asc.GlobalAddress,
    dx_gm: asc.GlobalAddress,
    dweight_gm: asc.GlobalAddress,
    tiling: Tiling,
) -> None:
    with Core(tiling) as core:
        if asc.get_block_idx() == 0:  # every core adds its share to these zeros
            asc.fill(global_tensor(dweight_gm), tiling.columns, 0)
        asc.sync_all()
        dys, xs, dxs = core.input(dy_gm, "dy"), core.input(x_gm, "x"), core.output(dx_gm, "dx")
        rstds = core.input(rstd_gm, "rstd", size=core.statistic_size)
        pitch = round_up(tiling.columns, HALF_BLOCK)
        dweights = core.output(dweight_gm, "dweight", size=pitch, buffer_num=1)
        weights = core.weights(weight_gm, "weight")
        normed, weighted, product = map(core.wide, ("x * rstd", "dy * weight", "product"))
        rstd, mean, part = map(core.statistic, ("rstd", "mean", "part"))
        by_rstd, by_mean = (
            PerRow(each, "scalar" if tiling.largest.rows == 1 else "broadcast")
            for each in (rstd, mean)
        )
        run = core.passes.run

        def stretched(weight: Matrix, tile: Tile) -> Matrix:
            """Without registers, the vendor gives each of several rows a copy of the weights."""
            if tiling.fused or tiling.largest.rows == 1:
                return weight
            asc.adv.broadcast(product, weight.tensor, (tile.rows, tile.pitch), (1, tile.pitch))
            return Matrix(product, tile.pitch)

        def prepare(tile: Tile, dweight: asc.LocalTensor | None) -> None:
            """Fill `normed` and `weighted`, and add the tile's share to `dweight` if given."""
            with xs.reading(tile) as x, dys.reading(tile) as dy, weights.of(tile) as weight:
                run(tile, x, ("mul", by_rstd), into=[normed])
                wide_dy = core.passes.widened(dy, weighted, tile.size)
                if dweight is not None:
                    run(tile, wide_dy, ("mul", Matrix(normed, tile.pitch)), into=[product])
                    sums = dweight[int(tile.column) :]
                    for row in range(tile.rows):
                        asc.add(sums, product[row * tile.pitch :], sums, tile.columns)
                run(tile, wide_dy, ("mul", stretched(weight, tile)), into=[weighted])

        with dweights.writing(Tile(0, 0, 1, tiling.columns, pitch)) as dweight:
            asc.duplicate(dweight, 0, pitch)
            for band in tiling.bands():
                with rstds.reading(band.per_row) as loaded:
                    # Reading an input with the scalar unit would keep the fast engine from
                    # skipping rows, so it reads a copy.
                    asc.adds(rstd, loaded, 0, band.rows)
                for tile in tiling.parts(band):
                    prepare(tile, dweight)
                    with running("sum", mean, part, tile) as total:
                        run(tile, weighted, ("mul", Matrix(normed, tile.pitch)), total=total)
                asc.muls(mean, mean, 1 / tiling.columns, band.rows)
                for tile in tiling.parts(band):
                    if tiling.splits_rows:
                        prepare(tile, None)
                    run(tile, normed, ("mul", by_mean), into=[product])
                    with dxs.writing(tile) as dx:
                        steps = ("sub", Matrix(product, tile.pitch)), ("mul", by_rstd)
                        run(
                            tile,
                            weighted,
                            *steps,
                            into=[dx],
                            via=dx if dx.dtype is WIDE else product,
                        )
            asc.set_atomic_add(WIDE)
        asc.set_atomic_none()


def _reference(dy: Array, x: Array, rstd: Array, weight: Array) -> tuple[Within, ...]:
    gradient, wide, scale, weights = checks.exact(dy, x, rstd, weight.reshape(-1))
    scale = scale.reshape((*x.shape[:-1], 1))
    direct = gradient * weights * scale
    through_rms = direct * wide * scale**2
    dx = direct - wide * through_rms.mean(axis=-1, keepdims=True)
    terms = np.abs(direct) + np.abs(wide) * np.abs(through_rms).mean(axis=-1, keepdims=True)
    shares = (gradient * wide * scale).reshape(-1, weight.size)
    dweight, size = (each.sum(axis=0).reshape(weight.shape) for each in (shares, np.abs(shares)))
    return checks.close_to(dx, x.dtype, terms), checks.close_to(dweight, np.float32, size)


@operator(
    reference=_reference,
    ranges=RANGES,
    dtype=["float16", "float16", "float32", "float16"],
    domain=[(-2, 2), (-2, 2), (0.5, 1.5), (-2, 2)],
)
def rms_norm_grad(
    target: Target,
    dy: TensorSpec,
    x: TensorSpec,
    rstd: TensorSpec,
    weight: TensorSpec,
    *,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """The gradients of x and, in float32, of the weight. `rstd` is each row's 1 / rms."""
    checks.require_floats(x=x)
    checks.require_alike(x=x, dy=dy)
    rows, columns = checks.as_matrix("x", x)
    checks.require_per_column(columns, weight=weight)
    if rstd.dtype is not WIDE or rstd.size != rows:
        raise Error(f"rstd is {rstd}. Give a float32 for each row: {checks.per_row(x)}.")
    dweight_bytes = round_up(columns, HALF_BLOCK) * WIDE.itemsize
    if dweight_bytes > target.ub_bytes * 3 // 4:
        raise Error(
            f"the gradient of {columns} weights stays in UB, and leaves too little of its "
            f"{target.ub_bytes} bytes. Use shorter rows, or raise ub_bytes."
        )
    fused, buffer_num = target.chip.features.register_vectors, buffers(buffer_num, 2)
    per_element = 3 * buffer_num * x.dtype.itemsize + (3 if fused else 4) * WIDE.itemsize
    tiling = plan_rows(
        target,
        rows,
        columns,
        Footprint(per_element, weights_bytes(target, weight), dweight_bytes),
        tile=tile,
        buffer_num=buffer_num,
        most_rows=MOST_REPEATS if fused or columns <= _SHORT_ROW else 1,
    )
    outputs = [x, TensorSpec(weight.shape, WIDE)]
    return Launch(rms_norm_grad_kernel, tiling.blocks, outputs, (tiling,), tiling=tiling.report)
