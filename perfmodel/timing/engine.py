"""The whole chip: blocks dispatched onto cores, which meet in memory and at barriers."""

from __future__ import annotations

from collections.abc import Iterator

import simpy

from ..isa.instructions import Block, Program
from ..isa.regions import Buffer
from ..launch.options import Options
from . import aicpu
from .core import Machine, Process, VectorCore
from .memory import MemorySystem
from .timeline import BlockTimeline, Timeline
from .vector import VectorUnit


class _Barrier:
    """Opens for everyone, a fixed time after the last of them arrives."""

    def __init__(self, env: simpy.Environment, parties: int, cycles: float) -> None:
        self._env, self._parties, self._cycles = env, parties, cycles
        self._arrived = 0
        self._opened = env.event()

    def arrive(self) -> simpy.Event:
        opened = self._opened
        self._arrived += 1
        if self._arrived == self._parties:
            self._arrived, self._opened = 0, self._env.event()
            self._env.timeout(self._cycles).callbacks.append(opened.trigger)
        return opened


def run_timing(program: Program, options: Options) -> Timeline:
    """Return when every instruction of a program runs."""
    chip = options.chip
    env, memory = simpy.Environment(), MemorySystem(chip, options.l2 == "busy")
    if options.l2 == "warm":
        memory.cache.warm(_buffers_read(program))
    barrier = _Barrier(env, len(program.blocks), chip.launch.sync_all_ns * chip.cycles_per_ns)
    machine = Machine(env, chip, memory, VectorUnit(chip), barrier.arrive, _code_fetch(options))
    timelines: list[BlockTimeline] = []
    if program.processor == "aicpu":
        for core in range(min(chip.aicpu.count, len(program.blocks))):
            env.process(aicpu.work(machine, program.blocks[core :: chip.aicpu.count], timelines))
    else:
        later = iter(program.blocks[chip.core.count :])
        for block in program.blocks[: chip.core.count]:
            env.process(_work(machine, block, later, timelines))
    env.run()
    timelines.sort(key=lambda timeline: timeline.block.index)
    # Writes that bypass L2 must reach HBM; dirty lines may stay in L2.
    return Timeline(timelines, max(memory.hbm.free_at, *(timeline.end for timeline in timelines)))


def _code_fetch(options: Options) -> float | None:
    chip = options.chip
    if options.first_launch:
        return chip.launch.code_fetch_ns * chip.cycles_per_ns
    # The other kernels of a model push code out of the instruction caches, but not out of L2.
    return chip.l2.latency_ns * chip.cycles_per_ns if options.l2 == "busy" else None


def _work(
    machine: Machine, first: Block, later: Iterator[Block], timelines: list[BlockTimeline]
) -> Process:
    """Be one core: run a block of the first wave, then whichever is next, until none is left."""
    env, launch, clock = machine.env, machine.chip.launch, machine.chip.cycles_per_ns
    block: Block | None = first
    free_at = 0.0
    setup_ns = launch.arguments_ns if first.instructions else 0
    if machine.code_fetch is not None:  # the cores want the same lines, so they get them in turn
        setup_ns += first.index * launch.code_turn_ns
    while block:
        dispatched = (launch.fixed_ns + (block.index + 1) * launch.per_block_ns + setup_ns) * clock
        timeline = BlockTimeline(block, first.index, max(dispatched, free_at))
        timelines.append(timeline)
        yield from VectorCore(machine, timeline, block is first).run()
        yield env.timeout(max(timeline.end - env.now, 0))
        free_at = timeline.end + launch.next_block_ns * clock
        block = next(later, None)


def _buffers_read(program: Program) -> list[Buffer]:
    read = {
        region.buffer
        for block in program.blocks
        for instruction in block.instructions
        for region in instruction.reads
    }
    return [each for each in program.arguments if each in read and each.role in ("", "input")]
