"""Cuts in time: the exact engine, with its steady stretches left out.

Every core is simulated. When all have been in their loops for long enough to show a steady pace,
the engine is stopped, and each core's stream jumps ahead by as many periods as it would run in the
same time. The pipelines carry on as if nothing had happened, as a film does at a cut.

L2 is shown every access that is cut out, a slice of time at a time. A pace holds only while the
accesses cost what they did when it was measured. So a slice in which they would not is taken
back, and the engine simulates its way through the change.
"""

from __future__ import annotations

import numpy as np

from ..arithmetic import round_down, round_up
from ..record.recorder import InstructionLimitError
from ..timing.core import Core
from ..timing.engine import Engine
from ..timing.timeline import UNKNOWN, Timeline
from .pace import Pace, Window
from .periods import Loop, Loops
from .reuse import Streamed
from .tracks import Body, CoreTrack, Cuts, CutTime, Track, WaveTrack
from .warming import Costs, Span, Warmer

_FEWEST_SKIPPED = 4
"""A loop with no more periods left than this is not worth measuring."""
_SLICES = 16
"""A slice is at most this part of a gap, so that no change hides in its mean."""
_SCATTER, _DRIFT = 0.12, 0.015
"""How far the costs of one slice may be from those measured, and how far those of a whole gap."""
_MOST_LISTED = 1 << 16
"""The accesses in a slice, which are all in memory at once."""
_INSTRUCTIONS_A_LOOK = 2000


class Skipper:
    def __init__(self, engine: Engine, streamed: Streamed, most_instructions: int) -> None:
        self._engine, self._most_instructions = engine, most_instructions
        self._chip = engine.machine.chip
        self._cache = engine.machine.memory.cache
        self._warmer = Warmer(engine.program, self._chip, engine.machine.memory, streamed)
        self._loops, self._cut_time = Loops(), CutTime()
        self._bodies: dict[object, Body] = {}
        self._cuts: dict[Core, Cuts] = {}
        self._gaps: list[list[Core]] = []
        """For each gap, the cores whose blocks last through it."""
        self._begun: list[int] = []
        """For each gap, how many blocks had begun by then."""
        self._paces: dict[object, Pace] = {}
        self._windows: dict[object, Window] = {}
        """For each way of seeing the running cores as tracks, the time for which it has held."""

    def run(self) -> Timeline:
        env, simulated = self._engine.env, 0
        step = least = self._chip.cycles_per_ns * 500
        while any(each.running for each in self._engine.dispatchers) or not env.now:
            env.run(until=max(env.now + step, env.peek() + 1))
            before, simulated = simulated, self._simulated()
            wait = self._look()
            # Look again when a pace may be known, or else before much work has gone by unseen.
            step = min(wait, step * min(_INSTRUCTIONS_A_LOOK / max(simulated - before, 1), 1.5))
            step = max(step, least)
        timeline = self._engine.finish()
        for cores, cycles in zip(self._gaps, self._cut_time.gaps, strict=True):
            for core in cores:
                core.timeline.skipped_cycles += cycles
        timeline.cycles += sum(self._cut_time.gaps)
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
        now, wait = self._engine.env.now + sum(self._cut_time.gaps), UNKNOWN
        views = self._views()
        self._windows = {
            key: self._windows.get(key) or Window(tracks, now, self._chip, self._are_last(tracks))
            for key, tracks in views.items()
        }
        for number, (key, tracks) in enumerate(views.items()):
            window = self._windows[key]
            if now >= window.next_try:
                pace = window.pace(tracks, now, self._warmer, self._paces.get(key))
                if pace is None:
                    window.put_off(now)
                elif self._cut(tracks, pace):
                    self._paces[key] = pace
                    # Only what encloses these tracks has a window that still means anything.
                    self._windows = {each: self._windows[each] for each in list(views)[:number]}
                    return self._look()
                else:
                    window.doubt(now)
            wait = min(wait, window.next_try - now)
        return wait

    def _are_last(self, tracks: list[Track]) -> bool:
        if any(each.waiting for each in self._engine.dispatchers):
            return False
        return all(isinstance(track, CoreTrack) and track.ends_block for track in tracks)

    def _views(self) -> dict[object, list[Track]]:
        """Return the ways in which everything that is running is periodic, outermost first."""
        dispatchers, views = self._engine.dispatchers, dict[object, list[Track]]()
        first = dispatchers[0]
        if len(dispatchers) == 1 and len(first.waiting) > _FEWEST_SKIPPED * first.kind.count:
            waves = WaveTrack(first, self._begun, self._cut_time)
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
                tracks = [self._track(core, loop) for core, loop in key]
                if _are_in_step(tracks) and not (parked and tracks[0].signals):
                    views[key] = list(tracks)
        return views

    def _track(self, core: Core, loop: Loop) -> CoreTrack:
        block = core.timeline.block
        if (key := (block.shape, loop)) not in self._bodies:
            self._bodies[key] = Body.of(block.between(loop.start, loop.start + loop.period).rows)
        if core not in self._cuts:
            self._cuts[core] = Cuts(len(core.issued), len(self._gaps))
        return CoreTrack(
            core, loop, self._bodies[key], self._cuts[core], self._cut_time, self._chip
        )

    def _cut(self, tracks: list[Track], pace: Pace) -> bool:
        """Cut out as much as goes at this pace. Return whether that was anything."""
        slowest = float(pace.periods.max())
        room = (np.array([track.remaining - 1 for track in tracks]) * pace.periods).min()
        most = int(min(room, pace.reach) / slowest + 1e-9)
        if most < 1 or not all(track.is_inside for track in tracks):
            return False
        turns, jumps = self._warm(tracks, pace, most)
        if not turns:
            return False
        for track, periods, like in zip(tracks, jumps, pace.measured, strict=True):
            track.jump(periods, like, len(self._gaps))
        dispatchers = self._engine.dispatchers
        running = [core for each in dispatchers for core in each.running.values()]
        self._begun.append(len(dispatchers[0].timelines))
        self._gaps.append([] if isinstance(tracks[0], WaveTrack) else running)
        self._cut_time.gaps.append(turns * slowest)
        for dispatcher in dispatchers:
            dispatcher.head_start += turns * slowest
        return True

    def _warm(self, tracks: list[Track], pace: Pace, most: int) -> tuple[int, list[int]]:
        """Let up to `most` periods of the slowest track pass, for as long as they cost the same.

        Return how many that was, and how many periods each track has in that time.
        """
        warmer, slowest = self._warmer, float(pace.periods.max())
        plans = [warmer.plan(track.upcoming()) for track in tracks]
        cycles = pace.periods.tolist()
        past = list(
            map(Span, plans, [-count for count in pace.measured], [0] * len(tracks), cycles)
        )
        patterns = np.array(Costs(0, 0, 0, *warmer.patterns_of(past)))
        patterns = patterns / np.mean(pace.measured * pace.periods)
        copies = sum(
            len(plan.touches) / period for plan, period in zip(plans, pace.periods, strict=True)
        )
        # What each cost would be in a cycle if it took all the time: so changes in them can add up.
        full = np.maximum(
            Costs(pace.traffic, pace.traffic, len(tracks), 2 * copies, 4 * copies), 1e-9
        )
        cycle = max(track.cycle for track in tracks)
        shortest = round_up(max(min(pace.measured) // 2, 1) if copies else 1, cycle)
        longest = max(round_down(int(_MOST_LISTED / (copies * slowest or 1e-9)), cycle), shortest)
        step = min(max(round_down(most // _SLICES, cycle), shortest), longest)
        turns, jumps, surplus = 0, [0] * len(tracks), np.zeros(len(full))
        while turns < most:
            step = min(step, most - turns)
            further = np.rint((turns + step) * slowest / pace.periods).astype(np.int64)
            further = np.minimum(further, [track.remaining for track in tracks])
            expected = (further - jumps) @ pace.costs + patterns * step * slowest
            with self._cache.trial() as take_back:
                costs, keep = warmer.warm(list(map(Span, plans, jumps, further.tolist(), cycles)))
                change = (np.array(costs) - expected) / full / slowest
                scatter, drift = abs(change).sum(), abs(surplus + change).sum()
                is_alike = scatter <= _SCATTER * step and drift <= _DRIFT * (turns + step)
                keep() if is_alike else take_back()
            if is_alike:
                turns, jumps, surplus = turns + step, further.tolist(), surplus + change
            elif step <= shortest:
                break
            else:
                step = max(round_down(step // 4, cycle), shortest)
        return turns, jumps


def _are_in_step(tracks: list[CoreTrack]) -> bool:
    """Cores count each other's signals, so all that share a channel must lose as many of them."""
    within = {(track.core_kind, track.signals) for track in tracks}
    across = {(bool(track.signals), track.crossing) for track in tracks}
    return len(within) == len({track.core_kind for track in tracks}) and len(across) == 1
