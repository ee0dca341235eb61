"""Reducing a whole tensor as the 950's library does: in loops over registers."""

from __future__ import annotations

import functools

import numpy as np

from ...arithmetic import ceil_div
from ...isa import dtypes
from ...isa.access import POISON
from ...isa.dtypes import DataType
from ...isa.fused import FusedFunction, RegisterStep
from ...isa.operations import Operation
from ...isa.reductions import group_reduction, register_extreme, register_sum, repeat_sums
from ...isa.regions import REPEAT_BYTES, Region
from ..core import Core
from ..enums import HardEvent
from ..tensors import LocalTensor
from .results import keep_sum
from .rounds import load
from .steps import Source, issue, lanes_of, results

_MOST_ADDED = 4
"""Up to this many registers are added lane by lane, and need no scratch."""
_TRACKING = [
    Operation(name, lambda values: values, flops=0)
    for name in ("select", "compare", "select", "adds")
]
"""What following an index adds to each iteration. These steps are there for their time alone."""
_SPOIL = Operation(
    "duplicate", lambda values: np.full(values.nbytes, POISON, np.uint8).view(values.dtype), flops=0
)
"""Stands for the partial results that a reduction leaves in a source which it may reuse."""


def sum_of(
    core: Core, dst: LocalTensor, scratch: LocalTensor, source: Source, is_counted: bool
) -> None:
    itemsize = dst.dtype.itemsize
    full, count = REPEAT_BYTES // itemsize, source.repeats
    target, region = dst.first(1, itemsize), source.region()
    if is_counted and count > 1 and (count <= _MOST_ADDED or itemsize == 8):
        _loop(core, register_sum(full), target, region, count)
        return
    operation = repeat_sums(full)
    if not is_counted:
        operation = group_reduction("whole", "sum", full, lanes_of(source.parts[0]), range(1))
    while count > 1:
        issue(core, operation, scratch.checked(results(scratch, 0, count)), region, count)
        core.vector_barrier()
        operation, region, count = repeat_sums(full), scratch.first(count), ceil_div(count, full)
    issue(core, operation, target, region, 1)


def fetch_sum(core: Core, dst: LocalTensor) -> None:
    """Wait for a sum of floats and read it, as the library does in case of a `get_acc_val`."""
    if dst.dtype.is_float():
        core.flags.set_and_wait(HardEvent.V_S)
        keep_sum(core, dst.dtype, load(core, dst, 0))


def extreme(core: Core, kind: str, dst: LocalTensor, source: Source, with_index: bool) -> None:
    operation = register_extreme(kind, lanes_of(source.parts[0]), source.pitch, with_index)
    target = dst.first(1 + with_index, dst.dtype.itemsize)
    _loop(core, operation, target, source.region(), source.repeats)


def _loop(core: Core, operation: Operation, target: Region, source: Region, repeats: int) -> None:
    """Issue a loop that combines registers lane by lane, and folds the lanes once at its end."""
    dtype = source.dtype
    function = _function(operation, dtype, tracks_index=target.nbytes > dtype.itemsize)
    lanes = repeats * REPEAT_BYTES // dtype.itemsize
    core.issue(core.pipe_of["vector"], function, (target,), (source,), (source,), lanes)


@functools.lru_cache(maxsize=4096)
def _function(operation: Operation, dtype: DataType, tracks_index: bool) -> FusedFunction:
    index = dtypes.uint16 if dtype.itemsize == 2 else dtypes.uint32
    steps = [RegisterStep(operation, (0,), dtype, dtype)]
    if tracks_index:
        steps += [RegisterStep(each, (0,), index, index) for each in _TRACKING]
    return FusedFunction(
        operation.name, steps=tuple(steps), results=(1,), streamed=(True,), widest=dtype.itemsize
    )


def along_axis(
    core: Core, operation: Operation, target: Region, source: Region, registers: int, spoils: bool
) -> None:
    """Issue one loop over so many registers of a matrix. With `spoils`, it writes over them too."""
    writes = (target, source) if spoils else (target,)
    function = _matrix_function(operation, source.dtype, spoils)
    lanes = registers * REPEAT_BYTES // source.dtype.itemsize
    core.issue(core.pipe_of["vector"], function, writes, (source,), (source,), lanes)


@functools.lru_cache(maxsize=4096)
def _matrix_function(operation: Operation, dtype: DataType, spoils: bool) -> FusedFunction:
    steps = [RegisterStep(each, (0,), dtype, dtype) for each in (operation, _SPOIL)[: 1 + spoils]]
    return FusedFunction(
        operation.name,
        steps=tuple(steps),
        results=(1, 2)[: len(steps)],
        streamed=(True,),
        widest=dtype.itemsize,
    )
