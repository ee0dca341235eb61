"""A formula as a whole: its parameters, its outputs and each distinct value once."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence

from perfmodel import Error, Target, asc

from .nodes import MASK, Kind, Node, Operand, cast, filled, tensor


class Graph:
    """Outputs computed from `inputs`, which are in the order of the kernel's arguments.

    Identical subexpressions become one node. `in_out` maps the position of an output to that of
    the input which it overwrites. Graphs of the same formula are equal.
    """

    def __init__(
        self,
        inputs: Sequence[Node],
        outputs: Sequence[Node],
        in_out: Mapping[int, int] | None = None,
    ) -> None:
        _check_parameters(inputs, outputs)
        self.in_out = dict(in_out or {})
        shared = _Sharing()
        self.inputs = tuple(map(shared.add, inputs))
        self.outputs = tuple(rewrite([_storable(each) for each in outputs], shared.rebuild))
        self.nodes = depth_first(self.outputs)
        """Every value that an output needs, operands before their user and left before right."""
        self.granule = max(node.granule for node in self.nodes)
        """Every buffer needs room for a multiple of so many elements."""
        self.positions = {each.name: position for position, each in enumerate(self.inputs)}
        for node in self.nodes:
            if node.is_input and node.name not in self.positions:
                raise Error(f"the formula uses {node.name}, so list it among the graph's inputs.")
        results = tuple(shared.numbers[each] for each in self.outputs)
        self._key = len(inputs), tuple(shared.nodes), results, tuple(self.in_out.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def within(self, target: Target) -> Target:
        """Return a target with only the UB that this graph's buffers may take."""
        chip, room = target.chip, target.ub_bytes
        if any(node.name == "select" for node in self.nodes):
            room = min(room, chip.core.ub_bytes - chip.limits["library_ub"].most)
        return dataclasses.replace(target, ub_bytes=room)

    def split(self) -> tuple[Graph, Node, Graph]:
        """Return the pre part, the reduce node and the post part.

        The pre part's output is what is reduced. The post part's first input is the result.
        """
        reductions = [node for node in self.nodes if node.kind is Kind.REDUCE]
        if len(reductions) != 1:
            raise Error(f"a reduce graph needs one reduce node, not {len(reductions)}.")
        [reduction] = reductions
        reduced = tensor(f"reduce_{reduction.name}", reduction.dtype)
        after = rewrite(
            self.outputs,
            lambda node, operands: reduced if node is reduction else rebuilt(node, operands),
        )
        pre = Graph(self._inputs_of(reduction.sources), reduction.sources)
        return pre, reduction, Graph([reduced, *self._inputs_of(after)], after)

    def _inputs_of(self, outputs: Sequence[Node]) -> list[Node]:
        used = {node.name for node in depth_first(outputs) if node.is_input}
        return [each for each in self.inputs if each.name in used]


def depth_first(outputs: Iterable[Node]) -> list[Node]:
    """Return each node behind `outputs` once, after its operands."""
    order: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        waiting = [each for each in stack[-1].sources if each not in order]
        if waiting:
            stack += reversed(waiting)
        else:
            order.setdefault(stack.pop())
    return list(order)


def rewrite(outputs: Sequence[Node], rule: Callable[[Node, list[Operand]], Node]) -> list[Node]:
    """Replace every node by ``rule(node, its replaced operands)``, and return the new outputs."""
    replaced: dict[Node, Node] = {}
    for node in depth_first(outputs):
        operands = [replaced[each] if isinstance(each, Node) else each for each in node.operands]
        replaced[node] = rule(node, operands)
    return [replaced[each] for each in outputs]


def rebuilt(node: Node, operands: Sequence[Operand]) -> Node:
    """Return `node` on other operands."""
    return dataclasses.replace(node, operands=tuple(operands))


class _Sharing:
    """Keeps one node for each distinct computation."""

    def __init__(self) -> None:
        self.nodes: dict[object, Node] = {}
        self.numbers: dict[Node, int] = {}

    def add(self, node: Node) -> Node:
        # Constants go by their text, because 0.0 == -0.0 and NaN != NaN.
        operands = [self.numbers[x] if isinstance(x, Node) else repr(x) for x in node.operands]
        key = (
            node.kind,
            node.name,
            node.dtype,
            node.operation,
            node.routine,
            node.granule,
            *operands,
        )
        known = self.nodes.setdefault(key, node)
        self.numbers.setdefault(known, len(self.numbers))
        return known

    def rebuild(self, node: Node, operands: list[Operand]) -> Node:
        return self.add(rebuilt(node, operands))


def _storable(output: Node) -> Node:
    return cast(output, asc.bool_) if output.dtype is MASK else filled(output, output.dtype)


def _check_parameters(inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
    if not outputs or not all(isinstance(each, Node) for each in outputs):
        raise Error(
            f"a formula must give one or more tensors, not {list(outputs)!r}. "
            "For a constant, use filled(value, dtype)."
        )
    if not all(isinstance(each, Node) and each.is_input for each in inputs):
        raise Error("a graph's inputs must come from tensor(name, dtype) or scalar(name, dtype).")
    names = [each.name for each in inputs]
    if len(set(names)) != len(names):
        raise Error(f"the inputs {', '.join(names)} repeat a name. Give each its own.")
