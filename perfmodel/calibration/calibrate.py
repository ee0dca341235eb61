"""Calibration: the rows and constants of a fit, and how it is checked."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import tomlkit

from ..hardware.figures import FIGURES, quickly_changed, values_of
from ..hardware.loading import chip_names, load_chip, shipped_folder
from ..hardware.schema import Chip
from ..profiles.measurements import Measurement
from . import cube, held_out, published, published_llm
from .fit import SHORT, Fit, Unknown, fit
from .validate import replay_all

_SHIPPED_PULL = 0.15
"""With much less, constants that nearly cancel wander to where the linear model no longer holds."""
_OWN_PULL = 0.05
"""A few rows from the user's own board must outweigh the shipped figures."""
_FITTED = {
    # suite: the weight of a row, and the most rows taken from one chip
    published.KERNELS: (2.0, 100),  # their instructions are known, so a miss is all the model's
    published.OTHER_KERNELS: (1.0, 100),  # two of them time short copies, and so show latency
    published.ISOLATED: (0.6, 42),
    published.IN_MODEL: (0.4, 30),
    published_llm.BENCHMARK: (0.6, 33),
    published_llm.TILE_OPS: (0.6, 12),
    published_llm.SERVING: (0.4, 20),
    published.LAUNCHES: (1.0, 5),
    "profile": (1.0, 80),
}
_OF_A_RARE_KIND = 10
_LONGEST_FITTED_US = 10_000
"""A longer row takes many seconds to simulate, and tells nothing that shorter ones do not."""


@dataclass(frozen=True)
class Calibration:
    fit: Fit
    figures: dict[str, dict[str, float]]
    rows: pd.DataFrame
    """Each measurement predicted by the fit, and by fits without its family and its shape."""

    def undetermined(self) -> list[str]:
        return [_name(each) for each in self.fit.undetermined()]

    def resting_on_one_family(self) -> dict[str, list[str]]:
        """Return, for a family, the constants that would be undetermined without it."""
        found = {}
        for family in dict.fromkeys(map(held_out.family_of, self.fit.rows)):
            rows = [row for row in self.fit.rows if held_out.family_of(row) == family]
            found[family] = [_name(each) for each in self.fit.resting_on(rows)]
        return {family: names for family, names in found.items() if names}


def _name(unknown: Unknown) -> str:
    return f"{unknown.figure} ({', '.join(chip.removeprefix('ascend') for chip in unknown.chips)})"


def calibrate_chip(
    measurements: Sequence[Measurement], chip: Chip, workers: int | None, on_cube: bool = False
) -> Calibration:
    """Fit one chip, starting from the figures that it has: the cube's own, or all the others."""
    names, values = tuple({each.chip for each in measurements}), values_of(chip)
    unknowns = [
        Unknown(name, names, values[name])
        for name, figure in FIGURES.items()
        if figure.fit and values.get(name) and name.startswith("cube.") == on_cube
        if not on_cube or chip.provenance[name].evidence == "fitted"
    ]
    rows = [each for each in measurements if each.is_on_cube == on_cube]
    chips = dict.fromkeys(names, chip)
    if on_cube and not any(each.suite == "profile" for each in rows):
        return _calibrate_cube(rows, chips, unknowns, _OWN_PULL, workers)
    return _calibrate(rows, chips, unknowns, _OWN_PULL, workers)


def calibrate_shipped(workers: int | None) -> Calibration:
    """Fit every shipped chip from the schema's starting values, so no earlier fit leaks in."""
    chips = {name: load_chip(name) for name in chip_names()}
    unknowns = [
        Unknown(figure.name, owners, figure.fit[1])
        for figure in FIGURES.values()
        if figure.fit
        for owners in files_defining(figure.name).values()
    ]
    rows = [each for each in published.published() if not each.is_on_cube]
    return _calibrate(rows, chips, unknowns, _SHIPPED_PULL, workers)


def calibrate_shipped_cube(earlier: Calibration | None, workers: int | None) -> Calibration:
    """Fit the cube's own figures, with all others as they are or as an `earlier` stage has them."""
    chips = {name: load_chip(name) for name in chip_names()}
    if earlier:
        chips = {name: quickly_changed(chip, earlier.figures[name]) for name, chip in chips.items()}
    unknowns = [
        Unknown(figure.name, owners, figure.fit[1])
        for figure in FIGURES.values()
        for owners in architectures().values()
        if figure.fit and figure.name.startswith("cube.")
        if chips[owners[0]].provenance[figure.name].evidence == "fitted"
    ]
    rows = [each for each in published.published() if each.is_on_cube]
    return _calibrate_cube(rows, chips, unknowns, _SHIPPED_PULL, workers)


def _calibrate_cube(
    measurements: Sequence[Measurement],
    chips: Mapping[str, Chip],
    unknowns: Sequence[Unknown],
    pull: float,
    workers: int | None,
) -> Calibration:
    """One fit, and for each row that checks it another, without the rows that are like it."""
    result = fit(cube.chosen(measurements), chips, unknowns, pull, workers, SHORT)
    figures = {name: result.figures(name) for name in chips}

    def variations(row: Measurement) -> dict[str, dict[str, float]]:
        ways = cube.left_out(row, result.rows)
        return {way: result.figures(row.chip, rows) if rows else {} for way, rows in ways.items()}

    checked = [each for each in measurements if cube.is_checked(each)]
    fitted = {name: quickly_changed(chip, figures[name]) for name, chip in chips.items()}
    rows = replay_all(checked, fitted, workers, variations)
    return Calibration(result, figures, rows)


def architectures() -> dict[str, tuple[str, ...]]:
    parents = {chip: str(_document(chip)["inherits"]) for chip in chip_names()}
    return {
        parent: tuple(chip for chip in parents if parents[chip] == parent)
        for parent in dict.fromkeys(parents.values())
    }


def files_defining(figure: str) -> dict[str, tuple[str, ...]]:
    """Return each shipped file that has a fitted figure, with the chips that take it from there."""
    section, key = figure.split(".")
    owners: dict[str, tuple[str, ...]] = {}
    for chip in chip_names():
        for file in (chip, str(_document(chip)["inherits"])):
            entry = _document(file).get(section, {}).get(key)
            if entry is not None:
                if entry["evidence"] == "fitted":
                    owners[file] = (*owners.get(file, ()), chip)
                break
    return owners


@functools.cache
def _document(file: str) -> Any:
    return tomlkit.parse((shipped_folder() / f"{file}.toml").read_text("utf-8"))


def _calibrate(
    measurements: Sequence[Measurement],
    chips: Mapping[str, Chip],
    unknowns: Sequence[Unknown],
    pull: float,
    workers: int | None,
) -> Calibration:
    result = fit(_chosen(measurements), chips, unknowns, pull, workers)
    figures = {name: result.figures(name) for name in chips}
    return Calibration(result, figures, held_out.checked(result, measurements, chips, workers))


def _chosen(measurements: Sequence[Measurement]) -> dict[Measurement, float]:
    """Take rows of each suite and chip, evenly from the shortest to the longest."""
    usable = [
        each
        for each in measurements
        if each.case and each.suite in _FITTED and each.time_us < _LONGEST_FITTED_US
    ]
    usable.sort(key=lambda each: (each.suite, each.chip, each.time_us))
    chosen: dict[Measurement, float] = {}
    for (suite, _), group in itertools.groupby(usable, lambda each: (each.suite, each.chip)):
        rows, (weight, most) = list(group), _FITTED[suite]
        chosen |= dict.fromkeys(_spread(rows, most), weight)
        if suite == published.ISOLATED:
            # These few alone show cores meeting at one address, so chance must not leave them out.
            for is_of_kind in (_broadcasts, _reduces):
                kind = list(filter(is_of_kind, rows))
                chosen |= dict.fromkeys(_spread(kind, _OF_A_RARE_KIND), weight)
    return chosen


def _spread(rows: Sequence[Measurement], most: int) -> list[Measurement]:
    return [rows[(2 * step + 1) * len(rows) // (2 * most)] for step in range(most) if rows]


def _broadcasts(row: Measurement) -> bool:
    return row.case is not None and len({x.shape for x in row.case.inputs if x.size > 1}) > 1


def _reduces(row: Measurement) -> bool:
    return row.case is not None and row.case.kernel.startswith("reduce_")
