"""Every figure, by name, for a run or for a table of runs."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..errors import Error, one_of
from ..explore.results import STATUSES, read_results
from ..explore.table import tabulate_results
from ..launch.result import Result
from ..launch.sequence import Timetable
from ..profiles.comparison import Comparison
from . import run_figures, sweep_figures
from .roofline import draw_roofline
from .sequence_timeline import sequence_timeline
from .timeline import timeline

Runs = Result | Timetable | Comparison | Sequence[Result] | pd.DataFrame | str | os.PathLike[str]

_OF_A_RUN: dict[str, Callable[..., Figure]] = {
    "timeline": timeline,
    "ub": run_figures.ub_map,
    "traffic": run_figures.traffic,
    "balance": run_figures.balance,
}
OF_A_TABLE: dict[str, Callable[..., Figure]] = {
    "roofline": draw_roofline,
    "heatmap": sweep_figures.heatmap,
    "scaling": sweep_figures.scaling,
}


def plot(runs: Runs, kind: str, **options: Any) -> Figure:
    """Return a matplotlib figure.

    Of a result: ``timeline`` (option `core`), ``ub``, ``traffic``, ``balance``. Of a sweep or
    its file: ``heatmap`` (options `x`, `y`) and ``scaling`` (`x`). Of a sequence:
    ``timeline`` (`core`). Of any of them: ``roofline``.
    """
    kinds = _OF_A_RUN | OF_A_TABLE
    draw = kinds[one_of("kind of plot", kind, list(kinds))]
    _, *accepted = inspect.signature(draw).parameters
    for name in options:
        if name not in accepted:
            raise Error(f"a {kind} plot has no option {name}. Leave it out.")
    if kind in OF_A_TABLE:
        return draw(as_table(runs), **options)
    if isinstance(runs, Timetable):
        if kind != "timeline":
            raise Error(f"a {kind} plot shows one launch. Pass one of the sequence's results.")
        return sequence_timeline(runs, **options)
    if not isinstance(runs, Result):
        raise Error(f"a {kind} plot shows one run. Pass the result of perfmodel.run.")
    return draw(runs, **options)


def roofline(runs: Runs) -> Figure:
    """Return the roofline of a result, several results, a sweep, its file, or a comparison."""
    return plot(runs, "roofline")


def as_table(runs: Runs) -> pd.DataFrame:
    if isinstance(runs, str | os.PathLike):
        runs = read_results(Path(runs))
    if isinstance(runs, Comparison):
        if runs.runs.empty:
            raise Error("no task of this profile has a prediction or a bound. See its unmodelled.")
        runs = runs.runs
    if isinstance(runs, pd.DataFrame):
        if runs.empty or not {"time_us", "status", "kernel"} <= set(runs.columns):
            raise Error("this table holds no runs. Pass what perfmodel.sweep returned.")
        for status in runs["status"].unique():
            one_of("status", status, STATUSES)
        return runs.reset_index(drop=True)
    if isinstance(runs, Timetable):
        runs.require_launches()
        runs = runs.results
    results = list(runs) if isinstance(runs, Iterable) else [runs]
    if not results or not all(isinstance(each, Result) for each in results):
        raise Error("expected a result, a list of results, a sweep's table, or its path.")
    return tabulate_results(results)
