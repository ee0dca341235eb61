"""Replaying a vector function, whose calls the child sends all at once with its loops unrolled.

Most tiles make the same calls on other buffers, so the calls are traced only the first time.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .. import asc
from ..asc.core import Core
from ..asc.registers import fusion
from ..asc.registers import issuing as reg_issue
from ..asc.registers.nests import Nest, Place
from ..asc.registers.unrolling import Origin
from ..asc.tensors import whole_tensor
from ..errors import Error
from ..findings import Site
from ..isa import dtypes
from ..isa.dtypes import Array, DataType
from ..isa.regions import BLOCK_BYTES, REPEAT_BYTES, Buffer
from ..isa.registers.program import UNSET
from ..record.session import Session
from .register_calls import CALLS, WITH_SCALAR, Call
from .replay import Replay, adapter, moved, unsupported

_FIELDS = ("statement", "a", "b", "c", "mask", "merge", "address", "number", "variable", "scalar")
"""Those of `Row` in runtime/registers.cpp."""
_STATEMENT, _ADDRESS, _SCALAR = map(_FIELDS.index, ("statement", "address", "scalar"))
_NO_ADDRESS = np.iinfo(np.int64).min
_LONGEST_STEP = 2 * REPEAT_BYTES
_MOST_KNOWN = 256


class _Statement(NamedTuple):
    name: str
    dtype: DataType
    other: DataType | None
    options: tuple[int, ...]
    site: Site


class _Traced(NamedTuple):
    scalars: list[int]
    compiled: reg_issue.Compiled
    placing_calls: list[int]
    """For each of its buffers, the first call that uses it."""
    scalar_places: list[int]
    scalar_calls: list[int]
    """Where each scalar that the kernel gives goes, and the call that it comes from."""


_KNOWN: WeakKeyDictionary[Session, dict[object, _Traced]] = WeakKeyDictionary()


@adapter
def vector_function(replay: Replay, descriptions: bytes, data: bytes) -> None:
    core = replay.core
    fusion.require_registers(core)
    rows = np.frombuffer(data, np.int64).reshape(-1, len(_FIELDS))
    buffers = core.buffers_in("UB")
    addresses, holders = rows[:, _ADDRESS], _holders(buffers, rows)
    key = descriptions, _pattern(rows, holders)
    known = _KNOWN.setdefault(core.session, {})
    traced = known.get(key)
    places: list[Place] = []
    if traced:
        for call in traced.placing_calls:
            address = int(addresses[call])
            places.append(Place(buffers[holders[call]], address - address % BLOCK_BYTES))
    if not traced or not traced.compiled.fits(places):
        mistakes, site = core.mistakes, core.site
        traced, places = _trace(core, _statements(core, descriptions), rows, holders)
        core.site = site
        if core.mistakes == mistakes and len(known) < _MOST_KNOWN:
            known[key] = traced
    scalars = np.array(traced.scalars, np.uint64)
    scalars[traced.scalar_places] = rows[traced.scalar_calls, _SCALAR]
    reg_issue.issue(core, traced.compiled, places, scalars)


def _holders(buffers: Sequence[Buffer], rows: Array) -> Array:
    """Return which buffer each call's pointer leads into, or -1 if it has none."""
    holders = np.full(len(rows), -1)
    calls = np.flatnonzero(rows[:, _ADDRESS] != _NO_ADDRESS)
    if not calls.size:
        return holders
    if not buffers:
        raise Error("a pointer into UB is used before there is any buffer. Call InitBuffer first.")
    calls = calls[np.argsort(rows[calls, _STATEMENT], kind="stable")]
    addresses, statements = rows[calls, _ADDRESS], rows[calls, _STATEMENT]
    # Where buffers overlap, a pointer gets the one that leaves it most room.
    order = sorted(range(len(buffers)), key=lambda each: (-buffers[each].end, -each))
    starts, ends = np.array([(buffers[each].start, buffers[each].end) for each in order]).T
    distances = np.maximum(starts - addresses[:, None], addresses[:, None] - ends + 1).clip(0)
    nearest = np.array(order)[distances.argmin(axis=1)]
    # A pointer that walks off the end of a buffer still belongs to it.
    steps = np.diff(addresses, prepend=0)
    walks = (np.diff(statements, prepend=-1) == 0) & (steps >= 0) & (steps <= _LONGEST_STEP)
    holders[calls] = nearest[np.maximum.accumulate(np.where(walks, 0, np.arange(len(calls))))]
    return holders


def _pattern(rows: Array, holders: Array) -> bytes:
    """Return the calls without their scalars, and with addresses that count from their buffers."""
    _, first, kind = np.unique(holders, return_index=True, return_inverse=True)
    pattern = rows.copy()
    pattern[:, _ADDRESS] -= rows[first, _ADDRESS][kind] // BLOCK_BYTES * BLOCK_BYTES
    pattern[:, _SCALAR] = first[kind]
    return pattern.tobytes()


def _statements(core: Core, descriptions: bytes) -> list[_Statement]:
    statements = []
    for text in descriptions.decode(errors="surrogateescape").split("\0")[:-1]:
        name, dtype, other, *options, line, file = text.split(",", 7)
        core.site = site = file, int(line)
        second = _lane_type(other, name) if other else None
        statements.append(
            _Statement(name, _lane_type(dtype, name), second, tuple(map(int, options)), site)
        )
    return statements


def _lane_type(name: str, call: str) -> DataType:
    if name == dtypes.bit.name:
        return dtypes.bit
    if re.match("hifloat8|float8_e8m0|float4|int4", name):
        if call == "cast":
            raise unsupported(f"Reg::Cast to or from {name}")
        return dtypes.uint8  # bytes that are only moved
    return dtypes.as_dtype(name)


def _trace(
    core: Core, statements: list[_Statement], rows: Array, holders: Array
) -> tuple[_Traced, list[Place]]:
    nest, buffers = Nest(core), core.buffers_in("UB")
    placing_calls: list[int] = []
    scalar_places: list[int] = []
    scalar_calls: list[int] = []

    def replay_calls() -> None:
        values = [UNSET]
        for call, (row, holder) in enumerate(zip(rows.tolist(), holders.tolist(), strict=True)):
            statement, a, b, c, mask, merge, address, number, variable, _ = row
            name, dtype, other, options, core.site = statements[statement]
            nest.origin = Origin(statement, variable)
            tensor = None
            if holder >= 0:
                buffer = buffers[holder]
                element = dtypes.uint8 if dtype is dtypes.bit else dtype
                tensor = moved(whole_tensor(buffer, element), address - buffer.start)
            if name in WITH_SCALAR:
                scalar_places.append(len(nest.scalars))
                scalar_calls.append(call)
            first, second, third, old = (asc.RegTensor(values[x], dtype) for x in (a, b, c, merge))
            gate = asc.RegTensor(values[mask], dtypes.bit)
            result = CALLS[name](
                Call(dtype, other, options, first, second, third, gate, old, tensor, number)
            )
            values += _numbers(result)
            placing_calls.extend([call] * (len(nest.places) - len(placing_calls)))

    fusion.trace(nest, replay_calls)
    compiled = reg_issue.compile_nest(nest)
    return _Traced(nest.scalars, compiled, placing_calls, scalar_places, scalar_calls), nest.places


def _numbers(result: Any) -> list[int]:
    """Each call has two numbers for its results, whether it has none, one or two."""
    if isinstance(result, asc.RegTensor):
        return [result.number, UNSET]
    return [each.number for each in result] if result else [UNSET, UNSET]
