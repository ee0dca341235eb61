"""Tables on disk, as CSV or Parquet: written so that no cell is a formula, and read as saved."""

from __future__ import annotations

import csv
import importlib.util
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import Error
from .text import read_text, replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_ROWS_SAMPLED = 200
_SPACES = " \xa0\u202f\u2019'"
_NUMBER_WITH = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}(?P<by>[{grouping}{_SPACES}])\d{{3}}((?P=by)\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, grouping in ((".", ","), (",", "."))
}
"""By decimal mark: a number whose thousands may be grouped by the other mark, or by spaces."""


def is_parquet(path: Path) -> bool:
    """Return which of the two formats a path asks for, refusing any other."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise Error(f"{path} must end in .csv or .parquet.")
    if suffix == ".parquet" and not importlib.util.find_spec("pyarrow"):
        raise Error("Parquet needs pyarrow. Install it with: pip install pyarrow")
    return suffix == ".parquet"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV or Parquet. In CSV, text that a spreadsheet would run gets a leading quote."""
    as_parquet = is_parquet(path)
    table = table.copy()
    for name in table.columns:
        if pd.api.types.is_numeric_dtype(table[name]):
            continue
        if not as_parquet:
            table[name] = table[name].map(_as_text)
        elif table[name].dropna().map(type).nunique() > 1:  # a Parquet column has one type
            table[name] = table[name].map(str, na_action="ignore")
    with replacing(path) as scratch:
        if as_parquet:
            table.to_parquet(scratch, index=False)
        else:
            table.rename(columns=_as_text).to_csv(scratch, index=False)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def read_table(
    path: Path,
    is_header: Callable[[Sequence[str]], bool],
    what: str,
    wanted: Callable[[str], object] = bool,
) -> pd.DataFrame:
    """Return a CSV file's cells as text, under lower-case names and indexed by line number.

    The header is the first line that `is_header` accepts, with any of the usual delimiters.
    Empty rows and repeats of the header are dropped, and so are columns that are not `wanted`.
    `what` names the kind of file in errors. Read the columns of numbers with `numbers_in`.
    """
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
            names = [_column_name(cell) for cell in cells]
            if is_header(names):
                kept = {name: names.index(name) for name in names if name and wanted(name)}
                table = _table(_rows(path, lines, number, delimiter, names), kept)
                table.attrs = {"path": path, "marks": _usual_marks(table, delimiter)}
                return table
    if not any(map(str.strip, lines)):
        raise Error(f"{path} is empty. Give {what}.")
    raise Error(f"{path} is not {what}: none of its first {_HEADER_WITHIN} lines is its header.")


def _column_name(cell: str) -> str:
    return " ".join(cell.lower().split()).strip('"\ufeff')


def _table(rows: Iterable[tuple[int, list[str]]], columns: dict[str, int]) -> pd.DataFrame:
    """Gather the columns at these positions. Equal cells share their memory."""
    numbers: list[int] = []
    cells: list[str] = []
    for number, row in rows:
        numbers.append(number)
        cells += map(sys.intern, map(row.__getitem__, columns.values()))
    grid = np.array(cells, dtype=object).reshape(len(numbers), len(columns))
    return pd.DataFrame(grid, np.array(numbers, dtype=int), list(columns), dtype=object)


def _rows(
    path: Path, lines: list[str], header: int, delimiter: str, names: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below line `header` with its line number, and with a cell for each name."""
    # Only a quote that is never closed makes a row reach into the blank line that is added.
    below = (line + "\n" for line in [*lines[header:], ""])
    reader, width = csv.reader(below, delimiter=delimiter, skipinitialspace=True), len(names)
    last = header
    try:
        for cells in reader:
            number, last = last + 1, header + reader.line_num
            if last > len(lines) and any(map(str.strip, lines[number:])):
                raise Error(
                    f"{path}, line {number}, opens a quote that is never closed, and so hides the "
                    "rows below. Close it."
                )
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise Error(
                        f"{path}, line {number}, has {len(cells)} cells under {width} names. "
                        f"Quote the cells that hold {delimiter!r}."
                    )
                cells = (cells + [""] * width)[:width]
            if any(map(str.strip, cells)) and not _repeats_header(cells, names):
                yield number, cells
    except csv.Error as error:
        raise Error(f"{path}, line {last + 1}, is not CSV: {error}. Check its quotes.") from None


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    return all(_column_name(cell) == name for cell, name in zip(cells, names, strict=True))


def numbers_in(cells: pd.Series) -> pd.Series:
    """Read a column of `read_table` as numbers, with NaN for whatever is none.

    Whether 1,234 has a decimal comma is settled by the rest of its column, or else by what
    commas mean elsewhere in its file. If neither shows it, the number is refused.
    """
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    texts = [text.strip().lstrip("'").replace("\u2212", "-") for text in distinct]
    with_comma = [text for text in texts if "," in text]
    sample = with_comma[:_ROWS_SAMPLED] + texts[:_ROWS_SAMPLED]
    shown = set(_votes(sample))
    unclear = next((text for text in sample if _is_unclear(text)), None)
    if unclear and not shown:
        shown = set(cells.attrs["marks"]["," if "," in unclear else "."])
    if unclear and len(shown) != 1:
        raise Error(
            f"{cells.attrs['path']}, line {cells.index[codes == texts.index(unclear)][0]}: the "
            f"separator in {unclear!r} may be a decimal mark or may group thousands. "
            "Save the numbers with a decimal point and no other separators."
        )
    mark = "," if shown == {","} else "."
    values = np.array([_number(text, mark) for text in texts], dtype=float)
    return pd.Series(values[codes], cells.index, name=cells.name)


def _marks(text: str) -> str:
    """Return the decimal marks with which this text is a number."""
    return "".join(mark for mark, pattern in _NUMBER_WITH.items() if pattern.fullmatch(text))


def _is_unclear(text: str) -> bool:
    return ("," in text or "." in text) and len(_marks(text)) > 1


def _votes(texts: Iterable[str]) -> Counter[str]:
    """Count the numbers that can be read in only one way, by their decimal mark."""
    return Counter(marks for text in texts if len(marks := _marks(text.strip())) == 1)


def _usual_marks(table: pd.DataFrame, delimiter: str) -> dict[str, str]:
    """Return the decimal mark of the numbers that hold a point, and of those that hold a comma."""
    sample = table.head(_ROWS_SAMPLED).to_numpy().ravel()
    # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
    marks = {".": ".", ",": "," if delimiter == ";" else ""}
    for separator, default in marks.items():
        votes = _votes(text for text in sample if separator in text)
        marks[separator] = max(votes, key=votes.__getitem__, default=default)
    return marks


def _number(text: str, usual_mark: str) -> float:
    if usual_mark == "." and "_" not in text:  # float() would take 1_0 for ten
        with suppress(ValueError):
            return float(text)
    if marks := _marks(text):
        mark = usual_mark if usual_mark in marks else marks
        with suppress(ValueError):
            return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return float(text) if text.lower() in ("inf", "-inf") else math.nan
