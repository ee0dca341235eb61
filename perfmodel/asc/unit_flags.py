"""The unit flag: a bit for each block of L0C, by which Mmad and Fixpipe take turns at it.

The nth filling of a block pairs with its nth emptying, whichever the program issues first. A set
of blocks is a number, with a bit for each fractal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ..findings import Site
from ..isa.cube import SUM_FRACTAL_BYTES, UNIT_FLAG, Product
from ..isa.regions import Region
from ..record.ordering import Signal
from ..record.recorder import Recorder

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
    """Blocks that one pipe has passed to the other, or that the other already waits for."""

    blocks: int
    signal: Signal
    site: Site
    product: Product | None = None
    flips: bool = False
    """For a wait: whether its instruction passes the blocks back."""


@dataclass(slots=True)
class UnitFlags:
    core: Recorder
    cube_pipe: int
    fix_pipe: int
    _full: list[_Handover] = field(default_factory=list)
    """Oldest first, what Mmads have filled and no Fixpipe so far will empty."""
    _emptied: list[_Handover] = field(default_factory=list)
    """What Fixpipes empty, and no Mmad has waited for."""
    _early_mmads: list[_Handover] = field(default_factory=list)
    _early_fixpipes: list[_Handover] = field(default_factory=list)

    def write(self, blocks: int, flag: int, product: Product, issue: Callable[[], None]) -> None:
        """Issue an Mmad once its blocks are empty."""
        ordering, pipe = self.core.ordering, self.cube_pipe
        signals = []
        if self._emptied:
            signals = [each.signal for each in self._emptied if each.blocks & blocks]
            self._emptied = _without(self._emptied, blocks)
        if self._full and (taken := blocks & _union(self._full) & ~_union(self._early_mmads)):
            signals.append(Signal(_EMPTY, "buffer"))
            self._early_mmads.append(_Handover(taken, signals[-1], self.core.where()))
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
        for early in self._early_fixpipes:
            if met := early.blocks & blocks:
                early.blocks &= ~met
                if early.flips:
                    blocks &= ~met
                if not early.blocks:
                    ordering.signal(self.cube_pipe, early.signal)
        self._early_fixpipes = _without(self._early_fixpipes, 0)
        if blocks:
            signal = Signal(_FULL, "data")
            ordering.signal(self.cube_pipe, signal)
            self._full.append(_Handover(blocks, signal, self.core.where(), product))

    def read(self, blocks: int, flag: int, issue: Callable[[Product | None], None]) -> None:
        """Issue a Fixpipe once its blocks are full. `issue` is told which Mmad it trails."""
        ordering, missing, product = self.core.ordering, blocks, None
        for full in self._full:
            if met := full.blocks & missing:
                ordering.wait(self.fix_pipe, full.signal)
                missing, product = missing & ~met, full.product
                if flag == FLIP:
                    full.blocks &= ~met
        self._full = _without(self._full, 0)
        if missing:
            early = _Handover(missing, Signal(_FULL, "data"), self.core.where(), flips=flag == FLIP)
            self._early_fixpipes.append(early)
            ordering.wait(self.fix_pipe, early.signal)
        issue(product)
        if flag == FLIP:
            self._empty(blocks)

    def clear(self) -> None:
        """Empty every block, once the Fixpipes so far are over."""
        blocks, self._full = _union(self._full), []
        self._empty(blocks)

    def _empty(self, blocks: int) -> None:
        signals = []
        for early in self._early_mmads:
            if met := early.blocks & blocks:
                early.blocks, blocks = early.blocks & ~met, blocks & ~met
                if not early.blocks:
                    signals.append(early.signal)
        self._early_mmads = _without(self._early_mmads, 0)
        if blocks:
            signals.append(Signal(_EMPTY, "buffer"))
            self._emptied.append(_Handover(blocks, signals[-1], self.core.where()))
        for signal in signals:
            self.core.ordering.in_turn(self.fix_pipe, partial(self._raise_emptied, signal))

    def _raise_emptied(self, signal: Signal) -> None:
        """Raise a signal that tells of the last Fixpipe, and of nothing before it."""
        ordering = self.core.ordering
        signal.clock = [0] * len(ordering.issued)
        signal.clock[self.fix_pipe] = ordering.issued[self.fix_pipe]
        ordering.release(signal)

    def state(self) -> object:
        lists = self._full, self._emptied, self._early_mmads, self._early_fixpipes
        return [[(each.blocks, each.product) for each in handovers] for handovers in lists]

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


def _without(handovers: list[_Handover], blocks: int) -> list[_Handover]:
    """Take some blocks out of each, and return those that have any left."""
    for each in handovers:
        each.blocks &= ~blocks
    return [each for each in handovers if each.blocks]
