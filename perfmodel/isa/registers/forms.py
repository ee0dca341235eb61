"""The few kinds of register instruction, from which every call of a vector function is made.

A register is 256 bytes. So is a mask, with a byte of 0 or 1 for each of its bits: a lane obeys
the bit at its own first byte. Every method takes many instructions at once, one a row.

Each kind answers three questions, which must agree: what the result is, which of its bytes are
tainted by tainted sources, and which bytes of the sources are needed for some bytes of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..casts import Saturation
from ..dtypes import Array, DataType
from ..fused import RegisterStep
from ..meaning import results_of
from ..operations import Operation
from ..regions import BLOCK_BYTES, REPEAT_BYTES

BYTES = np.arange(REPEAT_BYTES)
NOTHING = -1
"""In a table of bytes: one that is zero in a result, or that a store leaves out."""


def any_in_lane(flags: Array, lane: int) -> Array:
    """Return a column for each lane, which is set if any of its bytes is."""
    if lane > np.uint64().itemsize:
        return np.asarray(flags.reshape(len(flags), -1, lane).any(axis=2))
    return np.asarray(np.ascontiguousarray(flags).view(f"u{lane}") != 0)


def over_lane(flags: Array, lane: int) -> Array:
    """The inverse: give each byte the flag of its lane."""
    if lane > np.uint64().itemsize:
        return np.repeat(flags, lane, axis=1)
    return np.asarray(flags * np.ones(lane, np.uint8).view(f"u{lane}")).view(np.bool_)


@dataclass(frozen=True, eq=False, kw_only=True)
class Form:
    """What instructions have in common if they differ only in registers, addresses and numbers."""

    cost: RegisterStep | None = None
    """What it is charged as. None is for a part of a call that another part pays for."""
    sources: int = 0
    lane: int = 1
    """The bytes that one bit of its mask governs."""
    mask_byte: int = 0
    """Which bit of a lane that is."""

    def active(self, mask: Array) -> Array:
        """Return the bytes that a mask turns on."""
        if self.lane == BLOCK_BYTES:  # a block moves if any of its lanes is on
            return over_lane(any_in_lane(mask, self.lane), self.lane)
        return over_lane(mask[:, self.mask_byte :: self.lane], self.lane)


@dataclass(frozen=True, eq=False, kw_only=True)
class Computation(Form):
    """An instruction from registers to a register."""

    is_steered: ClassVar[bool] = False
    """Whether its last source says which lanes of its first reach the result."""

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        """Return the result, before its mask applies."""
        raise NotImplementedError

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        raise NotImplementedError

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        """`sources` are their values, if those are known."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class Lanewise(Computation):
    """A lane is as wide as the wider type. The narrower one lies somewhere within it."""

    operation: Operation
    source: DataType
    target: DataType
    source_part: int = 0
    target_part: int = 0
    scalar_at: int | None = None
    """The place of its scalar among the operands, if it has one."""
    counts: bool = False
    """Whether that scalar is the instruction's own number, and not one given with each call."""
    saturates: bool | None = None
    """None where it follows the run's setting."""

    def _elements(self, registers: Array, dtype: DataType, part: int) -> Array:
        return registers.view(dtype.numpy)[:, part :: self.lane // dtype.itemsize]

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        source, count = self.source, len(numbers)
        operands = [self._elements(each, source, self.source_part).reshape(-1) for each in sources]
        if self.scalar_at is not None:
            as_bits = numbers.astype(f"u{source.itemsize}").view(source.numpy)
            scalars = numbers.astype(source.numpy) if self.counts else as_bits
            operands.insert(self.scalar_at, np.repeat(scalars, REPEAT_BYTES // self.lane))
        if self.saturates is not None:
            saturate = Saturation(floats=self.saturates, integers=self.saturates)
        (values,) = results_of(self.operation, operands, self.target, saturate)
        if self.target.itemsize == self.lane:
            return np.ascontiguousarray(values).view(np.uint8).reshape(count, -1)
        result = np.zeros((count, REPEAT_BYTES), np.uint8)
        self._elements(result, self.target, self.target_part)[...] = values.reshape(count, -1)
        return result

    def _carry(self, flags: Array, forwards: bool) -> Array:
        ends = [(self.source.itemsize, self.source_part), (self.target.itemsize, self.target_part)]
        (size, part), (other_size, other_part) = ends if forwards else reversed(ends)
        lanes = over_lane(any_in_lane(flags, size)[:, part :: self.lane // size], self.lane)
        if other_size == self.lane:
            return lanes
        return np.asarray(lanes & (BYTES % self.lane // other_size == other_part))

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        if not tainted:
            return np.zeros((1, REPEAT_BYTES), bool)
        either = np.logical_or.reduce(tainted)
        return either if self.operation.is_bitwise else self._carry(either, forwards=True)

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        needed = wanted if self.operation.is_bitwise else self._carry(wanted, forwards=False)
        return [needed] * self.sources


@dataclass(frozen=True, eq=False, kw_only=True)
class Shuffle(Computation):
    """Each byte of the result is the one of the sources, laid end to end, that `table` names."""

    table: Array | None = None
    """None passes the only source on."""

    def _pick(self, sources: Sequence[Array]) -> Array:
        if self.table is None:
            return sources[0]
        return np.hstack([*sources, np.zeros_like(sources[0][:, :1])])[:, self.table]

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        return self._pick(sources)

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        return self._pick(tainted)

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        if self.table is None:
            return [wanted]
        needed = np.zeros((len(wanted), self.sources * REPEAT_BYTES + 1), bool)
        rows, columns = np.nonzero(wanted)
        needed[rows, self.table[columns]] = True
        return np.hsplit(needed[:, :-1], self.sources)


@dataclass(frozen=True, eq=False, kw_only=True)
class BitChoice(Shuffle):
    """Makes a mask. Of each byte that `table` names, it keeps the bit that `bits` does."""

    bits: Array

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        return np.asarray(self._pick(sources) >> self.bits & 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Histogram(Computation):
    """Counts the bytes of the first source that the third has on, and adds the second's counts."""

    is_steered: ClassVar[bool] = True
    bins: slice
    is_cumulative: bool

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        values, before, mask = sources
        counts = np.zeros((len(values), np.iinfo(np.uint8).max + 1), np.uint16)
        np.add.at(counts, (np.arange(len(values))[:, None], values), mask != 0)
        if self.is_cumulative:
            counts = counts.cumsum(axis=1, dtype=np.uint16)
        return np.asarray(before.view(np.uint16) + counts[:, self.bins]).view(np.uint8)

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        lost = ((tainted[0] & (sources[2] != 0)) | tainted[2]).any(axis=1, keepdims=True)
        return np.asarray(over_lane(any_in_lane(tainted[1], 2), 2) | lost)

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        everything = np.broadcast_to(wanted.any(axis=1, keepdims=True), wanted.shape)
        counted = everything if sources is None else everything & (sources[2] != 0)
        return [counted, over_lane(any_in_lane(wanted, 2), 2), everything]


@dataclass(frozen=True, eq=False, kw_only=True)
class Pick(Computation):
    """A shuffle of the first source's lanes, which the second one steers."""

    is_steered: ClassVar[bool] = True
    squeezes: bool
    """Whether the second is a mask, whose lanes are packed together, or else holds indexes."""

    def _lanes(self, steering: Array) -> tuple[Array, Array]:
        """Return where each lane of the result comes from, and whether it has a source at all."""
        if self.squeezes:
            chosen = steering[:, :: self.lane] != 0
            order = np.argsort(~chosen, axis=1, kind="stable")
            return order, np.take_along_axis(chosen, order, axis=1)
        indexes = steering.view(f"u{self.lane}").astype(np.int64) % (REPEAT_BYTES // self.lane)
        return indexes, np.ones(indexes.shape, bool)

    def _pick(self, data: Array, steering: Array) -> Array:
        order, filled = self._lanes(steering)
        picked = np.take_along_axis(data.view(f"u{self.lane}"), order, axis=1) * filled
        return np.asarray(picked).view(data.dtype)

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        return self._pick(*sources)

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        lost = any_in_lane(tainted[1], self.lane)
        if self.squeezes:  # every lane that comes after a doubtful one may have moved
            kept = sources[1][:, :: self.lane] != 0
            sure = (kept & ~np.logical_or.accumulate(lost, axis=1)).sum(axis=1, keepdims=True)
            lost = lost.any(axis=1, keepdims=True) & (np.arange(lost.shape[1]) >= sure)
        return np.asarray(self._pick(tainted[0], sources[1]) | over_lane(lost, self.lane))

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        everything = np.broadcast_to(wanted.any(axis=1, keepdims=True), wanted.shape)
        lanes = any_in_lane(wanted, self.lane)
        steering = everything if self.squeezes else over_lane(lanes, self.lane)
        if sources is None:
            return [everything, steering]
        order, filled = self._lanes(sources[1])
        needed = np.zeros_like(lanes)
        rows, columns = np.nonzero(lanes & filled)
        needed[rows, order[rows, columns]] = True
        return [over_lane(needed, self.lane), steering]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduction(Computation):
    """Folds each `group` of bytes into a result. The results lie side by side, then zeros.

    Its mask has been applied beforehand, by a choice between the source and a neutral value.
    """

    operation: Operation
    source: DataType
    target: DataType
    group: int
    locate: Callable[..., Any] | None = None
    """For an extreme that is followed by its lane's number: what finds that."""

    @property
    def result_bytes(self) -> int:
        return self.target.itemsize * (2 if self.locate else 1)

    def _placed(self, results: Array) -> Array:
        register = np.zeros((len(results), REPEAT_BYTES), results.dtype)
        register[:, : results.shape[1]] = results
        return register

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        values = sources[0].view(self.source.numpy).astype(self.target.numpy, copy=False)
        (results,) = results_of(self.operation, [values.reshape(-1)], self.target, saturate)
        bits = np.ascontiguousarray(results).view(f"u{results.itemsize}").reshape(len(values), -1)
        if self.locate:
            bits = np.column_stack([bits, self.locate(values, axis=1).astype(bits.dtype)])
        return self._placed(bits.view(np.uint8))

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        return self._placed(over_lane(any_in_lane(tainted[0], self.group), self.result_bytes))

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        results = any_in_lane(wanted, self.result_bytes)[:, : REPEAT_BYTES // self.group]
        return [over_lane(results, self.group)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Computation):
    """A register that depends on no other: a `pattern` of bytes, or a mask of the first lanes."""

    pattern: Array | None = None
    """Without one, the instruction's number says how many lanes are on."""

    def compute(self, sources: Sequence[Array], numbers: Array, saturate: Saturation) -> Array:
        if self.pattern is not None:
            return np.tile(self.pattern, (len(numbers), 1))
        first_lanes = (BYTES // self.lane < numbers[:, None]) & (BYTES % self.lane == 0)
        return np.asarray(first_lanes).view(np.uint8)

    def taint(self, tainted: Sequence[Array], sources: Sequence[Array]) -> Array:
        return np.zeros((1, REPEAT_BYTES), bool)

    def need(self, wanted: Array, sources: Sequence[Array] | None) -> list[Array]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class PortUse(Form):
    """Takes a port of UB. As it is, it starts or ends a stream, whose accesses move the bytes."""

    stores: bool
    cycles: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Access(PortUse):
    """A load or a store. `offsets` says where in UB each byte of the register is."""

    offsets: Array
    alignment: int
    index: DataType | None = None
    """For a gather or a scatter: the type of its last source, which has an index for each lane."""
    index_bytes: int = 0
    """How far one step of that index goes."""
    stream: int | None = None
    """For an unaligned access: the bytes of an element. It follows on from another."""

    def addresses(self, starts: Array, indexes: Array | None) -> Array:
        """Return the address of every byte. Those of `NOTHING` mean nothing."""
        addresses: Any = starts[:, None] + self.offsets
        if self.index is not None and indexes is not None:
            steps = indexes.view(self.index.numpy)[:, : REPEAT_BYTES // self.lane].astype(np.int64)
            addresses += np.repeat(steps * self.index_bytes, self.lane, axis=1)
        return np.asarray(addresses)

    def index_flags(self, flags: Array, of_lanes: bool) -> Array:
        """Turn flags on the bytes of the lanes into flags on those of their indexes, or back."""
        assert self.index is not None
        lanes, size = REPEAT_BYTES // self.lane, self.index.itemsize
        if not of_lanes:
            return over_lane(any_in_lane(flags, size)[:, :lanes], self.lane)
        result = np.zeros_like(flags)
        result[:, : lanes * size] = over_lane(any_in_lane(flags, self.lane), size)
        return result


@dataclass(frozen=True, eq=False, kw_only=True)
class Barrier(Form):
    """Holds back later accesses until earlier ones are over."""

    orders: frozenset[tuple[bool, bool]]
    """For each kind of pair that it orders: whether the earlier stores, and whether the later."""
