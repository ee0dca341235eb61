"""What the report of a compared profile shows."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from ..digits import counted, duration, percent
from ..profiles.comparison import Comparison
from .roofline import draw_roofline
from .step_figures import board_against_model, time_by_type
from .style import shortened

_WIDEST_INPUTS = 90
_CASE = ["type", "inputs", "calls", "time_us"]
_HEADINGS = {"time_us": "board_us", "predicted_us": "model_us", "in_l2": "in L2", "roof": "peak"}


class Part(NamedTuple):
    caption: str
    content: Figure | pd.DataFrame


def title_of(comparison: Comparison) -> str:
    chip = comparison.chip
    changed = f" with another {', '.join(chip.changed)}" if chip.changed else ""
    return f"{comparison.path.resolve().name} against {chip.name}{changed}"


def notes_of(comparison: Comparison) -> list[str]:
    cases, step = comparison.operators, comparison.step
    notes = [
        f"{counted(len(comparison.tasks), 'task')} of {counted(len(cases), 'distinct case')} take "
        f"{duration(comparison.totals['total_us'])}. Without communication that is "
        f"{duration(step['compute_us'])}, the compute time."
    ]
    if comparison.l2 == "auto":
        notes.append(
            "A profile holds no addresses. What each task found in L2 is inferred from the order, "
            "dtypes and sizes of the tasks before it."
        )
    return notes + [f"Warning: {text}" for text in comparison.warnings]


def parts_of(comparison: Comparison) -> dict[str, Part]:
    """Return the report's sections by their headings, without those that would be empty."""
    cases, step = comparison.operators, comparison.step
    cases = cases.assign(inputs=[shortened(text, _WIDEST_INPUTS) for text in cases["inputs"]])
    parts = _figures(comparison)

    def ranked(column: str, *others: str) -> pd.DataFrame:
        chosen = cases[cases[column] > 0].sort_values(others[-1], ascending=False)
        return chosen[[*_CASE, *others]].rename(columns=_HEADINGS)

    tables = {
        "Savings": (
            f"{duration(step['saving_us'])} in all, if each case ran as fast as its kernel does in "
            "the model. A saving within the model's own error means nothing.",
            ranked("saving_us", "predicted_us", "in_l2", "saving_us"),
        ),
        "Overestimates": (
            f"{duration(step['overestimate_us'])} in all. The board's kernel is better than the "
            "model's, or it found more in L2, or the model is wrong.",
            ranked("overestimate_us", "predicted_us", "in_l2", "overestimate_us"),
        ),
        "Bounds, not predictions": (
            "The time that a task's bytes or operations take at the chip's peak rates. No kernel "
            "is faster, and most are much slower.",
            ranked("bound_us", "bound_us", "roof", "total_us"),
        ),
        "Chains that could be fused": (
            "They are inferred from order, shapes and dtypes: check them against your code. Their "
            "savings overlap with those above.",
            comparison.chains[
                [
                    "chain",
                    "tensor",
                    "calls",
                    "time_us",
                    "apart_us",
                    "fused_us",
                    "saving_us",
                    "reason",
                ]
            ].rename(columns=_HEADINGS),
        ),
        "Not simulated": ("Shares are of the time of all tasks.", _reasons(comparison)),
    }
    return parts | {
        heading: Part(text, rows) for heading, (text, rows) in tables.items() if len(rows)
    }


def _figures(comparison: Comparison) -> dict[str, Part]:
    figures = {}
    if len(types := comparison.types):
        figures["Time by operator type"] = Part("", time_by_type(types))
    if len(comparison.runs):
        figures["Roofline of the step"] = Part(
            "Each case is drawn at its measured time, with the operations and traffic of its "
            "simulation. One that has only a bound is drawn with the least that it needs. "
            "The cheapest cases, up to 1 % of the time, are left out.",
            draw_roofline(comparison.runs, f"Roofline of {title_of(comparison)}"),
        )
    if comparison.step["measured_us"]:
        figures["The model against the board"] = Part("", board_against_model(comparison.operators))
    return figures


def _reasons(comparison: Comparison) -> pd.DataFrame:
    reasons = comparison.unmodelled
    return reasons.assign(
        share=[percent(share) for share in reasons["share"]],
        types=[shortened(", ".join(types), 300) for types in reasons["types"]],
    )[["share", "calls", "reason", "types"]]
