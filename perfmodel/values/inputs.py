"""What a timing-only run can know without computing anything: the contents of its inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from ..isa.access import read
from ..isa.dtypes import Array
from ..isa.instructions import Work
from ..isa.operations import Flow
from ..isa.regions import Buffer, Memory, Region


class KnownInputs:
    """Answers a read from an input that nothing has written, or from a plain copy of one."""

    def __init__(self, inputs: Mapping[Buffer, Callable[[], Array]]) -> None:
        """Each input comes with a function that makes its bytes, which is called if it is read."""
        self._inputs = inputs
        self._written: dict[Memory, list[Region]] = defaultdict(list)
        """In GM, what has been written of the memories that hold inputs."""
        self._memories = {buffer.memory for buffer in inputs}
        self._read: set[Memory] = set()
        self._writers: dict[Memory, dict[Region, Work]] = defaultdict(dict)
        """Locally, the last work to write each region, the latest last."""

    def follow(self, work: Work) -> None:
        for region in work.writes:
            memory = region.buffer.memory
            if not memory.is_global:
                writers = self._writers[memory]
                writers.pop(region, None)
                writers[region] = work
            elif memory in self._memories:
                self._written[memory].append(region)

    @property
    def depends_on_order(self) -> bool:
        """Whether its answers hold only if it was shown every write, and each in its turn."""
        return not self._read.isdisjoint(self._written)

    def peek(self, region: Region) -> Array | None:
        """Return the elements of a region, or None if a kernel may have computed any of them."""
        buffer = region.buffer
        if not buffer.memory.is_global:
            return self._copied(region)
        written = self._written.get(buffer.memory)
        if buffer not in self._inputs or (written and any(map(region.overlap, written))):
            return None
        self._read.add(buffer.memory)
        return read(
            self._inputs[buffer](), region.shifted(-buffer.start) if buffer.start else region
        )

    def _copied(self, region: Region) -> Array | None:
        for target, writer in reversed(self._writers[region.buffer.memory].items()):
            if not region.overlap(target):
                continue
            is_plain = writer.operation.flow is Flow.COPY and target is writer.writes[0]
            if not is_plain or not writer.reads[0].buffer.memory.is_global:
                return None
            source = source_of(region, target, writer.reads[0])
            return None if source is None else self.peek(source)
        return None


def source_of(region: Region, target: Region, source: Region) -> Region | None:
    """Return where a copy from `source` to `target` got some elements, if it wrote them all."""
    size = region.dtype.itemsize
    if target.is_contiguous and source.is_contiguous and region.run == region.nbytes == size:
        address = source.low + region.low - target.low
        is_inside = target.low <= region.low and region.high <= target.high
        return Region(source.buffer, region.dtype, address, size) if is_inside else None
    wanted = np.add.outer(region.starts(), np.arange(0, region.run, size)).reshape(-1)
    starts = target.starts()
    order = np.argsort(starts, kind="stable")
    runs = order[np.searchsorted(starts[order], wanted, side="right") - 1]
    offsets = wanted - starts[runs]
    source_runs, source_offsets = np.divmod(runs * target.run + offsets, source.run)
    if ((offsets < 0) | (offsets + size > target.run) | (source_offsets + size > source.run)).any():
        return None
    addresses = source.starts()[source_runs] + source_offsets
    return Region(source.buffer, region.dtype, 0, size, (), addresses)
