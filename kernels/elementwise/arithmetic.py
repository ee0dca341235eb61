"""Arithmetic operators."""

import numpy as np

from perfmodel.isa.dtypes import Array
from perfmodel.operators.declare import Launch, Target, TensorSpec

from ..graph import functions
from ..graph.graph import Graph
from ..graph.nodes import Node, unify
from .declare import elementwise, formula, parameters
from .knobs import Knobs
from .references import no_cancellation, precisely, promoted


@elementwise(reference=promoted(np.add), tolerance=0)
def add(target: Target, x: TensorSpec, y: TensorSpec, *, knobs: Knobs) -> Launch:
    """x + y."""
    left, right = inputs = parameters(("x", "y"), (x, y))
    return knobs.launch(Graph(inputs, [left + right]), target, (x, y))


@formula(reference=promoted(np.subtract), tolerance=0)
def sub(x: Node, y: Node) -> Node:
    """x - y."""
    return x - y


@formula(reference=promoted(np.multiply), tolerance=0)
def mul(x: Node, y: Node) -> Node:
    """x * y."""
    return x * y


@formula(reference=promoted(np.divide, real=True), tolerance=0)
def div(x: Node, y: Node) -> Node:
    """x / y. Integers divide as float32."""
    return x / y


@formula(reference=precisely(np.floor_divide, real=False), tolerance=1, magnitude=no_cancellation)
def floor_div(x: Node, y: Node) -> Node:
    """x / y, rounded down."""
    return x // y


@formula(reference=precisely(np.mod, real=False), tolerance=1, magnitude=no_cancellation)
def floor_mod(x: Node, y: Node) -> Node:
    """The remainder of x / y that has the sign of y."""
    return x % y


@formula(reference=promoted(np.maximum), tolerance=0)
def maximum(x: Node, y: Node) -> Node:
    """The greater of x and y."""
    return functions.maximum(x, y)


@formula(reference=promoted(np.minimum), tolerance=0)
def minimum(x: Node, y: Node) -> Node:
    """The lesser of x and y."""
    return functions.minimum(x, y)


@formula(name="abs", reference=np.abs, tolerance=0)
def absolute(x: Node) -> Node:
    """The absolute value."""
    return abs(x)


@formula(reference=np.negative, tolerance=0)
def neg(x: Node) -> Node:
    """-x."""
    return -x


@formula(reference=lambda x: x if x.dtype == bool else np.sign(x), tolerance=0)
def sign(x: Node) -> Node:
    """-1, 0 or 1."""
    return functions.sign(x)


@formula(reference=lambda x: x * x, tolerance=0)
def square(x: Node) -> Node:
    """x * x."""
    return x * x


@formula(reference=precisely(np.reciprocal), tolerance=0)
def reciprocal(x: Node) -> Node:
    """1 / x."""
    return functions.reciprocal(x)


@formula(
    reference=precisely(lambda x, *, value: x * value, real=False),
    tolerance=2,
    magnitude=no_cancellation,
)
def muls(x: Node, *, value: float = 2) -> Node:
    """x * value."""
    return x * value


def _lerp_terms(start: Array, end: Array, weight: Array) -> Array:
    return np.asarray(abs(start) + abs(weight * (end - start)))


@formula(
    reference=precisely(lambda start, end, weight: start + weight * (end - start)),
    tolerance=2,
    magnitude=precisely(_lerp_terms),
)
def lerp(start: Node, end: Node, weight: Node) -> Node:
    """start + weight * (end - start)."""
    start, end, weight = _floats(start, end, weight)
    return start + weight * (end - start)


@formula(
    reference=precisely(lambda x, y, z, *, value: x + value * (y / z)),
    tolerance=2,
    magnitude=precisely(lambda x, y, z, *, value: abs(x) + abs(value * (y / z))),
)
def addcdiv(x: Node, y: Node, z: Node, *, value: float = 1.0) -> Node:
    """x + value * y / z."""
    x, y, z = _floats(x, y, z)
    return x + y / z * value


def _floats(*inputs: Node) -> list[Node]:
    return [functions.real(each) for each in unify(*inputs, real=True)]
