"""The vendor's library: calls that each stand for a sequence of instructions."""

from typing import TYPE_CHECKING, NoReturn

from ...errors import Error
from ..sorting import concat, extract
from .activations import faster_gelu, faster_gelu_v2, gelu, sigmoid, silu, swiglu, swish
from .axis_reductions import (
    ReducePattern,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from .broadcasting import broadcast
from .circular import acos, asin, atan, cos, sin, tan
from .exponential import acosh, asinh, atanh, cosh, erf, erfc, exp, log, log2, log10, sinh, tanh
from .matmul.object import Matmul
from .matmul.register import register_matmul
from .matmul.settings import MatmulConfig, MatmulType, get_mdl_config, get_normal_config
from .matmul.tiling import TCubeTiling
from .piecewise import axpy, ceil, clamp_max, clamp_min, floor, frac, round, sign, trunc, xor
from .powers import power
from .progression import arange, arith_progression
from .quantisation import DequantParams, QuantConfig, dequant, quant
from .rms_norm import RmsNormTiling, rmsnorm
from .row_sums import MeanParams, SumParams, mean, sum
from .softmax_rows import SoftmaxShapeInfo, SoftmaxTiling, softmax

__all__ = [
    "DequantParams",
    "Matmul",
    "MatmulConfig",
    "MatmulType",
    "MeanParams",
    "QuantConfig",
    "ReducePattern",
    "RmsNormTiling",
    "SoftmaxShapeInfo",
    "SoftmaxTiling",
    "SumParams",
    "TCubeTiling",
    "acos",
    "acosh",
    "arange",
    "arith_progression",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "axpy",
    "broadcast",
    "ceil",
    "clamp_max",
    "clamp_min",
    "concat",
    "cos",
    "cosh",
    "dequant",
    "erf",
    "erfc",
    "exp",
    "extract",
    "faster_gelu",
    "faster_gelu_v2",
    "floor",
    "frac",
    "gelu",
    "get_mdl_config",
    "get_normal_config",
    "log",
    "log2",
    "log10",
    "mean",
    "power",
    "quant",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "register_matmul",
    "rmsnorm",
    "round",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "sum",
    "swiglu",
    "swish",
    "tan",
    "tanh",
    "trunc",
    "xor",
]


class _MissingError(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` can ask what the model has."""


if not TYPE_CHECKING:  # a type checker should flag unknown names, not accept them all

    def __getattr__(name: str) -> NoReturn:
        raise _MissingError(
            f"the model has no asc.adv.{name}. docs/calls/library.md lists the library calls that "
            "it has, and those that it lacks."
        )
