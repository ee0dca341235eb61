"""What tensors in GM and in UB have in common: addresses, scalar accesses and shapes."""

from __future__ import annotations

from typing import Any

from ..errors import Error
from ..isa.dtypes import Array, DataType
from ..isa.operations import GET_VALUE, SET_VALUE
from ..isa.regions import Buffer, Region
from ..record.autosync import await_other_pipes
from ..record.scalars import as_address, from_element
from ..record.unknown import UNKNOWN, Unknown
from .core import Core, current
from .elements import ActsAsNumber
from .shapes import ShapeInfo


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


class BaseTensor:
    __slots__ = ("address", "buffer", "dtype", "shape_info", "size")

    address: int
    buffer: Buffer
    size: int
    dtype: DataType
    shape_info: ShapeInfo
    """Unset until `set_shape_info`. Views and queues do not pass it on."""

    def get_size(self) -> int:
        """Return the number of elements."""
        return self.size

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        self.shape_info = shape_info

    def get_shape_info(self) -> ShapeInfo:
        """Return the shape that was set on this very tensor, or one without dimensions."""
        return getattr(self, "shape_info", None) or ShapeInfo()

    def element(self, index: int) -> Region:
        raise NotImplementedError

    def _load_scalar(self, index: int) -> Any:
        core, region = current(), self.element(index)
        if self.dtype.bits < 8:
            raise _packed(self.dtype)
        await_other_pipes(core, region, writing=False)
        core.issue(core.pipe_of["scalar"], GET_VALUE, (), (region,), (region,), 1)
        return as_scalar(core, core.contents(region))

    def _store_scalar(self, index: int, value: Any) -> None:
        core, region = current(), self.element(index)
        if self.dtype.bits < 8:
            raise _packed(self.dtype)
        await_other_pipes(core, region, writing=True)
        operands = (scalar_operand(core, value, self.dtype),)
        core.issue(core.pipe_of["scalar"], SET_VALUE, (region,), (), operands, 1)


def _packed(dtype: DataType) -> Error:
    return Error(
        f"the model lacks get_value and set_value on {dtype}, which has two elements to a byte. "
        "Use reinterpret_cast(asc.uint8), and shifts."
    )


def as_scalar(core: Core, known: Array | None) -> Any:
    """Return an element that was read from memory as the kernel sees it."""
    if known is None:
        return UNKNOWN
    return from_element(known[0], core.narrow_integers)


def scalar_operand(core: Core, value: Any, dtype: DataType) -> Any:
    """Return a scalar argument rounded to the type that the instruction computes in."""
    if value is None or isinstance(value, (BaseTensor, GlobalAddress, str)):
        if isinstance(value, ActsAsNumber):
            return scalar_operand(core, value.number(), dtype)
        raise Error(
            f"expected a number, not {type(value).__name__}. Read one with get_value, or copy the "
            "data into UB and use a call that takes tensors."
        )
    if not core.has_values or isinstance(value, Unknown):
        return UNKNOWN
    return dtype.scalar(value)


def start_of(key: slice) -> Any:
    if key.step is not None or key.stop is not None:
        raise Error(
            "slice a tensor as tensor[offset:], and give the length to the call that uses it."
        )
    return 0 if key.start is None else key.start


def report_freed(buffer: Buffer) -> None:
    current().report(
        "sync",
        "a tensor is used after free_tensor gave its buffer back to the queue.",
        "call free_tensor after the last instruction that uses the tensor.",
        buffer=buffer.describe(),
    )


def report_out_of_bounds(buffer: Buffer, low: int, high: int, remedy: str, **details: Any) -> None:
    """Report an access to bytes `low` up to `high` of a memory, not all of them in its buffer."""
    low, high = buffer.relative(low, high)
    current().report(
        "out_of_bounds",
        f"an access reaches byte {low if low < 0 else high - 1} of {buffer.name}, "
        f"which has {buffer.end - buffer.start} bytes.",
        remedy,
        buffer=buffer.describe(),
        byte_range=(low, high),
        **details,
    )
