"""Typed views of GM and UB."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..arithmetic import round_up
from ..errors import Error
from ..hardware.kinds import GM
from ..isa import dtypes
from ..isa.access import bytes_of, read
from ..isa.dtypes import Array, DataType
from ..isa.regions import BLOCK_BYTES, Buffer, Memory, Region
from ..record.recorder import CURRENT
from ..record.scalars import as_address, as_index
from .core import Core, current
from .elements import ActsAsNumber
from .enums import CacheMode, CacheRwMode, TPosition
from .naming import assigned_name
from .tensor_base import (
    BaseTensor,
    GlobalAddress,
    as_scalar,
    report_freed,
    report_out_of_bounds,
    scalar_operand,
    start_of,
)

__all__ = [
    "GlobalAddress",
    "GlobalTensor",
    "LocalTensor",
    "Tensor",
    "is_local",
    "require_bound",
    "scalar_operand",
    "whole_tensor",
]

_new = object.__new__
"""Makes a view without the checks and the bookkeeping of `__init__`."""

_NOWHERE = Buffer("nowhere", Memory(GM, 0), 0, 0)
"""What a `GlobalTensor` points at until `set_global_buffer`."""


class _Caching(NamedTuple):
    """Whether a tensor's reads and writes allocate in L2."""

    reads: bool = True
    writes: bool = True
    hinted: int = 0
    """The `CacheRwMode` bits of those that the kernel chose itself."""

    def choosing(self, cached: bool, accesses: int) -> _Caching:
        reads = cached if accesses & CacheRwMode.READ else self.reads
        writes = cached if accesses & CacheRwMode.WRITE else self.writes
        return _Caching(reads, writes, self.hinted)


_CACHED = _Caching()


class GlobalTensor(BaseTensor):
    """Elements in GM. ``tensor[offset:]`` is the same tensor from a later element on."""

    __slots__ = ("caching",)

    def __init__(self) -> None:
        self.buffer, self.dtype, self.address, self.size = _NOWHERE, dtypes.uint8, 0, 0
        self.caching = _CACHED

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point the tensor at an address. As on a board, `buffer_size` bounds nothing."""
        if not isinstance(buffer, GlobalAddress):
            raise Error(f"set_global_buffer needs an array argument of the kernel, not {buffer!r}.")
        self.buffer, self.address, self.dtype = buffer.buffer, buffer.address, buffer.dtype
        rest = (self.buffer.end - self.address) * 8 // self.dtype.bits
        self.size = rest if buffer_size is None else as_address(buffer_size)
        bypasses = self.buffer.bypasses_l2
        if bypasses or self.caching is not _CACHED:
            self.caching = self.caching.choosing(not bypasses, ~self.caching.hinted)

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Choose whether this tensor's reads, writes or both allocate in L2."""
        caching = self.caching.choosing(mode != CacheMode.CACHE_MODE_DISABLE, rw_mode)
        self.caching = caching._replace(hinted=caching.hinted | rw_mode)

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        return GlobalAddress(self.buffer, self.dtype, self.address) + offset

    def reinterpret_cast(self, dtype: DataType) -> GlobalTensor:
        """Return the same bytes as elements of another type."""
        view = self[0]
        view.dtype, view.size = dtype, self.size * self.dtype.bits // dtype.bits
        return view

    def get_value(self, offset: int) -> Any:
        """Read one element through the scalar cache."""
        return self._load_scalar(offset)

    def set_value(self, offset: int, value: Any) -> None:
        """Write one element through the scalar cache, which writes back whole lines."""
        self._store_scalar(offset, value)

    __call__ = get_value

    def __getitem__(self, key: slice | int) -> GlobalTensor:
        if type(key) is slice and key.stop is key.step is None and type(key.start) is int:
            offset = key.start
        else:
            offset = as_address(start_of(key) if isinstance(key, slice) else key)
        view = _new(GlobalTensor)
        view.buffer, view.dtype, view.size = self.buffer, self.dtype, self.size - offset
        view.address = self.address + offset * self.dtype.bits // 8
        view.caching = self.caching
        return view

    def element(self, index: int) -> Region:
        address = self.address + as_address(index) * self.dtype.itemsize
        return self.checked(Region(self.buffer, self.dtype, address, self.dtype.itemsize))

    def first(self, count: int) -> Region:
        """Return the region of the first `count` elements, or bytes of a 4-bit type."""
        buffer, dtype = self.buffer, self.dtype
        region = Region(buffer, dtype, self.address, count * dtype.itemsize)
        is_inside = buffer.start <= region.low and region.high <= buffer.end
        return region if is_inside else self.checked(region)

    def checked(self, region: Region) -> Region:
        """Return `region`, having reported it if it leaves the argument."""
        if region.low < self.buffer.start or region.high > self.buffer.end:
            require_bound(self)
            report_out_of_bounds(
                self.buffer,
                region.low,
                region.high,
                "give each core min(share, total - start) elements, and copy a ragged tail with "
                "data_copy_pad.",
            )
        return region


class LocalTensor(BaseTensor):
    """`tile_size` elements of UB from byte `addr`. ``tensor[offset:]`` starts at a later one."""

    __slots__ = ("lease", "taken")

    lease: int
    """The buffer's lease when this tensor was handed out."""
    taken: _Taken
    """Set only on an `_Indexed`, which must have the same slots in order to become a view."""

    def __init__(
        self,
        dtype: DataType,
        pos: TPosition = TPosition.VECIN,
        addr: int = 0,
        tile_size: int = 0,
        *,
        name: str = "",
    ) -> None:
        """Reports call it by its `name`, or else by the variable that it is assigned to."""
        core = current()
        space = core.space_at(pos)
        self.dtype = dtypes.as_dtype(dtype)
        self.address, self.size, self.lease = as_index(addr), as_index(tile_size), 0
        if self.address < 0 or self.size < 0:
            raise Error(f"a LocalTensor of {self.size} elements at byte {self.address} cannot be.")
        site = core.where()
        name = name or assigned_name(site) or f"at {self.address}"
        self.buffer = core.spaces.at(space, name, self.address, self.get_length(), site)
        self.buffer.position = TPosition(pos).name

    def _view(self, dtype: DataType, address: int, size: int) -> LocalTensor:
        view = _new(LocalTensor)
        view.buffer, view.dtype, view.address = self.buffer, dtype, address
        view.size, view.lease = size, self.lease
        return view

    def reinterpret_cast(self, dtype: DataType) -> LocalTensor:
        """Return the same bytes as elements of another type."""
        return self._view(dtype, self.address, self.get_length() * 8 // dtype.bits)

    def get_length(self) -> int:
        """Return the size in bytes."""
        return self.size * self.dtype.bits // 8

    def get_phy_addr(self, offset: int = 0) -> int:
        """Return the byte address in UB."""
        self.buffer.addressed_as = self.dtype
        return self.address + as_index(offset) * self.dtype.bits // 8

    def get_position(self) -> TPosition:
        return TPosition[self.buffer.position or "VECCALC"]

    def set_user_tag(self, tag: int = 0) -> None:
        """Attach a number to the buffer, which stays with it through a queue."""
        self.buffer.tag = as_index(tag)

    def get_user_tag(self) -> int:
        return self.buffer.tag

    def set_addr_with_offset(self, src: LocalTensor, offset: int) -> None:
        """Become the view of `src` from element `offset` on, keeping this tensor's type."""
        view = src[offset:].reinterpret_cast(self.dtype)
        self.buffer, self.address = view.buffer, view.address
        self.size, self.lease = view.size, view.lease

    def set_size(self, size: int = 0) -> None:
        self.size = as_index(size)

    def set_buffer_len(self, data_len: int) -> None:
        """Set the size, in bytes."""
        self.size = as_index(data_len) * 8 // self.dtype.bits

    def get_value(self, index: int) -> Any:
        """Read one element, stalling the scalar unit until it has been written."""
        return self._load_scalar(index)

    def set_value(self, index: int, value: Any) -> None:
        self._store_scalar(index, value)

    __call__ = get_value

    def __getitem__(self, key: slice | int) -> Any:
        if type(key) is not slice:
            return _Indexed.of(self[key:])
        is_plain = key.stop is key.step is None and key.start is not None
        offset = as_index(key.start if is_plain else start_of(key))
        view = _new(LocalTensor)
        view.buffer, view.dtype, view.lease = self.buffer, self.dtype, self.lease
        view.address, view.size = self.address + offset * self.dtype.bits // 8, self.size - offset
        return view

    def element(self, index: int) -> Region:
        address = self.address + as_address(index) * self.dtype.itemsize
        return self.checked(Region(self.buffer, self.dtype, address, self.dtype.itemsize), 1)

    def first(self, count: int, alignment: int = BLOCK_BYTES) -> Region:
        """Return the region of the first `count` elements, or bytes of a 4-bit type."""
        buffer, address, dtype = self.buffer, self.address, self.dtype
        region = buffer.regions.get((address, count, dtype))
        if region is None:
            region = Region(buffer, dtype, address, count * dtype.itemsize)
            if address < buffer.start or region.high > buffer.end:
                return self.checked(region, alignment)
            buffer.regions[address, count, dtype] = region
        if address % alignment or self.lease != buffer.lease:
            return self.checked(region, alignment)
        return region

    def checked(self, region: Region, alignment: int = BLOCK_BYTES) -> Region:
        """Return `region`, having reported it if it is out of bounds, misaligned or freed."""
        buffer = self.buffer
        if region.low < buffer.start or region.high > buffer.end:
            remedy = "make the buffer larger, or the count or offset smaller."
            report_out_of_bounds(buffer, region.low, region.high, remedy)
        if self.address % alignment:
            step = max(alignment * 8 // self.dtype.bits, 1)
            current().report(
                "misaligned",
                f"a UB operand starts at byte {self.address}, not on a multiple of {alignment}.",
                f"keep {self.dtype} offsets to multiples of {step}. Rows copied in are padded to "
                f"that: the next start is byte {round_up(self.address, alignment)}.",
                buffer=buffer.describe(),
                byte_range=buffer.relative(region.low, region.high),
            )
        if self.lease != buffer.lease:
            report_freed(buffer)
        return region


@dataclass(slots=True)
class _Taken:
    """How things stood when a kernel wrote ``tile[n]``."""

    core: Core
    value: Array | None
    instructions: int
    """How many the pipes beside the scalar unit had been given."""
    calls: int
    """The flag and queue calls since the last of them."""
    is_read: bool = False


class _Indexed(ActsAsNumber, LocalTensor):
    """``tile[n]``: the view from element n on, or that element. Its first use decides."""

    __slots__ = ()

    @staticmethod
    def of(view: LocalTensor) -> LocalTensor:
        core, value = current(), None
        region = Region(view.buffer, view.dtype, view.address, view.dtype.itemsize)
        # The number is the one that is there now, however late it is used.
        if core.has_values:
            value = read(bytes_of(region), region).copy()
        elif core.session.inputs:
            value = core.session.inputs.peek(region)
        calls = core.flag_calls + core.queue_calls
        view.taken = _Taken(core, value, sum(core.ordering.issued[1:]), calls)
        view.__class__ = _Indexed
        return view

    def number(self) -> Any:
        taken, core = self.taken, self.taken.core
        if not taken.is_read and CURRENT.get(None) is core:
            taken.is_read = True
            is_prompt = sum(core.ordering.issued[1:]) == taken.instructions
            if is_prompt and core.flag_calls + core.queue_calls <= taken.calls:
                self._load_scalar(0)
            else:
                core.report(
                    "doubtful",
                    "tile[n] is first used as a number after other calls. It has the value from "
                    "before them, but the read is neither timed nor checked.",
                    "read with tile.get_value(n). In Ascend C, tile[n] is a tensor.",
                    buffer=self.buffer.describe(),
                )
            if taken.value is not None and not core.has_values and core.session.predictor:
                core.session.predictor.depends_on_data()
        return as_scalar(core, taken.value)


def is_local(operand: object) -> bool:
    """Say whether an operand that must be a tensor is in UB. A ``tile[n]`` is a view hereafter."""
    if type(operand) is _Indexed:
        operand.__class__ = LocalTensor  # type: ignore[assignment]
    return type(operand) is LocalTensor


Tensor = GlobalTensor | LocalTensor


def whole_tensor(buffer: Buffer, dtype: DataType) -> LocalTensor:
    """Return all of a UB buffer, valid until a queue takes it back."""
    tensor = _new(LocalTensor)
    tensor.buffer, tensor.dtype, tensor.address = buffer, dtype, buffer.start
    tensor.size, tensor.lease = (buffer.end - buffer.start) * 8 // dtype.bits, buffer.lease
    return tensor


def require_bound(tensor: Tensor) -> None:
    if tensor.buffer is _NOWHERE:
        raise Error("this GlobalTensor points nowhere. Call set_global_buffer on it first.")
