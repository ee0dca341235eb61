"""The parameter records of copies and vector calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..isa.dtypes import DataType


@dataclass(slots=True)
class DataCopyParams:
    """Bursts for `data_copy`, in 32-byte blocks. A stride is the gap between two bursts.

    With `data_copy_pad` the length, and the gap on the GM side, are in bytes.
    """

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0


@dataclass(slots=True)
class DataCopyExtParams:
    """Bursts for `data_copy_pad`: the length and the GM gap in bytes, the UB gap in blocks."""

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    rsv: int = 0


@dataclass(slots=True)
class DataCopyPadParams:
    """Elements to add on each side of every burst; they hold junk unless `is_pad`.

    `padding_value` is an integer: for a float type, the bits of the value.
    """

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: float = 0


@dataclass(slots=True)
class DataCopyPadExtParams:
    """The same as `DataCopyPadParams`, with a padding value of the copy's own type."""

    dtype: DataType
    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: float = 0


@dataclass(slots=True)
class LoopModeParams:
    """Two more loops around a copy on the 950. Loop 1 is inner; strides are bytes."""

    loop1_size: int = 1
    loop2_size: int = 1
    loop1_src_stride: int = 0
    loop1_dst_stride: int = 0
    loop2_src_stride: int = 0
    loop2_dst_stride: int = 0


@dataclass(slots=True)
class SliceInfo:
    """One axis of a slice, in elements: `end_index` is included, and `stride` is a gap.

    On the first axis, which is innermost, each piece is `burst_len` blocks; on others, one row.
    """

    start_index: int = 0
    end_index: int = 31
    stride: int = 0
    burst_len: int = 32
    shape_value: int = 0
    """The length of the whole axis."""


@dataclass(slots=True)
class NdDmaParams:
    """An NDDMA copy of up to five axes, innermost first, with strides in elements.

    `loop_lp_size` and `loop_rp_size` put that many `constant_value`s before and after each axis.
    """

    loop_src_stride: Sequence[int]
    loop_dst_stride: Sequence[int]
    loop_size: Sequence[int]
    loop_lp_size: Sequence[int] = ()
    loop_rp_size: Sequence[int] = ()
    constant_value: float = 0
    is_nearest_value_mode: bool = False
    """Whether the padding repeats the nearest element copied, in place of `constant_value`."""


@dataclass(slots=True)
class UnaryRepeatParams:
    """Strides, in blocks, between the blocks of a repeat and between repeats."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8


@dataclass(slots=True)
class BinaryRepeatParams:
    """Strides, in blocks, between the blocks of a repeat and between repeats."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8


@dataclass(slots=True)
class CopyRepeatParams:
    """Strides, in blocks, between the blocks of a repeat and (``_size``) between repeats."""

    dst_stride: int = 0
    src_stride: int = 0
    dst_repeat_size: int = 0
    src_repeat_size: int = 0


@dataclass(slots=True)
class BrcbRepeatParams:
    """The destination's strides, in blocks, between the blocks of a repeat and between repeats."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8
