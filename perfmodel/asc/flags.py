"""The flags and mutexes of one core: which are raised, and the board's rules for them."""

from __future__ import annotations

import functools
from collections import defaultdict, deque

from ..errors import Error
from ..findings import Site, distinct_sites
from ..hardware.kinds import PROGRAM
from ..isa.signals import Channel, signalling
from ..record.ordering import Signal
from ..record.recorder import Recorder
from .enums import HardEvent

_FLAG_IDS = range(8)
_USABLE_FLAG_IDS = range(6)
_MUTEX_IDS = range(28)
_MOST_RAISED = 15
"""The counter of a cross-core flag has four bits."""
_SYNC_ALL_ID = 14

# A flag that points against the flow of data tells its waiter that a buffer is free.
_BACKWARD = ("V_MTE2", "MTE3_V", "MTE3_MTE2", "MTE1_MTE2", "V_MTE1", "M_MTE1", "FIX_M")
_LABELS = {
    (event, number): (
        f"flag {event.name} {number}",
        "buffer" if event.name in _BACKWARD else "data",
    )
    for event in HardEvent
    for number in _FLAG_IDS
}
_SYNC_ALL = signalling(
    "sync_all",
    Channel(
        "sync_all",
        0,
        "launch.sync_all_ns",
        "reach the sync_all that the others wait at",
        "call sync_all on every core, the same number of times, even on idle cores.",
    ),
    raises=True,
    awaits=True,
)


def _wait(core: Recorder, pipe: int, signal: Signal) -> None:
    if pipe == PROGRAM:
        core.wait_in_program(signal)
    else:
        core.ordering.wait(pipe, signal)


class Flags:
    """Flags between the pipes of one core. Sets and waits pair up in program order."""

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._raised: dict[tuple[HardEvent, int], deque[tuple[Signal, Site]]] = defaultdict(deque)
        self._early_waits: dict[tuple[HardEvent, int], deque[Signal]] = defaultdict(deque)
        self._reserved: dict[HardEvent, set[int]] = defaultdict(set)
        self._pipes: dict[HardEvent, list[int]] = {}

    def _checked(self, event: HardEvent, number: int) -> list[int]:
        """Count a call, and return the pipe that sets the flag and the pipe that waits."""
        if (event, number) not in _LABELS:
            if isinstance(event, HardEvent):
                raise Error(f"flag {event.name} has no id {number}. Use an id from 0 to 7.")
            raise Error(f"a flag's event is a HardEvent, such as HardEvent.MTE2_V, not {event!r}.")
        self._core.count_call()
        if event not in self._pipes:
            names = HardEvent(event).name.split("_")
            self._pipes[event] = [self._core.kind.pipe_named(name) for name in names]
        return self._pipes[event]

    def set(self, event: HardEvent, number: int) -> None:
        core, (pipe, _) = self._core, self._checked(event, number)
        if early_waits := self._early_waits.get((event, number)):
            signal = early_waits.popleft()
        else:
            signal, site = Signal(*_LABELS[event, number]), core.where()
            raised = self._raised[event, number]
            if raised:
                core.report(
                    "sync",
                    f"{signal.name} is set twice with no wait between, which can hang a board.",
                    "wait for it before setting it again, or use another id.",
                    sites=distinct_sites(raised[-1][1], site),
                )
            raised.append((signal, site))
        core.ordering.signal(pipe, signal)

    def wait(self, event: HardEvent, number: int) -> None:
        _, pipe = self._checked(event, number)
        if raised := self._raised.get((event, number)):
            signal = raised.popleft()[0]
        else:
            signal = Signal(*_LABELS[event, number])
            self._early_waits[event, number].append(signal)
        _wait(self._core, pipe, signal)

    def set_and_wait(self, event: HardEvent) -> None:
        """Order two pipes as a library call does, with the lowest id that is free."""
        number = self.free_id(event)
        self.set(event, number)
        self.wait(event, number)

    def free_id(self, event: HardEvent) -> int:
        for number in _USABLE_FLAG_IDS:
            if number not in self._reserved[event]:
                return number
        raise Error(
            f"every {event.name} flag id is taken. Call release_event_id when done with one."
        )

    def reserve(self, event: HardEvent) -> int:
        number = self.free_id(event)
        self._reserved[event].add(number)
        return number

    def release(self, event: HardEvent, number: int) -> None:
        self._reserved[event].discard(number)

    def state(self) -> object:
        return {key: len(raised) for key, raised in self._raised.items() if raised}

    def report_leftovers(self) -> None:
        for raised in self._raised.values():
            for signal, site in raised:
                self._core.report(
                    "sync",
                    f"{signal.name} is left set, and would leak into the next kernel.",
                    "wait for it once more before the kernel returns.",
                    sites=(site,),
                )


class Mutexes:
    """Each lock is a signal that its unlock raises, and that the next lock waits for."""

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._latest: dict[int, Signal] = {}
        self._held: dict[tuple[int, int], deque[Signal]] = defaultdict(deque)

    def lock(self, pipe: int, number: int) -> None:
        core = self._core
        if not core.chip.features.mutexes:
            raise Error(f"{core.chip.name} has no mutexes. Use flags or a TQue.")
        if number not in _MUTEX_IDS:
            raise Error(f"mutex ids run from 0 to {_MUTEX_IDS[-1]}, not {number}. Share one id.")
        core.count_call()
        reason = "buffer" if core.kind.pipes[pipe].name in core.kind.load_pipes else "data"
        if previous := self._latest.get(number):
            previous.reason = reason
            _wait(core, pipe, previous)
        self._latest[number] = Signal(f"mutex {number}", reason)
        self._held[pipe, number].append(self._latest[number])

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
        return {key: len(held) for key, held in self._held.items() if held}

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


class CrossCoreFlags:
    """Each id is a counter, which rises on every core of a group once all of them have set it."""

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._unanswered: dict[int, deque[tuple[int, Site]]] = defaultdict(deque)
        """For each id, the mode and the line of this core's sets that it has not waited for."""
        self._early_waits: dict[int, int] = defaultdict(int)

    def set(self, number: int, mode: int, pipe: int) -> None:
        core, unanswered = self._core, self._unanswered[number]
        self._require_idle(number, mode, f"set in mode {mode}")
        if self._early_waits[number]:
            self._early_waits[number] -= 1
        else:
            unanswered.append((mode, core.where()))
        if len(unanswered) > _MOST_RAISED:
            core.report(
                "sync",
                f"cross-core flag {number} is set more than {_MOST_RAISED} times ahead of its "
                "waits, which overflows its counter.",
                "wait for it sooner, on every core that sets it.",
            )
        self._signal("cross_core_set", number, mode, pipe, raises=True)

    def wait(self, number: int, mode: int, pipe: int) -> None:
        if unanswered := self._unanswered[number]:
            mode, _ = unanswered.popleft()  # modes 0 to 2 share the counter
        else:
            self._early_waits[number] += 1
        holds_one_pipe = self._core.chip.features.pipe_waits
        self._signal("cross_core_wait", number, mode, pipe if holds_one_pipe else PROGRAM, False)

    def sync_all(self) -> None:
        self._require_idle(_SYNC_ALL_ID, None, "used by sync_all")
        self._core.drain("sync_all")
        self._core.signal_cores(PROGRAM, _SYNC_ALL)

    def _signal(self, name: str, number: int, mode: int, pipe: int, raises: bool) -> None:
        self._core.session.assumed.add("cross-core flags")
        operation = signalling(name, _channel(number, mode), raises=raises, awaits=not raises)
        self._core.signal_cores(pipe, operation)

    def _require_idle(self, number: int, mode: int | None, use: str) -> None:
        unanswered = self._unanswered.get(number)
        if unanswered and unanswered[-1][0] != mode:
            earlier_mode, site = unanswered[-1]
            self._core.report(
                "sync",
                f"cross-core flag {number} is {use} while a set in mode {earlier_mode} is still "
                "to be waited for.",
                "wait for it first, or use another id.",
                sites=distinct_sites(site, self._core.where()),
            )

    def report_leftovers(self) -> None:
        for number, unanswered in self._unanswered.items():
            for _, site in unanswered:
                self._core.report(
                    "sync",
                    f"cross-core flag {number} is set but not waited for, and would leak into the "
                    "next kernel.",
                    "its counter rises on every core that sets it, so wait for it on each of them.",
                    sites=(site,),
                )


@functools.cache
def _channel(number: int, mode: int) -> Channel:
    # The vendor's sync_all is itself a flag of mode 0, so the two take the same time.
    size, latency = (2, "launch.pair_flag_ns") if mode else (0, "launch.sync_all_ns")
    group = "both blocks of a pair (0 and 1, 2 and 3, ...)" if mode else "every launched core"
    return Channel(
        f"cross-core flag {number}",
        size,
        latency,
        f"set cross-core flag {number}, which is waited for",
        f"in mode {mode}, {group} must set it once for each wait.",
    )
