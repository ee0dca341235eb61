"""The tables of held-out errors, in percent, that `validate` prints and the manual shows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from ..analysis.accuracy import FEWEST_ROWS
from . import published, published_cube, published_llm
from .stored import held_out
from .tables import rows_of
from .validate import errors_of

_POOLS = {
    "all language operators": published_llm.SUITES,
    "all cube and mixed kernels, quality A": (published_cube.KERNELS, published_cube.MIXED_KERNELS),
    "all products": published_cube.PRODUCTS,
}
_WORST_GROUPS = 12


def held_out_tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables by their titles, from rows that have their held-out predictions."""
    rows = rows.assign(held_out_us=held_out(rows))
    language = rows[rows["suite"].isin(published_llm.SUITES)]
    groups = _groups(rows[rows["ladder"] == ""], ["suite", "family", "chip"])
    worst = groups[groups["rows"] >= FEWEST_ROWS].nlargest(_WORST_GROUPS, "median")
    suites = list(_by_suite(rows))
    chips = rows.groupby(["suite", "chip"], sort=False)
    return {
        "held out, by suite": pd.DataFrame({"suite": name} | _errors(x) for name, x in suites),
        "held out, against other models": pd.DataFrame(
            {"suite": name} | _against_peers(x) for name, x in suites if x["held_out_us"].count()
        ),
        "held out, language operators": pd.DataFrame(
            {"suite": name} | _over_groups(x) for name, x in _by_suite(language)
        ),
        "held out, language operators by group": _groups(language, ["family", "chip"]),
        "held out, worst groups": worst,
        "held out, by chip": pd.DataFrame(
            {"suite": suite, "chip": chip} | _errors(x) for (suite, chip), x in chips
        ),
    }


def _by_suite(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the rows of each suite, and those of a pool after its last suite."""
    for suite in published.SUITES:
        ending = {name: suites for name, suites in _POOLS.items() if suites[-1] == suite}
        for name, suites in {suite: (suite,), **ending}.items():
            if len(chosen := rows[rows["suite"].isin(suites)]):
                yield name, chosen


def _median_and_p90(rows: pd.DataFrame, title: str, column: str) -> dict[str, float]:
    errors = errors_of(rows, column).dropna()
    return {title: errors.median(), f"{title} p90": errors.quantile(0.9)}


def _errors(rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "rows": len(rows),
        "replayed": int(rows["predicted_us"].count()),
        **_median_and_p90(rows, "as fitted", "predicted_us"),
        **_median_and_p90(rows, "without shape", "without_shape_us"),
        **_median_and_p90(rows, "without family", "without_family_us"),
    }


def _against_peers(rows: pd.DataFrame) -> dict[str, Any]:
    """Compare on the same rows: the held-out ones, and those of them that TileSim predicts."""
    rows = rows[rows["held_out_us"].notna()]
    shared = rows[rows["tilesim_us"].notna()]
    return {
        "rows": len(rows),
        **_median_and_p90(rows, "ours", "held_out_us"),
        **_median_and_p90(rows, "baseline", "baseline_us"),
        "rows with TileSim": len(shared),
        **_median_and_p90(shared, "ours on those", "held_out_us"),
        **_median_and_p90(shared, "TileSim", "tilesim_us"),
    }


def _groups(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    rows = rows[rows["held_out_us"].notna()]
    columns = {
        "median": errors_of(rows, "held_out_us"),
        "bias": 100 * (rows["held_out_us"] / rows["measured_us"] - 1),
        "without family": errors_of(rows, "without_family_us"),
        "baseline": errors_of(rows, "baseline_us"),
        "TileSim": errors_of(rows, "tilesim_us"),
    }
    grouped = pd.DataFrame(columns).groupby([rows[name] for name in by])
    return grouped.median().assign(rows=grouped.size())[["rows", *columns]].reset_index()


def _over_groups(rows: pd.DataFrame) -> dict[str, Any]:
    """Count each operator and chip once, since two operators have most of the rows."""
    on_ai_cpu = [x["id"] for x in rows_of("operators_llm.csv") if x["core_type"] == "AI_CPU"]
    vector, groups = rows[~rows["name"].isin(on_ai_cpu)], _groups(rows, ["family", "chip"])
    worst = groups[groups["rows"] >= FEWEST_ROWS].nlargest(1, "median").to_dict("records")
    return {
        "vector rows": len(vector),
        "% simulated": 100 * vector["predicted_us"].notna().mean(),
        "groups": len(groups),
        **{name: groups[name].median() for name in ("median", "without family", "baseline")},
        "TileSim": groups["TileSim"].median(skipna=False),  # on the same groups, or not at all
        "worst": worst[0]["median"] if worst else math.nan,
        "worst group": f"{worst[0]['family']}, {worst[0]['chip']}" if worst else "",
    }
