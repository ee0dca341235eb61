"""Replaying measurements, and the statistics of how far off the model is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from ..errors import Error
from ..explore.progress import progress
from ..explore.workers import FEW_TASKS, local_workers, run_all
from ..hardware.schema import Chip
from ..profiles.measurements import CUBE_PIPES, PIPES, Measurement
from ..profiles.replay import Replay
from .published import SUITES

Outcome = TypeVar("Outcome")

LADDER_STEP = 1.1
"""Rows of a ladder that differ by more than this factor must be in the board's order."""
ALL_PIPES = (*PIPES, *CUBE_PIPES)
_SIZES = {"under 10 us": 10, "10 to 100 us": 100, "100 us to 1 ms": 1000, "over 1 ms": math.inf}
_EXACT_UP_TO = 70_000
"""Sample kernels run exactly up to this many instructions. All else leaves the engine on auto."""


def for_each_case(
    function: Callable[[tuple[Measurement, Chip, Any]], Outcome],
    tasks: Sequence[tuple[Measurement, Chip, Any]],
    workers: int | None,
    title: str,
) -> list[Outcome | str]:
    """Apply `function` once to each distinct task. A failure becomes its reason."""
    keys = [
        repr((x.case, x.l2, x.held, x.first_launch, x.figures, not x.pipes_us, chip.name, extra))
        for x, chip, extra in tasks
    ]
    distinct = dict(zip(keys, tasks, strict=True))
    outcomes: dict[str, Outcome | str] = {}
    count = 0 if workers is None and len(distinct) <= FEW_TASKS else local_workers(workers)
    with progress(title, len(distinct)) as advance:
        for batch in run_all(function, distinct, _reason, count):
            outcomes.update(batch)
            advance(len(batch))
    return [outcomes[key] for key in keys]


def _reason(error: BaseException) -> Any:
    return str(error).partition("\n")[0]


def _predict(
    task: tuple[Measurement, Chip, Mapping[str, Mapping[str, float]]],
) -> dict[str, Any] | str:
    measurement, chip, variations = task
    prefers_exact = bool(measurement.ladder) and not variations and not measurement.is_on_cube
    try:
        replay = Replay.of(measurement, chip, exact_up_to=_EXACT_UP_TO if prefers_exact else 0)
    except Error as error:
        return str(_reason(error))
    first = replay.parts[0][1]
    row = {"method": replay.method, "predicted_us": replay.time_us()}
    if first.has_cube:
        row["cores"] = "mixed" if first.program.roster.is_mixed else "cube"
    else:
        board = first.options.chip
        launch_ns = board.launch.fixed_ns + first.program.block_count * board.launch.per_block_ns
        rate = board.hbm.peak_gb_s * board.hbm.read_efficiency
        row["baseline_us"] = (launch_ns + replay.figure("requested_bytes") / rate) / 1000
    # A product's summary costs more than its simulation, so it is made only to be compared.
    if measurement.pipes_us or not first.has_cube:
        row |= {f"predicted_{pipe}_us": replay.figure(f"aiv_{pipe}_time_us") for pipe in PIPES}
        for pipe, name in CUBE_PIPES.items() if first.has_cube else ():
            row[f"predicted_{pipe}_us"] = replay.figure(f"aic_{name}_time_us")
    return row | {f"{name}_us": replay.time_us(figures) for name, figures in variations.items()}


def replay_all(
    measurements: Sequence[Measurement],
    chips: Mapping[str, Chip],
    workers: int | None = None,
    variations: Callable[[Measurement], Mapping[str, Mapping[str, float]]] = lambda _: {},
) -> pd.DataFrame:
    """Return a row for each measurement. `variations` names further sets of figures to try."""
    parts = {each: _parts(each) for each in measurements if each.case}
    tasks = [(x, chips[x.chip], variations(each)) for each in parts for _, x in parts[each]]
    results = iter(for_each_case(_predict, tasks, workers, "replaying"))
    outcomes = {each: _summed([(x, next(results)) for x, _ in parts[each]]) for each in parts}
    rows = []
    for each in measurements:
        outcome = outcomes.get(each, each.skipped)
        row = described(each) | {"predicted_us": math.nan, "baseline_us": math.nan}
        row |= {"method": "", "skipped": ""}
        row |= {"skipped": outcome} if isinstance(outcome, str) else outcome
        if "cores" in row:
            # Bytes over bandwidth is no model of a product. It has the published roofline or none.
            row["baseline_us"] = each.peers_us.get("roofline", math.nan)
        rows.append(row)
    return pd.DataFrame(rows)


def _parts(row: Measurement) -> list[tuple[float, Measurement]]:
    """Split a row into its weighted parts, so that rows which share one simulate it once."""
    return [(x, replace(row, case=case, parts=())) for x, case in row.parts] or [(1.0, row)]


def _summed(parts: Sequence[tuple[float, dict[str, Any] | str]]) -> dict[str, Any] | str:
    total: dict[str, Any] = {}
    for weight, outcome in parts:
        if isinstance(outcome, str):
            return outcome
        for name, cell in outcome.items():
            total[name] = cell if isinstance(cell, str) else total.get(name, 0) + weight * cell
    return total | ({"method": "extrapolated"} if len(parts) > 1 else {})


def described(each: Measurement) -> dict[str, Any]:
    """Return the cells of a measurement's row that no prediction of ours changes."""
    row = {name: getattr(each, name) for name in ("name", "suite", "chip", "family", "ladder")}
    row["size"] = next(name for name, limit in _SIZES.items() if each.time_us < limit)
    row["measured_us"] = each.time_us
    row |= {f"measured_{pipe}_us": each.pipes_us.get(pipe, math.nan) for pipe in ALL_PIPES}
    return row | {"tilesim_us": each.peers_us.get("tilesim", math.nan), "source": each.source}


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    rank = rows["suite"].map(lambda suite: SUITES.index(suite) if suite in SUITES else 0)
    return rows.assign(rank=rank).sort_values(["rank", "chip", "measured_us"]).drop(columns="rank")


def against_peers(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, on the rows that TileSim has predicted, its errors beside ours and the roofline's."""
    shared = rows[rows["tilesim_us"].notna() & rows["predicted_us"].notna()]
    ours, theirs = (statistics(shared, ["suite"], x) for x in ("predicted_us", "tilesim_us"))
    table = ours[["suite", "rows", "median", "p90", "baseline"]]
    return table.assign(tilesim=theirs["median"], tilesim_p90=theirs["p90"])


def errors_of(
    rows: pd.DataFrame, column: str = "predicted_us", truth: str = "measured_us"
) -> pd.Series:
    """Return each row's absolute error in percent."""
    return 100 * (rows[column] / rows[truth] - 1).abs()


def statistics(rows: pd.DataFrame, by: Sequence[str], column: str = "predicted_us") -> pd.DataFrame:
    """Return the errors of each group, in percent, beside the baseline's median."""
    keys = [rows[name] for name in by]
    errors = errors_of(rows, column).groupby(keys, sort=False)
    table = {
        "rows": errors.size(),
        "covered": errors.count(),
        "median": errors.median(),
        "p90": errors.quantile(0.9),
        "worst": errors.max(),
        "baseline": errors_of(rows, "baseline_us").groupby(keys, sort=False).median(),
    }
    return pd.DataFrame(table).reset_index()


def pipe_statistics(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the errors of pipe times, where a board reported more than a microsecond."""
    table = []
    for (suite, group), pipe in itertools.product(rows.groupby("suite", sort=False), ALL_PIPES):
        known = group[(group[f"measured_{pipe}_us"] > 1) & group["predicted_us"].notna()]
        if len(known):
            errors = errors_of(known, f"predicted_{pipe}_us", f"measured_{pipe}_us")
            table.append(
                (suite, pipe, len(known), errors.median(), errors.quantile(0.9), errors.max())
            )
    return pd.DataFrame(table, columns=["suite", "pipe", "rows", "median", "p90", "worst"])


def ladders(rows: pd.DataFrame) -> pd.DataFrame:
    """Return, for each ladder, its pairs of clearly different rows, and the misordered ones."""
    table = []
    steps = rows[(rows["ladder"] != "") & rows["predicted_us"].notna()]
    for (suite, ladder), group in steps.groupby(["suite", "ladder"], sort=False):
        pairs = list(_clear_pairs(group))
        wrong = [
            f"{fast['name']} < {slow['name']}"
            for fast, slow in pairs
            if fast["predicted_us"] >= slow["predicted_us"]
        ]
        if pairs:
            table.append((suite, ladder, len(pairs), len(wrong), ", ".join(wrong[:2])))
    return pd.DataFrame(table, columns=["suite", "ladder", "pairs", "misordered", "such as"])


def _clear_pairs(group: pd.DataFrame) -> Iterator[tuple[dict[Any, Any], dict[Any, Any]]]:
    for fast, slow in itertools.combinations(
        group.sort_values("measured_us").to_dict("records"), 2
    ):
        if slow["measured_us"] > LADDER_STEP * fast["measured_us"]:
            yield fast, slow


def skipped(rows: pd.DataFrame) -> pd.DataFrame:
    left_out = rows[rows["skipped"] != ""]
    return left_out.groupby(["skipped", "family"]).size().rename("rows").reset_index()
