"""Predicts calls of one function that differ only in where their tensors lie in GM.

A loop can be predicted only if its addresses move evenly. The tiles of a matrix product do not, but
each is the same instructions again. What a call issues follows from its other arguments, and from
those of the calls just before it, whose instructions it waits for. So once such a sequence has been
run, in any block, its last call can be written into the stream. Nothing proves that the function
has no other state, so this is only for kernels that promise it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..isa.dtypes import Array
from ..isa.regions import Buffer
from ..isa.stream import Block, Part, Row
from ..record.recorder import Recorder
from ..record.tape import Tape


class Call(NamedTuple):
    run: Callable[[], object]
    form: Hashable
    """Equal for calls that differ only in their `origins`."""
    origins: dict[Buffer, int]
    """The address that it is given in each of the launch's arguments."""


class _Pattern(NamedTuple):
    rows: tuple[Row, ...]
    offsets: Array
    tensors: Array
    """For each instruction, the origin that it moves with, counted from 1; 0 for none."""

    def at(self, call: Call) -> Part:
        origins = np.array([0, *call.origins.values()], np.int64)
        return Part.once(self.rows, self.offsets + origins[self.tensors])


class CallPredictor:
    def __init__(self) -> None:
        self._known: dict[Hashable, _Pattern] = {}
        self._ended: list[tuple[Tape, int]] = []
        """The blocks that were to issue nothing more, each with its length."""

    def make(self, recorder: Recorder, calls: Sequence[Call], reach: int, is_last: bool) -> None:
        """Add some calls to a block's stream. Each depends on `reach` others."""
        tape = recorder.tape
        # Blocks that have issued nothing so far start alike. Of any other start nothing is known.
        start = object() if tape.length else (recorder.flag_calls, recorder.queue_calls)
        forms = [start, *(call.form for call in calls)]
        keys = [tuple(forms[max(x - reach, 0) : x + 1]) for x in range(1, len(forms))]
        is_new, seen = [], set(self._known)
        for key in keys:
            is_new.append(key not in seen)
            seen.add(key)
        is_new.append(not is_last)
        for number, (call, key) in enumerate(zip(calls, keys, strict=True)):
            tape.closed()
            position = tape.length
            # A known call is run all the same, if something new will wait for its instructions.
            if any(is_new[number : number + reach + 1]):
                call.run()
            if is_new[number]:
                whole = Block(0, "", [], tape.closed()).between(position, tape.length)
                self._known[key] = _pattern_of(whole, call)
            tape.replace_since(position, self._known[key].at(call))
        if is_last:
            self._ended.append((tape, tape.length))

    @property
    def has_held(self) -> bool:
        return all(tape.length == length for tape, length in self._ended)


def _pattern_of(part: Part, call: Call) -> _Pattern:
    numbers = {buffer: number for number, buffer in enumerate(call.origins, 1)}

    def tensor(row: Row) -> int:
        buffers = (each.buffer for each in row.first.writes + row.first.reads)
        return next((numbers[each] for each in buffers if each.memory.is_global), 0)

    of_row = {row: tensor(row) for row in set(part.rows)}
    tensors = np.array([of_row[row] for row in part.rows], np.intp)
    origins = np.array([0, *call.origins.values()], np.int64)
    return _Pattern(part.rows, part.addresses - origins[tensors], tensors)
