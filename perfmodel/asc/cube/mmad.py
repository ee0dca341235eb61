"""`mmad`, and the modes that it obeys."""

from __future__ import annotations

import functools
from typing import NamedTuple, overload

from ...arithmetic import ceil_div, round_up
from ...errors import Error
from ...isa import dtypes
from ...isa.cube import (
    FRACTAL_BYTES,
    INDEXES_PER_BYTE,
    SIDE,
    SUM_BYTES,
    SUM_FRACTAL_BYTES,
    Mmad,
    Product,
    fractal_width,
)
from ...isa.instructions import Work
from ...isa.operations import Flow
from ...isa.regions import Region
from ...record.scalars import as_index
from ..core import Core, current
from ..limits import check_type
from ..state.cube import CubeState
from ..state.unit_flags import blocks_of
from ..tensors import LocalTensor, whole_tensor
from .operands import (
    field,
    on_cube,
    place,
    prepared,
    region_of,
    require,
    require_space,
    space_of,
    values_of,
)
from .params import MmadParams
from .sparse import indexes_of

BIAS_ALIGNMENT = 64
_EIGHT_BIT_FLOATS = {dtypes.float8_e4m3fn, dtypes.float8_e5m2}
_values = values_of(MmadParams)


class _Prepared(NamedTuple):
    work: Work
    product: Product
    unit_flag: int
    blocks: int


@overload
def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, params: MmadParams) -> None: ...
@overload
def mmad(
    dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, bias: LocalTensor, params: MmadParams
) -> None: ...
def mmad(  # type: ignore[misc]  # pyasc names the fourth argument by what it is
    dst: LocalTensor,
    fm: LocalTensor,
    filter: LocalTensor,
    bias: LocalTensor | MmadParams | None = None,
    params: MmadParams | None = None,
) -> None:
    """Multiply `fm`, in L0A, by `filter`, in L0B. There are no strides: all three are packed."""
    if isinstance(bias, MmadParams):
        bias, params = None, bias
    if type(params) is not MmadParams:
        raise Error("call mmad(dst, fm, filter, params) or mmad(dst, fm, filter, bias, params).")
    _issue(dst, fm, filter, bias, params, False)


def mmad_with_sparse(
    dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, mmad_params: MmadParams
) -> None:
    """The same for an int8 `filter` from `load_data_with_sparse`. `k` is the whole K."""
    if type(mmad_params) is not MmadParams or getattr(fm, "dtype", None) is not dtypes.int8:
        raise Error("call mmad_with_sparse(dst, fm, filter, params), with operands of int8.")
    _issue(dst, fm, filter, None, mmad_params, True)


def _issue(
    dst: LocalTensor,
    fm: LocalTensor,
    filter: LocalTensor,
    bias: LocalTensor | None,
    params: MmadParams,
    is_sparse: bool,
) -> None:
    core, cube = on_cube("mmad")
    places = place(dst, "mmad"), place(fm, "mmad"), place(filter, "mmad"), is_sparse
    key = places, bias and place(bias, "mmad"), _values(params), cube.hf32, cube.hf32_ties_to_zero
    call = cube.calls.get(key) or prepared(
        core, cube, key, lambda: _prepare(core, cube, dst, fm, filter, bias, params, is_sparse)
    )
    if not call:
        return
    work = call.work
    if call.unit_flag:
        issue = functools.partial(core.issue_work, work, work.reads)
        cube.unit_flags.write(call.blocks, call.unit_flag, call.product, issue)
    else:
        core.issue_work(work, work.reads)


def _prepare(
    core: Core,
    cube: CubeState,
    dst: LocalTensor,
    left: LocalTensor,
    right: LocalTensor,
    bias: LocalTensor | None,
    params: MmadParams,
    is_sparse: bool,
) -> _Prepared | None:
    for tensor, name, space in ((dst, "dst", "L0C"), (left, "fm", "L0A"), (right, "filter", "L0B")):
        require_space(core, tensor, f"the {name} of mmad", space)
    _check_types(core, dst, left, right)
    m, n, k = (field(core, "mmad_size", params, name) for name in "mnk")
    unit_flag = checked_unit_flag(core, params.unit_flag)
    if min(m, n, k) <= 0:
        return None
    product = _product(core, cube, m, n, k, left.dtype, params)
    if is_sparse:  # which has no mode for a single row
        product = product._replace(left="ZZ", is_sparse=True)
    bits, depth = left.dtype.bits, round_up(k, product.width)
    if k * bits % 8:
        core.report("illegal", f"k is {k}, but must be even for {left.dtype}.", "pad K with zeros.")
    if product.left == "row":
        left_region = region_of(core, left, ceil_div(k * bits, 8), alignment=FRACTAL_BYTES)
    else:
        bands = ((product.rows // SIDE, SIDE * product.stored_k * bits // 8),)
        left_region = region_of(core, left, SIDE * depth * bits // 8, bands, 0, FRACTAL_BYTES)
    right_bytes = round_up(product.right_k, product.width) * product.columns * bits // 8
    right_region = region_of(core, right, right_bytes, (), 0, FRACTAL_BYTES)
    blocks = ((product.columns // SIDE, round_up(m, SIDE) * SIDE * SUM_BYTES),)
    sums = region_of(core, dst, product.rows * SIDE * SUM_BYTES, blocks, 0, SUM_FRACTAL_BYTES)
    start = _start(core, dst, sums, bias, params, product)
    reads = (left_region, right_region, *([start] if start else []))
    if is_sparse:
        reads += (region_of(core, indexes_of(core, right), right_bytes // INDEXES_PER_BYTE),)
    is_small = product.fractals < core.chip.limits["mmad_unbarriered_fractals"].least
    operation = _mmad(product, start not in (None, sums), is_small, bool(unit_flag))
    work = core.session.rows.work(core.pipe_of["cube"], operation, (sums,), reads, m * n * k)
    return _Prepared(work, product, unit_flag, blocks_of(sums))


@functools.lru_cache(maxsize=4096)
def _mmad(product: Product, has_bias: bool, is_small: bool, has_unit_flag: bool) -> Mmad:
    return Mmad(
        "mmad",
        flops=2,
        flow=Flow.REDUCE,
        product=product,
        has_bias=has_bias,
        needs_barrier=is_small,
        has_unit_flag=has_unit_flag,
    )


def _product(
    core: Core, cube: CubeState, m: int, n: int, k: int, dtype: dtypes.DataType, params: MmadParams
) -> Product:
    is_nz = core.chip.holds("l0a_is_nz")
    if params.disable_gemv:
        require(core, "cube_has_v2_forms", "disable_gemv", "give m=16 for a row that is padded.")
    is_row = m == 1 and not (params.disable_gemv and core.chip.holds("cube_has_v2_forms"))
    width = fractal_width(dtype)
    stored_k = round_up(k, max(width, SIDE) if params.k_direction_align and not is_nz else width)
    product = Product(m, n, k, dtype, "row" if is_row else "NZ" if is_nz else "ZZ", stored_k)
    if cube.hf32 and dtype is dtypes.float32:
        mantissa = cube.figures.hf32_mantissa_bits
        return product._replace(mantissa=mantissa, ties_to_zero=cube.hf32_ties_to_zero)
    return product


def _start(
    core: Core,
    dst: LocalTensor,
    sums: Region,
    bias: LocalTensor | None,
    params: MmadParams,
    product: Product,
) -> Region | None:
    """Return what the sums start from, unless that is zero."""
    if bias:
        require_space(core, bias, "the bias of mmad", "BT", "L0C")
    if params.cmatrix_init_val and (bias or not params.is_bias):
        if bias:
            core.report(
                "doubtful",
                "mmad is given a bias, but cmatrix_init_val makes it start from zero.",
                "pass cmatrix_init_val=False with a bias.",
            )
        return None
    if bias is None and params.cmatrix_source:
        table = core.spaces.memories["BT"]
        bias = whole_tensor(core.spaces.at("BT", "bias", 0, table.size, core.where()), dst.dtype)
    if bias is None or space_of(bias) == "L0C":
        return sums
    if bias.dtype is not dst.dtype:
        message = f"the bias is {bias.dtype}, but mmad reads it as {dst.dtype}."
        core.report("illegal", message, f"make the tensor at C2 {dst.dtype}.")
    bias = bias.reinterpret_cast(dst.dtype)
    return region_of(core, bias, product.columns * SUM_BYTES, alignment=BIAS_ALIGNMENT)


def _check_types(core: Core, dst: LocalTensor, left: LocalTensor, right: LocalTensor) -> None:
    if left.dtype is dtypes.hifloat8:
        raise Error("the model lacks arithmetic on hifloat8. Use float8_e4m3fn or float8_e5m2.")
    wanted = dtypes.float32 if left.dtype.is_float() else dtypes.int32
    is_pair = left.dtype is right.dtype or {left.dtype, right.dtype} == _EIGHT_BIT_FLOATS
    if not is_pair or dst.dtype is not wanted or left.dtype.itemsize > SUM_BYTES:
        raise Error(
            f"mmad cannot multiply {left.dtype} by {right.dtype} into {dst.dtype}. Give it "
            "operands of one type, and sums of float32, or of int32 for integers."
        )
    check_type(core, "mmad", left.dtype)


def checked_unit_flag(core: Core, value: int) -> int:
    flag = as_index(value)
    if flag in (0, 2, 3):
        return flag
    remedy = "give 0 for none, 2 to keep the blocks of L0C, or 3 to hand them over."
    core.report("illegal", f"unit_flag is {flag}.", remedy)
    return 0


def set_hf32_mode(hf32_mode: bool) -> None:
    """Have `mmad` round float32 operands to a shorter mantissa, which is faster."""
    if cube := current().cube:
        cube.hf32 = bool(hf32_mode)


def set_hf32_trans_mode(trans_mode: bool) -> None:
    """Have that rounding take ties towards zero, rather than to even."""
    if cube := current().cube:
        cube.hf32_ties_to_zero = bool(trans_mode)


def set_mm_layout_transform(mm_layout_mode: bool) -> None:
    """Choose the order in which `mmad` fills L0C. Neither values nor time depend on it here."""
    current()
