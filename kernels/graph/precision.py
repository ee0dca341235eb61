"""Computing compound formulas of 16-bit floats in float32, as the vendor's operators do."""

from __future__ import annotations

import dataclasses

from perfmodel import asc
from perfmodel.host import VECTOR_OPERATIONS

from .graph import Graph, rebuilt, rewrite
from .nodes import Kind, Node, Operand, cast, cast_instruction
from .promotion import is_narrow_float, represents

_NEVER_ROUND = frozenset(
    ["abs", "neg", "relu", "max", "maxs", "min", "mins", "select", "duplicate", "copy", "cast"]
)


def widened(graph: Graph) -> Graph:
    """Return a graph that rounds to a narrow float only at its outputs and its explicit casts.

    A graph that rounds at most once is unchanged, since float32 would give it the same bits.
    """
    return in_float32(graph) if _gains_precision(graph) else graph


def in_float32(graph: Graph) -> Graph:
    """The same as `widened`, whether or not that changes the result."""
    outputs = rewrite(graph.outputs, _wide_node)
    narrowed = [
        _narrowed(wide, nominal) for wide, nominal in zip(outputs, graph.outputs, strict=True)
    ]
    return Graph(graph.inputs, narrowed, graph.in_out)


def _gains_precision(graph: Graph) -> bool:
    roundings = 0
    for node in graph.nodes:
        narrow = [each.dtype for each in (node, *node.sources) if is_narrow_float(each.dtype)]
        if narrow and not node.is_input:
            constants = [each for each in node.operands if not isinstance(each, Node)]
            if node.kind is Kind.ROUTINE or not all(represents(narrow[0], x) for x in constants):
                return True
            roundings += is_narrow_float(node.dtype) and node.name not in _NEVER_ROUND
    return roundings > 1


def _wide_node(node: Node, operands: list[Operand]) -> Node:
    if node.is_input:
        return _wide(node)
    if node.mode is not None and node.dtype is not node.sources[0].dtype:
        return _wide(cast(operands[0], node.dtype, node.mode))
    if node.mode is not None:
        return _whole(node, operands)
    if node.kind is Kind.LANES and node.operation is not VECTOR_OPERATIONS.get(node.name):
        # A user's operation may depend on its types, so it keeps them.
        pairs = zip(operands, node.operands, strict=True)
        own = [
            _narrowed(x, y) if isinstance(x, Node) and isinstance(y, Node) else x for x, y in pairs
        ]
        return _wide(rebuilt(node, own))
    dtype = asc.float32 if is_narrow_float(node.dtype) else node.dtype
    return dataclasses.replace(node, operands=tuple(operands), dtype=dtype)


def _whole(node: Node, operands: list[Operand]) -> Node:
    [source] = operands
    assert isinstance(source, Node) and node.mode is not None
    return cast_instruction(source, source.dtype, node.mode)


def _wide(node: Node) -> Node:
    return cast(node, asc.float32) if is_narrow_float(node.dtype) else node


def _narrowed(wide: Node, nominal: Node) -> Node:
    if wide.mode is not None and wide.dtype is not nominal.dtype:
        [source] = wide.sources
        if source.dtype is nominal.dtype:
            return source
    return cast(wide, nominal.dtype)
