"""Launches that follow each other on one device."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from ..analysis.summary import unpaid_write_back
from ..digits import counted, duration
from ..errors import Error
from .device import Device
from .options import Options
from .result import Result

if TYPE_CHECKING:
    import pandas as pd

_OF_THE_DEVICE = ("hw", "set", "l2", "timing_only", "first_launch")


class Timetable:
    """The device of a sequence, and its launches so far. Each starts when the last has ended."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.options = Options.of(**settings)
        self.device = Device(self.options, is_lasting=True)
        self._settings = {**settings, "hw": self.options.chip, "set": None}
        self.results: list[Result] = []
        """The result of each launch. Its times count from its own start."""

    def settings_with(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings of one launch, which may differ from the sequence's in some."""
        given = {name: value for name, value in own.items() if value is not None}
        for name in _OF_THE_DEVICE:
            if name in given:
                raise Error(f"{name} holds for a whole sequence. Pass it to perfmodel.sequence.")
        return self._settings | given

    @property
    def time_us(self) -> float:
        """The time of all the launches, with no pause between them."""
        return sum(result.time_us for result in self.results)

    @property
    def starts(self) -> list[float]:
        """When each launch starts, in cycles."""
        cycles = (result.simulation.timeline.cycles for result in self.results)
        return list(itertools.accumulate(cycles, initial=0.0))[:-1]

    @property
    def trace(self) -> pd.DataFrame:
        """The traces of the launches on one clock, with columns `launch` and `kernel`."""
        import pandas as pd

        self.require_launches()
        traces = [
            result.trace.assign(
                start=result.trace["start"] + start,
                end=result.trace["end"] + start,
                launch=number,
                kernel=result.simulation.name,
            )
            for number, (result, start) in enumerate(zip(self.results, self.starts, strict=True))
        ]
        if any(result.simulation.has_cube for result in self.results):
            traces = [
                trace if "kind" in trace else trace.assign(kind=x.simulation.program.roster.kind)
                for trace, x in zip(traces, self.results, strict=True)
            ]
        return pd.concat(traces, ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """What a reader of the total should know, beside the notes of each result."""
        unpaid = unpaid_write_back(self.device.cache.dirty_bytes(), self.options.chip, self.time_us)
        return [
            *filter(None, [unpaid]),
            "The total leaves out the host, and any pause between two launches. Sequences have "
            "not been compared with a board.",
        ]

    @property
    def title(self) -> str:
        names = ", ".join(result.simulation.name for result in self.results)
        return f"{names or 'nothing'} on {self.options.chip.name}"

    def require_launches(self) -> None:
        if not self.results:
            raise Error("this sequence has launched nothing. Call its run method first.")

    def __repr__(self) -> str:
        launches = counted(len(self.results), "result")
        return f"<Sequence with {launches} on {self.options.chip.name}: {duration(self.time_us)}>"


class Surroundings(NamedTuple):
    """What a bare launch takes from the `with` block that it is in."""

    settings: Mapping[str, Any] = {}
    sequence: Timetable | None = None


SURROUNDINGS: ContextVar[Surroundings] = ContextVar("surroundings", default=Surroundings())  # noqa: B039
