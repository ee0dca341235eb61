"""Races among the pipes of one core, judged by each instruction's vector clock."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from ..findings import Finding, FindingLog
from ..hardware.kinds import PROGRAM, CoreKind
from ..isa.cube import CubeOperation, Mmad
from ..isa.instructions import Clock, Instruction
from ..isa.operations import CLEAN_CACHE, COPYING, RAW_STORE, SET_VALUE, Flow
from ..isa.regions import REPEAT_BYTES, Memory, Region
from .conflicts import Access, Setup, cleans, commute, race
from .history import History
from .overwrites import Overwrites

_Histories = dict[tuple[int, bool], History]
"""A memory's histories, by pipe and by whether they write."""

_LANEWISE = (Flow.LANES, Flow.SELECT)


class _Accessed:
    """One block's accesses to one memory. Those of a stream never meet, and are only listed."""

    __slots__ = ("_histories", "_listed", "high", "is_written", "low")

    def __init__(self, first: Region) -> None:
        self.low = self.high = first.low
        self.is_written = False
        self._listed: list[Access] = []
        self._histories: _Histories = {}

    def add(self, access: Access) -> None:
        _, region, writes = access
        self._listed.append(access)
        if region.low < self.low:
            self.low = region.low
        if region.high > self.high:
            self.high = region.high
        if writes:
            self.is_written = True

    def histories(self) -> _Histories:
        for access in self._listed:
            key = access.instruction.pipe, access.writes
            if key not in self._histories:
                self._histories[key] = History(access.region)
            self._histories[key].add(access)
        self._listed.clear()
        return self._histories


class PipeRaces:
    """Keeps a history of each running block's accesses, to compare its later instructions with."""

    def __init__(self, setup: Setup, findings: FindingLog, overwrites: Overwrites) -> None:
        self._setup = setup
        self._findings = findings
        self._overwrites = overwrites
        pairs = {name: _kept_in_order(kind, setup.auto_sync) for name, kind in setup.kinds.items()}
        self._implicit = [pairs[setup.roster.seat(x).kind] for x in range(setup.roster.size)]
        """For each core."""
        self._blocks: dict[int, dict[Memory, _Accessed]] = defaultdict(dict)
        self._implied: dict[int, Clock] = {}
        """What each block's program has waited for through the compiler's flags. The recorder
        leaves out those for instructions that have long finished."""

    def check(self, instruction: Instruction) -> None:
        """Report an instruction's races with those before it, and remember its accesses."""
        if instruction.operation.flow in _LANEWISE and not instruction.repeats:
            self._check_own_operands(instruction)
        self.check_accesses(instruction, _accesses(instruction))

    def check_locally(self, instruction: Instruction) -> None:
        local = [x for x in _accesses(instruction) if not x.region.buffer.memory.is_global]
        self._check(self._blocks[instruction.block], local)

    def check_accesses(self, instruction: Instruction, accesses: list[Access]) -> None:
        """The same as `check`, for some of its accesses, which must include all those in GM."""
        memories = self._blocks[instruction.block]
        if instruction.operation is CLEAN_CACHE:
            self._clean(memories, instruction)
        self._check(memories, accesses)

    def release(self, block: int) -> None:
        self._blocks.pop(block, None)
        self._implied.pop(block, None)

    def may_race(self, access: Access) -> bool:
        """Whether an access could conflict with an earlier one of its block."""
        accessed = self._blocks[access.instruction.block].get(access.region.buffer.memory)
        return accessed is not None and (access.writes or accessed.is_written)

    def finished_before(self, scalar: Instruction) -> Clock:
        """Return what is certain to have finished before the program's latest instruction."""
        implied = self._implied.get(scalar.block)
        return scalar.after if implied is None else list(map(max, scalar.after, implied))

    def _check(self, memories: dict[Memory, _Accessed], accesses: list[Access]) -> None:
        for access in accesses:
            _, region, writes = access
            memory = region.buffer.memory
            if memory in self._overwrites.unsettled:
                self._overwrites.settle(access)
            accessed = memories.get(memory)
            if accessed is None:
                memories[memory] = _Accessed(region)
            elif (
                (writes or accessed.is_written)
                and region.low < accessed.high
                and accessed.low < region.high
            ):
                self._compare(access, accessed.histories())
        for access in accesses:
            memories[access.region.buffer.memory].add(access)

    def _compare(self, access: Access, histories: _Histories) -> None:
        instruction, region, writes = access
        pipe, low, high = instruction.pipe, region.low, region.high
        for (other, wrote), history in histories.items():
            if not (writes or wrote) or high <= history.low or history.high <= low:
                continue
            finished = instruction.after[other]
            if other == PROGRAM and pipe != PROGRAM and wrote and region.buffer.memory.is_global:
                finished = 0  # no flag gets a store out of the scalar cache
            elif history.newest <= finished:
                continue
            elif (other, pipe) in self._implicit[instruction.block]:
                if pipe != PROGRAM or other == PROGRAM:
                    if wrote and type(instruction.operation) is Mmad:
                        self._check_short_mmad(access, history)
                    continue
                finished = self.finished_before(instruction)[other]
                if not _is_unsynchronised(access):
                    self._imply_flag(instruction, history.overlaps(region, finished))
                    continue
            for earlier, shared in history.overlaps(region, finished):
                if wrote and writes and commute(earlier, access):
                    continue
                if _take_turns(earlier, access):
                    continue
                if other == pipe and wrote and writes and instruction.operation.flow in COPYING:
                    self._overwrites.note(earlier, access, shared)
                else:
                    explanation = _explain(self._setup, earlier, access)
                    self._findings.add(race(self._setup, earlier, access, shared, *explanation))

    def _check_short_mmad(self, access: Access, history: History) -> None:
        """The cube keeps its sums in order, unless an Mmad is shorter than its pipeline."""
        instruction = access.instruction
        if not access.writes or history.newest != instruction.number - 1:
            return
        for earlier, shared in history.overlaps(access.region, history.newest - 1):
            operation = earlier.instruction.operation
            if type(operation) is Mmad and operation.needs_barrier:
                cause = f"and the first has only {operation.product.fractals} fractals of sums"
                remedy = "put pipe_barrier(PipeID.PIPE_M) after so small an mmad."
                self._findings.add(race(self._setup, earlier, access, shared, cause, remedy))

    def _imply_flag(self, scalar: Instruction, found: list[tuple[Access, tuple[int, int]]]) -> None:
        if found:
            latest = found[0][0].instruction
            clock = list(map(max, self.finished_before(scalar), latest.after))
            clock[latest.pipe] = latest.number
            self._implied[scalar.block] = clock

    def _check_own_operands(self, instruction: Instruction) -> None:
        """Report a call whose early repeats overwrite what its later ones have yet to read."""
        for target in instruction.writes:
            for source in instruction.reads:
                if target.high <= source.low or source.high <= target.low:
                    continue
                runs_ahead = target.low > source.low or target.high > source.high
                # A fused function loads a single element before its loop, and stores one after.
                is_streamed = all(each.nbytes > each.dtype.itemsize for each in (source, target))
                is_long = max(source.nbytes, target.nbytes) > REPEAT_BYTES
                if runs_ahead and is_streamed and is_long and (shared := target.overlap(source)):
                    write = Access(instruction, target, True)
                    self._findings.add(_overtaken(self._setup, write, shared))

    def _clean(self, memories: dict[Memory, _Accessed], clean: Instruction) -> None:
        for memory, accessed in memories.items():
            if memory.is_global and (PROGRAM, True) in (histories := accessed.histories()):
                histories[PROGRAM, True].forget(
                    partial(cleans, clean, line_bytes=self._setup.line_bytes)
                )


def _kept_in_order(kind: CoreKind, auto_sync: bool) -> set[tuple[int, int]]:
    """Return the pairs of pipes that the hardware or the compiler keeps in order."""
    pairs = set()
    for number, pipe in enumerate(kind.pipes):
        if pipe.in_order or (pipe.auto_barriers and auto_sync):
            pairs.add((number, number))
        if auto_sync:
            pairs.add((PROGRAM, number))  # a scalar read is over before the next call is issued
            if kind.has_auto_flags:
                pairs.add((number, PROGRAM))
    return pairs


def _accesses(instruction: Instruction) -> list[Access]:
    accesses = [Access(instruction, region, False) for region in instruction.reads]
    return accesses + [Access(instruction, region, True) for region in instruction.writes]


def _take_turns(earlier: Access, later: Access) -> bool:
    """Whether a cube core orders two accesses with no flag."""
    first, second = earlier.instruction.operation, later.instruction.operation
    if not isinstance(first, CubeOperation) or not isinstance(second, CubeOperation):
        return False
    if earlier.instruction.pipe == later.instruction.pipe:
        # The library loads the next scales with no barrier after the Fixpipe that used the last.
        return not earlier.writes and later.region.buffer.memory.space == "FB"
    # The unit flag's other direction is in the clocks.
    return not earlier.writes and first.has_unit_flag and second.has_unit_flag


def _overtaken(setup: Setup, write: Access, shared: tuple[int, int]) -> Finding:
    return race(
        setup,
        write,
        write._replace(writes=False),
        shared,
        "since the destination overlaps a source and runs ahead of it",
        "let the destination and the source coincide exactly, or keep them apart.",
    )


def _is_cached_store(access: Access) -> bool:
    return access.instruction.operation is SET_VALUE and access.region.buffer.memory.is_global


def _is_unsynchronised(access: Access) -> bool:
    """Whether the compiler puts no flag before a scalar access, even with auto-sync."""
    return access.instruction.operation is RAW_STORE or _is_cached_store(access)


def _explain(setup: Setup, earlier: Access, later: Access) -> tuple[str, str]:
    """Return why two accesses are unordered, and what would order them."""
    if _is_cached_store(earlier):
        return (
            "which is still in the scalar cache",
            "call data_cache_clean_and_invalid after the store.",
        )
    first, second = setup.pipe_of(earlier.instruction), setup.pipe_of(later.instruction)
    if _is_unsynchronised(later):
        return (
            "and the compiler puts no flag before that kind of store",
            f"set_flag(HardEvent.{first}_S, id) after the first and wait_flag before the second.",
        )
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
