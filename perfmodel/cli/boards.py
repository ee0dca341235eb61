"""The commands that hold the model against measurements."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..calibration import validation
from ..calibration.validate import in_order, statistics
from ..errors import Error, one_of
from ..files.tables import write_table
from ..hardware.loading import load_chip
from ..launch.unused import unused_entries
from ..profiles.measurements import CACHE_RULES
from .printing import announce, as_json, print_table, warn

if TYPE_CHECKING:
    from ..calibration.calibrate import Calibration

_LEGEND = """\
Errors are in percent: medians, and 90th percentiles under p90. The held-out tables are from the
last calibration, and the others are as fitted. The baseline is launch plus bytes over bandwidth,
or for a matrix product its roofline."""


def _print(title: str, table: pd.DataFrame) -> None:
    if len(table):
        print(title)
        print_table(list(table.columns), [list(row.values()) for row in table.to_dict("records")])
        print()


def validate(
    hw: list[str] | None,
    families: list[str] | None,
    stored: bool,
    out: Path | None,
    workers: int | None,
    json_out: bool,
) -> None:
    warn(text for name in hw or () for text in unused_entries(load_chip(name)))
    result = validation.validate(hw, families, stored=stored, workers=workers)
    if json_out:
        print(as_json({title: table.to_dict("records") for title, table in result.tables.items()}))
    else:
        for title, table in reversed(result.tables.items()):  # the headline where the eye lands
            _print(title, table)
        print(_LEGEND)
    if out:
        from ..report.accuracy import predicted_against_measured
        from ..report.style import save

        write_table(result.rows.assign(format=1), out / "validation.csv")
        save(predicted_against_measured(result.rows), out / "accuracy.png")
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
    from ..calibration import board, writing
    from ..calibration import calibrate as calibration

    one_of("cache rule", l2, CACHE_RULES)
    if not shipped:
        fitted = board.calibrate(profiles, hw, l2, workers, out=out, cube_only=cube_only)
        warn(fitted.warnings)
        _print("figures", fitted.figures)
        stages = fitted.stages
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


def _print_fit(result: Calibration) -> None:
    rows = in_order(result.rows)
    for title, column in (
        ("as fitted", "predicted_us"),
        ("leaving its family out", "without_family_us"),
        ("leaving its shape out", "without_shape_us"),
    ):
        if column in rows:
            table = pd.concat(
                [
                    statistics(rows, ["suite"], column).assign(chip="all"),
                    statistics(rows, ["suite", "chip"], column),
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
