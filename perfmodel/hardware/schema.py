"""Every figure of a chip, with its unit and meaning.

Figures in cycles follow the core clock; figures in nanoseconds and GB/s do not, though slower cores
may reach less of L2's. A figure that calibration may fit carries its bounds and a starting value.
"""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from .cube import Cube
from .kind_entries import KindEntry
from .kinds import CoreKind
from .rules import CallTypes, Limit, Rule
from .section import Section, figure

Evidence = Literal["documented", "fitted", "assumed"]


def _feature(meaning: str, default: Any = ...) -> Any:
    return Field(default, description=meaning, json_schema_extra={"unit": "", "fit": None})


class Core(Section):
    count: int = figure("cores", "vector cores", gt=0, le=4096)
    clock_mhz: float = figure("MHz", "core clock", gt=0)
    ub_bytes: int = figure("B", "usable UB of one core", gt=0, le=1 << 26, multiple_of=32)
    queue_depth: int = figure("instructions", "issued but unfinished work on one pipe", gt=0)


class Features(Section):
    register_vectors: bool = _feature("vector code runs in registers, in order, and can be fused")
    nddma: bool = _feature("has N-dimensional copies, and the loop and compact copy modes")
    simt: bool = _feature("has SIMT threads")
    mutexes: bool = _feature("has buffer mutexes")
    pipe_waits: bool = _feature("a wait for another core holds one pipe, not the program", False)


class Launch(Section):
    fixed_ns: float = figure(
        "ns", "launching a kernel and reporting its end", fit=(300, 1000, 2000)
    )
    per_block_ns: float = figure("ns", "dispatching one block", fit=(5, 30, 120))
    next_block_ns: float = figure("ns", "a core's pause between two blocks")
    arguments_ns: float = figure(
        "ns", "a core reading its arguments and tiling", fit=(1, 200, 800), default=0.0
    )
    first_access_ns: float = figure(
        "ns", "a core's first access to GM; cores take turns", fit=(0.1, 10, 150)
    )
    code_fetch_ns: float = figure(
        "ns", "on a first launch, fetching one call's code", fit=(100, 400, 1000)
    )
    code_turn_ns: float = figure(
        "ns", "one core's turn at code that is not in its cache", fit=(1, 50, 200), default=0.0
    )
    calls_per_fetch: float = figure(
        "calls", "how many calls' code one fetch from L2 brings", fit=(1, 2, 8), default=1.0
    )
    pipe_setup_ns: float = figure(
        "ns", "a vector core setting up a TPipe", fit=(1, 500, 2500), default=0.0
    )
    pipe_turn_ns: float = figure(
        "ns", "one core's turn at that, unless L2 is warm", fit=(1, 100, 300), default=0.0
    )
    sync_all_ns: float = figure(
        "ns", "a barrier, after the last core arrives", fit=(200, 1500, 6000)
    )
    pair_flag_ns: float = figure(
        "ns", "a flag between the two vector cores of an AI Core", default=0.0
    )


class Scalar(Section):
    issue_cycles: float = figure("cycles", "issuing one copy or vector instruction")
    flag_cycles: float = figure("cycles", "one flag, mutex or barrier call")
    queue_cycles: float = figure("cycles", "one TQue call, with the arithmetic that goes with it")
    ub_access_cycles: float = figure("cycles", "reading or writing an element")
    signal_cycles: float = figure("cycles", "a flag reaching another pipe", fit=(1, 10, 100))
    cache_line_bytes: int = figure("B", "line of the scalar cache", gt=0)


class Copy(Section):
    in_bytes_per_cycle: float = figure("B/cycle", "one core's MTE2 port", gt=0, fit=(40, 80, 128))
    miss_cycles_per_kib: float = figure(
        "cycles",
        "added at that port for each KiB from HBM, since few requests can be in flight",
        fit=(0.1, 4, 16),
        default=0.0,
    )
    out_bytes_per_cycle: float = figure("B/cycle", "one core's MTE3 port", gt=0, fit=(40, 80, 128))
    min_cycles: float = figure("cycles", "least time that a copy holds its port")
    burst_cycles: float = figure("cycles", "least time for each burst", fit=(0.5, 2, 10))
    ragged_store_cycles: float = figure(
        "cycles",
        "the same for a store whose bursts meet inside a 32-byte block of GM",
        fit=(1, 20, 200),
        default=0.0,
    )
    store_latency_ns: float = figure("ns", "acknowledging a store", fit=(40, 120, 400))
    misaligned_bytes: float = figure(
        "B", "memory time lost on a burst that starts inside a sector", fit=(1, 128, 1024)
    )


class L2(Section):
    bytes: int = figure("B", "capacity")
    usable_fraction: float = figure(
        "", "share that fills before evictions start", gt=0, le=1, fit=(0.6, 0.9, 1)
    )
    line_bytes: int = figure("B", "line", gt=0)
    sector_bytes: int = figure("B", "least that is fetched or written", gt=0)
    peak_gb_s: float = figure("GB/s", "read bandwidth; see peak_needs_mhz", gt=0)
    write_peak_gb_s: float = figure("GB/s", "write bandwidth; the two together are the roof", gt=0)
    peak_needs_mhz: float = figure(
        "MHz",
        "vector cores times their clock that reach both peaks; less reaches its share of them",
        default=0.0,
    )
    efficiency: float = figure("", "share of the peak achieved", gt=0, le=1, fit=(0.5, 0.9, 1))
    latency_ns: float = figure("ns", "a load that hits", fit=(80, 130, 300))
    same_line_ns: float = figure(
        "ns", "serving a line that another core is also waiting for", fit=(0.0001, 0.01, 0.2)
    )
    shared_read_ns: float = figure(
        "ns", "one core's turn at an address that others load too", fit=(1, 20, 100), default=0.0
    )
    shared_write_ns: float = figure(
        "ns",
        "a write under a sector to a line that another core wrote last",
        fit=(5, 50, 200),
        default=0.0,
    )


class Hbm(Section):
    bytes: int = figure("B", "capacity", gt=0)
    peak_gb_s: float = figure("GB/s", "bandwidth of the whole chip: the roof", gt=0)
    read_efficiency: float = figure("", "share of the peak, reading", gt=0, le=1, fit=(0.6, 0.9, 1))
    write_efficiency: float = figure("", "the same, writing", gt=0, le=1, fit=(0.5, 0.85, 1))
    turnaround: float = figure(
        "",
        "time added to a write that follows a read, over its time at the peak",
        fit=(0.01, 0.5, 1.5),
        default=0.0,
    )
    latency_ns: float = figure("ns", "a load that misses L2, when idle", fit=(150, 300, 600))
    loaded_latency_ns: float = figure("ns", "added to that at full load", fit=(10, 600, 2000))
    load_window_ns: float = figure(
        "ns", "how long past traffic counts as load", gt=0, fit=(300, 1500, 4000)
    )
    # Not for the fit: MTE3's time responds to it as a hinge, which a linear model overshoots.
    write_buffer_ns: float = figure("ns", "backlog that stores may leave before they stall")
    short_burst_bytes: float = figure(
        "B", "time lost on each burst shorter than a line", fit=(1, 16, 128)
    )
    uncached_burst_bytes: float = figure("B", "the same when L2 is bypassed", fit=(1, 32, 384))


class Vector(Section):
    gap_cycles: float = figure("cycles", "pause between two vector instructions")
    bank_groups: int = figure("groups", "consecutive UB blocks fall in this many groups", gt=0)
    bank_bytes: int = figure("B", "addresses this far apart fall in another bank of a group", gt=0)


class Registers(Section):
    """Only for chips with `features.register_vectors`."""

    arithmetic_ports: int = figure("per cycle", "arithmetic instructions issued", gt=0)
    memory_ports: int = figure("per cycle", "UB accesses, of which one may be a store", gt=0)
    launch_cycles: float = figure("cycles", "starting and draining a vector function")
    forwarding_cycles: float = figure("cycles", "how much earlier a dependent instruction starts")
    window: float = figure(
        "instructions", "how far out-of-order issue looks ahead", gt=0, fit=(16, 58, 128)
    )
    least_overlap: float = figure(
        "iterations", "overlap of a body longer than the window", gt=0, fit=(1, 1.5, 3)
    )
    stall_cycles: float = figure(
        "cycles",
        "port time lost on each arithmetic instruction, as dual issue is never perfect",
        fit=(0.001, 0.1, 0.6),
        default=0.0,
    )
    decode_cycles: float = figure(
        "cycles", "reading one instruction of a whole vector function", default=0.0
    )
    loop_cycles: float = figure("cycles", "entering a loop within a vector function", default=0.0)


class Nddma(Section):
    """Only for chips with `features.nddma`."""

    setup_cycles: float = figure("cycles", "added to the least time of a copy")
    efficiency: float = figure("", "share of the MTE2 port achieved", gt=0, le=1)
    run_cycles: float = figure(
        "cycles", "placing one contiguous run of elements in UB", fit=(0.1, 0.5, 4)
    )
    row_cycles: float = figure(
        "cycles",
        "starting a row in UB whose elements lie apart in GM",
        default=0.0,
        fit=(0, 10, 60),
    )


class Simt(Section):
    """Only for chips with `features.simt`."""

    warp_size: int = figure("threads", "threads that issue together", gt=0)
    schedulers: int = figure("warps", "warps issuing at once", gt=0)
    max_threads: int = figure("threads", "most threads of one function", gt=0)
    least_cache_bytes: int = figure("B", "UB that a kernel must leave for caching GM")
    most_cache_bytes: int = figure("B", "most UB used as that cache")
    launch_cycles: float = figure("cycles", "starting and draining a SIMT function")
    instruction_cycles: float = figure("cycles", "one instruction of one warp")
    division_cycles: float = figure("cycles", "one division by a per-thread value")
    request_cycles: float = figure("cycles", "one coalesced request to the cache")


class AiCpu(Section):
    count: int = figure("cores", "AI CPU cores that run kernels", gt=0, le=4096)
    clock_mhz: float = figure("MHz", "their clock", gt=0)
    launch_ns: float = figure("ns", "launching a kernel and reporting its end")
    dispatch_ns: float = figure("ns", "waking the worker threads")
    core_gb_s: float = figure("GB/s", "what one core reads and writes", gt=0)
    vector_cycles: float = figure("CPU cycles", "one operation on 16 bytes")
    index_cycles: float = figure("CPU cycles", "index arithmetic for one element and axis")
    unaligned_factor: float = figure("", "slowdown of an indexed loop off 16-byte addresses", ge=1)


class OperationCost(Section):
    """`cycles` gives, for each type that the hardware has, the cycles for 256 bytes."""

    latency: NonNegativeFloat = 0
    cycles: dict[str, PositiveFloat] = {}
    emulated: dict[str, PositiveFloat] = {}
    """The same for types that only a software sequence provides."""
    single_issue: bool = False


class Provenance(Section):
    evidence: Evidence
    source: str


class Chip(Section):
    name: str
    description: str = ""
    core: Core
    features: Features
    launch: Launch
    scalar: Scalar
    mte: Copy
    l2: L2
    hbm: Hbm
    vector: Vector
    registers: Registers | None = None
    nddma: Nddma | None = None
    simt: Simt | None = None
    cube: Cube | None = None
    """None only in a chip that was stored before the model had a cube core."""
    aicpu: AiCpu
    operations: dict[str, OperationCost]
    casts: dict[str, OperationCost]
    """By source type; the keys of `cycles` are the target types."""
    calls: dict[str, CallTypes] = {}
    cast_modes: dict[str, dict[str, tuple[str, ...]]] = {}
    """By source type and then by target type, the rounding modes that a cast has."""
    limits: dict[str, Limit] = {}
    rules: dict[str, Rule] = {}
    kinds: dict[str, KindEntry]
    provenance: dict[str, Provenance] = {}
    """By dotted name, such as ``hbm.peak_gb_s``."""
    based_on: str = ""
    """The shipped chip that this is, or that it was derived from."""
    changed: tuple[str, ...] = ()
    """Figures that differ from that chip's."""

    @model_validator(mode="after")
    def _features_have_their_figures(self) -> Self:
        for feature, section in (
            ("register_vectors", "registers"),
            ("nddma", "nddma"),
            ("simt", "simt"),
        ):
            if getattr(self.features, feature) and getattr(self, section) is None:
                raise ValueError(f"features.{feature} is true, so a [{section}] table is needed")
        return self

    @model_validator(mode="after")
    def _kinds_are_whole(self) -> Self:
        for name, entry in self.kinds.items():
            entry.check_routes(name)
            self.kind(name)
        return self

    def figure(self, given: Any) -> Any:
        """Return the figure of a dotted name such as ``core.count``; a number stays as it is."""
        if not isinstance(given, str):
            return given
        if given == "cube.count":
            return (self.cube and self.cube.count) or max(self.core.count // 2, 1)
        section, _, key = given.partition(".")
        value = getattr(getattr(self, section, None), key, None)
        if not isinstance(value, int | float):
            raise ValueError(f"{given!r} is no figure of this chip; perfmodel hw show lists them")
        return value

    def kind(self, name: str) -> CoreKind:
        """Return a kind of core, with this chip's figures filled in."""
        return self.kinds[name].resolved(name, self.figure)

    def holds(self, rule: str) -> bool:
        return self.rules[rule].holds

    @property
    def cycles_per_ns(self) -> float:
        return self.core.clock_mhz / 1000

    @property
    def l2_read_gb_s(self) -> float:
        return self.l2.peak_gb_s * self._share_of_l2

    @property
    def l2_write_gb_s(self) -> float:
        return self.l2.write_peak_gb_s * self._share_of_l2

    @property
    def _share_of_l2(self) -> float:
        # A cube core and its two vector cores have one way to L2, which stays if either kind does.
        mhz = max(self.core.count, 2 * self.cube.count if self.cube else 0) * self.core.clock_mhz
        return mhz / max(mhz, self.l2.peak_needs_mhz)

    def rate(self, operation: str, dtype: str, *, emulate: bool = True) -> float | None:
        """Return an operation's cycles for 256 bytes, or None if the chip lacks it."""
        return _rate(self.operations.get(operation), dtype, emulate)

    def cast_rate(self, source: str, target: str, *, emulate: bool = True) -> float | None:
        """Return a cast's cycles for 256 bytes, or None if the chip lacks it."""
        return _rate(self.casts.get(source), target, emulate)


def _rate(cost: OperationCost | None, dtype: str, emulate: bool) -> float | None:
    if cost is None:
        return None
    return cost.cycles.get(dtype) or (cost.emulated.get(dtype) if emulate else None)
