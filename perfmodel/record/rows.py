"""The distinct rows of a launch."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..findings import Site
from ..hardware.kinds import CoreKind
from ..isa.dtypes import Array
from ..isa.instructions import Clock, Instruction
from ..isa.operations import Operation
from ..isa.regions import Memory, Region
from ..isa.stream import Row, Wait

# This is the innermost loop of recording, so an `Instruction` is made only for a reader or a new
# row. Until then its fields are these two plain tuples, in the same order.
Work = tuple[
    int, Operation, tuple[Region, ...], tuple[Region, ...], tuple[Any, ...], int, int, bool, Site
]
Place = tuple[int, int, Clock, Array | None]
Issue = tuple[int, int, tuple[tuple[int, int], ...], tuple[Any, ...]]
"""A row's flag calls, queue calls and issue waits, then the fields of its waits end to end."""


class Rows:
    def __init__(self, kind: CoreKind) -> None:
        self._kind = kind
        self._rows: dict[object, Row] = {}
        self._forms: dict[object, int] = {}
        self.written: set[Memory] = set()
        """The memories in GM that any row writes."""

    def all(self) -> list[Row]:
        return list(self._rows.values())

    def find(self, work: Work, place: Place, issue: Issue) -> tuple[Row, int]:
        """Return an instruction's row, and its address."""
        pipe, operation, writes, reads, _, count, repeats, cached, site = work
        key: tuple[Any, ...] = operation, site, pipe, count, repeats, cached, len(writes), issue
        address = None
        for region in writes + reads:
            if region.form is not None:
                key += (region.form,)
            elif region.buffer.memory.is_global:
                if address is None:
                    address = region.address
                layout = region.axes if region.scatter is None else region
                key += region.buffer, region.dtype, region.address - address, region.run, layout
            else:
                key += (self._form_of(region),)
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = self._new(Instruction(*work, *place), address or 0, issue)
        return row, address or 0

    def _form_of(self, region: Region) -> int:
        """Number a local region. Each block has buffers of its own, so these go by their labels."""
        layout = region.axes if region.scatter is None else region.scatter.tobytes()
        key = region.buffer.label, region.dtype, region.address, region.run, layout
        region.form = number = self._forms.setdefault(key, len(self._forms))
        return number

    def _new(self, first: Instruction, address: int, issue: Issue) -> Row:
        pipe = self._kind.pipes[first.pipe]
        for region in first.writes + first.reads:
            memory = region.buffer.memory
            if not memory.is_global and memory.space not in pipe.reaches:
                raise Error(
                    f"{first.operation.name} runs on {pipe.name}, which cannot reach "
                    f"{region.buffer.describe()}. Copy the data to "
                    f"{' or '.join(sorted(pipe.reaches))}."
                )
        self.written.update(x.buffer.memory for x in first.writes if x.buffer.memory.is_global)
        first.operands = tuple(each if type(each) is Region else None for each in first.operands)
        flag_calls, queue_calls, issue_waits, flat = issue
        width = len(Wait._fields)
        waits = sorted(Wait(*flat[start : start + width]) for start in range(0, len(flat), width))
        return Row(first, address, flag_calls, queue_calls, tuple(waits), issue_waits)
