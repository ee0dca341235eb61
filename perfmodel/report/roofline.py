"""The roofline: each run against the HBM, L2 and vector roofs of its chip."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..digits import rounded
from ..errors import Error
from ..explore.results import knob_columns
from .style import BLUE, GREY, ORANGE, RED, new_figure, plain_ticks, shortened, styled

_MOST_LISTED = 72
_ROWS_IN_A_COLUMN = 24
_MOST_PANELS = 6
_LEVELS = (("hbm", "HBM", BLUE, "o"), ("l2", "L2", ORANGE, "s"))


@styled
def draw_roofline(table: pd.DataFrame) -> Figure:
    """Draw a panel for each chip. Runs with no arithmetic get a panel of bandwidths instead."""
    if "flops" not in table or not table["flops"].notna().any():
        raise Error(
            "no run in this table finished, so there is nothing to plot. See its reason column."
        )
    runs = table[table["flops"].notna()].assign(label=_labels(table[table["flops"].notna()]))
    panels = [
        (has_arithmetic, group)
        for _, chip in runs.groupby(["chip", "hbm_peak_gb_s", "l2_peak_gb_s"], sort=False)
        for has_arithmetic in (True, False)
        if len(group := chip[(chip["flops"] > 0) == has_arithmetic])
    ]
    if len(panels) > 2 * _MOST_PANELS:
        raise Error(f"the table has more than {_MOST_PANELS} different chips. Plot a part of it.")
    heights = [
        4.6 if arithmetic else 1.3 + 0.22 * min(len(group), _MOST_LISTED)
        for arithmetic, group in panels
    ]
    listed = [
        len(group) for arithmetic, group in panels if arithmetic and len(group) <= _MOST_LISTED
    ]
    figure = new_figure(8 + 2 * math.ceil(max(listed, default=1) / _ROWS_IN_A_COLUMN), sum(heights))
    parts = figure.subfigures(len(panels), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, (has_arithmetic, group) in zip(parts, panels, strict=True):
        (_roofline_panel if has_arithmetic else _bandwidth_panel)(part, group)
    return figure


def _labels(runs: pd.DataFrame) -> list[str]:
    knobs = [
        name for name in knob_columns(runs) if runs[name].astype(str).nunique() > 1 and name != "hw"
    ]
    is_named = runs["kernel"].nunique() > 1 or not knobs
    return [
        shortened(
            " ".join(
                [row["kernel"]] * is_named + [f"{name}={_plain(row[name])}" for name in knobs]
            ),
            52,
        )
        for row in runs.to_dict("records")
    ]


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _roofline_panel(part: SubFigure, runs: pd.DataFrame) -> None:
    is_listed = len(runs) <= _MOST_LISTED
    columns = math.ceil(len(runs) / _ROWS_IN_A_COLUMN) if is_listed else 0
    axes, *lists = part.subplots(
        1, 1 + columns, squeeze=False, width_ratios=[1.55 + 1.6 * (columns > 1)] + [1] * columns
    )[0]
    rates, first = runs["gflops"].to_numpy(float), runs.iloc[0]
    intensities = {
        key: (runs["flops"] / runs[f"{key}_bytes"].replace(0, np.nan)).to_numpy(float)
        for key, *_ in _LEVELS
    }
    peaks = sorted(set(runs["peak_gflops"]))
    known = np.concatenate([*intensities.values(), [peaks[-1] / first["hbm_peak_gb_s"]]])
    left, right = np.nanmin(known) / 3, np.nanmax(known) * 4
    for key, name, colour, marker in _LEVELS:
        bandwidth = first[f"{key}_peak_gb_s"]
        ends = np.array([left, peaks[-1] / bandwidth])
        axes.plot(
            ends, ends * bandwidth, color=colour, label=f"{name} roof, {rounded(bandwidth)} GB/s"
        )
        face = colour if key == "hbm" else "none"
        axes.scatter(
            intensities[key],
            rates,
            24,
            marker=marker,
            facecolors=face,
            edgecolors=colour,
            zorder=3,
            label=f"run, by {name} traffic",
        )
    for peak, dashes in zip(peaks[::-1], itertools.cycle(("-", "--", ":")), strict=False):
        ends = np.array([peak / first["l2_peak_gb_s"], right])
        axes.plot(
            ends,
            [peak, peak],
            dashes,
            color=RED,
            label=f"vector roof, {rounded(peak / 1000)} TFLOP/s",
        )
    lowest = min(rates.min(), left * first["hbm_peak_gb_s"])
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(lowest / 1.5, peaks[-1] * 2))
    axes.set(xlabel="operations per byte of simulated traffic", ylabel="GFLOP/s")
    axes.set_title(f"Roofline of {first['chip']}", loc="left")
    plain_ticks(axes.xaxis, axes.yaxis)
    axes.legend(loc="lower right", fontsize=7.5)
    if not is_listed:
        shares = runs["percent_of_roof"].to_numpy(float)
        dots = axes.scatter(
            intensities["hbm"], rates, 24, shares, cmap="cividis", vmin=0, vmax=100, zorder=4
        )
        part.colorbar(dots, ax=axes, label="percent of its roof")
        return
    anchors = np.where(np.isnan(intensities["hbm"]), intensities["l2"], intensities["hbm"])
    _number_points(axes, anchors, rates)
    for number, row in enumerate(runs.to_dict("records")):
        column, line = divmod(number, _ROWS_IN_A_COLUMN)
        lists[column].set_axis_off()
        text = (
            f"{number + 1:>2} {row['percent_of_roof']:>3.0f} % of {row['roof']:<6} {row['label']}"
        )
        height = 1 - line / _ROWS_IN_A_COLUMN
        lists[column].text(
            0, height, text, va="top", size=7, family="monospace", transform=lists[column].transAxes
        )


def _number_points(axes: Axes, xs: Any, ys: Any) -> None:
    """Number each point, at the nearest spot that neither a point nor a number has taken."""
    (left, right), (bottom, top) = np.log(axes.get_xlim()), np.log(axes.get_ylim())
    spots = np.column_stack(
        [(np.log(xs) - left) / (right - left), (np.log(ys) - bottom) / (top - bottom)]
    )
    taken = [spot for spot in spots if np.isfinite(spot).all()]
    for number, spot in enumerate(spots):
        if not np.isfinite(spot).all():
            continue
        turns = np.radians([-20, -55, -90, 15, -125, 200, 160, 125, 90, 50])
        tries = (
            spot + radius * np.array([np.cos(turn), np.sin(turn)])
            for radius in np.arange(0.045, 0.6, 0.02)
            for turn in turns
        )
        free = (
            each
            for each in tries
            if (np.abs(np.array(taken) - each) > (0.04, 0.035)).any(axis=1).all()
            and (np.abs(each - 0.5) < 0.48).all()
        )
        place = next(free, spot)
        taken.append(place)
        leader = {
            "arrowstyle": "-",
            "color": "#aaaaaa",
            "linewidth": 0.5,
            "shrinkA": 0,
            "shrinkB": 2,
        }
        axes.annotate(
            str(number + 1),
            (xs[number], ys[number]),
            tuple(place),
            textcoords="axes fraction",
            size=7,
            ha="center",
            va="center",
            arrowprops=leader,
            bbox={"pad": 0.3, "facecolor": "white", "edgecolor": "none"},
        )


def _bandwidth_panel(part: SubFigure, runs: pd.DataFrame) -> None:
    axes, first, total = part.subplots(), runs.iloc[0], len(runs)
    runs = runs.nlargest(_MOST_LISTED, "percent_of_roof") if total > _MOST_LISTED else runs
    places = np.arange(len(runs))
    for offset, (key, name, colour, _) in zip((-0.2, 0.2), _LEVELS, strict=True):
        peak = first[f"{key}_peak_gb_s"]
        axes.barh(
            places + offset,
            runs[f"{key}_gb_s"],
            0.4,
            color=colour,
            label=f"{name}, peak {rounded(peak)} GB/s",
        )
        axes.axvline(peak, color=colour, linestyle="--")
    names = [
        f"{row['label']} ({row['percent_of_roof']:.0f} % of {row['roof']})"
        for row in runs.to_dict("records")
    ]
    axes.set_yticks(places, names, size=7.5, color=GREY)
    axes.set(xlabel="GB/s achieved", ylim=(len(runs) - 0.4, -0.6))
    some = f": the best {len(runs)} of {total}" if total > len(runs) else ""
    axes.set_title(f"Runs with no arithmetic on {first['chip']}{some}", loc="left")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7.5)
