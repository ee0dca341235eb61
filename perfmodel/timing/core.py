"""One vector core running one block: scalar issue into in-order MTE2, vector and MTE3 queues.

Only an access to GM depends on other cores, so only that waits for a SimPy event. Everything
else is settled by arithmetic as soon as the instructions that it follows have their end times.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import simpy

from ..hardware.schema import Chip
from ..isa.instructions import MTE2, MTE3, PIPES, SCALAR, VECTOR, Clock, Instruction
from ..isa.operations import CLEAN_CACHE, SYNC_ALL, Flow
from .memory import MemorySystem
from .ports import Ports
from .timeline import ISSUE, OWN_PIPE, BlockTimeline, Transfer
from .vector import VectorUnit

Process = Generator[simpy.Event, Any, None]


@dataclass(frozen=True)
class Machine:
    """What the cores of one simulation share."""

    env: simpy.Environment
    chip: Chip
    memory: MemorySystem
    vector: VectorUnit
    barrier: Callable[[], simpy.Event]


class VectorCore:
    def __init__(self, machine: Machine, timeline: BlockTimeline, first_on_core: bool) -> None:
        chip, start = machine.chip, timeline.start
        self._machine = machine
        self._timeline = timeline
        self._steps = timeline.steps
        self._instructions = timeline.block.instructions
        self._ports = Ports(chip, machine.memory, timeline.core, timeline.block.stands_for)
        self._needs_translation = first_on_core
        self._signal_cycles = chip.scalar.signal_cycles
        self._next = 0
        self._queues: list[deque[tuple[Instruction, float, float]]] = [deque() for _ in PIPES]
        self._free_at = [start] * len(PIPES)
        self._ends = [[-math.inf] for _ in PIPES]
        """For each pipe, element n is when its first n instructions have finished."""
        self._heads: list[tuple[float, int] | None] = [None] * len(PIPES)
        """When the first instruction in each queue can start, and what it waited for last."""
        self._scalar_clock: Clock = (0, 0, 0, 0)
        self._cached_lines: set[object] = set()
        self._at_barrier = False

    def run(self) -> Process:
        env, heads, queues = self._machine.env, self._heads, self._queues
        while True:
            self._issue()
            while queues[VECTOR] and self._compute():
                self._issue()
            pipe, start = SCALAR, math.inf
            for candidate in (MTE2, VECTOR, MTE3):
                if queues[candidate]:
                    head = heads[candidate] or self._settle(candidate)
                    if head and head[0] < start:
                        pipe, start = candidate, head[0]
            if pipe != SCALAR:
                if start > env.now:
                    yield env.timeout(start - env.now)
                if self._needs_translation:
                    yield from self._translate()
                transfer = self._ports.transfer(env.now, queues[pipe][0][0])
                self._retire(pipe, transfer.released, transfer.end, transfer)
            elif self._at_barrier:
                yield from self._meet()
            else:
                break
        self._timeline.end = max(self._free_at[SCALAR], *(ends[-1] for ends in self._ends))

    def _issue(self) -> None:
        """Run the scalar unit until it needs an end time that is not known yet."""
        chip, instructions, ends = self._machine.chip, self._instructions, self._ends
        scalar, depth = chip.scalar, chip.core.queue_depth
        now, position = self._free_at[SCALAR], self._next
        while position < len(instructions) and not self._at_barrier:
            instruction = instructions[position]
            pipe, cause = instruction.pipe, OWN_PIPE
            if instruction.issue_after is not self._scalar_clock:
                awaited = self._after(instruction.issue_after, now, SCALAR)
                if awaited is None:
                    break
                now, cause = awaited
                self._scalar_clock = instruction.issue_after
            cycles = (
                instruction.flag_calls * scalar.flag_cycles
                + instruction.queue_calls * scalar.queue_cycles
            )
            if pipe == SCALAR:
                now = self._run_scalar(instruction, now + cycles, cycles, cause)
            else:
                oldest = instruction.number - depth
                if oldest > 0:  # the queue is full until that one has finished
                    if oldest >= len(ends[pipe]):
                        break
                    now = max(now, ends[pipe][oldest])
                cycles += scalar.issue_cycles
                now += cycles
                self._queues[pipe].append((instruction, now, cycles))
            position += 1
        self._free_at[SCALAR], self._next = now, position

    def _run_scalar(
        self, instruction: Instruction, start: float, cycles: float, cause: int
    ) -> float:
        chip, end = self._machine.chip, start
        if instruction.operation is SYNC_ALL:
            self._at_barrier = True
        elif instruction.operation is CLEAN_CACHE:
            self._cached_lines.clear()
            end += chip.mte.store_latency_ns * chip.cycles_per_ns
        else:
            end += chip.scalar.ub_access_cycles
            region = (instruction.reads or instruction.writes)[0]
            line = region.buffer.memory, region.low // chip.scalar.cache_line_bytes
            if region.buffer.memory.is_global and line not in self._cached_lines:
                self._cached_lines.add(line)
                end += chip.hbm.latency_ns * chip.cycles_per_ns
        self._ends[SCALAR].append(end)
        self._steps.append((instruction, cycles, start, end, cause, None))
        return end

    def _compute(self) -> bool:
        """Run the vector instructions that can start, and return whether there were any."""
        queue, machine, progressed = self._queues[VECTOR], self._machine, False
        while queue and queue[0][0].operation.flow is not Flow.THREADS:
            head = self._settle(VECTOR)
            if head is None:
                break
            end = head[0] + machine.vector.cycles(queue[0][0])
            self._retire(VECTOR, end + machine.chip.vector.gap_cycles, end, None)
            progressed = True
        return progressed

    def _settle(self, pipe: int) -> tuple[float, int] | None:
        """Work out when a queue's first instruction can start, if that is known yet."""
        instruction, issued, _ = self._queues[pipe][0]
        free_at = self._free_at[pipe]
        head = self._after(instruction.after, max(issued, free_at), pipe)
        if head and head[1] == OWN_PIPE and issued > free_at:
            head = issued, ISSUE
        self._heads[pipe] = head
        return head

    def _after(self, clock: Clock, start: float, pipe: int) -> tuple[float, int] | None:
        """Delay `start` until `clock` is reached. Return it with the pipe that came last."""
        cause = OWN_PIPE
        for other, ends in enumerate(self._ends):
            count = clock[other]
            if count >= len(ends):
                return None
            reached = ends[count] if other == pipe else ends[count] + self._signal_cycles
            if reached > start:
                start, cause = reached, other
        return start, cause

    def _retire(self, pipe: int, released: float, end: float, transfer: Transfer | None) -> None:
        instruction, _, cycles = self._queues[pipe].popleft()
        head, ends = self._heads[pipe], self._ends[pipe]
        assert head is not None
        if end < ends[-1]:  # a pipe finishes in order
            end = ends[-1]
        ends.append(end)
        self._free_at[pipe], self._heads[pipe] = released, None
        self._steps.append((instruction, cycles, head[0], end, head[1], transfer))

    def _translate(self) -> Process:
        env, share = self._machine.env, self._timeline.block.stands_for
        self._needs_translation = False
        yield env.timeout(self._machine.memory.translate(env.now, share) - env.now)

    def _meet(self) -> Process:
        """Wait at `sync_all`, whose step is the last one so far because the pipes have drained."""
        env = self._machine.env
        yield env.timeout(max(self._free_at[SCALAR] - env.now, 0))
        yield self._machine.barrier()
        instruction, cycles, start, _, cause, _ = self._steps[-1]
        self._steps[-1] = instruction, cycles, start, env.now, cause, None
        self._free_at[SCALAR] = self._ends[SCALAR][-1] = env.now
        self._at_barrier = False
