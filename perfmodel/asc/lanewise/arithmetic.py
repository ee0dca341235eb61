"""Lane-wise vector calls. Each takes a count, or a mask with repeats and their strides."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.operations import ROUNDING_SHIFT, VECTOR_OPERATIONS, Operation
from ..core import current
from ..params import BinaryRepeatParams, CopyRepeatParams, UnaryRepeatParams
from ..tensors import LocalTensor, is_local
from .issuing import issue_lanewise
from .lanes import Mask
from .quantise import dequantise
from .support import checked_cast, operation_named, require_local


def apply(operation: str | Operation, dst: LocalTensor, *operands: Any, count: int) -> None:
    """Run a lane-wise operation, named or your own, on tensors and scalars in any order."""
    issue_lanewise(operation_named(operation), dst, operands, count)


class _Call:
    """One of a family of calls that share an argument list, and differ in their operation."""

    def __init__(self, operation: str | Operation, *, accumulates: bool = False) -> None:
        self._operation = operation_named(operation)
        self.__name__ = self._operation.call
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
        if type(src) is not LocalTensor and not is_local(src):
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
        are_plain = type(src0) is type(src1) is LocalTensor
        if not are_plain and not (is_local(src0) and is_local(src1)):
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
        if (type(src) is not LocalTensor and not is_local(src)) or type(scalar) is LocalTensor:
            raise Error(
                f"{self.__name__} takes a LocalTensor and then a number, such as get_value returns."
            )
        operands = (src, scalar, dst) if self._accumulates else (src, scalar)
        # The count form has is_set_mask where the other has repeat_times.
        if (repeat_times is False or not is_set_mask) and self._yields_to_mask(repeat_params):
            repeat_times, repeat_params, is_set_mask = 1, UnaryRepeatParams(), False
        issue_lanewise(
            self._operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask
        )

    def _yields_to_mask(self, params: UnaryRepeatParams | None) -> bool:
        is_counted = params is None and not self._accumulates
        return is_counted and current().chip.holds("count_yields_to_mask")


class _EitherSide(_Call):
    """Combines a tensor and a number, which may come first, lane by lane into `dst`."""

    def __call__(
        self,
        dst: LocalTensor,
        src0: Any,
        src1: Any,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: UnaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None:
        tensors = [type(src0) is LocalTensor, type(src1) is LocalTensor]
        if all(tensors) or not (any(tensors) or is_local(src0) or is_local(src1)):
            raise Error(f"{self.__name__} takes a LocalTensor and a number, in either order.")
        operation, operands = self._operation, (src0, src1)
        issue_lanewise(
            operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask
        )


class _Not(_Unary):
    """Inverts each bit of `src`."""

    def __call__(self, dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
        require_local(self.__name__, dst, src)
        dtype = src.dtype
        is_float = dtype is dst.dtype and dtype.is_float()
        if is_float and dtype.name in current().chip.calls[self.__name__].types:
            bits = dtypes.as_dtype(f"uint{dtype.bits}")
            dst, src = dst.reinterpret_cast(bits), src.reinterpret_cast(bits)
        super().__call__(dst, src, *args, **kwargs)


class _Logic(_Binary):
    """Combines `src0` and `src1` bit by bit into `dst`."""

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
        require_local(self.__name__, dst, src0, src1)
        core, dtype = current(), dst.dtype
        is_wide = dtype in (dtypes.int32, dtypes.uint32) and src0.dtype is src1.dtype is dtype
        is_counted = repeat_params is None and not core.emulate
        if is_wide and is_counted and core.chip.holds("wide_logic_counts_halves"):
            core.report(
                "doubtful",
                f"{core.chip.name} runs {self.__name__} on {dtype} as int16, and so covers only "
                "half as many elements as the count says.",
                "reinterpret_cast the tensors to int16, and count those.",
            )
            dst, src0, src1 = (each.reinterpret_cast(dtypes.int16) for each in (dst, src0, src1))
        super().__call__(
            dst, src0, src1, count, repeat_times, repeat_params, is_set_mask, mask=mask
        )


class _Shift(_WithScalar):
    """Shifts each lane of `src` by `scalar` bits."""

    def __call__(
        self, dst: LocalTensor, src: LocalTensor, scalar: Any, *args: Any, **kwargs: Any
    ) -> None:
        super().__call__(dst, src, scalar, *args, **kwargs)
        core, width = current(), src.dtype.bits
        if not (core.has_values or type(scalar) is int):
            return  # a number that is computed may be unknown
        is_bounded = core.chip.holds("shift_within_width")
        if scalar < 0 or (is_bounded and scalar > width):
            core.report(
                "illegal",
                f"{self.__name__} of {src.dtype} by {int(scalar)} bits is undefined on "
                f"{core.chip.name}.",
                f"shift by 0 to {width} bits.",
            )


def _call_of(operation: str, call: str) -> Operation:
    """Return an operation that is held to the types of `call`."""
    found = VECTOR_OPERATIONS[operation]
    return replace(found, name=call, call=call, costs_as=found.cost_name)


absolute = _Unary("abs")
exp = _Unary("exp")
ln = _Unary("ln")
sqrt = _Unary("sqrt")
rsqrt = _Unary("rsqrt")
reciprocal = _Unary("reciprocal")
relu = _Unary("relu")
bitwise_not = _Not("bitwise_not")
neg = _Unary(_call_of("neg", "neg"))
add = _Binary("add")
sub = _Binary("sub")
mul = _Binary("mul")
div = _Binary("div")
maximum = _Binary("max")
minimum = _Binary("min")
add_relu = _Binary("add_relu")
sub_relu = _Binary("sub_relu")
bitwise_and = _Logic("bitwise_and")
bitwise_or = _Logic("bitwise_or")
mul_add_dst = _Binary("mul_add", accumulates=True)
fused_mul_add = _Binary("fused_mul_add", accumulates=True)
fused_mul_add_relu = _Binary("fused_mul_add_relu", accumulates=True)
adds = _WithScalar("adds")
muls = _WithScalar("muls")
maxs = _WithScalar("maxs")
mins = _WithScalar("mins")
leaky_relu = _WithScalar("leaky_relu")
shift_left = _Shift("shift_left")
axpy = _WithScalar("axpy", accumulates=True)
subs = _EitherSide(_call_of("subs", "subs"))
divs = _EitherSide(_call_of("divs", "divs"))
ands = _EitherSide(_call_of("bitwise_and", "ands"))
ors = _EitherSide(_call_of("bitwise_or", "ors"))
_SHIFTS_RIGHT = {False: _Shift("shift_right"), True: _Shift(ROUNDING_SHIFT)}


def shift_right(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Any,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: UnaryRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
    round_en: bool = False,
) -> None:
    """Shift by `scalar` bits. With `round_en`, signed lanes gain the last bit that falls off."""
    require_local("shift_right", src)
    if round_en and (repeat_params is None or not current().chip.holds("shift_rounds")):
        current().report(
            "illegal",
            f"this form of shift_right cannot round on {current().chip.name}.",
            "add half of the last place first.",
        )
        round_en = False
    shift = _SHIFTS_RIGHT[bool(round_en) and src.dtype.is_signed()]
    shift(dst, src, scalar, count, repeat_times, repeat_params, is_set_mask, mask=mask)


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
    """Convert to the type of `dst`. From int32 to float16 it scales, as `set_deq_scale` says."""
    if not type(dst) is type(src) is LocalTensor:
        require_local("cast", dst, src)
    if src.dtype is dtypes.int32 and dst.dtype is dtypes.float16:
        dequantise(
            dst, src, count if mask is None else mask, repeat_times, repeat_params, is_set_mask
        )
        return
    operation = checked_cast(src.dtype, dst.dtype, round_mode)
    issue_lanewise(operation, dst, (src,), count, mask, repeat_times, repeat_params, is_set_mask)


def truncate(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, count: int) -> None:
    """Round floats to whole numbers of their own type."""
    require_local("truncate", dst, src)
    if dst.dtype is not src.dtype or round_mode in (RoundMode.CAST_NONE, RoundMode.CAST_ODD):
        raise Error(
            "truncate takes two tensors of one type, and CAST_RINT, CAST_FLOOR, CAST_CEIL, "
            "CAST_ROUND or CAST_TRUNC. To change the type, use cast."
        )
    issue_lanewise(_truncation(checked_cast(src.dtype, dst.dtype, round_mode)), dst, (src,), count)


@functools.cache
def _truncation(conversion: Operation) -> Operation:
    return replace(conversion, name="truncate", call="truncate")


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
    mask: Mask = None,
    repeat_time: int | None = None,
    repeat_params: CopyRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    count: int | None = None,
) -> None:
    """Copy within UB: so many elements, or repeats with strides between blocks and repeats."""
    require_local("copy", src)
    operation = VECTOR_OPERATIONS["copy"]
    if repeat_params is None:
        core = current()
        issue_lanewise(operation, dst, (src,), count, mask, repeat_time)
        if not core.chip.holds("copy_takes_count"):
            core.report(
                "illegal",
                f"{core.chip.name} has no copy by count.",
                "use data_copy, or give a mask, repeat_time and CopyRepeatParams.",
            )
        return
    params = UnaryRepeatParams(
        repeat_params.dst_stride,
        repeat_params.src_stride,
        repeat_params.dst_repeat_size,
        repeat_params.src_repeat_size,
    )
    issue_lanewise(operation, dst, (src,), None, mask, repeat_time, params, is_set_mask)
