"""The report: one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from .. import __version__
from ..digits import duration, percent, rounded
from ..errors import Error
from ..explore.advice import Advice
from ..explore.results import knob_columns
from ..result import Result
from ..tables import replacing
from .figures import Runs, as_table, plot
from .sweep_figures import SCALING_KNOBS, varied_knobs

_MOST_ROWS = 12
_MOST_SWEEP_ROWS = 200
_PIPES = {"MTE2": "mte2", "vector": "vec", "MTE3": "mte3", "scalar": "scalar"}


def write_report(
    runs: Runs,
    path: str | os.PathLike[str],
    *,
    against: Result | None = None,
    advice: Sequence[Advice] | None = None,
) -> None:
    """Write the report of a result, with another beside it if given, or that of a sweep."""
    if isinstance(runs, Result):
        results = [runs] if against is None else [runs, against]
        content: dict[str, Any] = {
            "title": runs._title,
            "runs": [_run(each) for each in results],
            "advice": advice,
        }
        content["ratio"] = against and rounded(runs.time_us / against.time_us)
    elif against or advice:
        raise Error("only the report of a single result takes `against` or `advice`.")
    else:
        content = _sweep(as_table(runs))
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(
        "page.html"
    )
    page = template.render(version=__version__, **content)
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _image(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def _table(table: pd.DataFrame, most: int = _MOST_ROWS) -> dict[str, Any]:
    def cell(value: Any) -> str:
        return "" if pd.isna(value) else rounded(value) if isinstance(value, float) else str(value)

    rows = [[cell(value) for value in row] for row in table.head(most).itertuples(index=False)]
    names = [str(name).replace("_us", " (us)").replace("_", " ") for name in table]
    return {"names": names, "rows": rows, "omitted": len(table) - len(rows)}


def _run(result: Result) -> dict[str, Any]:
    summary, request = result.summary, result._request
    settings = dict(request.knobs) if request else {}
    options = result._simulation.options
    settings |= {"l2": options.l2, "l2_bypass": options.l2_bypass, "engine": result.engine}
    limits = [
        (name, percent(share)) for name, share in result._verdict.limits.items() if share >= 0.005
    ]
    pipes = [
        (name, summary[f"aiv_{key}_time_us"], percent(summary[f"aiv_{key}_ratio"]))
        for name, key in _PIPES.items()
    ]
    tiling = [(name, json.dumps(value, default=str)[:300]) for name, value in result.tiling.items()]
    return {
        "title": result._title,
        "settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "verdict": result.verdict,
        "correct": result.correct,
        "mismatch": result.mismatch,
        "findings": [str(each) for each in result.findings],
        "notes": result.notes,
        "sections": {
            "Critical path": {"table": _table(pd.DataFrame(limits, columns=["limit", "share"]))},
            "Time by source line": {"table": _table(result.lines)},
            "Pipeline": {"image": _image(plot(result, "timeline"))},
            "Pipe times": {
                "table": _table(pd.DataFrame(pipes, columns=["pipe", "busy_us", "ratio"]))
            },
            "Stalls": {"table": _table(result.stalls)},
            "Roofline": {"image": _image(plot(result, "roofline"))},
            "UB": {"image": _image(plot(result, "ub"))},
            "Traffic": {"image": _image(plot(result, "traffic"))},
            "Core balance": {"image": _image(plot(result, "balance"))},
            "Tiling": {"table": _table(pd.DataFrame(tiling, columns=["field", "value"]), 60)},
        },
    }


def _sweep(table: pd.DataFrame) -> dict[str, Any]:
    knobs, varied = knob_columns(table), varied_knobs(table)
    ran = table[table["status"] == "ok"].sort_values("time_us")
    failed = table[table["status"] != "ok"]
    verdict = f"{len(ran)} of {len(table)} points ran."
    sections: dict[str, Any] = {}
    if len(varied) > 1:
        sections["Heat map"] = {"image": _image(plot(table, "heatmap"))}
    if not ran.empty:
        best = ran.to_dict("records")[0]
        setting = ", ".join(f"{name}={best[name]}" for name in knobs)
        verdict += f" The fastest takes {duration(best['time_us'])}: {setting}."
        for name in [each for each in varied if each in SCALING_KNOBS] or varied[:1]:
            sections[f"Scaling with {name}"] = {"image": _image(plot(table, "scaling", x=name))}
        one_chip = (
            ran
            if ran["hbm_peak_gb_s"].nunique() <= 6
            else ran[ran["hbm_peak_gb_s"] == best["hbm_peak_gb_s"]]
        )
        sections["Roofline"] = {"image": _image(plot(one_chip, "roofline"))}
        shown = ran[[*knobs, "time_us", "percent_of_roof", "roof", "limit"]]
        sections["Points, fastest first"] = {"table": _table(shown, _MOST_SWEEP_ROWS)}
    if not failed.empty:
        sections["Points that did not run"] = {
            "table": _table(failed[[*knobs, "status", "reason"]], _MOST_SWEEP_ROWS)
        }
    title = f"Sweep of {', '.join(table['kernel'].unique())} on {', '.join(table['chip'].unique())}"
    return {
        "title": title,
        "runs": [{"title": title, "verdict": verdict, "sections": sections}],
        "advice": None,
    }
