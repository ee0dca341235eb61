"""What reductions leave in the vector unit's own registers, and the calls that read it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...isa.dtypes import Array, DataType, as_dtype
from ...isa.reductions import Lanes, as_stored_index
from ...isa.regions import REPEAT_BYTES, Region
from ...record.ordering import Signal
from ...record.scalars import from_element
from ...record.unknown import UNKNOWN
from ..core import Core, current
from ..limits import check_type


@dataclass(slots=True)
class _Result:
    """One register. Its data is no part of the state that loop iterations are compared by."""

    dtype: DataType
    kind: str
    lanes: Lanes = range(1)
    data: Any = field(default=UNKNOWN, compare=False)
    """A sum, or all that a search for an extreme has read: few kernels ask for its outcome."""


class _Registers(NamedTuple):
    total: _Result | None = None
    extreme: _Result | None = None


def _registers(core: Core) -> _Registers:
    held = core.modes.accumulator
    return held if isinstance(held, _Registers) else _Registers()


def keep_sum(core: Core, dtype: DataType, value: Any) -> None:
    core.modes.accumulator = _registers(core)._replace(total=_Result(dtype, "sum", data=value))


def keep_extreme(core: Core, kind: str, source: Region, lanes: Lanes, is_dense: bool) -> None:
    """Note a search that is about to be issued. Only one over dense repeats can be read back."""
    result = _Result(source.dtype, kind, lanes) if is_dense else None
    core.modes.accumulator = _registers(core)._replace(extreme=result)
    if result and core.has_values and core.chip.calls["get_reduce_max_min_count"].types:
        core.ordering.in_turn(
            core.pipe_of["vector"], lambda: setattr(result, "data", np.array(core.contents(source)))
        )


def get_acc_val(dtype: DataType) -> Any:
    """Return the result of the last `reduce_sum` by count."""
    core = current()
    result = _checked(core, "get_acc_val", dtype, _registers(core).total, "reduce_sum by count")
    return _number(core, result.data) if result else math.nan


def get_reduce_max_min_count(dtype: DataType) -> tuple[Any, Any]:
    """Return the extreme of all repeats of the last search for one, and its index.

    As in a tensor, the index is unsigned bits in a number of type `dtype`.
    """
    core = current()
    needed = "a search for an extreme in normal mask mode, with source strides of 1 and 8"
    result = _checked(core, "get_reduce_max_min_count", dtype, _registers(core).extreme, needed)
    if not result:
        return math.nan, math.nan
    # The vendor's examples set no flag before this read, so it must itself wait for the search.
    finished = Signal("the last reduction", "data")
    core.ordering.signal(core.pipe_of["vector"], finished)
    core.wait_in_program(finished)
    if result.data is UNKNOWN:
        return UNKNOWN, UNKNOWN
    values: Array = result.data.reshape(-1)
    position = int(values.argmax() if result.kind == "max" else values.argmin())
    repeat, lane = divmod(position, len(result.lanes))
    index = repeat * (REPEAT_BYTES // values.itemsize) + result.lanes[lane]
    return _number(core, values[position]), _number(core, as_stored_index([index], values.dtype)[0])


def _checked(
    core: Core, call: str, dtype: DataType, result: _Result | None, needed: str
) -> _Result | None:
    core.count_call()
    dtype = as_dtype(dtype)
    if not check_type(core, call, dtype):
        return None
    if result is None:
        message, remedy = f"{call} has no result to read.", f"call it after {needed}."
    elif result.dtype is not dtype:
        message = f"{call} reads the bits of a {result.dtype} result as {dtype}."
        remedy = f"give it {result.dtype}."
    else:
        return result
    core.report("illegal", message, remedy)
    return None


def _number(core: Core, value: Any) -> Any:
    if value is UNKNOWN:
        return value
    return from_element(value, core.narrow_integers)
