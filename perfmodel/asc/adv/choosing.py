"""The 950's lane-wise calls that the 910B lacks: tests, logic, choices and a fused product."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...arithmetic import ceil_div
from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.regions import REPEAT_BYTES
from .. import reg
from ..core import current
from ..enums import CMPMODE
from ..lanewise.lanes import lane_count
from ..lanewise.support import require_local
from ..registers.fusion import vf_call
from ..registers.nests import RegTensor
from ..tensors import LocalTensor, is_local
from .formulas import Number, Value
from .method import Method, accepts, number, run, unary


@unary(widens=False)
def rint(x: Value) -> Value:
    """Round to the nearest whole number, and ties to the even one."""
    return x.whole(RoundMode.CAST_RINT)


def _clamped(x: Value, low: Value | Number, high: Value | Number) -> Value:
    return x.at_least(low).at_most(high)


_FMA = Method("fma", lambda x, y, z: x.then("mul_add", x, y, z), widens=False)
_CLAMP = Method("clamp", _clamped, widens=False)
_AND = Method("bitwise_and", Value.__and__)
_OR = Method("bitwise_or", Value.__or__)


def fma(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    src2: LocalTensor,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """``src0 * src1 + src2``, rounded once."""
    require_local("adv.fma", src0, src1, src2)
    run(_FMA, dst, (src0, src1, src2), count, temp_buffer)


def clamp(dst: LocalTensor, src: LocalTensor, low: Any, high: Any, count: Any = None) -> None:
    """Raise every lane to `low`, and then lower it to `high`. Each is a tensor or a number."""
    require_local("adv.clamp", src)
    limits = [x if type(x) is LocalTensor else number("clamp", x) for x in (low, high)]
    run(_CLAMP, dst, (src, *limits), count, None)


def bitwise_and(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None) -> None:
    """The bits that are set in both sources."""
    require_local("adv.bitwise_and", src0, src1)
    run(_AND, dst, (src0, src1), count, None)


def bitwise_or(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None) -> None:
    """The bits that are set in either source."""
    require_local("adv.bitwise_or", src0, src1)
    run(_OR, dst, (src0, src1), count, None)


def logical_and(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None) -> None:
    """Whether both sources differ from 0."""
    _test("logical_and", _joined(reg.bitwise_and), dst, (src0, src1), count)


def logical_or(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Any = None) -> None:
    """Whether either source differs from 0."""
    _test("logical_or", _joined(reg.bitwise_or), dst, (src0, src1), count)


def is_finite(dst: LocalTensor, src: LocalTensor, count: Any = None) -> None:
    """Whether a lane is neither infinite nor NaN, as a bool or in the source's type."""

    def test(x: RegTensor) -> RegTensor:
        return reg.bitwise_and(
            reg.compare(x, math.inf, CMPMODE.LT), reg.compare(x, -math.inf, CMPMODE.GT)
        )

    current().session.assumed.add("the sequence of adv.is_finite")
    _test("is_finite", test, dst, (src,), count)


def _joined(join: Callable[..., RegTensor]) -> Callable[..., RegTensor]:
    return lambda *values: join(*(reg.compare(each, 0, CMPMODE.NE) for each in values))


def _as_numbers(tensor: LocalTensor) -> LocalTensor:
    """Registers hold truth values as bytes."""
    return tensor.reinterpret_cast(dtypes.uint8) if tensor.dtype is dtypes.bool_ else tensor


def _test(
    name: str,
    test: Callable[..., RegTensor],
    dst: LocalTensor,
    sources: tuple[LocalTensor, ...],
    count: Any,
) -> None:
    """Write 1 where a test of the sources holds, and else 0."""
    require_local(f"adv.{name}", dst)
    if not accepts(current(), name, *sources):
        return
    if dst.dtype not in (dtypes.bool_, sources[0].dtype):
        raise Error(f"adv.{name} cannot write {dst.dtype}. Give it a tensor of bool.")
    total = lane_count(sources[0].get_size() if count is None else count)
    target, numbers = _as_numbers(dst), [*map(_as_numbers, sources)]
    dtype = numbers[0].dtype
    lanes = REPEAT_BYTES // dtype.itemsize

    def function() -> None:
        one, zero = reg.duplicate(1, target.dtype), reg.duplicate(0, target.dtype)
        for step in reg.loop(ceil_div(total, lanes)):
            mask = reg.update_mask(total - step * lanes, dtype)
            holds = test(*(reg.load_align(each, step * lanes) for each in numbers))
            # A mask has a bit for each byte, so narrower results need it packed.
            for _ in range((dtype.itemsize // target.dtype.itemsize).bit_length() - 1):
                holds, mask = reg.pack(holds), reg.pack(mask)
            reg.store_align(target, reg.select(holds, one, zero), step * lanes, mask=mask)

    if total:
        vf_call(function)


def where(dst: LocalTensor, src0: Any, src1: Any, condition: LocalTensor, count: Any) -> None:
    """Take `src0` where `condition`, of bool, holds, and else `src1`: tensors or numbers."""
    require_local("adv.where", condition)
    if not accepts(current(), "where", dst, *filter(is_local, (src0, src1))):
        return
    if condition.dtype is not dtypes.bool_:
        raise Error(f"the condition of adv.where is {condition.dtype}, not bool. Reinterpret it.")
    total, target = lane_count(count), _as_numbers(dst)
    lanes = REPEAT_BYTES // target.dtype.itemsize

    def function() -> None:
        filled = [None if is_local(x) else reg.duplicate(x, target.dtype) for x in (src0, src1)]
        for step in reg.loop(ceil_div(total, lanes)):
            at = step * lanes
            holds = reg.compare(reg.load_align(_as_numbers(condition), at), 0, CMPMODE.NE)
            for _ in range(target.dtype.itemsize.bit_length() - 1):
                holds = reg.unpack(holds)
            first, second = (
                reg.load_align(_as_numbers(source), at) if constant is None else constant
                for source, constant in zip((src0, src1), filled, strict=True)
            )
            mask = reg.update_mask(total - at, target.dtype)
            reg.store_align(target, reg.select(holds, first, second), at, mask=mask)

    if total:
        vf_call(function)
