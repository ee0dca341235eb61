"""Lane-wise vector calls. Each takes a count, or a mask with repeats and their strides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ..errors import Error, unknown
from ..isa import dtypes
from ..isa.casts import RoundMode, cast_to
from ..isa.dtypes import DataType
from ..isa.instructions import VECTOR, Instruction
from ..isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ..isa.regions import REPEAT_BYTES, Region
from ..record.core import Core, current
from .enums import CMPMODE, SelMode
from .lanes import Mask, Repeats, lane_count, mask_bits, repeats_of, require
from .params import BinaryRepeatParams, CopyRepeatParams, UnaryRepeatParams
from .tensors import LocalTensor, scalar_operand

RepeatParams = UnaryRepeatParams | BinaryRepeatParams


def operation_named(operation: str | Operation) -> Operation:
    if isinstance(operation, Operation):
        return operation
    if operation not in VECTOR_OPERATIONS:
        raise unknown("operation", operation, VECTOR_OPERATIONS)
    return VECTOR_OPERATIONS[operation]


def apply(operation: str | Operation, dst: LocalTensor, *operands: Any, count: int) -> None:
    """Run a lane-wise operation, named or your own, on tensors and scalars in any order."""
    _call(operation_named(operation), dst, operands, count)


def _call(
    operation: Operation,
    dst: LocalTensor,
    operands: Sequence[Any],
    count: Mask,
    repeat_times: int | None = None,
    params: RepeatParams | None = None,
    is_set_mask: bool = True,
) -> None:
    core = current()
    dtype = _check_operands(core, operation, dst, operands)
    selects, compares = operation.flow is Flow.SELECT, operation.cost_name == "compare"
    if params is None:
        lanes = lane_count(count)
        if lanes:
            target = mask_bits(dst, lanes) if compares else dst._first(lanes)
            sources = [
                each._first(lanes)
                if type(each) is LocalTensor
                else scalar_operand(core, each, dtype)
                for each in (operands[1:] if selects else operands)
            ]
            if selects:
                sources.insert(0, mask_bits(operands[0], lanes))
            _issue(core, operation, target, sources, lanes, 0)
        return
    widest = dtype.itemsize if compares else max(dtype.itemsize, dst.dtype.itemsize)
    dst_strides, *source_strides = _strides(params)
    for repeats in repeats_of(core, count, repeat_times, is_set_mask, widest):
        strides = iter(source_strides)
        sources = [
            repeats.region(each, *next(strides, dst_strides))
            if type(each) is LocalTensor
            else scalar_operand(core, each, dtype)
            for each in (operands[1:] if selects else operands)
        ]
        if selects:
            sources.insert(0, _repeat_bits(operands[0], repeats, widest))
        target = (
            _repeat_bits(dst, repeats, widest) if compares else repeats.region(dst, *dst_strides)
        )
        _issue(core, operation, target, sources, repeats.times * repeats.width, repeats.times)


def _issue(
    core: Core, operation: Operation, target: Region, sources: list[Any], lanes: int, repeats: int
) -> None:
    reads = tuple([each for each in sources if type(each) is Region])
    core.issue(Instruction(VECTOR, operation, (target,), reads, tuple(sources), lanes, repeats))


def _check_operands(
    core: Core, operation: Operation, dst: LocalTensor, operands: Sequence[Any]
) -> DataType:
    """Return the type that the operation computes in."""
    if type(dst) is not LocalTensor:
        raise Error(f"{operation.name} works on LocalTensors. Copy the data into UB first.")
    data = operands[1:] if operation.flow is Flow.SELECT else operands
    types = [each.dtype for each in data if type(each) is LocalTensor]
    dtype = types[0] if types else dst.dtype
    converts = operation.cost_name in ("cast", "compare") or operation.name not in VECTOR_OPERATIONS
    if not converts:
        types.append(dst.dtype)
    if types.count(dtype) != len(types):
        mixed = " and ".join(dict.fromkeys(map(str, types)))
        raise Error(f"{operation.name} is given {mixed}, but needs one type. Cast first.")
    require(core, operation, dtype, dst.dtype)
    return dtype


def _strides(params: RepeatParams) -> list[tuple[int, int]]:
    if isinstance(params, UnaryRepeatParams):
        sources = [(params.src_blk_stride, params.src_rep_stride)]
    elif isinstance(params, BinaryRepeatParams):
        sources = [
            (params.src0_blk_stride, params.src0_rep_stride),
            (params.src1_blk_stride, params.src1_rep_stride),
        ]
    else:
        raise Error(
            f"repeat_params must be UnaryRepeatParams or BinaryRepeatParams, not {params!r}."
        )
    return [(params.dst_blk_stride, params.dst_rep_stride), *sources]


def _repeat_bits(tensor: LocalTensor, repeats: Repeats, itemsize: int) -> Region:
    """Return the bits of a comparison mask that some repeats use; each repeat has a full set."""
    pitch = REPEAT_BYTES // itemsize // 8
    if not isinstance(repeats.lanes, int) or (repeats.times > 1 and repeats.lanes % 8):
        raise Error("compare and select take a mask that is a multiple of 8 lanes, or a count.")
    first = mask_bits(tensor, repeats.lanes, repeats.first * pitch)
    axes = ((repeats.times, pitch),)
    return tensor._checked(Region(first.buffer, dtypes.bit, first.address, first.run, axes))


class UnaryCall(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: UnaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None: ...


class BinaryCall(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: BinaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None: ...


class ScalarCall(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        scalar: Any,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: UnaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None: ...


def _unary(name: str) -> UnaryCall:
    operation = VECTOR_OPERATIONS[name]

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: UnaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None:
        lanes = count if mask is None else mask
        _call(operation, dst, (src,), lanes, repeat_times, repeat_params, is_set_mask)

    call.__name__, call.__doc__ = name, f"Write {name}(src) to dst."
    return call


def _binary(name: str, *, accumulates: bool = False) -> BinaryCall:
    operation = VECTOR_OPERATIONS[name]

    def call(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: BinaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None:
        if type(src0) is not LocalTensor or type(src1) is not LocalTensor:
            raise Error(
                f"{name} takes two LocalTensors. For a scalar use {name}s; copy GM in first."
            )
        operands = (src0, src1, dst) if accumulates else (src0, src1)
        lanes = count if mask is None else mask
        _call(operation, dst, operands, lanes, repeat_times, repeat_params, is_set_mask)

    call.__name__, call.__doc__ = name, f"Write {name}(src0, src1) to dst."
    return call


def _with_scalar(name: str, *, accumulates: bool = False) -> ScalarCall:
    operation = VECTOR_OPERATIONS[name]

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        scalar: Any,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: UnaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None:
        operands = (src, scalar, dst) if accumulates else (src, scalar)
        lanes = count if mask is None else mask
        _call(operation, dst, operands, lanes, repeat_times, repeat_params, is_set_mask)

    call.__name__, call.__doc__ = name, f"Write {name}(src, scalar) to dst."
    return call


add = _binary("add")
sub = _binary("sub")
mul = _binary("mul")
div = _binary("div")
maximum = _binary("max")
minimum = _binary("min")
add_relu = _binary("add_relu")
sub_relu = _binary("sub_relu")
bitwise_and = _binary("bitwise_and")
bitwise_or = _binary("bitwise_or")
mul_add_dst = _binary("mul_add", accumulates=True)
adds = _with_scalar("adds")
muls = _with_scalar("muls")
maxs = _with_scalar("maxs")
mins = _with_scalar("mins")
leaky_relu = _with_scalar("leaky_relu")
shift_left = _with_scalar("shift_left")
shift_right = _with_scalar("shift_right")
axpy = _with_scalar("axpy", accumulates=True)
absolute = _unary("abs")
exp = _unary("exp")
ln = _unary("ln")
sqrt = _unary("sqrt")
rsqrt = _unary("rsqrt")
reciprocal = _unary("reciprocal")
relu = _unary("relu")
bitwise_not = _unary("bitwise_not")


def checked_cast(source: DataType, target: DataType, mode: RoundMode) -> Operation:
    """Return the cast, if the hardware accepts that mode for those types."""
    if not isinstance(mode, RoundMode):
        raise Error(f"round_mode must be a RoundMode such as RoundMode.CAST_RINT, not {mode!r}.")
    if mode is RoundMode.CAST_ODD and (source, target) != (dtypes.float32, dtypes.float16):
        raise Error("CAST_ODD is for float32 to float16 only. Use CAST_RINT.")
    needs_mode = source is dtypes.float32 and target in (dtypes.bfloat16, dtypes.int32)
    if mode is RoundMode.CAST_NONE and needs_mode:
        raise Error(f"a cast from float32 to {target} must say how it rounds. Use CAST_RINT.")
    return cast_to(target, mode)


def cast(
    dst: LocalTensor,
    src: LocalTensor,
    round_mode: RoundMode,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: UnaryRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """Convert to the type of `dst`."""
    operation = checked_cast(src.dtype, dst.dtype, round_mode)
    lanes = count if mask is None else mask
    _call(operation, dst, (src,), lanes, repeat_times, repeat_params, is_set_mask)


def compare(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: Any,
    cmp_mode: CMPMODE,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: RepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """Write one bit for each lane, least significant first."""
    operation = VECTOR_OPERATIONS[f"compare_{CMPMODE(cmp_mode).name.lower()}"]
    lanes = count if mask is None else mask
    _call(operation, dst, (src0, src1), lanes, repeat_times, repeat_params, is_set_mask)


def compare_scalar(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_scalar: Any,
    cmp_mode: CMPMODE,
    *args: Any,
    **kwargs: Any,
) -> None:
    """The same as `compare`, against one number."""
    compare(dst, src0, src1_scalar, cmp_mode, *args, **kwargs)


def select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: Any,
    sel_mode: SelMode,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: BinaryRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """Take `src0` where the bit of `sel_mask` is set, and else `src1`, a tensor or a number."""
    if sel_mode == SelMode.VSEL_CMPMASK_SPR:
        raise Error("VSEL_CMPMASK_SPR is unsupported. Use VSEL_TENSOR_TENSOR_MODE.")
    operands, lanes = (sel_mask, src0, src1), count if mask is None else mask
    _call(
        VECTOR_OPERATIONS["select"], dst, operands, lanes, repeat_times, repeat_params, is_set_mask
    )


def duplicate(
    dst: LocalTensor,
    scalar: Any,
    count: Mask = None,
    repeat_times: int | None = None,
    dst_block_stride: int = 1,
    dst_repeat_stride: int = 8,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """Fill with one number."""
    params = (
        None if repeat_times is None else UnaryRepeatParams(dst_block_stride, 1, dst_repeat_stride)
    )
    lanes = count if mask is None else mask
    _call(VECTOR_OPERATIONS["duplicate"], dst, (scalar,), lanes, repeat_times, params, is_set_mask)


def copy(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    repeat_params: CopyRepeatParams,
    is_set_mask: bool = True,
) -> None:
    """Copy within UB, with a stride between blocks and between repeats."""
    params = UnaryRepeatParams(
        repeat_params.dst_stride,
        repeat_params.src_stride,
        repeat_params.dst_repeat_size,
        repeat_params.src_repeat_size,
    )
    _call(VECTOR_OPERATIONS["copy"], dst, (src,), mask, repeat_time, params, is_set_mask)
