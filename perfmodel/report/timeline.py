"""A few tiles of one core's pipeline, with every stall labelled by its cause."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ..analysis.trace import leading_cores, require_cores, rows_of_kind
from ..hardware.kinds import CoreKind
from ..launch.result import Result
from .style import GREY, caption, new_figure, pipe_colours, styled

_TILES = 5
_MOST_INSTRUCTIONS = 150
_CHARACTERS_ACROSS = 170
_STALLS = {
    "data": ("waits for data", ".."),
    "buffer": ("waits for a buffer", "////"),
    "barrier": ("waits at a barrier", "xxx"),
    "issue": ("waits for issue", "--"),
}

Span = tuple[float, float]


class _Lane(NamedTuple):
    name: str
    colour: str
    rows: pd.DataFrame


@styled
def timeline(result: Result, core: int | None = None) -> Figure:
    """Draw `core`, or else the first of the trace; in a mixed launch, with its vector cores."""
    run, clock = result.simulation.timeline, result.simulation.options.chip.core.clock_mhz
    rows, is_mixed = _rows_of_core(result, core), run.program.roster.is_mixed
    lanes = [
        _Lane(f"{kind.name} {number}: {pipe}" if is_mixed else pipe, colour, own)
        for kind in run.kinds
        for number, of_core in rows_of_kind(rows, kind.name).groupby("core")
        for pipe, colour in pipe_colours(kind).items()
        if len(own := of_core[of_core["pipe"] == pipe])
    ]
    figure = new_figure(10, max(3.2, 1.4 + 0.36 * len(lanes)))
    caption(figure, result.simulation.title)
    axes = figure.subplots()
    axes.set_xlabel("simulated time (us)" if result.engine == "fast" else "time since launch (us)")
    if rows.empty:
        axes.set_title("the kernel issues no instructions")
        return figure
    # The tiles of a mixed launch are its cube core's, unless that has nothing to do.
    kind = next(each for each in run.kinds if len(rows_of_kind(rows, each.name)))
    begin, end = _window(rows, rows_of_kind(rows, kind.name), kind)
    axes.set(xlim=(begin / clock, end / clock), ylim=(len(lanes) - 0.5, -0.5))
    axes.set_yticks(range(len(lanes)), [lane.name for lane in lanes])
    number = leading_cores(rows, run.program.roster).iloc[0]
    name = f"Cube core {number}" if result.simulation.has_cube else f"Core {number}"
    axes.set_title(name + " and its vector cores" * is_mixed, loc="left")
    # The lanes' names, in their larger type, take room from the bars.
    across = _CHARACTERS_ACROSS - 2 * max(len(lane.name) for lane in lanes)
    reasons = set()
    for place, (_, colour, own) in enumerate(lanes):
        shown = own[(own["end"] > begin) & (own["start"] - own["stall"] < end)]
        reasons |= set(shown["stall_reason"])
        for row in shown.to_dict("records"):
            finish = row["end"] / clock
            start = finish - row["busy"] / clock
            _bar(axes, across, place, (start, finish), [row["op"]], colour)
            if row["stall_reason"]:
                words, hatch = _STALLS[row["stall_reason"]]
                labels = [f"waits for {row['waited_for']}", words, row["stall_reason"]]
                _bar(
                    axes,
                    across,
                    place,
                    (start - row["stall"] / clock, start),
                    labels,
                    "white",
                    hatch,
                )
    keys = [
        Patch(facecolor="white", edgecolor="#999999", hatch=hatch, label=words)
        for reason, (words, hatch) in _STALLS.items()
        if reason in reasons
    ]
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _rows_of_core(result: Result, core: int | None) -> pd.DataFrame:
    cores = leading_cores(result.trace, result.simulation.program.roster)
    present = sorted(set(cores))
    if core is None:
        core = min(present, default=0)
    else:
        require_cores([core], present)
    return result.trace[cores == core]


def _window(rows: pd.DataFrame, own: pd.DataFrame, kind: CoreKind) -> Span:
    """Choose the cycles to show: a stretch from the middle of a long run, or all of a short one."""
    stores = own.loc[own["pipe"].isin(kind.store_pipes), "end"].to_numpy()
    begin, end = rows["start"].min(), rows["end"].max()
    if len(stores) > 2 * _TILES:
        first = (len(stores) - _TILES) // 2
        begin, end = stores[first], stores[first + _TILES]
    later = rows.loc[rows["end"] > begin, "end"]
    most = _MOST_INSTRUCTIONS * (1 if len(own) == len(rows) else 3)
    if len(later) > most:
        end = min(end, later.nsmallest(most).max())
    return float(begin), float(max(end, begin + 1))


def _bar(
    axes: Axes, across: int, lane: int, span: Span, labels: list[str], colour: str, hatch: str = ""
) -> None:
    """Draw what is in view of one bar, with the first of its labels that fits.

    The axes are `across` characters wide.
    """
    begin, end = axes.get_xlim()
    left, right = max(span[0], begin), min(span[1], end)
    if right <= left:
        return
    height, edge, ink = (0.4, "#bbbbbb", GREY) if hatch else (0.7, "#333333", "black")
    bar = Rectangle((left, lane - height / 2), right - left, height)
    bar.set(facecolor=colour, edgecolor=edge, linewidth=0.5, hatch=hatch)
    axes.add_patch(bar)
    room = (right - left) / (end - begin) * across
    label = next((each for each in labels if len(each) + 1 <= room), None)
    if label:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.8} if hatch else None
        middle = (left + right) / 2
        axes.text(middle, lane, label, ha="center", va="center", size=7, color=ink, bbox=backing)
