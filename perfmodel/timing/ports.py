"""One core's way to GM: what a copy costs before the memory system has its say."""

from __future__ import annotations

from ..hardware.schema import Chip
from ..isa.instructions import MTE2, VECTOR, Instruction
from ..isa.operations import NDDMA, Flow
from .memory import MemorySystem
from .simt import run_threads
from .timeline import Transfer


class Ports:
    def __init__(self, chip: Chip, memory: MemorySystem, core: int, share: float) -> None:
        self._chip = chip
        self._memory = memory
        self._core = core
        self._share = share
        self._in_cycles = 1 / chip.mte.in_bytes_per_cycle
        self._out_cycles = 1 / chip.mte.out_bytes_per_cycle
        self._least, self._per_burst = chip.mte.min_cycles, chip.mte.burst_cycles

    def transfer(self, now: float, instruction: Instruction) -> Transfer:
        """Start an instruction that touches GM."""
        access = instruction.cached, self._share, instruction.weight, self._core
        if instruction.pipe == VECTOR:
            return run_threads(now, instruction, self._chip, self._memory, access)
        least = max(self._least, instruction.count * self._per_burst)
        if instruction.pipe == MTE2:
            region, port = instruction.reads[0].compact(), (least, self._in_cycles)
            nddma = self._chip.nddma
            if instruction.operation is NDDMA and nddma:
                per_byte = self._in_cycles / nddma.efficiency
                # An element that the innermost axis repeats is spread along its row as one run.
                axes = instruction.reads[0].axes
                is_spread = (
                    axes and not axes[-1][1] and instruction.reads[0].run == region.dtype.itemsize
                )
                runs = instruction.count / (axes[-1][0] if is_spread else 1)
                placing = max(runs * nddma.run_cycles, instruction.writes[0].nbytes * per_byte)
                port = (
                    nddma.setup_cycles + max(placing, region.run_count * self._per_burst),
                    per_byte,
                )
            return self._memory.load(now, region, port, access)
        region = instruction.writes[0].compact()
        if instruction.operation.flow is not Flow.ATOMIC:
            return self._memory.store(now, region, (least, self._out_cycles), access)
        # L2 does the arithmetic, so it must first hold what is there.
        fetch = self._memory.load(now, region, (0.0, 0.0), access)
        store = self._memory.store(now, region, (least, self._out_cycles), access)
        return store._replace(
            end=max(store.end, fetch.end),
            l2_bytes=store.l2_bytes + fetch.l2_bytes,
            hbm_read_bytes=fetch.hbm_read_bytes,
            hbm_write_bytes=store.hbm_write_bytes + fetch.hbm_write_bytes,
        )
