"""Turning the compute steps of a schedule into calls of the kernel language."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from perfmodel import Error, asc
from perfmodel.host import ceil_div, round_up

from .graph import Graph
from .nodes import MASK, Kind, Node
from .promotion import storage
from .slots import Role, automatic_layout
from .steps import Action, Schedule, TileStep

Values = dict[Any, Any]
"""The LocalTensor or number behind each node. A constant is absent, and stands for itself."""
Call = Callable[[Values, int], None]

_LANES_IN_A_MASK_BYTE = 8


def lower(step: TileStep) -> Call:
    """Return a function that issues a compute step on so many elements."""
    if len(step.body) > 1:
        return lambda values, count: asc.vf_call(_in_registers, step, values, count=count)
    [node] = step.body
    operation, operands = node.operation, node.operands
    if node.routine:
        issue = node.routine.issue
        return lambda values, count: issue(values[node], *[values[x] for x in operands], count)
    assert operation is not None
    combines_masks = node.dtype is MASK and node.sources[0].dtype is MASK

    def call(values: Values, count: int) -> None:
        lanes = ceil_div(count, _LANES_IN_A_MASK_BYTE) if combines_masks else count
        if node.granule > 1:
            lanes = round_up(lanes, node.granule)
        asc.apply(operation, values[node], *[values.get(x, x) for x in operands], count=lanes)

    return call


def _in_registers(step: TileStep, values: Values) -> None:
    registers: Values = {}
    for node in step.body:
        for source in node.sources:
            if source not in registers:
                value = values[source]
                is_number = source.kind is Kind.SCALAR
                registers[source] = value if is_number else asc.reg.load_align(value)
        assert node.operation is not None
        operands = [registers.get(each, each) for each in node.operands]
        registers[node] = asc.reg.apply(node.operation, *operands, dtype=node.dtype)
    for node in step.results:
        asc.reg.store_align(values[node], registers[node])


class Stage:
    """A graph's instructions without its copies, for a kernel that owns the buffers.

    This is how the pre and post parts of a reduction run. Legalise the graph first.
    """

    def __init__(self, graph: Graph, *, fuse: bool = False) -> None:
        schedule = Schedule(graph, fuse=fuse)
        layout = automatic_layout(schedule, level=2)
        self.graph = graph
        self.counts = schedule.counts
        """Its `temporaries` is how many scratch tensors `run` needs."""
        self.widest = max(each.dtype.itemsize for each in schedule.values)
        """The bytes that a scratch tensor needs for each element."""
        self._stored = schedule.stored
        self._scratch = {
            node: slot.rank for node, slot in layout.slots.items() if slot.role is Role.TEMPORARY
        }
        self._calls = [lower(step) for step in schedule.steps if step.action is Action.COMPUTE]

    @property
    def is_empty(self) -> bool:
        """Whether the outputs are simply the inputs."""
        return not self._calls

    def run(
        self,
        inputs: Sequence[Any],
        outputs: Sequence[asc.LocalTensor],
        scratch: Sequence[asc.LocalTensor],
        count: int,
    ) -> None:
        """Compute `count` elements. An output that is simply an input is copied within UB."""
        if len(scratch) < self.counts.temporaries:
            raise Error(f"the graph needs {self.counts.temporaries} scratch tensors. Pass as many.")
        positions = self.graph.positions
        values: Values = {
            node: _typed(inputs[positions[node.name]], node)
            for node in self.graph.nodes
            if node.is_input
        }
        values |= {node: _typed(scratch[rank], node) for node, rank in self._scratch.items()}
        for node, output in zip(self._stored, outputs, strict=True):
            if node.is_input:
                asc.apply("copy", _typed(output, node), values[node], count=count)
            else:
                values[node] = _typed(output, node)
        for call in self._calls:
            call(values, count)


def _typed(value: Any, node: Node) -> Any:
    return value if node.kind is Kind.SCALAR else value.reinterpret_cast(storage(node.dtype))


@functools.lru_cache(maxsize=256)
def stage(graph: Graph, *, fuse: bool = False) -> Stage:
    """Return the `Stage` of a graph, built once."""
    return Stage(graph, fuse=fuse)
