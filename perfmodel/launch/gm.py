"""Where tensors lie in GM. The host's own memory holds their bytes, so nothing is copied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..digits import size
from ..errors import Error
from ..isa.dtypes import Array, DataType
from ..isa.regions import Allocation
from ..isa.specs import TensorSpec

_MOST_BYTES = 1 << 40
"""Several times any chip's HBM. The model of L2 keeps a byte for every sector of a tensor."""


def require_room(name: str, spec: TensorSpec) -> None:
    """Refuse a tensor that is too large even to be timed."""
    if spec.nbytes > _MOST_BYTES:
        raise Error(
            f"{name} is {spec}, of {size(spec.nbytes)}, and the limit for a tensor is "
            f"{size(_MOST_BYTES)}. Check its shape, or time a part of it."
        )


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor with a place in GM and no values, as a timing-only sequence makes them."""

    spec: TensorSpec
    allocation: Allocation
    offset: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.shape

    @property
    def dtype(self) -> DataType:
        return self.spec.dtype

    @property
    def size(self) -> int:
        return self.spec.size

    def reshape(self, *shape: Any) -> Tensor:
        """Return the same bytes in another shape, as NumPy does."""
        try:
            sizes = np.broadcast_to(0, self.size).reshape(*shape).shape
        except (TypeError, ValueError) as error:
            raise Error(f"{self.spec} cannot be reshaped: {error}.") from None
        return replace(self, spec=TensorSpec(sizes, self.dtype))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Error(f"{self.spec} has no values, as its sequence is timing-only. Drop timing_only.")

    def __repr__(self) -> str:
        return f"<Tensor {self.spec}>"


class Place(NamedTuple):
    allocation: Allocation
    offset: int
    data: Array | None
    """The bytes of the whole allocation, if it has any."""


class GlobalMemory:
    """Gives arrays their places, by their addresses in the host: those that overlap share one."""

    def __init__(self, is_lasting: bool) -> None:
        self.is_lasting = is_lasting
        """Whether later launches may come with other parts of the same arrays."""
        self.computed: set[Allocation] = set()
        """What launches have written, whose contents a timing-only run does not have."""
        self._known: list[tuple[Array, Allocation]] = []
        """Holding the bytes also keeps the host from using their addresses again."""

    def adopt(self, data: Array, allocation: Allocation) -> None:
        """Let some bytes of the host stand for an allocation from now on."""
        self._known.append((data, allocation))

    def place(self, arrays: Sequence[Array]) -> list[Place]:
        """Return the places of some contiguous arrays."""
        owners = [_owner(each) if self.is_lasting else each for each in arrays]
        groups: list[list[Array]] = []
        for owner in sorted(owners, key=_span):
            if groups and _span(owner)[0] < max(_span(each)[1] for each in groups[-1]):
                groups[-1].append(owner)
            else:
                groups.append([owner])
        for group in groups:
            low, high = _span(group[0])[0], max(_span(each)[1] for each in group)
            if low < high and not self._find(low, high):
                first = np.ravel(group[0], "K").view(np.uint8)
                data = np.lib.stride_tricks.as_strided(first, (high - low,), (1,))
                self.adopt(data, Allocation(high - low))
        return [
            self._find(*_span(each)) or Place(Allocation(0), 0, np.empty(0, np.uint8))
            for each in arrays
        ]

    def _find(self, low: int, high: int) -> Place | None:
        for data, allocation in reversed(self._known) if low < high else ():
            start, end = _span(data)
            if start <= low and high <= end:
                return Place(allocation, low - start, data)
            if start < high and low < end:
                raise Error(
                    "an array overlaps part of one that an earlier launch used. Use the whole "
                    "array first, or take both from one NumPy array."
                )
        return None


def _span(array: Array) -> tuple[int, int]:
    return array.ctypes.data, array.ctypes.data + array.nbytes


def _owner(array: Array) -> Array:
    """Return the array that another is a slice of."""
    base = array.base
    return base if isinstance(base, np.ndarray) and base.flags.forc else array
