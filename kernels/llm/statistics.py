"""Arithmetic on the few numbers that each row of a tile has."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from perfmodel import asc

from ..reduce.passes import Total
from .tiling import Tile


@contextlib.contextmanager
def running(
    kind: str, total: asc.LocalTensor, part: asc.LocalTensor, tile: Tile
) -> Iterator[Total]:
    """Give a pass its `Total`, so that `total` covers this tile and those to its left."""
    is_first = bool(tile.column == 0)
    yield Total(kind, total if is_first else part)
    if not is_first:
        (asc.add if kind == "sum" else asc.max)(total, total, part, tile.rows)
