"""The bytes that a lane-wise call reads and writes, and the mask that it leaves."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...arithmetic import round_up
from ...isa import dtypes
from ...isa.operations import SELECT_REPEATING, Operation
from ...isa.regions import REPEAT_BYTES, Region
from ..core import Core
from ..params import BinaryRepeatParams
from ..tensors import LocalTensor
from .lanes import (
    Mask,
    MaskState,
    Repeats,
    as_mask,
    counted,
    lane_count,
    mask_bits,
    mask_left_by_count,
    mask_left_by_repeats,
    repeat_count,
    repeats_under,
)
from .overlaps import Operand, check_counted, check_repeated
from .strides import RepeatParams, Strides, given_strides, held_strides
from .support import Operands


class Piece(NamedTuple):
    """The operands of one instruction. A source is None where the call has a number."""

    target: Region
    sources: list[Region | None]
    lanes: int
    repeats: int


class Layout(NamedTuple):
    pieces: list[Piece]
    leaves: MaskState | None


def by_count(core: Core, operation: Operation, tensors: Operands, count: Any) -> Layout:
    """Lay out a call on the first `count` elements."""
    lanes, dst, selector = lane_count(count), tensors.dst, tensors.selector
    leaves = None if operation.compares else mask_left_by_count(core)
    full = _lanes_in_a_repeat(operation, tensors)
    if operation.compares and lanes % full and core.chip.holds("compare_drops_tail"):
        core.report(
            "doubtful",
            f"a comparison of {lanes} {tensors.dtype} elements skips the last {lanes % full}: "
            f"{core.chip.name} compares whole repeats only.",
            f"round the count up to a multiple of {full}, and let the buffers hold as many.",
        )
        lanes -= lanes % full
    if _has_int4(tensors):
        lanes = _in_pairs(core, Repeats(0, 1, lanes)).width
    if not lanes:
        return Layout([], leaves)
    if operation is SELECT_REPEATING:
        pieces = _repeated(core, operation, tensors, counted(lanes, full), BinaryRepeatParams())
        return Layout(pieces, leaves)
    if not operation.compares:
        target = _first(dst, lanes)
    else:
        target = mask_bits(dst, round_up(lanes, full))
        target.lanes = slice(lanes) if lanes % full else None
    sources: list[Region | None] = [] if selector is None else [mask_bits(selector, lanes)]
    for each in tensors.sources:
        source = _first(each, lanes) if each else None
        if source and source.low < target.high and target.low < source.high:
            check_counted(core, operation, target, source)
        sources.append(source)
    return Layout([Piece(target, sources, lanes, 0)], leaves)


def in_repeats(
    core: Core,
    operation: Operation,
    tensors: Operands,
    mask: Mask,
    repeat_times: Any,
    params: RepeatParams,
    is_set_mask: bool,
) -> Layout:
    """Lay out a call that has a mask, repeats and strides."""
    full = _lanes_in_a_repeat(operation, tensors)
    into_register = operation.call == "compare_into_register"
    if operation.compares and not into_register and core.chip.holds("compare_ignores_mask"):
        times = repeat_count(repeat_times)
        whole = [Repeats(0, times, full)] if times else []
        return Layout(_repeated(core, operation, tensors, whole, params), None)
    state = as_mask(mask) if is_set_mask else core.modes.mask
    leaves = mask_left_by_repeats(core, state) if is_set_mask else None
    covered = repeats_under(core, state, repeat_times, full, is_given=is_set_mask)
    if core.modes.counts_lanes and into_register:
        covered = [each._replace(times=1) for each in covered[:1]]
    if core.modes.counts_lanes and operation.call == "copy":
        total, times = sum(each.times * each.width for each in covered), repeat_count(repeat_times)
        rows = [Repeats(0, times, total)] if total and times else []
        # Each of these repeats may be many of the vector unit's, whose time goes by the lanes.
        pieces = _repeated(core, operation, tensors, rows, params)
        lanes = times * round_up(total, full)
        return Layout([each._replace(lanes=lanes, repeats=0) for each in pieces], leaves)
    if _has_int4(tensors):
        covered = [pairs for each in covered if (pairs := _in_pairs(core, each)).width]
    return Layout(_repeated(core, operation, tensors, covered, params), leaves)


def _repeated(
    core: Core,
    operation: Operation,
    tensors: Operands,
    covered: list[Repeats],
    params: RepeatParams,
) -> list[Piece]:
    if not covered:
        return []
    call, dst = operation.call or operation.name, tensors.dst

    def held(position: int, tensor: LocalTensor) -> Strides:
        return held_strides(core, call, params, position, covered, tensor.dtype.bits)

    full = _lanes_in_a_repeat(operation, tensors)
    dst_strides = Strides() if operation.compares else held(0, dst)
    # A tensor beyond those that `params` describes is the destination, accumulated.
    described = len(given_strides(params)) - 1
    given = [each for each in tensors.sources if each]
    strides = [held(position, each) for position, each in enumerate(given[:described], 1)]
    pieces: list[Piece] = []
    for repeats in covered:
        steps = iter(strides)
        sources = [
            repeats.region(each, *next(steps, dst_strides)) if each else None
            for each in tensors.sources
        ]
        if operation.compares:
            target = _bits(dst, repeats, full, full)
        else:
            target = repeats.region(dst, *dst_strides)
        if not pieces:
            written = Operand(target, dst_strides)
            for number, read in enumerate(zip(filter(None, sources), strides, strict=False)):
                check_repeated(core, operation, written, Operand(*read), number == 1, covered)
        if tensors.selector:
            step = 0 if operation is SELECT_REPEATING else full
            sources.insert(0, _bits(tensors.selector, repeats, full, step))
        pieces.append(Piece(target, sources, repeats.times * repeats.width, repeats.times))
    return pieces


def _first(tensor: LocalTensor, lanes: int) -> Region:
    return tensor.first(lanes // 2 if tensor.dtype is dtypes.int4b_t else lanes)


def _bits(tensor: LocalTensor, repeats: Repeats, full: int, step: int) -> Region:
    """Return the bits of some repeats of `full` lanes, each `step` bits after the one before."""
    lanes, pitch = repeats.lanes, step // 8
    address = tensor.address + repeats.first * pitch
    region = Region(tensor.buffer, dtypes.bit, address, full // 8, ((repeats.times, pitch),))
    if repeats.width < full:
        region.lanes = slice(lanes) if isinstance(lanes, int) else lanes
    return tensor.checked(region)


def _lanes_in_a_repeat(operation: Operation, tensors: Operands) -> int:
    target = 1 if operation.compares else tensors.dst.dtype.itemsize
    return REPEAT_BYTES // max(tensors.dtype.itemsize, target)


def _has_int4(tensors: Operands) -> bool:
    return tensors.dtype is dtypes.int4b_t or tensors.dst.dtype is dtypes.int4b_t


def _in_pairs(core: Core, repeats: Repeats) -> Repeats:
    """Return the lanes that fill whole bytes of int4, and report any others."""
    lanes = repeats.lanes
    if isinstance(lanes, int):
        paired = repeats._replace(lanes=lanes - lanes % 2)
    else:
        paired = repeats._replace(lanes=lanes[[lane ^ 1 in lanes for lane in lanes]])
    if paired.width != repeats.width:
        core.report(
            "illegal",
            "a cast of int4b_t covers only one of the two lanes of a byte.",
            "make the count or the mask even, and set the bits of a bitmap in pairs.",
        )
    return paired
