"""What a run returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .findings import Finding
from .isa.dtypes import Array
from .simulation import Simulation


class Result:
    """The values, the time and the findings of one run."""

    def __init__(
        self,
        simulation: Simulation,
        outputs: list[Array],
        tiling: Callable[[], dict[str, Any]] = dict,
        compare: Callable[[], str | None] | None = None,
    ) -> None:
        self._simulation = simulation
        self._tiling = tiling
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
        return self._tiling()

    @cached_property
    def mismatch(self) -> str | None:
        """Where the outputs differ from the operator's reference, in words, if they do."""
        return self._compare() if self._compare else None

    @property
    def correct(self) -> bool | None:
        """Whether the outputs match the reference; None without values or without a reference."""
        return self.mismatch is None if self._compare else None

    @property
    def notes(self) -> list[str]:
        """What a reader of the time should know."""
        assumed = ", ".join(sorted(self._simulation.assumed))
        caveat = [f"This time rests on assumed constants for {assumed}."] if assumed else []
        return [*self._simulation.notes, *caveat]
