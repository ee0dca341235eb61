"""One instruction's access to one region, and the report when two of them race."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ..findings import Finding, distinct_sites
from ..hardware.kinds import PROGRAM, CoreKind
from ..isa.casts import Saturation
from ..isa.instructions import Instruction
from ..isa.operations import Flow
from ..isa.regions import Buffer, Region
from ..isa.roster import Roster


class Setup(NamedTuple):
    """What the checker must know of a launch."""

    roster: Roster
    kinds: Mapping[str, CoreKind]
    line_bytes: int
    cache_bytes: int
    """Both are of the scalar cache."""
    auto_sync: bool
    has_values: bool
    saturate: Saturation
    has_direct_paths: bool
    """Whether a core can reach the local spaces of others in its block."""

    def kind_of(self, core: int) -> CoreKind:
        return self.kinds[self.roster.seat(core).kind]

    def pipe_of(self, instruction: Instruction) -> str:
        return self.kind_of(instruction.block).pipes[instruction.pipe].name

    def cores_of(self, first: Instruction, second: Instruction) -> str:
        if self.roster.is_mixed:
            return (
                f"on {self.roster.describe(first.block)} and {self.roster.describe(second.block)}"
            )
        return f"on cores {first.block} and {second.block}"


class Access(NamedTuple):
    instruction: Instruction
    region: Region
    writes: bool

    def describe(self, setup: Setup) -> str:
        verb = "writes" if self.writes else "reads"
        return f"{self.instruction.operation.name} on {setup.pipe_of(self.instruction)} {verb}"


_new = tuple.__new__
"""Makes a named tuple in half the time of its constructor."""


def accesses_in_gm(instruction: Instruction) -> list[Access]:
    """Return them all, but for a pipe's reads of what nothing may write, which race with nothing.

    The program's own are kept, because they push other lines out of the scalar cache.
    """
    accesses = []
    for region in instruction.reads:
        memory = region.buffer.memory
        if memory.is_global and (not memory.is_read_only or instruction.pipe == PROGRAM):
            accesses.append(_new(Access, (instruction, region, False)))
    for region in instruction.writes:
        if region.buffer.memory.is_global:
            accesses.append(_new(Access, (instruction, region, True)))
    return accesses


def atomic_kind(write: Access) -> Hashable | None:
    """Return how an atomic write combines: its operation, its type and where its elements begin."""
    operation, region = write.instruction.operation, write.region
    if operation.flow is not Flow.ATOMIC:
        return None
    return operation.compute, region.dtype.name, region.address % region.dtype.itemsize


def commute(first: Access, second: Access) -> bool:
    """Whether two writes are atomics of one kind, which may land in either order."""
    kind = atomic_kind(first)
    return kind is not None and kind == atomic_kind(second)


def cleans(clean: Instruction, stored: Region, line_bytes: int) -> bool:
    """Whether cleaning the scalar cache writes back the line of a stored element."""
    return all(
        line.buffer.memory is stored.buffer.memory
        and line.low // line_bytes == stored.low // line_bytes
        for line in clean.operands
    )


def race(
    setup: Setup, earlier: Access, later: Access, shared: tuple[int, int], cause: str, remedy: str
) -> Finding:
    """Describe two accesses to the bytes `shared` that nothing puts in order."""
    kind = f"{'write' if later.writes else 'read'}-after-{'write' if earlier.writes else 'read'}"
    buffer, other = later.region.buffer, earlier.region.buffer
    if earlier.writes and later.writes and atomic_kind(earlier) and atomic_kind(later):
        cause += f"; they combine {earlier.region.dtype} and {later.region.dtype} elements"
        remedy = "give atomics on one place the same operation and type, or put them in order."
    if _overlap_by_accident(buffer, other):
        names = " and ".join(sorted((buffer.name, other.name)))
        cause += f"; {names} overlap in {buffer.memory.space}"
        remedy = f"move {names} apart: an address is in bytes, a length in elements."
    return Finding(
        "race",
        f"{kind}: {later.describe(setup)} what {earlier.describe(setup)}, {cause}.",
        remedy,
        distinct_sites(earlier.instruction.site, later.instruction.site),
        core=later.instruction.block,
        pipe=setup.pipe_of(later.instruction),
        buffer=buffer.describe(),
        byte_range=buffer.relative(*shared),
    )


def _overlap_by_accident(first: Buffer, second: Buffer) -> bool:
    """Whether two local buffers straddle each other, as no view of one within the other would."""
    low, high = sorted((first, second), key=lambda each: each.start)
    return not first.memory.is_global and low.start < high.start < low.end < high.end
