"""A list of tensors as one argument of a kernel, and how the kernel takes it apart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Error
from ..isa import dtypes
from ..isa.dtypes import Array, DataType
from ..record.scalars import as_index
from .core import current
from .moves.issuing import as_count
from .tensors import GlobalAddress, GlobalTensor

_NOT_GIVEN = 0xFFFFFFFF


class TensorList(tuple[Any, ...]):
    """Arrays that a launch passes as one argument, for the kernel's `ListTensorDesc`."""

    __slots__ = ()


def table_of(shapes: Sequence[tuple[int, ...]]) -> Array:
    """Return the words in GM that describe a list: where its pointers start, shapes, pointers.

    Tensors of different ranks get no shapes. A pointer is only its number, as GM has no addresses.
    """
    if not shapes:
        raise Error("a TensorList needs at least one array.")
    if len({len(shape) for shape in shapes}) == 1 and shapes[0]:
        words = [word for n, shape in enumerate(shapes) for word in (n << 32 | len(shape), *shape)]
    else:
        words = [len(shapes) << 32, _NOT_GIVEN]
    return np.array([8 * (1 + len(words)), *words, *range(len(shapes))], np.uint64)


class ListAddress(GlobalAddress):
    """What a kernel receives for a `TensorList`: the address of its table."""

    __slots__ = ("members", "shapes", "table")

    def __init__(
        self,
        table: GlobalAddress,
        members: Sequence[GlobalAddress],
        shapes: Sequence[tuple[int, ...]],
    ) -> None:
        super().__init__(table.buffer, table.dtype, table.address)
        self.members, self.shapes, self.table = members, shapes, table_of(shapes)


class TensorDesc:
    """One tensor of a list, once `ListTensorDesc.get_desc` has filled it in."""

    def __init__(self, dtype: DataType = dtypes.float32) -> None:
        self.dtype = dtype
        self.index = 0
        self.dims: tuple[int, ...] = ()
        self.address: GlobalAddress | None = None

    def set_shape_addr(self, shape_ptr: object) -> None:
        """Accept the place where C++ keeps the shape. Here the record has room for it."""

    def get_dim(self) -> int:
        return len(self.dims)

    def get_index(self) -> int:
        return self.index

    def get_shape(self, offset: int) -> Any:
        if not 0 <= offset < len(self.dims):
            raise Error(f"the shape {self.dims} has no dimension {offset}. Call get_desc first.")
        return as_count(current(), self.dims[offset])

    def get_data_ptr(self) -> GlobalAddress:
        if self.address is None:
            raise Error("this TensorDesc describes nothing. Pass it to get_desc first.")
        return self.address

    def get_data_obj(self) -> GlobalTensor:
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.get_data_ptr(), math.prod(self.dims))
        return tensor


class ListTensorDesc:
    """Reads the table of a `TensorList`, word by word through the scalar cache."""

    def __init__(
        self,
        data: GlobalAddress | None = None,
        length: int = _NOT_GIVEN,
        shape_size: int = _NOT_GIVEN,
    ) -> None:
        self._given: ListAddress | None = None
        self._words = GlobalTensor()
        if data is not None:
            self.init(data, length, shape_size)

    def init(
        self, data: GlobalAddress, length: int = _NOT_GIVEN, shape_size: int = _NOT_GIVEN
    ) -> None:
        """Open a list. If both are given, its bytes and its number of tensors are checked."""
        if not isinstance(data, ListAddress):
            raise Error(
                "ListTensorDesc reads an argument that was passed as asc.TensorList(arrays)."
            )
        self._given = data
        self._words.set_global_buffer(data)
        self._read(0, 2)
        actual = data.table.nbytes, len(data.members)
        if _NOT_GIVEN not in (length, shape_size) and (length, shape_size) != actual:
            current().report(
                "illegal",
                f"the list has {actual[0]} bytes and {actual[1]} tensors, not {length} and "
                f"{shape_size}.",
                "leave both numbers out.",
            )

    def get_size(self) -> Any:
        """Return the number of tensors."""
        return as_count(current(), len(self._list().members))

    def get_data_ptr(self, index: int, dtype: DataType) -> GlobalAddress:
        given, index = self._list(), as_index(index)
        if not 0 <= index < len(given.members):
            current().fail(
                "out_of_bounds",
                f"a list of {len(given.members)} tensors has no tensor {index}.",
                "loop up to get_size().",
                buffer=given.buffer.describe(),
            )
        self._read(len(given.table) - len(given.members) + index, 1)
        return given.members[index].reinterpret_cast(dtype)

    def get_desc(self, desc: TensorDesc, index: int) -> None:
        """Fill `desc` with the address and the shape of one tensor."""
        given, index = self._list(), as_index(index)
        rank = int(given.table[1]) & _NOT_GIVEN
        if not rank:
            raise Error("only a list whose tensors have one rank holds shapes. Use get_data_ptr.")
        desc.address = self.get_data_ptr(index, desc.dtype)
        desc.index, desc.dims = index, given.shapes[index]
        self._read(2 + index * (1 + rank), rank)

    def _list(self) -> ListAddress:
        if self._given is None:
            raise Error("this ListTensorDesc has no list. Call init first.")
        return self._given

    def _read(self, first: int, count: int) -> None:
        """Spend the time that reading takes. What the words say is known from the launch."""
        for word in range(first, first + count):
            self._words.get_value(word)
