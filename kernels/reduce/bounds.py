"""The rounding errors that `result.correct` allows.

An output may differ from a float64 reference by one epsilon of its own type, for its last
rounding, plus some epsilons of float32 for the arithmetic before that.
"""

from __future__ import annotations

import ml_dtypes
import numpy as np

from perfmodel.host import Array, as_dtype

TOLERANCE = 1
"""In epsilons of the output's type."""

_FIXED_EPSILONS = 16
_LANES = 64
_LONGEST_CHAIN = 320


def allowance(dtype: np.dtype[np.generic], epsilons: float | Array, size: Array) -> Array:
    """Return the `magnitude` that permits an error of `size` times so many float32 epsilons."""
    if not as_dtype(dtype).is_float():
        return np.zeros_like(size)
    ratio = float(np.finfo(np.float32).eps) / float(ml_dtypes.finfo(dtype).eps)
    allowed = np.asarray(epsilons * ratio * size)
    np.abs(allowed, out=allowed)
    allowed[~np.isfinite(allowed)] = 0
    return allowed


def sum_epsilons(terms: int) -> float:
    """Return the epsilons of a sum: half of one for each addition that a term passes through.

    Those are the levels of a tree and, in a tile, at most one for each repeat.
    """
    return _FIXED_EPSILONS + (terms.bit_length() + min(terms // _LANES, _LONGEST_CHAIN)) / 2
