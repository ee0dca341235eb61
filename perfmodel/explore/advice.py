"""Advice whose gain was simulated: each step is a run that was really made."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..analysis.accuracy import BOARD_NOISE_PERCENT, median_error
from ..digits import MILLISECONDS_FROM_US, counted, duration, rounded
from ..errors import Error, HazardError
from ..launch.result import Result
from ..operators.declare import flag_for
from ..operators.result import OperatorResult
from .search import Choice, Search, Trial

_CANDIDATES = 4
"""How many of the fastest neighbours are confirmed before the search gives up."""
_POLISH = 0.015
"""The least gain worth adding to a step that is advised anyway."""
_SIMPLER_WITHIN = 1.01
"""A change of one knob is preferred to the fastest change if its time is within this factor."""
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
    "base_m": "use tiles of {} rows",
    "base_n": "use tiles of {} columns",
    "base_k": "multiply {} of K at a time",
    "step_k": "load K into L1 in groups of {} steps",
    "order": "deal the tiles out in {}",
    "block_m": "take {} queries at a time",
    "block_n": "take {} keys at a time",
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
        share_a_unit = self.before_us < MILLISECONDS_FROM_US
        before = rounded(self.before_us) if share_a_unit else duration(self.before_us)
        return f"{self.change}: {before} -> {duration(self.after_us)}"


class Steps(list[Advice]):
    """The steps in order. They are all that gains only if `caveat` is empty."""

    caveat = ""
    """Says how many trials could not run, and why."""

    def __repr__(self) -> str:
        return super().__repr__() + (f" ({self.caveat})" if self.caveat else "")


def as_flags(knobs: Mapping[str, Any]) -> str:
    words = []
    for name, value in knobs.items():
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        words += [flag_for(name), text.lower() if isinstance(value, bool) else text]
    return shlex.join(words)


def advise(result: Result, *, workers: int | None = None) -> Steps:
    """Return changes to an operator's knobs that make this run faster, the greatest gain first.

    A gain within the model's error is not advised, nor is a change that brings a hazard. If
    your own kernel has one that the run did not look for, this raises it: a change may hide it.
    """
    if not isinstance(result, OperatorResult):
        raise Error("advice needs an operator, whose knobs it can vary. See @perfmodel.operator.")
    if result.simulation.in_sequence:
        raise Error(
            "advice runs a kernel alone, and this one found L2 as others had left it. Advise on "
            "perfmodel.run of it, then try the knobs in the sequence."
        )
    search, options = Search(result.request, workers), result.simulation.options
    search.know(result)
    if not (result.simulation.is_built_in or options.checks_hazards or options.check == "off"):
        (original,) = search.confirm([{}])
        if original.outcome.hazards:
            raise HazardError(original.outcome.hazards)
    # The units of a user's own knobs are theirs to know.
    phrases = _PHRASES if result.simulation.is_built_in else {"cores": _PHRASES["cores"]}
    if result.simulation.has_cube:
        phrases = phrases | {"cores": "use {} cube cores"}
    compared = "cube kernels" if result.simulation.has_cube else "kernels"
    least_gain = max(median_error(options.chip, compared) or 0, BOARD_NOISE_PERCENT) / 100
    path = [_Stop({}, result.time_us)]
    while step := _best_step(search, path[-1], result.engine):
        if step.time_us < path[-1].time_us * (1 - least_gain):
            path.append(step)
        elif len(path) > 1:
            path[-1] = step  # too small to advise alone, but free along with the last change
        else:
            break
    (own,) = search.run([{}])
    if len(path) == 1 and not own.is_clean:
        raise Error(f"there is no advice, because its trials cannot run: {own.outcome.reason}")
    steps = Steps(
        Advice(
            _change(before.choice, after.choice, phrases),
            after.choice | {"engine": result.engine},
            before.time_us,
            after.time_us,
        )
        for before, after in itertools.pairwise(path)
    )
    if unknown := [each for each in search.outcomes if each.is_unknown]:
        steps.caveat = (
            f"{len(unknown)} of {counted(len(search.outcomes), 'trial')} could not run, so a gain "
            f"may have been missed. The first: {unknown[0].reason}"
        )
    return steps


class _Stop(NamedTuple):
    """A choice on the way, with its time on the engine that the original run used."""

    choice: Choice
    time_us: float


def _best_step(search: Search, here: _Stop, engine: str) -> _Stop | None:
    """Return the best neighbour that is free of hazards and gains on `engine` too."""
    for candidate in _candidates(search, here.choice):
        (trial,) = search.confirm([candidate.choice])
        if not (trial.is_clean or trial.outcome.is_too_long):
            continue
        if engine != "exact":
            (trial,) = search.run([candidate.choice], engine=engine)
        if trial.time_us < here.time_us * (1 - _POLISH):
            return _Stop(trial.choice, trial.time_us)
    return None


def _candidates(search: Search, here: Choice) -> Iterator[Trial]:
    """Yield the neighbours that screen faster than `here`, in the order to confirm them."""
    (own,) = search.run([here])
    left, deadline_us = search.neighbours(here), own.time_us * (1 - _POLISH)
    for turn in range(_CANDIDATES):
        # Only the leaders are timed. The first nearly always holds, and the rest are not needed.
        ranked = search.screen(left, deadline_us, _SIMPLER_WITHIN)
        faster = [each for each in ranked if each.time_us < deadline_us]
        if not faster:
            return
        simple = [
            each
            for each in faster
            if len(_newly_set(here, each.choice)) == 1
            and each.time_us < faster[0].time_us * _SIMPLER_WITHIN
        ]
        if simple and not turn:
            yield simple[0]
        yield faster[0]
        left.remove(faster[0].choice)


def _newly_set(before: Choice, after: Choice) -> Choice:
    return {name: value for name, value in after.items() if (name, value) not in before.items()}


def _change(before: Choice, after: Choice, phrases: Mapping[str, str]) -> str:
    parts = [_phrase(name, value, phrases) for name, value in _newly_set(before, after).items()]
    parts += [f"put {name} back as it was" for name in before if name not in after]
    return " and ".join(parts)


def _phrase(name: str, value: Any, phrases: Mapping[str, str]) -> str:
    if name == "l2_bypass":
        return _BYPASS[value]
    return phrases[name].format(value) if name in phrases else f"set {name} to {value}"
