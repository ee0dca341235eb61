"""The checks that the cube core's calls share: where an operand lies, and what a field holds."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeVar

from ...errors import Error
from ...isa.regions import BLOCK_BYTES, Axes, Region
from ...record.scalars import as_index
from ..copying.bursts import is_nested
from ..core import Core, current
from ..limits import check_range
from ..state.cube import CubeState
from ..tensors import GlobalTensor, LocalTensor, Tensor, is_local

T = TypeVar("T")


def on_cube(call: str) -> tuple[Core, CubeState]:
    core = current()
    if core.cube is None:
        raise Error(
            f"{call} runs on a cube core, and this is a {core.kind.title}. Launch the kernel with "
            "@asc.jit(kernel_type=KernelType.AIC_ONLY), or put the call under asc.ascend_is_aic()."
        )
    return core, core.cube


def values_of(record: type) -> Callable[[Any], tuple[Any, ...]]:
    """Return a function that gives the fields of such a record, for the key of a call."""
    return attrgetter(*(each.name for each in fields(record)))


def prepared(core: Core, cube: CubeState, key: object, prepare: Callable[[], T]) -> T:
    """Work a call out, and remember what it comes to unless it makes a mistake."""
    mistakes = core.mistakes
    result = prepare()
    if core.mistakes == mistakes:
        cube.calls[key] = result
    return result


def place(tensor: Any, call: str) -> tuple[object, ...]:
    """Return all that a call depends on in a local tensor."""
    if type(tensor) is not LocalTensor and not is_local(tensor):
        raise Error(f"{call} takes a LocalTensor there, not {type(tensor).__name__}.")
    buffer = tensor.buffer
    return buffer, tensor.address, tensor.dtype, tensor.lease == buffer.lease


def space_of(tensor: Tensor) -> str:
    return tensor.buffer.memory.space


def require_space(core: Core, tensor: Tensor, what: str, *spaces: str) -> None:
    if space_of(tensor) not in spaces:
        positions = [x for each in core.kind.spaces if each.name in spaces for x in each.positions]
        raise Error(
            f"{what} must lie in {' or '.join(spaces)}, but is {tensor.buffer.describe()}. "
            f"Use a tensor at TPosition.{', '.join(positions)}."
        )


def pipe_between(core: Core, source: str, target: str) -> int:
    if (source, target) not in core.kind.routes:
        routes = ", ".join(" to ".join(each) for each in core.kind.routes)
        raise Error(
            f"the {core.kind.title} cannot copy from {source} to {target}. It has {routes}."
        )
    return core.kind.routes[source, target]


def field(core: Core, limit: str, record: Any, name: str, remedy: str = "split the call.") -> int:
    """Return a field of a record, having reported it if it is beyond the chip's limit."""
    value = as_index(getattr(record, name))
    check_range(core, limit, value, f"the {name} of {type(record).__name__}", remedy)
    return value


def require(core: Core, rule: str, what: str, remedy: str) -> None:
    """Report the use of something that only the other architecture has."""
    if not core.chip.holds(rule):
        core.report("illegal", f"{core.chip.name} has no {what}.", remedy)


def region_of(
    core: Core, tensor: Tensor, run: int, axes: Axes = (), offset: int = 0, alignment: int = 0
) -> Region:
    """Return runs of a tensor, having reported them if they are out of bounds or misaligned."""
    dtype, buffer = tensor.dtype, tensor.buffer
    elements = run // dtype.itemsize, dtype.itemsize
    region = Region.strided(buffer, dtype, tensor.address + offset, (*axes, elements))
    if isinstance(tensor, GlobalTensor):
        return tensor.checked(region)
    alignment = alignment or BLOCK_BYTES
    if tensor.address % alignment:
        core.report(
            "misaligned",
            f"an operand in {space_of(tensor)} starts at byte {tensor.address}, not on a multiple "
            f"of {alignment}.",
            f"keep its buffer's size, and offsets into it, to multiples of "
            f"{alignment // dtype.itemsize} {dtype} elements.",
            buffer=buffer.describe(),
            byte_range=buffer.relative(region.low, region.high),
        )
    return tensor.checked(region, 1)


def check_apart(core: Core, call: str, target: Region) -> None:
    """Report a destination whose own pieces overlap."""
    if not is_nested(target.run, target.axes):
        starts = sorted(target.starts().tolist())
        if any(after - before < target.run for before, after in itertools.pairwise(starts)):
            core.report(
                "race",
                f"write-after-write: one {call} writes the same bytes twice, in no fixed order.",
                "make each stride of the destination step over all that is written inside it.",
                buffer=target.buffer.describe(),
            )
