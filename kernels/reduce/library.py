"""ReduceProd and its family."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from perfmodel import TensorSpec, asc
from perfmodel.host import Array, Chip, as_dtype

from ..common.wide import FLOATS
from ..graph import Node, apply, cast, reduce
from .bounds import TOLERANCE, allowance, sum_epsilons
from .template import reduction

_NUMBERS = (*FLOATS, asc.int8, asc.uint8, asc.int32, asc.int64)
_ALL = (*_NUMBERS, asc.bool_)
_AS_INT8 = {asc.uint8: asc.int8, asc.bool_: asc.int8}
"""The low byte of a sum or a product does not depend on how the terms' signs are read."""

_CAST_INT = asc.Operation(
    "cast_int", lambda values: values.astype(np.int8), costs_as="copy", flops=0
)
"""From int16 to its low byte, never saturating: a load and a packing store."""


def _low_byte(value: Node, chip: Chip) -> Node:
    if chip.features.register_vectors:
        return apply(_CAST_INT, value, dtype=asc.int8)
    # Without a packing store, extend the byte's sign so that the casts have nothing to clamp.
    extended = apply("shift_right", apply("shift_left", value, 8), 8)
    return cast(cast(extended, asc.float16), asc.int8)


def _arithmetic(kind: str, x: Node, chip: Chip) -> Node:
    """Widen, reduce and narrow."""
    if x.dtype is asc.int8:
        return _low_byte(reduce(kind, cast(x, asc.int16)), chip)
    return cast(reduce(kind, cast(x, asc.float32 if x.dtype.is_float() else x.dtype)), x.dtype)


def _extreme(kind: str, x: Node, chip: Chip) -> Node:
    """Nothing is rounded, so widen only a type that the chip cannot compare."""
    wider = asc.float16 if x.dtype.itemsize == 1 else asc.float32
    is_native = chip.rate(kind, x.dtype.name) is not None or x.dtype.itemsize > 2
    return cast(reduce(kind, cast(x, x.dtype if is_native else wider)), x.dtype)


def _exact(x: Array) -> Array:
    """Return floats as float64. Integers stay as they are, so that they wrap as the chip's do."""
    return x.astype(np.float64) if as_dtype(x.dtype).is_float() else x


def _count(x: Array, axis: tuple[int, ...]) -> int:
    return math.prod(x.shape[each] for each in axis)


def _product(x: Array, **over: Any) -> Any:
    exact = _exact(x)
    return exact.prod(dtype=exact.dtype, **over)


def _product_magnitude(x: Array, **over: Any) -> Any:
    """Every multiplication rounds by half an epsilon, whatever their order."""
    return allowance(x.dtype, _count(x, over["axis"]) / 2, _product(x, **over))


def _factors(generator: np.random.Generator, spec: TensorSpec) -> Array:
    """Draw inputs whose long products neither vanish nor overflow, so that each one counts."""
    storage = spec.dtype.numpy
    if spec.dtype is asc.bool_:
        return np.asarray(generator.random(spec.shape, np.float32) > 1 / (spec.size**0.5 + 1))
    if spec.dtype.is_int():
        limits = np.iinfo(storage)
        return np.asarray(generator.integers(limits.min, limits.max, spec.shape, storage) | 1)
    spread = min(0.25, 8 / math.sqrt(spec.size + 1))
    exponents = (generator.random(spec.shape, np.float32) - np.float32(0.5)) * spread
    signs = generator.integers(0, 2, spec.shape, np.int8) * 2 - 1
    return np.asarray(np.exp(exponents) * signs).astype(storage)


@reduction(
    reference=_product,
    magnitude=_product_magnitude,
    tolerance=TOLERANCE,
    domain=_factors,
    dtypes=_ALL,
    reads_as=_AS_INT8,
)
def reduce_prod(x: Node, *, chip: Chip) -> Node:
    """The product over some axes."""
    return _arithmetic("prod", x, chip)


def _sum(x: Array, **over: Any) -> Any:
    exact = _exact(x)
    return exact.sum(dtype=exact.dtype, **over)


def _sum_magnitude(x: Array, **over: Any) -> Any:
    return allowance(x.dtype, sum_epsilons(_count(x, over["axis"])), _sum(np.abs(x), **over))


@reduction(
    reference=_sum,
    magnitude=_sum_magnitude,
    tolerance=TOLERANCE,
    dtypes=_NUMBERS,
    reads_as=_AS_INT8,
)
def reduce_sum(x: Node, *, chip: Chip) -> Node:
    """The sum over some axes."""
    return _arithmetic("sum", x, chip)


@reduction(
    reference=lambda x, **over: _sum(x, **over) / _count(x, over["axis"]),
    magnitude=lambda x, **over: _sum_magnitude(x, **over) / max(_count(x, over["axis"]), 1),
    tolerance=TOLERANCE,
    dtypes=FLOATS,
)
def reduce_mean(x: Node, *, count: int) -> Node:
    """The mean over some axes."""
    return cast(reduce("sum", cast(x, asc.float32)) * (1 / count if count else math.nan), x.dtype)


def _limits(x: Array) -> tuple[float, float]:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-math.inf, math.inf)


@reduction(
    reference=lambda x, **over: x.max(initial=_limits(x)[0], **over),
    tolerance=0,
    dtypes=_ALL,
    reads_as={asc.bool_: asc.uint8},
)
def reduce_max(x: Node, *, chip: Chip) -> Node:
    """The greatest element over some axes."""
    return _extreme("max", x, chip)


@reduction(
    reference=lambda x, **over: x.min(initial=_limits(x)[1], **over),
    tolerance=0,
    dtypes=_ALL,
    reads_as={asc.bool_: asc.uint8},
)
def reduce_min(x: Node, *, chip: Chip) -> Node:
    """The least element over some axes."""
    return _extreme("min", x, chip)
