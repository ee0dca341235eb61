"""A grid of runs, saved as they finish and resumed where they stopped."""

from __future__ import annotations

import itertools
import math
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error, one_of, unknown
from ..hardware.figures import FIGURES, TABLES
from ..hardware.loading import DEFAULT_CHIP, load_chip
from ..isa.dtypes import as_dtype
from ..operators.declare import Operator
from ..operators.lookup import OperatorLike, find
from ..operators.request import Request, Shapes, as_arrays, check_names
from ..options import CHOICES
from ..result import Result
from ..tables import is_parquet, write_table
from .points import (
    Point,
    Row,
    evaluate,
    failure,
    inputs_identity,
    kernel_identity,
    point_identity,
    portable,
    verified,
)
from .progress import progress
from .results import FORMAT, read_results, set_aside
from .workers import local_workers, run_all

MOST_POINTS = 200_000
_FEW_POINTS = 8
"""So few points of a built-in kernel are done before a worker process has started."""
_SAVE_SECONDS = 1.0


def sweep(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    grid: Mapping[str, Sequence[Any]],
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
    fixed = {"timing_only": True, "hw": DEFAULT_CHIP, "shapes": shapes, "dtype": dtype} | knobs
    combinations = _combinations(operator, grid, knobs)
    points = list(_points(operator, arrays, fixed, combinations, seed))
    _require_valid_inputs(operator, points[0])
    identity, chips = kernel_identity(operator) + inputs_identity(arrays), dict[int, str]()
    keys = [point_identity(identity, point, chips) for point in points]
    path = None if out is None else Path(out)
    done = _saved_rows(path, keys) if path else {}

    def table() -> pd.DataFrame:
        rows = zip(combinations, points, keys, strict=True)
        return tabulate(
            [
                {name: label(value) for name, value in values.items()}
                | _row(operator.name, point.settings["hw"].name, done[key], values)
                | {"point": key}
                for values, point, key in rows
                if key in done
            ]
        )

    todo = {key: point for key, point in zip(keys, points, strict=True) if key not in done}
    saved_at, saved = time.monotonic(), len(done)
    try:
        with progress(operator.name, len(todo)) as advance:
            for rows in run_points(todo, workers, cluster):
                done.update(rows)
                advance(len(rows))
                if path and len(done) > saved and time.monotonic() > saved_at + _SAVE_SECONDS:
                    began = time.monotonic()
                    write_table(table(), path)
                    # A large table is saved less often, so that saving stays a small share.
                    saved_at, saved = began + 10 * (time.monotonic() - began), len(done)
    finally:
        if path and done:
            write_table(table(), path)
    return table()


def run_points(
    points: Mapping[Any, Point], workers: int | None, cluster: str | None = None
) -> Iterator[dict[Any, Row]]:
    is_quick = len(points) <= _FEW_POINTS and all(
        isinstance(each.kernel, str) for each in points.values()
    )
    count = 0 if workers is None and is_quick else local_workers(workers)
    return run_all(
        evaluate,
        points,
        lambda error: failure("crashed", f"its worker died: {error}"),
        count,
        cluster,
    )


def result_row(result: Result) -> Row:
    """Return a single run as a row like a sweep's."""
    simulation = result._simulation
    hazards = [str(each.kind) for each in result.findings if not each.is_warning]
    status = "hazard" if hazards else "wrong" if result.mismatch else "ok"
    outcome = {"status": status, "reason": ", ".join(hazards)} | verified(result)
    return _row(simulation.name, simulation.options.chip.name, outcome | result.summary, {})


def tabulate(rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    last = [name for name in ("point",) if name in table]
    return table[[name for name in table if name not in last] + last].assign(format=FORMAT)


def _row(kernel: str, chip: str, outcome: Row, swept: Mapping[str, Any]) -> Row:
    head = {"time_us": math.nan, "status": "", "reason": "", "kernel": kernel, "chip": chip}
    return head | {name: value for name, value in outcome.items() if name not in swept}


def label(value: Any) -> Any:
    """Return a knob's value as a table holds it: a number, a truth value or text."""
    if isinstance(value, list | tuple):
        if value and all(isinstance(each, list | tuple) for each in value):
            return " ".join(map(label, value))
        is_shape = len(value) > 1 and all(isinstance(each, int) and each >= 0 for each in value)
        return "x".join(map(str, value)) if is_shape else str(list(value))
    return (
        value if isinstance(value, int | float | str | None) else str(getattr(value, "name", value))
    )


def _combinations(
    operator: Operator, grid: Mapping[str, Sequence[Any]], knobs: Mapping[str, Any]
) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping):
        raise Error(f"grid must be a dict such as {{'tile': [4096, 8192]}}, not {grid!r}.")
    check_names(operator, knobs)
    axes = {}
    for name, values in grid.items():
        if "." in name:
            if name not in FIGURES and name.split(".")[0] not in TABLES:
                raise unknown("chip figure", name, FIGURES)
        elif name not in ("shape", "shapes", "dtype"):
            check_names(operator, {name: None})
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise Error(f"the grid needs a list of values for {name}, not {values!r}.")
        axes[name] = values
    count = math.prod(map(len, axes.values()))
    if count > MOST_POINTS:
        raise Error(
            f"the grid has {count:,} points, and the limit is {MOST_POINTS:,}. Take fewer values, "
            "split it into several sweeps, or let `perfmodel tune` search."
        )
    plain = [
        [each.item() if isinstance(each, np.generic) else each for each in values]
        for values in axes.values()
    ]
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*plain)]


def _points(
    operator: Operator,
    arrays: tuple[Any, ...],
    fixed: dict[str, Any],
    combinations: list[dict[str, Any]],
    seed: int,
) -> Iterator[Point]:
    kernel, chips = portable(operator), {}
    for values in combinations:
        settings = fixed | {name: value for name, value in values.items() if "." not in name}
        figures = {name: value for name, value in values.items() if "." in name}
        settings["set"] = dict(settings.get("set") or {}) | figures
        hw = settings["hw"]
        name = os.fspath(hw) if isinstance(hw, str | os.PathLike) else id(hw)
        if name not in chips:
            chips[name] = load_chip(hw)
        settings["hw"] = chips[name]
        for setting in CHOICES.keys() & settings.keys():
            if isinstance(settings[setting], str):
                one_of(f"{setting} setting", settings[setting], CHOICES[setting])
        shapes, dtype = settings.pop("shapes"), settings.pop("dtype")
        if "shape" in settings:
            shape = settings.pop("shape")
            shapes = [shape if isinstance(shape, list | tuple) else (shape,)]
        for each in dtype if isinstance(dtype, list | tuple) else [dtype] if dtype else []:
            as_dtype(each)
        yield Point(kernel, arrays, shapes, dtype, settings, seed)


def _require_valid_inputs(operator: Operator, first: Point) -> None:
    """Refuse at once what would fail at every point, such as missing shapes."""
    settings = {name: value for name, value in first.settings.items() if name != "set"}
    Request.of(operator, first.inputs, first.shapes, first.dtype, settings)


def _saved_rows(path: Path, keys: list[str]) -> dict[str, Row]:
    is_parquet(path)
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
    usable = (
        table[is_ours & (table["status"] != "crashed")].loc[:, "time_us":].drop(columns="format")
    )
    rows = ({str(name): value for name, value in row.items()} for row in usable.to_dict("records"))
    return {row.pop("point"): row for row in rows}
