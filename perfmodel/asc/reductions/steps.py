"""What every reduction is made of: the lanes that it reads, and one instruction over them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...isa.dtypes import DataType
from ...isa.operations import Operation
from ...isa.reductions import Lanes, reduction
from ...isa.regions import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES, Region
from ...record.scalars import as_index
from ..core import Core
from ..lanewise.lanes import Repeats, counted
from ..lanewise.support import check_form, require_supported
from ..limits import check_range, check_type
from ..tensors import LocalTensor


class Source(NamedTuple):
    """What a reduction of a whole tensor reads. Only a count gives a second, ragged, part."""

    tensor: LocalTensor
    parts: list[Repeats]
    stride: int = BLOCKS_PER_REPEAT

    @classmethod
    def counted(cls, tensor: LocalTensor, count: int) -> Source:
        return cls(tensor, counted(count, REPEAT_BYTES // tensor.dtype.itemsize))

    @property
    def size(self) -> int:
        return sum(part.times * part.width for part in self.parts)

    @property
    def repeats(self) -> int:
        return sum(part.times for part in self.parts)

    @property
    def pitch(self) -> int:
        """Elements from the start of one repeat to that of the next."""
        return self.stride * BLOCK_BYTES // self.tensor.dtype.itemsize

    def region(self) -> Region:
        tensor, first = self.tensor, self.parts[0]
        is_dense = self.stride == BLOCKS_PER_REPEAT and first.width == self.pitch
        if isinstance(first.lanes, int) and is_dense and not first.first:
            return tensor.first(self.size)
        if len(self.parts) == 1:
            return first.region(tensor, 1, self.stride)
        itemsize = tensor.dtype.itemsize
        repeat, lane = np.divmod(np.arange(self.size), first.width)
        scatter = (repeat * self.pitch + lane) * itemsize
        region = Region(tensor.buffer, tensor.dtype, tensor.address, itemsize, (), scatter)
        return tensor.checked(region)


def lanes_of(repeats: Repeats) -> Lanes:
    return range(repeats.lanes) if isinstance(repeats.lanes, int) else tuple(repeats.lanes.tolist())


def stride_of(core: Core, name: str, value: Any) -> int:
    stride = as_index(value)
    check_range(core, "reduction_stride", stride, name, "make one call for each repeat.")
    return stride


def check_types(
    core: Core, call: str, scope: str, kind: str, dtype: DataType, *, by_count: bool
) -> None:
    """Hold a call to the chip's types. The library's own software sequences need no `emulate`."""
    key = call, dtype, by_count
    if key in core.session.supported:
        return
    entry, operation = core.chip.calls[call], reduction(scope, kind, 1)
    is_software = dtype.name in core.chip.operations[operation.cost_name].emulated
    if is_software and dtype.name in entry.by_count:
        core.session.assumed.add(f"{dtype} emulation")
        is_admitted = check_form(core, call, dtype, by_count=by_count)
    else:
        require_supported(core, operation, dtype, dtype)
        is_admitted = is_software or check_type(core, call, dtype, by_count=by_count)
    if is_admitted:
        core.session.supported.add(key)


def check_empty(core: Core, call: str) -> None:
    """Warn of a reduction over no lanes, where that need not leave its destination alone."""
    if not core.chip.holds("empty_reduction_does_nothing"):
        core.report(
            "doubtful",
            f"{call} covers no elements, and {core.chip.name} may write its destination even so.",
            "skip the call when there is nothing to reduce.",
        )


def issue(core: Core, operation: Operation, target: Region, source: Region, repeats: int) -> None:
    """Issue an instruction whose `repeats` each give an equal share of the results."""
    if repeats > 1 and _overtakes(target, source, repeats):
        core.report(
            "race",
            f"read-after-write: {operation.name} reads what an earlier repeat of it has written, "
            "since its results lie ahead of it in its source.",
            "start the destination and the scratch where the source starts, or keep them apart.",
            buffer=target.buffer.describe(),
        )
    lanes = source.nbytes // source.dtype.itemsize
    if source.is_contiguous or (source.scatter is not None and source.scatter.ndim == 1):
        repeats = 0  # it has no axis of repeats, and is timed by its count
    core.issue(core.pipe_of["vector"], operation, (target,), (source,), (source,), lanes, repeats)


def results(tensor: LocalTensor, first: int, repeats: int, width: int = 1) -> Region:
    """Return `width` elements for each repeat, end to end from element `first` of a scratch."""
    run = width * tensor.dtype.itemsize
    address = tensor.address + first * tensor.dtype.itemsize
    return Region(tensor.buffer, tensor.dtype, address, run, ((repeats, run),))


def _overtakes(target: Region, source: Region, repeats: int) -> bool:
    """Whether a repeat writes an element that a later one reads."""
    if target.high <= source.low or source.high <= target.low:
        return False
    is_packed = target.high - target.low == target.nbytes
    if source.is_contiguous and is_packed and target.low <= source.low:
        return False  # the usual way of working in place
    step = min(target.dtype.itemsize, source.dtype.itemsize)
    written, loaded = (
        (each.starts()[:, None] + np.arange(0, each.run, step)).reshape(-1)
        for each in (target, source)
    )
    share = REPEAT_BYTES // step if loaded.size % repeats or source.is_contiguous else 0
    readers = np.arange(loaded.size) // (share or loaded.size // repeats)
    addresses, first = np.unique(written, return_index=True)
    nearest = np.searchsorted(addresses, loaded).clip(max=len(addresses) - 1)
    writers = first[nearest] // (written.size // repeats)
    return bool(((addresses[nearest] == loaded) & (writers < readers)).any())
