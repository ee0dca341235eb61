"""The critical path: the chain of instructions, back from the last one, that set the time."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from ..hardware.schema import Chip
from ..isa.instructions import PIPES, SCALAR, VECTOR, Instruction
from ..isa.operations import SYNC_ALL
from ..launch.job import Simulation
from ..timing.timeline import ISSUE, OWN_PIPE, BlockTimeline, Step, Transfer
from .trace import SAME_MOMENT, awaited_signal

BOUNDS = {
    "HBM": "memory",
    "L2": "memory",
    "the core's copy port": "memory",
    "vector": "compute",
    "AI CPU": "compute",
    "scalar issue": "compute",
    "cost per copy": "latency",
    "waiting for a buffer": "latency",
    "launch": "latency",
    "uneven cores": "latency",
}
"""What can limit a kernel, and the profiler's word for each."""


class Stretch(NamedTuple):
    """A part of the path: what limited it, and the pipe and instruction that spent it."""

    limit: str
    cycles: float
    pipe: int = SCALAR
    instruction: Instruction | None = None


def critical_path(simulation: Simulation) -> list[Stretch]:
    """Return stretches that add up to the run's time."""
    timeline, chip = simulation.timeline, simulation.options.chip
    last = max(timeline.blocks, key=lambda block: block.end)
    on_core = [block for block in timeline.blocks if block.core == last.core]
    stretches = [each for block in on_core for each in _Walk(block, chip).stretches()]
    worked = sum(block.end - block.start for block in on_core)
    launch = Stretch("launch", last.end - worked)
    shares = {block.core: block.block.stands_for for block in timeline.blocks}
    volumes = _volumes(timeline.blocks)
    mean = sum(volumes[core] * share for core, share in shares.items()) / sum(shares.values())
    # Whatever this core does beyond the mean, an even split would have spared it.
    surplus = max(1 - mean / volumes[last.core], 0) if volumes[last.core] else 0
    remaining = timeline.cycles - launch.cycles
    scale = remaining * (1 - surplus) / (sum(each.cycles for each in stretches) or 1)
    scaled = [each._replace(cycles=each.cycles * scale) for each in stretches]
    return [launch, Stretch("uneven cores", remaining * surplus), *scaled]


def _volumes(blocks: list[BlockTimeline]) -> dict[int, float]:
    """Return the bytes that each core writes, as a measure of its share of the work."""
    volumes = dict.fromkeys((block.core for block in blocks), 0.0)
    for block in blocks:
        for each in block.block.instructions:
            volumes[block.core] += each.weight * sum(region.nbytes for region in each.writes)
    return volumes


def _last_to_end(steps: Iterable[Step | None]) -> Step | None:
    return max(filter(None, steps), key=_end_of, default=None)


def _end_of(step: Step) -> float:
    _, _, _, end, _, _ = step
    return end


class _Walk:
    """One block's path, found by following each instruction back to what it waited for last."""

    def __init__(self, timeline: BlockTimeline, chip: Chip) -> None:
        self._timeline, self._chip = timeline, chip
        self._steps: list[list[Step]] = [[] for _ in PIPES]
        for step in timeline.steps:
            instruction, *_ = step
            self._steps[instruction.pipe].append(step)
        self._positions = {each: number for number, each in enumerate(timeline.block.instructions)}
        self._reuses_buffers = False

    def stretches(self) -> list[Stretch]:
        found = list(self._backwards())
        if not self._reuses_buffers:
            return found
        # With buffers to spare, only the busiest pipe would be on the path.
        by_pipe = dict.fromkeys(PIPES, 0.0)
        for each in found:
            by_pipe[each.pipe] += each.cycles
        busiest = max(by_pipe, key=by_pipe.__getitem__)
        return [
            each
            if each.pipe == busiest or each.limit in ("HBM", "L2", "uneven cores")
            else each._replace(limit="waiting for a buffer")
            for each in found
        ]

    def _step(self, pipe: int, number: int) -> Step | None:
        return self._steps[pipe][number - 1] if number > 0 else None

    def _backwards(self) -> Iterator[Stretch]:
        step = _last_to_end(self._timeline.steps)
        until = self._timeline.end
        while step:
            instruction, _, start, end, cause, transfer = step
            pipe = instruction.pipe
            for limit, cycles in _split(instruction, transfer, min(until, end) - start):
                yield Stretch(limit, cycles * instruction.weight, pipe, instruction)
            until = start
            if pipe == SCALAR or cause == ISSUE:
                step, until = yield from self._issuing(instruction, start)
            elif cause == OWN_PIPE:
                step = self._step(pipe, instruction.number - 1)
            else:
                signal = awaited_signal(instruction, cause)
                self._reuses_buffers |= bool(signal and signal.reason == "buffer")
                step = self._step(cause, instruction.after[cause])

    def _issuing(
        self, waiter: Instruction, now: float
    ) -> Generator[Stretch, None, tuple[Step | None, float]]:
        """Follow the scalar unit back from `waiter`; return what last held it up, and when."""
        instructions = self._timeline.block.instructions
        slack = self._chip.scalar.signal_cycles + SAME_MOMENT
        for position in range(self._positions[waiter], -1, -1):
            instruction = instructions[position]
            step = self._steps[instruction.pipe][instruction.number - 1]
            if instruction.pipe == SCALAR and instruction is not waiter:
                return step, now
            _, issue_cycles, *_ = step
            now -= issue_cycles
            yield Stretch("scalar issue", issue_cycles * instruction.weight, SCALAR, instruction)
            awaited = [self._step(pipe, instruction.issue_after[pipe]) for pipe in PIPES[1:]]
            oldest_queued = instruction.number - self._chip.core.queue_depth
            holder = _last_to_end([*awaited, self._step(instruction.pipe, oldest_queued)])
            if holder and _end_of(holder) >= now - slack:
                return holder, now
        return None, now


def _split(
    instruction: Instruction, transfer: Transfer | None, cycles: float
) -> Iterator[tuple[str, float]]:
    """Divide the first `cycles` of an instruction among their causes."""
    if instruction.operation is SYNC_ALL:
        yield "uneven cores", cycles
        return
    if transfer is None:
        yield "vector" if instruction.pipe == VECTOR else "scalar issue", cycles
        return
    parts = {
        "HBM": transfer.hbm_wait,
        "L2": transfer.l2_wait,
        "the core's copy port": transfer.streaming,
    }
    for limit, part in parts.items():
        yield limit, min(part, cycles)
        cycles -= min(part, cycles)
    yield {SCALAR: "AI CPU", VECTOR: "vector"}.get(instruction.pipe, "cost per copy"), cycles
