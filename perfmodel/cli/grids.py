"""The commands that make many runs, or draw them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import Error, one_of
from ..explore.advice import as_flags
from ..explore.results import knob_columns
from ..explore.sweep import sweep as run_sweep
from ..explore.sweep_file import read_sweep
from ..explore.tune import tune as run_tuner
from ..operators.lookup import find
from .flags import parse
from .printing import announce, as_json, print_table

_MOST_ROWS = 40
_WIDEST_REASON = 90
_PLOT_OPTIONS = {"heatmap": ("x", "y"), "scaling": ("x",), "roofline": ()}


def sweep(
    kernel: str,
    words: Sequence[str],
    out: Path | None,
    values: bool,
    workers: int | None,
    cluster: str | None,
    json_out: bool,
) -> int:
    arguments: dict[str, Any] = {"grid": {}}
    if kernel.lower().endswith(".toml"):
        kernel, arguments = read_sweep(Path(kernel))
    flags = parse(find(kernel), words, sweeping=True)
    grid = {
        name: each for name, each in arguments.pop("grid").items() if name not in flags.arguments
    } | flags.grid
    figures = arguments.get("set", {}) | flags.arguments.get("set", {})
    arguments |= flags.arguments | {"set": figures} | ({"timing_only": False} if values else {})
    arguments["out"] = out = out or arguments.get("out")
    try:
        table = run_sweep(
            kernel, *flags.inputs, grid=grid, workers=workers, cluster=cluster, **arguments
        )
    except KeyboardInterrupt:
        if out and out.exists():
            print(
                f"\nstopped. The rows so far are in {out}; the same command resumes.",
                file=sys.stderr,
            )
        return 130
    rows = table.to_dict("records")
    if json_out:
        print(as_json({"rows": rows}))
    else:
        shown = (
            rows
            if len(rows) <= _MOST_ROWS
            else table.nsmallest(_MOST_ROWS, "time_us").to_dict("records")
        )
        knobs = knob_columns(table)
        print_table(
            [*knobs, "time_us", "% of roof", "status", "limit, or reason"],
            [
                [
                    *(row[name] for name in knobs),
                    row["time_us"],
                    row.get("percent_of_roof"),
                    row["status"],
                    _why(row),
                ]
                for row in shown
            ],
            indent="",
        )
        counts = ", ".join(
            f"{count} {status}" for status, count in table["status"].value_counts().items()
        )
        print(
            f"\n{len(rows)} points: {counts}"
            + (f"; these are the fastest {len(shown)}" if len(shown) < len(rows) else "")
        )
    if out:
        announce(out)
    if table["status"].isin(["wrong", "hazard"]).any():
        return 1
    return 0 if (table["status"] == "ok").any() else 2


def _why(row: dict[Any, Any]) -> str:
    text = str(row["reason"] or row["limit"])
    return text if len(text) <= _WIDEST_REASON else text[:_WIDEST_REASON] + "..."


def tune(kernel: str, words: Sequence[str], workers: int | None, json_out: bool) -> None:
    flags = parse(find(kernel), words)
    flags.arguments.pop("seed", None)
    table = run_tuner(kernel, *flags.inputs, workers=workers, **flags.arguments)
    rows = table.to_dict("records")
    if json_out:
        print(as_json({"rows": rows, "tried": table.attrs["tried"]}))
        return
    print_table(
        ["", "time_us", "speedup", "limit", "flags to add"],
        [
            (row["role"], row["time_us"], row["speedup"], _why(row), as_flags(row["knobs"]))
            for row in rows
        ],
        indent="",
    )
    print(f"\n{table.attrs['tried']} settings tried; these ran exactly, under the hazard checker.")


def plot(results: Path, kind: str, out: Path, axes: dict[str, str | None]) -> None:
    from ..report.figures import plot as draw
    from ..report.style import save

    one_of("kind of plot", kind, list(_PLOT_OPTIONS))
    chosen = {name: value.replace("-", "_") for name, value in axes.items() if value}
    for name in chosen.keys() - set(_PLOT_OPTIONS[kind]):
        raise Error(f"a {kind} plot takes no --{name}.")
    save(draw(results, kind, **chosen), out)
    announce(out)
