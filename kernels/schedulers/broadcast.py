"""The built-in operators' tiling of several axes, along which some inputs repeat."""

from __future__ import annotations

import dataclasses
import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from perfmodel import Target, TensorSpec, asc
from perfmodel.host import BLOCK_BYTES, MOST_BURSTS, ceil_div, round_up

from ..common.buffers import dense_strides
from ..graph.graph import Graph, rebuilt, rewrite
from ..graph.nodes import Kind, Node, Operand, Routine
from .expansion import Expansion
from .flat import largest_tile
from .geometry import Cut, Strides, fuse_axes
from .placement import Ub, built_in_ub
from .program import TileProgram
from .runners import runner
from .shapes import Shape
from .transfers import Transfers, copy_run

_MOST_NDDMA_AXES = 5
_LONG_ROW_BYTES = 4096

Place = tuple[list[int], int]
"""A tile's first index on each axis up to the cut, and its steps along that one."""
_PACKED_AS = {2: asc.uint16, 4: asc.uint32}
_EVERY_ELEMENT = 7


class _Packed(NamedTuple):
    """The place of a tile whose rows touch in UB, as they do in GM."""

    indexes: list[int]
    steps: int


@dataclass(frozen=True)
class BroadcastPlan:
    """Each core takes `share` consecutive tiles, and the first `longer_cores` one more."""

    program: TileProgram
    cut: Cut
    strides: Mapping[int, Strides]
    """By the position of a tensor input."""
    by_nddma: bool
    share: int
    block_num: int
    longer_cores: int
    packs_rows: bool = False
    """Whether ragged rows lose their padding in UB, and so leave in one burst."""

    @property
    def tile(self) -> int:
        return self.cut.former * self.cut.step_lanes

    @property
    def residents(self) -> dict[int, Node]:
        """The inputs that stay in UB from tile to tile, by position."""
        graph = self.program.graph
        return {graph.positions[x.name]: x for x in graph.nodes if x.kind is Kind.RESIDENT}

    @property
    def ub_bytes(self) -> int:
        room = self.program.room(self.tile)
        sizes = [round_up(room * x.dtype.itemsize, BLOCK_BYTES) for x in self.residents.values()]
        return self.program.ub_bytes(self.tile) + sum(sizes) * (1 if self.by_nddma else 2)

    def run(self, *arguments: Any) -> None:
        """In a kernel: compute this core's part. The inputs come first, then the outputs."""
        core, cut, ub = asc.get_block_idx(), self.cut, built_in_ub(self.program.has_mutexes)
        first_sweep, first_part = divmod(self._first_tile(core), cut.parts)
        last_sweep, last_part = divmod(self._first_tile(core + 1) - 1, cut.parts)
        transfers = _BroadcastTransfers(self, arguments)
        residents = [_Resident(ub, self, transfers, *each) for each in self.residents.items()]
        tiles = runner(ub, self.program, transfers, self.tile)
        changing = [each for each in residents if each.lifetime * cut.parts < cut.tiles]
        full_parts = cut.shape[cut.axis] // cut.former

        def run_sweep(sweep: int, start: int, stop: int, stale: Sequence[_Resident]) -> None:
            outer, before = cut.locate(sweep), sweep * cut.parts
            for resident in stale:
                resident.load(outer)
            for part in asc.range(start, min(stop, full_parts)):
                tiles.run(before + part, ([*outer, part * cut.former], cut.former), self.tile)
            if stop > full_parts:
                place = [*outer, full_parts * cut.former], cut.tail
                tiles.run(before + full_parts, place, cut.tail * cut.step_lanes)

        def expiring(sweep: int) -> list[_Resident]:
            return [each for each in changing if sweep % each.lifetime == 0]

        # The partial sweeps at either end stay out of the loop, so that its iterations are alike.
        if first_sweep == last_sweep:
            run_sweep(first_sweep, first_part, last_part + 1, residents)
        else:
            run_sweep(first_sweep, first_part, cut.parts, residents)
            for sweep in asc.range(first_sweep + 1, last_sweep):
                run_sweep(sweep, 0, cut.parts, expiring(sweep))
            run_sweep(last_sweep, 0, last_part + 1, expiring(last_sweep))
        ub.close()

    def _first_tile(self, core: int) -> int:
        return min(core * self.share + min(core, self.longer_cores), self.cut.tiles)

    def describe(self) -> dict[str, Any]:
        """Return the tiling, under the vendor's names where it has any."""
        return {
            "blockNum": self.block_num,
            "blockFormer": self._first_tile(1),
            "blockTail": self.cut.tiles - self._first_tile(self.block_num - 1),
            "outputDims": list(self.cut.shape),
            "inputStrides": [list(each) for each in self.strides.values()],
            "ubSplitAxis": self.cut.axis,
            "ubFormer": self.cut.former,
            "ubOuter": self.cut.parts,
            "ubTail": self.cut.tail,
            "expansion": "nddma" if self.by_nddma else "ub",
            "resident": [node.name for node in self.residents.values()],
            "bufferCount": self.program.layout.buffers,
            "memLevel": self.program.layout.level,
        }


def plan_broadcast(
    plain: TileProgram, target: Target, specs: Sequence[TensorSpec], shape: Shape, tile: int | None
) -> BroadcastPlan:
    """Tile a broadcast. `plain` is the program that the graph has on inputs of one shape."""
    used = {node.name for node in plain.graph.nodes if node.kind is Kind.TENSOR}
    tensors = {plain.graph.positions[name] for name in used}
    fused, strides = fuse_axes({each: specs[each].shape for each in sorted(tensors)}, shape)
    repeated = [(specs[each].dtype.itemsize, own) for each, own in strides.items() if 0 in own]
    by_nddma = target.chip.features.nddma and not _prefers_ub(repeated, fused[-1])
    # The vendor's template, which is for chips with NDDMA, leaves its rows padded.
    packs_rows = not target.chip.features.nddma
    extra = 0
    while True:
        buffers = plain.layout.buffers + extra + (0 if by_nddma else len(repeated))
        most = tile or largest_tile(plain, target.ub_bytes, buffers)
        pitch = fused[-1]
        if not by_nddma:
            if any(pitch * itemsize % BLOCK_BYTES for itemsize, _ in repeated):
                pitch = round_up(pitch, BLOCK_BYTES // plain.narrowest)
            most = min(most, MOST_BURSTS * pitch)
        cut = Cut.of(fused, pitch, most)
        if by_nddma and len(fused) - cut.axis > _MOST_NDDMA_AXES:
            by_nddma = False
            continue
        graph = _with_expansions(plain.graph, cut, strides, by_nddma)
        program = plain.with_graph(graph)
        is_chosen = tile is not None or target.cores != target.chip.core.count
        shares = _shares(cut, target, is_chosen)
        plan = BroadcastPlan(program, cut, strides, by_nddma, *shares, packs_rows)
        # Expanding can change the graph's memory level, or give a bare copy a second buffer.
        if tile or plan.ub_bytes <= target.ub_bytes:
            return plan
        extra += 1


def _prefers_ub(repeated: Sequence[tuple[int, Strides]], row: int) -> bool:
    """Whether the vendor expands with the vector unit although the chip has NDDMA."""
    has_long_rows = any(own[-1] and row * itemsize >= _LONG_ROW_BYTES for itemsize, own in repeated)
    itemsize = repeated[0][0]
    return has_long_rows or (itemsize <= 2 and row * itemsize % BLOCK_BYTES == 0)


def _shares(cut: Cut, target: Target, evenly: bool) -> tuple[int, int, int]:
    if evenly:
        blocks = min(target.cores, cut.tiles)
        return cut.tiles // blocks, blocks, cut.tiles % blocks
    share = ceil_div(cut.tiles, target.cores)
    return share, ceil_div(cut.tiles, share), 0


def _expansion(cut: Cut, strides: Strides) -> Expansion:
    return Expansion(cut.inner, tuple(not stride for stride in strides[cut.axis :]))


def _with_expansions(
    graph: Graph, cut: Cut, strides: Mapping[int, Strides], by_nddma: bool
) -> Graph:
    """Make residents of the inputs that outlast a tile, and expand the others that repeat."""

    def replace(node: Node, operands: list[Operand]) -> Node:
        if node.kind is not Kind.TENSOR:
            return rebuilt(node, operands)
        own = strides[graph.positions[node.name]]
        if cut.lifetime(own) * cut.parts > 1:
            return dataclasses.replace(node, kind=Kind.RESIDENT)
        if by_nddma or all(own[cut.axis :]):
            return node
        routine = Routine(_expansion(cut, own), _unchanged)
        return Node(Kind.ROUTINE, "broadcast", node.dtype, (node,), routine=routine)

    return Graph(graph.inputs, rewrite(graph.outputs, replace), graph.in_out)


def _unchanged(values: Any) -> Any:
    return values


class _BroadcastTransfers(Transfers):
    """Copies tiles of rows. An input that repeats arrives expanded by NDDMA, or else compact."""

    def __init__(self, plan: BroadcastPlan, arguments: Sequence[Any]) -> None:
        super().__init__(plan.program.graph, arguments)
        self._plan, self._cut = plan, plan.cut
        self._output_strides = dense_strides(plan.cut.shape)
        self._ub_strides = dense_strides((plan.cut.former, *plan.cut.inner))
        self._inner = plan.cut.shape[plan.cut.axis + 1 :]

    def copy_in(self, position: int, local: asc.LocalTensor, place: Place) -> None:
        indexes, steps = place
        strides = self._plan.strides[position]
        source = self.inputs[position][_offset(indexes, strides) :]
        sizes, strides = (steps, *self._inner), strides[self._cut.axis :]
        if self._plan.by_nddma and not all(strides):
            params = asc.NdDmaParams(strides[::-1], self._ub_strides[::-1], sizes[::-1])
            asc.data_copy(local, source, params)
            return
        rows = math.prod(itertools.compress(sizes[:-1], strides))
        if strides[-1]:
            self._copy_rows(local, source, rows, sizes[-1])
        else:  # a burst shorter than a block fills the block with its first element
            asc.data_copy_pad(local, source, asc.DataCopyExtParams(rows, local.dtype.itemsize))

    def packed(self, local: asc.LocalTensor, place: Place) -> Place:
        """Close the gaps between ragged rows, since a store pays dearly for each of those."""
        *outer, row = place[1], *self._inner
        rows, itemsize = math.prod(outer), local.dtype.itemsize
        is_ragged = rows > 1 and row * itemsize % BLOCK_BYTES and row != self._cut.pitch
        if not (self._plan.packs_rows and is_ragged and itemsize in _PACKED_AS):
            return place
        bits = local.reinterpret_cast(_PACKED_AS[itemsize])
        params = asc.GatherMaskParams(1, rows, self._cut.pitch * itemsize // BLOCK_BYTES, 0)
        asc.gather_mask(bits, bits, _EVERY_ELEMENT, True, row, params)
        return _Packed(*place)

    def copy_out(self, position: int, local: asc.LocalTensor, place: Place) -> None:
        indexes, steps = place
        *outer, row = steps, *self._inner
        target = self.outputs[position][_offset(indexes, self._output_strides) :]
        if isinstance(place, _Packed):
            copy_run(target, local, math.prod(outer) * row)
        else:
            self._copy_rows(target, local, math.prod(outer), row)

    def _copy_rows(self, dst: Any, src: Any, rows: int, row: int) -> None:
        """Copy rows that are packed in GM and a pitch apart in UB."""
        if rows == 1 or row == self._cut.pitch:
            copy_run(dst, src, rows * row)
            return
        itemsize = dst.dtype.itemsize
        gap = (self._cut.pitch - row) * itemsize // BLOCK_BYTES
        gaps = (0, gap) if isinstance(dst, asc.LocalTensor) else (gap, 0)
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, row * itemsize, *gaps))


def _offset(indexes: Sequence[int], strides: Sequence[int]) -> int:
    offset: int = sum(map(operator.mul, indexes, strides))
    return offset


class _Resident:
    """An input that is expanded once to a full tile, and serves `lifetime` sweeps."""

    def __init__(
        self, ub: Ub, plan: BroadcastPlan, transfers: Transfers, position: int, node: Node
    ) -> None:
        self._ub, self._plan, self._transfers, self._position = ub, plan, transfers, position
        self.lifetime = plan.cut.lifetime(plan.strides[position])
        nbytes = plan.program.room(plan.tile) * node.dtype.itemsize
        self._expanded = self._loaded = ub.scratch(node.name, nbytes).reinterpret_cast(node.dtype)
        if not plan.by_nddma:
            self._loaded = ub.scratch(f"{node.name}, compact", nbytes).reinterpret_cast(node.dtype)
        transfers.given[node] = self._expanded

    def load(self, outer: list[int]) -> None:
        plan = self._plan
        self._ub.hand_over(asc.HardEvent.V_MTE2)
        self._transfers.copy_in(self._position, self._loaded, ([*outer, 0], plan.cut.former))
        self._ub.hand_over(asc.HardEvent.MTE2_V)
        if not plan.by_nddma:
            expand = _expansion(plan.cut, plan.strides[self._position])
            expand(self._expanded, self._loaded, plan.tile)
