"""Tracing a whole vector function: its instructions, its loops and its buffers."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.dtypes import DataType
from ...isa.regions import BLOCK_BYTES, Buffer
from ...isa.registers.forms import Access, Form
from ...isa.registers.program import ALL_LANES, FIRST_RESULT, OPERANDS, UNSET, ZEROS, Slot
from ...record.scalars import as_index
from ...record.unknown import Unknown
from ..core import Core
from ..lanewise.support import require_local
from ..limits import check_range
from ..tensor_base import report_freed
from ..tensors import LocalTensor, scalar_operand
from .index import Index, Number
from .unrolling import Line, Loop, Origin, lines_of

_DIFFERS = (
    "the body of asc.reg.loop does something else in its second iteration than in its first. "
    "Compute offsets and counts from the index, and hand a register on to the next iteration "
    "only; or unroll the loop with Python's range."
)


class RegTensor(NamedTuple):
    """A vector register inside a vector function. One of type ``bit`` is a mask."""

    number: int
    """Which of the function's values it holds."""
    dtype: DataType
    reduced: bool = False
    """In a function whose loop is implied: whether it is a total over that loop."""


class Place(NamedTuple):
    """A buffer that a function uses, and the block of it from which its addresses count."""

    buffer: Buffer
    base: int


class Nest:
    """The whole vector function being traced."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.code: list[Line | Loop] = []
        self.places: list[Place] = []
        self.scalars: list[int] = []
        """The bit patterns of its scalar operands."""
        self.origin: Origin | None = None
        """Set before each call, by a front end that unrolls loops itself."""
        self._values = FIRST_RESULT
        self._scalars_met = 0
        self._loops: list[object] = []
        self._lost: set[int] = set()
        """Values of the first iteration of a loop that has ended."""
        self._indexed: set[int] = set()

    def emit(
        self,
        form: Form,
        dtype: DataType,
        *operands: RegTensor,
        mask: RegTensor | None = None,
        merge: RegTensor | None = None,
        after: RegTensor | None = None,
        number: Number = 0,
        slot: int = -1,
    ) -> RegTensor:
        """Add an instruction, and return its result."""
        if mask is not None and (type(mask) is not RegTensor or mask.dtype is not dtypes.bit):
            raise Error(
                "mask must come from asc.reg.update_mask, create_mask, compare or load_mask."
            )
        sources = (
            *map(self._value, operands),
            *(ZEROS,) * (OPERANDS - len(operands)),
            ALL_LANES if mask is None else self._value(mask),
            ZEROS if merge is None else self._value(merge),
            UNSET if after is None else self._value(after),
        )
        if type(number) is Index:
            if any(loop not in self._loops for loop in number.slopes):
                raise Error("the index of asc.reg.loop is used after its loop. Use a number.")
            constant = number.constant
            slopes = tuple([number.slopes.get(loop, 0) for loop in self._loops])
        else:
            constant, slopes = as_index(number), (0,) * len(self._loops)
        self.code.append(
            Line(form, self.core.where(), slot, constant, slopes, self.origin, sources)
        )
        self._values += 1
        return RegTensor(self._values - 1, dtype)

    def _value(self, register: RegTensor) -> int:
        number = require_register(register).number
        if not 0 <= number < self._values:
            raise Error("a register comes from another vector function. Pass it through UB.")
        if number in self._lost:
            raise Error(
                "a register from before the last iteration of asc.reg.loop is used after the "
                "loop. Unroll the last iteration by hand."
            )
        return number

    def access(
        self,
        form: Access,
        tensor: LocalTensor,
        offset: Number,
        *operands: RegTensor,
        mask: RegTensor | None = None,
        after: RegTensor | None = None,
    ) -> RegTensor:
        """Add a load or a store, `offset` elements into a tensor."""
        buffer = tensor.buffer
        if tensor.lease != buffer.lease:
            report_freed(buffer)
        elements = offset if type(offset) is Index else as_index(offset)
        address = elements * tensor.dtype.itemsize + tensor.address
        slot = next((slot for slot, x in enumerate(self.places) if x.buffer is buffer), None)
        if slot is None:
            slot = len(self.places)
            first = address.constant if isinstance(address, Index) else address
            self.places.append(Place(buffer, first - first % BLOCK_BYTES))
        if form.index:
            self._indexed.add(slot)
        number = address - self.places[slot].base
        return self.emit(
            form, tensor.dtype, *operands, mask=mask, after=after, number=number, slot=slot
        )

    def scalar(self, value: Any, dtype: DataType) -> int:
        """Take a scalar operand, and return its place among the function's."""
        number = scalar_operand(self.core, value, dtype)
        bits = 0
        if not isinstance(number, Unknown):
            bits = int(np.asarray(number).view(f"u{dtype.itemsize}"))
        place = self._scalars_met
        self._scalars_met += 1
        if place == len(self.scalars):
            self.scalars.append(bits)
        elif self.scalars[place] != bits:
            raise Error(_DIFFERS)
        return place

    def loop(self, count: int) -> Iterator[Index]:
        """Trace two iterations, which show what one hands on to the next."""
        core, trips = self.core, as_index(count)
        remedy = "split it into two loops, one within the other."
        check_range(core, "register_loop_count", trips, "the count of a loop", remedy)
        if trips <= 0:
            return
        token, outer, scalars_before = object(), self.code, self._scalars_met
        self._loops.append(token)
        remedy = "unroll one of them with Python's range."
        check_range(core, "register_loop_depth", len(self._loops), "the depth of a loop", remedy)
        bodies, start = [], self._values
        for _ in range(min(trips, 2)):
            self.code, self._scalars_met = [], scalars_before
            yield Index(0, {token: 1})
            if self._loops[-1] is not token:
                raise _left_early()
            bodies.append(tuple(self.code))
        if trips > 1:
            _require_alike(bodies[0], bodies[1], start)
        if trips > 2:
            self._lost.update(range(start, (start + self._values) // 2))
        self._loops.pop()
        self.code = outer
        outer.append(Loop(trips, bodies[0], bodies[1] if trips > 1 else ()))

    def slots(self) -> tuple[Slot, ...]:
        """Return the buffers as a program knows them, once the function has returned."""
        if self._loops:
            raise _left_early()
        return slots_of(self.places, self._indexed)


def slots_of(places: Sequence[Place], indexed: Container[int]) -> tuple[Slot, ...]:
    """`indexed` are the places that gathers or scatters reach into."""
    within = list(range(len(places)))
    for index, (buffer, _) in enumerate(places):
        for other, (earlier, _) in enumerate(places[:index]):
            if buffer.start < earlier.end and earlier.start < buffer.end:
                low, high = sorted((within[index], within[other]))
                within = [low if each == high else each for each in within]
    return tuple(
        Slot(max(buffer.end - base, 1) if index in indexed else 0, first, base - places[first].base)
        for index, ((buffer, base), first) in enumerate(zip(places, within, strict=True))
    )


def _left_early() -> Error:
    return Error("a hardware loop cannot be left early. Remove the break or return from it.")


def _shape(code: Sequence[Line | Loop]) -> list[object]:
    return [x[:-1] if isinstance(x, Line) else (x.trips, _shape(x.first)) for x in code]


def _require_alike(first: Sequence[Line | Loop], second: Sequence[Line | Loop], start: int) -> None:
    """Refuse two iterations from which the later ones do not follow."""
    if _shape(first) != _shape(second):
        raise Error(_DIFFERS)
    lines = list(lines_of(first))
    for line, again in zip(lines, lines_of(second), strict=True):
        for source, later in zip(line.sources, again.sources, strict=True):
            if source >= start:
                is_regular = later == source + len(lines)
            else:
                is_regular = later == source or start <= later < start + len(lines)
            if not is_regular:
                raise Error(_DIFFERS)


def require_register(value: Any) -> RegTensor:
    if type(value) is not RegTensor:
        raise Error(f"expected a register, not {type(value).__name__}. Load or duplicate it first.")
    return value


def require_tensor(tensor: Any) -> DataType:
    """Refuse what is not in UB, and return its type."""
    require_local("a fused function", tensor)
    dtype: DataType = tensor.dtype
    return dtype
