"""The kernels: the cube cores follow one of the schedules.

Vector cores may first convert an operand to NZ, and afterwards add and cast the sums.
"""

from __future__ import annotations

from typing import Any

from perfmodel import asc

from ..common.buffers import global_tensor
from . import full_load, slabs, tiles
from .converting import Converter
from .plan import ALL_CONVERTED, CONVERTED, Plan, Tensors, tell_block, wait_for_all, wait_for_block

_ON_CUBE_CORES = {
    "tiles": tiles.multiply,
    "full_a": full_load.multiply,
    "full_b": full_load.multiply,
    "slabs": slabs.multiply,
    "stream_k": tiles.multiply_stream_k,
}
_ON_VECTOR_CORES = {"tiles": tiles.add, "slabs": slabs.add, "stream_k": tiles.add_stream_k}


def _tensors(inputs: list[Any], output: asc.GlobalTensor, sums: asc.GlobalTensor) -> Tensors:
    a, b, *bias = map(global_tensor, inputs)
    return Tensors(a, b, bias[0] if bias else None, output, sums)


@asc.jit(index_bits=64, kernel_type=asc.KernelType.AIC_ONLY)
def whole_k(*arguments: Any) -> None:
    *inputs, output, plan = arguments
    result = global_tensor(output)
    _ON_CUBE_CORES[plan.tiling.schedule](plan, _tensors(inputs, result, result))


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def mixed(*arguments: Any) -> None:
    """The workspace holds the converted operands, and then the sums."""
    plan: Plan
    *inputs, plan = arguments
    workspace: Any = inputs.pop() if plan.workspace_bytes else None
    output = inputs.pop()
    sources, result = list(inputs), global_tensor(output)
    for each in plan.conversions:
        inputs[each.input] = workspace.reinterpret_cast(each.matrix.dtype)
        workspace += each.nbytes
    sums = global_tensor(workspace, plan.problem.sum_dtype) if plan.sums_size else result
    tensors = _tensors(inputs, result, sums)
    if asc.ascend_is_aic():
        if plan.conversions:
            wait_for_block(ALL_CONVERTED)
        _ON_CUBE_CORES[plan.tiling.schedule](plan, tensors)
        return
    pipe = asc.TPipe()
    if plan.conversions:
        converter = Converter(pipe)
        for index, matrix, count in plan.conversions:
            converter.convert(inputs[index], sources[index], matrix, count, 2 * plan.blocks)
        wait_for_all(CONVERTED, asc.PipeID.PIPE_MTE3)
        tell_block(ALL_CONVERTED, asc.PipeID.PIPE_MTE3)
    if plan.sums_size:
        if plan.conversions:
            pipe.reset()  # the barrier is behind all of its stores, so UB is free
        _ON_VECTOR_CORES[plan.tiling.schedule](plan, tensors, pipe)
