"""Holding the model against the published timings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..errors import Error, unknown
from ..hardware.loading import ChipLike, chip_names, load_chip
from . import stored as last
from . import validate as checks
from .published import published
from .scores import held_out_tables

_WORST = 10


@dataclass(frozen=True)
class Validation:
    rows: pd.DataFrame
    """Each measurement with its prediction."""
    tables: dict[str, pd.DataFrame]
    """Errors in percent, by title. The held-out ones are those of the last calibration."""


def validate(
    hw: Sequence[ChipLike] | None = None,
    families: Sequence[str] | None = None,
    *,
    stored: bool = False,
    workers: int | None = None,
) -> Validation:
    """Replay the published timings, or with `stored` take the last calibration's predictions."""
    chips = {chip.based_on: chip for chip in map(load_chip, hw or chip_names())}
    known = {each.family.lower() for each in published()}
    wanted = {name.lower() for name in families or known}
    for name in wanted - known:
        raise unknown("family", name, known)
    chosen = [each for each in published() if each.chip in chips and each.family.lower() in wanted]
    if not chosen:
        raise Error("no published timing is of that chip and family. Leave one of them out.")
    before = last.read()
    before = checks.in_order(before[before["name"].isin([each.name for each in chosen])])
    # What the shipped chips predicted says nothing of a chip with other figures.
    applies = before["predicted_us"].notna().any() and not any(x.changed for x in chips.values())
    if stored and not applies:
        raise Error("no predictions are stored for that chip and family. Replay them instead.")
    rows = before if stored else checks.in_order(checks.replay_all(chosen, chips, workers))
    tables = held_out_tables(before) if applies else {}
    if applies and not stored:
        tables["change since the last calibration"] = drift(rows, before)
    return Validation(rows, tables | _as_fitted(rows))


def drift(rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """Return how far predictions have moved, in percent, and so how stale held-out errors are."""
    earlier = rows["name"].map(before.set_index("name")["predicted_us"])
    table = checks.statistics(rows.assign(measured_us=earlier), ["suite"])
    return table[["suite", "covered", "median", "p90", "worst"]]


def _as_fitted(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    worst = rows.assign(error=checks.errors_of(rows)).nlargest(_WORST, "error")
    times = ["measured_us", "predicted_us"]
    return {
        "by suite": checks.statistics(rows, ["suite"]),
        "by chip": checks.statistics(rows, ["suite", "chip"]),
        "by family": checks.statistics(rows, ["suite", "family"]),
        "by size": checks.statistics(rows, ["suite", "size"]),
        "pipe times": checks.pipe_statistics(rows),
        "on the rows that TileSim predicts": checks.against_peers(rows),
        "ladders": checks.ladders(rows),
        "worst rows": worst[["name", "chip", "family", *times, "error"]].dropna(),
        "extrapolated rows": rows.loc[rows["method"] == "extrapolated", ["name", *times]],
        "skipped rows": checks.skipped(rows),
    }
