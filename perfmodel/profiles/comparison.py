"""What `compare` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..digits import duration, percent
from ..hardware.schema import Chip

FORMAT = 1
_COMMUNICATION = ("HCCL", "COMMUNICATION")


@dataclass(frozen=True, eq=False)
class Comparison:
    """A profile beside the model.

    `predicted_us` is always simulated. A case that is not has a `reason` and, if it has shapes,
    a `bound_us`, which no kernel could beat.
    """

    chip: Chip
    operators: pd.DataFrame
    """A row for each distinct case, the greatest saving first. `time_us`, `predicted_us` and
    `bound_us` are medians of one call. `saving_us` is the number of calls times what the first
    exceeds the second by, and `overestimate_us` the same the other way round."""
    chains: pd.DataFrame
    """A row for each simulated chain, the greatest saving first. `saving_us` is its measured time
    times the share that fusing removes in the model, so that a bias of the model cancels."""
    chains_found: int
    warnings: list[str]
    tasks: pd.DataFrame
    """A row for each task, in order of starting. `case` is its row in `operators`, `in_l2` names
    the tensors that it is inferred to find there, and `producers` the tasks that it reads from."""
    runs: pd.DataFrame
    """What the step's roofline draws, by rows of `operators`: the summary of each simulated case
    in its usual state of L2, or the least work of one that has only a bound. The cheapest
    cases, up to 1 % of the time, are left out."""
    path: Path
    l2: str

    @property
    def step(self) -> dict[str, float]:
        """How much of the step is simulated, and how well. Communication does not count.

        `error` is the sum of the simulated tasks' absolute errors over the sum of their times.
        """
        tasks = self._computing
        simulated = tasks[tasks["predicted_us"].notna()]
        compute_us, measured_us = float(tasks["time_us"].sum()), float(simulated["time_us"].sum())
        bounded_us = float(tasks["time_us"][tasks["bound_us"].notna()].sum())
        error_us = float((simulated["predicted_us"] - simulated["time_us"]).abs().sum())
        return {
            "compute_us": compute_us,
            "simulated_share": measured_us / compute_us if compute_us else math.nan,
            "bounded_share": bounded_us / compute_us if compute_us else math.nan,
            "measured_us": measured_us,
            "predicted_us": float(simulated["predicted_us"].sum()),
            "error": error_us / measured_us if measured_us else math.nan,
            "saving_us": float(self.operators["saving_us"].sum()),
            "overestimate_us": float(self.operators["overestimate_us"].sum()),
        }

    @property
    def verdict(self) -> str:
        """`step` in sentences."""
        step = self.step
        if not step["measured_us"]:
            return "No task could be simulated."
        text = (
            f"{percent(step['simulated_share'])} of the compute time is simulated: "
            f"{duration(step['measured_us'])} on the board and {duration(step['predicted_us'])} in "
            f"the model. Task by task they differ by {percent(step['error'])}, weighted by time."
        )
        if step["bounded_share"]:
            text += f" Another {percent(step['bounded_share'])} has only a bound."
        return text

    @property
    def types(self) -> pd.DataFrame:
        """A row for each operator type and `basis`, the most time first, summed over its tasks.

        `basis` is ``simulated``, ``bound`` or ``none``. Communication is left out.
        """
        tasks = self._computing
        basis = pd.Series("none", tasks.index).mask(tasks["bound_us"].notna(), "bound")
        groups = tasks.assign(
            basis=basis.mask(tasks["predicted_us"].notna(), "simulated"),
            calls=1,
            error_us=(tasks["predicted_us"] - tasks["time_us"]).abs(),
        ).groupby(["type", "basis"], as_index=False)
        table = groups[["calls", "time_us", "predicted_us", "bound_us", "error_us"]].sum(
            min_count=1
        )
        table = table.assign(
            share=table["time_us"] / tasks["time_us"].sum(),
            error=table.pop("error_us") / table["time_us"],
        )
        return table.sort_values("time_us", ascending=False, kind="stable", ignore_index=True)

    @property
    def _computing(self) -> pd.DataFrame:
        cases = self.operators.index[~self.operators["unit"].isin(_COMMUNICATION)]
        return self.tasks[self.tasks["case"].isin(cases)]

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
