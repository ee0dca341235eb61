"""What every copy is made of: the bursts on each of its sides, and one instruction."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import Error
from ...isa.dtypes import DataType
from ...isa.operations import ATOMICS, COPY_IN, COPY_LOCAL, COPY_OUT, VECTOR_OPERATIONS
from ...isa.regions import Axes, Region
from ..core import Core
from ..limits import check_range
from ..tensors import GlobalTensor, Tensor
from .direct import DIRECT_ROUTES, copy_to_partner


def bursts_of(tensor: Tensor, run: int, axes: Axes, offset: int = 0) -> Region:
    address = tensor.address + offset
    buffer, dtype = tensor.buffer, tensor.dtype
    if len(axes) != 1:
        elements = (run // dtype.itemsize, dtype.itemsize)
        return tensor.checked(Region.strided(buffer, dtype, address, (*axes, elements)))
    [(count, pitch)] = axes  # as in most copies, which are spared the general search for runs
    if count == 1 or pitch == run:
        return tensor.checked(Region(buffer, dtype, address, count * run))
    return tensor.checked(Region(buffer, dtype, address, run, axes))


def issue(
    core: Core,
    dst: Tensor,
    src: Tensor,
    writes: tuple[Region, ...],
    source: Region,
    bursts: int,
    fill: Any = None,
) -> None:
    reads, spaces = (source,), (src.buffer.memory.space, dst.buffer.memory.space)
    try:
        pipe = core.kind.routes[spaces]
    except KeyError:
        if spaces in DIRECT_ROUTES and core.session.roster.is_mixed:
            copy_to_partner(core, writes[0], source, bursts)
            return
        routes = ", ".join(" to ".join(each) for each in core.kind.routes)
        raise Error(
            f"the {core.kind.title} cannot copy from {' to '.join(spaces)}. It has {routes}."
        ) from None
    if type(src) is GlobalTensor:
        operands = reads if fill is None else (source, fill)
        core.issue(pipe, COPY_IN, writes, reads, operands, bursts, 0, src.caching.reads)
    elif type(dst) is GlobalTensor:
        atomic = core.modes.atomic
        if atomic:
            writes, reads = _as_combined(core, writes[0], source)
        core.issue(pipe, atomic or COPY_OUT, writes, reads, reads, bursts, 0, dst.caching.writes)
    elif "vector" in core.kind.pipes[pipe].units:
        lanes = source.nbytes // src.dtype.itemsize
        core.issue(pipe, VECTOR_OPERATIONS["copy"], writes, reads, reads, lanes)
    else:
        core.issue(pipe, COPY_LOCAL, writes, reads, reads, bursts)


def _as_combined(core: Core, target: Region, source: Region) -> tuple[tuple[Region], tuple[Region]]:
    """Return the two sides of an atomic copy, in the type in which the hardware combines them."""
    given, dtype = target.dtype, core.modes.atomic_type or target.dtype
    if dtype is given:
        if core.chip.rate("atomic", dtype.name) is None:
            raise Error(f"{core.chip.name} has no atomic operations on {dtype}. Use float32.")
        return (target,), (source,)
    # Signed and unsigned integers of one width add alike, and only the first kind has atomics.
    adds_alike = given.is_int() and dtype.is_int() and given.itemsize == dtype.itemsize
    if not (adds_alike and core.modes.atomic is ATOMICS["add"]):
        core.report(
            "illegal",
            f"an atomic copy of {given} combines its bytes as {dtype}, the type last set.",
            f"give {given} to set_atomic_add, _max, _min or _type before this copy.",
        )
    if target.run % dtype.itemsize or source.run % dtype.itemsize:
        return (target,), (source,)
    return (_retyped(target, dtype),), (_retyped(source, dtype),)


def _retyped(region: Region, dtype: DataType) -> Region:
    return Region(region.buffer, dtype, region.address, region.run, region.axes)


def check_element(core: Core, dtype: DataType) -> None:
    """Report a type too wide for a copy that counts elements or bytes."""
    remedy = "copy it as a narrower type, with reinterpret_cast."
    check_range(core, "copied_element", dtype.itemsize, f"the size of {dtype}", remedy)


def check_start_in_gm(core: Core, dst: Tensor, src: Tensor) -> None:
    """Warn of a copy of whole blocks whose side in GM starts within an element."""
    tensor = dst if type(dst) is GlobalTensor else src
    if type(tensor) is GlobalTensor and (past := tensor.address % tensor.dtype.itemsize):
        # The vendor's page forbids it. The 910B's instruction has no type, so it may well work.
        core.report(
            "doubtful",
            f"data_copy of {tensor.dtype} starts {past} B past a multiple of "
            f"{tensor.dtype.itemsize} in GM, which the vendor rules out.",
            "use data_copy_pad, which starts at any byte.",
            buffer=tensor.buffer.describe(),
        )


def is_nested(run: int, axes: Axes) -> bool:
    """Whether each loop steps over all that those of smaller strides cover."""
    for stride, count in sorted((abs(stride), count) for count, stride in axes if count > 1):
        if stride < run:
            return False
        run += (count - 1) * stride
    return True


def check_written_once(core: Core, dst: Tensor, run: int, axes: Axes) -> bool:
    """Report a copy whose own loops write some byte twice. Return whether they do not."""
    if is_nested(run, axes):
        return True
    starts = np.sort(Region(dst.buffer, dst.dtype, 0, run, axes).starts())
    if (np.diff(starts) >= run).all():
        return True
    core.report(
        "race",
        "write-after-write: the loops of one copy write the same bytes, in no fixed order.",
        "make each destination stride step over all that the loops inside it write.",
        buffer=dst.buffer.describe(),
    )
    return False
