"""Lane-wise vector calls. Each takes a count, or a mask with repeats and their strides."""

from __future__ import annotations

from typing import Any, Protocol

from ..errors import Error, unknown
from ..isa import dtypes
from ..isa.casts import RoundMode, cast_to
from ..isa.dtypes import DataType
from ..isa.operations import VECTOR_OPERATIONS, Operation
from .lanes import Mask
from .lanewise import issue_lanewise
from .params import BinaryRepeatParams, CopyRepeatParams, UnaryRepeatParams
from .tensors import LocalTensor


def operation_named(operation: str | Operation) -> Operation:
    if isinstance(operation, Operation):
        return operation
    if operation not in VECTOR_OPERATIONS:
        raise unknown("operation", operation, VECTOR_OPERATIONS)
    return VECTOR_OPERATIONS[operation]


def apply(operation: str | Operation, dst: LocalTensor, *operands: Any, count: int) -> None:
    """Run a lane-wise operation, named or your own, on tensors and scalars in any order."""
    issue_lanewise(operation_named(operation), dst, operands, count)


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
        if type(src) is not LocalTensor:
            raise Error(f"{name} takes a LocalTensor. Copy GM in, or duplicate a number, first.")
        lanes = count if mask is None else mask
        issue_lanewise(operation, dst, (src,), lanes, repeat_times, repeat_params, is_set_mask)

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
                f"{name} takes two LocalTensors. Copy GM in first; for a number, use a call such "
                "as adds, or duplicate it."
            )
        operands = (src0, src1, dst) if accumulates else (src0, src1)
        lanes = count if mask is None else mask
        issue_lanewise(operation, dst, operands, lanes, repeat_times, repeat_params, is_set_mask)

    call.__name__, call.__doc__ = name, _describe(name, "src0, src1", accumulates)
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
        if type(src) is not LocalTensor or type(scalar) is LocalTensor:
            raise Error(f"{name} takes a LocalTensor and then a number, such as get_value returns.")
        operands = (src, scalar, dst) if accumulates else (src, scalar)
        lanes = count if mask is None else mask
        issue_lanewise(operation, dst, operands, lanes, repeat_times, repeat_params, is_set_mask)

    call.__name__, call.__doc__ = name, _describe(name, "src, scalar", accumulates)
    return call


def _describe(name: str, operands: str, accumulates: bool) -> str:
    return f"Write {name}({operands}{', dst' if accumulates else ''}) to dst."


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
fused_mul_add = _binary("fused_mul_add", accumulates=True)
fused_mul_add_relu = _binary("fused_mul_add_relu", accumulates=True)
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
    issue_lanewise(operation, dst, (src,), lanes, repeat_times, repeat_params, is_set_mask)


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
    issue_lanewise(
        VECTOR_OPERATIONS["duplicate"], dst, (scalar,), lanes, repeat_times, params, is_set_mask
    )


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
    issue_lanewise(VECTOR_OPERATIONS["copy"], dst, (src,), mask, repeat_time, params, is_set_mask)
