"""Reading the text files that users hand us, however their editor saved them."""

from __future__ import annotations

import codecs
import tomllib
from pathlib import Path
from typing import Any

from .errors import Error

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """Decode a file saved as UTF-8, UTF-16, GBK or Windows-1252, with any line ending."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}. Check the path.") from None
    marked = [name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)]
    for encoding in marked or ["utf-8", "gb18030", "cp1252"]:
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise Error(f"{path} is not a text file that can be decoded. Save it as UTF-8.")


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """Parse a versioned TOML file. Top-level keys come back in lower case, without ``format``."""
    try:
        parsed = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = "Text needs straight quotes, and numbers a decimal point and no separators."
        raise Error(f"{path} is not valid TOML: {error}. {hint}") from None
    document = {key.lower(): value for key, value in parsed.items()}
    check_format(path, document.pop("format", 1), newest_format)
    return document


def check_format(path: Path, version: object, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if version not in range(1, newest + 1):
        raise Error(
            f"{path} has format {version!r}, but this release reads up to format {newest}. "
            "Upgrade perfmodel, or correct the number."
        )


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
