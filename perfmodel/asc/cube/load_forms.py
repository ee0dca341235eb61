"""What each record of a load means: the bytes on its two sides, and their rearrangement."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa.cube import FRACTAL_BYTES, SIDE, Layout, fractal_width
from ...isa.regions import BLOCK_BYTES, Axes
from ..core import Core
from ..tensors import GlobalTensor, Tensor
from .operands import (
    field,
    require,
    space_of,
)
from .params import (
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParamsV2,
    LoadData3DParamsV2,
)

UNCHANGED = Layout()


class _Side(NamedTuple):
    """The bytes that a load takes from a tensor, or puts into one."""

    run: int
    axes: Axes = ()
    offset: int = 0


class Load(NamedTuple):
    source: _Side
    target: _Side
    layout: Layout = UNCHANGED


def _turning(squares: int, blocks: int, rows: int, width: int) -> Layout:
    """Transpose NZ matrices, each of `blocks` column blocks and `rows` rows, into NZ matrices."""
    return Layout.reordering((squares, blocks, rows // width, width, width), (0, 2, 1, 4, 3))


def fractals_2d(core: Core, dst: Tensor, src: Tensor, params: LoadData2DParams) -> Load | None:
    repeats = field(core, "load_repeats", params, "repeat_times")
    start, stride, gap = (
        field(core, "load_stride", params, name)
        for name in ("start_index", "src_stride", "dst_gap")
    )
    if repeats <= 0:
        return None
    layout = UNCHANGED
    if params.if_transpose and dst.dtype.itemsize != 2:
        core.report(
            "illegal",
            f"if_transpose of LoadData2DParams turns over only 16-bit fractals, not {dst.dtype}.",
            "use load_data_with_transpose, or on a 950 LoadData2DParamsV2.",
        )
    elif params.if_transpose:
        layout = _turning(repeats, 1, SIDE, SIDE)
    if core.chip.holds("load_2d_is_emulated") and type(src) is not GlobalTensor:
        # The library builds this form from the newer one, and loses fields on the way.
        start *= 0 if params.if_transpose and space_of(dst) == "L0B" else stride
        gap = 0 if params.if_transpose and space_of(dst) == "L0A" else gap
    elif params.addr_mode:
        stride = -stride
    return Load(
        _Side(FRACTAL_BYTES, ((repeats, stride * FRACTAL_BYTES),), start * FRACTAL_BYTES),
        _Side(FRACTAL_BYTES, ((repeats, (1 + gap) * FRACTAL_BYTES),)),
        layout,
    )


def window_2d(core: Core, dst: Tensor, src: Tensor, params: LoadData2DParamsV2) -> Load | None:
    require(core, "cube_has_v2_forms", "LoadData2DParamsV2", "use LoadData2DParams.")
    m_step, k_step = (field(core, "load_repeats", params, name) for name in ("m_step", "k_step"))
    m_start, k_start, dst_stride = (
        field(core, "load_stride", params, name)
        for name in ("m_start_position", "k_start_position", "dst_stride")
    )
    src_stride = field(core, "load_signed_stride", params, "src_stride")
    if m_step <= 0 or k_step <= 0:
        return None
    rows, width = m_step * SIDE, BLOCK_BYTES // dst.dtype.itemsize
    offset = (k_start * abs(src_stride) + m_start) * FRACTAL_BYTES
    source = _Side(rows * BLOCK_BYTES, ((k_step, src_stride * FRACTAL_BYTES),), offset)
    if not params.if_transpose:
        return Load(source, _Side(source.run, ((k_step, dst_stride * FRACTAL_BYTES),)))
    if rows % width or k_step * width % SIDE:
        name, value = ("m_step", m_step) if rows % width else ("k_step", k_step)
        core.report(
            "illegal",
            f"{name} is {value}, but a transposing load of {dst.dtype} moves whole squares.",
            f"round {name} up to an even number.",
        )
        return None
    target = _Side(k_step * width * BLOCK_BYTES, ((rows // width, dst_stride * FRACTAL_BYTES),))
    return Load(source, target, _turning(1, k_step, rows, width))


def squares_2d(core: Core, dst: Tensor, src: Tensor, params: Any) -> Load | None:
    repeats = field(core, "load_repeats", params, "repeat_times")
    start, stride, gap, piece_gap = (
        field(core, "load_stride", params, name)
        for name in ("start_index", "src_stride", "dst_gap", "dst_frac_gap")
    )
    if space_of(dst) == "L0A":
        what = "load_data_with_transpose to L0A"
        require(core, "squares_reach_l0a", what, "use LoadData2DParamsV2 with if_transpose.")
        if dst.dtype.bits < 8:
            _report_turning_int4(core)
    width = fractal_width(dst.dtype)
    side = max(width, SIDE)
    pieces = side * side // (SIDE * width)
    unit, source_gap = pieces * FRACTAL_BYTES, 0
    if type(params) is LoadData2dTransposeParamsV2:
        require(core, "cube_has_v2_forms", type(params).__name__, "use LoadData2dTransposeParams.")
        if width < SIDE:
            raise Error(
                f"the model lacks LoadData2dTransposeParamsV2 on {dst.dtype}, whose layout is not "
                "documented. Use load_data with LoadData2DParamsV2 and if_transpose."
            )
        unit, source_gap = FRACTAL_BYTES, field(core, "load_stride", params, "src_frac_gap")
    if repeats <= 0:
        return None
    step = -stride * unit if params.addr_mode else stride * unit
    source = (repeats, step), (pieces, (1 + source_gap) * FRACTAL_BYTES)
    target = (repeats, (1 + gap) * FRACTAL_BYTES), (pieces, (1 + piece_gap) * FRACTAL_BYTES)
    return Load(
        _Side(FRACTAL_BYTES, source, start * unit),
        _Side(FRACTAL_BYTES, target),
        _turning(repeats, side // width, side, width)._replace(is_packed=dst.dtype.bits < 8),
    )


def _report_turning_int4(core: Core) -> None:
    message = "int4 is turned over only by load_data_with_transpose, and only into L0B."
    core.report("illegal", message, "store A as [M, K], and use that call for a B of [K, N].")


def matrix_3d(core: Core, dst: Tensor, src: Tensor, params: LoadData3DParamsV2) -> Load | None:
    _refuse_convolution(params)
    height, length, channels, columns, rows, first_column, first_row = (
        field(core, "load_stride", params, name) for name in _WINDOW_FIELDS
    )
    if min(height, length, channels, columns, rows) <= 0:
        return None
    width, all_rows = fractal_width(dst.dtype), height * length
    blocks = ceil_div(columns, width)
    if channels % width and first_column + blocks * width > channels:
        raise Error(
            f"the model lacks the packing of a channel_size of {channels}, which convolutions use. "
            f"Round it up to a multiple of {width}."
        )
    if first_column % width or (columns % width and first_column + columns < channels):
        message = f"a 3D load of {dst.dtype} takes columns in multiples of {width}."
        core.report("illegal", message, "align k_start_pt and k_extension.")
    if rows % SIDE and width >= SIDE and first_row + rows < all_rows:
        message = f"m_extension is {rows}: no multiple of {SIDE}, and short of the last row."
        core.report("illegal", message, "round it up.")
    is_left = space_of(dst) == "L0A"
    turns = params.en_transpose or not is_left
    if turns and dst.dtype.bits < 8:
        _report_turning_int4(core)
    elif turns and width > SIDE:
        what = f"transposing 3D load of {dst.dtype}, as is any to L0B"
        require(core, "load_3d_turns_bytes", what, "use load_data_with_transpose.")
    # The last rows of a matrix may be asked for as a whole fractal.
    present = max(min(rows, all_rows - first_row), 1)
    offset = (first_column // width * all_rows + first_row) * BLOCK_BYTES
    source = _Side(present * BLOCK_BYTES, ((blocks, all_rows * BLOCK_BYTES),), offset)
    is_zz = is_left and not core.chip.holds("l0a_is_nz")
    layout = _matrix_layout((blocks, present, width), rows, turns, is_zz)
    layout = layout._replace(is_packed=dst.dtype.bits < 8)
    return Load(source, _Side(layout.padded[0] * layout.padded[1] * BLOCK_BYTES), layout)


def _matrix_layout(shape: tuple[int, int, int], rows: int, turns: bool, is_zz: bool) -> Layout:
    blocks, _, width = shape
    if not turns:
        padded = blocks, round_up(rows, SIDE), width
        return Layout(shape, padded, (blocks, -1, SIDE * width), (1, 0, 2) if is_zz else (0, 1, 2))
    columns, rows = round_up(blocks * width, SIDE), round_up(rows, max(SIDE, width))
    padded = columns // width, rows, width
    if is_zz and width <= SIDE:
        cut = columns // SIDE, SIDE // width, rows // width, width, width
        return Layout(shape, padded, cut, (0, 2, 1, 4, 3))
    if is_zz:
        cut = columns // width, rows // width, width, width // SIDE, SIDE
        return Layout(shape, padded, cut, (0, 3, 1, 4, 2))
    return _turning(1, columns // width, rows, width)._replace(shape=shape, padded=padded)


_WINDOW_FIELDS = (
    "l1_h",
    "l1_w",
    "channel_size",
    "k_extension",
    "m_extension",
    "k_start_pt",
    "m_start_pt",
)
_FILTER_FIELDS = (
    "stride_w",
    "stride_h",
    "filter_w",
    "filter_h",
    "dilation_filter_w",
    "dilation_filter_h",
)


def _refuse_convolution(params: LoadData3DParamsV2) -> None:
    given = [name for name in _FILTER_FIELDS if getattr(params, name) != 1]
    given += [name for name in ("filter_size_w", "filter_size_h") if getattr(params, name)]
    if given := given + ["pad_list"] * any(params.pad_list):
        raise Error(
            f"the model lacks convolution, which {given[0]} of LoadData3DParamsV2 asks for. It has "
            "this load as matmuls use it: a filter, strides and dilations of 1, and no padding."
        )


class Strided(NamedTuple):
    """A 3D load, and the step that has been set for its destination."""

    params: LoadData3DParamsV2
    stride: int


def strided_matrix(core: Core, dst: Tensor, src: Tensor, given: Strided) -> Load | None:
    if not (load := matrix_3d(core, dst, src, given.params)):
        return None
    blocks, rows, width = load.layout.padded
    if given.params.en_transpose or space_of(dst) == "L0B":
        blocks = rows // width
    target = _Side(load.target.run // blocks, ((blocks, given.stride * FRACTAL_BYTES),))
    return load._replace(target=target)
