"""Tables on disk, as CSV or Parquet: written so that no cell is a formula, and read as saved."""

from __future__ import annotations

import csv
import importlib.util
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .errors import Error
from .textfiles import read_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}([. \xa0\u202f]\d{3})+),\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d+)?")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is whole."""
    scratch = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise Error(
            f"cannot write {path}: {error.strerror or error}. Choose another path."
        ) from None
    finally:
        if scratch.is_file():
            scratch.unlink()


def is_parquet(path: Path) -> bool:
    """Return which of the two formats a path asks for, refusing any other."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise Error(f"{path} must end in .csv or .parquet.")
    if suffix == ".parquet" and not importlib.util.find_spec("pyarrow"):
        raise Error("Parquet needs pyarrow. Install it with: pip install pyarrow")
    return suffix == ".parquet"


def write_table(table: pd.DataFrame, path: Path) -> None:
    as_parquet = is_parquet(path)
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    with replacing(path) as scratch:
        if as_parquet:
            mixed = [name for name in text if table[name].dropna().map(type).nunique() > 1]
            table.assign(
                **{str(name): table[name].map(str, na_action="ignore") for name in mixed}
            ).to_parquet(scratch, index=False)
        else:
            safe = table.assign(**{str(name): table[name].map(_as_text) for name in text})
            safe.rename(columns=_as_text).to_csv(scratch, index=False)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def read_table(path: Path, is_header: Callable[[Sequence[str]], bool], what: str) -> pd.DataFrame:
    """Return a CSV file's cells as text, under lower-case names and indexed by line number.

    The header is the first line that `is_header` accepts, with any of the usual delimiters.
    Empty rows and repeats of the header are dropped. `what` names the kind of file in errors.
    """
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [" ".join(cell.lower().split()) for cell in cells]
            if is_header(names):
                return _rows(path, lines[number + 1 :], delimiter, names, number + 2)
    raise Error(f"{path} is not {what}: none of its first {_HEADER_WITHIN} lines is its header.")


def _rows(
    path: Path, lines: list[str], delimiter: str, names: list[str], first: int
) -> pd.DataFrame:
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True)
    rows, numbers, width = [], [], len(names)
    try:
        for cells in reader:
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise Error(
                        f"{path}, line {first + reader.line_num - 1}, has {len(cells)} cells under "
                        f"{width} names. Quote the cells that hold {delimiter!r}."
                    )
                cells = (cells + [""] * width)[:width]
            if "".join(cells).strip() and (cells[0].lower(), cells[-1].lower()) != (
                names[0],
                names[-1],
            ):
                rows.append(cells)
                numbers.append(first + reader.line_num - 1)
    except csv.Error as error:
        raise Error(f"{path}, line {first + reader.line_num - 1}, is not CSV: {error}.") from None
    table = pd.DataFrame(rows, columns=names, index=numbers, dtype=object)
    table = table.loc[:, ~table.columns.duplicated()].drop(columns="", errors="ignore")
    table.attrs["delimiter"] = delimiter
    return table


def numbers_in(cells: pd.Series, delimiter: str = ",") -> pd.Series:
    """Read a column of text as numbers, with NaN for whatever is none.

    A comma is a decimal mark unless the column shows that it groups thousands.
    """
    text = cells.astype(str).str.strip().str.lstrip("'")
    plain = pd.to_numeric(text, errors="coerce")
    with_comma = text[plain.isna() & text.str.contains(",", regex=False)]
    if with_comma.empty:
        return plain
    may_group = with_comma.str.fullmatch(_GROUPED.pattern).all()
    has_points = text.str.contains(".", regex=False).any()
    if may_group and (has_points or (delimiter == "," and with_comma.size < plain.count())):
        return pd.to_numeric(text.str.replace(",", "", regex=False), errors="coerce")
    is_decimal = text.str.fullmatch(_DECIMAL_COMMA.pattern)
    decimal = text[is_decimal].str.replace(r"[. \xa0\u202f]", "", regex=True).str.replace(",", ".")
    return plain.fillna(pd.to_numeric(decimal, errors="coerce"))
