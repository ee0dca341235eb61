"""SIMT functions (950 only): threads that compute their own addresses and reach GM directly.

A function is written for one work item and evaluated for all of them at once, so a branch on
a per-thread value is written with `where`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Error
from ..hardware.schema import Simt
from ..isa.dtypes import Array, DataType
from ..isa.operations import VECTOR_OPERATIONS, Flow, Operation
from ..isa.regions import Region
from ..isa.threads import ThreadFunction
from ..record.scalars import as_index
from ..record.unknown import UNKNOWN, Unknown
from .core import Core, current
from .lanewise.lanes import lane_count
from .tensors import GlobalTensor, LocalTensor
from .thread_races import Touch, check_agreement, check_order

__all__ = ["MOST_ITEMS", "PerThread", "apply", "call", "load", "store", "sync_threads", "where"]

MOST_ITEMS = 1 << 26
"""The most work items of one call. The model keeps every item's address, and so needs a limit."""

_CONSTANT_DIVISION_INSTRUCTIONS = 3  # multiply high, add, shift
_DIVISIONS = (operator.floordiv, operator.mod, operator.truediv)
_NEAR_BYTES = np.iinfo(np.int32).max


@dataclass
class _Call:
    """What the function being traced has done so far, for each work item."""

    core: Core
    items: PerThread
    count: int
    threads: int
    cache_bytes: int
    is_resumed: bool = False
    instructions: int = 0
    divisions: int = 0
    flops: int = 0
    cached: bool = True
    reads: list[Region] = field(default_factory=list)
    writes: list[Region] = field(default_factory=list)
    stored: list[Array] = field(default_factory=list)
    unfenced: list[Touch] = field(default_factory=list)
    """Its accesses since the last thread barrier."""


_CALL: ContextVar[_Call] = ContextVar("simt")


def _call() -> _Call:
    try:
        return _CALL.get()
    except LookupError:
        raise Error("this works only inside a function run by asc.simt.call.") from None


_Method = Callable[["PerThread", Any], "PerThread"]


def _method(compute: Callable[[Any, Any], Any]) -> _Method:
    return lambda self, other: _combine(compute, self, other)


def _both_ways(compute: Callable[[Any, Any], Any]) -> tuple[_Method, _Method]:
    return _method(compute), lambda self, other: _combine(compute, other, self)


class PerThread:
    """A value that differs between work items. Python's operators apply to it.

    An item's number has 64 bits, and a loaded value has the type of its tensor.
    """

    __slots__ = ("is_data", "values")
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def __init__(self, values: Any, is_data: bool) -> None:
        self.values = values
        self.is_data = is_data

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lt__, __le__ = _method(operator.lt), _method(operator.le)
    __gt__, __ge__ = _method(operator.gt), _method(operator.ge)
    __eq__: Any = _method(operator.eq)
    __ne__: Any = _method(operator.ne)

    def __neg__(self) -> PerThread:
        return _combine(operator.neg, self)

    def __invert__(self) -> PerThread:
        return _combine(operator.invert, self)

    def __abs__(self) -> PerThread:
        return _combine(operator.abs, self)

    def __divmod__(self, divisor: Any) -> tuple[PerThread, PerThread]:
        """Divide once: the remainder is then a single multiply-add."""
        quotient = self // divisor
        return quotient, _combine(_remainder, self, quotient, divisor)

    def __bool__(self) -> bool:
        raise Error("threads cannot branch apart here. Use asc.simt.where(condition, a, b).")


def _remainder(value: Any, quotient: Any, divisor: Any) -> Any:
    return value - quotient * divisor


def _combine(compute: Callable[..., Any], *operands: Any, divides: bool = False) -> PerThread:
    """Count one step of arithmetic, and do it for every item."""
    state = _call()
    is_data = any(isinstance(each, PerThread) and each.is_data for each in operands)
    state.flops += is_data
    if not divides and compute not in _DIVISIONS:
        state.instructions += 1
    elif isinstance(operands[-1], PerThread):
        state.divisions += 1
    else:
        state.instructions += _CONSTANT_DIVISION_INSTRUCTIONS
    values = [_values_of(each) for each in operands]
    is_unknown = any(isinstance(each, Unknown) for each in values)
    return PerThread(UNKNOWN if is_unknown else compute(*values), is_data)


def _values_of(operand: Any) -> Any:
    if isinstance(operand, PerThread):
        return operand.values
    if isinstance(operand, float):
        return float(operand)
    return operand if isinstance(operand, np.generic | Unknown) else as_index(operand)


def where(condition: PerThread, if_true: Any, if_false: Any) -> PerThread:
    """Choose for each work item. Both sides are computed, as divergent branches are."""
    return _combine(np.where, condition, if_true, if_false)


def apply(
    operation: str | Operation, *operands: PerThread | float, dtype: DataType | None = None
) -> PerThread:
    """Do a lane-wise operation, such as ``exp``, as one instruction of each thread.

    Numbers take the type of the last per-thread operand. So does the result, unless it is a truth
    value or `dtype` is given: ``apply("copy", x, dtype=asc.float32)`` converts.
    """
    found = VECTOR_OPERATIONS.get(operation) if isinstance(operation, str) else operation
    if not isinstance(found, Operation):
        raise Error(f"{operation!r} is no lane-wise operation. Name one that asc.apply takes.")

    def compute(*values: Any) -> Array:
        types = [x.dtype for x in values if isinstance(x, np.ndarray) and x.dtype.kind != "b"]
        kind = types[-1] if types else np.dtype(np.float32)
        with np.errstate(all="ignore"):
            typed = (x if isinstance(x, np.ndarray) else np.asarray(x, kind) for x in values)
            result = np.asarray(found.compute(*typed))
            return result if found.compares else result.astype(dtype.numpy if dtype else kind)

    return _combine(compute, *operands, divides=found.cost_name == "div")


def load(tensor: GlobalTensor | LocalTensor, index: PerThread | int) -> PerThread:
    """Read one element for each work item."""
    state, region = _call(), _access(tensor, index)
    if any(region.overlap(stored) for stored in state.writes):
        raise Error(
            "a SIMT function loads what it has stored. Keep the value, or call "
            "asc.simt.sync_threads between the two."
        )
    state.reads.append(region)
    state.cached &= not isinstance(tensor, GlobalTensor) or tensor.caching.reads
    known = state.core.contents(region)
    values = None if known is None else known.copy()
    state.unfenced.append(Touch(region, values, "loads"))
    return PerThread(UNKNOWN if values is None else values, is_data=True)


def store(tensor: GlobalTensor | LocalTensor, index: PerThread | int, value: Any) -> None:
    """Write one element for each work item. Items that share an element must agree on it."""
    state, region = _call(), _access(tensor, index)
    core, values = state.core, None
    state.writes.append(region)
    state.cached &= not isinstance(tensor, GlobalTensor) or tensor.caching.writes
    if core.has_values:
        values = np.asarray(_values_of(value)).astype(tensor.dtype.numpy, copy=False)
        state.stored.append(values)
    if core.session.readers:  # as with other races, a run that only times does not look
        touch = Touch(region, values, "stores to")
        check_agreement(core, touch, state.threads)
        for earlier in state.unfenced:
            check_order(core, earlier, touch, state.threads)
        state.unfenced.append(touch)


def sync_threads() -> None:
    """Let every thread's loads and stores so far finish before any that follow."""
    state = _call()
    if state.count > state.threads:
        raise Error(
            f"the model has a thread barrier only with one work item a thread, and {state.count} "
            f"items share {state.threads} threads. Split the function into two calls."
        )
    state.instructions += 1
    state.unfenced.clear()
    if state.writes:  # so that later loads see them
        _issue(state)


def _access(tensor: GlobalTensor | LocalTensor, index: PerThread | int) -> Region:
    """Count a load or a store, and return its elements in the order of the items."""
    state, itemsize = _call(), tensor.dtype.itemsize
    state.instructions += 1
    indexes = _values_of(index)
    if isinstance(indexes, Unknown):
        operator.index(indexes)  # refuses, with the reason
    indexes = np.broadcast_to(indexes, state.count)
    if indexes.dtype.kind not in "iub":
        raise Error(
            f"an index is {indexes.dtype}, not a whole number. Divide with // rather than /."
        )
    first, items = int(indexes[0]), state.items
    place = tensor.buffer, tensor.dtype, tensor.address + first * itemsize
    steps = items.values if index is items else indexes.astype(np.int64, copy=False) - first
    if index is items or (steps[-1] == state.count - 1 and np.array_equal(steps, items.values)):
        region = Region(*place, state.count * itemsize)
    else:
        steps *= itemsize
        is_near = max(steps.max(), -steps.min()) <= _NEAR_BYTES  # then half the memory will do
        region = Region(*place, itemsize, (), steps.astype(np.int32) if is_near else steps)
    if isinstance(tensor, LocalTensor):
        return tensor.checked(region, itemsize)
    return tensor.checked(region)


def call(function: Callable[..., object], *args: Any, count: int, threads: int = 1024) -> None:
    """Run `function(item, *args)` for `count` items. Thread t takes t, t + `threads` and so on."""
    core, count, threads = current(), lane_count(count), as_index(threads)
    figures = core.chip.simt
    if not core.chip.features.simt or not figures:
        raise Error(f"{core.chip.name} has no SIMT. Copy into UB and use vector calls.")
    if not 1 <= threads <= figures.max_threads:
        raise Error(f"a SIMT function runs 1 to {figures.max_threads} threads, not {threads}.")
    if count > MOST_ITEMS:
        raise Error(f"the model follows at most {MOST_ITEMS} items a call, not {count}. Split it.")
    cache_bytes = _cache_bytes(core, figures)
    if not count:
        return
    items = PerThread(np.arange(count, dtype=np.int64), is_data=False)
    state = _Call(core, items, count, threads, cache_bytes)
    token = _CALL.set(state)
    try:
        function(items, *args)
    finally:
        _CALL.reset(token)
    if state.writes:
        _issue(state)
    elif not state.is_resumed:
        raise Error("a SIMT function stores nothing. End it with asc.simt.store.")


_shared_function = functools.lru_cache(maxsize=256)(ThreadFunction)


def _issue(state: _Call) -> None:
    """Make an instruction of what the function has done since its last barrier."""
    core = state.core
    # Calls that are alike share a row, and so can be predicted. A row has no room for several
    # addresses in GM, or for values.
    is_local = not any(x.buffer.memory.is_global for x in (*state.reads, *state.writes))
    operation = (_shared_function if is_local and not core.has_values else ThreadFunction)(
        "simt",
        flops=state.flops,
        flow=Flow.THREADS,
        threads=state.threads,
        instructions=state.instructions,
        divisions=state.divisions,
        cache_bytes=state.cache_bytes,
        is_resumed=state.is_resumed,
    )
    core.session.assumed.add("SIMT")
    writes, reads, values = tuple(state.writes), tuple(state.reads), tuple(state.stored)
    pipe = core.pipe_of["simt"]
    core.issue(pipe, operation, writes, reads, values, state.count, 0, state.cached)
    state.instructions = state.divisions = state.flops = 0
    state.reads, state.writes, state.stored, state.is_resumed = [], [], [], True


def _cache_bytes(core: Core, figures: Simt) -> int:
    """Return how much of UB the kernel's buffers leave for caching GM, which must be enough."""
    size, used = core.chip.core.ub_bytes, core.spaces.extent("UB")
    if size - used < figures.least_cache_bytes:
        core.fail(
            "ub_overflow",
            f"the buffers take {used} B and leave {size - used} B of UB for the SIMT cache, "
            f"which needs {figures.least_cache_bytes} B.",
            f"keep the buffers within {size - figures.least_cache_bytes} B.",
        )
    return min(size - used, figures.most_cache_bytes)
