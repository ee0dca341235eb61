"""Advice whose gain was simulated: each step is a run that was really made."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..analysis.accuracy import BOARD_NOISE_PERCENT, median_error
from ..digits import duration, rounded
from ..errors import Error
from ..result import Result
from .search import Choice, Search, time_of

_CANDIDATES = 4
_POLISH = 0.015
_SIMPLER_WITHIN = 1.01
_BYPASS = {
    "none": "let every tensor use L2",
    "inputs": "bypass L2 for the inputs",
    "outputs": "bypass L2 for the outputs",
    "all": "bypass L2 for every tensor",
}
_PHRASES = {
    "tile": "use tiles of {} elements",
    "buffer_num": "use {} buffers a queue",
    "cores": "use {} cores",
    "strategy": "use the {} strategy",
    "scheduler": "use the {} scheduler",
}


@dataclass(frozen=True)
class Advice:
    """One step. `knobs` includes the earlier steps: add them to the original run to repeat it."""

    change: str
    knobs: Mapping[str, Any]
    before_us: float
    after_us: float

    @property
    def flags(self) -> str:
        """`knobs` as command-line flags."""
        return as_flags(self.knobs)

    def __str__(self) -> str:
        before = rounded(self.before_us) if self.before_us < 1e4 else duration(self.before_us)
        return f"{self.change}: {before} -> {duration(self.after_us)}"


def as_flags(knobs: Mapping[str, Any]) -> str:
    words = []
    for name, value in knobs.items():
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        words += [f"--{name.replace('_', '-')}", text.lower() if isinstance(value, bool) else text]
    return shlex.join(words)


def advise(result: Result, *, workers: int | None = None) -> list[Advice]:
    """Return changes to an operator's knobs that make this run faster, the greatest gain first.

    A gain within the model's error is not advised, nor is a change that brings a hazard.
    """
    if result._request is None:
        raise Error("advice needs an operator, whose knobs it can vary. See @perfmodel.operator.")
    search, chip = Search(result._request, workers), result._simulation.options.chip
    least_gain = max(median_error(chip, "kernels") or 0, BOARD_NOISE_PERCENT) / 100
    path: list[tuple[Choice, float]] = [({}, result.time_us)]
    while True:
        here, time_us = path[-1]
        step = _best_step(search, here, time_us * (1 - _POLISH), result.engine)
        if step is None:
            break
        if step[1] < time_us * (1 - least_gain):
            path.append(step)
        elif len(path) > 1:
            path[-1] = step  # too small to advise alone, but free along with the last change
        else:
            break
    return [
        Advice(_change(before, after), after | {"engine": result.engine}, before_us, after_us)
        for (before, before_us), (after, after_us) in itertools.pairwise(path)
    ]


def _change(before: Choice, after: Choice) -> str:
    phrases = [_phrase(name, value) for name, value in after.items() if before.get(name) != value]
    phrases += [f"put {name} back as it was" for name in before if name not in after]
    return " and ".join(phrases)


def _best_step(
    search: Search, here: Choice, wanted_us: float, engine: str
) -> tuple[Choice, float] | None:
    """Return the best clean neighbour that is fast enough, and its time."""
    ranked = search.screen(search.neighbours(here))
    own_us, *times = map(time_of, search.run([here, *ranked], engine="auto", check="auto"))
    hopeful = [
        choice for choice, us in zip(ranked, times, strict=True) if us < own_us * (1 - _POLISH)
    ]
    simple = [
        choice
        for choice, us in zip(ranked, times, strict=True)
        if len(choice.items() - here.items()) == 1 and us < times[0] * _SIMPLER_WITHIN
    ]
    for choice in [*(each for each in simple[:1] if each in hopeful), *hopeful[:_CANDIDATES]]:
        confirmed = search.confirm([choice])[0]
        is_too_long = "max_instructions" in confirmed["reason"]
        row = (
            confirmed if engine == "exact" else search.run([choice], engine=engine, check="auto")[0]
        )
        if (confirmed["status"] == "ok" or is_too_long) and time_of(row) < wanted_us:
            return choice, time_of(row)
    return None


def _phrase(name: str, value: Any) -> str:
    if name == "l2_bypass":
        return _BYPASS[value]
    return _PHRASES[name].format(value) if name in _PHRASES else f"set {name} to {value}"
