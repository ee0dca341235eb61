"""Adapting NumPy's functions to the types that the operators compute in."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from perfmodel.host import Array, as_dtype

from ..graph.promotion import floating, promote

Reference = Callable[..., Any]


def promoted(function: Reference, *, real: bool = False) -> Reference:
    """Return `function` on inputs of their common type, which with `real` is a float type."""

    def reference(*arrays: Array, **knobs: Any) -> Any:
        dtype = functools.reduce(promote, [as_dtype(array.dtype) for array in arrays])
        common = (floating(dtype) if real else dtype).numpy
        return function(*[array.astype(common, copy=False) for array in arrays], **knobs)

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
