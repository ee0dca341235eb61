"""From GM to L1: the loading patterns of the Norm and MDL templates."""

from __future__ import annotations

from typing import NamedTuple

from ....arithmetic import ceil_div, round_up
from ....isa.cube import fractal_width
from ....isa.dtypes import DataType
from ...copies import data_copy
from ...core import Core
from ...cube.params import Dn2NzParams, Nd2NzParams
from ...params import DataCopyParams
from ...properties import cube_of
from ...tensors import GlobalTensor, LocalTensor
from .problem import Loader, Span
from .settings import CubeFormat
from .slots import Arena, Ring, Slot, spend
from .tiling import FRACTAL_ROWS, Cuts, Side

_QUEUE_SLOTS = 2


class Source(NamedTuple):
    """A or B as it is stored: in GM, or else in L1."""

    tensor: GlobalTensor | LocalTensor
    k_runs_down: bool
    """Whether its rows are K, so that it has to be turned over on the way to L0."""
    format: CubeFormat
    rows: int
    columns: int
    """Those of the whole matrix."""
    length: int
    """This core's M or N."""
    depth: int
    """This core's K."""
    splits_long_rows: bool
    """Whether rows that lie too far apart for one copy take a copy each."""
    is_a: bool
    loader: Loader | None
    indexes: GlobalTensor | None = None


class Window(NamedTuple):
    """Where a base block lies in a matrix that L1 holds as NZ."""

    tensor: LocalTensor
    rows: int
    columns: int
    """Those of that matrix, with its padding."""
    row: int = 0
    column: int = 0

    def at(self, source: Source, along: int, down_k: int) -> Window:
        offsets = (down_k, along) if source.k_runs_down else (along, down_k)
        return Window(self.tensor, self.rows, self.columns, *offsets)


def matrix_in(source: Source, l1: LocalTensor, size: int, depth: int) -> Window:
    width = fractal_width(l1.dtype)
    if not source.k_runs_down:
        return Window(l1, round_up(size, FRACTAL_ROWS), round_up(depth, width))
    square = max(width, FRACTAL_ROWS)  # only whole squares can be turned over
    return Window(l1, round_up(depth, square), round_up(size, square))


def _copy(core: Core, source: Source, into: Window, along: slice, down_k: slice) -> None:
    rows, columns = (down_k, along) if source.k_runs_down else (along, down_k)
    height, length = int(rows.stop - rows.start), int(columns.stop - columns.start)
    if source.format == CubeFormat.NZ:
        width = fractal_width(into.tensor.dtype)
        pitch, height = round_up(source.rows, FRACTAL_ROWS), round_up(height, FRACTAL_ROWS)
        blocks = DataCopyParams(ceil_div(length, width), height, pitch - height, into.rows - height)
        data_copy(into.tensor, source.tensor[columns.start * pitch + rows.start * width :], blocks)
        return
    if source.format == CubeFormat.COLUMN_MAJOR:
        first = source.tensor[columns.start * source.rows + rows.start :]
        data_copy(into.tensor, first, Dn2NzParams(1, height, length, 0, source.rows, into.rows, 1))
        return
    start, pitch = rows.start * source.columns + columns.start, source.columns
    most = core.chip.limits["nz_pitch"].most
    if into.tensor.dtype.bits < 8:  # a copy counts int4 by the byte
        length, pitch = length // 2, pitch // 2
    if pitch >= most and source.splits_long_rows:
        to_nz = Nd2NzParams(1, 1, length, 0, length, into.rows, 1, 0)
        width = fractal_width(into.tensor.dtype)
        for row in range(height):
            data_copy(
                into.tensor[row * width :], source.tensor[start + row * source.columns :], to_nz
            )
        return
    if pitch > most and height > 1:
        core.fail(
            "illegal",
            f"the rows of a Matmul's operand lie {pitch} elements apart, but the pitch of a copy "
            f"to L1 is at most {most} on {core.chip.name}.",
            "set intrinsics_check in the MatmulConfig, which loads row by row; or store the "
            "operand transposed, or in NZ.",
        )
    to_nz = Nd2NzParams(1, height, length, 0, pitch, into.rows, 1, 0)
    data_copy(into.tensor, source.tensor[start:], to_nz)


class Stage:
    """One operand's part of L1."""

    period = 1
    """After how many steps of K its loads come round again."""

    def __init__(self, core: Core, cuts: Cuts, side: Side, dtype: DataType) -> None:
        self._core, self._cuts, self._side = core, cuts, side
        self._block_bytes = side.base * cuts.base_k * dtype.bits // 8
        self._held: set[int] = set()
        """The tiles of the present group whose blocks L1 keeps."""

    def forget(self) -> None:
        self._held.clear()

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        """Return a step's base block, loaded if need be. `phase` is the step within a period."""
        raise NotImplementedError

    def after_step(self, phase: int, is_last: bool) -> None:
        """Free what MTE1 has now read for the last time."""
        raise NotImplementedError

    def state(self) -> object:
        raise NotImplementedError

    def _load(self, source: Source, into: Window, along: slice, down_k: slice) -> None:
        core = self._core
        spend(core, cube_of(core.chip).object_load_cycles)
        if source.loader is None:
            _copy(core, source, into, along, down_k)
            return
        axes = [(along, self._side.base), (down_k, self._cuts.base_k)][:: 1 if source.is_a else -1]
        row, column = (int(each.start // base) for each, base in axes)
        height, width = (int(each.stop - each.start) for each, _ in axes)
        source.loader(into.tensor, row, column, height, width)

    def _down_k(self, source: Source, step: int, steps: int) -> slice:
        start = step * self._cuts.base_k
        return slice(start, start + min(steps * self._cuts.base_k, source.depth - start))


class MdlStage(Stage):
    """One or two slots of several steps each. A slot that has all of K stays for its group."""

    def __init__(self, l1: Arena, name: str, cuts: Cuts, side: Side, dtype: DataType) -> None:
        super().__init__(core := l1.core, cuts, side, dtype)
        blocks = side.step * side.step_k
        tensors = l1.take(name, side.depth // blocks, blocks * self._block_bytes, dtype)
        self._ring = Ring(core, name, tensors, "MTE2", "MTE1")
        self._has_all_k = side.step_k >= cuts.steps
        self.period = 1 if self._has_all_k else side.step_k

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        within = int(step) if self._has_all_k else phase % self.period
        if self._is_due(within):
            self._chunk = self._fetch(source, span, step - within)
            if self._has_all_k:
                self._held.add(span.member)
        return self._chunk.at(source, span.member * self._side.base, within * self._cuts.base_k)

    def _is_due(self, within: int) -> bool:
        return not self._held if self._has_all_k else not within

    def _fetch(self, source: Source, span: Span, step: int) -> Window:
        slot = self._ring.advance()
        slot.await_free()
        chunk = self._fill(source, self._ring.tensor, span.group_start, span.group_size, step)
        slot.pass_on()
        return chunk

    def _fill(self, source: Source, l1: LocalTensor, start: int, size: int, step: int) -> Window:
        down_k = self._down_k(source, step, self._side.step_k)
        chunk = matrix_in(source, l1, size, int(down_k.stop - down_k.start))
        self._load(source, chunk, slice(start, start + size), down_k)
        return chunk

    def after_step(self, phase: int, is_last: bool) -> None:
        if is_last or (not self._has_all_k and (phase + 1) % self.period == 0):
            self._ring.slot.free()

    def state(self) -> object:
        return self._ring.turn, bool(self._held)


class NormStage(Stage):
    """A cache for a group's first blocks, which is freed as a whole, and a queue for the rest."""

    def __init__(self, l1: Arena, name: str, cuts: Cuts, side: Side, dtype: DataType) -> None:
        super().__init__(core := l1.core, cuts, side, dtype)
        is_plain_double = cuts.steps == 1 and side.depth == _QUEUE_SLOTS
        holds_group = side.depth >= cuts.steps * side.step and not is_plain_double
        queued = 0 if holds_group else min(side.depth, _QUEUE_SLOTS)
        self._cached = side.depth - queued
        if self._cached:
            nbytes = self._cached * self._block_bytes
            [self._cache] = l1.take(f"{name} cache", 1, nbytes, dtype)
        tensors = l1.take(name, queued, self._block_bytes, dtype)
        self._ring = Ring(core, name, tensors, "MTE2", "MTE1")
        self._cache_slot = self._in_use = Slot(core, name, "MTE2", "MTE1")
        self._member = 0

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        down_k, self._member = self._down_k(source, step, 1), span.member
        # The walked operand has one tile to a group, so its blocks start at 0 each time.
        place = span.member * ceil_div(source.depth, self._cuts.base_k) + step
        if is_cached := place < self._cached:
            slot = self._cache_slot
            l1 = self._cache[int(place) * self._side.base * self._cuts.base_k :]
        else:
            slot, l1 = self._ring.advance(), self._ring.tensor
        self._in_use = slot
        window = matrix_in(source, l1, span.size, int(down_k.stop - down_k.start))
        if not is_cached or span.member not in self._held:
            if not is_cached or (not self._held and step == 0):
                slot.await_free()
            self._load(source, window, slice(span.start, span.start + span.size), down_k)
            slot.pass_on()
        return window

    def after_step(self, phase: int, is_last: bool) -> None:
        self._in_use.free()
        if is_last:
            self._held.add(self._member)

    def state(self) -> object:
        return self._ring.turn, sorted(self._held)
