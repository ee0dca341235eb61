"""Comparisons, and operators on their results."""

import numpy as np

from perfmodel.asc import bool_

from ..graph import functions
from ..graph.nodes import Node, cast, where
from .declare import formula
from .references import promoted


@formula(reference=promoted(np.equal))
def equal(x: Node, y: Node) -> Node:
    """x == y."""
    return functions.equal(x, y)


@formula(reference=promoted(np.not_equal))
def not_equal(x: Node, y: Node) -> Node:
    """x != y."""
    return functions.not_equal(x, y)


@formula(reference=promoted(np.less))
def less(x: Node, y: Node) -> Node:
    """x < y."""
    return x < y


@formula(reference=promoted(np.less_equal))
def less_equal(x: Node, y: Node) -> Node:
    """x <= y."""
    return x <= y


@formula(reference=promoted(np.greater))
def greater(x: Node, y: Node) -> Node:
    """x > y."""
    return x > y


@formula(reference=promoted(np.greater_equal))
def greater_equal(x: Node, y: Node) -> Node:
    """x >= y."""
    return x >= y


@formula(reference=lambda x: x == 0, dtype="bool")
def logical_not(x: Node) -> Node:
    """Whether x is false or 0."""
    return ~x if x.dtype is bool_ else functions.equal(x, 0)


@formula(reference=lambda x, y: (x != 0) & (y != 0), dtype="bool")
def logical_and(x: Node, y: Node) -> Node:
    """Whether both x and y are true."""
    return cast(x, bool_) & cast(y, bool_)


@formula(reference=lambda x, y: (x != 0) | (y != 0), dtype="bool")
def logical_or(x: Node, y: Node) -> Node:
    """Whether x or y is true."""
    return cast(x, bool_) | cast(y, bool_)


@formula(
    reference=lambda condition, x, y: promoted(lambda a, b: np.where(condition != 0, a, b))(x, y),
    tolerance=0,
    dtype=("bool", "float16", "float16"),
)
def select(condition: Node, x: Node, y: Node) -> Node:
    """x where the condition is true, and else y."""
    return where(condition, x, y)
