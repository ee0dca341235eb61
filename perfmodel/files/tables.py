"""Tables on disk, as CSV or Parquet: written so that no cell is a formula, and read as saved."""

from __future__ import annotations

import csv
import importlib.util
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import Error
from .text import read_text, replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_ROWS_SAMPLED = 200
_LAST_LINE = 'end"'
"""Put below a file's own lines. It is a row of its own, unless it closes a quote left open."""
_SPACES = " \xa0\u202f\u2019'"
_NUMBER_WITH = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}(?P<by>[{grouping}{_SPACES}])\d{{3}}((?P=by)\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, grouping in ((".", ","), (",", "."))
}
"""By decimal mark: a number whose thousands may be grouped by the other mark, or by spaces."""


@dataclass(frozen=True)
class Source:
    """Where a table of `read_table` came from. It is the table's ``attrs["source"]``."""

    path: Path
    titles: Mapping[str, str]
    """Each column's name as the file spells it."""
    marks: Mapping[str, str]
    """The decimal mark of the file's numbers that hold a point, and of those with a comma."""
    short_lines: Sequence[int]
    """Rows that end before a column that most rows fill. Any of their cells may be the lost one."""
    has_more: bool
    """Whether the file has text that is not in the table: a title, or another column."""

    def __deepcopy__(self, _: object) -> Source:
        return self  # pandas copies `attrs` at every step


def is_parquet(path: Path) -> bool:
    """Return which of the two formats a path asks for, refusing any other."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise Error(f"{path} must end in .csv or .parquet.")
    if suffix == ".parquet" and not importlib.util.find_spec("pyarrow"):
        raise Error("Parquet needs pyarrow. Install it with: pip install pyarrow")
    return suffix == ".parquet"


def write_table(table: pd.DataFrame, path: Path, verbatim: Collection[str] = ()) -> None:
    """Write CSV or Parquet. In CSV, text that a spreadsheet would run gets a leading quote.

    The `verbatim` columns were read from this file, and go back as their author wrote them.
    """
    as_parquet = is_parquet(path)
    table = table.copy()
    for name in table.columns:
        if pd.api.types.is_numeric_dtype(table[name]):
            continue
        if not as_parquet:
            table[name] = table[name] if name in verbatim else table[name].map(_as_text)
        elif table[name].dropna().map(type).nunique() > 1:  # a Parquet column has one type
            table[name] = table[name].map(str, na_action="ignore")
    with replacing(path) as scratch:
        if as_parquet:
            table.to_parquet(scratch, index=False)
        else:
            names = [name if name in verbatim else str(_as_text(name)) for name in table.columns]
            text = table.to_csv(index=False, header=names)
            # With a byte order mark, neither a spreadsheet nor `read_text` has to guess.
            encoding = "utf-8-sig" if verbatim and not text.isascii() else "utf-8"
            scratch.write_text(text, encoding, newline="")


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
    lines = read_text(path, is_table=True).split("\n")
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
            if is_header([_column_name(cell) for cell in cells]):
                return _table(path, lines, number, delimiter, cells, wanted)
    if not any(map(str.strip, lines)):
        raise Error(f"{path} is empty. Give {what}.")
    raise Error(f"{path} is not {what}: none of its first {_HEADER_WITHIN} lines is its header.")


def _column_name(cell: str) -> str:
    return " ".join(cell.lower().split()).strip('"\ufeff')


def _table(
    path: Path,
    lines: list[str],
    header: int,
    delimiter: str,
    titles: list[str],
    wanted: Callable[[str], object],
) -> pd.DataFrame:
    """Return the rows below line `header`, in the first column of each wanted name."""
    names = [_column_name(title) for title in titles]
    rows = _parsed(path, lines, header, delimiter)
    is_filled = rows.to_numpy() != ""
    if (is_long := is_filled[:, len(names) :].any(axis=1)).any():
        raise Error(
            f"{path}, line {rows.index[is_long][0]}, has "
            f"{is_filled[is_long][0].nonzero()[0][-1] + 1} cells under {len(names)} names. "
            f"Quote the cells that hold {delimiter!r}."
        )
    is_row = ~(_reads_as(rows, [""] * len(names)) | _reads_as(rows, names))
    rows, is_filled = rows[is_row], is_filled[is_row]
    kept = {name: names.index(name) for name in names if name and wanted(name)}
    table = rows[list(kept.values())].set_axis(list(kept), axis="columns")
    # The parser pads short rows, so the cells of those that may be short are counted again.
    usual = max((2 * is_filled.sum(axis=0) >= max(len(rows), 1)).nonzero()[0], default=0)
    short_lines = [
        number
        for number in rows.index[~is_filled[:, usual:].any(axis=1)]
        if len(next(csv.reader(_from(lines, number), delimiter=delimiter))) <= usual
    ]
    has_title = any(line.strip(delimiter + " ") for line in lines[: header - 1])
    table.attrs["source"] = Source(
        path,
        {name: titles[position].strip() for name, position in kept.items()},
        _usual_marks(table, delimiter),
        short_lines,
        has_title or bool(np.delete(is_filled, list(kept.values()), axis=1).any()),
    )
    return table


def _from(lines: list[str], number: int) -> Iterable[str]:
    return (lines[each][: csv.field_size_limit()] for each in range(number - 1, len(lines)))


def _parsed(path: Path, lines: list[str], header: int, delimiter: str) -> pd.DataFrame:
    """Return every cell from line `header` on, indexed by the line on which its row starts."""
    below = [*lines[header - 1 :], _LAST_LINE]
    try:
        rows = pd.read_csv(
            io.BytesIO("\n".join(below).encode()),
            sep=delimiter,
            names=range(max(line.count(delimiter) for line in below) + 1),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise Error(f"{path} is not CSV: {str(error).strip()}. Check its quotes.") from None
    heights = np.ones(len(rows), int)
    if len(rows) < len(below):  # some cells hold line breaks
        heights += rows.map(lambda cell: cell.count("\n")).to_numpy().sum(axis=1)
    rows.index = pd.Index(header + heights.cumsum() - heights)
    if heights[-1] == 1:
        return rows.iloc[:-1]
    if any(map(str.strip, lines[rows.index[-1] :])):
        raise Error(
            f"{path}, line {rows.index[-1]}, opens a quote that is never closed, and so hides the "
            "rows below. Close it."
        )
    rows.iloc[-1] = [cell.partition("\n")[0] for cell in rows.iloc[-1]]  # the file was cut off
    return rows


def _reads_as(rows: pd.DataFrame, names: list[str]) -> NDArray[np.bool_]:
    """Return which rows hold just these names, in any case and with any padding."""
    matches = np.ones(len(rows), bool)
    for position, name in enumerate(names):
        cells = rows[position][matches]
        matches[matches] = cells.isin([x for x in cells.unique() if _column_name(x) == name])
    return matches


def numbers_in(cells: pd.Series) -> pd.Series:
    """Read a column of `read_table` as numbers, with NaN for whatever is none.

    Whether 1,234 has a decimal comma is settled by the rest of its column, or else by what
    commas mean elsewhere in its file. If neither shows it, the number is refused.
    """
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    texts = [text.strip().lstrip("'").replace("\u2212", "-") for text in distinct]
    with_comma = [text for text in texts if "," in text]
    sample = with_comma[:_ROWS_SAMPLED] + texts[:_ROWS_SAMPLED]
    shown, source = set(_votes(sample)), cells.attrs["source"]
    unclear = next((text for text in sample if _is_unclear(text)), None)
    if unclear and not shown:
        shown = set(source.marks["," if "," in unclear else "."])
    if unclear and len(shown) != 1:
        raise Error(
            f"{source.path}, line {cells.index[codes == texts.index(unclear)][0]}: the "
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
