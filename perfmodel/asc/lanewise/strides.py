"""The strides of a call in repeats, as the fields of its instruction hold them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...errors import Error
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ..core import Core
from ..limits import in_field
from ..params import BinaryRepeatParams, UnaryRepeatParams
from .lanes import Repeats

RepeatParams = UnaryRepeatParams | BinaryRepeatParams


class Strides(NamedTuple):
    """An operand's steps, in blocks, from block to block and from repeat to repeat."""

    block: int = 1
    repeat: int = 8


def given_strides(params: RepeatParams) -> tuple[tuple[int, int], ...]:
    """Return the block and the repeat stride of the destination, then of each source."""
    if isinstance(params, BinaryRepeatParams):
        return (
            (params.dst_blk_stride, params.dst_rep_stride),
            (params.src0_blk_stride, params.src0_rep_stride),
            (params.src1_blk_stride, params.src1_rep_stride),
        )
    if isinstance(params, UnaryRepeatParams):
        return (
            (params.dst_blk_stride, params.dst_rep_stride),
            (params.src_blk_stride, params.src_rep_stride),
        )
    raise Error(f"repeat_params must be UnaryRepeatParams or BinaryRepeatParams, not {params!r}.")


def held_strides(
    core: Core, call: str, params: RepeatParams, position: int, pieces: Sequence[Repeats], bits: int
) -> Strides:
    """Return the strides of the operand at `position`, from 0 for dst, with `bits` in a lane.

    One that does not fit its field is reported, and wraps, unless the call never takes that step.
    """
    is_binary = isinstance(params, BinaryRepeatParams)
    operand = ("dst", "src0", "src1")[position] if is_binary else ("dst", "src")[position]
    block, repeat = map(as_index, given_strides(params)[position])
    if any(piece.end * bits > BLOCK_BYTES * 8 for piece in pieces):
        limit = "two_source_block_stride" if is_binary else "one_source_block_stride"
        remedy = "bring the blocks closer, or make one call for each block."
        block = in_field(core, limit, block, f"the block stride of {call}'s {operand}", remedy)
        if not block and not position:
            core.report(
                "illegal",
                f"{call} writes several blocks a repeat with a block stride of 0, which is "
                "undefined.",
                "give dst a block stride of 1 or more.",
            )
    if pieces[-1].first + pieces[-1].times > 1:
        limit = "copy_repeat_stride" if call == "copy" else "repeat_stride"
        remedy = "bring the rows closer, or make one call for each repeat."
        repeat = in_field(core, limit, repeat, f"the repeat stride of {call}'s {operand}", remedy)
    return Strides(block, repeat)
