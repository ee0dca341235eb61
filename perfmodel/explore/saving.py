"""The file of a running sweep. Whatever it holds is carried over, or else kept in a copy."""

from __future__ import annotations

import contextlib
import errno
import itertools
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import locket
import pandas as pd

from ..errors import Error
from ..files.tables import is_parquet, write_table
from ..files.text import replacing
from .results import ALWAYS, FIGURES, StoredResults, is_outcome, read_stored, swept_columns
from .table import Row


class UnsavedError(Error):
    """A sweep's rows could not be written. They are in `table`."""

    def __init__(self, message: str, table: pd.DataFrame) -> None:
        super().__init__(message)
        self.table = table


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other sweeps from a file. The system lets go of the lock if this process is killed."""
    is_parquet(path)  # refuses any other ending before anything is created
    lock = path.with_name(f".{path.name}.lock")
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locket.lock_file(str(lock.resolve()), timeout=0))
        except locket.LockError:
            raise Error(
                f"another sweep is writing {path}. Wait for it to end, or choose another path."
            ) from None
        except OSError as error:
            # Some network disks have no locks. There, `ResultsFile` still copies others' rows.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise Error(
                    f"cannot write {path}: {error.strerror}. Choose another path."
                ) from None
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                lock.unlink()


class ResultsFile:
    """Remembers the columns that a user has added to the file, and their order."""

    def __init__(self, path: Path, points: Collection[str], knobs: Collection[str]) -> None:
        self.path = path
        self._points, self._knobs = set(points), {name.lower(): name for name in knobs}
        self.finished: set[str] = set()
        """The points that need not run again."""
        self._order: list[str] = []
        self._added = pd.DataFrame()
        """The user's columns, by point."""
        self._seen: tuple[int, ...] = ()
        self._copy_for = ""
        """Why the file must be copied before it is next replaced."""

    def read(self) -> dict[str, Row]:
        """Return this sweep's rows from an earlier run, by point."""
        self._seen = self._version()
        if not self._seen:
            return {}
        try:
            stored = read_stored(self.path)
        except Error as error:
            raise Error(
                f"{error} It was left as it is; choose another path for the results."
            ) from None
        table = stored.table
        if "point" not in table:
            table = table.assign(point="")
        is_ours = table["point"].isin(self._points).to_numpy()
        self._remember(stored, table["point"][is_ours], is_ours.tolist())
        if not is_ours.all():
            self._copy_for = "has rows of another sweep, kernel or model"
        ours = table[is_ours]
        needed = (*ALWAYS, *FIGURES) if ours["time_us"].notna().any() else ALWAYS
        if set(needed) <= set(table.columns):  # only running again brings a deleted column back
            self.finished = set(ours["point"][ours["status"] != "crashed"])
        rows = ours[[*filter(is_outcome, table.columns)]].to_dict("records")
        return {row["point"]: {str(name): cell for name, cell in row.items()} for row in rows}

    def _remember(self, stored: StoredResults, points: pd.Series, is_ours: list[bool]) -> None:
        """Take the user's columns from the rows that are this sweep's."""
        swept, added, self._order = swept_columns(stored.table), [], []
        for name, title in zip(stored.table.columns, stored.as_written.columns, strict=True):
            if knob := self._knobs.get(name.lower()):
                self._order.append(knob)
            elif is_outcome(name):
                self._order.append(name)
            elif name not in swept:
                self._order.append(title)
                added.append(title)
        cells = stored.as_written.loc[is_ours, added].set_axis(points.tolist())
        self._added = cells[~cells.index.duplicated()] if len(cells) else pd.DataFrame()
        if not any(is_ours):
            self._order = []
        elif stored.has_more or (added and len(self._added) < len(cells)):
            self._copy_for = "has a title, a note or a column that belongs to no row"
        elif added and not is_parquet(self.path) and not _is_utf_8(self.path):
            self._copy_for = "is not UTF-8, so its text may have been misread"

    def with_added_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        if self._added.empty:
            return table
        return table.join(self._added.drop(columns=table.columns, errors="ignore"), on="point")

    def write(self, table: pd.DataFrame) -> None:
        try:
            if self._version() != self._seen:  # somebody has saved it while the sweep ran
                try:
                    self.read()
                except Error:
                    self._copy_for = "was changed into something else"
            if self._copy_for and self._seen:
                copy = self._set_aside()
                print(f"{self.path} {self._copy_for}; kept as {copy}.", file=sys.stderr)
            self._copy_for = ""
            write_table(self._whole(table), self.path, verbatim=list(self._added.columns))
        except Error as error:
            raise UnsavedError(f"{error} {self.path} was left as it is.", table) from None
        self._seen = self._version()

    def _whole(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the user's columns, in the file's order."""
        table = self.with_added_columns(table)
        order = [name for name in self._order if name in table]
        for before, name in itertools.pairwise([None, *table.columns]):
            if name not in order:  # a new column goes where it would be in a new file
                order.insert(0 if before is None else order.index(before) + 1, str(name))
        return table[order]

    def _version(self) -> tuple[int, ...]:
        """Return what changes whenever the file is saved, or nothing if there is no file."""
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _set_aside(self) -> Path:
        path = self.path
        names = (path.with_name(f"{path.stem}.old{n}{path.suffix}") for n in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        with replacing(copy) as scratch:
            shutil.copyfile(path, scratch)
        return copy


def _is_utf_8(path: Path) -> bool:
    raw = path.read_bytes()
    return raw.decode(errors="ignore").encode() == raw
