"""A vector function with its loops unrolled, and the order in which NumPy computes it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...findings import Site
from ..dtypes import Array
from ..regions import BLOCK_BYTES
from .forms import Access, Form

UNSET, ZEROS, ALL_LANES = range(3)
"""The values that exist beforehand: a register never written, one of zeros, and a full mask."""
FIRST_RESULT = 3
"""Instruction k makes the value of number k plus this."""

OPERANDS = 3
MASK, MERGE, STREAM = range(OPERANDS, OPERANDS + 3)
"""The columns of `Program.sources` after the operands: the mask, what lanes that are off become,
and the unaligned access before this one."""


class Statement(NamedTuple):
    """A place in the function's code. A loop runs it many times."""

    form: Form
    site: Site
    slot: int
    """For an access, which of the function's buffers it is in."""


class Slot(NamedTuple):
    """A buffer of the function. Addresses count from a block of it, so that tiles share code."""

    room: int
    """If indexes reach into it: the bytes from that block to its end. Otherwise 0."""
    within: int
    """The first slot that it shares bytes with, which is usually itself."""
    distance: int
    """From that slot's block to its own."""


class Wave(NamedTuple):
    """Instructions of one form, none of which depends on another."""

    form: Form
    members: Array
    sources: Array
    """A row for each column of `Program.sources`."""
    is_masked: bool

    @property
    def results(self) -> Array:
        return self.members + FIRST_RESULT


@dataclass(frozen=True, eq=False)
class Program:
    """The arrays have an entry for each instruction that runs, in the order of the code."""

    statements: tuple[Statement, ...]
    slots: tuple[Slot, ...]
    statement: Array
    sources: Array
    number: Array
    """An access's offset in bytes, a mask's count, or which of the call's scalars it takes."""
    register: Array
    """The same for accesses that name one register, which the hardware keeps in order."""

    def __len__(self) -> int:
        return len(self.statement)

    @cached_property
    def slot(self) -> Array:
        return np.array([each.slot for each in self.statements], np.int64)[self.statement]

    def starts(self, bases: Array) -> Array:
        """Return the address of each access, given that of each slot."""
        return np.asarray(np.append(bases, 0)[self.slot] + self.number)

    @cached_property
    def apart(self) -> tuple[Array, int]:
        """Return an address for each slot in a memory of the function's own, and its size."""
        reach = np.array([_reach(each.form) for each in self.statements], np.int64)[self.statement]
        bases, size = np.zeros(len(self.slots), np.int64), 0
        for first in sorted({slot.within for slot in self.slots}):
            sharing = [index for index, slot in enumerate(self.slots) if slot.within == first]
            low = high = 0
            for index in sharing:
                room, _, distance = self.slots[index]
                mine = self.slot == index
                low = min(low, distance + int(self.number[mine].min(initial=0)))
                high = max(high, distance + int((self.number + reach)[mine].max(initial=room)))
            origin = size - low // BLOCK_BYTES * BLOCK_BYTES
            bases[sharing] = [origin + self.slots[index].distance for index in sharing]
            size = origin + (high // BLOCK_BYTES + 1) * BLOCK_BYTES
        return bases, size

    @cached_property
    def waves(self) -> list[Wave]:
        """Group the instructions so that running the groups in turn is running them in order."""
        forms = list(dict.fromkeys(each.form for each in self.statements))
        ranks = np.array(self._ranks(forms), np.int64)
        order = np.argsort(ranks, kind="stable")
        waves = []
        for members in np.split(order, np.flatnonzero(np.diff(ranks[order])) + 1):
            if members.size:
                sources = np.ascontiguousarray(self.sources[members].T)
                is_masked = bool((sources[MASK] != ALL_LANES).any())
                waves.append(
                    Wave(forms[ranks[members[0]] % len(forms)], members, sources, is_masked)
                )
        return waves

    def _ranks(self, forms: list[Form]) -> list[int]:
        """Give each instruction the first wave of its form after all that it depends on.

        Forms take turns, so that a wave's number says which it has.
        """
        bases, size = self.apart
        turn_of = {form: turn for turn, form in enumerate(forms)}
        stored = {self.slots[x.slot].within for x in self.statements if _stores(x.form)}
        facts = [
            (
                turn_of[form],
                _reach(form) if slot >= 0 and self.slots[slot].within in stored else 0,
                _stores(form),
                int(bases[slot]) + self.slots[slot].room if _is_indexed(form) else 0,
            )
            for form, _, slot in self.statements
        ]
        # For each block, the last wave that has read it, and the last that has written it.
        read, written = [-1] * (size // BLOCK_BYTES), [-1] * (size // BLOCK_BYTES)
        ranks, turns = [-1] * FIRST_RESULT, len(forms)
        columns = self.sources[:, :STREAM].T.tolist()
        for index, start, a, b, c, mask, merge in zip(
            self.statement.tolist(), self.starts(bases).tolist(), *columns, strict=True
        ):
            turn, reach, stores, end = facts[index]
            rank = max(ranks[a], ranks[b], ranks[c], ranks[mask], ranks[merge]) + 1
            if not reach:
                ranks.append(rank + (turn - rank) % turns)
                continue
            blocks = slice(start // BLOCK_BYTES, (max(start + reach, end) - 1) // BLOCK_BYTES + 1)
            if stores:  # the stores of one wave land in order
                rank = max(rank, *written[blocks], max(read[blocks]) + 1)
            else:
                rank = max(rank, max(written[blocks]) + 1)
            rank += (turn - rank) % turns
            ranks.append(rank)
            if stores:
                written[blocks] = [rank] * (blocks.stop - blocks.start)
            else:
                read[blocks] = [each if each > rank else rank for each in read[blocks]]
        return ranks[FIRST_RESULT:]


def _stores(form: Form) -> bool:
    return isinstance(form, Access) and form.stores


def _is_indexed(form: Form) -> bool:
    return isinstance(form, Access) and form.index is not None


def _reach(form: Form) -> int:
    return int(form.offsets.max()) + 1 if isinstance(form, Access) else 0
