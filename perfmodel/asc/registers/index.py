"""The index of a hardware loop, which stands for all of its values at once."""

from __future__ import annotations

from typing import Any, NoReturn

from ...errors import Error
from ...record.scalars import as_index


class Index:
    """A constant plus a multiple of the iteration of each of some loops."""

    __slots__ = ("constant", "slopes")
    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def __init__(self, constant: int, slopes: dict[object, int]) -> None:
        self.constant = constant
        self.slopes = slopes

    def __add__(self, other: Any) -> Index:
        if type(other) is not Index:
            return Index(self.constant + as_index(other), self.slopes)
        summed = {loop: self.slopes.get(loop, 0) + each for loop, each in other.slopes.items()}
        return Index(self.constant + other.constant, self.slopes | summed)

    def __mul__(self, other: Any) -> Index:
        factor = as_index(other)
        slopes = {loop: slope * factor for loop, slope in self.slopes.items()}
        return Index(self.constant * factor, slopes)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Any) -> Index:
        return self.__add__(other * -1)

    def __rsub__(self, other: Any) -> Index:
        return (-self).__add__(other)

    def _refuse(self, *_: object) -> NoReturn:
        raise Error(
            "the index of asc.reg.loop can only be added and scaled by whole numbers, to make an "
            "offset, a count or a scalar. Write load_align(tile, offset), not tile[offset:]; for "
            "anything else, unroll the loop with Python's range."
        )

    __index__ = __bool__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = _refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __truediv__ = __rtruediv__ = _refuse
    __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __hash__ = _refuse


Number = int | Index
"""An offset or a count within a vector function."""
