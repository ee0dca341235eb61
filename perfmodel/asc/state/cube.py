"""What a cube core's calls leave behind for later ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...isa.regions import Region
from ...record.recorder import Recorder
from .unit_flags import UnitFlags


@dataclass(slots=True)
class _Bank:
    """The latest traffic in one bank of L1, as the numbers of instructions on their pipes."""

    written: int = 0
    read: int = 0
    was_overtaken: bool = False
    """Whether the latest write did not wait for the reads before it."""


class CubeState:
    def __init__(self, core: Recorder) -> None:
        figures, kind = core.chip.cube, core.kind
        assert figures is not None
        self.figures = figures
        self._ordering = core.ordering
        self._writer, self._reader = kind.pipe_named("MTE2"), kind.pipe_named("MTE1")
        self._banks = [_Bank() for _ in range(0, figures.l1_bytes, figures.l1_bank_bytes)]
        self.unit_flags = UnitFlags(core, kind.pipe_named("M"), kind.pipe_named("FIX"))
        self.calls: dict[object, Any] = {}
        """What each call so far has come to, unless it made a mistake."""
        self.hf32 = False
        self.hf32_ties_to_zero = False
        self.load_stride: int | None = None
        """For `load_data_with_stride`: the step between blocks of K."""
        self.matrices: tuple[int, int, int] | None = None
        """For `data_copy` out of L0C: how many matrices, and their two strides."""
        self.scale: Any = None
        self.scales: Any = None
        """For the same: its one packed scale, and a tensor of them in the Fixpipe's table."""

    def bank_of(self, region: Region) -> int:
        return region.low // self.figures.l1_bank_bytes % len(self._banks)

    def note_write(self, number: int) -> None:
        """Note that MTE2 is about to be given a copy into a bank."""
        bank, ordering = self._banks[number], self._ordering
        bank.was_overtaken = bank.read > ordering.clocks[self._writer][self._reader]
        bank.written = ordering.issued[self._writer] + 1

    def note_read(self, number: int) -> bool:
        """Note that MTE1 is about to read a bank. Return whether MTE2 competes for it.

        It does if no flag keeps the two apart. Time is not consulted, so that the cost is fixed.
        """
        bank, ordering = self._banks[number], self._ordering
        bank.read = ordering.issued[self._reader] + 1
        return bank.was_overtaken or bank.written > ordering.clocks[self._reader][self._writer]

    def state(self) -> object:
        clocks, writer, reader = self._ordering.clocks, self._writer, self._reader
        banks = [
            (x.was_overtaken, x.written > clocks[reader][writer], x.read > clocks[writer][reader])
            for x in self._banks
        ]
        modes = self.hf32, self.hf32_ties_to_zero, self.load_stride, self.matrices
        return banks, self.unit_flags.state(), modes, self.scales and self.scales.address
