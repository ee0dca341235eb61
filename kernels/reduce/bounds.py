"""The rounding errors that `result.correct` allows.

An output may differ from a float64 reference by one epsilon of its own type, for its last
rounding, plus some epsilons of float32 for the arithmetic before that.
"""

from __future__ import annotations

import ml_dtypes
import numpy as np

from perfmodel.isa.dtypes import Array

TOLERANCE = 1

_STEPS_OUTSIDE_THE_TREE = 16


def allowance(dtype: np.dtype[np.generic], epsilons: float | Array, size: Array) -> Array:
    """Return the `magnitude` that permits an error of `size` times so many float32 epsilons."""
    ratio = float(np.finfo(np.float32).eps) / float(ml_dtypes.finfo(dtype).eps)
    return np.nan_to_num(np.asarray(epsilons * ratio * np.abs(size)), nan=0, posinf=0)


def tree_depth(terms: int) -> int:
    """Return a bound on the additions that one term of a sum passes through."""
    return terms.bit_length() + _STEPS_OUTSIDE_THE_TREE
