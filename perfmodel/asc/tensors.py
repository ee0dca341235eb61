"""Typed views of GM and UB."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..arithmetic import round_up
from ..errors import Error
from ..isa import dtypes
from ..isa.access import read
from ..isa.dtypes import DataType
from ..isa.instructions import SCALAR, Instruction
from ..isa.operations import GET_VALUE, SET_VALUE
from ..isa.regions import BLOCK_BYTES, Buffer, Memory, Region
from ..record.autosync import await_other_pipes
from ..record.carrier import Carrier
from ..record.recorder import Core, current
from ..record.scalars import as_address, as_index, to_device
from ..record.sites import calling_site
from ..record.unknown import UNKNOWN, Unknown
from ..values.execute import bytes_of
from .enums import CacheMode, CacheRwMode, TPosition, require_vector_position
from .naming import assigned_name

_new = object.__new__
"""Makes a view without the checks and the bookkeeping of `__init__`."""

_NOWHERE = Buffer("nowhere", Memory(0, is_global=True), 0, 0)
"""What a `GlobalTensor` points at until `set_global_buffer`."""


class GlobalAddress:
    """A pointer into GM, which is what a kernel receives for an array. Add elements to move it."""

    __slots__ = ("_address", "_buffer", "dtype")

    def __init__(self, buffer: Buffer, dtype: DataType, address: int) -> None:
        self._buffer = buffer
        self._address = address
        self.dtype = dtype

    def __add__(self, elements: int) -> GlobalAddress:
        moved = self._address + as_address(elements) * self.dtype.itemsize
        return GlobalAddress(self._buffer, self.dtype, moved)

    __radd__ = __add__

    def reinterpret_cast(self, dtype: DataType) -> GlobalAddress:
        """Return the same address as a pointer to another type."""
        return GlobalAddress(self._buffer, dtype, self._address)


class _Tensor:
    __slots__ = ("_address", "_buffer", "_size", "dtype")

    _address: int
    _buffer: Buffer
    _size: int
    dtype: DataType

    def get_size(self) -> int:
        """Return the number of elements."""
        return self._size

    def _element(self, index: int) -> Region:
        raise NotImplementedError

    def _load_scalar(self, index: int) -> Any:
        core, region = current(), self._element(index)
        await_other_pipes(core, region, writing=False)
        core.issue(Instruction(SCALAR, GET_VALUE, (), (region,), (region,), 1))
        if not core.has_values:
            return UNKNOWN
        value = read(bytes_of(region), region)[0]
        return to_device(value) if core.session.narrow_integers else value.item()

    def _store_scalar(self, index: int, value: Any) -> None:
        core, region = current(), self._element(index)
        await_other_pipes(core, region, writing=True)
        operands = (scalar_operand(core, value, self.dtype),)
        core.issue(Instruction(SCALAR, SET_VALUE, (region,), (), operands, 1))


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

    __slots__ = ("_caching",)

    def __init__(self) -> None:
        self._buffer, self.dtype, self._address, self._size = _NOWHERE, dtypes.uint8, 0, 0
        self._caching = _CACHED

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point the tensor at an address. As on a board, `buffer_size` bounds nothing."""
        if not isinstance(buffer, GlobalAddress):
            raise Error(f"set_global_buffer needs an array argument of the kernel, not {buffer!r}.")
        self._buffer, self._address, self.dtype = buffer._buffer, buffer._address, buffer.dtype
        rest = (self._buffer.end - self._address) // self.dtype.itemsize
        self._size = rest if buffer_size is None else as_index(buffer_size)
        bypasses = current().options.bypasses(self._buffer.role)
        if bypasses or self._caching is not _CACHED:
            self._caching = self._caching.choosing(not bypasses, ~self._caching.hinted)

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Choose whether this tensor's reads, writes or both allocate in L2."""
        caching = self._caching.choosing(mode != CacheMode.CACHE_MODE_DISABLE, rw_mode)
        self._caching = caching._replace(hinted=caching.hinted | rw_mode)

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        return GlobalAddress(self._buffer, self.dtype, self._address) + offset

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
        view._buffer, view.dtype, view._size = self._buffer, self.dtype, self._size - offset
        view._address = self._address + offset * self.dtype.itemsize
        view._caching = self._caching
        return view

    def _element(self, index: int) -> Region:
        address = self._address + as_address(index) * self.dtype.itemsize
        return self._checked(Region(self._buffer, self.dtype, address, self.dtype.itemsize))

    def _first(self, count: int) -> Region:
        """Return the region of the first `count` elements."""
        buffer, dtype = self._buffer, self.dtype
        region = Region(buffer, dtype, self._address, count * dtype.itemsize)
        is_inside = buffer.start <= region.low and region.high <= buffer.end
        return region if is_inside else self._checked(region)

    def _checked(self, region: Region) -> Region:
        """Return `region`, having reported it if it leaves the argument."""
        if region.low < self._buffer.start or region.high > self._buffer.end:
            require_bound(self)
            _report_out_of_bounds(
                region,
                "give each core min(share, total - start) elements, and copy a ragged tail with "
                "data_copy_pad.",
            )
        return region


class LocalTensor(_Tensor, Carrier):
    """`tile_size` elements of UB from byte `addr`. ``tensor[offset:]`` starts at a later one."""

    __slots__ = ("_lease",)

    _is_constant = False
    _lease: int
    """The buffer's lease when this tensor was handed out."""

    def __init__(
        self, dtype: DataType, pos: TPosition = TPosition.VECIN, addr: int = 0, tile_size: int = 0
    ) -> None:
        require_vector_position(pos)
        self.dtype = dtypes.as_dtype(dtype)
        self._address, self._size, self._lease = as_index(addr), as_index(tile_size), 0
        if self._address < 0 or self._size < 0:
            raise Error(
                f"a LocalTensor of {self._size} elements at byte {self._address} cannot be."
            )
        site = calling_site()
        name = assigned_name(site) or f"at {self._address}"
        self._buffer = current().ub.at(name, self._address, self._size * self.dtype.itemsize, site)

    def _carried(self) -> Iterable[object]:
        return self._buffer, self.dtype, self._address, self._size

    def _view(self, dtype: DataType, address: int, size: int) -> LocalTensor:
        view = _new(LocalTensor)
        view._buffer, view.dtype, view._address = self._buffer, dtype, address
        view._size, view._lease = size, self._lease
        return view

    def reinterpret_cast(self, dtype: DataType) -> LocalTensor:
        """Return the same bytes as elements of another type."""
        return self._view(dtype, self._address, self.get_length() // dtype.itemsize)

    def get_length(self) -> int:
        """Return the size in bytes."""
        return self._size * self.dtype.itemsize

    def get_phy_addr(self, offset: int = 0) -> int:
        """Return the byte address in UB."""
        return self._address + as_index(offset) * self.dtype.itemsize

    def set_size(self, size: int = 0) -> None:
        self._size = as_index(size)

    def set_buffer_len(self, data_len: int) -> None:
        """Set the size, in bytes."""
        self._size = as_index(data_len) // self.dtype.itemsize

    def get_value(self, index: int) -> Any:
        """Read one element, stalling the scalar unit until it has been written."""
        return self._load_scalar(index)

    def set_value(self, index: int, value: Any) -> None:
        self._store_scalar(index, value)

    __call__ = get_value

    def __getitem__(self, key: slice | int) -> Any:
        if not isinstance(key, slice):
            return self._load_scalar(key)
        offset = as_index(_start_of(key))
        address = self._address + offset * self.dtype.itemsize
        return self._view(self.dtype, address, self._size - offset)

    def _element(self, index: int) -> Region:
        address = self._address + as_address(index) * self.dtype.itemsize
        return self._checked(Region(self._buffer, self.dtype, address, self.dtype.itemsize), 1)

    def _first(self, count: int, alignment: int = BLOCK_BYTES) -> Region:
        """Return the region of the first `count` elements."""
        buffer, address, dtype = self._buffer, self._address, self.dtype
        region, nbytes = buffer.recent, count * dtype.itemsize
        if not (
            region and region.low == address and region.run == nbytes and region.dtype is dtype
        ):
            region = Region(buffer, dtype, address, nbytes)
            if address < buffer.start or region.high > buffer.end:
                return self._checked(region, alignment)
            buffer.recent = region
        if address % alignment or self._lease != buffer.lease:
            return self._checked(region, alignment)
        return region

    def _checked(self, region: Region, alignment: int = BLOCK_BYTES) -> Region:
        """Return `region`, having reported it if it is out of bounds, misaligned or freed."""
        buffer = self._buffer
        if region.low < buffer.start or region.high > buffer.end:
            _report_out_of_bounds(region, "make the buffer larger, or the count or offset smaller.")
        if self._address % alignment:
            step = max(alignment // self.dtype.itemsize, 1)
            current().report(
                "misaligned",
                f"a UB operand starts at byte {self._address}, not on a multiple of {alignment}.",
                f"keep {self.dtype} offsets to multiples of {step}. Rows copied in are padded to "
                f"that: the next start is byte {round_up(self._address, alignment)}.",
                buffer=buffer.describe(),
                byte_range=buffer.relative(region.low, region.high),
            )
        if self._lease != buffer.lease:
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
    tensor._buffer, tensor.dtype, tensor._address = buffer, dtype, buffer.start
    tensor._size, tensor._lease = (buffer.end - buffer.start) // dtype.itemsize, buffer.lease
    return tensor


def require_bound(tensor: Tensor) -> None:
    if tensor._buffer is _NOWHERE:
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
