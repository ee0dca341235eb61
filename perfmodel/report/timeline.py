"""A few tiles of one core's pipeline, with every stall labelled by its cause."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ..analysis.trace import require_cores
from ..hardware.kinds import CoreKind
from ..launch.result import Result
from .style import GREY, new_figure, pipe_colours, shortened, styled

_TILES = 5
_MOST_INSTRUCTIONS = 150
_CHARACTERS_ACROSS = 165
_STALLS = {
    "data": ("waits for data", ".."),
    "buffer": ("waits for a buffer", "////"),
    "barrier": ("waits at a barrier", "xxx"),
    "issue": ("waits for issue", "--"),
}

Span = tuple[float, float]


@styled
def timeline(result: Result, core: int | None = None) -> Figure:
    """Draw `core`, or else the first core of the trace."""
    rows, clock = _rows_of_core(result.trace, core), result.simulation.options.chip.core.clock_mhz
    figure = new_figure(10, 3)
    axes = figure.subplots()
    axes.set_xlabel("simulated time (us)" if result.engine == "fast" else "time since launch (us)")
    if rows.empty:
        axes.set_title("the kernel issues no instructions")
        return figure
    kind = result.simulation.timeline.blocks[0].kind
    colours, (begin, end) = pipe_colours(kind), _window(rows, kind)
    pipes = [pipe for pipe in colours if (rows["pipe"] == pipe).any()]
    axes.set(xlim=(begin / clock, end / clock), ylim=(len(pipes) - 0.5, -0.5))
    axes.set_yticks(range(len(pipes)), pipes)
    axes.set_title(
        f"Core {rows['core'].iloc[0]} of {shortened(result.simulation.title, 100)}", loc="left"
    )
    shown = rows[(rows["end"] > begin) & (rows["start"] - rows["stall"] < end)]
    for row in shown.to_dict("records"):
        lane, finish = pipes.index(row["pipe"]), row["end"] / clock
        start = finish - row["busy"] / clock
        _bar(axes, lane, (start, finish), [row["op"]], colours[row["pipe"]])
        if row["stall_reason"]:
            words, hatch = _STALLS[row["stall_reason"]]
            labels = [f"waits for {row['waited_for']}", words, row["stall_reason"]]
            _bar(axes, lane, (start - row["stall"] / clock, start), labels, "white", hatch)
    keys = [
        Patch(facecolor="white", edgecolor="#999999", hatch=hatch, label=words)
        for reason, (words, hatch) in _STALLS.items()
        if (shown["stall_reason"] == reason).any()
    ]
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _rows_of_core(trace: pd.DataFrame, core: int | None) -> pd.DataFrame:
    present = sorted(set(trace["core"]))
    if core is None:
        core = min(present, default=0)
    else:
        require_cores([core], present)
    return trace[trace["core"] == core]


def _window(rows: pd.DataFrame, kind: CoreKind) -> Span:
    """Choose the cycles to show: a stretch from the middle of a long run, or all of a short one."""
    stores = rows.loc[rows["pipe"].isin(kind.store_pipes), "end"].to_numpy()
    begin, end = rows["start"].min(), rows["end"].max()
    if len(stores) > 2 * _TILES:
        first = (len(stores) - _TILES) // 2
        begin, end = stores[first], stores[first + _TILES]
    later = rows.loc[rows["end"] > begin, "end"]
    if len(later) > _MOST_INSTRUCTIONS:
        end = min(end, later.nsmallest(_MOST_INSTRUCTIONS).max())
    return float(begin), float(max(end, begin + 1))


def _bar(
    axes: Axes, lane: int, span: Span, labels: list[str], colour: str, hatch: str = ""
) -> None:
    """Draw what is in view of one bar, with the first of its labels that fits."""
    begin, end = axes.get_xlim()
    left, right = max(span[0], begin), min(span[1], end)
    if right <= left:
        return
    height, edge, ink = (0.4, "#bbbbbb", GREY) if hatch else (0.7, "#333333", "black")
    bar = Rectangle((left, lane - height / 2), right - left, height)
    bar.set(facecolor=colour, edgecolor=edge, linewidth=0.5, hatch=hatch)
    axes.add_patch(bar)
    room = (right - left) / (end - begin) * _CHARACTERS_ACROSS
    label = next((each for each in labels if len(each) + 1 <= room), None)
    if label:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.8} if hatch else None
        middle = (left + right) / 2
        axes.text(middle, lane, label, ha="center", va="center", size=7, color=ink, bbox=backing)
