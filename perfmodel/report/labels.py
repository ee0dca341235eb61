"""Placing labels where they cover no other label and, if there is room, no mark or line."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from ..isa.dtypes import Array

# Lengths are pixels. Whatever is drawn is remembered as points, each with a price for covering it.
_GRAIN = 3.0
_PADDING = 3.0
_MARK_RADIUS = 4.0
_LINE_PRICE, _MARK_PRICE, _LABEL_PRICE = 12.0, 40.0, 1e6
_CROSSING_PRICE = 300.0
_WRONG_SIDE_PRICE = 90.0
_MOST_MARKS = 1500
_TURNS = np.radians([-20, 200, -55, 20, 160, -125, 55, 125, -90, 90, 185, -5])
_REACHES = (10, 16, 28, 44, 64, 90, 120, 160)
_BACKING = {"pad": 0.6, "facecolor": "white", "edgecolor": "none", "alpha": 0.8}


class _Spot(NamedTuple):
    centre: Array
    price: float
    """How much less it is wanted than the best, if both are free."""


class Labeller:
    """Labels one axes, whose place and limits must be final."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._points, self._prices = np.empty((0, 2)), np.empty(0)

    def avoid_marks(self, points: Array) -> None:
        cells = np.unique(np.round(self._pixels(points) / _GRAIN), axis=0) * _GRAIN
        rim = _MARK_RADIUS * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
        some = cells[:: math.ceil(len(cells) / _MOST_MARKS) or 1]
        self._avoid((some[:, None] + rim).reshape(-1, 2), _MARK_PRICE)

    def avoid_line(self, points: Array) -> None:
        for ends in itertools.pairwise(self._pixels(points)):
            self._avoid(_between(*ends), _LINE_PRICE)

    def name_line(self, ends: Array, name: str, *, above: bool, **style: Any) -> bool:
        """Write along what is in view of a line, near its second end. Return whether it fitted."""
        first, last = self._pixels(ends)
        angle = math.atan((last[1] - first[1]) / (last[0] - first[0]))
        text, half = self._text(name, style)
        aside = (half[1] + _PADDING + 1.5) * np.array([-math.sin(angle), math.cos(angle)])
        spots = [
            _Spot(point + side * aside, 0.1 * number + _WRONG_SIDE_PRICE * ((side > 0) != above))
            for number, point in enumerate(_between(last, first)[::3])
            for side in (1, -1)
        ]
        return self._place(text, half, angle, spots) is not None

    def name_mark(self, point: tuple[float, float], name: str, **style: Any) -> None:
        """Write beside a mark, with a line to it. A name that fits nowhere is left out."""
        [mark] = self._pixels(np.array([point]))
        text, half = self._text(name, style)
        spots = []
        for reach in _REACHES:
            for number, turn in enumerate(_TURNS):
                way = np.array([np.cos(turn), np.sin(turn)])
                end = mark + reach * way
                price = reach + number + self._price_of_leader(mark, end)
                spots.append(_Spot(end + half * np.clip(2 * way, -1, 1), price))
        if (centre := self._place(text, half, 0, spots)) is not None:
            end = np.clip(mark, centre - half - 1, centre + half + 1)
            ends = self.axes.transData.inverted().transform([mark, end])
            self.axes.add_artist(Line2D(*ends.T, color="#777777", linewidth=0.6, zorder=2))
            self._avoid(_between(mark, end), _LINE_PRICE)

    def _pixels(self, points: Array) -> Array:
        return np.asarray(self.axes.transData.transform(points))

    def _avoid(self, pixels: Array, price: float) -> None:
        self._points = np.vstack([self._points, pixels])
        self._prices = np.append(self._prices, np.full(len(pixels), price))

    def _text(self, name: str, style: dict[str, Any]) -> tuple[Text, Array]:
        """Return a new label, and half its width and height."""
        usual: dict[str, Any] = {"size": 8, "bbox": _BACKING, "zorder": 4}
        usual |= {"ha": "center", "va": "center", "ma": "left", "rotation_mode": "anchor"}
        text = self.axes.text(0, 0, name, transform=self.axes.transAxes, **usual | style)
        return text, np.divide(text.get_window_extent().size, 2)

    def _price_of_leader(self, mark: Array, end: Array) -> float:
        """A line that crosses a label or another mark would seem to belong to that."""
        others = self._points[self._prices > _LINE_PRICE]
        away = np.abs(others - mark)
        is_own = away.max(axis=1) < _MARK_RADIUS + _GRAIN
        near = others[(away < np.abs(end - mark) + _GRAIN).all(axis=1) & ~is_own]
        distances = np.abs(near[:, None] - _between(mark, end)).max(axis=2)
        return _CROSSING_PRICE if (distances < _GRAIN).any() else 0.0

    def _place(self, text: Text, half: Array, angle: float, spots: Iterable[_Spot]) -> Array | None:
        """Move a label to its cheapest spot, and return that; or remove it, if none is free."""
        turned = Affine2D().rotate(angle).get_matrix()[:2, :2]
        reach, (low, high) = np.abs(turned) @ half + 1, self.axes.bbox.get_points()
        aligned, best, least = self._points @ turned, None, _LABEL_PRICE
        for centre, price in sorted(spots, key=lambda spot: spot.price):
            if price < least and (centre - reach > low).all() and (centre + reach < high).all():
                is_covered = (np.abs(aligned - centre @ turned) < half + _PADDING).all(axis=1)
                if (total := price + self._prices[is_covered].sum()) < least:
                    best, least = centre, total
        if best is None:
            text.remove()
            return None
        x, y = self.axes.transAxes.inverted().transform(best)
        text.set(position=(x, y), rotation=math.degrees(angle))
        across, up = (np.linspace(-each, each, math.ceil(2 * each / _GRAIN) + 1) for each in half)
        area = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
        self._avoid(best + area @ turned.T, _LABEL_PRICE)
        return best


def _between(first: Array, last: Array) -> Array:
    return np.asarray(np.linspace(first, last, math.ceil(math.dist(first, last) / _GRAIN) + 1))
