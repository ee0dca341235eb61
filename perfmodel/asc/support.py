"""What a vector call may ask for: which operations, on which types and tensors."""

from __future__ import annotations

import functools

from ..errors import Error, unknown
from ..isa import dtypes
from ..isa.casts import RoundMode, cast_to
from ..isa.dtypes import DataType
from ..isa.operations import VECTOR_OPERATIONS, Operation
from .core import Core
from .enums import CMPMODE
from .tensors import LocalTensor


def operation_named(operation: str | Operation) -> Operation:
    """Return the lane-wise operation of that name, or a kernel's own as it is."""
    if isinstance(operation, Operation):
        return operation
    if operation not in VECTOR_OPERATIONS:
        raise unknown("operation", operation, VECTOR_OPERATIONS)
    return VECTOR_OPERATIONS[operation]


def comparison(mode: CMPMODE) -> Operation:
    return VECTOR_OPERATIONS[f"compare_{CMPMODE(mode).name.lower()}"]


def checked_cast(source: DataType, target: DataType, mode: RoundMode) -> Operation:
    """Return the cast, if the hardware accepts that mode for those types."""
    if not isinstance(mode, RoundMode):
        raise Error(f"round_mode must be a RoundMode such as RoundMode.CAST_RINT, not {mode!r}.")
    return _cast(source, target, mode)


@functools.cache
def _cast(source: DataType, target: DataType, mode: RoundMode) -> Operation:
    if mode is RoundMode.CAST_ODD and (source, target) != (dtypes.float32, dtypes.float16):
        raise Error("CAST_ODD is for float32 to float16 only. Use CAST_RINT.")
    needs_mode = source is dtypes.float32 and target in (dtypes.bfloat16, dtypes.int32)
    if mode is RoundMode.CAST_NONE and needs_mode:
        raise Error(f"a cast from float32 to {target} must say how it rounds. Use CAST_RINT.")
    return cast_to(target, mode)


def require_supported(core: Core, operation: Operation, source: DataType, target: DataType) -> None:
    """Refuse an operation on types that the chip does not have it for."""
    key = operation, source, target
    session, chip = core.session, core.chip
    if key in session.supported:
        return
    if operation.converts:
        cost, dtype, what = chip.casts.get(source.name), target, f"cast {source} to"
    else:
        cost, dtype, what = (
            chip.operations.get(operation.cost_name),
            source,
            f"run {operation.name} on",
        )
    if cost and dtype.name not in cost.cycles and core.emulate and dtype.name in cost.emulated:
        session.assumed.add(f"{source} emulation")
    elif not cost or dtype.name not in cost.cycles:
        native = ", ".join(cost.cycles) if cost else ""
        advice = (
            f"It can {what} {native}: go through one of those." if native else "Use another call."
        )
        raise Error(f"{chip.name} cannot {what} {dtype}. {advice}")
    session.supported.add(key)


def require_local(call: str, *tensors: object) -> None:
    """Refuse operands that are not in UB, which is all that the vector unit reaches."""
    for tensor in tensors:
        if type(tensor) is not LocalTensor:
            raise not_in_ub(call)


def not_in_ub(call: str) -> Error:
    return Error(f"{call} works on LocalTensors. Copy the data into UB first.")
