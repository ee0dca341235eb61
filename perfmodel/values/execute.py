"""What each instruction does to memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Error
from ..isa.access import POISON, read, read_lanes, write, write_lanes
from ..isa.casts import saturated
from ..isa.dtypes import Array, DataType
from ..isa.fused import FusedFunction
from ..isa.instructions import VECTOR, Instruction
from ..isa.operations import Flow, Operation, Padding
from ..isa.regions import Region


def bytes_of(region: Region) -> Array:
    """Return the whole memory that a region lies in."""
    data = region.buffer.memory.data
    assert data is not None
    return data


def execute(instruction: Instruction, saturate: bool) -> None:
    """Apply one instruction. With `saturate`, narrow floats and casts to integers clamp."""
    operation = instruction.operation
    flow = operation.flow
    if not instruction.writes:
        return
    for target in instruction.writes:
        if not bytes_of(target).flags.writeable:
            raise Error(
                f"the kernel writes to {target.buffer.name}, which is read-only. "
                "Pass a writeable array; "
                "an operator that overwrites an input declares it with Launch(in_place=...)."
            )
    target = instruction.writes[0]
    if flow is Flow.COPY:
        _copy(instruction)
    elif flow is Flow.ATOMIC:
        _accumulate(operation, target, instruction.reads[0])
    elif flow is Flow.THREADS:
        # Addresses may depend on loaded values, so those were worked out while recording.
        for region, values in zip(instruction.writes, instruction.operands, strict=True):
            write(bytes_of(region), region, values)
        instruction.operands = ()
    else:
        saturate = saturate and instruction.pipe == VECTOR  # which the AI CPU does not have
        for writes, operands, count in passes(instruction):
            arguments = [
                read_lanes(bytes_of(operand), operand, count)
                if type(operand) is Region
                else operand
                for operand in operands
            ]
            results = _results(operation, arguments, target.dtype, saturate)
            for region, values in zip(writes, results, strict=True):
                write_lanes(bytes_of(region), region, values)


def passes(instruction: Instruction) -> list[tuple[Sequence[Region], Sequence[Any], int]]:
    """Split an instruction into its repeats if one may read what an earlier one wrote.

    That is how kernels accumulate: a repeat stride of zero on a destination that is also read.
    """
    writes, operands, repeats = instruction.writes, instruction.operands, instruction.repeats
    if repeats < 2 or not any(_feeds_back(writes[0], source) for source in instruction.reads):
        return [(writes, operands, instruction.count)]
    return [
        (
            [region.slice(repeat) for region in writes],
            [each.slice(repeat) if type(each) is Region else each for each in operands],
            instruction.count // repeats,
        )
        for repeat in range(repeats)
    ]


def _feeds_back(target: Region, source: Region) -> bool:
    if target.high <= source.low or source.high <= target.low:
        return False
    written, loaded = ((each.address, each.run, each.axes) for each in (target, source))
    return (
        written != loaded or target.scatter is not None or target.compact().nbytes < target.nbytes
    )


def _results(
    operation: Operation, arguments: list[Any], dtype: DataType, saturate: bool
) -> list[Array]:
    if not isinstance(operation, FusedFunction):
        return [_evaluate(operation, arguments, dtype, saturate)]
    values = register_values(operation, arguments, saturate)
    # A result may be a view of UB that storing an earlier result would change.
    return [np.array(values[number]) for number in operation.results]


def register_values(function: FusedFunction, arguments: list[Any], saturate: bool) -> list[Any]:
    """Return every numbered value of a fused function, across all its iterations."""
    values = list(arguments)
    for step in function.steps:
        sources = [values[number] for number in step.sources]
        values.append(_evaluate(step.operation, sources, step.dtype, saturate))
    return values


def _evaluate(operation: Operation, arguments: list[Any], dtype: DataType, saturate: bool) -> Array:
    compute = operation.saturating if saturate and operation.saturating else operation.compute
    result = np.asarray(compute(*arguments)).astype(dtype.numpy, copy=False)
    rounds = operation.flops or operation.saturating
    if saturate and rounds and dtype.is_float() and dtype.itemsize < 4:
        return saturated(result)
    return result


def _copy(instruction: Instruction) -> None:
    source, target = instruction.reads[0], instruction.writes[0]
    data = bytes_of(target)
    values = read(bytes_of(source), source)
    write(data, target, values)
    for region in instruction.writes[1:]:
        fill = instruction.operands[1]
        if fill is Padding.FIRST_ELEMENT:
            first = values.reshape(region.run_count, -1)[:, 0]
            fill = np.repeat(first, region.run // region.dtype.itemsize)
        elif fill is Padding.JUNK:
            fill = np.full(region.dtype.itemsize, POISON, np.uint8).view(region.dtype.numpy)
        write(data, region, fill)


def _accumulate(operation: Operation, target: Region, source: Region) -> None:
    data = bytes_of(target)
    incoming = read(bytes_of(source), source).reshape(-1)
    write(data, target, operation.compute(read(data, target).reshape(-1), incoming))
