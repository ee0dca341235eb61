"""A formula that SIMT threads compute, from one UB buffer to another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from perfmodel import asc
from perfmodel.host import Array

from .graph import Graph
from .nodes import Kind, Node, Routine, tensor


def in_threads(function: Callable[[Node], Node], x: Node) -> Node:
    """Return `function(x)` as one step, in which each of its nodes is a thread's instruction."""
    parameter = tensor("x", x.dtype)
    graph = Graph([parameter], [function(parameter)])

    def evaluate(value: Any, apply: Callable[..., Any]) -> Any:
        values = {parameter: value}
        for node in graph.nodes:
            if node.is_input:
                continue
            operands = [values[each] if isinstance(each, Node) else each for each in node.operands]
            # A thread has its constants in its instructions, where a vector must be filled.
            values[node] = apply(node.operation, *operands) if node.sources else operands[0]
        return values[graph.outputs[0]]

    def issue(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
        def thread(item: asc.simt.PerThread) -> None:
            asc.simt.store(dst, item, evaluate(asc.simt.load(src, item), asc.simt.apply))

        asc.simt.call(thread, count=count)

    def compute(array: Array) -> Any:
        return evaluate(array, lambda operation, *xs: operation.compute(*map(np.asarray, xs)))

    return Node(
        Kind.ROUTINE, "threads", x.dtype, (x,), routine=Routine(issue, compute, crosses_lanes=False)
    )
