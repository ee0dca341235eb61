"""The roofline of a run, of a sweep, or of many kernels: a part of the figure for each chip."""

from __future__ import annotations

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..digits import counted, duration
from ..errors import Error
from . import roofline_panels as panels
from .roofline_plot import draw_plot
from .roofline_runs import (
    CHIP_COLUMNS,
    FAULTY,
    MARKERS,
    finished_runs,
    knobs_of,
    marks_of,
    roles_in_sweep,
    share_text,
    worth_plotting,
)
from .style import GREY, new_figure, shortened, styled
from .subject import subject_of

_MOST_CHIPS = 12

# The layout is fixed, in inches, because labels are placed by where things lie on the page.
_WIDTH, _LEFT, _RIGHT = 11.0, 0.8, 0.15
_PLOT_WIDTH, _PLOT_HEIGHT = 5.5, 3.9
_ABOVE, _BELOW, _LINE = 0.8, 0.6, 0.17
_LINES_BESIDE, _MOST_LISTED, _MOST_TASKS_LISTED = 23, 160, 30
_KEYS_ACROSS, _MOST_COLOUR_KEYS = 6, 12
_MOST_LABELS = 12
_SHORT_NAME = 16


@styled
def draw_roofline(table: pd.DataFrame, title: str | None = None) -> Figure:
    """Draw a table with a row a run.

    One that is not a sweep's may add these columns: `label` and `family` name and colour a mark,
    `calls` sizes it by its total time, and `measured_us` draws it at that time.
    """
    chips = [runs for _, runs in finished_runs(table).groupby(CHIP_COLUMNS, sort=False)]
    if len(chips) > _MOST_CHIPS:
        raise Error(f"the table has more than {_MOST_CHIPS} different chips. Plot a part of it.")
    parts = [_Part(runs, title) for runs in chips]
    figure = new_figure(_WIDTH, sum(part.height for part in parts))
    figure.set_layout_engine("none")
    top = figure.get_figheight()
    for part in parts:
        part.draw(figure, top)
        top -= part.height
    return figure


class _Part:
    """One chip's runs: a title, the plot, a panel of percentages and a legend."""

    def __init__(self, runs: pd.DataFrame, title: str | None) -> None:
        self._runs, self._knobs = runs, knobs_of(runs)
        self._title = title or f"Roofline of {subject_of(runs)}"
        self._marks = marks = marks_of(runs, self._knobs)
        self._plotted = worth_plotting(marks)
        self._roles = roles_in_sweep(marks, runs) if self._knobs else {}
        self._keys = self._legend_keys() if len(marks) > 1 else []
        self._lines = []
        if len(marks) > 1 and not self._knobs:
            self._lines = panels.listed(
                marks, _MOST_TASKS_LISTED if "total_us" in marks else _MOST_LISTED
            )
        is_long = len(self._lines) > _LINES_BESIDE
        self._columns = 2 if marks["label"].str.len().median() > _SHORT_NAME else 4
        self._rows_below = math.ceil(len(self._lines) / self._columns) if is_long else 0
        self._legend_height = 0.2 * math.ceil(len(self._keys) / _KEYS_ACROSS) + 0.1 * bool(
            self._keys
        )
        self.height = _ABOVE + _PLOT_HEIGHT + _BELOW + self._legend_height
        self.height += _LINE * self._rows_below + 0.15 * is_long

    def draw(self, figure: Figure, top: float) -> None:
        def axes_at(left: float, down: float, width: float, height: float) -> Axes:
            corner = left / _WIDTH, (top - down - height) / figure.get_figheight()
            return figure.add_axes((*corner, width / _WIDTH, height / figure.get_figheight()))

        inches, marks = figure.dpi_scale_trans, self._marks
        figure.text(0.1, top - 0.25, shortened(self._title, 120), size=11, transform=inches)
        summary = shortened(self._summary(), 155)
        figure.text(0.1, top - 0.47, summary, size=8.5, color=GREY, transform=inches)
        width = _WIDTH - _LEFT - _RIGHT if self._rows_below else _PLOT_WIDTH
        self._draw_plot(axes_at(_LEFT, _ABOVE, width, _PLOT_HEIGHT))
        down = _ABOVE + _PLOT_HEIGHT + _BELOW
        if self._keys:
            place: dict[str, Any] = {
                "bbox_to_anchor": (0.4, top - down + 0.08),
                "loc": "upper left",
            }
            figure.legend(
                handles=self._keys, ncols=_KEYS_ACROSS, fontsize=8, bbox_transform=inches, **place
            )
        if rows := self._rows_below:
            axes = axes_at(0.1, down + self._legend_height, _WIDTH - 0.2, _LINE * rows)
            panels.draw_list(axes, self._lines, self._columns, rows)
            return
        left = _LEFT + _PLOT_WIDTH + (0.2 if self._lines else 0.95)
        beside = axes_at(left, _ABOVE, _WIDTH - _RIGHT - left, _PLOT_HEIGHT)
        if self._lines:
            panels.draw_list(beside, self._lines, 1, _LINES_BESIDE)
        elif self._knobs:
            labels = {row: self._label(row) for row in self._roles}
            panels.draw_sweep(beside, self._runs, self._knobs, marks, labels)
        else:
            panels.draw_roofs_of(beside, marks.to_dict("records")[0])

    def _summary(self) -> str:
        marks, first = self._marks, self._marks.to_dict("records")[0]
        if len(marks) == 1:
            fault = f" It is {FAULTY}." if first["shape"] == FAULTY else ""
            return f"{duration(first['time_us'])}, {share_text(first)}{first['verdict']}.{fault}"
        if self._knobs:
            return (
                f"{counted(len(marks), 'run')}, joined along {self._knobs.joined}. A run's roof "
                "(dashed) is what its own instructions, copies and cores allow."
            )
        text = (
            "Dash: a run's own binding roof. Bar: percent of that and, darker, of the nearest peak."
        )
        text += " Area: total time." if "total_us" in marks else ""
        if 0 < (left_out := len(marks) - len(self._plotted)) < len(marks):
            why = "brief or with no arithmetic" if "total_us" in marks else "with no arithmetic"
            text += f" Not in the plot: {left_out} {why}."
        return text

    def _label(self, row: Any) -> str:
        run = self._marks.loc[row].to_dict()
        setting = textwrap.fill(shortened(run["label"], 100), 36)
        return f"{self._roles[row]}: {duration(run['time_us'])}\n{setting}\n{share_text(run)}"

    def _draw_plot(self, axes: Axes) -> None:
        marks = self._plotted
        if marks.empty:
            panels.draw_bandwidths(axes, self._marks)
            return
        best = [row for row, role in self._roles.items() if "best" in role and row in marks.index]
        chosen = marks.loc[best] if self._knobs else marks.head(int(len(self._marks) == 1))
        run = next(iter(chosen.to_dict("records")), None)
        labeller = draw_plot(axes, marks, run)
        marks = marks.assign(x=marks["intensity"], y=marks["gflops"]).dropna(subset="x")
        if self._knobs:
            panels.join_by_knobs(labeller, self._runs, self._knobs, marks)
            names = {row: role for row, role in self._roles.items() if row in marks.index}
        else:
            names = {row: shortened(x, 30) for row, x in _standing_out(axes, marks).items()}
        for row, name in names.items():
            labeller.name_mark((marks["x"][row], marks["y"][row]), name)

    def _legend_keys(self) -> list[Any]:
        groups = self._marks.groupby("group", observed=True)["colour"].first()
        step = math.ceil(len(groups) / _MOST_COLOUR_KEYS)
        keys: list[Any] = [
            Patch(color=colour, label=shortened(str(name), 20))
            for name, colour in groups.iloc[::step].items()
        ]
        for shape in (each for each in MARKERS if each in set(self._marks["shape"])):
            label = shape if shape == FAULTY else f"{shape} roof binds"
            keys.append(Line2D([], [], ls="", marker=MARKERS[shape], color=GREY, label=label))
        return keys


def _standing_out(axes: Axes, marks: pd.DataFrame) -> pd.Series:
    """Return the labels to write: of those runs that lie farthest from the others."""
    if len(marks) <= _MOST_LABELS:
        return marks["label"]
    if "total_us" in marks:  # of the costliest task of each operator; the list has the shapes
        labels = marks.sort_values("total_us", ascending=False)["label"]
        return labels.str.replace(r" \S*\d.*", "", regex=True).drop_duplicates()[:_MOST_LABELS]
    from scipy.spatial import KDTree  # slow to import, and rarely needed

    pixels = axes.transData.transform(marks[["x", "y"]].to_numpy(float))
    third_nearest = np.ravel(KDTree(pixels).query(pixels, k=[4])[0])
    return marks["label"].iloc[np.argsort(-third_nearest, kind="stable")[:_MOST_LABELS]]
