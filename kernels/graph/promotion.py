"""Which type an operation on mixed types computes in."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from perfmodel import Error, asc
from perfmodel.asc import DataType
from perfmodel.host import as_dtype

_RANKS = {"bool": 0, "signed": 1, "unsigned": 1, "float": 2, "complex": 3}


def promote(left: DataType, right: DataType) -> DataType:
    """Return the common type: bool < integer < float < complex, then the wider within a kind."""
    if left is right:
        return left
    if left.kind not in _RANKS or right.kind not in _RANKS:
        raise Error(f"{left} and {right} have no common type. Give both operands one type.")
    if _RANKS[left.kind] != _RANKS[right.kind]:
        return max(left, right, key=lambda each: _RANKS[each.kind])
    if left.kind == "bool":
        return asc.bool_
    if left.is_float() and max(left.itemsize, right.itemsize) <= asc.float32.itemsize:
        return asc.float32
    if left.is_float():
        return asc.float64
    return as_dtype(np.promote_types(left.numpy, right.numpy))


def promote_with_number(dtype: DataType, number: float) -> DataType:
    """Return the type of a tensor combined with a number, which matters only by its kind."""
    if isinstance(number, float):
        return floating(dtype)
    if dtype.kind == "bool":
        return asc.bool_ if isinstance(number, bool) else asc.int64
    if dtype.is_int() and not represents(dtype, number):
        raise Error(f"{number} is no {dtype} value. Cast the tensor to a type that holds it.")
    return dtype


def floating(dtype: DataType) -> DataType:
    """Return the type in which a function of real numbers takes `dtype`."""
    return asc.float32 if dtype.is_int() or dtype.kind == "bool" else dtype


def is_narrow_float(dtype: DataType) -> bool:
    return dtype.is_float() and dtype.itemsize < asc.float32.itemsize


def holds(target: DataType, source: DataType) -> bool:
    """Whether every value of `source` is a value of `target`."""
    if source is target or source.kind == "bool":
        return True
    if source.is_int() and target.is_int():
        return np.can_cast(source.numpy, target.numpy)
    if source.is_int() and target.is_float():
        return bool(8 * source.itemsize <= ml_dtypes.finfo(target.numpy).nmant + 1)
    return source.is_float() and target.is_float() and target.itemsize > source.itemsize


def represents(dtype: DataType, number: float) -> bool:
    """Whether `number` is a value of `dtype`, unrounded."""
    if dtype.is_int():
        limits = np.iinfo(dtype.numpy)
        return limits.min <= number <= limits.max and number == int(number)
    with np.errstate(all="ignore"):
        rounded = np.asarray(float(number)).astype(dtype.numpy).item()
    return bool(rounded == number or (rounded != rounded and number != number))


def storage(dtype: DataType) -> DataType:
    """Return the type that UB holds `dtype` as: the vector unit sees truth values as bytes."""
    return asc.uint8 if dtype.kind == "bool" else dtype
