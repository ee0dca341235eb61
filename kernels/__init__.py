"""The kernel library, and the schedulers and operator graphs that your own kernels can use."""

from .elementwise.builds import Build, Steps
from .elementwise.declare import formula
from .graph import Graph, Node, apply, cast, filled, functions, scalar, tensor, where
from .graph.rows import row_broadcast, row_sum
from .reduce import reduction
from .schedulers.block import BlockBuilder, BlockConfig, BlockPolicy, BlockSchedule
from .schedulers.builtin import BuiltinTemplate
from .schedulers.program import TilePolicy
from .schedulers.uniform import (
    KernelBuilder,
    KernelConfig,
    KernelSchedule,
    SegmentPolicy,
    UniformSegment,
)
from .schedulers.vector import VectorScheduler

__all__ = [
    "BlockBuilder",
    "BlockConfig",
    "BlockPolicy",
    "BlockSchedule",
    "Build",
    "BuiltinTemplate",
    "Graph",
    "KernelBuilder",
    "KernelConfig",
    "KernelSchedule",
    "Node",
    "SegmentPolicy",
    "Steps",
    "TilePolicy",
    "UniformSegment",
    "VectorScheduler",
    "apply",
    "cast",
    "filled",
    "formula",
    "functions",
    "reduction",
    "row_broadcast",
    "row_sum",
    "scalar",
    "tensor",
    "where",
]
