"""SIMT functions: warps, their coalesced requests, and the cache carved from UB."""

from __future__ import annotations

import numpy as np

from ..arithmetic import ceil_div
from ..hardware.schema import Chip, Simt, Vector
from ..isa.dtypes import Array
from ..isa.instructions import Instruction
from ..isa.regions import Region
from ..isa.stream import Row
from ..isa.threads import ThreadFunction
from .memory import NO_PORT, MemorySystem
from .timeline import BlockTimeline, Limit, Transfer
from .unit import Fixed, Shared, Unit

_SUB_BANK_BYTES = 8
_BANKS_A_GROUP = 2


class SimtUnit(Unit):
    limit = Limit("vector", "compute")

    def takes(self, instruction: Instruction) -> bool:
        return isinstance(instruction.operation, ThreadFunction)

    def cost(self, row: Row) -> Fixed | Shared:
        first = row.first
        if not any(each.buffer.memory.is_global for each in (*first.reads, *first.writes)):
            end = _run_threads(0, first, self.chip, self.memory, 0).end
            return Fixed(end, self.chip.vector.gap_cycles)

        # A call that reaches GM has a function of its own, so its row has no other address.
        def run(now: float, _: int, block: BlockTimeline) -> Transfer:
            return _run_threads(now, row.first, self.chip, self.memory, block.core)

        return run


def _run_threads(
    now: float, instruction: Instruction, chip: Chip, memory: MemorySystem, core: int
) -> Transfer:
    """A function is as slow as the slowest of issue, requests, load latency and memory."""
    function, figures, sector = instruction.operation, chip.simt, chip.l2.sector_bytes
    assert isinstance(function, ThreadFunction)
    assert figures is not None
    start = now if function.is_resumed else now + figures.launch_cycles
    passes = ceil_div(instruction.count, function.threads)
    requests, waiting, parts = 0, 0.0, []
    for regions, is_load in ((instruction.reads, True), (instruction.writes, False)):
        for region in regions:
            if not region.buffer.memory.is_global:
                requests += _bank_passes(region, figures.warp_size, chip.vector)
                continue
            if region.is_contiguous:
                asked = _requests_along(region, figures.warp_size, sector)
                misses = ceil_div(region.high, sector) - region.low // sector
            else:
                sectors = _coalesced(region, figures.warp_size, sector)
                distinct, misses = _through_cache(sectors, function.cache_bytes // sector)
                asked = len(sectors)
                region = Region(region.buffer, region.dtype, 0, sector, (), distinct * sector)
            sent = misses if is_load else asked  # stores go straight through
            serve = memory.load if is_load else memory.store
            part = Transfer(*serve(start, region, 0, NO_PORT, instruction.cached, core))
            if is_load:
                waiting = max(waiting, _latency(part, min(passes, sent), chip))
            again = max(sent * sector - part.l2_bytes, 0)
            end = max(part.end, memory.use_l2(start, again))
            parts.append(part._replace(end=end, l2_bytes=part.l2_bytes + again))
            requests += asked
    issuing = _issue_cycles(function, instruction.count, figures)
    busy = max(issuing, requests * figures.request_cycles, waiting)
    end = max([start + busy, *(part.end for part in parts)])
    return Transfer.total(end + chip.vector.gap_cycles, end, parts)


def _issue_cycles(function: ThreadFunction, items: int, figures: Simt) -> float:
    """A warp takes as long however few of its threads work, and has one scheduler to itself."""
    per_warp = (
        function.instructions * figures.instruction_cycles
        + function.divisions * figures.division_cycles
    )
    passes, rest = divmod(items, function.threads)
    resident = ceil_div(min(items, function.threads), figures.warp_size)
    warps = passes * resident + ceil_div(rest, figures.warp_size)
    return warps * per_warp / min(resident, figures.schedulers)


def _latency(load: Transfer, passes: int, chip: Chip) -> float:
    """A thread has one load in flight, so every pass that misses the cache waits for its data.

    That wait is an idle memory's. The function's traffic is booked at once, so the queue which
    that makes would count once for each pass, and it is in the transfer's own end already.
    """
    to_hbm = min(passes, ceil_div(int(load.hbm_read_bytes), chip.l2.sector_bytes))
    waited_ns = to_hbm * chip.hbm.latency_ns + (passes - to_hbm) * chip.l2.latency_ns
    return waited_ns * chip.cycles_per_ns


def _by_warp(region: Region, warp_size: int, unit: int) -> tuple[Array, Array]:
    """Return the units of `unit` bytes that each warp touches, and which are first mentions."""
    if region.is_contiguous:
        addresses = np.arange(region.low, region.high, region.dtype.itemsize)
    else:
        addresses = region.starts()
    units = np.pad(addresses // unit, (0, -len(addresses) % warp_size), mode="edge")
    warps = np.sort(units.reshape(-1, warp_size), axis=1)
    is_first = np.ones(warps.shape, bool)
    is_first[:, 1:] = warps[:, 1:] != warps[:, :-1]
    return warps, is_first


def _requests_along(region: Region, warp_size: int, sector: int) -> int:
    """Count the requests for consecutive elements: the sectors that each warp's stretch touches."""
    stretch = warp_size * region.dtype.itemsize
    lows = np.arange(region.low, region.high, stretch)
    return int(((np.minimum(lows + stretch, region.high) - 1) // sector - lows // sector + 1).sum())


def _coalesced(region: Region, warp_size: int, sector: int) -> Array:
    """Return the sector of every request to GM, in order. A warp asks for each sector once."""
    warps, is_first = _by_warp(region, warp_size, sector)
    sectors: Array = warps[is_first]
    return sectors


def _through_cache(sectors: Array, capacity: int) -> tuple[Array, int]:
    """Return the distinct sectors, and how many requests miss a cache of `capacity` of them.

    If they do not all fit, a request hits when its sector was among the last `capacity` asked for.
    """
    # One plain sort by sector and then time is several times faster than a stable argsort.
    time_bits, lowest = len(sectors).bit_length(), sectors.min()
    keys = np.sort((sectors - lowest) << time_bits | np.arange(len(sectors)))
    ordered = keys >> time_bits
    is_repeat = ordered[1:] == ordered[:-1]
    distinct = ordered[np.concatenate(([True], ~is_repeat))] + lowest
    if len(distinct) <= capacity:
        return distinct, len(distinct)
    return distinct, len(sectors) - int(np.count_nonzero(is_repeat & (np.diff(keys) <= capacity)))


def _bank_passes(region: Region, warp_size: int, figures: Vector) -> int:
    """Count the requests to UB: a warp makes one for each row that its busiest sub-bank serves."""
    sub_banks = _BANKS_A_GROUP * figures.bank_bytes // _SUB_BANK_BYTES
    warps, is_first = _by_warp(region, warp_size, _SUB_BANK_BYTES)
    slots = np.arange(len(warps))[:, None] * sub_banks + warps % sub_banks
    rows = np.bincount(slots[is_first], minlength=len(warps) * sub_banks)
    return int(rows.reshape(-1, sub_banks).max(axis=1).sum())
