"""A profile held against the model: what each operator and each chain could save."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import Error, one_of
from ..explore.workers import local_workers, run_all
from ..hardware.loading import DEFAULT_CHIP, ChipLike, load_chip
from ..hardware.schema import Chip
from ..launch.result import Result
from ..launch.unused import unused_entries
from .chains import Chain, find_chains, fused
from .measurements import CACHE_RULES, Measurement
from .reading import PIPES, Profile, Profiled, read_profile
from .replay import Replay
from .vendor import Case, runs_on_vector_cores

FORMAT = 1
_MOST_CHAINS = 20
"""Only this many chains, the longest in time, are simulated."""
_CLOCK_TOLERANCE = 0.02
_FILLS_EVERY_CORE_BYTES = 4 << 20
_CHAIN_COLUMNS = [
    *("chain", "tensor", "calls", "time_us", "vector_share", "apart_us", "fused_us", "saving_us"),
    *("touched_by", "reason"),
]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Times are those of one call, except `total_us` and `saving_us`, which cover all calls."""

    chip: Chip
    operators: pd.DataFrame
    """A row for each distinct case, the greatest saving first. `saving_us` is the number of calls
    times what the median duration exceeds the prediction by. `reason` says why there is none."""
    chains: pd.DataFrame
    """A row for each simulated chain, the greatest saving first. `saving_us` is its measured time
    times the share that fusing removes in the model, so that a bias of the model cancels."""
    chains_found: int
    warnings: list[str]

    @property
    def totals(self) -> dict[str, float]:
        """The summed time of all tasks and of the vector ones, and the modelled share of each."""
        table = self.operators
        is_modelled, total = table["reason"] == "", table["total_us"]
        vector_us = float(total[table["on_vector_cores"]].sum())
        modelled_vector_us = float(total[is_modelled & table["on_vector_cores"]].sum())
        return {
            "total_us": float(total.sum()),
            "vector_us": vector_us,
            "modelled_share": float(total[is_modelled].sum() / total.sum()),
            "modelled_vector_share": modelled_vector_us / vector_us if vector_us else math.nan,
        }

    @property
    def unmodelled(self) -> pd.DataFrame:
        """A row for each reason, the most time first, with its operator types in that order too."""
        left = self.operators[self.operators["reason"] != ""]
        by_type = left.groupby(["reason", "type"], as_index=False)[["calls", "total_us"]].sum()
        by_reason = (
            by_type.sort_values("total_us", ascending=False, kind="stable")
            .groupby("reason", as_index=False)
            .agg(calls=("calls", "sum"), total_us=("total_us", "sum"), types=("type", list))
        )
        shares = by_reason["total_us"] / self.operators["total_us"].sum()
        return by_reason.assign(share=shares).sort_values("share", ascending=False, kind="stable")


def compare(
    path: Path | str, hw: ChipLike = DEFAULT_CHIP, l2: str = "auto", workers: int | None = None
) -> Comparison:
    """Predict each distinct case of a profile once, and each of its longest chains fused."""
    chip, processes = load_chip(hw), local_workers(workers)
    one_of("l2 setting", l2, CACHE_RULES)
    profile = read_profile(Path(path))
    chains = find_chains(profile)
    simulated = chains[:_MOST_CHAINS]
    cases = [each.case for each in profile.operators if each.case]
    cases += [fused(stage) for chain in simulated for stage in chain.stages]
    predictions = _predict_all(cases, chip, l2, processes)
    operators = pd.DataFrame([_operator_row(each, predictions) for each in profile.operators])
    vector_us = operators["total_us"][operators["on_vector_cores"]].sum()
    chain_rows = [_chain_row(chain, predictions, vector_us) for chain in simulated]
    return Comparison(
        chip,
        _ranked(operators, "total_us"),
        _ranked(pd.DataFrame(chain_rows, columns=_CHAIN_COLUMNS), "time_us"),
        len(chains),
        list(_warnings(profile, chip)),
    )


@dataclass(frozen=True)
class _Prediction:
    time_us: float = math.nan
    roof_us: float = math.nan
    """The time that its traffic or its arithmetic takes at the nearest roof."""
    roof: str = ""
    method: str = ""
    reason: str = ""


def _predict_all(
    cases: Iterable[Case], chip: Chip, l2: str, processes: int
) -> dict[Case, _Prediction]:
    tasks = {case: case for case in cases}
    workers = min(processes, len(tasks))
    batches = run_all(
        functools.partial(_predict, chip, l2),
        tasks,
        lambda error: _Prediction(reason=f"its simulation failed with {type(error).__name__}"),
        workers if workers > 1 else 0,
    )
    return {case: prediction for batch in batches for case, prediction in batch.items()}


def _predict(chip: Chip, l2: str, case: Case) -> _Prediction:
    unmeasured = Measurement(case.kernel, chip.name, "profile", case.kernel, math.nan, case, l2=l2)
    try:
        replay = Replay.of(unmeasured, chip, engine="fast")
    except Error as error:
        return _Prediction(reason=f"the model refuses it: {error.cause}")
    _, simulation = replay.parts[0]
    time_us, summary = replay.time_us(), Result(simulation, []).summary
    roof_us = time_us * summary["percent_of_roof"] / 100
    return _Prediction(time_us, roof_us, summary["roof"], replay.method)


def _operator_row(operator: Profiled, predictions: Mapping[Case, _Prediction]) -> dict[str, Any]:
    case = operator.case
    prediction = predictions[case] if case else _Prediction(reason=operator.skipped)
    excess_us = operator.time_us - prediction.time_us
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
        "predicted_us": prediction.time_us,
        # Without a prediction this is NaN, which max() would not reliably keep.
        "saving_us": 0.0 if excess_us < 0 else operator.calls * excess_us,
        "roof": prediction.roof,
        "percent_of_roof": 100 * prediction.roof_us / operator.time_us,
        "kernel": case.kernel if case else "",
        "method": prediction.method,
        "reason": prediction.reason,
    } | {f"aiv_{pipe}_time_us": operator.pipes_us.get(pipe, math.nan) for pipe in PIPES}


def _chain_row(
    chain: Chain, predictions: Mapping[Case, _Prediction], vector_us: float
) -> dict[str, Any]:
    apart = [predictions[link.case] for stage in chain.stages for link in stage if link.case]
    together = [predictions[fused(stage)] for stage in chain.stages]
    apart_us, fused_us = (sum(each.time_us for each in runs) for runs in (apart, together))
    return {
        "chain": str(chain),
        "tensor": str(chain.steps[0].op.outputs[0]),
        "calls": chain.calls,
        "time_us": chain.total_us / chain.calls,
        "vector_share": chain.total_us / vector_us,
        "apart_us": apart_us,
        "fused_us": fused_us,
        "saving_us": 0.0 if fused_us >= apart_us else chain.total_us * (1 - fused_us / apart_us),
        "touched_by": list(chain.touched_by),
        "reason": next((each.reason for each in apart + together if each.reason), ""),
    }


def _ranked(table: pd.DataFrame, then_by: str) -> pd.DataFrame:
    return table.sort_values(["saving_us", then_by], ascending=False, ignore_index=True)


def _warnings(profile: Profile, chip: Chip) -> Iterator[str]:
    """Yield what in the profile contradicts the chip, and what was left out of it."""
    remedy = "Choose another chip with --hw, or a chip file that sets"
    if profile.is_first_generation:
        yield (
            "the profile's counters are those of a chip whose cube and vector units share a core, "
            f"such as the first 910. No such chip is modelled; the predictions are for {chip.name}."
        )
    elif blocks := _contradicting_blocks(profile, chip):
        yield (
            f"the profile's kernels run on {blocks} vector cores, but {chip.name} has "
            f"{chip.core.count}. {remedy} core.count."
        )
    clock_mhz = profile.clock_mhz(chip)
    if abs(clock_mhz / chip.core.clock_mhz - 1) > _CLOCK_TOLERANCE:
        yield (
            f"the profile's counters show a clock of {clock_mhz:.0f} MHz, but {chip.name} "
            f"runs at {chip.core.clock_mhz:.0f} MHz. {remedy} core.clock_mhz."
        )
    yield from profile.omissions
    yield from unused_entries(chip)


def _contradicting_blocks(profile: Profile, chip: Chip) -> int | None:
    """On a large tensor, most of the vendor's operators launch one block for each core."""
    known = [
        each
        for each in profile.operators
        if each.case and each.unit == "AI_VECTOR_CORE" and 0 < each.blocks < math.inf
    ]
    large = [each for each in known if each.op.outputs[0].nbytes >= _FILLS_EVERY_CORE_BYTES]
    if not known:
        return None
    blocks = statistics.mode(int(each.blocks) for each in large or known)
    if blocks > chip.core.count:  # which is no contradiction if they ran in waves
        waves = statistics.mode(each.waves(chip) for each in known if int(each.blocks) == blocks)
        agrees = waves == math.ceil(blocks / chip.core.count)
    else:
        agrees = blocks == chip.core.count or not large
    return None if agrees else blocks
