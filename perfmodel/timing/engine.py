"""The whole chip: blocks dispatched onto cores, which meet in memory and at signals."""

from __future__ import annotations

from collections import deque

import simpy

from ..hardware.kinds import CoreKind
from ..hardware.schema import Chip
from ..isa.roster import CUBE
from ..isa.stream import Block, Program
from .cache import Cache
from .core import Core, Machine, Process, Readiness
from .memory import MemorySystem
from .plans import Plans
from .signals import Signals
from .timeline import BlockTimeline, Timeline


class Engine:
    """Times a program. It finds `cache` as it is, and leaves it as the program does."""

    def __init__(
        self,
        program: Program,
        chip: Chip,
        cache: Cache,
        readiness: Readiness,
        *,
        is_watched: bool = False,
    ) -> None:
        """An engine `is_watched` if somebody means to stop its clock now and then, and look."""
        self.program = program
        self.env = simpy.Environment()
        signals = Signals(self.env, chip, program)
        memory = MemorySystem(chip, cache)
        self.machine = Machine(self.env, chip, memory, signals, readiness, is_watched)
        self.dispatchers = [
            Dispatcher(self.machine, chip.kind(kind), program) for kind in program.roster.kinds
        ]

    def finish(self) -> Timeline:
        """Run to the end, and return when every instruction ran."""
        self.env.run()
        blocks = [timeline for each in self.dispatchers for timeline in each.timelines]
        blocks.sort(key=lambda timeline: timeline.block.index)
        limits = {row: plan.limit for each in self.dispatchers for row, plan in each.plans.items()}
        # Writes that bypass L2 must reach HBM; dirty lines may stay in L2.
        cycles = max(self.machine.memory.hbm.free_at, *(timeline.end for timeline in blocks))
        return Timeline(self.program, self.machine.chip, blocks, limits, cycles)


class Dispatcher:
    """Starts a SimPy process for each core of one kind, and hands it its blocks."""

    def __init__(self, machine: Machine, kind: CoreKind, program: Program) -> None:
        self._machine, self.kind = machine, kind
        blocks = [block for block in program.blocks if block.kind == kind.name]
        self._first_index = program.roster.of_kind(kind.name).start
        self.plans = Plans(machine.chip, kind, machine.memory)
        self.timelines: list[BlockTimeline] = []
        self.running: dict[int, Core] = {}
        """By core, for as long as its block lasts on SimPy's clock."""
        self.waiting = deque(blocks[kind.count :] if kind.dispatch == "blocks" else ())
        self.head_start = 0.0
        """How long before SimPy's time 0 the dispatching began."""
        for number, first in enumerate(blocks[: kind.count]):
            if kind.dispatch == "threads":
                machine.env.process(self._run_threads(blocks[number :: kind.count]))
            else:
                machine.env.process(self._run_blocks(first))

    def _run_blocks(self, first: Block) -> Process:
        """Be one core: run a block of the first wave, then whichever is next, while any is."""
        machine = self._machine
        env, launch, clock = machine.env, machine.chip.launch, machine.chip.cycles_per_ns
        block: Block | None = first
        free_at, number = 0.0, first.index - self._first_index
        setup_ns = _setup_ns(first, number, machine)
        while block:
            turn = block.index - self._first_index + 1  # each kind of core is started by itself
            dispatched_ns = launch.fixed_ns + turn * launch.per_block_ns + setup_ns
            start = max(dispatched_ns * clock - self.head_start, free_at)
            core = self._begin(block, number, start, is_cold=block is first)
            yield from core.run()
            # The core has worked ahead. The next block goes to whichever is really free first.
            yield env.timeout(max(core.timeline.end - env.now, 0))
            del self.running[number]
            free_at = core.timeline.end + launch.next_block_ns * clock
            block = self.waiting.popleft() if self.waiting else None

    def _run_threads(self, blocks: list[Block]) -> Process:
        """Be one core of a thread pool, whose share of the threads is fixed beforehand."""
        chip, number = self._machine.chip, blocks[0].index
        wake_ns = chip.aicpu.dispatch_ns if number else 0  # core 0 runs the caller's own thread
        free_at = (chip.aicpu.launch_ns + wake_ns) * chip.cycles_per_ns
        for block in blocks:
            core = self._begin(block, number, free_at, is_cold=False)
            yield from core.run()
            free_at = core.timeline.end
        del self.running[number]

    def _begin(self, block: Block, number: int, start: float, *, is_cold: bool) -> Core:
        timeline = BlockTimeline(block, self.kind, number, start)
        self.timelines.append(timeline)
        self.running[number] = Core(self._machine, self.plans, timeline, is_cold)
        return self.running[number]


def _setup_ns(block: Block, number: int, machine: Machine) -> float:
    """Return how long core `number` takes from its dispatch to its first instruction."""
    launch, cube, readiness = machine.chip.launch, machine.chip.cube, machine.readiness
    fixed_ns = launch.arguments_ns if block.parts else 0.0
    turn_ns = 0.0 if readiness.code_fetch is None else launch.code_turn_ns
    if block.kind == CUBE:
        fixed_ns += cube.start_ns if cube and block.parts else 0  # which covers its TPipe
    elif block.has_pipe:
        fixed_ns += launch.pipe_setup_ns
        # Cores that one queue has put out of step pass a quicker one without waiting again.
        turn_ns = max(turn_ns, 0.0 if readiness.is_warm else launch.pipe_turn_ns)
    return fixed_ns + number * turn_ns
