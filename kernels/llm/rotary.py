"""Rotary position embedding, in the form that pairs element i of a row with element i + half.

After hicann/ops-transformer@c29bc10, posembedding/rotary_position_embedding/op_kernel/
rotate_half_bf16.h: a core loads the angles of some positions once, and turns every head by them.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES, Array, Within, ceil_div, truth_value

from ..common.wide import HALF_BLOCK, LANES, WIDE, narrow
from . import checks
from .core import Core
from .tiling import RANGES, Footprint, Tile, Tiling, buffers, plan_rows

_LONGEST_ROW = 1024


class Layout(NamedTuple):
    """The axes of x before the last, merged. The angles vary along `groups` and `positions`."""

    groups: int
    outer: int
    positions: int
    inner: int


@asc.jit(index_bits=64)
def rotary_kernel(
    x_gm: asc.GlobalAddress,
    cos_gm: asc.GlobalAddress,
    sin_gm: asc.GlobalAddress,
    y_gm: asc.GlobalAddress,
    tiling: Tiling,
    layout: Layout,
    backward: bool,
) -> None:
    core, width = Core(tiling, has_passes=False), tiling.columns
    stride = layout.inner * width
    xs, ys = core.input(x_gm, "x", stride=stride), core.output(y_gm, "y", stride=stride)
    cosines, sines = core.input(cos_gm, "cos"), core.input(sin_gm, "sin")
    cos, sin, wide, swapped = map(core.wide, ("wide cos", "wide sin", "wide x", "swapped"))
    # Where positions are too few for the cores, several teams share out the heads.
    team, member = divmod(asc.get_block_idx(), tiling.blocks)
    heads, teams = layout.outer * layout.inner, asc.get_block_num() // tiling.blocks
    for group in asc.range(layout.groups):
        for tile in tiling.bands(member):
            angles = group * layout.positions * width
            with cosines.reading(tile, angles) as c, sines.reading(tile, angles) as s:
                _widen(cos, c, tile.size)
                _widen(swapped if backward else sin, s, tile.size)
            _negate_first_halves(swapped if backward else sin, tile)
            if backward:
                _swap_halves(sin, swapped, tile)
            for head in asc.range(team, heads, teams):
                outer, inner = divmod(head, layout.inner)
                start = (group * layout.outer + outer) * layout.positions * stride + inner * width
                with xs.reading(tile, start) as x:
                    _widen(wide, x, tile.size)
                _swap_halves(swapped, wide, tile)
                asc.mul(wide, wide, cos, tile.size)
                asc.mul(swapped, swapped, sin, tile.size)
                asc.add(swapped, swapped, wide, tile.size)
                with ys.writing(tile, start) as y:
                    narrow(y, swapped, tile.size)


def _widen(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    if src.dtype is WIDE:
        asc.data_copy(dst, src, count)
    else:
        asc.cast(dst, src, asc.RoundMode.CAST_NONE, count)


def _negate_first_halves(rows: asc.LocalTensor, tile: Tile) -> None:
    half, pitch = tile.columns // 2, tile.pitch * WIDE.itemsize // BLOCK_BYTES
    params = asc.UnaryRepeatParams(1, 1, pitch, pitch)
    for column in range(0, half, LANES):
        asc.muls(rows[column:], rows[column:], -1, min(LANES, half - column), tile.rows, params)


def _swap_halves(dst: asc.LocalTensor, src: asc.LocalTensor, tile: Tile) -> None:
    half = tile.columns // 2
    blocks = half * WIDE.itemsize // BLOCK_BYTES
    params = asc.DataCopyParams(tile.rows, blocks, blocks, blocks)
    asc.data_copy(dst, src[half:], params)
    asc.data_copy(dst[half:], src, params)


def _layout(x: TensorSpec, cos: TensorSpec) -> Layout:
    shape = (1,) * (len(x.shape) - len(cos.shape)) + cos.shape
    fits = len(shape) == len(x.shape) and shape[-1] == x.shape[-1]
    if not fits or any(mine not in (1, size) for mine, size in zip(shape, x.shape, strict=True)):
        raise Error(
            f"cos and sin are {cos}. Give them rows like those of x, {x}, that broadcast to it."
        )
    axes = [(mine != 1, size) for mine, size in zip(shape[:-1], x.shape, strict=False) if size != 1]
    runs = [
        (varies, math.prod(size for _, size in run))
        for varies, run in itertools.groupby(axes, lambda axis: axis[0])
    ]
    inner, positions, outer, groups = (
        runs.pop()[1] if runs and runs[-1][0] == varies else 1
        for varies in (False, True, False, True)
    )
    if runs:
        raise Error(f"cos, {cos}, is repeated along too many separate axes of x, {x}. Expand it.")
    return Layout(groups, outer, positions, inner)


def _reference(x: Array, cos: Array, sin: Array, backward: bool) -> Within:
    (a, b), (cos_a, cos_b), (sin_a, sin_b) = (
        np.split(each, 2, -1) for each in checks.exact(x, cos, sin)
    )
    from_b, from_a = (b * sin_b, -a * sin_a) if backward else (-b * sin_a, a * sin_b)
    own = np.concatenate([a * cos_a, b * cos_b], -1)
    turned = np.concatenate([from_b, from_a], -1)
    return checks.close_to(own + turned, x.dtype, np.abs(own) + np.abs(turned))


@operator(reference=_reference, ranges=RANGES, domain=[(-2, 2), (-1, 1), (-1, 1)])
def rotary(
    target: Target,
    x: TensorSpec,
    cos: TensorSpec,
    sin: TensorSpec,
    *,
    backward: bool = False,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """x * cos + rotate_half(x) * sin or, `backward`, the gradient of x from that of the result."""
    checks.require_floats(x=x, cos=cos)
    checks.require_alike(cos=cos, sin=sin)
    _, width = checks.as_matrix("x", x)
    if width % HALF_BLOCK or width > _LONGEST_ROW:
        raise Error(
            f"x is {x}. Its last axis must be a multiple of {HALF_BLOCK}, up to {_LONGEST_ROW}."
        )
    layout, buffer_num = _layout(x, cos), buffers(buffer_num, 2)
    queued = 2 * buffer_num * (x.dtype.itemsize + cos.dtype.itemsize)
    footprint = Footprint(queued + 4 * WIDE.itemsize)
    tiling = plan_rows(target, layout.positions, width, footprint, tile=tile, buffer_num=buffer_num)
    if tiling.splits_rows:
        raise Error(f"a tile must hold a whole row of {width} elements. Raise tile or ub_bytes.")
    tiling, heads = replace(tiling, fused=False), max(layout.outer * layout.inner, 1)
    teams = ceil_div(heads, ceil_div(heads, target.cores // tiling.blocks))
    arguments = tiling, layout, truth_value("backward", backward)
    return Launch(rotary_kernel, teams * tiling.blocks, [x], arguments, tiling=tiling.report)
