"""A kernel's arguments as one core sees them, and the copies of a flat tile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from perfmodel import Error, asc
from perfmodel.host import BLOCK_BYTES

from ..common.buffers import global_tensor
from ..graph.graph import Graph
from ..graph.lowering import Values
from ..graph.nodes import Kind
from ..graph.promotion import storage


class Transfers:
    """Moves tiles between GM and UB. A tile's `place` is its offset and its length.

    `arguments` has an address for each of the graph's inputs, then for each output. A scalar
    parameter takes a number too.
    """

    def __init__(self, graph: Graph, arguments: Sequence[Any]) -> None:
        expected = len(graph.inputs) + len(graph.outputs)
        if len(arguments) != expected:
            raise Error(
                f"the graph takes {expected} arguments, not {len(arguments)}. "
                "Pass its inputs in order, then its outputs."
            )
        bound = [_bound(each) for each in arguments]
        self.inputs, self.outputs = bound[: len(graph.inputs)], bound[len(graph.inputs) :]
        self.given: Values = {}
        """The values that are the same in every tile."""
        numbers: dict[str, Any] = {}
        for node in graph.nodes:
            if node.kind is Kind.SCALAR:
                if node.name not in numbers:
                    numbers[node.name] = _number(self.inputs[graph.positions[node.name]])
                self.given[node] = numbers[node.name]

    def copy_in(self, position: int, local: asc.LocalTensor, place: Any) -> None:
        offset, length = place
        copy_run(local, self.inputs[position][offset:], length)

    def packed(self, local: asc.LocalTensor, place: Any) -> Any:
        """Rearrange a result that only `copy_out` will read, and return the place to give that."""
        return place

    def copy_out(self, position: int, local: asc.LocalTensor, place: Any) -> None:
        offset, length = place
        copy_run(self.outputs[position][offset:], local, length)


def copy_run(dst: Any, src: Any, length: int) -> None:
    """Copy exactly `length` contiguous elements."""
    nbytes = length * dst.dtype.itemsize
    if nbytes % BLOCK_BYTES:
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, nbytes))
    else:
        asc.data_copy(dst, src, length)


def _bound(argument: Any) -> Any:
    if not isinstance(argument, asc.GlobalAddress):
        return argument
    return global_tensor(argument, storage(argument.dtype))


def _number(argument: Any) -> Any:
    return argument.get_value(0) if isinstance(argument, asc.GlobalTensor) else argument
