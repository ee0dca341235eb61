"""The AI CPU: threads that stream through the same L2 and HBM as the vector cores."""

from __future__ import annotations

from ..hardware.schema import AiCpu
from ..isa.instructions import Block, Instruction
from .core import Machine, Process
from .memory import NO_PORT
from .timeline import OWN_PIPE, BlockTimeline, Transfer

_VECTOR_BYTES = 16


def work(machine: Machine, blocks: list[Block], timelines: list[BlockTimeline]) -> Process:
    """Be one AI CPU core, running the given threads one after another."""
    env, chip, core = machine.env, machine.chip, blocks[0].index
    wake_ns = chip.aicpu.dispatch_ns if core else 0  # core 0 runs the caller's own thread
    yield env.timeout((chip.aicpu.launch_ns + wake_ns) * chip.cycles_per_ns)
    for block in blocks:
        timeline = BlockTimeline(block, core, env.now)
        timelines.append(timeline)
        for instruction in block.instructions:
            transfer = _run_loop(machine, instruction, core)
            timeline.steps.append((instruction, 0.0, env.now, transfer.end, OWN_PIPE, transfer))
            yield env.timeout(transfer.end - env.now)
        timeline.end = env.now


def _run_loop(machine: Machine, instruction: Instruction, core: int) -> Transfer:
    """A loop is as slow as the slowest of its arithmetic, its core's streaming and memory."""
    chip, memory, start = machine.chip, machine.memory, machine.env.now
    access = instruction.cached, 1.0, 1.0, core
    parts = [memory.load(start, each.compact(), NO_PORT, access) for each in instruction.reads]
    parts += [memory.store(start, each, NO_PORT, access) for each in instruction.writes]
    streaming_ns = sum(part.l2_bytes for part in parts) / chip.aicpu.core_gb_s
    busy = max(streaming_ns, _computing_ns(instruction, chip.aicpu)) * chip.cycles_per_ns
    end = max([start + busy, *(part.end for part in parts)])
    return Transfer.total(end, end, parts)


def _computing_ns(instruction: Instruction, figures: AiCpu) -> float:
    regions = instruction.writes + instruction.reads
    cycles = instruction.writes[0].nbytes / _VECTOR_BYTES * figures.vector_cycles
    if instruction.indexed_axes:
        if any(region.address % _VECTOR_BYTES for region in regions):
            cycles *= figures.unaligned_factor
        cycles += instruction.count * instruction.indexed_axes * figures.index_cycles
    return cycles * 1000 / figures.clock_mhz
