"""The operators of language models, beside matmul and attention."""

from . import (
    adamw,
    add_rms_norm,
    concat,
    indexing,
    layer_norm,
    lp_norm,
    moe_gating,
    pad,
    quantize,
    rms_norm_grad,
    rotary,
    softmax,
    sorting,
    swiglu,
)

__all__ = [
    "adamw",
    "add_rms_norm",
    "concat",
    "indexing",
    "layer_norm",
    "lp_norm",
    "moe_gating",
    "pad",
    "quantize",
    "rms_norm_grad",
    "rotary",
    "softmax",
    "sorting",
    "swiglu",
]
