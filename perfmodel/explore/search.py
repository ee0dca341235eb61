"""Searching an operator's knobs: the space, and runs within it that are never made twice."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from ..errors import Error
from ..operators.request import Request
from ..options import CHOICES
from ..record.launch import located
from .points import Point, Row, portable
from .sweep import run_points

Choice = dict[str, Any]
"""The knobs that differ from the request's."""

_TRADED = ("tile", "buffer_num")
"""These share UB, so one may only improve together with the other."""


class Search:
    def __init__(
        self, request: Request, workers: int | None = None, fixed: Iterable[str] = ()
    ) -> None:
        self._request, self._workers = request, workers
        self._kernel = portable(request.operator)
        self._rows: dict[object, Row] = {}
        self.tried: dict[object, tuple[Choice, Row]] = {}
        """Every choice that was screened, with its outcome."""
        self.space = {name: values for name, values in _space(request).items() if name not in fixed}

    def neighbours(self, choice: Choice) -> list[Choice]:
        """Return the choices one change away."""
        changes = [{name: value} for name, values in self.space.items() for value in values]
        if all(name in self.space for name in _TRADED):
            pairs = itertools.product(*(self.space[name] for name in _TRADED))
            changes += [dict(zip(_TRADED, pair, strict=True)) for pair in pairs]
        return list(
            {
                _key(each): each
                for each in (self.simplified(choice | change) for change in changes)
            }.values()
        )

    def simplified(self, choice: Choice) -> Choice:
        """Drop the knobs that the request already has at that value."""
        request = self._request
        defaults = {name: knob.default for name, knob in request.operator.knobs.items()}
        current = (
            defaults
            | {"cores": request.target.cores, "l2_bypass": request.options.l2_bypass}
            | request.knobs
        )
        return {name: value for name, value in choice.items() if current.get(name) != value}

    def screen(self, choices: list[Choice]) -> list[Choice]:
        """Time some choices quickly, and return those that run, fastest first."""
        rows = self.run(choices, engine="auto", check="auto")
        self.tried.update(
            {_key(choice): (choice, row) for choice, row in zip(choices, rows, strict=True)}
        )
        ranked = sorted(zip(map(time_of, rows), map(len, choices), itertools.count()))
        return [choices[number] for time_us, _, number in ranked if time_us < math.inf]

    def confirm(self, choices: list[Choice]) -> list[Row]:
        """Run some choices on the exact engine, under the hazard checker."""
        return self.run(choices, engine="exact", check="raise")

    def run(self, choices: list[Choice], **settings: Any) -> list[Row]:
        request = self._request
        options = {
            field.name: getattr(request.options, field.name) for field in fields(request.options)
        }
        base = request.knobs | options | {"hw": options["chip"], "timing_only": True}
        del base["chip"]
        shapes, dtypes = (
            [spec.shape for spec in request.specs],
            [spec.dtype for spec in request.specs],
        )
        keys = [_key(choice | settings) for choice in choices]
        todo = {
            key: Point(self._kernel, (), shapes, dtypes or None, base | choice | settings)
            for key, choice in zip(keys, choices, strict=True)
            if key not in self._rows
        }
        for rows in run_points(todo, self._workers):
            self._rows.update(rows)
        return [self._rows[key] for key in keys]


def time_of(row: Row) -> float:
    return float(row["time_us"]) if row["status"] == "ok" else math.inf


def _key(choice: Choice) -> object:
    return repr(sorted(choice.items()))


def _space(request: Request) -> dict[str, list[Any]]:
    cores = request.options.chip.core.count
    space: dict[str, list[Any]] = {
        "cores": sorted({max(cores * eighths // 8, 1) for eighths in (0, 1, 2, 4, 6, 8)}),
        "l2_bypass": list(CHOICES["l2_bypass"]),
    }
    for name, values in request.operator.ranges.items():
        try:
            space[name] = list(
                values(request.target, *request.specs) if callable(values) else values
            )
        except Error:
            raise
        except Exception as error:
            raise located(error, f"the range of {name}") from error
    return space
