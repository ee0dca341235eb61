"""Fitting a chip's constants to measurements.

A time is nearly linear in a latency, and in the inverse of a rate. So each round simulates how
every row responds to every constant, and solves that linear model by robust least squares within
the constants' bounds. The round with the least simulated misfit is the result, and its linear model
gives the fits that leave some rows out.

Cores that queue for memory are chaotic: any small change moves a long run by about 1 %. So the
responses are noisy, and a step that the linear model likes may be no real gain.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from ..errors import Error
from ..hardware.figures import FIGURES, quickly_changed
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.stream import has_signals
from ..profiles.measurements import FITTED_PIPES, Measurement
from ..profiles.replay import Replay
from .validate import for_each_case


class Schedule(NamedTuple):
    rounds: tuple[tuple[float, int], ...]
    """How far each may move a constant, as a share of its range, and which way it probes: 1, -1,
    or 0 for not at all. A probe downwards is averaged with the one before it."""
    quick: int
    """A replay of more instructions is probed only on its start."""


_LAST = (0.0, 0)
"""This round only measures the step before it."""
FULL = Schedule(
    ((0.3, 1), (0.2, 0), (0.15, 1), (0.1, 0), (0.1, -1), (0.05, 0), (0.025, 0), _LAST), 3000
)
SHORT = Schedule(((0.3, 1), (0.15, 0), (0.1, -1), (0.05, 0), _LAST), 200_000)
"""For the cube's few constants. A product's start is all misses, so rows are probed whole."""
_PAID_ONCE = ("launch.", "cube.start_ns")
_LONGEST_SHOWING_LAUNCH_US = 100
"""In a longer run, a probe of what is paid once is lost in the noise."""
_ONCE_L2_IS_FULL = {
    *("l2.usable_fraction", "hbm.read_efficiency", "hbm.write_efficiency"),
    "hbm.turnaround",
}
"""The start of a run, when L2 still has room for every result, says nothing true of these."""
_LONGEST_PROBED_WHOLE = 20_000
"""In simulated instructions. The few longer replays would take most of the time."""
_NEEDS = {
    "copy_out": (
        "mte.out_bytes_per_cycle",
        "mte.store_latency_ns",
        "mte.ragged_store_cycles",
        "hbm.write_efficiency",
        "hbm.turnaround",
        "l2.shared_write_ns",
    ),
    "fused": ("registers.window", "registers.least_overlap"),
    "nddma": ("nddma.run_cycles",),
    "sync_all": ("launch.sync_all_ns",),
}
"""Constants that cannot matter to a replay without a certain instruction."""
_PIPE_WEIGHTS = {"vec": 0.5, "mte2": 0.15, "mte3": 0.15, "aic_mte2": 0.5}
"""Against a known kernel's task time. They tell apart constants that add up to the same total."""
_SHORTEST_PIPE_US = 1.0
_PROBE = 0.05
_OUTLIER = 0.05
_DETERMINED_WITHIN = 0.25
_NOISE = 0.03
_RATES = ("efficiency", "bytes_per_cycle", "window", "overlap", "per_fetch")


@dataclass(frozen=True)
class Unknown:
    """A figure that some chips share. Its position runs from 0 to 1 across its bounds."""

    figure: str
    chips: tuple[str, ...]
    start: float

    def _ends(self) -> tuple[float, float, float]:
        bounds = FIGURES[self.figure].fit
        assert bounds is not None
        power = -1.0 if self.figure.endswith(_RATES) else 1.0
        return min(bounds[0], self.start) ** power, max(bounds[2], self.start) ** power, power

    def position(self, value: float) -> float:
        low, high, power = self._ends()
        return float((value**power - low) / (high - low))

    def value(self, position: float) -> float:
        low, high, power = self._ends()
        return float(f"{(low + position * (high - low)) ** power:.3g}")


@dataclass(frozen=True)
class Fit:
    unknowns: Sequence[Unknown]
    rows: Sequence[Measurement]
    """One for each residual: a task time, or a pipe's time."""
    weights: Array
    positions: Array
    residuals: Array
    slopes: Array
    pull: float
    """Moving a constant across its range costs as much as this error on one row."""

    def figures(self, chip: str, without: Collection[Measurement] = ()) -> dict[str, float]:
        """Return a chip's fitted figures, or those that a fit without some rows gives."""
        # Only the difference that the rows make is applied, or leaving them out would earn the fit
        # one more step. What the others cannot determine is free to return to where it started.
        shift = self.solve(without) - self._with_every_row if without else 0.0
        return _figures(self.unknowns, np.clip(self.positions + shift, 0, 1), chip)

    @cached_property
    def _with_every_row(self) -> Array:
        return self.solve()

    @property
    def misfit(self) -> float:
        """What `solve` minimises, by the simulated residuals."""
        losses = (self.weights * _OUTLIER) ** 2 * np.log1p((self.residuals / _OUTLIER) ** 2)
        return float(losses.sum() + self.pull**2 * ((self.positions - self._starts()) ** 2).sum())

    def _starts(self) -> Array:
        return np.array([each.position(each.start) for each in self.unknowns])

    def solve(self, without: Collection[Measurement] = (), reach: float = 1.0) -> Array:
        starts = self._starts()
        weights = self.weights * [row not in without for row in self.rows]
        bounds = np.maximum(self.positions - reach, 0), np.minimum(self.positions + reach, 1)
        targets, positions = self.slopes @ self.positions - self.residuals, self.positions
        for damping in (4, 2, 1, 1, 1, 1):
            misses = (self.slopes @ positions - targets) / (_OUTLIER * damping)
            scale = weights / np.sqrt(1 + misses**2)
            matrix = np.vstack([self.slopes * scale[:, None], self.pull * np.eye(len(starts))])
            positions = lsq_linear(
                matrix, np.concatenate([targets * scale, self.pull * starts]), bounds, "bvls"
            ).x
        return np.asarray(positions)

    def undetermined(self) -> list[Unknown]:
        """Return the constants that the noise of a board could move by a quarter of their range."""
        return list(itertools.compress(self.unknowns, self._spreads(()) > _DETERMINED_WITHIN))

    def resting_on(self, rows: Collection[Measurement]) -> list[Unknown]:
        """Return the constants that some rows determine, and the others together do not."""
        full, without = self._spreads(()), self._spreads(rows)
        is_lost = (full <= _DETERMINED_WITHIN) & (without > _DETERMINED_WITHIN)
        return list(itertools.compress(self.unknowns, is_lost & (without**2 > 2 * full**2)))

    def _spreads(self, without: Collection[Measurement]) -> Array:
        """Return each constant's standard error, as a share of its range."""
        slopes = self.slopes * (self.weights * [row not in without for row in self.rows])[:, None]
        information = slopes.T @ slopes / _NOISE**2 + np.eye(len(self.unknowns))
        return np.asarray(np.sqrt(np.diag(np.linalg.inv(information))))


def fit(
    weighted: Mapping[Measurement, float],
    chips: Mapping[str, Chip],
    unknowns: Sequence[Unknown],
    pull: float,
    workers: int | None,
    schedule: Schedule = FULL,
) -> Fit:
    positions = np.array([each.position(each.start) for each in unknowns])
    known: dict[Measurement, Array | None] = dict.fromkeys(weighted)
    results = []
    for number, (reach, direction) in enumerate(schedule.rounds):
        step = _PROBE * (direction or 1)
        steps = np.where(abs(positions + step - 0.5) > 0.5, -step, step)
        tasks = []
        for row in known:
            chip = quickly_changed(chips[row.chip], _figures(unknowns, positions, row.chip))
            changes = _figures(unknowns, positions + steps, row.chip) if direction else {}
            tasks.append((row, chip, (changes, schedule.quick)))
        outcomes = for_each_case(_respond, tasks, workers, f"fitting, round {number + 1}")
        rows, weights, residuals, slopes = [], [], [], []
        for row, outcome in zip(list(known), outcomes, strict=True):
            if not isinstance(outcome, str) and len(outcome) > 1:
                moved = [
                    outcome.get(each.figure if row.chip in each.chips else "", outcome[""])
                    for each in unknowns
                ]
                new, old = (np.array(moved) - outcome[""]).T / steps, known[row]
                known[row] = new if direction > 0 or old is None else (new + old) / 2
            responses = known[row]
            if isinstance(outcome, str) or responses is None:
                del known[row]
                continue
            for time_us, response, (truth, weight) in zip(
                outcome[""], responses, _truths(row), strict=True
            ):
                if weight:
                    rows.append(row)
                    weights.append(weighted[row] * weight)
                    residuals.append(time_us / truth - 1)
                    slopes.append(response / truth)
        if not rows:
            raise Error("none of the measurements can be replayed. See why with: perfmodel compare")
        columns = np.array(weights), positions, np.array(residuals), np.array(slopes)
        results.append(Fit(unknowns, rows, *columns, pull))
        positions = results[-1].solve(reach=reach) if reach else positions
    return min(reversed(results), key=lambda each: each.misfit)


def _truths(row: Measurement) -> list[tuple[float, float]]:
    """Return the measured counterpart of each of `Replay.times_us`, with its weight."""
    truths = [(row.time_us, 1.0)]
    for pipe in FITTED_PIPES:
        time_us = row.pipes_us.get(pipe, 0.0)
        counts = row.ladder and time_us > _SHORTEST_PIPE_US
        truths.append((time_us, _PIPE_WEIGHTS[pipe] if counts else 0.0))
    return truths


def _figures(unknowns: Sequence[Unknown], positions: Array, chip: str) -> dict[str, float]:
    pairs = zip(unknowns, positions, strict=True)
    return {each.figure: each.value(position) for each, position in pairs if chip in each.chips}


def _respond(
    task: tuple[Measurement, Chip, tuple[dict[str, float], int]],
) -> dict[str, Array] | str:
    """Return the task and pipe times: under "" as they are, then with each change."""
    measurement, chip, (changes, quick) = task
    try:
        replay = Replay.of(measurement, chip, engine="fast")
    except Error as error:
        return str(error)
    names = [
        row.first.operation.name
        for _, simulation in replay.parts
        for block in simulation.timeline.blocks
        for row in (step.row for step in block.steps)
    ]
    whole = replay
    actual = probe = replay.times_us({})
    if len(names) > quick:
        # A stream that is cut short would leave cores waiting for each other's signals.
        if not changes or any(has_signals(x.program.rows) for _, x in replay.parts):
            return {"": actual}
        replay = replay.beginning(quick / len(names))
        probe = replay.times_us({})
    idle = {figure for name in _NEEDS.keys() - set(names) for figure in _NEEDS[name]}
    if measurement.time_us > _LONGEST_SHOWING_LAUNCH_US:
        idle |= {name for name in changes if name.startswith(_PAID_ONCE)}
    if not measurement.first_launch:
        idle.add("launch.code_fetch_ns")
    if measurement.l2 in ("cold", "warm"):
        idle.add("launch.calls_per_fetch")
    if not any(block.has_pipe for _, x in replay.parts for block in x.program.blocks):
        idle |= {"launch.pipe_setup_ns", "launch.pipe_turn_ns"}
    scale = actual / np.where(probe > 0, probe, 1)
    times = {"": actual}
    if len(names) <= _LONGEST_PROBED_WHOLE and _writes_back(whole) and not _writes_back(replay):
        for name in changes.keys() & _ONCE_L2_IS_FULL:
            times[name] = whole.times_us({name: changes[name]})
    for name in changes.keys() - idle - times.keys():
        change = replay.times_us({name: changes[name]}) - probe
        # A launch is paid once, however little of the run was probed.
        times[name] = actual + change * (1 if name.startswith(_PAID_ONCE) else scale)
    return times


def _writes_back(replay: Replay) -> bool:
    blocks = (block for _, simulation in replay.parts for block in simulation.timeline.blocks)
    return any(x.transfer and x.transfer.hbm_write_bytes for block in blocks for x in block.steps)
