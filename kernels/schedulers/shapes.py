"""The shapes of a graph's arguments, and the launch that every scheduler ends in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from perfmodel import Error, Launch, TensorSpec, asc

from ..graph.graph import Graph
from ..graph.nodes import Kind

Shape = tuple[int, ...]


def broadcast_shape(shapes: Mapping[str, Shape]) -> Shape:
    """Return the shape that the named shapes broadcast to, aligned at their last axes."""
    rank = max(map(len, shapes.values()), default=0)
    result = []
    for axis in range(-rank, 0):
        sizes = {
            name: shape[axis]
            for name, shape in shapes.items()
            if len(shape) >= -axis and shape[axis] != 1
        }
        if len(set(sizes.values())) > 1:
            listed = " and ".join(f"{name} {list(shapes[name])}" for name in sizes)
            raise Error(
                f"{listed} do not broadcast: axis {axis} has sizes "
                f"{' and '.join(map(str, sizes.values()))}. Make them equal, or 1."
            )
        result.append(next(iter(sizes.values()), 1))
    return tuple(result)


def output_shape(graph: Graph, specs: Sequence[TensorSpec]) -> Shape:
    """Check the inputs against a graph's parameters, and return the shape of its outputs."""
    if len(specs) != len(graph.inputs):
        raise Error(f"the graph has {len(graph.inputs)} inputs, not {len(specs)}. Pass one each.")
    for node, spec in zip(graph.inputs, specs, strict=True):
        if spec.dtype is not node.dtype:
            raise Error(f"the graph takes {node.name} as {node.dtype}, not {spec}. Convert it.")
        if node.kind is Kind.SCALAR and spec.size != 1:
            raise Error(f"{node.name} is a scalar, but is given {spec}. Pass one element.")
    return broadcast_shape({x.name: y.shape for x, y in zip(graph.inputs, specs, strict=True)})


def require_flat(graph: Graph, specs: Sequence[TensorSpec], length: int, scheduler: str) -> None:
    """Refuse inputs that a scheduler without broadcasting would read past the end of."""
    for node, spec in zip(graph.inputs, specs, strict=True):
        if node.kind is Kind.TENSOR and length and spec.size != length:
            raise Error(
                f"the {scheduler} scheduler cannot broadcast, but {node.name} is {spec} and the "
                f"output has {length} elements. Use scheduler='builtin'."
            )


@asc.jit(index_bits=64, emulate=True)
def _kernel(*arguments: Any) -> None:
    *addresses, body = arguments
    body(*addresses)


def launch(
    graph: Graph,
    specs: Sequence[TensorSpec],
    shape: Shape,
    blocks: int,
    body: Callable[..., None],
    tiling: Callable[[], Mapping[str, Any]],
    notes: Sequence[str] = (),
) -> Launch:
    """Return the launch in which each core calls `body` with the inputs' and outputs' addresses."""
    outputs = [TensorSpec(shape, node.dtype) for node in graph.outputs]
    for position, overwritten in graph.in_out.items():
        output, source = outputs[position], specs[overwritten]
        if (output.size, output.dtype.itemsize) != (source.size, source.dtype.itemsize):
            raise Error(
                f"the result is {output}, so it cannot overwrite {graph.inputs[overwritten].name}, "
                f"which is {source}. Do not run in place."
            )
    return Launch(
        _kernel, blocks, outputs, (body,), tiling=tiling, in_place=graph.in_out, notes=notes
    )
