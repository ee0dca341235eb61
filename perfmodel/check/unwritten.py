"""Follows unwritten bytes, lane by lane, to see whether they reach anything that matters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..findings import Finding, FindingLog, distinct_sites
from ..isa.access import bytes_of, read_lanes
from ..isa.cube import CubeOperation
from ..isa.dtypes import Array
from ..isa.fused import FusedFunction
from ..isa.instructions import Instruction
from ..isa.meaning import passes, register_values
from ..isa.operations import COPYING, GET_VALUE, Flow, Operation, Padding
from ..isa.rearranging import Rearrangement
from ..isa.regions import Buffer, Memory, Region
from ..isa.registers.function import VectorFunction
from .conflicts import Access, Setup
from .intervals import gaps
from .shadow import Shadow, all_defined

_ATOMIC = Flow.ATOMIC  # looking up a member of an enum is slow
_Origin = tuple[Access, tuple[int, int]]
"""A read of unwritten bytes, and their range within its buffer."""


class UnwrittenReads:
    """Keeps a shadow of each local space, and of what in GM may hold undefined lanes."""

    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._setup = setup
        self._findings = findings
        self._shadows: dict[Memory, Shadow] = {}
        """An allocation in GM has one only once it may hold something undefined."""
        self._local: dict[int, list[Memory]] = defaultdict(list)
        self._gm_writes: dict[Memory, list[Region]] = defaultdict(list)
        self._origins: dict[Buffer, _Origin] = {}
        """For a buffer that received undefined lanes, the read of unwritten bytes behind them."""
        self._stored: list[tuple[Access, _Origin]] = []

    def follow(self, instruction: Instruction) -> bool:
        """Carry undefined lanes from what an instruction reads to what it writes.

        Return whether the same row after the same rows is sure to do the same, in any block.
        """
        block, reads, flow = instruction.block, instruction.reads, instruction.operation.flow
        if flow is Flow.ATOMIC:
            reads += instruction.writes
        undefined = None
        for region in reads:
            shadow = self._shadow_to_read(block, region)
            if shadow and not shadow.is_defined(region):
                undefined = region
                break
        if undefined:
            origin = self._origin(Access(instruction, undefined, False))
            self._spread(block, instruction, origin)
        else:
            for region in instruction.writes:
                memory = region.buffer.memory
                if memory in self._shadows or not memory.is_global:
                    self._shadow(block, region).define(region)
        if flow is Flow.COPY and len(instruction.writes) > 1:
            for region in instruction.writes[1:]:
                self._shadow(block, region).mark(region, np.bool_(_pads_with_junk(instruction)))
        for region in instruction.writes:
            if region.buffer.blank:
                self._gm_writes[region.buffer.memory].append(region)
        if undefined:
            return _spreads_by_its_row(instruction)
        return not _pads_with_junk(instruction)

    def follow_in_gm(self, instruction: Instruction) -> bool:
        """The same, in GM only, for one whose local operands are defined.

        If anything else is not, this does nothing and returns False.
        """
        reads, writes = instruction.reads, instruction.writes
        for region in reads + writes if instruction.operation.flow is _ATOMIC else reads:
            buffer = region.buffer
            may_be_blank = buffer.blank or (
                buffer.memory.is_global and buffer.memory in self._shadows
            )
            if may_be_blank and not self._shadow(instruction.block, region).is_defined(region):
                return False
        if len(writes) > 1 and _pads_with_junk(instruction):
            return False
        for region in writes:
            buffer = region.buffer
            if buffer.memory.is_global and buffer.memory in self._shadows:
                self._shadows[buffer.memory].define(region)
            if buffer.blank:
                self._gm_writes[buffer.memory].append(region)
        return True

    def follow_locally(self, instruction: Instruction) -> None:
        """Do what was left out of an instruction of a faultless sequence."""
        if _spreads_by_its_row(instruction):
            self.follow(instruction)
            return
        for region in instruction.writes:
            if not region.buffer.memory.is_global:
                self._shadow(instruction.block, region).define(region)

    def _shadow_to_read(self, block: int, region: Region) -> Shadow | None:
        """Return the region's shadow, or None if its memory holds nothing undefined."""
        buffer = region.buffer
        shadow = self._shadows.get(buffer.memory)
        if shadow is None and (buffer.blank or not buffer.memory.is_global):
            return self._shadow(block, region)
        return shadow

    def _shadow(self, block: int, region: Region) -> Shadow:
        memory = region.buffer.memory
        shadow = self._shadows.get(memory)
        if shadow is None:
            is_blank = region.buffer.blank or not memory.is_global
            shadow = self._shadows[memory] = Shadow(memory.size, is_blank)
            for written in self._gm_writes.get(memory, ()):
                shadow.define(written)
            if not memory.is_global:
                self._local[block].append(memory)
        return shadow

    def _origin(self, read: Access) -> _Origin:
        region = read.region
        if region.buffer in self._origins:
            return self._origins[region.buffer]
        shadow = self._shadows[region.buffer.memory].array
        found = np.flatnonzero(shadow[region.low : region.high]) + region.low
        return read, region.buffer.relative(int(found[0]), int(found[-1]) + 1)

    def _spread(self, block: int, instruction: Instruction, origin: _Origin) -> None:
        operation = instruction.operation
        if operation is GET_VALUE:
            self._report(instruction, origin, "the scalar unit")
            return
        for writes, operands, count in passes(instruction):
            results: list[Any]
            if isinstance(operation, CubeOperation):
                spread = operation.undefined([self._lanes(block, x, count) for x in operands])
                results = [spread.reshape(-1)]
                if operation.flow is Flow.ATOMIC:
                    results[0] = results[0] | self._lanes(block, writes[0], count)
            elif operation.flow is Flow.THREADS or _computes_in_gm(instruction):
                results = [np.True_] * len(writes)
            elif operation.flow in COPYING:
                regions = [operands[0], *(writes if operation.flow is Flow.ATOMIC else ())]
                results = [np.any([self._lanes(block, each, count) for each in regions], axis=0)]
            elif type(operation) is VectorFunction:
                shadow = self._shadow(block, instruction.reads[0]).array
                results = operation.undefined(operands[0], shadow, writes, self._setup.saturate)
            elif operation.is_bitwise:  # bit by bit, since its bytes may be a mask
                sources = [each for each in operands if type(each) is Region]
                results = [
                    np.bitwise_or.reduce([self._shadow(block, each).bits(each) for each in sources])
                ]
            else:
                results, reduced = self._computed(block, operation, operands, count)
                if reduced:
                    self._report(instruction, origin, "a reduction")
            for region, lanes in zip(writes, results, strict=False):
                self._shadow(block, region).mark(region, lanes)
                if lanes.any():
                    self._origins[region.buffer] = origin
                    if region.buffer.memory.is_global and region.buffer.role != "workspace":
                        self._stored.append((Access(instruction, region, True), origin))

    def _lanes(self, block: int, operand: Any, count: int) -> Any:
        if type(operand) is not Region:
            return np.False_
        shadow = self._shadow_to_read(block, operand)
        return shadow.lanes(operand, count) if shadow else all_defined(operand, count)

    def _computed(
        self, block: int, operation: Operation, operands: Sequence[Any], count: int
    ) -> tuple[list[Any], bool]:
        """Return the undefined lanes of each result, and whether any was fed to a reduction."""
        lanes = [self._lanes(block, each, count) for each in operands]
        values: list[Any] = []
        if self._setup.has_values:
            values = [
                read_lanes(bytes_of(each), each, count) if type(each) is Region else each
                for each in operands
            ]
        steps = [(operation, tuple(range(len(operands))))]
        results: tuple[int, ...] = (len(operands),)
        if isinstance(operation, FusedFunction):
            steps = [(step.operation, step.sources) for step in operation.steps]
            results = operation.results
            if values:
                values = register_values(operation, values, self._setup.saturate)
        reduced = False
        for step, sources in steps:
            inputs = [lanes[number] for number in sources]
            reduced |= step.flow is Flow.REDUCE and bool(inputs[0].any())
            lanes.append(_through(step, inputs, [values[number] for number in sources if values]))
        return [lanes[number] for number in results], reduced

    def _report(self, instruction: Instruction, origin: _Origin, sink: str) -> None:
        read, byte_range = origin
        buffer = read.region.buffer
        remedy = "cover only the elements that were loaded, or fill the rest first with duplicate."
        if buffer.memory.is_global:
            remedy = "write those bytes first, or have them zeroed with Launch(zeroed=True)."
        elif isinstance(read.instruction.operation, CubeOperation):
            remedy = (
                "check the strides and sizes of the copies and loads before it. Padding may stay "
                "unwritten only if no stored sum depends on it."
            )
        self._findings.add(
            Finding(
                "uninitialized",
                f"{read.instruction.operation.name} reads unwritten bytes, which reach {sink}.",
                remedy,
                distinct_sites(read.instruction.site, instruction.site),
                core=instruction.block,
                pipe=self._setup.pipe_of(read.instruction),
                buffer=buffer.describe(),
                byte_range=byte_range,
            )
        )

    def release(self, block: int) -> None:
        for memory in self._local.pop(block, ()):
            del self._shadows[memory]

    def finish(self, arguments: list[Buffer]) -> None:
        """Report the undefined lanes still in an output, and the elements never written."""
        for store, origin in self._stored:
            if not self._shadows[store.region.buffer.memory].is_defined(store.region):
                self._report(store.instruction, origin, store.region.buffer.name)
        for buffer in arguments:
            if buffer.blank and buffer.role == "output":
                starts, ends = gaps(self._gm_writes[buffer.memory], buffer.start, buffer.end)
                if starts.size:
                    self._findings.add(_never_written(buffer, starts, ends))


def _pads_with_junk(instruction: Instruction) -> bool:
    is_padded = instruction.operation.flow is Flow.COPY and len(instruction.writes) > 1
    return is_padded and instruction.operands[1] is Padding.JUNK


def _spreads_by_its_row(instruction: Instruction) -> bool:
    """Whether it stays in its core, and neither a value nor a scalar can steer undefined lanes."""
    operation = instruction.operation
    return (
        type(operation) is Operation
        and operation.flow in (Flow.LANES, Flow.MOVE)
        and not any(x.buffer.memory.is_global for x in instruction.reads + instruction.writes)
    )


def _computes_in_gm(instruction: Instruction) -> bool:
    """Such a loop, on the AI CPU, is not followed lane by lane."""
    is_copy = instruction.operation.flow in COPYING
    return not is_copy and any(each.buffer.memory.is_global for each in instruction.writes[:1])


def _through(operation: Operation, lanes: list[Any], values: list[Any]) -> Any:
    """Return which lanes of a result are undefined. Without values, a choice may be a good one."""
    if isinstance(operation, Rearrangement):
        return operation.trace(lanes, values)
    if operation.flow is Flow.REDUCE:
        return np.False_  # reported here, so not again downstream
    if operation.flow is Flow.SELECT:
        mask, first, second = lanes
        return mask | (np.where(values[0], first, second) if values else first & second)
    if operation.flow is Flow.MOVE:
        return operation.compute(lanes[0])
    return np.any(np.broadcast_arrays(*lanes), axis=0)


def _never_written(buffer: Buffer, starts: Array, ends: Array) -> Finding:
    missing = int((ends - starts).sum())
    return Finding(
        "uninitialized",
        f"nobody writes {missing} of the {buffer.end - buffer.start} bytes of {buffer.name}.",
        "make the cores' shares and the tiles cover it all; a ragged tail needs data_copy_pad.",
        buffer=buffer.describe(),
        byte_range=buffer.relative(int(starts[0]), int(ends[0])),
    )
