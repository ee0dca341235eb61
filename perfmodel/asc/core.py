"""A block as the kernel language sees it: a recorder, and the state that calls leave behind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, cast

from ..errors import Error
from ..hardware.kinds import CoreKind
from ..isa.dtypes import DataType
from ..isa.operations import Operation
from ..record import recorder
from ..record.recorder import Recorder
from ..record.session import Session
from .enums import TPosition
from .state.cross_core import CrossCoreFlags
from .state.cube import CubeState
from .state.flags import Flags
from .state.inserted import InsertedSync
from .state.mutexes import Mutexes

_POSITIONS = tuple(TPosition)


class Dialect(NamedTuple):
    """What `jit` has said about a kernel."""

    narrow_integers: bool
    """Whether run-time integers are 32 bits wide, as they are in pyasc."""
    emulate: bool
    """Whether calls may use types that only a software sequence provides."""
    insert_sync: bool = False
    """Whether pyasc's compiler is to add the flags between pipes."""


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
    pad_value: Any = None
    """What `data_copy_pad` pads with, unless it is told."""
    load_loops: Any = None
    store_loops: Any = None
    """The loop modes of copies into and out of UB."""
    last_atomic: Operation | None = None
    """How atomic copies last combined, which `set_atomic_type` turns on again."""
    last_fill: Any = None
    """What the last fill of GM left in the spare UB."""


_mode_values = attrgetter(*(each.name for each in fields(Modes)))


class Queue(Protocol):
    def state(self) -> object:
        """Return what decides the queue's future behaviour, for comparing loop iterations."""

    def report_leftovers(self) -> None:
        """Report the flags that it leaves set."""


class _UnitPipes(dict[str, int]):
    """The pipe of each unit, which refuses a call for one that the core lacks."""

    def __init__(self, kind: CoreKind) -> None:
        self._kind = kind

    def __missing__(self, unit: str) -> int:
        pipe = self._kind.pipe_with(unit)
        if pipe is None:
            remedy = "Kernels under @asc.aicpu.jit use asc.aicpu.apply, and others do not."
            if self._kind.pipe_with("cube") is not None and unit != "aicpu":
                remedy = (
                    "Give the kernel a kernel_type with vector cores, and branch on "
                    "asc.ascend_is_aic()."
                )
            raise Error(
                f"the {self._kind.title} has no {unit} unit, and so cannot make this call. {remedy}"
            )
        self[unit] = pipe
        return pipe


class Core(Recorder):
    def __init__(self, dialect: Dialect, session: Session, index: int) -> None:
        super().__init__(session, index)
        self.narrow_integers, self.emulate = dialect.narrow_integers, dialect.emulate
        self.pipe_of = _UnitPipes(self.kind)
        self.modes = Modes()
        self.flags = Flags(self)
        self.mutexes = Mutexes(self)
        self.cross_core = CrossCoreFlags(self)
        self.cube = CubeState(self) if self.kind.pipe_with("cube") is not None else None
        self.lanewise_calls: dict[object, Any] = {}
        """What each call so far has come to, unless it made a mistake."""
        self.hidden: dict[str, Any] = {}
        """By name, the tensors that a kernel cannot address, such as the comparison register."""
        self.tallies: dict[str, tuple[int, ...] | None] = {}
        """What the last gather_mask kept and the last merge took; None if the run cannot know."""
        self.tpipe: Any = None
        self.send_to_l1: Callable[..., bool] | None = None
        """On a vector core that has Matmul objects, what asks the cube core for a copy to L1."""
        self.queues: list[Queue] = []
        self.inserted: InsertedSync | None = None
        self.allocated: set[str] = set()
        """The spaces for which the kernel has made a `LocalMemAllocator`."""
        if dialect.insert_sync:
            self.insert_sync()

    def space_at(self, position: Any) -> str:
        """Return the local space that a position lies in."""
        name = TPosition(position).name if position in _POSITIONS else position
        for space in self.kind.spaces:
            if name in space.positions:
                return space.name
        known = [each for space in self.kind.spaces for each in space.positions]
        raise Error(
            f"position {name} is unsupported: the {self.kind.title} has no such memory. "
            + (f"Use TPosition.{', '.join(known)}." if known else "Work on GlobalTensors.")
        )

    def vector_barrier(self) -> None:
        """Order the vector instructions within a call, at no cost in the program's time."""
        self.ordering.barrier(self.pipe_of["vector"])

    def insert_sync(self) -> InsertedSync:
        """From now on, add the flags that pyasc's pass of that name does."""
        if self.inserted is None:
            self.inserted = InsertedSync(self, self.issue_work)
            self.block.has_pipe = True  # the pass takes its flags from one
            # Replacing the method leaves all other kernels' instructions without a test to pass.
            self.issue_work = self.inserted.issue_work  # type: ignore[method-assign]
        return self.inserted

    def reset_modes(self) -> None:
        """Do what the library's InitSocState does to the registers."""
        modes = self.modes
        modes.atomic, modes.atomic_type, modes.counts_lanes = None, None, False
        modes.mask = modes.load_loops = modes.store_loops = None
        if self.cube:
            self.cube.hf32 = False
        if self.chip.holds("reset_clears_deq_scale"):
            modes.deq_scale = None

    def state(self) -> object:
        return (
            self.inserted and self.inserted.state(),
            [queue.state() for queue in self.queues],
            self.cube and self.cube.state(),
            self.flags.state(),
            self.mutexes.state(),
            super().state(),
            dict(self.tallies),
            _mode_values(self.modes),
        )

    def finish(self) -> None:
        if self.tpipe:
            self.tpipe.finish()
        super().finish()
        if self.cube:
            self.cube.unit_flags.report_leftovers()
        for each in (self.flags, self.mutexes, self.cross_core):
            each.report_leftovers()
        for queue in self.queues:
            queue.report_leftovers()
        if self.modes.atomic:
            self._report_leak("atomic copies", "set_atomic_none")
        if self.modes.counts_lanes:
            self._report_leak("the mask's counter mode", "set_mask_norm and reset_mask")
        if self.modes.load_loops or self.modes.store_loops:
            self._report_leak("a loop mode of copies", "reset_loop_mode_para")

    def _report_leak(self, mode: str, calls: str) -> None:
        self.report(
            "doubtful",
            f"the kernel returns with {mode} on. On a board that holds for the next kernel too, "
            "unless it starts with a TPipe or init_soc_state.",
            f"call {calls} before the kernel returns.",
            sites=(),
            buffer=mode,
        )


current = cast(Callable[[], Core], recorder.current)
"""Returns the core whose kernel is running."""
