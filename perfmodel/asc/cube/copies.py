"""The forms of `data_copy` that only a cube core has: ND to NZ, a bias, scales, and sums."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...arithmetic import ceil_div
from ...errors import Error
from ...hardware.kinds import GM
from ...isa import dtypes
from ...isa.cube import Layout, Move
from ...isa.regions import BLOCK_BYTES, Region
from ...record.scalars import as_index
from ..copying.direct import copy_to_partner
from ..core import Core, current
from ..limits import check_type
from ..params import DataCopyParams
from ..state.cube import CubeState
from ..tensors import GlobalTensor, LocalTensor, Tensor, is_local
from .fixpipe import SCALES_ALIGNMENT, UNSCALED, drain, request_of
from .loads import move
from .mmad import BIAS_ALIGNMENT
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
    CFG_NZ,
    CFG_ROW_MAJOR,
    DataCopyCO12DstParams,
    Dn2NzParams,
    FixpipeParamsV220,
    Nd2NzParams,
    QuantModes,
)

_VALUES = {record: values_of(record) for record in (Nd2NzParams, Dn2NzParams)}


def copy_on_cube(core: Core, cube: CubeState, dst: Tensor, src: Tensor, form: Any) -> bool:
    """Make a copy and return True, unless it is a plain one that any core makes alike."""
    if not all(type(each) is GlobalTensor or is_local(each) for each in (dst, src)):
        return False
    route = space_of(src), space_of(dst)
    if type(form) in _VALUES:
        _copy_to_nz(core, cube, dst, src, form)
    elif type(form) is DataCopyCO12DstParams:
        copy_sums(core, cube, dst, src, form)
    elif route in (("L1", "BT"), ("L1", "FB")):
        _copy_to_table(core, dst, src, form)
    elif route[0] == "L0C":
        raise Error("data_copy takes DataCopyCO12DstParams out of L0C. Or use fixpipe.")
    elif route[1] in ("L0A", "L0B"):
        raise Error(f"data_copy cannot write to {route[1]}. Use load_data.")
    else:
        if route == ("L1", GM):
            require(core, "l1_reaches_gm", "copy from L1 to GM", "store from L0C, with fixpipe.")
        elif route == (GM, "L1"):
            cube.note_write(cube.bank_of(Region(dst.buffer, dst.dtype, dst.address, 1)))
        return False
    return True


class _ToNz(NamedTuple):
    """All of a copy but for where it lies in GM."""

    operation: Move
    target: Region
    source: Region
    bursts: int


def _copy_to_nz(core: Core, cube: CubeState, dst: Tensor, src: Tensor, params: Any) -> None:
    if type(src) is not GlobalTensor:
        raise Error(f"on a cube core, a copy with {type(params).__name__} goes from GM to L1.")
    key = type(params), place(dst, "data_copy"), src.dtype, _VALUES[type(params)](params)
    copy = cube.calls.get(key) or prepared(core, cube, key, lambda: _to_nz(core, dst, src, params))
    if copy:
        pattern, pipe = copy.source, core.kind.routes[GM, "L1"]
        reads = (
            src.checked(Region(src.buffer, src.dtype, src.address, pattern.run, pattern.axes)),
        )
        cube.note_write(cube.bank_of(copy.target))
        writes = (copy.target,)
        core.issue(pipe, copy.operation, writes, reads, reads, copy.bursts, 0, src.caching.reads)


def _to_nz(core: Core, dst: Tensor, src: GlobalTensor, params: Any) -> _ToNz | None:
    require_space(core, dst, "the destination of a copy to NZ", "L1")
    if dst.dtype is not src.dtype:
        raise Error(f"a copy cannot convert {src.dtype} to {dst.dtype}. Use one type.")
    check_type(core, "data_copy_to_nz", dst.dtype)
    by_columns = type(params) is Dn2NzParams
    if by_columns:
        require(core, "cube_has_v2_forms", "Dn2NzParams", "transpose with load_data.")
    order = "dn" if by_columns else "nd"
    matrices = field(core, "nz_matrices", params, f"{order}_num")
    rows = field(core, "nz_rows", params, "n_value")
    columns = field(core, "nz_columns", params, "d_value")
    if min(matrices, rows, columns) <= 0:
        return None
    size = dst.dtype.itemsize  # the fields count int4 by the byte
    width = BLOCK_BYTES // size
    blocks = ceil_div(columns, width)
    lines, length = (columns, rows) if by_columns else (rows, columns)

    def stride(name: str, limit: str, steps: int, remedy: str = "split the copy.") -> int:
        return field(core, limit, params, name, remedy) if steps > 1 else 0

    pitch = stride("src_d_value", "nz_pitch", lines, "copy one row at a time.")
    source_step = stride(f"src_{order}_matrix_stride", "nz_matrix_stride", matrices)
    target_axes = (
        (matrices, stride("dst_nz_matrix_stride", "nz_matrix_stride", matrices) * size),
        (blocks, stride("dst_nz_c0_stride", "nz_block_stride", blocks) * BLOCK_BYTES),
        (rows, stride("dst_nz_n_stride", "nz_block_stride", rows) * BLOCK_BYTES),
    )
    target = region_of(core, dst, BLOCK_BYTES, target_axes)
    check_apart(core, "copy", target)
    source_axes = (matrices, source_step * size), (lines, pitch * size), (length, size)
    shape = matrices, lines, length
    if by_columns:
        padded, cut = (matrices, blocks * width, rows), (matrices, blocks, width, rows)
    else:
        padded, cut = (matrices, rows, blocks * width), (matrices, rows, blocks, width)
    layout = Layout(shape, padded, cut, (0, 1, 3, 2) if by_columns else (0, 2, 1, 3))
    source = Region.strided(src.buffer, src.dtype, 0, source_axes)
    return _ToNz(move(f"copy_{order}_to_nz", layout, True), target, source, matrices * lines)


def _copy_to_table(core: Core, dst: Tensor, src: Tensor, form: Any) -> None:
    """Copy a bias, which may be widened on the way, or the scales of a Fixpipe."""
    assert isinstance(dst, LocalTensor)
    is_bias = space_of(dst) == "BT"
    name = "bias" if is_bias else "scale"
    check_type(core, f"data_copy_{name}", src.dtype)
    wanted = dtypes.float32 if is_bias and src.dtype.is_float() else src.dtype
    if dst.dtype is not wanted:
        if dst.dtype is not src.dtype:
            raise Error(f"a copy of a {name} cannot convert {src.dtype} to {dst.dtype}.")
        message = f"the bias table holds {wanted}, and this copy leaves {dst.dtype} there."
        core.report("illegal", message, f"make the tensor at C2 {wanted}; the copy converts.")
    unit = core.chip.limits[f"{name}_burst_bytes"].most
    if type(form) is not DataCopyParams:
        nbytes = as_index(form) * src.dtype.itemsize
        if nbytes % unit:
            core.report(
                "truncated_copy",
                f"data_copy moves {nbytes - nbytes % unit} of the {nbytes} bytes asked for: "
                f"a {name} goes in bursts of {unit}.",
                f"round the count up to a multiple of {unit // src.dtype.itemsize}.",
                buffer=dst.buffer.describe(),
            )
        form = DataCopyParams(1, nbytes // unit)
    bursts = field(core, "copy_bursts", form, "block_count")
    length, source_gap, target_gap = (
        field(core, "short_copy_field", form, each)
        for each in ("block_len", "src_stride", "dst_stride")
    )
    if bursts <= 0 or length <= 0:
        return
    run = length * unit
    wide_run = run * dst.dtype.itemsize // src.dtype.itemsize
    if is_bias and wide_run % BIAS_ALIGNMENT:
        message = (
            f"block_len is {length}, but the bias table takes {BIAS_ALIGNMENT} bytes at a time."
        )
        core.report("illegal", message, "make it even.")
    source = region_of(core, src, run, ((bursts, run + source_gap * BLOCK_BYTES),))
    alignment = BIAS_ALIGNMENT if is_bias else SCALES_ALIGNMENT
    target = region_of(core, dst, wide_run, ((bursts, wide_run + target_gap * unit),), 0, alignment)
    pipe = pipe_between(core, "L1", space_of(dst))
    core.issue(pipe, move(f"copy_{name}", Layout()), (target,), (source,), (source,), bursts)


def copy_sums(
    core: Core, cube: CubeState, dst: Tensor, src: Tensor, params: DataCopyCO12DstParams
) -> None:
    """Make a `data_copy` out of L0C, with the registers that earlier calls have set."""
    if params.nz2nd_en and cube.matrices is None:
        message = "a copy with nz2nd_en takes its number of matrices from a register never set."
        core.report("illegal", message, "call set_fixpipe_nz2nd_flag(1, 0, 0) before it.")
    mode = QuantModes(params.quant_pre)
    if mode not in UNSCALED and not mode.name.startswith("V") and cube.scale is None:
        message = f"a copy with {mode.name} takes its scale from a register never set."
        core.report("illegal", message, "call set_fix_pipe_pre_quant_flag before it.")
    if as_index(params.relu_pre) not in (0, 1):
        raise Error("the model lacks the leaky ReLUs of a Fixpipe. Give relu_pre 0 or 1.")
    matrices, source_step, target_step = cube.matrices or (1, 0, 0)
    described = FixpipeParamsV220(
        params.n_size,
        params.m_size,
        params.src_stride,
        params.dst_stride,
        mode,
        0 if cube.scale is None else cube.scale,
        matrices,
        source_step,
        target_step,
        bool(params.relu_pre),
        params.unit_flag,
        params.channel_split,
    )
    layout = (CFG_ROW_MAJOR if params.nz2nd_en else CFG_NZ).layout
    request = request_of(core, dst, described, layout)
    if not params.nz2nd_en:  # this record counts blocks on the 950 too, where a Fixpipe's does not
        request = request._replace(target_step=as_index(params.dst_stride) * BLOCK_BYTES)
    drain(core, cube, dst, src, request, cube.scales)


def data_copy_l1_to_ub(
    dst: LocalTensor, src: LocalTensor, count: int | DataCopyParams, sub_block_id: int = 0
) -> None:
    """Copy whole blocks to the UB of either vector core. `data_copy` reaches only the first."""
    core, _ = on_cube("data_copy_l1_to_ub")
    for tensor, name, space in ((dst, "destination", "UB"), (src, "source", "L1")):
        place(tensor, "data_copy_l1_to_ub")
        require_space(core, tensor, f"the {name} of data_copy_l1_to_ub", space)
    if dst.dtype is not src.dtype:
        raise Error(f"a copy cannot convert {src.dtype} to {dst.dtype}. Use one type.")
    form = count
    if not isinstance(form, DataCopyParams):
        blocks, ragged = divmod(as_index(form) * src.dtype.bits // 8, BLOCK_BYTES)
        form = DataCopyParams(1, blocks)
        if ragged:
            message = f"data_copy_l1_to_ub leaves out the last {ragged} bytes: whole blocks only."
            core.report("truncated_copy", message, "round the count up.")
    bursts = field(core, "copy_bursts", form, "block_count")
    run, source_gap, target_gap = (
        field(core, "short_copy_field", form, each) * BLOCK_BYTES
        for each in ("block_len", "src_stride", "dst_stride")
    )
    if bursts > 0 and run > 0:
        source = region_of(core, src, run, ((bursts, run + source_gap),))
        target = region_of(core, dst, run, ((bursts, run + target_gap),))
        copy_to_partner(core, target, source, bursts, as_index(sub_block_id))


def set_fixpipe_nz2nd_flag(nd_num: int, src_nd_stride: int, dst_nd_stride: int) -> None:
    """Set the matrices of later `data_copy` calls out of L0C, as in `FixpipeParamsV220`."""
    if cube := current().cube:
        cube.matrices = as_index(nd_num), as_index(src_nd_stride), as_index(dst_nd_stride)


def set_fix_pipe_pre_quant_flag(config: int) -> None:
    """Set the packed scale of later `data_copy` calls out of L0C."""
    if cube := current().cube:
        cube.scale = config


def set_fix_pipe_config(pre_data: LocalTensor, is_unit_flag: bool = False) -> None:
    """Have later `data_copy` calls out of L0C take their scales from a tensor at C2PIPE2GM.

    `is_unit_flag` clears the unit flags of all of L0C. For that alone, pass a tensor at CO1.
    """
    core = current()
    if core.cube:
        place(pre_data, "set_fix_pipe_config")
        require_space(core, pre_data, "the tensor of set_fix_pipe_config", "FB", "L0C")
        core.cube.scales = pre_data if space_of(pre_data) == "FB" else None
        if is_unit_flag:
            core.cube.unit_flags.clear()
