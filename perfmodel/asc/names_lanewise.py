"""Further public names of asc: lane-wise calls, quantising casts and the comparison register."""

from ..isa.dtypes import int4b_t
from .choice import compare_scalar as compares
from .interleaving import de_interleave, interleave
from .mask_register import get_cmp_mask, set_cmp_mask
from .quantise import (
    VdeqInfo,
    add_deq_relu,
    add_relu_cast,
    cast_deq,
    mul_cast,
    set_deq_scale,
    sub_relu_cast,
)
from .quantise import cast_deq as cast_dequant
from .vector import ands, divs, neg, ors, subs, truncate
from .vector import fused_mul_add_relu as mul_add_relu

__all__ = [
    "VdeqInfo",
    "add_deq_relu",
    "add_relu_cast",
    "ands",
    "cast_deq",
    "cast_dequant",
    "compares",
    "de_interleave",
    "divs",
    "get_cmp_mask",
    "int4b_t",
    "interleave",
    "mul_add_relu",
    "mul_cast",
    "neg",
    "ors",
    "set_cmp_mask",
    "set_deq_scale",
    "sub_relu_cast",
    "subs",
    "truncate",
]
