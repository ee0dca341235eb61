"""A graph compiled for one chip: everything about a tile that the host can work out."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from perfmodel import Error
from perfmodel.host import BLOCK_BYTES, Chip, one_of, round_up, truth_value, whole_number

from ..graph.graph import Graph
from ..graph.legalise import legalised
from ..graph.lowering import lower
from ..graph.nodes import MASK, Kind, Node
from ..graph.slots import LEVELS, MOST_BUFFERS, automatic_layout, manual_layout
from ..graph.steps import Action, Schedule

_MOST_COPIES = 8192
"""UB has no more blocks than this."""
_FLAG_IDS = 8
"""Every buffer of a queue holds one while it is free, so the inputs have this many in all."""


@dataclass(frozen=True)
class TilePolicy:
    """How a graph uses UB. A `mem_level` of 0 lets the graph's size choose the level."""

    buffer_num: int = 2
    fuse: bool = False
    mem_policy: str = "auto"
    mem_level: int = 0
    casts_apart: bool = field(default=False, kw_only=True)
    """Whether the casts around a fused function stay passes through UB of their own."""

    def __post_init__(self) -> None:
        if whole_number("buffer_num", self.buffer_num) > _MOST_COPIES:
            raise Error(
                f"buffer_num is {self.buffer_num}, and the limit is {_MOST_COPIES}. "
                "Use fewer; 2 is usual."
            )
        one_of("mem_policy", self.mem_policy, ("auto", "manual"))
        truth_value("fuse", self.fuse)
        if whole_number("mem_level", self.mem_level, 0) not in LEVELS:
            raise Error(f"mem_level must be 0 (choose), 1 or 2, not {self.mem_level}.")
        if self.mem_level and self.mem_policy == "manual":
            raise Error("the manual mem_policy has no levels. Drop mem_level, or use 'auto'.")


class TileProgram:
    """The steps of a tile, their calls and their buffers.

    With `pooled`, slots are numbered and locked as in ATVOSS. Otherwise a graph at level 2 hands
    its buffers over through queues.
    """

    def __init__(self, graph: Graph, policy: TilePolicy, has_mutexes: bool, pooled: bool) -> None:
        manual = policy.mem_policy == "manual"
        self.graph, self.policy, self.has_mutexes = graph, policy, has_mutexes
        self.schedule = schedule = Schedule(
            graph, fuse=policy.fuse, as_written=manual, casts_apart=policy.casts_apart
        )
        counts = schedule.counts
        queues = max(counts.inputs, counts.outputs)
        # Loading a resident input takes an id too.
        ids = _FLAG_IDS - any(node.kind is Kind.RESIDENT for node in graph.nodes)
        can_queue = not pooled and queues <= ids
        # Without mutexes, sharing slots between pipes would cost all overlap.
        prefers_queues = can_queue and not has_mutexes and counts.buffers(2) <= MOST_BUFFERS
        level = policy.mem_level or (2 if prefers_queues else 0)
        self.layout = (
            manual_layout(schedule, policy.buffer_num)
            if manual
            else automatic_layout(schedule, level, policy.buffer_num, scalars_take_slots=pooled)
        )
        has_ids = queues * policy.buffer_num <= ids
        # Locks need no flag ids. Without them, fewer buffers lose less than draining would.
        self.uses_queues = can_queue and self.layout.level == 2 and (has_ids or not has_mutexes)
        if self.uses_queues and not has_ids:
            self.layout = automatic_layout(schedule, 2, ids // queues)
        self.calls = {step: lower(step) for step in schedule.steps if step.body}
        sizes = [node.dtype.itemsize for node in schedule.values if node.dtype is not MASK]
        self.narrowest, self.widest = min(sizes), max(sizes)
        self.phases = [
            {node: self.layout.buffer(node, phase) for node in schedule.values}
            for phase in range(self.layout.buffer_num)
        ]
        """The buffer of each value, for tile numbers modulo `buffer_num`."""
        self.widths = [0] * self.layout.buffers
        """For each buffer, the bytes of its widest element."""
        self.names = ["unused"] * self.layout.buffers
        for phase in self.phases:
            for node, buffer in reversed(phase.items()):
                self.widths[buffer] = max(self.widths[buffer], node.dtype.itemsize)
                self.names[buffer] = self.name_of(node)
        copies = [step for step in schedule.steps if step.action is not Action.COMPUTE]
        self.copied = [node for step in copies for node in step.results + step.operands]
        """The values that a copy reads or writes."""

    @property
    def notes(self) -> list[str]:
        """What a user should know of how their policy was met."""
        if (count := self.layout.buffer_num) == self.policy.buffer_num:
            return []
        return [
            f"buffer_num is {count}, not {self.policy.buffer_num}: a board "
            f"has flag ids for {_FLAG_IDS} input buffers in all, and as many for outputs."
        ]

    def with_graph(self, graph: Graph) -> TileProgram:
        """Return the like program of a graph that is already legal."""
        return _program(graph, self.policy, self.has_mutexes, False)

    def name_of(self, node: Node) -> str:
        """Return what reports call the buffer of a value."""
        stored = self.schedule.stored
        if node.is_input:
            return node.name
        if node not in stored:
            return "temporary"
        return "output" if len(stored) == 1 else f"output{stored.index(node)}"

    def ub_bytes(self, tile: int) -> int:
        """Return the UB that tiles of so many elements need."""
        return sum(round_up(self.room(tile) * width, BLOCK_BYTES) for width in self.widths)

    def room(self, tile: int) -> int:
        """Return the elements that a buffer must have, to serve tiles of so many."""
        return round_up(tile, self.graph.granule)


def compile_tiles(
    graph: Graph, chip: Chip, policy: TilePolicy, *, pooled: bool = False, saturates: bool = True
) -> TileProgram:
    """Return the program of a graph on a chip. Equal requests share one program."""
    if policy.fuse and not chip.features.register_vectors:
        raise Error(f"{chip.name} has no fused vector functions. Leave fuse out, or set it False.")
    legal = legalised(graph, chip, saturates=saturates)
    return _program(legal, policy, chip.features.mutexes, pooled)


_program = functools.lru_cache(maxsize=256)(TileProgram)
