"""Numbering the points of a log-log plot, so that no number covers a point or another number."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from ..isa.dtypes import Array

# Distances are fractions of the axes.
_CLEARANCE = (0.04, 0.035)
_MARGIN = 0.02
_TURNS = np.radians([-20, -55, -90, 15, -125, 200, 160, 125, 90, 50])
"""The directions to try, starting where the roofs leave most room."""
_OFFSETS = [
    radius * np.array([np.cos(turn), np.sin(turn)])
    for radius in np.arange(0.045, 0.6, 0.02)
    for turn in _TURNS
]
_LEADER = {"arrowstyle": "-", "color": "#aaaaaa", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
_BACKING = {"pad": 0.3, "facecolor": "white", "edgecolor": "none"}


def number_points(axes: Axes, points: Array, avoiding: Array) -> None:
    """Number `points`, rows of x and y, from 1. Those with a NaN are counted but not drawn."""
    spots = _as_fractions(axes, points)
    taken = np.vstack([spots, _as_fractions(axes, avoiding)])
    taken = taken[np.isfinite(taken).all(axis=1)]
    for number, (point, spot) in enumerate(zip(points, spots, strict=True), 1):
        if not np.isfinite(spot).all():
            continue
        nearest_first = (spot + offset for offset in _OFFSETS)
        place = next((each for each in nearest_first if _is_free(each, taken)), spot)
        taken = np.vstack([taken, place])
        axes.annotate(
            str(number),
            tuple(point),
            tuple(place),
            textcoords="axes fraction",
            size=7,
            ha="center",
            va="center",
            arrowprops=dict(_LEADER),
            bbox=_BACKING,
        )


def _as_fractions(axes: Axes, points: Array) -> Array:
    lows, highs = np.log([axes.get_xlim(), axes.get_ylim()]).T
    return np.asarray((np.log(points) - lows) / (highs - lows))


def _is_free(place: Array, taken: Array) -> bool:
    is_inside = ((place > _MARGIN) & (place < 1 - _MARGIN)).all()
    return bool(is_inside and (np.abs(taken - place) > _CLEARANCE).any(axis=1).all())
