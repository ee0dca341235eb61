"""Turns signals between the pipes of a core into a vector clock for every instruction."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..findings import Site
from ..hardware.kinds import PROGRAM
from ..isa.dtypes import Array
from ..isa.regions import Region


class Signal:
    """One raising of a flag, a queue slot or a mutex. `clock` is None until it is raised."""

    __slots__ = ("clock", "direct", "heard", "name", "reason")

    def __init__(self, name: str, reason: str) -> None:
        self.name = name
        self.reason = reason
        """What a pipe that waits for it lacks: ``data``, ``buffer`` or a ``barrier``."""
        self.clock: list[int] | None = None
        self.heard: Array | None = None
        self.direct: tuple[int, ...] | None = None
        """The pipes whose instructions a waiter must look at, if not all in `clock`. The setter's
        last instruction has already waited for the others."""


class Blockage(NamedTuple):
    """A pipe that waits for a signal which has not been raised so far."""

    signal: Signal
    site: Site
    backlog: list[Callable[[], None]]
    """What the pipe has been given since, to be done when the signal is raised."""
    held: list[tuple[tuple[Region, ...], tuple[Region, ...]]]
    """What each instruction among that writes and reads."""


class Ordering:
    """What each pipe knows to have finished.

    Work takes effect in program order, except that a pipe which waits for a signal before the
    program has raised it holds its work back until then. Either is an order that hardware could
    run it in.
    """

    def __init__(self, width: int, where: Callable[[], Site]) -> None:
        self._where = where
        self.issued = [0] * width
        # Instructions keep these, so a clock that advances is replaced and not changed.
        self.clocks = [[0] * width] * width
        self.heard: list[Array | None] = [None] * width
        """For each pipe, the clock of every block, as far as signals between cores have told."""
        self.advances: list[dict[int, Signal]] = [{} for _ in range(width)]
        """For each pipe, where its clock has advanced since its last instruction, and by what;
        but not where that follows from another advance."""
        self.blocked: dict[int, Blockage] = {}

    def in_turn(self, pipe: int, action: Callable[[], None]) -> None:
        """Do something on a pipe: now, or once it is no longer held."""
        if pipe in self.blocked:
            self.blocked[pipe].backlog.append(partial(self.in_turn, pipe, action))
        else:
            action()

    def signal(self, pipe: int, signal: Signal) -> None:
        """Raise `signal` once everything so far on `pipe` has finished."""
        if pipe in self.blocked:
            self.blocked[pipe].backlog.append(partial(self.signal, pipe, signal))
            return
        signal.clock = clock = self.clocks[pipe].copy()
        clock[pipe] = self.issued[pipe]
        signal.heard, signal.direct = self.heard[pipe], (pipe, *self.advances[pipe])
        if self.blocked:
            self.release(signal)

    def wait(self, pipe: int, signal: Signal, site: Site | None = None) -> None:
        """Hold whatever comes next on `pipe` until `signal` is raised."""
        if pipe in self.blocked:
            self.blocked[pipe].backlog.append(
                partial(self.wait, pipe, signal, site or self._where())
            )
            return
        if signal.clock is None:
            self.blocked[pipe] = Blockage(signal, site or self._where(), [], [])
            return
        known = merged = self.clocks[pipe]
        for other, count in enumerate(signal.clock):
            if count > known[other]:
                if merged is known:
                    merged = self.clocks[pipe] = known.copy()
                merged[other] = count
                if signal.direct is None or other in signal.direct:
                    self.advances[pipe][other] = signal
        if signal.heard is not self.heard[pipe]:
            self.heard[pipe] = joined(self.heard[pipe], signal.heard)
        if pipe == PROGRAM:  # nothing is issued to any pipe while the program waits
            for other in range(1, len(known)):
                self.wait(other, signal)

    def barrier(self, pipe: int) -> None:
        """Hold whatever comes next on `pipe` until everything so far on it has finished."""
        signal = Signal("its own barrier", "barrier")
        self.signal(pipe, signal)
        self.wait(pipe, signal)

    def release(self, signal: Signal) -> None:
        """Let the pipes go on that were held for a signal which has now been raised."""
        for pipe, blockage in list(self.blocked.items()):
            if blockage.signal is signal and self.blocked.get(pipe) is blockage:
                del self.blocked[pipe]
                self.wait(pipe, signal)
                for action in blockage.backlog:
                    action()


def joined(mine: Array | None, theirs: Array | None) -> Array | None:
    """Return all that either has heard. Pipes that know the same come to share one array."""
    if mine is None or theirs is None:
        return theirs if mine is None else mine
    return theirs if (theirs >= mine).all() else np.maximum(mine, theirs)
