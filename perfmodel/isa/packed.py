"""Comparison masks in which only some bits stand for lanes of an instruction."""

from __future__ import annotations

import builtins

import numpy as np

from . import dtypes
from .dtypes import Array
from .regions import Region


class PartialBits(Region):
    """Each run holds the bits of one repeat, of which the instruction uses `lanes`.

    Reading skips the other bits, and writing clears them.
    """

    __slots__ = ("lanes",)

    def __init__(self, whole: Region, lanes: builtins.slice | Array) -> None:
        super().__init__(whole.buffer, dtypes.bit, whole.address, whole.run, whole.axes)
        self.lanes = lanes

    def slice(self, index: int) -> PartialBits:
        return PartialBits(super().slice(index), self.lanes)

    def unpack(self, packed: Array) -> Array:
        """Return a boolean for each lane, given the region's bytes."""
        bits = np.unpackbits(packed.reshape(-1, self.run), axis=1, bitorder="little")
        return bits[:, self.lanes].reshape(-1).view(np.bool_)

    def widen(self, values: Array) -> Array:
        """Return a boolean for each bit of the region, given one for each lane or each bit."""
        if values.size == self.nbytes * 8:
            return values
        bits = np.zeros((self.run_count, self.run * 8), np.bool_)
        bits[:, self.lanes] = values.reshape(self.run_count, -1)
        return bits.reshape(-1)
