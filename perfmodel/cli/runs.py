"""The commands that make or plan a single run."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.summary import pipes_in
from ..digits import counted, duration, percent, size
from ..errors import Error, HazardError
from ..files.tables import write_table
from ..files.text import replacing
from ..findings import Finding, describe_all
from ..launch.result import Result, is_faulty
from ..launch.unused import unused_in_run
from ..operators.declare import Operator
from ..operators.request import Request
from ..operators.run import run_request, run_with_values_if_needed
from .flags import Flags, parse, parse_program, subject
from .printing import announce, as_json, print_table, warn

if TYPE_CHECKING:
    from ..cpp.program import ProgramRun
    from ..explore.advice import Steps

_MOST_LINES = 5
_WIDEST_CODE = 70
_WIDEST_VALUE = 100
_LEAST_SHARE = 0.02
_VALUES = {True: "match the reference", False: "WRONG", None: "not checked: no reference"}


def _request(operator: Operator, flags: Flags) -> Request:
    """Ask for a run whose hazards come back with its result, where there is one."""
    settings = dict(flags.arguments)
    if not settings.get("timing_only"):
        settings.setdefault("check", "warn")
    shapes, dtype = settings.pop("shapes", None), settings.pop("dtype", None)
    seed = settings.pop("seed", 0)
    return Request.of(operator, flags.inputs, shapes, dtype, settings, seed)


def _advice(result: Result) -> Steps | None:
    from ..explore.advice import advise

    if is_faulty(result):
        return None
    print("trying other settings, for advice; this can take a minute", file=sys.stderr)
    return advise(result)


def run(
    kernel: str,
    words: Sequence[str],
    json_out: bool,
    advise: bool,
    out: Path | None,
    trace: Path | None,
    trace_cores: str | None,
) -> int:
    if _is_program(kernel):
        if advise or out or trace or trace_cores:
            raise Error("a whole program takes no --advise, --out or --trace. Use cpp.run.")
        return _run_program(kernel, words, json_out)
    operator, words = subject(kernel, words)
    flags = parse(operator, words)
    cores = _cores_to_trace(trace, trace_cores)
    try:
        result = run_request(_request(operator, flags))
        advice = _advice(result) if advise else None
    except HazardError as error:
        if json_out:
            empty = dict.fromkeys(("time_us", "cycles", "bound", "tiling"))
            print(as_json(empty | {"correct": False, "findings": _findings(error.findings)}))
        raise
    document = _document(result, advice)
    unused = unused_in_run(result.simulation.timeline)
    warn(unused)
    if json_out:
        print(as_json(document))
    else:
        _print_result(result, advice, warned=unused)
    if trace:
        _export(result, trace, cores)
    if out:
        _save(result, document, out, with_outputs=bool(flags.inputs))
    return int(is_faulty(result))


def _is_program(subject: str) -> bool:
    return subject.endswith((".asc", ".cpp", ".cc"))


def _program(path: str, words: Sequence[str]) -> ProgramRun:
    from .. import cpp

    arguments, settings = parse_program(Path(path), words)
    settings.setdefault("check", "warn")
    return cpp.run(path, *arguments, **settings)


def _run_program(path: str, words: Sequence[str], json_out: bool) -> int:
    program = _program(path, words)
    if json_out:
        launches = [_document(each, None) for each in program.results]
        ending = {name: getattr(program, name) for name in ("passed", "status", "output")}
        print(as_json(ending | {"time_us": program.time_us, "launches": launches}))
        return int(not program.passed)
    print(program.output, end="")
    for number, result in enumerate(program.results, 1):
        print(f"\nlaunch {number} of {len(program.results)}")
        _print_result(result, None, warned=())
    print(f"\n{Path(path).name} ended with status {program.status}")
    return int(not program.passed)


def _findings(findings: list[Finding]) -> list[dict[str, Any]]:
    return [asdict(each) for each in findings]


def _document(result: Result, advice: Steps | None) -> dict[str, Any]:
    simulation = result.simulation
    document = {"kernel": simulation.name, "chip": simulation.options.chip.name} | result.summary
    document |= {
        name: getattr(result, name)
        for name in ("verdict", "correct", "mismatch", "tiling", "notes")
    }
    document["findings"] = _findings(result.findings)
    if advice is not None:
        document["advice"] = [asdict(each) | {"flags": each.flags} for each in advice]
        document["advice_caveat"] = advice.caveat
    return document


def _pipe(summary: dict[str, Any], prefix: str, pipe: str) -> str:
    time_us, ratio = summary[f"{prefix}_{pipe}_time_us"], summary[f"{prefix}_{pipe}_ratio"]
    return f"{pipe} {duration(time_us)} ({percent(ratio)})"


def _level(summary: dict[str, Any], level: str) -> str:
    nbytes, rate = summary[f"{level}_bytes"], summary[f"{level}_gb_s"]
    return f"{level.upper()} {size(nbytes)} at {rate:,.0f} GB/s"


def _print_result(result: Result, advice: Steps | None, warned: Sequence[str]) -> None:
    blocks = counted(result.summary["blocks"], "block")
    print(f"{result.verdict}\n{result.simulation.title}, {blocks}, {result.engine} engine\n")
    _print_figures(result)
    _print_lines(result)
    if advice:
        print("\nadvice")
        for step in advice:
            print(f"  {step}\n    add: {step.flags}")
    if advice is not None and advice.caveat:
        print(f"\nadvice is incomplete: {advice.caveat}")
    elif advice is not None and not advice:
        print("\nadvice: no change to a knob gains more than the model's error")
    print("", *(note for note in result.notes if note not in warned), sep="\n")
    _print_faults(result)


def _print_faults(result: Result) -> None:
    """These come last, where the eye lands."""
    if result.findings:
        print(f"\n{describe_all(result.findings)}")
    if result.mismatch:
        print(f"\nwrong values: {result.mismatch}")


def _values(result: Result) -> str:
    options = result.simulation.options
    if result.simulation.hazards:
        return "UNDEFINED on a board: see the hazards below"
    if not options.timing_only:
        return _VALUES[result.correct]
    return "not computed" if options.checks_hazards else "not computed, and races not looked for"


def _print_figures(result: Result) -> None:
    summary, limits = result.summary, result.simulation.verdict.limits
    shares = [f"{name} {percent(share)}" for name, share in limits.items() if share >= _LEAST_SHARE]
    traffic = ", ".join(_level(summary, level) for level in ("hbm", "l2"))
    has_cube = result.simulation.has_cube
    rows = [
        ("values", _values(result)),
        ("limits", ", ".join(shares)),
        *(
            (
                f"{prefix} pipes" if has_cube else "pipes",
                ", ".join(_pipe(summary, prefix, x) for x in pipes),
            )
            for prefix, pipes in pipes_in(summary).items()
        ),
        ("traffic", f"{traffic}; {size(summary['requested_bytes'])} requested"),
    ]
    print_table((), rows, indent="")


def _print_lines(result: Result) -> None:
    lines = result.lines.head(_MOST_LINES)
    if lines.empty:
        return
    # Built-in kernels share their helpers, whose code says less than the operations do.
    details = (
        lines["operations"] if result.simulation.is_built_in else lines["code"].str[:_WIDEST_CODE]
    )
    print("\ntime by source line, on the critical path")
    print_table((), zip(map(duration, lines["time_us"]), lines["source"], details, strict=True))


def _cores_to_trace(trace: Path | None, text: str | None) -> list[int] | None:
    if text is None:
        return None
    if trace is None:
        raise Error("--trace-cores chooses what --trace writes. Add --trace FILE.")
    try:
        return [int(each) for each in text.split(",")]
    except ValueError:
        raise Error(f"--trace-cores takes core numbers such as 0,1, not {text!r}.") from None


def _export(result: Result, path: Path, cores: list[int] | None) -> None:
    from ..report.export import export_trace

    export_trace(result, path, cores=cores)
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
    operator, words = subject(kernel, words)
    request = _request(operator, parse(operator, words))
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
        if len(text) > _WIDEST_VALUE:
            text = f"{text[:_WIDEST_VALUE]} ... (all with --json)"
        rows.append((f"{prefix}{name}", text))
    return rows


def report(kernel: str, words: Sequence[str], out: Path, against: str | None, advise: bool) -> int:
    from ..report.page import write_report

    if kernel.lower().endswith((".csv", ".parquet")):
        if words or against:
            raise Error("the report of a sweep takes no flags but --out.")
        write_report(kernel, out)
        announce(out)
        return 0
    if _is_program(kernel):
        if against:
            raise Error("the report of a whole program takes no --against. Make two reports.")
        program = _program(kernel, words)
        program.require_launches()
        # A page shows one launch: the first that is faulty, or else the longest.
        shown = next(
            filter(is_faulty, program.results), max(program.results, key=lambda x: x.time_us)
        )
        print(shown.verdict)
        _print_faults(shown)
        write_report(shown, out)
        announce(out)
        return int(not program.passed)
    operator, words = subject(kernel, words)
    flags = parse(operator, words)
    try:
        changed = None if against is None else parse(operator, shlex.split(against))
    except ValueError as error:
        raise Error(f"--against cannot be split into flags: {error}.") from None
    result = run_with_values_if_needed(_request(operator, flags))
    other = None
    if changed is not None:
        other = run_with_values_if_needed(_request(operator, changed.over(flags)))
    print(result.verdict)
    for each in filter(None, (result, other)):
        _print_faults(each)
    write_report(result, out, against=other, advice=_advice(result) if advise else None)
    announce(out)
    return int(is_faulty(result) or (other is not None and is_faulty(other)))
