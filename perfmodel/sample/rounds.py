"""The fast engine for cube cores that work through tiles: a few rounds stand for all.

A round is a tile for each core. Rounds repeat their instructions but not their cost, since each
finds another part of its operands in L2. So L2 is first shown the whole launch, which needs no
timing. Then the rounds are clustered by their traffic with HBM, and one of each is simulated,
with the misses that it had in its own place.

The thresholds here trade time for error, and describe no hardware.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..hardware.kinds import PROGRAM
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.operations import Flow
from ..isa.regions import Allocation, Region
from ..isa.roster import CUBE
from ..isa.stream import Block, Program, Row, has_signals
from ..timing.cache import Cache
from ..timing.core import Readiness
from ..timing.engine import Engine
from ..timing.memory import MemorySystem
from ..timing.plans import Plans
from ..timing.timeline import BlockTimeline, Timeline
from .followers import Parted, finishing_cycles, keep_in_step, parted, preparing
from .reuse import Touch, touches_of

_SHORTEST_ROUND = 128
"""In instructions of one core. Shorter tiles are joined, so that a round's ends matter little."""
_FEWEST_CLUSTERS, _MOST_CLUSTERS = 4, 16
_INSTRUCTIONS = 100_000
"""About how many to simulate, beside the rounds that stand for themselves."""
_SETTLING = 8
"""Cores start in step, and get in each other's way for some rounds until they have fallen out of
it. In a long run so many are simulated first, and stand for no others."""
_MOST_DRIFT, _MOST_CORES = 2, 0.9
"""How many rounds that share of the cores may stray, if a round is to be a stretch of time."""
_SURELY_HELD, _JUST_SEEN = 0.95, 1 / 32
"""Shares of L2 that may be replaced while a region stays: since it was fetched, or since it hit."""
_MOST_FINISHING = 0.05
"""What vector cores may need to finish the results, as a share of the cube's least time."""
_APART = 1 << 48
"""What each simulated round adds to its addresses, so that its accesses can be told apart."""


class _Stream(NamedTuple):
    """What follows from a block's rows."""

    bounds: Array
    """The position at which each round starts, and then the block's length."""
    work: Array
    """For each round, the least time of its busiest pipe."""
    positions: Array
    touches: Array
    """For each access to GM, its position and the number of its touch."""
    rounds: Array
    moments: Array
    """For the same, its round, and about when it happens."""


class _Scripted(Cache):
    """An L2 in which the accesses that missed in the whole launch miss again, and no others."""

    def __init__(self, chip: Chip) -> None:
        super().__init__(chip.l2)
        self.answers: dict[tuple[Allocation, int, bool], list[tuple[int, int, float]]] = {}
        self._sizes: dict[tuple[Region, int], int] = {}

    def access(
        self, region: Region, shift: int, allocate: bool, writing: bool
    ) -> tuple[int, int, float]:
        place = region.buffer.memory.allocation, region.low + shift, writing
        if answers := self.answers.get(place):
            return answers.pop(0)
        shape = region, shift % self._sector
        if shape not in self._sizes:
            self._sizes[shape] = self._touched(*shape).size * self._sector
        return self._sizes[shape], 0, 0.0


class _Miss(NamedTuple):
    round: int
    touch: Touch
    shift: int
    answer: tuple[int, int, float]


class _Crew(NamedTuple):
    """The blocks of a launch, by their part in a product."""

    cubes: list[Parted]
    helpers: list[Block]
    starts: list[int]
    """For each helper, how many of its instructions the cubes wait for."""


def time_by_rounds(
    program: Program, chip: Chip, cache: Cache, readiness: Readiness, most_instructions: int
) -> Timeline | None:
    """Time a program by some of its rounds, or return None if it is not made of many."""
    crew = _crew_of(program, chip, most_instructions)
    if crew is None:
        return None
    blocks, survey = [each.work for each in crew.cubes], _Survey(program, chip, cache)
    shapes = {each.shape: each for each in blocks}
    surveyed = {shape: survey.of(block) for shape, block in shapes.items()}
    streams = [surveyed[each.shape] for each in blocks]
    count = max(len(each.work) for each in streams)
    work = np.array([np.pad(each.work, (0, count - len(each.work))) for each in streams])
    clusters = min(max(_INSTRUCTIONS * count // program.length, _FEWEST_CLUSTERS), _MOST_CLUSTERS)
    clusters = min(clusters, count // 2 - 2)  # at most half of the rounds are simulated
    if clusters < _FEWEST_CLUSTERS or _cores_stray(work):
        return None
    least = work.sum(1).max()
    is_alone = not crew.helpers and not has_signals(program.rows)
    if not is_alone and finishing_cycles(program, crew.cubes, chip) > _MOST_FINISHING * least:
        return None
    around = [survey.around(*each, least) for each in zip(crew.helpers, crew.starts, strict=True)]
    misses = _misses(blocks + crew.helpers, streams + around, survey.touches, cache)
    groups = _grouped(streams, work, misses, clusters)
    kept = [_shortened(*each, groups) for each in zip(crew.cubes, streams, strict=True)]
    shorter = replace(program, blocks=kept + crew.helpers)
    timeline = Engine(shorter, chip, _scripted(chip, misses, groups), readiness).finish()
    _extend(timeline.blocks[: len(kept)], crew.cubes, streams, groups, work)
    return _in_full(timeline, program, len(kept))


def _crew_of(program: Program, chip: Chip, most_instructions: int) -> _Crew | None:
    """Return None unless cube cores do the bulk of the work, each at its own pace."""
    kind = chip.kind(program.blocks[0].kind)
    whole = [each for each in program.blocks if each.kind == kind.name]
    helpers = program.blocks[len(whole) :]
    if kind.pipe_with("cube") is None or len(whole) > kind.count:
        return None
    # Vector cores are simulated in full, so they must have by far the fewer instructions.
    if sum(each.length for each in helpers) > min(program.length // 4, most_instructions):
        return None
    cubes = [parted(each) for each in whole]
    is_awaited = any(each.opening.rows for each in cubes)
    starts = [preparing(each, is_awaited) for each in helpers]
    if not all(each.work.parts for each in cubes) or keep_in_step(cubes, helpers, starts):
        return None
    firsts = [row.first for row in program.rows]
    if any(each.pipe == PROGRAM and each.operation.flow is not Flow.SIGNAL for each in firsts):
        return None
    return _Crew(cubes, helpers, starts)


def _cores_stray(work: Array) -> bool:
    done = np.where(work > 0, work.cumsum(1), np.nan)  # a core that has finished does not stray
    drift = np.quantile(np.nanmax(abs(done - np.nanmedian(done, axis=0)), axis=1), _MOST_CORES)
    return bool(drift > _MOST_DRIFT * work.max())


def _grouped(
    streams: list[_Stream], work: Array, misses: list[_Miss], clusters: int
) -> dict[int, Array]:
    """Return the rounds to simulate, in order, each with those that it stands for."""
    count = work.shape[1]
    traffic = np.zeros(count)
    for miss in misses:
        traffic[miss.round] += miss.answer[1] * (not miss.touch.writes) + miss.answer[2]
    # Only rounds that the same cores have are alike. The first and last stand for themselves.
    groups: dict[int, Array] = {}
    edges = {0, *range(min(_SETTLING, count // 8)), *(len(each.work) for each in streams)}
    for first, end in itertools.pairwise(sorted(edges)):
        is_long = end - first > clusters + 2
        alone = (first, end - 1) if is_long else range(first, end)
        groups |= {number: np.array([number]) for number in alone}
        if is_long:
            groups |= _clustered(clusters, np.arange(first + 1, end - 1), traffic / work.sum(0))
    return dict(sorted(groups.items()))


def _scripted(chip: Chip, misses: list[_Miss], groups: dict[int, Array]) -> _Scripted:
    cache = _Scripted(chip)
    for number, (region, writes, _), shift, answer in misses:
        if number in groups:
            place = region.buffer.memory.allocation, region.low + shift + _offset(groups, number)
            cache.answers.setdefault((*place, writes), []).append(answer)
    return cache


def _in_full(timeline: Timeline, program: Program, cubes: int) -> Timeline:
    """Give a sample its whole blocks, and delay the helpers that finish after the cubes."""
    sampled = timeline.blocks[:cubes]
    for block, each in zip(program.blocks[:cubes], sampled, strict=True):
        each.block = block
    skipped = max(x.end + x.skipped_cycles for x in sampled) - max(x.end for x in sampled)
    for each in timeline.blocks[cubes:]:
        each.skipped_cycles = skipped * (each.end > min(x.end for x in sampled))
    return replace(timeline, program=program, cycles=timeline.cycles + skipped)


class _Survey:
    def __init__(self, program: Program, chip: Chip, cache: Cache) -> None:
        assert chip.cube is not None
        rows, plans = program.rows, Plans(chip, chip.kind(CUBE), MemorySystem(chip, cache))
        of_cubes = {row for x in program.blocks if x.kind == CUBE for row in x.counts()}
        self._numbers = {row: number for number, row in enumerate(rows)}
        own = [touches_of(row) for row in rows]
        self.touches = [(row, touch) for row, some in zip(rows, own, strict=True) for touch in some]
        self._counts = np.array([len(each) for each in own])
        self._stores = np.array([any(touch.writes for touch in each) for each in own])
        self._pipes = np.array([row.first.pipe for row in rows])
        rate = chip.cube.nz_bytes_per_cycle
        self._cycles = np.array(
            [
                fixed.cycles + fixed.gap
                if row in of_cubes and (fixed := plans[row].fixed)
                else sum(touch.region.nbytes for touch in some) / rate
                for row, some in zip(rows, own, strict=True)
            ]
        )

    def _rows_of(self, block: Block) -> Array:
        number_of = self._numbers.__getitem__
        parts = [
            np.tile(np.fromiter(map(number_of, x.rows), np.int32), x.times) for x in block.parts
        ]
        return np.concatenate([np.empty(0, np.int32), *parts])

    def _accesses(self, rows: Array) -> tuple[Array, Array]:
        """Return the position of each access to GM, and the number of its touch."""
        counts = self._counts[rows]
        positions = np.repeat(np.arange(len(rows)), counts)
        within = np.arange(len(positions)) - (counts.cumsum() - counts)[positions]
        return positions, (self._counts.cumsum() - self._counts)[rows[positions]] + within

    def around(self, block: Block, start: int, end: float) -> _Stream:
        """Survey a vector core. Its first `start` instructions come before all rounds, and the
        others after their `end`. None is left out, so all count as the first round."""
        positions, touches = self._accesses(self._rows_of(block))
        moments = positions - start + np.where(positions < start, 0, end + 1)
        return _Stream(np.empty(0), np.empty(0), positions, touches, 0 * positions, moments)

    def of(self, block: Block) -> _Stream:
        rows = self._rows_of(block)
        bounds = [0]
        for end in (np.flatnonzero(self._stores[rows]) + 1).tolist():
            if end - bounds[-1] >= _SHORTEST_ROUND and len(rows) - end >= _SHORTEST_ROUND:
                bounds.append(end)
        cycles, pipes = self._cycles[rows], self._pipes[rows]
        busy = [np.add.reduceat(cycles * (pipes == x), bounds) for x in np.unique(self._pipes)]
        work, edges = np.max(busy, axis=0), np.array([*bounds, len(rows)])
        positions, touches = self._accesses(rows)
        moments = np.interp(positions, edges, [0, *work.cumsum()])
        rounds = edges.searchsorted(positions, side="right") - 1
        return _Stream(edges, work, positions, touches, rounds, moments)


def _misses(
    blocks: list[Block], streams: list[_Stream], touches: list[tuple[Row, Touch]], cache: Cache
) -> list[_Miss]:
    """Show L2 every access in order of time, but for loads that are sure to hit."""
    order = np.argsort(np.concatenate([each.moments for each in streams]), kind="stable")
    numbers = np.concatenate([each.touches for each in streams])[order]
    rounds = np.concatenate([each.rounds for each in streams])[order]
    addresses = [x.addresses_at(y.positions) for x, y in zip(blocks, streams, strict=True)]
    shifts = np.concatenate(addresses)[order] - np.array([x.address for x, _ in touches])[numbers]
    forms: dict[object, int] = {}
    regions = [touch.region for _, touch in touches]
    keys = [
        (x.buffer.memory.allocation, x.run, x.axes, y.writes)
        for x, (_, y) in zip(regions, touches, strict=True)
    ]
    kinds = np.array([forms.setdefault(key, len(forms)) for key in keys])
    lows = np.array([each.low for each in regions])[numbers] + shifts
    places = lows * len(forms) + kinds[numbers]  # one number for an address and its form
    held_until: dict[int, float] = {}
    admitted, misses = 0.0, []
    for index, place in enumerate(places.tolist()):
        if held_until.get(place, -1.0) > admitted:
            continue
        touch, shift = touches[numbers[index]][1], int(shifts[index])
        answer = touched, missing, _ = cache.access(touch.region, shift, touch.cached, touch.writes)
        if touch.cached:
            if not touch.writes:
                share = _SURELY_HELD if missing == touched else _JUST_SEEN
                held_until[place] = admitted + share * cache.capacity
            admitted += missing
        if missing or answer[2]:
            misses.append(_Miss(int(rounds[index]), touch, shift, answer))
    return misses


def _clustered(clusters: int, rounds: Array, traffic: Array) -> dict[int, Array]:
    """Group rounds of like traffic, and return each group under its most typical member."""
    rounds = rounds[np.argsort(traffic[rounds], kind="stable")]
    values = traffic[rounds]
    # Half by rank and half by value, so that neither the common nor the costly ones are lumped.
    scale = np.linspace(0, 1, len(rounds)) + (values - values[0]) / (np.ptp(values) or 1)
    labels = np.minimum(scale / scale[-1] * clusters, clusters - 1).astype(np.int64)
    groups = (rounds[labels == label] for label in np.unique(labels))
    return {int(x[abs(traffic[x] - traffic[x].mean()).argmin()]): x for x in groups}


def _offset(groups: dict[int, Array], number: int) -> int:
    return list(groups).index(number) * _APART


def _shortened(cube: Parted, stream: _Stream, groups: dict[int, Array]) -> Block:
    parts = []
    for number in groups:
        if number < len(stream.work):
            part = cube.work.between(*stream.bounds[number : number + 2].tolist())
            parts.append(part._replace(addresses=part.addresses + _offset(groups, number)))
    return replace(cube.work, parts=[x for x in (cube.opening, *parts, cube.closing) if x.rows])


def _extend(
    timelines: list[BlockTimeline],
    cubes: list[Parted],
    streams: list[_Stream],
    groups: dict[int, Array],
    work: Array,
) -> None:
    """Let each simulated round stand for its group: in time, and in the weight of its steps."""
    spans = np.zeros(work.shape)
    for core, (timeline, cube, stream) in enumerate(zip(timelines, cubes, streams, strict=True)):
        steps, first, began = timeline.in_program_order(), cube.opening.length, timeline.start
        for number in (each for each in groups if each < len(stream.work)):
            own = steps[first : (first := first + int(np.diff(stream.bounds)[number]))]
            weight = float(work[core, groups[number]].sum() / work[core, number])
            offset = _offset(groups, number)
            for step in own:
                step.weight, step.address = weight, step.address - offset
            spans[core, number], began = own[-1].end - began, own[-1].end
    for number, members in groups.items():
        # One core's luck in one round does not last, so all get the round's mean pace.
        pace = spans[:, number].sum() / work[:, number].sum()
        left_out = work[:, members].sum(1) - work[:, number]
        for timeline, cycles in zip(timelines, (pace * left_out).tolist(), strict=True):
            timeline.skipped_cycles += cycles
