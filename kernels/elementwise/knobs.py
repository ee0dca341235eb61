"""The knobs that every element-wise operator has, and the scheduler that they select."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perfmodel import Error, Launch, Target, TensorSpec
from perfmodel.host import one_of, truth_value

from ..graph.graph import Graph
from ..graph.precision import in_float32, widened
from ..schedulers import shapes
from ..schedulers.block import DEFAULT_TILE, BlockBuilder, BlockPolicy, tile_sizes
from ..schedulers.builtin import BuiltinTemplate
from ..schedulers.program import TilePolicy
from ..schedulers.uniform import KernelBuilder
from ..schedulers.vector import vector_launch
from .builds import Build, Steps

SCHEDULERS = ("builtin", "uniform", "vector")
_SMALLEST_TILE_TUNED = 512


@dataclass(frozen=True)
class Knobs:
    """None leaves a knob to the vendor's choice for the scheduler and the chip."""

    scheduler: str = "builtin"
    tile: int | Sequence[int] | None = None
    buffer_num: int | None = None
    ub_var_count: float | None = None
    fuse: bool | None = None
    mem_policy: str = "auto"
    mem_level: int = 0
    in_place: bool = False

    def __post_init__(self) -> None:
        one_of("scheduler", self.scheduler, SCHEDULERS)
        truth_value("in_place", self.in_place)
        if self.ub_var_count is not None and self.scheduler != "vector":
            raise Error("ub_var_count belongs to scheduler='vector'. Choose that, or give a tile.")

    @property
    def chosen(self) -> list[str]:
        """The names of the knobs that are not at their defaults."""
        return [x.name for x in dataclasses.fields(self) if getattr(self, x.name) != x.default]

    def launch(
        self,
        graph: Graph,
        target: Target,
        specs: Sequence[TensorSpec],
        shape: shapes.Shape | None = None,
    ) -> Launch:
        """Tile a graph as these knobs say. `shape` asks for more than the inputs broadcast to."""
        graph = self._prepared(graph)
        policy, joint = self._policy(target), shapes.output_shape(graph, specs)
        has_rows = any(node.routine for node in graph.nodes)
        if self.scheduler != "builtin" and shape not in (None, joint):
            raise Error(
                f"the {self.scheduler} scheduler cannot broadcast. Use scheduler='builtin'."
            )
        if self.scheduler == "uniform":
            if has_rows:
                return self._by_rows(graph, target, specs, policy, joint[-1] if joint else 1)
            return self._uniform(graph, target, specs, policy)
        tile = self._tile
        if self.scheduler == "vector" and not has_rows:
            return vector_launch(graph, target, specs, joint, policy, tile, self.ub_var_count)
        return BuiltinTemplate(graph, target, specs, policy, tile=tile, shape=shape).launch()

    def launch_staged(self, graph: Graph, target: Target, specs: Sequence[TensorSpec]) -> Launch:
        """On the 950, launch with casts to and from float32.

        Each cast is a pass through UB of its own. Asking for `fuse` or another scheduler undoes it.
        """
        if not self.follows_vendor(target):
            return self.launch(graph, target, specs)
        return dataclasses.replace(self, fuse=False).launch(in_float32(graph), target, specs)

    def launch_built(
        self, graph: Graph, target: Target, specs: Sequence[TensorSpec], build: Build
    ) -> Launch:
        """Launch in the vendor's steps, or with `fuse=False` in one for each instruction."""
        policy = dataclasses.replace(
            self._policy(target),
            fuse=self.fuse is None and build.steps is not Steps.EACH,
            casts_apart=build.steps in (Steps.CASTS_APART, Steps.THREADS),
        )
        # The reserve decides the vendor's tile, and is no reason to refuse a user's.
        room = target.ub_bytes - build.reserved_ub
        if self.tile is None and room > 0:
            target = dataclasses.replace(target, ub_bytes=room)
        fused_late = self.fuse is None and build.is_fused
        launch = BuiltinTemplate(
            self._prepared(graph), target, specs, policy, tile=self._tile, fused_late=fused_late
        ).launch()
        return dataclasses.replace(launch, notes=[*launch.notes, *filter(None, [build.note])])

    def follows_vendor(self, target: Target) -> bool:
        """Whether these knobs leave the steps to the vendor, on a chip for which it shows them."""
        is_open = not self.fuse and self.scheduler == "builtin"
        return is_open and target.chip.features.register_vectors

    def leaves_threads(self, target: Target) -> bool:
        """Whether the vendor's SIMT function stays one. Either `fuse` asks for vector calls."""
        return self.follows_vendor(target) and self.fuse is None and target.chip.features.simt

    @property
    def _tile(self) -> int | None:
        return None if self.tile is None else math.prod(tile_sizes(self.tile))

    def _prepared(self, graph: Graph) -> Graph:
        graph = widened(graph)
        if self.in_place:
            return Graph(graph.inputs, graph.outputs, graph.in_out or {0: 0})
        return graph

    def _policy(self, target: Target) -> TilePolicy:
        buffer_num = 1 if self.scheduler == "vector" else 2
        fuse = target.chip.features.register_vectors and self.scheduler != "uniform"
        return TilePolicy(
            buffer_num if self.buffer_num is None else self.buffer_num,
            fuse if self.fuse is None else self.fuse,
            self.mem_policy.lower() if isinstance(self.mem_policy, str) else self.mem_policy,
            self.mem_level,
        )

    def _uniform(
        self, graph: Graph, target: Target, specs: Sequence[TensorSpec], policy: TilePolicy
    ) -> Launch:
        if self.tile is not None:
            return _builder(graph, policy, self.tile).launch(target, *specs)
        # Where the default tile would overrun a slot, take the largest that does not.
        config = _builder(graph, policy, DEFAULT_TILE).configure(target, 1).block_param
        width = min(DEFAULT_TILE[1], config.ub_tile_size // config.program.widest)
        return _builder(graph, policy, (1, width or DEFAULT_TILE[1])).launch(target, *specs)

    def _by_rows(
        self,
        graph: Graph,
        target: Target,
        specs: Sequence[TensorSpec],
        policy: TilePolicy,
        row: int,
    ) -> Launch:
        if self.tile is not None and tile_sizes(self.tile) not in ((row,), (1, row)):
            raise Error(
                f"row_sum and row_broadcast need each tile to be one whole row, not {self.tile}. "
                f"Use tile=(1, {row}), or leave it out."
            )
        return _builder(graph, policy, (1, max(row, 1))).launch(target, *specs)


def _builder(graph: Graph, policy: TilePolicy, tile: int | Sequence[int]) -> KernelBuilder:
    block_policy = BlockPolicy(**dataclasses.asdict(policy), tile_shape=tile)
    return KernelBuilder(BlockBuilder(graph, block_policy))


def _tiles(target: Target, *specs: TensorSpec) -> list[int]:
    """Return powers of two, up to what UB holds with one buffer for each input and an output."""
    sizes = [spec.dtype.itemsize for spec in specs if spec.size > 1] or [1]
    most = max(target.ub_bytes // (sum(sizes) + max(sizes)), _SMALLEST_TILE_TUNED)
    return [1 << power for power in range(_SMALLEST_TILE_TUNED.bit_length() - 1, most.bit_length())]


def _fusing(target: Target, *specs: TensorSpec) -> list[bool]:
    return [True, False] if target.chip.features.register_vectors else [False]


RANGES: dict[str, Any] = {
    "tile": _tiles,
    "buffer_num": (1, 2, 3, 4),
    "scheduler": SCHEDULERS,
    "fuse": _fusing,
}
