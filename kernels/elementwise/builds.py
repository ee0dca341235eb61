"""How the vendor builds each element-wise operator for the 950. Its 910B kernels are unpublished.

An operator there is a graph of steps, each a vector function from one UB buffer to another, and
its tile follows from those buffers. The compiler then fuses the steps only under the option
``--cce-simd-vf-fusion=true``. That is off unless ``scripts/kernel/binary_config/
ascendc_config.json``, or the operator's CMakeLists.txt, turns it on.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass

from perfmodel import asc


class Steps(enum.Enum):
    """How a formula is cut into vector functions."""

    ONE = enum.auto()
    """One vector function, which also converts."""
    CASTS_APART = enum.auto()
    """One vector function, and a step for each cast before and after it."""
    EACH = enum.auto()
    """A step for each instruction."""
    THREADS = enum.auto()
    """A SIMT function of one float32 input, and a step for each cast before and after it."""


@dataclass(frozen=True)
class Build:
    """How an operator is put together for the 950, which `formula` takes as `build`."""

    source: str
    """The operator's folder. Its kernel is in op_kernel/arch35, its tiling in op_host/arch35."""
    steps: Steps
    is_fused: bool = False
    widens: tuple[asc.DataType, ...] = (asc.float16, asc.bfloat16)
    """The types that it computes in float32. A refined sequence has its own casts instead."""
    reserved_ub: int = 0
    note: str = ""


def _math(name: str) -> str:
    return f"hicann/ops-math:math/{name}"


def _activation(name: str) -> str:
    return f"hicann/ops-nn:activation/{name}"


_ONE, _CASTS_APART, _EACH, _THREADS = Steps
_BFLOAT16 = (asc.bfloat16,)

ABS = Build(_math("abs"), _EACH, is_fused=True, widens=_BFLOAT16)
ADD = Build(_math("add"), _EACH, is_fused=True)
ADDCDIV = Build(_math("addcdiv"), _CASTS_APART)
DIV = Build(_math("real_div"), _CASTS_APART)
ELU = Build(_activation("elu"), _ONE)
EXP = Build(_math("exp"), _ONE)
EXPM1 = Build(_math("expm1"), _THREADS, reserved_ub=(120 + 32) << 10)
FAST_GELU = Build(_activation("fast_gelu"), _CASTS_APART, is_fused=True)
FLOOR_DIV = Build(_math("floor_div"), _CASTS_APART)
GELU = Build(_activation("gelu"), _CASTS_APART)
HARD_SIGMOID = Build(_activation("hard_sigmoid"), _EACH, reserved_ub=8 << 10)
LEAKY_RELU = Build(_activation("leaky_relu"), _CASTS_APART, is_fused=True)
LERP = Build(_math("lerp"), _ONE)
LOG = Build(_math("log"), _ONE)
LOG1P = Build(_math("log1p"), _ONE)
MISH = Build(_activation("mish"), _CASTS_APART)
MUL = Build(_math("mul"), _EACH, is_fused=True)
NEG = Build(_math("neg"), _EACH, is_fused=True, widens=_BFLOAT16)
RECIPROCAL = Build(_math("reciprocal"), _CASTS_APART)
RELU = Build(_activation("relu"), _EACH, is_fused=True, widens=_BFLOAT16)
RSQRT = Build(_math("rsqrt"), _CASTS_APART, is_fused=True)
SCALED_EXP = Build(_math("exp"), _EACH, is_fused=True)
SIGMOID = Build(_activation("sigmoid"), _ONE)
SIGN = Build(_math("sign"), _CASTS_APART, is_fused=True, widens=_BFLOAT16)
SQRT = Build(_math("sqrt"), _CASTS_APART, is_fused=True)
SUB = Build(_math("sub"), _EACH, is_fused=True)
SWISH = Build(_activation("swish"), _ONE)
TANH = Build(_math("tanh"), _CASTS_APART, is_fused=True)
TRUNC = Build(_math("trunc"), _ONE)
