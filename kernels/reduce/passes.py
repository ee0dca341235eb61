"""A chain of steps over a tile, in float32: a pass through UB for each, or all in registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from perfmodel import asc
from perfmodel.host import ceil_div

from ..common.buffers import scratch
from ..common.wide import WIDE, WIDE_BLOCK, along_row, load_wide, narrow, store_narrow, widened
from .combiners import COMBINERS
from .fold import Folder
from .matrix import BLOCKS_PER_REPEAT, Matrix, combine

reg = asc.reg


class Sized(Protocol):
    """A tile's size. In UB its rows are `pitch` elements apart, in every tensor of a pass."""

    @property
    def rows(self) -> int: ...

    @property
    def columns(self) -> int: ...

    @property
    def pitch(self) -> int: ...

    @property
    def size(self) -> int: ...


class Extent(NamedTuple):
    """A `Sized` that does not say where its tile lies."""

    rows: int
    columns: int
    pitch: int

    @property
    def size(self) -> int:
        return self.rows * self.pitch


class PerRow(NamedTuple):
    """An operand with a float32 for each row."""

    values: asc.LocalTensor
    how: Literal["blocks", "scalar", "broadcast"] = "blocks"
    """Without registers, the vendor's kernels spread it over blocks, read it with the scalar
    unit, or stretch it to a whole tile."""


Step = tuple[str] | tuple[str, float | PerRow | Matrix]
"""The name of a lane-wise operation, or ``square``, and its right side if it has one.

A matrix of pitch 0 has a value for each column.
"""


class Total(NamedTuple):
    """Asks for the ``sum`` or the ``max`` of each row or column, as consecutive elements."""

    kind: str
    dst: asc.LocalTensor
    of: Literal["rows", "rows in turn", "columns"] = "rows"
    """Rows that take turns have a reduction call each, where there are no registers."""


class Passes(Protocol):
    def widened(self, tile: asc.LocalTensor, room: asc.LocalTensor, count: int) -> asc.LocalTensor:
        """Return a tile in the form that costs least to read often, perhaps a copy in `room`."""

    def run(
        self,
        tile: Sized,
        source: asc.LocalTensor,
        *steps: Step,
        into: Sequence[asc.LocalTensor] = (),
        total: Total | None = None,
        via: asc.LocalTensor | None = None,
    ) -> None:
        """Apply the steps to `source`, round the result into each of `into`, and total it.

        Through UB the steps write to `via`, or else to a float32 one of `into`, or else to a
        spare buffer. A narrow or stretched operand needs the spare one for itself.
        """


def _with_number(name: str, number: Any) -> tuple[str, Any]:
    """Return the call that has a scalar for its right side."""
    return ("adds", -number) if name == "sub" else (f"{name}s", number)


class ThroughUb:
    widened = staticmethod(widened)

    def __init__(self, pipe: asc.TPipe, largest: Sized) -> None:
        self._spare = scratch(pipe, "spare", WIDE, largest.size)
        blocks = largest.rows + BLOCKS_PER_REPEAT
        self._spread = scratch(pipe, "spread", WIDE, blocks * WIDE_BLOCK)

    def run(
        self,
        tile: Sized,
        source: asc.LocalTensor,
        *steps: Step,
        into: Sequence[asc.LocalTensor] = (),
        total: Total | None = None,
        via: asc.LocalTensor | None = None,
    ) -> None:
        if via is None:
            via = next((each for each in into if each.dtype is WIDE), self._spare)
        value = widened(source, via, tile.size)
        for step in steps:
            self._apply(tile, via, value, *step)
            value = via
        for each in into:
            if each is not value:
                narrow(each, value, tile.size)
        if total:
            terms = Matrix(value, tile.pitch)
            if value is source or any(each is value for each in into):
                tile, terms = self._kept(tile, terms, total)
            _reduce(tile, terms, total)

    def _kept(self, tile: Sized, terms: Matrix, total: Total) -> tuple[Sized, Matrix]:
        """Return what to reduce in place of a tile that is needed again, and so must not change."""
        spare, lanes = Matrix(self._spare, tile.pitch), terms.lanes
        if total.of != "rows":
            asc.data_copy(self._spare, terms.tensor, tile.size)
            return tile, spare
        if tile.columns <= lanes:  # one instruction reduces these, and writes only its result
            return tile, terms
        gap = terms.pitch_blocks - BLOCKS_PER_REPEAT
        first_repeats = asc.DataCopyParams(tile.rows, BLOCKS_PER_REPEAT, gap, gap)
        asc.data_copy(self._spare, terms.tensor, first_repeats)
        folder = Folder(COMBINERS[total.kind], fused=False)
        folder.accumulate(spare, terms.from_column(lanes), tile.rows, tile.columns - lanes)
        return Extent(tile.rows, lanes, tile.pitch), spare

    def _apply(
        self, tile: Sized, dst: asc.LocalTensor, src: asc.LocalTensor, name: str, right: Any = None
    ) -> None:
        if name == "square":
            asc.mul(dst, src, src, tile.size)
        elif right is None:
            getattr(asc, name)(dst, src, tile.size)
        elif not isinstance(right, PerRow | Matrix):
            call, number = _with_number(name, right)
            getattr(asc, call)(dst, src, number, tile.size)
        elif isinstance(right, PerRow) and right.how == "scalar":
            for row in range(tile.rows):
                call, number = _with_number(name, right.values.get_value(row))
                start = row * tile.pitch
                getattr(asc, call)(dst[start:], src[start:], number, tile.columns)
        else:
            matrices = Matrix(dst, tile.pitch), Matrix(src, tile.pitch), self._matrix(tile, right)
            is_flat = matrices[2].pitch == tile.pitch and not matrices[2].spread
            combine(
                getattr(asc, name), *matrices, tile.rows, tile.pitch if is_flat else tile.columns
            )

    def _matrix(self, tile: Sized, operand: PerRow | Matrix) -> Matrix:
        if isinstance(operand, Matrix):
            count = tile.size if operand.pitch else tile.pitch
            return operand._replace(tensor=widened(operand.tensor, self._spare, count))
        if operand.how == "broadcast":
            shapes = (tile.rows, tile.pitch), (tile.rows, 1)
            temporary = self._spread.reinterpret_cast(asc.uint8)
            asc.adv.broadcast(self._spare, operand.values, *shapes, temporary)
            return Matrix(self._spare, tile.pitch)
        repeats = ceil_div(tile.rows, BLOCKS_PER_REPEAT)
        asc.brcb(self._spread, operand.values, repeats, asc.BrcbRepeatParams())
        return Matrix(self._spread, WIDE_BLOCK, spread=True)


def _reduce(tile: Sized, terms: Matrix, total: Total) -> None:
    folder = Folder(COMBINERS[total.kind], fused=False)
    if total.of == "columns":
        folder.down(total.dst, terms, tile.rows)
    elif total.of == "rows":
        folder.across(total.dst, terms, tile.rows, tile.columns)
    else:
        call = getattr(asc, f"reduce_{total.kind}")
        for row in range(tile.rows):
            call(total.dst[row:], terms.at(row), terms.at(row), tile.columns)


class InRegisters:
    """One vector function for a pass. It widens as it loads, and narrows as it stores."""

    def widened(self, tile: asc.LocalTensor, room: asc.LocalTensor, count: int) -> asc.LocalTensor:
        return tile

    def run(
        self,
        tile: Sized,
        source: asc.LocalTensor,
        *steps: Step,
        into: Sequence[asc.LocalTensor] = (),
        total: Total | None = None,
        via: asc.LocalTensor | None = None,
    ) -> None:
        def compute(held: Sequence[Any], row: Any, column: Any, mask: Any) -> asc.RegTensor:
            value = load_wide(source, row * tile.pitch + column, mask)
            for name, *right in held:
                if right and isinstance(right[0], Matrix):
                    right = [load_wide(right[0].tensor, row * right[0].pitch + column, mask)]
                value = _apply_in_registers(value, mask, name, *right)
            for each in into:
                store_narrow(each, value, row * tile.pitch + column, mask)
            return value

        def by_rows() -> None:
            for row in reg.loop(tile.rows):
                held = [_held_along_row(step, row) for step in steps]
                running = _Running(total)
                for column, mask in along_row(tile.columns):
                    running.take(compute(held, row, column, mask), mask)
                if total:
                    across = getattr(reg, f"reduce_{total.kind}")
                    reg.store_first(total.dst, across(running.value), row)

        def by_columns(dst: asc.LocalTensor) -> None:
            for column, mask in along_row(tile.columns):
                held = [_held_down_column(step, column, mask) for step in steps]
                running = _Running(total)
                for row in reg.loop(tile.rows):
                    running.take(compute(held, row, column, mask), mask)
                reg.store_align(dst, running.value, column, mask=mask)

        if total and total.of == "columns":
            asc.vf_call(by_columns, total.dst)
        else:
            asc.vf_call(by_rows)


class _Running:
    """A total in each lane, if one is asked for."""

    def __init__(self, total: Total | None) -> None:
        self._combiner = COMBINERS[total.kind] if total else None
        if self._combiner:
            self.value = reg.duplicate(self._combiner.identity(WIDE), WIDE)

    def take(self, term: asc.RegTensor, mask: asc.RegTensor) -> None:
        if self._combiner:
            self.value = self._combiner.in_registers(self.value, term, mask=mask, merge=self.value)


def _held_along_row(step: Step, row: Any) -> tuple[Any, ...]:
    if isinstance(right := step[-1], PerRow):
        return step[0], reg.load_broadcast(right.values, row)
    return step


def _held_down_column(step: Step, column: Any, mask: asc.RegTensor) -> tuple[Any, ...]:
    if isinstance(right := step[-1], Matrix) and not right.pitch:
        return step[0], load_wide(right.tensor, column, mask)
    return step


def _apply_in_registers(
    value: asc.RegTensor, mask: asc.RegTensor, name: str, right: Any = None
) -> asc.RegTensor:
    if name == "square":
        name, right = "mul", value
    elif right is not None and not isinstance(right, asc.RegTensor):
        name, right = _with_number(name, right)
    operands = (value,) if right is None else (value, right)
    result: asc.RegTensor = getattr(reg, name)(*operands, mask=mask)
    return result
