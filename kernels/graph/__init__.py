"""Operator graphs: formulas over typed parameters, and how they become instructions on UB.

A reduction's graph is ``legalised(Graph([x], [cast(reduce("prod", cast(x, wide)), narrow)]),
chip)``; its `split` gives two parts, and `stage` makes each runnable on a kernel's own tensors.
"""

from . import functions
from .graph import Graph
from .legalise import legalised
from .lowering import Stage, stage
from .nodes import Node, apply, cast, filled, reduce, scalar, tensor, where
from .steps import Counts

__all__ = [
    "Counts",
    "Graph",
    "Node",
    "Stage",
    "apply",
    "cast",
    "filled",
    "functions",
    "legalised",
    "reduce",
    "scalar",
    "stage",
    "tensor",
    "where",
]
