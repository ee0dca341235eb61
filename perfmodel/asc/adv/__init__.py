"""The vendor's library: calls that each stand for a sequence of instructions."""

from typing import TYPE_CHECKING, NoReturn

from ..missing import UnsupportedError
from ..moves.sorting import concat, extract
from .activations import faster_gelu, faster_gelu_v2, geglu, gelu, sigmoid, silu, swiglu, swish
from .axis_reductions import (
    ReducePattern,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from .broadcasting import broadcast
from .choosing import (
    bitwise_and,
    bitwise_or,
    clamp,
    fma,
    is_finite,
    logical_and,
    logical_or,
    rint,
    where,
)
from .circular import acos, asin, atan, cos, sin, tan
from .exponential import acosh, asinh, atanh, cosh, erf, erfc, exp, log, log2, log10, sinh, tanh
from .masking import MaskedShape, drop_out, pad, select, unpad
from .matmul.object import Matmul
from .matmul.register import register_matmul
from .matmul.settings import (
    MatmulConfig,
    MatmulType,
    get_ib_share_norm_config,
    get_mdl_config,
    get_normal_config,
)
from .matmul.tiling import TCubeTiling
from .piecewise import axpy, ceil, clamp_max, clamp_min, floor, fmod, frac, round, sign, trunc, xor
from .powers import power
from .progression import arange, arith_progression
from .quantisation import DequantParams, QuantConfig, antiquant, dequant, quant
from .rms_norm import RmsNormTiling, rmsnorm
from .row_sums import MeanParams, SumParams, mean, sum
from .running_sums import cumsum
from .softmax_rows import SoftmaxShapeInfo, SoftmaxTiling, softmax
from .softmax_variants import adjust_softmax_res, log_softmax, softmax_flash_v2, softmax_grad

__all__ = [
    "DequantParams",
    "MaskedShape",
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
    "adjust_softmax_res",
    "antiquant",
    "arange",
    "arith_progression",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "axpy",
    "bitwise_and",
    "bitwise_or",
    "broadcast",
    "ceil",
    "clamp",
    "clamp_max",
    "clamp_min",
    "concat",
    "cos",
    "cosh",
    "cumsum",
    "dequant",
    "drop_out",
    "erf",
    "erfc",
    "exp",
    "extract",
    "faster_gelu",
    "faster_gelu_v2",
    "floor",
    "fma",
    "fmod",
    "frac",
    "geglu",
    "gelu",
    "get_ib_share_norm_config",
    "get_mdl_config",
    "get_normal_config",
    "is_finite",
    "log",
    "log2",
    "log10",
    "log_softmax",
    "logical_and",
    "logical_or",
    "mean",
    "pad",
    "power",
    "quant",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "register_matmul",
    "rint",
    "rmsnorm",
    "round",
    "select",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "softmax_flash_v2",
    "softmax_grad",
    "sum",
    "swiglu",
    "swish",
    "tan",
    "tanh",
    "trunc",
    "unpad",
    "where",
    "xor",
]


if not TYPE_CHECKING:  # a type checker should flag unknown names, not accept them all

    def __getattr__(name: str) -> NoReturn:
        raise UnsupportedError(
            f"the model has no asc.adv.{name}. docs/calls/library.md lists the library calls that "
            "it has, and those that it lacks."
        )
