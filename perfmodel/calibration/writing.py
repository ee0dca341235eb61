"""The files that a calibration makes: chips, and the accuracy that they state."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from ..analysis.accuracy import FILE_NAME
from ..files.text import replacing
from ..hardware.loading import FORMAT, shipped_folder
from . import published, published_cube
from .calibrate import Calibration, architectures, files_defining
from .validate import statistics

_CUBE_FILE = Path("calls", "cube.toml")
_KINDS = {
    # what a result asks for: the suites, and the column that has their held-out predictions
    "kernels": ((published.KERNELS,), "without_family_us"),
    "operators": ((published.ISOLATED,), "without_shape_us"),
    "in a model": ((published.IN_MODEL,), "without_shape_us"),
}
_CUBE_KINDS = {
    "cube kernels": ((published_cube.KERNELS,), "without_family_us"),
    "mixed kernels": ((published_cube.MIXED_KERNELS,), "without_family_us"),
    "cube operators": ((published_cube.ISOLATED, published_cube.SWEEP), "without_shape_us"),
    "cube in a model": ((published_cube.TRAINING, published_cube.SERVING), "without_shape_us"),
}
_FEWEST_ROWS, _FEWEST_CUBE_ROWS = 10, 5


def write_chip(stages: Sequence[Calibration], parent: str, source: str, path: Path) -> None:
    """Write a chip file that inherits from `parent` and holds the figures that the data set."""
    document = tomlkit.document()
    document.update(format=FORMAT, inherits=parent, description=f"Calibrated to {source}")
    for stage in stages:
        undetermined = {each.figure for each in stage.fit.undetermined()}
        for name, value in next(iter(stage.figures.values())).items():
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
        for file, chips in files_defining(figure).items():
            table: Any = documents[file][section]
            table[key]["value"] = calibration.figures[chips[0]][figure]
    for file, document in documents.items():
        _write(folder / f"{file}.toml", tomlkit.dumps(document))
    _write_accuracy(calibration.rows, _KINDS, _FEWEST_ROWS, folder)


def write_shipped_cube(calibration: Calibration, folder: Path) -> None:
    """The same for the cube's stage, whose figures are all in one file."""
    document: Any = tomlkit.parse((shipped_folder() / _CUBE_FILE).read_text("utf-8"))
    for figure in dict.fromkeys(each.figure for each in calibration.fit.unknowns):
        key = figure.removeprefix("cube.")
        values = ", ".join(
            f"{name}.value = {calibration.figures[chips[0]][figure]}"
            for name, chips in architectures().items()
        )
        entry = f'entry = {{ {values}, evidence = "fitted", source = "products" }}'
        document["cube"][key] = tomlkit.parse(entry)["entry"]
    _write(folder / _CUBE_FILE, tomlkit.dumps(document))
    _write_accuracy(calibration.rows, _CUBE_KINDS, _FEWEST_CUBE_ROWS, folder)


def _write_accuracy(
    rows: pd.DataFrame, kinds: Mapping[str, tuple[Sequence[str], str]], fewest: int, folder: Path
) -> None:
    """State the held-out errors of these kinds of row, and keep those of the other stage."""
    path = folder / FILE_NAME
    before = json.loads(
        (path if path.exists() else shipped_folder() / FILE_NAME).read_text("utf-8")
    )
    chips: dict[str, dict[str, Any]] = {
        chip: {kind: figures for kind, figures in known.items() if kind not in kinds}
        for chip, known in before["chips"].items()
    }
    for kind, (suites, column) in kinds.items():
        for row in statistics(rows[rows["suite"].isin(suites)], ["chip"], column).to_dict(
            "records"
        ):
            if row["covered"] >= fewest:
                chips.setdefault(row["chip"], {})[kind] = {
                    "median": round(row["median"], 1),
                    "p90": round(row["p90"], 1),
                    "rows": row["covered"],
                }
    stated = {chip: chips[chip] for chip in sorted(chips) if chips[chip]}
    _write(path, json.dumps({"format": 1, "chips": stated}, indent=2) + "\n")


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
