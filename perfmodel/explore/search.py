"""Searching an operator's knobs: the space, and runs within it that are never made twice."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from ..launch.options import CHOICES
from ..launch.result import Result
from ..operators.request import Request
from ..operators.user_code import blaming
from .points import Outcome, Point, run_trials
from .portable import portable

Choice = dict[str, Any]
"""The knobs that differ from the request's."""

_TRADED = ("tile", "buffer_num")
"""These share UB, so one may only improve together with the other."""


@dataclass(frozen=True, eq=False)
class Trial:
    choice: Choice
    outcome: Outcome

    @property
    def is_clean(self) -> bool:
        return self.outcome.status == "ok"

    @property
    def time_us(self) -> float:
        """Infinite unless it ran cleanly, so that any clean trial beats it."""
        return float(self.outcome.figures["time_us"]) if self.is_clean else math.inf


class Search:
    """Runs of a request with some of its knobs changed, but none of those `fixed`.

    They are timing-only, unless the kernel's course depends on values that it computes.
    """

    def __init__(
        self,
        request: Request,
        workers: int | None = None,
        fixed: Collection[str] = (),
        *,
        summarises: bool = False,
    ) -> None:
        """Trials give only their time, except the confirmed ones of a search that `summarises`."""
        self._summarises = summarises
        self._request, self._workers = request, workers
        self._kernel = portable(request.operator)
        self._space = {name: each for name, each in _space(request).items() if name not in fixed}
        self._outcomes: dict[str, Outcome] = {}
        self._screened: dict[str, Choice] = {}
        self._sends_arrays = False
        """The caller's arrays may be large, so workers get them only once a trial has asked."""

    @property
    def screened(self) -> list[Choice]:
        """Every choice that `screen` has been given."""
        return list(self._screened.values())

    @property
    def outcomes(self) -> list[Outcome]:
        return list(self._outcomes.values())

    def know(self, result: Result) -> None:
        """Take a run of the request for its unchanged trial, if it was timed as that would be."""
        options = result.simulation.options
        if options.timing_only and options.engine == options.check == "auto":
            self._outcomes[_key({"engine": "auto", "check": "auto"})] = Outcome.of(result)

    def neighbours(self, choice: Choice) -> list[Choice]:
        """Return the choices one change away."""
        changes = [{name: value} for name, values in self._space.items() for value in values]
        traded = [name for name in self._space if name.lower() in _TRADED]  # C++ has capitals
        if len(traded) == len(_TRADED):
            pairs = itertools.product(*(self._space[name] for name in traded))
            changes += [dict(zip(traded, pair, strict=True)) for pair in pairs]
        choices = [self._simplified(choice | change) for change in changes]
        return list({_key(each): each for each in choices}.values())

    def screen(
        self, choices: Sequence[Choice], deadline_us: float = math.inf, within: float = math.inf
    ) -> list[Trial]:
        """Time some choices quickly, and return those that run: fastest, then simplest, first.

        Any may be left out that is sure to miss the deadline, or to take more than `within` times
        as long as another.
        """
        self._screened |= {_key(choice): choice for choice in choices}
        # Ranges ascend and more is mostly faster, so backwards the time to beat is soon known.
        trials = self.run(choices[::-1], deadline_us=deadline_us, within=within)
        clean = [trial for trial in reversed(trials) if trial.is_clean]
        return sorted(clean, key=lambda trial: (trial.time_us, len(trial.choice)))

    def confirm(self, choices: Sequence[Choice]) -> list[Trial]:
        """Run some choices on the exact engine, under the hazard checker."""
        return self.run(choices, engine="exact", check="raise")

    def run(
        self,
        choices: Sequence[Choice],
        *,
        engine: str = "auto",
        check: str = "auto",
        deadline_us: float = math.inf,
        within: float = math.inf,
    ) -> list[Trial]:
        changes = [choice | {"engine": engine, "check": check} for choice in choices]
        for key in self._outcomes.keys() & map(_key, changes):
            least_us = self._outcomes[key].least_us
            if least_us is not None and least_us <= deadline_us:  # it missed an earlier one
                del self._outcomes[key]
        while todo := {
            _key(each): self._point(each, deadline_us)
            for each in changes
            if _key(each) not in self._outcomes
        }:
            for outcomes in run_trials(todo, self._workers, within):
                for key, outcome in outcomes.items():
                    if outcome.needs_arrays and todo[key].seed is None:
                        self._sends_arrays = True
                    else:
                        self._outcomes[key] = outcome
        return [
            Trial(choice, self._outcomes[_key(change)])
            for choice, change in zip(choices, changes, strict=True)
        ]

    def _point(self, change: Choice, deadline_us: float) -> Point:
        request = self._request
        options = {
            each.name: getattr(request.options, each.name) for each in fields(request.options)
        }
        options["hw"] = options.pop("chip")
        settings = request.knobs | options | {"timing_only": True} | change
        shapes = [spec.shape for spec in request.specs]
        dtypes = [spec.dtype for spec in request.specs]
        arrays = tuple(request.arrays or ()) if self._sends_arrays else ()
        seed = None if request.arrays and not arrays else request.seed
        is_brief = not (self._summarises and change["check"] == "raise")
        return Point(
            self._kernel, (), shapes, dtypes or None, settings, seed, arrays, deadline_us, is_brief
        )

    def _simplified(self, choice: Choice) -> Choice:
        """Drop the knobs that the request already has at that value."""
        request = self._request
        current = request.knob_values | {
            "cores": request.target.cores,
            "l2_bypass": request.options.l2_bypass,
        }
        return {name: value for name, value in choice.items() if current[name] != value}


def _key(choice: Choice) -> str:
    return repr(sorted(choice.items()))


def _space(request: Request) -> dict[str, list[Any]]:
    # All that the chip has of whichever kind of core this operator counts.
    others = {name: value for name, value in request.knobs.items() if name != "cores"}
    cores = replace(request, knobs=others).target.cores
    space: dict[str, list[Any]] = {
        "cores": sorted({max(cores * eighths // 8, 1) for eighths in (0, 1, 2, 4, 6, 8)}),
        "l2_bypass": list(CHOICES["l2_bypass"]),
    }
    for name, values in request.operator.ranges.items():
        with blaming(f"the range of {name}"):
            space[name] = list(
                values(request.target, *request.specs) if callable(values) else values
            )
    return space
