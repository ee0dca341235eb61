"""Operators that convert, round, move or fill."""

from collections.abc import Sequence

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec
from perfmodel.host import Array, as_dtype

from ..graph import functions, nodes
from ..graph.graph import Graph
from ..graph.nodes import Node, filled
from ..graph.promotion import represents
from ..schedulers.shapes import broadcast_shape
from . import builds, refined
from .declare import elementwise, formula, parameters
from .knobs import Knobs
from .references import Reference
from .rounding import converted


def _cast(x: Array, *, to: str, round_mode: str | None, saturates: bool) -> Array:
    return converted(x, to, round_mode, saturates=saturates)


@formula(reference=_cast, tolerance=0)
def cast(x: Node, *, to: str = "float32", round_mode: str | None = None) -> Node:
    """Convert to the dtype `to`. By default floats truncate to integers; the rest round to even."""
    return nodes.cast(x, to, round_mode)


def _on_floats(function: Reference) -> Reference:
    return lambda x: function(x) if as_dtype(x.dtype).is_float() else x


@formula(reference=_on_floats(np.trunc), tolerance=0, refined=refined.trunc, build=builds.TRUNC)
def trunc(x: Node) -> Node:
    """Round towards 0."""
    return functions.trunc(x)


@formula(reference=_on_floats(np.floor), tolerance=0)
def floor(x: Node) -> Node:
    """Round down."""
    return functions.floor(x)


@formula(reference=_on_floats(np.ceil), tolerance=0)
def ceil(x: Node) -> Node:
    """Round up."""
    return functions.ceil(x)


@formula(name="round", reference=_on_floats(np.rint), tolerance=0)
def nearest(x: Node) -> Node:
    """Round to the nearest whole number, and ties to the even one."""
    return functions.rint(x)


@formula(reference=np.asarray, tolerance=0)
def tensor_move(x: Node) -> Node:
    """Copy x through UB."""
    return x


@formula(reference=np.zeros_like, tolerance=0)
def zeros_like(x: Node) -> Node:
    """Zeros in the shape and type of x, which is not read."""
    return filled(0, x.dtype)


@formula(reference=np.ones_like, tolerance=0)
def ones_like(x: Node) -> Node:
    """Ones in the shape and type of x, which is not read."""
    return filled(1, x.dtype)


@formula(reference=lambda x, *, value: np.full_like(x, value), tolerance=0)
def fill(x: Node, *, value: float = 1) -> Node:
    """`value` in the shape and type of x, which is not read."""
    if x.dtype.is_int() and not represents(x.dtype, value):
        raise Error(f"{value} is no {x.dtype} value. Choose another value or dtype.")
    return filled(bool(value) if x.dtype.kind == "bool" else value, x.dtype)


@elementwise(reference=lambda x, *, size: np.broadcast_to(x, size), tolerance=0)
def broadcast_to(target: Target, x: TensorSpec, *, size: Sequence[int], knobs: Knobs) -> Launch:
    """Repeat x along its axes of size 1, and along new leading axes, to the shape `size`."""
    shape = TensorSpec(size, x.dtype).shape
    if broadcast_shape({"x": x.shape, "size": shape}) != shape:
        raise Error(
            f"x is {x}, which is larger than size {list(shape)}. Give a size that covers it."
        )
    inputs = parameters(["x"], [x], shape)
    return knobs.launch(Graph(inputs, inputs), target, [x], shape)
