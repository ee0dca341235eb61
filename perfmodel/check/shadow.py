"""A shadow of a memory, in which a set bit marks one that nobody has defined."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..isa import dtypes
from ..isa.access import read_lanes, write_lanes
from ..isa.dtypes import Array
from ..isa.regions import Region

_ZEROS = memoryview(bytes(1 << 20))
"""For comparing and clearing a short stretch as bytes, which is much quicker than NumPy."""
_UNSIGNED = {1: dtypes.uint8, 2: dtypes.uint16, 4: dtypes.uint32, 8: dtypes.uint64}


class Shadow:
    def __init__(self, size: int, undefined: bool) -> None:
        self._bytes = bytearray(b"\xff") * size if undefined else bytearray(size)
        self.array = np.frombuffer(self._bytes, np.uint8)

    def is_defined(self, region: Region) -> bool:
        low, span = region.low, region.high - region.low
        if low >= 0 and span <= len(_ZEROS) and self._bytes.startswith(_ZEROS[:span], low):
            return True
        return not self.lanes(region, region.nbytes * 8).any()

    def define(self, region: Region) -> None:
        low, high = region.low, region.high
        is_inside = low >= 0 and high <= len(self._bytes)
        if is_inside and region.is_contiguous and region.run <= len(_ZEROS):
            self._bytes[low:high] = _ZEROS[: region.run]
        elif region.dtype is dtypes.bit:
            self.mark(region, np.zeros(region.nbytes * 8, bool))
        else:
            self.mark(region, np.False_)

    def lanes(self, region: Region, count: int) -> Array:
        """Return whether each lane is undefined. What is out of bounds is reported elsewhere."""
        if region.low < 0 or region.high > len(self._bytes):
            return all_defined(region, count)
        undefined: Array = read_lanes(self.array, _unsigned(region), count) != 0
        return undefined

    def bits(self, region: Region) -> Array:
        """Return the undefined bits of each element."""
        return read_lanes(self.array, _unsigned(region), 0)

    def mark(self, region: Region, undefined: Any) -> None:
        """Set whether each lane, or all of them, is undefined; integers are taken as `bits`."""
        region = _unsigned(region)
        if region.dtype is not dtypes.bit and undefined.dtype == bool:
            undefined = np.asarray(undefined * np.invert(region.dtype.numpy.type(0)))
        write_lanes(self.array, region, undefined)


def all_defined(region: Region, count: int) -> Array:
    """Return what `Shadow.lanes` gives for a region with no undefined lane."""
    is_mask = region.dtype is dtypes.bit
    return np.zeros(count if is_mask else region.nbytes // region.dtype.itemsize, bool)


def _unsigned(region: Region) -> Region:
    if region.dtype is dtypes.bit:
        return region
    dtype = _UNSIGNED[min(region.dtype.itemsize, 8)]
    return Region(region.buffer, dtype, region.address, region.run, region.axes, region.scatter)
