"""One run among many, and the outcome that it has whatever happens to it."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..cpp.program import ProgramRun
from ..cpp.sweepable import Program
from ..errors import Error, HazardError
from ..findings import Finding
from ..isa.dtypes import Array
from ..launch.device import Device, TooSlowError
from ..launch.engines import collector_paused
from ..launch.result import Result
from ..launch.unused import unused_in_run
from ..operators.inputs import TooLargeError
from ..operators.request import Request, Shapes
from ..operators.run import run_with_values_if_needed
from ..record.recorder import InstructionLimitError
from ..record.unknown import ValuesNeededError
from .portable import Portable, restored
from .workers import FEW_TASKS, Key, local_workers, run_all

_PATIENCE_SECONDS = 4.0
"""In processor time: on a machine that is busy with other things, workers would not help."""


@dataclass(frozen=True)
class Point:
    """Everything that a worker needs, with no reference to the caller's files."""

    kernel: Portable
    inputs: tuple[Array, ...]
    shapes: Shapes | None
    dtype: Any
    settings: dict[str, Any]
    seed: int | None = 0
    """None where `shapes` stand for arrays that are sent only if the kernel reads them."""
    arrays: tuple[Array, ...] = ()
    """Those arrays, as the operator has already adapted them."""
    deadline_us: float = math.inf
    """It need not be timed if it is sure to take longer."""
    is_brief: bool = False
    """Whether the time is the only figure wanted. A summary can cost as much as a fast run."""
    swept: tuple[str, ...] = ()
    """The settings that its sweep varies."""


@dataclass(frozen=True)
class Outcome:
    status: str
    """``ok``, ``wrong``, ``hazard``, ``infeasible`` or ``crashed``."""
    reason: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    """The summary of a run that finished, after ``correct`` if its values were compared."""
    is_too_long: bool = False
    """Whether it was refused for having more instructions than `max_instructions`."""
    hazards: Sequence[Finding] = ()
    needs_arrays: bool = False
    unused_entries: Sequence[str] = ()
    """What the chip says about operations or types that nothing uses."""
    least_us: float | None = None
    """If it was not timed for its deadline, the time that it cannot beat."""

    @property
    def is_unknown(self) -> bool:
        """Whether it failed for a reason that says nothing against its settings."""
        return self.status == "crashed" or self.is_too_long

    @classmethod
    def of(cls, result: Result, is_brief: bool = False) -> Outcome:
        figures: dict[str, Any] = {} if result.correct is None else {"correct": result.correct}
        figures |= {"time_us": result.time_us} if is_brief else result.summary
        figures["inputs"] = result.simulation.inputs_text
        hazards, unused = result.simulation.hazards, unused_in_run(result.simulation.timeline)
        status = "hazard" if hazards else "wrong" if result.mismatch else "ok"
        reason = _one_line(hazards[0] if hazards else result.mismatch or "")
        return cls(status, reason, figures, hazards=hazards, unused_entries=unused)

    @classmethod
    def of_program(cls, program: ProgramRun) -> Outcome:
        """Its time is that of all its launches, and its other figures are the longest one's."""
        launches = [cls.of(each) for each in program.results]
        longest = max(launches, key=lambda each: each.figures["time_us"], default=cls("ok"))
        cycles = sum(each.cycles for each in program.results)
        total = {"time_us": program.time_us, "cycles": cycles} if launches else {}
        outcome = replace(longest, figures=longest.figures | total)
        if hazards := [hazard for each in launches for hazard in each.hazards]:
            return replace(outcome, status="hazard", reason=_one_line(hazards[0]), hazards=hazards)
        if program.status:
            last = program.output.strip().rpartition("\n")[2]
            return replace(
                outcome, status="wrong", reason=f"main returned {program.status}. {last}"
            )
        return outcome


def run_points(
    points: Mapping[Key, Point], workers: int | None, cluster: str | None = None
) -> Generator[dict[Key, Outcome], None, None]:
    """Yield the outcomes in batches, as they finish."""
    is_quick = len(points) <= FEW_TASKS and all(
        isinstance(each.kernel, str) for each in points.values()
    )
    count = 0 if workers is None and is_quick else local_workers(workers)
    return run_all(_evaluate, points, _worker_died, count, cluster)


def run_trials(
    points: Mapping[Key, Point], workers: int | None, within: float = math.inf
) -> Iterator[dict[Key, Outcome]]:
    """Like `run_points`, but built-in kernels start here: most of a search's trials are refused or
    over before a worker would have started. Each that runs here brings the deadline of the rest
    down to `within` times its own time.
    """
    left, began = dict(points), time.process_time()
    for done, (key, point) in enumerate(points.items()):
        spent = time.process_time() - began
        # Each worker takes seconds to start, so they pay only if much is still to come.
        is_slow = min(spent, spent / max(done, 1) * len(left)) > _PATIENCE_SECONDS
        if workers is not None or not isinstance(point.kernel, str) or is_slow:
            yield from run_points(left, workers)
            return
        outcome = _evaluate(left.pop(key))
        yield {key: outcome}
        if outcome.status == "ok":
            limit = within * outcome.figures["time_us"]
            left = {x: replace(y, deadline_us=min(y.deadline_us, limit)) for x, y in left.items()}


def _evaluate(point: Point) -> Outcome:
    try:
        request = Request.of(
            restored(point.kernel),
            point.inputs,
            point.shapes,
            point.dtype,
            point.settings,
            point.seed or 0,
        )
        if isinstance(request.operator, Program):
            return Outcome.of_program(request.operator.run(**point.settings))
        request = replace(request, seed=point.seed, arrays=[*point.arrays] or request.arrays)
        device = Device(request.options, deadline_us=point.deadline_us)
        with collector_paused():  # until the result is gone, so that it is never walked
            outcome = Outcome.of(run_with_values_if_needed(request, device), point.is_brief)
        if point.swept:
            outcome.figures["is_default"] = _is_default(request, point.swept)
        return outcome
    except ValuesNeededError as error:
        return Outcome("crashed", _one_line(error), needs_arrays=True)
    except TooLargeError as error:  # it may fit another time, so a resumed sweep tries again
        return Outcome("crashed", _one_line(error))
    except TooSlowError as error:
        return Outcome("infeasible", _one_line(error), least_us=error.least_us)
    except InstructionLimitError as error:
        return Outcome("infeasible", _one_line(error), is_too_long=True)
    except HazardError as error:
        if error.findings[-1].kind == "ub_overflow":
            return Outcome("infeasible", _one_line(error))
        return Outcome("hazard", _one_line(error), hazards=error.findings)
    except Error as error:
        is_refusal = isinstance(error.__cause__, Error | None)
        return Outcome("infeasible" if is_refusal else "crashed", _one_line(error))
    except (Exception, SystemExit) as error:  # one bad point must not end a sweep
        return Outcome("crashed", _one_line(f"{type(error).__name__}: {error}"))


def _is_default(request: Request, swept: Sequence[str]) -> bool:
    """Return whether a run is what the operator does when the swept knobs are left out."""
    kept = {name: value for name, value in request.knobs.items() if name not in swept}
    plain = replace(request, knobs=kept)
    given = request.knobs.keys() - kept.keys()
    if not given <= plain.knob_values.keys():  # a knob that must be given
        return False
    changed = [x for x in given if repr(request.knobs[x]) != repr(plain.knob_values[x])]
    if not changed or any(plain.knob_values[name] is not None for name in changed):
        return not changed
    try:  # None leaves the choice to the host side, whose tiling tells what it chose
        return bool(plain.tiling()) and repr(plain.tiling()) == repr(request.tiling())
    except Error:
        return False


def _worker_died(error: BaseException) -> Outcome:
    return Outcome("crashed", _one_line(f"its worker died: {error}"))


def _one_line(reason: object) -> str:
    return re.sub(r"\s*\n\s*", " | ", str(reason))
