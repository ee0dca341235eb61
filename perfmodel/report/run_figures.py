"""Pictures of one run: its buffers, its traffic, and the balance of its cores."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.summary import column_of
from ..analysis.trace import rows_of_kind, transfers_in
from ..digits import counted, percent, size
from ..hardware.kinds import CoreKind, Space
from ..isa.regions import Buffer
from ..launch.result import Result
from .style import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    ORANGE,
    RED,
    caption,
    new_figure,
    pipe_colours,
    shortened,
    styled,
)

_KIB = 1024
_MOST_BUFFER_ROWS = 24
_MOST_CORE_TICKS = 16
_LEAST_CORE_SLOTS = 8
"""So that the bars of a few cores do not fill the page."""


def _figure_of(result: Result, height: float) -> Figure:
    figure = new_figure(10, height + 0.25)
    caption(figure, result.simulation.title)
    return figure


@styled
def ub_map(result: Result) -> Figure:
    """Draw each kind of core's local spaces, as the block with most buffers has them."""
    run = result.simulation.timeline
    spaces: dict[Space, list[Buffer]] = {}
    for kind in run.kinds:
        buffers = max((x.buffers for x in run.program.blocks if x.kind == kind.name), key=len)
        for space in kind.spaces:
            spaces[space] = [each for each in buffers if each.memory.space == space.name]
    spaces = {space: buffers for space, buffers in spaces.items() if buffers} or spaces
    heights = [1.1 + 0.25 * max(len(_by_name(buffers)), 1) for buffers in spaces.values()]
    figure = _figure_of(result, sum(heights) or 0.6)
    if not spaces:
        figure.text(0.5, 0.3, f"The {run.kinds[0].title} has no local memory", ha="center")
        return figure
    panels = figure.subplots(len(spaces), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (space, buffers) in zip(panels, spaces.items(), strict=True):
        _draw_space(axes, space, buffers)
    return figure


def _by_name(buffers: list[Buffer]) -> list[tuple[str, list[Buffer]]]:
    by_name = defaultdict(list)
    for buffer in buffers:
        by_name[buffer.name.partition("[")[0]].append(buffer)
    return list(by_name.items())[:_MOST_BUFFER_ROWS]


def _draw_space(axes: Axes, space: Space, buffers: list[Buffer]) -> None:
    rows, limit = _by_name(buffers), space.size
    height = max(len(rows), 1)
    for row, ((_, own), colour) in enumerate(zip(rows, itertools.cycle(COLOURS), strict=False)):
        spans = [(buffer.start / _KIB, (buffer.end - buffer.start) / _KIB) for buffer in own]
        axes.broken_barh(
            spans, (row - 0.35, 0.7), facecolor=colour, edgecolor="#333333", linewidth=0.5
        )
    axes.axvline(limit / _KIB, color=RED, linestyle="--")
    labels = [f"{shortened(name, 30)} ({_sizes(own)})" for name, own in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(0, 1.02 * limit / _KIB), ylim=(height - 0.5, -0.5), xlabel="address (KiB)")
    used = reached = 0
    for start, end in sorted((buffer.start, buffer.end) for buffer in buffers):  # they may overlap
        used, reached = used + max(end - max(start, reached), 0), max(reached, end)
    axes.set_title(
        f"{space.name}: {size(used)} of {size(limit)} in use ({percent(used / limit)})", loc="left"
    )


def _sizes(buffers: list[Buffer]) -> str:
    sizes = [buffer.end - buffer.start for buffer in buffers]
    if len(set(sizes)) > 1:
        return f"{len(sizes)}, of {size(min(sizes))} to {size(max(sizes))}"
    return f"{len(sizes)} x {size(sizes[0])}"


@styled
def traffic(result: Result) -> Figure:
    """Draw the bytes that flow each way between HBM, L2 and the cores."""
    summary, transfers = result.summary, transfers_in(result.trace)
    kinds = result.simulation.timeline.kinds
    store_pipes = {name for kind in kinds for name in kind.store_pipes}
    load_pipes = {name for kind in kinds for name in kind.load_pipes}
    stores = transfers[transfers["pipe"].isin(store_pipes)]
    stored = float(stores["bytes"] @ stores["weight"])
    figure = _figure_of(result, 1.6)
    axes = figure.subplots()
    axes.set(xlim=(0, 10), ylim=(0.2, 1.8))
    axes.set_axis_off()
    user = ", ".join(space.name for space in kinds[0].spaces) or kinds[0].title
    if result.simulation.has_cube:
        user = " and\n".join(f"{kind.title}s" for kind in kinds)
    boxes = {
        "HBM": f"{percent(summary['hbm_gb_s'] / summary['hbm_peak_gb_s'])} of its peak",
        "L2": f"{percent(summary['l2_gb_s'] / summary['l2_peak_gb_s'])} of its peak",
        user: counted(summary["blocks"], "block"),
    }
    frame = {"boxstyle": "round,pad=1.1", "facecolor": "#f2f2f2", "edgecolor": GREY}
    for centre, (name, detail) in zip((1, 5, 9), boxes.items(), strict=True):
        axes.text(centre, 1, f"{name}\n{detail}", ha="center", va="center", bbox=frame)
    # The trace does not tell the reads of the other pipes from their writes.
    are_copies = set(transfers["pipe"]) <= load_pipes | store_pipes
    inward = "requested" if are_copies else "read and written"
    flows = [
        (3, 1, f"{size(summary['hbm_read_bytes'])} read"),
        (3, -1, f"{size(summary['hbm_write_bytes'])} written back"),
        (7, 1, f"{size(summary['requested_bytes'] - stored)} {inward}"),
        (7, -1, f"{size(stored)} stored by copies"),
    ]
    for centre, direction, text in flows:
        height = 1 + 0.25 * direction
        arrow = {"arrowstyle": "-|>", "color": BLUE if direction > 0 else ORANGE, "linewidth": 2}
        axes.annotate(
            "", (centre + direction, height), (centre - direction, height), arrowprops=arrow
        )
        axes.text(centre, height + 0.22 * direction, text, ha="center", va="center")
    return figure


@styled
def balance(result: Result) -> Figure:
    """Draw each core's time, and how long each of its pipes was busy."""
    kinds = result.simulation.timeline.kinds
    figure = _figure_of(result, 2.6 * len(kinds))
    panels = figure.subplots(len(kinds), squeeze=False, sharey=True)[:, 0]
    for axes, kind in zip(panels, kinds, strict=True):
        _draw_cores(axes, kind, rows_of_kind(result.cores, kind.name))
        axes.set_xlabel(kind.title if result.simulation.has_cube else "core")
    panels[0].set_title(
        f"Core balance: the mean is {percent(result.summary['balance'])} of the slowest core",
        loc="left",
    )
    return figure


def _draw_cores(axes: Axes, kind: CoreKind, cores: pd.DataFrame) -> None:
    places = np.arange(len(cores))
    axes.bar(places, cores["time_us"], 0.8, color="#dddddd", label="whole core")
    for pipe, marker in zip(kind.pipes[1:], itertools.cycle(MARKERS), strict=False):
        if column_of(pipe) in cores and cores[column_of(pipe)].any():
            colour, label = pipe_colours(kind)[pipe.name], f"{pipe.name} busy"
            axes.plot(
                places, cores[column_of(pipe)], marker, markersize=3.5, color=colour, label=label
            )
    step = math.ceil(len(cores) / _MOST_CORE_TICKS)
    axes.set_xticks(places[::step], [str(core) for core in cores["core"][::step]])
    axes.set_xlim(-0.7, max(len(cores), _LEAST_CORE_SLOTS) - 0.3)
    axes.set_ylabel("time (us)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
