"""The critical path: the chain of instructions, back from the last one, that set the time."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import NamedTuple

from ..findings import Site
from ..hardware.schema import Chip
from ..isa.instructions import PIPES, SCALAR, VECTOR
from ..isa.operations import SYNC_ALL
from ..simulation import Simulation
from ..timing.timeline import ISSUE, OWN_PIPE, BlockTimeline, Step
from .trace import awaited_signal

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

_SAME_MOMENT = 1e-6


class Stretch(NamedTuple):
    limit: str
    cycles: float
    pipe: int | None = None
    site: Site | None = None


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
    volumes = dict.fromkeys((block.core for block in blocks), 0.0)
    for block in blocks:
        for each in block.block.instructions:
            volumes[block.core] += each.weight * sum(region.nbytes for region in each.writes)
    return volumes


class _Walk:
    def __init__(self, timeline: BlockTimeline, chip: Chip) -> None:
        self._timeline, self._chip = timeline, chip
        self._steps: list[list[Step]] = [[] for _ in PIPES]
        for step in timeline.steps:
            self._steps[step[0].pipe].append(step)
        self._positions = {each: number for number, each in enumerate(timeline.block.instructions)}
        self._reuses_buffers = False

    def stretches(self) -> list[Stretch]:
        found = list(self._backwards())
        if not self._reuses_buffers:
            return found
        # With buffers to spare, only the busiest pipe would be on the path.
        by_pipe = dict.fromkeys(PIPES, 0.0)
        for each in found:
            by_pipe[each.pipe or SCALAR] += each.cycles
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
        step = max(self._timeline.steps, key=lambda each: each[3], default=None)
        until = self._timeline.end
        while step:
            instruction, _, start, end, cause, _ = step
            pipe = instruction.pipe
            for limit, cycles in _split(step, min(until, end) - start):
                yield Stretch(limit, cycles * instruction.weight, pipe, instruction.site)
            until = start
            if pipe == SCALAR or cause == ISSUE:
                step, until = yield from self._issuing(step)
            elif cause == OWN_PIPE:
                step = self._step(pipe, instruction.number - 1)
            else:
                signal = awaited_signal(instruction, cause)
                self._reuses_buffers |= bool(signal and signal.reason == "buffer")
                step = self._step(cause, instruction.after[cause])

    def _issuing(self, step: Step) -> Generator[Stretch, None, tuple[Step | None, float]]:
        """Follow the scalar unit back to what last held it up."""
        instructions, now = self._timeline.block.instructions, step[2]
        slack = self._chip.scalar.signal_cycles + _SAME_MOMENT
        for position in range(self._positions[step[0]], -1, -1):
            instruction = instructions[position]
            issued = self._steps[instruction.pipe][instruction.number - 1]
            if instruction.pipe == SCALAR and issued is not step:
                return issued, now
            now -= issued[1]
            yield Stretch("scalar issue", issued[1] * instruction.weight, SCALAR, instruction.site)
            oldest = instruction.number - self._chip.core.queue_depth
            holders = [self._step(pipe, instruction.issue_after[pipe]) for pipe in PIPES[1:]]
            holders.append(self._step(instruction.pipe, oldest))
            latest = max(filter(None, holders), key=lambda each: each[3], default=None)
            if latest and latest[3] >= now - slack:
                return latest, now
        return None, now


def _split(step: Step, cycles: float) -> Iterator[tuple[str, float]]:
    """Divide the first `cycles` of an instruction among their causes."""
    instruction, transfer = step[0], step[5]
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
