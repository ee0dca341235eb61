"""Scaling floats down to int8, and integers back up to floats."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...arithmetic import round_up
from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.dtypes import DataType
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ..core import current
from ..lanewise import arithmetic as vector
from ..lanewise.lanes import lane_count
from ..lanewise.support import require_local
from ..tensors import LocalTensor, is_local
from .formulas import Number, Value
from .issuing import barrier
from .method import InPlace, Method, accepts, in_registers, issue


@dataclass(frozen=True)
class QuantConfig:
    """Sizes that are known at compile time. Those that are not 0 replace the call's own."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


@dataclass(frozen=True)
class DequantParams:
    """`m` rows of `n` elements, of which the first `cal_count` are converted."""

    m: int
    n: int
    cal_count: int


def _quantised(x: Value, scale: Value | Number, offset: Value | Number) -> Value:
    """A float32 source too is scaled in float16."""
    half = dtypes.float16
    scaled = x.to(half) * (scale.to(half) if isinstance(scale, Value) else scale)
    return (scaled + (offset.to(half) if isinstance(offset, Value) else offset)).to(dtypes.int8)


def _dequantised(x: Value, scale: Value | Number, dtype: DataType) -> Value:
    return (x.to(dtypes.float32, RoundMode.CAST_RINT) * scale).to(dtype, RoundMode.CAST_RINT)


def _antiquantised(x: Value, offset: Value, scale: Value) -> Value:
    return (x.to(dtypes.float16) + offset) * scale


_ANTIQUANT = Method("antiquant", _antiquantised)
_QUANT = Method("quant", _quantised, 2, 2, widens=False, in_place=InPlace.ALLOWED)
_DEQUANT = Method("dequant", _dequantised, 4, granule=None, in_place=InPlace.ALLOWED)


def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: Any,
    offset: Any,
    count: Any = None,
    temp_buffer: Any = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
    *,
    scale_count: int | None = None,
) -> None:
    """Write ``src * scale + offset``, rounded to even and saturated, as int8.

    `scale`, and then `offset` too, may be a tensor with `scale_count` elements: one for each
    column of the source's rows. Those of float32 are converted to float16 where they lie.
    """
    core, config = current(), config or QuantConfig()
    if is_local(count):
        count, temp_buffer = temp_buffer, count
    require_local("adv.quant", dst)
    factors = [each for each in (scale, offset) if is_local(each)]
    if not accepts(core, "quant", src, *factors):
        return
    if dst.dtype is not dtypes.int8:
        raise Error(f"the model has adv.quant to int8 only, not to {dst.dtype}.")
    lanes = lane_count(config.calc_count or (src.get_size() if count is None else count))
    if config.work_local_size and config.calc_count and is_local(temp_buffer):
        temp_buffer = temp_buffer.reinterpret_cast(dtypes.uint8)
        temp_buffer.set_size(config.work_local_size)
    if not factors:
        issue(_QUANT, dst, (src, scale, offset), lanes, temp_buffer)
        return
    width = lane_count(config.scale_count or scale_count or factors[0].get_size())
    if not width or width % BLOCK_BYTES or lanes % width:
        core.report(
            "illegal",
            f"adv.quant has {width} scales for {lanes} elements, but needs whole rows of a "
            f"multiple of {BLOCK_BYTES}.",
            "pad the rows, and give their length as scale_count.",
        )
        return
    if in_registers(core):
        core.session.assumed.add("the sequence of adv.quant by column")
    else:
        scale, offset = (_halved_in_place(each, width) for each in (scale, offset))
    for start in range(0, lanes, width):
        issue(_QUANT, dst[start:], (src[start:], scale, offset), width, temp_buffer)


def _halved_in_place(factor: Any, count: int) -> Any:
    if type(factor) is not LocalTensor or factor.dtype is not dtypes.float32:
        return factor
    halved = factor.reinterpret_cast(dtypes.float16)
    vector.cast(halved, factor, RoundMode.CAST_NONE, count)
    barrier()
    return halved


def dequant(
    dst: LocalTensor,
    src: LocalTensor,
    deq_scale: Any,
    params: DequantParams | int | None = None,
    temp_buffer: Any = None,
    *,
    splits_single_row: bool = True,
) -> None:
    """Multiply int32 by a number, or by a float32 for each column. Rows of `dst` are whole blocks.

    `params` may be a plain count, for one row. As in Ascend C's default mode, a single row that is
    several times `cal_count`, in whole blocks, is taken as several rows unless you say otherwise.
    """
    core = current()
    require_local("adv.dequant", src)
    if not accepts(core, "dequant", dst):
        return
    if src.dtype is not dtypes.int32:
        raise Error(f"adv.dequant takes int32, not {src.dtype}. Cast first.")
    if is_local(deq_scale) and deq_scale.dtype is not dtypes.float32:
        raise Error(f"the model has adv.dequant by float32 scales only, not by {deq_scale.dtype}.")
    if not isinstance(params, DequantParams):
        lanes = lane_count(src.get_size() if params is None else params)
        params = DequantParams(1, lanes, lanes)
    core.session.assumed.add("the sequence of adv.dequant")
    rows, width, count = (as_index(each) for each in (params.m, params.n, params.cal_count))
    block = BLOCK_BYTES // dst.dtype.itemsize
    if splits_single_row and rows == 1 and count and not (count % block or width % count):
        rows, width = width // count, count
    pitch = round_up(width, block)
    for row in range(rows):
        given = src[row * width :], deq_scale
        issue(
            _DEQUANT,
            dst[row * pitch :],
            given,
            count,
            temp_buffer,
            settings=(dst.dtype,),
        )


def antiquant(
    dst: LocalTensor, src: LocalTensor, offset: LocalTensor, scale: LocalTensor, rows: int
) -> None:
    """Write ``(src + offset) * scale`` for the `rows` rows of int8 that fill `src`, as float16.

    `offset` and `scale` have a row for each of some equal groups of rows.
    """
    core, rows = current(), as_index(rows)
    require_local("adv.antiquant", src)
    if not accepts(core, "antiquant", dst, offset, scale):
        return
    if (src.dtype, dst.dtype) != (dtypes.int8, dtypes.float16):
        raise Error(
            f"the model has adv.antiquant from int8 to float16, not {src.dtype} to {dst.dtype}."
        )
    width = src.get_size() // max(rows, 1)
    groups = scale.get_size() // max(width, 1)
    if not groups or rows % groups or width % BLOCK_BYTES or rows * width != src.get_size():
        raise Error(
            f"adv.antiquant cannot divide {src.get_size()} elements and {scale.get_size()} scales "
            f"among {rows} rows of whole blocks. Set the tensors' sizes."
        )
    core.session.assumed.add("the sequence of adv.antiquant")
    for row in range(rows):
        group = row // (rows // groups) * width
        given = src[row * width :], offset[group:], scale[group:]
        issue(_ANTIQUANT, dst[row * width :], given, width, None)
