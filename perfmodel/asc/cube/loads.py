"""Loads into L0A and L0B, in fractals of 16 rows of 32 bytes; and filling with a constant."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ...errors import Error
from ...hardware.kinds import GM
from ...isa.cube import FRACTAL_BYTES, Fill, Layout, Move
from ...isa.instructions import Work
from ...isa.operations import Flow
from ...isa.regions import BLOCK_BYTES
from ..core import Core, current
from ..limits import check_type
from ..state.cube import CubeState
from ..tensor_base import scalar_operand
from ..tensors import GlobalTensor, LocalTensor, Tensor
from .load_forms import (
    UNCHANGED,
    Load,
    Strided,
    fractals_2d,
    matrix_3d,
    squares_2d,
    strided_matrix,
    window_2d,
)
from .operands import (
    check_apart,
    field,
    on_cube,
    pipe_between,
    place,
    prepared,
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
    LoadDataRepeatParamWithStride,
)

_FILL = Fill("init_const_value", flops=0, flow=Flow.MOVE)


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
    """Move squares from L1 to L0A or L0B, turning each over. Their side is 32 bytes, or 16."""
    _load("load_data_with_transpose", _TRANSPOSING, dst, src, params)


def set_load_data_repeat_with_stride(repeat_params: LoadDataRepeatParamWithStride) -> None:
    """Set the destination's stride for `load_data_with_stride`."""
    core = current()
    require(core, "cube_has_v2_forms", "load_data_with_stride", "use load_data.")
    if repeat_params.repeat_time != 1:
        raise Error("the model lacks repeats of the 3D load, which convolutions use. Give 1.")
    if core.cube:
        core.cube.load_stride = field(core, "load_stride", repeat_params, "dst_stride")


def load_data_with_stride(dst: LocalTensor, src: LocalTensor, params: LoadData3DParamsV2) -> None:
    """Make a 3D load whose blocks of K lie as far apart as has been set, on the 950."""
    call = "load_data_with_stride"
    _, cube = on_cube(call)
    if cube.load_stride is None or type(params) is not LoadData3DParamsV2:
        raise Error(f"{call} takes LoadData3DParamsV2, after set_load_data_repeat_with_stride.")
    _load(call, _STRIDED, dst, src, Strided(params, cube.load_stride))


def _load(call: str, forms: _Forms, dst: LocalTensor, src: Tensor, params: Any) -> None:
    core, cube = on_cube(call)
    if type(params) not in forms:
        names = " or ".join(each.__name__ for each in forms)
        raise Error(f"{call} takes {names}, not {type(params).__name__}.")
    values, plan = forms[type(params)]
    if type(src) is GlobalTensor and plan in (fractals_2d, window_2d):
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
    moves = (move(call, load.layout, plan is squares_2d, contended) for contended in (False, True))
    works = (core.session.rows.work(pipe, each, (target,), (source,), fractals) for each in moves)
    return _FromL1(cube.bank_of(source), *works)


def _load_from_gm(
    core: Core, cube: CubeState, dst: LocalTensor, src: GlobalTensor, load: Load | None
) -> None:
    place(dst, "load_data")
    require_space(core, dst, "the destination of load_data", "L1", "L0A", "L0B")
    _check_types(core, "load_data", dst, src)
    if not load:
        return
    is_to_l1 = space_of(dst) == "L1"
    if not is_to_l1:
        require(core, "gm_reaches_l0", "load from GM to L0A or L0B", "go through L1.")
    if dst.dtype.bits < 8:
        core.report("illegal", f"load_data cannot take {dst.dtype} from GM.", "use data_copy.")
    if load.layout is not UNCHANGED:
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
    check_type(core, call.removesuffix("_with_stride"), dst.dtype)


_values_3d = values_of(LoadData3DParamsV2)


def _key_3d(params: LoadData3DParamsV2) -> tuple[Any, ...]:
    pads, *rest = _values_3d(params)
    return *pads, *rest


_Plan = Callable[[Core, Tensor, Tensor, Any], Load | None]
_Forms = dict[type, tuple[Callable[[Any], tuple[Any, ...]], _Plan]]
_PLAIN: _Forms = {
    LoadData2DParams: (values_of(LoadData2DParams), fractals_2d),
    LoadData2DParamsV2: (values_of(LoadData2DParamsV2), window_2d),
    LoadData3DParamsV2: (_key_3d, matrix_3d),
}
_STRIDED: _Forms = {Strided: (lambda x: (x.stride, *_key_3d(x.params)), strided_matrix)}
_TRANSPOSING: _Forms = {
    record: (values_of(record), squares_2d)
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
