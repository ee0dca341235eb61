"""The report: one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ..analysis.summary import pipes_in
from ..digits import counted, duration, percent, rounded
from ..errors import Error
from ..explore.advice import Advice
from ..explore.results import knob_columns
from ..explore.table import knob_text, setting_text, varied_knobs
from ..files.text import replacing
from ..launch.result import Result
from ..launch.sequence import Timetable
from ..operators.result import OperatorResult
from ..profiles.comparison import Comparison
from ..version import __version__
from . import step
from .figures import Runs, as_table, plot
from .roofline_runs import CHIP_COLUMNS
from .style import Picture, png_of, shortened
from .subject import subject_of
from .sweep_figures import SCALING_KNOBS

_MOST_ROWS = 12
_MOST_CASES = 25
_MOST_SWEEP_ROWS = 200
_MOST_TILING_ROWS = 60
_MOST_MARKS = 5000
_SPOT_PITCH = 7
"""Pixels between the places to point at: more than the radius that ``picture.html`` gives one."""
_MOST_CHIPS = 6
_WIDEST_VALUE = 300
_LEAST_SHARE = 0.005
_PIPES = {"vec": "vector", "mac": "M", "fixpipe": "FIX", "scalar": "scalar"}
_CORES = {"aic": "cube core: ", "aiv": "vector core: "}

Section = dict[str, Any]
"""What the template shows under one heading: an ``image``, or a table's ``rows``."""


def write_report(
    runs: Runs,
    path: str | os.PathLike[str],
    *,
    against: Result | None = None,
    advice: Sequence[Advice] | None = None,
) -> None:
    """Write the report of a result, with another beside it if given, a sweep, or a comparison."""
    if isinstance(runs, Result):
        shown = [_run(each) for each in (runs, against) if each is not None]
        ratio = rounded(runs.time_us / against.time_us) if against else None
    elif isinstance(runs, Timetable):
        raise Error("a report shows one launch. Pass one of the sequence's results.")
    elif against or advice:
        raise Error("only the report of a single result takes `against` or `advice`.")
    else:
        shown = [_step(runs) if isinstance(runs, Comparison) else _sweep(as_table(runs))]
        ratio, advice = None, None
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = environment.get_template("page.html").render(
        version=__version__, runs=shown, ratio=ratio, advice=advice
    )
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _picture(runs: Runs, kind: str, **options: Any) -> Section:
    return picture(plot(runs, kind, **options))


def picture(figure: Figure) -> Section:
    """Return a figure for ``picture.html``, with its marks in percent from the top left."""
    image = "data:image/png;base64," + base64.b64encode(png_of(figure)).decode()
    names: dict[tuple[float, float], list[str]] = {}
    for mark in figure.marks[:_MOST_MARKS] if isinstance(figure, Picture) else ():
        # Marks that cover each other are named together, or only the last could be pointed at.
        pixels = mark.axes.transData.transform((mark.x, mark.y))
        x, y = (pixels / _SPOT_PITCH).round() * _SPOT_PITCH / figure.bbox.size
        names.setdefault((round(100 * x, 2), round(100 * (1 - y), 2)), []).append(mark.name)
    marks = [{"left": x, "top": y, "name": "\n".join(own)} for (x, y), own in names.items()]
    return {"image": image, "marks": marks}


def _table(table: pd.DataFrame, most: int = _MOST_ROWS) -> Section:
    def cell(value: Any) -> str:
        return "" if pd.isna(value) else rounded(value) if isinstance(value, float) else str(value)

    rows = [[cell(value) for value in row] for row in table.head(most).itertuples(index=False)]
    names = [re.sub(r"_us$", " (us)", str(name)).replace("_", " ") for name in table]
    return {"names": names, "rows": rows, "omitted": len(table) - len(rows)}


def _run(result: Result) -> dict[str, Any]:
    options = result.simulation.options
    settings: dict[str, Any] = {}
    if isinstance(result, OperatorResult):
        request = result.request
        # A built-in kernel has many knobs, and its tiling says what it chose for them.
        settings |= request.knobs if result.simulation.is_built_in else request.knob_values
    settings |= {"l2": options.l2, "l2_bypass": options.l2_bypass, "engine": result.engine}
    return {
        "title": result.simulation.title,
        "settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "verdict": result.verdict,
        "correct": result.correct,
        "mismatch": result.mismatch,
        "findings": [str(each) for each in result.findings],
        "notes": result.notes,
        "has_tiling": bool(result.tiling),
        "sections": _sections(result),
    }


def _sections(result: Result) -> dict[str, Section]:
    summary, limits = result.summary, result.simulation.verdict.limits
    shares = [(name, percent(share)) for name, share in limits.items() if share >= _LEAST_SHARE]
    has_cube = result.simulation.has_cube
    pipes = [
        (
            _CORES[prefix] * has_cube + _PIPES.get(key, key.upper()),
            summary[f"{prefix}_{key}_time_us"],
            percent(summary[f"{prefix}_{key}_ratio"]),
        )
        for prefix, keys in pipes_in(summary).items()
        for key in keys
    ]
    lines = result.lines[["source", "time_us", "operations", "code"]]
    lines = lines.replace({"operations": {" %": "\N{NO-BREAK SPACE}%"}}, regex=True)
    tiling = [
        (name, shortened(json.dumps(value, default=str), _WIDEST_VALUE))
        for name, value in result.tiling.items()
    ]
    return {
        "Critical path": _table(pd.DataFrame(shares, columns=["limit", "share"])),
        "Time by source line": _table(lines),
        "Pipeline": _picture(result, "timeline"),
        "Pipe times": _table(pd.DataFrame(pipes, columns=["pipe", "busy_us", "ratio"])),
        "Stalls": _table(result.stalls),
        "Roofline": _picture(result, "roofline"),
        "Buffers" if has_cube else "UB": _picture(result, "ub"),
        "Traffic": _picture(result, "traffic"),
        "Core balance": _picture(result, "balance"),
        "Tiling": _table(pd.DataFrame(tiling, columns=["field", "value"]), _MOST_TILING_ROWS),
    }


def _step(comparison: Comparison) -> dict[str, Any]:
    return {
        "title": step.title_of(comparison),
        "settings": f"l2={comparison.l2}",
        "verdict": comparison.verdict,
        "notes": step.notes_of(comparison),
        "sections": {
            heading: {"caption": caption}
            | (picture(content) if isinstance(content, Figure) else _table(content, _MOST_CASES))
            for heading, (caption, content) in step.parts_of(comparison).items()
        },
    }


def _sweep(table: pd.DataFrame) -> dict[str, Any]:
    knobs, varied = knob_columns(table), varied_knobs(table)
    ran = table[table["status"] == "ok"].sort_values("time_us")
    failed = table[table["status"] != "ok"]

    def listing(points: pd.DataFrame, *columns: str) -> Section:
        return _table(points[knobs].map(knob_text).join(points[list(columns)]), _MOST_SWEEP_ROWS)

    verdict = f"{len(ran)} of {counted(len(table), 'point')} ran."
    sections = {}
    if len(varied) > 1:
        sections["Heat map"] = _picture(table, "heatmap")
    if not ran.empty:
        best = ran.to_dict("records")[0]
        setting = f": {setting_text(best, knobs)}" if knobs else ""
        verdict += f" The fastest takes {duration(best['time_us'])}{setting}."
        for name in [each for each in varied if each in SCALING_KNOBS] or varied[:1]:
            sections[f"Scaling with {name}"] = _picture(table, "scaling", x=name)
        chips = [runs for _, runs in ran.groupby(CHIP_COLUMNS, sort=False)]  # the fastest first
        sections["Roofline"] = _picture(ran if len(chips) <= _MOST_CHIPS else chips[0], "roofline")
        figures = ["time_us", "percent_of_roof", "roof", "limit"]
        # The results of an earlier release lack these.
        figures += [name for name in ("percent_of_peak", "nearest_peak") if name in ran]
        sections["Points, fastest first"] = listing(ran, *figures)
    if not failed.empty:
        sections["Points that failed"] = listing(failed, "status", "reason")
    return {"title": f"Sweep of {subject_of(table)}", "verdict": verdict, "sections": sections}
