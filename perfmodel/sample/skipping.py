"""The fast engine: the exact one, with its steady stretches cut out.

Every core is simulated. When all have been in their loops for long enough to show a steady pace,
the engine is stopped, and each core's stream jumps ahead by as many periods as it would run in the
same time. The pipelines carry on as if nothing had happened, as a film does at a cut.

L2 is shown every access that is cut out, a slice of time at a time. A pace holds only while L2
answers as it did when that was measured. So a slice whose traffic with HBM is different ends the
gap, and is charged between the old pace and the next one.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..isa.dtypes import Array
from ..record.recorder import InstructionLimitError
from ..timing.core import Core
from ..timing.engine import Engine
from ..timing.timeline import UNKNOWN, Gap, Timeline
from .lanes import Body, Clock, CoreLane, Cuts, Lane, WaveLane
from .pace import Pace, Window
from .periods import Loop, Loops
from .warming import Warmer

_FEWEST_SKIPPED = 4
"""A loop with no more periods left than this is not worth measuring."""
_SLICES = 24
"""A slice is at most this part of the run, which bounds the harm of a wrong charge."""
_SAME_TRAFFIC = 0.02
_MOST_ODD_SLICES = 3
_INSTRUCTIONS_A_LOOK = 2000


class _OddSlice(NamedTuple):
    """Time that was cut out at a pace which did not hold, and must be charged again."""

    gap: int
    cycles: float
    pace: Pace
    traffic: Array


@dataclass
class _Regime:
    """A way of seeing the running cores as lanes, and how long it has held."""

    window: Window
    odd: list[_OddSlice] = field(default_factory=list)


class Skipper:
    def __init__(self, engine: Engine, keeps_contents: bool, most_instructions: int) -> None:
        self._engine, self._most_instructions = engine, most_instructions
        self._chip = chip = engine.machine.chip
        cache = engine.machine.memory.cache
        self._warmer = Warmer(engine.program, cache, chip.l2.sector_bytes, keeps_contents)
        self._loops, self._clock = Loops(), Clock()
        self._bodies: dict[object, Body] = {}
        self._cuts: dict[Core, Cuts] = {}
        self._gaps: list[tuple[float, float, list[Core]]] = []
        """For each gap: when it was cut, the start of what it resembles, and the cores in it."""
        self._begun: list[tuple[int, int]] = []
        self._regimes: dict[object, _Regime] = {}

    def run(self) -> Timeline:
        env, simulated = self._engine.env, 0
        step = self._chip.cycles_per_ns * 1000
        while env.peek() != UNKNOWN:
            env.run(until=max(env.now + step, env.peek() + 1))
            before, simulated = simulated, self._simulated()
            wait = self._look()
            # Look again when a pace may be known, but never after very little work or very much.
            per_cycle = max(simulated - before, 1) / step
            most = _INSTRUCTIONS_A_LOOK / per_cycle
            step = (
                min(max(wait, most / 8), most, 4 * step) if wait < UNKNOWN else min(most, 2 * step)
            )
        timeline = self._engine.finish()
        for (at, since, cores), cycles in zip(self._gaps, self._clock.gaps, strict=True):
            timeline.gaps.append(Gap(at, cycles, since))
            for core in cores:
                core.timeline.skipped_cycles += cycles
        timeline.cycles += sum(self._clock.gaps)
        return timeline

    def _simulated(self) -> int:
        count = sum(len(x.steps) for each in self._engine.dispatchers for x in each.timelines)
        if count > self._most_instructions:
            raise InstructionLimitError(
                f"this run has {self._engine.program.length:,} instructions, and too few of them "
                f"repeat steadily to stay within the limit of {self._most_instructions:,}. Use a "
                "larger tile or a smaller shape, or raise max_instructions (--max-instructions)."
            )
        return count

    def _look(self) -> float:
        """Cut a gap if any regime allows one. Return how long until one might."""
        now, wait = self._engine.env.now + sum(self._clock.gaps), UNKNOWN
        views = self._views()
        self._regimes = {
            key: self._regimes.get(key) or _Regime(Window(lanes, now))
            for key, lanes in views.items()
        }
        for key, lanes in views.items():
            regime = self._regimes[key]
            pace = regime.window.pace(lanes, now, self._chip, self._warmer)
            if not isinstance(pace, Pace):
                wait = min(wait, pace)
                continue
            self._charge_again(regime.odd, pace)
            if self._cut(regime, lanes, pace):
                # Only what encloses this regime has a window that still means anything.
                keys = list(views)
                self._regimes = {each: self._regimes[each] for each in keys[: keys.index(key) + 1]}
                after = self._views().get(key)
                if after:
                    regime.window = Window(after, self._engine.env.now + sum(self._clock.gaps))
                return pace.span
        return wait

    def _views(self) -> dict[object, list[Lane]]:
        """Return the ways in which everything that is running is periodic, outermost first."""
        dispatchers, views = self._engine.dispatchers, dict[object, list[Lane]]()
        first = dispatchers[0]
        if len(dispatchers) == 1 and len(first.waiting) > _FEWEST_SKIPPED * first.kind.count:
            waves = WaveLane(first, self._begun, self._clock)
            if waves.remaining > _FEWEST_SKIPPED and not first.waiting[0].has_signals:
                views["waves", waves.kind] = [waves]
        found: dict[Core, list[Loop]] = {}
        parked = []
        for core in (core for each in dispatchers for core in each.running.values()):
            position = core.cursor.position
            loops = [
                loop
                for loop in self._loops.around(core.timeline.block, position)
                if loop.stop - position > _FEWEST_SKIPPED * loop.period
            ]
            if loops:
                found[core] = loops
            elif core.is_parked:
                parked.append(core)
            else:
                return views
        for level in (0, -1) if found else ():
            key = tuple((core, loops[level]) for core, loops in found.items())
            if key not in views:
                lanes = [self._lane(core, loop) for core, loop in key]
                # Cores count each other's signals, so all must lose the same ones or none.
                are_in_step = len({lane.signals for lane in lanes}) == 1
                if are_in_step and not (parked and lanes[0].signals):
                    views[key] = list(lanes)
        return views

    def _lane(self, core: Core, loop: Loop) -> CoreLane:
        block = core.timeline.block
        if (key := (block.shape, loop)) not in self._bodies:
            self._bodies[key] = Body.of(block.between(loop.start, loop.start + loop.period).rows)
        if core not in self._cuts:
            self._cuts[core] = Cuts(len(core.issued), len(self._gaps))
        return CoreLane(core, loop, self._bodies[key], self._cuts[core], self._clock, self._chip)

    def _cut(self, regime: _Regime, lanes: list[Lane], pace: Pace) -> bool:
        """Cut out as much as goes at this pace. Return whether that was anything."""
        slowest = float(pace.periods.max())
        room = (np.array([lane.remaining - 1 for lane in lanes]) * pace.periods).min()
        run = self._engine.env.now + sum(self._clock.gaps) + room
        most = int(min(room, pace.reach) / slowest + 1e-9)
        if most < 1 or not all(lane.is_inside for lane in lanes):
            return False
        plans = [self._warmer.plan(lane.upcoming()) for lane in lanes]
        gap, turns, odd = len(self._gaps), 0, list[_OddSlice]()
        jumps = np.zeros(len(lanes), np.int64)
        while turns < most and len(odd) < _MOST_ODD_SLICES:
            # Slices taper off, so that there is room to measure again after an odd one.
            step = max(min(int(run / _SLICES / slowest), (int(room / slowest) - turns) // 2), 1)
            step = min(step, most - turns)
            turns += step
            further = np.rint(turns * slowest / pace.periods).astype(np.int64)
            further = np.minimum(further, [lane.remaining for lane in lanes])
            spans = list(zip(plans, jumps.tolist(), further.tolist(), strict=True))
            traffic = np.array(self._warmer.warm(spans)) / (step * slowest)
            jumps = further
            if odd or abs(traffic - pace.traffic).sum() > _SAME_TRAFFIC * pace.scale:
                odd.append(_OddSlice(gap, step * slowest, pace, traffic))
                # Go on to where the traffic has settled, so that the next pace is the lasting one.
                if (
                    len(odd) > 1
                    and abs(traffic - odd[-2].traffic).sum() <= _SAME_TRAFFIC * pace.scale
                ):
                    break
        for lane, periods, like in zip(lanes, jumps.tolist(), pace.measured, strict=True):
            lane.jump(periods, like, gap)
        now, dispatchers = self._engine.env.now, self._engine.dispatchers
        running = [core for each in dispatchers for core in each.running.values()]
        self._gaps.append((now, now - pace.span, [] if isinstance(lanes[0], WaveLane) else running))
        self._begun.append((len(dispatchers[0].timelines), gap))
        self._clock.gaps.append(0.0)
        self._charge(gap, turns * slowest)
        regime.odd = odd
        return True

    def _charge_again(self, odd: list[_OddSlice], pace: Pace) -> None:
        for gap, cycles, old, traffic in odd:
            slowdown = float(np.mean(pace.periods / old.periods))
            # Traffic is per cycle of the old pace here, and so stands for the same work.
            change = pace.traffic * slowdown - old.traffic
            if abs(change).sum() > _SAME_TRAFFIC * old.scale:
                share = float((traffic - old.traffic) @ change / (change @ change))
                self._charge(gap, cycles * (slowdown - 1) * min(max(share, -0.5), 1.5))
        odd.clear()

    def _charge(self, gap: int, cycles: float) -> None:
        self._clock.gaps[gap] += cycles
        for dispatcher in self._engine.dispatchers:
            dispatcher.head_start += cycles
