"""The panels of percentages beside a roofline, which tell apart the runs that crowd in it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..analysis.roofs import ROOFS
from ..digits import percent, rounded
from .labels import Labeller
from .roofline_plot import INK, draw_dashes, draw_marks
from .roofline_runs import Knobs, Run, common_peak, percents_of_peaks
from .style import GREY, RED, Mark, Picture, shortened
from .sweep_figures import name_ticks

_TRACK = "#eeeeee"
_MOST_DASHES = 60
# The list's widths are counted in letters.
_LETTERS_AN_INCH, _LETTERS_OF_A_BAR, _LETTERS_AFTER_A_BAR = 15, 10, 13


def draw_roofs_of(axes: Axes, run: Run) -> None:
    """Show how near one run comes to each of its roofs."""
    times = {roof.name: run[roof.column] for roof in ROOFS if run[roof.column] > 0}
    binding = times.setdefault(run["roof"], 1.0)  # all that the file of an earlier release has
    names = sorted(times, key=lambda name: (name != run["roof"], -times[name]))
    shares = [run["percent_of_roof"] * times[name] / binding for name in names]
    axes.barh(names, 100, 0.6, color=_TRACK)
    axes.barh(names, shares, 0.6, color=[RED if x == run["roof"] else "#999999" for x in names])
    for place, share in enumerate(shares):
        axes.text(max(share, 100) + 2, place, percent(share / 100), va="center", size=8)
    axes.set(xlim=(0, max([*shares, 100]) * 1.16), ylim=(max(len(names), 4) - 0.4, -0.6))
    axes.set_xticks([0, 50, 100])
    axes.set_xlabel("percent of each of its roofs")


def join_by_knobs(
    labeller: Labeller, runs: pd.DataFrame, knobs: Knobs, marks: pd.DataFrame
) -> None:
    """Join the marks, which have columns `x` and `y`, along the sweep's first knob."""
    lines = [marks.loc[line.index] for line in knobs.lines(runs.loc[marks.index])]
    colours = [line["colour"].iloc[0] if knobs.others else GREY for line in lines]
    paths = [line[["x", "y"]].to_numpy(float) for line in lines]
    joins = LineCollection(paths, colors=colours, linewidths=1, alpha=0.7, zorder=1.8)
    labeller.axes.add_collection(joins, autolim=False)
    for path in paths if len(marks) <= _MOST_DASHES else ():
        labeller.avoid_line(path)


def draw_sweep(
    axes: Axes, runs: pd.DataFrame, knobs: Knobs, marks: pd.DataFrame, labels: dict[Any, str]
) -> None:
    """Show every run against one peak, since a bad tiling can be very near its own low roof."""
    peak = common_peak(marks)
    places, values = knobs.places(runs)
    marks = marks.assign(x=places, y=percents_of_peaks(marks)[peak])
    top = max(100, marks["y"].max())
    axes.set(xlim=(-0.4, len(values) - 0.6), ylim=(0, 1.06 * top))
    axes.set(xlabel=shortened(knobs.joined, 50), ylabel=f"percent of the chip's {peak} peak")
    name_ticks(axes.xaxis, values, most=8, letters=12)
    axes.grid(axis="y", color=_TRACK)
    axes.set_axisbelow(True)
    axes.axhline(100, color=INK, linewidth=1.1)
    labeller = Labeller(axes)
    join_by_knobs(labeller, runs, knobs, marks)
    if len(marks) <= _MOST_DASHES:
        draw_dashes(axes, marks, marks["x"], marks["y"])
    draw_marks(axes, marks, marks["x"], marks["y"])
    labeller.avoid_marks(marks[["x", "y"]].to_numpy(float))
    labeller.avoid_line(np.array([(x, 100) for x in axes.get_xlim()]))
    for row, label in labels.items():
        labeller.name_mark((marks["x"][row], marks["y"][row]), label)


def draw_bandwidths(axes: Axes, marks: pd.DataFrame) -> None:
    """Show runs that have no arithmetic, and so no place in a roofline, against the peaks."""
    first, levels = marks.iloc[0], ("HBM", "L2")
    peaks = [first[f"{level.lower()}_peak_gb_s"] for level in levels]
    axes.barh(levels, peaks, 0.3, color=_TRACK)
    axes.set(xlim=(0, 1.05 * max(peaks)), ylim=(1.7, -0.7), xlabel="GB/s achieved")
    labeller = Labeller(axes)
    for place, (level, peak) in enumerate(zip(levels, peaks, strict=True)):
        rates, places = marks[f"{level.lower()}_gb_s"], np.full(len(marks), place)
        draw_marks(axes, marks, rates, places)
        axes.vlines(peak, place - 0.2, place + 0.2, INK)
        labeller.avoid_marks(np.column_stack([rates, places]))
        labeller.name_mark((peak, place - 0.2), f"{level} peak: {rounded(peak)} GB/s")


def listed(marks: pd.DataFrame, most: int) -> list[str | Run]:
    """Return the lines of the list: headings and runs. If they are too many, the longest runs."""
    if "total_us" in marks:
        costliest = marks.nlargest(most - 1, "total_us")
        share = percent(costliest["total_us"].sum() / marks["total_us"].sum())
        heading = f"The {len(costliest)} costliest, with {share} of the time drawn"
        return [heading, *costliest.to_dict("records")]
    kept = marks.nlargest(most, "time_us").sort_values("percent_of_roof", ascending=False)
    lines: list[str | Run] = []
    for family, own in kept.groupby("group", observed=True):
        total = (marks["group"] == family).sum()
        lines.append(
            f"{family}: the longest {len(own)} of {total}" if total > len(own) else str(family)
        )
        lines += own.to_dict("records")
    return lines


def draw_list(axes: Axes, lines: list[str | Run], columns: int, rows: int) -> None:
    """Give each run a bar: its percent of the binding roof and, darker, of the nearest peak."""
    axes.set(xlim=(0, columns), ylim=(rows - 0.5, -0.5))
    axes.set_axis_off()
    assert isinstance(axes.figure, Picture)
    letters = int(axes.bbox.width / axes.figure.dpi / columns * _LETTERS_AN_INCH)
    longest = max(len(line["label"]) for line in lines if not isinstance(line, str))
    bars_end = 1 - _LETTERS_AFTER_A_BAR / letters
    names_end = min(max(longest + 1, _LETTERS_OF_A_BAR), letters * bars_end - _LETTERS_OF_A_BAR)
    names_end /= letters
    bars = []
    for number, line in enumerate(lines):
        column, row = divmod(number, rows)
        if isinstance(line, str):
            axes.text(column, row, shortened(line, letters - 6), va="center", size=8, weight="bold")
            continue
        share, start = line["percent_of_roof"] / 100, column + names_end
        name = shortened(line["label"], round(letters * names_end))
        axes.text(start - 0.015, row, name, ha="right", va="center", size=7.5)
        words = f"{percent(share)} {line['roof']}"
        axes.text(column + bars_end + 0.015, row, words, va="center", size=7, color=GREY)
        length, of_peak = (
            min(line[each] / 100, 1) * (bars_end - names_end)
            for each in ("percent_of_roof", "percent_of_peak")
        )
        bars.append((row, start, length, of_peak, line["colour"]))
        axes.figure.marks.append(Mark(axes, start + length, row, line["name"]))
    places, starts, lengths, of_peaks, colours = zip(*bars, strict=True)
    axes.hlines(places, starts, np.add(starts, bars_end - names_end), _TRACK, linewidth=7)
    axes.hlines(places, starts, np.add(starts, lengths), colours, linewidth=7, alpha=0.45)
    axes.hlines(places, starts, np.add(starts, of_peaks), colours, linewidth=7)
