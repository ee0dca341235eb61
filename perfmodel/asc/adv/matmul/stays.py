"""The other ways in which an operand stays in L1, and which of them an object has."""

from __future__ import annotations

from typing import NamedTuple

from ....arithmetic import ceil_div
from ....isa.dtypes import DataType
from ...enums import TPosition
from ...tensors import LocalTensor
from .problem import Declaration, Span
from .settings import MatmulPolicy, MatmulType
from .slots import Arena, Slot, same_bytes
from .sparse import SparseStage
from .staging import MdlStage, NormStage, Source, Stage, Window, matrix_in
from .tiling import Cuts, Side


def stage_for(l1: Arena, declared: Declaration, cuts: Cuts, role: str) -> Stage:
    operand: MatmulType = getattr(declared, role)
    config, side = declared.config, getattr(cuts, role)
    if operand.is_in_l1:
        return GivenStage(l1.core, cuts, side, operand.dtype)
    kind: type[MdlStage | NormStage | BandStage | SharedStage]
    if operand.is_sparse:
        kind = SparseStage
    elif not config.do_multi_data_load:
        kind = SharedStage if config.do_ib_share_norm and operand.ib_share else NormStage
    elif role == "a" and declared.policy == MatmulPolicy.NBuffer33MatmulPolicy:
        kind = BandStage
    elif role == config.preloaded and side.depth >= 2 * side.step * side.step_k:
        kind = PreloadingStage
    else:
        kind = PartialStage if config.is_partial_output else MdlStage
    return kind(l1, f"matmul {role.upper()}", cuts, side, operand.dtype)


class GivenStage(Stage):
    """The kernel has put this core's share in L1 itself, as NZ, and its own flags protect it."""

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        assert isinstance(source.tensor, LocalTensor)
        l1 = same_bytes(self._core, TPosition.A1, source.tensor)
        whole = matrix_in(source, l1, source.length, source.depth)
        return whole.at(source, int(span.start), int(step) * self._cuts.base_k)

    def after_step(self, phase: int, is_last: bool) -> None:
        """Nothing is the library's to free."""

    def state(self) -> object:
        return None


class PartialStage(MdlStage):
    """With partial outputs the library gives up a slot after each step, unless it has all of K."""

    def _is_due(self, within: int) -> bool:
        return not self._held

    def after_step(self, phase: int, is_last: bool) -> None:
        self._ring.slot.free()


class _Ahead(NamedTuple):
    source: Source
    start: int
    chunk: Window


class PreloadingStage(MdlStage):
    """Two slots with all of K. The next group's load is issued before this one is multiplied."""

    _ahead: _Ahead | None = None
    _is_arriving = False

    def look_ahead(self, source: Source, span: Span) -> None:
        start = span.group_start + span.group_size
        if start < source.length and not self._is_ahead(source, start):
            slot, l1 = self._ring.other()
            slot.await_free()
            size = min(self._side.base * self._side.step, source.length - start)
            self._ahead = _Ahead(source, start, self._fill(source, l1, start, size, 0))
            slot.announce()
            self._is_arriving = True

    def await_ahead(self) -> None:
        if self._is_arriving:
            slot, _ = self._ring.other()
            slot.receive()
            slot.free()  # in case the product is given up, and the slot is loaded anew
            self._is_arriving = False

    def _is_ahead(self, source: Source, start: int) -> bool:
        ahead = self._ahead
        return ahead is not None and ahead.source.tensor is source.tensor and ahead.start == start

    def _fetch(self, source: Source, span: Span, step: int) -> Window:
        self.await_ahead()
        ahead = self._ahead if self._is_ahead(source, span.group_start) else None
        self._ahead = None
        if ahead is None:
            return super()._fetch(source, span, step)
        self._ring.advance()
        return ahead.chunk

    def state(self) -> object:
        return super().state(), self._ahead and self._ahead.start


class BandStage(Stage):
    """NBuffer33's A: a slot with all of K for each row of tiles, loaded when it is first needed."""

    def __init__(self, l1: Arena, name: str, cuts: Cuts, side: Side, dtype: DataType) -> None:
        super().__init__(core := l1.core, cuts, side, dtype)
        self._bands = l1.take(name, side.step, cuts.steps * self._block_bytes, dtype)
        self._slots = [Slot(core, name, "MTE2", "MTE1") for _ in self._bands]

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        band = matrix_in(source, self._bands[span.member], span.size, source.depth)
        self._in_use = self._slots[span.member]
        if span.member not in self._held:
            self._in_use.await_free()
            along = slice(span.start, span.start + span.size)
            self._load(source, band, along, slice(0, source.depth))
            self._in_use.pass_on()
            self._held.add(span.member)
        return band.at(source, 0, int(step) * self._cuts.base_k)

    def after_step(self, phase: int, is_last: bool) -> None:
        if is_last:
            self._in_use.free()

    def state(self) -> object:
        return sorted(self._held)


class SharedStage(Stage):
    """IBShare's cache, which lasts for as long as the vector cores give the same address.

    The library only counts the whole blocks that it has loaded, and takes a block to be there if
    its number is below that count. So tails are loaded every time.
    """

    def __init__(self, l1: Arena, name: str, cuts: Cuts, side: Side, dtype: DataType) -> None:
        super().__init__(core := l1.core, cuts, side, dtype)
        [self._cache] = l1.take(f"{name} cache", 1, side.depth * self._block_bytes, dtype)
        self._slot = Slot(core, name, "MTE2", "MTE1")
        self._origin: object = None
        self._count = 0
        self._loaded: set[int] = set()

    def block(self, source: Source, span: Span, step: int, phase: int) -> Window:
        if (origin := (source.tensor.buffer, source.tensor.address)) != self._origin:
            self._origin, self._count = origin, 0
            self._loaded.clear()
        base, base_k, down_k = self._side.base, self._cuts.base_k, self._down_k(source, step, 1)
        number = span.member * ceil_div(source.depth, base_k) + int(step)
        depth = int(down_k.stop - down_k.start)
        window = matrix_in(source, self._cache[number * base * base_k :], span.size, depth)
        is_whole = (span.size, depth) == (base, base_k)
        if not is_whole or number >= self._count:
            if not self._loaded or number in self._loaded:
                self._slot.await_free()
            self._load(source, window, slice(span.start, span.start + span.size), down_k)
            self._slot.pass_on()
            self._count += is_whole
            self._loaded.add(number)
        return window

    def after_step(self, phase: int, is_last: bool) -> None:
        self._slot.free()

    def state(self) -> object:
        return self._origin, self._count
