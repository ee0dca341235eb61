"""Overlapping copies on one pipe, which may finish in either order.

That matters only if they write different bytes, and somebody then reads those.
"""

from __future__ import annotations

from typing import NamedTuple

from ..findings import Finding, FindingLog
from ..isa.access import read
from ..isa.instructions import MTE2, PIPE_NAMES, Instruction
from ..isa.operations import Flow
from ..isa.regions import BLOCK_BYTES, Memory, Region
from ..launch.options import Options
from ..values.execute import bytes_of
from .conflicts import Access, race


class _Doubt(NamedTuple):
    """Why some bytes are undefined: `earlier` may land on them after a later copy."""

    earlier: Access
    finding: Finding


class Overwrites:
    """An overlap is noted before the later copy, judged after it, and settled by what follows."""

    def __init__(self, options: Options, findings: FindingLog) -> None:
        self._findings = findings
        self._has_values = not options.timing_only
        self.noted: list[tuple[Access, Access, tuple[int, int], bytes | None]] = []
        """The overlaps of the instruction about to take effect, each with the bytes before it."""
        self.unsettled: dict[Memory, dict[tuple[int, int], _Doubt]] = {}
        """Ranges that either of two copies may have written last: a race once they are read."""

    def note(self, earlier: Access, later: Access, shared: tuple[int, int]) -> None:
        self.noted.append((earlier, later, shared, self._contents(earlier.region)))

    def judge(self) -> None:
        """Decide on the overlaps noted, now that the later copy has taken effect."""
        # Oldest first, so that a range's doubt is that of the copy which may finish last.
        for earlier, later, shared, before in reversed(self.noted):
            if self._is_harmless(earlier, later, shared, before):
                continue
            pipe, mine, theirs = PIPE_NAMES[later.instruction.pipe], later.region, earlier.region
            finding = race(
                earlier,
                later,
                shared,
                "and copies on one pipe may finish in either order",
                f"put pipe_barrier(PipeID.PIPE_{pipe}) between them, or keep them apart.",
            )
            if mine.buffer.memory.is_global and mine.buffer.role != "workspace":
                self._findings.add(finding)  # the caller reads it
                continue
            span = max(mine.low, theirs.low), min(mine.high, theirs.high)
            self.unsettled.setdefault(mine.buffer.memory, {})[span] = _Doubt(earlier, finding)
        self.noted.clear()

    def settle(self, access: Access) -> None:
        """Report a read of bytes in doubt, or end the doubt over those that are written anew."""
        region = access.region
        doubts = self.unsettled[region.buffer.memory]
        for (low, high), doubt in list(doubts.items()):
            if region.high <= low or high <= region.low:
                continue
            if not access.writes:
                if _reads_doubt(region, doubt, low, high):
                    self._findings.add(doubts.pop((low, high)).finding)
            elif region.is_contiguous and not _may_overtake(access, doubt.earlier):
                del doubts[low, high]
                for rest in ((low, region.low), (region.high, high)):
                    if rest[0] < rest[1]:
                        doubts[rest] = doubt
        if not doubts:
            del self.unsettled[region.buffer.memory]

    def _contents(self, region: Region) -> bytes | None:
        return read(bytes_of(region), region).tobytes() if self._has_values else None

    def _is_harmless(
        self, earlier: Access, later: Access, shared: tuple[int, int], before: bytes | None
    ) -> bool:
        if Flow.ATOMIC in (earlier.instruction.operation.flow, later.instruction.operation.flow):
            return False
        if before is None:
            return _presumably_identical(earlier.instruction, later.instruction, shared)
        return before == self._contents(earlier.region)


def _reads_doubt(region: Region, doubt: _Doubt, low: int, high: int) -> bool:
    in_range = region.overlap(Region(region.buffer, region.dtype, low, high - low))
    return in_range is not None and region.overlap(doubt.earlier.region) is not None


def _may_overtake(later: Access, earlier: Access) -> bool:
    """Whether a copy may finish before an earlier one. Across pipes that is a race anyway."""
    pipe = earlier.instruction.pipe
    is_behind_it = (later.block, later.instruction.pipe) == (earlier.block, pipe)
    return is_behind_it and later.instruction.after[pipe] < earlier.instruction.number


def _presumably_identical(
    earlier: Instruction, later: Instruction, shared: tuple[int, int]
) -> bool:
    """Without values: the same load again, or one line redoing part of a block to end a tail."""
    if later.pipe == MTE2:
        footprints = [
            [
                (each.buffer.memory, each.address, each.run, each.axes)
                for each in copy.reads + copy.writes
            ]
            for copy in (earlier, later)
        ]
        return footprints[0] == footprints[1]
    is_sliver = (
        shared[1] - shared[0] < BLOCK_BYTES and later.writes[0].high > earlier.writes[0].high
    )
    return is_sliver and earlier.site == later.site
