"""Checking a grid of settings, and spelling it out as points."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Error, one_of, unknown
from ..hardware.figures import FIGURES, TABLES
from ..hardware.loading import load_chip
from ..isa.dtypes import Array, as_dtype
from ..launch.options import CHOICES
from ..operators.declare import Operator
from ..operators.request import check_names
from .points import Point
from .portable import portable

Grid = Mapping[str, Sequence[Any]]
Combination = dict[str, Any]
"""One value for each key of a grid."""

_MOST_POINTS = 200_000


def combinations_of(operator: Operator, grid: Grid) -> list[Combination]:
    if not isinstance(grid, Mapping):
        raise Error(f"grid must be a dict such as {{'tile': [4096, 8192]}}, not {grid!r}.")
    for name, values in grid.items():
        _check_key(operator, name)
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise Error(f"the grid needs a list of values for {name}, not {values!r}.")
    count = math.prod(map(len, grid.values()))
    if count > _MOST_POINTS:
        raise Error(
            f"the grid has {count:,} points, and the limit is {_MOST_POINTS:,}. Take fewer values, "
            "split it into several sweeps, or let `perfmodel tune` search."
        )
    plain = [
        [each.item() if isinstance(each, np.generic) else each for each in values]
        for values in grid.values()
    ]
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*plain)]


def points_of(
    operator: Operator,
    arrays: tuple[Array, ...],
    fixed: dict[str, Any],
    combinations: list[Combination],
    seed: int,
) -> Iterator[Point]:
    """Lay each combination over the `fixed` arguments. Each chip is loaded once."""
    kernel, chips = portable(operator), {}
    for values in combinations:
        figures = {name: value for name, value in values.items() if _is_figure(name)}
        settings = fixed | {name: value for name, value in values.items() if name not in figures}
        settings["set"] = dict(settings.get("set") or {}) | figures
        hw = settings["hw"]
        key = os.fspath(hw) if isinstance(hw, str | os.PathLike) else id(hw)
        if key not in chips:
            chips[key] = load_chip(hw)
        settings["hw"] = chips[key]
        shapes, dtype = settings.pop("shapes"), settings.pop("dtype")
        if "shape" in settings:
            shape = settings.pop("shape")
            shapes = [shape if isinstance(shape, list | tuple) else (shape,)]
        _check_spelling(settings, dtype)
        yield Point(kernel, arrays, shapes, dtype, settings, seed, swept=tuple(values))


def _is_figure(name: str) -> bool:
    return "." in name


def _check_key(operator: Operator, name: str) -> None:
    if _is_figure(name):
        if name not in FIGURES and name.split(".")[0] not in TABLES:
            raise unknown("chip figure", name, FIGURES)
    elif name not in ("shape", "shapes", "dtype"):
        check_names(operator, [name])


def _check_spelling(settings: Mapping[str, Any], dtype: Any) -> None:
    """Refuse a misspelt value now, or its points would pass for infeasible."""
    for name, choices in CHOICES.items():
        if isinstance(settings.get(name), str):
            one_of(f"{name} setting", settings[name], choices)
    if dtype is not None:
        for each in dtype if isinstance(dtype, list | tuple) else [dtype]:
            as_dtype(each)
