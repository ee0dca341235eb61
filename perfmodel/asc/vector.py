"""Lane-wise vector calls. Each takes a count, or a mask with repeats and their strides."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..isa.casts import RoundMode
from ..isa.operations import VECTOR_OPERATIONS, Operation
from .lanes import Mask
from .lanewise import issue_lanewise
from .params import BinaryRepeatParams, CopyRepeatParams, UnaryRepeatParams
from .support import checked_cast, operation_named
from .tensors import LocalTensor


def apply(operation: str | Operation, dst: LocalTensor, *operands: Any, count: int) -> None:
    """Run a lane-wise operation, named or your own, on tensors and scalars in any order."""
    issue_lanewise(operation_named(operation), dst, operands, count)


class _Call:
    """One of a family of calls that share an argument list, and differ in their operation."""

    def __init__(self, name: str, *, accumulates: bool = False) -> None:
        self.__name__ = name
        self._operation = VECTOR_OPERATIONS[name]
        self._accumulates = accumulates
        """Whether the destination is the operation's last operand."""


class _Unary(_Call):
    """Writes its operation of each lane of `src` to `dst`."""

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
    ) -> None:
        if type(src) is not LocalTensor:
            raise Error(
                f"{self.__name__} takes a LocalTensor. Copy GM in, or duplicate a number, first."
            )
        issue_lanewise(
            self._operation, dst, (src,), count, mask, repeat_times, repeat_params, is_set_mask
        )


class _Binary(_Call):
    """Combines `src0` and `src1` lane by lane into `dst`, which a multiply-add also reads."""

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
    ) -> None:
        if type(src0) is not LocalTensor or type(src1) is not LocalTensor:
            raise Error(
                f"{self.__name__} takes two LocalTensors. Copy GM in first; for a number, use a "
                "call such as adds, or duplicate it."
            )
        operands = (src0, src1, dst) if self._accumulates else (src0, src1)
        issue_lanewise(
            self._operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask
        )


class _WithScalar(_Call):
    """Combines each lane of `src` with `scalar` into `dst`, which a multiply-add also reads."""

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
    ) -> None:
        if type(src) is not LocalTensor or type(scalar) is LocalTensor:
            raise Error(
                f"{self.__name__} takes a LocalTensor and then a number, such as get_value returns."
            )
        operands = (src, scalar, dst) if self._accumulates else (src, scalar)
        issue_lanewise(
            self._operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask
        )


absolute = _Unary("abs")
exp = _Unary("exp")
ln = _Unary("ln")
sqrt = _Unary("sqrt")
rsqrt = _Unary("rsqrt")
reciprocal = _Unary("reciprocal")
relu = _Unary("relu")
bitwise_not = _Unary("bitwise_not")
add = _Binary("add")
sub = _Binary("sub")
mul = _Binary("mul")
div = _Binary("div")
maximum = _Binary("max")
minimum = _Binary("min")
add_relu = _Binary("add_relu")
sub_relu = _Binary("sub_relu")
bitwise_and = _Binary("bitwise_and")
bitwise_or = _Binary("bitwise_or")
mul_add_dst = _Binary("mul_add", accumulates=True)
fused_mul_add = _Binary("fused_mul_add", accumulates=True)
fused_mul_add_relu = _Binary("fused_mul_add_relu", accumulates=True)
adds = _WithScalar("adds")
muls = _WithScalar("muls")
maxs = _WithScalar("maxs")
mins = _WithScalar("mins")
leaky_relu = _WithScalar("leaky_relu")
shift_left = _WithScalar("shift_left")
shift_right = _WithScalar("shift_right")
axpy = _WithScalar("axpy", accumulates=True)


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
    issue_lanewise(operation, dst, (src,), count, mask, repeat_times, repeat_params, is_set_mask)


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
    if type(scalar) is LocalTensor:
        raise Error("duplicate takes a number, such as get_value returns. For a tensor, use copy.")
    operation, params = VECTOR_OPERATIONS["duplicate"], None
    if repeat_times is not None:
        params = UnaryRepeatParams(dst_block_stride, 1, dst_repeat_stride)
    issue_lanewise(operation, dst, (scalar,), count, mask, repeat_times, params, is_set_mask)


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
    operation = VECTOR_OPERATIONS["copy"]
    issue_lanewise(operation, dst, (src,), None, mask, repeat_time, params, is_set_mask)
