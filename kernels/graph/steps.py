"""The order in which a tile's copies and instructions run, and how long each value lives."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from perfmodel import Error

from .graph import Graph, depth_first
from .nodes import MASK, Kind, Node, apply


class Action(enum.Enum):
    COPY_IN = enum.auto()
    COMPUTE = enum.auto()
    COPY_OUT = enum.auto()


@dataclass(frozen=True, eq=False)
class TileStep:
    """A copy, an instruction or a fused function, with the buffers that it writes and reads."""

    action: Action
    results: tuple[Node, ...] = ()
    operands: tuple[Node, ...] = ()
    body: tuple[Node, ...] = ()
    """What a compute step works out; more than one node if it is fused."""
    position: int = 0
    """Which of the graph's inputs or outputs a copy moves."""


@dataclass(frozen=True)
class Counts:
    """What a graph's need for buffers follows from."""

    inputs: int
    outputs: int
    """Not counting an input that is sent straight out."""
    peak: int
    """The most values that are live at once."""
    temporaries: int
    """The same, of values that are neither copied in nor copied out."""
    leading_inputs: int
    """Copies in before the first instruction."""

    def slots(self, level: int) -> tuple[int, int, int]:
        """Return the input, output and temporary slots of a memory level."""
        if level == 2:
            return self.inputs, self.outputs, self.temporaries
        if level == 1:
            shared = max(self.peak - self.inputs, 0) if self.temporaries else 0
            return self.inputs, self.outputs, shared
        outputs = int(self.peak > self.leading_inputs)
        return self.leading_inputs, outputs, self.peak - self.leading_inputs - outputs

    def buffers(self, level: int, buffer_num: int = 2) -> int:
        inputs, outputs, temporaries = self.slots(level)
        return buffer_num * (inputs + outputs) + temporaries


class Schedule:
    """The steps of one tile.

    By default they go depth first from the outputs. `as_written` instead delays each copy in
    until just before its first reader, and each copy out until just after its last. With
    `casts_apart`, fusing leaves out the casts of inputs and those that lead to an output.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        fuse: bool = False,
        as_written: bool = False,
        casts_apart: bool = False,
    ) -> None:
        if any(node.kind is Kind.REDUCE for node in graph.nodes):
            raise Error("a graph with a reduce node runs in two parts. Call its split() first.")
        self.graph = graph
        self.stored = _own_buffers(graph)
        """The value that each output copies out."""
        steps = list(self._depth_first())
        if as_written:
            steps = _copies_beside_their_users(steps)
        self.steps = _fused(steps, _outer_casts(graph) if casts_apart else ()) if fuse else steps
        last_use = {node: step for step in self.steps for node in (*step.results, *step.operands)}
        self.dying = {
            step: tuple(each for each in step.operands if last_use[each] is step)
            for step in self.steps
        }
        """For each step, the operands that no later step reads."""
        self.values = list(last_use)
        """Everything that needs a buffer."""
        self.counts = self._counts()

    def _depth_first(self) -> Iterator[TileStep]:
        for node in depth_first(self.stored):
            if node.kind is Kind.TENSOR:
                yield TileStep(Action.COPY_IN, (node,), position=self.graph.positions[node.name])
            elif not node.is_input:
                yield _compute([node], [node])
            if node in self.stored:
                yield TileStep(Action.COPY_OUT, (), (node,), position=self.stored.index(node))

    def _counts(self) -> Counts:
        live: set[Node] = set()
        peak = temporaries = 0
        for step in self.steps:
            live.update(step.results)
            peak = max(peak, len(live))
            between = [each for each in live if not each.is_input and each not in self.stored]
            temporaries = max(temporaries, len(between))
            live.difference_update(self.dying[step])
        actions = [step.action for step in self.steps]
        first = actions.index(Action.COMPUTE) if Action.COMPUTE in actions else len(actions)
        return Counts(
            inputs=actions.count(Action.COPY_IN),
            outputs=sum(not each.is_input for each in self.stored),
            peak=peak,
            temporaries=temporaries,
            leading_inputs=actions[:first].count(Action.COPY_IN),
        )


def _own_buffers(graph: Graph) -> list[Node]:
    """Copy within UB where an output would otherwise share its buffer with another user."""
    readers = Counter(source for node in graph.nodes for source in node.sources)
    stored: list[Node] = []
    for node in graph.outputs:
        is_shared_input = node.is_input and (readers[node] or graph.outputs.count(node) > 1)
        needs_copy = is_shared_input or node.kind is Kind.RESIDENT or node in stored
        stored.append(apply("copy", node) if needs_copy else node)
    return stored


def _compute(body: Sequence[Node], results: Sequence[Node]) -> TileStep:
    inside = set(body)
    operands = dict.fromkeys(
        source
        for node in body
        for source in node.sources
        if source not in inside and source.kind not in (Kind.SCALAR, Kind.RESIDENT)
    )
    return TileStep(Action.COMPUTE, tuple(results), tuple(operands), tuple(body))


def _copies_beside_their_users(steps: list[TileStep]) -> list[TileStep]:
    loads = {step.results[0]: step for step in steps if step.action is Action.COPY_IN}
    stores = {step.operands[0]: step for step in steps if step.action is Action.COPY_OUT}
    last_user = {node: step for step in steps if step.body for node in step.results + step.operands}
    ordered = []
    for step in steps:
        if step.body or (step.action is Action.COPY_OUT and step.operands[0].is_input):
            ordered += [loads.pop(each) for each in step.operands if each in loads]
            ordered.append(step)
            ordered += [store for node, store in stores.items() if last_user.get(node) is step]
    return ordered


def _outer_casts(graph: Graph) -> set[Node]:
    casts = {node for node in graph.nodes if node.mode is not None}
    outer = {node for node in casts if node.sources[0].is_input}
    for node in graph.outputs:
        while node in casts:
            outer.add(node)
            node = node.sources[0]
    return outer


def _fused(steps: list[TileStep], apart: Collection[Node]) -> list[TileStep]:
    """Merge lane-wise instructions, until a routine or one kept `apart` needs the result of one."""
    ordered: list[TileStep] = []
    chain: list[TileStep] = []
    stores: list[TileStep] = []
    for number, step in enumerate(steps):
        if step.action is Action.COPY_OUT:
            stores.append(step)
        elif step.body and step.body[0].kind is Kind.LANES and step.body[0] not in apart:
            chain.append(step)
        else:
            if any(each.results[0] in step.operands for each in chain):
                ordered += _merged(chain, stores + steps[number:]) + stores
                chain, stores = [], []
            ordered.append(step)
    return ordered + _merged(chain, stores) + stores


def _merged(chain: list[TileStep], later: list[TileStep]) -> list[TileStep]:
    body = [step.body[0] for step in chain]
    needed = {operand for step in later for operand in step.operands}
    merged = _compute(body, [node for node in body if node in needed])
    # A mask register cannot be loaded or stored as data.
    if not chain or any(each.dtype is MASK for each in merged.results + merged.operands):
        return chain
    return [merged]
