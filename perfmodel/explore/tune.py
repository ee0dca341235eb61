"""Finding the fastest settings of an operator."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from ..analysis.accuracy import BOARD_NOISE_PERCENT
from ..errors import Error
from ..operators.lookup import OperatorLike
from ..operators.request import Request, Shapes
from .search import Choice, Search, time_of

_FINALISTS = 6
_LEAST_GAIN = 0.002


def tune(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    shapes: Shapes | None = None,
    dtype: Any = None,
    workers: int | None = None,
    **knobs: Any,
) -> pd.DataFrame:
    """Search cores, L2 hints and the knobs that have ranges; any that you give stay fixed.

    The rows are the best choice, its near-ties, and the default, each timed by the exact engine
    under the hazard checker. `role` says which is which, and `knobs` holds what to pass to `run`.
    """
    request = Request.of(kernel, inputs, shapes, dtype, knobs)
    search = Search(
        request, workers, fixed=[name for name, value in knobs.items() if value is not None]
    )
    _descend(search)
    ranked = search.screen([choice for choice, _ in search.tried.values()])
    finalists = _finalists(search, ranked)
    if not finalists:
        reason = search.confirm([{}])[0]["reason"]
        raise Error(
            f"no setting of {request.operator.name} runs cleanly. With the default: {reason}"
        )
    best = time_of(finalists[0][1])
    ties = [
        each for each in finalists[1:] if time_of(each[1]) <= best * (1 + BOARD_NOISE_PERCENT / 100)
    ]
    default = search.confirm([{}])[0]
    listed = [
        ("best", *finalists[0]),
        *(("near-tie", *each) for each in ties),
        ("default", {}, default),
    ]
    table = pd.DataFrame(
        {"role": role, "knobs": choice, "time_us": row.get("time_us", math.nan)}
        | {"speedup": default.get("time_us", math.nan) / row.get("time_us", math.nan)}
        | {name: row.get(name) for name in ("limit", "percent_of_roof", "status", "reason")}
        for role, choice, row in listed
    )
    table.attrs["tried"] = len(search.tried)
    return table


def _descend(search: Search) -> None:
    """Move to the best neighbour until none is better."""
    here: Choice = {}
    best = math.inf
    while ranked := search.screen([here, *search.neighbours(here)]):
        time_us = time_of(search.run(ranked[:1], engine="auto", check="auto")[0])
        if ranked[0] == here or time_us > best * (1 - _LEAST_GAIN):
            return
        here, best = ranked[0], time_us


def _finalists(search: Search, ranked: list[Choice]) -> list[tuple[Choice, dict[str, Any]]]:
    """Confirm the leaders, going down the ranking while all of them have hazards."""
    rows = search.run(ranked, engine="auto", check="auto")
    # Choices with the very same time differ only in a knob that has no effect.
    distinct = list(
        {
            time_of(row): choice for choice, row in reversed(list(zip(ranked, rows, strict=True)))
        }.values()
    )[::-1]
    for first in range(0, len(distinct), _FINALISTS):
        leaders = distinct[first : first + _FINALISTS]
        leaders += [] if {} in leaders else [{}]
        clean = [
            pair
            for pair in zip(leaders, search.confirm(leaders), strict=True)
            if pair[1]["status"] == "ok"
        ]
        if any(choice for choice, _ in clean) or first + _FINALISTS >= len(distinct):
            return sorted(clean, key=lambda pair: time_of(pair[1]))
    return []
