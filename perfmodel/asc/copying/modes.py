"""The registers that later copies obey: how they combine in GM, and the loops round them."""

from __future__ import annotations

import enum
from typing import NamedTuple

from ...errors import Error
from ...isa.dtypes import DataType, as_dtype
from ...isa.operations import ATOMICS, Operation
from ...isa.regions import BLOCK_BYTES, Axes
from ...record.scalars import as_index
from ..core import Core, current
from ..limits import check_range, check_type
from ..params import LoopModeParams


class DataCopyMVType(enum.IntEnum):
    """The direction of the copies that a loop mode is for."""

    UB_TO_OUT = 0
    OUT_TO_UB = 1


class Loops(NamedTuple):
    """The two loops round a copy, as each of its sides steps through them."""

    dst: Axes
    src: Axes

    @property
    def steps(self) -> int:
        return self.dst[0][0] * self.dst[1][0]


def checked_loops(core: Core, params: LoopModeParams, inward: bool) -> Loops:
    if not core.chip.features.nddma:
        raise Error(f"{core.chip.name} has no loop or compact copy mode. Issue several copies.")
    dst: list[tuple[int, int]] = []
    src: list[tuple[int, int]] = []
    for loop in ("loop2", "loop1"):
        size = as_index(getattr(params, f"{loop}_size"))
        if size < 0:
            raise Error(f"a copy cannot loop {size} times. Clamp the size at 0.")
        check_range(core, "copy_loop_size", size, f"{loop}_size", "split the copy.")
        for side, axes, is_in_ub in (("dst", dst, inward), ("src", src, not inward)):
            name = f"{loop}_{side}_stride"
            stride = as_index(getattr(params, name))
            if size > 1:  # a loop of one step never uses its strides
                if is_in_ub and stride % BLOCK_BYTES:
                    raise Error(f"the loop strides in UB must be multiples of {BLOCK_BYTES} bytes.")
                limit = "copy_loop_ub_stride" if is_in_ub else "copy_loop_gm_stride"
                check_range(core, limit, stride, name, "make one copy for each step of that loop.")
            axes.append((size, stride))
    return Loops(tuple(dst), tuple(src))


def set_loop_mode_para(loop_params: LoopModeParams, type: DataCopyMVType) -> None:
    """Put two loops round each later copy in one direction, until `reset_loop_mode_para`."""
    core = current()
    _set_loops(core, type, checked_loops(core, loop_params, _is_inward(type)))


def reset_loop_mode_para(type: DataCopyMVType) -> None:
    """Make later copies in one direction run once."""
    _set_loops(current(), type, None)


def _is_inward(direction: DataCopyMVType) -> bool:
    if direction not in list(DataCopyMVType):
        raise Error(f"a loop mode has no direction {direction!r}. Give it a DataCopyMVType.")
    return direction == DataCopyMVType.OUT_TO_UB


def _set_loops(core: Core, direction: DataCopyMVType, loops: Loops | None) -> None:
    core.count_call()
    if _is_inward(direction):
        core.modes.load_loops = loops
    else:
        core.modes.store_loops = loops


def set_atomic_add(dtype: DataType | None = None) -> None:
    """Make later copies to GM add to what is there, until `set_atomic_none`.

    They combine in `dtype`. If none has been given, that is their tensors' type.
    """
    _set_atomic("set_atomic_add", ATOMICS["add"], dtype)


def set_atomic_max(dtype: DataType | None = None) -> None:
    """Make later copies to GM keep the greater value, until `set_atomic_none`."""
    _set_atomic("set_atomic_max", ATOMICS["max"], dtype)


def set_atomic_min(dtype: DataType | None = None) -> None:
    """Make later copies to GM keep the lesser value, until `set_atomic_none`."""
    _set_atomic("set_atomic_min", ATOMICS["min"], dtype)


def set_atomic_type(dtype: DataType | None = None) -> None:
    """Make later copies to GM combine in `dtype`, as they last did or else by adding."""
    # One field of the control register holds both the type and whether atomics are on at all.
    if dtype is not None:
        _set_atomic("set_atomic_type", current().modes.last_atomic or ATOMICS["add"], dtype)


def set_atomic_none() -> None:
    """Make later copies to GM overwrite."""
    modes = current().modes
    modes.atomic = modes.atomic_type = None


def _set_atomic(call: str, operation: Operation, dtype: DataType | None) -> None:
    core = current()
    core.modes.atomic = core.modes.last_atomic = operation
    if dtype is not None:
        dtype = as_dtype(dtype)
        core.modes.atomic_type = dtype if check_type(core, call, dtype) else None
