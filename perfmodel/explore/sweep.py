"""A grid of runs, saved as they finish and resumed where they stopped."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import Error
from ..files.tables import is_parquet, write_table
from ..hardware.loading import DEFAULT_CHIP
from ..operators.declare import Operator
from ..operators.lookup import OperatorLike, find
from ..operators.request import Request, Shapes, as_arrays, check_names
from .grid import Grid, combinations_of, points_of
from .identity import identities
from .points import Point, run_points
from .progress import progress
from .results import read_results, set_aside
from .table import Row, row_of, tabulate, with_knobs

_SAVE_SECONDS = 1.0
_SAVING_SHARE = 0.1
"""A large table is saved less often, so that saving takes at most this share of the time."""


def sweep(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    grid: Grid,
    shapes: Shapes | None = None,
    dtype: Any = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    **knobs: Any,
) -> pd.DataFrame:
    """Run every combination of the values in `grid`, and return a row for each.

    A key of `grid` is a knob, a setting such as ``hw``, ``shape``, ``shapes``, ``dtype``, or a
    chip figure such as ``hbm.peak_gb_s``. Runs are timing-only unless ``timing_only=False``.
    With `out`, a CSV or Parquet path, rows are saved as they finish, and reused when the same
    sweep is run again. `cluster` is the address of a Dask scheduler.
    """
    operator, arrays = find(kernel), tuple(as_arrays(inputs))
    check_names(operator, knobs)
    fixed = {"timing_only": True, "hw": DEFAULT_CHIP, "shapes": shapes, "dtype": dtype} | knobs
    combinations = combinations_of(operator, grid)
    points = list(points_of(operator, arrays, fixed, combinations, seed))
    _require_valid_inputs(operator, points[0])
    keys = identities(operator, arrays, points)
    path = None if out is None else Path(out)
    done = _saved_rows(path, keys) if path else {}
    todo = {key: point for key, point in zip(keys, points, strict=True) if key not in done}

    def table() -> pd.DataFrame:
        rows = zip(combinations, keys, strict=True)
        return tabulate([with_knobs(values, done[key]) for values, key in rows if key in done])

    def save() -> None:
        if path and done:
            write_table(table(), path)

    saver = _Saver(save)
    try:
        with progress(operator.name, len(todo)) as advance:
            for outcomes in run_points(todo, workers, cluster):
                for key, outcome in outcomes.items():
                    chip = todo[key].settings["hw"]
                    done[key] = row_of(operator.name, chip.name, outcome) | {"point": key}
                advance(len(outcomes))
                saver.advance(len(outcomes))
    finally:
        save()
    return table()


class _Saver:
    """Saves about once a second, if there are new rows."""

    def __init__(self, save: Callable[[], None]) -> None:
        self._save = save
        self._unsaved = 0
        self._due = time.monotonic() + _SAVE_SECONDS

    def advance(self, rows: int) -> None:
        self._unsaved += rows
        began = time.monotonic()
        if self._unsaved and began > self._due:
            self._save()
            self._unsaved = 0
            self._due = began + _SAVE_SECONDS + (time.monotonic() - began) / _SAVING_SHARE


def _require_valid_inputs(operator: Operator, first: Point) -> None:
    """Refuse at once what would fail at every point, such as missing shapes."""
    settings = {name: value for name, value in first.settings.items() if name != "set"}
    Request.of(operator, first.inputs, first.shapes, first.dtype, settings)


def _saved_rows(path: Path, keys: list[str]) -> dict[str, Row]:
    """Return the rows of an earlier run of this sweep that need not run again."""
    is_parquet(path)  # refuses any other ending before the first point runs
    if not path.exists():
        return {}
    try:
        table = read_results(path)
    except Error as error:
        raise Error(f"{error} It was left as it is; choose another path for the results.") from None
    points = table["point"] if "point" in table else pd.Series("", table.index)
    is_ours = points.isin(keys)
    if not is_ours.all():
        print(
            f"{path} has rows of another sweep, kernel or model; kept as {set_aside(path)}.",
            file=sys.stderr,
        )
    usable = table[is_ours & (table["status"] != "crashed")]
    outcomes = usable.loc[:, "time_us":].drop(columns="format").to_dict("records")
    return {row["point"]: {str(name): cell for name, cell in row.items()} for row in outcomes}
