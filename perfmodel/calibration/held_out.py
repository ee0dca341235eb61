"""Checking a fit on rows that it has not seen."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from ..hardware.figures import quickly_changed
from ..hardware.schema import Chip
from ..profiles.measurements import Measurement
from . import published
from .fit import Fit
from .validate import replay_all

_FOLDS = 5


def family_of(row: Measurement) -> str:
    """Return a sample's family or an operator's kernel, so that Silu leaves along with Swish."""
    is_operator = not row.ladder and row.suite != published.LAUNCHES
    return row.case.kernel if row.case and is_operator else row.family


def fold_of(row: Measurement) -> int | None:
    """Return the fifth of the shapes that an operator's belongs to, whatever its chip."""
    return None if row.ladder else zlib.crc32(row.group.encode()) % _FOLDS


_WAYS: dict[str, Callable[[Measurement], object]] = {
    "without_family": family_of,
    "without_shape": fold_of,
}


def checked(
    result: Fit, measurements: Sequence[Measurement], chips: Mapping[str, Chip], workers: int | None
) -> pd.DataFrame:
    """Replay every row as fitted, and by the fits without its family and without its shape."""
    figures = {name: result.figures(name) for name in chips}

    @functools.cache
    def changes(chip: str, way: str, key: object) -> dict[str, float]:
        left_out = [row for row in result.rows if _WAYS[way](row) == key]
        refitted = result.figures(chip, left_out) if left_out else {}
        return {name: value for name, value in refitted.items() if value != figures[chip][name]}

    def variations(row: Measurement) -> dict[str, dict[str, float]]:
        if row.suite in published.PARTLY_KNOWN:
            return {}
        keys = {way: key_of(row) for way, key_of in _WAYS.items()}
        return {way: changes(row.chip, way, key) for way, key in keys.items() if key is not None}

    fitted = {name: quickly_changed(chip, figures[name]) for name, chip in chips.items()}
    return replay_all(measurements, fitted, workers, variations)
