"""The UB that TPipe has not handed out, which library calls use as scratch."""

from __future__ import annotations

from ..isa.dtypes import DataType
from .core import Core, current
from .enums import TPosition
from .tensors import LocalTensor, whole_tensor


def spare_bytes(core: Core) -> int:
    """Return the size of what a library call may borrow."""
    start = core.spaces.spare_from(core.space_at(TPosition.VECCALC))
    return max(core.chip.core.ub_bytes - core.chip.limits["kept_above_scratch"].most - start, 0)


def borrow(core: Core, call: str, dtype: DataType, nbytes: int) -> LocalTensor:
    """Return the first `nbytes` of the spare UB. Nothing is reserved: every call gets the same."""
    space = core.space_at(TPosition.VECCALC)
    if core.tpipe is None and not core.inserted:  # that pass makes a TPipe of its own
        core.report(
            "illegal",
            f"{call} takes its scratch from the kernel's TPipe, and there is none.",
            "create asc.TPipe() first, or give the call a scratch tensor.",
        )
        core.spaces.reserve_placed(space)
    buffer = core.spaces.borrow(space, f"scratch of {call}", nbytes, core.where())
    buffer.role = "scratch"
    return whole_tensor(buffer, dtype)


def pop_stack_buffer(dtype: DataType, pos: TPosition = TPosition.VECCALC) -> LocalTensor:
    """Return all the UB that TPipe has left. Library calls without a scratch tensor use it too."""
    core = current()
    core.space_at(pos)
    nbytes = spare_bytes(core)
    if not nbytes:
        core.report(
            "ub_overflow",
            "pop_stack_buffer finds that TPipe has handed out all of UB.",
            "make the buffers smaller.",
        )
    return borrow(core, "pop_stack_buffer", dtype, nbytes)
