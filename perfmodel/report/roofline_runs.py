"""The runs of a roofline: where each lies, what it is called, its colour, and which stand out."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from ..analysis import roofs
from ..digits import duration, percent
from ..errors import Error
from ..explore.results import knob_columns
from ..explore.table import knob_text, require_runs, setting_text, varied_knobs
from .style import BLUE, GREEN, ORANGE, PURPLE, RED, SKY, shortened
from .subject import family_of, tensors_text

Run = Mapping[Any, Any]

CHIP_COLUMNS = ["chip", "hbm_peak_gb_s", "l2_peak_gb_s"]
"""Runs that agree in these share their sloping peaks, and so a panel."""
FAULTY = "wrong, or with a hazard"
MARKERS = dict(zip([*(roof.name for roof in roofs.ROOFS), FAULTY], "osvp^DP*X", strict=True))
"""A mark's shape says which roof binds it."""

_NEEDED = (
    *CHIP_COLUMNS,
    *("flops", "gflops", "peak_gflops", "roof", "percent_of_roof"),
    *("hbm_bytes", "hbm_gb_s", "l2_bytes", "l2_gb_s"),
)
_RATES = ["gflops", "hbm_gb_s", "l2_gb_s", "percent_of_roof"]
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, "#332288", "#999933", "#882255", "#555555")
_MOST_OUTLIERS = 2
_NEGLIGIBLE = 0.01
"""The share of a step's time that may be left out of the plot."""
_STEADY = 1.5
"""An amount of work counts as the same in all runs if it varies by less than this factor."""
_FENCE = 1.5
"""Tukey's: an outlier lies this many interquartile ranges beyond a quartile."""


class Knobs(NamedTuple):
    """What a sweep varies. A line joins the values of the first, and the second gives colours."""

    joined: str
    others: list[str]

    def lines(self, runs: pd.DataFrame) -> Iterator[pd.DataFrame]:
        ordered = runs.iloc[np.argsort(self.places(runs)[0], kind="stable")]
        names = [setting_text(run, self.others) for run in ordered.to_dict("records")]
        return (line for _, line in ordered.groupby(np.array(names), sort=False))

    def places(self, runs: pd.DataFrame) -> tuple[Any, list[str]]:
        """Return each run's place among the values of the joined knob, and those values."""
        values = _in_order(runs[self.joined])
        return runs[self.joined].map(knob_text).map(values.index).to_numpy(), values


def finished_runs(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows to draw, with the columns that a table may lack filled in."""
    runs = require_runs(table[table["time_us"].notna()]).reset_index(drop=True)
    if missing := [name for name in _NEEDED if name not in runs]:
        raise Error(f"a roofline needs {', '.join(missing)}. Keep all the columns of the sweep.")
    runs = require_runs(runs.dropna(subset=list(_NEEDED))).reset_index(drop=True)
    optional: dict[str, Any] = {"inputs": "", "peak_dtype": "", "cube_flops": 0, "cores_in_use": 0}
    optional |= {roof.column: 0 for roof in roofs.ROOFS}
    runs = runs.assign(**{x: runs[x].fillna(y) if x in runs else y for x, y in optional.items()})
    return runs.assign(kernel=runs["kernel"].astype(str))


def knobs_of(runs: pd.DataFrame) -> Knobs | None:
    """Return the knobs, if these are the runs of one kernel's sweep."""
    varied = varied_knobs(runs)
    is_sweep = varied and runs["kernel"].nunique() == 1 and not _of_tasks(runs, "calls")
    return Knobs(varied[0], varied[1:]) if is_sweep else None


def marks_of(runs: pd.DataFrame, knobs: Knobs | None) -> pd.DataFrame:
    """Return one chip's runs with the columns that the panels draw, and none that could clash."""
    marks = runs[[*_NEEDED, "kernel", "time_us", "inputs", "peak_dtype", "cores_in_use"]].join(
        runs[["cube_flops", *(roof.column for roof in roofs.ROOFS)]]
    )
    if _of_tasks(runs, "measured_us"):
        measured = runs["measured_us"].fillna(runs["time_us"])
        marks[_RATES] = marks[_RATES].mul(runs["time_us"] / measured, axis=0)
        marks["time_us"] = measured
    if _of_tasks(runs, "calls"):
        marks["total_us"] = marks["time_us"] * runs["calls"]
    marks["label"] = runs["label"].astype(str) if _of_tasks(runs, "label") else _labels(runs, knobs)
    marks["shape"] = marks["roof"].where(~runs["status"].isin(["wrong", "hazard"]), FAULTY)
    marks["level"] = _levels(marks, is_sweep=knobs is not None)
    nbytes = marks["hbm_bytes"].where(marks["level"] == "HBM", marks["l2_bytes"])
    marks["intensity"] = marks["flops"] / nbytes.replace(0, np.nan)
    if knobs:
        marks["group"], colours = _by_knob(runs, knobs)
    else:
        is_given = _of_tasks(runs, "family")
        marks["group"] = runs["family"].astype(str) if is_given else runs["kernel"].map(family_of)
        colours = dict(zip(sorted(set(marks["group"])), itertools.cycle(_COLOURS), strict=False))
    marks["colour"] = marks["group"].map(colours)
    marks["group"] = pd.Categorical(marks["group"], list(colours))
    marks["percent_of_peak"] = percents_of_peaks(marks).max(axis=1)
    marks["verdict"] = ""
    if {"bound", "limit"} <= set(runs.columns) and not _of_tasks(runs, "measured_us"):
        marks["verdict"] = [f": {x} bound, by {y}" for x, y in runs[["bound", "limit"]].to_numpy()]
    marks["name"] = [_name(run) for run in marks.to_dict("records")]
    return marks


def worth_plotting(marks: pd.DataFrame) -> pd.DataFrame:
    """Leave out runs with no arithmetic, and tasks too brief to be worth a wider view."""
    marks = marks[marks["gflops"] > 0]
    if "total_us" not in marks or marks.empty:
        return marks
    totals = marks["total_us"].sort_values()
    main = marks[(totals.cumsum() >= _NEGLIGIBLE * totals.sum()).reindex(marks.index)]
    is_lower = marks["gflops"] < main["gflops"].min()
    is_outside: pd.Series[bool] = is_lower | (marks["intensity"] < main["intensity"].min())
    return marks[~is_outside]


def share_text(run: Run) -> str:
    return f"{percent(run['percent_of_roof'] / 100)} of its {run['roof']} roof"


def percents_of_peaks(marks: pd.DataFrame) -> pd.DataFrame:
    """Return each run's percent of the chip's peaks, a column each."""
    unit = "cube" if marks["cube_flops"].any() else "vector"
    shares = {
        "HBM": marks["hbm_gb_s"] / marks["hbm_peak_gb_s"],
        "L2": marks["l2_gb_s"] / marks["l2_peak_gb_s"],
        unit: marks["gflops"] / marks["peak_gflops"],
    }
    return 100 * pd.DataFrame(shares)


def common_peak(marks: pd.DataFrame) -> str:
    """Return the peak by which to compare a sweep's runs: the nearest that ranks them by time.

    A tiling that wastes traffic comes near a memory's peak, and is no better for it.
    """
    shares = percents_of_peaks(marks)
    amounts = shares.mul(marks["time_us"], axis=0).groupby(marks["inputs"])
    is_steady = (amounts.max() < _STEADY * amounts.min()).all()
    return str((shares.loc[:, is_steady] if is_steady.any() else shares).max().idxmax())


def roles_in_sweep(marks: pd.DataFrame, runs: pd.DataFrame) -> dict[Any, str]:
    """Return, by row, what the few runs that get a label are. The best comes first."""
    # Times on different tensors cannot be compared, but shares of a peak can.
    is_one_job = marks["inputs"].nunique() == 1 and not {"shape", "shapes"} & {*varied_knobs(runs)}
    merit = 1 / marks["time_us"] if is_one_job else marks["percent_of_peak"]
    sound = merit[marks["shape"] != FAULTY]
    roles = {sound.idxmax(): "best"} if len(sound) else {}
    defaults = marks[runs["is_default"].eq(True)] if "is_default" in runs else marks[:0]
    if defaults["time_us"].nunique() == 1:  # there are several if more than knobs was swept
        row = next((each for each in defaults.index if each in roles), defaults.index[0])
        roles[row] = "best and default" if row in roles else "default"
    logs = pd.Series(np.log(merit[merit > 0]))
    low, high = logs.quantile([0.25, 0.75])
    outliers = logs[logs < low - max(_FENCE * (high - low), np.log(_FENCE))]
    for row in outliers.nsmallest(_MOST_OUTLIERS).index:
        roles.setdefault(row, "outlier")
    return roles


def _of_tasks(runs: pd.DataFrame, column: str) -> bool:
    """Return whether a table of tasks gives a column. In a sweep's, it would be the user's own."""
    return column in runs and "point" not in runs


def _labels(runs: pd.DataFrame, knobs: Knobs | None) -> list[str]:
    """Name each run by what sets it apart from the others."""
    varied = varied_knobs(runs)
    names = [name for name in knob_columns(runs) if name in varied]
    differs = runs.groupby("kernel")["inputs"].transform("nunique") > 1
    labels = []
    for run, has_twin in zip(runs.to_dict("records"), differs, strict=True):
        setting = setting_text(run, names)
        words = [run["kernel"], setting or tensors_text(run["inputs"]) * has_twin]
        labels.append(setting if knobs else " ".join(words).strip())
    # Results carry no knobs, so those of one kernel are told apart by their place in the list.
    counts = Counter(labels)
    return [x if knobs or counts[x] == 1 else f"{x} ({n})" for n, x in enumerate(labels, 1)]


def _levels(marks: pd.DataFrame, *, is_sweep: bool) -> pd.Series:
    """Place each run by the traffic that comes nearer to binding it, so its slope bounds it."""
    shares = percents_of_peaks(marks)
    in_l2 = marks[[roofs.L2.column, roofs.PORT.column]].max(axis=1)
    by_l2 = (in_l2 > marks[roofs.HBM.column]).where(in_l2 > 0, shares["L2"] > shares["HBM"])
    by_l2 = by_l2.astype(bool) & (marks["roof"] != "HBM")
    if is_sweep:  # a line that joined the two levels would mean nothing
        by_l2[:] = by_l2.iloc[marks["gflops"].argmax()]
    return (by_l2 | (marks["hbm_bytes"] == 0)).map({True: "L2", False: "HBM"})


def _in_order(values: pd.Series) -> list[str]:
    ordered = values.sort_values() if values.dtype.kind in "iufb" else values
    return list(dict.fromkeys(ordered.map(knob_text)))


def _by_knob(runs: pd.DataFrame, knobs: Knobs) -> tuple[pd.Series, dict[str, str]]:
    """Return each run's group, and the groups' colours in order."""
    knob = knobs.others[0] if knobs.others else knobs.joined
    groups = [f"{knob}={value}" for value in _in_order(runs[knob])]
    colours = list(_COLOURS)
    if len(groups) > len(_COLOURS) // 2:
        colours = [*map(to_hex, matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(groups))))]
    return f"{knob}=" + runs[knob].map(knob_text), dict(zip(groups, colours, strict=False))


def _name(run: Run) -> str:
    tensors = tensors_text(run["inputs"])
    details = [tensors] if tensors not in run["label"] else []
    details += [duration(run["time_us"]), share_text(run) + run["verdict"]]
    details += [f"{duration(run['total_us'])} in all"] if "total_us" in run else []
    details += [FAULTY] if run["shape"] == FAULTY else []
    return f"{shortened(run['label'], 300)}\n{', '.join(details)}"
