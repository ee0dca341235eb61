"""One block while its kernel runs: what a front end tells of its calls becomes its stream."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, NoReturn

from greenlet import greenlet

from ..errors import Error, HazardError
from ..findings import Finding, Site
from ..hardware.kinds import PROGRAM
from ..isa.access import bytes_of, read
from ..isa.dtypes import Array
from ..isa.instructions import Clock, Instruction, Work
from ..isa.operations import Operation
from ..isa.regions import Buffer, Region
from ..isa.signals import Signalling
from ..isa.stream import Block
from .crossing import CoreSignal
from .ordering import Ordering, Signal
from .session import Session
from .sites import calling_site
from .tape import Tape

CURRENT: ContextVar[Recorder] = ContextVar("recorder")


def current() -> Recorder:
    """Return the block whose kernel is running."""
    try:
        return CURRENT.get()
    except LookupError:
        raise Error(
            "this call works only inside a kernel. Launch it as kernel[cores](arguments)."
        ) from None


class InstructionLimitError(Error):
    """The kernel did more than `max_instructions` allows."""


_Call = tuple[Site, int, int, Clock]
"""An instruction's line, the flag calls and queue calls before it, and the program's clock."""


class Awaited(NamedTuple):
    """A signal from other cores that a pipe is held for."""

    shared: CoreSignal
    local: Signal
    pipe: int
    site: Site


class Recorder:
    """Knows pipes, spaces and order, and nothing of what a call means."""

    def __init__(self, session: Session, index: int) -> None:
        self.session = session
        self.chip = session.chip
        self.seat = session.roster.seat(index)
        self.kind = session.kinds[self.seat.kind]
        self.has_values = session.has_values
        self.index = index
        """Its number among all the cores of the launch."""
        self.spaces = session.spaces_of(index)
        self.block = Block(index, self.kind.name, self.spaces.buffers)
        self.ordering = Ordering(len(self.kind.pipes), self.where)
        self.site: Site | None = None
        """The source line of the calls to come, where a front end states it."""
        self.flag_calls = 0
        self.queue_calls = 0
        """Calls since the last instruction that cost the program time, but are no instructions."""
        self.tape = Tape()
        self.mistakes = 0
        self.recent: deque[tuple[Work, int, Clock, Array | None]] = deque(
            maxlen=len(self.kind.pipes) * self.chip.core.queue_depth
        )
        """The latest instructions, each with its number and its clocks. Older ones have long
        finished, since queues are finite."""
        self.awaited: list[Awaited] = []
        self.can_run_ahead = False
        """While suspended: whether only a pipe is held, so that the program could go on."""
        self.has_given_way = False
        """While suspended: whether it waits for nothing, but lets the other kind go first."""
        self.until: Callable[[], bool] | None = None
        """While parked: what it waits for."""
        self.on_finish: list[Callable[[], None]] = []
        """What a front end has left to do when the kernel returns."""
        self._program_clock: Clock = self.ordering.clocks[PROGRAM]

    def where(self) -> Site:
        """Return the source line of the call being made."""
        return self.site or calling_site()

    def buffers_in(self, space: str) -> list[Buffer]:
        """Return the buffers of one space, in which an address names a byte. Oldest first."""
        if len(self.kind.spaces) == 1:
            return self.spaces.buffers
        return [each for each in self.spaces.buffers if each.memory.space == space]

    def issue(
        self,
        pipe: int,
        operation: Operation,
        writes: tuple[Region, ...],
        reads: tuple[Region, ...],
        operands: tuple[Any, ...],
        count: int = 0,
        repeats: int = 0,
        cached: bool = True,
    ) -> None:
        """Give a pipe an instruction. The arguments are the fields of `Instruction`."""
        work = self.session.rows.work(pipe, operation, writes, reads, count, repeats, cached)
        self.issue_work(work, operands)

    def issue_work(self, work: Work, operands: tuple[Any, ...], call: _Call | None = None) -> None:
        """Give an instruction its place in the order, add it to the stream and show it.

        `call` is given for one that its pipe had held back.
        """
        session, ordering, tape, pipe = self.session, self.ordering, self.tape, work.pipe
        if call:
            site, flag_calls, queue_calls, program_clock = call
        else:
            if self.spaces.beyond:
                # Reported at first use rather than at allocation, so that the list is complete.
                raise HazardError([self.spaces.overflow(self.index)])
            session.instructions += 1
            if session.instructions > session.max_instructions:
                self.exceed_limit()
            site, program_clock = self.site or calling_site(2), ordering.clocks[PROGRAM]
            flag_calls, queue_calls = self.flag_calls, self.queue_calls
            self.flag_calls = self.queue_calls = 0
            if pipe in ordering.blocked:
                self._hold(work, operands, (site, flag_calls, queue_calls, program_clock))
                return
        issued, after, advances = ordering.issued, ordering.clocks[pipe], ordering.advances[pipe]
        # Waits are counted back from the present, so that they are the same in every iteration.
        waits: tuple[Any, ...] = ()
        if advances:
            for other, signal in advances.items():
                lag = issued[other] - after[other]
                if tape.gaps:
                    lag += tape.skipped_since(other, after[other])
                waits += other, lag, signal.name, signal.reason
            advances.clear()
        issue_waits = () if program_clock is self._program_clock else self._waited(program_clock)
        issued[pipe] = number = issued[pipe] + 1
        heard = ordering.heard[pipe]
        self.recent.append((work, number, after, heard))
        key = work.form, site, flag_calls, queue_calls, issue_waits, waits
        row = session.rows.known.get(key)
        if row is None:
            first = Instruction(work, operands, site, self.index, number, after, heard)
            row = session.rows.new(
                self.kind, first, work.address, flag_calls, queue_calls, issue_waits, waits
            )
            session.rows.known[key] = row
        tape.rows.append(row)
        tape.addresses.append(work.address)
        if session.inputs:
            session.inputs.follow(work)
        if session.readers:
            instruction = Instruction(work, operands, site, self.index, number, after, heard, row)
            for reader in session.readers:
                reader(instruction)

    def _hold(self, work: Work, operands: tuple[Any, ...], call: _Call) -> None:
        """Queue an instruction on a pipe that waits. The program goes on until that is full."""
        blocked, pipe = self.ordering.blocked, work.pipe
        self.ordering.in_turn(pipe, partial(self.issue_work, work, operands, call))
        blocked[pipe].held.append((work.writes, work.reads))
        while pipe in blocked and len(blocked[pipe].held) > self.chip.core.queue_depth:
            self.stall()

    def _waited(self, clock: Clock) -> tuple[tuple[int, int], ...]:
        """Return what the program has waited for since the previous instruction."""
        known, issued = self._program_clock, self.ordering.issued
        waits = [
            (pipe, issued[pipe] - count + self.tape.skipped_since(pipe, count))
            for pipe, count in enumerate(clock)
            if count > known[pipe]
        ]
        if waits:  # an instruction that was held back has an older clock
            self._program_clock = clock
        return tuple(waits)

    def signal_cores(self, pipe: int, operation: Signalling) -> None:
        """Raise a signal between cores from a pipe, hold that pipe for one, or both."""
        session, ordering, channel = self.session, self.ordering, operation.channel
        self.issue(pipe, operation, (), (), ())
        if operation.raises:
            shared = session.exchange.next(channel, self.index, raising=True)
            shared.raised_at = self.index, self.where()
            ordering.in_turn(pipe, partial(self._raise, pipe, shared, ordering.issued[PROGRAM]))
        if not operation.awaits:
            if channel.to and self.has_values and not ordering.blocked:
                # Any order is one that a board could take. In this one a kernel that counts on a
                # quick consumer has the values that its author saw, beside its findings.
                self.has_given_way = True
                self._suspend(can_run_ahead=False)
                self.has_given_way = False
            return
        shared = session.exchange.next(channel, self.index, raising=False)
        ordering.in_turn(pipe, partial(self._reach_wait, pipe, shared))
        local = Signal(channel.name, "barrier")
        self.awaited.append(Awaited(shared, local, pipe, self.where()))
        if pipe == PROGRAM:
            self.wait_in_program(local)
        else:
            ordering.wait(pipe, local)
            # Letting the others catch up first keeps this block's stream in program order.
            self._suspend(can_run_ahead=True)

    def _raise(self, pipe: int, shared: CoreSignal, scalar_accesses: int) -> None:
        ordering = self.ordering
        clock = list(ordering.clocks[pipe])
        # The program's own accesses were over before it issued the raising.
        clock[PROGRAM], clock[pipe] = scalar_accesses, ordering.issued[pipe]
        shared.join(self.index, clock, ordering.heard[pipe], self.session.clocks_shape)

    def _reach_wait(self, pipe: int, shared: CoreSignal) -> None:
        shared.waits[self.index] = pipe, self.ordering.issued[pipe]

    def park(self, until: Callable[[], bool]) -> None:
        """Let other cores run until something is true. That takes no time, and orders nothing."""
        self.until = until
        while not until():
            self._suspend(can_run_ahead=False)
        self.until = None

    def stall(self) -> None:
        """Wait for other cores to release a held pipe. The program itself no longer can."""
        if not self.awaited:
            self.deadlock()
        self._suspend(can_run_ahead=False)

    def _suspend(self, can_run_ahead: bool) -> None:
        self.can_run_ahead = can_run_ahead
        scheduler = greenlet.getcurrent().parent
        assert scheduler is not None
        scheduler.switch()
        for awaited in [each for each in self.awaited if not each.shared.missing]:
            self.awaited.remove(awaited)
            shared, local = awaited.shared, awaited.local
            local.clock, local.heard = [0] * len(self.kind.pipes), shared.heard
            # The signal tells of this block's own pipes too, though it replaces no flag from S.
            if shared.heard is not None:
                local.clock[1:] = shared.heard[self.index, 1 : len(local.clock)].tolist()
            self.ordering.release(local)

    def drain(self, name: str) -> None:
        """Make the program wait until every pipe is idle."""
        for pipe in range(len(self.kind.pipes)):
            signal = Signal(name, "barrier")
            self.ordering.signal(pipe, signal)
            self.wait_in_program(signal)

    def wait_in_program(self, signal: Signal) -> None:
        """Make the program wait. It cannot go on to raise a signal that is still down."""
        self.ordering.wait(PROGRAM, signal)
        while PROGRAM in self.ordering.blocked:
            self.stall()

    def contents(self, region: Region) -> Array | None:
        """Return the elements of a region, if the run has them."""
        if self.has_values:
            return read(bytes_of(region), region)
        session = self.session
        known = session.inputs.peek(region) if session.inputs else None
        if known is not None and session.predictor:
            session.predictor.depends_on_data()
        return known

    def state(self) -> object:
        """Return what, beside the kernel's own variables, an iteration leaves for the next."""
        return list(self.ordering.blocked), len(self.spaces.buffers)

    def count_call(self) -> None:
        """Count a flag, mutex or barrier call."""
        self.flag_calls += 1
        if self.flag_calls > self.session.max_instructions:
            self.exceed_limit()

    def iterate(self, indexes: range, wrap: Callable[[int], int]) -> Iterator[int]:
        """Run a loop in full. It may be longer than the limit, so long as it breaks out early."""
        yield from map(wrap, indexes[: self.session.max_instructions])
        if len(indexes) > self.session.max_instructions:
            self.exceed_limit()

    def exceed_limit(self) -> NoReturn:
        raise InstructionLimitError(
            f"the kernel passed the limit of {self.session.max_instructions:,} instructions on "
            f"{self.session.roster.describe(self.index)}. If a loop never ends, mend it; otherwise "
            "use a larger tile, or raise max_instructions (--max-instructions)."
        )

    def deadlock(self) -> NoReturn:
        """Report the earliest wait that nothing will end."""
        pipe, blockage = next(iter(self.ordering.blocked.items()))
        name = self.kind.pipes[pipe].name
        self.fail(
            "deadlock",
            f"{name} waits for {blockage.signal.name}, which is never set, or only "
            "by work that this wait holds up.",
            "set it before this wait. If a loop starts by waiting, set the flag once before the "
            "loop and wait once after it.",
            sites=(blockage.site,),
            pipe=name,
        )

    def report(self, kind: str, message: str, remedy: str, **details: Any) -> None:
        """Note a mistake at the kernel's current line, and carry on."""
        self.mistakes += 1
        details.setdefault("sites", (self.where(),))
        self.session.findings.add(Finding(kind, message, remedy, core=self.index, **details))

    def fail(self, kind: str, message: str, remedy: str, **details: Any) -> NoReturn:
        """Note a mistake after which the kernel cannot go on."""
        self.report(kind, message, remedy, **details)
        raise HazardError(list(self.session.findings))

    def finish(self) -> None:
        """Check the state in which the kernel returned."""
        for action in self.on_finish:
            action()
        if self.spaces.beyond:
            raise HazardError([self.spaces.overflow(self.index)])
        while self.ordering.blocked:
            self.stall()
        self.session.retire(self.index)
        self.block.parts = self.tape.closed()
        self.recent.clear()
