"""Running a vector function: forwards for its values or tainted bytes, backwards for need."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..access import POISON
from ..casts import Saturation
from ..dtypes import Array
from ..regions import REPEAT_BYTES
from .forms import BYTES, NOTHING, Access, Computation, Form, Lanewise, any_in_lane, over_lane
from .program import ALL_LANES, FIRST_RESULT, MASK, MERGE, UNSET, ZEROS, Program, Wave


class Registers(NamedTuple):
    """Every value of a run, a row each."""

    values: Array
    unknown: Array | None = None
    """If the run had no data: the bytes that would depend on it."""

    def gate(self, wave: Wave) -> tuple[Array, Array]:
        """Return the bytes that a wave's masks certainly turn on, and those that they may."""
        form, masks = wave.form, wave.sources[MASK]
        if not wave.is_masked:
            on = np.ones((len(masks), REPEAT_BYTES), bool)
            return on, on
        bits = self.values[masks] != 0
        if self.unknown is None or not (unknown := self.unknown[masks]).any():
            on = form.active(bits)
            return on, on
        return form.active(bits & ~unknown), form.active(bits | unknown)

    def operands(self, wave: Wave) -> list[Array]:
        return [self.values[each] for each in wave.sources[: wave.form.sources]]

    def is_steered_blindly(self, wave: Wave) -> bool:
        """Whether the last operand, which says where data goes, is not known."""
        if self.unknown is None or not wave.form.sources:
            return False
        return bool(self.unknown[wave.sources[wave.form.sources - 1]].any())

    def addresses(self, wave: Wave, form: Access, starts: Array) -> Array:
        indexes = self.values[wave.sources[form.sources - 1]] if form.index else None
        return form.addresses(starts[wave.members], indexes)


def run(
    program: Program, memory: Array, bases: Array, scalars: Array | None, saturate: Saturation
) -> Array:
    """Apply a function to a memory, and return every value. `scalars` are bit patterns."""
    values = np.empty((len(program) + FIRST_RESULT, REPEAT_BYTES), np.uint8)
    values[UNSET], values[ZEROS], values[ALL_LANES] = POISON, 0, 1
    registers, starts = Registers(values), program.starts(bases)
    with np.errstate(all="ignore"):  # lanes that are off hold anything
        for wave in program.waves:
            form = wave.form
            on = _unless_full(form, values[wave.sources[MASK]]) if wave.is_masked else None
            if isinstance(form, Computation):
                numbers = program.number[wave.members]
                if scalars is not None and _takes_scalar(form):
                    numbers = scalars[numbers]
                result = form.compute(registers.operands(wave), numbers, saturate)
            elif not isinstance(form, Access):
                result = values[ZEROS]
            elif form.stores:
                _store(registers, wave, form, memory, starts, values[wave.sources[0]], on)
                values[wave.results] = 0
                continue
            else:
                result = _load(registers, wave, form, memory, starts, POISON)
            if on is not None:
                result = np.where(on, result, values[wave.sources[MERGE]])
            values[wave.results] = result
    return values


def _unless_full(form: Form, masks: Array) -> Array | None:
    """Return the bytes that are on, or None in the usual case, which is all of them."""
    return None if masks[:, form.mask_byte :: form.lane].all() else form.active(masks != 0)


def _takes_scalar(form: Computation) -> bool:
    return isinstance(form, Lanewise) and form.scalar_at is not None and not form.counts


def _windows(form: Access, memory: Array, starts: Array) -> Array | None:
    """Return the bytes that an access would span at each address, if these all lie in memory."""
    reach = int(form.offsets.max()) + 1
    if form.index or reach > 2 * REPEAT_BYTES:
        return None
    if starts.min() < 0 or starts.max() + reach > len(memory):
        return None
    return as_strided(memory, (len(memory) - reach + 1, reach), (1, 1))


def _load(
    registers: Registers, wave: Wave, form: Access, memory: Array, starts: Array, outside: int
) -> Array:
    # Whole rows of a window move many times faster than bytes with an address each.
    windows = _windows(form, memory, starts[wave.members])
    if windows is not None:
        loaded = windows[starts[wave.members]]
        if form.offsets is BYTES:
            return loaded
        loaded = loaded.take(form.offsets, axis=1)
    else:
        addresses = registers.addresses(wave, form, starts)
        loaded = memory.take(addresses, mode="clip")
        loaded[(addresses < 0) | (addresses >= len(memory))] = outside
    return np.asarray(loaded * (form.offsets != NOTHING))


def _store(
    registers: Registers,
    wave: Wave,
    form: Access,
    memory: Array,
    starts: Array,
    data: Array,
    on: Array | None,
) -> None:
    kept = np.flatnonzero(form.offsets != NOTHING)
    windows = _windows(form, memory, starts[wave.members])
    if on is None and windows is not None and windows.shape[1] == len(kept):
        windows[starts[wave.members]] = data if form.offsets is BYTES else data.take(kept, axis=1)
        return
    addresses = registers.addresses(wave, form, starts)
    stored = (form.offsets != NOTHING) & (addresses >= 0) & (addresses < len(memory))
    if on is not None:
        stored &= on
    memory[addresses[stored]] = data[stored]


def without_data(program: Program) -> Registers:
    """Return what is known of a function's values whatever UB and its scalars hold."""
    bases, size = program.apart
    values = run(program, np.zeros(size, np.uint8), bases, None, Saturation())
    return Registers(values, taint(program, Registers(values), None, bases))


def taint(program: Program, registers: Registers, shadow: Array | None, bases: Array) -> Array:
    """Carry a shadow of booleans through a function, and return the tainted bytes of its values.

    With no shadow, all that comes from outside is tainted. Where a mask or an index is unknown,
    the choice that it makes is taken to be a good one.
    """
    tainted = np.zeros((len(program) + FIRST_RESULT, REPEAT_BYTES), bool)
    tainted[UNSET] = True
    starts = program.starts(bases)
    for wave in program.waves:
        form = wave.form
        sources = [tainted[each] for each in wave.sources[: form.sources]]
        on, may = registers.gate(wave)
        undecided = form.active(tainted[wave.sources[MASK]]) if wave.is_masked else np.False_
        if isinstance(form, Computation):
            if form.is_steered and registers.is_steered_blindly(wave):
                sources[0] = np.zeros_like(on)
            result = form.taint(sources, registers.operands(wave))
            if shadow is None and _takes_scalar(form):
                result = np.ones_like(on)
        elif not isinstance(form, Access):
            continue
        elif shadow is None:
            result = np.broadcast_to(form.offsets != NOTHING, on.shape)
        else:
            is_blind = form.index is not None and registers.is_steered_blindly(wave)
            lost = form.index_flags(sources[-1], of_lanes=False) if form.index else np.False_
            if form.stores:
                if is_blind:
                    for member in wave.members:
                        slot = program.slot[member]
                        shadow[starts[member] : bases[slot] + program.slots[slot].room] = False
                else:
                    data = (sources[0] & on) | lost | undecided
                    _store(registers, wave, form, shadow, starts, data, may | undecided)
                continue
            result = (
                np.zeros_like(on) if is_blind else _load(registers, wave, form, shadow, starts, 0)
            )
            result = result | lost
        if wave.is_masked:
            merged = tainted[wave.sources[MERGE]]
            result = (result & (on | merged) & may) | (merged & ~may) | undecided
        tainted[wave.results] = result
    return tainted


def need(program: Program, registers: Registers, *, certainly: bool) -> Array:
    """Return the bytes of each value that can reach UB. A store's own are those that it stores.

    A load takes a whole register whatever its mask, and kernels count on the rest being harmless.
    Where the masks are not known, this gives what is `certainly` needed, or else what may be.
    """
    needed = np.zeros((len(program) + FIRST_RESULT, REPEAT_BYTES), bool)
    words = needed.view(np.uint64)

    def add(numbers: Array, flags: Array) -> None:
        np.bitwise_or.at(words, numbers, np.ascontiguousarray(flags).view(np.uint64))

    for wave in reversed(program.waves):
        form = wave.form
        is_store = isinstance(form, Access) and form.stores
        wanted = needed[wave.results]
        if isinstance(form, Access) and is_store:
            wanted |= form.offsets != NOTHING
        if wave.is_masked:
            on, may = registers.gate(wave)
            lanes = over_lane(any_in_lane(wanted, form.lane), form.lane)
            add(wave.sources[MASK], lanes & (BYTES % form.lane == form.mask_byte))
            if not is_store:
                add(wave.sources[MERGE], wanted & ~(may if certainly else on))
            wanted &= on if certainly else may
        if isinstance(form, Access):
            needed[wave.results] = wanted & (form.offsets != NOTHING)
            sources = [wanted] * is_store
            if form.index:
                sources.append(form.index_flags(wanted, of_lanes=True))
        elif isinstance(form, Computation):
            is_blind = form.is_steered and registers.is_steered_blindly(wave)
            sources = form.need(wanted, None if is_blind else registers.operands(wave))
            if is_blind and certainly:
                sources[0] = np.zeros_like(wanted)
        else:
            continue
        for numbers, flags in zip(wave.sources, sources, strict=False):
            add(numbers, flags)
    return needed
