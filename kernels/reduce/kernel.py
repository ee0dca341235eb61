"""The device side of the reduce template."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from perfmodel import asc

from ..common.buffers import global_tensor, scratch
from .fold import Folder, Transposer
from .matrix import Matrix, fill, fill_in_registers
from .parts import Runner
from .phases import MOST_LEVELS, Phase, leaf_count
from .tiles import Layout, Loop, Piece
from .transfer import ONCE, load_tile, send

_SUBTREE_LEVELS = 3


@asc.jit(index_bits=64, emulate=True)
def reduce_kernel(*arguments: Any) -> None:
    """Take the inputs, the output, a workspace if there are two phases, and then the phases.

    The first of two phases leaves each core's partial results in its row of the workspace.
    """
    *addresses, (first, *later) = arguments
    inputs = [global_tensor(*each) for each in zip(addresses, first.before.inputs, strict=False)]
    output, *workspace = addresses[len(inputs) :]
    pipe = asc.TPipe()
    if not later:
        _Reducer(pipe, first, inputs, global_tensor(output, first.after.output)).run()
        return
    (second,) = later
    partials = global_tensor(workspace[0], first.dtype)
    own_row = partials[asc.get_block_idx() % first.group * second.tiles.strides[1] :]
    _Reducer(pipe, first, inputs, own_row).run()
    asc.sync_all()
    pipe.reset()
    _Reducer(pipe, second, [partials], global_tensor(output, second.after.output)).run()


class _Reducer:
    """One core's part of one phase."""

    def __init__(
        self,
        pipe: asc.TPipe,
        phase: Phase,
        sources: Sequence[asc.GlobalTensor],
        dst: asc.GlobalTensor,
    ) -> None:
        def wide(name: str, size: int) -> asc.LocalTensor:
            return scratch(pipe, name, phase.dtype, size)

        self._phase, self._tiles, self._sources, self._dst = phase, phase.tiles, sources, dst
        self._inputs = [asc.TQue(asc.TPosition.VECIN, name="input") for _ in sources]
        for queue, source in zip(self._inputs, sources, strict=True):
            nbytes = phase.tile_size * source.dtype.itemsize
            pipe.init_buffer(queue, phase.before.queue_length, nbytes)
        names = () if phase.before.is_empty else ("wide", "wide partner")
        self._wide = [wide(name, phase.tile_size) for name in names]
        self._before = Runner(pipe, phase.before, phase.tile_size)
        self._output = asc.TQue(asc.TPosition.VECOUT, name="output")
        pipe.init_buffer(self._output, phase.output_buffers, phase.result_size * dst.dtype.itemsize)
        self._reduced = None if phase.after.is_empty else wide("reduced", phase.result_size)
        self._after = Runner(pipe, phase.after, phase.result_size)
        self._cache = Matrix(wide("cache", phase.levels * phase.partial_size), phase.partial_size)
        transposer = Transposer(pipe, phase.dtype) if phase.transposes else None
        calls, name = phase.chip.calls, phase.dtype.name
        has_repeats = name not in calls["duplicate"].by_count
        self._fill = fill if has_repeats else fill_in_registers
        self._folder = Folder(
            phase.combiner,
            phase.chip.features.register_vectors,
            transposer,
            accumulates=name in calls["accumulation"].types,
            has_repeats=has_repeats,
        )

    def run(self) -> None:
        phase, tiles = self._phase, self._tiles
        team, member = divmod(asc.get_block_idx(), phase.group)
        kept = _share(team, phase.kept_per_core, tiles.kept.tiles)
        reduced = _share(member, phase.reduced_per_core, tiles.reduced.tiles)
        for number in asc.range(kept.start, kept.stop):
            self._produce(tiles.piece(tiles.kept, number), reduced)

    def _produce(self, kept: Piece, reduced: _Share) -> None:
        """Reduce some tiles that have the same outputs, and copy those out."""
        layout = self._tiles.layout(kept.extent)
        output = self._output.alloc_tensor(self._dst.dtype)
        if self._reduced is None:
            self._accumulate(output, kept, reduced)
        else:
            self._accumulate(self._reduced, kept, reduced)
            self._after(output, [self._reduced], self._tiles.result_count(layout))
        send(self._output, self._dst[kept.position :], output, *self._result_bursts(layout))

    def _result_bursts(self, layout: Layout) -> tuple[int, Loop]:
        """Return the length of each run of a tile's results, and the loop over those runs."""
        if self._tiles.pattern.ends_reduced:
            return layout.rows, ONCE
        if layout.padded_runs:
            return layout.run, Loop(layout.padded_runs, layout.run, layout.run_pitch)
        return layout.columns, ONCE

    def _accumulate(self, dst: asc.LocalTensor, kept: Piece, reduced: _Share) -> None:
        """Combine tiles as a balanced tree, in the way that a binary counter carries.

        The tree has a power of two of leaves. The tiles beyond those join the first leaves.
        """
        call, leaves = self._phase.combiner.call, leaf_count(int(reduced.stop - reduced.start))
        count = self._tiles.result_count(self._tiles.layout(kept.extent))
        levels = leaves.bit_length() - 1
        if levels > MOST_LEVELS:
            # A counter's carries never repeat, so none of its steps could be predicted.
            levels = _SUBTREE_LEVELS
        for leaf in asc.range(leaves):
            carries = 0
            while carries < levels and (leaf + 1) % (2 << carries) == 0:
                carries += 1
            ends_first_tree = carries == levels and leaf < 1 << levels
            partial = dst if ends_first_tree else self._cache.at(carries)
            number = reduced.start + leaf
            has_partner = number + leaves < reduced.stop
            self._fold(partial, kept, [number, number + leaves] if has_partner else [number])
            for level in range(carries):
                call(partial, self._cache.at(level), partial, count)
            if carries == levels and not ends_first_tree:
                call(dst, dst, partial, count)

    def _fold(self, dst: asc.LocalTensor, kept: Piece, numbers: Sequence[int]) -> None:
        """Reduce one tile, or two as one."""
        layout = self._tiles.layout(kept.extent)
        tile, *partners = (self._prepare(kept, number, slot) for slot, number in enumerate(numbers))
        for partner in partners:
            self._phase.combiner.call(tile, tile, partner, layout.size)
            self._release(partner)
        matrix = Matrix(tile, layout.pitch)
        if self._tiles.pattern.ends_reduced:
            self._folder.across(dst, matrix, layout.rows, layout.columns)
        else:
            self._folder.down(dst, matrix, layout.rows)
        self._release(tile)

    def _prepare(self, kept: Piece, number: int, slot: int) -> asc.LocalTensor:
        """Load a tile, run what precedes the reduction, and make its gaps harmless."""
        tiles = self._tiles
        reduced = tiles.piece(tiles.reduced, number)
        layout = tiles.layout(kept.extent, reduced.extent)
        loop_mode = self._phase.chip.features.nddma
        loaded = []
        for queue, source in zip(self._inputs, self._sources, strict=True):
            tile = queue.alloc_tensor(source.dtype)
            load_tile(tile, source[kept.offset + reduced.offset :], layout, tiles.packed, loop_mode)
            queue.enque(tile)
            loaded.append(queue.deque(source.dtype))
        if self._wide:
            wide = self._wide[slot]
            self._before(wide, loaded, layout.loaded_rows * layout.pitch)
            for queue, tile in zip(self._inputs, loaded, strict=True):
                queue.free_tensor(tile)
        else:
            (wide,) = loaded
        self._pad(wide, layout)
        return wide

    def _release(self, tile: asc.LocalTensor) -> None:
        if not self._wide:
            self._inputs[0].free_tensor(tile)

    def _pad(self, tile: asc.LocalTensor, layout: Layout) -> None:
        """Fill with the identity whatever will be combined, but was not loaded."""
        identity = self._phase.combiner.identity(tile.dtype)
        if not self._tiles.pattern.ends_reduced:
            loaded = layout.loaded_rows * layout.pitch
            self._fill(Matrix(tile, layout.size), identity, 1, loaded, layout.size)
            return
        if layout.padded_runs:
            runs = layout.rows * layout.padded_runs
            self._fill(Matrix(tile, layout.run_pitch), identity, runs, layout.run, layout.run_pitch)
        self._fill(
            Matrix(tile, layout.pitch), identity, layout.rows, layout.loaded_columns, layout.pitch
        )


class _Share(NamedTuple):
    """Not a `range`, which would hide from the fast engine how it moves with the block."""

    start: int
    stop: int


def _share(taker: int, each: int, total: int) -> _Share:
    return _Share(taker * each, min((taker + 1) * each, total))
