"""What lets ``tile[n]``, which is a view in Ascend C, serve as the number there too."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np


def _forward(compute: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: compute(self.number(), *others)


def _both_ways(compute: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(compute), lambda self, other: compute(other, self.number())


def _equality(compute: Callable[[Any, Any], Any]) -> Any:
    # `None in operands` asks this of every tensor, and is no use of a number.
    return lambda self, other: NotImplemented if other is None else compute(self.number(), other)


class ActsAsNumber:
    """Hands every use as a number on to what `number` returns."""

    __slots__ = ()

    def number(self) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __divmod__, __rdivmod__ = _both_ways(divmod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)
    __eq__, __ne__ = _equality(operator.eq), _equality(operator.ne)
    __neg__, __pos__ = _forward(operator.neg), _forward(operator.pos)
    __abs__, __invert__ = _forward(abs), _forward(operator.invert)
    __int__, __index__ = _forward(int), _forward(operator.index)
    __float__, __bool__, __hash__ = _forward(float), _forward(bool), _forward(hash)
    __round__, __trunc__ = _forward(round), _forward(math.trunc)
    __floor__, __ceil__ = _forward(math.floor), _forward(math.ceil)
    __repr__, __format__ = _forward(repr), _forward(format)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.number(), dtype)

    def cast(self, dtype: Any) -> Any:
        return self.number().cast(dtype)

    def ceildiv(self, other: Any) -> Any:
        return self.number().ceildiv(other)
