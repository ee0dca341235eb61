"""The block layer of ATVOSS: one core's walk over its elements, in a pool of equal slots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from perfmodel import Error, Target, asc
from perfmodel.host import round_down, round_up, whole_number

from ..graph.graph import Graph
from ..graph.nodes import Kind, Node
from ..graph.rows import require_whole_rows
from ..graph.steps import Action, TileStep
from .placement import PipedUb
from .program import TilePolicy, TileProgram, compile_tiles
from .runners import LockedTiles
from .transfers import Transfers

Segment = tuple[int, int]
"""An offset and a length, in elements."""

DEFAULT_TILE = (1, 4096)
_FLAT_UNIT = 32
_SLOT_ALIGNMENT = 1024
_TILES_TRACED = 3


@dataclass(frozen=True)
class BlockPolicy(TilePolicy):
    """A `TilePolicy` with a tile shape: W, (W,) or (H, W). Only W counts, as in ATVOSS."""

    tile_shape: int | Sequence[int] = field(default=DEFAULT_TILE, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tile_shape", tile_sizes(self.tile_shape))

    @property
    def tile(self) -> int:
        """The elements in a tile."""
        return tile_sizes(self.tile_shape)[-1]

    @property
    def unit(self) -> int:
        """The elements that are never divided between cores."""
        return self.tile if len(tile_sizes(self.tile_shape)) == 2 else _FLAT_UNIT


def tile_sizes(tile: int | Sequence[int]) -> tuple[int, ...]:
    """Return a tile as one or two checked sizes."""
    sizes = tile if isinstance(tile, Sequence) and not isinstance(tile, str) else [tile]
    if len(sizes) not in (1, 2):
        raise Error(f"a tile is W or (H, W), not {tile!r}.")
    return tuple(whole_number("tile", each) for each in sizes)


@dataclass(frozen=True)
class BlockConfig:
    """What the host works out for the block layer."""

    program: TileProgram
    basic_block: int
    max_buffer_count: int
    ub_tile_size: int


class BlockSchedule:
    """Full tiles, then a tail that is copied exactly but computed at full length."""

    def make_schedule_config(self, block: BlockBuilder, target: Target, kernel_config: Any) -> Any:
        """On the host: return the record that `run` is given."""
        graph, policy = block.graph, block.policy
        if any(node.routine for node in graph.nodes):
            require_whole_rows(graph)
            _check_rows(policy, kernel_config)
        program = compile_tiles(graph, target.chip, policy, pooled=True, saturates=target.saturates)
        parameters = len(graph.inputs) + len(graph.outputs)
        used = 1 + max(number for phase in program.phases for number in phase.values())
        count = max(policy.buffer_num * parameters + program.layout.local_variables, used)
        slot_bytes = round_down(program.graph.within(target).ub_bytes // count, _SLOT_ALIGNMENT)
        return BlockConfig(program, policy.tile, count, slot_bytes)

    def run(self, config: Any, arguments: Sequence[Any], segments: Sequence[Segment]) -> None:
        """On a core: compute the elements of `segments`."""
        program, tile = config.program, config.basic_block
        # A tile too large for its slot grows the slots, and so overflows UB with a listing.
        size = max(
            config.ub_tile_size, round_up(program.room(tile) * program.widest, _SLOT_ALIGNMENT)
        )
        transfers = Transfers(program.graph, arguments)
        tiles = LockedTiles(PipedUb(), program, transfers, [size] * config.max_buffer_count)
        for offset, length in segments:
            whole_loop, tail = divmod(length, tile)
            for index in asc.range(whole_loop):
                tiles.run(index, (offset + index * tile, tile), tile)
            if tail:
                tiles.run(whole_loop, (offset + whole_loop * tile, tail), tile)

    def describe(self, config: Any, first_segment: Segment) -> dict[str, Any]:
        """Return this layer's part of the reported tiling."""
        if not isinstance(config, BlockConfig):
            return {}
        return {
            "BASIC_BLOCK": config.basic_block,
            "MAX_BUFFER_COUNT": config.max_buffer_count,
            "UB_TILE_SIZE": config.ub_tile_size,
            "memLevel": config.program.layout.level,
            "core0Trace": _trace(config, first_segment),
        }


@dataclass(frozen=True)
class BlockBuilder:
    """The block operator of a graph. Replace `schedule` to change its record or its tile loop."""

    graph: Graph
    policy: BlockPolicy = field(default_factory=BlockPolicy)
    schedule: BlockSchedule = field(default_factory=BlockSchedule)


def _check_rows(policy: BlockPolicy, kernel_config: Any) -> None:
    if policy.tile_shape != (1, policy.tile) or getattr(kernel_config, "tail_num", 0) % policy.tile:
        raise Error(
            "row_sum and row_broadcast need each tile to be one whole row. "
            "Use tile=(1, W), where W is the length of the last axis."
        )


def _trace(config: BlockConfig, segment: Segment) -> list[str]:
    """List the instructions of a segment's first tiles, with their slots."""
    program, tile, (first, length) = config.program, config.basic_block, segment
    return [
        _line(program, step, index, f"{first + start} {min(tile, length - start)}", tile)
        for index, start in enumerate(range(0, length, tile)[:_TILES_TRACED])
        for step in program.schedule.steps
    ]


def _line(program: TileProgram, step: TileStep, index: int, extent: str, tile: int) -> str:
    graph, buffers = program.graph, program.phases[index % len(program.phases)]

    def slots(operands: Sequence[Node | float]) -> str:
        return " ".join(
            f"s{buffers[x]}" if isinstance(x, Node) and x.kind is not Kind.SCALAR else "scalar"
            for x in operands
        )

    if step.action is Action.COPY_IN:
        return f"CopyIn {slots(step.results)} p{step.position + 1} {extent}"
    if step.action is Action.COPY_OUT:
        position = graph.in_out.get(step.position, len(graph.inputs) + step.position)
        return f"CopyOut {slots(step.operands)} p{position + 1} {extent}"
    if len(step.body) > 1:
        return f"Fused {slots(step.results + step.operands)} {tile}"
    [node] = step.body
    return f"{node.name.title().replace('_', '')} {slots([node, *node.operands])} {tile}"
