"""The ways to combine two elements into one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perfmodel import asc
from perfmodel.host import Chip

from .matrix import BinaryCall


@dataclass(frozen=True)
class Combiner:
    """An associative operation, in each form that the vector unit offers."""

    call: BinaryCall
    in_registers: Callable[..., asc.RegTensor]
    identity: Callable[[asc.DataType], float]
    across_lanes: Callable[..., None] | None = None
    """The call that reduces each repeat to one element, if there is such an instruction."""
    across_lanes_costs_as: str = ""
    """Its row in the chips' cost tables."""

    def crosses_lanes(self, chip: Chip, dtype: asc.DataType) -> bool:
        """Whether this chip has `across_lanes` for this type."""
        if self.call is asc.add and dtype.is_int() and dtype.itemsize == 2:
            return False  # their sum across lanes comes as 32 bits
        return chip.rate(self.across_lanes_costs_as, dtype.name) is not None


def _least(dtype: asc.DataType) -> float:
    return -math.inf if dtype.is_float() else int(np.iinfo(dtype.numpy).min)


def _greatest(dtype: asc.DataType) -> float:
    return math.inf if dtype.is_float() else int(np.iinfo(dtype.numpy).max)


_ONLY_VALUE = asc.ReduceOrder.ORDER_ONLY_VALUE
_WHOLE_MAX = functools.partial(asc.whole_reduce_max, order=_ONLY_VALUE)
_WHOLE_MIN = functools.partial(asc.whole_reduce_min, order=_ONLY_VALUE)

COMBINERS = {
    "prod": Combiner(asc.mul, asc.reg.mul, lambda dtype: 1),
    "sum": Combiner(
        asc.add, asc.reg.add, lambda dtype: 0, asc.whole_reduce_sum, "whole_reduce_sum"
    ),
    "max": Combiner(asc.max, asc.reg.max, _least, _WHOLE_MAX, "whole_reduce_max"),
    "min": Combiner(asc.min, asc.reg.min, _greatest, _WHOLE_MIN, "whole_reduce_max"),
}
