"""What a Matmul object is declared with: the types of its operands, and its template."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import IntEnum, IntFlag
from typing import Any

from ....errors import Error, unknown
from ....isa.dtypes import DataType
from ...enums import TPosition


class CubeFormat(IntEnum):
    ND = 0
    NZ = 1
    ZN = 2
    ZZ = 3
    NN = 4
    ND_ALIGN = 5
    SCALAR = 6
    VECTOR = 7
    COLUMN_MAJOR = 8


class LayoutMode(IntEnum):
    NONE = 0
    NORMAL = 1
    BSNGD = 2
    SBNGD = 3
    BNGS1S2 = 4


class IterateOrder(IntEnum):
    ORDER_M = 0
    ORDER_N = 1
    UNDEF = 2


class ScheduleType(IntEnum):
    INNER_PRODUCT = 0
    OUTER_PRODUCT = 1
    N_BUFFER_33 = 2
    """Only for the host. A kernel asks for it by its policy."""


class MatmulPolicy(IntEnum):
    MatmulPolicy = 0
    TrianUpperMatmulPolicy = 1
    TrianLowerMatmulPolicy = 2
    NBuffer33MatmulPolicy = 3
    SplitMMatmulPolicy = 4


class IterateMode(IntFlag):
    """The calls that an object is built to compute with."""

    ITERATE_MODE_NORMAL = 1
    ITERATE_MODE_ALL = 2
    ITERATE_MODE_BATCH = 4
    ITERATE_MODE_N_BATCH = 8
    ITERATE_MODE_DEFAULT = 255


@dataclass(frozen=True)
class MatmulType:
    """Where an operand lies, and how. `is_trans` allows `set_tensor_a` or `_b` to transpose it."""

    position: TPosition
    format: CubeFormat
    dtype: DataType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE
    ib_share: bool = False
    """Whether both vector cores of a block give the same matrix."""
    is_sparse: bool = False
    """Whether B has only two of every four elements along K. See `set_sparse_index`."""

    @property
    def is_in_l1(self) -> bool:
        return self.position in (TPosition.TSCM, TPosition.A1, TPosition.B1)


def unsupported(what: str) -> Error:
    return Error(
        f"the model's Matmul object lacks {what}. docs/calls/matmul-object.md lists what it has."
    )


_WITHOUT_EFFECT = frozenset(
    [
        *("do_norm", "is_msg_reuse", "enable_reuse", "enable_end", "enable_init"),
        *("basic_m", "basic_n", "basic_k", "single_core_m", "single_core_n", "single_core_k"),
        *("step_m", "step_n", "base_mn", "single_core_mn"),
        *("enable_set_define_data", "enable_ub_reuse", "is_a2b2_shared"),
        *("batch_mode", "bmm_mode", "batch_out_mode", "shared_co1_buffer_size"),
    ]
)
"""Options that only trim the library's scalar code, or that matter only to what is refused."""
_REFUSED = frozenset(
    [
        *("do_basic_block", "do_special_basic_block", "do_special_mdl"),
        *("en_vec_nd2nz", "is_vec_nd2_nz", "is_double_cache"),
        *("is_per_tensor", "has_anti_quant_offset", "enable_l1_cache_ub"),
        *("intra_block_part_sum", "enable_double_cache", "enable_static_pad_zeros"),
        *("is_co1_shared", "enable_l1_bank_conflict_optimise"),
    ]
)
"""Options that are off by default, and must stay so."""


@dataclass(frozen=True, init=False)
class MatmulConfig:
    """The template and its options, by keyword. Without any it is the Norm template."""

    do_multi_data_load: bool = False
    en_unit_flag: bool = True
    iterate_order: IterateOrder = IterateOrder.UNDEF
    is_enable_channel_split: bool = False
    enable_relu: bool = False
    enable_kdim_reorder_load: bool = False
    is_bias_batch: bool = True
    is_n_batch: bool = False
    do_ib_share_norm: bool = False
    enable_mix_dual_master: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    is_partial_output: bool = False
    do_mte2_preload: int = 0
    """With MDL, 1 loads the next group of A ahead of its turn, and 2 that of B."""
    intrinsics_check: bool = False
    """Whether rows that lie too far apart for one copy are loaded one by one."""
    # Each of these, if off, leaves the code of some calls out of the library.
    enable_get_tensor_c: bool = True
    enable_quant_vector: bool = True
    enable_set_bias: bool = True
    enable_set_org_shape: bool = True
    enable_set_tail: bool = True
    iterate_mode: IterateMode = IterateMode.ITERATE_MODE_DEFAULT

    def __init__(self, **options: Any) -> None:
        modelled = {each.name for each in fields(self)}
        for name, value in options.items():
            if name in modelled:
                object.__setattr__(self, name, value)
            elif name in _REFUSED:
                if value:
                    raise unsupported(f"the option {name}")
            elif name not in _WITHOUT_EFFECT:
                raise unknown("option of MatmulConfig", name, modelled | _WITHOUT_EFFECT | _REFUSED)

    @property
    def preloaded(self) -> str:
        """The operand that is loaded ahead, if any. The Norm template has no code for that."""
        return {1: "a", 2: "b"}.get(self.do_mte2_preload * self.do_multi_data_load, "")

    @property
    def reorders_k(self) -> bool:
        return self.do_multi_data_load and self.enable_kdim_reorder_load


def get_normal_config(
    intrinsics_limit: bool = False, batch_loop: bool = False, **options: Any
) -> MatmulConfig:
    """Return the Norm template, which loads one base block at a time."""
    return MatmulConfig(
        **{"intrinsics_check": intrinsics_limit, "is_n_batch": batch_loop, **options}
    )


def get_mdl_config(intrinsics_limit: bool = False, **options: Any) -> MatmulConfig:
    """Return the MDL template, which loads several steps of K with one instruction."""
    defaults = {"do_multi_data_load": True, "en_unit_flag": False}
    return get_normal_config(intrinsics_limit, **defaults | options)


def get_ib_share_norm_config(intrinsics_limit: bool = False, **options: Any) -> MatmulConfig:
    """Return the IBShare template: Norm, but L1 keeps the operand that is declared `ib_share`."""
    return get_normal_config(intrinsics_limit, do_ib_share_norm=True, **options)
