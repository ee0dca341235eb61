"""Activation functions."""

import math

import numpy as np

from perfmodel.host import Array, one_of

from ..graph import functions
from ..graph.nodes import Node, unify, where
from . import builds, refined
from .declare import formula
from .references import no_cancellation, precisely, promoted


def _logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _size_of_input(x: Array) -> Array:
    """A gate's error is small against 1, and so a gated input's is small against the input."""
    return np.abs(x.astype(np.float32))


def _underflow(x: Array) -> Array:
    """Where exp(-x) overflows, a sigmoid that would be subnormal is 0."""
    limits = np.finfo(np.float32)
    return np.asarray(limits.tiny / limits.eps)


def _one(x: Array) -> Array:
    return np.ones(())


@formula(reference=lambda x: np.maximum(x, np.zeros((), x.dtype)), tolerance=0, build=builds.RELU)
def relu(x: Node) -> Node:
    """max(x, 0)."""
    return functions.relu(x)


@formula(reference=promoted(lambda gradient, x: np.where(x > 0, gradient, 0)), tolerance=0)
def relu_grad(gradient: Node, x: Node) -> Node:
    """The gradient where x is positive, and else 0."""
    passed, _ = unify(gradient, x)
    return where(x > 0, passed, False)


@formula(
    reference=precisely(lambda x, *, negative_slope: np.where(x > 0, x, x * negative_slope)),
    tolerance=2,
    magnitude=no_cancellation,
    refined=refined.leaky_relu,
    build=builds.LEAKY_RELU,
)
def leaky_relu(x: Node, *, negative_slope: float = 0.01) -> Node:
    """x where it is positive, and else x * negative_slope."""
    return functions.leaky_relu(x, negative_slope)


@formula(
    reference=precisely(lambda x, *, alpha: np.where(x > 0, x, alpha * np.expm1(x))),
    tolerance=8,
    magnitude=no_cancellation,
    refined=refined.elu,
    build=builds.ELU,
)
def elu(x: Node, *, alpha: float = 1.0) -> Node:
    """x where it is positive, and else alpha * (exp(x) - 1)."""
    negative = functions.expm1(x)
    return where(x > 0, x, negative if alpha == 1 else negative * alpha)


@formula(reference=precisely(_logistic), tolerance=8, magnitude=_underflow, build=builds.SIGMOID)
def sigmoid(x: Node) -> Node:
    """1 / (1 + exp(-x))."""
    return functions.sigmoid(x)


@formula(
    reference=precisely(lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    tolerance=1,
    magnitude=_one,
    refined=refined.hard_sigmoid,
    build=builds.HARD_SIGMOID,
)
def hard_sigmoid(x: Node) -> Node:
    """x / 6 + 1 / 2, clipped to 0 and 1."""
    return functions.clip(functions.divs(x, 6) + 0.5, 0, 1)


@formula(
    reference=precisely(lambda x, *, scale: x * _logistic(scale * x)),
    tolerance=4,
    magnitude=_size_of_input,
    refined=refined.swish,
    build=builds.SWISH,
)
def swish(x: Node, *, scale: float = 1.0) -> Node:
    """x * sigmoid(scale * x)."""
    return functions.swish(x, scale)


def _gelu(x: Array, *, approximate: str) -> Array:
    if approximate == "tanh":
        return np.asarray(x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2)
    from scipy.special import erfc  # slow to import, and rarely needed

    return np.asarray(x * erfc(-x / math.sqrt(2)) / 2)


@formula(
    reference=precisely(_gelu),
    tolerance=4,
    magnitude=_size_of_input,
    refined=refined.gelu,
    build=builds.GELU,
)
def gelu(x: Node, *, approximate: str = "tanh") -> Node:
    """The Gaussian error linear unit: its tanh form, or with approximate="none" the exact one."""
    if one_of("approximate setting", approximate, ("tanh", "none")) == "tanh":
        return functions.gelu(x)
    return functions.exact_gelu(x)


@formula(
    reference=precisely(lambda x: x * _logistic(1.702 * x)),
    tolerance=4,
    magnitude=_size_of_input,
    refined=refined.fast_gelu,
    build=builds.FAST_GELU,
)
def fast_gelu(x: Node) -> Node:
    """x * sigmoid(1.702 * x)."""
    return functions.swish(x, refined.FAST_GELU_SCALE)


@formula(
    reference=precisely(lambda x: x * np.tanh(np.logaddexp(0, x))),
    tolerance=4,
    magnitude=_size_of_input,
    refined=refined.mish,
    build=builds.MISH,
)
def mish(x: Node) -> Node:
    """x * tanh(log(1 + exp(x)))."""
    return functions.mish(x)
