"""The flags between the pipes of one core: who has each id, and which are raised."""

from __future__ import annotations

from collections import deque

from ...errors import Error
from ...findings import Site, distinct_sites
from ...hardware.kinds import PROGRAM
from ...record.ordering import Signal
from ...record.recorder import Recorder
from ...record.sites import calling_site
from ..enums import HardEvent

# A flag that points against the flow of data tells its waiter that a buffer is free.
_BACKWARD = ("V_MTE2", "MTE3_V", "MTE3_MTE2", "MTE1_MTE2", "M_MTE1", "M_MTE2", "FIX_M")
_ONE_SIDED = (
    *("MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M"),
    *("MTE2_V", "V_MTE2", "MTE3_V", "V_MTE3"),
)
"""The library drops these on a core without their pipes, so that one source can serve both."""
_EVENTS = frozenset(HardEvent)


def hold(core: Recorder, pipe: int, signal: Signal) -> None:
    """Make a pipe, or the program, wait for a signal."""
    if pipe == PROGRAM:
        core.wait_in_program(signal)
    else:
        core.ordering.wait(pipe, signal)


class FlagIds:
    """The ids of one kind of flag, a bit each. Queues and hand-written flags share them."""

    __slots__ = ("_core", "_missing", "count", "name", "raised", "reserved", "taken")

    def __init__(self, core: Recorder, event: HardEvent) -> None:
        self._core, self.name = core, event.name
        self.count = core.chip.limits["flag_id"].most + 1
        self._missing = -1 << self.count
        self.taken = 0
        """By queues, or by `alloc_event_id`."""
        self.reserved = 0
        """By `alloc_event_id`."""
        self.raised = 0
        """By hand, and not waited for."""

    def take(self, queue: str) -> int:
        """Give a queue the lowest free id, which it is about to set. Return its bit."""
        taken = self.taken
        bit = ~taken & (taken + 1)
        self.taken = taken | bit
        if bit & self._missing:
            self.report_exhausted(queue)
        elif bit & self.raised:
            self.report_shared(bit.bit_length() - 1)
        return bit

    def lowest_free(self) -> int:
        number = (~self.taken & (self.taken + 1)).bit_length() - 1
        if number < self.count:
            return number
        if self.taken == self.reserved:
            raise Error(
                f"every {self.name} flag id is taken. Call release_event_id when done with one."
            )
        self.report_exhausted("this call")
        return self.count - 1

    def report_exhausted(self, user: str) -> None:
        self._core.report(
            "sync",
            f"{user} needs a {self.name} flag, and all {self.count} ids are taken; a board hangs. "
            "A freed buffer keeps one until it is allocated again, an enqueued one until deque.",
            f"give the queues of one direction at most {self.count} buffers in all, or call "
            "free_all_event on those that are done with.",
        )

    def report_shared(self, number: int) -> None:
        self._core.report(
            "sync",
            f"flag {self.name} {number} is set both by hand and by a queue, with no wait between, "
            "which can hang a board.",
            "take the id from alloc_event_id, or from fetch_event_id just before it is set.",
        )


class _Flag:
    """One id of one kind, as a kernel uses it by hand."""

    def __init__(self, core: Recorder, ids: FlagIds, number: int) -> None:
        if not 0 <= number < ids.count:
            raise Error(f"flag {ids.name} has no id {number}. Use an id from 0 to {ids.count - 1}.")
        self.ids, self.bit = ids, 1 << number
        self.name = f"flag {ids.name} {number}"
        self.reason = "buffer" if ids.name in _BACKWARD else "data"
        names = ids.name.split("_")
        self.exists = ids.name not in _ONE_SIDED or set(names) <= set(core.kind.pipe_names)
        if self.exists:
            self.setter, self.waiter = map(core.kind.pipe_named, names)
        self.raised: deque[tuple[Signal, Site]] = deque()
        self.early_waits: deque[Signal] = deque()


class Flags:
    """Sets and waits pair up in program order."""

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._ids: dict[HardEvent, FlagIds] = {}
        self._flags: dict[tuple[HardEvent, int], _Flag] = {}

    def ids(self, event: HardEvent) -> FlagIds:
        if event not in self._ids:
            if not isinstance(event, int) or event not in _EVENTS:
                raise Error(
                    f"a flag's event is a HardEvent, such as HardEvent.MTE2_V, not {event!r}."
                )
            self._ids[event] = FlagIds(self._core, HardEvent(event))
        return self._ids[event]

    def _first_use(self, event: HardEvent, number: int) -> _Flag:
        flag = self._flags[event, number] = _Flag(self._core, self.ids(event), number)
        return flag

    def set(self, event: HardEvent, number: int) -> None:
        core, flag = self._core, self._flags.get((event, number)) or self._first_use(event, number)
        if not flag.exists:
            return
        core.count_call()
        if flag.setter == flag.waiter:  # the library makes a barrier of it, and nothing of its wait
            core.ordering.barrier(flag.setter)
            return
        ids, raised = flag.ids, flag.raised
        if ids.taken and flag.bit & ids.taken & ~ids.reserved:
            ids.report_shared(number)
        if flag.early_waits:
            signal = flag.early_waits.popleft()
        else:
            signal, site = Signal(flag.name, flag.reason), core.site or calling_site(2)
            if raised:
                core.report(
                    "sync",
                    f"{signal.name} is set twice with no wait between, which can hang a board.",
                    "wait for it before setting it again, or use another id.",
                    sites=distinct_sites(raised[-1][1], site),
                )
            raised.append((signal, site))
            ids.raised |= flag.bit
        core.ordering.signal(flag.setter, signal)

    def wait(self, event: HardEvent, number: int) -> None:
        core, flag = self._core, self._flags.get((event, number)) or self._first_use(event, number)
        if not flag.exists or flag.setter == flag.waiter:
            return
        core.count_call()
        if raised := flag.raised:
            signal = raised.popleft()[0]
            if not raised:
                flag.ids.raised &= ~flag.bit
        else:
            signal = Signal(flag.name, flag.reason)
            flag.early_waits.append(signal)
        hold(core, flag.waiter, signal)

    def set_and_wait(self, event: HardEvent) -> None:
        """Order two pipes as a library call does, with the lowest id that is free."""
        number = self.free_id(event)
        self.set(event, number)
        self.wait(event, number)

    def free_id(self, event: HardEvent) -> int:
        return self.ids(event).lowest_free()

    def reserve(self, event: HardEvent) -> int:
        ids = self.ids(event)
        number = ids.lowest_free()
        ids.taken |= 1 << number
        ids.reserved |= 1 << number
        return number

    def release(self, event: HardEvent, number: int) -> None:
        ids = self.ids(event)
        if not 0 <= number < ids.count:
            self._core.report(
                "illegal",
                f"flag {ids.name} has no id {number} to release.",
                "release what alloc_event_id returned.",
            )
        elif (bit := 1 << number) & ids.reserved:
            ids.taken &= ~bit
            ids.reserved &= ~bit

    def release_all(self) -> None:
        for ids in self._ids.values():
            ids.taken = ids.reserved = 0

    def state(self) -> object:
        # Which buffer has which id may take many iterations to come round, and decides no time.
        taken = {event: ids.taken.bit_count() for event, ids in self._ids.items() if ids.taken}
        return taken, {key: len(flag.raised) for key, flag in self._flags.items() if flag.raised}

    def report_leftovers(self) -> None:
        for flag in self._flags.values():
            for signal, site in flag.raised:
                self._core.report(
                    "sync",
                    f"{signal.name} is left set, and would leak into the next kernel.",
                    "wait for it once more before the kernel returns.",
                    sites=(site,),
                )
