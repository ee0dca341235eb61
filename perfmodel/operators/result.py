"""The result of an operator, which also knows its plan and its reference."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ..launch.result import Result
from ..launch.simulation import Simulation
from .compare import first_mismatch
from .request import Request


class OperatorResult(Result):
    def __init__(
        self, simulation: Simulation, outputs: list[Any], request: Request, inputs: list[Any]
    ) -> None:
        super().__init__(simulation, outputs)
        self.request = request
        self._compared = inputs, list(outputs)
        self._is_compared = bool(request.operator.reference) and not request.options.timing_only

    @cached_property
    def tiling(self) -> dict[str, Any]:
        return self.request.tiling()

    @cached_property
    def mismatch(self) -> str | None:
        """The arrays are compared on first use, so read this before changing them."""
        if not self._is_compared:
            return None
        return first_mismatch(self.request, self.simulation.program, *self._compared)

    @property
    def correct(self) -> bool | None:
        return self.mismatch is None if self._is_compared else None
