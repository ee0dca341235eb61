"""Kernels for the AI CPU: general-purpose cores that work on GM directly, with no UB.

Each block is one thread. Block 0 is the caller's; the others must be dispatched first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from ..errors import Error
from ..isa.operations import Operation, indexed_loop
from ..isa.regions import Region
from ..record.scalars import as_index
from .core import current
from .kernel import Kernel
from .lanewise.support import operation_named
from .tensors import GlobalTensor

__all__ = ["apply", "jit"]

P = ParamSpec("P")
R = TypeVar("R")


def jit(function: Callable[P, R]) -> Kernel[P, R]:
    """Make a kernel that is launched on the AI CPU, as ``kernel[threads](arguments)``."""
    return Kernel(function, auto_sync=True, index_bits=64, emulate=False, kind="aicpu")


def apply(
    operation: str | Operation,
    dst: GlobalTensor,
    *sources: GlobalTensor,
    shape: Sequence[int],
    strides: Sequence[Sequence[int]],
    indexed: bool = False,
) -> None:
    """Run one loop that fills `shape` elements of `dst`, densely, from `sources`.

    `strides` has, for each source, its step in elements along each axis; 0 repeats it. An
    `indexed` loop works out every element's position axis by axis, where a flat one counts.
    `dst` may be a source, element for element, but may not overlap one in any other way.
    """
    core, sizes = current(), [as_index(size) for size in shape]
    if core.kind.pipe_with("aicpu") is None:
        raise Error("asc.aicpu.apply runs on the AI CPU. Declare the kernel with @asc.aicpu.jit.")
    if len(strides) != len(sources) or any(len(each) != len(sizes) for each in strides):
        raise Error("give each source one stride for each axis of the shape.")
    if min(sizes, default=0) < 0:
        raise Error(f"the shape {sizes} has a negative size. Clamp a thread's share at 0.")
    if not all(type(each) is GlobalTensor for each in (dst, *sources)):
        raise Error("the AI CPU has no UB. Pass GlobalTensors to asc.aicpu.apply.")
    count = math.prod(sizes)
    if not count:
        return
    reads = []
    for source, steps in zip(sources, strides, strict=True):
        axes = tuple(
            (size, as_index(step) * source.dtype.itemsize)
            for size, step in zip(sizes, steps, strict=True)
        )
        reads.append(
            source.checked(Region.strided(source.buffer, source.dtype, source.address, axes))
        )
    target = dst.checked(Region(dst.buffer, dst.dtype, dst.address, count * dst.dtype.itemsize))
    for region in reads:
        is_alias = (region.low, region.run, region.axes) == (target.low, target.run, ())
        if not is_alias and region.overlap(target):
            raise Error(
                f"the loop writes over part of {region.buffer.name} while it reads it. "
                "Write the very same elements, or elsewhere."
            )
    loop = operation_named(operation)
    if indexed and sizes:
        loop = indexed_loop(loop, len(sizes))
    core.session.assumed.add("the AI CPU")
    core.issue(core.pipe_of["aicpu"], loop, (target,), tuple(reads), tuple(reads), count)
