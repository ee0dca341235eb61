"""The state of one block while its kernel runs: what the kernel language acts on."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn, Protocol

from ..errors import Error, HazardError
from ..findings import Finding, FindingLog, Site
from ..isa.instructions import PIPE_NAMES, PIPES, SCALAR, Block, Instruction, Signal
from ..isa.operations import Operation
from ..launch.options import Options
from ..values.execute import execute
from .ordering import Ordering
from .sites import calling_site
from .spaces import UnifiedBuffer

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


class Queue(Protocol):
    def state(self) -> object:
        """Return what decides the queue's future behaviour, for comparing loop iterations."""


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
    """One block as its kernel runs: its UB, its stream so far, and its flags and modes."""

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
        self.ordering = Ordering(_committer(session, self.block))
        self.flag_calls = 0
        self.queue_calls = 0
        """Calls since the last instruction that cost scalar time, but are no instructions."""
        self.weight = 1.0
        # What the language keeps between calls. Flags are keyed by event and id, locks by pipe
        # and mutex, held buffers by position, and reserved flag ids by event.
        self.flags: dict[tuple[int, int], deque[tuple[Signal, Site]]] = {}
        self.early_waits: dict[tuple[int, int], deque[Signal]] = {}
        self.mutexes: dict[int, Signal] = {}
        self.locks: dict[tuple[int, int], deque[Signal]] = {}
        self.held: dict[int, int] = defaultdict(int)
        self.event_ids: dict[int, set[int]] = {}
        self.queues: list[Queue] = []
        self.pipe: Any = None
        self.atomic: Operation | None = None
        self.mask: int | tuple[int, int] | None = None
        self.counter_mode = False
        self.waiting_at: Site | None = None
        """The `sync_all` at which this block is suspended."""

    def state(self) -> object:
        """Return what the language carries from one iteration of a loop to the next."""
        return (
            [queue.state() for queue in self.queues],
            {key: len(pending) for key, pending in self.flags.items() if pending},
            {key: len(held) for key, held in self.locks.items() if held},
            list(self.ordering.blocked),
            (self.atomic, self.mask, self.counter_mode, len(self.ub.buffers)),
        )

    def issue(self, instruction: Instruction, depth: int = 1, for_aicpu: bool = False) -> None:
        """Append an instruction to the stream, and apply it if values are computed.

        The search for the kernel's line starts `depth` calls above the caller, to save time.
        """
        if self.ub.beyond:
            # Reported at first use rather than at allocation, so that the list is complete.
            raise HazardError([self.ub.overflow(self.index)])
        if self._on_aicpu and not for_aicpu:
            raise Error("the AI CPU has no UB and no pipes. Use asc.aicpu.apply on GlobalTensors.")
        session = self.session
        session.instructions += 1
        if session.instructions > self.options.max_instructions:
            self.exceed_limit()
        instruction.site = calling_site(2 + depth)
        instruction.flag_calls, instruction.queue_calls = self.flag_calls, self.queue_calls
        self.flag_calls = self.queue_calls = 0
        instruction.weight = self.weight
        ordering = self.ordering
        instruction.issue_after = ordering.scalar_clock
        ordering.place(instruction)
        if instruction.pipe in ordering.blocked:
            held = ordering.blocked[instruction.pipe].instructions
            if len(held) > self.chip.core.queue_depth:  # so the program stops here for good
                self.deadlock()

    def count_call(self) -> None:
        """Count a flag, mutex or barrier call."""
        self.flag_calls += 1
        if self.flag_calls > self.options.max_instructions:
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

    def deadlock(self) -> NoReturn:
        """Report the earliest wait that nothing will end."""
        pipe, blockage = next(iter(self.ordering.blocked.items()))
        self.fail(
            "deadlock",
            f"{PIPE_NAMES[pipe]} waits for {blockage.signal.name}, which is never set, or only "
            "by work that this wait holds up.",
            "set it before this wait. If a loop starts by waiting, set the flag once before the "
            "loop and wait once after it.",
            sites=(blockage.site,),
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
        self._report_leftovers()

    def _report_leftovers(self) -> None:
        for pending in self.flags.values():
            for signal, site in pending:
                self.report(
                    "sync",
                    f"{signal.name} is left set, and would leak into the next kernel.",
                    "wait for it once more before the kernel returns.",
                    sites=(site,),
                )
        for (_, number), held in self.locks.items():
            if held:
                self.report(
                    "sync",
                    f"mutex {number} is left locked, and would block the next kernel.",
                    "unlock it on the same pipe before the kernel returns.",
                    sites=(),
                    buffer=f"mutex {number}",
                )


def _committer(session: Session, block: Block) -> Callable[[Instruction], None]:
    """Return what appends an instruction to a block's stream and lets it take effect."""
    append, options = block.instructions.append, session.options
    apply: Callable[[Instruction], None]
    if session.observer:
        apply = partial(session.observer.apply, block.index)
    elif options.timing_only:
        return append
    else:
        apply = partial(execute, saturate=options.saturate)

    def commit(instruction: Instruction) -> None:
        append(instruction)
        apply(instruction)

    return commit
