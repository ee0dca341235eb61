"""Typed views of GM and UB."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..arithmetic import round_up
from ..errors import Error
from ..hardware.kinds import GM
from ..isa import dtypes
from ..isa.dtypes import DataType
from ..isa.operations import GET_VALUE, SET_VALUE
from ..isa.regions import BLOCK_BYTES, Buffer, Memory, Region
from ..record.autosync import await_other_pipes
from ..record.scalars import as_address, as_index, to_device
from ..record.unknown import UNKNOWN, Unknown
from .core import Core, current
from .enums import CacheMode, CacheRwMode, TPosition
from .naming import assigned_name

_new = object.__new__
"""Makes a view without the checks and the bookkeeping of `__init__`."""

_NOWHERE = Buffer("nowhere", Memory(GM, 0), 0, 0)
"""What a `GlobalTensor` points at until `set_global_buffer`."""


class GlobalAddress:
    """A pointer into GM, which is what a kernel receives for an array. Add elements to move it."""

    __slots__ = ("address", "buffer", "dtype")

    def __init__(self, buffer: Buffer, dtype: DataType, address: int) -> None:
        self.buffer = buffer
        self.address = address
        self.dtype = dtype

    def __add__(self, elements: int) -> GlobalAddress:
        moved = self.address + as_address(elements) * self.dtype.itemsize
        return GlobalAddress(self.buffer, self.dtype, moved)

    __radd__ = __add__

    def reinterpret_cast(self, dtype: DataType) -> GlobalAddress:
        """Return the same address as a pointer to another type."""
        return GlobalAddress(self.buffer, dtype, self.address)


class _Tensor:
    __slots__ = ("address", "buffer", "dtype", "size")

    address: int
    buffer: Buffer
    size: int
    dtype: DataType

    def get_size(self) -> int:
        """Return the number of elements."""
        return self.size

    def element(self, index: int) -> Region:
        raise NotImplementedError

    def _load_scalar(self, index: int) -> Any:
        core, region = current(), self.element(index)
        await_other_pipes(core, region, writing=False)
        core.issue(core.pipe_of["scalar"], GET_VALUE, (), (region,), (region,), 1)
        known = core.contents(region)
        if known is None:
            return UNKNOWN
        value = known[0]
        return to_device(value) if core.narrow_integers else value.item()

    def _store_scalar(self, index: int, value: Any) -> None:
        core, region = current(), self.element(index)
        await_other_pipes(core, region, writing=True)
        operands = (scalar_operand(core, value, self.dtype),)
        core.issue(core.pipe_of["scalar"], SET_VALUE, (region,), (), operands, 1)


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


class GlobalTensor(_Tensor):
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
        rest = (self.buffer.end - self.address) // self.dtype.itemsize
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
            offset = as_address(_start_of(key) if isinstance(key, slice) else key)
        view = _new(GlobalTensor)
        view.buffer, view.dtype, view.size = self.buffer, self.dtype, self.size - offset
        view.address = self.address + offset * self.dtype.itemsize
        view.caching = self.caching
        return view

    def element(self, index: int) -> Region:
        address = self.address + as_address(index) * self.dtype.itemsize
        return self.checked(Region(self.buffer, self.dtype, address, self.dtype.itemsize))

    def first(self, count: int) -> Region:
        """Return the region of the first `count` elements."""
        buffer, dtype = self.buffer, self.dtype
        region = Region(buffer, dtype, self.address, count * dtype.itemsize)
        is_inside = buffer.start <= region.low and region.high <= buffer.end
        return region if is_inside else self.checked(region)

    def checked(self, region: Region) -> Region:
        """Return `region`, having reported it if it leaves the argument."""
        if region.low < self.buffer.start or region.high > self.buffer.end:
            require_bound(self)
            _report_out_of_bounds(
                region,
                "give each core min(share, total - start) elements, and copy a ragged tail with "
                "data_copy_pad.",
            )
        return region


class LocalTensor(_Tensor):
    """`tile_size` elements of UB from byte `addr`. ``tensor[offset:]`` starts at a later one."""

    __slots__ = ("lease",)

    lease: int
    """The buffer's lease when this tensor was handed out."""

    def __init__(
        self, dtype: DataType, pos: TPosition = TPosition.VECIN, addr: int = 0, tile_size: int = 0
    ) -> None:
        core = current()
        space = core.space_at(pos)
        self.dtype = dtypes.as_dtype(dtype)
        self.address, self.size, self.lease = as_index(addr), as_index(tile_size), 0
        if self.address < 0 or self.size < 0:
            raise Error(f"a LocalTensor of {self.size} elements at byte {self.address} cannot be.")
        site = core.where()
        name = assigned_name(site) or f"at {self.address}"
        self.buffer = core.spaces.at(
            space, name, self.address, self.size * self.dtype.itemsize, site
        )

    def _view(self, dtype: DataType, address: int, size: int) -> LocalTensor:
        view = _new(LocalTensor)
        view.buffer, view.dtype, view.address = self.buffer, dtype, address
        view.size, view.lease = size, self.lease
        return view

    def reinterpret_cast(self, dtype: DataType) -> LocalTensor:
        """Return the same bytes as elements of another type."""
        return self._view(dtype, self.address, self.get_length() // dtype.itemsize)

    def get_length(self) -> int:
        """Return the size in bytes."""
        return self.size * self.dtype.itemsize

    def get_phy_addr(self, offset: int = 0) -> int:
        """Return the byte address in UB."""
        return self.address + as_index(offset) * self.dtype.itemsize

    def set_size(self, size: int = 0) -> None:
        self.size = as_index(size)

    def set_buffer_len(self, data_len: int) -> None:
        """Set the size, in bytes."""
        self.size = as_index(data_len) // self.dtype.itemsize

    def get_value(self, index: int) -> Any:
        """Read one element, stalling the scalar unit until it has been written."""
        return self._load_scalar(index)

    def set_value(self, index: int, value: Any) -> None:
        self._store_scalar(index, value)

    __call__ = get_value

    def __getitem__(self, key: slice | int) -> Any:
        if type(key) is not slice:
            return self._load_scalar(key)
        is_plain = key.stop is key.step is None and key.start is not None
        offset = as_index(key.start if is_plain else _start_of(key))
        view = _new(LocalTensor)
        view.buffer, view.dtype, view.lease = self.buffer, self.dtype, self.lease
        view.address, view.size = self.address + offset * self.dtype.itemsize, self.size - offset
        return view

    def element(self, index: int) -> Region:
        address = self.address + as_address(index) * self.dtype.itemsize
        return self.checked(Region(self.buffer, self.dtype, address, self.dtype.itemsize), 1)

    def first(self, count: int, alignment: int = BLOCK_BYTES) -> Region:
        """Return the region of the first `count` elements."""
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
            _report_out_of_bounds(region, "make the buffer larger, or the count or offset smaller.")
        if self.address % alignment:
            step = max(alignment // self.dtype.itemsize, 1)
            current().report(
                "misaligned",
                f"a UB operand starts at byte {self.address}, not on a multiple of {alignment}.",
                f"keep {self.dtype} offsets to multiples of {step}. Rows copied in are padded to "
                f"that: the next start is byte {round_up(self.address, alignment)}.",
                buffer=buffer.describe(),
                byte_range=buffer.relative(region.low, region.high),
            )
        if self.lease != buffer.lease:
            current().report(
                "sync",
                "a tensor is used after free_tensor gave its buffer back to the queue.",
                "call free_tensor after the last instruction that uses the tensor.",
                buffer=buffer.describe(),
            )
        return region


Tensor = GlobalTensor | LocalTensor


def whole_tensor(buffer: Buffer, dtype: DataType) -> LocalTensor:
    """Return all of a UB buffer, valid until a queue takes it back."""
    tensor = _new(LocalTensor)
    tensor.buffer, tensor.dtype, tensor.address = buffer, dtype, buffer.start
    tensor.size, tensor.lease = (buffer.end - buffer.start) // dtype.itemsize, buffer.lease
    return tensor


def require_bound(tensor: Tensor) -> None:
    if tensor.buffer is _NOWHERE:
        raise Error("this GlobalTensor points nowhere. Call set_global_buffer on it first.")


def scalar_operand(core: Core, value: Any, dtype: DataType) -> Any:
    """Return a scalar argument rounded to the type that the instruction computes in."""
    if value is None or isinstance(value, (_Tensor, GlobalAddress, str)):
        raise Error(
            f"expected a number, not {type(value).__name__}. Read one with get_value, or copy the "
            "data into UB and use a call that takes tensors."
        )
    if not core.has_values or isinstance(value, Unknown):
        return UNKNOWN
    return dtype.scalar(value)


def _start_of(key: slice) -> Any:
    if key.step is not None or key.stop is not None:
        raise Error(
            "slice a tensor as tensor[offset:], and give the length to the call that uses it."
        )
    return 0 if key.start is None else key.start


def _report_out_of_bounds(region: Region, remedy: str) -> None:
    buffer = region.buffer
    low, high = buffer.relative(region.low, region.high)
    current().report(
        "out_of_bounds",
        f"an access reaches byte {low if low < 0 else high - 1} of {buffer.name}, "
        f"which has {buffer.end - buffer.start} bytes.",
        remedy,
        buffer=buffer.describe(),
        byte_range=(low, high),
    )
