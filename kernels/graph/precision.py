"""Computing compound formulas of 16-bit floats in float32, as the vendor's operators do."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from perfmodel import asc
from perfmodel.host import VECTOR_OPERATIONS

from .graph import Graph, rebuilt, rewrite
from .nodes import Kind, Node, Operand, cast, cast_instruction, compare, reinterpret, where
from .promotion import holds, is_narrow_float, represents

_NEVER_ROUND = frozenset(
    ["abs", "neg", "relu", "max", "maxs", "min", "mins", "select", "duplicate", "copy", "cast"]
) | {"sign_bit", "with_sign"}


def widened(graph: Graph) -> Graph:
    """Return a graph that rounds to a narrow float only at its outputs and its explicit casts.

    A graph that rounds at most once is unchanged, since float32 would give it the same bits.
    """
    graph = _rewritten(graph, _compares_with_rounded_number, _with_rounded_number)
    graph = in_float32(graph) if _gains_precision(graph) else graph
    return _rewritten(graph, _would_round_twice, _rounded_once)


def _rewritten(
    graph: Graph, applies: Callable[[Node], bool], rule: Callable[[Node], Node]
) -> Graph:
    def replace(node: Node, operands: list[Operand]) -> Node:
        return rule(rebuilt(node, operands)) if applies(node) else rebuilt(node, operands)

    if not any(map(applies, graph.nodes)):
        return graph
    return Graph(graph.inputs, rewrite(graph.outputs, replace), graph.in_out)


def _compares_with_rounded_number(node: Node) -> bool:
    """As in NumPy, ``x == 0.1`` is true of the float16 that is nearest to 0.1."""
    if not (node.operation and node.operation.compares and len(node.sources) == 1):
        return False
    [tensor], [number] = node.sources, _numbers(node)
    if not is_narrow_float(tensor.dtype) or represents(tensor.dtype, number):
        return False
    return 0 < abs(_nearest(number, tensor.dtype)) < math.inf and _is_never_widened(tensor)


def _with_rounded_number(node: Node) -> Node:
    dtype = node.sources[0].dtype
    return rebuilt(node, [x if isinstance(x, Node) else _nearest(x, dtype) for x in node.operands])


def _nearest(number: float, dtype: asc.DataType) -> float:
    with np.errstate(over="ignore"):
        return float(np.asarray(float(number)).astype(dtype.numpy))


def _numbers(node: Node) -> list[float]:
    return [each for each in node.operands if not isinstance(each, Node)]


def _is_never_widened(node: Node) -> bool:
    """Whether its values are those of its own type, even in a graph that computes in float32."""
    if node.is_input or not is_narrow_float(node.dtype) or node.name == "cast":
        return True
    holds_numbers = all(represents(node.dtype, each) for each in _numbers(node))
    return node.name in _NEVER_ROUND and holds_numbers and all(map(_is_never_widened, node.sources))


def _would_round_twice(node: Node) -> bool:
    """Integers reach bfloat16 by way of float32, which can round one onto a tie."""
    if node.dtype is not asc.bfloat16 or node.mode is not asc.RoundMode.CAST_RINT:
        return False
    source = node.sources[0].dtype
    return source.is_int() and not holds(asc.float32, source)


def _rounded_once(node: Node) -> Node:
    """Round to the odd one of the two neighbours in float32 first, which is never a tie."""
    modes = asc.RoundMode.CAST_FLOOR, asc.RoundMode.CAST_CEIL
    below, above = (cast(node.sources[0], asc.float32, mode) for mode in modes)
    return cast(
        where(compare("eq", reinterpret(below, asc.int32) & 1, 1), below, above), node.dtype
    )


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
            constants = _numbers(node)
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
