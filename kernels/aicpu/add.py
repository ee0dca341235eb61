"""Add on the AI CPU: the kernel, its operator, and a launch into the caller's own array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Result, Target, TensorSpec, asc, device, operator
from perfmodel.host import Array

from .plan import AddPlan, output_shape


@asc.aicpu.jit
def add_shard(
    x1: asc.GlobalAddress,
    x2: asc.GlobalAddress,
    y: asc.GlobalAddress,
    plan: AddPlan,
    starts: Sequence[int] = (0, 0, 0),
) -> None:
    """Add this block's shard. Each tensor begins `starts` elements after its address."""
    if plan.path == "empty":
        return
    left, right, output = tensors = [asc.GlobalTensor() for _ in starts]
    for tensor, address, start in zip(tensors, (x1, x2, y), starts, strict=True):
        tensor.set_global_buffer(address + start)
    if plan.path == "generic":
        strides = plan.strides(plan.x1), plan.strides(plan.x2)
        asc.aicpu.apply(
            "add", output, left, right, shape=plan.y.shape, strides=strides, indexed=True
        )
        return
    shard = plan.shards[asc.get_block_idx()]
    left_step, right_step = int(plan.path != "scalar_left"), int(plan.path != "scalar_right")
    asc.aicpu.apply(
        "add",
        output[shard.start :],
        left[shard.start * left_step :],
        right[shard.start * right_step :],
        shape=[len(shard)],
        strides=[[left_step], [right_step]],
    )


def plan_add(target: Target, x1: TensorSpec, x2: TensorSpec, y: TensorSpec | None = None) -> Launch:
    """Plan ``y = x1 + x2`` on the AI CPU. By default `y` has the broadcast shape."""
    y = y or TensorSpec(output_shape(x1.shape, x2.shape), x1.dtype)
    plan = AddPlan(x1, x2, y, target.chip.aicpu.count)
    return Launch(
        add_shard,
        plan.blocks,
        [y],
        (plan,),
        tiling=plan.record,
        zeroed=plan.path == "empty",  # nothing is written, whatever the output's shape
        notes=[plan.explain()],
    )


def _reference(x1: Array, x2: Array, out_shape: Sequence[int] | None) -> Any:
    if x1.size and x2.size:
        return np.add(x1, x2)
    return np.zeros(output_shape(x1.shape, x2.shape) if out_shape is None else out_shape, x1.dtype)


@operator(reference=_reference, tolerance=0, dtype="float32")
def aicpu_add(
    target: Target,
    x1: TensorSpec,
    x2: TensorSpec,
    *,
    out_shape: Sequence[int] | None = None,
    out_dtype: str | None = None,
) -> Launch:
    """Add with broadcasting on the AI CPU, whatever the dtype."""
    shape = output_shape(x1.shape, x2.shape) if out_shape is None else out_shape
    return plan_add(target, x1, x2, TensorSpec(shape, x1.dtype if out_dtype is None else out_dtype))


def add_into(x1: Array, x2: Array, y: Array, **settings: Any) -> Result:
    """Add on the AI CPU into `y`, which may be an input but must not partly overlap one.

    `settings` are those of a run, such as `hw`. A slice keeps its offset within its base array,
    and with that its alignment.
    """
    for name, array in (("x1", x1), ("x2", x2), ("y", y)):
        if not isinstance(array, np.ndarray):
            raise Error(f"{name} has no data: it is {type(array).__name__}. Pass a NumPy array.")
    first, second, output = (TensorSpec(each.shape, each.dtype) for each in (x1, x2, y))
    with device(**settings) as chip:
        plan = AddPlan(first, second, output, chip.aicpu.count)
        if plan.path != "empty":
            _check_destination(x1, x2, y)
        bases, starts = zip(*map(_placed, (x1, x2, y)), strict=True)
        result = add_shard[plan.blocks](*bases, plan, starts)
    result.outputs = [y] if result.outputs else []
    return result


def _check_destination(x1: Array, x2: Array, y: Array) -> None:
    """The launch cannot make these checks, since it sees only the base arrays."""
    if not y.flags.writeable:
        raise Error("y is read-only. Pass a writeable array.")
    for name, array in (("x1", x1), ("x2", x2)):
        if np.shares_memory(array, y) and not _is_alias(array, y):
            raise Error(
                f"y partly overlaps {name}. Make it the very same elements, or a new array."
            )


def _is_alias(array: Array, other: Array) -> bool:
    first, second = array.squeeze(), other.squeeze()
    is_alike = first.shape == second.shape and first.strides == second.strides
    return is_alike and first.ctypes.data == second.ctypes.data


def _placed(array: Array) -> tuple[Array, int]:
    """Return the allocation that an array is a stretch of, and its first element there."""
    base = array.base
    if isinstance(base, np.ndarray) and base.dtype == array.dtype and array.size:
        start, ragged = divmod(array.ctypes.data - base.ctypes.data, array.itemsize)
        if base.flags.c_contiguous and array.flags.c_contiguous and not ragged:
            return base, start
    return array, 0
