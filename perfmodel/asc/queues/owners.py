"""What `init_buffer` gives UB to, and the simplest of those."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import Error
from ...findings import describe_site
from ...isa.dtypes import DataType
from ...isa.regions import BLOCK_BYTES, Buffer
from ...record.scalars import as_index
from ..core import current
from ..enums import TPosition
from ..naming import assigned_name
from ..shapes import ShapeInfo
from ..tensors import LocalTensor, whole_tensor


class Owner:
    """Something with a name and a position, whose bytes come from a `TPipe` or a pool."""

    def __init__(self, name: str, position: TPosition) -> None:
        self._core = current()
        self.space = self._core.space_at(position)
        self._position = TPosition(position)
        site = self._core.where()
        self.name = name or assigned_name(site) or f"{type(self).__name__} at {describe_site(site)}"

    def is_at(self, position: TPosition) -> bool:
        return self._position == position

    def _adopt(self, buffers: list[Buffer]) -> None:
        for buffer in buffers:
            buffer.position = self._position.name

    def _uninitialised(self) -> Error:
        return Error(f"{self.name} has no buffers. Pass it to TPipe.init_buffer first.")


class TBuf(Owner):
    """Scratch space in UB, with no synchronisation at all, even by the calls of a queue."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, *, name: str = "") -> None:
        super().__init__(name, pos)
        self._buffer: Buffer | None = None

    def receive(self, buffers: list[Buffer]) -> None:
        self._adopt(buffers)
        [self._buffer] = buffers

    def get(
        self, dtype: DataType, len: int | None = None, shape: Sequence[int] | None = None
    ) -> LocalTensor:
        """Return the buffer, or its first `len` elements."""
        if self._buffer is None:
            raise self._uninitialised()
        tensor = whole_tensor(self._buffer, dtype)
        if len is not None:
            tensor.set_size(len)
        if shape is not None:
            tensor.set_shape_info(ShapeInfo(shape))
        return tensor

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """Return `size` elements from byte `buf_offset`."""
        tensor, offset = self.get(dtype, size), as_index(buf_offset)
        if offset % BLOCK_BYTES:
            self._core.report(
                "misaligned",
                f"get_with_offset starts at byte {offset}, not on a multiple of {BLOCK_BYTES}.",
                "the offset counts bytes, and the size elements.",
                buffer=tensor.buffer.describe(),
            )
        tensor.address += offset
        return tensor

    def alloc_tensor(self, dtype: DataType) -> LocalTensor:
        return self.get(dtype)

    deque = alloc_tensor

    def enque(self, tensor: LocalTensor) -> None:
        """Do nothing: a `TBuf` sets no flag."""

    free_tensor = enque
