"""What limits a run, in the profiler's words and then in more useful ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..digits import duration, percent, size
from ..findings import Site, describe_site, source_text
from ..simulation import Simulation
from .critical import BOUNDS, critical_path


@dataclass(frozen=True)
class Verdict:
    limits: dict[str, float]
    """The share of the critical path that each limit takes, greatest first."""
    lines: dict[Site, float]
    """The same for each source line."""

    @classmethod
    def of(cls, simulation: Simulation) -> Verdict:
        limits: dict[str, float] = {}
        lines: dict[Site, float] = {}
        for limit, cycles, _, site in critical_path(simulation):
            share = cycles / (simulation.timeline.cycles or 1)
            limits[limit] = limits.get(limit, 0.0) + share
            if site:
                lines[site] = lines.get(site, 0.0) + share
        return cls(
            dict(sorted(limits.items(), key=lambda item: -item[1])),
            dict(sorted(lines.items(), key=lambda item: -item[1])),
        )

    @property
    def limit(self) -> str:
        return next(iter(self.limits))

    @property
    def bound(self) -> str:
        return BOUNDS[self.limit]

    def sentence(self, simulation: Simulation, summary: dict[str, Any], trace: pd.DataFrame) -> str:
        text = (
            f"{duration(simulation.time_us)}, {summary['percent_of_roof']:.0f} % of the "
            f"{summary['roof']} roof: {self.bound} bound, by {self.limit} "
            f"({percent(self.limits[self.limit])} of the critical path)."
        )
        if self.limit == "cost per copy":
            copies = trace[trace["l2_bytes"] > 0]
            mean = summary["requested_bytes"] / copies["weight"].sum()
            text += f" The copies average {size(mean)}; fewer and larger ones would be faster."
        return text

    def by_line(self, time_us: float) -> pd.DataFrame:
        rows = [
            (describe_site(site), share * time_us, source_text(site))
            for site, share in self.lines.items()
        ]
        return pd.DataFrame(rows, columns=["source", "time_us", "code"])
