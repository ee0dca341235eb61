"""Races among the pipes of one core, judged by each instruction's vector clock."""

from __future__ import annotations

from functools import partial

from ..findings import Finding, FindingLog
from ..hardware.kinds import PROGRAM
from ..isa.instructions import Instruction
from ..isa.operations import CLEAN_CACHE, SET_VALUE, Flow
from ..isa.regions import REPEAT_BYTES, Memory
from .conflicts import Access, Rules, cleans, commute, race
from .history import History
from .overwrites import Overwrites

_Histories = dict[tuple[int, bool], History]
"""A memory's histories, by pipe and by whether they write."""

_COPYING = (Flow.COPY, Flow.ATOMIC)
_LANEWISE = (Flow.LANES, Flow.SELECT)


class PipeRaces:
    """Keeps a history of each running block's accesses, to compare its later instructions with."""

    def __init__(self, rules: Rules, findings: FindingLog, overwrites: Overwrites) -> None:
        self._rules = rules
        self._findings = findings
        self._overwrites = overwrites
        self._implicit = set()
        """Pairs of pipes that the hardware or the compiler keeps in order."""
        for number, pipe in enumerate(rules.kind.pipes):
            if pipe.in_order or (pipe.auto_barriers and rules.auto_sync):
                self._implicit.add((number, number))
            if rules.auto_sync:
                self._implicit |= {(PROGRAM, number), (number, PROGRAM)}
        self._histories: dict[int, dict[Memory, _Histories]] = {}

    def check(self, instruction: Instruction) -> None:
        """Report an instruction's races with those before it, and remember its accesses."""
        memories, pipe = self._histories.setdefault(instruction.block, {}), instruction.pipe
        if instruction.operation is CLEAN_CACHE:
            self._clean(memories, instruction)
        elif instruction.operation.flow in _LANEWISE and not instruction.repeats:
            self._check_own_operands(instruction)
        accesses = [Access(instruction, region, False) for region in instruction.reads]
        accesses += [Access(instruction, region, True) for region in instruction.writes]
        for access in accesses:
            memory = access.region.buffer.memory
            if memory in self._overwrites.unsettled:
                self._overwrites.settle(access)
            if memory in memories:
                self._compare(access, memories[memory])
        for access in accesses:
            histories = memories.setdefault(access.region.buffer.memory, {})
            key = pipe, access.writes
            if key not in histories:
                histories[key] = History(access.region)
            histories[key].add(access)

    def release(self, block: int) -> None:
        self._histories.pop(block, None)

    def _compare(self, access: Access, histories: _Histories) -> None:
        instruction, region, writes = access
        pipe, low, high = instruction.pipe, region.low, region.high
        for (other, wrote), history in histories.items():
            if not (writes or wrote) or high <= history.low or history.high <= low:
                continue
            finished = instruction.after[other]
            if other == PROGRAM and pipe != PROGRAM and wrote and region.buffer.memory.is_global:
                finished = 0  # no flag gets a store out of the scalar cache
            elif history.newest <= finished or (other, pipe) in self._implicit:
                continue
            for earlier, shared in history.overlaps(region, finished):
                if wrote and writes and commute(earlier.instruction, instruction):
                    continue
                if other == pipe and instruction.operation.flow in _COPYING:
                    self._overwrites.note(earlier, access, shared)
                else:
                    explanation = _explain(self._rules, earlier, access)
                    self._findings.add(race(self._rules, earlier, access, shared, *explanation))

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
                    self._findings.add(_overtaken(self._rules, write, shared))

    def _clean(self, memories: dict[Memory, _Histories], clean: Instruction) -> None:
        for memory, histories in memories.items():
            if memory.is_global and (PROGRAM, True) in histories:
                histories[PROGRAM, True].forget(
                    partial(cleans, clean, line_bytes=self._rules.line_bytes)
                )


def _overtaken(rules: Rules, write: Access, shared: tuple[int, int]) -> Finding:
    return race(
        rules,
        write,
        write._replace(writes=False),
        shared,
        "since the destination overlaps a source and runs ahead of it",
        "let the destination and the source coincide exactly, or keep them apart.",
    )


def _is_cached_store(access: Access) -> bool:
    return access.instruction.operation is SET_VALUE and access.region.buffer.memory.is_global


def _explain(rules: Rules, earlier: Access, later: Access) -> tuple[str, str]:
    """Return why two accesses are unordered, and what would order them."""
    if _is_cached_store(earlier):
        return (
            "which is still in the scalar cache",
            "call data_cache_clean_and_invalid after the store.",
        )
    first, second = rules.pipe_of(earlier.instruction), rules.pipe_of(later.instruction)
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
