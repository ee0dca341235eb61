"""The commands that make many runs, or draw them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..cpp.sweepable import Program
from ..digits import counted
from ..errors import Error, one_of
from ..explore.advice import as_flags
from ..explore.results import knob_columns
from ..explore.saving import UnsavedError
from ..explore.sweep import sweep as run_sweep
from ..explore.sweep_file import read_sweep
from ..explore.tune import tune as run_tuner
from ..explore.workers import ClusterError
from ..findings import describe_all
from .flags import Flags, parse, subject
from .printing import announce, as_json, print_table, warn

_MOST_ROWS = 40
_WIDEST_REASON = 90
_INTERRUPTED = 130
"""The exit status that shells give to Ctrl-C."""


def sweep(
    kernel: str,
    words: Sequence[str],
    out: Path | None,
    values: bool,
    workers: int | None,
    cluster: str | None,
    json_out: bool,
) -> int:
    written = Flags()
    if kernel.lower().endswith(".toml"):
        kernel, arguments = read_sweep(Path(kernel))
        grid, default_out = arguments.pop("grid"), arguments.pop("out", None)
        written, out = Flags([], arguments, grid), out or default_out
    operator, words = subject(kernel, words)
    flags = parse(operator, words, sweeping=True).over(written)
    if values:
        flags.arguments["timing_only"] = False
    try:
        table = run_sweep(
            operator,
            *flags.inputs,
            grid=flags.grid,
            out=out,
            workers=workers,
            cluster=cluster,
            **flags.arguments,
        )
    except UnsavedError as error:
        rows = as_json({"rows": error.table.to_dict("records")})
        print(rows if json_out else error.table.to_csv(index=False))
        raise Error(f"{error} The finished rows are on standard output.") from None
    except (KeyboardInterrupt, SystemExit, ClusterError) as stop:
        if out and out.exists():
            print(
                f"\nstopped. The rows so far are in {out}; the same command resumes.",
                file=sys.stderr,
            )
        if isinstance(stop, KeyboardInterrupt):
            return _INTERRUPTED
        raise
    if json_out:
        print(as_json({"rows": table.to_dict("records")}))
    else:
        _print_sweep(table)
        checks = flags.grid.get("check") or [flags.arguments.get("check", "auto")]
        has_values = "correct" in table or flags.arguments.get("timing_only") is False
        is_checked = any(x in ("raise", "warn") or (x == "auto" and has_values) for x in checks)
        if not (is_checked or operator.is_built_in or isinstance(operator, Program)):
            print("Races were not looked for. Add --check raise, or --values.")
    if out:
        announce(out)
    crashed = table["reason"][table["status"] == "crashed"]
    if len(crashed):
        print(
            f"error: {len(crashed)} of {counted(len(table), 'point')} crashed. "
            f"The first: {crashed.iloc[0]}",
            file=sys.stderr,
        )
    if table["status"].isin(["wrong", "hazard"]).any():
        return 1
    return 0 if (table["status"] == "ok").any() and crashed.empty else 2


def _print_sweep(table: pd.DataFrame) -> None:
    shown = table if len(table) <= _MOST_ROWS else table.nsmallest(_MOST_ROWS, "time_us")
    knobs = knob_columns(table)
    columns = [*knobs, "time_us", "percent_of_roof", "percent_of_peak", "status"]
    print_table(
        [*knobs, "time_us", "% of roof", "% of peak", "status", "limit, or reason"],
        [[*map(row.get, columns), _why(row)] for row in shown.to_dict("records")],
        indent="",
    )
    counts = ", ".join(f"{count} {name}" for name, count in table["status"].value_counts().items())
    some = f"; these are the fastest {len(shown)}" if len(shown) < len(table) else ""
    print(f"\n{counted(len(table), 'point')}: {counts}{some}")


def _why(row: dict[Any, Any]) -> str:
    text = str(row["reason"] or row.get("limit"))
    return text if len(text) <= _WIDEST_REASON else text[:_WIDEST_REASON] + "..."


def tune(kernel: str, words: Sequence[str], workers: int | None, json_out: bool) -> int:
    operator, words = subject(kernel, words)
    # A program has nowhere to declare its ranges, so a flag with several values gives one.
    flags = parse(operator, words, sweeping=isinstance(operator, Program))
    if strays := flags.grid.keys() - operator.knobs.keys():
        raise Error(f"tune varies only macros, not {min(strays)}. Give it one value, or use sweep.")
    if flags.grid:
        operator = replace(operator, ranges={**operator.ranges, **flags.grid})
    table = run_tuner(operator, *flags.inputs, workers=workers, **flags.arguments)
    rows, tried, findings = table.to_dict("records"), table.attrs["tried"], table.attrs["findings"]
    warn(table.attrs["warnings"])
    if json_out:
        print(as_json({"rows": rows, "tried": tried, "findings": list(map(asdict, findings))}))
        return int(bool(findings))
    print_table(
        ["", "time_us", "speedup", "limit", "flags to add"],
        [
            (
                row["role"],
                row["time_us"],
                row["speedup"],
                "a hazard" if row["status"] == "hazard" else _why(row),
                as_flags(row["knobs"]),
            )
            for row in rows
        ],
        indent="",
    )
    print(f"\n{tried} settings tried; these ran exactly, under the hazard checker.")
    if findings:
        print("The default has a hazard, which the others may only hide at this shape.")
        print(f"\n{describe_all(findings)}")
    return int(bool(findings))


def plot(results: Path, kind: str, out: Path, axes: dict[str, str | None]) -> None:
    from ..report import figures
    from ..report.style import save

    one_of("kind of plot", kind, list(figures.OF_A_TABLE))
    chosen = {name: value.replace("-", "_") for name, value in axes.items() if value}
    save(figures.plot(results, kind, **chosen), out)
    announce(out)
