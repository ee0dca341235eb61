"""Register instructions that move lanes about, within a whole vector function."""

from __future__ import annotations

import functools

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import Array, DataType
from ...isa.fused import RegisterStep
from ...isa.operations import VECTOR_OPERATIONS, Operation
from ...isa.regions import REPEAT_BYTES
from ...isa.registers.forms import BYTES, NOTHING, BitChoice, Histogram, Lanewise, Pick, Shuffle
from ..limits import check_type
from .enums import HighLowPart, require_option
from .fusion import nest
from .lanes import lane_bytes, same_type, unsigned
from .nests import RegTensor, require_register

_HALF = REPEAT_BYTES // 2


@functools.cache
def _charge(name: str, row: str) -> RegisterStep:
    """These cost the same on every type."""
    return RegisterStep(Operation(name, costs_as=row, flops=0), (), dtypes.uint8, dtypes.uint8)


def reinterpret(value: RegTensor, dtype: DataType) -> RegTensor:
    """Return the same bytes as another type. This is no instruction."""
    nest("reinterpret")
    lane_bytes(dtype)
    if dtypes.bit in (require_register(value).dtype, dtype):
        raise Error("a mask is no vector register. Turn one into the other with select or compare.")
    return value._replace(dtype=dtype)


def spread_first(value: RegTensor, mask: RegTensor | None, merge: RegTensor | None) -> RegTensor:
    form = _spreading(value.dtype.itemsize)
    return nest("duplicate").emit(form, value.dtype, value, mask=mask, merge=merge)


@functools.cache
def _spreading(lane: int) -> Shuffle:
    cost = RegisterStep(VECTOR_OPERATIONS["duplicate"], (), dtypes.uint8, dtypes.uint8)
    return Shuffle(cost=cost, sources=1, lane=lane, table=BYTES % lane)


def interleave(
    left: RegTensor, right: RegTensor, dtype: DataType | None = None
) -> tuple[RegTensor, RegTensor]:
    """Alternate the lanes of two registers. For masks, `dtype` says how wide a lane is."""
    return _two_way("interleave", left, right, dtype)


def de_interleave(
    left: RegTensor, right: RegTensor, dtype: DataType | None = None
) -> tuple[RegTensor, RegTensor]:
    """Return the even lanes of two registers, and the odd ones."""
    return _two_way("de_interleave", left, right, dtype)


def _two_way(
    call: str, left: RegTensor, right: RegTensor, dtype: DataType | None
) -> tuple[RegTensor, RegTensor]:
    function, own = nest(call), same_type(call, left, right)
    if own is dtypes.bit and dtype is None:
        raise Error(f"{call} of masks needs the type of their lanes, such as dtype=asc.float32.")
    check_type(function.core, f"reg_{call}", dtype or own)
    first, second = _two_way_forms(call, lane_bytes(dtype or own))
    return function.emit(first, own, left, right), function.emit(second, own, left, right)


@functools.cache
def _two_way_forms(call: str, lane: int) -> tuple[Shuffle, Shuffle]:
    both = np.arange(2 * REPEAT_BYTES)
    grouped = both.reshape(2, -1, lane) if call == "interleave" else both.reshape(-1, 2, lane)
    first, second = grouped.transpose(1, 0, 2).reshape(2, -1)
    cost = _charge(call, "register_shuffle")
    return Shuffle(cost=cost, sources=2, table=first), Shuffle(sources=2, table=second)


def pack(value: RegTensor, part: HighLowPart = HighLowPart.LOWEST) -> RegTensor:
    """Put the low half of every lane into one half of a register; of a mask, every other bit."""
    function, source = nest("pack"), require_register(value).dtype
    require_option("part", part, HighLowPart)
    if source is dtypes.bit:
        return function.emit(_packing(1, part), source, value)
    check_type(function.core, "reg_pack", source)
    size = max(source.itemsize // 2, 1)
    return function.emit(_packing(size, part), unsigned(size), value)


@functools.cache
def _packing(size: int, part: HighLowPart) -> Shuffle:
    halves = [BYTES[BYTES % (2 * size) < size], np.full(_HALF, NOTHING)]
    table = np.concatenate(halves if part is HighLowPart.LOWEST else halves[::-1])
    return Shuffle(cost=_charge("pack", "register_shuffle"), sources=1, table=table)


def unpack(value: RegTensor, part: HighLowPart = HighLowPart.LOWEST) -> RegTensor:
    """Widen the integers of one half of a register; of a mask, put a 0 after each bit."""
    function, source = nest("unpack"), require_register(value).dtype
    require_option("part", part, HighLowPart)
    if source is dtypes.bit:
        return function.emit(_unpacking(1, part), source, value)
    if not check_type(function.core, "reg_unpack", source):
        return value
    target = dtypes.as_dtype(f"{'' if source.is_signed() else 'u'}int{16 * source.itemsize}")
    spread = function.emit(_unpacking(source.itemsize, part), target, value)
    return (
        function.emit(_extending(source, target), target, spread) if source.is_signed() else spread
    )


def widened(size: int, factor: int) -> Array:
    """Return the table that follows each element with zeros, to `factor` times its size."""
    lane, byte = np.divmod(BYTES, size * factor)
    return np.where(byte < size, lane * size + byte, NOTHING)


@functools.cache
def _unpacking(size: int, part: HighLowPart) -> Shuffle:
    table = widened(size, 2)
    table[table != NOTHING] += _HALF * (part is HighLowPart.HIGHEST)
    return Shuffle(cost=_charge("unpack", "register_shuffle"), sources=1, table=table)


@functools.cache
def _extending(source: DataType, target: DataType) -> Lanewise:
    copy = VECTOR_OPERATIONS["copy"]
    return Lanewise(sources=1, lane=target.itemsize, operation=copy, source=source, target=target)


def squeeze(value: RegTensor, mask: RegTensor) -> RegTensor:
    """Move the lanes that are on to the front, and zero the rest."""
    function, dtype = nest("squeeze"), require_register(value).dtype
    if require_register(mask).dtype is not dtypes.bit:
        raise Error(f"squeeze needs a mask, not a register of {mask.dtype}. Compare it first.")
    check_type(function.core, "reg_squeeze", dtype)
    return function.emit(_picking(dtype.itemsize, squeezes=True), dtype, value, mask)


def mask_of_bits(value: RegTensor, offset: int = 0) -> RegTensor:
    """Return the mask that has a bit of `value` for each lane. `offset` counts whole such masks."""
    function, size = nest("mask_of_bits"), require_register(value).dtype.itemsize
    if size not in (2, 4) or offset not in range(8 * size):
        raise Error(
            f"mask_of_bits is given {value.dtype} and offset {offset!r}. It takes a type of 16 or "
            "32 bits, and an offset below that number."
        )
    return function.emit(_choosing_bits(size, offset), dtypes.bit, value)


@functools.cache
def _choosing_bits(lane: int, offset: int) -> BitChoice:
    table, bits = np.divmod((offset * REPEAT_BYTES + BYTES) // lane, 8)
    cost = _charge("mask_of_bits", "register_gather")
    return BitChoice(cost=cost, sources=1, table=table, bits=bits.astype(np.uint8))


def histogram(
    counts: RegTensor,
    value: RegTensor,
    mask: RegTensor,
    part: HighLowPart = HighLowPart.LOWEST,
    *,
    cumulative: bool = False,
) -> RegTensor:
    """Add to `counts` how often the lanes that are on hold each of 0 to 127, or of 128 to 255.

    With `cumulative`, a lane counts for every value from its own upwards.
    """
    function = nest("histogram")
    require_option("part", part, HighLowPart)
    types = [require_register(each).dtype for each in (counts, value, mask)]
    if types != [dtypes.uint16, dtypes.uint8, dtypes.bit]:
        raise Error(
            f"histogram is given {', '.join(map(str, types))}. It takes counts of uint16, values "
            "of uint8 and a mask."
        )
    return function.emit(_counting(part, cumulative), dtypes.uint16, value, counts, mask)


@functools.cache
def _counting(part: HighLowPart, is_cumulative: bool) -> Histogram:
    bins = slice(_HALF) if part is HighLowPart.LOWEST else slice(_HALF, None)
    cost = _charge("histogram", "register_histogram")
    return Histogram(cost=cost, sources=3, bins=bins, is_cumulative=is_cumulative)


def pick(value: RegTensor, index: RegTensor) -> RegTensor:
    function, size = nest("gather"), value.dtype.itemsize
    if require_register(index).dtype is not unsigned(size):
        raise Error(f"lanes of {value.dtype} take {unsigned(size)} indexes, not {index.dtype}.")
    return function.emit(_picking(size, squeezes=False), value.dtype, value, index)


@functools.cache
def _picking(lane: int, *, squeezes: bool) -> Pick:
    name = "squeeze" if squeezes else "gather"
    return Pick(cost=_charge(name, f"register_{name}"), sources=2, lane=lane, squeezes=squeezes)
