"""Predicting a measurement. Its instructions are recorded once, and can be timed on many chips."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..analysis.summary import pipe_times_us
from ..errors import Error
from ..hardware.figures import quickly_changed, with_figures
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.roster import CUBE
from ..isa.specs import TensorSpec
from ..isa.stream import has_signals
from ..launch.device import Device
from ..launch.engines import retimed
from ..launch.held import Slot
from ..launch.recording import Recordings
from ..launch.result import Result
from ..launch.simulation import Simulation
from ..operators.request import Request
from ..operators.run import job_of, run_request, run_with_values_if_needed
from ..record.recorder import InstructionLimitError
from .mapping import OwnCase
from .measurements import FITTED_PIPES, Measurement
from .vendor import Case

MOST_INSTRUCTIONS = 1_000_000
"""A longer run that the fast engine cannot take is extrapolated from two smaller sizes."""
_MOST_ON_THE_CUBE = 2_000_000
"""Enough for attention with 32 heads of 4096 tokens, whose first axis cannot be halved."""
_SMALL_INSTRUCTIONS = 25_000


@dataclass(frozen=True)
class Replay:
    """Simulations whose weighted sum predicts a measurement."""

    measurement: Measurement
    parts: list[tuple[float, Simulation]]

    @classmethod
    def of(
        cls, measurement: Measurement, chip: Chip, engine: str = "auto", exact_up_to: int = 0
    ) -> Replay:
        """Record a measurement's case. The exact engine is preferred up to `exact_up_to`."""
        case = measurement.case
        if case is None:
            raise Error(measurement.skipped)
        board = with_figures(chip, measurement.figures)
        settings = {
            "hw": board,
            "engine": engine,
            "l2": "busy" if measurement.l2 == "auto" else measurement.l2,
            "first_launch": measurement.first_launch,
            "max_instructions": _MOST_ON_THE_CUBE if measurement.is_on_cube else MOST_INSTRUCTIONS,
            "held": measurement.held,
        }
        if measurement.parts:
            parts = [(weight, _simulate(each, settings)) for weight, each in measurement.parts]
            return cls(measurement, parts)
        estimate = _estimate(case, settings) if exact_up_to else None
        if estimate is not None and estimate <= exact_up_to:
            settings["engine"] = "exact"
        try:
            return cls(measurement, [(1.0, _simulate(case, settings))])
        except InstructionLimitError:
            return cls(measurement, _extrapolation(case, settings, _SMALL_INSTRUCTIONS))

    def beginning(self, share: float) -> Replay:
        """Return the replay of the first part of every block."""
        parts = []
        for weight, simulation in self.parts:
            blocks = [
                replace(block, parts=[block.between(0, math.ceil(share * block.length))])
                for block in simulation.program.blocks
                if block.length
            ]
            shorter = replace(simulation.program, blocks=blocks)
            parts.append((weight, retimed(simulation, simulation.options.chip, shorter)))
        return replace(self, parts=parts)

    @property
    def method(self) -> str:
        return self.parts[0][1].engine if len(self.parts) == 1 else "extrapolated"

    def time_us(self, figures: Mapping[str, Any] | None = None) -> float:
        """Return the prediction, with some figures of the chip changed."""
        return sum(weight * each.time_us for weight, each in self._retimed(figures or {}))

    def times_us(self, figures: Mapping[str, Any]) -> Array:
        """Return the task's time, then the mean busy time of each of `FITTED_PIPES`."""
        parts = [weight * _times_us(each) for weight, each in self._retimed(figures)]
        return np.asarray(np.sum(parts, axis=0))

    def _retimed(self, figures: Mapping[str, Any]) -> Iterator[tuple[float, Simulation]]:
        changes = {
            name: value for name, value in figures.items() if name not in self.measurement.figures
        }
        for weight, simulation in self.parts:
            chip = quickly_changed(simulation.options.chip, changes)
            yield weight, retimed(simulation, chip) if changes else simulation

    @cached_property
    def _summaries(self) -> list[tuple[float, dict[str, Any]]]:
        return [(weight, Result(simulation, []).summary) for weight, simulation in self.parts]

    def figure(self, name: str) -> float:
        """Return a figure of the summary that grows with the work, such as a pipe's time."""
        return float(sum(weight * summary[name] for weight, summary in self._summaries))


def _times_us(simulation: Simulation) -> Array:
    busy_us = pipe_times_us(simulation.timeline)
    busy_us["aic_mte2"] = pipe_times_us(simulation.timeline, "aic").get("mte2", 0.0)
    return np.array([simulation.time_us, *(busy_us[pipe] for pipe in FITTED_PIPES)])


def _request(case: Case, settings: Mapping[str, Any]) -> Request:
    shapes, dtypes = [spec.shape for spec in case.inputs], [spec.dtype for spec in case.inputs]
    given = {**case.knobs, **settings, "timing_only": True}
    del given["held"]  # which is a state of the device
    kernel = case.operator if isinstance(case, OwnCase) else case.kernel
    if case.blocks and case.is_on_cube:  # a grid of cores needs their number, not a limit on it
        given["cores"] = _blocks(case, settings["hw"])
    request = Request.of(kernel, (), shapes, dtypes or None, given)
    if case.blocks and request.launch.blocks > case.blocks:
        request = Request.of(kernel, (), shapes, dtypes or None, given | {"cores": case.blocks})
    return request


def _estimate(case: Case, settings: Mapping[str, Any]) -> float | None:
    request = _request(case, settings)
    return Recordings(job_of(request, None, Device(request.options))[0], request.options).estimate()


def _simulate(case: Case, settings: Mapping[str, Any]) -> Simulation:
    run = run_with_values_if_needed if isinstance(case, OwnCase) else run_request
    request = _request(case, settings)
    simulation = run(request, Device(request.options, held=settings["held"])).simulation
    return _with_idle_blocks(simulation, _blocks(case, settings["hw"]))


def _blocks(case: Case, chip: Chip) -> int:
    """A product is never launched in waves, so more blocks than cores mean another chip."""
    is_product = case.blocks and case.is_on_cube
    return min(case.blocks, chip.kind(CUBE).count) if is_product else case.blocks


def _with_idle_blocks(simulation: Simulation, blocks: int) -> Simulation:
    """Launch as many blocks as the board did. Those that our tiling has no work for do nothing."""
    program = simulation.program
    if blocks <= program.block_count or has_signals(program.rows):  # a barrier would wait for them
        return simulation
    first = program.blocks[0]  # a block sets itself up before it finds that it has no work
    idle = [
        replace(first, index=index, buffers=[], parts=[])
        for index in range(program.block_count, blocks)
    ]
    roster = program.roster._replace(blocks=blocks)
    wider = replace(program, blocks=[*program.blocks, *idle], roster=roster)
    return retimed(simulation, simulation.options.chip, wider)


def _extrapolation(
    case: Case, settings: dict[str, Any], budget: float
) -> list[tuple[float, Simulation]]:
    """Halve the first axis, and L2 with it, until the run is short; draw a line through two."""
    rows, chip, held = case.inputs[0].shape[0], settings["hw"], settings["held"]
    if "size" in case.knobs:
        raise Error("it has too many instructions to replay")

    def shrunk(divisor: int) -> tuple[Case, dict[str, Any]]:
        def smaller(spec: TensorSpec) -> TensorSpec:
            is_whole = spec.shape[:1] == (rows,) and len(spec.shape) == len(case.inputs[0].shape)
            return TensorSpec((rows // divisor, *spec.shape[1:]), spec.dtype) if is_whole else spec

        def smaller_slot(slot: Slot) -> Slot:
            return slot._replace(nbytes=slot.nbytes * (rows // divisor) // rows)

        board = quickly_changed(chip, {"l2.bytes": chip.l2.bytes // divisor})
        return replace(case, inputs=tuple(map(smaller, case.inputs))), settings | {
            "hw": board,
            "held": held and held._replace(slots=frozenset(map(smaller_slot, held.slots))),
            "engine": "exact",
        }

    divisor = 2
    while rows // divisor >= 4:
        estimate = _estimate(*shrunk(divisor))
        if estimate is not None and estimate <= budget:
            break
        divisor *= 2
    larger, smaller = rows // divisor, rows // (2 * divisor)
    if not smaller:
        raise Error("it has too many instructions to replay")
    reach = (rows - smaller) / (larger - smaller)
    return [(reach, _simulate(*shrunk(divisor))), (1 - reach, _simulate(*shrunk(2 * divisor)))]
