"""A whole sequence on one clock: its launches, and what one core's pipes and HBM did in them."""

from __future__ import annotations

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.trace import require_cores
from ..digits import duration
from ..isa.dtypes import Array
from ..isa.roster import CUBE
from ..launch.sequence import Timetable
from .style import BLUE, GREY, ORANGE, caption, new_figure, pipe_colours, styled

_BINS = 120
_CUBE_LANE = "cube: "
_CHARACTERS_ACROSS = 150


@styled
def sequence_timeline(sequence: Timetable, core: int | None = None) -> Figure:
    """Draw the pipes of `core`, or else of the first core of the trace, of either kind."""
    trace, chip = _by_lane(sequence.trace), sequence.options.chip
    present = sorted(set(trace["core"])) or [0]
    core = present[0] if core is None else core
    require_cores([core], present)
    clock, total_us = chip.core.clock_mhz, sequence.time_us
    figure = new_figure(10, 4.4)
    pipes, hbm = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    launches = (f"{x.simulation.name}({x.simulation.inputs_text})" for x in sequence.results)
    caption(figure, f"{', '.join(dict.fromkeys(launches))} on {chip.name}")
    pipes.set_title(f"Core {core}, over {duration(total_us)}", loc="left")
    colours: dict[str, str] = {}
    for kind in (each for x in sequence.results for each in x.simulation.timeline.kinds):
        prefix = _CUBE_LANE if kind.name == CUBE else ""
        colours = {prefix + name: each for name, each in pipe_colours(kind).items()} | colours
    # The rows of a sampled launch are not where they would be in time, so it is drawn as means.
    sampled = [n for n, x in enumerate(sequence.results) if not x.simulation.timeline.is_whole]
    means = pd.concat([_means(sequence, number) for number in sampled] or [trace.iloc[:0]])
    trace = trace[~trace["launch"].isin(sampled)]
    own = trace[trace["core"] == core]
    lanes = [name for name in colours if name in {*own["pipe"], *means["pipe"]}]
    for lane, name in enumerate(lanes, 1):
        rows = own[own["pipe"] == name]
        spans = np.column_stack([rows["end"] - rows["busy"], rows["busy"]]) / clock
        pipes.broken_barh(spans.tolist(), (lane - 0.35, 0.7), facecolor=colours[name], linewidth=0)
        for row in means[means["pipe"] == name].to_dict("records"):
            length, colour = row["end"] - row["start"], colours[name]
            span, height = (row["start"] / clock, length / clock), 0.7 * row["busy"] / length
            pipes.broken_barh([span], (lane + 0.35 - height, height), facecolor=colour, alpha=0.6)
    pipes.set_yticks(range(len(lanes) + 1), ["launch", *lanes])
    pipes.set(xlim=(0, total_us), ylim=(len(lanes) + 0.5, -0.5))
    _draw_launches(sequence, pipes, hbm)
    edges = np.linspace(0, total_us, _BINS + 1)
    read, written = (
        _gb_s(pd.concat([trace, means]), f"hbm_{way}_bytes", edges * clock, clock)
        for way in ("read", "write")
    )
    hbm.stairs(read, edges, fill=True, color=BLUE, label="read")
    hbm.stairs(read + written, edges, baseline=read, fill=True, color=ORANGE, label="written back")
    hbm.axhline(chip.hbm.peak_gb_s, color=GREY, linestyle="--", linewidth=0.8, label="peak")
    hbm.set(xlabel="time since the first launch (us)", ylabel="HBM, all cores (GB/s)")
    note = "Pale bars and their traffic are means over a sampled launch." if sampled else None
    figure.legend(loc="outside lower center", ncols=3, title=note)
    return figure


def _by_lane(trace: pd.DataFrame) -> pd.DataFrame:
    """Name the cube core's pipes apart from the vector core's."""
    if "kind" not in trace:
        return trace
    return trace.assign(pipe=trace["pipe"].mask(trace["kind"] == CUBE, _CUBE_LANE + trace["pipe"]))


def _means(sequence: Timetable, launch: int) -> pd.DataFrame:
    """Return a row for each pipe, as long as the launch: one core's busy time, and all traffic."""
    result = sequence.results[launch]
    trace, timeline = _by_lane(result.trace), result.simulation.timeline
    columns = trace[["busy", "hbm_read_bytes", "hbm_write_bytes"]]
    totals = columns.mul(trace["weight"], axis=0).groupby(trace["pipe"]).sum().reset_index()
    start, cores = sequence.starts[launch], trace.groupby("pipe")["core"].nunique().to_numpy()
    return totals.assign(start=start, end=start + timeline.cycles, busy=totals["busy"] / cores)


def _draw_launches(sequence: Timetable, pipes: Axes, hbm: Axes) -> None:
    clock, shades = sequence.options.chip.core.clock_mhz, itertools.cycle(("#e4e4e4", "#c8c8c8"))
    for result, start, shade in zip(sequence.results, sequence.starts, shades, strict=False):
        begin, name = start / clock, result.simulation.name
        pipes.broken_barh([(begin, result.time_us)], (-0.35, 0.7), facecolor=shade)
        room = result.time_us / sequence.time_us * _CHARACTERS_ACROSS
        labels = (f"{name}, {duration(result.time_us)}", name)
        label = next((each for each in labels if len(each) < room), "")
        pipes.text(begin + result.time_us / 2, 0, label, ha="center", va="center", size=8)
        for axes in (pipes, hbm):
            axes.axvline(begin, color=GREY, linewidth=0.5)


def _gb_s(trace: pd.DataFrame, column: str, edges: Array, clock_mhz: float) -> Array:
    """Spread each copy's bytes evenly over its time, and return the rate between the edges."""
    rows = trace[trace[column] > 0]
    if rows.empty:
        return np.zeros(len(edges) - 1)
    rates = (rows[column] / (rows["end"] - rows["start"])).to_numpy()
    moments = np.concatenate([rows["start"], rows["end"]])
    order = np.argsort(moments)
    moments, rate = moments[order], np.cumsum(np.concatenate([rates, -rates])[order])
    moved = np.concatenate(([0], np.cumsum(rate[:-1] * np.diff(moments))))
    per_cycle: Array = np.diff(np.interp(edges, moments, moved)) / np.diff(edges)
    return per_cycle * clock_mhz / 1000
