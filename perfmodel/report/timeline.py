"""A few tiles of one core's pipeline, with every stall labelled by its cause."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ..errors import Error
from ..result import Result
from .style import GREY, PIPE_COLOURS, new_figure, shortened, styled

_TILES = 5
_MOST_INSTRUCTIONS = 150
_CHARACTERS_ACROSS = 165
_STALLS = {
    "data": ("waits for data", ".."),
    "buffer": ("waits for a buffer", "////"),
    "barrier": ("waits at a barrier", "xxx"),
    "issue": ("waits for issue", "--"),
}


@styled
def timeline(result: Result, core: int | None = None) -> Figure:
    rows, clock = _rows_of_core(result.trace, core), result._simulation.options.chip.core.clock_mhz
    figure = new_figure(10, 3)
    axes = figure.subplots()
    axes.set_xlabel("simulated time (us)" if result.engine == "fast" else "time since launch (us)")
    if rows.empty:
        axes.set_title("the kernel issues no instructions")
        return figure
    begin, end = (cycles / clock for cycles in _window(rows))
    pipes = [pipe for pipe in PIPE_COLOURS if (rows["pipe"] == pipe).any()]
    shown = rows[(rows["end"] > begin * clock) & (rows["start"] - rows["stall"] < end * clock)]
    for row in shown.to_dict("records"):
        lane, finish = pipes.index(row["pipe"]), row["end"] / clock
        start = finish - row["busy"] / clock
        _bar(axes, lane, (start, finish), (begin, end), [row["op"]], PIPE_COLOURS[row["pipe"]], "")
        if row["stall_reason"]:
            words, hatch = _STALLS[row["stall_reason"]]
            labels = [f"waits for {row['waited_for']}", words, row["stall_reason"]]
            _bar(
                axes,
                lane,
                (start - row["stall"] / clock, start),
                (begin, end),
                labels,
                "white",
                hatch,
            )
    axes.set(xlim=(begin, end), ylim=(len(pipes) - 0.5, -0.5))
    axes.set_yticks(range(len(pipes)), pipes)
    axes.set_title(f"Core {rows['core'].iloc[0]} of {shortened(result._title, 100)}", loc="left")
    present = [_STALLS[reason] for reason in _STALLS if (shown["stall_reason"] == reason).any()]
    keys = [
        Patch(facecolor="white", edgecolor="#999999", hatch=hatch, label=words)
        for words, hatch in present
    ]
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _rows_of_core(trace: pd.DataFrame, core: int | None) -> pd.DataFrame:
    cores = sorted(set(trace["core"]))
    if core is not None and core not in cores:
        raise Error(f"core {core} is not in the trace. Choose from: {', '.join(map(str, cores))}.")
    return trace[trace["core"] == (cores[0] if core is None else core)] if cores else trace


def _window(rows: pd.DataFrame) -> tuple[float, float]:
    """Choose a stretch from the middle of a long run, and all of a short one."""
    stores = rows.loc[rows["pipe"] == "MTE3", "end"].to_numpy()
    begin, end = rows["start"].min(), rows["end"].max()
    if len(stores) > 2 * _TILES:
        first = (len(stores) - _TILES) // 2
        begin, end = stores[first], stores[first + _TILES]
    later = rows.loc[rows["end"] > begin, "end"].sort_values().to_numpy()
    return float(begin), max(
        float(min(end, later[:_MOST_INSTRUCTIONS][-1])) if later.size else 0, begin + 1
    )


def _bar(
    axes: Axes,
    lane: int,
    span: tuple[float, float],
    window: tuple[float, float],
    labels: list[str],
    colour: str,
    hatch: str,
) -> None:
    """Draw one bar with the longest of its labels that fits."""
    left, right = max(span[0], window[0]), min(span[1], window[1])
    if right <= left:
        return
    height = 0.4 if hatch else 0.7
    edge = "#bbbbbb" if hatch else "#333333"
    corner = left, lane - height / 2
    axes.add_patch(
        Rectangle(
            corner,
            right - left,
            height,
            facecolor=colour,
            edgecolor=edge,
            linewidth=0.5,
            hatch=hatch,
        )
    )
    room = (right - left) / (window[1] - window[0]) * _CHARACTERS_ACROSS
    label = next((each for each in labels if len(each) + 1 <= room), None)
    if label:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.8} if hatch else None
        axes.text(
            (left + right) / 2,
            lane,
            label,
            ha="center",
            va="center",
            size=7,
            color=GREY if hatch else "black",
            bbox=backing,
        )
