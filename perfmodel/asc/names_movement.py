"""Further public names of asc: movement, and what goes with the Matmul object."""

from .adv.matmul.settings import CubeFormat, IterateOrder, LayoutMode
from .bits import (
    count_bits_cnt_same_as_sign_bit,
    scalar_count_leading_zero,
    scalar_get_count_of_value,
    scalar_get_sff_value,
)
from .control import dump_acc_chk_point, dump_tensor, number
from .gathers import GatherRepeatParams, gatherb, scatter
from .interpolation import bilinear_interpolation
from .lists import ListTensorDesc, TensorDesc, TensorList
from .packing import GatherMaskMode, GatherMaskParams, gather_mask, get_gather_mask_remain_count
from .properties import DEFAULT_C0_SIZE, ONE_BLK_SIZE, TOTAL_L0C_SIZE, TOTAL_L1_SIZE, property
from .shapes import DataFormat, ShapeInfo, array, get_shape_size
from .sorting import (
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
from .trans_data import TransDataTo5HDParams, trans_data_to_5hd
from .transposes import TransposeParamsExt, TransposeType, transpose

__all__ = [
    "DEFAULT_C0_SIZE",
    "ONE_BLK_SIZE",
    "TOTAL_L0C_SIZE",
    "TOTAL_L1_SIZE",
    "CubeFormat",
    "DataFormat",
    "GatherMaskMode",
    "GatherMaskParams",
    "GatherRepeatParams",
    "IterateOrder",
    "LayoutMode",
    "ListTensorDesc",
    "MrgSort4Info",
    "MrgSortSrcList",
    "ShapeInfo",
    "TensorDesc",
    "TensorList",
    "TransDataTo5HDParams",
    "TransposeParamsExt",
    "TransposeType",
    "array",
    "bilinear_interpolation",
    "concat",
    "count_bits_cnt_same_as_sign_bit",
    "dump_acc_chk_point",
    "dump_tensor",
    "extract",
    "gather_mask",
    "gatherb",
    "get_gather_mask_remain_count",
    "get_mrg_sort_result",
    "get_shape_size",
    "get_sort_len",
    "get_sort_offset",
    "mrg_sort",
    "number",
    "property",
    "scalar_count_leading_zero",
    "scalar_get_count_of_value",
    "scalar_get_sff_value",
    "scatter",
    "sort",
    "sort32",
    "trans_data_to_5hd",
    "transpose",
]
