"""The files that a calibration makes: chips, and the accuracy that they state."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from ..analysis.accuracy import FILE_NAME
from ..files.text import replacing
from ..hardware.loading import FORMAT, shipped_folder
from . import stored
from .calibrate import Calibration, architectures, files_defining

_CUBE_FILE = Path("calls", "cube.toml")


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
    _write_accuracy(calibration, "vector", folder)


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
    _write_accuracy(calibration, "cube", folder)


def _write_accuracy(calibration: Calibration, stage: str, folder: Path) -> None:
    """Store a stage's predictions and the errors that follow, and keep the other stage's."""
    path = folder / FILE_NAME
    document = json.loads(
        (path if path.exists() else shipped_folder() / FILE_NAME).read_text("utf-8")
    )
    stored.write(calibration.rows, folder)
    bases = {f"{name} alone": x for name, x in calibration.resting_on_one_family().items()}
    fits = document["fits"] | {stage: {f"no {stage} row": calibration.undetermined()} | bases}
    chips = stored.stated_errors(stored.read(folder))
    _write(path, json.dumps({"format": 2, "chips": chips, "fits": fits}, indent=1) + "\n")


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
