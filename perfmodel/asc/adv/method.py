"""What the lane-wise calls of the library share: their rules, their scratch and their passes."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ...errors import Error
from ...isa import dtypes
from ...isa.casts import RoundMode
from ...isa.dtypes import DataType
from ...isa.regions import BLOCK_BYTES, REPEAT_BYTES
from ..core import Core, current
from ..lanewise.arithmetic import duplicate
from ..lanewise.lanes import lane_count
from ..lanewise.support import require_local
from ..limits import check_type
from ..scratch import borrow, spare_bytes
from ..tensors import LocalTensor, is_local, scalar_operand
from .formulas import Number, Step, Trace, Value
from .issuing import barrier, issue_in_registers, issue_in_ub, restore_mask
from .slots import DESTINATION, Place, place_values

FLOAT32, FLOATS = (dtypes.float32,), (dtypes.float16, dtypes.float32)


class InPlace(enum.Enum):
    """What comes of a destination that is also a source."""

    ALLOWED = enum.auto()
    UNSUPPORTED = enum.auto()
    """The vendor rules it out, though the sequence has read the source before it writes."""
    BREAKS = enum.auto()
    """The sequence in UB uses the destination as scratch while it still needs the source."""
    BREAKS_FLOAT32 = enum.auto()
    """The same, but float16 is spared, being widened into scratch first."""


@dataclass(frozen=True, eq=False)
class Method:
    """How the library computes a call. Sizes of scratch are in bytes for each element."""

    name: str
    formula: Callable[..., Value]
    scratch: int = 0
    half_scratch: int = 0
    """For a 16-bit source."""
    _: KW_ONLY
    reused_scratch: int | None = None
    """For a float32 source that the caller gives up, where the method makes use of that."""
    widens: bool = True
    """Whether float16 is computed in float32."""
    widens_in_registers: bool | None = None
    """The same in a vector function, where that differs."""
    narrowing: RoundMode | None = None
    """How a result in UB is rounded to float16, if not to even."""
    granule: int | None = 32
    """A pass covers a multiple of so many elements, or with None whole blocks."""
    constants: tuple[float, ...] = ()
    """Numbers that get a block each in the first 256 bytes of scratch, which then hold no lanes."""
    in_place: InPlace = InPlace.UNSUPPORTED
    starts_with_barrier: bool = False
    open_ended: tuple[DataType, ...] = ()
    """The types for which no barrier follows the last instruction."""


class Plan(NamedTuple):
    steps: list[Step]
    arguments: list[Value]
    places: dict[Value, Place]
    scratch: int


def in_registers(core: Core) -> bool:
    return core.chip.holds("library_in_registers")


@functools.lru_cache(maxsize=1024)
def plan_of(
    method: Method,
    types: tuple[DataType | None, ...],
    settings: tuple[Hashable, ...],
    fused: bool,
    reuses_source: bool,
) -> Plan:
    """Trace a method on arguments of these types, where None stands for a number."""
    trace = Trace(fused)
    given = [Value(trace, each, n) if each else Number(n) for n, each in enumerate(types)]
    arguments = [each for each in given if isinstance(each, Value)]
    dtype = arguments[0].dtype
    differs = fused and method.widens_in_registers is not None
    if dtype is dtypes.float16 and (method.widens_in_registers if differs else method.widens):
        wide = [each.to(dtypes.float32) if isinstance(each, Value) else each for each in given]
        method.formula(*wide, *settings).to(dtype, None if fused else method.narrowing)
    else:
        method.formula(*given, *settings)
    if fused:
        return Plan(trace.steps, arguments, {}, 0)
    scratch = method.half_scratch if dtype.itemsize == 2 else method.scratch
    reuses_source &= dtype is dtypes.float32 and method.reused_scratch is not None
    if reuses_source:
        scratch = method.reused_scratch or 0
    places = place_values(trace.steps, arguments, scratch, reuses_source)
    return Plan(trace.steps, arguments, places, scratch)


def run(
    method: Method,
    dst: LocalTensor,
    given: Sequence[Any],
    count: Any,
    tmp: Any,
    is_reuse_source: bool = False,
    settings: tuple[Hashable, ...] = (),
) -> None:
    """Issue a call whose tensors are all of one type."""
    sources = [each for each in given if type(each) is LocalTensor]
    if accepts(current(), method.name, dst, *sources):
        issue(method, dst, given, count, tmp, is_reuse_source, settings)


def accepts(core: Core, name: str, *tensors: LocalTensor) -> bool:
    """Return whether the chip has a call for the one type of its tensors; report it if not."""
    require_local(f"adv.{name}", *tensors)
    if len(types := dict.fromkeys(each.dtype.name for each in tensors)) > 1:
        raise Error(f"adv.{name} is given {' and '.join(types)}, but needs one type. Cast first.")
    dtype = tensors[0].dtype
    is_known = check_type(core, f"adv_{name}", dtype)
    if is_known and dtype is dtypes.int64 and name != "broadcast":  # which computes nothing
        raise Error(
            f"a board has adv.{name} on int64, but the model lacks the pairs of registers that it "
            "takes. Use int32, and cast the result."
        )
    return is_known


def number(name: str, value: Any) -> Any:
    """Return an argument that must be a number."""
    if value is None or isinstance(value, str) or type(value) is LocalTensor:
        raise Error(
            f"adv.{name} is given {type(value).__name__} in place of a number. If that is its "
            "scratch, name it: temp_buffer=..."
        )
    return value


def rounded(value: Any, dtype: DataType) -> Any:
    """Round a number to the type of the call, which may then compute in a wider one."""
    return scalar_operand(current(), value, dtype)


def issue(
    method: Method,
    dst: LocalTensor,
    given: Sequence[Any],
    count: Any,
    tmp: Any,
    is_reuse_source: bool = False,
    settings: tuple[Hashable, ...] = (),
) -> None:
    """Issue a call whose types have been checked. Ascend C puts `tmp` before `count`."""
    core = current()
    if is_local(count):
        count, tmp = tmp, count
    types = tuple(each.dtype if type(each) is LocalTensor else None for each in given)
    fused = in_registers(core)
    plan = plan_of(method, types, settings, fused, bool(is_reuse_source))
    sources = [given[each.position or 0] for each in plan.arguments]
    lanes = lane_count(sources[0].get_size() if count is None else count)
    _check_in_place(core, method, dst, sources, lanes, fused)
    if fused:
        issue_in_registers(plan.steps, plan.arguments, dst, given, lanes)
        return
    span, header = lanes, REPEAT_BYTES * bool(method.constants)
    if plan.scratch:
        granule = method.granule or BLOCK_BYTES // sources[0].dtype.itemsize
        least = header + plan.scratch * granule
        tmp = scratch_for(core, method.name, tmp, least, [(x, lanes) for x in (dst, *sources)])
        span = (tmp.get_length() - header) // plan.scratch // granule * granule
    for position, constant in enumerate(method.constants):
        block = tmp[position * BLOCK_BYTES :].reinterpret_cast(dtypes.float32)
        duplicate(block, constant, BLOCK_BYTES // dtypes.float32.itemsize)
    if method.starts_with_barrier:
        barrier()
    ends_with_barrier = dst.dtype not in method.open_ended
    for start in range(0, lanes, span or 1):
        tensors = {
            value: (
                tmp[header + place.offset * span :]
                if place.argument is None
                else (dst if place.argument == DESTINATION else given[place.argument])[start:]
            ).reinterpret_cast(dtypes.uint8 if value.dtype is dtypes.bit else value.dtype)
            for value, place in plan.places.items()
        }
        for step in plan.steps:
            issue_in_ub(core, step, tensors, given, min(span, lanes - start))
            # A pass that follows writes the scratch again.
            if ends_with_barrier or step is not plan.steps[-1] or start + span < lanes:
                barrier()
    restore_mask()


def scratch_for(
    core: Core, name: str, tmp: Any, least: int, operands: Sequence[tuple[LocalTensor, int]]
) -> LocalTensor:
    """Return as bytes the caller's scratch, or else the spare UB. Operands come with counts."""
    call = f"adv.{name}"
    if tmp is not None:
        require_local(f"the temp_buffer of {call}", tmp)
        scratch: LocalTensor = tmp.reinterpret_cast(dtypes.uint8)
        if kind := _kind_of_clash(scratch, least, operands):
            core.report(
                kind,
                f"the temp_buffer of {call} overlaps an operand, and the call may write all of it.",
                "give it a buffer of its own, or shorten it with set_size.",
                buffer=scratch.buffer.describe(),
            )
        if scratch.get_size() >= least:
            return scratch
        core.report(
            "illegal",
            f"the temp_buffer of {call} has {scratch.get_size()} bytes, but the shortest pass "
            f"needs {least}.",
            "make it larger, or leave it out to use the UB that TPipe has left.",
            buffer=scratch.buffer.describe(),
        )
    scratch = borrow(core, call, dtypes.uint8, max(spare_bytes(core), least))
    if kind := _kind_of_clash(scratch, least, operands):
        core.report(
            kind,
            f"{call} takes the UB that TPipe has left as scratch, and an operand lies there.",
            "give it a temp_buffer, or get the operands from TPipe's buffers.",
        )
    return scratch


def _kind_of_clash(
    scratch: LocalTensor, least: int, operands: Sequence[tuple[LocalTensor, int]]
) -> str | None:
    """Return the kind of finding for scratch that lies on an operand, if it does."""
    if not any(overlap(scratch, scratch.get_size(), *each) for each in operands):
        return None
    # Beyond the shortest pass, what is written depends on the count.
    return "illegal" if any(overlap(scratch, least, *each) for each in operands) else "doubtful"


def overlap(first: LocalTensor, count: int, second: LocalTensor, second_count: int) -> bool:
    return (
        first.address < second.address + second_count * second.dtype.itemsize
        and second.address < first.address + count * first.dtype.itemsize
    )


def _check_in_place(
    core: Core,
    method: Method,
    dst: LocalTensor,
    sources: Sequence[LocalTensor],
    lanes: int,
    fused: bool,
) -> None:
    call = f"adv.{method.name}"
    for source in sources:
        if not overlap(dst, lanes, source, lanes):
            continue
        breaks = method.in_place is InPlace.BREAKS or (
            method.in_place is InPlace.BREAKS_FLOAT32 and dst.dtype is dtypes.float32
        )
        if source.address != dst.address or (breaks and not fused):
            kind, problem = "illegal", "and overwrites lanes of it that it has yet to read"
        elif method.in_place is InPlace.ALLOWED:
            continue
        else:
            kind, problem = "doubtful", "which works in this release, but the vendor rules it out"
        core.report(
            kind,
            f"{call} writes to its source, {problem}.",
            "give the result a tensor of its own.",
            buffer=dst.buffer.describe(),
        )


class Unary:
    """A call that writes a function of each lane of `src` to `dst`."""

    def __init__(self, method: Method) -> None:
        self.__name__, self.__doc__ = method.name, method.formula.__doc__
        self.method = method

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Any = None,
        temp_buffer: Any = None,
        is_reuse_source: bool = False,
    ) -> None:
        require_local(f"adv.{self.__name__}", src)
        run(self.method, dst, (src,), count, temp_buffer, is_reuse_source)


def unary(
    scratch: int = 0, half_scratch: int = 0, **details: Any
) -> Callable[[Callable[[Value], Value]], Unary]:
    """Make a call of a formula. The arguments are those of `Method`."""
    return lambda formula: Unary(
        Method(formula.__name__, formula, scratch, half_scratch, **details)
    )
