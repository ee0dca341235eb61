"""One core's share in the flags and barriers between cores."""

from __future__ import annotations

import functools
from collections import defaultdict, deque

from ...findings import Site, distinct_sites
from ...hardware.kinds import PROGRAM
from ...isa.roster import CUBE, VECTOR
from ...isa.signals import Channel, signalling
from ...record.recorder import Recorder
from .turns import Turns

IDS = 16
ACROSS, ONE_TO_ONE = 2, 4
"""The modes between a cube core and its vector cores: all of them, and one."""
_SYNC_ALL_ID = 14
_IDS_ACROSS_KINDS = range(11, 14)
"""Those that `sync_all` takes where it spans both kinds of core."""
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


class CrossCoreFlags:
    """Each id is a counter, which rises once every core of a group has set it.

    In modes 0 and 1 it rises on that group, and otherwise on the block's other kind of core.
    """

    def __init__(self, core: Recorder) -> None:
        self._core = core
        self._unanswered: dict[int, deque[tuple[int, Site]]] = defaultdict(deque)
        """For each id, the mode and the line of this core's sets that it has not waited for."""
        self._early_waits: dict[int, int] = defaultdict(int)
        self._used: dict[int, Site] = {}
        """Where the kernel first used each id, in a mode whose counters the library shares."""
        self._reserved: dict[int, str] = {}
        self._turns = Turns(core)

    def reserve(self, numbers: range, user: str) -> None:
        """Note that the library uses these ids too. Any set or wait may then meet the wrong one."""
        self._reserved |= dict.fromkeys(numbers, user)

    def _note_use(self, number: int, mode: int) -> None:
        if mode != ONE_TO_ONE and number not in self._used:
            self._used[number] = self._core.where()

    def set(self, number: int, mode: int, pipe: int) -> None:
        core, unanswered = self._core, self._unanswered[number]
        self._note_use(number, mode)
        if mode != ONE_TO_ONE:  # which has counters of its own
            self._require_idle(number, mode, f"set in mode {mode}")
        if mode in (ACROSS, ONE_TO_ONE):
            self._signal("cross_core_set", number, mode, pipe, raises=True)
            return
        if self._early_waits[number]:
            self._early_waits[number] -= 1
        else:
            unanswered.append((mode, core.where()))
        most = core.chip.limits["cross_core_sets_ahead"].most
        if len(unanswered) > most:
            core.report(
                "sync",
                f"cross-core flag {number} is set more than {most} times ahead of its "
                "waits, which overflows its counter.",
                "wait for it sooner, on every core that sets it.",
            )
        self._signal("cross_core_set", number, mode, pipe, raises=True)

    def wait(self, number: int, mode: int, pipe: int) -> None:
        core, unanswered = self._core, self._unanswered[number]
        self._note_use(number, mode)
        held = pipe if core.chip.features.pipe_waits else PROGRAM
        if mode != ONE_TO_ONE:  # modes 0 to 2 share the counter, whichever the wait names
            if unanswered:
                mode, _ = unanswered.popleft()
            elif held == PROGRAM and core.session.roster.is_mixed:
                mode = ACROSS  # the program cannot go on to set it itself
            elif mode != ACROSS:
                self._early_waits[number] += 1
        self._signal("cross_core_wait", number, mode, held, raises=False)

    def sync_all(self, in_hardware: bool, with_other_kind: bool = False) -> None:
        core = self._core
        if with_other_kind:
            self.reserve(_IDS_ACROSS_KINDS, "sync_all across both kinds of core")
        elif in_hardware:
            self._require_idle(_SYNC_ALL_ID, None, "used by sync_all")
        core.drain("sync_all")
        if with_other_kind or not core.session.roster.is_mixed:
            core.signal_cores(PROGRAM, _SYNC_ALL)
        else:  # raising and awaiting at once would say that it orders the whole launch
            self._meet(self._among_own(_SYNC_ALL.channel), PROGRAM, PROGRAM)

    def sync_first(self, count: int) -> None:
        """Wait until the first `count` blocks have arrived. Later ones only wait for those."""
        core, channel = self._core, self._among_own(_software_channel(count))
        core.drain("sync_all")
        if core.seat.number < count:
            core.signal_cores(PROGRAM, signalling("sync_all", channel, raises=True, awaits=False))
        core.signal_cores(PROGRAM, signalling("sync_all", channel, raises=False, awaits=True))

    def sync_pipes(self, trigger: int, waiter: int) -> None:
        """The barrier of all cores, from one pipe of each to one pipe of each."""
        self._require_idle(_SYNC_ALL_ID, None, "used by sync_all")
        self._meet(self._among_own(_SYNC_ALL.channel), trigger, waiter)

    def _meet(self, channel: Channel, trigger: int, waiter: int) -> None:
        for pipe, raises in ((trigger, True), (waiter, False)):
            operation = signalling("sync_all", channel, raises=raises, awaits=not raises)
            self._core.signal_cores(pipe, operation)

    def _among_own(self, channel: Channel) -> Channel:
        core = self._core
        return channel._replace(kind=core.seat.kind) if core.session.roster.is_mixed else channel

    def _signal(self, name: str, number: int, mode: int, pipe: int, raises: bool) -> None:
        core, seat = self._core, self._core.seat
        core.session.assumed.add("cross-core flags")
        if mode in (ACROSS, ONE_TO_ONE):
            place = None
            if mode == ONE_TO_ONE:
                place, number = divmod(number, IDS) if seat.kind == CUBE else (seat.place, number)
            channel = _crossing(number, raises == (seat.kind == CUBE), place)
        elif mode and core.session.roster.is_mixed:
            channel = self._among_own(_channel(number, mode))._replace(group_size=seat.ratio)
        else:
            channel = self._among_own(_channel(number, mode))
        self._turns.take(channel, pipe, is_set=raises)
        core.signal_cores(pipe, signalling(name, channel, raises=raises, awaits=not raises))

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
        for number in sorted(self._used.keys() & self._reserved.keys()):
            self._core.report(
                "doubtful",
                f"cross-core flag {number} is also taken by {self._reserved[number]}, so a wait "
                "may be answered by the other's set.",
                "use ids from 8 to 10, which the library leaves free.",
                sites=(self._used[number],),
            )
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


@functools.cache
def _crossing(number: int, from_cube: bool, place: int | None) -> Channel:
    """Return a flag between a cube core and its vector cores, or the one at `place`."""
    if place is None:
        name = f"cross-core flag {number}"
        setter = "the cube core" if from_cube else "every vector core of the block, even if idle,"
        remedy = f"in mode 2, {setter} must set it once for each wait."
    else:
        name = f"cross-core flag {number} of sub-block {place}"
        remedy = (
            f"in mode 4, set it once for each wait; the cube core knows it as "
            f"{number + place * IDS}."
        )
    kind, to = (CUBE, VECTOR) if from_cube else (VECTOR, CUBE)
    act = f"set {name}, which is waited for"
    return Channel(name, 0, "launch.pair_flag_ns", act, remedy, kind=kind, to=to, place=place)


@functools.cache
def _software_channel(count: int) -> Channel:
    return _SYNC_ALL.channel._replace(
        name=f"sync_all of {count} cores",
        group_size=count,
        remedy=f"call sync_all on each of the first {count} cores, the same number of times.",
        is_one_group=True,
    )
