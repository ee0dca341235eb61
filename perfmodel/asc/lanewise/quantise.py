"""The quantising casts, and the scale that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode, cast_to
from ...isa.operations import VECTOR_OPERATIONS, Operation
from ...isa.quantising import (
    ADD_DEQ_RELU,
    DEQUANTISE,
    QUANTISE,
    QUANTISE_BY_TABLE,
    combine_and_cast,
    scale_word,
)
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES, Buffer, Region
from ...record.scalars import as_index
from ..core import Core, current
from ..enums import PipeID
from ..limits import check_range
from ..params import BinaryRepeatParams, UnaryRepeatParams
from ..sync import pipe_barrier
from ..tensors import LocalTensor, is_local, scalar_operand
from .issuing import issue_lanewise
from .lanes import Mask, Repeats, counted, lane_count, leave_mask, mask_left_by_count, repeats_of
from .mask_register import hidden_tensor
from .strides import held_strides
from .support import check_library_ub, check_types, require_local

_TABLE_ENTRIES = 16
"""One for each int16 of a block."""
_ALONE, _WITH_OFFSET, _TABLE = "scale", "scale, offset, sign_mode", "vdeq, vdeq_info"
"""The forms of `set_deq_scale`, by their arguments."""


@dataclass
class VdeqInfo:
    """For each of the 16 lanes of a block: a scale, an offset, and whether the result is signed."""

    scale: Sequence[float]
    offset: Sequence[int]
    sign_mode: Sequence[bool]


class _Scale(NamedTuple):
    """What `set_deq_scale` has left. Without values the number is 0, so iterations look alike."""

    form: str
    number: Any = 0
    """A float16, a `scale_word`, or the address of a table of those."""
    signs: frozenset[bool] = frozenset()
    table: Buffer | None = None


def set_deq_scale(
    scale: Any = None,
    offset: Any = None,
    sign_mode: bool | None = None,
    *,
    vdeq: LocalTensor | None = None,
    vdeq_info: VdeqInfo | None = None,
) -> None:
    """Set the scale of later casts.

    ``(scale)`` serves int32 to float16. ``(scale, offset, sign_mode)`` serves int16 to 8 bits,
    and so does ``(vdeq, vdeq_info)``, which fills 16 uint64 in UB with one of those for each lane.
    """
    core = current()
    if isinstance(offset, VdeqInfo):
        vdeq_info = offset
    if vdeq_info is not None:
        core.modes.deq_scale = _fill_table(core, scale if vdeq is None else vdeq, vdeq_info)
    elif offset is None and sign_mode is None:
        number = scalar_operand(core, scale, dtypes.float16)
        core.modes.deq_scale = _Scale(_ALONE, number if core.has_values else 0)
    elif offset is None or sign_mode is None:
        raise Error("set_deq_scale takes a scale alone, or with both an offset and a sign_mode.")
    else:
        word = _word(core, scale, offset, sign_mode)
        core.modes.deq_scale = _Scale(_WITH_OFFSET, word, frozenset([bool(sign_mode)]))
    core.count_call()  # last, as an argument such as tile[n] is read before the call


def _word(core: Core, scale: Any, offset: Any, sign_mode: bool) -> np.uint64:
    scale = scalar_operand(core, scale, dtypes.float32)
    if core.has_values or type(offset) is int:
        remedy = "keep it within nine bits, with their sign."
        check_range(core, "deq_offset", as_index(offset), "the offset of set_deq_scale", remedy)
    return scale_word(scale, as_index(offset), bool(sign_mode)) if core.has_values else np.uint64(0)


def _fill_table(core: Core, table: Any, info: VdeqInfo) -> _Scale:
    columns = info.scale, info.offset, info.sign_mode
    is_table = is_local(table) and table.dtype is dtypes.uint64
    if not is_table or any(len(column) != _TABLE_ENTRIES for column in columns):
        raise Error(
            f"set_deq_scale takes a LocalTensor of uint64, and a VdeqInfo with {_TABLE_ENTRIES} "
            "entries in each list."
        )
    table.first(_TABLE_ENTRIES)  # reports a table that is too short, or misaligned
    for index, entry in enumerate(zip(*columns, strict=True)):
        table.set_value(index, _word(core, *entry))
    return _Scale(_TABLE, table.address, frozenset(map(bool, info.sign_mode)), table.buffer)


def _scale(core: Core, what: str, form: str, advice: str = "") -> _Scale:
    """Return the scale that is set, or a scale of 0 if it is not of this form."""
    held = core.modes.deq_scale
    if isinstance(held, _Scale) and held.form == form:
        return held
    found = f"set_deq_scale({held.form})" if isinstance(held, _Scale) else "an earlier kernel"
    core.report(
        "illegal",
        f"{what} reads its scale from what {found} left, which is of no use to it.",
        f"call set_deq_scale({form}) first{advice}.",
    )
    return _Scale(form)


def dequantise(
    dst: LocalTensor,
    src: LocalTensor,
    count: Mask,
    repeat_times: int | None,
    params: UnaryRepeatParams | None,
    is_set_mask: bool,
) -> None:
    """Convert int32 to float16, times the scale."""
    scale = _scale(current(), "a cast from int32 to float16", _ALONE).number
    issue_lanewise(DEQUANTISE, dst, (src, scale), count, None, repeat_times, params, is_set_mask)


def cast_deq(dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """Scale and convert: int32 to float16, or int16 to 8 bits in half of each block of `dst`.

    It takes ``count``, or ``mask, repeat_times, repeat_params, is_set_mask``; and then
    `is_vec_deq`, for a scale for each lane of a block, and `half_block`, for the second half.
    """
    require_local("cast_deq", dst, src)
    if "repeat_params" in kwargs or any(isinstance(each, UnaryRepeatParams) for each in args):
        _cast_deq(dst, src, *args, **kwargs)
    else:
        _cast_deq_by_count(dst, src, *args, **kwargs)


def _cast_deq_by_count(
    dst: LocalTensor, src: LocalTensor, count: int, is_vec_deq: bool = True, half_block: bool = True
) -> None:
    _cast_deq(dst, src, count, None, None, True, is_vec_deq, half_block)


def _cast_deq(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_times: int | None,
    repeat_params: UnaryRepeatParams | None,
    is_set_mask: bool = True,
    is_vec_deq: bool = True,
    half_block: bool = True,
) -> None:
    core, operation = current(), QUANTISE_BY_TABLE if is_vec_deq else QUANTISE
    if src.dtype is dtypes.int32 and dst.dtype is dtypes.float16:
        dequantise(dst, src, mask, repeat_times, repeat_params, is_set_mask)
        return
    check_types(core, operation, "cast_deq", src.dtype, dst.dtype, by_count=repeat_params is None)
    form, advice = _TABLE if is_vec_deq else _WITH_OFFSET, f", or pass is_vec_deq={not is_vec_deq}"
    scale = _scale(core, "cast_deq", form, advice)
    if scale.signs - {dst.dtype.is_signed()}:
        core.report(
            "illegal",
            f"cast_deq writes {dst.dtype}, but set_deq_scale was given the other sign_mode.",
            "give sign_mode=True for int8, and False for uint8.",
        )
    if repeat_params is None:
        covered = counted(lane_count(mask), REPEAT_BYTES // src.dtype.itemsize)
        leave_mask(core, mask_left_by_count(core))
    else:
        covered = repeats_of(core, mask, repeat_times, is_set_mask, src.dtype.itemsize)
    if not covered:
        return
    params = repeat_params or UnaryRepeatParams()
    written, read = (held_strides(core, "cast_deq", params, x, covered, 16) for x in (0, 1))
    for repeats in covered:
        target = repeats.region(dst, *written, half=int(bool(half_block)))
        source = repeats.region(src, *read)
        words = _table_region(scale.table, scale.number, repeats) if scale.table else scale.number
        reads = (source, words) if scale.table else (source,)
        lanes, pipe = repeats.times * repeats.width, core.pipe_of["vector"]
        core.issue(pipe, operation, (target,), reads, (source, words), lanes, repeats.times)


def _table_region(table: Buffer, address: int, repeats: Repeats) -> Region:
    """Return the entry of the table for each lane."""
    lanes = np.arange(repeats.lanes) if isinstance(repeats.lanes, int) else repeats.lanes
    word = dtypes.uint64
    offsets = np.tile(lanes % _TABLE_ENTRIES * word.itemsize, (repeats.times, 1))
    return Region(table, word, address, word.itemsize, (), offsets)


class _CombineAndCast:
    """Combines `src0` and `src1` lane by lane, and rounds the result to the type of `dst`."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Mask = None,
        repeat_times: int | None = None,
        repeat_params: BinaryRepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Mask = None,
    ) -> None:
        require_local(self.__name__, dst, src0, src1)
        operation, operands = combine_and_cast(self.__name__, dst.dtype), (src0, src1)
        issue_lanewise(
            operation, dst, operands, count, mask, repeat_times, repeat_params, is_set_mask
        )


add_relu_cast = _CombineAndCast("add_relu_cast")
sub_relu_cast = _CombineAndCast("sub_relu_cast")
mul_cast = _CombineAndCast("mul_cast")


def add_deq_relu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Mask = None,
    repeat_times: int | None = None,
    repeat_params: BinaryRepeatParams | None = None,
    is_set_mask: bool = True,
    *,
    mask: Mask = None,
) -> None:
    """Add int32, scale the sum to float16, and clamp it at 0. The 910B overwrites both sources."""
    require_local("add_deq_relu", dst, src0, src1)
    core, count = current(), count if mask is None else mask
    scale = _scale(core, "add_deq_relu", _ALONE).number
    types = src0.dtype, src1.dtype, dst.dtype
    is_typed = types == (dtypes.int32, dtypes.int32, dtypes.float16)
    if not (is_typed and core.chip.holds("add_deq_relu_overwrites_sources")):
        operands = src0, src1, scale
        issue_lanewise(
            ADD_DEQ_RELU, dst, operands, count, None, repeat_times, repeat_params, is_set_mask
        )
        return
    check_library_ub(core, "add_deq_relu")
    # It goes in parts whose sums fit the top of UB.
    kept = core.chip.limits["library_ub"].most
    sums = hidden_tensor(core, "kept by the library", kept).reinterpret_cast(dtypes.int32)
    if repeat_params is None:
        total = lane_count(count)
        for start in range(0, total, sums.size):
            part = _Part(min(sums.size, total - start))
            _add_deq_relu_in_steps(dst[start:], src0[start:], src1[start:], sums, scale, part)
        return
    total, most = as_index(repeat_times), kept // REPEAT_BYTES
    for first in range(0, total, most):
        strides = astuple(repeat_params)[3:]
        views = [
            each[first * stride * BLOCK_BYTES // each.dtype.itemsize :]
            for each, stride in zip((dst, src0, src1), strides, strict=True)
        ]
        part = _Part(count, min(most, total - first), repeat_params, is_set_mask)
        _add_deq_relu_in_steps(views[0], views[1], views[2], sums, scale, part)


class _Part(NamedTuple):
    """The lanes of one part of `add_deq_relu`: a count, or a mask and repeats."""

    lanes: Mask
    times: int | None = None
    params: BinaryRepeatParams | None = None
    is_set_mask: bool = True


def _add_deq_relu_in_steps(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    sums: LocalTensor,
    scale: Any,
    part: _Part,
) -> None:
    def step(operation: Operation, target: LocalTensor, *operands: Any, strides: Any) -> None:
        params = strides if part.params else None
        issue_lanewise(
            operation, target, operands, part.lanes, None, part.times, params, part.is_set_mask
        )
        pipe_barrier(PipeID.PIPE_V)

    given, named = part.params or BinaryRepeatParams(), VECTOR_OPERATIONS
    floats = src0.reinterpret_cast(dtypes.float32)
    halves, zeros = (each.reinterpret_cast(dtypes.float16) for each in (src1, sums))
    dense, narrowing = UnaryRepeatParams(), UnaryRepeatParams(dst_rep_stride=4)
    step(named["add"], sums, src0, src1, strides=replace(given, dst_blk_stride=1, dst_rep_stride=8))
    step(cast_to(dtypes.float32, RoundMode.CAST_NONE), floats, sums, strides=dense)
    for factor in (2.0**-17, scale, 2.0**17):
        step(named["muls"], floats, floats, factor, strides=dense)
    step(cast_to(dtypes.float16, RoundMode.CAST_NONE), halves, floats, strides=narrowing)
    step(named["duplicate"], zeros, 0, strides=narrowing)
    last = BinaryRepeatParams(given.dst_blk_stride, 1, 1, given.dst_rep_stride, 4, 4)
    step(named["max"], dst, zeros, halves, strides=last)
