"""What the calls that move elements between lanes have in common."""

from __future__ import annotations

from typing import Any

from ...errors import Error
from ...isa.dtypes import Array, DataType
from ...isa.operations import Operation
from ...isa.regions import Region
from ...record.scalars import as_index, to_device
from ...record.unknown import UNKNOWN
from ..core import Core
from ..lanewise.support import require_local, require_supported
from ..limits import check_type, in_field
from ..tensors import LocalTensor


def common_type(call: str, dst: LocalTensor, *sources: LocalTensor) -> DataType:
    """Return the one type of some tensors in UB."""
    require_local(call, dst, *sources)
    for source in sources:
        if source.dtype is not dst.dtype:
            raise Error(f"{call} cannot turn {source.dtype} into {dst.dtype}. Cast first.")
    return dst.dtype


def check_words(core: Core, call: str, what: str, tensor: LocalTensor) -> bool:
    """Report offsets or indexes that are not 32-bit integers. Return whether they are."""
    require_local(call, tensor)
    if tensor.dtype.is_int() and tensor.dtype.itemsize == 4:
        return True
    core.report(
        "illegal",
        f"{call} takes its {what} as uint32, not {tensor.dtype}.",
        "compute them as int32, and pass tensor.reinterpret_cast(asc.uint32).",
    )
    return False


def held_in(core: Core, limit: str, value: Any, what: str) -> int:
    """Return what the field `limit` keeps of an argument, having reported any loss."""
    return in_field(core, limit, as_index(value), what, "split the work into several calls.")


def check_apart(core: Core, call: str, target: Region, *sources: Region) -> None:
    """Report a destination that shares bytes with what its own instruction reads."""
    for source in sources:
        if shared := target.overlap(source):
            core.report(
                "race",
                f"{call} writes over bytes that it also reads, and cannot work in place.",
                "give it a destination of its own.",
                buffer=target.buffer.describe(),
                byte_range=target.buffer.relative(*shared),
            )
            return


def contents_when_read(core: Core, region: Region) -> Array | None:
    """Return what the next instruction will find in a region, if the run can know.

    A pipe that waits for other cores holds its instructions back, so these must run first.
    """
    while any(
        region.overlap(written)
        for blockage in core.ordering.blocked.values()
        for writes, _ in blockage.held
        for written in writes
    ):
        core.stall()
    return core.contents(region)


def issue_move(
    core: Core,
    operation: Operation,
    target: Region,
    sources: tuple[Region, ...],
    lanes: int | None = None,
) -> None:
    """Issue a vector instruction that takes as long as `lanes`, by default those written."""
    if lanes is None:
        lanes = target.nbytes // target.dtype.itemsize
    core.issue(core.pipe_of["vector"], operation, (target,), sources, sources, lanes)


def counted_barrier(core: Core) -> None:
    """Order the vector instructions within a call, at the price of a flag call on every chip."""
    core.count_call()
    core.vector_barrier()


def as_count(core: Core, count: int | None) -> Any:
    """Return a number that the vector unit has counted as the kernel sees it."""
    if count is None:
        return UNKNOWN
    return to_device(count, core.narrow_integers)


def check_listed(
    core: Core, call: str, operation: Operation, dtype: DataType, by_count: bool = True
) -> None:
    """Refuse a type that the chip has no cost for, and report one that this form lacks."""
    require_supported(core, operation, dtype, dtype)
    if dtype.name not in core.chip.operations[operation.cost_name].emulated:
        check_type(core, call, dtype, by_count=by_count)
