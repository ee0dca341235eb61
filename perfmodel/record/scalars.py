"""Numbers that a kernel learns only at run time, which have the device's widths."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Error
from ..findings import Site, distinct_sites
from ..isa.dtypes import DataType
from .recorder import CURRENT, current
from .sites import calling_site

_INT32_LIMIT = 1 << 31

_Method = Callable[[Any, Any], Any]


def _integer_method(name: str) -> _Method:
    compute = getattr(int, name)

    def method(self: DeviceInt, other: Any) -> Any:
        value = compute(self, other)
        if value is NotImplemented:
            return _with_float(self, name, other)
        kinds = type(self), type(other)
        if kinds == _BOTH_NARROW and -_INT32_LIMIT <= value < _INT32_LIMIT:
            return Int32(value)  # the usual case
        if Overflowed in kinds:
            first = self if isinstance(self, Overflowed) else other
            return _overflowed(value, first.exact, first.site)
        is_wide = DeviceInt in kinds or (kinds[1] is int and abs(other) >= _INT32_LIMIT)
        return DeviceInt(value) if is_wide else int32(value)

    return method


def _with_float(number: DeviceInt, name: str, other: Any) -> Any:
    """Compute as a device does where the other side is a float, which Python would take over."""
    if not isinstance(other, float) or not hasattr(DeviceFloat, name):
        return NotImplemented
    return getattr(DeviceFloat(number), name)(other)


def _flooring_method(name: str) -> _Method:
    """Return ``//`` or ``%``, which differ from a board's only if a side is negative."""
    plain, symbol = _integer_method(name), "%" if "mod" in name else "//"

    def method(self: DeviceInt, other: Any) -> Any:
        value = plain(self, other)
        if isinstance(other, int) and (self < 0 or other < 0):
            dividend, divisor = (other, self) if name.startswith("__r") else (self, other)
            _compare_with_board(int(dividend), symbol, int(divisor), value)
        return value

    return method


def _true_division(name: str) -> _Method:
    def method(self: DeviceInt, other: Any) -> Any:
        if not isinstance(other, int):
            return _with_float(self, name, other)
        dividend, divisor = map(int, (other, self) if name.startswith("__r") else (self, other))
        if not dividend % divisor:
            return DeviceInt(dividend // divisor)  # which can serve as an index, as on a board
        _compare_with_board(dividend, "/", divisor, dividend / divisor)
        return dividend / divisor

    return method


def _compare_with_board(dividend: int, symbol: str, divisor: int, value: float) -> None:
    """Warn of a division in a kernel's own line that would come out otherwise in C."""
    quotient = abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
    on_board = dividend - quotient * divisor if symbol == "%" else quotient
    recorder = CURRENT.get(None)
    # Helpers such as `ceil_div` floor on purpose, and are no code for a board.
    frame = sys._getframe(2)  # noqa: SLF001 - documented, and quicker than inspect's wrapper
    is_ours = str(frame.f_globals.get("__package__")).partition(".")[0] == "perfmodel"
    if recorder and on_board != value and not is_ours:
        recorder.report(
            "doubtful",
            f"{dividend} {symbol} {divisor} is {value:g} here, but {on_board} on a board, where "
            "integers divide towards zero.",
            "use // on numbers that are not negative, asc.ceildiv to round up, or "
            "cast(asc.float32) for a fraction.",
        )


def _float_method(name: str) -> _Method:
    compute = getattr(np.float64, name)  # which divides by zero as a device does

    def method(self: DeviceFloat, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        return DeviceFloat(compute(np.float64(self), float(other)))

    return method


def _both_ways(method: Callable[[str], _Method], name: str) -> tuple[_Method, _Method]:
    return method(f"__{name}__"), method(f"__r{name}__")


class DeviceInt(int):
    """A 64-bit integer on the device."""

    __slots__ = ()

    __add__, __radd__ = _both_ways(_integer_method, "add")
    __sub__, __rsub__ = _both_ways(_integer_method, "sub")
    __mul__, __rmul__ = _both_ways(_integer_method, "mul")
    __floordiv__, __rfloordiv__ = _both_ways(_flooring_method, "floordiv")
    __truediv__, __rtruediv__ = _both_ways(_true_division, "truediv")
    __mod__, __rmod__ = _both_ways(_flooring_method, "mod")
    __lshift__, __rlshift__ = _both_ways(_integer_method, "lshift")
    __rshift__, __rrshift__ = _both_ways(_integer_method, "rshift")
    __and__, __rand__ = _both_ways(_integer_method, "and")
    __or__, __ror__ = _both_ways(_integer_method, "or")
    __xor__, __rxor__ = _both_ways(_integer_method, "xor")

    def __divmod__(self, other: Any) -> tuple[int, int]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[int, int]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> int:
        return -self if self < 0 else self

    def __invert__(self) -> Any:
        return self ^ -1

    def cast(self, dtype: DataType) -> int | float:
        """Convert to another type. Widen to int64 before multiplying large indexes."""
        if dtype.is_float():
            return DeviceFloat(self).cast(dtype)
        if isinstance(self, Overflowed):
            return self
        if dtype.itemsize == 4 and dtype.is_signed():
            return int32(self)
        kept = dtype.scalar(self).item()  # a narrower or an unsigned type keeps the low bits
        return DeviceInt(kept) if dtype.itemsize == 8 or dtype.is_unsigned() else Int32(kept)

    def ceildiv(self, other: int) -> Any:
        return (self + other - 1) // other


class Int32(DeviceInt):
    """A 32-bit integer on the device, and whatever is computed from it without widening."""

    __slots__ = ()


_BOTH_NARROW = Int32, Int32


class Overflowed(Int32):
    """What 32-bit arithmetic yields once it has wrapped. That is a mistake only in an index."""

    exact: int
    site: Site


def int32(value: int) -> Int32:
    """Return `value` in 32 bits, wrapped if need be."""
    if -_INT32_LIMIT <= value < _INT32_LIMIT:
        return Int32(value)
    return _overflowed(int(value), int(value), _where())


def _where() -> Site:
    recorder = CURRENT.get(None)  # arguments are converted before any block starts
    return recorder.where() if recorder else calling_site()


def _overflowed(value: int, exact: int, site: Site) -> Overflowed:
    wrapped = Overflowed((value + _INT32_LIMIT) % (2 * _INT32_LIMIT) - _INT32_LIMIT)
    wrapped.exact, wrapped.site = exact, site
    return wrapped


class DeviceFloat(float):
    """A float read from memory or passed as an argument, and whatever is computed from it."""

    __slots__ = ()

    __add__, __radd__ = _both_ways(_float_method, "add")
    __sub__, __rsub__ = _both_ways(_float_method, "sub")
    __mul__, __rmul__ = _both_ways(_float_method, "mul")
    __truediv__, __rtruediv__ = _both_ways(_float_method, "truediv")
    __floordiv__, __rfloordiv__ = _both_ways(_float_method, "floordiv")
    __mod__, __rmod__ = _both_ways(_float_method, "mod")
    __pow__: Any = _float_method("__pow__")
    __rpow__: Any = _float_method("__rpow__")

    def __pos__(self) -> float:
        return self

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> float:
        return DeviceFloat(abs(float(self)))

    def cast(self, dtype: DataType) -> int | float:
        """Round to another float type, or truncate to an integer."""
        if dtype.is_float():
            return DeviceFloat(np.asarray(self).astype(dtype.numpy))
        if not math.isfinite(self):  # as a vector cast does: 0 for NaN, or else the type's limit
            limits = np.iinfo(dtype.numpy)
            limit = 0 if math.isnan(self) else limits.max if self > 0 else limits.min
            return DeviceInt(limit).cast(dtype)
        return DeviceInt(self).cast(dtype)


def to_device(value: Any, narrow_integers: bool = True) -> Any:
    """Return a Python or NumPy number as the kernel sees it; anything else is left alone."""
    if not narrow_integers:  # then only Python's floats differ from a device's, by raising
        return DeviceFloat(value) if type(value) is float else value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.int64 | np.uint64 | np.uint32):
        return DeviceInt(value)
    if isinstance(value, int | np.integer):
        return int32(int(value))
    # The types of ml_dtypes are no np.floating, so floats are found by what they are not.
    if isinstance(value, float | np.generic) and not isinstance(value, np.complexfloating | str):
        return DeviceFloat(value)
    return value


def from_element(element: Any, narrow_integers: bool) -> Any:
    """Return an element of an array as the kernel sees it. Wide integers are Python's own."""
    return to_device(element if narrow_integers else element.item(), narrow_integers)


def as_index(value: Any) -> int:
    """Return a count, an offset or an id as a plain int, reporting one that has overflowed."""
    if type(value) is int:
        return value
    if type(value) is Int32:
        return int(value)
    if type(value) is Overflowed:
        current().report(
            "overflow",
            f"32-bit arithmetic gives {value.exact}, which wraps; the index becomes {int(value)}.",
            "widen before multiplying, with index.cast(asc.int64), or pass np.int64 arguments.",
            sites=distinct_sites(value.site, _where()),
        )
    try:
        return int(operator.index(value))
    except TypeError:
        raise Error(
            f"expected a whole number, not {value!r}. Divide with // rather than /."
        ) from None


def as_number(value: Any) -> Any:
    """Return the number that a loop's index holds at present; anything else is left alone."""
    return value.as_address() if hasattr(value, "as_address") else value


def as_address(value: Any) -> int:
    """Return an offset into GM. Unlike other indexes, it may move in a loop that is predicted."""
    if type(value) is int:
        return value
    if type(value) is Int32 or not hasattr(value, "as_address"):
        return as_index(value)
    return as_index(value.as_address())
