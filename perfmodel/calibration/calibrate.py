"""Calibration: the rows and constants of a fit, how it is checked, and the files it makes."""

from __future__ import annotations

import functools
import itertools
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from ..analysis.accuracy import FILE_NAME
from ..files.text import replacing
from ..hardware.figures import FIGURES, quickly_changed, values_of
from ..hardware.loading import FORMAT, chip_names, load_chip, shipped_folder
from ..hardware.schema import Chip
from ..profiles.measurements import Measurement
from . import published
from .fit import Fit, Unknown, fit
from .validate import replay_all, statistics

_FOLDS = 5
_SHIPPED_PULL = 0.15
"""With much less, constants that nearly cancel wander to where the linear model no longer holds."""
_OWN_PULL = 0.05
"""A few rows from the user's own board must outweigh the shipped figures."""
_FITTED = {
    # suite: the weight of a row, and the most rows taken from one chip
    published.KERNELS: (1.0, 100),
    published.ISOLATED: (0.6, 36),
    published.UNPUBLISHED: (0.3, 6),
    published.IN_MODEL: (0.4, 30),
    published.LAUNCHES: (1.0, 5),
    "profile": (1.0, 80),
}
_LONGEST_FITTED_US = 10_000
"""A longer row takes many seconds to simulate, and tells nothing that shorter ones do not."""
_READ_DIRECTLY = ("copyub_a2_s1", "copyub_950_s1")
"""Millions of copies that measure just `mte.min_cycles`, which the chip files take from them."""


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
        for family in dict.fromkeys(row.family for row in self.fit.rows):
            rows = [row for row in self.fit.rows if row.family == family]
            found[family] = [_name(each) for each in self.fit.resting_on(rows)]
        return {family: names for family, names in found.items() if names}


def _name(unknown: Unknown) -> str:
    return f"{unknown.figure} ({', '.join(chip.removeprefix('ascend') for chip in unknown.chips)})"


def calibrate_chip(
    measurements: Sequence[Measurement], chip: Chip, workers: int | None
) -> Calibration:
    """Fit one chip, starting from the figures that it has."""
    names, values = tuple({each.chip for each in measurements}), values_of(chip)
    unknowns = [
        Unknown(name, names, values[name])
        for name, figure in FIGURES.items()
        if figure.fit and values.get(name)
    ]
    return _calibrate(measurements, dict.fromkeys(names, chip), unknowns, _OWN_PULL, workers)


def calibrate_shipped(workers: int | None) -> Calibration:
    """Fit every shipped chip from the schema's starting values, so no earlier fit leaks in."""
    chips = {name: load_chip(name) for name in chip_names()}
    unknowns = [
        Unknown(figure.name, owners, figure.fit[1])
        for figure in FIGURES.values()
        if figure.fit
        for owners in _files_defining(figure.name).values()
    ]
    return _calibrate(published.published(), chips, unknowns, _SHIPPED_PULL, workers)


def _files_defining(figure: str) -> dict[str, tuple[str, ...]]:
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

    @functools.cache
    def without(chip: str, kind: str, key: object) -> dict[str, float]:
        left_out = [
            row for row in result.rows if (row.family if kind == "family" else _fold(row)) == key
        ]
        return result.figures(chip, left_out) if left_out else {}

    def variations(row: Measurement) -> dict[str, dict[str, float]]:
        held_out = {"without_family": without(row.chip, "family", row.family)}
        return (
            held_out
            if row.ladder
            else held_out | {"without_shape": without(row.chip, "shape", _fold(row))}
        )

    fitted = {name: quickly_changed(chip, figures[name]) for name, chip in chips.items()}
    checked = [each for each in measurements if each.suite in _FITTED]
    return Calibration(result, figures, replay_all(checked, fitted, workers, variations))


def _fold(row: Measurement) -> int | None:
    return None if row.ladder else zlib.crc32(row.group.encode()) % _FOLDS


def _chosen(measurements: Sequence[Measurement]) -> dict[Measurement, float]:
    """Take rows of each suite and chip, evenly from the shortest to the longest."""
    usable = [
        each
        for each in measurements
        if each.case and each.suite in _FITTED and each.time_us < _LONGEST_FITTED_US
    ]
    usable = [each for each in usable if each.name not in _READ_DIRECTLY]
    usable.sort(key=lambda each: (each.suite, each.chip, each.time_us))
    chosen: dict[Measurement, float] = {}
    for (suite, _), group in itertools.groupby(usable, lambda each: (each.suite, each.chip)):
        rows, (weight, most) = list(group), _FITTED[suite]
        chosen |= {rows[(2 * step + 1) * len(rows) // (2 * most)]: weight for step in range(most)}
    return chosen


def write_chip(calibration: Calibration, parent: str, source: str, path: Path) -> None:
    """Write a chip file that inherits from `parent` and holds the figures that the data set."""
    document = tomlkit.document()
    document.update(format=FORMAT, inherits=parent, description=f"Calibrated to {source}")
    undetermined = {each.figure for each in calibration.fit.undetermined()}
    for name, value in next(iter(calibration.figures.values())).items():
        section, key = name.split(".")
        entry = tomlkit.inline_table()
        is_loose = name in undetermined
        entry.update(
            value=value,
            evidence="fitted",
            source=f"{source}, which barely determines it" if is_loose else source,
        )
        document.setdefault(section, tomlkit.table())[key] = entry
    _write(path, tomlkit.dumps(document))


def write_shipped(calibration: Calibration, folder: Path) -> None:
    """Write the shipped chip files with their fitted figures replaced, and their accuracy."""
    documents = {
        path.stem: tomlkit.parse(path.read_text("utf-8"))
        for path in shipped_folder().glob("*.toml")
    }
    for figure in dict.fromkeys(each.figure for each in calibration.fit.unknowns):
        section, key = figure.split(".")
        for file, chips in _files_defining(figure).items():
            table: Any = documents[file][section]
            table[key]["value"] = calibration.figures[chips[0]][figure]
    for file, document in documents.items():
        _write(folder / f"{file}.toml", tomlkit.dumps(document))
    _write(
        folder / FILE_NAME,
        json.dumps({"format": 1, "chips": _accuracy(calibration.rows)}, indent=2) + "\n",
    )


def _accuracy(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return the cross-validated errors of each kind of row that a chip has enough of."""
    chips: dict[str, dict[str, Any]] = {}
    for kind, suite, column in (
        ("kernels", published.KERNELS, "without_family_us"),
        ("operators", published.ISOLATED, "without_shape_us"),
        ("in a model", published.IN_MODEL, "without_shape_us"),
    ):
        for row in statistics(rows[rows["suite"] == suite], ["chip"], column).to_dict("records"):
            if row["covered"] >= 10:
                figures = {
                    "median": round(row["median"], 1),
                    "p90": round(row["p90"], 1),
                    "rows": row["covered"],
                }
                chips.setdefault(row["chip"], {})[kind] = figures
    return dict(sorted(chips.items()))


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
