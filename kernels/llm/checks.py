"""Refusals that these operators share, and what their references allow."""

from __future__ import annotations

import math
import numbers
from typing import Any

import ml_dtypes
import numpy as np

from perfmodel import Error, TensorSpec, asc
from perfmodel.host import Array, Within

from ..common.wide import FLOATS

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_EPSILONS = 64
"""Of float32, for the arithmetic before a result's last rounding: a few steps and a long sum."""


def require_floats(**specs: TensorSpec) -> None:
    for name, spec in specs.items():
        if spec.dtype not in FLOATS:
            names = ", ".join(map(str, FLOATS))
            raise Error(f"{name} is {spec.dtype}, but must be one of {names}. Cast it first.")


def require_alike(**specs: TensorSpec) -> None:
    (first_name, first), *others = specs.items()
    for name, spec in others:
        if spec != first:
            raise Error(
                f"{name} is {spec}, but {first_name} is {first}. Give them one shape and dtype."
            )


def as_matrix(name: str, spec: TensorSpec) -> tuple[int, int]:
    """Return the rows and the columns, where a row is the last axis."""
    if not spec.shape or not spec.shape[-1]:
        raise Error(f"{name} is {spec}. Give it a last axis of at least one element.")
    return math.prod(spec.shape[:-1]), spec.shape[-1]


def require_per_column(columns: int, **specs: TensorSpec) -> None:
    require_floats(**specs)
    for name, spec in specs.items():
        if spec.size != columns or spec.shape[-1:] != (columns,):
            raise Error(
                f"{name} is {spec}, but rows have {columns} elements. "
                f"Give it the shape {(columns,)}."
            )


def per_row(spec: TensorSpec) -> TensorSpec:
    """Return the spec of a statistic of each row."""
    return TensorSpec((*spec.shape[:-1], 1), asc.float32)


def checked_axis(axis: Any, spec: TensorSpec) -> int:
    rank = len(spec.shape)
    if (
        isinstance(axis, bool)
        or not isinstance(axis, numbers.Integral)
        or not -rank <= int(axis) < rank
    ):
        raise Error(f"axis must be a whole number that names an axis of {spec}, not {axis!r}.")
    return int(axis) % rank


def number(name: str, value: Any, least: float = 0, below: float = math.inf) -> float:
    """Return a knob as a float, if it is at least `least` and under `below`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not least <= float(value) < below:
        raise Error(f"{name} must be a number from {least} up to {below}, not {value!r}.")
    return float(value)


def exact(*arrays: Array) -> list[Array]:
    return [each.astype(np.float64) for each in arrays]


def close_to(value: Any, dtype: Any, terms: Array | None = None, roundings: int = 1) -> Within:
    """Allow `roundings` to `dtype`, and float32's errors in `terms`, which may cancel in it."""
    limits = ml_dtypes.finfo(dtype)
    size = np.abs(value)
    error = roundings * (float(limits.eps) * size + float(limits.smallest_subnormal))
    error = error + _EPSILONS * _SINGLE_EPSILON * (size if terms is None else np.abs(terms))
    return Within(value, np.nan_to_num(error, nan=0, posinf=0))
