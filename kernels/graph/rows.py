"""Operations across the lanes of one tile, which is then one row of the tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from perfmodel import Error, asc
from perfmodel.host import Array

from .functions import real
from .graph import Graph
from .nodes import Kind, Node, Operand, Routine, filled


def _issue_sum(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    asc.reduce_sum(dst, src, dst, count)


def _sum(rows: Array) -> Any:
    return rows.sum(axis=-1, keepdims=True)


def _issue_broadcast(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    asc.duplicate(dst, src.get_value(0), count)


def _first(rows: Array) -> Any:
    return np.take(rows, [0], axis=-1)


_SUM, _BROADCAST = Routine(_issue_sum, _sum), Routine(_issue_broadcast, _first)


def row_sum(x: Operand) -> Node:
    """Return a tile whose first element is the sum of the row. `row_broadcast` spreads it."""
    return _across("reduce_sum", real(x), _SUM)


def row_broadcast(x: Operand) -> Node:
    """Return a tile filled with the first element of the row."""
    return _across("broadcast", real(x), _BROADCAST)


def require_whole_rows(graph: Graph) -> None:
    """Refuse a graph that would copy out the lanes which `row_sum` leaves undefined."""
    partial: set[Node] = set()
    for node in graph.nodes:
        if node.routine == _SUM or (not node.routine and partial.intersection(node.sources)):
            partial.add(node)
    if partial.intersection(graph.outputs):
        raise Error("row_sum gives only a row's first element. Write row_broadcast(row_sum(x)).")


def _across(name: str, x: Node, routine: Routine) -> Node:
    return Node(Kind.ROUTINE, name, x.dtype, (filled(x, x.dtype),), routine=routine)
