"""What a vector function does to UB: the bytes that matter to it, and its mistakes among them."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..dtypes import Array
from ..regions import BLOCK_BYTES, REPEAT_BYTES
from .forms import Access, Barrier, Computation, Constant
from .machine import Registers, need
from .program import FIRST_RESULT, MASK, MERGE, OPERANDS, STREAM, UNSET, Program, Wave


class Mistake(enum.Enum):
    MISALIGNED = enum.auto()
    LOAD_AFTER_STORE = enum.auto()
    STORE_AFTER_LOAD = enum.auto()
    STORE_AFTER_STORE = enum.auto()
    SAME_INDEX = enum.auto()
    UNSET_REGISTER = enum.auto()
    NOT_PRIMED = enum.auto()
    NOT_FLUSHED = enum.auto()


class Fault(NamedTuple):
    mistake: Mistake
    instructions: tuple[int, ...]
    """The one at fault is last."""
    offset: int = 0
    """A byte concerned, from that instruction's slot."""


class Footprint(NamedTuple):
    """Stretches of one slot, in order of address."""

    slot: int
    stores: bool
    starts: Array
    lengths: Array


class Extreme(NamedTuple):
    """The lowest and highest bytes that one statement is certain to need."""

    instruction: int
    low: int
    high: int


class Survey(NamedTuple):
    footprints: list[Footprint]
    extremes: list[Extreme]
    faults: list[Fault]
    flops: int
    is_guess: bool
    """Whether data that it did not have decides which bytes are stored, or where an index leads."""


class _Touches(NamedTuple):
    """Bytes of the function's own memory, each with an instruction that loads or stores it."""

    address: Array
    instruction: Array
    stores: Array

    def where(self, chosen: Array) -> _Touches:
        return _Touches(self.address[chosen], self.instruction[chosen], self.stores[chosen])


def survey(program: Program, registers: Registers) -> Survey:
    possible = certain = need(program, registers, certainly=False)
    if any(_is_blind(registers, wave) for wave in program.waves):
        certain = need(program, registers, certainly=True)
    bases, size = program.apart
    starts = program.starts(bases)
    touched = np.zeros((len(program.slots), 2, size), bool)
    extremes: list[Extreme] = []
    faults = [*_unset_registers(program, certain), *_broken_streams(program, starts)]
    parts: list[_Touches] = []
    flops, is_guess = 0, False
    for wave in program.waves:
        form, members = wave.form, wave.members
        if form.cost and form.cost.operation.flops:
            lanes = registers.gate(wave)[1].sum() // form.cost.source_dtype.itemsize
            flops += form.cost.operation.flops * int(lanes)
        if not isinstance(form, Access):
            continue
        faults += _misaligned(program, members, form)
        slots = program.slot[members]
        if form.index and registers.is_steered_blindly(wave):
            is_guess = True
            for slot in set(slots.tolist()):
                first = starts[members[slots == slot]].min()
                touched[slot, int(form.stores), first : bases[slot] + program.slots[slot].room] = 1
            continue
        addresses = registers.addresses(wave, form, starts)
        sure, used = certain[wave.results], possible[wave.results]
        is_guess |= form.stores and bool((sure != used).any())
        extremes += _extremes(program, members, addresses - bases[slots, None], sure)
        if form.index:  # an index can lead anywhere, and `extremes` tells of that
            inside = (addresses >= 0) & (addresses < size)
            sure, used = sure & inside, used & inside
        rows = (slots[:, None] * 2 + form.stores) * size
        touched.reshape(-1)[(addresses + rows)[used]] = True
        instructions = np.repeat(members, sure.sum(axis=1))
        parts.append(
            _Touches(addresses[sure], instructions, np.full(len(instructions), form.stores))
        )
    if parts:
        touches = _contested(_Touches(*map(np.concatenate, zip(*parts, strict=True))), size)
        faults += _unordered(program, touches, bases)
        # What the function has stored before it loads it is no input of it.
        first = np.flatnonzero(np.diff(touches.address, prepend=-1))
        touched[:, 0, touches.address[first[touches.stores[first]]]] = False
    return Survey(_footprints(touched, bases), _merged(program, extremes), faults, flops, is_guess)


def _is_blind(registers: Registers, wave: Wave) -> bool:
    if registers.unknown is None:
        return False
    is_steered = isinstance(wave.form, Computation) and wave.form.is_steered
    return bool(registers.unknown[wave.sources[MASK]].any()) or is_steered


def _footprints(touched: Array, bases: Array) -> list[Footprint]:
    footprints = []
    for slot, base in enumerate(bases):
        for stores in (False, True):
            edges = np.flatnonzero(np.diff(touched[slot, int(stores)], prepend=False, append=False))
            if edges.size:
                starts, ends = edges[::2], edges[1::2]
                footprints.append(Footprint(slot, stores, starts - base, ends - starts))
    return footprints


def _extremes(program: Program, members: Array, offsets: Array, used: Array) -> list[Extreme]:
    limits = np.iinfo(np.int64)
    low = offsets.min(axis=1, where=used, initial=limits.max)
    high = offsets.max(axis=1, where=used, initial=limits.min)
    statements = program.statement[members]
    found = []
    for statement in set(statements[low <= high].tolist()):
        mine = statements == statement
        found.append(
            Extreme(int(members[mine][0]), int(low[mine].min()), int(high[mine].max()) + 1)
        )
    return found


def _merged(program: Program, extremes: list[Extreme]) -> list[Extreme]:
    merged: dict[int, Extreme] = {}
    for each in extremes:
        statement = int(program.statement[each.instruction])
        known = merged.get(statement, each)
        merged[statement] = known._replace(
            low=min(known.low, each.low), high=max(known.high, each.high)
        )
    return list(merged.values())


def _firsts(program: Program, *instructions: Array) -> list[int]:
    """Return a position in these lists for each combination of statements that they have."""
    key = np.zeros(len(instructions[0]), np.int64)
    for each in instructions:
        key = key * len(program.statements) + program.statement[each]
    return list(np.unique(key, return_index=True)[1])


def _misaligned(program: Program, members: Array, form: Access) -> list[Fault]:
    wrong = members[program.number[members] % form.alignment != 0]
    if not wrong.size:
        return []
    return [
        Fault(Mistake.MISALIGNED, (int(wrong[place]),), int(program.number[wrong[place]]))
        for place in _firsts(program, wrong)
    ]


def _unset_registers(program: Program, needed: Array) -> Iterator[Fault]:
    if needed[UNSET].any():
        operands = np.array([each.form.sources for each in program.statements])[program.statement]
        is_read = np.arange(MERGE + 1) < operands[:, None]
        is_read[:, OPERANDS:] = True
        uses = ((program.sources[:, :STREAM] == UNSET) & is_read).any(axis=1)
        matters = np.flatnonzero(uses & needed[FIRST_RESULT:].any(axis=1))
        yield from (Fault(Mistake.UNSET_REGISTER, (int(each),)) for each in matters[:1])


def _broken_streams(program: Program, starts: Array) -> Iterator[Fault]:
    """An unaligned access keeps part of a block in a register of its own, for the next one."""
    kinds = [
        each.form.stream if isinstance(each.form, Access) else None for each in program.statements
    ]
    if not any(kinds):
        return
    members = np.flatnonzero(np.array([bool(each) for each in kinds])[program.statement])
    before = program.sources[:, STREAM] - FIRST_RESULT
    following = np.full(len(program) + FIRST_RESULT, -1)
    following[program.sources[:, STREAM]] = np.arange(len(program))
    seen = set()
    for member in members.tolist():
        statement = int(program.statement[member])
        form = program.statements[statement].form
        assert isinstance(form, Access)
        assert form.stream is not None
        mistake = None
        if not form.stores:
            if before[member] < 0 and starts[member] % BLOCK_BYTES:
                mistake = Mistake.NOT_PRIMED
        else:
            counter = program.sources[member, MASK] - FIRST_RESULT
            assert isinstance(program.statements[program.statement[counter]].form, Constant)
            end = starts[member] + min(program.number[counter] * form.stream, REPEAT_BYTES)
            successor = following[member + FIRST_RESULT]
            # The call that ends a stream has no address here, and so always fits.
            is_continued = successor >= 0 and (
                program.slot[successor] < 0 or starts[successor] == end
            )
            if end % BLOCK_BYTES and end > starts[member] and not is_continued:
                mistake = Mistake.NOT_FLUSHED
        if mistake and statement not in seen:
            seen.add(statement)
            yield Fault(mistake, (member,), int(program.number[member]))


def _contested(touches: _Touches, size: int) -> _Touches:
    """Keep the bytes that are stored and also touched again, by address and then in order."""
    stored = np.zeros(size, bool)
    stored[touches.address[touches.stores]] = True
    touches = touches.where(stored[touches.address])
    touches = touches.where(np.bincount(touches.address, minlength=size)[touches.address] > 1)
    return touches.where(np.lexsort((touches.instruction, touches.address)))


def _unordered(program: Program, touches: _Touches, bases: Array) -> Iterator[Fault]:
    """Find accesses to one byte, not both loads, that nothing keeps in order."""
    if not touches.address.size:
        return
    places = np.arange(len(touches.address))
    pairs = {
        Mistake.LOAD_AFTER_STORE: (True, False),
        Mistake.STORE_AFTER_LOAD: (False, True),
        Mistake.STORE_AFTER_STORE: (True, True),
    }
    for mistake, pair in pairs.items():
        latest = np.maximum.accumulate(np.where(touches.stores == pair[0], places, -1))
        previous = np.append(-1, latest[:-1])
        meets = (touches.stores == pair[1]) & (previous >= 0)
        meets &= touches.address[previous] == touches.address
        if all(pair):  # with a load between two stores, the other two pairs decide
            meets &= previous == places - 1
        earlier, later = touches.instruction[previous[meets]], touches.instruction[meets]
        orders = [isinstance(x.form, Barrier) and pair in x.form.orders for x in program.statements]
        barriers = np.cumsum(np.array(orders)[program.statement])
        is_loose = barriers[earlier] == barriers[later]
        is_loose &= (program.register[earlier] != program.register[later]) | (earlier == later)
        if pair[1] and is_loose.any():
            is_loose &= _follows(program, pair[0])[later] < earlier
        loose = np.flatnonzero(is_loose)
        for place in loose[_firsts(program, earlier[loose], later[loose])]:
            first, second = int(earlier[place]), int(later[place])
            offset = int(touches.address[meets][place] - bases[program.slot[second]])
            yield Fault(Mistake.SAME_INDEX if first == second else mistake, (first, second), offset)


def _follows(program: Program, past_barriers: bool) -> Array:
    """Return, for each instruction, the last load that it has to wait for.

    With `past_barriers`, return the last barrier instead that such a load has to wait for: every
    store before that is over.
    """
    waits = (True, False)
    is_barrier = [
        isinstance(x.form, Barrier) and waits in x.form.orders for x in program.statements
    ]
    is_load = [isinstance(x.form, Access) and not x.form.stores for x in program.statements]
    places = np.arange(len(program))
    if past_barriers:
        places = np.maximum.accumulate(
            np.where(np.array(is_barrier)[program.statement], places, -1)
        )
    latest = np.append(
        [-1] * FIRST_RESULT, np.where(np.array(is_load)[program.statement], places, -1)
    )
    for wave in program.waves:
        inherited = latest[wave.sources[:STREAM]].max(axis=0)
        latest[wave.results] = np.maximum(latest[wave.results], inherited)
    return latest[FIRST_RESULT:]
