"""The mutexes of one core, which a kernel locks by hand and a 950's queues use as well."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass

from ...errors import Error
from ...record.ordering import Signal
from ...record.recorder import Recorder
from .flags import hold


@dataclass(eq=False, slots=True)
class Gate:
    """What the next user of a buffer waits for: a mutex, or else a flag of the buffer's own."""

    number: int = 0
    opened: Signal | None = None
    pipe: int | None = None
    """The pipe that last locked it by hand."""


class Mutexes:
    """Each lock is a signal that its unlock raises, and that the next lock waits for."""

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._ids = range(core.chip.limits["mutex_id"].most + 1)
        self._gates: dict[int, Gate] = {}
        self._owners: dict[int, str] = {}
        """For each reserved id, the queue or the pool that has it, or nothing for the kernel."""
        self._held: dict[tuple[int, int], deque[Signal]] = defaultdict(deque)

    def require(self) -> None:
        if not self._core.chip.features.mutexes:
            raise Error(f"{self._core.chip.name} has no mutexes. Use flags or a TQue.")

    def gate(self, number: int) -> Gate:
        if number not in self._gates:
            self._gates[number] = Gate(number)
        return self._gates[number]

    def reserve(self, owner: str = "") -> Gate:
        """Take the lowest id that is free."""
        number = min(set(range(len(self._owners) + 1)) - self._owners.keys())
        if number not in self._ids:
            self._core.report(
                "sync",
                f"{owner or 'alloc_mutex_id'} needs a mutex, and all {len(self._ids)} are taken. "
                "Each buffer of a queue has one.",
                "use fewer buffers a queue, or merge small ones and address them by offset.",
            )
        self._owners[number] = owner
        gate = self.gate(number)
        gate.pipe = None  # its new owner may unlock it from any pipe
        return gate

    def release(self, number: int) -> None:
        self._owners.pop(number, None)

    def release_all(self) -> None:
        self._owners.clear()

    def lock(self, pipe: int, number: int) -> None:
        core = self._core
        gate = self._gates.get(number)
        if gate is None:
            self.require()
            if number not in self._ids:
                raise Error(f"mutex ids run from 0 to {self._ids[-1]}, not {number}. Share one id.")
            gate = self.gate(number)
        core.count_call()
        held = self._held[pipe, number]
        if held or self._owners.get(number):
            self._report_misuse(pipe, number)
        reason = "buffer" if core.kind.pipes[pipe].name in core.kind.load_pipes else "data"
        if gate.opened and gate.pipe != pipe:  # a pipe is not held by its own lock
            gate.opened.reason = reason
            hold(core, pipe, gate.opened)
        gate.opened, gate.pipe = Signal(f"mutex {number}", reason), pipe
        held.append(gate.opened)

    def _report_misuse(self, pipe: int, number: int) -> None:
        core = self._core
        if self._held[pipe, number]:
            core.report(
                "sync",
                f"PIPE_{core.kind.pipes[pipe].name} locks mutex {number}, which it holds already; "
                "a board leaves that undefined.",
                "unlock it first, or use another id.",
            )
        else:
            self._gates[number].pipe = None  # the queue may have had it since
            core.report(
                "doubtful",
                f"mutex {number} is locked by hand, but belongs to {self._owners[number]}.",
                "take the id from alloc_mutex_id.",
            )

    def unlock(self, pipe: int, number: int) -> None:
        core, held = self._core, self._held[pipe, number]
        core.count_call()
        if not held:
            name = core.kind.pipes[pipe].name
            core.fail(
                "sync",
                f"PIPE_{name} unlocks mutex {number}, which it does not hold.",
                "lock it on the same pipe first.",
            )
        core.ordering.signal(pipe, held.popleft())

    def state(self) -> object:
        return (
            len(self._owners),
            {number: gate.pipe for number, gate in self._gates.items() if gate.pipe is not None},
            {key: len(held) for key, held in self._held.items() if held},
        )

    def report_leftovers(self) -> None:
        for (_, number), held in self._held.items():
            if held:
                self._core.report(
                    "sync",
                    f"mutex {number} is left locked, and would block the next kernel.",
                    "unlock it on the same pipe before the kernel returns.",
                    sites=(),
                    buffer=f"mutex {number}",
                )
