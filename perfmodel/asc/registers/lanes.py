"""Arithmetic, masks and reductions within a whole vector function."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import Array, DataType
from ...isa.fused import RegisterStep
from ...isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ...isa.reductions import WIDER_SUMS, reduction
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from ...isa.registers.forms import BYTES, Constant, Lanewise, Reduction, Shuffle
from ...isa.registers.program import OPERANDS
from ..lanewise.support import require_supported
from .enums import MaskPattern
from .index import Index, Number
from .nests import Nest, RegTensor, require_register

_DUPLICATE, _SELECT = VECTOR_OPERATIONS["duplicate"], VECTOR_OPERATIONS["select"]
_GROUP_BYTES = {"whole": REPEAT_BYTES, "block": BLOCK_BYTES}


def unsigned(size: int) -> DataType:
    return dtypes.as_dtype(f"uint{8 * size}")


def lane_bytes(dtype: DataType) -> int:
    if not isinstance(dtype, DataType) or dtype in (dtypes.complex128, dtypes.int4b_t):
        raise Error(f"a register cannot hold {dtype!r}. Give a type such as asc.float32.")
    return dtype.itemsize


def same_type(call: str, *registers: RegTensor) -> DataType:
    types = dict.fromkeys(require_register(each).dtype for each in registers)
    if len(types) != 1:
        found = " and ".join(map(str, types)) or "none"
        raise Error(f"{call} needs registers of one type, not {found}. Cast or reinterpret one.")
    return next(iter(types))


def lanewise(
    nest: Nest,
    operation: Operation,
    operands: tuple[Any, ...],
    dtype: DataType | None = None,
    *,
    mask: RegTensor | None = None,
    merge: RegTensor | None = None,
    part: int = 0,
    saturates: bool | None = None,
) -> RegTensor:
    """Add a lane-wise instruction. `part` places the narrower type, if there are two."""
    if operation.flow is Flow.SELECT:
        if mask is not None or merge is not None:
            raise Error("select takes its mask as its first operand, and no other.")
        return _select(nest, *operands)
    registers = [each for each in operands if type(each) is RegTensor]
    source = same_type(operation.name, *registers) if registers or not dtype else dtype
    places = [place for place, each in enumerate(operands) if type(each) is not RegTensor]
    if len(places) > 1 or len(registers) > OPERANDS:
        raise Error(f"{operation.name} can take {OPERANDS} registers and a scalar, and no more.")
    target = dtypes.bit if operation.compares else dtype or source
    lane = max(lane_bytes(source), lane_bytes(target))
    if not 0 <= part < lane // min(source.itemsize, target.itemsize):
        raise Error(f"{source} to {target} has no layout {part}. Use RegLayout.ZERO.")
    scalar: Any = operands[places[0]] if places else None
    form = _lanewise_form(
        operation,
        source,
        target,
        len(registers),
        places[0] if places else None,
        part,
        type(scalar) is Index,
        saturates,
    )
    assert form.cost is not None
    require_supported(nest.core, operation, form.cost.source_dtype, form.cost.dtype)
    number = scalar if form.counts else nest.scalar(scalar, source) if places else 0
    if merge is None or operation is _DUPLICATE:
        return nest.emit(form, target, *registers, mask=mask, merge=merge, number=number)
    # The hardware can only zero the lanes that are off, so merging takes a move as well.
    return _select(nest, mask, nest.emit(form, target, *registers, mask=mask, number=number), merge)


@functools.lru_cache(maxsize=1024)
def _lanewise_form(
    operation: Operation,
    source: DataType,
    target: DataType,
    sources: int,
    scalar_at: int | None,
    part: int,
    counts: bool,
    saturates: bool | None,
) -> Lanewise:
    charged = target if operation.costs_as == "exp" else source  # it is computed in the wider type
    if operation.is_bitwise:  # on any type, and on masks, which it keeps to 0 and 1
        charged = unsigned(source.itemsize)
        if source is not dtypes.bit:
            source = target = charged
    widens = source.itemsize < target.itemsize
    return Lanewise(
        cost=RegisterStep(operation, (), charged, target),
        sources=sources,
        lane=max(source.itemsize, target.itemsize),
        mask_byte=part * source.itemsize if widens else 0,  # a mask goes by the source's lanes
        operation=operation,
        source=source,
        target=target,
        source_part=part if widens else 0,
        target_part=0 if widens else part,
        scalar_at=scalar_at,
        counts=counts,
        saturates=saturates,
    )


def _select(nest: Nest, mask: RegTensor | None, chosen: Any, other: Any) -> RegTensor:
    dtype = same_type("select", *(each for each in (chosen, other) if type(each) is RegTensor))
    chosen, other = (
        each if type(each) is RegTensor else lanewise(nest, _DUPLICATE, (each,), dtype)
        for each in (chosen, other)
    )
    return nest.emit(_choice(dtype.itemsize, is_free=False), dtype, chosen, mask=mask, merge=other)


@functools.cache
def _choice(lane: int, *, is_free: bool) -> Shuffle:
    bits = unsigned(lane)
    return Shuffle(
        cost=None if is_free else RegisterStep(_SELECT, (), bits, bits), sources=1, lane=lane
    )


@functools.cache
def ramp(lanes: int, descending: bool) -> Operation:
    steps = np.arange(lanes)[:: -1 if descending else 1]

    def compute(first: Array) -> Array:
        return np.asarray(first.reshape(-1, lanes) + steps).reshape(-1)

    return Operation("arange", compute, costs_as="create_vec_index", flops=0)


def first_lanes(nest: Nest, count: Number, dtype: DataType) -> RegTensor:
    return nest.emit(_counted(lane_bytes(dtype)), dtypes.bit, number=count)


@functools.cache
def _counted(lane: int) -> Constant:
    return Constant(lane=lane)


@functools.cache
def patterned(lane: int, pattern: MaskPattern) -> Constant:
    name, lanes, number = pattern.name, REPEAT_BYTES // lane, BYTES // lane
    if name.startswith("M"):
        on = number % int(name[1:]) == 0
    elif name.startswith("VL"):
        on = number < int(name[2:])
    else:
        on = number < {"ALL": lanes, "H": lanes // 2, "Q": lanes // 4, "ALLF": 0}[name]
    return Constant(pattern=(on & (BYTES % lane == 0)).astype(np.uint8))


def reduce(
    nest: Nest, scope: str, kind: str, value: RegTensor, mask: RegTensor | None
) -> RegTensor:
    """Fold a register, each of its blocks or each pair of its lanes."""
    source = require_register(value).dtype
    form = _reduction_form(scope, kind, source)
    require_supported(nest.core, form.operation, source, source)
    if mask is not None:
        neutral = nest.emit(_neutral(kind, source), source)
        value = nest.emit(
            _choice(source.itemsize, is_free=True), source, value, mask=mask, merge=neutral
        )
    return nest.emit(form, form.target, value)


@functools.cache
def _reduction_form(scope: str, kind: str, source: DataType) -> Reduction:
    group = _GROUP_BYTES.get(scope, 2 * source.itemsize)
    has_index = scope == "whole" and kind != "sum" and source.itemsize < dtypes.int64.itemsize
    operation = reduction(scope, kind, group // source.itemsize)
    target = WIDER_SUMS.get(source, source) if kind == "sum" else source
    return Reduction(
        cost=RegisterStep(operation, (), source, source),
        sources=1,
        operation=operation,
        source=source,
        target=target,
        group=group,
        locate={"max": np.argmax, "min": np.argmin}[kind] if has_index else None,
    )


@functools.cache
def _neutral(kind: str, dtype: DataType) -> Constant:
    """What a lane that is off counts as."""
    if dtype.is_float():
        least, most = -np.inf, np.inf
    else:
        least, most = ml_dtypes.iinfo(dtype.numpy).min, ml_dtypes.iinfo(dtype.numpy).max
    value = {"sum": 0, "max": least, "min": most}[kind]
    return Constant(
        pattern=np.full(REPEAT_BYTES // dtype.itemsize, value, dtype.numpy).view(np.uint8)
    )
