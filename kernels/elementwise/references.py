"""Adapting NumPy's functions to the types that the operators compute in."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from perfmodel import asc
from perfmodel.host import Array, as_dtype

from .rounding import converted

Reference = Callable[..., Any]


def common_type(left: asc.DataType, right: asc.DataType) -> asc.DataType:
    """The manual's table of promotion, stated apart from the graph's so as to check it."""
    if left.kind != right.kind and not (left.is_int() and right.is_int()):
        order = ("bool", "unsigned", "signed", "float", "complex")
        return max(left, right, key=lambda each: order.index(each.kind))
    if left is not right and left.is_float():
        return asc.float64 if asc.float64 in (left, right) else asc.float32
    return left if left is right else as_dtype(np.result_type(left.numpy, right.numpy))


def real_type(dtype: asc.DataType) -> asc.DataType:
    return dtype if dtype.kind in ("float", "complex") else asc.float32


def integer_power(base: Array, exponent: Any) -> Array:
    """Return powers that wrap. A negative one is a fraction, and so 0, unless it is 1 or -1."""
    powers = np.power(base.astype(np.uint64), np.asarray(exponent).astype(np.uint64))
    is_fraction = (exponent < 0) & (base != 1) & (base != -1)
    return np.where(is_fraction, 0, powers.astype(base.dtype)).astype(base.dtype)


def real_power(base: Array, exponent: Array, parity: Array) -> Any:
    """Return powers whose signs go by integer exponents, which a float may be too short for."""
    return np.where(np.signbit(base) & (parity % 2 == 1), -1, 1) * np.abs(base) ** exponent


def promoted(function: Reference, *, real: bool = False) -> Reference:
    """Return `function` on inputs of their common type, which with `real` is a float type."""

    def reference(*arrays: Array, **knobs: Any) -> Any:
        dtype = functools.reduce(common_type, [as_dtype(array.dtype) for array in arrays])
        common = real_type(dtype) if real else dtype
        return function(
            *[x if x.dtype == common.numpy else converted(x, common) for x in arrays], **knobs
        )

    return _with_signature_of(function, reference)


def precisely(function: Reference, *, real: bool = True) -> Reference:
    """The same as `promoted`, but floats are then computed in float64."""

    def reference(*arrays: Array, **knobs: Any) -> Any:
        is_float = as_dtype(arrays[0].dtype).is_float()
        return function(
            *[each.astype(np.float64) if is_float else each for each in arrays], **knobs
        )

    return promoted(_with_signature_of(function, reference), real=real)


def no_cancellation(*arrays: Array) -> Array:
    """The `magnitude` of an operator whose error is bounded relative to its result alone."""
    return np.zeros(())


def _with_signature_of(function: Reference, reference: Reference) -> Reference:
    """A reference is given the knobs that its signature names."""
    return functools.wraps(function)(reference) if inspect.isfunction(function) else reference
