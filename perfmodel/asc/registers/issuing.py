"""Making one instruction of a whole vector function, and reporting what is wrong within it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import Saturation
from ...isa.dtypes import Array
from ...isa.regions import Region
from ...isa.registers import machine
from ...isa.registers.forms import Access
from ...isa.registers.function import Binding, VectorFunction
from ...isa.registers.program import Program, Slot, Statement
from ...isa.registers.survey import Fault, Footprint, Mistake, Survey, survey
from ..core import Core
from ..tensor_base import report_out_of_bounds
from .nests import Nest, Place, slots_of
from .unrolling import Line, Loop, length_of, unrolled

_MOST_INSTRUCTIONS = 1 << 19
"""Each has a register of its own here. A function that passes over all of UB has a few thousand."""
_MOST_SPAN = 1 << 25
"""Of the addresses of a function, in bytes. The longest stride between blocks stays within it."""
_MOST_SEPARATE_RUNS = 4


class Compiled(NamedTuple):
    """All that follows from a function's code, wherever its buffers lie."""

    function: VectorFunction
    survey: Survey

    def fits(self, places: Sequence[Place]) -> bool:
        """Whether other buffers overlap as its own did, and leave its indexes as much room."""
        slots = self.function.program.slots
        return slots == slots_of(places, [index for index, each in enumerate(slots) if each.room])


class _Wording(NamedTuple):
    kind: str
    message: str
    remedy: str


def _barrier(first: str, second: str) -> str:
    return f"put reg.local_mem_bar(MemType.VEC_{first}, MemType.VEC_{second}) between them."


_WORDINGS = {
    Mistake.MISALIGNED: _Wording(
        "misaligned",
        "a register access starts at byte {address} of UB, not on a multiple of {alignment}.",
        "pad each row to whole blocks, or use reg.load and reg.store, which take any address.",
    ),
    Mistake.LOAD_AFTER_STORE: _Wording(
        "race",
        "a vector function loads what it has stored, and the load may overtake the store.",
        _barrier("STORE", "LOAD"),
    ),
    Mistake.STORE_AFTER_LOAD: _Wording(
        "doubtful",
        "a vector function stores over what it has loaded, and nothing makes the store wait.",
        _barrier("LOAD", "STORE"),
    ),
    Mistake.STORE_AFTER_STORE: _Wording(
        "doubtful",
        "a vector function stores two registers to the same bytes, and nothing orders them.",
        _barrier("STORE", "STORE"),
    ),
    Mistake.SAME_INDEX: _Wording(
        "doubtful",
        "one store sends several lanes to one place, and a board keeps any one of them.",
        "make the indexes distinct, or mask the repeated ones off.",
    ),
    Mistake.UNSET_REGISTER: _Wording(
        "doubtful",
        "a register is read before anything has set it, and what it holds reaches UB.",
        "fill it first with reg.duplicate.",
    ),
    Mistake.NOT_PRIMED: _Wording(
        "illegal",
        "an unaligned load lacks the part of its first block that comes from the call before it.",
        "start the stream with reg.load_unalign_pre.",
    ),
    Mistake.NOT_FLUSHED: _Wording(
        "illegal",
        "an unaligned store ends within a block, and that part never leaves its register.",
        "call reg.store_unalign_post at the end, and before storing anywhere else.",
    ),
}


def compile_nest(nest: Nest) -> Compiled:
    slots = nest.slots()
    return _compiled(tuple(nest.code), slots)


@functools.lru_cache(maxsize=128)
def _compiled(code: tuple[Line | Loop, ...], slots: tuple[Slot, ...]) -> Compiled:
    if length_of(code) > _MOST_INSTRUCTIONS:
        raise Error(
            f"a vector function runs {length_of(code):,} instructions, and the model takes "
            f"{_MOST_INSTRUCTIONS:,}. Check the counts of its loops, or split it."
        )
    program = unrolled(code, slots)
    if (span := program.apart[1]) > _MOST_SPAN:
        raise Error(
            f"the addresses of a vector function span {span:,} bytes, far more than UB has. "
            "Check its offsets, which count elements."
        )
    found = survey(program, machine.without_data(program))
    function = VectorFunction(
        "fused",
        flops=found.flops,
        steps=tuple(dict.fromkeys(x.form.cost for x in program.statements if x.form.cost)),
        program=program,
    )
    return Compiled(function, found)


def issue(core: Core, compiled: Compiled, places: Sequence[Place], scalars: Array) -> None:
    """Give the vector pipe a function, on these buffers and with these scalars."""
    function, found = compiled
    pipe = core.pipe_of["vector"]
    memory = places[0].buffer.memory if places else next(iter(core.spaces.memories.values()))
    bases = np.array([place.base for place in places], np.int64)
    binding = Binding(memory, bases, scalars if core.has_values else None)
    # Behind a wait, the function's inputs may have yet to be computed.
    if found.is_guess and core.has_values and not core.ordering.blocked:
        found = survey(function.program, function.rehearse(binding, Saturation(integers=True)))
    _report_strays(function.program, found, places)
    for fault in found.faults:
        _report(core, function.program, fault, places)
    writes: list[Region] = []
    reads: list[Region] = []
    for index, footprint in enumerate(found.footprints):
        place = places[footprint.slot]
        if found is compiled.survey:
            regions = _known_regions(function, index, footprint, place)
        else:
            regions = _regions(footprint, place)
        (writes if footprint.stores else reads).extend(regions)
    core.issue(pipe, function, tuple(writes), tuple(reads), (binding,), 1)


def _known_regions(
    function: VectorFunction, index: int, footprint: Footprint, place: Place
) -> list[Region]:
    """The same as `_regions`, but most are made once for a buffer."""
    key = function, index, place.base
    if key in place.buffer.regions:
        return [place.buffer.regions[key]]
    regions = _regions(footprint, place)
    if len(regions) == 1:
        place.buffer.regions[key] = regions[0]
    return regions


def _regions(footprint: Footprint, place: Place) -> list[Region]:
    buffer, byte = place.buffer, dtypes.uint8
    starts = footprint.starts + place.base
    ends = starts + footprint.lengths
    if not footprint.stores:  # a read beyond the buffer is reported, or else only a possibility
        starts, ends = (np.clip(each, buffer.start, buffer.end) for each in (starts, ends))
    starts, lengths = starts[starts < ends], (ends - starts)[starts < ends]
    pitches = np.diff(starts)
    if pitches.size and (pitches == pitches[0]).all() and (lengths == lengths[0]).all():
        axes = ((len(starts), int(pitches[0])),)
        return [Region(buffer, byte, int(starts[0]), int(lengths[0]), axes)]
    if len(starts) <= _MOST_SEPARATE_RUNS:
        runs = zip(starts.tolist(), lengths.tolist(), strict=True)
        return [Region(buffer, byte, start, length) for start, length in runs]
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return [Region(buffer, byte, 0, 1, (), np.repeat(starts, lengths) + within)]


def _statement(program: Program, instruction: int) -> Statement:
    return program.statements[int(program.statement[instruction])]


def _report_strays(program: Program, found: Survey, places: Sequence[Place]) -> None:
    for instruction, low, high in found.extremes:
        _, site, slot = _statement(program, instruction)
        buffer, base = places[slot]
        if base + low < buffer.start or base + high > buffer.end:
            remedy = (
                "mask off the lanes beyond the data with reg.update_mask, or make the buffer "
                "larger."
            )
            report_out_of_bounds(buffer, base + low, base + high, remedy, sites=(site,))


def _report(core: Core, program: Program, fault: Fault, places: Sequence[Place]) -> None:
    kind, message, remedy = _WORDINGS[fault.mistake]
    statements = [_statement(program, each) for each in fault.instructions]
    sites = tuple(dict.fromkeys(each.site for each in statements))
    form, _, slot = statements[-1]
    if not isinstance(form, Access):
        core.report(kind, message, remedy, sites=sites)
        return
    buffer, base = places[slot]
    address = base + fault.offset
    core.report(
        kind,
        message.format(address=address, alignment=form.alignment),
        remedy,
        sites=sites,
        buffer=buffer.describe(),
        byte_range=buffer.relative(address, address + 1),
    )
