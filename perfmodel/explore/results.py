"""A sweep's table on disk, and which of its columns are knobs, figures or its user's."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..analysis.roofs import ROOFS
from ..errors import Error
from ..files.tables import is_parquet, numbers_in, read_table
from ..files.text import check_format

FORMAT = 1
ALWAYS = ("time_us", "status", "reason", "kernel", "chip")
"""The columns that every run fills."""
FIGURES = (
    *("cycles", "engine", "bound", "limit", "blocks", "aiv_time_us", "balance", "instructions"),
    *("flops", "requested_bytes", "l2_bytes", "hbm_bytes", "hbm_read_bytes", "hbm_write_bytes"),
    *("gflops", "l2_gb_s", "hbm_gb_s", "peak_gflops", "l2_peak_gb_s", "hbm_peak_gb_s"),
    *("roof", "percent_of_roof"),
)
"""Those that every finished run fills, beside the two of each of its pipes."""
_OF_THE_CUBE = ("aic_time_us", "cube_flops")
_OF_THE_ROOFS = (
    *("nearest_peak", "percent_of_peak", "peak_dtype", "cores_in_use"),
    *(roof.column for roof in ROOFS),
)
"""Every finished run fills these too, but the files of earlier releases lack them."""
_OF_A_PIPE = re.compile(r"ai[vc]_\w+_(time_us|ratio)")
_OURS = frozenset(
    {*ALWAYS, *FIGURES, *_OF_THE_CUBE, *_OF_THE_ROOFS}
    | {"correct", "inputs", "is_default", "swept", "point", "format"}
)
_TEXT = ("kernel", "chip", "inputs", "status", "reason", "swept", "point")
_WORDS = (
    *(*_TEXT, "engine", "bound", "limit", "roof", "nearest_peak", "peak_dtype"),
    *("correct", "is_default"),
)
_TRUTH = {"true": True, "false": False}
STATUSES = ("ok", "wrong", "hazard", "infeasible", "crashed")
_CHOICES = {"status": STATUSES, "correct": tuple(_TRUTH), "is_default": tuple(_TRUTH)}
_MISSING = ("", "-", "nan", "na", "n/a", "#n/a", "null")


class StoredResults(NamedTuple):
    """A file of results."""

    table: pd.DataFrame
    as_written: pd.DataFrame
    """The same cells as the file has them, under the names as it spells them."""
    has_more: bool
    """Whether the file also has a title, a note among its rows, or a column without a name."""


def read_results(path: Path) -> pd.DataFrame:
    """Read back what a sweep or a run wrote, even if a spreadsheet has saved it since."""
    return read_stored(path).table


def read_stored(path: Path) -> StoredResults:
    stored = _read_parquet(path) if is_parquet(path) else _read_csv(path)
    for version in stored.table["format"].dropna().unique():
        check_format(path, version, FORMAT)
    knobs = swept_columns(stored.table)
    for name, words in _CHOICES.items():
        if name in stored.table and name not in knobs:
            _require_one_of(path, stored, name, words)
    return stored


def is_outcome(name: object) -> bool:
    """Return whether a run fills a column, which is then neither a knob nor its user's."""
    return name in _OURS or bool(_OF_A_PIPE.fullmatch(str(name)))


def swept_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that a sweep has recorded as its knobs."""
    present = {str(name).lower(): name for name in table.columns}
    recorded = " ".join(table["swept"].dropna().unique()) if "swept" in table else ""
    return [present[name] for name in dict.fromkeys(recorded.lower().split()) if name in present]


def knob_columns(table: pd.DataFrame) -> list[str]:
    """Return the swept knobs, wherever their columns have been moved."""
    swept = swept_columns(table)
    if swept and not table.duplicated(swept).any():
        return swept
    # Without a record, or where tables were joined under a label of the user's, knobs come first.
    leading = list(itertools.takewhile(lambda name: name != "time_us", table.columns))
    if not swept and ("status" in leading or not leading) and "point" in table:
        leading = list(table.columns)  # a sweep of an earlier release, in another order
    elif "engine" in leading:  # the one figure that is a setting too
        swept = [*swept, "engine"]
    return list(dict.fromkeys([*(x for x in leading if x in swept or not is_outcome(x)), *swept]))


def _is_header(names: Iterable[str]) -> bool:
    return {"time_us", "status", "format"} <= set(names)


def _read_parquet(path: Path) -> StoredResults:
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {error}") from None
    if not _is_header(table.columns):
        raise Error(f"{path} is not a table of perfmodel results.")
    return StoredResults(table, table, has_more=any(table.index.names))


def _read_csv(path: Path) -> StoredResults:
    cells = read_table(path, _is_header, "a table of perfmodel results")
    source = cells.attrs["source"]
    # A note or a total that somebody added below the rows has neither a format nor a status.
    is_note = _is_missing(cells["format"]) & _is_missing(cells["status"])
    cells = cells[~is_note]
    table = pd.DataFrame({name: _typed(cells[name]) for name in cells.columns})
    knobs = swept_columns(table)
    for name in filter(is_outcome, cells.columns):
        if name not in (*_WORDS, *knobs) and table[name].dtype.kind not in "if":
            _require_numbers(path, cells[name])
    return StoredResults(
        table.assign(status=table["status"].str.lower()).reset_index(drop=True),
        cells.rename(columns=source.titles),
        source.has_more or bool(is_note.any()),
    )


def _require_numbers(path: Path, cells: pd.Series) -> None:
    others = cells[numbers_in(cells).isna() & ~_is_missing(cells)]
    if not others.empty:
        raise Error(
            f"{path}, line {others.index[0]}: {cells.name} is {others.iloc[0]!r}, which is no "
            "number. Correct it, or delete the row."
        )


def _require_one_of(path: Path, stored: StoredResults, name: str, words: Sequence[str]) -> None:
    """Refuse a mistyped word, by which a wrong run would be drawn, or kept, as a right one."""
    cells = stored.table[name].astype("string").fillna("")
    # Only a status is never blank, and a spreadsheet may save truth values as 1 and 0.
    is_known = cells.isin(words)
    if name != "status":
        is_known = cells.str.lower().isin([*words, *_MISSING]) | stored.table[name].isin([0, 1])
    if not is_known.all():
        row = int(is_known.argmin())
        place = f"row {row + 1}" if is_parquet(path) else f"line {stored.as_written.index[row]}"
        raise Error(
            f"{path}, {place}: {name} is {cells.iloc[row]!r}, which is none of "
            f"{', '.join(words)}. Correct it, or delete the row."
        )


def _is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.strip().str.lower().isin(_MISSING)


def _typed(cells: pd.Series) -> pd.Series:
    """Return a column as numbers or truth values if all of it is such, and else as text."""
    if cells.name not in _TEXT:
        with suppress(Error):  # an unclear 1,234 is refused only among the figures
            numbers = numbers_in(cells)
            values = numbers.to_numpy()
            if not numbers.hasnans or (numbers.notna() | _is_missing(cells)).all():
                is_whole = ((abs(values) < 2**53) & (values == values.round())).all()
                return numbers.astype(int) if is_whole else numbers
    text = cells.astype(str).str.strip()
    if cells.name not in _TEXT and (text.str.lower().isin(_TRUTH) | _is_missing(cells)).all():
        return text.str.lower().map(_TRUTH.get)
    return text.str.removeprefix("'")
