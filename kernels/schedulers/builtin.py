"""The template of the vendor's own operators: any graph, on inputs that broadcast."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from perfmodel import Error, Launch, Target, TensorSpec
from perfmodel.host import whole_number

from ..graph.graph import Graph
from ..graph.nodes import Kind
from . import shapes
from .broadcast import BroadcastPlan, plan_broadcast
from .flat import FlatPlan, plan_flat
from .program import TilePolicy, compile_tiles


class BuiltinTemplate:
    """Tiles a graph on the host. Return its `launch`, or call its `run` in your own kernel.

    By default the policy double buffers, and fuses where the chip can. `shape` asks for an
    output larger than the inputs broadcast to. `fused_late` tiles for the policy's buffers and
    then fuses everything, as the vendor's compiler does.
    """

    def __init__(
        self,
        graph: Graph,
        target: Target,
        specs: Sequence[TensorSpec],
        policy: TilePolicy | None = None,
        *,
        tile: int | None = None,
        shape: shapes.Shape | None = None,
        fused_late: bool = False,
    ) -> None:
        if any(node.routine and node.routine.crosses_lanes for node in graph.nodes):
            raise Error("row_sum and row_broadcast need tiles of one row. Use scheduler='uniform'.")
        self._graph, self._specs = graph, specs
        joint = shapes.output_shape(graph, specs)
        self._shape = shapes.broadcast_shape({"the inputs": joint, "the output": shape or ()})
        policy = policy or TilePolicy(fuse=target.chip.features.register_vectors)
        program = compile_tiles(graph, target.chip, policy, saturates=target.saturates)
        target = program.graph.within(target)
        tile = None if tile is None else whole_number("tile", tile)
        length = math.prod(self._shape)
        read = [graph.positions[node.name] for node in graph.nodes if node.kind is Kind.TENSOR]
        self._plan: FlatPlan | BroadcastPlan
        if length and any(specs[position].size != length for position in read):
            self._plan = plan_broadcast(program, target, specs, self._shape, tile)
        else:
            self._plan = plan_flat(program, target, length, tile)
        if fused_late:
            fusing = dataclasses.replace(policy, fuse=True, casts_apart=False)
            fused = compile_tiles(graph, target.chip, fusing, saturates=target.saturates)
            program = fused.with_graph(self._plan.program.graph)
            self._plan = dataclasses.replace(self._plan, program=program)
        self.block_num = self._plan.block_num
        """The cores to launch."""

    def run(self, *arguments: object) -> None:
        """In a kernel: compute this core's part. The inputs come first, then the outputs."""
        self._plan.run(*arguments)

    def launch(self) -> Launch:
        """Return the whole launch, for an operator's host side to return in turn."""
        plan = self._plan
        return shapes.launch(
            self._graph,
            self._specs,
            self._shape,
            plan.block_num,
            plan.run,
            plan.describe,
            plan.program.notes,
        )
