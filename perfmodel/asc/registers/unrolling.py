"""The traced code of a whole vector function, and how its loops unroll into a program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...findings import Site
from ...isa.dtypes import Array
from ...isa.registers.forms import Access, Form
from ...isa.registers.program import FIRST_RESULT, STREAM, Program, Slot, Statement


class Origin(NamedTuple):
    """What a front end that unrolls loops itself knows about a call."""

    statement: int
    """The same in every iteration."""
    register: int
    """Which variable it loads or stores."""


class Line(NamedTuple):
    """One instruction. Lines number their results in the order in which they were traced."""

    form: Form
    site: Site
    slot: int
    number: int
    slopes: tuple[int, ...]
    """What each loop around it adds to the number in an iteration, outermost first."""
    origin: Origin | None
    sources: tuple[int, ...]


class Loop(NamedTuple):
    """The second iteration stands for all later ones. What it takes from the first is carried."""

    trips: int
    first: tuple[Line | Loop, ...]
    second: tuple[Line | Loop, ...]


def lines_of(code: Sequence[Line | Loop]) -> Iterator[Line]:
    for node in code:
        if isinstance(node, Line):
            yield node
        else:
            yield from lines_of(node.first + node.second)


def length_of(code: Sequence[Line | Loop]) -> int:
    """Return how many instructions run."""
    return sum(1 if isinstance(node, Line) else node.trips * length_of(node.first) for node in code)


class _Unroller:
    def __init__(self, code: Sequence[Line | Loop]) -> None:
        length = length_of(code)
        self.lines: list[Line] = []
        self.line = np.zeros(length, np.int64)
        self.number = np.zeros(length, np.int64)
        self.sources = np.zeros((length, STREAM + 1), np.int64)
        self._latest = list(range(FIRST_RESULT))
        """For each traced value, the one of the program that it stands for."""
        self._next = 0
        self._emit(code, 0)

    def _emit(self, code: Sequence[Line | Loop], depth: int) -> None:
        for node in code:
            if isinstance(node, Loop):
                self._repeat(node, depth)
                continue
            place = self._next
            self.line[place], self.number[place] = len(self.lines), node.number
            self.sources[place] = [self._latest[each] for each in node.sources]
            self.lines.append(node)
            self._latest.append(place + FIRST_RESULT)
            self._next += 1

    def _repeat(self, loop: Loop, depth: int) -> None:
        start = self._next
        self._emit(loop.first, depth + 1)
        length, traced = self._next - start, len(self._latest)
        if loop.trips == 1 or not length:
            return
        self._emit(loop.second, depth + 1)
        first, second = slice(start, start + length), slice(start + length, self._next)
        self._next = start + loop.trips * length
        later, trips = slice(second.start, self._next), np.arange(1, loop.trips)[:, None]
        slopes = np.array([self.lines[each].slopes[depth] for each in self.line[first]])
        self.line[later] = np.tile(self.line[first], loop.trips - 1)
        self.number[later] = (self.number[first] + trips * slopes).reshape(-1)
        sources = self.sources[second]
        moves = (sources >= start + FIRST_RESULT) * length
        self.sources[later] = (sources + (trips[:, :, None] - 1) * moves).reshape(-1, STREAM + 1)
        self._latest[traced:] = [x + (loop.trips - 2) * length for x in self._latest[traced:]]


def unrolled(code: Sequence[Line | Loop], slots: tuple[Slot, ...]) -> Program:
    columns = _Unroller(code)
    statements: dict[tuple[Statement, int], int] = {}
    statement_of = np.zeros(len(columns.lines), np.int64)
    for index in np.unique(columns.line).tolist():
        line = columns.lines[index]
        identity = line.origin.statement if line.origin else ~index
        key = Statement(line.form, line.site, line.slot), identity
        statement_of[index] = statements.setdefault(key, len(statements))
    statement = statement_of[columns.line]
    return Program(
        tuple(each for each, _ in statements),
        slots,
        statement,
        columns.sources,
        columns.number,
        _registers(columns, statement),
    )


def _registers(columns: _Unroller, statement: Array) -> Array:
    """Say which register each access names. In Python, each statement has one for its result."""
    if any(line.origin for line in columns.lines):
        named = [line.origin.register if line.origin else 0 for line in columns.lines]
        return np.array(named, np.int64)[columns.line]
    stores = [isinstance(line.form, Access) and line.form.stores for line in columns.lines]
    maker = np.append(-1 - np.arange(FIRST_RESULT), statement)[columns.sources[:, 0]]
    return np.where(np.array(stores, bool)[columns.line], maker, statement)
