"""Plain text and JSON on standard output."""

from __future__ import annotations

import json
import math
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..digits import rounded

JSON_FORMAT = 1
_WIDEST_LINE = 100


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(_plain({"format": JSON_FORMAT} | document), default=str)


def _plain(value: Any) -> Any:
    """Return what JSON can hold: no NaN, and no NumPy numbers or arrays."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(names: Sequence[str], rows: Iterable[Sequence[Any]], indent: str = "  ") -> None:
    """Print aligned columns: numbers to the right, text to the left."""
    listed = [list(row) for row in rows]
    if not listed:
        return
    cells = [[_cell(value) for value in row] for row in ([names, *listed] if names else listed)]
    numeric = [
        any(isinstance(value, int | float) for value in column)
        for column in zip(*listed, strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, numeric, strict=True)
        )
        print((indent + "  ".join(padded)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else rounded(value)
    return "" if value is None else str(value)


def announce(path: Path) -> None:
    print(f"wrote {path}", file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def print_paragraph(text: str) -> None:
    print(f"\n{textwrap.fill(text, _WIDEST_LINE, break_on_hyphens=False)}")
