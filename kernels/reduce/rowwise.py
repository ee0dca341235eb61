"""Softmax and RMS normalisation over the last axis."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import Array, ceil_div

from ..common.buffers import scratch
from ..common.wide import WIDE, WIDE_BLOCK, inverse_root, widened
from . import single_rows, whole_tiles
from .bounds import TOLERANCE, allowance, sum_epsilons
from .matrix import Matrix
from .passes import Extent, PerRow, Step, Total
from .row_tiling import RANGES, RowPlan, as_rms_norm_is_tiled, plan_rows, with_spare_input
from .rows import RowKernel, Stream, row_tiles

_LEAST_FINITE = float(np.finfo(WIDE.numpy).min)
_SMALL_TILE = 1024
_BATCH_ROWS = 64
_EXP: Step = ("exp",)
_SQUARE: Step = ("square",)


@asc.jit(index_bits=64, emulate=True)
def softmax_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, plan: RowPlan) -> None:
    core = RowKernel(plan, x, y)
    for offset, extent in core.row_tiles():
        if plan.splits_rows and plan.fused:
            _softmax_in_three_reads(core, offset)
        elif plan.splits_rows:
            _softmax_of_long_row(core, offset)
        elif plan.fused:
            _softmax_of_tile(core, offset, extent)
        else:
            _softmax_of_rows(core, offset, extent)


def _softmax_of_tile(core: RowKernel, offset: int, extent: Extent) -> None:
    with core.x.reading(offset, extent) as x:
        whole_tiles.exponentials(core.wide, x, extent)
    with core.y.writing(offset, extent) as y:
        whole_tiles.proportions(y, core.wide, core.partials, extent)


def _softmax_of_rows(core: RowKernel, offset: int, extent: Extent) -> None:
    powers = core.wide
    peak, total, _ = core.statistics
    with core.reading_x(offset, extent) as x:
        core.passes.run(extent, x, total=Total("max", peak))
        core.passes.run(
            extent, x, ("sub", PerRow(peak)), _EXP, into=[powers], total=Total("sum", total)
        )
    with core.y.writing(offset, extent) as y:
        core.passes.run(extent, powers, ("div", PerRow(total)), into=[y])


def _softmax_in_three_reads(core: RowKernel, offset: int) -> None:
    """The maximum, the sum and the result. Two parts' exponentials are summed together.

    After hicann/ops-nn@e5c3fa9, activation/softmax_v2/op_kernel/arch35/softmax_v2_ar_recompute.h.
    """
    (peak, total, part), powers, run = core.statistics, core.wide, core.passes.run
    shifted_exp: list[Step] = [("sub", PerRow(peak)), _EXP]
    asc.duplicate(peak, -np.inf, 1)
    asc.duplicate(total, 0, 1)
    for column, extent in core.row_parts():
        with core.x.reading(offset + column, extent) as x:
            run(extent, x, total=Total("max", part))
        asc.max(peak, peak, part, 1)
    for column, extent in core.row_parts(every=2):
        with core.x.reading(offset + column, extent) as x:
            run(extent, x, *shifted_exp, into=[powers])
        if column + extent.columns < core.plan.columns:
            second = core.part_at(column + extent.columns)
            with core.x.reading(offset + column + extent.columns, second) as x:
                run(second, x, *shifted_exp, ("add", Matrix(powers, 0)), into=[powers])
        whole_tiles.sums(part, powers, core.partials, extent)
        asc.add(total, total, part, 1)
    for column, extent in core.row_parts():
        start = offset + column
        with core.x.reading(start, extent) as x, core.y.writing(start, extent) as y:
            run(extent, x, *shifted_exp, ("div", PerRow(total)), into=[y])


def _softmax_of_long_row(core: RowKernel, offset: int) -> None:
    """The online softmax: one pass keeps a running maximum, and a sum that is rescaled to it."""
    peak, total, part = core.statistics
    # Starting from minus infinity would make NaN of a first part that is wholly masked.
    asc.duplicate(peak, _LEAST_FINITE, 1)
    asc.duplicate(total, 0, 1)
    for column, extent in core.row_parts():
        with core.reading_x(offset + column, extent) as x:
            core.passes.run(extent, x, total=Total("max", part))
            asc.max(part, part, peak, 1)
            asc.sub(peak, peak, part, 1)
            asc.exp(peak, peak, 1)
            asc.mul(total, total, peak, 1)
            asc.apply("copy", peak, part, count=1)
            core.passes.run(extent, x, ("sub", PerRow(peak)), _EXP, total=Total("sum", part))
        asc.add(total, total, part, 1)
    for column, extent in core.row_parts():
        start = offset + column
        with core.reading_x(start, extent) as x, core.y.writing(start, extent) as y:
            core.passes.run(
                extent, x, ("sub", PerRow(peak)), _EXP, ("div", PerRow(total)), into=[y]
            )


def _shifted(x: Array) -> Array:
    wide = np.atleast_1d(x).astype(np.float64)
    return np.asarray(wide - wide.max(axis=-1, keepdims=True, initial=-np.inf))


def softmax_reference(x: Array) -> Array:
    powers = np.exp(_shifted(x))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True)).reshape(x.shape)


def softmax_magnitude(x: Array, tile: int | None) -> Array:
    # The rounding of x - max is absolute, and exp makes it relative.
    epsilons = _row_epsilons(x, tile) - _shifted(x).reshape(x.shape)
    return allowance(x.dtype, epsilons, softmax_reference(x))


def _row_epsilons(x: Array, tile: int | None) -> float:
    """Bound the roundings behind a row's sum: within each part, and then part after part."""
    columns = x.shape[-1] if x.ndim else 1
    return sum_epsilons(columns) + columns // (tile or _SMALL_TILE)


def launch_softmax(
    target: Target, x: TensorSpec, tile: int | None, buffer_num: int, fuse: bool | None
) -> Launch:
    """The host side over the last axis. The operator, which takes any, is in llm/softmax.py."""
    plan = plan_rows(target, [x], tile, buffer_num, fuse)
    if plan.fused and plan.splits_rows and tile is None:
        plan = with_spare_input(plan, target.ub_bytes, x)
    return Launch(softmax_kernel, plan.blocks, [x], (plan,), tiling=plan.report)


class _Weights:
    """The weight of each element of a tile. A row that serves every tile is loaded once."""

    def __init__(self, core: RowKernel, address: asc.GlobalAddress, shared: bool) -> None:
        self._core, self._shared = core, shared
        plan = core.plan
        if plan.is_lean:
            plan = replace(plan, largest=plan.largest._replace(rows=1), buffer_num=1)
        self._stream = Stream(core.pipe, plan, address, asc.TPosition.VECIN, "weight")
        # A fused function widens as it loads.
        self._room = None if plan.fused else core.wide_buffer("wide weight")
        self._resident: Matrix | None = None

    @contextlib.contextmanager
    def staying(self, column: int, extent: Extent) -> Iterator[None]:
        """Keep the weights from `column` on in UB throughout the block, if rows share them."""
        with contextlib.ExitStack() as held:
            if self._shared and self._core.plan.rows:
                self._resident = held.enter_context(self.reading(0, column, extent))
            yield
            self._resident = None

    @contextlib.contextmanager
    def reading(self, offset: int, column: int, extent: Extent) -> Iterator[Matrix]:
        """Give the weights for the tile at `column` of the row that starts at `offset`."""
        if self._resident is not None:
            yield self._resident
            return
        if self._shared:
            offset, extent = 0, extent._replace(rows=1)
        with self._stream.reading(offset + column, extent) as tile:
            wide = tile if self._room is None else widened(tile, self._room, extent.size)
            yield Matrix(wide, 0 if self._shared else extent.pitch)


@asc.jit(index_bits=64, emulate=True)
def rms_norm_kernel(
    x: asc.GlobalAddress,
    weight: asc.GlobalAddress,
    y: asc.GlobalAddress,
    plan: RowPlan,
    eps: float,
    shared: bool,
) -> None:
    core = RowKernel(plan, x, y)
    weights = _Weights(core, weight, shared)
    if plan.splits_rows:
        _rms_norm_of_long_rows(core, weights, eps)
        return
    with weights.staying(0, plan.largest):
        for offset, extent in core.row_tiles():
            if plan.fused:
                _rms_norm_of_tile(core, weights, offset, extent, eps)
            else:
                _rms_norm_of_rows(core, weights, offset, extent, eps)


def _rms_norm_of_tile(
    core: RowKernel, weights: _Weights, offset: int, extent: Extent, eps: float
) -> None:
    totals, scales, _ = core.statistics
    with core.x.reading(offset, extent) as x, weights.reading(offset, 0, extent) as weight:
        whole_tiles.sums_of_squares(totals, x, core.partials, extent)
        whole_tiles.inverse_roots(scales, totals, extent, eps)
        with core.y.writing(offset, extent) as y:
            whole_tiles.scaled(y, x, scales, weight, extent)


def _rms_norm_of_rows(
    core: RowKernel, weights: _Weights, offset: int, extent: Extent, eps: float
) -> None:
    total = core.statistics[0]
    with core.reading_x(offset, extent) as x, weights.reading(offset, 0, extent) as weight:
        core.passes.run(extent, x, _SQUARE, total=Total("sum", total))
        scale = _scale(core, total, extent.rows, eps)
        with core.y.writing(offset, extent) as y:
            core.passes.run(extent, x, ("mul", PerRow(scale)), ("mul", weight), into=[y])


def _rms_norm_of_long_rows(core: RowKernel, weights: _Weights, eps: float) -> None:
    """Sum a batch of rows before scaling any, so that each part of the weights is loaded once.

    The second read of a row may then miss L2. The vendor's kernels for both chips do the same
    (hicann/ops-nn@e5c3fa9, norm/rms_norm/op_kernel: rms_norm_split_d.h and its like in arch35).
    """
    plan, (total, part, _) = core.plan, core.statistics
    spread = scratch(core.pipe, "scales", WIDE, _BATCH_ROWS * WIDE_BLOCK)
    for offset, batch in row_tiles(replace(plan, largest=Extent(_BATCH_ROWS, 0, 0))):
        starts = [offset + row * plan.columns for row in range(batch.rows)]
        asc.duplicate(total, 0, batch.rows)
        for column, extent in core.row_parts():
            for row, start in enumerate(starts):
                with core.reading_x(start + column, extent) as x:
                    if plan.fused:
                        whole_tiles.sums_of_squares(part[row:], x, core.partials, extent)
                    else:
                        core.passes.run(extent, x, _SQUARE, total=Total("sum", part[row:]))
            asc.add(total, total, part, batch.rows)
        scale = _scale(core, total, batch.rows, eps)
        scales: list[Matrix | PerRow] = [PerRow(scale[row:]) for row in range(batch.rows)]
        if not plan.fused:
            asc.brcb(spread, scale, ceil_div(batch.rows, WIDE_BLOCK), asc.BrcbRepeatParams())
            scales = [Matrix(spread[x * WIDE_BLOCK :], WIDE_BLOCK, True) for x in range(batch.rows)]
        for column, extent in core.row_parts():
            with weights.staying(column, extent):
                for start, factor in zip(starts, scales, strict=True):
                    with (
                        core.reading_x(start + column, extent) as x,
                        weights.reading(start, column, extent) as weight,
                        core.y.writing(start + column, extent) as y,
                    ):
                        steps = ("mul", factor), ("mul", weight)
                        core.passes.run(extent, x, *steps, into=[y])


def _scale(core: RowKernel, squares: asc.LocalTensor, rows: int, eps: float) -> asc.LocalTensor:
    """Turn each row's sum of squares into 1 / sqrt(mean + eps)."""
    scale: asc.LocalTensor = core.statistics[-1]
    asc.muls(squares, squares, 1 / core.plan.columns, rows)
    inverse_root(scale, squares, eps, rows)
    return scale


def _rms_norm_reference(x: Array, weight: Array, eps: float) -> Array:
    wide = np.atleast_1d(x).astype(np.float64)
    mean = np.einsum("...i,...i", wide, wide)[..., None] / wide.shape[-1]
    wide /= np.sqrt(mean + eps)  # in place, since at a model's sizes each copy takes a while
    wide *= weight.astype(np.float64).reshape(x.shape if weight.size == x.size else -1)
    return wide.reshape(x.shape)


def _rms_norm_magnitude(x: Array, weight: Array, eps: float, tile: int | None) -> Array:
    return allowance(x.dtype, _row_epsilons(x, tile), _rms_norm_reference(x, weight, eps))


@operator(
    reference=_rms_norm_reference, tolerance=TOLERANCE, magnitude=_rms_norm_magnitude, ranges=RANGES
)
def rms_norm(
    target: Target,
    x: TensorSpec,
    weight: TensorSpec,
    *,
    eps: float = 1e-6,
    tile: int | None = None,
    buffer_num: int | None = None,
    fuse: bool | None = None,
) -> Launch:
    """x / sqrt(mean(x * x) + eps) * weight over the last axis."""
    if isinstance(eps, bool) or not isinstance(eps, int | float | np.number) or not eps >= 0:
        raise Error(f"eps must be a number of at least 0, such as 1e-6, not {eps!r}.")
    has_registers = target.chip.features.register_vectors
    if buffer_num is None:
        buffer_num = 2 if has_registers else 1  # as the vendor's kernels have
    plan = plan_rows(target, [x, weight], tile, buffer_num, fuse)
    shared = weight.shape[-1:] == x.shape[-1:] and math.prod(weight.shape[:-1]) == 1
    if not shared and weight.shape != x.shape:
        raise Error(
            f"weight is {weight}, which does not match x, {x}. Give it the shape {x.shape[-1:]}."
        )
    may_go_by_rows = shared and tile is None and not has_registers
    if may_go_by_rows and (launch := single_rows.launch(target, x, weight, plan, float(eps))):
        return launch
    if shared and tile is None and plan.fused:
        plan = as_rms_norm_is_tiled(plan, target.ub_bytes, x, weight)
    note = f"Each row has weights of its own. The usual weight has the shape {x.shape[-1:]}."
    return Launch(
        rms_norm_kernel,
        plan.blocks,
        [x],
        (plan, float(eps), shared),
        tiling=plan.report,
        notes=[] if shared else [note],
    )
