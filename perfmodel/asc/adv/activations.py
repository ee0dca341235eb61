"""Sigmoids, and the activations that gate a tensor by one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...isa.dtypes import float32
from ..lanewise.support import require_local
from ..tensors import LocalTensor
from .formulas import Number, Value
from .method import InPlace, Method, number, run, unary

_GELU_CUBIC = 0.044715
_FASTER_GELU_SCALE = 1.702
_PARABOLA_SCALE, _PARABOLA_PEAK, _PARABOLA_CURVATURE = 0.7071, 1.769, -0.1444
"""The vendor's fit of half the error function by two arcs."""


@unary(4, 2, widens=False, widens_in_registers=True, granule=None, starts_with_barrier=True)
def sigmoid(x: Value) -> Value:
    """1 / (1 + exp(-x))."""
    return 1 / ((x * -1).exp() + 1)


def _gated(x: Value, negated_scale: Number | float) -> Value:
    return x / ((x * negated_scale).exp() + 1)


@unary(widens=False, in_place=InPlace.BREAKS)
def silu(x: Value) -> Value:
    """x * sigmoid(x)."""
    return _gated(x, -1)


_SWISH = Method("swish", _gated, widens=False, in_place=InPlace.BREAKS)
_SWIGLU = Method(
    "swiglu",
    lambda x, gate, negated_scale: x * _gated(gate, negated_scale),
    half_scratch=12,
    granule=None,
    in_place=InPlace.BREAKS_FLOAT32,
)


def swish(
    dst: LocalTensor, src: LocalTensor, count: Any, scalar: Any, is_reuse_source: bool = False
) -> None:
    """x * sigmoid(scalar * x)."""
    require_local("adv.swish", src)
    run(_SWISH, dst, (src, -number("swish", scalar)), count, None)


def swiglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    scalar: Any,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """src0 * src1 * sigmoid(scalar * src1)."""
    require_local("adv.swiglu", src0, src1)
    run(_SWIGLU, dst, (src0, src1, -number("swiglu", scalar)), count, temp_buffer)


def _geglu(x: Value, gate: Value) -> Value:
    # The factor of float16 is widened last, into the scratch that the gate has left.
    wide = gate.to(float32)
    exponent = (wide * wide + 1 / _GELU_CUBIC) * wide * (-_GELU_CUBIC * math.sqrt(8 / math.pi))
    gated = wide / (exponent.exp() + 1)
    return (x.to(float32) * gated).to(x.dtype)


_GEGLU = Method("geglu", _geglu, 0, 8, widens=False, granule=None, in_place=InPlace.BREAKS_FLOAT32)


def geglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Any = None,
    temp_buffer: Any = None,
    is_reuse_source: bool = False,
) -> None:
    """src0 * gelu(src1)."""
    require_local("adv.geglu", src0, src1)
    run(_GEGLU, dst, (src0, src1), count, temp_buffer)


def _quotient(x: Value, divisor: Value, by_reciprocal: bool) -> Value:
    return (
        x * divisor.then("reciprocal", divisor)
        if by_reciprocal and not x.in_registers
        else x / divisor
    )


def _gelu(x: Value, by_reciprocal: bool) -> Value:
    # Both exponents are kept below 0, so that neither overflows.
    gate = (x * x * x * _GELU_CUBIC + x) * math.sqrt(8 / math.pi)
    damping = gate.at_most(0).exp()
    return _quotient(x, (abs(gate) * -1).exp() + 1, by_reciprocal) * damping


def _faster_gelu(x: Value, by_reciprocal: bool) -> Value:
    return _quotient(x, (x * -_FASTER_GELU_SCALE).exp() + 1, by_reciprocal)


def _faster_gelu_v2(x: Value, by_reciprocal: bool) -> Value:
    distance = abs(x * _PARABOLA_SCALE).at_most(_PARABOLA_PEAK) - _PARABOLA_PEAK
    arc = distance * distance * _PARABOLA_CURVATURE + 0.5
    nudged = x + 1e-12
    return x * (arc * _quotient(nudged, abs(nudged), by_reciprocal) + 0.5)


class _Gelu:
    """`high_precision` computes float16 in float32; `high_performance` avoids a division in UB."""

    def __init__(self, formula: Callable[[Value, bool], Value], temporaries: int) -> None:
        self.__name__ = name = formula.__name__.removeprefix("_")
        self._methods = {
            widens: Method(
                name,
                formula,
                4 * temporaries,
                4 * (temporaries + 1) if widens else 2 * temporaries,
                widens=widens,
                in_place=InPlace.ALLOWED,
            )
            for widens in (False, True)
        }

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Any = None,
        temp_buffer: Any = None,
        high_precision: bool = False,
        high_performance: bool = False,
    ) -> None:
        require_local(f"adv.{self.__name__}", src)
        method = self._methods[bool(high_precision)]
        run(method, dst, (src,), count, temp_buffer, settings=(bool(high_performance),))


gelu = _Gelu(_gelu, 2)
faster_gelu = _Gelu(_faster_gelu, 1)
faster_gelu_v2 = _Gelu(_faster_gelu_v2, 3)
