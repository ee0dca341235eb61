"""What an instruction's results are, given its operands. Values and the checker both follow it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .casts import Saturation, saturated
from .dtypes import Array, DataType
from .fused import FusedFunction
from .instructions import Instruction
from .operations import Operation
from .regions import Region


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


def results_of(
    operation: Operation, arguments: list[Any], dtype: DataType, saturate: Saturation
) -> list[Array]:
    """Return the values for each region written."""
    if not isinstance(operation, FusedFunction):
        return [_evaluate(operation, arguments, dtype, saturate)]
    values = register_values(operation, arguments, saturate)
    # A result may be a view of UB that storing an earlier result would change.
    return [np.array(values[number]) for number in operation.results]


def register_values(
    function: FusedFunction, arguments: list[Any], saturate: Saturation
) -> list[Any]:
    """Return every numbered value of a fused function, across all its iterations."""
    values = list(arguments)
    for step in function.steps:
        sources = [values[number] for number in step.sources]
        values.append(_evaluate(step.operation, sources, step.dtype, saturate))
    return values


def _evaluate(
    operation: Operation, arguments: list[Any], dtype: DataType, saturate: Saturation
) -> Array:
    compute = operation.compute
    if operation.saturating:
        to_integer = (operation.converts or operation.changes_type) and not dtype.is_float()
        if saturate.integers if to_integer else saturate.floats:
            compute = operation.saturating
    result = np.asarray(compute(*arguments)).astype(dtype.numpy, copy=False)
    rounds = operation.flops or operation.saturating
    if saturate.floats and rounds and dtype.is_float() and dtype.itemsize < 4:
        return saturated(result)
    return result
