"""The unit flag: a bit for each block of L0C, by which Mmad and Fixpipe take turns at it.

The nth filling of a block pairs with its nth emptying, whichever the program issues first. A set
of blocks is a number, with a bit for each fractal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from ...findings import Site
from ...isa.cube import SUM_FRACTAL_BYTES, UNIT_FLAG, Product
from ...isa.regions import Region
from ...record.ordering import Signal
from ...record.recorder import Recorder

FLIP = 3
"""The value of `unit_flag` that hands the blocks to the other pipe. With 2 they are kept."""
_FULL = f"{UNIT_FLAG} of L0C (an mmad with unit_flag=3 sets it)"
_EMPTY = f"{UNIT_FLAG} of L0C (a fixpipe with unit_flag=3 clears it)"


def blocks_of(region: Region) -> int:
    blocks = 0
    for start in region.starts().tolist():
        first, last = (
            max(start, 0) // SUM_FRACTAL_BYTES,
            (start + region.run - 1) // SUM_FRACTAL_BYTES,
        )
        blocks |= (2 << last) - (1 << first)
    return blocks


@dataclass(slots=True)
class _Handover:
    """Blocks that one pipe passes to the other, and the signal that tells of it."""

    blocks: int
    signal: Signal


@dataclass(slots=True)
class _Filling(_Handover):
    """Blocks that an Mmad has filled, and that no Fixpipe so far will empty."""

    site: Site
    product: Product
    waiters: list[_Handover] = field(default_factory=list)
    """Later Mmads that wait for some of them."""


@dataclass(slots=True)
class _EarlyRead(_Handover):
    """Blocks that a Fixpipe waits for, and that no Mmad so far will fill."""

    emptied: Signal | None
    """What it raises, if it passes them back."""


_Kind = TypeVar("_Kind", bound=_Handover)


@dataclass(slots=True)
class UnitFlags:
    core: Recorder
    cube_pipe: int
    fix_pipe: int
    _full: list[_Filling] = field(default_factory=list)
    _early: list[_EarlyRead] = field(default_factory=list)
    """Both are oldest first."""
    _emptied: list[_Handover] = field(default_factory=list)
    """What Fixpipes empty, and no Mmad has waited for."""

    def write(self, blocks: int, flag: int, product: Product, issue: Callable[[], None]) -> None:
        """Issue an Mmad once its blocks are empty."""
        ordering, pipe = self.core.ordering, self.cube_pipe
        signals = []
        if self._emptied:
            signals = [each.signal for each in self._emptied if each.blocks & blocks]
            self._emptied = _without(self._emptied, blocks)
        for full in self._full:
            if taken := blocks & full.blocks & ~_union(full.waiters):
                signals.append(Signal(_EMPTY, "buffer"))
                full.waiters.append(_Handover(taken, signals[-1]))
        if signals:
            # The Fixpipe has read L0C by then, but may still be storing. So M waits for it, and
            # then forgets that it did: the checker knows the unit flag's order in L0C by itself.
            known: list[list[int]] = []
            ordering.in_turn(pipe, lambda: known.append(ordering.clocks[pipe]))
            for signal in signals:
                ordering.wait(pipe, signal)
            issue()
            ordering.in_turn(pipe, lambda: ordering.clocks.__setitem__(pipe, known[0]))
        else:
            issue()
        if flag == FLIP:
            self._fill(blocks, product)

    def _fill(self, blocks: int, product: Product) -> None:
        ordering = self.core.ordering
        for early in self._early:
            if met := early.blocks & blocks:
                early.blocks &= ~met
                if early.emptied:
                    blocks &= ~met
                    self._emptied.append(_Handover(met, early.emptied))
                if not early.blocks:
                    ordering.signal(self.cube_pipe, early.signal)
        self._early = _without(self._early, 0)
        if blocks:
            signal = Signal(_FULL, "data")
            ordering.signal(self.cube_pipe, signal)
            self._full.append(_Filling(blocks, signal, self.core.where(), product))

    def read(self, blocks: int, flag: int, issue: Callable[[Product | None], None]) -> None:
        """Issue a Fixpipe once its blocks are full. `issue` is told which Mmad it trails."""
        ordering, missing, product = self.core.ordering, blocks, None
        emptied = Signal(_EMPTY, "buffer") if flag == FLIP else None
        signals = [emptied] if emptied else []
        for full in self._full:
            if met := full.blocks & missing:
                ordering.wait(self.fix_pipe, full.signal)
                missing, product = missing & ~met, full.product
                if emptied:
                    signals += self._empty(full, met, emptied)
        if missing:
            self._early.append(_EarlyRead(missing, Signal(_FULL, "data"), emptied))
            ordering.wait(self.fix_pipe, self._early[-1].signal)
        issue(product)
        self._announce(signals)

    def clear(self) -> None:
        """Empty every block, once the Fixpipes so far are over."""
        emptied = Signal(_EMPTY, "buffer")
        released = [x for full in self._full for x in self._empty(full, full.blocks, emptied)]
        self._announce([emptied, *released])

    def _empty(self, full: _Filling, blocks: int, emptied: Signal) -> list[Signal]:
        """Empty some blocks of a filling. Return the signals of the Mmads that this lets go on."""
        full.blocks &= ~blocks
        if unclaimed := blocks & ~_union(full.waiters):
            self._emptied.append(_Handover(unclaimed, emptied))
        released = [each.signal for each in full.waiters if not each.blocks & ~blocks]
        full.waiters = _without(full.waiters, blocks)
        return released

    def _announce(self, signals: list[Signal]) -> None:
        self._full = _without(self._full, 0)
        for signal in signals:
            self.core.ordering.in_turn(self.fix_pipe, partial(self._raise_emptied, signal))

    def _raise_emptied(self, signal: Signal) -> None:
        """Raise a signal that tells of the last Fixpipe, and of nothing before it."""
        ordering = self.core.ordering
        signal.clock = [0] * len(ordering.issued)
        signal.clock[self.fix_pipe] = ordering.issued[self.fix_pipe]
        ordering.release(signal)

    def state(self) -> object:
        full = [(each.blocks, each.product, _union(each.waiters)) for each in self._full]
        return full, [each.blocks for each in self._emptied], [each.blocks for each in self._early]

    def report_leftovers(self) -> None:
        for full in self._full:
            self.core.report(
                "sync",
                f"the unit flag of {full.blocks.bit_count()} fractals of L0C is left set, and "
                "would stop an mmad of the next kernel.",
                "give unit_flag=3 to a fixpipe that covers all that this mmad computes.",
                sites=(full.site,),
            )


def _union(handovers: list[_Handover]) -> int:
    blocks = 0
    for each in handovers:
        blocks |= each.blocks
    return blocks


def _without(handovers: list[_Kind], blocks: int) -> list[_Kind]:
    """Take some blocks out of each, and return those that have any left."""
    for each in handovers:
        each.blocks &= ~blocks
    return [each for each in handovers if each.blocks]
