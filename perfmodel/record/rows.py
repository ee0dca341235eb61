"""The distinct rows of a launch."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..hardware.kinds import CoreKind
from ..isa.instructions import Instruction, Work
from ..isa.operations import Operation
from ..isa.regions import Memory, Region
from ..isa.roster import PARTNER
from ..isa.stream import Row, Wait

_new = tuple.__new__
"""Makes a named tuple in half the time of its constructor."""


class Rows:
    def __init__(self) -> None:
        self._forms: dict[object, int] = {}
        self.known: dict[object, Row] = {}
        self.written: set[Memory] = set()
        """The memories in GM that any row writes."""

    def work(
        self,
        pipe: int,
        operation: Operation,
        writes: tuple[Region, ...],
        reads: tuple[Region, ...],
        count: int = 0,
        repeats: int = 0,
        cached: bool = True,
    ) -> Work:
        """The arguments are the fields of `Instruction`."""
        key: tuple[Any, ...] = operation, pipe, count, repeats, cached, len(writes)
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
        form = self._forms.setdefault(key, len(self._forms))
        return _new(
            Work, (pipe, operation, writes, reads, count, repeats, cached, form, address or 0)
        )

    def _form_of(self, region: Region) -> int:
        """Number a local region. Each block has buffers of its own, so these go by their labels."""
        layout = region.axes if region.scatter is None else region.scatter.tobytes()
        key = region.buffer.label, region.dtype, region.address, region.run, layout
        region.form = number = self._forms.setdefault(key, len(self._forms))
        return number

    def new(
        self,
        kind: CoreKind,
        first: Instruction,
        address: int,
        flag_calls: int,
        queue_calls: int,
        issue_waits: tuple[tuple[int, int], ...],
        flat: tuple[Any, ...],
    ) -> Row:
        """Make the row of an instruction. `flat` has the fields of its waits, end to end."""
        pipe = kind.pipes[first.pipe]
        for region in first.writes + first.reads:
            memory = region.buffer.memory
            if (
                not memory.is_global
                and memory.space not in pipe.reaches
                and region.buffer.role != PARTNER
            ):
                raise Error(
                    f"{first.operation.name} runs on {pipe.name}, which cannot reach "
                    f"{region.buffer.describe()}. Copy the data to "
                    f"{' or '.join(sorted(pipe.reaches)) or 'GM'}."
                )
        self.written.update(x.buffer.memory for x in first.writes if x.buffer.memory.is_global)
        first.operands = tuple(each if type(each) is Region else None for each in first.operands)
        width = len(Wait._fields)
        waits = sorted(Wait(*flat[start : start + width]) for start in range(0, len(flat), width))
        return Row(first, address, flag_calls, queue_calls, tuple(waits), issue_waits)
