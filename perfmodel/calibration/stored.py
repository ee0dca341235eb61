"""What the last calibration predicted for each published row. Every stated error comes from it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from ..files.text import replacing
from ..hardware.loading import shipped_folder
from ..profiles.measurements import Measurement
from . import published, published_cube
from .validate import ALL_PIPES, described, errors_of

FILE_NAME = "predictions.csv"
_TEXTS = ["name", "cores", "method", "skipped"]
_TIMES = [
    *("predicted_us", "without_shape_us", "without_family_us", "baseline_us"),
    *(f"predicted_{pipe}_us" for pipe in ALL_PIPES),
]
_NOT_REPLAYED = "the last calibration did not replay it"


def _predictions(folder: Path) -> pd.DataFrame:
    types = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(_TIMES, "float64")
    return pd.read_csv(folder / FILE_NAME, dtype=types)


def read(folder: Path | None = None) -> pd.DataFrame:
    """Return every published row with its stored predictions, as `replay_all` would."""
    facts = pd.DataFrame(map(described, published.published()))
    stored = _predictions(folder or shipped_folder())
    rows = facts.merge(stored, "left", "name", validate="one_to_one")
    skipped = rows["skipped"].fillna("").where(rows["name"].isin(stored["name"]), _NOT_REPLAYED)
    return rows.assign(skipped=skipped)


def write(rows: pd.DataFrame, folder: Path) -> None:
    """Store the predictions of one stage of a calibration, and keep those of the other."""
    before = _predictions(folder if (folder / FILE_NAME).exists() else shipped_folder())
    stages = {each.name: each.is_on_cube for each in published.published()}
    # A row of this stage that was not replayed would otherwise keep an earlier model's prediction.
    replaced = set(rows["name"].map(stages))
    others = {name for name, stage in stages.items() if stage not in replaced}
    both = pd.concat([before[before["name"].isin(others)], rows.reindex(columns=before.columns)])
    with replacing(folder / FILE_NAME) as scratch:
        both.sort_values("name").to_csv(scratch, index=False, float_format="%.5g")


def held_out(rows: pd.DataFrame) -> pd.Series:
    """Return the prediction without an operator's shape, or without a sample kernel's family."""
    return rows["without_shape_us"].where(rows["ladder"] == "", rows["without_family_us"])


def stated_errors(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return what results state: for a chip and a kind of run, its error and each operator's.

    The first stands in for operators without rows, so it leaves whole operators out where it can.
    """
    by_name = {each.name: each for each in published.published()}
    rows = rows.assign(own_us=held_out(rows))
    apart = (*published.PARTLY_KNOWN, published_cube.OTHER_KERNELS, published.LAUNCHES)
    rows = rows[rows["own_us"].notna() & ~rows["suite"].isin(apart)]
    measurements = [by_name[name] for name in rows["name"]]
    rows = rows.assign(
        unseen_us=rows["without_family_us"].fillna(rows["own_us"]),
        kind=[
            f"{cores} {_context(each)}".strip()
            for cores, each in zip(rows["cores"].fillna(""), measurements, strict=True)
        ],
        operator=[x.case.kernel if x.case and not x.ladder else "" for x in measurements],
    )
    chips: dict[str, dict[str, Any]] = {}
    for (chip, kind), group in rows.groupby(["chip", "kind"]):
        own = {
            str(name): _spread(each, "own_us") for name, each in group.groupby("operator") if name
        }
        chips.setdefault(str(chip), {})[str(kind)] = _spread(group, "unseen_us") | {
            "by operator": own
        }
    return chips


def _context(row: Measurement) -> str:
    if row.ladder:
        return "kernels"
    if row.suite == published.UNKNOWN_CONTEXT:
        return "context unknown"
    return "in a model" if row.l2 == "busy" and row.suite != published_cube.SWEEP else "operators"


def _spread(rows: pd.DataFrame, column: str) -> dict[str, Any]:
    errors = errors_of(rows, column)
    figures = {"median": errors.median(), "p90": errors.quantile(0.9), "worst": errors.max()}
    return {name: round(float(value), 1) for name, value in figures.items()} | {"rows": len(rows)}
