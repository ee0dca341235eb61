"""Reading and writing a region of a byte array."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import dtypes
from .dtypes import Array
from .regions import Region

POISON = 0xFF
"""What memory holds before it is written: NaN in every float type, and -1 as an integer."""


def bytes_of(region: Region) -> Array:
    """Return the whole memory that a region lies in."""
    data = region.buffer.memory.data
    assert data is not None
    return data


def read(data: Array, region: Region) -> Array:
    """Return the region's elements. Bytes outside the memory read as poison."""
    view = _view(data, region)
    if view is not None:
        return view
    if scattered := _scattered(data, region):
        span, positions = scattered
        return span[positions]
    indexes, inside = _byte_indexes(data, region)
    gathered = np.full(indexes.shape, POISON, np.uint8)
    gathered[inside] = data[indexes[inside]]
    return gathered.view(_storage(region))


def write(data: Array, region: Region, values: Any) -> None:
    """Store elements, or one scalar, to the region. Bytes outside the memory are dropped."""
    view = _view(data, region)
    if view is not None:
        view[...] = values.reshape(view.shape) if values.size == view.size else values
        return
    if scattered := _scattered(data, region):
        span, positions = scattered
        span[positions] = values.reshape(-1)
        return
    indexes, inside = _byte_indexes(data, region)
    elements = np.empty(region.nbytes // region.dtype.itemsize, _storage(region))
    elements[...] = values.reshape(-1)
    data[indexes[inside]] = elements.view(np.uint8)[inside]


def read_lanes(data: Array, region: Region, count: int) -> Array:
    """Return one value for each lane, in a flat array; a mask is unpacked to `count` booleans."""
    values = read(data, region)
    if region.dtype is dtypes.bit:
        if region.lanes is not None:
            bits = np.unpackbits(values.reshape(-1, region.run), axis=1, bitorder="little")
            return bits[:, region.lanes].reshape(-1).view(np.bool_)
        return np.unpackbits(values.reshape(-1), count=count, bitorder="little").view(np.bool_)
    return values if values.ndim == 1 else values.reshape(-1)


def write_lanes(data: Array, region: Region, values: Any) -> None:
    """The inverse of `read_lanes`."""
    if region.dtype is dtypes.bit:
        if region.lanes is not None and values.size < region.nbytes * 8:
            bits = np.zeros((region.run_count, region.run * 8), np.bool_)
            bits[:, region.lanes] = values.reshape(region.run_count, -1)
            values = bits
        values = np.packbits(values, bitorder="little")
    write(data, region, values)


def load_lanes(region: Region, count: int) -> Array:
    """`read_lanes` of a region's own memory."""
    view = region.buffer.memory.views.get(region.form)
    if view is None:
        _keep_view(region)
        return read_lanes(bytes_of(region), region, count)
    return view


def store_lanes(region: Region, values: Array) -> None:
    """`write_lanes` to a region's own memory."""
    view = region.buffer.memory.views.get(region.form)
    if view is None or values.ndim > 1:
        _keep_view(region)
        write_lanes(bytes_of(region), region, values)
    else:
        view[...] = values


def _keep_view(region: Region) -> None:
    """Every tile uses the same local regions, and a view takes as long to make as to compute on."""
    is_flat = region.run == region.nbytes and region.dtype is not dtypes.bit
    if is_flat and region.form is not None:
        view = _view(bytes_of(region), region)
        if view is not None:
            region.buffer.memory.views[region.form] = view.reshape(-1)


def _storage(region: Region) -> np.dtype[Any]:
    return dtypes.uint8.numpy if region.dtype is dtypes.bit else region.dtype.numpy


def _view(data: Array, region: Region) -> Array | None:
    if region.low < 0 or region.high > len(data) or region.scatter is not None:
        return None
    dtype = _storage(region)
    length = region.run // dtype.itemsize
    if not region.axes:
        return np.ndarray(length, dtype, data, region.address)
    counts, strides = zip(*region.axes, strict=True)
    return np.ndarray((*counts, length), dtype, data, region.address, (*strides, dtype.itemsize))


def _scattered(data: Array, region: Region) -> tuple[Array, Array] | None:
    """Return the elements that an irregular region spans, and its positions among them."""
    if region.low < 0 or region.high > len(data):
        return None
    span = data[region.low : region.high].view(_storage(region))
    return span, (region.starts() - region.low) // span.itemsize


def _byte_indexes(data: Array, region: Region) -> tuple[Array, Array]:
    indexes = (region.starts()[:, None] + np.arange(region.run)).reshape(-1)
    return indexes, (indexes >= 0) & (indexes < len(data))
