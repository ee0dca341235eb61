"""How long the vector unit takes over an instruction."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..arithmetic import ceil_div
from ..hardware.schema import OperationCost, Registers, Vector
from ..isa import dtypes
from ..isa.dtypes import DataType
from ..isa.fused import FusedFunction, RegisterStep
from ..isa.instructions import Instruction
from ..isa.operations import Flow, Operation
from ..isa.regions import REPEAT_BYTES, Region
from ..isa.registers.function import VectorFunction
from ..isa.stream import Row
from . import banks
from .registers import Charge, charge_of, cycles_of
from .timeline import Limit
from .unit import Fixed, Unit


class VectorUnit(Unit):
    limit = Limit("vector", "compute")

    def cost(self, row: Row) -> Fixed:
        registers = self.chip.registers
        function = row.first.operation
        if isinstance(function, VectorFunction):
            cycles = self._whole(function)
        elif registers and self.chip.features.register_vectors:
            cycles = self._in_registers(row.first, registers)
        else:
            cycles = self._in_memory(row.first)
        return Fixed(cycles, self.chip.vector.gap_cycles)

    @cached_property
    def _known(self) -> dict[VectorFunction, float]:
        """A function takes as long on each of its buffers, and has a row for each."""
        return {}

    def _whole(self, function: VectorFunction) -> float:
        if function not in self._known:
            self._known[function] = cycles_of(function.program, self._charge, self.chip)
        return self._known[function]

    def _charge(self, step: RegisterStep) -> Charge:
        assert self.chip.registers is not None
        cost, rate = self._cost(step.operation, step.source_dtype, step.dtype)
        return charge_of(cost, rate, step.source_dtype, self.chip.registers)

    def _cost(
        self, operation: Operation, source: DataType, target: DataType
    ) -> tuple[OperationCost, float]:
        """Return an operation's row of the cost table, and its cycles for these types."""
        if operation.converts:
            cost, name = self.chip.casts[source.name], target.name
        else:
            cost = self.chip.operations[operation.cost_name]
            name = "uint8" if source is dtypes.bit else source.name
        return cost, cost.cycles.get(name) or cost.emulated[name]

    def _in_memory(self, instruction: Instruction) -> float:
        """The 910B: a fixed part, then a rate for each repeat that bank conflicts can raise."""
        step = _only_step(instruction)
        cost, rate = self._cost(step.operation, step.source_dtype, step.dtype)
        rate = max(rate, banks.cycles_per_repeat(instruction, self.chip.vector))
        return cost.latency + rate * _iterations(instruction, _widest(step))

    def _in_registers(self, instruction: Instruction, figures: Registers) -> float:
        """The 950: every call is a loop that loads registers, computes and stores."""
        function = instruction.operation
        steps: Sequence[RegisterStep]
        if isinstance(function, FusedFunction):
            steps, widest = function.steps, function.widest
            pairs = zip(instruction.operands, function.streamed, strict=True)
            loads = [operand for operand, streamed in pairs if streamed]
        else:
            steps = [_only_step(instruction)]
            widest, loads = _widest(steps[0]), list(instruction.reads)
        # What a fused reduction leaves is stored once, after the loop.
        stores = [
            region
            for region in instruction.writes
            if region.nbytes > region.dtype.itemsize or not isinstance(function, FusedFunction)
        ]
        first_step = len(instruction.operands)
        ready: dict[int, float] = {}
        slots = slow = single = carried = drain = 0.0
        for number, step in enumerate(steps, first_step):
            cost, rate = self._cost(step.operation, step.source_dtype, step.dtype)
            if step.operation.flow is Flow.REDUCE and isinstance(function, FusedFunction):
                # The loop accumulates lane by lane, and the lanes are folded once at its end.
                drain = max(drain, cost.latency)
                cost = self.chip.operations[step.operation.accumulates_as]
                carried = max(carried, cost.latency)
            charge = charge_of(cost, rate, step.source_dtype, figures)
            slots, slow, single = slots + charge.slots, slow + charge.slow, single + charge.single
            inputs = max((ready.get(source, 0.0) for source in step.sources), default=0.0)
            ready[number] = inputs + charge.delay
        chain = max(ready.values(), default=0.0)
        overlap = figures.least_overlap + figures.window / max(len(steps), 1)
        per_iteration = max(
            max(slots, slow) / figures.arithmetic_ports,
            single,
            carried,
            chain / overlap,
            self._memory_cycles(loads, stores, figures),
        )
        return (
            figures.launch_cycles + chain + drain + per_iteration * _iterations(instruction, widest)
        )

    def _memory_cycles(self, loads: list[Region], stores: list[Region], figures: Registers) -> int:
        """Return the cycles for one iteration's loads and stores. Loads of one address merge."""
        vector = self.chip.vector
        distinct = {(region.address, region.axes): region for region in loads}.values()
        reads, writes = (
            sum(_accesses(region, vector) for region in regions) for regions in (distinct, stores)
        )
        return max(writes, ceil_div(reads + writes, figures.memory_ports))


def _accesses(region: Region, figures: Vector) -> int:
    """Return the cycles for one register: two with a stride between blocks, more if they clash."""
    return max(banks.busiest_group(banks.first_blocks(region), figures), len(region.axes) // 2 + 1)


def _only_step(instruction: Instruction) -> RegisterStep:
    target = instruction.writes[0].dtype
    data = [region.dtype for region in instruction.reads if region.dtype is not dtypes.bit]
    return RegisterStep(instruction.operation, (), data[0] if data else target, target)


def _widest(step: RegisterStep) -> int:
    return max(step.source_dtype.itemsize, step.dtype.itemsize)


def _iterations(instruction: Instruction, widest: int) -> int:
    return instruction.repeats or ceil_div(instruction.count * widest, REPEAT_BYTES)
