"""The command that holds a board's profile against the model."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..digits import duration, percent
from ..errors import Error
from ..files.tables import is_parquet, write_table
from ..profiles import compare as comparing
from ..profiles.comparison import FORMAT, Comparison
from ..profiles.folders import files_of
from ..profiles.mapping import Choices
from ..profiles.reading import HOW_TO_RECORD_SHAPES, PIPES
from . import flags, printing
from .printing import announce, print_paragraph, print_table, warn

_MOST_OPERATORS = 15
_MOST_OTHERS = 8
_MOST_CHAINS = 5
_MOST_TYPES = 4
_LEAST_SHARE = 0.01
_WIDEST_CELL = 56


def compare(
    profile: Path,
    hw: str,
    l2: str,
    figures: Sequence[str],
    operators: Sequence[str],
    outs: Sequence[Path],
    workers: int | None,
    as_json: bool,
) -> None:
    for out in outs:  # refused now, before the simulations
        if out.suffix.lower() not in (".csv", ".parquet", ".html"):
            raise Error(f"{out} must end in .csv or .parquet, or in .html for a report.")
        if out.suffix.lower() != ".html":
            is_parquet(out)
        if out.resolve() in map(Path.resolve, files_of(profile)):
            raise Error(f"--out would overwrite the profile {profile}. Choose another path.")
    comparison = comparing.compare(
        profile, hw, l2, workers, operators=_choices(operators), set=flags.figures(figures)
    )
    try:
        _print(comparison, as_json)
    finally:  # also if a reader such as `head` has had enough
        _write(comparison, outs)


def _print(comparison: Comparison, as_json: bool) -> None:
    warn(comparison.warnings)
    if as_json:
        print(_as_json(comparison))
    else:
        _print_totals(comparison)
        _print_savings(comparison.operators)
        _print_overestimates(comparison.operators)
        _print_chains(comparison)
        _print_bounds(comparison.operators)
        _print_unmodelled(comparison)
        _print_shapeless(comparison.operators)


def _write(comparison: Comparison, outs: Sequence[Path]) -> None:
    for out in outs:
        if out.suffix.lower() == ".html":
            from ..report.page import write_report  # with matplotlib, which nothing else needs

            write_report(comparison, out)
        else:
            write_table(comparison.operators.assign(format=FORMAT), out)
        announce(out)


def _choices(texts: Sequence[str]) -> Choices:
    """Read each ``TYPE=KERNEL``, which the flags of the kernel's knobs may follow."""
    choices = {}
    for text in texts:
        kind, _, command = (part.strip() for part in text.partition("="))
        kernel, dashes, knobs = command.partition(" --")
        if not kind or not kernel:
            raise Error(f"--operator takes TYPE=KERNEL, as in MyNorm=norm.py:norm, not {text!r}.")
        if kind in choices:
            raise Error(f"{kind} is mapped twice. Keep one.")
        try:
            words = shlex.split(dashes + knobs)
        except ValueError as error:
            raise Error(f"cannot read --operator {text!r}: {error}. Check its quotes.") from None
        operator, others = flags.subject(kernel.strip(), words)
        choices[kind] = operator, flags.parse(operator, others).arguments
    return choices


def _as_json(comparison: Comparison) -> str:
    return printing.as_json(
        {
            "chip": comparison.chip.name,
            "l2": comparison.l2,
            **comparison.totals,
            "step": comparison.step,
            "types": comparison.types.to_dict("records"),
            "operators": comparison.operators.to_dict("records"),
            "chains": comparison.chains.to_dict("records"),
            "chains_found": comparison.chains_found,
            "unmodelled": comparison.unmodelled.to_dict("records"),
            "warnings": comparison.warnings,
        }
    )


def _print_totals(comparison: Comparison) -> None:
    table, totals = comparison.operators, comparison.totals
    print(
        f"tasks     {table['calls'].sum():,} ({len(table):,} distinct), taking "
        f"{duration(totals['total_us'])}; {duration(totals['vector_us'])} on vector cores"
    )
    modelled = f"modelled  {percent(totals['modelled_share'])} of all time"
    if totals["vector_us"]:
        modelled += f" and {percent(totals['modelled_vector_share'])} of the vector time"
    print(f"{modelled} ({comparison.chip.name}, L2 {comparison.l2})")
    if comparison.step["measured_us"]:
        print_paragraph(comparison.verdict)


def _print_savings(operators: pd.DataFrame) -> None:
    slower = operators[operators["saving_us"] > 0]
    if len(slower):
        print_paragraph(
            "Operators, by the time that could be saved: calls x (median duration - prediction), "
            "if each ran as fast as its kernel does in the model. What L2 held is not recorded, "
            "and can change that several times over: see --l2."
        )
        _print_cases(slower, "saving_us", "saving us", _MOST_OPERATORS)


def _print_overestimates(operators: pd.DataFrame) -> None:
    faster = operators[operators["overestimate_us"] > 0]
    if len(faster):
        print_paragraph(
            "Overestimates: calls x (prediction - median duration). The board's kernel is better "
            "than the model's, or it found more in L2, or the model is wrong."
        )
        ranked = faster.sort_values("overestimate_us", ascending=False)
        _print_cases(ranked, "overestimate_us", "over us", _MOST_OTHERS)


def _print_bounds(operators: pd.DataFrame) -> None:
    bounded = operators[operators["bound_us"].notna()].sort_values("total_us", ascending=False)
    if len(bounded):
        print_paragraph(
            "Bounds, not predictions: the time that a task's bytes or operations take at the "
            "chip's peak rates. No kernel is faster, and most are much slower."
        )
        _print_cases(bounded, "total_us", "total us", _MOST_OTHERS, "bound_us", "bound us")


def _print_cases(
    cases: pd.DataFrame,
    rank: str,
    rank_heading: str,
    most: int,
    model: str = "predicted_us",
    model_heading: str = "model us",
) -> None:
    print_table(
        [rank_heading, "calls", "median us", model_heading, "of peak", "type", "inputs"],
        [
            (
                float(round(row[rank], 1)),
                row["calls"],
                row["time_us"],
                row[model],
                f"{row['percent_of_roof']:3.0f} % {row['roof']}" if row["percent_of_roof"] else "",
                _shortened(row["type"]),
                _shortened(row["inputs"]),
            )
            for row in cases.head(most).to_dict("records")
        ],
    )
    _print_more(len(cases) - most, "--out or --json")


def _print_chains(comparison: Comparison) -> None:
    if comparison.chains.empty:
        return
    print_paragraph(
        "Chains, by the time that fusing could save. A profile holds no data flow, so they are "
        "inferred from order, shapes and dtypes: check them against your code. A+B is one fused "
        "kernel; a reduction, in parentheses, stays as it is."
    )
    for row in comparison.chains.head(_MOST_CHAINS).to_dict("records"):
        print(f"  {row['chain']} on {row['tensor']}")
        print(
            f"    measured {row['calls']:,} x {duration(row['time_us'])}, "
            f"{percent(row['vector_share'])} of the vector time"
        )
        if row["reason"]:
            print(f"    not simulated: {row['reason']}")
        else:
            print(
                f"    model {duration(row['apart_us'])} apart and {duration(row['fused_us'])} "
                f"fused, which would save {duration(row['saving_us'])} in all"
            )
        if row["touched_by"]:
            print(f"    may also have to take in {_listed(row['touched_by'])}")
    _print_more(len(comparison.chains) - _MOST_CHAINS, "--json")
    if unsimulated := comparison.chains_found - len(comparison.chains):
        print(f"  {unsimulated:,} that take less time were not simulated")


def _print_unmodelled(comparison: Comparison) -> None:
    reasons = comparison.unmodelled
    if reasons.empty:
        return
    print_paragraph("Not modelled")
    print_table(
        ["% of time", "calls", "why", "types"],
        [
            (round(100 * row["share"], 1), row["calls"], row["reason"], _listed(row["types"]))
            for row in reasons.to_dict("records")
        ],
    )


def _print_shapeless(table: pd.DataFrame) -> None:
    """Show what a profile does hold about the kernels that it has no shapes for."""
    pipes = [f"aiv_{pipe}_time_us" for pipe in PIPES]
    is_shapeless = table["inputs"] + table["outputs"] == ""
    matters = table["total_us"] >= _LEAST_SHARE * table["total_us"].sum()
    timed = table[is_shapeless & matters].dropna(subset=pipes, how="all").head(_MOST_OPERATORS)
    if len(timed):
        print_paragraph("Measured times of the kernels without shapes, in us")
        rows = timed.assign(type=timed["type"].map(_shortened))[["time_us", *pipes, "type"]]
        print_table(["duration", *PIPES, "type"], rows.itertuples(index=False))
    if is_shapeless.all():
        print_paragraph(
            "A prediction needs an operator's type and shapes. msprof op records neither, and no "
            f"capture does for a kernel that is launched directly. {HOW_TO_RECORD_SHAPES} "
            "For a kernel of your own: perfmodel run FILE.py:NAME"
        )


def _print_more(count: int, flags: str) -> None:
    if count > 0:
        print(f"  and {count:,} more; see {flags}")


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."


def _listed(types: Sequence[str]) -> str:
    more = f" and {len(types) - _MOST_TYPES} more" if len(types) > _MOST_TYPES else ""
    return ", ".join(map(_shortened, types[:_MOST_TYPES])) + more
