"""N-dimensional copies into UB (950 only), which transpose, slice, broadcast and pad."""

from __future__ import annotations

import operator

from ..errors import Error
from ..hardware.kinds import GM
from ..isa.operations import NDDMA
from ..isa.regions import Region
from ..record.scalars import as_index
from .core import Core
from .params import NdDmaParams
from .tensors import GlobalTensor, LocalTensor, Tensor, scalar_operand

_MOST_AXES = 5


def copy_by_nddma(core: Core, dst: Tensor, src: Tensor, params: NdDmaParams) -> None:
    """Issue one copy, which writes the box of elements and then each slab of its padding."""
    if not core.chip.features.nddma:
        raise Error(f"{core.chip.name} has no NDDMA. Use the burst form of data_copy_pad.")
    if not isinstance(dst, LocalTensor) or not isinstance(src, GlobalTensor):
        raise Error("NDDMA copies from GM to UB only. Copy out with data_copy_pad.")
    rank, itemsize = len(params.loop_size), src.dtype.itemsize
    columns = [
        [as_index(value) for value in reversed(column or [0] * rank)]
        for column in (
            params.loop_size,
            params.loop_src_stride,
            params.loop_dst_stride,
            params.loop_lp_size,
            params.loop_rp_size,
        )
    ]
    if not 1 <= rank <= _MOST_AXES or any(len(column) != rank for column in columns):
        raise Error(f"NDDMA takes 1 to {_MOST_AXES} axes, each with a size and two strides.")
    if any(value < 0 for column in columns for value in column):
        raise Error("the sizes, strides and padding of an NDDMA copy cannot be negative.")
    sizes, src_strides, dst_strides, lefts, rights = columns
    if not all(sizes):
        return

    def box(tensor: Tensor, strides: list[int], firsts: list[int], counts: list[int]) -> Region:
        address = tensor.address + sum(map(operator.mul, strides, firsts)) * itemsize
        axes = tuple(
            (count, stride * itemsize) for count, stride in zip(counts, strides, strict=True)
        )
        return tensor.checked(Region.strided(tensor.buffer, tensor.dtype, address, axes))

    source = box(src, src_strides, [0] * rank, sizes)
    writes = [box(dst, dst_strides, lefts, sizes)]
    padded = [sum(extents) for extents in zip(lefts, sizes, rights, strict=True)]
    for axis in range(rank):
        for first, count in ((0, lefts[axis]), (lefts[axis] + sizes[axis], rights[axis])):
            if count:
                firsts = [*lefts[:axis], first] + [0] * (rank - axis - 1)
                counts = [*sizes[:axis], count, *padded[axis + 1 :]]
                writes.append(box(dst, dst_strides, firsts, counts))
    core.session.assumed.add("NDDMA")
    operands = source, scalar_operand(core, params.constant_value, dst.dtype)
    runs = max(source.run_count, writes[0].run_count)
    pipe = core.kind.routes[GM, dst.buffer.memory.space]
    core.issue(pipe, NDDMA, tuple(writes), (source,), operands, runs, 0, src.caching.reads)
