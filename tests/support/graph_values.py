"""What the instructions of a graph give on whole NumPy arrays, with no tiling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from perfmodel.host import Array
from perfmodel.kernels.graph.graph import Graph
from perfmodel.kernels.graph.nodes import MASK, Node


def evaluate(graph: Graph, arrays: Sequence[Array]) -> list[Array]:
    """Return the outputs, rounding after every operation as the vector unit does."""
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    last_reader = {source: node for node in graph.nodes for source in node.sources}
    values: dict[Node, Array] = {}
    for node in graph.nodes:
        if node.is_input:
            result: Any = np.broadcast_to(arrays[graph.positions[node.name]], shape or (1,))
        else:
            meaning = node.routine or node.operation
            assert meaning is not None
            data = [each.dtype for each in node.sources if each.dtype is not MASK]
            dtype = data[0] if data else node.dtype
            operands = [
                values[each] if isinstance(each, Node) else dtype.scalar(each)
                for each in node.operands
            ]
            result = meaning.compute(*operands)
        values[node] = np.atleast_1d(result).astype(node.dtype.numpy, copy=False)
        for source in set(node.sources).difference(graph.outputs):
            if last_reader[source] is node:
                del values[source]
    return [np.broadcast_to(values[each], shape or (1,)).reshape(shape) for each in graph.outputs]
