"""Races among the pipes of one core, judged by each instruction's vector clock."""

from __future__ import annotations

from ..execute.access import read
from ..execute.values import bytes_of
from ..findings import Finding, FindingLog
from ..isa.instructions import MTE2, MTE3, PIPE_NAMES, PIPES, SCALAR, VECTOR, Instruction
from ..isa.operations import CLEAN_CACHE, SET_VALUE, Flow
from ..isa.regions import BLOCK_BYTES, Memory, Region
from ..options import Options
from .conflicts import Access, commute, race

Overwrite = tuple[Access, Region, tuple[int, int], bytes | None]
"""An unfinished copy, the region of a later one on its pipe, the bytes they share, and what the
earlier copy left in memory."""


class _Trail:
    """One pipe's reads, or its writes, of one memory: the latest for each footprint, in order."""

    __slots__ = ("accesses", "high", "low", "newest")

    def __init__(self, region: Region) -> None:
        self.accesses: dict[object, Access] = {}
        self.low, self.high = region.low, region.high
        self.newest = 0

    def add(self, access: Access) -> None:
        region, instruction = access.region, access.instruction
        layout = region.axes if region.scatter is None else id(region)
        key = region.address, region.run, layout, instruction.site, instruction.operation.flow
        self.accesses.pop(key, None)
        self.accesses[key] = access
        self.newest = instruction.number
        if region.low < self.low:
            self.low = region.low
        if region.high > self.high:
            self.high = region.high


class PipeRaces:
    def __init__(self, options: Options, findings: FindingLog) -> None:
        self._findings = findings
        self._has_values = not options.timing_only
        self._line_bytes = options.chip.scalar.cache_line_bytes
        implicit = {(SCALAR, SCALAR)}
        if options.auto_sync or options.chip.features.register_vectors:
            implicit.add((VECTOR, VECTOR))
        if options.auto_sync:
            implicit |= {pair for pipe in PIPES for pair in ((SCALAR, pipe), (pipe, SCALAR))}
        self._implicit = implicit
        """Pairs of pipes that the hardware or the compiler keeps in order."""
        self._trails: dict[int, dict[Memory, dict[tuple[int, bool], _Trail]]] = {}
        self._unsettled: dict[Memory, dict[tuple[int, int], Finding]] = {}
        """Bytes that either of two copies may have written last: a race once they are read."""

    def check(self, block: int, instruction: Instruction) -> list[Overwrite]:
        """Report an instruction's races, but return those that depend on what it writes."""
        memories = self._trails.setdefault(block, {})
        if instruction.operation is CLEAN_CACHE:
            self._clean(memories, instruction)
        overwritten: list[Overwrite] = []
        accesses = [Access(block, instruction, region, False) for region in instruction.reads]
        accesses += [Access(block, instruction, region, True) for region in instruction.writes]
        for access in accesses:
            memory = access.region.buffer.memory
            if memory in self._unsettled:
                self._settle(access)
            if memory in memories:
                self._compare(access, memories[memory], overwritten)
        for access in accesses:
            trails = memories.setdefault(access.region.buffer.memory, {})
            key = instruction.pipe, access.writes
            if key not in trails:
                trails[key] = _Trail(access.region)
            trails[key].add(access)
        return overwritten

    def _compare(
        self, access: Access, trails: dict[tuple[int, bool], _Trail], overwritten: list[Overwrite]
    ) -> None:
        _, instruction, region, writes = access
        pipe, low, high = instruction.pipe, region.low, region.high
        for (other, wrote), trail in trails.items():
            if not (writes or wrote) or high <= trail.low or trail.high <= low:
                continue
            finished = instruction.after[other]
            if other == SCALAR != pipe and wrote and self._is_cached(trail):
                finished = 0  # no flag gets a store out of the scalar cache
            elif trail.newest <= finished or (other, pipe) in self._implicit:
                continue
            for earlier in reversed(trail.accesses.values()):
                if earlier.instruction.number <= finished:
                    break
                if high <= earlier.region.low or earlier.region.high <= low:
                    continue
                shared = region.overlap(earlier.region)
                if not shared or (wrote and writes and commute(earlier.instruction, instruction)):
                    continue
                if other == pipe and pipe in (MTE2, MTE3):
                    overwritten.append((earlier, region, shared, self._contents(earlier.region)))
                else:
                    self._findings.add(race(earlier, access, shared, *_explain(earlier, pipe)))

    @staticmethod
    def _is_cached(trail: _Trail) -> bool:
        newest = next(reversed(trail.accesses.values()), None)
        return newest is not None and _is_cached_store(newest)

    def _contents(self, region: Region) -> bytes | None:
        return read(bytes_of(region), region).tobytes() if self._has_values else None

    def judge_overwrites(
        self, block: int, instruction: Instruction, overwritten: list[Overwrite]
    ) -> None:
        """Two copies on one pipe may finish in either order, which matters if they differ."""
        pipe = PIPE_NAMES[instruction.pipe]
        for earlier, region, shared, before in overwritten:
            if before is None:
                harmless = _presumably_identical(earlier.instruction, instruction, shared)
            else:
                harmless = before == self._contents(earlier.region)
            if harmless and instruction.operation.flow is earlier.instruction.operation.flow:
                continue
            finding = race(
                earlier,
                Access(block, instruction, region, True),
                shared,
                "and copies on one pipe may finish in either order",
                f"put pipe_barrier(PipeID.PIPE_{pipe}) between them, or keep them apart.",
            )
            if region.buffer.memory.is_global and region.buffer.role != "workspace":
                self._findings.add(finding)  # the caller reads it
                continue
            if not (region.is_contiguous and earlier.region.is_contiguous):
                shared = max(region.low, earlier.region.low), min(region.high, earlier.region.high)
            self._unsettled.setdefault(region.buffer.memory, {})[shared] = finding

    def _settle(self, access: Access) -> None:
        region = access.region
        unsettled = self._unsettled[region.buffer.memory]
        for low, high in list(unsettled):
            if region.high <= low or high <= region.low:
                continue
            if not access.writes:
                if region.overlap(Region(region.buffer, region.dtype, low, high - low)):
                    self._findings.add(unsettled.pop((low, high)))
            elif region.is_contiguous and region.low <= low and high <= region.high:
                del unsettled[low, high]
        if not unsettled:
            del self._unsettled[region.buffer.memory]

    def _clean(
        self, memories: dict[Memory, dict[tuple[int, bool], _Trail]], clean: Instruction
    ) -> None:
        for memory, trails in memories.items():
            trail = trails.get((SCALAR, True))
            if trail and memory.is_global:
                trail.accesses = {
                    key: access
                    for key, access in trail.accesses.items()
                    if not cleans(clean, access.region, self._line_bytes)
                }

    def release(self, block: int) -> None:
        self._trails.pop(block, None)


def cleans(clean: Instruction, stored: Region, line_bytes: int) -> bool:
    """Whether cleaning the scalar cache writes back the line of a stored element."""
    return all(
        line.buffer.memory is stored.buffer.memory
        and line.low // line_bytes == stored.low // line_bytes
        for line in clean.operands
    )


def _is_cached_store(access: Access) -> bool:
    return access.instruction.operation is SET_VALUE and access.region.buffer.memory.is_global


def _explain(earlier: Access, pipe: int) -> tuple[str, str]:
    """Return why two accesses are unordered, and what would order them."""
    if _is_cached_store(earlier):
        return (
            "which is still in the scalar cache",
            "call data_cache_clean_and_invalid after the store.",
        )
    first, second = PIPE_NAMES[earlier.instruction.pipe], PIPE_NAMES[pipe]
    if first == second:
        return (
            "with no barrier between them",
            f"put pipe_barrier(PipeID.PIPE_{first}) between them.",
        )
    return (
        "and no flag orders them",
        f"set_flag(HardEvent.{first}_{second}, id) after the first and wait_flag before the "
        "second, or pass the buffer through a TQue.",
    )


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
    return is_sliver and earlier.site == later.site and later.operation.flow is Flow.COPY
