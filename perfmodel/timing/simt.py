"""SIMT functions: warps, their coalesced requests, and the cache carved from UB."""

from __future__ import annotations

import numpy as np

from ..arithmetic import ceil_div
from ..hardware.schema import Chip
from ..isa.dtypes import Array
from ..isa.instructions import Instruction
from ..isa.regions import Region
from ..isa.threads import ThreadFunction
from .memory import Access, MemorySystem
from .timeline import Transfer


def run_threads(
    now: float, instruction: Instruction, chip: Chip, memory: MemorySystem, access: Access
) -> Transfer:
    """The function ends when its warps have issued, and its requests have been answered."""
    function, figures, size = instruction.operation, chip.simt, chip.l2.sector_bytes
    assert isinstance(function, ThreadFunction)
    assert figures is not None
    start = now + figures.launch_cycles
    warps = ceil_div(instruction.count, figures.warp_size)
    per_warp = (
        function.instructions * figures.instruction_cycles
        + function.divisions * figures.division_cycles
    )
    issue = warps * per_warp / figures.schedulers
    requests, waiting, parts = 0, 0.0, []
    for regions, serve in ((instruction.reads, memory.load), (instruction.writes, memory.store)):
        for region in regions:
            if not region.buffer.memory.is_global:
                continue
            sectors = _requests(region, figures.warp_size, size)
            is_read = regions is instruction.reads
            sent = _misses(sectors, function.cache_bytes // size) if is_read else len(sectors)
            distinct = Region(region.buffer, region.dtype, 0, size, (), np.unique(sectors) * size)
            part = serve(start, region if region.is_contiguous else distinct, (0.0, 0.0), access)
            again = max(sent * size - part.l2_bytes, 0)
            served = memory.use_l2(start, again, access)
            parts.append(part._replace(end=max(part.end, served), l2_bytes=part.l2_bytes + again))
            requests += len(sectors)
            if is_read:  # a thread has one load in flight, so each pass waits for its data
                passes = min(ceil_div(instruction.count, function.threads), sent)
                waiting = max(waiting, passes * (part.end - part.released))
    busy = max(issue, requests * figures.request_cycles, waiting)
    end = max([start + busy, *(part.end for part in parts)])
    return Transfer.total(end + chip.vector.gap_cycles, end, parts)


def _requests(region: Region, warp_size: int, size: int) -> Array:
    """Return the sector of every request, in order. A warp asks for each sector once."""
    itemsize = region.dtype.itemsize
    addresses = (
        np.arange(region.low, region.high, itemsize) if region.is_contiguous else region.starts()
    )
    padded = np.pad(addresses // size, (0, -len(addresses) % warp_size), mode="edge")
    warps = np.sort(padded.reshape(-1, warp_size), axis=1)
    is_new = np.ones(warps.shape, bool)
    is_new[:, 1:] = warps[:, 1:] != warps[:, :-1]
    return warps[is_new]


def _misses(sectors: Array, capacity: int) -> int:
    """Count the requests whose sector was not among the `capacity` requests before them."""
    order = np.argsort(sectors, kind="stable")
    repeated = sectors[order[1:]] == sectors[order[:-1]]
    distinct = len(sectors) - int(repeated.sum())
    if distinct <= capacity:
        return distinct
    return len(sectors) - int((repeated & (np.diff(order) <= capacity)).sum())
