"""Exponentials, logarithms, roots and circular functions."""

import math
from typing import Any

import numpy as np

from perfmodel import Error
from perfmodel.host import Array, as_dtype

from ..graph import functions
from ..graph.nodes import Node
from . import builds, refined
from .declare import formula
from .references import common_type, integer_power, no_cancellation, precisely, promoted, real_power

_POSITIVE = (0.01, 4.0)


@formula(reference=precisely(np.exp), tolerance=4, magnitude=no_cancellation, build=builds.EXP)
def exp(x: Node) -> Node:
    """e to the power of x."""
    return functions.exp(x)


def _scaled_exp(x: Array, *, scale: float, shift: float, base: float) -> Array:
    return np.asarray(np.power(base, scale * x + shift))


@formula(
    reference=precisely(_scaled_exp),
    tolerance=128,
    magnitude=no_cancellation,
    refined=refined.scaled_exp,
    build=builds.SCALED_EXP,
)
def scaled_exp(x: Node, *, scale: float = 1.0, shift: float = 0.0, base: float = math.e) -> Node:
    """base to the power of scale * x + shift."""
    if not base > 0:
        raise Error(f"base must be positive, not {base}. Leave it out for e.")
    scale, shift, x = scale * math.log(base), shift * math.log(base), functions.real(x)
    scaled = x if scale == 1 else x * scale
    return functions.exp(scaled + shift if shift else scaled)


@formula(
    reference=precisely(np.expm1),
    tolerance=8,
    magnitude=no_cancellation,
    refined=refined.expm1,
    build=builds.EXPM1,
)
def expm1(x: Node) -> Node:
    """exp(x) - 1, accurate near 0."""
    return functions.expm1(x)


@formula(
    reference=precisely(np.log),
    tolerance=4,
    magnitude=no_cancellation,
    domain=_POSITIVE,
    build=builds.LOG,
)
def log(x: Node) -> Node:
    """The natural logarithm."""
    return functions.log(x)


@formula(
    reference=precisely(np.log1p),
    tolerance=8,
    magnitude=no_cancellation,
    domain=(-0.9, 4),
    refined=refined.log1p,
    build=builds.LOG1P,
)
def log1p(x: Node) -> Node:
    """log(1 + x), accurate near 0."""
    return functions.log1p(x)


@formula(
    reference=precisely(np.sqrt),
    tolerance=0,
    domain=_POSITIVE,
    refined=refined.sqrt,
    build=builds.SQRT,
)
def sqrt(x: Node) -> Node:
    """The square root."""
    return functions.sqrt(x)


@formula(
    reference=precisely(lambda x: 1 / np.sqrt(x)),
    tolerance=1,
    magnitude=no_cancellation,
    domain=_POSITIVE,
    refined=refined.rsqrt,
    build=builds.RSQRT,
)
def rsqrt(x: Node) -> Node:
    """1 / sqrt(x)."""
    return functions.rsqrt(x)


def _power(x: Array, y: Array) -> Any:
    if as_dtype(y.dtype).is_float():
        return precisely(np.power)(x, y)
    if common_type(as_dtype(x.dtype), as_dtype(y.dtype)).is_int():
        return promoted(integer_power)(x, y)
    return precisely(real_power)(x, y, parity=y)


@formula(
    name="pow",
    reference=_power,
    tolerance=256,
    magnitude=no_cancellation,
    domain=(_POSITIVE, (-2, 2)),
)
def power(x: Node, y: Node) -> Node:
    """x to the power of y. Integers give integers, which wrap, and 0 for a fraction."""
    return x**y


@formula(
    reference=precisely(np.tanh),
    tolerance=4,
    magnitude=no_cancellation,
    refined=refined.tanh,
    build=builds.TANH,
)
def tanh(x: Node) -> Node:
    """The hyperbolic tangent."""
    return functions.tanh(x)


@formula(reference=precisely(np.sin), tolerance=2, magnitude=lambda x: np.ones(()), domain=(-9, 9))
def sin(x: Node) -> Node:
    """The sine, for arguments up to 30 000."""
    return functions.sin(x)


@formula(reference=precisely(np.cos), tolerance=2, magnitude=lambda x: np.ones(()), domain=(-9, 9))
def cos(x: Node) -> Node:
    """The cosine, for arguments up to 30 000."""
    return functions.cos(x)
