"""A profile held against the model: its tasks replayed in order, and its chains fused."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..errors import Error, one_of
from ..explore.progress import progress
from ..explore.workers import local_workers, run_all
from ..hardware.loading import DEFAULT_CHIP, ChipLike
from ..hardware.schema import Chip
from ..launch.held import Held
from ..launch.options import Options
from ..launch.result import Result
from .bounds import Bound, bound_of
from .chains import Chain, Stage, find_chains, fused
from .comparison import Comparison
from .doubts import warnings_about
from .flow import Start, in_words
from .mapping import Choices, OwnCase, checked, mapped, unused_choices
from .measurements import CACHE_RULES, Measurement
from .reading import PIPES, Profile, Profiled, read_profile
from .replay import Replay
from .vendor import Case, runs_on_vector_cores

_MOST_CHAINS = 20
"""Only this many chains, the longest in time, are simulated."""
_NOT_DRAWN = 0.01
_CHAIN_COLUMNS = [
    *("chain", "tensor", "calls", "time_us", "vector_share", "apart_us", "fused_us", "saving_us"),
    *("touched_by", "reason"),
]


class _Run(NamedTuple):
    """One simulation. It stands for every task of its case that finds L2 in its state."""

    case: Case
    held: Held | None
    """None if every task runs alone, under one rule for L2."""


@dataclass(frozen=True)
class _Prediction:
    time_us: float = math.nan
    method: str = ""
    reason: str = ""
    summary: Mapping[str, Any] = field(default_factory=dict)
    output_bytes: int = 0
    """Of its largest output."""


def compare(
    path: str | os.PathLike[str],
    hw: ChipLike = DEFAULT_CHIP,
    l2: str = "auto",
    workers: int | None = None,
    *,
    operators: Choices | None = None,
    set: Mapping[str, Any] | None = None,
) -> Comparison:
    """Replay a board's profile on the model, and simulate its longest chains fused.

    Args:
        path: A profiler's CSV file, or the folder that holds it.
        hw: The chip that it was measured on.
        l2: ``auto`` carries L2 from task to task. With ``cold``, ``warm`` or ``busy``, every task
            starts in that state.
        workers: Processes to use; by default one a core.
        operators: For a type in the profile, the operator to replay it with, as `run` takes one,
            or a pair of that and a dict of its knobs.
        set: Figures in which the board differs from the chip, such as ``core.clock_mhz``.
    """
    chip, processes = Options.of(hw, set).chip, local_workers(workers)
    one_of("l2 setting", l2, CACHE_RULES)
    choices = checked(operators)
    profile = mapped(read_profile(Path(path)), choices)
    chains = find_chains(profile)
    step = _Step(profile, chip, l2)
    step.simulate(chains[:_MOST_CHAINS], processes)
    cases = _ranked(step.cases(), "total_us")
    vector_us = cases["total_us"][cases["on_vector_cores"]].sum()
    chain_rows = [step.chain_row(chain, vector_us) for chain in chains[:_MOST_CHAINS]]
    rank = pd.Series(range(len(cases)), cases.index)
    return Comparison(
        chip,
        cases.reset_index(drop=True),
        _ranked(pd.DataFrame(chain_rows, columns=_CHAIN_COLUMNS), "time_us").reset_index(drop=True),
        len(chains),
        [*warnings_about(profile, chip), *unused_choices(profile, choices), *step.misfits()],
        step.tasks(rank),
        step.runs().rename(index=rank.to_dict()).sort_index(),
        Path(path),
        l2,
    )


def _ranked(table: pd.DataFrame, then_by: str) -> pd.DataFrame:
    return table.sort_values(["saving_us", then_by], ascending=False)


class _Step:
    """The tasks of a profile, each with what it finds in L2, and then with its prediction."""

    def __init__(self, profile: Profile, chip: Chip, l2: str) -> None:
        self._profile, self._chip, self._l2 = profile, chip, l2
        operators, count = profile.operators, len(profile.tasks)
        self._starts = profile.starts(chip) if l2 == "auto" else [Start(Held(), ())] * count
        self._usual = dict(zip(operators, profile.usual(self._starts), strict=True))
        states: dict[tuple[Profiled, Held], int] = {}
        self._state_of_task = [
            states.setdefault((operators[position], start.held), len(states))
            for position, start in zip(
                profile.tasks["operator"].tolist(), self._starts, strict=True
            )
        ]
        self._states = list(states)
        self._predictions: dict[_Run, _Prediction] = {}
        self._reasons = {each: each.skipped for each in operators}

    def _run(self, case: Case, held: Held) -> _Run:
        return _Run(case, held if self._l2 == "auto" else None)

    def _fused(self, stage: Stage) -> _Run:
        """A fused kernel finds the inputs that its first link did, and the output of its last."""
        first, last = self._usual[stage[0]], self._usual[stage[-1]]
        inputs = {slot for slot in first.slots if slot.role == "input"}
        outputs = {slot for slot in last.slots if slot.role == "output"}
        return self._run(fused(stage), first._replace(slots=frozenset(inputs | outputs)))

    def simulate(self, chains: Sequence[Chain], processes: int) -> None:
        runs = [self._run(each.case, held) for each, held in self._states if each.case]
        runs += [self._fused(stage) for chain in chains for stage in chain.stages]
        self._predictions = _predict_all(runs, self._chip, self._l2, processes)
        for each, held in self._states:
            if each.case and (reason := self._predictions[self._run(each.case, held)].reason):
                self._reasons[each] = reason

    def _prediction(self, operator: Profiled, held: Held | None = None) -> _Prediction:
        """Return that for some state of L2, by default the usual. One failure counts for all."""
        if operator.case is None or self._reasons[operator]:
            return _Prediction(reason=self._reasons[operator])
        state = self._usual[operator] if held is None else held
        return self._predictions[self._run(operator.case, state)]

    def _bound(self, operator: Profiled) -> Bound:
        return bound_of(operator.op, self._chip, self._l2) if self._reasons[operator] else Bound()

    @functools.cached_property
    def _by_task(self) -> pd.DataFrame:
        rows = [
            (
                x.op.type,
                self._prediction(x, held).time_us,
                self._bound(x).time_us,
                in_words(held, x.op),
                math.nan if held.dirty is None else held.dirty,
            )
            for x, held in self._states
        ]
        table = pd.DataFrame(rows, columns=["type", "predicted_us", "bound_us", "in_l2", "dirty"])
        return table.iloc[self._state_of_task].reset_index(drop=True)

    def tasks(self, rank: pd.Series) -> pd.DataFrame:
        measured = self._profile.tasks
        table = self._by_task.assign(
            producers=pd.Series([start.producers for start in self._starts])
        )
        table.insert(0, "case", measured["operator"].map(rank))
        table.insert(2, "time_us", measured["time_us"])
        return table

    def cases(self) -> pd.DataFrame:
        predicted = self._by_task["predicted_us"].groupby(self._profile.tasks["operator"]).median()
        return pd.DataFrame(map(self._case_row, self._profile.operators, predicted))

    def _case_row(self, operator: Profiled, predicted_us: float) -> dict[str, Any]:
        usual, bound = self._prediction(operator), self._bound(operator)
        excess_us = operator.calls * (operator.time_us - predicted_us)
        roof, roof_us = bound.roof, bound.time_us
        if usual.summary:
            roof = usual.summary["nearest_peak"]
            roof_us = usual.time_us * usual.summary["percent_of_peak"] / 100
        return {
            "name": operator.name,
            "type": operator.op.type,
            "unit": operator.unit,
            "on_vector_cores": runs_on_vector_cores(operator.unit, operator.op.type),
            "inputs": " ".join(map(str, operator.op.inputs)),
            "outputs": " ".join(map(str, operator.op.outputs)),
            "calls": operator.calls,
            "total_us": operator.total_us,
            "time_us": operator.time_us,
            "predicted_us": predicted_us,
            "bound_us": bound.time_us,
            # Without a prediction these are NaN, which max() would not reliably keep.
            "saving_us": 0.0 if excess_us < 0 else excess_us,
            "overestimate_us": 0.0 if excess_us >= 0 else -excess_us,
            "roof": roof,
            "percent_of_roof": 100 * roof_us / operator.time_us,
            "in_l2": in_words(self._usual[operator], operator.op),
            "kernel": operator.case.kernel if operator.case else "",
            "method": usual.method,
            "reason": usual.reason,
        } | {f"aiv_{pipe}_time_us": operator.pipes_us.get(pipe, math.nan) for pipe in PIPES}

    def misfits(self) -> Iterator[str]:
        """Yield a warning for each type whose chosen operator cannot be doing the task's work."""
        told = []
        for each in self._profile.operators:
            ran, wanted = self._prediction(each), [spec.nbytes for spec in each.op.outputs]
            is_whole = isinstance(each.case, OwnCase) and ran.method in ("exact", "fast")
            if is_whole and wanted and ran.output_bytes != max(wanted) and each.op.type not in told:
                told.append(each.op.type)
                yield (
                    f"the operator chosen for {each.op.type} has an output of {ran.output_bytes} B "
                    f"where the task's is {max(wanted)} B. Check that it does the same work."
                )

    def runs(self) -> pd.DataFrame:
        rows = {}
        for position, each in enumerate(self._profile.operators):
            shown = each.op.inputs[: 2 if "matmul" in each.op.type.lower() else 1]
            shapes = " ".join("x".join(map(str, spec.shape)) for spec in shown)
            label, summary = f"{each.op.type} {shapes}".strip(), self._prediction(each).summary
            if summary and each.case:
                row = {**summary, "kernel": each.case.kernel, "label": label}
            elif (bound := self._bound(each)).roof:
                row = bound.summary(self._chip) | {"kernel": "bound", "label": f"bound: {label}"}
            else:
                continue
            rows[position] = row | {"calls": each.calls, "measured_us": each.time_us}
        # A few tasks on scalars would stretch a roofline's axes over many powers of ten.
        totals = pd.Series(
            {key: self._profile.operators[key].total_us for key in rows}, dtype=float
        )
        slight = totals.sort_values().cumsum() < _NOT_DRAWN * totals.sum()
        table = pd.DataFrame.from_dict(rows, orient="index").drop(slight.index[slight])
        return table.assign(chip=self._chip.name, status="ok")

    def chain_row(self, chain: Chain, vector_us: float) -> dict[str, Any]:
        apart = [self._prediction(link) for stage in chain.stages for link in stage]
        together = [self._predictions[self._fused(stage)] for stage in chain.stages]
        apart_us, fused_us = (sum(each.time_us for each in runs) for runs in (apart, together))
        return {
            "chain": str(chain),
            "tensor": str(chain.steps[0].op.outputs[0]),
            "calls": chain.calls,
            "time_us": chain.total_us / chain.calls,
            "vector_share": chain.total_us / vector_us,
            "apart_us": apart_us,
            "fused_us": fused_us,
            "saving_us": 0.0
            if fused_us >= apart_us
            else chain.total_us * (1 - fused_us / apart_us),
            "touched_by": list(chain.touched_by),
            "reason": next((each.reason for each in apart + together if each.reason), ""),
        }


def _predict_all(
    runs: Iterable[_Run], chip: Chip, l2: str, processes: int
) -> dict[_Run, _Prediction]:
    """Simulate each distinct run once. Users' operators stay in this process, which has them."""
    distinct = {run: run for run in runs}
    own = {run: run for run in distinct if isinstance(run.case, OwnCase)}
    others = {run: run for run in distinct if run not in own}
    predictions: dict[_Run, _Prediction] = {}
    with progress("replaying", len(distinct)) as advance:
        for tasks, workers in ((own, 0), (others, min(processes, len(others)))):
            predict = functools.partial(_predict, chip, l2)
            for batch in run_all(predict, tasks, _failed, workers if workers > 1 else 0):
                predictions |= batch
                advance(len(batch))
    return predictions


def _failed(error: BaseException) -> _Prediction:
    return _Prediction(reason=f"its simulation failed with {type(error).__name__}")


def _predict(chip: Chip, l2: str, run: _Run) -> _Prediction:
    case, name = run.case, run.case.kernel
    unmeasured = Measurement(name, chip.name, "profile", name, math.nan, case, l2=l2, held=run.held)
    try:
        replay = Replay.of(unmeasured, chip, engine="fast")
    except Error as error:
        return _Prediction(reason=f"the model refuses it: {error.cause}")
    _, simulation = replay.parts[0]
    # An extrapolated run has the rates of its smaller part, for its own longer time.
    summary = Result(simulation, []).summary | {"time_us": replay.time_us()}
    outputs = [x.end - x.start for x in simulation.program.arguments if x.role == "output"]
    return _Prediction(replay.time_us(), replay.method, "", summary, max(outputs, default=0))
