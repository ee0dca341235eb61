"""A sweep's table on disk."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..errors import Error
from ..files.tables import is_parquet, numbers_in, read_table
from ..files.text import check_format

FORMAT = 1
_TEXT = ("kernel", "chip", "inputs", "status", "reason", "point")
_NUMBER_ENDINGS = ("_us", "_ratio", "_bytes", "_gb_s", "flops", "cycles", "percent_of_roof")
_TRUTH = {"true": True, "false": False}
_MISSING = ("", "-", "nan", "na", "n/a", "#n/a", "null")


def read_results(path: Path) -> pd.DataFrame:
    """Read back what a sweep or a run wrote, even if a spreadsheet has saved it since."""
    table = _read_parquet(path) if is_parquet(path) else _read_csv(path)
    for version in table["format"].dropna().unique():
        check_format(path, version, FORMAT)
    return table


def knob_columns(table: pd.DataFrame) -> list[str]:
    """Return the swept knobs, which come first."""
    return list(itertools.takewhile(lambda name: name != "time_us", table.columns))


def _is_header(names: Iterable[str]) -> bool:
    return {"time_us", "status", "format"} <= set(names)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {error}") from None
    if not _is_header(table.columns):
        raise Error(f"{path} is not a table of perfmodel results.")
    return table


def _read_csv(path: Path) -> pd.DataFrame:
    cells = read_table(path, _is_header, "a table of perfmodel results")
    # A note or a total that somebody added below the rows has neither a format nor a status.
    cells = cells[~(_is_missing(cells["format"]) & _is_missing(cells["status"]))]
    table = pd.DataFrame({name: _typed(cells[name]) for name in cells})
    figures = itertools.dropwhile(lambda name: name != "time_us", table.columns)
    for name in ("format", *(name for name in figures if name.endswith(_NUMBER_ENDINGS))):
        _require_numbers(path, cells[name])
    return table.assign(status=table["status"].str.lower()).reset_index(drop=True)


def _require_numbers(path: Path, cells: pd.Series) -> None:
    others = cells[numbers_in(cells).isna() & ~_is_missing(cells)]
    if not others.empty:
        raise Error(
            f"{path}, line {others.index[0]}: {cells.name} is {others.iloc[0]!r}, which is no "
            "number. Correct it, or delete the row."
        )


def _is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.strip().str.lower().isin(_MISSING)


def _typed(cells: pd.Series) -> pd.Series:
    """Return a column as numbers or truth values if all of it is such, and else as text."""
    text, is_missing = cells.astype(str).str.strip(), _is_missing(cells)
    if cells.name not in _TEXT:
        numbers = numbers_in(cells)
        if (numbers.notna() | is_missing).all():
            is_whole = numbers.abs().lt(2**53).all() and numbers.eq(numbers.round()).all()
            return numbers.astype(int) if is_whole else numbers
        if (text.str.lower().isin(_TRUTH) | is_missing).all():
            return text.str.lower().map(_TRUTH.get)
    return text.str.removeprefix("'")


def set_aside(path: Path) -> Path:
    """Keep a copy of a file that is about to lose rows, and return where it is."""
    names = (
        path.with_name(f"{path.stem}.old{number}{path.suffix}") for number in itertools.count(1)
    )
    copy = next(name for name in names if not name.exists())
    copy.write_bytes(path.read_bytes())
    return copy
