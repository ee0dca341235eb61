"""Pictures of one run: its UB, its traffic, and the balance of its cores."""

from __future__ import annotations

import itertools

import numpy as np
from matplotlib.figure import Figure

from ..digits import percent, size
from ..result import Result
from .style import BLUE, COLOURS, GREY, ORANGE, PIPE_COLOURS, RED, new_figure, shortened, styled

_MOST_BUFFER_ROWS = 24


@styled
def ub_map(result: Result) -> Figure:
    simulation = result._simulation
    buffers = max((block.buffers for block in simulation.program.blocks), key=len)
    limit = simulation.options.chip.core.ub_bytes
    names = list(dict.fromkeys(buffer.name.split("[")[0] for buffer in buffers))[:_MOST_BUFFER_ROWS]
    figure = new_figure(10, 1.1 + 0.25 * max(len(names), 1))
    axes = figure.subplots()
    labels = []
    for row, (name, colour) in enumerate(zip(names, itertools.cycle(COLOURS), strict=False)):
        own = [buffer for buffer in buffers if buffer.name.split("[")[0] == name]
        spans = [(buffer.start / 1024, (buffer.end - buffer.start) / 1024) for buffer in own]
        axes.broken_barh(
            spans, (row - 0.35, 0.7), facecolor=colour, edgecolor="#333333", linewidth=0.5
        )
        labels.append(f"{shortened(name, 30)} ({len(own)} x {size(own[0].end - own[0].start)})")
    used = max((buffer.end for buffer in buffers), default=0)
    axes.axvline(limit / 1024, color=RED, linestyle="--")
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlim=(0, limit / 1000), ylim=(max(len(names), 1) - 0.5, -0.5), xlabel="address (KiB)")
    axes.set_title(
        f"UB: {size(used)} of {size(limit)} in use ({percent(used / limit)})", loc="left"
    )
    return figure


@styled
def traffic(result: Result) -> Figure:
    summary, trace = result.summary, result.trace
    moved = (trace["bytes"] * trace["weight"])[trace["l2_bytes"] > 0]
    stored = float(moved[trace["pipe"] == "MTE3"].sum())
    figure = new_figure(10, 2.0)
    axes = figure.subplots()
    axes.set(xlim=(0, 10), ylim=(0, 2))
    axes.set_axis_off()
    boxes = {
        "HBM": f"{percent(summary['hbm_gb_s'] / summary['hbm_peak_gb_s'])} of its peak",
        "L2": f"{percent(summary['l2_gb_s'] / summary['l2_peak_gb_s'])} of its peak",
        "UB"
        if result._simulation.program.processor == "aicore"
        else "AI CPU": f"{summary['blocks']} blocks",
    }
    frame = {"boxstyle": "round,pad=1.1", "facecolor": "#f2f2f2", "edgecolor": GREY}
    for centre, (name, detail) in zip((1, 5, 9), boxes.items(), strict=True):
        axes.text(centre, 1, f"{name}\n{detail}", ha="center", va="center", bbox=frame)
    is_one_way = not set(trace.loc[moved.index, "pipe"]) <= {"MTE2", "MTE3"}
    inward = "read and written" if is_one_way else "requested"
    flows = [
        (3, 1.25, 1, f"{size(summary['hbm_read_bytes'])} read"),
        (3, 0.75, -1, f"{size(summary['hbm_write_bytes'])} written back"),
        (7, 1.25, 1, f"{size(summary['requested_bytes'] - stored)} {inward}"),
        (7, 0.75, -1, f"{size(stored)} stored by MTE3"),
    ]
    for centre, height, direction, text in flows:
        arrow = {"arrowstyle": "-|>", "color": BLUE if direction > 0 else ORANGE, "linewidth": 2}
        axes.annotate(
            "", (centre + direction, height), (centre - direction, height), arrowprops=arrow
        )
        axes.text(centre, height + 0.22 * direction, text, ha="center", va="center")
    return figure


@styled
def balance(result: Result) -> Figure:
    cores = result.cores
    figure = new_figure(10, 2.6)
    axes = figure.subplots()
    places = np.arange(len(cores))
    axes.bar(places, cores["time_us"], 0.8, color="#dddddd", label="whole core")
    for (pipe, column), marker in zip(
        {"MTE2": "mte2_us", "V": "vec_us", "MTE3": "mte3_us"}.items(), "osD", strict=True
    ):
        if column in cores:
            axes.plot(
                places,
                cores[column],
                marker,
                markersize=3.5,
                color=PIPE_COLOURS[pipe],
                label=f"{pipe} busy",
            )
    step = -(-len(cores) // 16)
    axes.set_xticks(places[::step], [str(core) for core in cores["core"][::step]])
    axes.set(xlabel="stand-in core" if result.engine == "fast" else "core", ylabel="time (us)")
    axes.set_title(
        f"Core balance: the mean is {percent(result.summary['balance'])} of the slowest core",
        loc="left",
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
