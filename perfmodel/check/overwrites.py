"""Overlapping copies on one pipe, which may finish in either order.

That matters only if they write different bytes, and somebody then reads those.
"""

from __future__ import annotations

from typing import NamedTuple

from ..findings import Finding, FindingLog
from ..isa.access import bytes_of, read
from ..isa.instructions import Instruction
from ..isa.operations import Flow
from ..isa.regions import BLOCK_BYTES, Memory, Region
from .conflicts import Access, Setup, race


class _Undecided(NamedTuple):
    """Why some bytes are undefined: `earlier` may land on them after a later copy."""

    earlier: Access
    finding: Finding


class Overwrites:
    """An overlap is noted before the later copy, judged after it, and settled by what follows."""

    def __init__(self, setup: Setup, findings: FindingLog) -> None:
        self._findings = findings
        self._setup = setup
        self.noted: list[tuple[Access, Access, tuple[int, int], bytes | None]] = []
        """The overlaps of the instruction about to take effect, each with the bytes before it."""
        self.unsettled: dict[Memory, dict[tuple[int, int], _Undecided]] = {}
        """Ranges that either of two copies may have written last: a race once they are read."""

    def note(self, earlier: Access, later: Access, shared: tuple[int, int]) -> None:
        self.noted.append((earlier, later, shared, self._contents(earlier.region)))

    def judge(self) -> None:
        """Decide on the overlaps noted, now that the later copy has taken effect."""
        # Oldest first, so that a range is blamed on the copy which may finish last.
        for earlier, later, shared, before in reversed(self.noted):
            if self._is_harmless(earlier, later, shared, before):
                continue
            pipe, mine, theirs = (
                self._setup.pipe_of(later.instruction),
                later.region,
                earlier.region,
            )
            finding = race(
                self._setup,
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
            self.unsettled.setdefault(mine.buffer.memory, {})[span] = _Undecided(earlier, finding)
        self.noted.clear()

    def settle(self, access: Access) -> None:
        """Report a read of undecided bytes, or settle those that are written anew."""
        region = access.region
        ranges = self.unsettled[region.buffer.memory]
        for (low, high), undecided in list(ranges.items()):
            if region.high <= low or high <= region.low:
                continue
            if not access.writes:
                if _reads_undecided(region, undecided, low, high):
                    self._findings.add(ranges.pop((low, high)).finding)
            elif region.is_contiguous and not _may_overtake(access, undecided.earlier):
                del ranges[low, high]
                for rest in ((low, region.low), (region.high, high)):
                    if rest[0] < rest[1]:
                        ranges[rest] = undecided
        if not ranges:
            del self.unsettled[region.buffer.memory]

    def _contents(self, region: Region) -> bytes | None:
        return read(bytes_of(region), region).tobytes() if self._setup.has_values else None

    def _is_harmless(
        self, earlier: Access, later: Access, shared: tuple[int, int], before: bytes | None
    ) -> bool:
        if Flow.ATOMIC in (earlier.instruction.operation.flow, later.instruction.operation.flow):
            return False
        if before is None:
            return _presumably_identical(earlier.instruction, later.instruction, shared)
        return before == self._contents(earlier.region)


def _reads_undecided(region: Region, undecided: _Undecided, low: int, high: int) -> bool:
    in_range = region.overlap(Region(region.buffer, region.dtype, low, high - low))
    return in_range is not None and region.overlap(undecided.earlier.region) is not None


def _may_overtake(later: Access, earlier: Access) -> bool:
    """Whether a copy may finish before an earlier one. Across pipes that is a race anyway."""
    pipe = earlier.instruction.pipe
    is_behind_it = (later.instruction.block, later.instruction.pipe) == (
        earlier.instruction.block,
        pipe,
    )
    return is_behind_it and later.instruction.after[pipe] < earlier.instruction.number


def _presumably_identical(
    earlier: Instruction, later: Instruction, shared: tuple[int, int]
) -> bool:
    """Without values: the same load again, or one line redoing part of a block to end a tail."""
    if later.reads[0].buffer.memory.is_global:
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
