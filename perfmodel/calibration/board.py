"""Fitting one chip to a user's board."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..errors import Error, one_of
from ..hardware.figures import quickly_changed, values_of, with_figures
from ..hardware.loading import DEFAULT_CHIP, ChipLike, chip_names, load_chip
from ..hardware.schema import Chip, Provenance
from ..launch.unused import unused_entries
from ..profiles.measurements import CACHE_RULES, Measurement
from ..profiles.reading import read_profile
from .calibrate import Calibration, calibrate_chip
from .published import published
from .writing import write_chip

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class FittedChip:
    """What `calibrate` returns."""

    chip: Chip
    """With the fitted figures. Pass it as `hw`."""
    figures: pd.DataFrame
    """Each `figure` of the fit, `before` it and as `fitted`."""
    warnings: list[str]
    stages: list[Calibration]

    @property
    def rows(self) -> pd.DataFrame:
        """Each timing, as predicted by the fit and by fits without its family and its shape."""
        return pd.concat([stage.rows for stage in self.stages], ignore_index=True)


def calibrate(
    profiles: PathLike | Sequence[PathLike] = (),
    hw: ChipLike = DEFAULT_CHIP,
    l2: str = "auto",
    workers: int | None = None,
    *,
    out: PathLike | None = None,
    cube_only: bool = False,
) -> FittedChip:
    """Fit a chip's figures: those of memory and the vector cores, and then the cube's on top.

    Args:
        profiles: One or more profiles of a board; by default the chip's published timings.
        hw: The chip to start from.
        l2: What a profile's tasks found in L2, as for `compare`.
        workers: Processes to use; by default one a core.
        out: A new chip file to write, which inherits from `hw`.
        cube_only: Whether to fit only the figures of the cube cores.
    """
    one_of("cache rule", l2, CACHE_RULES)
    chip = load_chip(hw)
    parent = _parent_of(Path(out), hw) if out is not None else ""
    paths = [Path(profiles)] if isinstance(profiles, str | os.PathLike) else [*map(Path, profiles)]
    read = [read_profile(path) for path in paths]
    measurements = [_usable(each) for profile in read for each in profile.measurements(chip, l2)]
    if not paths:
        measurements = [each for each in published() if each.chip == chip.based_on]
    present = {each.is_on_cube for each in measurements if each.case}
    stages, fitted, before = [], dict[str, float](), values_of(chip)
    for on_cube in [True] if cube_only else sorted(present or [False]):
        stages.append(calibrate_chip(measurements, quickly_changed(chip, fitted), workers, on_cube))
        fitted |= next(iter(stages[-1].figures.values()))
    source = ", ".join(path.name for path in paths) or "the published timings"
    if out is not None:
        write_chip(stages, parent, source, Path(out))
    changes = [(name, float(before[name]), value) for name, value in fitted.items()]
    omissions = [f"{profile.path}: {text}" for profile in read for text in profile.omissions]
    return FittedChip(
        with_figures(chip, fitted, Provenance(evidence="fitted", source=source)),
        pd.DataFrame(changes, columns=["figure", "before", "fitted"]),
        [*unused_entries(chip), *omissions],
        stages,
    )


def _parent_of(out: Path, hw: ChipLike) -> str:
    """Return what a new chip file inherits from. A bad `out` is refused now, before the fit."""
    if out.suffix.lower() != ".toml" or out.exists():
        raise Error(f"--out must name a new .toml file, and {out} is none. Choose another name.")
    if isinstance(hw, Chip):
        raise Error("a chip file can inherit only from a name or a file. Pass one of those as hw.")
    name = os.fspath(hw)
    return name.lower() if name.lower() in chip_names() else os.path.relpath(name, out.parent)


def _usable(measurement: Measurement) -> Measurement:
    """Our attention is another kernel than the vendor's, and a fit would blame the chip."""
    if measurement.case and measurement.case.kernel == "attention":
        return replace(measurement, case=None, skipped="attention is not fitted")
    return measurement
