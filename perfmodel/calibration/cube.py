"""Which of the cube's published rows a fit may see, and which check it."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Sequence

from ..profiles.measurements import Measurement
from . import published_cube

_HELD_OUT_ONE_IN = 4
_CHECKED_ONE_IN = 2
"""Of the two suites whose rows would take minutes. `validate` replays them all."""
_PRODUCTS = {
    # suite: the weight of a row, and the most rows taken
    published_cube.TRAINING: (0.4, 6),
    published_cube.SERVING: (0.4, 12),
    published_cube.ISOLATED: (0.6, 14),
    published_cube.SWEEP: (0.6, 48),
}
_LONGEST_PRODUCT_US = 500
_KERNELS = ("_c0", "_c1", "_c3")
"""The samples that wait for every load, and so show what one costs. No other is fitted."""


def _one_in(count: int, text: str) -> bool:
    return zlib.crc32(text.encode()) % count == 0


def is_held_out(row: Measurement) -> bool:
    """Whether a product has an N or a K that no fit sees, in either role and on any chip."""
    sizes = row.group.split("x") if row.suite in _PRODUCTS else ()
    return any(_one_in(_HELD_OUT_ONE_IN, size) for size in sizes)


def is_checked(row: Measurement) -> bool:
    """Whether the stage replays a row after its fit."""
    is_drawn = _one_in(_CHECKED_ONE_IN, row.name)
    if row.suite == published_cube.SWEEP:
        return is_held_out(row) and (is_drawn or "tilesim" in row.peers_us)
    if row.suite == published_cube.QUANTISED:
        return is_drawn
    return row.suite != published_cube.OTHER_KERNELS


def chosen(measurements: Sequence[Measurement]) -> dict[Measurement, float]:
    """Return the rows to fit, with their weights. Products go evenly from short to long."""
    taken = {
        each: 1.0
        for each in measurements
        if each.suite == published_cube.KERNELS and each.name.endswith(_KERNELS)
    }
    usable = [
        each
        for each in measurements
        if each.suite in _PRODUCTS and each.time_us < _LONGEST_PRODUCT_US and not is_held_out(each)
    ]
    usable.sort(key=lambda each: (each.suite, each.time_us))
    for suite, group in itertools.groupby(usable, lambda each: each.suite):
        rows, (weight, most) = list(group), _PRODUCTS[suite]
        taken |= {rows[(2 * step + 1) * len(rows) // (2 * most)]: weight for step in range(most)}
    return taken
