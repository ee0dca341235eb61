"""The commands that make or plan a single run."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..digits import duration, percent, size
from ..errors import Error, HazardError
from ..findings import Finding
from ..operators.lookup import find
from ..operators.request import Request
from ..operators.run import run as run_operator
from ..result import Result
from ..tables import replacing, write_table
from .flags import Flags, parse
from .printing import announce, as_json, print_table

if TYPE_CHECKING:
    from ..explore.advice import Advice

_MOST_LINES = 5
_WIDEST_VALUE = 100


def _run(kernel: str, flags: Flags) -> Result:
    """Run so that hazards come back with the result, where there is one."""
    arguments = dict(flags.arguments)
    if not arguments.get("timing_only"):
        arguments.setdefault("check", "warn")
    return run_operator(kernel, *flags.inputs, **arguments)


def _status(result: Result) -> int:
    return int(result.correct is False or not all(each.is_warning for each in result.findings))


def _advice(result: Result) -> list[Advice] | None:
    from ..explore.advice import advise

    return None if _status(result) else advise(result)


def run(
    kernel: str,
    words: Sequence[str],
    json_out: bool,
    advise: bool,
    out: Path | None,
    trace: Path | None,
    trace_cores: str | None,
) -> int:
    flags = parse(find(kernel), words)
    try:
        result = _run(kernel, flags)
    except HazardError as error:
        if json_out:
            empty = dict.fromkeys(("time_us", "cycles", "bound", "tiling"))
            print(as_json(empty | {"correct": False, "findings": _findings(error.findings)}))
        raise
    advice = _advice(result) if advise else None
    document = _document(result, advice)
    if json_out:
        print(as_json(document))
    else:
        _print_result(result, advice)
    if trace:
        _export(result, trace, trace_cores)
    if out:
        _save(result, document, out, with_outputs=bool(flags.inputs))
    return _status(result)


def _findings(findings: list[Finding]) -> list[dict[str, Any]]:
    return [asdict(each) for each in findings]


def _document(result: Result, advice: list[Advice] | None) -> dict[str, Any]:
    simulation = result._simulation
    document = {"kernel": simulation.name, "chip": simulation.options.chip.name} | result.summary
    document |= {
        name: getattr(result, name)
        for name in ("verdict", "correct", "mismatch", "tiling", "notes")
    }
    document["findings"] = _findings(result.findings)
    if advice is not None:
        document["advice"] = [asdict(each) | {"flags": each.flags} for each in advice]
    return document


def _pipe(summary: dict[str, Any], pipe: str) -> str:
    time_us, ratio = summary[f"aiv_{pipe}_time_us"], summary[f"aiv_{pipe}_ratio"]
    return f"{pipe} {duration(time_us)} ({percent(ratio)})"


def _level(summary: dict[str, Any], level: str) -> str:
    nbytes, rate = summary[f"{level}_bytes"], summary[f"{level}_gb_s"]
    return f"{level.upper()} {size(nbytes)} at {rate:,.0f} GB/s"


def _print_result(result: Result, advice: list[Advice] | None) -> None:
    summary = result.summary
    print(result.verdict)
    print(f"{result._title}, {summary['blocks']} blocks, {result.engine} engine\n")
    busy = ", ".join(_pipe(summary, pipe) for pipe in ("mte2", "vec", "mte3", "scalar"))
    traffic = ", ".join(_level(summary, level) for level in ("hbm", "l2"))
    path = ", ".join(
        f"{name} {percent(share)}"
        for name, share in result._verdict.limits.items()
        if share >= 0.02
    )
    values = {True: "match the reference", False: "WRONG", None: "not checked: no reference"}[
        result.correct
    ]
    rows = [
        ("values", "not computed" if result._simulation.options.timing_only else values),
        ("limits", path),
        ("pipes", busy),
        ("traffic", f"{traffic}; {size(summary['requested_bytes'])} requested"),
    ]
    print_table((), rows, indent="")
    if not result.lines.empty:
        print("\ntime by source line, on the critical path")
        lines = result.lines.head(_MOST_LINES).itertuples(index=False)
        print_table((), [(duration(time_us), source, code[:70]) for source, time_us, code in lines])
    if advice is not None:
        print(
            "\nadvice"
            if advice
            else "\nadvice: no change to a knob gains more than the model's error"
        )
        for step in advice:
            print(f"  {step}\n    add: {step.flags}")
    for problem in (
        *result.findings,
        *([f"wrong values: {result.mismatch}"] if result.mismatch else []),
    ):
        print(f"\n{problem}")
    print("", *result.notes, sep="\n")


def _export(result: Result, path: Path, cores: str | None) -> None:
    from ..report.export import export_trace

    try:
        chosen = None if cores is None else [int(each) for each in cores.split(",")]
    except ValueError:
        raise Error(f"--trace-cores takes core numbers such as 0,1, not {cores!r}.") from None
    export_trace(result, path, cores=chosen)
    announce(path)


def _save(result: Result, document: dict[str, Any], folder: Path, *, with_outputs: bool) -> None:
    from ..report.figures import as_table, plot
    from ..report.style import save

    with replacing(folder / "result.json") as scratch:
        scratch.write_text(as_json(document), encoding="utf-8")
    write_table(as_table(result), folder / "result.csv")
    _export(result, folder / "trace.csv", None)
    for kind in ("timeline", "roofline"):
        save(plot(result, kind), folder / f"{kind}.png")
    for number, output in enumerate(result.outputs if with_outputs else ()):
        with replacing(folder / f"output{number}.npy") as scratch:
            np.save(scratch, output)
    announce(folder)


def tiling(kernel: str, words: Sequence[str], json_out: bool) -> None:
    flags = parse(find(kernel), words)
    arguments = {name: value for name, value in flags.arguments.items() if name != "seed"}
    request = Request.of(
        kernel, flags.inputs, arguments.pop("shapes", None), arguments.pop("dtype", None), arguments
    )
    plan, notes = request.tiling(), list(request.launch.notes)
    if json_out:
        print(as_json(plan | {"notes": notes}))
        return
    print_table((), _flat(plan or {"blocks": request.launch.blocks}), indent="")
    if notes:
        print("", *notes, sep="\n")


def _flat(plan: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in plan.items():
        if isinstance(value, dict):
            rows += _flat(value, f"{prefix}{name}.")
            continue
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        is_long = len(text) > _WIDEST_VALUE
        rows.append(
            (
                f"{prefix}{name}",
                f"{text[:_WIDEST_VALUE]} ... (all with --json)" if is_long else text,
            )
        )
    return rows


def report(subject: str, words: Sequence[str], out: Path, against: str | None, advise: bool) -> int:
    from ..report.page import write_report

    if subject.lower().endswith((".csv", ".parquet")):
        if words or against:
            raise Error("the report of a sweep takes no flags but --out.")
        write_report(subject, out)
        announce(out)
        return 0
    operator = find(subject)
    flags = parse(operator, words)
    result, other = _run(subject, flags), None
    if against is not None:
        try:
            changed = parse(operator, shlex.split(against))
        except ValueError as error:
            raise Error(f"--against cannot be split into flags: {error}.") from None
        figures = flags.arguments.get("set", {}) | changed.arguments.get("set", {})
        other = _run(
            subject,
            Flags(
                changed.inputs or flags.inputs,
                flags.arguments | changed.arguments | {"set": figures},
            ),
        )
    print(result.verdict)
    write_report(result, out, against=other, advice=_advice(result) if advise else None)
    announce(out)
    return _status(result)
