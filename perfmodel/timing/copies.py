"""One core's way to GM: what a copy costs before the memory system has its say."""

from __future__ import annotations

import math

from ..hardware.schema import Chip, Nddma
from ..isa.instructions import Instruction
from ..isa.operations import NDDMA, Flow
from ..isa.regions import BLOCK_BYTES, Region
from ..isa.stream import Row
from .memory import NO_PORT, MemorySystem, Port
from .timeline import BlockTimeline, Figures, Limit, Transfer
from .unit import Shared, Unit


class CopyUnit(Unit):
    limit = Limit("cost per copy", "latency")

    def __init__(self, chip: Chip, memory: MemorySystem) -> None:
        super().__init__(chip, memory)
        self._in_cycles = 1 / chip.mte.in_bytes_per_cycle
        self._out_cycles = 1 / chip.mte.out_bytes_per_cycle
        self._per_missing_byte = chip.mte.miss_cycles_per_kib / 1024
        self._least, self._per_burst = chip.mte.min_cycles, chip.mte.burst_cycles
        self._sector, self._line = chip.l2.sector_bytes, chip.l2.line_bytes

    def takes(self, instruction: Instruction) -> bool:
        return any(each.buffer.memory.is_global for each in instruction.reads + instruction.writes)

    def cost(self, row: Row) -> Shared:
        instruction, memory = row.first, self.memory
        is_load = instruction.reads[0].buffer.memory.is_global
        region = (instruction.reads if is_load else instruction.writes)[0].compact()
        serve = memory.load if is_load else memory.store
        if instruction.operation.flow is Flow.ATOMIC:
            serve = self._accumulate
        cached, origin, sector = instruction.cached, row.address, self._sector
        ports: dict[int, Port] = {}  # all that an address changes is the alignment

        def start(now: float, address: int, block: BlockTimeline) -> Figures:
            shift = address - origin
            port = ports.get(shift % sector)
            if port is None:
                port = ports[shift % sector] = self._port_of(instruction, region.shifted(shift))
            return serve(now, region, shift, port, cached, block.core)

        return start

    def _accumulate(
        self, now: float, region: Region, shift: int, port: Port, cached: bool, core: int
    ) -> Transfer:
        # L2 does the arithmetic, so it must first hold what is there.
        fetch = Transfer(*self.memory.load(now, region, shift, NO_PORT, cached, core))
        store = Transfer(*self.memory.store(now, region, shift, port, cached, core))
        return store._replace(
            end=max(store.end, fetch.end),
            l2_bytes=store.l2_bytes + fetch.l2_bytes,
            hbm_read_bytes=fetch.hbm_read_bytes,
            hbm_write_bytes=store.hbm_write_bytes + fetch.hbm_write_bytes,
            hbm_busy=store.hbm_busy + fetch.hbm_busy,
        )

    def _port_of(self, instruction: Instruction, region: Region) -> Port:
        if instruction.operation is NDDMA and self.chip.nddma:
            return self._nddma_port(instruction, region, self.chip.nddma)
        is_load = instruction.reads[0].buffer.memory.is_global
        return self._port(instruction, region, self._in_cycles if is_load else self._out_cycles)

    def _port(self, instruction: Instruction, region: Region, per_byte: float) -> Port:
        bursts = instruction.count
        least = max(self._least, bursts * self._per_burst)
        pieces = region
        if bursts > 1 and region.is_contiguous and (run := region.nbytes // bursts) % BLOCK_BYTES:
            # Ragged bursts lie apart in UB, so they stay separate although they touch in GM.
            pieces = Region(region.buffer, region.dtype, region.low, run, ((bursts, run),))
            if region.buffer is instruction.writes[0].buffer:
                # Each writes the rest of a block that the one before began, and so waits for it.
                least = max(least, bursts * self.chip.mte.ragged_store_cycles)
        short = self._short(region, instruction.cached)
        return Port(least, per_byte, self._misaligned(pieces), short, self._per_missing_byte)

    def _nddma_port(self, instruction: Instruction, region: Region, figures: Nddma) -> Port:
        source, per_byte = instruction.reads[0], self._in_cycles / figures.efficiency
        runs: float = instruction.count
        if source.axes and not source.axes[-1][1] and source.run == source.dtype.itemsize:
            runs /= source.axes[-1][0]  # an element is spread along its row as one run
        least = figures.setup_cycles + max(
            runs * figures.run_cycles,
            _gathered_rows(instruction) * figures.row_cycles,
            instruction.writes[0].nbytes * per_byte,
            region.run_count * self._per_burst,
        )
        short = self._short(region, instruction.cached)
        # Misses pace it as they do a plain copy, and its own lower rate is not added to that.
        per_missing_byte = max(self._in_cycles + self._per_missing_byte - per_byte, 0.0)
        return Port(least, per_byte, self._misaligned(region), short, per_missing_byte)

    def _misaligned(self, region: Region) -> float:
        """Return the time, in bytes, lost to bursts that start inside a sector."""
        if region.run <= self._sector:
            return 0.0
        step = math.gcd(self._sector, *(stride for _, stride in region.axes))
        aligned_share = 0 if region.low % step else step / self._sector
        return region.run_count * (1 - aligned_share) * self.chip.mte.misaligned_bytes

    def _short(self, region: Region, cached: bool) -> float:
        """Return the time, in bytes, lost to bursts that are shorter than a line."""
        if region.run >= self._line:
            return 0.0
        hbm = self.chip.hbm
        return region.run_count * (hbm.short_burst_bytes if cached else hbm.uncached_burst_bytes)


def _gathered_rows(instruction: Instruction) -> float:
    """Count the rows that NDDMA fills element by element, along the axis that is dense in UB."""
    source, placed, itemsize = (
        instruction.reads[0],
        instruction.writes[0],
        instruction.reads[0].dtype.itemsize,
    )
    if placed.run == itemsize:
        length = next((count for count, stride in placed.axes if stride == itemsize), 0)
    elif source.run == itemsize and source.axes and source.axes[-1][1]:
        length = source.axes[-1][0]
    else:
        length = 0
    return instruction.count / length if length else 0
