"""Finding the row of an instruction among those of its launch."""

from __future__ import annotations

import copy
from typing import Any

from ..errors import Error
from ..hardware.kinds import CoreKind
from ..isa.instructions import Instruction
from ..isa.regions import Region
from ..isa.stream import Row, Wait


def row_of(
    rows: dict[object, Row], kind: CoreKind, instruction: Instruction, issue: tuple[Any, ...]
) -> tuple[Row, int]:
    """Return an instruction's row and its address. `issue` holds the row's remaining fields."""
    key = [
        instruction.operation,
        instruction.site,
        instruction.pipe,
        instruction.count,
        instruction.repeats,
        instruction.cached,
        len(instruction.writes),
        issue,
    ]
    address = None
    for region in instruction.writes + instruction.reads:
        buffer = region.buffer
        if buffer.memory.is_global:
            if address is None:
                address = region.address
            layout = region.axes if region.scatter is None else region
            key += buffer, region.dtype, region.address - address, region.run, layout
        else:
            # Each block has buffers of its own, so these go by name.
            pattern = region.axes if region.scatter is None else region.scatter.tobytes()
            key += buffer.label, region.dtype, region.address, region.run, pattern
    row = rows.get(found := tuple(key))
    if row is None:
        row = rows[found] = _new_row(kind, instruction, address or 0, *issue)
    return row, address or 0


def _new_row(
    kind: CoreKind,
    instruction: Instruction,
    address: int,
    flag_calls: int,
    queue_calls: int,
    waits: tuple[tuple[int, int, str, str], ...],
    issue_waits: tuple[tuple[int, int], ...],
    weight: float,
) -> Row:
    pipe = kind.pipes[instruction.pipe]
    for region in instruction.writes + instruction.reads:
        memory = region.buffer.memory
        if not memory.is_global and memory.space not in pipe.reaches:
            raise Error(
                f"{instruction.operation.name} runs on {pipe.name}, which cannot reach "
                f"{region.buffer.describe()}. Copy the data to {' or '.join(sorted(pipe.reaches))}."
            )
    first = copy.copy(instruction)
    first.operands = tuple(each if type(each) is Region else None for each in first.operands)
    named = tuple(Wait(*wait) for wait in sorted(waits))
    return Row(first, address, flag_calls, queue_calls, named, issue_waits, weight)
