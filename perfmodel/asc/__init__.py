"""The kernel language: Ascend C for the vector core, under the names of its Python form, pyasc."""

import difflib
from typing import TYPE_CHECKING, NoReturn

from ..errors import Error
from ..isa.casts import RoundMode
from ..isa.dtypes import (
    DataType,
    bfloat16,
    bool_,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ..isa.operations import Operation
from ..isa.reductions import ReduceOrder
from . import (
    aicpu,
    names_copies,
    names_lanewise,
    names_library,
    names_movement,
    names_order,
    names_registers,
    reg,
    simt,
)
from .choice import compare, compare_scalar, select
from .control import (
    ConstExpr,
    ascend_is_aic,
    ascend_is_aiv,
    ceildiv,
    get_block_idx,
    get_block_num,
    get_data_block_size_in_bytes,
    get_sub_block_idx,
    get_sub_block_num,
    get_task_ratio,
    printf,
    range,
    scalar_cast,
    static_assert,
    static_range,
    trap,
)
from .copies import (
    data_copy,
    data_copy_pad,
    set_atomic_add,
    set_atomic_max,
    set_atomic_min,
    set_atomic_none,
    set_atomic_type,
)
from .enums import (
    CMPMODE,
    CacheLine,
    CacheMode,
    CacheRwMode,
    DcciDst,
    HardEvent,
    MaskMode,
    PipeID,
    SelMode,
    TPosition,
)
from .fusion import RegTensor, vf_call
from .kernel import jit
from .lanes import reset_mask, set_mask_count, set_mask_norm, set_vector_mask
from .movement import brcb, create_vec_index, gather
from .names_copies import *
from .names_lanewise import *
from .names_library import *
from .names_movement import *
from .names_order import *
from .names_registers import *
from .params import (
    BinaryRepeatParams,
    BrcbRepeatParams,
    CopyRepeatParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    LoopModeParams,
    NdDmaParams,
    UnaryRepeatParams,
)
from .queues import TBuf, TPipe, TQue, TQueBind, get_tpipe_ptr
from .reduce import (
    block_reduce_max,
    block_reduce_min,
    block_reduce_sum,
    pair_reduce_sum,
    reduce_max,
    reduce_min,
    reduce_sum,
    repeat_reduce_sum,
    whole_reduce_max,
    whole_reduce_min,
    whole_reduce_sum,
)
from .structs import Field, Struct, StructField
from .sync import (
    Mutex,
    cross_core_set_flag,
    cross_core_wait_flag,
    data_cache_clean_and_invalid,
    pipe_barrier,
    set_flag,
    sync_all,
    wait_flag,
)
from .tensors import GlobalAddress, GlobalTensor, LocalTensor
from .vector import absolute as abs
from .vector import (
    add,
    add_relu,
    adds,
    apply,
    axpy,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    cast,
    copy,
    div,
    duplicate,
    exp,
    fused_mul_add,
    fused_mul_add_relu,
    leaky_relu,
    ln,
    maxs,
    mins,
    mul,
    mul_add_dst,
    muls,
    reciprocal,
    relu,
    rsqrt,
    shift_left,
    shift_right,
    sqrt,
    sub,
    sub_relu,
)
from .vector import maximum as max
from .vector import minimum as min

half, float_, double, int_ = float16, float32, float64, int32

__all__ = [
    "CMPMODE",
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CacheLine",
    "CacheMode",
    "CacheRwMode",
    "ConstExpr",
    "CopyRepeatParams",
    "DataCopyExtParams",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "DataType",
    "DcciDst",
    "Field",
    "GlobalAddress",
    "GlobalTensor",
    "HardEvent",
    "LocalTensor",
    "LoopModeParams",
    "MaskMode",
    "Mutex",
    "NdDmaParams",
    "Operation",
    "PipeID",
    "ReduceOrder",
    "RegTensor",
    "RoundMode",
    "SelMode",
    "Struct",
    "StructField",
    "TBuf",
    "TPipe",
    "TPosition",
    "TQue",
    "TQueBind",
    "UnaryRepeatParams",
    "abs",
    "add",
    "add_relu",
    "adds",
    "aicpu",
    "apply",
    "ascend_is_aic",
    "ascend_is_aiv",
    "axpy",
    "bfloat16",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "block_reduce_max",
    "block_reduce_min",
    "block_reduce_sum",
    "bool_",
    "brcb",
    "cast",
    "ceildiv",
    "compare",
    "compare_scalar",
    "copy",
    "create_vec_index",
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "data_cache_clean_and_invalid",
    "data_copy",
    "data_copy_pad",
    "div",
    "double",
    "duplicate",
    "exp",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "float_",
    "fused_mul_add",
    "fused_mul_add_relu",
    "gather",
    "get_block_idx",
    "get_block_num",
    "get_data_block_size_in_bytes",
    "get_sub_block_idx",
    "get_sub_block_num",
    "get_task_ratio",
    "get_tpipe_ptr",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "jit",
    "leaky_relu",
    "ln",
    "max",
    "maxs",
    "min",
    "mins",
    "mul",
    "mul_add_dst",
    "muls",
    "pair_reduce_sum",
    "pipe_barrier",
    "printf",
    "range",
    "reciprocal",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "reg",
    "relu",
    "repeat_reduce_sum",
    "reset_mask",
    "rsqrt",
    "scalar_cast",
    "select",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_flag",
    "set_mask_count",
    "set_mask_norm",
    "set_vector_mask",
    "shift_left",
    "shift_right",
    "simt",
    "sqrt",
    "static_assert",
    "static_range",
    "sub",
    "sub_relu",
    "sync_all",
    "trap",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "vf_call",
    "wait_flag",
    "whole_reduce_max",
    "whole_reduce_min",
    "whole_reduce_sum",
]
__all__ += names_copies.__all__
__all__ += names_lanewise.__all__
__all__ += names_library.__all__
__all__ += names_movement.__all__
__all__ += names_order.__all__
__all__ += names_registers.__all__


class _UnsupportedError(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` can ask what the model has."""


if not TYPE_CHECKING:  # a type checker should flag unknown names, not accept them all

    def __getattr__(name: str) -> NoReturn:
        nearest = difflib.get_close_matches(name, __all__, n=1, cutoff=0.8)
        hint = f"Did you mean asc.{nearest[0]}?" if nearest else "docs/language.md lists the rest."
        raise _UnsupportedError(
            f"asc.{name} is unsupported: the model has the vector core only. {hint}"
        )
