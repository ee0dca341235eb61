"""Filling GM with one value, by way of the UB that TPipe has not handed out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Error
from ..isa.regions import BLOCK_BYTES, MOST_REPEATS, REPEAT_BYTES, Buffer, Memory
from ..record.scalars import as_index
from ..record.unknown import Unknown
from .copies import data_copy_pad
from .core import Core, current
from .enums import HardEvent
from .lanewise.arithmetic import duplicate
from .limits import check_type
from .params import DataCopyExtParams
from .scratch import borrow, spare_bytes
from .tensors import GlobalTensor, LocalTensor, require_bound, scalar_operand, whole_tensor


@dataclass(slots=True)
class _Fill:
    """The stretch of UB that the last fill's copies read."""

    address: int
    nbytes: int
    pattern: bytes | None
    """A block of what it holds, if that is known."""
    copies: int = field(default=0, compare=False)
    """How many instructions the storing pipe had been given by the end of it."""


def fill(gm_workspace_addr: GlobalTensor, size: int, value: Any) -> None:
    """Set `size` elements of GM. Later stores wait for that, but the other pipes do not."""
    core = current()
    if core.cube:  # the library leaves it to the vector cores
        if not core.session.roster.is_mixed:
            message = "fill does nothing on a cube core, and this launch has no vector cores."
            core.report("doubtful", message, "set the memory from the host, or use a mixed kernel.")
        return
    pipe = _fill(core, "fill", gm_workspace_addr, size, value, MOST_REPEATS * REPEAT_BYTES)
    core.count_call()
    core.ordering.barrier(pipe)


init_global_memory = fill


def init_output(gm_workspace_addr: GlobalTensor, size: int, value: Any = 0) -> None:
    """The same as `fill`, but in smaller copies, and with no barrier after them."""
    _fill(current(), "init_output", gm_workspace_addr, size, value, MOST_REPEATS * BLOCK_BYTES)


def _fill(core: Core, call: str, dst: GlobalTensor, size: int, value: Any, most_bytes: int) -> int:
    """Issue a fill, and return the pipe that stores it."""
    if type(dst) is not GlobalTensor:
        raise Error(f"{call} fills a GlobalTensor. Fill a LocalTensor with duplicate.")
    require_bound(dst)
    dtype, count = dst.dtype, as_index(size)
    if count < 0:
        raise Error(f"{call} cannot cover {count} elements. Clamp the size at 0.")
    check_type(core, call, dtype)
    scalar_operand(core, value, dtype)
    # With nothing to spare, asking for one block reports the overflow.
    nbytes = max(min(spare_bytes(core), most_bytes), BLOCK_BYTES)
    tile = borrow(core, call, dtype, nbytes)
    pipe = core.kind.routes[tile.buffer.memory.space, dst.buffer.memory.space]
    pattern = None
    if not isinstance(value, Unknown):
        pattern = np.full(BLOCK_BYTES // dtype.itemsize, dtype.scalar(value)).tobytes()
    latest = _Fill(tile.address, nbytes, pattern)
    _spread(core, tile, value, _unchanged_bytes(core, latest, pipe))
    core.flags.set_and_wait(HardEvent.V_MTE3)
    for start in range(0, count, tile.size):
        length = min(tile.size, count - start) * dtype.itemsize
        data_copy_pad(dst[start:], tile, DataCopyExtParams(1, length))
    latest.copies, core.modes.last_fill = core.ordering.issued[pipe], latest
    return pipe


def _unchanged_bytes(core: Core, latest: _Fill, pipe: int) -> int:
    """Return how much of the scratch an earlier fill of the same value may still be reading."""
    earlier: _Fill | None = core.modes.last_fill
    if earlier is None or (earlier.address, earlier.pattern) != (latest.address, latest.pattern):
        return 0
    if core.ordering.clocks[core.pipe_of["vector"]][pipe] >= earlier.copies:
        return 0
    unchanged = min(earlier.nbytes, latest.nbytes)
    latest.nbytes = max(earlier.nbytes, latest.nbytes)
    return unchanged


def _spread(core: Core, tile: LocalTensor, value: Any, unchanged_bytes: int) -> None:
    """Set all of the scratch to the value.

    Writing over bytes what they hold already is no hazard, and the vendor allows it. So that part
    goes to a memory of its own, where it takes the same time and meets no copy.
    """
    unchanged = unchanged_bytes // tile.dtype.itemsize
    if unchanged:
        real = tile.buffer
        data = np.empty(real.end, np.uint8) if core.has_values else None
        aside = Memory(real.memory.space, real.end, data)
        buffer = Buffer(f"{real.name}, unchanged", aside, real.start, real.end)
        duplicate(whole_tensor(buffer, tile.dtype), value, unchanged)
    if unchanged < tile.size:
        duplicate(tile[unchanged:], value, tile.size - unchanged)
