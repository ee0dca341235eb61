"""Tensors that need no `init_buffer`: from a plain allocator, or from pyasc's compiler."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable

from ...errors import Error
from ...findings import describe_site
from ...isa.dtypes import DataType, as_dtype
from ...record.scalars import as_index
from ..core import current
from ..enums import Hardware, TPosition
from ..naming import assigned_name
from ..tensors import LocalTensor, whole_tensor
from .pipe import report_two_allocators

_HARDWARE = {"BT": "BIAS", "FB": "FIXBUF"}
"""The spaces that `Hardware` calls by another name."""


class LocalMemAllocator:
    """Places tensors one after another from address 0, with no padding and no synchronisation."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        core = current()
        offered = {_HARDWARE.get(x.name, x.name): x.name for x in core.kind.spaces}
        name = Hardware(hard).name if hard in list(Hardware) else None
        if name not in offered:
            names = ", ".join(offered)
            raise Error(
                f"the {core.kind.title} has only Hardware.{names} to allocate, not {hard!r}."
            )
        if offered[name] in core.allocated or (core.tpipe and core.tpipe.has_buffers):
            report_two_allocators(core)
        core.allocated.add(offered[name])
        self._next = 0

    def get_cur_addr(self) -> int:
        """Return the address of the next tensor."""
        return self._next

    def alloc(self, pos: TPosition, data_type: DataType, tile_size: int) -> LocalTensor:
        """Return the next `tile_size` elements."""
        tensor = LocalTensor(data_type, pos, self._next, tile_size)
        self._next += tensor.get_length()
        return tensor


def LocalTensorAuto(dtype: DataType, shape: int | Iterable[int]) -> LocalTensor:  # noqa: N802
    """Return a tensor whose buffer and flags pyasc's compiler provides.

    Each place in the kernel has one buffer, which every iteration of a loop gets again.
    """
    core, dtype = current(), as_dtype(dtype)
    extents = [as_index(each) for each in (shape if isinstance(shape, Iterable) else [shape])]
    if min(extents, default=0) < 1:
        raise Error(f"a LocalTensorAuto cannot have the shape {tuple(extents)}.")
    count, inserted = math.prod(extents), core.insert_sync()
    key = _place_in_kernel(), count, dtype
    if buffer := inserted.tensors.get(key):
        inserted.renew(buffer)
    else:
        site, space = core.where(), core.space_at(TPosition.VECCALC)
        name = assigned_name(site) or f"LocalTensorAuto at {describe_site(site)}"
        [buffer] = core.spaces.allocate(space, name, 1, count * dtype.itemsize, site)
        buffer.position = TPosition.VECCALC.name
        inserted.tensors[key] = buffer
        inserted.watch(buffer)
    tensor = whole_tensor(buffer, dtype)
    tensor.set_size(count)
    return tensor


def _place_in_kernel() -> tuple[object, ...]:
    """Return the chain of calls. pyasc inlines helpers, so each use of one has its own tensors."""
    chain, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        chain.append((frame.f_code, frame.f_lasti))
    return tuple(chain)
