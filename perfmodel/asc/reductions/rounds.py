"""Reducing a whole tensor as the 910B's library does: in rounds, and through the scalar unit."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...arithmetic import ceil_div, round_up
from ...isa.access import bytes_of, read
from ...isa.operations import GET_VALUE, RAW_STORE, Operation
from ...isa.reductions import (
    ReduceOrder,
    as_stored_index,
    group_reduction,
    repeat_extreme,
    repeat_sums,
    running_sum,
)
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, MOST_REPEATS, REPEAT_BYTES, Region
from ...record.unknown import UNKNOWN
from ..core import Core
from ..enums import HardEvent
from ..lanewise.lanes import Repeats
from ..tensors import LocalTensor
from .results import keep_extreme, keep_sum
from .steps import Source, issue, lanes_of, results

_WITH_INDEX = ReduceOrder.ORDER_VALUE_INDEX


def sum_by_count(core: Core, dst: LocalTensor, source: Source) -> None:
    """One instruction sums into a register, which the scalar unit then stores."""
    # That register is modelled as the destination, which shows who else is still using it.
    target = dst.first(1, dst.dtype.itemsize)
    part = source.parts[0]
    full = REPEAT_BYTES // dst.dtype.itemsize
    is_prefix = isinstance(part.lanes, int)
    operation = running_sum(full) if is_prefix else _sums(full, part)
    issue(core, operation, target, source.region(), 1)
    core.flags.set_and_wait(HardEvent.V_S)
    total = _peek(core, dst, 0)
    keep_sum(core, dst.dtype, total)
    _store(core, dst, 0, total)
    _release(core)


def sum_by_mask(core: Core, dst: LocalTensor, scratch: LocalTensor, source: Source) -> None:
    full, count = REPEAT_BYTES // dst.dtype.itemsize, source.repeats
    _first_round(core, "sum", scratch, source)
    if count > 1:
        core.vector_barrier()
        core.modes.mask = count, 0  # this round counts its lanes, and leaves that count as bits
        sums, count = scratch.first(count), ceil_div(count, full)
        issue(core, repeat_sums(full), results(scratch, 0, count), sums, count)
        core.vector_barrier()
    if count == 1:
        _hand_over(core, dst, scratch)
        return
    if count > full:
        core.report(
            "illegal",
            f"reduce_sum has {source.repeats} repeats, but sums only the first {full * full}.",
            "split the call, or give a count.",
        )
    core.modes.mask = count = min(count, full)
    issue(core, repeat_sums(full), dst.first(1, dst.dtype.itemsize), scratch.first(count), 1)


def extreme(
    core: Core, kind: str, dst: LocalTensor, scratch: LocalTensor, source: Source, with_index: bool
) -> None:
    """Search the whole repeats, then any ragged rest, and then the two outcomes."""
    search = _search_with_index if with_index else _search
    body, *ragged = source.parts
    search(core, kind, dst, scratch, source._replace(parts=[body]))
    if not ragged:
        return
    core.flags.set_and_wait(HardEvent.V_S)
    of_body = [load(core, dst, place) for place in range(1 + with_index)]
    search(core, kind, dst, scratch, source._replace(parts=ragged))
    core.flags.set_and_wait(HardEvent.V_S)
    of_rest = [load(core, dst, place) for place in range(1 + with_index)]
    _store(core, scratch, 0, of_body[0])
    _store(core, scratch, 1, of_rest[0])
    core.flags.set_and_wait(HardEvent.S_V)
    search(core, kind, dst, scratch, Source.counted(scratch, 2))
    if with_index:
        core.flags.set_and_wait(HardEvent.V_S)
        winner, index = load(core, dst, 1), of_body[1]
        if core.has_values and _index(winner):
            whole = _index(of_rest[1]) + body.times * source.pitch
            index = as_stored_index([whole], dst.dtype.numpy)[0]
        _store(core, dst, 1, index)
        _release(core)


class _Round(NamedTuple):
    """The pairs of value and lane that a round has left in the scratch."""

    first: int
    pairs: int


def _search(core: Core, kind: str, dst: LocalTensor, scratch: LocalTensor, source: Source) -> None:
    """Without an index to trace back, each round overwrites the last."""
    _first_round(core, kind, scratch, source)
    latest, later = _Round(0, source.repeats), 0
    while latest.pairs > 1 or later == 1:  # once it takes a second round, it takes a third
        latest, later = _next_round(core, kind, scratch, latest, 0), later + 1
    _hand_over(core, dst, scratch)


def _search_with_index(
    core: Core, kind: str, dst: LocalTensor, scratch: LocalTensor, source: Source
) -> None:
    itemsize = dst.dtype.itemsize
    if source.repeats == 1:
        _search_repeats(core, kind, dst.first(2, 2 * itemsize), source)
        return
    _first_round(core, kind, scratch, source)
    rounds = [_Round(0, source.repeats)]
    while (latest := rounds[-1]).pairs > 1:
        first = round_up(latest.first + 2 * latest.pairs, BLOCK_BYTES // itemsize)
        rounds.append(_next_round(core, kind, scratch, latest, first))
    core.flags.set_and_wait(HardEvent.V_S)
    pair = index = 0
    for each in reversed(rounds):  # each round's lane says which pair of the round before won
        pair %= each.pairs  # a scratch that runs out of UB holds any lanes at all
        stored = load(core, scratch, each.first + 2 * pair + 1)
        if core.has_values:
            lane = _index(stored)
            index, pair = pair * source.pitch + lane, (pair * REPEAT_BYTES // itemsize + lane) // 2
    _store(core, dst, 0, load(core, scratch, latest.first))
    _store(core, dst, 1, as_stored_index([index], dst.dtype.numpy)[0])
    _release(core)


def _first_round(core: Core, kind: str, scratch: LocalTensor, source: Source) -> None:
    """Reduce each repeat into the scratch: to a sum, or to a value and its lane."""
    full, width = REPEAT_BYTES // scratch.dtype.itemsize, 1 if kind == "sum" else 2
    done = 0
    for part in source.parts:
        for first in range(0, part.times, MOST_REPEATS):
            times = min(MOST_REPEATS, part.times - first)
            some = source._replace(parts=[Repeats(part.first + first, times, part.lanes)])
            target = scratch.checked(results(scratch, done * width, times, width))
            if done:  # in its own source, it writes over what the last instruction read
                core.vector_barrier()
            if kind == "sum":
                issue(core, _sums(full, part), target, some.region(), times)
            else:
                _search_repeats(core, kind, target, some)
            done += times


def _sums(full: int, part: Repeats) -> Operation:
    return group_reduction("whole", "sum", full, lanes_of(part), range(1))


def _search_repeats(core: Core, kind: str, target: Region, source: Source) -> None:
    [part], region = source.parts, source.region()
    lanes = lanes_of(part)
    if isinstance(part.lanes, int):
        core.modes.mask = part.lanes
    keep_extreme(core, kind, region, lanes, source.stride == BLOCKS_PER_REPEAT)
    issue(core, repeat_extreme(kind, lanes, _WITH_INDEX), target, region, part.times)


def _next_round(core: Core, kind: str, scratch: LocalTensor, last: _Round, first: int) -> _Round:
    """Search the values among a round's pairs, which are the even lanes."""
    itemsize = scratch.dtype.itemsize
    per_repeat = REPEAT_BYTES // (2 * itemsize)
    whole, rest = divmod(last.pairs, per_repeat)
    for done, times, pairs in ((0, whole, per_repeat), (whole, 1, rest)):
        if times and pairs:
            if not (done and first):  # in place, the rest writes over what the whole repeats read
                core.vector_barrier()
            address = scratch.address + last.first * itemsize + done * REPEAT_BYTES
            axes = (times, REPEAT_BYTES), (pairs, 2 * itemsize)
            values = Region(scratch.buffer, scratch.dtype, address, itemsize, axes)
            target = results(scratch, first + 2 * done, times, 2)
            if first:  # otherwise it lies within the first round, which has been checked
                scratch.checked(target)
            lanes = range(0, 2 * pairs, 2)
            high, low = divmod((4**pairs - 1) // 3, 2**64)
            core.modes.mask = low, high
            keep_extreme(core, kind, values, lanes, True)
            issue(core, repeat_extreme(kind, lanes, _WITH_INDEX), target, values, times)
    return _Round(first, ceil_div(last.pairs, per_repeat))


def _hand_over(core: Core, dst: LocalTensor, scratch: LocalTensor) -> None:
    core.flags.set_and_wait(HardEvent.V_S)
    _store(core, dst, 0, load(core, scratch, 0))
    _release(core)


def _release(core: Core) -> None:
    core.flags.set_and_wait(HardEvent.S_V)
    core.flags.set_and_wait(HardEvent.S_MTE3)


def load(core: Core, tensor: LocalTensor, place: int) -> Any:
    """Read an element on the scalar unit, bit for bit: it may be an index in a float's type."""
    # The instruction takes its time but names no bytes. A flag has ordered it after the write, and
    # it is over before anything later is issued, so it has no hazard for the kernel to guard.
    reads = (Region(tensor.buffer, tensor.dtype, tensor.address, 0),)
    core.issue(core.pipe_of["scalar"], GET_VALUE, (), reads, reads, 1)
    return _peek(core, tensor, place)


def _peek(core: Core, tensor: LocalTensor, place: int) -> Any:
    if not core.has_values:
        return UNKNOWN
    itemsize = tensor.dtype.itemsize
    region = Region(tensor.buffer, tensor.dtype, tensor.address + place * itemsize, itemsize)
    return read(bytes_of(region), region)[0]


def _store(core: Core, tensor: LocalTensor, place: int, value: Any) -> None:
    core.issue(core.pipe_of["scalar"], RAW_STORE, (tensor.element(place),), (), (value,), 1)


def _index(stored: Any) -> int:
    return int(stored.view(f"u{stored.itemsize}"))
