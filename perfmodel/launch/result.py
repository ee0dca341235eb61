"""What a run returns. Tables are built, and pandas is imported, only when one is asked for."""

from __future__ import annotations

import html
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..analysis import accuracy
from ..digits import duration, rounded
from ..findings import Finding
from .simulation import Simulation
from .unused import unused_in_run

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """The values, the time and the findings of one run."""

    def __init__(self, simulation: Simulation, outputs: list[Any]) -> None:
        self.simulation = simulation
        """Internal: all that the tables and the pictures are made from."""
        self.outputs = outputs
        """The output arrays. A timing-only run has none, but in a sequence it has stand-ins."""
        self.time_us: float = simulation.time_us
        """What the vendor's profiler calls Task Duration."""
        self.cycles: int = round(simulation.timeline.cycles)
        self.findings: list[Finding] = simulation.findings
        self.engine: str = simulation.engine
        """``exact`` or ``fast``: the engine that ran."""

    @cached_property
    def tiling(self) -> dict[str, Any]:
        """The plan that ran, under the vendor's field names."""
        return {}

    @cached_property
    def mismatch(self) -> str | None:
        """Where the outputs differ from the operator's reference, in words, if they do."""
        return None

    @property
    def correct(self) -> bool | None:
        """Whether the outputs match the reference; None without values or without a reference."""
        return None

    @cached_property
    def trace(self) -> pd.DataFrame:
        """A row for each instruction, with its times in cycles."""
        from ..analysis.trace import trace_of

        return trace_of(self.simulation.timeline)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The run in figures: pipe times, traffic, rates, the roof and the limit."""
        from ..analysis.summary import summarise
        from ..analysis.trace import totals_of

        head = {"time_us": self.time_us, "cycles": self.cycles, "engine": self.engine}
        limit = {"bound": self.bound, "limit": self.simulation.verdict.limit}
        timeline = self.simulation.timeline
        return head | limit | summarise(timeline, totals_of(timeline), self.simulation.verdict)

    @cached_property
    def stalls(self) -> pd.DataFrame:
        """For each pipe, what it waited for and for how long."""
        from ..analysis.summary import stalls_of

        return stalls_of(self.simulation.timeline, self.trace)

    @cached_property
    def cores(self) -> pd.DataFrame:
        """For each core, its time and that of each of its pipes."""
        from ..analysis.summary import cores_of

        return cores_of(self.simulation.timeline, self.trace)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """The time that each source line spends on the critical path, and on what."""
        return self.simulation.verdict.by_line()

    @property
    def bound(self) -> str:
        """``memory``, ``compute`` or ``latency``."""
        return self.simulation.verdict.bound

    @property
    def verdict(self) -> str:
        """The time, the percent of the roof and the limit, in a sentence."""
        return self.simulation.verdict.sentence(self.summary, self.trace)

    @property
    def notes(self) -> list[str]:
        """What a reader of the time should know, ending with how accurate it is likely to be."""
        simulation = self.simulation
        notes = [*simulation.notes, *unused_in_run(simulation.timeline)]
        if not simulation.in_sequence:  # which has one such note for all its launches
            from ..analysis.summary import dirty_bytes, unpaid_write_back

            dirty = dirty_bytes(simulation.timeline)
            has_workspace = any(x.role == "workspace" for x in simulation.program.arguments)
            of = "output and workspace" if has_workspace else "output"
            unpaid = unpaid_write_back(dirty, simulation.options.chip, self.time_us, of)
            notes += filter(None, [unpaid])
        if simulation.assumed:
            notes.append(
                f"This time rests on assumed constants for {', '.join(sorted(simulation.assumed))}."
            )
        is_unmeasured = simulation.assumed & {"SIMT", "the AI CPU"}
        kind = "operators" if simulation.is_built_in else "kernels"
        kind = "in a model" if simulation.options.l2 == "busy" else kind
        if simulation.has_cube:
            kind = f"{'mixed' if simulation.program.roster.is_mixed else 'cube'} {kind}"
        operator = simulation.name if simulation.is_built_in else ""
        return [
            *notes,
            *filter(None, [accuracy.slow_start_of_a_pipe(simulation.timeline)]),
            *filter(None, [accuracy.unmodelled_scalar_work(self._scalar_share())]),
            accuracy.statement(simulation.options.chip, None if is_unmeasured else kind, operator),
        ]

    def _scalar_share(self) -> float:
        from ..analysis.summary import pipe_times_us

        times = [pipe_times_us(self.simulation.timeline, each) for each in ("aiv", "aic")]
        return max(each.get("scalar", 0.0) for each in times) / (self.time_us or 1)

    def __repr__(self) -> str:
        return f"<Result of {self.simulation.title}: {duration(self.time_us)}>"

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(text)}</p>" for text in (self.verdict, *self.notes))
        findings = "".join(f"<pre>{html.escape(str(each))}</pre>" for each in self.findings)
        lines = self.lines.head().to_html(index=False, float_format=rounded)
        return (
            f"<div><b>{html.escape(self.simulation.title)}</b>{paragraphs}{findings}{lines}</div>"
        )


def is_faulty(result: Result) -> bool:
    """Return whether the outputs are wrong, or would be undefined on a board."""
    return bool(result.simulation.hazards or result.mismatch)
