"""The AI CPU: threads that stream through the same L2 and HBM as the vector cores."""

from __future__ import annotations

from functools import partial

from ..hardware.schema import AiCpu
from ..isa.instructions import Instruction
from ..isa.operations import IndexedLoop
from ..isa.regions import Region
from ..isa.stream import Row
from .memory import NO_PORT
from .timeline import BlockTimeline, Limit, Transfer
from .unit import Shared, Unit

_VECTOR_BYTES = 16


class AiCpuUnit(Unit):
    limit = Limit("AI CPU", "compute")

    def cost(self, row: Row) -> Shared:
        return partial(self._run_loop, row)

    def _run_loop(self, row: Row, start: float, address: int, block: BlockTimeline) -> Transfer:
        """A loop is as slow as the slowest of its arithmetic, its core's streaming and memory."""
        chip, memory, instruction = self.chip, self.memory, row.first
        reads = [row.moved(each, address) for each in instruction.reads]
        writes = [row.moved(each, address) for each in instruction.writes]
        access = NO_PORT, instruction.cached, block.core
        parts = [Transfer(*memory.load(start, each.compact(), 0, *access)) for each in reads]
        parts += [Transfer(*memory.store(start, each, 0, *access)) for each in writes]
        streaming_ns = sum(part.l2_bytes for part in parts) / chip.aicpu.core_gb_s
        computing_ns = _computing_ns(instruction, writes + reads, chip.aicpu)
        busy = max(streaming_ns, computing_ns) * chip.cycles_per_ns
        end = max([start + busy, *(part.end for part in parts)])
        return Transfer.total(end, end, parts)


def _computing_ns(instruction: Instruction, regions: list[Region], figures: AiCpu) -> float:
    cycles = instruction.writes[0].nbytes / _VECTOR_BYTES * figures.vector_cycles
    if isinstance(instruction.operation, IndexedLoop):
        if any(region.address % _VECTOR_BYTES for region in regions):
            cycles *= figures.unaligned_factor
        cycles += instruction.count * instruction.operation.axes * figures.index_cycles
    return cycles * 1000 / figures.clock_mhz
