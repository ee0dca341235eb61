"""The parameter records and enumerations of the cube core's calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum


class QuantModes(IntEnum):
    """What `fixpipe` makes of its sums. With a leading V, each column has its own scale."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2
    DEQF16 = 3
    VDEQF16 = 4
    QF322B8_PRE = 5
    VQF322B8_PRE = 6
    REQ8 = 7
    VREQ8 = 8
    QF322FP8_PRE = 9
    VQF322FP8_PRE = 10
    QS322BF16_PRE = 11
    VQS322BF16_PRE = 12
    QF322F16_PRE = 13
    VQF322F16_PRE = 14
    QF322BF16_PRE = 15
    VQF322BF16_PRE = 16
    QF322F32_PRE = 17
    VQF322F32_PRE = 18


class CO2Layout(IntEnum):
    NZ = 0
    ROW_MAJOR = 1
    COLUMN_MAJOR = 2


@dataclass(slots=True)
class Nd2NzParams:
    """`nd_num` matrices of `n_value` rows and `d_value` columns.

    `dst_nz_c0_stride` and `dst_nz_n_stride` count 32 bytes; the other strides count elements.
    """

    nd_num: int = 0
    n_value: int = 0
    d_value: int = 0
    src_nd_matrix_stride: int = 0
    src_d_value: int = 0
    dst_nz_c0_stride: int = 0
    dst_nz_n_stride: int = 0
    dst_nz_matrix_stride: int = 0


@dataclass(slots=True)
class Dn2NzParams:
    """The same as `Nd2NzParams` for matrices that GM holds column by column, on the 950."""

    dn_num: int = 0
    n_value: int = 0
    d_value: int = 0
    src_dn_matrix_stride: int = 0
    src_d_value: int = 0
    dst_nz_c0_stride: int = 0
    dst_nz_n_stride: int = 0
    dst_nz_matrix_stride: int = 0


@dataclass(slots=True)
class LoadData2DParams:
    """Fractal ``start_index + i * src_stride`` goes to fractal ``i * (1 + dst_gap)``."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    sid: int = 0
    dst_gap: int = 0
    if_transpose: bool = False
    addr_mode: int = 0
    """If set, the source steps backwards."""


@dataclass(slots=True)
class LoadData2DParamsV2:
    """A window of an NZ matrix: m counts 16 rows, k 32 bytes of a row, and strides fractals."""

    m_start_position: int = 0
    k_start_position: int = 0
    m_step: int = 0
    k_step: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    if_transpose: bool = False
    sid: int = 0


@dataclass(slots=True)
class LoadData2dTransposeParams:
    """The source is counted in squares of one or two fractals, and the gaps in fractals."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    addr_mode: int = 0


@dataclass(slots=True)
class LoadData2dTransposeParamsV2:
    """The same with the source counted in fractals, which may lie apart within a square."""

    start_index: int = 0
    repeat_times: int = 0
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    src_frac_gap: int = 0
    addr_mode: int = 0


@dataclass(slots=True)
class LoadData3DParamsV2:
    """A window, in elements, of an NZ matrix of ``l1_h * l1_w`` rows and `channel_size` columns.

    The fields of a convolution must keep their defaults.
    """

    pad_list: Sequence[int] = (0, 0, 0, 0)
    l1_h: int = 1
    l1_w: int = 1
    channel_size: int = 1
    k_extension: int = 1
    m_extension: int = 1
    k_start_pt: int = 0
    m_start_pt: int = 0
    stride_w: int = 1
    stride_h: int = 1
    filter_w: int = 1
    filter_h: int = 1
    dilation_filter_w: int = 1
    dilation_filter_h: int = 1
    en_transpose: bool = False
    pad_value: float = 0
    filter_size_w: bool = False
    filter_size_h: bool = False
    f_matrix_ctrl: bool = False


@dataclass(slots=True)
class LoadDataRepeatParamWithStride:
    """`dst_stride` is the step between blocks of K, in fractals. Repeats are for convolution."""

    repeat_stride: int = 0
    repeat_time: int = 1
    repeat_mode: int = 0
    dst_stride: int = 0


@dataclass(slots=True)
class InitConstValueParams:
    """Blocks are 32 bytes in L1, and fractals in L0A and L0B."""

    repeat_times: int = 0
    block_num: int = 0
    dst_gap: int = 0
    init_value: float = 0


@dataclass(slots=True)
class MmadParams:
    """The sums start from zero; or without `cmatrix_init_val`, from L0C or from a bias."""

    m: int = 0
    n: int = 0
    k: int = 0
    is_bias: bool = False
    """The older way to add to what L0C holds."""
    fm_offset: int = 0
    en_ssparse: bool = False
    en_winograd_a: bool = False
    en_winograd_b: bool = False
    unit_flag: int = 0
    cmatrix_source: bool = False
    cmatrix_init_val: bool = True
    _: KW_ONLY
    k_direction_align: bool = False
    disable_gemv: bool = False


@dataclass(slots=True, frozen=True)
class FixpipeConfig:
    layout: CO2Layout = CO2Layout.ROW_MAJOR
    is_to_ub: bool = False

    @classmethod
    def cfg_nz(cls) -> FixpipeConfig:
        return CFG_NZ

    @classmethod
    def cfg_row_major(cls) -> FixpipeConfig:
        return CFG_ROW_MAJOR


CFG_NZ = FixpipeConfig(CO2Layout.NZ)
CFG_ROW_MAJOR = FixpipeConfig(CO2Layout.ROW_MAJOR)
CFG_COLUMN_MAJOR = FixpipeConfig(CO2Layout.COLUMN_MAJOR)


@dataclass(slots=True)
class FixpipeParamsV220:
    """`src_stride` counts rows of L0C, and `src_nd_stride` its fractals.

    `dst_stride` is the pitch in elements or, for NZ, the step between column blocks in 32 bytes.
    A 950 reads both in the units of `FixpipeParamsArch3510`.
    """

    n_size: int = 0
    m_size: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    is_channel_split: bool = False


@dataclass(slots=True)
class Nz2NdParams:
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0


@dataclass(slots=True)
class Nz2DnParams:
    dn_num: int = 1
    src_nz_matrix_stride: int = 0
    dst_dn_matrix_stride: int = 0
    src_nz_c0_stride: int = 0
    """The step between the rows that are taken: 1 for all of them."""


@dataclass(slots=True)
class FixpipeParamsArch3510:
    """The 950's own record: strides count rows of L0C, and elements of the destination."""

    n_size: int = 0
    m_size: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    dual_dst_ctl: int = 0
    sub_block_id: int = 0
    params: Nz2NdParams | Nz2DnParams | None = None
    is_channel_split: bool = False


@dataclass(slots=True)
class DataCopyCO12DstParams:
    """`fixpipe` as a `data_copy`, whose scales and matrices are set by calls of their own."""

    n_size: int = 0
    m_size: int = 0
    dst_stride: int = 0
    src_stride: int = 0
    quant_pre: QuantModes = QuantModes.NoQuant
    relu_pre: int = 0
    channel_split: bool = False
    nz2nd_en: bool = False
    unit_flag: int = 0


CubeCopyParams = Nd2NzParams | Dn2NzParams | DataCopyCO12DstParams
