"""`fixpipe`: sums out of L0C, scaled, rounded and laid out anew on their way."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...arithmetic import ceil_div
from ...errors import Error, unknown
from ...hardware.kinds import GM
from ...isa import dtypes
from ...isa.cube import SIDE, SUM_BYTES, Drain, Fixpipe, Layout, Product
from ...isa.operations import Flow, Operation
from ...isa.regions import BLOCK_BYTES, Axes, Region
from ...record.scalars import as_index
from ..copying.direct import on_partner
from ..core import Core
from ..limits import check_range, check_type
from ..state.cube import CubeState
from ..state.unit_flags import blocks_of
from ..tensor_base import scalar_operand
from ..tensors import GlobalTensor, LocalTensor, Tensor, whole_tensor
from .halves import halves
from .loads import move
from .mmad import checked_unit_flag
from .operands import (
    check_apart,
    field,
    on_cube,
    pipe_between,
    place,
    region_of,
    require,
    require_space,
    space_of,
)
from .params import (
    CFG_ROW_MAJOR,
    CO2Layout,
    FixpipeConfig,
    FixpipeParamsArch3510,
    FixpipeParamsV220,
    Nz2DnParams,
    Nz2NdParams,
    QuantModes,
)

SCALES_ALIGNMENT = 128
_SCALE_BYTES = 8
_ROW_BYTES = SIDE * SUM_BYTES
"""One row of a fractal in L0C."""
_SOURCES = {
    "F322F16": dtypes.float32,
    "F322BF16": dtypes.float32,
    "DEQF16": dtypes.int32,
    "REQ8": dtypes.int32,
    "QS322BF16_PRE": dtypes.int32,
}
"""The type of the sums in each mode, where its name does not begin with QF32."""
UNSCALED = (QuantModes.NoQuant, QuantModes.F322F16, QuantModes.F322BF16)


class Request(NamedTuple):
    """A Fixpipe, whichever record described it. Strides are in bytes."""

    m: int
    n: int
    layout: CO2Layout
    block_step: int
    """In L0C, from one block of 16 columns to the next."""
    row_step: int
    target_step: int
    """From one row of the result to the next; for NZ, one block of columns; for DN, one column."""
    matrices: int
    source_matrix_step: int
    target_matrix_step: int
    mode: QuantModes
    scale: Any
    relu: bool
    unit_flag: int
    splits: bool
    place: int = 0
    """The vector core to whose UB it goes."""
    both: Region | None = None
    """For one half of a Fixpipe in dual mode, the sums of the two."""


def fixpipe(dst: Tensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """Store sums to GM, L1 or UB: ``fixpipe(dst, src, [cbuf_workspace,] params[, config])``.

    `cbuf_workspace`, in L1, holds a packed scale for each column.
    """
    core, cube = on_cube("fixpipe")
    has_scales = bool(args) and isinstance(args[0], LocalTensor)
    bind = _with_scales if has_scales or "cbuf_workspace" in named else _without_scales
    try:
        scales, params, config = bind(*args, **named)
    except TypeError:
        params = config = scales = None
    if callable(config):  # pyasc's default is the method, and not its result
        config = config()
    if type(params) not in (FixpipeParamsV220, FixpipeParamsArch3510) or not isinstance(
        config, FixpipeConfig
    ):
        raise Error(
            "call fixpipe(dst, src, [cbuf_workspace,] params[, config]), with FixpipeParamsV220 "
            "or FixpipeParamsArch3510, and a FixpipeConfig."
        )
    if scales:
        require_space(core, scales, "the cbuf_workspace of fixpipe", "L1")
    request = request_of(core, dst, params, config.layout)
    if config.is_to_ub != (space_of(dst) == "UB"):
        message = f"is_to_ub is {config.is_to_ub}, but the destination lies in {space_of(dst)}."
        core.report("illegal", message, "set it in the FixpipeConfig for UB, and only for that.")
    if space_of(dst) != "UB" or type(params) is FixpipeParamsV220:
        drain(core, cube, dst, src, request, scales)
    elif mode := as_index(params.dual_dst_ctl):
        _drain_halves(core, cube, dst, src, request, scales, mode)
    else:
        drain(core, cube, dst, src, request._replace(place=as_index(params.sub_block_id)), scales)


def _drain_halves(
    core: Core,
    cube: CubeState,
    dst: Tensor,
    src: LocalTensor,
    request: Request,
    scales: LocalTensor | None,
    mode: int,
) -> None:
    if min(request.m, request.n, request.matrices) <= 0:
        return
    converts = request.mode != QuantModes.NoQuant or request.relu
    is_plain = not converts and request.layout != CO2Layout.COLUMN_MAJOR
    both = _sums(core, src, request, 0, request.n)
    for number, half in enumerate(halves(core, mode, request.m, request.n, is_plain)):
        start = half.first_row * request.row_step + half.first_column // SIDE * request.block_step
        flag = request.unit_flag if number else min(request.unit_flag, 2)  # only the last frees
        own = request._replace(m=half.m, n=half.n, unit_flag=flag, place=number, both=both)
        drain(core, cube, dst, src[start // SUM_BYTES :], own, scales)


def _with_scales(cbuf_workspace: Any, params: Any, config: Any = CFG_ROW_MAJOR) -> Any:
    return cbuf_workspace, params, config


def _without_scales(params: Any, config: Any = CFG_ROW_MAJOR) -> Any:
    return None, params, config


def request_of(core: Core, dst: Tensor, params: Any, layout: CO2Layout) -> Request:
    if not isinstance(dst, GlobalTensor):
        place(dst, "fixpipe")
    size, is_nz, row_step = dst.dtype.itemsize, layout == CO2Layout.NZ, 1
    target_unit, matrix_unit = size, _ROW_BYTES
    if type(params) is FixpipeParamsV220:
        batch: Any = Nz2NdParams(params.nd_num, params.src_nd_stride, params.dst_nd_stride)
        if not core.chip.holds("cube_has_v2_forms"):  # else it is copied into the newer record
            target_unit, matrix_unit = BLOCK_BYTES if is_nz else size, SIDE * _ROW_BYTES
    else:
        require(core, "cube_has_v2_forms", type(params).__name__, "use FixpipeParamsV220.")
        batch = params.params or Nz2NdParams()
    if (layout == CO2Layout.COLUMN_MAJOR) != (type(batch) is Nz2DnParams):
        raise Error("CFG_COLUMN_MAJOR and FixpipeParamsArch3510 with Nz2DnParams go together.")
    if type(batch) is Nz2DnParams:
        row_step = field(core, "fixpipe_row_step", batch, "src_nz_c0_stride", "give 1.")
        batch = Nz2NdParams(batch.dn_num, batch.src_nz_matrix_stride, batch.dst_dn_matrix_stride)
    matrices = 1 if is_nz else field(core, "fixpipe_field", batch, "nd_num")
    steps = [0, 0]
    if matrices > 1:
        steps = [
            field(core, "fixpipe_source_matrix_stride", batch, "src_nd_stride") * matrix_unit,
            field(core, "fixpipe_target_matrix_stride", batch, "dst_nd_stride") * size,
        ]
    if params.quant_pre not in list(QuantModes):
        raise unknown("quant_pre", str(params.quant_pre), QuantModes.__members__)
    return Request(
        field(core, "fixpipe_field" if is_nz else "fixpipe_rows", params, "m_size"),
        field(core, "fixpipe_columns", params, "n_size"),
        layout,
        field(core, "fixpipe_field", params, "src_stride") * _ROW_BYTES,
        row_step * _ROW_BYTES,
        as_index(params.dst_stride) * target_unit,
        matrices,
        steps[0],
        steps[1],
        QuantModes(params.quant_pre),
        params.deq_scalar,
        bool(params.relu_en),
        checked_unit_flag(core, params.unit_flag),
        bool(params.is_channel_split),
    )


def drain(
    core: Core,
    cube: CubeState,
    dst: Tensor,
    src: Tensor,
    request: Request,
    scales: LocalTensor | None,
) -> None:
    """Check a request and issue it. Scales in L1 are first copied to the Fixpipe's table."""
    place(src, "fixpipe")
    require_space(core, src, "the source of fixpipe", "L0C")
    pipe = pipe_between(core, "L0C", "L1" if space_of(dst) == "UB" else space_of(dst))
    if min(request.m, request.n, request.matrices) <= 0:
        return
    _check_mode(core, dst, src, request, scales)
    if not request.mode.name.startswith("V"):
        scales = None
    request = _checked_layout(core, dst, request)
    most = cube.figures.scale_table_bytes // _SCALE_BYTES if scales else request.n
    for first, n, width in _pieces(request, dst, most):
        sums = _sums(core, src, request, first, n)
        target = _target(core, dst, request, first, n, width)
        if space_of(dst) == "UB":
            target = on_partner(core, target, request.place)
        operands: tuple[Any, ...] = (sums,)
        if scales:
            operands += (_in_table(core, pipe, scales[first:], n),)
        elif request.mode not in UNSCALED:
            operands += (scalar_operand(core, request.scale, dtypes.uint64),)
        shifts = core.chip.holds("scales_can_shift")
        how = Drain(request.matrices, request.m, n, width, request.relu, len(operands) > 1, shifts)
        issue = functools.partial(_issue, core, pipe, dst, how, request, target, operands)
        if request.unit_flag:
            cube.unit_flags.read(blocks_of(request.both or sums), request.unit_flag, issue)
        else:
            issue(None)


def _sums(core: Core, src: Tensor, request: Request, first: int, n: int) -> Region:
    blocks = (ceil_div(n, SIDE), request.block_step), (request.m, request.row_step)
    axes = ((request.matrices, request.source_matrix_step), *blocks)
    return region_of(core, src, _ROW_BYTES, axes, first // SIDE * request.block_step, _ROW_BYTES)


def _issue(
    core: Core,
    pipe: int,
    dst: Tensor,
    how: Drain,
    request: Request,
    target: Region,
    operands: tuple[Any, ...],
    trails: Product | None,
) -> None:
    reads, atomic, cached = tuple(each for each in operands if type(each) is Region), None, True
    if isinstance(dst, GlobalTensor):
        atomic, cached = core.modes.atomic, dst.caching.writes
    if atomic:
        check_type(core, "fixpipe_atomic", dst.dtype)
        if (core.modes.atomic_type or dst.dtype) is not dst.dtype:
            core.report(
                "illegal",
                f"an atomic fixpipe of {dst.dtype} combines its bytes as "
                f"{core.modes.atomic_type}, the type last set.",
                f"give {dst.dtype} to set_atomic_add, _max, _min or _type before it.",
            )
    operation = _fixpipe(how, atomic, bool(request.unit_flag), trails, request.both is not None)
    core.issue(pipe, operation, (target,), reads, operands, target.run_count, 0, cached)


@functools.lru_cache(maxsize=4096)
def _fixpipe(
    how: Drain, atomic: Operation | None, flagged: bool, trails: Product | None, is_half: bool
) -> Fixpipe:
    details: dict[str, Any] = {"flow": Flow.COPY}
    if atomic:
        details = {"flow": Flow.ATOMIC, "compute": atomic.compute}
    name = f"fixpipe_{atomic.name}" if atomic else "fixpipe"
    return Fixpipe(
        name, flops=0, drain=how, has_unit_flag=flagged, trails=trails, is_half=is_half, **details
    )


def _pieces(request: Request, dst: Tensor, most: int) -> Iterator[tuple[int, int, int]]:
    """Yield the first column, the columns and the width of the result's blocks, by instruction."""
    for first in range(0, request.n, most):
        n = min(most, request.n - first)
        if request.layout != CO2Layout.NZ:
            yield first, n, n if request.layout == CO2Layout.ROW_MAJOR else 1
            continue
        width = _nz_width(request, dst)
        if whole := n - n % width:
            yield first, whole, width
        if n % width:  # 8-bit blocks merge in pairs, and an odd one stays as it is
            yield first + whole, n % width, n % width


def _nz_width(request: Request, dst: Tensor) -> int:
    return SIDE // 2 if request.splits else max(SIDE, BLOCK_BYTES // dst.dtype.itemsize)


def _target(core: Core, dst: Tensor, request: Request, first: int, n: int, width: int) -> Region:
    size, step = dst.dtype.itemsize, request.target_step
    axes: Axes = ((request.matrices, request.target_matrix_step),)
    if request.layout == CO2Layout.ROW_MAJOR:
        target = region_of(core, dst, n * size, (*axes, (request.m, step)), first * size)
    else:
        skipped = first // _nz_width(request, dst) if request.layout == CO2Layout.NZ else first
        run = request.m * width * size
        target = region_of(core, dst, run, (*axes, (n // width, step)), skipped * step)
    check_apart(core, "fixpipe", target)
    return target


def _in_table(core: Core, pipe: int, scales: LocalTensor, n: int) -> Region:
    """Return `n` scales in the Fixpipe's table, having brought them there as the library does."""
    scales = scales.reinterpret_cast(dtypes.uint64)
    if space_of(scales) == "FB":
        return region_of(core, scales, n * _SCALE_BYTES, alignment=SCALES_ALIGNMENT)
    source, size = region_of(core, scales, n * _SCALE_BYTES), core.spaces.memories["FB"].size
    table = whole_tensor(core.spaces.at("FB", "scales", 0, size, core.where()), dtypes.uint64)
    target = table.first(n)
    core.issue(pipe, move("copy_scale", Layout()), (target,), (source,), (source,), 1)
    core.count_call()
    core.ordering.barrier(pipe)
    return target


def _check_mode(
    core: Core, dst: Tensor, src: Tensor, request: Request, scales: LocalTensor | None
) -> None:
    name = request.mode.name
    if src.dtype not in (dtypes.float32, dtypes.int32):
        raise Error(f"L0C holds float32 or int32, and fixpipe cannot read {src.dtype} there.")
    if dst.dtype.kind == "opaque":
        raise Error(f"the model lacks rounding to {dst.dtype}. Use another type.")
    if name.startswith("V") and (scales is None or scales.dtype.itemsize != _SCALE_BYTES):
        raise Error(f"{name} needs a tensor of uint64 scales, one for each column.")
    if name not in (fitting := _modes_between(core, src.dtype, dst.dtype)):
        core.report(
            "illegal",
            f"on {core.chip.name}, quant_pre={name} does not make {dst.dtype} of {src.dtype}.",
            f"give quant_pre={' or '.join(fitting)}; it is never deduced from the types."
            if fitting
            else "no mode does: store the sums, and convert them on a vector core.",
        )
    if space_of(dst) == "L1":
        check_type(core, "fixpipe_to_l1", dst.dtype)


def _modes_between(core: Core, source: dtypes.DataType, target: dtypes.DataType) -> list[str]:
    names = ["NoQuant"] if source is target else []
    for mode in list(QuantModes)[1:]:
        plain = mode.name.removeprefix("V")
        makes = core.chip.calls[f"fixpipe_{plain.lower()}"].types
        if _SOURCES.get(plain, dtypes.float32) is source and target.name in makes:
            names.append(mode.name)
    return names


def _checked_layout(core: Core, dst: Tensor, request: Request) -> Request:
    is_nz = request.layout == CO2Layout.NZ
    if request.splits and not (is_nz and dst.dtype is dtypes.float32):
        message = "is_channel_split applies only to float32 results in NZ."
        core.report("illegal", message, "turn it off, or pass CFG_NZ.")
        request = request._replace(splits=False)
    step = SIDE // 2 if request.splits else SIDE
    if is_nz and request.n % step:
        message = f"n_size is {request.n}, but a result in NZ has blocks of {step} columns."
        core.report("illegal", message, "round it up.")
        request = request._replace(n=ceil_div(request.n, step) * step)
    if is_nz and space_of(dst) == GM and (dst.address - dst.buffer.start) % BLOCK_BYTES:
        message = f"a result in NZ must start on a multiple of {BLOCK_BYTES} bytes."
        core.report("misaligned", message, "move it.", buffer=dst.buffer.describe())
    if not is_nz and space_of(dst) == "L1":
        require(core, "l1_takes_rows", "fixpipe of rows to L1", "pass CFG_NZ.")
    what = "the dst_stride of fixpipe, in elements,"
    check_range(core, "fixpipe_pitch", request.target_step // dst.dtype.itemsize, what, "mend it.")
    return request
