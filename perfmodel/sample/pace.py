"""Measuring how long the periods of some loops take, and whether that can be relied on.

The thresholds here trade time for error, and describe no hardware. `benchmarks/fidelity.py`
measures what they come to.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..hardware.schema import Chip
from ..isa.dtypes import Array
from .tracks import Track
from .warming import Warmer

_SETTLING = 1.2
"""In HBM's time constants: how long the memory system may ring after a change."""
_STILL, _STEADY, _MANY_PERIODS = 0.003, 0.02, 10
"""How much the two halves of a measurement may differ, if it is short and if it is long."""
_MOST_LENIENCE = 3
"""A pace for the last third of a run may be three times as rough, and do no more harm."""
_PATIENCE = 4
"""After this many shortest windows, a pace that still wavers is used for short gaps."""
_FEWEST_PERIODS = 4
_FEWEST_INSTRUCTIONS = 200
_FEWEST_IF_MIXED = 3600
"""Where cores differ or reuse data, their pace is noisier."""
_STEADY_REACH, _ROUGH_REACH = 4, 2
"""How many times its own length a measurement stands for, where it must be renewed."""
_CONFIRMED_REACH = 8
"""And how much further, if the gap before had the same pace."""
_REAL_SPREAD, _REAL_SHARE = 0.03, 0.8
"""Alike cores get their mean pace, unless both halves show the same ones this far from it."""


class Pace(NamedTuple):
    periods: Array
    """For each track, the cycles that a period takes."""
    measured: list[int]
    """For each track, over how many periods."""
    costs: Array
    """For each track, the `Costs` of a period."""
    traffic: float
    """Bytes a cycle, against which a change in the traffic with HBM is to be judged."""
    reach: float
    """For how many cycles it may be taken to hold."""


class Window:
    """The time since some tracks began to run together, or were last cut."""

    def __init__(self, tracks: list[Track], now: float, chip: Chip, is_last: bool) -> None:
        """It `is_last` if the launch ends with these loops."""
        self._is_last = is_last
        self._opened = now
        self._began = np.array([track.done for track in tracks])
        constants_ns = chip.hbm.load_window_ns + chip.hbm.write_buffer_ns
        self._settling = _SETTLING * constants_ns * chip.cycles_per_ns
        self.next_try = now + 2 * self._settling
        self._dropped = 0.25
        """The share at its start that is not measured."""

    def put_off(self, now: float) -> None:
        """Wait for more to go by. Trying is costly, so each wait is longer than the last."""
        self.next_try = now + (now - self._opened) / 4

    def doubt(self, now: float) -> None:
        """A pace has not held, so something changed within the window."""
        self._dropped = 0.5
        self.put_off(now)

    def pace(
        self, tracks: list[Track], now: float, warmer: Warmer, last: Pace | None
    ) -> Pace | None:
        """Return the pace if it is known by now. `last` is that of the same tracks' last gap."""
        elapsed = now - self._opened
        span = elapsed - max(self._settling, self._dropped * elapsed)
        progress = np.array([track.done for track in tracks]) - self._began
        counts = (progress * span / elapsed).astype(np.int64)
        instructions = counts @ [track.length for track in tracks]
        # Long periods average much within themselves, so that two will do.
        fewest = 2 if instructions >= _FEWEST_IF_MIXED else _FEWEST_PERIODS
        if counts.min() < fewest or instructions < _FEWEST_INSTRUCTIONS:
            return None
        counts -= counts % [track.cycle for track in tracks]
        if counts.min() < 2:
            return None
        measured = counts.tolist()
        times = np.array([_period_times(*each) for each in zip(tracks, measured, strict=True)])
        if times.min() <= 0:
            return None
        kinds = _by_kind(tracks)
        drift = max(abs(np.diff(times[x, 1:3].sum(0))[0]) / times[x, 0].sum() for x in kinds)
        left = max(track.remaining * time for track, time in zip(tracks, times[:, 0], strict=True))
        lenience = min(1 + now / left, _MOST_LENIENCE) if self._is_last else 1
        # Cores in step drift apart by a little each period, which only many periods show.
        is_long = (
            counts.min() >= _MANY_PERIODS or min(track.cycle for track in tracks) > _FEWEST_PERIODS
        )
        is_steady = drift <= lenience * (_STEADY if is_long else _STILL)
        # The halves of a hump agree too, so the middle is compared with the ends.
        hump = max(abs(times[x, 3].sum() / times[x, 0].sum() - 1) for x in kinds)
        is_steady = is_steady and hump <= lenience * _STEADY / 2
        is_patient = elapsed < _PATIENCE * 2 * self._settling or counts.min() < 2 * _MANY_PERIODS
        if is_patient and not is_steady:
            return None
        steps = [track.steps(count) for track, count in zip(tracks, measured, strict=True)]
        periods = times[:, 0].copy()
        for members in kinds:
            if tracks[0].signals or not _differ_for_good(times[members]):
                periods[members] = periods[members].mean()
        is_plain = periods.min() == periods.max() and not any(map(warmer.reuses, steps))
        if not is_plain and sum(map(len, steps)) < _FEWEST_IF_MIXED:
            return None
        costs, traffic = zip(*map(warmer.costs_of, steps), strict=True)
        # Cores that differ or share data drift into other states, so their pace is measured again.
        reach = np.inf if is_plain else max(_STEADY_REACH * span, now)
        if last and np.allclose(periods, last.periods, rtol=_STEADY / 4):
            reach *= _CONFIRMED_REACH
        return Pace(
            periods,
            measured,
            np.array(costs) / counts[:, None],
            float((traffic / (counts * periods)).sum()),
            reach if is_steady else _ROUGH_REACH * span,
        )


def _period_times(track: Track, count: int) -> list[float]:
    """Return the mean time of the last periods: of all, of each half, and of the middle half."""
    spans = (count, 0), (count, count // 2), (count // 2, 0), (count - count // 4, count // 4)
    if count == track.cycle and track.done > count + (shift := count // 4) > count:
        # The halves of one cycle are not alike. An earlier whole one shows how its time is moving.
        ends = [track.time_at(track.done - back) for back in (0, count, shift, count + shift)]
        mean, earlier = (ends[0] - ends[1]) / count, (ends[2] - ends[3]) / count
        return [mean, earlier, 2 * mean - earlier, mean]
    times = {back: track.time_at(track.done - back) for back in set(itertools.chain(*spans))}
    return [(times[last] - times[first]) / (first - last) for first, last in spans]


def _by_kind(tracks: list[Track]) -> list[list[int]]:
    """Group the tracks that should keep one pace. Those that signal each other all must."""
    kinds = defaultdict(list)
    for number, track in enumerate(tracks):
        kinds[None if track.signals else track.kind].append(number)
    return list(kinds.values())


def _differ_for_good(times: Array) -> bool:
    whole, first, second = (times - times.mean(0)).T[:3]
    is_wide = whole.std() > _REAL_SPREAD * times[:, 0].mean()
    return bool(is_wide and first @ second > _REAL_SHARE * (whole @ whole))
