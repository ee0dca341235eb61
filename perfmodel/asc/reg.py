"""Register instructions, for a function that `asc.vf_call` runs (950 only).

Each returns its result as a new register. Where a name ends in ``s`` one operand is a number.
In a function with loops of its own, `mask` says which lanes are on; the others become zero, or
those of the register `merge`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..errors import Error
from ..isa import dtypes
from ..isa.casts import RoundMode, convert
from ..isa.dtypes import Array, DataType
from ..isa.operations import XOR, Operation
from ..isa.reductions import reduction
from ..isa.regions import REPEAT_BYTES
from .enums import CMPMODE
from .lanewise.support import checked_cast, comparison, operation_named
from .limits import check_type
from .registers import lanes as reg_lanes
from .registers.access import (
    load_aligned,
    load_blocks,
    load_pair,
    local_mem_bar,
    sized,
    store_aligned,
    store_blocks,
    store_pair,
)
from .registers.enums import (
    HighLowPart,
    LoadDist,
    MaskDist,
    MaskPattern,
    MemType,
    RegLayout,
    StoreDist,
    require_option,
)
from .registers.fusion import Body, body, nest
from .registers.index import Index, Number
from .registers.irregular import (
    gather,
    gather_b,
    load,
    load_mask,
    load_unalign,
    load_unalign_pre,
    scatter,
    store,
    store_mask,
    store_unalign,
    store_unalign_post,
    unalign_reg,
)
from .registers.nests import RegTensor, require_register, require_tensor
from .registers.shuffles import (
    de_interleave,
    histogram,
    interleave,
    mask_of_bits,
    pack,
    reinterpret,
    spread_first,
    squeeze,
    unpack,
)
from .tensors import LocalTensor

__all__ = [
    "HighLowPart", "Index", "LoadDist", "MaskDist", "MaskPattern", "MemType", "RegLayout",
    "StoreDist", "abs", "abs_sub", "add", "adds", "apply", "arange", "axpy", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "cast", "compare", "create_mask", "de_interleave",
    "div", "duplicate", "exp", "exp_sub", "gather", "gather_b", "histogram", "interleave",
    "leaky_relu", "ln", "load", "load_align", "load_blocks", "load_broadcast", "load_mask",
    "load_pair", "load_unalign", "load_unalign_pre", "local_mem_bar", "loop", "mask_of_bits", "max",
    "maxs", "min", "mins", "mul", "mul_add", "muls", "neg", "pack", "pair_reduce_elem", "prelu",
    "reduce_data_block", "reduce_max", "reduce_min", "reduce_sum", "reinterpret", "relu", "scatter",
    "select", "shift_left", "shift_right", "sqrt", "squeeze", "store", "store_align",
    "store_blocks", "store_first", "store_mask", "store_pair", "store_unalign",
    "store_unalign_post", "sub", "truncate", "unalign_reg", "unpack", "update_mask",
]  # fmt: skip

_Mask = RegTensor | None


def loop(count: int) -> Iterator[Index]:
    """A hardware loop. Its body is traced for two iterations, and the rest follow from those."""
    return nest("loop").loop(count)


def update_mask(count: Number, dtype: DataType) -> RegTensor:
    """Turn on the first `count` lanes of a type: all if there are fewer, none if it is negative."""
    return reg_lanes.first_lanes(nest("update_mask"), count, dtype)


def create_mask(dtype: DataType, pattern: MaskPattern = MaskPattern.ALL) -> RegTensor:
    require_option("pattern", pattern, MaskPattern)
    form = reg_lanes.patterned(reg_lanes.lane_bytes(dtype), pattern)
    return nest("create_mask").emit(form, dtypes.bit)


def _implied(*options: object) -> Body | None:
    """Return the function being traced, if its loop is implied and the call has no options."""
    traced = body()
    return traced if type(traced) is Body and options.count(None) == len(options) else None


def load_align(
    src: LocalTensor, offset: Number | None = None, *, dist: LoadDist | None = None
) -> RegTensor:
    """Load a register, `offset` elements on; or this iteration's, if the loop is implied."""
    if iteration := _implied(offset, dist):
        return iteration.load(src, streamed=True)
    function = nest("a load with an offset or a dist")
    return load_aligned(function, src, 0 if offset is None else offset, dist or LoadDist.DIST_NORM)


def load_broadcast(src: LocalTensor, offset: Number | None = None) -> RegTensor:
    """Load one element into every lane: once before the loop, if that is implied."""
    if iteration := _implied(offset):
        return iteration.load(src, streamed=False)
    return load_align(src, offset, dist=sized(LoadDist, "BRC", require_tensor(src)))


def store_align(
    dst: LocalTensor,
    value: RegTensor,
    offset: Number | None = None,
    *,
    mask: _Mask = None,
    dist: StoreDist | None = None,
) -> None:
    """Store a register, `offset` elements on; or this iteration's, if the loop is implied."""
    if require_register(value).reduced:
        raise Error("a reduction gives one element. Store it with asc.reg.store_first.")
    if iteration := _implied(offset, mask, dist):
        iteration.store(dst, value)
        return
    function = nest("a store with an offset, a mask or a dist")
    offset = 0 if offset is None else offset
    store_aligned(function, dst, value, offset, mask, dist or StoreDist.DIST_NORM)


def store_first(dst: LocalTensor, value: RegTensor, offset: Number | None = None) -> None:
    """Store the first lane; or, once after an implied loop, the result of a reduction."""
    if not (iteration := _implied(offset)):
        store_align(dst, value, offset, dist=sized(StoreDist, "FIRST_ELEMENT", require_tensor(dst)))
    elif require_register(value).reduced:
        iteration.store(dst, value)
    else:
        raise Error("store_first takes the result of a reduction. Use asc.reg.store_align.")


def apply(
    operation: str | Operation,
    *operands: Any,
    dtype: DataType | None = None,
    mask: _Mask = None,
    merge: _Mask = None,
) -> RegTensor:
    """Run a lane-wise operation, named or your own. `dtype` is the result's, if it differs."""
    operation = operation_named(operation)
    if iteration := _implied(mask, merge):
        return iteration.step(operation, operands, dtype)
    return reg_lanes.lanewise(nest("a mask"), operation, operands, dtype, mask=mask, merge=merge)


def cast(
    value: RegTensor,
    dtype: DataType,
    round_mode: RoundMode = RoundMode.CAST_RINT,
    *,
    mask: _Mask = None,
    layout: RegLayout | None = None,
    saturate: bool | None = None,
) -> RegTensor:
    """Convert. Unless the loop is implied, the narrower type fills only one part of each lane.

    `layout` says which. `saturate` says whether it clamps; by default the run's setting does.
    """
    operation = checked_cast(require_register(value).dtype, dtype, round_mode)
    if iteration := _implied(mask, layout, saturate):
        return iteration.step(operation, (value,), dtype)
    function, part = nest("a cast with options"), layout or 0
    if round_mode is RoundMode.CAST_NONE and _may_round(value.dtype, dtype):
        function.core.report(
            "illegal",
            f"a register's cast from {value.dtype} to {dtype} must say how it rounds.",
            "use RoundMode.CAST_RINT.",
        )
    return reg_lanes.lanewise(
        function, operation, (value,), dtype, mask=mask, part=part, saturates=saturate
    )


def _may_round(source: DataType, target: DataType) -> bool:
    return target.itemsize <= source.itemsize if target.is_float() else source.is_float()


def truncate(value: RegTensor, round_mode: RoundMode, *, mask: _Mask = None) -> RegTensor:
    """Round floats to whole numbers of the same type."""
    if round_mode not in list(RoundMode)[RoundMode.CAST_RINT : RoundMode.CAST_ODD]:
        raise Error(f"truncate cannot round by {round_mode!r}. Use RoundMode.CAST_TRUNC.")
    return _checked(
        "truncate", _rounding(require_register(value).dtype, round_mode), value, mask=mask
    )


@functools.cache
def _rounding(dtype: DataType, mode: RoundMode) -> Operation:
    compute = functools.partial(convert, target=dtype, mode=mode, saturate=False)
    return Operation("truncate", compute, costs_as="register_truncate", flops=0)


def duplicate(
    scalar: Any, dtype: DataType | None = None, *, mask: _Mask = None, merge: _Mask = None
) -> RegTensor:
    """Fill a register with a number, or with the first lane of another."""
    if isinstance(scalar, RegTensor) and not _implied(mask, merge):
        return spread_first(scalar, mask, merge)
    if dtype is None and not isinstance(scalar, RegTensor):
        raise Error("duplicate needs a type for its number, as in duplicate(0, asc.float32).")
    return apply("duplicate", scalar, dtype=dtype, mask=mask, merge=merge)


def arange(first: Any, dtype: DataType, *, descending: bool = False) -> RegTensor:
    """Count up from `first`, or down to it."""
    operation = reg_lanes.ramp(REPEAT_BYTES // reg_lanes.lane_bytes(dtype), descending)
    return reg_lanes.lanewise(nest("arange"), operation, (first,), dtype)


def compare(left: RegTensor, right: Any, cmp_mode: CMPMODE, *, mask: _Mask = None) -> RegTensor:
    """Return a mask."""
    return apply(comparison(cmp_mode), left, right, mask=mask)


def _checked(call: str, operation: Operation, *operands: RegTensor, mask: _Mask) -> RegTensor:
    check_type(body().core, f"reg_{call}", require_register(operands[0]).dtype)
    return apply(operation, *operands, mask=mask)


def _exp_of_difference(left: Array, right: Array) -> Array:
    return np.asarray(np.exp(left.astype(np.float32) - right.astype(np.float32)))


_EXP_SUB = Operation("exp_sub", _exp_of_difference, costs_as="exp", flops=2)
_ABS_SUB = Operation("abs_sub", lambda left, right: np.abs(left - right), costs_as="sub", flops=2)


def exp_sub(
    left: RegTensor, right: RegTensor, *, mask: _Mask = None, layout: RegLayout = RegLayout.ZERO
) -> RegTensor:
    """Return exp(left - right) as float32. Of float16 it takes the lanes that `layout` names."""
    function, source = nest("exp_sub"), require_register(left).dtype
    check_type(function.core, "reg_exp_sub", source)
    part = layout if source is dtypes.float16 else 0
    operands, wide = (left, right), dtypes.float32
    return reg_lanes.lanewise(function, _EXP_SUB, operands, wide, mask=mask, part=part)


def abs_sub(left: RegTensor, right: RegTensor, *, mask: _Mask = None) -> RegTensor:
    return _checked("abs_sub", _ABS_SUB, left, right, mask=mask)


def prelu(value: RegTensor, slope: RegTensor, *, mask: _Mask = None) -> RegTensor:
    return _checked("prelu", operation_named("leaky_relu"), value, slope, mask=mask)


def reduce_data_block(kind: str, value: RegTensor, *, mask: _Mask = None) -> RegTensor:
    """Put the ``sum``, ``max`` or ``min`` of each of the eight blocks in the first lanes."""
    if kind not in ("sum", "max", "min"):
        raise Error(f"a block is reduced to its 'sum', 'max' or 'min', not {kind!r}.")
    return reg_lanes.reduce(nest("reduce_data_block"), "block", kind, value, mask)


def pair_reduce_elem(value: RegTensor, *, mask: _Mask = None) -> RegTensor:
    """Put the sums of neighbouring lanes in the first half of a register."""
    return reg_lanes.reduce(nest("pair_reduce_elem"), "pair", "sum", value, mask)


def _lanewise(name: str | Operation) -> Callable[..., RegTensor]:
    return functools.partial(apply, operation_named(name))


def _reduce(kind: str) -> Callable[..., RegTensor]:
    def reduce(value: RegTensor, *, mask: _Mask = None) -> RegTensor:
        """Fold a register into its first lane; or all iterations, if the loop is implied."""
        if iteration := _implied(mask):
            return iteration.step(reduction("whole", kind, iteration.count), (value,), None)
        return reg_lanes.reduce(nest("a mask"), "whole", kind, value, mask)

    return reduce


add, sub, mul, div, max, min = map(_lanewise, ("add", "sub", "mul", "div", "max", "min"))
adds, muls, maxs, mins, select = map(_lanewise, ("adds", "muls", "maxs", "mins", "select"))
abs, neg, relu, exp, ln, sqrt = map(_lanewise, ("abs", "neg", "relu", "exp", "ln", "sqrt"))
leaky_relu, mul_add, axpy = map(_lanewise, ("leaky_relu", "mul_add", "axpy"))
bitwise_and, bitwise_or = map(_lanewise, ("bitwise_and", "bitwise_or"))
bitwise_xor = _lanewise(XOR)
bitwise_not, shift_left, shift_right = map(_lanewise, ("bitwise_not", "shift_left", "shift_right"))
reduce_sum, reduce_max, reduce_min = map(_reduce, ("sum", "max", "min"))
