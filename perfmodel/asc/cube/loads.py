"""Loads into L0A and L0B, in fractals of 16 rows of 32 bytes; and filling with a constant."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...hardware.kinds import GM
from ...isa.cube import FRACTAL_BYTES, SIDE, Fill, Layout, Move
from ...isa.instructions import Work
from ...isa.operations import Flow
from ...isa.regions import BLOCK_BYTES, Axes
from ..core import Core
from ..limits import check_type
from ..tensor_base import scalar_operand
from ..tensors import GlobalTensor, LocalTensor, Tensor
from .operands import (
    check_apart,
    field,
    on_cube,
    pipe_between,
    place,
    prepared,
    refuse_packed,
    region_of,
    require,
    require_space,
    space_of,
    values_of,
)
from .params import (
    InitConstValueParams,
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData2dTransposeParamsV2,
    LoadData3DParamsV2,
)
from .state import CubeState

_FILL = Fill("init_const_value", flops=0, flow=Flow.MOVE)
_UNCHANGED = Layout()


@functools.lru_cache(maxsize=4096)
def move(name: str, layout: Layout, converts: bool = False, contended: bool = False) -> Move:
    return Move(
        name,
        flops=0,
        flow=Flow.COPY,
        layout=layout,
        converts_layout=converts,
        is_contended=contended,
    )


class _Side(NamedTuple):
    """The bytes that a load takes from a tensor, or puts into one."""

    run: int
    axes: Axes = ()
    offset: int = 0


class _Load(NamedTuple):
    source: _Side
    target: _Side
    layout: Layout = _UNCHANGED


class _FromL1(NamedTuple):
    """A load as it is when it has its bank of L1 to itself, and when it does not."""

    bank: int
    alone: Work
    contended: Work


def load_data(
    dst: LocalTensor,
    src: Tensor,
    params: LoadData2DParams | LoadData2DParamsV2 | LoadData3DParamsV2,
) -> None:
    """Move fractals from L1 to L0A or L0B; the 2D forms also take them from GM."""
    _load("load_data", _PLAIN, dst, src, params)


def load_data_with_transpose(
    dst: LocalTensor,
    src: LocalTensor,
    params: LoadData2dTransposeParams | LoadData2dTransposeParamsV2,
) -> None:
    """Move squares from L1 to L0A or L0B, turning each over: 32 x 32 for 8 bits, else 16 x 16."""
    _load("load_data_with_transpose", _TRANSPOSING, dst, src, params)


def _load(call: str, forms: _Forms, dst: LocalTensor, src: Tensor, params: Any) -> None:
    core, cube = on_cube(call)
    if type(params) not in forms:
        names = " or ".join(each.__name__ for each in forms)
        raise Error(f"{call} takes {names}, not {type(params).__name__}.")
    values, plan = forms[type(params)]
    if type(src) is GlobalTensor and plan in (_fractals, _window):
        _load_from_gm(core, cube, dst, src, plan(core, dst, src, params))
        return
    key = plan, place(dst, call), place(src, call), values(params)
    load = cube.calls.get(key)
    if load is None:
        require_space(core, dst, f"the destination of {call}", "L0A", "L0B")
        require_space(core, src, f"the source of {call}", "L1")
        load = prepared(core, cube, key, lambda: _from_l1(core, cube, call, dst, src, plan, params))
    if load:
        work = load.contended if cube.note_read(load.bank) else load.alone
        core.issue_work(work, work.reads)


def _from_l1(
    core: Core, cube: CubeState, call: str, dst: Tensor, src: Tensor, plan: _Plan, params: Any
) -> _FromL1 | None:
    _check_types(core, call, dst, src)
    if not (load := plan(core, dst, src, params)):
        return None
    source = region_of(core, src, *load.source)
    target = region_of(core, dst, *load.target, FRACTAL_BYTES)
    check_apart(core, call, target)
    pipe, fractals = pipe_between(core, "L1", space_of(dst)), target.nbytes // FRACTAL_BYTES
    moves = (move(call, load.layout, plan is _squares, contended) for contended in (False, True))
    works = (core.session.rows.work(pipe, each, (target,), (source,), fractals) for each in moves)
    return _FromL1(cube.bank_of(source), *works)


def _load_from_gm(
    core: Core, cube: CubeState, dst: LocalTensor, src: GlobalTensor, load: _Load | None
) -> None:
    place(dst, "load_data")
    require_space(core, dst, "the destination of load_data", "L1", "L0A", "L0B")
    _check_types(core, "load_data", dst, src)
    if not load:
        return
    is_to_l1 = space_of(dst) == "L1"
    if not is_to_l1:
        require(core, "gm_reaches_l0", "load from GM to L0A or L0B", "go through L1.")
    if load.layout is not _UNCHANGED:
        core.report("illegal", "load_data cannot transpose from GM.", "do so from L1 to L0.")
    source = region_of(core, src, *load.source)
    target = region_of(core, dst, *load.target, BLOCK_BYTES if is_to_l1 else FRACTAL_BYTES)
    check_apart(core, "load_data", target)
    if is_to_l1:
        cube.note_write(cube.bank_of(target))
    pipe, reads = pipe_between(core, GM, space_of(dst)), (source,)
    operation = move("load_data", load.layout)
    core.issue(pipe, operation, (target,), reads, reads, source.run_count, 0, src.caching.reads)


def _check_types(core: Core, call: str, dst: Tensor, src: Tensor) -> None:
    if dst.dtype is not src.dtype:
        raise Error(f"{call} cannot convert {src.dtype} to {dst.dtype}. Use one type.")
    refuse_packed(call, dst)
    check_type(core, call, dst.dtype)


def _turning(squares: int, blocks: int, rows: int, width: int) -> Layout:
    """Transpose NZ matrices, each of `blocks` column blocks and `rows` rows, into NZ matrices."""
    return Layout.reordering((squares, blocks, rows // width, width, width), (0, 2, 1, 4, 3))


def _fractals(core: Core, dst: Tensor, src: Tensor, params: LoadData2DParams) -> _Load | None:
    repeats = field(core, "load_repeats", params, "repeat_times")
    start, stride, gap = (
        field(core, "load_stride", params, name)
        for name in ("start_index", "src_stride", "dst_gap")
    )
    if repeats <= 0:
        return None
    layout = _UNCHANGED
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
    return _Load(
        _Side(FRACTAL_BYTES, ((repeats, stride * FRACTAL_BYTES),), start * FRACTAL_BYTES),
        _Side(FRACTAL_BYTES, ((repeats, (1 + gap) * FRACTAL_BYTES),)),
        layout,
    )


def _window(core: Core, dst: Tensor, src: Tensor, params: LoadData2DParamsV2) -> _Load | None:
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
        return _Load(source, _Side(source.run, ((k_step, dst_stride * FRACTAL_BYTES),)))
    if rows % width or k_step * width % SIDE:
        name, value = ("m_step", m_step) if rows % width else ("k_step", k_step)
        core.report(
            "illegal",
            f"{name} is {value}, but a transposing load of {dst.dtype} moves whole squares.",
            f"round {name} up to an even number.",
        )
        return None
    target = _Side(k_step * width * BLOCK_BYTES, ((rows // width, dst_stride * FRACTAL_BYTES),))
    return _Load(source, target, _turning(1, k_step, rows, width))


def _squares(core: Core, dst: Tensor, src: Tensor, params: Any) -> _Load | None:
    repeats = field(core, "load_repeats", params, "repeat_times")
    start, stride, gap, piece_gap = (
        field(core, "load_stride", params, name)
        for name in ("start_index", "src_stride", "dst_gap", "dst_frac_gap")
    )
    if space_of(dst) == "L0A":
        what = "load_data_with_transpose to L0A"
        require(core, "squares_reach_l0a", what, "use LoadData2DParamsV2 with if_transpose.")
    width = BLOCK_BYTES // dst.dtype.itemsize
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
    return _Load(
        _Side(FRACTAL_BYTES, source, start * unit),
        _Side(FRACTAL_BYTES, target),
        _turning(repeats, side // width, side, width),
    )


def _matrix(core: Core, dst: Tensor, src: Tensor, params: LoadData3DParamsV2) -> _Load | None:
    _refuse_convolution(params)
    height, length, channels, columns, rows, first_column, first_row = (
        field(core, "load_stride", params, name) for name in _WINDOW_FIELDS
    )
    if min(height, length, channels, columns, rows) <= 0:
        return None
    width, all_rows = BLOCK_BYTES // dst.dtype.itemsize, height * length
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
    if turns and width > SIDE:
        what = f"transposing 3D load of {dst.dtype}, as is any to L0B"
        require(core, "load_3d_turns_bytes", what, "use load_data_with_transpose.")
    # The last rows of a matrix may be asked for as a whole fractal.
    present = max(min(rows, all_rows - first_row), 1)
    offset = (first_column // width * all_rows + first_row) * BLOCK_BYTES
    source = _Side(present * BLOCK_BYTES, ((blocks, all_rows * BLOCK_BYTES),), offset)
    is_zz = is_left and not core.chip.holds("l0a_is_nz")
    layout = _matrix_layout((blocks, present, width), rows, turns, is_zz)
    return _Load(source, _Side(layout.padded[0] * layout.padded[1] * BLOCK_BYTES), layout)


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


_values_3d = values_of(LoadData3DParamsV2)


def _key_3d(params: LoadData3DParamsV2) -> tuple[Any, ...]:
    pads, *rest = _values_3d(params)
    return *pads, *rest


_Plan = Callable[[Core, Tensor, Tensor, Any], _Load | None]
_Forms = dict[type, tuple[Callable[[Any], tuple[Any, ...]], _Plan]]
_PLAIN: _Forms = {
    LoadData2DParams: (values_of(LoadData2DParams), _fractals),
    LoadData2DParamsV2: (values_of(LoadData2DParamsV2), _window),
    LoadData3DParamsV2: (_key_3d, _matrix),
}
_TRANSPOSING: _Forms = {
    record: (values_of(record), _squares)
    for record in (LoadData2dTransposeParams, LoadData2dTransposeParamsV2)
}


def init_const_value(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Fill blocks of L1, on MTE2, or fractals of L0A or L0B, on MTE1."""
    call, params = "init_const_value", init_const_value_params
    core, _ = on_cube(call)
    place(dst, call)
    require_space(core, dst, f"the destination of {call}", "L1", "L0A", "L0B")
    check_type(core, call, dst.dtype)
    is_in_l1 = space_of(dst) == "L1"
    if not is_in_l1:
        require(core, "l0_can_be_filled", f"{call} in L0A or L0B", "fill L1, and load that.")
    repeats, blocks, gap = (
        field(core, "fill_field", params, name) for name in ("repeat_times", "block_num", "dst_gap")
    )
    if repeats > 0 and blocks > 0:
        unit = BLOCK_BYTES if is_in_l1 else FRACTAL_BYTES
        target = region_of(core, dst, blocks * unit, ((repeats, (blocks + gap) * unit),), 0, unit)
        pipe = pipe_between(core, GM if is_in_l1 else "L1", space_of(dst))
        value = scalar_operand(core, params.init_value, dst.dtype)
        core.issue(pipe, _FILL, (target,), (), (value,), repeats)
