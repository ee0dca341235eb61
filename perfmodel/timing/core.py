"""One core running one block: a program that issues instructions into in-order pipes.

An instruction starts when it has been issued, its pipe is free, and the instructions that its
flags name have ended. All that is known within the core, so the core works ahead of SimPy's
clock by plain arithmetic. Only two things depend on other cores, and so wait for that clock: an
access to the shared memory, which must reach it in order of time, and a signal between cores.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import simpy

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.signals import Signalling
from .cursor import Cursor
from .memory import MemorySystem
from .plans import Plan, Plans
from .signals import Arrival, Signals
from .timeline import PACKED_TRANSFER, UNKNOWN, BlockTimeline, Figures, Timed

Process = Generator[simpy.Event, Any, None]

_Needs = tuple[Timed, float, "_Needs"] | None
"""Whom an instruction waits for, that flag's delay, and the rest. A list would be more objects."""
_Queued = tuple[Timed, Plan, _Needs]

_BATCH = 16
"""Instructions issued at a time. Filling all cores' queues would overflow the host's cache."""


class Readiness(NamedTuple):
    """What earlier kernels have left the cores."""

    code_fetch: float | None = None
    """The cycles to fetch one call's code, or None if the instruction caches hold the kernel."""
    is_warm: bool = False
    """Whether L2 holds what the kernel needs, its stack included."""


@dataclass(frozen=True)
class Machine:
    """What the cores of one launch share."""

    env: simpy.Environment
    chip: Chip
    memory: MemorySystem
    signals: Signals
    readiness: Readiness
    is_watched: bool
    """Whether cores pause between pieces of their streams, so that they can be seen at work."""


class Core:
    def __init__(
        self, machine: Machine, plans: Plans, timeline: BlockTimeline, is_cold: bool
    ) -> None:
        """A core `is_cold` if it has yet to touch GM, and to fetch any code that it lacks."""
        self.timeline = timeline
        self.cursor = Cursor(timeline.block)
        pipes = range(len(timeline.kind.pipes))
        self.issued: list[list[Timed]] = [[] for _ in pipes]
        self.latest: Timed | None = None
        """The last instruction issued."""
        self._machine = machine
        self._plans = plans
        self._depths = [pipe.queue_depth for pipe in timeline.kind.pipes]
        self._needs_translation = is_cold
        self._code_fetch = machine.readiness.code_fetch if is_cold else None
        self._fetched: set[object] = set()
        self._queues: list[deque[_Queued]] = [deque() for _ in pipes]
        used = {row.first.pipe for part in timeline.block.parts for row in set(part.rows)}
        self._used = {pipe: self._queues[pipe] for pipe in sorted(used)}
        self._retired: list[Timed | None] = [None for _ in pipes]
        self._free_at = [timeline.start for _ in pipes]
        self._due = [UNKNOWN for _ in pipes]
        """For a pipe whose first instruction is an access to memory, when that starts."""
        self._blockers: list[Timed | None] = [None for _ in pipes]
        """For each pipe, the instruction of another that it was last found waiting for."""
        self._obstacle: Timed | None = None
        """The instruction whose end the program needs before it can issue more."""
        self._paused_until = 0.0
        self._awaited: dict[int, Arrival] = {}
        """For a pipe whose first instruction waits for other cores, the signal."""

    def run(self) -> Process:
        env, queues, due, timeline = self._machine.env, self._queues, self._due, self.timeline
        while True:
            # Do all that needs nobody else. Each pipe is then empty, waits for another pipe, or
            # has at its head an instruction that needs the clock. Take the earliest of those.
            self._work_ahead()
            start = min(due)
            if self._awaited or self._paused_until:
                if (yield from self._sleep_for_others(start)):
                    continue
            elif start == UNKNOWN:
                break
            elif start > (now := env.now):
                yield env.timeout(start - now)
            pipe = due.index(start)
            due[pipe] = UNKNOWN
            if self._needs_translation:
                self._needs_translation = False
                yield env.timeout(self._machine.memory.translate(env.now) - env.now)
                start = env.now
            # The memory system is first come, first served, so it can tell the end at once.
            step, plan, _ = queues[pipe][0]
            transfer = plan.access(start, step.address, timeline)
            released, end = transfer[0], transfer[1]
            self._retire(pipe, released, end, transfer)
        ends = (step.end for step in self._retired if step)
        timeline.end = max([self._free_at[PROGRAM], *ends])

    def _work_ahead(self) -> None:
        """Issue and retire what arithmetic can, until every access that can start is due."""
        free_at, retired, due, blockers = self._free_at, self._retired, self._due, self._blockers
        while True:
            is_starved = is_held = may_release = False
            for pipe, queue in self._used.items():
                if (blocker := blockers[pipe]) and blocker.end == UNKNOWN:
                    is_held = True
                    continue
                while due[pipe] == UNKNOWN:
                    if not queue:
                        is_starved = True
                        break
                    step, plan, needs = queue[0]
                    start = step.start
                    if start == UNKNOWN:
                        # It starts after the latest of its issue, its pipe and its flags.
                        start, after, is_flag = free_at[pipe], retired[pipe], False
                        if step.issued > start:
                            start, after = step.issued, None
                        while needs:
                            other, delay, needs = needs
                            if (ready := other.end + delay) > start:
                                start, after, is_flag = ready, other, True
                        if start == UNKNOWN:
                            is_held, blockers[pipe] = True, after
                            break
                        step.start, step.after, step.waited_for_flag = start, after, is_flag
                    if fixed := plan.fixed:
                        end = start + fixed.cycles
                        self._retire(pipe, end + fixed.gap, end, None)
                    elif not plan.signal:
                        due[pipe] = start
                        break
                    elif not self._signal(pipe, step, plan.signal):
                        break
                    may_release = is_held  # a pipe before this one, which needs another look
            # While every pipe has work, whatever the program issues next starts later than that.
            if not ((is_starved and self._issue()) or may_release):
                return

    def _issue(self) -> bool:
        """Run the program a little further, unless it must wait. Return whether it moved."""
        if self._paused_until or (self._obstacle and self._obstacle.end == UNKNOWN):
            return False
        cursor, now = self.cursor, self._free_at[PROGRAM]
        if cursor.next == len(cursor.rows) and not self._read_on(now):
            return False
        issued, plans, queues, depths = self.issued, self._plans, self._queues, self._depths
        rows, addresses, is_watched = cursor.rows, cursor.addresses, self._machine.is_watched
        step = first = self.latest
        for place in range(cursor.next, min(cursor.next + _BATCH, len(rows))):
            row = rows[place]
            plan = plans[row]
            pipe, held_by, ready = plan.pipe, None, now
            for other, back, delay in plan.issue_waits:
                if -back <= len(issued[other]) and issued[other][back].end + delay > ready:
                    held_by, ready = issued[other][back], issued[other][back].end + delay
            has_waited, own, depth = held_by is not None, issued[pipe], depths[pipe]
            if len(own) >= depth and (oldest := own[-depth]).end > ready:  # its queue is full
                held_by, ready, has_waited = oldest, oldest.end, False
            if ready == UNKNOWN:
                self._obstacle = held_by
                break
            cycles = plan.issue_cycles
            if self._code_fetch and pipe != PROGRAM and plan.code not in self._fetched:
                self._fetched.add(plan.code)
                cycles += self._code_fetch
            now = ready + cycles
            step = Timed(row, addresses[place], step, held_by, has_waited, cycles, now)
            needs: _Needs = None
            for other, back, delay in plan.waits:
                try:
                    needs = issued[other][back], delay, needs
                except IndexError:  # the stream has been cut, and that instruction is long over
                    continue
            own.append(step)
            cursor.next = place + 1
            queues[pipe].append((step, plan, needs))
            if pipe == PROGRAM:
                step.start = now
                if plan.signal:
                    self._obstacle = step
                    break
                now = self._run_in_program(step, plan)
            elif is_watched and len(queues[pipe]) == 1 and all(self._used.values()):
                break  # every pipe has work, and a core that is watched must not get far ahead
        self._free_at[PROGRAM], self.latest = now, step
        return step is not first

    def _read_on(self, now: float) -> bool:
        """Fetch the next piece of the stream. Return whether the program may go on with it."""
        if not self.cursor.refill():
            return False
        if self._machine.is_watched and self.latest and now > self._machine.env.now:
            self._paused_until = now
        return not self._paused_until

    def _run_in_program(self, step: Timed, plan: Plan) -> float:
        """Run one of the program's own instructions. These take no share of any bandwidth."""
        if plan.fixed:
            end, transfer = step.start + plan.fixed.cycles, None
        else:
            transfer = plan.access(step.start, step.address, self.timeline)
            end = transfer[1]
        self._retire(PROGRAM, end, end, transfer)
        return end

    def _retire(self, pipe: int, released: float, end: float, transfer: Figures | None) -> None:
        step, last = self._queues[pipe].popleft()[0], self._retired[pipe]
        step.idle_since = idle_since = last.end if last else self.timeline.start
        step.end = end if end > idle_since else idle_since  # a pipe finishes in order
        step.packed_transfer = PACKED_TRANSFER.pack(*transfer) if transfer else None
        self._free_at[pipe], self._retired[pipe] = released, step
        self.timeline.steps.append(step)

    def _signal(self, pipe: int, step: Timed, operation: Signalling) -> bool:
        """Raise a signal between cores, or wait for one. Return whether the pipe can go on."""
        signals, timeline = self._machine.signals, self.timeline
        if pipe not in self._awaited:
            released, last = step.start, self._retired[pipe]
            if operation.raises:
                if last and last.end > step.start:  # it follows earlier copies, but holds nothing
                    step.start, step.after, step.waited_for_flag = last.end, last, False
                signals.raise_at(step.start, operation.channel, timeline, step)
            if not operation.awaits:
                self._retire(pipe, released, step.start, None)
                return True
            self._awaited[pipe] = signals.awaited(operation.channel, timeline)
        arrival = self._awaited[pipe]
        if not arrival.event.processed:
            return False
        del self._awaited[pipe]
        if arrival.time > step.start:
            step.raised_by = arrival.raised_last
        end = max(step.start, arrival.time)
        self._retire(pipe, end, end, None)
        return True

    def _sleep_for_others(self, start: float) -> Generator[simpy.Event, Any, bool]:
        """Sleep until `start`. Return whether a signal or the end of a pause came first."""
        env, signals = self._machine.env, [each.event for each in self._awaited.values()]
        wake_at = min(start, self._paused_until or UNKNOWN)
        if wake_at == UNKNOWN:
            # Cores that a signal wakes together go on in the order in which they began to wait.
            since = min(self._queues[pipe][0][0].start for pipe in self._awaited)
            if since > env.now and len(signals) == 1:
                yield env.timeout(since - env.now)
            yield env.any_of(signals)
            return True
        if wake_at > env.now:
            alarm = env.timeout(wake_at - env.now)
            yield env.any_of([alarm, *signals]) if signals else alarm
            if not alarm.processed:
                return True
        if wake_at == self._paused_until:
            self._paused_until = 0.0
            return True
        return False

    @property
    def is_parked(self) -> bool:
        """Whether it can do nothing more until other cores raise a signal."""
        heads = (queue[0] for queue in self._queues if queue)
        return bool(self._awaited) and all(p.signal or s.start == UNKNOWN for s, p, _ in heads)
