"""A sweep's table on disk."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..errors import Error
from ..tables import is_parquet, numbers_in, read_table
from ..textfiles import check_format

FORMAT = 1
_TEXT = ("kernel", "chip", "inputs", "status", "reason", "point")
_TRUTH = {"true": True, "false": False, "": None}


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
    columns = {}
    for name in cells:
        text = cells[name].astype(str).str.strip()
        numbers = numbers_in(text, cells.attrs["delimiter"])
        if name not in _TEXT and (numbers.notna() | (text == "")).all():
            columns[name] = numbers
        elif name not in _TEXT and text.str.lower().isin(_TRUTH).all():
            columns[name] = text.str.lower().map(_TRUTH)
        else:
            columns[name] = text.str.removeprefix("'")
    table = pd.DataFrame(columns)
    if not pd.api.types.is_numeric_dtype(table["time_us"]):
        line = table.index[numbers_in(cells["time_us"]).isna() & (table["time_us"] != "")][0]
        raise Error(
            f"{path}, line {line}: time_us is {table['time_us'][line]!r}, which is no number."
        )
    return table.assign(status=table["status"].str.lower()).reset_index(drop=True)


def set_aside(path: Path) -> Path:
    """Keep a copy of a file that is about to lose rows, and return where it is."""
    names = (
        path.with_name(f"{path.stem}.old{number}{path.suffix}") for number in itertools.count(1)
    )
    copy = next(name for name in names if not name.exists())
    copy.write_bytes(path.read_bytes())
    return copy
