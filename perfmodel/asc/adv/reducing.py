"""What the library's reductions share: their checks, and their scratch."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import Error
from ...isa.dtypes import DataType
from ..core import Core, current
from ..lanewise.support import require_local
from ..limits import check_type
from ..scratch import borrow
from ..tensors import LocalTensor
from .method import overlap


class Scratch(NamedTuple):
    """The scratch tensor that a call was given, if any."""

    call: str
    given: LocalTensor | None

    def take(self, dtype: DataType, count: int) -> LocalTensor:
        if self.given is None:
            return borrow(current(), self.call, dtype, count * dtype.itemsize)
        require_local(self.call, self.given)
        return self.given.reinterpret_cast(dtype)


def begin_reduction(
    core: Core, call: str, dst: LocalTensor, results: int, src: LocalTensor, size: int
) -> bool:
    """Check the operands of a library reduction, and return whether the chip has their type."""
    require_local(call, dst, src)
    if dst.dtype is not src.dtype:
        raise Error(f"{call} cannot turn {src.dtype} into {dst.dtype}. Cast first.")
    if overlap(dst, results, src, size):
        core.report(
            "doubtful",
            f"the destination of {call} overlaps its source, which the library does not support.",
            "keep the two apart.",
        )
    core.session.assumed.add("library reductions")
    core.modes.counts_lanes = False
    return check_type(core, f"adv_{call}", src.dtype)
