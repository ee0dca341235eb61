"""All that a core's timing needs of a row, worked out once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn

from ..errors import Error, unknown
from ..hardware.kinds import PROGRAM, CoreKind
from ..hardware.schema import Chip
from ..isa.fused import FusedFunction
from ..isa.signals import Signalling
from ..isa.stream import Row
from .aicpu import AiCpuUnit
from .copies import CopyUnit
from .cube import CubeCopyUnit, CubeMoveUnit, CubeUnit
from .direct import DirectUnit
from .memory import MemorySystem
from .scalar import ScalarUnit
from .simt import SimtUnit
from .timeline import Limit
from .unit import Fixed, Shared, Unit
from .vector import VectorUnit

UNITS: dict[str, type[Unit]] = {
    "scalar": ScalarUnit,
    "copy": CopyUnit,
    "vector": VectorUnit,
    "simt": SimtUnit,
    "direct": DirectUnit,
    "cube": CubeUnit,
    "cube_copy": CubeCopyUnit,
    "cube_move": CubeMoveUnit,
    "aicpu": AiCpuUnit,
}
"""The units that a chip file can put behind a pipe."""

SIGNAL_LIMIT = Limit("signals between cores", "latency")

Waits = tuple[tuple[int, int, float], ...]
"""For each wait: the pipe, the index from its end of the instruction, and the flag's delay."""


@dataclass(eq=False, slots=True)
class Plan:
    row: Row
    pipe: int
    issue_cycles: float
    issue_waits: Waits
    waits: Waits
    """Last first, as a core chains them."""
    fixed: Fixed | None
    signal: Signalling | None
    access: Shared
    """Its cost, if it is neither fixed nor a signal."""
    limit: Limit
    code: object
    """The same for instructions that run the same code, which is fetched once."""


def _never(*_: object) -> NoReturn:
    raise AssertionError("this instruction does not use the memory system")


class Plans(dict[Row, Plan]):
    """The plans for one kind of core, made when they are first needed."""

    def __init__(self, chip: Chip, kind: CoreKind, memory: MemorySystem) -> None:
        self._kind = kind
        self._signal_cycles = chip.scalar.signal_cycles
        names = dict.fromkeys(name for pipe in kind.pipes for name in pipe.units)
        for name in names.keys() - UNITS.keys():
            raise unknown(f"unit of the {kind.title}", name, UNITS)
        self._units = {name: UNITS[name](chip, memory) for name in names}

    def __missing__(self, row: Row) -> Plan:
        kind, pipe, operation = self._kind, row.first.pipe, row.first.operation
        cost: Fixed | Shared | Signalling
        waits = () if pipe == PROGRAM else self._waits(pipe, [wait[:2] for wait in row.waits])
        if isinstance(operation, Signalling):
            cost, limit = operation, SIGNAL_LIMIT
        else:
            unit = self._unit_for(row)
            cost, limit = unit.cost(row), unit.limit
            starts = {wait.pipe: unit.head_start(row, wait) for wait in row.waits}
            waits = tuple((other, back, delay - starts[other]) for other, back, delay in waits)
        cycles = row.flag_calls * kind.flag_cycles + row.queue_calls * kind.queue_cycles
        plan = self[row] = Plan(
            row,
            pipe,
            cycles if pipe == PROGRAM else cycles + kind.issue_cycles,
            self._waits(PROGRAM, row.issue_waits),
            waits[::-1],
            cost if isinstance(cost, Fixed) else None,
            cost if isinstance(cost, Signalling) else None,
            cost if callable(cost) else _never,
            limit,
            (row.first.site, operation if isinstance(operation, FusedFunction) else operation.name),
        )
        return plan

    def _unit_for(self, row: Row) -> Unit:
        pipe = self._kind.pipes[row.first.pipe]
        for name in pipe.units:
            if self._units[name].takes(row.first):
                return self._units[name]
        raise Error(
            f"no unit of pipe {pipe.name} takes {row.first.operation.name}. Give the pipe one, "
            f"under [kinds.{self._kind.name}.pipes] in the chip file."
        )

    def _waits(self, waiter: int, waits: Iterable[tuple[int, int]]) -> Waits:
        # The program's own instructions are over before it issues any more.
        return tuple(
            (pipe, -1 - lag, 0.0 if pipe == waiter else self._signal_cycles)
            for pipe, lag in waits
            if pipe != PROGRAM
        )
