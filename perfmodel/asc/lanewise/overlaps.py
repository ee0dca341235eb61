"""Where the destination of a lane-wise call may lie on one of its sources."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

from ...isa.operations import Operation
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES, Region
from ..core import Core
from .lanes import Repeats
from .strides import Strides
from .support import emulates

_ACCUMULATING = ("add", "sub", "mul", "max", "min", "add_relu", "sub_relu")
"""The calls whose second source may be what an earlier repeat wrote."""
_COINCIDE = "let the destination and the source coincide exactly, or keep them apart."


class Operand(NamedTuple):
    """A tensor of a call in repeats: all that its first piece touches, and how it steps."""

    region: Region
    strides: Strides


class _Clash(enum.Enum):
    WITHIN_A_REPEAT = enum.auto()
    BETWEEN_REPEATS = enum.auto()


def check_counted(core: Core, operation: Operation, target: Region, source: Region) -> None:
    """Report a source of a call by count that lies less than a repeat from the destination."""
    if not _is_comparable(core, operation, target, source):
        return
    distance = target.low - source.low
    if 0 < abs(distance) < min(REPEAT_BYTES, target.nbytes):
        # The vendor states the rule for calls in repeats. A destination that trails its source
        # overwrites only what has been read, so by count that is no more than doubtful.
        message = f"{operation.name} writes {abs(distance)} bytes from a source, within one repeat."
        _report(core, "race" if distance > 0 else "doubtful", target, message, _COINCIDE)


def check_repeated(
    core: Core,
    operation: Operation,
    target: Operand,
    source: Operand,
    is_second: bool,
    pieces: Sequence[Repeats],
) -> None:
    """Report a source that one repeat overwrites in part, or that a later one reads back."""
    written, name = target.region, operation.call or operation.name
    if not _is_comparable(core, operation, written, source.region):
        return
    dtype = written.dtype
    distance = (source.region.address - written.address) // BLOCK_BYTES
    blocks = tuple((each.times, each.blocks(BLOCK_BYTES // dtype.itemsize)) for each in pieces)
    clash = _clash(distance, target.strides, source.strides, blocks)
    if clash is _Clash.WITHIN_A_REPEAT:
        message = f"within a repeat, the destination of {name} overlaps a source only in part."
        _report(core, "race", written, message, _COINCIDE)
    elif clash:
        types = core.chip.calls["accumulation"].types
        stays = not (target.strides.repeat and source.strides.repeat)
        if name not in _ACCUMULATING:
            remedy = f"make one call for each repeat. Only {', '.join(_ACCUMULATING)} accumulate."
        elif not (is_second and stays):
            remedy = "pass the running total as src1, with a repeat stride of 0."
        elif dtype.name in types or emulates(core, f"accumulation in {dtype}"):
            return
        else:
            remedy = f"accumulate in {', '.join(types)}, or make one call for each repeat."
        message = f"a repeat of {name} reads what an earlier one wrote, which may not have landed."
        _report(core, "race", written, message, remedy)


def _is_comparable(core: Core, operation: Operation, target: Region, source: Region) -> bool:
    """Whether two operands are of one width in one memory. The checker judges the others."""
    if target.buffer.memory is not source.buffer.memory or operation.compares:
        return False
    if operation.widens and target.dtype is not source.dtype and target.overlap(source):
        message = f"{operation.call} into {target.dtype} overlaps a source of {source.dtype}."
        _report(core, "race", target, message, "keep them apart.")
    return target.dtype.bits == source.dtype.bits


@functools.lru_cache(maxsize=4096)
def _clash(
    distance: int, target: Strides, source: Strides, pieces: tuple[tuple[int, tuple[int, ...]], ...]
) -> _Clash | None:
    """Follow the repeats block by block. Each piece is a number of repeats, and their blocks."""
    clash = None
    written: set[int] = set()
    for number, blocks in enumerate(blocks for times, blocks in pieces for _ in range(times)):
        writes = [number * target.repeat + block * target.block for block in blocks]
        reads = [distance + number * source.repeat + block * source.block for block in blocks]
        if writes != reads and not set(writes).isdisjoint(reads):
            return _Clash.WITHIN_A_REPEAT
        if not written.isdisjoint(reads):
            clash = _Clash.BETWEEN_REPEATS
        written.update(writes)
    return clash


def _report(core: Core, kind: str, target: Region, message: str, remedy: str) -> None:
    # With the pipe named, the checker's finding of the same overlap is folded into this one.
    pipe = core.kind.pipes[core.pipe_of["vector"]].name
    core.report(kind, message, remedy, pipe=pipe, buffer=target.buffer.describe())
