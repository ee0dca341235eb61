"""SIMT functions (950 only): threads that compute their own addresses and reach GM directly.

A function is written for one work item and evaluated for all of them at once, so a branch on
a per-thread value is written with `where`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Error
from ..execute.access import read
from ..execute.values import bytes_of
from ..isa.instructions import VECTOR, Instruction
from ..isa.operations import Flow
from ..isa.regions import Region
from ..isa.threads import ThreadFunction
from ..record.core import Core, current
from ..record.scalars import UNKNOWN, Unknown, as_index
from .lanes import lane_count
from .tensors import GlobalTensor, LocalTensor

__all__ = ["PerThread", "call", "load", "store", "where"]

_CONSTANT_DIVISION_INSTRUCTIONS = 3  # multiply high, add, shift


@dataclass
class _Call:
    core: Core
    count: int
    instructions: int = 0
    divisions: int = 0
    flops: int = 0
    cached: bool = True
    reads: list[Region] = field(default_factory=list)
    writes: list[Region] = field(default_factory=list)
    stored: list[Any] = field(default_factory=list)


_CALL: ContextVar[_Call] = ContextVar("simt")


def _call() -> _Call:
    try:
        return _CALL.get()
    except LookupError:
        raise Error("this works only inside a function run by asc.simt.call.") from None


class PerThread:
    """A value that differs between work items. Python's operators apply to it."""

    __slots__ = ("_is_data", "_values")
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def __init__(self, values: Any, is_data: bool) -> None:
        self._values = values
        self._is_data = is_data

    def __divmod__(self, divisor: Any) -> tuple[PerThread, PerThread]:
        quotient = _combine(operator.floordiv, self, divisor)
        return quotient, _combine(
            lambda value, times, by: value - times * by, self, quotient, divisor
        )

    def __bool__(self) -> bool:
        raise Error("threads cannot branch apart here. Use asc.simt.where(condition, a, b).")


def _combine(compute: Callable[..., Any], *operands: Any) -> PerThread:
    state = _call()
    is_data = any(isinstance(each, PerThread) and each._is_data for each in operands)
    state.flops += is_data
    if compute not in (operator.floordiv, operator.mod, operator.truediv):
        state.instructions += 1
    elif isinstance(operands[1], PerThread):
        state.divisions += 1
    else:
        state.instructions += _CONSTANT_DIVISION_INSTRUCTIONS
    values = [_values_of(each) for each in operands]
    is_unknown = any(isinstance(each, Unknown) for each in values)
    return PerThread(UNKNOWN if is_unknown else compute(*values), is_data)


def _values_of(operand: Any) -> Any:
    if isinstance(operand, PerThread):
        return operand._values
    if isinstance(operand, float | np.generic | Unknown):
        return float(operand) if isinstance(operand, float) else operand
    return as_index(operand)


def _install(name: str, compute: Callable[..., Any], *, reflected: bool) -> None:
    setattr(PerThread, f"__{name}__", lambda self, other: _combine(compute, self, other))
    if reflected:
        setattr(PerThread, f"__r{name}__", lambda self, other: _combine(compute, other, self))


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
):
    _install(_name, getattr(operator, f"__{_name}__"), reflected=True)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _install(_name, getattr(operator, _name), reflected=False)


def where(condition: PerThread, if_true: Any, if_false: Any) -> Any:
    """Choose for each work item. Both sides are computed, as divergent branches are."""
    return _combine(np.where, condition, if_true, if_false)


def load(tensor: GlobalTensor | LocalTensor, index: Any) -> Any:
    """Read one element for each work item."""
    state, region = _call(), _region(tensor, index)
    if any(region.overlap(stored) for stored in state.writes):
        raise Error(
            "a SIMT function loads what it has stored. Keep the value, or split the function."
        )
    state.reads.append(region)
    state.cached &= not isinstance(tensor, GlobalTensor) or tensor._cache_reads
    values = read(bytes_of(region), region).copy() if state.core.has_values else UNKNOWN
    return PerThread(values, is_data=True)


def store(tensor: GlobalTensor | LocalTensor, index: Any, value: Any) -> None:
    """Write one element for each work item."""
    state = _call()
    state.writes.append(_region(tensor, index))
    state.cached &= not isinstance(tensor, GlobalTensor) or tensor._cache_writes
    if state.core.has_values:
        state.stored.append(np.asarray(_values_of(value)).astype(tensor.dtype.numpy, copy=False))


def _region(tensor: GlobalTensor | LocalTensor, index: Any) -> Region:
    state, itemsize = _call(), tensor.dtype.itemsize
    indexes = _values_of(index)
    if isinstance(indexes, Unknown):
        operator.index(indexes)  # refuses, with the reason
    indexes = np.broadcast_to(indexes, state.count).astype(np.int64, copy=False)
    first = int(indexes[0])
    place = tensor._buffer, tensor.dtype, tensor._address + first * itemsize
    if int(indexes[-1]) - first == state.count - 1 and (np.diff(indexes) == 1).all():
        region = Region(*place, state.count * itemsize)
    else:
        offsets = (indexes - first) * itemsize
        is_near = np.abs(offsets).max() <= np.iinfo(np.int32).max
        region = Region(*place, itemsize, (), offsets.astype(np.int32) if is_near else offsets)
    state.instructions += 1
    return (
        tensor._checked(region, itemsize)
        if isinstance(tensor, LocalTensor)
        else tensor._checked(region)
    )


def call(function: Callable[..., object], *args: Any, count: int, threads: int = 1024) -> None:
    """Run `function(item, *args)` for items 0 to `count` - 1; thread t takes t, t + `threads`, ..."""
    core, items, threads = current(), lane_count(count), as_index(threads)
    figures = core.chip.simt
    if not core.chip.features.simt or not figures:
        raise Error(f"{core.chip.name} has no SIMT. Copy into UB and use vector calls.")
    if not 1 <= threads <= figures.max_threads:
        raise Error(f"a SIMT function runs 1 to {figures.max_threads} threads, not {threads}.")
    used = max((buffer.end for buffer in core.ub.buffers), default=0)
    cache_bytes = min(core.ub.memory.size - used, figures.most_cache_bytes)
    if cache_bytes < figures.least_cache_bytes:
        core.fail(
            "ub_overflow",
            f"the buffers take {used} B and leave {cache_bytes} B of UB for the SIMT cache, "
            f"which needs {figures.least_cache_bytes} B.",
            f"keep the buffers within {core.ub.memory.size - figures.least_cache_bytes} B.",
        )
    if not items:
        return
    state = _Call(core, items)
    token = _CALL.set(state)
    try:
        function(PerThread(np.arange(items), is_data=False), *args)
    finally:
        _CALL.reset(token)
    if not state.writes:
        raise Error("a SIMT function stores nothing. End it with asc.simt.store.")
    operation = ThreadFunction(
        "simt",
        flops=state.flops,
        flow=Flow.THREADS,
        threads=threads,
        instructions=state.instructions,
        divisions=state.divisions,
        cache_bytes=cache_bytes,
    )
    core.session.assumed.add("SIMT")
    regions = tuple(state.writes), tuple(state.reads)
    core.issue(
        Instruction(VECTOR, operation, *regions, tuple(state.stored), items, 0, state.cached)
    )
