"""Computing in float32 on narrower data: through UB, and in registers."""

from __future__ import annotations

from collections.abc import Iterator

from perfmodel import asc
from perfmodel.host import BLOCK_BYTES, REPEAT_BYTES, ceil_div

reg = asc.reg

FLOATS = (asc.float16, asc.bfloat16, asc.float32)
WIDE = asc.float32
"""The type that these are computed in."""
LANES = REPEAT_BYTES // WIDE.itemsize
WIDE_BLOCK = BLOCK_BYTES // WIDE.itemsize
"""Its elements in a repeat or a register, and in a block."""
HALF_BLOCK = BLOCK_BYTES // asc.float16.itemsize

Offset = asc.reg.Index | int
Mask = asc.RegTensor | None


def widened(tile: asc.LocalTensor, room: asc.LocalTensor, count: int) -> asc.LocalTensor:
    """Return a tile in float32: itself, or a copy in `room`."""
    if tile.dtype is WIDE:
        return tile
    asc.cast(room, tile, asc.RoundMode.CAST_NONE, count)
    return room


def narrow(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    """Round float32 to another type, to nearest even. For int8 that overwrites `src`."""
    if dst.dtype is WIDE:
        asc.adds(dst, src, 0, count)
    elif dst.dtype is asc.int8:  # no chip has this cast in one step
        whole, half = src.reinterpret_cast(asc.int16), src.reinterpret_cast(asc.float16)
        asc.cast(whole, src, asc.RoundMode.CAST_RINT, count)
        asc.cast(half, whole, asc.RoundMode.CAST_ROUND, count)
        asc.cast(dst, half, asc.RoundMode.CAST_TRUNC, count)
    else:
        asc.cast(dst, src, asc.RoundMode.CAST_RINT, count)


def inverse_root(dst: asc.LocalTensor, mean_square: asc.LocalTensor, eps: float, rows: int) -> None:
    """Write 1 / sqrt(mean_square + eps), overwriting `mean_square`."""
    asc.adds(mean_square, mean_square, eps, rows)
    # A division, because a board's reciprocal square root is only approximate.
    asc.sqrt(mean_square, mean_square, rows)
    asc.duplicate(dst, 1, rows)
    asc.div(dst, dst, mean_square, rows)


def along_row(columns: int) -> Iterator[tuple[asc.reg.Index, asc.RegTensor]]:
    """Yield the column and the mask of each register of a row."""
    for step in reg.loop(ceil_div(columns, LANES)):
        yield step * LANES, reg.update_mask(columns - step * LANES, WIDE)


def load_wide(tensor: asc.LocalTensor, offset: Offset, mask: Mask) -> asc.RegTensor:
    if tensor.dtype is WIDE:
        return reg.load_align(tensor, offset)
    packed = reg.load_align(tensor, offset, dist=reg.LoadDist.DIST_UNPACK_B16)
    return reg.cast(packed, WIDE, asc.RoundMode.CAST_NONE, mask=mask)


def store_narrow(tensor: asc.LocalTensor, value: asc.RegTensor, offset: Offset, mask: Mask) -> None:
    if tensor.dtype is WIDE:
        reg.store_align(tensor, value, offset, mask=mask)
        return
    dist = reg.StoreDist.DIST_PACK_B32
    if tensor.dtype is asc.int8:
        whole = reg.cast(value, asc.int16, asc.RoundMode.CAST_RINT, mask=mask)
        value, dist = reg.cast(whole, asc.float16, mask=mask), reg.StoreDist.DIST_PACK4_B32
    reg.store_align(tensor, reg.cast(value, tensor.dtype, mask=mask), offset, mask=mask, dist=dist)
