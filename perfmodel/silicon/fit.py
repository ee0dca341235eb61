"""Fitting a chip's constants to measurements.

A time is nearly linear in a latency, and in the inverse of a rate. So each round simulates how
every row responds to every constant, and solves that linear model by robust least squares within
the constants' bounds. The last linear model also gives the fits that leave some rows out.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ..errors import Error
from ..hardware.figures import FIGURES
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from .measurements import Measurement
from .replay import Replay, quickly_changed
from .validate import for_each_case

_REACHES = (0.35, 0.25, 0.12, 0.06)
"""How far each round may move a constant, as a share of its range."""
_PROBE = 0.05
_NEGLIGIBLE = 0.004
_PULL = 0.03
"""Moving a constant across its range costs as much as this error on one row."""
_OUTLIER = 0.05
_DETERMINED_WITHIN = 0.25
_NOISE = 0.03
_RATES = ("efficiency", "bytes_per_cycle", "window", "overlap")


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
    """One for each residual: a task time, or a vector time."""
    weights: Array
    positions: Array
    residuals: Array
    slopes: Array

    def figures(self, chip: str, without: Collection[Measurement] = ()) -> dict[str, float]:
        """Return a chip's fitted figures, or those that a fit without some rows gives."""
        return _figures(self.unknowns, self.solve(without), chip)

    def solve(self, without: Collection[Measurement] = (), reach: float = _REACHES[-1]) -> Array:
        starts = np.array([each.position(each.start) for each in self.unknowns])
        weights = self.weights * [row not in without for row in self.rows]
        # What the remaining rows cannot determine must be free to return to where it started.
        reach = 1.0 if any(row in without for row in self.rows) else reach
        bounds = np.maximum(self.positions - reach, 0), np.minimum(self.positions + reach, 1)
        targets, positions = self.slopes @ self.positions - self.residuals, self.positions
        for damping in (4, 2, 1, 1, 1, 1):
            misses = (self.slopes @ positions - targets) / (_OUTLIER * damping)
            scale = weights / np.sqrt(1 + misses**2)
            matrix = np.vstack([self.slopes * scale[:, None], _PULL * np.eye(len(starts))])
            positions = lsq_linear(
                matrix, np.concatenate([targets * scale, _PULL * starts]), bounds, "bvls"
            ).x
        return np.asarray(positions)

    def undetermined(self, without: Collection[Measurement] = ()) -> list[Unknown]:
        """Return the constants that the noise of a board could move by a quarter of their range."""
        slopes = self.slopes * (self.weights * [row not in without for row in self.rows])[:, None]
        information = slopes.T @ slopes / _NOISE**2 + np.eye(len(self.unknowns))
        spreads = np.sqrt(np.diag(np.linalg.inv(information)))
        return [
            each
            for each, spread in zip(self.unknowns, spreads, strict=True)
            if spread > _DETERMINED_WITHIN
        ]


def fit(
    weighted: Mapping[Measurement, float],
    chips: Mapping[str, Chip],
    unknowns: Sequence[Unknown],
    workers: int | None,
) -> Fit:
    positions = np.array([each.position(each.start) for each in unknowns])
    probed = {
        row: [n for n, each in enumerate(unknowns) if row.chip in each.chips] for row in weighted
    }
    result = None
    for number, reach in enumerate(_REACHES):
        steps = np.where(positions + _PROBE > 1, -_PROBE, _PROBE)
        tasks = [
            (
                row,
                quickly_changed(chips[row.chip], _figures(unknowns, positions, row.chip)),
                [{unknowns[n].figure: unknowns[n].value(positions[n] + steps[n])} for n in columns],
            )
            for row, columns in probed.items()
        ]
        outcomes = for_each_case(_respond, tasks, workers, f"fitting, round {number + 1}")
        rows, weights, residuals, slopes = [], [], [], []
        for (row, columns), outcome in zip(list(probed.items()), outcomes, strict=True):
            if isinstance(outcome, str):
                del probed[row]
                continue
            truths = [
                row.time_us,
                *([row.pipes_us["vec"]] if row.ladder and row.pipes_us.get("vec", 0) > 1 else []),
            ]
            for times, truth in zip(np.array(outcome).T, truths, strict=False):
                slope = np.zeros(len(unknowns))
                slope[columns] = (times[1:] - times[0]) / truth / steps[columns]
                rows.append(row)
                weights.append(weighted[row])
                residuals.append(times[0] / truth - 1)
                slopes.append(slope)
            if number:  # by now it is plain which constants matter to this row
                moved = np.abs(slopes[-len(truths) :]).max(axis=0)
                probed[row] = [n for n in columns if moved[n] > _NEGLIGIBLE]
        if not rows:
            raise Error("none of the measurements can be replayed. See why with: perfmodel compare")
        result = Fit(
            unknowns, rows, np.array(weights), positions, np.array(residuals), np.array(slopes)
        )
        positions = result.solve(reach=reach)
    assert result is not None
    return result


def _figures(unknowns: Sequence[Unknown], positions: Array, chip: str) -> dict[str, float]:
    pairs = zip(unknowns, positions, strict=True)
    return {each.figure: each.value(position) for each, position in pairs if chip in each.chips}


def _respond(
    task: tuple[Measurement, Chip, list[dict[str, float]]],
) -> list[tuple[float, float]] | str:
    """Return the task time and the vector time: as they are, then under each change."""
    measurement, chip, changes = task
    try:
        replay = Replay.of(measurement, chip, engine="fast")
    except Error as error:
        return str(error)
    return [replay.task_and_vector_us(figures) for figures in ({}, *changes)]
