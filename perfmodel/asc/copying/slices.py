"""The slice form of `data_copy`, which the library turns into one copy for each row."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import astuple

from ...errors import Error
from ...isa.regions import BLOCK_BYTES
from ...record.scalars import as_index
from ..core import Core
from ..limits import check_range
from ..params import SliceInfo
from ..tensors import GlobalTensor, Tensor
from .bursts import bursts_of, issue


def copy_slices(
    core: Core,
    dst: Tensor,
    src: Tensor,
    dst_slices: Sequence[SliceInfo],
    src_slices: Sequence[SliceInfo] | None,
    rank: int,
) -> None:
    if (type(dst) is GlobalTensor) == (type(src) is GlobalTensor):
        raise Error("slices are copied between GM and UB. Within UB, give DataCopyParams.")
    rank = as_index(rank)
    check_range(core, "slice_axes", rank, "dim_value", "merge some axes.")
    targets, sources = _axes(dst, dst_slices, rank), _axes(src, src_slices, rank)
    itemsize, first = src.dtype.itemsize, sources[0]
    run = first.burst_len * BLOCK_BYTES
    length, gap = (first.end_index + 1 - first.start_index) * itemsize, first.stride * itemsize
    bursts, ragged = divmod(length + gap, run + gap)
    dst_rows, src_rows = _row_starts(targets), _row_starts(sources)
    check_range(core, "slice_rows", len(src_rows), "the number of rows", "split the copy.")
    in_ub = sources[0] if type(dst) is GlobalTensor else targets[0]
    problems = {
        "the source's first axis does not end with a whole burst": ragged,
        "the two sides have different burst_len": targets[0].burst_len != first.burst_len,
        "the two sides have different numbers of rows": len(dst_rows) != len(src_rows),
        "the stride in UB is no whole number of blocks": in_ub.stride * itemsize % BLOCK_BYTES,
    }
    for problem in filter(problems.get, problems):
        core.report("illegal", f"in a copy of slices, {problem}.", "mend the SliceInfo.")
    check_range(core, "copy_bursts", bursts, "the number of bursts in a row", "split the copy.")
    if not bursts:
        return
    for dst_start, src_start in zip(dst_rows, src_rows, strict=False):
        target = bursts_of(dst[dst_start:], run, ((bursts, run + targets[0].stride * itemsize),))
        source = bursts_of(src[src_start:], run, ((bursts, run + gap),))
        issue(core, dst, src, (target,), source, bursts)


def _axes(tensor: Tensor, slices: Sequence[SliceInfo] | None, rank: int) -> list[SliceInfo]:
    """Return a side's slices with plain numbers, and each with the length of its axis."""
    given = list(slices or ())[:rank]
    if rank < 1 or len(given) < rank or not all(isinstance(each, SliceInfo) for each in given):
        raise Error(f"a copy of slices needs a SliceInfo on each side for each of {rank} axes.")
    axes = [SliceInfo(*(as_index(getattr(x, name)) for name in x.__slots__)) for x in given]
    for number, axis in enumerate(axes):
        if min(astuple(axis)) < 0 or axis.end_index < axis.start_index or not axis.burst_len:
            raise Error(f"{axis} is empty, or has a negative field. Its end_index is included.")
        if not axis.shape_value and number < rank - 1:
            axis.shape_value = tensor.get_shape_info().shape(number)
    return axes


def _row_starts(axes: list[SliceInfo]) -> list[int]:
    """Return the element at which each row's first burst starts. The first axis is innermost."""
    starts, pitch = [axes[0].start_index], 1
    for inner, axis in itertools.pairwise(axes):
        pitch *= inner.shape_value
        steps = range(axis.start_index, axis.end_index + 1, axis.stride + 1)
        starts = [step * pitch + start for step in steps for start in starts]
    return starts
