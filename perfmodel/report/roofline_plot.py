"""The roofline proper: rate against intensity, under the chip's peaks and the runs' own roofs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from ..analysis import roofs
from ..digits import counted, rounded
from ..isa.dtypes import Array
from .labels import Labeller
from .roofline_runs import MARKERS, Run
from .style import GREY, RED, Mark, Picture, enough_ticks, plain_ticks, shortened

INK = "#222222"
_TRAFFIC = {roofs.HBM: "hbm_bytes", roofs.L2: "l2_bytes", roofs.PORT: "l2_bytes"}
"""The roofs that slope, and the bytes that they carry."""
_MOST_FLAT_PEAKS = 6
_WITHIN_SIGHT = 4
"""The view grows by up to this factor to take in one more peak."""
_LEAST_SPAN = 8
_LONGEST_NOTE = 105


class Line(NamedTuple):
    """A peak or a roof: flat at so many GFLOP/s, or sloping at so many GB/s."""

    name: str
    rate: float
    slopes: bool
    is_peak: bool = True
    binds: bool = False

    @property
    def label(self) -> str:
        if self.slopes:
            return f"{self.name}: {rounded(self.rate)} GB/s"
        unit = "OP/s" if ", int" in self.name or ", uint" in self.name else "FLOP/s"
        amount = (
            f"{rounded(self.rate / 1000)} T" if self.rate >= 1000 else f"{rounded(self.rate)} G"
        )
        return f"{self.name}: {amount}{unit}"


def draw_plot(axes: Axes, marks: pd.DataFrame, chosen: Run | None) -> Labeller:
    """Draw runs that have arithmetic.

    The roofs of the `chosen` run are lines. Without one, each run has a dash at its binding roof.
    """
    is_alone = chosen is not None and len(marks) == 1
    level = marks["level"].value_counts().index[0]
    peaks = _peaks(marks)
    own = _own_roofs(chosen, "its" if is_alone else "best run's") if chosen else []
    twin = _at_the_other_level(marks) if is_alone else marks[:0]
    both = pd.concat([marks, twin])
    _set_view(axes, both, peaks, shows_all=is_alone)
    # A run without any traffic has no intensity, and is drawn at the right edge.
    marks = marks.fillna({"intensity": axes.get_xlim()[1] / 1.1})
    both = pd.concat([marks, twin])
    labeller = Labeller(axes)
    draw_marks(axes, both, both["intensity"], both["gflops"], hollow=both["level"] != level)
    labeller.avoid_marks(both[["intensity", "gflops"]].to_numpy(float))
    if len(twin):
        axes.plot(both["intensity"], both["gflops"], ":", color=GREY, linewidth=0.8)
    if not chosen:
        draw_dashes(axes, marks, marks["intensity"], marks["gflops"])
    # HBM's slope says nothing of marks that are all placed by their traffic in L2.
    levels = set(both["level"])
    shown = [x for x in peaks if "HBM" in levels or not x.name.startswith("HBM")]
    named = _draw_lines(axes, [*shown, *own], labeller)
    if unseen := [x.label for x in [*peaks, *own] if x not in named and (x.is_peak or x.binds)]:
        note = shortened(f"Also {'; '.join(unseen)}", _LONGEST_NOTE)
        axes.annotate(note, (0, 1), (0, 4), "axes fraction", "offset points", size=7, color=GREY)
    hollow = "".join(f" (hollow marks: of {each})" for each in levels - {level})
    axes.set_xlabel(f"operations per byte of {level} traffic{hollow}")
    return labeller


def draw_marks(axes: Axes, marks: pd.DataFrame, x: Any, y: Any, hollow: Any = False) -> None:
    """Draw each run in its colour and shape. The area follows its total time, if it has one."""
    areas: Any = 70 if len(marks) <= 2 else 42 if len(marks) <= 200 else 16
    if "total_us" in marks:
        areas = 18 + 260 * marks["total_us"].to_numpy() / marks["total_us"].max()
    placed = marks.assign(x=np.asarray(x), y=np.asarray(y), area=areas, hollow=np.asarray(hollow))
    for (shape, is_hollow), own in placed.groupby(["shape", "hollow"], sort=False):
        colours = own["colour"].tolist()
        axes.scatter(
            own["x"],
            own["y"],
            own["area"],
            marker=MARKERS.get(str(shape), "o"),
            facecolors="none" if is_hollow else colours,
            edgecolors=colours if is_hollow else "white",
            linewidths=1.1 if is_hollow else 0.4,
            zorder=3,
            clip_on=False,
        )
    assert isinstance(axes.figure, Picture)
    axes.figure.marks += [Mark(axes, *each) for each in placed[["x", "y", "name"]].to_numpy()]


def draw_dashes(axes: Axes, marks: pd.DataFrame, x: Any, y: Any) -> None:
    """Draw each run's binding roof as a dash above its mark, on a stem."""
    tops, colours = y * 100 / marks["percent_of_roof"], marks["colour"].tolist()
    axes.vlines(x, y, tops, colours, linewidth=0.6, alpha=0.45, zorder=1.5)
    axes.scatter(x, tops, 90, colours, marker="_", linewidths=1, alpha=0.8, zorder=1.5)


def _peaks(marks: pd.DataFrame) -> list[Line]:
    first = marks.iloc[0]
    lines = [Line(f"{x} peak", first[f"{x.lower()}_peak_gb_s"], slopes=True) for x in ("HBM", "L2")]
    units = (marks["cube_flops"] > 0).map({True: "cube", False: "vector"})
    flat = []  # lowest first
    for (_, unit), own in marks.groupby([marks["peak_gflops"].round(3), units]):
        types = " and ".join(sorted(set(own["peak_dtype"]) - {""}))
        name = f"{unit} peak, {types}" if types else f"{unit} peak"
        flat.append(Line(name, own["peak_gflops"].iloc[0], slopes=False))
    return lines + (flat if len(flat) <= _MOST_FLAT_PEAKS else [flat[0], flat[-1]])


def _own_roofs(run: Run, whose: str) -> list[Line]:
    """Return the roof that binds a run, and the nearest on the other side of its ridge."""
    used = [roof for roof in roofs.ROOFS if run[roof.column] > 0]
    used.sort(key=lambda roof: (roof.name != run["roof"], -run[roof.column]))
    lines: dict[bool, Line] = {}
    for roof in used:
        name, slopes = f"{whose} {roof.name} roof", roof in _TRAFFIC
        is_of_other_cores = roof is roofs.VECTOR and run["cube_flops"]
        if roof not in (roofs.HBM, roofs.L2) and not is_of_other_cores:
            name += f", {counted(int(run['cores_in_use']), 'core')}"
        rate = run[_TRAFFIC.get(roof, "flops")] / run[roof.column] / 1000
        lines.setdefault(slopes, Line(name, rate, slopes, False, roof.name == run["roof"]))
    return list(lines.values())


def _at_the_other_level(marks: pd.DataFrame) -> pd.DataFrame:
    other = "L2" if marks["level"].iloc[0] == "HBM" else "HBM"
    nbytes = marks[f"{other.lower()}_bytes"]
    return marks.assign(level=other, intensity=marks["flops"] / nbytes)[nbytes > 0]


def _set_view(axes: Axes, marks: pd.DataFrame, peaks: list[Line], *, shows_all: bool) -> None:
    """Take in every run, its roof and its nearest peak; and other peaks, if they are near."""
    hbm, l2, *flat = (line.rate for line in peaks)
    across = marks["intensity"].dropna().tolist()
    slopes = marks["intensity"] * marks["level"].map({"HBM": hbm, "L2": l2})
    own = (marks["gflops"] * 100 / marks["percent_of_roof"]).replace(np.inf, np.nan)
    top = max(own.max(), np.fmin(slopes, marks["peak_gflops"]).max())
    top = max([top, *(x for x in flat if shows_all or x < _WITHIN_SIGHT * top)])
    if shows_all or not across:
        across += [flat[-1] / l2, flat[-1] / hbm]
    left, right = _widened(min(across) / 1.8, max(across) * 1.8)
    bottom = min(marks["gflops"].min() / (3 if shows_all else 1.5), top / 4)
    headroom = (top / bottom) ** 0.13
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(bottom, top * headroom))
    for axis in (axes.xaxis, axes.yaxis):
        enough_ticks(axis)
        plain_ticks(axis)
    scale, unit = (1000, "TFLOP/s") if top >= 5000 else (1, "GFLOP/s")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: rounded(rate / scale)))
    axes.set_ylabel(unit)


def _widened(low: float, high: float) -> tuple[float, float]:
    factor = max(_LEAST_SPAN * low / high, 1) ** 0.5
    return low / factor, high * factor


def _draw_lines(axes: Axes, lines: list[Line], labeller: Labeller) -> list[Line]:
    """Draw and name the lines that are in view, and return those that could be named."""
    in_view = {x: ends for x in lines if (ends := _ends(axes, x, lines)) is not None}
    for line, ends in in_view.items():
        dashes, width = "-" if line.is_peak else "--", 1.5 if line.binds else 1.1
        axes.plot(*ends.T, dashes, color=_colour(line), linewidth=width, label=line.label, zorder=2)
        labeller.avoid_line(ends)
    return [
        line
        for line, ends in in_view.items()
        if labeller.name_line(ends, line.label, above=line.is_peak, color=_colour(line))
    ]


def _colour(line: Line) -> str:
    return INK if line.is_peak else RED if line.binds else GREY


def _ends(axes: Axes, line: Line, lines: list[Line]) -> Array | None:
    """Return the part of a line that is in view and below the ridge, starting at the ridge."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    if line.slopes:
        if line.is_peak:  # a run's own roof goes on, so that it passes over the run's mark
            top = min(top, max(x.rate for x in lines if x.is_peak and not x.slopes))
        across = np.array([min(right, top / line.rate), max(left, bottom / line.rate)])
        return np.column_stack([across, across * line.rate]) if across[0] > across[1] else None
    left = max(left, line.rate / max(x.rate for x in lines if x.slopes))
    is_in_view = left < right and bottom < line.rate < top
    return np.array([(left, line.rate), (right, line.rate)]) if is_in_view else None
