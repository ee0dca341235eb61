"""A grid of runs, saved as they finish and resumed where they stopped."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..hardware.loading import DEFAULT_CHIP
from ..operators.declare import Operator
from ..operators.lookup import OperatorLike, find
from ..operators.request import Request, Shapes, as_arrays, check_names
from .grid import Combination, Grid, combinations_of, points_of
from .identity import identities
from .points import Point, run_points
from .progress import progress
from .saving import ResultsFile, locked
from .table import Row, row_of, tabulate, with_knobs

_SAVING_SHARE = 0.1
"""A large table is saved less often, so that saving takes at most this share of the time."""
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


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
    sweep is run again; columns that you add to the file are kept. `cluster`
    is the address of a Dask scheduler.
    """
    operator, arrays = find(kernel), tuple(as_arrays(inputs))
    check_names(operator, knobs)
    fixed = {"timing_only": True, "hw": DEFAULT_CHIP, "shapes": shapes, "dtype": dtype} | knobs
    combinations = combinations_of(operator, grid)
    points = list(points_of(operator, arrays, fixed, combinations, seed))
    _require_valid_inputs(operator, points[0])
    keys = identities(operator, arrays, points)
    with _ending_in_order(), contextlib.ExitStack() as stack:
        file = None
        if out is not None:
            stack.enter_context(locked(Path(out)))
            file = ResultsFile(Path(out), keys, list(grid))
        rows = _Rows(combinations, keys, file)
        finished = file.finished if file else set()
        todo = {key: point for key, point in zip(keys, points, strict=True) if key not in finished}
        warn = functools.cache(lambda text: print(f"warning: {text}", file=sys.stderr))  # once each
        try:
            with (
                progress(operator.name, len(todo)) as advance,
                contextlib.closing(run_points(todo, workers, cluster)) as batches,
            ):
                for outcomes in batches:
                    for key, outcome in outcomes.items():
                        chip = todo[key].settings["hw"]
                        rows.add(key, row_of(operator.name, chip.name, outcome))
                        for text in outcome.unused_entries:
                            warn(text)
                    advance(len(outcomes))
                    rows.save_if_due()
        finally:
            rows.save()
        return file.with_added_columns(rows.table()) if file else rows.table()


class _Rows:
    """The finished rows of a sweep, saved as soon as saving can be afforded."""

    def __init__(
        self, combinations: list[Combination], keys: list[str], file: ResultsFile | None
    ) -> None:
        self._combinations, self._keys, self._file = combinations, keys, file
        self.done = file.read() if file else {}
        self._has_news, self._due = False, 0.0

    def add(self, key: str, row: Row) -> None:
        self.done[key], self._has_news = row | {"point": key}, True

    def table(self) -> pd.DataFrame:
        points = zip(self._combinations, self._keys, strict=True)
        rows = [with_knobs(values, self.done[key]) for values, key in points if key in self.done]
        return tabulate(rows, swept=list(self._combinations[0]))

    def save(self) -> None:
        if self._file and self.done:
            self._file.write(self.table())

    def save_if_due(self) -> None:
        began = time.monotonic()
        if self._has_news and began > self._due:
            self.save()
            self._has_news, self._due = False, began + (time.monotonic() - began) / _SAVING_SHARE


class _Terminated(KeyboardInterrupt):
    """Passes whatever lets Ctrl-C pass, whereas a kernel's SystemExit is a crash of its point."""


@contextlib.contextmanager
def _ending_in_order() -> Iterator[None]:
    """Let a signal that would end the process at once first save the rows and stop the workers."""

    def stop(number: int, _: object) -> None:
        raise _Terminated(number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        each for each in _ENDING_SIGNALS if is_main and signal.getsignal(each) is signal.SIG_DFL
    ]
    for each in taken:
        signal.signal(each, stop)
    try:
        yield
    except _Terminated as stopped:
        raise SystemExit(128 + stopped.args[0]) from None
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


def _require_valid_inputs(operator: Operator, first: Point) -> None:
    """Refuse at once what would fail at every point, such as missing shapes."""
    settings = {name: value for name, value in first.settings.items() if name != "set"}
    Request.of(operator, first.inputs, first.shapes, first.dtype, settings)
