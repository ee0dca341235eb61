"""The AI CPU: threads that stream through the same L2 and HBM as the vector cores."""

from __future__ import annotations

from ..hardware.schema import AiCpu
from ..isa.instructions import Block, Instruction
from .core import Machine, Process
from .timeline import OWN_PIPE, BlockTimeline, Transfer

_VECTOR_BYTES = 16


def work(machine: Machine, blocks: list[Block], timelines: list[BlockTimeline]) -> Process:
    """Be one AI CPU core, running the given threads one after another."""
    env, chip, core = machine.env, machine.chip, blocks[0].index
    figures = chip.aicpu
    yield env.timeout(
        (figures.launch_ns + (figures.dispatch_ns if core else 0)) * chip.cycles_per_ns
    )
    for block in blocks:
        timeline = BlockTimeline(block, core, env.now)
        timelines.append(timeline)
        for instruction in block.instructions:
            start, access = env.now, (instruction.cached, 1.0, 1.0, core)
            parts = [
                machine.memory.load(start, each.compact(), (0.0, 0.0), access)
                for each in instruction.reads
            ]
            parts += [
                machine.memory.store(start, each, (0.0, 0.0), access) for each in instruction.writes
            ]
            streaming_ns = sum(part.l2_bytes for part in parts) / figures.core_gb_s
            busy = max(streaming_ns, _computing_ns(instruction, figures)) * chip.cycles_per_ns
            end = max([start + busy, *(part.end for part in parts)])
            transfer = Transfer.total(end, end, parts)
            timeline.steps.append((instruction, 0.0, start, end, OWN_PIPE, transfer))
            yield env.timeout(end - start)
        timeline.end = env.now


def _computing_ns(instruction: Instruction, figures: AiCpu) -> float:
    regions = instruction.writes + instruction.reads
    cycles = instruction.writes[0].nbytes / _VECTOR_BYTES * figures.vector_cycles
    if instruction.indexed_axes:
        if any(region.address % _VECTOR_BYTES for region in regions):
            cycles *= figures.unaligned_factor
        cycles += instruction.count * instruction.indexed_axes * figures.index_cycles
    return cycles * 1000 / figures.clock_mhz
