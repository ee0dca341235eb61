"""Flags, mutexes and barriers."""

from __future__ import annotations

from collections import deque

from ..errors import Error
from ..findings import distinct_sites
from ..isa.instructions import SCALAR, Instruction, Signal
from ..isa.operations import CLEAN_CACHE, SYNC_ALL
from ..isa.regions import Region
from ..record.blocks import suspend
from ..record.recorder import Core, current
from ..record.scalars import as_index
from ..record.sites import calling_site
from .enums import EVENT_PIPES, PIPE_NUMBERS, CacheLine, DcciDst, HardEvent, PipeID
from .tensors import GlobalTensor, LocalTensor

_FLAG_IDS = range(8)
_MUTEX_IDS = range(28)

# A flag that points against the flow of data tells its waiter that a buffer is free.
_BACKWARD = (HardEvent.V_MTE2, HardEvent.MTE3_V, HardEvent.MTE3_MTE2)
_FLAG_LABELS = {
    (event, number): (f"flag {event.name} {number}", "buffer" if event in _BACKWARD else "data")
    for event in HardEvent
    for number in _FLAG_IDS
}


def _flag(core: Core, event: HardEvent, event_id: int) -> tuple[HardEvent, int]:
    key = event, as_index(event_id)
    if key not in _FLAG_LABELS:
        if isinstance(event, HardEvent):
            raise Error(f"flag {event.name} has no id {event_id}. Use an id from 0 to 7.")
        raise Error(f"a flag's event is a HardEvent, such as HardEvent.MTE2_V, not {event!r}.")
    core.count_call()
    return key


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Raise a flag once everything so far on its source pipe has finished."""
    core = current()
    key = _flag(core, event, event_id)
    early_waits = core.early_waits.get(key)
    if early_waits:
        signal = early_waits.popleft()
    else:
        signal, site = Signal(*_FLAG_LABELS[key]), calling_site(2)
        pending = core.flags.setdefault(key, deque())
        if pending:
            core.report(
                "sync",
                f"{signal.name} is set twice with no wait between, which can hang a board.",
                "wait for it before setting it again, or use another id.",
                sites=distinct_sites(pending[-1][1], site),
            )
        pending.append((signal, site))
    core.ordering.signal(EVENT_PIPES[event][0], signal)


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Hold the destination pipe until the flag is raised, then clear it."""
    core = current()
    key = _flag(core, event, event_id)
    pending = core.flags.get(key)
    if pending:
        signal = pending.popleft()[0]
    else:
        signal = Signal(*_FLAG_LABELS[key])
        core.early_waits.setdefault(key, deque()).append(signal)
    _wait(core, EVENT_PIPES[event][1], signal)


def _wait(core: Core, pipe: int, signal: Signal) -> None:
    if pipe == SCALAR:
        core.wait_in_program(signal)
    else:
        core.ordering.wait(pipe, signal)


def _pipe_number(pipe: PipeID) -> int:
    if pipe not in PIPE_NUMBERS:
        raise Error(f"expected PipeID.PIPE_S, PIPE_MTE2, PIPE_V or PIPE_MTE3, not {pipe!r}.")
    return PIPE_NUMBERS[pipe]


def pipe_barrier(pipe: PipeID) -> None:
    """Let one pipe finish its work before it starts more, or with ``PIPE_ALL`` every pipe."""
    core = current()
    core.count_call()
    if pipe == PipeID.PIPE_ALL:
        core.drain("barrier PIPE_ALL")
    else:
        core.ordering.barrier(_pipe_number(pipe))


def sync_all(
    gm_workspace: GlobalTensor | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
) -> None:
    """Drain this core's pipes, then wait until every launched core has done the same."""
    core = current()
    expected, launched = as_index(used_cores), core.session.block_count
    if expected > launched:
        core.fail(
            "deadlock",
            f"sync_all expects {expected} cores, but cores {launched}-{expected - 1} never arrive: "
            f"only {launched} were launched.",
            "pass asc.get_block_num() as used_cores.",
        )
    if 0 < expected < launched:
        raise Error("sync_all over only some of the launched cores is unsupported. Use them all.")
    core.drain("sync_all")
    core.issue(Instruction(SCALAR, SYNC_ALL, (), (), ()))
    core.waiting_at = calling_site()
    suspend()


def data_cache_clean_and_invalid(
    entire_type: CacheLine,
    dst: GlobalTensor | DcciDst | None = None,
    dcci_dst: DcciDst | GlobalTensor | None = None,
) -> None:
    """Write the scalar cache back to GM: the line at `dst`, or all of it."""
    tensor = dst if isinstance(dst, GlobalTensor) else dcci_dst
    lines: tuple[Region, ...] = ()
    if entire_type == CacheLine.SINGLE_CACHE_LINE and isinstance(tensor, GlobalTensor):
        lines = (tensor._element(0),)
    current().issue(Instruction(SCALAR, CLEAN_CACHE, (), (), lines))


class Mutex:
    """The 950's buffer locks. Pipes obtain a lock in program order."""

    @staticmethod
    def lock(pipe: PipeID, mutex_id: int) -> None:
        """Hold `pipe` until the lock's previous holder has unlocked it."""
        core, number = current(), as_index(mutex_id)
        if not core.chip.features.mutexes:
            raise Error(f"{core.chip.name} has no mutexes. Use flags or a TQue.")
        if number not in _MUTEX_IDS:
            raise Error(f"mutex ids run from 0 to {_MUTEX_IDS[-1]}, not {number}. Share one id.")
        core.count_call()
        previous = core.mutexes.get(number)
        reason = "buffer" if pipe == PipeID.PIPE_MTE2 else "data"
        if previous:
            previous.reason = reason
            _wait(core, _pipe_number(pipe), previous)
        core.mutexes[number] = signal = Signal(f"mutex {number}", reason)
        core.locks.setdefault((pipe, number), deque()).append(signal)

    @staticmethod
    def unlock(pipe: PipeID, mutex_id: int) -> None:
        """Release the lock once everything so far on `pipe` has finished."""
        core, number = current(), as_index(mutex_id)
        core.count_call()
        held = core.locks.get((pipe, number))
        if not held:
            core.fail(
                "sync",
                f"{pipe.name} unlocks mutex {number}, which it does not hold.",
                "lock it on the same pipe first.",
            )
        core.ordering.signal(_pipe_number(pipe), held.popleft())
