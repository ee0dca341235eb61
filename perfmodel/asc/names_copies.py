"""Further public names of asc: copies and reductions."""

from .copy_modes import DataCopyMVType, reset_loop_mode_para, set_loop_mode_para
from .copy_padding import set_pad_value
from .cube.copies import data_copy_l1_to_ub
from .fills import fill, init_global_memory, init_output
from .params import SliceInfo
from .reduce_results import get_acc_val, get_reduce_max_min_count

__all__ = [
    "DataCopyMVType",
    "SliceInfo",
    "data_copy_l1_to_ub",
    "fill",
    "get_acc_val",
    "get_reduce_max_min_count",
    "init_global_memory",
    "init_output",
    "reset_loop_mode_para",
    "set_loop_mode_para",
    "set_pad_value",
]
