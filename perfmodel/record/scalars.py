"""Numbers that a kernel learns only at run time: device integers, and unknown values."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..errors import Error
from ..findings import Site
from ..isa.dtypes import DataType
from .core import current
from .sites import calling_site

_INT32_LIMIT = 1 << 31
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "and", "or", "xor")


class DeviceInt(int):
    """A 64-bit integer on the device."""

    __slots__ = ()

    def cast(self, dtype: DataType) -> int | float:
        """Convert to another type. Widen to int64 before multiplying large indexes."""
        if dtype.is_float():
            return DeviceFloat(self).cast(dtype)
        if isinstance(self, Overflowed):
            return self
        return DeviceInt(self) if dtype.itemsize == 8 or dtype.is_unsigned() else int32(self)

    def ceildiv(self, other: int) -> int:
        return (self + other - 1) // other

    def __neg__(self) -> int:
        return self * -1


class Int32(DeviceInt):
    """A 32-bit integer on the device, and whatever is computed from it without widening."""

    __slots__ = ()


class Overflowed(Int32):
    """What 32-bit arithmetic yields once it has wrapped. That is a mistake only in an index."""

    exact: int
    site: Site


def int32(value: int) -> Int32:
    if -_INT32_LIMIT <= value < _INT32_LIMIT:
        return Int32(value)
    return _overflowed(int(value), int(value), calling_site())


def _overflowed(value: int, exact: int, site: Site) -> Overflowed:
    wrapped = Overflowed((value + _INT32_LIMIT) % (2 * _INT32_LIMIT) - _INT32_LIMIT)
    wrapped.exact, wrapped.site = exact, site
    return wrapped


def _device_method(name: str) -> Callable[[DeviceInt, Any], Any]:
    compute = getattr(int, name)

    def method(self: DeviceInt, other: Any) -> Any:
        value = compute(self, other)
        if value is NotImplemented:
            return value
        kinds = type(self), type(other)
        wide = DeviceInt in kinds or (kinds[1] is int and abs(other) >= _INT32_LIMIT)
        if Overflowed in kinds:
            first = self if isinstance(self, Overflowed) else other
            return _overflowed(value, first.exact, first.site)
        return DeviceInt(value) if wide else int32(value)

    return method


class Unknown:
    """A value that a timing-only run did not compute. Arithmetic on it gives it back."""

    __array_ufunc__ = None  # so that NumPy scalars defer to it

    def _same(self, *_: object) -> Unknown:
        return self

    cast = __neg__ = __abs__ = __invert__ = _same

    def _refuse(self) -> NoReturn:
        raise Error(
            "a branch or an address depends on a value from get_value, which a timing-only run "
            "does not compute. Run with values instead."
        )

    def __bool__(self) -> bool:
        self._refuse()

    def __index__(self) -> int:
        self._refuse()

    def __float__(self) -> float:
        self._refuse()

    def __repr__(self) -> str:
        return "<unknown>"


for _name in _ARITHMETIC:
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(DeviceInt, _method, _device_method(_method))
for _name in (*_ARITHMETIC, "truediv", "pow"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Unknown, _method, Unknown._same)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Unknown, f"__{_name}__", Unknown._same)

UNKNOWN = Unknown()


class DeviceFloat(float):
    """A float read from memory or passed as an argument, and whatever is computed from it."""

    __slots__ = ()

    def cast(self, dtype: DataType) -> int | float:
        if dtype.is_float():
            return DeviceFloat(np.asarray(self).astype(dtype.numpy))
        return DeviceInt(self).cast(dtype)

    def __neg__(self) -> float:
        return self * -1


def _float_method(name: str) -> Callable[[DeviceFloat, Any], Any]:
    compute = getattr(np.float64, name)  # which divides by zero as a device does

    def method(self: DeviceFloat, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        return DeviceFloat(compute(np.float64(self), float(other)))

    return method


for _name in ("add", "sub", "mul", "truediv"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(DeviceFloat, _method, _float_method(_method))


def to_device(value: Any) -> Any:
    """Return a Python or NumPy number as the kernel sees it; anything else is left alone."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.int64 | np.uint64 | np.uint32):
        return DeviceInt(value)
    if isinstance(value, int | np.integer):
        return int32(int(value))
    if isinstance(value, float | np.generic) and not isinstance(
        value, complex | np.complex64 | str
    ):
        return DeviceFloat(value)
    return value


def as_index(value: Any) -> int:
    """Return a count, an offset or an id as a plain int, reporting one that has overflowed."""
    if type(value) is int:
        return value
    if type(value) is Overflowed:
        current().report(
            "overflow",
            f"32-bit arithmetic gives {value.exact}, which wraps; the index becomes {int(value)}.",
            "widen before multiplying, with index.cast(asc.int64), or pass np.int64 arguments.",
            sites=tuple(dict.fromkeys((value.site, calling_site()))),
        )
    try:
        return int(operator.index(value))
    except TypeError:
        raise Error(
            f"expected a whole number, not {value!r}. Divide with // rather than /."
        ) from None


def as_address(value: Any) -> int:
    """Return an offset into GM. Unlike other indexes, it may move in a loop that is skipped."""
    if type(value) is int:
        return value
    moving = getattr(value, "as_address", None)
    if moving:
        value = moving()
    return value if moving and type(value) is not Overflowed else as_index(value)
