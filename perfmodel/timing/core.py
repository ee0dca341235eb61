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
from typing import Any

import simpy

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.signals import Signalling
from .cursor import Cursor
from .memory import MemorySystem
from .plans import Plan, Plans
from .signals import Arrival, Signals
from .timeline import UNKNOWN, BlockTimeline, Timed, Transfer

Process = Generator[simpy.Event, Any, None]

_Queued = tuple[Timed, Plan, list[tuple[Timed, float]]]
"""An issued instruction, its plan, and whom it waits for, with each flag's delay."""


@dataclass(frozen=True)
class Machine:
    """What the cores of one launch share."""

    env: simpy.Environment
    chip: Chip
    memory: MemorySystem
    signals: Signals
    code_fetch: float | None
    """The cycles to fetch one call's code, or None if the instruction caches hold the kernel."""
    stays_near_clock: bool
    """Whether cores pause between pieces of their streams, so that they can be seen at work."""


class Core:
    def __init__(
        self, machine: Machine, plans: Plans, timeline: BlockTimeline, is_cold: bool
    ) -> None:
        """A core `is_cold` if it has yet to touch GM, and to fetch any code that it lacks."""
        self.timeline = timeline
        self.cursor = Cursor(timeline.block, 128 if machine.stays_near_clock else 1024)
        pipes = range(len(timeline.kind.pipes))
        self.issued: list[list[Timed]] = [[] for _ in pipes]
        self.latest: Timed | None = None
        """The last instruction issued."""
        self._machine = machine
        self._plans = plans
        self._depth = machine.chip.core.queue_depth
        self._needs_translation = is_cold
        self._code_fetch = machine.code_fetch if is_cold else None
        self._fetched: set[object] = set()
        self._queues: list[deque[_Queued]] = [deque() for _ in pipes]
        used = {row.first.pipe for part in timeline.block.parts for row in set(part.rows)}
        self._used = [(pipe, self._queues[pipe]) for pipe in sorted(used)]
        self._retired: list[Timed | None] = [None for _ in pipes]
        self._free_at = [timeline.start for _ in pipes]
        self._obstacle: Timed | None = None
        """The instruction whose end the program needs before it can issue more."""
        self._paused_until = 0.0
        self._awaited: dict[int, Arrival] = {}
        """For a pipe whose first instruction waits for other cores, the signal."""

    def run(self) -> Process:
        env, queues, timeline = self._machine.env, self._queues, self.timeline
        while True:
            # Do all that needs nobody else. Each pipe is then empty, waits for another pipe, or
            # has at its head an instruction that needs the clock. Take the earliest of those.
            pipe, start = self._work_ahead()
            if self._awaited or self._paused_until:
                if (yield from self._sleep_for_others(start)):
                    continue
            elif start == UNKNOWN:
                break
            elif start > (now := env.now):
                yield env.timeout(start - now)
            if self._needs_translation:
                self._needs_translation = False
                yield env.timeout(self._machine.memory.translate(env.now) - env.now)
                start = env.now
            # The memory system is first come, first served, so it can tell the end at once.
            step, plan, _ = queues[pipe][0]
            transfer = plan.access(start, step.address, timeline)
            self._retire(pipe, transfer.released, transfer.end, transfer)
        ends = (step.end for step in self._retired if step)
        timeline.end = max([self._free_at[PROGRAM], *ends])

    def _work_ahead(self) -> tuple[int, float]:
        """Issue and retire what arithmetic can. Return the pipe and start of the next access."""
        while True:
            has_moved, is_starved, earliest, earliest_start = False, False, PROGRAM, UNKNOWN
            for pipe, queue in self._used:
                while queue:
                    step, plan, needs = queue[0]
                    start = step.start
                    if start == UNKNOWN:
                        start = self._find_start(pipe, step, needs)
                        if start == UNKNOWN:
                            break
                    if fixed := plan.fixed:
                        end = start + fixed.cycles
                        self._retire(pipe, end + fixed.gap, end, None)
                    elif not plan.signal:
                        if start < earliest_start:
                            earliest, earliest_start = pipe, start
                        break
                    elif not self._signal(pipe, step, plan.signal):
                        break
                    has_moved = True
                else:
                    is_starved = True
            # While every pipe has work, whatever the program issues next starts later than that.
            if is_starved and self._issue():
                continue
            if not has_moved:
                return earliest, earliest_start

    def _issue(self) -> bool:
        """Run the program until every pipe has work or it must wait. Return whether it moved."""
        if self._paused_until or (self._obstacle and self._obstacle.end == UNKNOWN):
            return False
        issued, ahead, first = self.issued, self.cursor.ahead, self.latest
        now, depth = self._free_at[PROGRAM], self._depth
        while ahead or self._read_on(now):
            row, address = ahead[0]
            plan = self._plans[row]
            pipe, held_by, ready = plan.pipe, None, now
            for other, back, delay in plan.issue_waits:
                awaited = _counted_back(issued[other], back)
                if awaited.end + delay > ready:
                    held_by, ready = awaited, awaited.end + delay
            has_waited, own = held_by is not None, issued[pipe]
            if len(own) >= depth and own[-depth].end > ready:  # its queue is full
                held_by, ready, has_waited = own[-depth], own[-depth].end, False
            if ready == UNKNOWN:
                self._obstacle = held_by
                break
            cycles = plan.issue_cycles
            if self._code_fetch and pipe != PROGRAM and plan.code not in self._fetched:
                self._fetched.add(plan.code)
                cycles += self._code_fetch
            now = ready + cycles
            step = self.latest = Timed(row, address, self.latest, held_by, has_waited, cycles, now)
            needs = []
            for other, back, delay in plan.waits:
                needs.append((_counted_back(issued[other], back), delay))
            own.append(step)
            ahead.popleft()
            queue = self._queues[pipe]
            queue.append((step, plan, needs))
            if pipe == PROGRAM:
                step.start = now
                if plan.signal:
                    self._obstacle = step
                    break
                now = self._run_in_program(step, plan)
            elif len(queue) == 1:
                for _, other_queue in self._used:
                    if not other_queue:
                        break
                else:
                    break
        self._free_at[PROGRAM] = now
        return self.latest is not first

    def _read_on(self, now: float) -> bool:
        """Fetch the next piece of the stream. Return whether the program may go on with it."""
        if not self.cursor.refill():
            return False
        if self._machine.stays_near_clock and self.latest and now > self._machine.env.now:
            self._paused_until = now
        return not self._paused_until

    def _run_in_program(self, step: Timed, plan: Plan) -> float:
        """Run one of the program's own instructions. These take no share of any bandwidth."""
        if plan.fixed:
            end, transfer = step.start + plan.fixed.cycles, None
        else:
            transfer = plan.access(step.start, step.address, self.timeline)
            end = transfer.end
        self._retire(PROGRAM, end, end, transfer)
        return end

    def _find_start(self, pipe: int, step: Timed, needs: list[tuple[Timed, float]]) -> float:
        """Work out when the head of a queue starts, which is unknown if any of its needs is."""
        start, after, is_flag = self._free_at[pipe], self._retired[pipe], False
        if step.issued > start:
            start, after = step.issued, None
        for other, delay in needs:
            if other.end + delay > start:
                start, after, is_flag = other.end + delay, other, True
        step.start, step.after, step.waited_for_flag = start, after, is_flag
        return start

    def _retire(self, pipe: int, released: float, end: float, transfer: Transfer | None) -> None:
        step, last = self._queues[pipe].popleft()[0], self._retired[pipe]
        step.idle_since = idle_since = last.end if last else self.timeline.start
        step.end = end if end > idle_since else idle_since  # a pipe finishes in order
        step.transfer = transfer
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
        heads = (queue[0] for _, queue in self._used if queue)
        return bool(self._awaited) and all(p.signal or s.start == UNKNOWN for s, p, _ in heads)


def _counted_back(steps: list[Timed], back: int) -> Timed:
    try:
        return steps[back]
    except IndexError:  # the stream has been thinned, and that instruction is long over
        return steps[0]
