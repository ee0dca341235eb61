"""Arithmetic operators."""

import dataclasses

import numpy as np

from perfmodel import Launch, Target, TensorSpec, asc
from perfmodel.host import Array

from ..aicpu import FALLBACK_DTYPES, plan_add
from ..graph import functions
from ..graph.graph import Graph
from ..graph.nodes import Node, apply, cast, unify
from ..schedulers.shapes import broadcast_shape
from . import builds, refined
from .declare import elementwise, formula, launch_as, parameters
from .knobs import Knobs
from .references import no_cancellation, precisely, promoted


@elementwise(reference=promoted(np.add), tolerance=0)
def add(target: Target, x: TensorSpec, y: TensorSpec, *, knobs: Knobs) -> Launch:
    """x + y. Types that the vendor's Add does not give to the vector cores go to the AI CPU."""
    if x.dtype is y.dtype and x.dtype in FALLBACK_DTYPES:
        return _add_on_aicpu(target, x, y, knobs)
    left, right = inputs = parameters(("x", "y"), (x, y))
    return launch_as(builds.ADD, Graph(inputs, [left + right]), target, (x, y), knobs)


def _add_on_aicpu(target: Target, x: TensorSpec, y: TensorSpec, knobs: Knobs) -> Launch:
    broadcast_shape({"x": x.shape, "y": y.shape})  # the AI CPU would let an empty input pass
    launch = plan_add(target, x, y)
    notes = [f"Add of {x.dtype} falls back to the AI CPU, as the vendor's does.", *launch.notes]
    if knobs.chosen:
        notes.append(f"The AI CPU has no tiles or UB, so it ignores {', '.join(knobs.chosen)}.")
    return dataclasses.replace(launch, notes=notes)


@formula(reference=promoted(np.subtract), tolerance=0, build=builds.SUB)
def sub(x: Node, y: Node) -> Node:
    """x - y."""
    return x - y


@formula(reference=promoted(np.multiply), tolerance=0, build=builds.MUL)
def mul(x: Node, y: Node) -> Node:
    """x * y."""
    return x * y


@formula(
    reference=promoted(np.divide, real=True), tolerance=0, refined=refined.divide, build=builds.DIV
)
def div(x: Node, y: Node) -> Node:
    """x / y. Integers divide as float32."""
    return x / y


def _floored_quotient(x: Array, y: Array) -> Array:
    if x.dtype.kind in "biu":
        return np.asarray(np.floor_divide(x, y))
    return np.asarray(np.floor(x.astype(np.float32) / y.astype(np.float32)))


@formula(
    reference=promoted(_floored_quotient),
    tolerance=0,
    refined=refined.floor_div,
    build=builds.FLOOR_DIV,
)
def floor_div(x: Node, y: Node) -> Node:
    """x / y, rounded down. As in the vendor's operator, a float quotient is a float32 first."""
    if not (x.dtype.is_float() or y.dtype.is_float()):
        return x // y
    left, right = _floats(x, y)
    return cast(functions.floor(cast(left, asc.float32) / cast(right, asc.float32)), left.dtype)


@formula(reference=precisely(np.mod, real=False), tolerance=1, magnitude=no_cancellation)
def floor_mod(x: Node, y: Node) -> Node:
    """The remainder of x / y that has the sign of y."""
    return x % y


@formula(reference=promoted(np.maximum), tolerance=0)
def maximum(x: Node, y: Node) -> Node:
    """The greater of x and y."""
    return functions.maximum(x, y)


@formula(reference=promoted(np.minimum), tolerance=0)
def minimum(x: Node, y: Node) -> Node:
    """The lesser of x and y."""
    return functions.minimum(x, y)


@formula(name="abs", reference=np.abs, tolerance=0, build=builds.ABS)
def absolute(x: Node) -> Node:
    """The absolute value."""
    return abs(x)


@formula(reference=np.negative, tolerance=0, build=builds.NEG)
def neg(x: Node) -> Node:
    """-x."""
    return -x


@formula(reference=lambda x: x if x.dtype == bool else np.sign(x), tolerance=0, build=builds.SIGN)
def sign(x: Node) -> Node:
    """-1, 0 or 1."""
    return functions.sign(x)


@formula(reference=lambda x: x * x, tolerance=0)
def square(x: Node) -> Node:
    """x * x."""
    return x * x


@formula(
    reference=precisely(np.reciprocal),
    tolerance=0,
    refined=refined.reciprocal,
    build=builds.RECIPROCAL,
)
def reciprocal(x: Node) -> Node:
    """1 / x."""
    return functions.reciprocal(x)


@formula(
    reference=precisely(lambda x, *, value: x * value, real=False),
    tolerance=2,
    magnitude=no_cancellation,
)
def muls(x: Node, *, value: float = 2) -> Node:
    """x * value."""
    return x * value


def _lerp_terms(start: Array, end: Array, weight: Array) -> Array:
    return np.asarray(abs(start) + abs(weight * (end - start)))


@formula(
    reference=precisely(lambda start, end, weight: start + weight * (end - start)),
    tolerance=2,
    magnitude=precisely(_lerp_terms),
    refined=refined.lerp,
    build=builds.LERP,
)
def lerp(start: Node, end: Node, weight: Node) -> Node:
    """start + weight * (end - start)."""
    start, end, weight = _floats(start, end, weight)
    return start + weight * (end - start)


@formula(
    reference=precisely(lambda x, y, z, *, value: x + value * (y / z)),
    tolerance=2,
    magnitude=precisely(lambda x, y, z, *, value: abs(x) + abs(value * (y / z))),
    refined=refined.addcdiv,
    build=builds.ADDCDIV,
)
def addcdiv(x: Node, y: Node, z: Node, *, value: float = 1.0) -> Node:
    """x + value * y / z."""
    x, y, z = _floats(x, y, z)
    return apply("axpy", y / z, value, x)


def _floats(*inputs: Node) -> list[Node]:
    return [functions.real(each) for each in unify(*inputs, real=True)]
