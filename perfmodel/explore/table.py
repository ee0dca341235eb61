"""The table of many runs: the swept knobs first, then each run's outcome."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from ..errors import Error
from ..launch.result import Result
from .points import Outcome
from .results import ALWAYS, FORMAT, knob_columns

Row = dict[str, Any]


def row_of(kernel: str, chip: str, outcome: Outcome) -> Row:
    head = {"time_us": math.nan, "status": outcome.status, "reason": outcome.reason}
    return head | {"kernel": kernel, "chip": chip} | outcome.figures


def with_knobs(knobs: Mapping[str, Any], row: Row) -> Row:
    """Put the swept knobs before a row. They replace figures of the same name, such as engine."""
    cells = {name: _cell(value) for name, value in knobs.items()}
    return cells | {name: value for name, value in row.items() if name not in cells}


def tabulate(rows: list[Row], swept: Collection[str] = ()) -> pd.DataFrame:
    """`swept` is recorded with a sweep's rows, so that its knobs are known in any order."""
    # Rows that were read back have their columns in the file's order.
    table = pd.DataFrame(rows).drop(columns=["swept", "format"], errors="ignore")
    table = table.reindex(columns=list(dict.fromkeys([*swept, *ALWAYS, *table.columns])))
    if "point" in table:  # last, even if the first row failed and has no figures
        points = table.pop("point")
        table = table.assign(swept=" ".join(swept), point=points)
    return table.assign(format=FORMAT)


def tabulate_results(results: Iterable[Result]) -> pd.DataFrame:
    """Return single runs as a table like a sweep's."""
    return tabulate(
        [
            row_of(each.simulation.name, each.simulation.options.chip.name, Outcome.of(each))
            for each in results
        ]
    )


def require_runs(finished: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are to be plotted, refusing if there are none."""
    if finished.empty:
        raise Error(
            "no run in this table finished, so there is nothing to plot. See its reason column."
        )
    return finished


def varied_knobs(table: pd.DataFrame) -> list[str]:
    """Return the knobs that take several values, the one with most first."""
    counts = {name: table[name].map(knob_text).nunique() for name in knob_columns(table)}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: -counts[name])


def knob_text(cell: Any) -> str:
    """Return a knob's cell as it was given, although a gap turns a column's integers to floats."""
    if pd.isna(cell):
        return "default"
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)


def setting_text(row: Mapping[Any, Any], knobs: Iterable[str]) -> str:
    return ", ".join(f"{name}={knob_text(row[name])}" for name in knobs)


def _cell(value: Any) -> Any:
    """Return a knob's value as a table holds it: a number, a truth value or text."""
    if isinstance(value, int | float | str | None):
        return value
    if not isinstance(value, list | tuple):
        return str(getattr(value, "name", None) or getattr(value, "__name__", value))
    if value and all(isinstance(each, list | tuple) for each in value):
        return " ".join(map(_cell, value))
    is_shape = len(value) > 1 and all(isinstance(each, int) and each >= 0 for each in value)
    return "x".join(map(str, value)) if is_shape else str(list(value))
