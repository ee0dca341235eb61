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
from ..isa.fused import FusedFunction
from ..isa.instructions import MTE2, MTE3, PIPES, SCALAR, VECTOR, Clock, Instruction
from ..isa.operations import CLEAN_CACHE, SYNC_ALL, Flow
from .copies import Ports
from .memory import MemorySystem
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
    code_fetch: float | None
    """The cycles to fetch one call's code, or None if the instruction caches hold the kernel."""


class VectorCore:
    def __init__(self, machine: Machine, timeline: BlockTimeline, first_on_core: bool) -> None:
        chip, start = machine.chip, timeline.start
        self._machine = machine
        self._timeline = timeline
        self._steps = timeline.steps
        self._instructions = timeline.block.instructions
        self._ports = Ports(chip, machine.memory, timeline.core, timeline.block.stands_for)
        self._needs_translation = first_on_core
        self._signal_cycles = [
            [0 if source == pipe else chip.scalar.signal_cycles for source in PIPES]
            for pipe in PIPES
        ]
        self._code_fetch = machine.code_fetch if first_on_core else None
        self._fetched: set[object] = set()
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
        self._issue_awaits = SCALAR, 0
        """The pipe and the instruction whose end frees a place in a full queue."""

    def run(self) -> Process:
        env, heads, queues = self._machine.env, self._heads, self._queues
        vector, gap = self._machine.vector, self._machine.chip.vector.gap_cycles
        threads = Flow.THREADS
        while True:
            if self._issue_awaits[1] < len(self._ends[self._issue_awaits[0]]):
                self._issue()
            pipe, start = SCALAR, math.inf
            for candidate in (VECTOR, MTE2, MTE3):
                if queues[candidate] and (head := heads[candidate] or self._settle(candidate)):
                    if candidate == VECTOR and queues[VECTOR][0][0].operation.flow is not threads:
                        end = head[0] + vector.cycles(queues[VECTOR][0][0])
                        self._retire(VECTOR, end + gap, end, None)
                        break
                    if head[0] < start:
                        pipe, start = candidate, head[0]
            else:
                if pipe != SCALAR:
                    if start > (now := env.now):
                        yield env.timeout(start - now)
                    if self._needs_translation:
                        yield from self._translate()
                        start = env.now
                    transfer = self._ports.transfer(start, queues[pipe][0][0])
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
        now, position, total = self._free_at[SCALAR], self._next, len(instructions)
        while position < total and not self._at_barrier:
            instruction = instructions[position]
            pipe, cause = instruction.pipe, OWN_PIPE
            if instruction.issue_after is not self._scalar_clock:
                awaited = self._after(instruction.issue_after, SCALAR, now, cause)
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
                        self._issue_awaits = pipe, oldest
                        break
                    if ends[pipe][oldest] > now:
                        now = ends[pipe][oldest]
                cycles += scalar.issue_cycles
                if self._code_fetch and self._misses_code(instruction):
                    cycles += self._code_fetch
                now += cycles
                self._queues[pipe].append((instruction, now, cycles))
            position += 1
        self._free_at[SCALAR], self._next = now, position

    def _misses_code(self, instruction: Instruction) -> bool:
        """Return whether this is the first time that a call's code runs."""
        operation = instruction.operation
        code = (
            instruction.site,
            operation if isinstance(operation, FusedFunction) else operation.name,
        )
        is_new = code not in self._fetched
        self._fetched.add(code)
        return is_new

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
                end += self._machine.memory.scalar_latency(region)
        self._ends[SCALAR].append(end)
        self._steps.append((instruction, cycles, start, end, cause, None))
        return end

    def _settle(self, pipe: int) -> tuple[float, int] | None:
        """Work out when a queue's first instruction can start, if that is known yet."""
        instruction, issued, _ = self._queues[pipe][0]
        free_at = self._free_at[pipe]
        if issued > free_at:
            head = self._after(instruction.after, pipe, issued, ISSUE)
        else:
            head = self._after(instruction.after, pipe, free_at, OWN_PIPE)
        self._heads[pipe] = head
        return head

    def _after(self, clock: Clock, pipe: int, start: float, cause: int) -> tuple[float, int] | None:
        """Delay `start` until `clock` is reached, and name the pipe that came last if one did."""
        _, loads, computes, stores = clock
        _, load_ends, compute_ends, store_ends = self._ends
        if loads >= len(load_ends) or computes >= len(compute_ends) or stores >= len(store_ends):
            return None
        _, from_loads, from_computes, from_stores = self._signal_cycles[pipe]
        if (reached := load_ends[loads] + from_loads) > start:
            start, cause = reached, MTE2
        if (reached := compute_ends[computes] + from_computes) > start:
            start, cause = reached, VECTOR
        if (reached := store_ends[stores] + from_stores) > start:
            start, cause = reached, MTE3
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
