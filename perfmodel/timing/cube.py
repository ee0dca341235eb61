"""The units of a cube core: its ports to GM, its moves between local spaces, and the cube.

Each holds its pipe for a port time. A latency follows, and overlaps the next instruction.
"""

from __future__ import annotations

from ..arithmetic import round_up
from ..hardware.cube import Cube
from ..hardware.schema import Chip
from ..isa.cube import SUM_BYTES, UNIT_FLAG, Fixpipe, Mmad, Move, Product
from ..isa.instructions import Instruction
from ..isa.regions import Allocation, Region
from ..isa.roster import CUBE
from ..isa.stream import Row, Wait
from .copies import CopyUnit
from .memory import MemorySystem, Port
from .timeline import BlockTimeline, Limit, Transfer
from .unit import Fixed, Shared, Unit

_MOST_ARRIVING = 4096


def _figures_of(chip: Chip) -> Cube:
    assert chip.cube is not None
    return chip.cube


def mmad_cycles(figures: Cube, product: Product) -> float:
    """Return how long an Mmad holds the cube, which deepens one fractal of sums at a time."""
    if product.dtype.itemsize == SUM_BYTES:
        depth = figures.hf32_depth if product.mantissa else figures.float32_depth
    else:
        depth = figures.depth_bytes * 8 / product.dtype.bits
    return product.fractals * round_up(product.k, product.width) / depth


def _reading_cycles(figures: Cube, instruction: Instruction) -> float:
    """Return the time in which a Fixpipe reads its sums."""
    return instruction.reads[0].nbytes / SUM_BYTES / figures.sums_per_cycle


def _trailing(figures: Cube, row: Row, wait: Wait, own_cycles: float) -> float:
    """Return by how much a Fixpipe may start before the Mmad that it trails has ended."""
    operation = row.first.operation
    if not isinstance(operation, Fixpipe) or not operation.trails:
        return 0.0
    if not wait.name.startswith(UNIT_FLAG):
        return 0.0
    return min(own_cycles, mmad_cycles(figures, operation.trails))


class CubeUnit(Unit):
    limit = Limit("cube", "compute")

    def __init__(self, chip: Chip, memory: MemorySystem) -> None:
        super().__init__(chip, memory)
        self._figures = _figures_of(chip)

    def cost(self, row: Row) -> Fixed:
        figures, operation = self._figures, row.first.operation
        assert isinstance(operation, Mmad)
        busy = mmad_cycles(figures, operation.product) + figures.mmad_gap_cycles
        return Fixed(busy + figures.mmad_latency_cycles, -figures.mmad_latency_cycles)

    def head_start(self, row: Row, wait: Wait) -> float:
        """An Mmad that trails a Fixpipe ends just after the last sums have left L0C."""
        operation = row.first.operation
        if not wait.name.startswith(UNIT_FLAG) or not isinstance(operation, Mmad):
            return 0.0
        acknowledging = self.chip.mte.store_latency_ns * self.chip.cycles_per_ns
        return mmad_cycles(self._figures, operation.product) + acknowledging


class CubeMoveUnit(Unit):
    """Whatever stays within the core: loads from L1, fills, and a Fixpipe to a local space."""

    limit = Limit("moves within the cube core", "memory")

    def __init__(self, chip: Chip, memory: MemorySystem) -> None:
        super().__init__(chip, memory)
        self._figures = _figures_of(chip)

    def cost(self, row: Row) -> Fixed:
        figures = self._figures
        busy = self._port_cycles(row.first) + figures.move_gap_cycles
        return Fixed(busy + figures.move_latency_cycles, -figures.move_latency_cycles)

    def head_start(self, row: Row, wait: Wait) -> float:
        return _trailing(self._figures, row, wait, self._port_cycles(row.first))

    def _port_cycles(self, instruction: Instruction) -> float:
        figures, operation, target = self._figures, instruction.operation, instruction.writes[0]
        if isinstance(operation, Fixpipe):
            written = target.nbytes / figures.local_bytes_per_cycle
            return max(written, _reading_cycles(figures, instruction))
        if target.buffer.memory.space == "INDEX":  # they travel beside their elements
            return 0.0
        rate = {
            "L0A": figures.l0a_bytes_per_cycle,
            "L0B": figures.l0b_bytes_per_cycle,
            "BT": figures.table_bytes_per_cycle,
            "FB": figures.table_bytes_per_cycle,
        }.get(target.buffer.memory.space, figures.local_bytes_per_cycle)
        if isinstance(operation, Move):
            if operation.converts_layout and target.buffer.memory.space == "L0B":
                rate = min(rate, figures.transposing_bytes_per_cycle)
            if operation.is_contended:
                rate /= figures.l1_conflict_factor
        return target.nbytes / rate


class CubeCopyUnit(CopyUnit):
    """A cube core's ways to and from GM, which lead to the memory system of all cores."""

    def __init__(self, chip: Chip, memory: MemorySystem) -> None:
        super().__init__(chip, memory)
        self._figures = _figures_of(chip)
        self._per_missing_byte = self._figures.miss_cycles_per_kib / 1024
        self._loss_per_rival = self._figures.same_line_share / max(chip.kind(CUBE).count - 1, 1)
        self._arriving: dict[tuple[Allocation, int], Transfer] = {}
        """For a place in GM, the last load that had to fetch it from HBM."""

    def cost(self, row: Row) -> Shared:
        serve, source = super().cost(row), row.first.reads[0]
        if not source.buffer.memory.is_global:
            return serve
        allocation, offset = source.buffer.memory.allocation, source.low - row.address

        def start(now: float, address: int, block: BlockTimeline) -> Transfer:
            done, place = Transfer._make(serve(now, address, block)), (allocation, address + offset)
            if done.hbm_read_bytes:
                if len(self._arriving) > _MOST_ARRIVING:
                    self._arriving = {key: x for key, x in self._arriving.items() if x.end > now}
                self._arriving[place] = done
            elif (first := self._arriving.get(place)) and first.end > done.end:
                # L2 counts as a hit what another core has asked for, but it has yet to arrive.
                return done._replace(
                    released=max(done.released, first.released),
                    end=first.end,
                    hbm_wait=first.end - done.end,
                )
            return done

        return start

    def head_start(self, row: Row, wait: Wait) -> float:
        if not isinstance(row.first.operation, Fixpipe):
            return 0.0
        target = row.first.writes[0]
        port = self._port_of(row.first, target)
        return _trailing(self._figures, row, wait, max(port.least, target.nbytes * port.per_byte))

    def _port_of(self, instruction: Instruction, region: Region) -> Port:
        figures, operation, bursts = self._figures, instruction.operation, instruction.count
        if isinstance(operation, Fixpipe):
            rate, least = figures.out_bytes_per_cycle, figures.fixpipe_min_cycles
            least = max(least, bursts * self._per_burst, _reading_cycles(figures, instruction))
        elif isinstance(operation, Move) and operation.converts_layout:
            rate = figures.nz_bytes_per_cycle
            least = max(self._least, bursts * figures.nz_row_cycles)
        else:
            is_load = instruction.reads[0].buffer.memory.is_global
            rate = figures.in_bytes_per_cycle if is_load else figures.out_bytes_per_cycle
            least = max(self._least, bursts * self._per_burst)
        short = self._short(region, instruction.cached)
        misaligned = self._misaligned(region) * figures.misaligned_share
        wasted = misaligned + self._aliased(region)
        return Port(least, 1 / rate, wasted, short, self._per_missing_byte, self._loss_per_rival)

    def _aliased(self, region: Region) -> float:
        """Return the time, in bytes, lost where a pitch sends every row to one part of memory."""
        span = self._figures.aliasing_pitch_bytes
        is_aliased = span and region.axes and all(stride % span == 0 for _, stride in region.axes)
        return region.nbytes * self._figures.aliasing_loss if is_aliased else 0.0
