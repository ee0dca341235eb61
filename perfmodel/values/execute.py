"""What each instruction does to memory."""

from __future__ import annotations

import numpy as np

from ..errors import Error
from ..isa.access import POISON, bytes_of, load_lanes, read, store_lanes, write
from ..isa.casts import Saturation
from ..isa.cube import CubeOperation
from ..isa.instructions import Instruction
from ..isa.meaning import passes, results_of
from ..isa.operations import Flow, Operation, Padding
from ..isa.regions import Region
from ..isa.registers.function import VectorFunction

# Looking up a member of an enum is slow.
_COPY, _ATOMIC, _THREADS = Flow.COPY, Flow.ATOMIC, Flow.THREADS
_COMMUTATIVE = (np.add, np.multiply, np.maximum, np.minimum)


def execute(saturate: Saturation, instruction: Instruction) -> None:
    """Apply one instruction."""
    operation = instruction.operation
    flow = operation.flow
    if not instruction.writes:
        return
    for target in instruction.writes:
        if target.buffer.memory.is_read_only:
            raise Error(
                f"the kernel writes to {target.buffer.name}, which is read-only. "
                "Pass a writeable array; "
                "an operator that overwrites an input declares it with Launch(in_place=...)."
            )
    target = instruction.writes[0]
    if isinstance(operation, CubeOperation):
        operation.apply(instruction, saturate)
    elif flow is _COPY:
        _copy(instruction)
    elif flow is _ATOMIC:
        _accumulate(operation, target, instruction.reads[0])
    elif flow is _THREADS:
        # Addresses may depend on loaded values, so those were worked out while recording.
        for region, values in zip(instruction.writes, instruction.operands, strict=True):
            write(bytes_of(region), region, values)
    elif type(operation) is VectorFunction:
        operation.apply(instruction.operands[0], saturate)
    else:
        if target.buffer.memory.is_global:
            saturate = Saturation()  # it is a mode of the vector unit
        if instruction.repeats > 1 and not saturate.floats and _totals_repeats(instruction):
            return
        for writes, operands, count in passes(instruction):
            arguments = [load_lanes(x, count) if type(x) is Region else x for x in operands]
            results = results_of(operation, arguments, target.dtype, saturate)
            for region, values in zip(writes, results, strict=True):
                store_lanes(region, values)


def _totals_repeats(instruction: Instruction) -> bool:
    """If an instruction combines each repeat into the same lanes, do so in one call, and say so."""
    combine, target = instruction.operation.compute, instruction.writes[0]
    if type(combine) is not np.ufunc or len(instruction.reads) != 2 or combine.nin != 2:
        return False
    total, terms = instruction.reads
    if terms.low == target.low and combine in _COMMUTATIVE:
        total, terms = terms, total
    stays = target.axes == total.axes == ((instruction.repeats, 0),)
    if not stays or target.low != total.low or not target.dtype is total.dtype is terms.dtype:
        return False
    if terms.low < target.high and target.low < terms.high:
        return False
    data, total = bytes_of(target), total.slice(0)
    rows = [read(data, total)[None], read(data, terms).reshape(instruction.repeats, -1)]
    # Unlike `reduce`, this is sure to round after each repeat, and to take them in order.
    write(data, total, combine.accumulate(np.concatenate(rows), dtype=total.dtype.numpy)[-1])
    return True


def _is_plain(region: Region) -> bool:
    """Whether a region is one run of bytes, all within its memory."""
    is_inside = region.low >= 0 and region.high <= region.buffer.memory.size
    return is_inside and not region.axes and region.scatter is None


def _copy(instruction: Instruction) -> None:
    source, target = instruction.reads[0], instruction.writes[0]
    data, origin = bytes_of(target), bytes_of(source)
    if _is_plain(source) and _is_plain(target) and len(instruction.writes) == 1:
        data[target.low : target.high] = origin[source.low : source.high]  # the usual case
        return
    values = read(origin, source)
    write(data, target, values)
    for region in instruction.writes[1:]:
        fill = instruction.operands[1]
        if fill is Padding.FIRST_ELEMENT:
            first = values.reshape(region.run_count, -1)[:, 0]
            fill = np.repeat(first, region.run // region.dtype.itemsize)
        elif fill is Padding.JUNK:
            fill = np.full(region.dtype.itemsize, POISON, np.uint8).view(region.dtype.numpy)
        elif callable(fill):  # padding that repeats the nearest of the elements copied
            fill = fill(values, region)
        write(data, region, fill)


def _accumulate(operation: Operation, target: Region, source: Region) -> None:
    data = bytes_of(target)
    incoming = read(bytes_of(source), source).reshape(-1)
    write(data, target, operation.compute(read(data, target).reshape(-1), incoming))
