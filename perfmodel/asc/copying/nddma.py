"""N-dimensional copies into UB (950 only), which transpose, slice, broadcast and pad."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from ...errors import Error
from ...hardware.kinds import GM
from ...isa.dtypes import Array
from ...isa.operations import NDDMA
from ...isa.regions import Axes, Region
from ...record.scalars import as_index
from ..core import Core
from ..limits import check_range
from ..params import NdDmaParams
from ..tensors import GlobalTensor, LocalTensor, Tensor
from .bursts import check_element, check_written_once, is_nested
from .padding import checked_constant

_LIMITS = {
    "loop_size": "nddma_size",
    "loop_src_stride": "nddma_src_stride",
    "loop_dst_stride": "nddma_dst_stride",
    "loop_lp_size": "nddma_padding",
    "loop_rp_size": "nddma_padding",
}
"""The fields that have an entry for each axis, and the chip's limit for each."""


def copy_by_nddma(core: Core, dst: Tensor, src: Tensor, params: NdDmaParams) -> None:
    """Issue one copy, which writes the box of elements and then each slab of its padding."""
    if not core.chip.features.nddma:
        raise Error(f"{core.chip.name} has no NDDMA. Use the burst form of data_copy_pad.")
    if not isinstance(dst, LocalTensor) or not isinstance(src, GlobalTensor):
        raise Error("NDDMA copies from GM to UB only. Copy out with data_copy_pad.")
    rank, itemsize = len(params.loop_size), src.dtype.itemsize
    columns = [
        [as_index(value) for value in reversed(getattr(params, name) or [0] * rank)]
        for name in _LIMITS
    ]
    most_axes = core.chip.limits["nddma_axes"].most
    if not 1 <= rank <= most_axes or any(len(column) != rank for column in columns):
        raise Error(f"NDDMA takes 1 to {most_axes} axes, each with a size and two strides.")
    if any(value < 0 for column in columns for value in column):
        raise Error("the sizes, strides and padding of an NDDMA copy cannot be negative.")
    sizes, src_strides, dst_strides, lefts, rights = columns
    for (name, limit), column in zip(_LIMITS.items(), columns, strict=True):
        check_range(core, limit, max(column), f"an entry of {name}", "split the copy.")
    if not all(sizes):
        check_range(core, "nddma_size", 0, "an entry of loop_size", "skip a copy of nothing.")
        return
    check_element(core, dst.dtype)

    def box(tensor: Tensor, strides: list[int], firsts: list[int], counts: list[int]) -> Region:
        address = tensor.address + sum(map(operator.mul, strides, firsts)) * itemsize
        axes = tuple(
            (count, stride * itemsize) for count, stride in zip(counts, strides, strict=True)
        )
        return tensor.checked(Region.strided(tensor.buffer, tensor.dtype, address, axes))

    source = box(src, src_strides, [0] * rank, sizes)
    writes = [box(dst, dst_strides, lefts, sizes)]
    padded = [sum(extents) for extents in zip(lefts, sizes, rights, strict=True)]
    steps = [stride * itemsize for stride in dst_strides]
    _check_destination(core, dst, tuple(zip(padded, steps, strict=True)))
    slabs: dict[Region, list[range]] = {}
    for axis in range(rank):
        for first, count in ((0, lefts[axis]), (lefts[axis] + sizes[axis], rights[axis])):
            if count:
                firsts = [*lefts[:axis], first] + [0] * (rank - axis - 1)
                counts = [*sizes[:axis], count, *padded[axis + 1 :]]
                writes.append(box(dst, dst_strides, firsts, counts))
                starts = map(operator.sub, firsts, lefts)
                slabs[writes[-1]] = [range(x, x + n) for x, n in zip(starts, counts, strict=True)]
    core.session.assumed.add("NDDMA")
    fill: Any = partial(_nearest, sizes, slabs)
    if not params.is_nearest_value_mode:
        fill = checked_constant(core, params.constant_value, dst.dtype)
    elif itemsize > 4:
        core.report(
            "illegal",
            f"NDDMA cannot pad {dst.dtype} with the nearest value, but only with 0.",
            "leave out is_nearest_value_mode, and copy the edges by themselves.",
        )
    operands = source, fill
    runs = max(source.run_count, writes[0].run_count)
    pipe = core.kind.routes[GM, dst.buffer.memory.space]
    core.issue(pipe, NDDMA, tuple(writes), (source,), operands, runs, 0, src.caching.reads)


def _nearest(
    sizes: list[int], slabs: dict[Region, list[range]], values: Array, slab: Region
) -> Array:
    """Return what a slab of padding holds. Its positions count from the box's first element."""
    places = [np.clip(each, 0, size - 1) for each, size in zip(slabs[slab], sizes, strict=True)]
    return np.asarray(values.reshape(sizes)[np.ix_(*places)])


def _check_destination(core: Core, dst: LocalTensor, axes: Axes) -> None:
    itemsize = dst.dtype.itemsize
    if is_nested(itemsize, axes) or not check_written_once(core, dst, itemsize, axes):
        return
    strides = [stride for count, stride in axes if count > 1]
    if strides == sorted(strides, reverse=True):
        core.report(
            "illegal",
            "the destination strides of an NDDMA copy ascend, but its loops interleave.",
            "make each destination stride step over all that the loops inside it write.",
        )
