"""A block as the kernel language sees it: a recorder, and the state that calls leave behind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, cast

from ..errors import Error
from ..isa.dtypes import DataType
from ..isa.operations import Operation
from ..record import recorder
from ..record.recorder import Recorder
from ..record.session import Session
from ..record.spaces import LocalSpaces
from .enums import TPosition
from .flags import CrossCoreFlags, Flags, Mutexes


class Dialect(NamedTuple):
    """What `jit` has said about a kernel."""

    narrow_integers: bool
    """Whether run-time integers are 32 bits wide, as they are in pyasc."""
    emulate: bool
    """Whether calls may use types that only a software sequence provides."""


@dataclass(slots=True)
class Modes:
    """The registers that one call sets and later ones obey."""

    atomic: Operation | None = None
    mask: int | tuple[int, int] | None = None
    counts_lanes: bool = False
    """Whether a mask is a total number of elements, rather than the lanes of each repeat."""
    atomic_type: DataType | None = None
    """The type in which atomic copies combine."""
    deq_scale: object = None
    """The scale of the quantising casts."""
    cmp_mask: object = None
    """What the last comparison into the mask register left there."""
    accumulator: object = None
    """What the last reduction left in the vector unit's own registers."""


_mode_values = attrgetter(*(each.name for each in fields(Modes)))


class Queue(Protocol):
    def state(self) -> object:
        """Return what decides the queue's future behaviour, for comparing loop iterations."""


class _UnitPipes(dict[str, int]):
    """The pipe of each unit, which refuses a call for one that the core lacks."""

    def __init__(self, session: Session) -> None:
        self._kind = session.kind

    def __missing__(self, unit: str) -> int:
        pipe = self._kind.pipe_with(unit)
        if pipe is None:
            raise Error(
                f"the {self._kind.title} has no {unit} unit, and so cannot make this call. "
                "Kernels under @asc.aicpu.jit use asc.aicpu.apply, and others do not."
            )
        self[unit] = pipe
        return pipe


class Core(Recorder):
    def __init__(self, dialect: Dialect, session: Session, index: int) -> None:
        super().__init__(session, index)
        self.narrow_integers, self.emulate = dialect
        self.pipe_of = _UnitPipes(session)
        self.modes = Modes()
        self.flags = Flags(self)
        self.mutexes = Mutexes(self)
        self.cross_core = CrossCoreFlags(self)
        self.lanewise_calls: dict[object, Any] = {}
        """What each call so far has come to, unless it made a mistake."""
        self.tallies: dict[str, tuple[int, ...] | None] = {}
        """What the last gather_mask kept and the last merge took; None if the run cannot know."""
        self.tpipe: Any = None
        self.queues: list[Queue] = []
        self.held: Counter[TPosition] = Counter()
        """How many buffers the kernel holds at each position."""

    @property
    def ub(self) -> LocalSpaces:
        """Return the layout of UB, which is a vector core's only local space."""
        return self.spaces

    def space_at(self, position: Any) -> str:
        """Return the local space that a position lies in."""
        name = TPosition(position).name if position in list(TPosition) else position
        for space in self.kind.spaces:
            if name in space.positions:
                return space.name
        known = [each for space in self.kind.spaces for each in space.positions]
        raise Error(
            f"position {name} is unsupported: the {self.kind.title} has no such memory. "
            + (f"Use TPosition.{', '.join(known)}." if known else "Work on GlobalTensors.")
        )

    def state(self) -> object:
        return (
            [queue.state() for queue in self.queues],
            self.flags.state(),
            self.mutexes.state(),
            super().state(),
            dict(self.tallies),
            _mode_values(self.modes),
        )

    def finish(self) -> None:
        super().finish()
        for each in (self.flags, self.mutexes, self.cross_core):
            each.report_leftovers()


current = cast(Callable[[], Core], recorder.current)
"""Returns the core whose kernel is running."""
