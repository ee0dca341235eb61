"""Turns signals between the pipes of a core into a vector clock on every instruction."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..findings import Site
from ..isa.instructions import MTE2, MTE3, PIPES, SCALAR, VECTOR, Clock, Instruction, Signal
from .sites import calling_site


class Blockage(NamedTuple):
    """A pipe that waits for a signal which the program has not raised so far."""

    signal: Signal
    site: Site
    backlog: list[Callable[[], None]]
    """What the pipe has been given since, to be done when the signal is raised."""
    instructions: list[Instruction]
    """The instructions among that."""


class Ordering:
    """Hands instructions to `commit` in an order that the hardware could run them in.

    That is program order, except that a pipe which waits for a signal before the program has
    raised it holds its work back until then.
    """

    def __init__(self, commit: Callable[[Instruction], None]) -> None:
        self._commit = commit
        self._clocks: list[Clock] = [(0, 0, 0, 0)] * len(PIPES)
        self._awaited: list[tuple[Signal, ...]] = [()] * len(PIPES)
        self.issued = [0] * len(PIPES)
        self.blocked: dict[int, Blockage] = {}
        self.scalar_clock = self._clocks[SCALAR]
        """What the program itself has waited for."""

    def place(self, instruction: Instruction) -> None:
        """Give an instruction its number and its clock, and commit it."""
        pipe = instruction.pipe
        if pipe in self.blocked:
            self.blocked[pipe].instructions.append(instruction)
            self.blocked[pipe].backlog.append(partial(self.place, instruction))
            return
        self.issued[pipe] = instruction.number = self.issued[pipe] + 1
        instruction.after = self._clocks[pipe]
        instruction.signals = self._awaited[pipe]
        self._awaited[pipe] = ()
        self._commit(instruction)

    def signal(self, pipe: int, signal: Signal) -> None:
        """Raise `signal` once everything so far on `pipe` has finished."""
        blocked = self.blocked
        if pipe in blocked:
            blocked[pipe].backlog.append(partial(self.signal, pipe, signal))
            return
        scalar, loads, computes, stores = self._clocks[pipe]
        issued = self.issued[pipe]
        signal.clock = (
            issued if pipe == SCALAR else scalar,
            issued if pipe == MTE2 else loads,
            issued if pipe == VECTOR else computes,
            issued if pipe == MTE3 else stores,
        )
        if blocked:
            self._release(signal)

    def wait(self, pipe: int, signal: Signal, site: Site | None = None) -> None:
        """Hold whatever comes next on `pipe` until `signal` is raised."""
        theirs = signal.clock
        if pipe in self.blocked:
            site = site or calling_site()
            self.blocked[pipe].backlog.append(partial(self.wait, pipe, signal, site))
        elif theirs is None:
            self.blocked[pipe] = Blockage(signal, site or calling_site(), [], [])
        else:
            # The pipe-by-pipe maximum, written out: this runs for every flag and queue call.
            a, b, c, d = mine = self._clocks[pipe]
            w, x, y, z = theirs
            merged = (a if a > w else w, b if b > x else x, c if c > y else y, d if d > z else z)
            if merged != mine:
                self._clocks[pipe] = merged
                self._awaited[pipe] += (signal,)
            if pipe == SCALAR:  # nothing is issued to any pipe while the program waits
                self.scalar_clock = self._clocks[SCALAR]
                for other in PIPES[1:]:
                    self.wait(other, signal)

    def barrier(self, pipe: int) -> None:
        """Hold whatever comes next on `pipe` until everything so far on it has finished."""
        signal = Signal("its own barrier", "barrier")
        self.signal(pipe, signal)
        self.wait(pipe, signal)

    def _release(self, signal: Signal) -> None:
        for pipe, blockage in list(self.blocked.items()):
            if blockage.signal is signal and self.blocked.get(pipe) is blockage:
                del self.blocked[pipe]
                self.wait(pipe, signal)
                for action in blockage.backlog:
                    action()
