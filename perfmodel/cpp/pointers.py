"""Raw loads and stores, which become the scalar unit's checked and timed instructions."""

from __future__ import annotations

from collections.abc import Iterator

from .. import asc
from ..asc.tensors import whole_tensor
from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import DataType
from ..isa.regions import Buffer, Region
from ..record.unknown import UNKNOWN
from . import windows
from .replay import Replay, adapter, moved
from .wire import number_bytes

_UNSIGNED = {8: dtypes.uint64, 4: dtypes.uint32, 2: dtypes.uint16, 1: dtypes.uint8}
"""The hooks learn only how many bytes an access has."""


def buffer_in_ub(replay: Replay, address: int) -> Buffer:
    """Return the latest buffer that holds a byte of UB, or else the nearest."""
    buffers = replay.core.buffers_in("UB")
    if not buffers:
        raise Error("a pointer into UB is used before there is any buffer. Call InitBuffer first.")
    return min(reversed(buffers), key=lambda x: max(x.start - address, address - x.end + 1, 0))


def tensor_in_ub(replay: Replay, address: int, dtype: DataType) -> asc.LocalTensor:
    """Return the rest of the buffer from a byte of UB on."""
    buffer = buffer_in_ub(replay, address)
    return moved(whole_tensor(buffer, dtype), address - buffer.start)


def _tensor(replay: Replay, pointer: int, dtype: DataType) -> asc.LocalTensor | asc.GlobalTensor:
    if windows.window_of(pointer):
        return replay.tensor_in_gm(pointer, dtype)
    if pointer in replay.elements:  # it is then held to its own tensor's bounds and lease
        return replay.elements.pop(pointer).reinterpret_cast(dtype)
    return tensor_in_ub(replay, pointer - windows.UB, dtype)


def _pieces(size: int) -> Iterator[tuple[int, DataType]]:
    """Cut an access into those that the scalar unit has, each with its offset."""
    offset = 0
    for width, dtype in _UNSIGNED.items():
        while size - offset >= width:
            yield offset, dtype
            offset += width


@adapter
def address(replay: Replay, tensor: asc.LocalTensor) -> int:
    return windows.UB + tensor.get_phy_addr()


@adapter
def element(replay: Replay, tensor: asc.LocalTensor) -> int:
    replay.elements[windows.UB + tensor.address] = tensor
    return windows.UB + tensor.address


@adapter
def load(replay: Replay, pointer: int, size: int) -> bytes:
    return b"".join(
        number_bytes(_tensor(replay, pointer + offset, dtype).get_value(0), dtype)
        for offset, dtype in _pieces(size)
    )


@adapter
def store(replay: Replay, pointer: int, data: bytes) -> None:
    for offset, dtype in _pieces(len(data)):
        value = int.from_bytes(data[offset : offset + dtype.itemsize], "little")
        _tensor(replay, pointer + offset, dtype).set_value(0, value)


def _region(replay: Replay, pointer: int, size: int) -> Region:
    if windows.window_of(pointer):
        buffer, offset = windows.locate(pointer, replay.buffers)
        return Region(buffer, dtypes.uint8, buffer.start + offset, size)
    start = pointer - windows.UB
    return Region(buffer_in_ub(replay, start), dtypes.uint8, start, size)


@adapter
def peek(replay: Replay, pointer: int, size: int) -> bytes:
    """Return some bytes without an instruction. A timing-only run has zeros."""
    core = replay.core
    known = core.contents(_region(replay, pointer, size)) if core.has_values else None
    return bytes(size) if known is None else known.tobytes()


@adapter
def tiling(replay: Replay, pointer: int, size: int) -> bytes:
    buffer, offset = windows.locate(pointer, replay.buffers)
    if not 0 <= offset <= buffer.end - buffer.start - size:
        raise Error(
            f"the kernel reads {offset + size} bytes of tiling, but {buffer.name} has "
            f"{buffer.end - buffer.start}. Give every field, and the padding between them."
        )
    if data := replay.constants.get(windows.window_of(pointer)):
        return data[offset : offset + size]
    known = replay.core.contents(_region(replay, pointer, size))
    return number_bytes(UNKNOWN, dtypes.uint8) if known is None else known.tobytes()
