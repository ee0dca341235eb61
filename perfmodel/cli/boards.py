"""The commands that hold the model against measurements."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..calibration import validate as validation
from ..calibration.published import SUITES, published
from ..errors import Error, one_of, unknown
from ..files.tables import write_table
from ..hardware.figures import quickly_changed, values_of
from ..hardware.loading import chip_names, load_chip
from ..launch.unused import unused_entries
from ..profiles.measurements import CACHE_RULES
from .printing import announce, as_json, print_table, warn

if TYPE_CHECKING:
    from ..calibration.calibrate import Calibration

_WORST = 10


def _print(title: str, table: pd.DataFrame) -> None:
    if len(table):
        print(title)
        print_table(list(table.columns), [list(row.values()) for row in table.to_dict("records")])
        print()


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    rank = rows["suite"].map(lambda suite: SUITES.index(suite) if suite in SUITES else 0)
    return rows.assign(rank=rank).sort_values(["rank", "chip", "measured_us"]).drop(columns="rank")


def validate(
    hw: list[str] | None,
    families: list[str] | None,
    out: Path | None,
    workers: int | None,
    json_out: bool,
) -> None:
    chips = {chip.based_on: chip for chip in map(load_chip, hw or chip_names())}
    warn(text for chip in chips.values() for text in unused_entries(chip))
    known = {each.family.lower() for each in published()}
    wanted = {name.lower() for name in families or known}
    for name in wanted - known:
        raise unknown("family", name, known)
    measurements = [
        each for each in published() if each.chip in chips and each.family.lower() in wanted
    ]
    if not measurements:
        raise Error("no published timing is of that chip and family. Leave one of them out.")
    rows = _in_order(validation.replay_all(measurements, chips, workers))
    worst = rows.assign(error=validation.errors_of(rows)).nlargest(_WORST, "error")
    tables = {
        "by suite": validation.statistics(rows, ["suite"]),
        "by chip": validation.statistics(rows, ["suite", "chip"]),
        "by family": validation.statistics(rows, ["suite", "family"]),
        "by size": validation.statistics(rows, ["suite", "size"]),
        "pipe times": validation.pipe_statistics(rows),
        "on the rows that TileSim predicts": validation.against_peers(rows),
        "ladders": validation.ladders(rows),
        "worst rows": worst[
            ["name", "chip", "family", "measured_us", "predicted_us", "error"]
        ].dropna(),
        "extrapolated rows": rows.loc[
            rows["method"] == "extrapolated", ["name", "measured_us", "predicted_us"]
        ],
        "skipped rows": validation.skipped(rows),
    }
    if json_out:
        print(as_json({title: table.to_dict("records") for title, table in tables.items()}))
    else:
        print(
            "Errors in percent. baseline: the median error of launch plus bytes over bandwidth,\n"
            "or for a matrix product of its roofline.\n"
        )
        for title, table in reversed(tables.items()):  # the headline last, where the eye lands
            _print(title, table)
    if out:
        from ..report.accuracy import predicted_against_measured
        from ..report.style import save

        write_table(rows.assign(format=1), out / "validation.csv")
        save(predicted_against_measured(rows), out / "accuracy.png")
        announce(out)


def calibrate(
    profiles: list[Path],
    hw: str,
    l2: str,
    out: Path,
    shipped: bool,
    cube_only: bool,
    workers: int | None,
) -> None:
    from ..calibration import calibrate as calibration
    from ..calibration import writing

    one_of("cache rule", l2, CACHE_RULES)
    if not shipped:
        stages = _calibrate_chip(profiles, hw, l2, out, cube_only, workers)
    elif profiles:
        raise Error("--shipped fits the published timings. To fit your own profiles, leave it out.")
    else:
        stages = [] if cube_only else [calibration.calibrate_shipped(workers)]
        for stage in stages:
            writing.write_shipped(stage, out)
        stages.append(calibration.calibrate_shipped_cube(stages[0] if stages else None, workers))
        writing.write_shipped_cube(stages[-1], out)
    for stage in stages:
        _print_fit(stage)
    announce(out)


def _calibrate_chip(
    profiles: list[Path], hw: str, l2: str, out: Path, cube_only: bool, workers: int | None
) -> list[Calibration]:
    """Fit what all cores share and the vector cores' figures, and then the cube's on top."""
    from ..calibration.calibrate import calibrate_chip
    from ..calibration.writing import write_chip
    from ..profiles.reading import read_profile

    chip = load_chip(hw)
    warn(unused_entries(chip))
    if out.suffix.lower() != ".toml" or out.exists():
        raise Error(f"--out must name a new .toml file, and {out} is none. Choose another name.")
    read = [read_profile(path) for path in profiles]
    warn(f"{profile.path}: {text}" for profile in read for text in profile.omissions)
    measurements = [each for profile in read for each in profile.measurements(chip, l2)]
    if not profiles:
        measurements = [each for each in published() if each.chip == chip.based_on]
    present = {each.is_on_cube for each in measurements if each.case}
    stages, fitted, before = [], dict[str, float](), values_of(chip)
    for on_cube in [True] if cube_only else sorted(present or [False]):
        stages.append(calibrate_chip(measurements, quickly_changed(chip, fitted), workers, on_cube))
        fitted |= next(iter(stages[-1].figures.values()))
    parent = hw.lower() if hw.lower() in chip_names() else os.path.relpath(hw, out.parent)
    source = ", ".join(path.name for path in profiles) or "the published timings"
    write_chip(stages, parent, source, out)
    changes = [(name, float(before[name]), value) for name, value in fitted.items()]
    _print("figures", pd.DataFrame(changes, columns=["figure", "before", "fitted"]))
    return stages


def _print_fit(result: Calibration) -> None:
    rows = _in_order(result.rows)
    for title, column in (
        ("as fitted", "predicted_us"),
        ("leaving its family out", "without_family_us"),
        ("leaving its shape out", "without_shape_us"),
    ):
        if column in rows:
            table = pd.concat(
                [
                    validation.statistics(rows, ["suite"], column).assign(chip="all"),
                    validation.statistics(rows, ["suite", "chip"], column),
                ]
            )
            _print(
                f"error of each row in percent, {title}",
                table.loc[
                    table["covered"] > 0,
                    ["suite", "chip", "covered", "median", "p90", "worst", "baseline"],
                ],
            )
    print("the data cannot determine:", *result.undetermined() or ["nothing"], sep="\n  ")
    for family, names in result.resting_on_one_family().items():
        print(f"only {family} determines:", *names, sep="\n  ")
