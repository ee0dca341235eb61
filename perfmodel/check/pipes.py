"""Races among the pipes of one core, judged by each instruction's vector clock."""

from __future__ import annotations

from functools import partial

from ..findings import Finding, FindingLog
from ..isa.instructions import MTE2, MTE3, PIPE_NAMES, PIPES, SCALAR, VECTOR, Instruction
from ..isa.operations import CLEAN_CACHE, SET_VALUE, Flow
from ..isa.regions import REPEAT_BYTES, Memory
from ..launch.options import Options
from .conflicts import Access, cleans, commute, race
from .history import Trail
from .overwrites import Overwrites

_Trails = dict[tuple[int, bool], Trail]
"""A memory's trails, by pipe and by whether they write."""

_LANEWISE = (Flow.LANES, Flow.SELECT)


class PipeRaces:
    """Keeps a trail of each running block's accesses, to compare its later instructions with."""

    def __init__(self, options: Options, findings: FindingLog, overwrites: Overwrites) -> None:
        self._findings = findings
        self._overwrites = overwrites
        self._line_bytes = options.chip.scalar.cache_line_bytes
        implicit = {(SCALAR, SCALAR)}
        if options.auto_sync or options.chip.features.register_vectors:
            implicit.add((VECTOR, VECTOR))
        if options.auto_sync:
            implicit |= {pair for pipe in PIPES for pair in ((SCALAR, pipe), (pipe, SCALAR))}
        self._implicit = implicit
        """Pairs of pipes that the hardware or the compiler keeps in order."""
        self._trails: dict[int, dict[Memory, _Trails]] = {}

    def check(self, block: int, instruction: Instruction) -> None:
        """Report an instruction's races with those before it, and remember its accesses."""
        memories, pipe = self._trails.setdefault(block, {}), instruction.pipe
        if instruction.operation is CLEAN_CACHE:
            self._clean(memories, instruction)
        elif pipe == VECTOR and not instruction.repeats:
            self._check_own_operands(block, instruction)
        accesses = [Access(block, instruction, region, False) for region in instruction.reads]
        accesses += [Access(block, instruction, region, True) for region in instruction.writes]
        for access in accesses:
            memory = access.region.buffer.memory
            if memory in self._overwrites.unsettled:
                self._overwrites.settle(access)
            if memory in memories:
                self._compare(access, memories[memory])
        for access in accesses:
            trails = memories.setdefault(access.region.buffer.memory, {})
            key = pipe, access.writes
            if key not in trails:
                trails[key] = Trail(access.region)
            trails[key].add(access)

    def release(self, block: int) -> None:
        self._trails.pop(block, None)

    def _compare(self, access: Access, trails: _Trails) -> None:
        _, instruction, region, writes = access
        pipe, low, high = instruction.pipe, region.low, region.high
        for (other, wrote), trail in trails.items():
            if not (writes or wrote) or high <= trail.low or trail.high <= low:
                continue
            finished = instruction.after[other]
            if other == SCALAR and pipe != SCALAR and wrote and region.buffer.memory.is_global:
                finished = 0  # no flag gets a store out of the scalar cache
            elif trail.newest <= finished or (other, pipe) in self._implicit:
                continue
            for earlier, shared in trail.overlaps(region, finished):
                if wrote and writes and commute(earlier.instruction, instruction):
                    continue
                if other == pipe and pipe in (MTE2, MTE3):
                    self._overwrites.note(earlier, access, shared)
                else:
                    self._findings.add(race(earlier, access, shared, *_explain(earlier, pipe)))

    def _check_own_operands(self, block: int, instruction: Instruction) -> None:
        """Report a call whose early repeats overwrite what its later ones have yet to read."""
        if instruction.operation.flow not in _LANEWISE:
            return
        for target in instruction.writes:
            for source in instruction.reads:
                if target.high <= source.low or source.high <= target.low:
                    continue
                runs_ahead = target.low > source.low or target.high > source.high
                # A fused function loads a single element before its loop, and stores one after.
                is_streamed = all(each.nbytes > each.dtype.itemsize for each in (source, target))
                is_long = max(source.nbytes, target.nbytes) > REPEAT_BYTES
                if runs_ahead and is_streamed and is_long and (shared := target.overlap(source)):
                    self._findings.add(_overtaken(Access(block, instruction, target, True), shared))

    def _clean(self, memories: dict[Memory, _Trails], clean: Instruction) -> None:
        for memory, trails in memories.items():
            if memory.is_global and (SCALAR, True) in trails:
                trails[SCALAR, True].forget(partial(cleans, clean, line_bytes=self._line_bytes))


def _overtaken(write: Access, shared: tuple[int, int]) -> Finding:
    return race(
        write,
        write._replace(writes=False),
        shared,
        "since the destination overlaps a source and runs ahead of it",
        "let the destination and the source coincide exactly, or keep them apart.",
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
        "second; move that pair if you have it. Or pass the buffer through a TQue.",
    )
