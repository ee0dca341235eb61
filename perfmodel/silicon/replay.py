"""Predicting a measurement. Its instructions are recorded once, and can be timed on many chips."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import Error, HazardError
from ..fast.engine import estimate_instructions, retimed
from ..hardware.figures import with_figures
from ..hardware.schema import Chip
from ..operators.declare import TensorSpec
from ..operators.request import Request
from ..operators.run import job_of
from ..result import Result
from ..simulate import simulate
from ..simulation import Simulation
from .measurements import Measurement, cache_state
from .vendor import Case

MOST_INSTRUCTIONS = 1_000_000
"""A longer run that the fast engine cannot take is extrapolated from two smaller sizes."""
_SMALL_INSTRUCTIONS = 25_000


@dataclass(frozen=True)
class Replay:
    """Simulations whose weighted sum predicts a measurement."""

    measurement: Measurement
    parts: list[tuple[float, Simulation]]

    @classmethod
    def of(
        cls,
        measurement: Measurement,
        chip: Chip,
        most: float = MOST_INSTRUCTIONS,
        engine: str = "auto",
    ) -> Replay:
        """Record a measurement's case. Above `most` instructions it is extrapolated."""
        case = measurement.case
        if case is None:
            raise Error(measurement.skipped)
        board = with_figures(chip, measurement.figures)
        settings = {"hw": board, "l2": cache_state(measurement.l2, case, board), "engine": engine}
        try:
            return cls(
                measurement, [(1.0, _simulate(case, settings | {"max_instructions": int(most)}))]
            )
        except Error as error:
            if isinstance(error, HazardError) or "max_instructions" not in str(error):
                raise
        return cls(measurement, _extrapolation(case, settings, min(most, _SMALL_INSTRUCTIONS)))

    @property
    def method(self) -> str:
        return self.parts[0][1].engine if len(self.parts) == 1 else "extrapolated"

    def time_us(self, figures: Mapping[str, Any] | None = None) -> float:
        """Return the prediction, with some figures of the chip changed."""
        if not figures:
            return sum(weight * simulation.time_us for weight, simulation in self.parts)
        changes = {
            name: value for name, value in figures.items() if name not in self.measurement.figures
        }
        return sum(
            weight * retimed(simulation, quickly_changed(simulation.options.chip, changes)).time_us
            for weight, simulation in self.parts
        )

    def figure(self, name: str) -> float:
        """Return a figure of the summary that grows with the work, such as a pipe's time."""
        return float(
            sum(weight * Result(simulation, []).summary[name] for weight, simulation in self.parts)
        )


def quickly_changed(chip: Chip, changes: Mapping[str, Any]) -> Chip:
    """Change figures that are known to be valid, without validating the whole chip again."""
    sections: dict[str, dict[str, Any]] = {}
    for name, value in changes.items():
        section, key = name.split(".")
        sections.setdefault(section, {})[key] = value
    return chip.model_copy(
        update={
            name: getattr(chip, name).model_copy(update=values) for name, values in sections.items()
        }
    )


def _request(case: Case, settings: Mapping[str, Any]) -> Request:
    shapes, dtypes = [spec.shape for spec in case.inputs], [spec.dtype for spec in case.inputs]
    return Request.of(
        case.kernel, (), shapes, dtypes or None, {**case.knobs, **settings, "timing_only": True}
    )


def _simulate(case: Case, settings: Mapping[str, Any]) -> Simulation:
    request = _request(case, settings)
    return simulate(job_of(request), request.options)


def _extrapolation(
    case: Case, settings: dict[str, Any], budget: float
) -> list[tuple[float, Simulation]]:
    """Halve the first axis, and L2 with it, until the run is short; draw a line through two."""
    rows, chip = case.inputs[0].shape[0], settings["hw"]
    if "size" in case.knobs:
        raise Error("it has too many instructions to replay")

    def shrunk(divisor: int) -> tuple[Case, dict[str, Any]]:
        def smaller(spec: TensorSpec) -> TensorSpec:
            is_whole = spec.shape[:1] == (rows,) and len(spec.shape) == len(case.inputs[0].shape)
            return TensorSpec((rows // divisor, *spec.shape[1:]), spec.dtype) if is_whole else spec

        board = quickly_changed(chip, {"l2.bytes": chip.l2.bytes // divisor})
        return replace(case, inputs=tuple(map(smaller, case.inputs))), settings | {
            "hw": board,
            "engine": "exact",
        }

    divisor = 2
    while rows // divisor >= 4:
        request = _request(*shrunk(divisor))
        estimate = estimate_instructions(job_of(request), request.options)
        if estimate is not None and estimate <= budget:
            break
        divisor *= 2
    larger, smaller = rows // divisor, rows // (2 * divisor)
    if not smaller:
        raise Error("it has too many instructions to replay")
    reach = (rows - smaller) / (larger - smaller)
    return [(reach, _simulate(*shrunk(divisor))), (1 - reach, _simulate(*shrunk(2 * divisor)))]
