"""The scalar unit's accesses to single elements, and its cache of GM."""

from __future__ import annotations

from ..isa.operations import CLEAN_CACHE
from ..isa.stream import Row
from .timeline import BlockTimeline, Limit, Transfer
from .unit import Fixed, Shared, Unit


class ScalarUnit(Unit):
    limit = Limit("scalar issue", "compute")

    def cost(self, row: Row) -> Fixed | Shared:
        instruction, figures = row.first, self.chip.scalar
        if instruction.operation is CLEAN_CACHE:
            return self._clean
        [region] = instruction.reads or instruction.writes
        if not region.buffer.memory.is_global:
            return Fixed(figures.ub_access_cycles)

        def access(now: float, address: int, block: BlockTimeline) -> Transfer:
            end = now + figures.ub_access_cycles
            line = region.buffer.memory.allocation, address // figures.cache_line_bytes
            if line not in self.memory.scalar_lines[block]:
                self.memory.scalar_lines[block].add(line)
                end += self.memory.scalar_latency(region, address - row.address)
            return Transfer(end, end)

        return access

    def _clean(self, now: float, _: int, block: BlockTimeline) -> Transfer:
        self.memory.scalar_lines[block].clear()
        end = now + self.chip.mte.store_latency_ns * self.chip.cycles_per_ns
        return Transfer(end, end)
