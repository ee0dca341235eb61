"""What a run returns. Tables are built, and pandas is imported, only when one is asked for."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..analysis import accuracy
from ..digits import duration, rounded
from ..findings import Finding
from ..isa.dtypes import Array
from .job import Simulation

if TYPE_CHECKING:
    import pandas as pd

    from ..analysis.verdict import Verdict
    from ..operators.request import Request


class Result:
    """The values, the time and the findings of one run."""

    def __init__(
        self,
        simulation: Simulation,
        outputs: list[Array],
        request: Request | None = None,
        compare: Callable[[], str | None] | None = None,
    ) -> None:
        self._simulation = simulation
        self._request = request
        self._compare = compare
        self.outputs = outputs
        """The output arrays; none in a timing-only run."""
        self.time_us: float = simulation.time_us
        """What the vendor's profiler calls Task Duration."""
        self.cycles: int = round(simulation.timeline.cycles)
        self.findings: list[Finding] = simulation.findings
        self.engine: str = simulation.engine
        """``exact`` or ``fast``: the engine that ran."""

    @cached_property
    def tiling(self) -> dict[str, Any]:
        """The plan that ran, under the vendor's field names."""
        return self._request.tiling() if self._request else {}

    @cached_property
    def mismatch(self) -> str | None:
        """Where the outputs differ from the operator's reference, in words, if they do.

        The arrays are compared on first use, so read this before changing them.
        """
        return self._compare() if self._compare else None

    @property
    def correct(self) -> bool | None:
        """Whether the outputs match the reference; None without values or without a reference."""
        return self.mismatch is None if self._compare else None

    @cached_property
    def trace(self) -> pd.DataFrame:
        """A row for each instruction, with its times in cycles."""
        from ..analysis.trace import trace_of

        return trace_of(self._simulation)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The run in figures: pipe times, traffic, rates, the roof and the limit."""
        from ..analysis.summary import summarise

        head = {"time_us": self.time_us, "cycles": self.cycles, "engine": self.engine}
        limit = {"bound": self.bound, "limit": self._verdict.limit}
        return head | limit | summarise(self._simulation, self.trace)

    @cached_property
    def stalls(self) -> pd.DataFrame:
        """For each pipe, what it waited for and for how long."""
        from ..analysis.summary import stalls_of

        return stalls_of(self._simulation, self.trace)

    @cached_property
    def cores(self) -> pd.DataFrame:
        """For each core, its time and that of each of its pipes."""
        from ..analysis.summary import cores_of

        return cores_of(self._simulation, self.trace)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The time that each source line spends on the critical path, and on what."""
        return self._verdict.by_line()

    @property
    def bound(self) -> str:
        """``memory``, ``compute`` or ``latency``."""
        return self._verdict.bound

    @property
    def verdict(self) -> str:
        """The time, the percent of the roof and the limit, in a sentence."""
        return self._verdict.sentence(self.summary, self.trace)

    @property
    def notes(self) -> list[str]:
        """What a reader of the time should know, ending with how accurate it is likely to be."""
        from ..analysis.summary import unpaid_write_back

        simulation = self._simulation
        notes = list(simulation.notes)
        if unpaid := unpaid_write_back(simulation, self.trace):
            notes.append(unpaid)
        if simulation.assumed:
            notes.append(
                f"This time rests on assumed constants for {', '.join(sorted(simulation.assumed))}."
            )
        is_unmeasured = simulation.assumed & {"SIMT", "the AI CPU"}
        kind = "operators" if self._is_built_in else "kernels"
        kind = "in a model" if simulation.options.l2 == "busy" else kind
        return [
            *notes,
            accuracy.statement(simulation.options.chip, None if is_unmeasured else kind),
        ]

    @cached_property
    def _verdict(self) -> Verdict:
        from ..analysis.verdict import Verdict

        return Verdict(self._simulation)

    @property
    def _hazards(self) -> list[Finding]:
        """The findings that leave the outputs undefined."""
        return [each for each in self.findings if not each.is_warning]

    @property
    def _is_faulty(self) -> bool:
        return bool(self._hazards or self.mismatch)

    @property
    def _is_built_in(self) -> bool:
        return self._request is not None and self._request.operator.is_built_in

    @property
    def _title(self) -> str:
        inputs = ", ".join(map(str, self._request.specs)) if self._request else ""
        return f"{self._simulation.name}({inputs}) on {self._simulation.options.chip.name}"

    def __repr__(self) -> str:
        return f"<Result of {self._title}: {duration(self.time_us)}>"

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(text)}</p>" for text in (self.verdict, *self.notes))
        findings = "".join(f"<pre>{html.escape(str(each))}</pre>" for each in self.findings)
        lines = self.lines.head().to_html(index=False, float_format=rounded)
        return f"<div><b>{html.escape(self._title)}</b>{paragraphs}{findings}{lines}</div>"
