"""Keeping some elements of each row: by a mask of bytes or bits; cutting or padding its end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...arithmetic import round_up
from ...errors import Error
from ...isa import dtypes
from ...isa.rearranging import EVERY_LANE
from ...isa.regions import BLOCK_BYTES, MOST_REPEATS
from ...record.scalars import as_index
from ..copies import data_copy
from ..core import current
from ..enums import SelMode
from ..lanewise import arithmetic as vector
from ..lanewise import choice
from ..lanewise.support import require_local
from ..moves.gathers import gather
from ..moves.packing import GatherMaskParams, gather_mask
from ..moves.spreading import create_vec_index
from ..tensors import LocalTensor, is_local
from .formulas import Number, Value
from .issuing import barrier, restore_mask
from .method import InPlace, Method, accepts, issue, number, rounded, scratch_for


class MaskedShape(NamedTuple):
    """How many rows there are, and the elements of one row of the source and of the mask."""

    first_axis: int
    src_last_axis: int
    mask_last_axis: int


def _dropped(x: Value, mask: Value, scale: Number) -> Value:
    return mask.to(dtypes.float16).to(x.dtype) * x * scale


def _selected(x: Value, mask: Value, other: Number, relation: str) -> Value:
    return x.where(mask.to(dtypes.float16).test(relation, 0), other)  # type: ignore[arg-type]


_DROP = Method("drop_out", _dropped, 8, 4, widens=False, in_place=InPlace.ALLOWED)
_SELECT = Method("select", _selected, 4, 4, widens=False, in_place=InPlace.ALLOWED)


def drop_out(
    dst: LocalTensor,
    src: LocalTensor,
    mask: LocalTensor,
    keep_prob: Any,
    shape: Sequence[int],
    temp_buffer: Any = None,
) -> None:
    """Divide by `keep_prob` where `mask` is set, and write 0 elsewhere. `shape` is a `MaskedShape`.

    A mask whose rows are shorter than the source's has a bit for each element, and else a byte.
    """
    core, rows = current(), MaskedShape(*map(as_index, shape))
    mask = _bytes_of("drop_out", mask)
    if not accepts(core, "drop_out", dst, src):
        return
    if not 0 < number("drop_out", keep_prob) <= 1:
        raise Error(f"adv.drop_out is to keep a share of {keep_prob}. Give one above 0, up to 1.")
    core.session.assumed.add("the sequence of adv.drop_out")
    scale = rounded(1 / keep_prob, src.dtype)
    has_bits = rows.mask_last_axis < rows.src_last_axis
    for start, flags, count in _runs("drop_out", rows, 8 if has_bits else 1):
        if not has_bits:
            issue(_DROP, dst[start:], (src[start:], mask[flags:], scale), count, temp_buffer)
            continue
        mode = SelMode.VSEL_TENSOR_SCALAR_MODE
        choice.select(dst[start:], mask[flags:], src[start:], 0, mode, count)
        barrier()
        vector.muls(dst[start:], dst[start:], scale, count)
    restore_mask()


def select(
    dst: LocalTensor,
    src0: Any,
    src1: Any,
    mask: LocalTensor,
    shape: Sequence[int],
    temp_buffer: Any = None,
) -> None:
    """Take `src1` where a byte of `mask` is set, and else `src0`. One of them is a number."""
    core, mask = current(), _bytes_of("select", mask)
    src, other, relation = (src0, src1, "eq") if is_local(src0) else (src1, src0, "ne")
    if not accepts(core, "select", dst, src):
        return
    core.session.assumed.add("the sequence of adv.select")
    for start, flags, count in _runs("select", MaskedShape(*map(as_index, shape)), 1):
        given = src[start:], mask[flags:], number("select", other)
        issue(_SELECT, dst[start:], given, count, temp_buffer, settings=(relation,))


def _bytes_of(name: str, mask: LocalTensor) -> LocalTensor:
    require_local(f"adv.{name}", mask)
    if mask.dtype.itemsize != 1:
        raise Error(f"the model has adv.{name} with masks of bytes only, not of {mask.dtype}.")
    return mask.reinterpret_cast(dtypes.uint8)


def _runs(name: str, rows: MaskedShape, per_byte: int) -> Iterator[tuple[int, int, int]]:
    """Yield where each stretch starts in the source and in the mask, and its length."""
    height, width, mask_width = rows
    if mask_width * per_byte < width:
        raise Error(
            f"adv.{name} has rows of {width}, and only {mask_width} bytes of mask for each."
        )
    if mask_width * per_byte == width:
        yield 0, 0, height * width
    else:
        yield from ((row * width, row * mask_width, width) for row in range(height))


def pad(
    dst: LocalTensor,
    src: LocalTensor,
    left_pad: int,
    right_pad: int,
    value: Any,
    height: int,
    width: int,
    used_width: int | None = None,
    temp_buffer: Any = None,
) -> None:
    """Widen `height` rows of `width` to whole blocks, with `value` on either side of each.

    Rows that are whole blocks already get it on the right, after their first `used_width`.
    """
    core = current()
    if not accepts(core, "pad", dst, src):
        return
    block = BLOCK_BYTES // src.dtype.itemsize
    pitch = round_up(width, block)
    end = used_width if used_width is not None and pitch == width else left_pad + width
    if (
        min(left_pad, right_pad) < 0
        or not pitch - block <= end <= pitch - right_pad
        or (left_pad and pitch == width)
    ):
        core.report(
            "illegal",
            f"adv.pad is to put {left_pad} and {right_pad} around rows of {end - left_pad} "
            f"{src.dtype}, which are to be {pitch} apart.",
            "pad only up to the end of a row's last block, and on the left only rows that are not "
            "whole blocks.",
        )
        return
    if pitch == width:
        data_copy(dst, src, height * width)
    else:
        core.session.assumed.add("the sequence of adv.pad")
        _spread_rows(dst, src, left_pad, height, width, temp_buffer)
    barrier()
    for start, count in ((0, left_pad), (end, right_pad)):
        lanes = [(1 << count) - 1 << start % block, 0]
        # A stride of more than 8 bits leaves one row to a call.
        together = MOST_REPEATS if pitch // block <= MOST_REPEATS else 1
        for row in range(0, height if count else 0, together):
            rows, first = min(together, height - row), row * pitch + start // block * block
            vector.duplicate(dst[first:], value, lanes, rows, 1, pitch // block * (rows > 1))
    restore_mask()


def _spread_rows(
    dst: LocalTensor, src: LocalTensor, left: int, height: int, width: int, temp_buffer: Any
) -> None:
    """Move each row to a block of its own, after `left` copies of its first element."""
    size, count = src.dtype.itemsize, left + width
    pitch = round_up(width * size, BLOCK_BYTES) // size
    operands = [(dst, height * pitch), (src, height * width)]
    least = round_up(count * dtypes.int32.itemsize, BLOCK_BYTES)
    scratch = scratch_for(current(), "pad", temp_buffer, least, operands)
    offsets = scratch.reinterpret_cast(dtypes.int32)
    create_vec_index(offsets, -left, count)
    for call, operand in ((vector.maxs, 0), (vector.muls, size)):
        barrier()
        call(offsets, offsets, operand, count)
    barrier()
    for row in range(height):
        gather(
            dst[row * pitch :],
            src,
            offsets.reinterpret_cast(dtypes.uint32),
            row * width * size,
            count,
        )


def unpad(dst: LocalTensor, src: LocalTensor, right_pad: int, height: int, width: int) -> None:
    """Pack `height` rows of `width` without the last `right_pad` elements of each."""
    core = current()
    if not accepts(core, "unpad", dst, src):
        return
    blocks, rest = divmod(width * src.dtype.itemsize, BLOCK_BYTES)
    if rest or not 0 <= right_pad < width:
        core.report(
            "illegal",
            f"adv.unpad is to cut {right_pad} from rows of {width} {src.dtype}.",
            f"give it rows of a multiple of {BLOCK_BYTES} bytes, and leave some of each.",
        )
        return
    strides = GatherMaskParams(1, height, blocks, 0)
    gather_mask(dst, src, EVERY_LANE, True, width - right_pad, strides)
    restore_mask()
