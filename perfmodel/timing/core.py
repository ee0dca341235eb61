"""One core running one block: a program that issues instructions into in-order pipes.

An instruction starts when it has been issued, its pipe is free, and the instructions that its
flags name have ended. All that is known within the core, so the core works ahead of SimPy's
clock by plain arithmetic. Only two things depend on other cores, and so wait for that clock: an
access to the shared memory, which must reach it in order of time, and a signal between cores.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import simpy

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.signals import Signalling
from .memory import MemorySystem
from .plans import Plan, Plans
from .signals import Arrival, Signals
from .timeline import BlockTimeline, Timed, Transfer
from .unit import Fixed

Process = Generator[simpy.Event, Any, None]

_UNKNOWN = math.inf
"""The start or the end of an instruction, until it has been worked out."""

_Queued = tuple[Timed, Plan, int, list[tuple[Timed, float]]]
"""An issued instruction, its plan, its address, and whom it waits for, with each flag's delay."""


@dataclass(frozen=True)
class Machine:
    """What the cores of one launch share."""

    env: simpy.Environment
    chip: Chip
    memory: MemorySystem
    signals: Signals
    code_fetch: float | None
    """The cycles to fetch one call's code, or None if the instruction caches hold the kernel."""


class Core:
    def __init__(
        self, machine: Machine, plans: Plans, timeline: BlockTimeline, is_cold: bool
    ) -> None:
        """A core `is_cold` if it has yet to touch GM, and to fetch any code that it lacks."""
        self._machine = machine
        self._plans = plans
        self._timeline = timeline
        self._needs_translation = is_cold
        self._code_fetch = machine.code_fetch if is_cold else None
        self._fetched: set[object] = set()
        self._depth = machine.chip.core.queue_depth
        self._stream = iter(timeline.block)
        self._upcoming = next(self._stream, None)
        self._latest: Timed | None = None
        self._obstacle: Timed | None = None
        """The instruction whose end the program needs before it can issue more."""
        pipes = range(len(timeline.kind.pipes))
        self._issued: list[list[Timed]] = [[] for _ in pipes]
        self._queues: list[deque[_Queued]] = [deque() for _ in pipes]
        self._retired: list[Timed | None] = [None for _ in pipes]
        self._free_at = [timeline.start for _ in pipes]
        self._awaited: dict[int, Arrival] = {}
        """For a pipe whose first instruction waits for other cores, the signal."""

    def run(self) -> Process:
        env, queues, awaited = self._machine.env, self._queues, self._awaited
        while True:
            # Do all that needs nobody else. Each pipe is then empty, waits for another pipe, or
            # has at its head an instruction that needs the clock. Take the earliest of those.
            pipe, start = self._work_ahead()
            pending = [each.event for each in awaited.values() if not each.event.processed]
            if start == _UNKNOWN and not pending:
                break
            if start == _UNKNOWN:
                yield from self._sleep_until_signalled(pending)
                continue
            if start > env.now:
                alarm = env.timeout(start - env.now)
                yield env.any_of([alarm, *pending]) if pending else alarm
                if not alarm.processed:  # a signal came first, and may start something earlier
                    continue
            _, plan, address, _ = queues[pipe][0]
            if self._needs_translation:
                self._needs_translation = False
                share = self._timeline.block.stands_for
                yield env.timeout(self._machine.memory.translate(env.now, share) - env.now)
                start = env.now
            assert callable(plan.cost)
            transfer = plan.cost(start, address, self._timeline)
            self._retire(pipe, transfer.released, transfer.end, transfer)
        ends = (step.end for step in self._retired if step)
        self._timeline.end = max([self._free_at[PROGRAM], *ends])

    def _sleep_until_signalled(self, pending: list[simpy.Event]) -> Process:
        # Cores that a signal wakes together go on in the order in which they began to wait.
        env = self._machine.env
        since = min(self._queues[pipe][0][0].start for pipe in self._awaited)
        if since > env.now and len(pending) == 1:
            yield env.timeout(since - env.now)
        yield env.any_of(pending)

    def _work_ahead(self) -> tuple[int, float]:
        """Issue and retire what arithmetic can. Return the pipe and start of the next access."""
        moved = True
        while moved:
            if self._upcoming and (self._obstacle is None or self._obstacle.end != _UNKNOWN):
                self._issue()
            moved, earliest, earliest_start = False, PROGRAM, _UNKNOWN
            for pipe, queue in enumerate(self._queues):
                while queue:
                    step, plan, _, needs = queue[0]
                    if step.start == _UNKNOWN and not self._find_start(pipe, step, needs):
                        break
                    cost = plan.cost
                    if type(cost) is Fixed:
                        end = step.start + cost.cycles
                        self._retire(pipe, end + cost.gap, end, None)
                    elif type(cost) is not Signalling:
                        if step.start < earliest_start:
                            earliest, earliest_start = pipe, step.start
                        break
                    elif not self._signal(pipe, step, cost):
                        break
                    moved = True
        return earliest, earliest_start

    def _issue(self) -> None:
        """Run the program until it needs the end of an instruction that is not known yet."""
        issued, now = self._issued, self._free_at[PROGRAM]
        while self._upcoming:
            row, address = self._upcoming
            plan = self._plans[row]
            pipe, held_by, ready = plan.pipe, None, now
            for other, back, delay in plan.issue_waits:
                if (reached := issued[other][back].end + delay) > ready:
                    held_by, ready = issued[other][back], reached
            waited = held_by is not None
            own = issued[pipe]
            if len(own) >= self._depth and own[-self._depth].end > ready:  # its queue is full
                held_by, ready, waited = own[-self._depth], own[-self._depth].end, False
            if ready == _UNKNOWN:
                self._obstacle = held_by
                break
            cycles = plan.issue_cycles
            if self._code_fetch and pipe != PROGRAM and plan.code not in self._fetched:
                self._fetched.add(plan.code)
                cycles += self._code_fetch
            now = ready + cycles
            step = Timed()
            step.row, step.previous, step.raised_by = row, self._latest, None
            step.held_by, step.waited_to_issue = held_by, waited
            step.issue, step.issued = cycles, now
            step.start = step.end = _UNKNOWN
            needs = [(issued[other][back], delay) for other, back, delay in plan.waits]
            own.append(step)
            self._queues[pipe].append((step, plan, address, needs))
            self._latest, self._upcoming = step, next(self._stream, None)
            if pipe == PROGRAM:
                step.start, step.after = now, None
                if type(plan.cost) is Signalling:
                    self._obstacle = step
                    break
                now = self._run_in_program(step, plan, address)
        self._free_at[PROGRAM] = now

    def _run_in_program(self, step: Timed, plan: Plan, address: int) -> float:
        """Run one of the program's own instructions. These take no share of the bandwidth."""
        cost = plan.cost
        if type(cost) is Fixed:
            self._retire(PROGRAM, step.start + cost.cycles, step.start + cost.cycles, None)
        else:
            assert callable(cost)
            transfer = cost(step.start, address, self._timeline)
            self._retire(PROGRAM, transfer.released, transfer.end, transfer)
        return step.end

    def _find_start(self, pipe: int, step: Timed, needs: list[tuple[Timed, float]]) -> bool:
        """Work out when the head of a queue starts. Return whether that is known yet."""
        start, after = self._free_at[pipe], self._retired[pipe]
        if step.issued > start:
            start, after = step.issued, None
        step.waited_for_flag = False
        for other, delay in needs:
            if other.end + delay > start:
                start, after, step.waited_for_flag = other.end + delay, other, True
        step.start, step.after = start, after
        return start != _UNKNOWN

    def _signal(self, pipe: int, step: Timed, operation: Signalling) -> bool:
        """Raise a signal between cores, or wait for one. Return whether the pipe can go on."""
        signals, timeline = self._machine.signals, self._timeline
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

    def _retire(self, pipe: int, released: float, end: float, transfer: Transfer | None) -> None:
        step, last = self._queues[pipe].popleft()[0], self._retired[pipe]
        step.idle_since = idle_since = last.end if last else self._timeline.start
        step.end = end if end > idle_since else idle_since  # a pipe finishes in order
        step.transfer = transfer
        self._free_at[pipe], self._retired[pipe] = released, step
        self._timeline.steps.append(step)
