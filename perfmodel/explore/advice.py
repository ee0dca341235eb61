"""Advice whose gain was simulated: each step is a run that was really made."""

from __future__ import annotations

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
    advice: list[Advice] = []
    here: Choice = {}
    time_us = result.time_us
    while step := _best_step(search, here, time_us * (1 - least_gain), result.engine):
        choice, after_us, engine = step
        changed = {name: value for name, value in choice.items() if here.get(name) != value}
        phrases = [_phrase(name, value) for name, value in changed.items()]
        phrases += [f"put {name} back as it was" for name in here.keys() - choice.keys()]
        advice.append(Advice(" and ".join(phrases), choice | engine, time_us, after_us))
        here, time_us = choice, after_us
    return advice


def _best_step(
    search: Search, here: Choice, wanted_us: float, engine: str
) -> tuple[Choice, float, Choice] | None:
    """Return the best clean neighbour that is fast enough, its time, and the engine to ask for."""
    ranked = search.screen(search.neighbours(here))
    times = [time_of(row) for row in search.run(ranked, engine="auto", check="auto")]
    # The screening may be a little off, so it only rules out what is clearly too slow.
    hopeful = [choice for choice, us in zip(ranked, times, strict=True) if us < wanted_us * 1.03]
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
            return choice, time_of(row), {"engine": engine}
    return None


def _phrase(name: str, value: Any) -> str:
    if name == "l2_bypass":
        return _BYPASS[value]
    return _PHRASES[name].format(value) if name in _PHRASES else f"set {name} to {value}"
