"""The kernel language: Ascend C under the names of its Python form, pyasc."""

from typing import TYPE_CHECKING, NoReturn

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
    int4b_t,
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
    adv,
    aicpu,
    reg,
    simt,
)
from .adv.matmul.settings import (
    CubeFormat,
    IterateMode,
    IterateOrder,
    LayoutMode,
    MatmulPolicy,
    ScheduleType,
)
from .bits import (
    count_bits_cnt_same_as_sign_bit,
    scalar_count_leading_zero,
    scalar_get_count_of_value,
    scalar_get_sff_value,
)
from .control import (
    ConstExpr,
    ascend_is_aic,
    ascend_is_aiv,
    ceildiv,
    dump_acc_chk_point,
    dump_tensor,
    get_block_idx,
    get_block_num,
    get_data_block_size_in_bytes,
    get_sub_block_idx,
    get_sub_block_num,
    get_task_ratio,
    number,
    printf,
    range,
    scalar_cast,
    static_assert,
    static_range,
    trap,
)
from .copies import data_copy, data_copy_pad
from .copying.modes import (
    DataCopyMVType,
    reset_loop_mode_para,
    set_atomic_add,
    set_atomic_max,
    set_atomic_min,
    set_atomic_none,
    set_atomic_type,
    set_loop_mode_para,
)
from .copying.padding import set_pad_value
from .cube.copies import (
    data_copy_l1_to_ub,
    set_fix_pipe_config,
    set_fix_pipe_pre_quant_flag,
    set_fixpipe_nz2nd_flag,
)
from .cube.fixpipe import fixpipe
from .cube.loads import (
    init_const_value,
    load_data,
    load_data_with_stride,
    load_data_with_transpose,
    set_load_data_repeat_with_stride,
)
from .cube.mmad import (
    mmad,
    mmad_with_sparse,
    set_hf32_mode,
    set_hf32_trans_mode,
    set_mm_layout_transform,
)
from .cube.params import (
    CFG_COLUMN_MAJOR,
    CFG_NZ,
    CFG_ROW_MAJOR,
    CO2Layout,
    DataCopyCO12DstParams,
    Dn2NzParams,
    FixpipeConfig,
    FixpipeParamsArch3510,
    FixpipeParamsV220,
    InitConstValueParams,
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData2dTransposeParamsV2,
    LoadData3DParamsV2,
    LoadDataRepeatParamWithStride,
    MmadParams,
    Nd2NzParams,
    Nz2DnParams,
    Nz2NdParams,
    QuantModes,
)
from .cube.sparse import load_data_with_sparse
from .each import call_each
from .enums import (
    CMPMODE,
    CacheLine,
    CacheMode,
    CacheRwMode,
    DcciDst,
    HardEvent,
    Hardware,
    MaskMode,
    MemDsbT,
    PipeID,
    SelMode,
    TPosition,
)
from .fills import fill, init_global_memory, init_output
from .handover import (
    ib_set,
    ib_wait,
    init_determine_compute_workspace,
    notify_next_block,
    wait_pre_block,
)
from .kernel import jit
from .kernel_types import KernelType
from .lanewise.arithmetic import absolute as abs
from .lanewise.arithmetic import (
    add,
    add_relu,
    adds,
    ands,
    apply,
    axpy,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    cast,
    copy,
    div,
    divs,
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
    neg,
    ors,
    reciprocal,
    relu,
    rsqrt,
    shift_left,
    shift_right,
    sqrt,
    sub,
    sub_relu,
    subs,
    truncate,
)
from .lanewise.arithmetic import fused_mul_add_relu as mul_add_relu
from .lanewise.arithmetic import maximum as max
from .lanewise.arithmetic import minimum as min
from .lanewise.choice import compare, compare_scalar, select
from .lanewise.choice import compare_scalar as compares
from .lanewise.lanes import reset_mask, set_mask_count, set_mask_norm, set_vector_mask
from .lanewise.mask_register import get_cmp_mask, set_cmp_mask
from .lanewise.quantise import (
    VdeqInfo,
    add_deq_relu,
    add_relu_cast,
    cast_deq,
    mul_cast,
    set_deq_scale,
    sub_relu_cast,
)
from .lanewise.quantise import cast_deq as cast_dequant
from .lists import ListTensorDesc, TensorDesc, TensorList
from .missing import refusal as _refusal
from .moves.gathers import GatherRepeatParams, gather, gatherb, scatter
from .moves.interleaving import de_interleave, interleave
from .moves.interpolation import bilinear_interpolation
from .moves.packing import (
    GatherMaskMode,
    GatherMaskParams,
    gather_mask,
    get_gather_mask_remain_count,
)
from .moves.sorting import (
    MrgSort4Info,
    MrgSortSrcList,
    concat,
    extract,
    get_mrg_sort_result,
    get_sort_len,
    get_sort_offset,
    mrg_sort,
    sort,
    sort32,
)
from .moves.spreading import brcb, create_vec_index
from .moves.trans_data import TransDataTo5HDParams, trans_data_to_5hd
from .moves.transposes import TransposeParamsExt, TransposeType, transpose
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
    SliceInfo,
    UnaryRepeatParams,
)
from .properties import DEFAULT_C0_SIZE, ONE_BLK_SIZE, TOTAL_L0C_SIZE, TOTAL_L1_SIZE, property
from .queues import (
    LocalMemAllocator,
    LocalTensorAuto,
    TBuf,
    TBufPool,
    TPipe,
    TQue,
    TQueBind,
    get_tpipe_ptr,
)
from .reductions.calls import (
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
from .reductions.results import get_acc_val, get_reduce_max_min_count
from .registers.fusion import vf_call
from .registers.nests import RegTensor
from .scratch import pop_stack_buffer
from .shapes import DataFormat, ShapeInfo, array, get_shape_size
from .structs import Field, Struct, StructField
from .sync import (
    Mutex,
    alloc_mutex_id,
    cross_core_set_flag,
    cross_core_wait_flag,
    data_cache_clean_and_invalid,
    data_sync_barrier,
    init_soc_state,
    pipe_barrier,
    release_mutex_id,
    set_flag,
    sync_all,
    wait_flag,
)
from .tensors import GlobalAddress, GlobalTensor, LocalTensor

half, float_, double, int_ = float16, float32, float64, int32

__all__ = [
    "CFG_COLUMN_MAJOR", "CFG_NZ", "CFG_ROW_MAJOR", "CMPMODE", "DEFAULT_C0_SIZE", "ONE_BLK_SIZE",
    "TOTAL_L0C_SIZE", "TOTAL_L1_SIZE", "BinaryRepeatParams", "BrcbRepeatParams", "CO2Layout",
    "CacheLine", "CacheMode", "CacheRwMode", "ConstExpr", "CopyRepeatParams", "CubeFormat",
    "DataCopyCO12DstParams", "DataCopyExtParams", "DataCopyMVType", "DataCopyPadExtParams",
    "DataCopyPadParams", "DataCopyParams", "DataFormat", "DataType", "DcciDst", "Dn2NzParams",
    "Field", "FixpipeConfig", "FixpipeParamsArch3510", "FixpipeParamsV220", "GatherMaskMode",
    "GatherMaskParams", "GatherRepeatParams", "GlobalAddress", "GlobalTensor", "HardEvent",
    "Hardware", "InitConstValueParams", "IterateMode", "IterateOrder", "KernelType", "LayoutMode",
    "ListTensorDesc", "LoadData2DParams", "LoadData2DParamsV2", "LoadData2dTransposeParams",
    "LoadData2dTransposeParamsV2", "LoadData3DParamsV2", "LoadDataRepeatParamWithStride",
    "LocalMemAllocator", "LocalTensor", "LocalTensorAuto", "LoopModeParams", "MaskMode",
    "MatmulPolicy", "MemDsbT", "MmadParams", "MrgSort4Info", "MrgSortSrcList", "Mutex",
    "Nd2NzParams", "NdDmaParams", "Nz2DnParams", "Nz2NdParams", "Operation", "PipeID", "QuantModes",
    "ReduceOrder", "RegTensor", "RoundMode", "ScheduleType", "SelMode", "ShapeInfo", "SliceInfo",
    "Struct", "StructField", "TBuf", "TBufPool", "TPipe", "TPosition", "TQue", "TQueBind",
    "TensorDesc", "TensorList", "TransDataTo5HDParams", "TransposeParamsExt", "TransposeType",
    "UnaryRepeatParams", "VdeqInfo", "abs", "add", "add_deq_relu", "add_relu", "add_relu_cast",
    "adds", "adv", "aicpu", "alloc_mutex_id", "ands", "apply", "array", "ascend_is_aic",
    "ascend_is_aiv", "axpy", "bfloat16", "bilinear_interpolation", "bitwise_and", "bitwise_not",
    "bitwise_or", "block_reduce_max", "block_reduce_min", "block_reduce_sum", "bool_", "brcb",
    "call_each", "cast", "cast_deq", "cast_dequant", "ceildiv", "compare", "compare_scalar",
    "compares", "concat", "copy", "count_bits_cnt_same_as_sign_bit", "create_vec_index",
    "cross_core_set_flag", "cross_core_wait_flag", "data_cache_clean_and_invalid", "data_copy",
    "data_copy_l1_to_ub", "data_copy_pad", "data_sync_barrier", "de_interleave", "div", "divs",
    "double", "dump_acc_chk_point", "dump_tensor", "duplicate", "exp", "extract", "fill", "fixpipe",
    "float8_e4m3fn", "float8_e5m2", "float16", "float32", "float64", "float_", "fused_mul_add",
    "fused_mul_add_relu", "gather", "gather_mask", "gatherb", "get_acc_val", "get_block_idx",
    "get_block_num", "get_cmp_mask", "get_data_block_size_in_bytes", "get_gather_mask_remain_count",
    "get_mrg_sort_result", "get_reduce_max_min_count", "get_shape_size", "get_sort_len",
    "get_sort_offset", "get_sub_block_idx", "get_sub_block_num", "get_task_ratio", "get_tpipe_ptr",
    "half", "ib_set", "ib_wait", "init_const_value", "init_determine_compute_workspace",
    "init_global_memory", "init_output", "init_soc_state", "int4b_t", "int8", "int16", "int32",
    "int64", "int_", "interleave", "jit", "leaky_relu", "ln", "load_data", "load_data_with_sparse",
    "load_data_with_stride", "load_data_with_transpose", "max", "maxs", "min", "mins", "mmad",
    "mmad_with_sparse", "mrg_sort", "mul", "mul_add_dst", "mul_add_relu", "mul_cast", "muls", "neg",
    "notify_next_block", "number", "ors", "pair_reduce_sum", "pipe_barrier", "pop_stack_buffer",
    "printf", "property", "range", "reciprocal", "reduce_max", "reduce_min", "reduce_sum", "reg",
    "release_mutex_id", "relu", "repeat_reduce_sum", "reset_loop_mode_para", "reset_mask", "rsqrt",
    "scalar_cast", "scalar_count_leading_zero", "scalar_get_count_of_value", "scalar_get_sff_value",
    "scatter", "select", "set_atomic_add", "set_atomic_max", "set_atomic_min", "set_atomic_none",
    "set_atomic_type", "set_cmp_mask", "set_deq_scale", "set_fix_pipe_config",
    "set_fix_pipe_pre_quant_flag", "set_fixpipe_nz2nd_flag", "set_flag", "set_hf32_mode",
    "set_hf32_trans_mode", "set_load_data_repeat_with_stride", "set_loop_mode_para",
    "set_mask_count", "set_mask_norm", "set_mm_layout_transform", "set_pad_value",
    "set_vector_mask", "shift_left", "shift_right", "simt", "sort", "sort32", "sqrt",
    "static_assert", "static_range", "sub", "sub_relu", "sub_relu_cast", "subs", "sync_all",
    "trans_data_to_5hd", "transpose", "trap", "truncate", "uint8", "uint16", "uint32", "uint64",
    "vf_call", "wait_flag", "wait_pre_block", "whole_reduce_max", "whole_reduce_min",
    "whole_reduce_sum",
]  # fmt: skip


if not TYPE_CHECKING:  # a type checker should flag unknown names, not accept them all

    def __getattr__(name: str) -> NoReturn:
        raise _refusal(name, __all__)
