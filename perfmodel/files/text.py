"""Users' files: reading text however their editor saved it, and writing without loss."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import Error

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
"""UTF-16 and UTF-32 are taken only on their byte order marks, so the guess is among three."""
_ARCHIVE_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
"""How zip (and so .xlsx), .xls and gzip files begin."""
_DOS_END_OF_FILE = "\x1a"


def read_text(path: Path, *, is_table: bool = False) -> str:
    """Decode a file saved as UTF-8, UTF-16, GBK or Windows-1252, with any line ending."""
    from charset_normalizer import from_bytes  # slow to import, and most runs read no user's file

    try:
        raw = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if raw.startswith(_ARCHIVE_MARKS):
        raise Error(f"{path} is a workbook or an archive. Save it as CSV, or unpack it.")
    # A table's English column names would pass for evidence against its Chinese cells.
    evidence = 0.65 if is_table else 0.1
    match = from_bytes(
        raw,
        cp_isolation=_ENCODINGS,
        threshold=1.0,
        preemptive_behaviour=False,
        language_threshold=evidence,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise Error(f"{path} is not a text file that can be decoded. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip(_DOS_END_OF_FILE)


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
        with suppress(OSError):
            scratch.unlink()


def read_toml(path: Path, newest_format: int, *, is_shipped: bool = False) -> dict[str, Any]:
    """Parse a versioned TOML file. Keys come back in lower case, and without ``format``."""
    text = path.read_text("utf-8") if is_shipped else read_text(path)
    text = text.replace("\xa0", " ")  # as text copied from a web page has
    try:
        parsed = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rpartition("\n")[2]
        raise Error(
            f"{path} is not valid TOML: {error}, in {line.strip()[:80]!r}. Text needs straight "
            "quotes, a title needs a # before it, true and false are in lower case, and numbers "
            "take a decimal point and no separators."
        ) from None
    document = _in_lower_case(parsed, path)
    check_format(path, document.pop("format", 1), newest_format)
    return document


def _in_lower_case(table: dict[str, Any], path: Path) -> dict[str, Any]:
    lowered = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise Error(f"{path} has {key!r} twice, in different letter case. Keep one of them.")
        if not key.isprintable():
            raise Error(f"{path} has an invisible character in the key {key!r}. Type it again.")
        lowered[key.lower()] = _in_lower_case(value, path) if isinstance(value, dict) else value
    return lowered


def check_format(path: Path, version: object, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if isinstance(version, str):
        raise Error(f"{path} has the text {version!r} as its format. Write format = {newest}.")
    if version not in range(1, newest + 1):
        raise Error(
            f"{path} has format {version}, but this release reads up to format {newest}. "
            "Upgrade perfmodel, or correct the number."
        )


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
