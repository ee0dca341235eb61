"""The state of one block while its kernel runs: what the kernel language acts on."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from ..errors import Error, HazardError
from ..execute.values import execute
from ..findings import Finding, FindingLog, Site
from ..isa.instructions import PIPE_NAMES, PIPES, SCALAR, Block, Instruction, Signal
from ..isa.operations import Operation
from ..options import Options
from .ordering import Ordering
from .sites import calling_site
from .ub import UnifiedBuffer

CURRENT: ContextVar[Core] = ContextVar("core")


def current() -> Core:
    """Return the core whose kernel is running."""
    try:
        return CURRENT.get()
    except LookupError:
        raise Error(
            "this call works only inside a kernel. Launch it as kernel[cores](arguments)."
        ) from None


class InstructionLimitError(Error):
    """The kernel did more than `max_instructions` allows."""


class Observer(Protocol):
    """Stands between instructions and memory."""

    def apply(self, block: int, instruction: Instruction) -> None:
        """Let an instruction take effect."""

    def release(self, block: int) -> None:
        """Take note that a block has returned."""


@dataclass(eq=False)
class Session:
    """What the blocks of one launch share."""

    options: Options
    block_count: int
    narrow_integers: bool = False
    """Whether run-time integers are 32 bits wide, as they are in pyasc."""
    emulate: bool = False
    """Whether calls may use types that only a software sequence provides."""
    processor: str = "aicore"
    observer: Observer | None = None
    loops: Callable[[Core, range, Callable[[int], int]], Iterator[Any]] | None = None
    """Chooses which iterations of an `asc.range` loop run; None runs them all."""
    findings: FindingLog = field(default_factory=FindingLog)
    supported: set[object] = field(default_factory=set)
    assumed: set[str] = field(default_factory=set)
    """Parts of the chip in use whose costs nobody has measured."""
    instructions: int = 0


class Core:
    def __init__(self, session: Session, index: int) -> None:
        options = session.options
        self.session = session
        self.options = options
        self.chip = options.chip
        self.index = index
        self.has_values = not options.timing_only
        self._on_aicpu = session.processor == "aicpu"
        self.ub = UnifiedBuffer(self.chip.core.ub_bytes, self.has_values)
        self.block = Block(index, buffers=self.ub.buffers)
        self.ordering = Ordering(self._commit)
        self.flag_calls = 0
        self.queue_calls = 0
        self.weight = 1.0
        # State that the language keeps between calls.
        self.flags: dict[tuple[Any, int], deque[tuple[Signal, Site]]] = {}
        self.early_waits: dict[tuple[Any, int], deque[Signal]] = {}
        self.mutexes: dict[int, Signal] = {}
        self.locks: dict[tuple[Any, int], deque[Signal]] = {}
        self.held: dict[object, int] = {}
        self.event_ids: dict[object, set[int]] = {}
        self.queues: list[Any] = []
        self.pipe: Any = None
        self.atomic: Operation | None = None
        self.mask: int | tuple[int, int] | None = None
        self.counter_mode = False
        self.waiting_at: Site | None = None
        """The `sync_all` at which this block is suspended."""

    def issue(self, instruction: Instruction) -> None:
        """Append an instruction to the stream, and apply it if values are computed."""
        if self.ub.beyond:
            # Reported at first use rather than at allocation, so that the list is complete.
            raise HazardError([self.ub.overflow(self.index)])
        if self._on_aicpu and not hasattr(instruction, "indexed_axes"):
            raise Error("the AI CPU has no UB and no pipes. Use asc.aicpu.apply on GlobalTensors.")
        self.spend()
        instruction.site = calling_site(3)
        instruction.flag_calls, instruction.queue_calls = self.flag_calls, self.queue_calls
        self.flag_calls = self.queue_calls = 0
        instruction.weight = self.weight
        ordering = self.ordering
        instruction.issue_after = ordering.scalar_clock
        ordering.place(instruction)
        if ordering.blocked:
            self._check_backlog(instruction.pipe)

    def _commit(self, instruction: Instruction) -> None:
        self.block.instructions.append(instruction)
        if self.session.observer:
            self.session.observer.apply(self.index, instruction)
        elif self.has_values:
            execute(instruction, self.options.saturate)

    def spend(self) -> None:
        """Count one instruction against the launch's limit."""
        self.session.instructions += 1
        if self.session.instructions > self.options.max_instructions:
            self.exceed_limit()

    def count_call(self, *, queue: bool = False) -> None:
        """Count a synchronisation call, which costs scalar time but is no instruction."""
        if queue:
            self.queue_calls += 1
        else:
            self.flag_calls += 1
        if self.queue_calls + self.flag_calls > self.options.max_instructions:
            self.exceed_limit()

    def iterate(self, indexes: range, wrap: Callable[[int], int]) -> Iterator[int]:
        """Run a loop in full. It may be longer than the limit, so long as it breaks out early."""
        yield from map(wrap, indexes[: self.options.max_instructions])
        if len(indexes) > self.options.max_instructions:
            self.exceed_limit()

    def exceed_limit(self) -> NoReturn:
        raise InstructionLimitError(
            f"the kernel passed the limit of {self.options.max_instructions:,} instructions on "
            f"core {self.index}. If a loop never ends, mend it; otherwise use a larger tile, or "
            "raise max_instructions (--max-instructions)."
        )

    def drain(self, name: str) -> None:
        """Make the program wait until every pipe is idle."""
        for pipe in PIPES:
            signal = Signal(name, "barrier")
            self.ordering.signal(pipe, signal)
            self.wait_in_program(signal)

    def wait_in_program(self, signal: Signal) -> None:
        """Make the scalar unit wait. It cannot go on to raise a signal that is still down."""
        self.ordering.wait(SCALAR, signal)
        if SCALAR in self.ordering.blocked:
            self.deadlock()

    def _check_backlog(self, pipe: int) -> None:
        blockage = self.ordering.blocked.get(pipe)
        if blockage:
            held = sum(
                getattr(action, "func", None) == self.ordering.place for action in blockage.backlog
            )
            if held > self.chip.core.queue_depth:
                self.deadlock()

    def deadlock(self) -> NoReturn:
        """Report the earliest wait that nothing will end."""
        pipe, (signal, site, _) = next(iter(self.ordering.blocked.items()))
        self.fail(
            "deadlock",
            f"{PIPE_NAMES[pipe]} waits for {signal.name}, which is never set.",
            "set it before this wait. If a loop starts by waiting, set the flag once before the "
            "loop and wait once after it.",
            sites=(site,),
            pipe=PIPE_NAMES[pipe],
        )

    def report(self, kind: str, message: str, remedy: str, **details: Any) -> None:
        """Note a mistake at the kernel's current line, and carry on."""
        details.setdefault("sites", (calling_site(),))
        self.session.findings.add(Finding(kind, message, remedy, core=self.index, **details))

    def fail(self, kind: str, message: str, remedy: str, **details: Any) -> NoReturn:
        """Note a mistake after which the kernel cannot go on."""
        self.report(kind, message, remedy, **details)
        raise HazardError(list(self.session.findings))

    def finish(self) -> None:
        """Check the state in which the kernel returned."""
        if self.ub.beyond:
            raise HazardError([self.ub.overflow(self.index)])
        if self.ordering.blocked:
            self.deadlock()
        if self.session.observer:
            self.session.observer.release(self.index)
        self.ub.memory.data = None  # the stream outlives the block, and must not keep its bytes
        for pending in self.flags.values():
            for signal, site in pending:
                self.report(
                    "sync",
                    f"{signal.name} is left set, and would leak into the next kernel.",
                    "wait for it once more before the kernel returns.",
                    sites=(site,),
                )
