"""Measuring how long the periods of some loops take, and whether that can be relied on."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..hardware.schema import Chip
from ..isa.dtypes import Array
from .lanes import Lane
from .warming import Warmer

P = dict(settle=1.5, least=1.5, steady=0.02, patience=4, reach=60, rough=4, complex=3, instr=1000)
P.update(eval(os.environ.get("PACE", "{}")))


class Pace(NamedTuple):
    periods: Array
    """For each lane, the cycles that a period takes."""
    measured: list[int]
    """For each lane, over how many periods."""
    span: float
    """And over about how many cycles."""
    traffic: Array
    """Bytes a cycle, as `Traffic` counts them."""
    scale: float
    reach: float
    """For how many cycles it may be taken to hold."""


class Window:
    """The time since some lanes began to run together, or were last cut."""

    def __init__(self, lanes: list[Lane], now: float) -> None:
        self._opened = now
        self._began = [lane.done for lane in lanes]

    def pace(self, lanes: list[Lane], now: float, chip: Chip, warmer: Warmer) -> Pace | float:
        """Return the pace or, if it is not known yet, how much longer to wait."""
        memory = (chip.hbm.load_window_ns + chip.hbm.write_buffer_ns) * chip.cycles_per_ns
        elapsed, settling, least = now - self._opened, P["settle"] * memory, P["least"] * memory
        if elapsed < settling + least:
            return settling + least - elapsed
        share = 1 - max(settling / elapsed, 0.25)
        counts = [
            int((lane.done - began) * share) for lane, began in zip(lanes, self._began, strict=True)
        ]
        if min(counts) < 2 or any(
            count < lane.cycle for lane, count in zip(lanes, counts, strict=True)
        ):
            return elapsed / 4
        counts = [count - count % lane.cycle for lane, count in zip(lanes, counts, strict=True)]
        halves = np.empty((len(lanes), 2))
        periods = np.empty(len(lanes))
        for number, (lane, count) in enumerate(zip(lanes, counts, strict=True)):
            first, middle, last = (lane.time_at(lane.done - x) for x in (count, count // 2, 0))
            halves[number] = (middle - first) / (count - count // 2), (last - middle) / (count // 2)
            periods[number] = (last - first) / count
        if periods.min() <= 0:
            return elapsed / 4
        kinds = defaultdict(list)
        for number, lane in enumerate(lanes):
            kinds[lane.kind if not lane.signals else None].append(number)
        drift = max(
            abs(halves[x, 1].sum() - halves[x, 0].sum()) / periods[x].sum() for x in kinds.values()
        )
        is_steady = drift <= P["steady"]
        if not is_steady and elapsed < P["patience"] * (settling + least):
            return elapsed / 4
        traffic, scale, simulated = np.zeros(2), 0.0, 0
        own = []
        for lane, count in zip(lanes, counts, strict=True):
            steps = lane.steps(count)
            simulated += len(steps)
            own.append(warmer.traffic_of(steps))
        is_plain = len(kinds) == 1 and not any(each.fetched for each, _ in own)
        if simulated < P["instr"] * (1 if is_plain else P["complex"]):
            return elapsed / 4
        for members in kinds.values():
            mean = periods[members].mean()
            keep = 0.0
            if len(members) > 2 and not lanes[0].signals:
                first, second = (halves[members] - halves[members].mean(0)).T
                spread = periods[members].var()
                keep = first @ second / len(members) / spread if spread else 0.0
                keep = min(keep, 1) if keep > 0.8 and spread**0.5 > 0.03 * mean else 0.0
            elif not lanes[0].signals:
                keep = float(periods[members].std() > 0.03 * mean)
            periods[members] = mean + keep * (periods[members] - mean)
            is_plain &= not keep
        for (each, size), count, period in zip(own, counts, periods, strict=True):
            traffic += np.array(each) / (count * period)
            scale += size / (count * period)
        span = elapsed * share
        reach = (
            np.inf if is_steady and is_plain else span * (P["reach"] if is_steady else P["rough"])
        )
        if os.environ.get("TRACE"):
            print(
                f"pace now={now:.0f} elapsed={elapsed:.0f} counts={min(counts)}-{max(counts)} period={periods.min():.1f}-{periods.max():.1f} drift={drift:.3f} kinds={len(kinds)} plain={is_plain} traffic={traffic} scale={scale:.0f} rem={min(l.remaining for l in lanes)}"
            )
        return Pace(periods, counts, span, traffic, scale, reach)
