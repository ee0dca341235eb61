"""What a vector call may ask for: which operations, on which types and tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import Error, unknown
from ...hardware.schema import OperationCost
from ...isa import dtypes
from ...isa.casts import RoundMode, cast_to
from ...isa.dtypes import DataType
from ...isa.operations import COMPARISONS, EMULATED_COMPARISONS, VECTOR_OPERATIONS, Operation
from ...isa.quantising import int4_cast
from ..core import Core
from ..enums import CMPMODE, TPosition
from ..limits import check_type
from ..tensors import LocalTensor, is_local

_NO_COST = OperationCost()


class Operands(NamedTuple):
    """The tensors of a lane-wise call."""

    dst: LocalTensor
    selector: LocalTensor | None
    sources: Sequence[LocalTensor | None]
    """None stands for a number."""
    dtype: DataType
    """The type that it computes in."""


def operation_named(operation: str | Operation) -> Operation:
    """Return the lane-wise operation of that name, or a kernel's own as it is."""
    if isinstance(operation, Operation):
        return operation
    if operation not in VECTOR_OPERATIONS:
        raise unknown("operation", operation, VECTOR_OPERATIONS)
    return VECTOR_OPERATIONS[operation]


def comparison(mode: CMPMODE) -> Operation:
    return COMPARISONS[CMPMODE(mode).name.lower()]


def checked_cast(source: DataType, target: DataType, mode: RoundMode) -> Operation:
    """Return the cast, if any chip could accept that mode for those types."""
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
    return (int4_cast if dtypes.int4b_t in (source, target) else cast_to)(target, mode)


def operand_type(
    operation: Operation, dst: LocalTensor, sources: Sequence[LocalTensor | None]
) -> DataType:
    """Return the type that an operation computes in, having refused a mixture."""
    types = [each.dtype for each in sources if each]
    ends = [*types[:1], *types[-1:], dst.dtype]
    is_widened = operation.widens and ends == [dtypes.float16, dtypes.float32, dtypes.float32]
    if is_widened:
        types.pop()
    dtype = types[0] if types else dst.dtype
    is_users_own = not operation.call and operation.name not in VECTOR_OPERATIONS
    changes = operation.converts or operation.compares or operation.changes_type
    for other in types if is_users_own or changes or is_widened else [*types, dst.dtype]:
        if other is not dtype:
            name = operation.name
            raise Error(f"{name} is given {dtype} and {other}, but needs one type. Cast first.")
    return dtype


def admitted(
    core: Core, operation: Operation, tensors: Operands, *, by_count: bool
) -> Operation | None:
    """Hold a call to the chip's types and modes. Return what a board runs for it, if anything."""
    source, target, call = tensors.dtype, tensors.dst.dtype, operation.call
    if call == "compare" and None in tensors.sources:
        call = "compare_scalar"
    if tensors.selector:
        _check_bits(core, "select", "sel_mask", tensors.selector.dtype)
    elif call in ("compare", "compare_scalar"):
        _check_bits(core, call, "dst", target)
    check_types(core, operation, call, source, target, by_count=by_count)
    if operation.rounding and not call and not has_cast_mode(core, operation, source, target):
        return None
    is_ordered = source is dtypes.int32 and operation in EMULATED_COMPARISONS
    if not (is_ordered and core.chip.holds("int32_compares_equal_only")):
        return operation
    if core.emulate:
        require_supported(core, EMULATED_COMPARISONS[operation], source, target)
        return EMULATED_COMPARISONS[operation]
    core.report(
        "illegal",
        f"{core.chip.name} compares int32 for equality only, and runs EQ for "
        f"{operation.name.removeprefix('compare_').upper()}.",
        "a <= b is min(a, b) == a, and bitwise_not of the bits gives a > b. Or cast to float32, "
        "which is exact up to 2 ** 24.",
    )
    return COMPARISONS["eq"]


def check_types(
    core: Core,
    operation: Operation,
    call: str,
    source: DataType,
    target: DataType,
    *,
    by_count: bool,
) -> None:
    """Report types that this form of a call lacks, and refuse those that cannot be timed."""
    key, chip = (operation, call, source, target, by_count), core.chip
    if key in core.session.supported:
        return
    if not call:
        require_supported(core, operation, source, target)
    else:
        is_pair = operation.changes_type or (operation.widens and source is not target)
        types = f"{source} to {target}" if is_pair else source.name
        listed = chip.calls[call].types + chip.calls[call].by_count
        cost, name = _cost_of(core, operation, source, target)
        if types in listed:
            # The vendor's library has it, though perhaps as a sequence of instructions.
            if not _has_cost(core, cost, name, source, emulate=True):
                raise _not_modelled(core, f"{call} on {types}")
        elif is_pair or not _has_cost(core, cost, name, source, emulate=core.emulate):
            raise _refusal(core, f"run {call} on", types, listed)
        is_software = types not in listed and name in cost.emulated  # and is noted as that
        if not (is_pair or is_software or check_form(core, call, source, by_count=by_count)):
            return
    core.session.supported.add(key)


def check_form(core: Core, call: str, dtype: DataType, *, by_count: bool) -> bool:
    """Report a type that this form of a call lacks, unless it is emulated. Say if it may run."""
    entry = core.chip.calls[call]
    if dtype.name in entry.types or (by_count and dtype.name in entry.by_count):
        return True
    form = " in repeats" if dtype.name in entry.by_count else ""
    return emulates(core, f"{call} on {dtype}{form}") or check_type(
        core, call, dtype, by_count=by_count
    )


def emulates(core: Core, what: str) -> bool:
    """Say whether `emulate` admits something that the chip lacks. The result then names it."""
    if core.emulate:
        core.session.assumed.add(f"emulating {what}")
    return core.emulate


def has_cast_mode(core: Core, cast: Operation, source: DataType, target: DataType) -> bool:
    """Say whether the chip has a cast in its mode, and report it if not."""
    modes = core.chip.cast_modes.get(source.name, {}).get(target.name)
    if modes is None or cast.rounding in modes:
        return True
    if core.emulate and not modes:  # a cast to its own type stands for `truncate`
        return check_form(core, "truncate", source, by_count=True)
    names = [f"CAST_{each.upper()}" for each in modes]
    core.report(
        "illegal",
        f"{core.chip.name} has no cast from {source} to {target} by CAST_{cast.rounding.upper()}. "
        "It issues nothing, and dst keeps its old bytes.",
        f"use {', '.join(names)}." if names else "use truncate to round, or copy.",
    )
    return False


def require_supported(core: Core, operation: Operation, source: DataType, target: DataType) -> None:
    """Refuse an operation on types that the chip has no cost for."""
    key = operation, source, target
    if key in core.session.supported:
        return
    cost, name = _cost_of(core, operation, source, target)
    if not _has_cost(core, cost, name, source, emulate=core.emulate):
        if operation.converts and name in core.chip.cast_modes.get(source.name, {}):
            raise _not_modelled(core, f"a cast from {source} to {target}")
        what = f"cast {source} to" if operation.converts else f"run {operation.name} on"
        raise _refusal(core, what, name, list(cost.cycles))
    core.session.supported.add(key)


def _cost_of(
    core: Core, operation: Operation, source: DataType, target: DataType
) -> tuple[OperationCost, str]:
    """Return an operation's row of the cost table, and the name under which to look in it."""
    if operation.converts:
        return core.chip.casts.get(source.name, _NO_COST), target.name
    return core.chip.operations.get(operation.cost_name, _NO_COST), source.name


def _has_cost(
    core: Core, cost: OperationCost, name: str, source: DataType, *, emulate: bool
) -> bool:
    if name not in cost.cycles and emulate and name in cost.emulated:
        core.session.assumed.add(f"{source} emulation")
        return True
    return name in cost.cycles


def _refusal(core: Core, what: str, types: str, known: Sequence[str]) -> Error:
    advice = f"It can {what} {', '.join(known)}: go through one of those."
    return Error(
        f"{core.chip.name} cannot {what} {types}. {advice if known else 'Use another call.'}"
    )


def _not_modelled(core: Core, what: str) -> Error:
    return Error(f"{core.chip.name} has {what}, but the model lacks it. Use another type.")


def _check_bits(core: Core, call: str, argument: str, dtype: DataType) -> None:
    """Report a tensor of the wrong type for one bit a lane."""
    types = core.chip.calls[f"{call}_{argument}"].types
    if dtype.name not in types and not emulates(core, f"{call} with a {argument} of {dtype}"):
        core.report(
            "illegal",
            f"the {argument} of {call} holds one bit a lane, and cannot be of {dtype}.",
            f"make it {' or '.join(types)}, with reinterpret_cast if need be.",
        )


def check_library_ub(core: Core, call: str) -> None:
    """Report a buffer in the top of UB, where `call` keeps values of its own."""
    kept, space = core.chip.limits["library_ub"].most, core.space_at(TPosition.VECCALC)
    start = core.chip.core.ub_bytes - kept
    for buffer in core.spaces.in_use() if kept else ():
        if buffer.end > start and buffer.memory.space == space:
            core.report(
                "ub_overflow",
                f"{call} writes to the last {kept} B of UB, which the library keeps, but "
                f"{buffer.name} reaches byte {buffer.end - 1}.",
                f"keep the buffers of a kernel that calls {call} within {start} B.",
                buffer=buffer.describe(),
            )
            return


def require_local(call: str, *tensors: object) -> None:
    """Refuse operands that are not in UB, which is all that the vector unit reaches."""
    for tensor in tensors:
        if not is_local(tensor):
            raise Error(f"{call} works on LocalTensors. Copy the data into UB first.")
