"""Which of the cube's published rows a fit may see, which check it, and what it hides from each."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Sequence

from ..profiles.measurements import Measurement
from . import published_cube

_CHECKED_ONE_IN = {published_cube.SWEEP: 8, published_cube.QUANTISED: 2}
"""The two suites whose rows would take minutes. `validate` replays them all."""
_PRODUCTS = {
    # suite: the weight of a row, and the most rows taken
    published_cube.TRAINING: (0.4, 6),
    published_cube.SERVING: (0.4, 12),
    published_cube.ISOLATED: (0.6, 14),
    published_cube.SWEEP: (0.6, 48),
}
_LONGEST_PRODUCT_US = 500
_KERNEL_WEIGHT = 2.0
"""As for the vector cores: their instructions are known, so a miss is all the model's."""


def is_checked(row: Measurement) -> bool:
    """Whether the stage replays a row after its fit. A hash draws those of the long suites."""
    is_drawn = zlib.crc32(row.name.encode()) % _CHECKED_ONE_IN.get(row.suite, 1) == 0
    return row.suite != published_cube.OTHER_KERNELS and (is_drawn or "tilesim" in row.peers_us)


def left_out(row: Measurement, fitted: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    """Return, for each way of holding a row out, the rows that its fit must not see.

    For a product they are all that have its N or its K, in either role and on any chip.
    """
    if row.suite in _PRODUCTS:
        return {"without_shape": [each for each in fitted if _sizes(each) & _sizes(row)]}
    if row.ladder:
        return {"without_family": [each for each in fitted if each.family == row.family]}
    return {"without_shape": [], "without_family": []}  # attention, say, which no fit sees


def _sizes(row: Measurement) -> set[int]:
    """Return N and K, of a product or of a sample."""
    return set(row.case.inputs[1].shape[-2:]) if row.case else set()


def chosen(measurements: Sequence[Measurement]) -> dict[Measurement, float]:
    """Return the rows to fit, with their weights. Products go evenly from short to long."""
    taken = {x: _KERNEL_WEIGHT for x in measurements if x.suite == published_cube.KERNELS}
    usable = [
        each
        for each in measurements
        if each.suite in _PRODUCTS and each.time_us < _LONGEST_PRODUCT_US
    ]
    usable.sort(key=lambda each: (each.suite, each.time_us))
    for suite, group in itertools.groupby(usable, lambda each: each.suite):
        rows, (weight, most) = list(group), _PRODUCTS[suite]
        taken |= {rows[(2 * step + 1) * len(rows) // (2 * most)]: weight for step in range(most)}
    return taken
