"""Quantisation to int8: by a given scale for each column, or by one worked out for each row.

After hicann/ops-nn@e5c3fa9, quant/ascend_quant_v2 (op_kernel/ascend_quant_v2_bf16.h and
op_host/ascend_quant_v2_tiling.cpp) and quant/dynamic_quant/op_kernel/dynamic_quant_db.h.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES, Array, Within, ceil_div, truth_value

from ..common.wide import LANES, WIDE, WIDE_BLOCK
from ..reduce.passes import PerRow, Step, Total
from . import checks
from .core import Core, weights_bytes
from .statistics import running
from .tiling import LINE_BYTES, RANGES, Footprint, Tile, Tiling, buffers, plan_rows

_LEAST, _MOST = -128, 127


def _piece(tiling: Tiling, tile: Tile) -> Tile:
    """Return what is computed at once: without registers, a single row."""
    return tile if tiling.fused else tile._replace(rows=1)


def _pieces(tiling: Tiling, tile: Tile) -> Iterator[tuple[Tile, int]]:
    piece = _piece(tiling, tile)
    return ((piece, start) for start in range(0, tile.size, piece.size))


@asc.jit(index_bits=64)
def quantize_kernel(x_gm: asc.GlobalAddress, *arguments: Any) -> None:
    *factors_gm, y_gm, tiling = arguments
    if asc.get_block_idx() >= tiling.blocks:
        asc.TPipe()  # the vendor's kernel sets one up before it looks for work
        return
    with Core(tiling, computes=_piece(tiling, tiling.largest)) as core:
        xs, ys = core.input(x_gm, "x"), core.output(y_gm, "y")
        names = ("scale", "offset")[: len(factors_gm)]
        factors = list(map(core.weights, factors_gm, names))
        for band in tiling.bands():
            for tile in tiling.parts(band):
                with contextlib.ExitStack() as held:
                    rows = [held.enter_context(each.of(tile)) for each in factors]
                    steps: list[Step] = list(zip(("mul", "add"), rows, strict=False))
                    with ys.writing(tile) as y, xs.reading(tile) as x:
                        for piece, start in _pieces(tiling, tile):
                            core.passes.run(piece, x[start:], *steps, into=[y[start:]])


@asc.jit(index_bits=64)
def dynamic_quantize_kernel(
    x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, scale_gm: asc.GlobalAddress, tiling: Tiling
) -> None:
    largest = _piece(tiling, tiling.largest)
    core = Core(tiling, computes=largest)
    xs, ys = core.input(x_gm, "x"), core.output(y_gm, "y", buffer_num=0 if tiling.fused else 1)
    scales = core.output(scale_gm, "scale", size=core.statistic_size)
    room, spread = core.wide("wide", largest.pitch), core.wide("spread peak", LANES)
    peak, factor = core.statistic("peak"), core.statistic("factor")
    run = core.passes.run

    def write_scales(scale: asc.LocalTensor, row: int, rows: int) -> Step:
        """Turn the peaks of some rows into their scales, and return the step that applies them."""
        asc.duplicate(factor, _MOST, rows)
        asc.div(factor, factor, peak, rows)
        if tiling.fused:
            asc.muls(scale, peak, 1 / _MOST, rows)
        else:  # an operand starts on a block, so a mask picks the row's place in it
            first, lane = row - row % WIDE_BLOCK, row % WIDE_BLOCK
            asc.brcb(spread, peak, 1, asc.BrcbRepeatParams())
            asc.muls(scale[first:], spread, 1 / _MOST, [1 << lane, 0], 1, asc.UnaryRepeatParams())
        return "mul", PerRow(factor)

    for band in tiling.bands():
        with scales.writing(band.per_row) as scale:
            if tiling.splits_rows:
                for tile in tiling.parts(band):
                    with xs.reading(tile) as x, running("max", peak, factor, tile) as total:
                        run(tile, x, ("abs",), total=total)
                scaling = write_scales(scale, 0, 1)
                for tile in tiling.parts(band):
                    with ys.writing(tile) as y, xs.reading(tile) as x:
                        run(tile, x, scaling, into=[y])
                continue
            with ys.writing(band) as y, xs.reading(band) as x:
                for piece, start in _pieces(tiling, band):
                    wide = core.passes.widened(x[start:], room, piece.size)
                    run(piece, wide, ("abs",), total=Total("max", peak))
                    scaling = write_scales(scale, start // band.pitch, piece.rows)
                    run(piece, wide, scaling, into=[y[start:]])


def _nearest(real: Array, terms: Array) -> Within:
    """Round and clamp. Where float32 cannot tell which integer is nearer, either will do."""
    real = np.nan_to_num(real)  # as a cast to an integer does
    doubt = np.abs(terms) * 4 * np.finfo(np.float32).eps
    low, high = (np.clip(np.rint(real + each), _LEAST, _MOST) for each in (-doubt, doubt))
    return Within(np.clip(np.rint(real), _LEAST, _MOST).astype(np.int8), np.nan_to_num(high - low))


def _reference(x: Array, scale: Array, *offsets: Array) -> Within:
    scaled = np.multiply(*checks.exact(x, scale.reshape(-1)))
    shift = offsets[0].astype(np.float64).reshape(-1) if offsets else 0
    return _nearest(scaled + shift, np.abs(scaled) + np.abs(shift))


def _dynamic_reference(x: Array) -> tuple[Within, ...]:
    wide = x.astype(np.float64)
    scale = np.abs(wide).max(axis=-1) / _MOST
    real = wide / scale[..., None]
    return _nearest(real, real), checks.close_to(scale, np.float32)


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    return ["x", "scale", "offset"][: 3 if truth_value("offset", knobs.get("offset", False)) else 2]


def _require_saturation(target: Target) -> None:
    if not target.saturates:
        raise Error("quantisation relies on casts that clamp. Leave saturate at its default.")


def _columns_per_core(cores: int, rows: int, columns: int, itemsize: int) -> int:
    """Share out rows, whole lines of a row, or both: whichever keeps the most cores busy."""
    line = LINE_BYTES // itemsize
    lines = ceil_div(columns, line)

    def busy(parts: int, most: int) -> int:
        return ceil_div(parts, ceil_div(parts, most)) if parts and most else 0

    # Both are cut only if each row can have cores of its own. A tie goes to the first.
    beside = busy(lines, cores // max(rows, 1))
    choices = [(busy(rows, cores), 1), (busy(lines, cores),) * 2, (rows * beside, beside)]
    _, across = max(choices, key=lambda choice: choice[0])
    return ceil_div(lines, across) * line


@operator(
    reference=_reference,
    ranges=RANGES,
    inputs=_input_names,
    adapt=lambda arrays, knobs: (arrays, {"offset": len(arrays) > 2} | knobs),
    domain=(-12, 12),
)
def quantize(
    target: Target,
    x: TensorSpec,
    *factors: TensorSpec,
    offset: bool = False,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """x * scale + offset, rounded and clamped to int8, with a scale for each column."""
    checks.require_floats(x=x)
    _require_saturation(target)
    rows, columns = checks.as_matrix("x", x)
    checks.require_per_column(columns, **dict(zip(("scale", "offset"), factors, strict=False)))
    fused = target.chip.features.register_vectors
    buffer_num = buffers(buffer_num, 2 if fused else 1)
    per_column = weights_bytes(target, *factors) + (0 if fused else WIDE.itemsize)
    tiling = plan_rows(
        target,
        rows,
        columns,
        Footprint(buffer_num * (x.dtype.itemsize + 1), per_column),
        tile=tile,
        buffer_num=buffer_num,
        block=BLOCK_BYTES,
        core_columns=_columns_per_core(target.cores, rows, columns, x.dtype.itemsize),
    )
    outputs = [TensorSpec(x.shape, asc.int8)]
    # The vendor launches every core, and those without work return at once.
    return Launch(quantize_kernel, target.cores, outputs, (tiling,), tiling=tiling.report)


@operator(reference=_dynamic_reference, ranges=RANGES)
def dynamic_quantize(
    target: Target, x: TensorSpec, *, tile: int | None = None, buffer_num: int | None = None
) -> Launch:
    """Each row as int8, scaled so that its largest magnitude is 127, and the scale back."""
    checks.require_floats(x=x)
    _require_saturation(target)
    rows, columns = checks.as_matrix("x", x)
    fused, buffer_num = target.chip.features.register_vectors, buffers(buffer_num, 2)
    others = buffer_num + WIDE.itemsize if fused else 1 + 2 * WIDE.itemsize
    footprint = Footprint(buffer_num * x.dtype.itemsize + others)
    tiling = plan_rows(
        target, rows, columns, footprint, tile=tile, buffer_num=buffer_num, block=BLOCK_BYTES
    )
    outputs = [TensorSpec(x.shape, asc.int8), TensorSpec(x.shape[:-1], WIDE)]
    return Launch(dynamic_quantize_kernel, tiling.blocks, outputs, (tiling,), tiling=tiling.report)
