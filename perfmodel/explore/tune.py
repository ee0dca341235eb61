"""Finding the fastest settings of an operator."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from ..analysis.accuracy import BOARD_NOISE_PERCENT
from ..cpp.sweepable import Program
from ..errors import Error
from ..operators.lookup import OperatorLike
from ..operators.request import Request, Shapes
from .search import Choice, Search, Trial

_FINALISTS = 6
_LEAST_GAIN = 0.002


def tune(
    kernel: OperatorLike,
    /,
    *inputs: Any,
    shapes: Shapes | None = None,
    dtype: Any = None,
    seed: int = 0,
    workers: int | None = None,
    **knobs: Any,
) -> pd.DataFrame:
    """Search cores, L2 hints and the knobs that have ranges; any that you give stay fixed.

    The rows are the best choice, its near-ties, and the default, each timed by the exact engine
    under the hazard checker. `role` says which is which, and `knobs` holds what to pass to `run`.
    ``attrs["findings"]`` has the default's hazards, which other settings may only hide.
    """
    request = Request.of(kernel, inputs, shapes, dtype, knobs, seed)
    fixed = [name for name, value in knobs.items() if value is not None]
    if isinstance(request.operator, Program):  # its own code chooses these
        fixed += ["cores", "l2_bypass"]
    search = Search(request, workers, fixed, summarises=True)
    _descend(search)
    finalists = _finalists(search)
    (default,) = search.confirm([{}])
    if not finalists:
        raise Error(
            f"no setting of {request.operator.name} runs cleanly. "
            f"With the default: {default.outcome.reason}"
        )
    best, *others = finalists
    slowest_tie_us = best.time_us * (1 + BOARD_NOISE_PERCENT / 100)
    ties = [_row("near-tie", each, default) for each in others if each.time_us <= slowest_tie_us]
    table = pd.DataFrame([_row("best", best, default), *ties, _row("default", default, default)])
    table.attrs["tried"] = len(search.screened)
    table.attrs["findings"] = list(default.outcome.hazards)
    table.attrs["warnings"] = list(best.outcome.unused_entries)
    return table


def _descend(search: Search) -> None:
    """Move to the best neighbour until none is better."""
    here: Choice = {}
    best_us = math.inf
    while ranked := search.screen([here, *search.neighbours(here)]):
        leader = ranked[0]
        if leader.choice == here or leader.time_us > best_us * (1 - _LEAST_GAIN):
            return
        here, best_us = leader.choice, leader.time_us


def _finalists(search: Search) -> list[Trial]:
    """Confirm the leaders and the default, going down the ranking while all leaders fail."""
    by_time: dict[float, Choice] = {}
    for trial in search.screen(search.screened):
        # Choices with the very same time differ only in a knob that has no effect.
        by_time.setdefault(trial.time_us, trial.choice)
    ranking = list(by_time.values())
    clean: list[Trial] = []
    for first in range(0, len(ranking), _FINALISTS):
        leaders = ranking[first : first + _FINALISTS]
        if {} not in leaders:
            leaders.append({})
        clean = [trial for trial in search.confirm(leaders) if trial.is_clean]
        if any(trial.choice for trial in clean):
            break
    return sorted(clean, key=lambda trial: trial.time_us)


def _row(role: str, trial: Trial, default: Trial) -> dict[str, Any]:
    outcome = trial.outcome
    time_us = outcome.figures.get("time_us", math.nan)
    return {
        "role": role,
        "knobs": trial.choice,
        "time_us": time_us,
        "speedup": default.outcome.figures.get("time_us", math.nan) / time_us,
        "limit": outcome.figures.get("limit"),
        "percent_of_roof": outcome.figures.get("percent_of_roof"),
        "status": outcome.status,
        "reason": outcome.reason,
    }
