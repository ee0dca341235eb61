"""The whole chip: blocks dispatched onto cores, which meet in memory and at signals."""

from __future__ import annotations

from collections.abc import Iterator

import simpy

from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.stream import Block, Program
from .cache import Cache
from .core import Core, Machine, Process
from .memory import MemorySystem
from .plans import Plans
from .signals import Signals
from .timeline import BlockTimeline, Timeline


def run_timing(program: Program, chip: Chip, cache: Cache, code_fetch: float | None) -> Timeline:
    """Return when every instruction of a program runs. It finds `cache` as it is, and changes it.

    `code_fetch` is the cycles to fetch one call's code, or None if the cores have it already.
    """
    env, memory = simpy.Environment(), MemorySystem(chip, cache)
    signals = Signals(env, chip, [block.index for block in program.blocks])
    machine = Machine(env, chip, memory, signals, code_fetch)
    timelines: list[BlockTimeline] = []
    limits = {}
    dispatchers = [
        _Dispatcher(machine, chip.kind(kind), [x for x in program.blocks if x.kind == kind])
        for kind in dict.fromkeys(block.kind for block in program.blocks)
    ]
    env.run()
    for dispatcher in dispatchers:
        timelines += dispatcher.timelines
        limits.update({row: plan.limit for row, plan in dispatcher.plans.items()})
    timelines.sort(key=lambda timeline: timeline.block.index)
    # Writes that bypass L2 must reach HBM; dirty lines may stay in L2.
    cycles = max(memory.hbm.free_at, *(timeline.end for timeline in timelines))
    return Timeline(program, chip, timelines, limits, cycles)


class _Dispatcher:
    """Starts a SimPy process for each core of one kind, and hands it its blocks."""

    def __init__(self, machine: Machine, kind: CoreKind, blocks: list[Block]) -> None:
        self._machine, self._kind = machine, kind
        self.plans = Plans(machine.chip, kind, machine.memory)
        self.timelines: list[BlockTimeline] = []
        later = iter(blocks[kind.count :])
        for number, first in enumerate(blocks[: kind.count]):
            if kind.dispatch == "threads":
                machine.env.process(self._run_threads(blocks[number :: kind.count]))
            else:
                machine.env.process(self._run_blocks(first, later))

    def _run_blocks(self, first: Block, later: Iterator[Block]) -> Process:
        """Be one core: run a block of the first wave, then whichever is next, while any is."""
        machine = self._machine
        env, launch, clock = machine.env, machine.chip.launch, machine.chip.cycles_per_ns
        block: Block | None = first
        free_at = 0.0
        setup_ns = launch.arguments_ns if first.rows else 0
        if (
            machine.code_fetch is not None
        ):  # the cores want the same lines, so they get them in turn
            setup_ns += first.index * launch.code_turn_ns
        while block:
            dispatched_ns = launch.fixed_ns + (block.index + 1) * launch.per_block_ns + setup_ns
            timeline = self._begin(block, first.index, max(dispatched_ns * clock, free_at))
            yield from Core(machine, self.plans, timeline, is_cold=block is first).run()
            # The core has worked ahead. The next block goes to whichever is really free first.
            yield env.timeout(max(timeline.end - env.now, 0))
            free_at = timeline.end + launch.next_block_ns * clock
            block = next(later, None)

    def _run_threads(self, blocks: list[Block]) -> Process:
        """Be one core of a thread pool, whose share of the threads is fixed beforehand."""
        chip, core = self._machine.chip, blocks[0].index
        wake_ns = chip.aicpu.dispatch_ns if core else 0  # core 0 runs the caller's own thread
        free_at = (chip.aicpu.launch_ns + wake_ns) * chip.cycles_per_ns
        for block in blocks:
            timeline = self._begin(block, core, free_at)
            yield from Core(self._machine, self.plans, timeline, is_cold=False).run()
            free_at = timeline.end

    def _begin(self, block: Block, core: int, start: float) -> BlockTimeline:
        self.timelines.append(BlockTimeline(block, self._kind, core, start))
        return self.timelines[-1]
