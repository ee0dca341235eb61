"""The samples that measure copies, launches and single instructions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from perfmodel import Launch, Target, TensorSpec, asc, operator

from .arithmetic import add_chain
from .pipeline import Variant, copy_rows, handover, slots, tensors

_TRANSCENDENTALS = (asc.exp, asc.ln, asc.sqrt, asc.rsqrt)
_SLOT_BYTES = 512


def _load_matrix(x: asc.GlobalAddress, variant: Variant, rows: int, width: int) -> None:
    """Load tile after tile to one place, a row of tiles at a time, and keep none."""
    (source,) = tensors(variant, [x])
    to_l1 = variant.get("core_type") == "AIC"
    position = asc.TPosition.A1 if to_l1 else asc.TPosition.VECCALC
    local = asc.LocalTensor(x.dtype, position, 0, variant["tile"])
    height, itemsize = variant["bursts"], x.dtype.itemsize
    columns = variant["burst_bytes"] // itemsize
    core, is_shared = asc.get_block_idx(), "every_core_reads_all" in variant
    band = rows if is_shared else rows // asc.get_block_num()
    top, steps = 0 if is_shared else core * band, band // height
    rotation = core if variant.get("order") == "rotated" else 0
    span = width // variant.get("column_slices", 1)
    for left in range(0, width, span):
        for _ in range(variant.get("passes", 1)):
            for step in asc.range(steps):
                row = top + ((step + rotation) % steps if rotation else step) * height
                for column in range(left, left + span, columns):
                    tile, count = source[row * width + column :], min(columns, width - column)
                    if to_l1:
                        params = asc.Nd2NzParams(1, height, count, 0, width, height, 1, 0)
                        asc.data_copy(local, tile, params)
                    else:
                        copy_rows(local, tile, height, count * itemsize, width * itemsize)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


_load_to_ub = asc.jit(index_bits=64)(_load_matrix)
_load_to_l1 = asc.jit(index_bits=64, kernel_type=asc.KernelType.AIC_ONLY)(_load_matrix)


@operator(name="_data_copy_l1", kind="cube")
def _loads_to_l1(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_load_to_l1, target.cores, [], (variant, *x.shape))


@operator(name="_data_copy_ub")
def _loads(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_load_to_ub, target.cores, [], (variant, *x.shape))


def _one_or_two_inputs(knobs: Mapping[str, Any]) -> list[str]:
    kernel = knobs["variant"]["kernel"]
    return ["x"] if kernel.startswith(("copy", "exp")) else ["x", "y"]


@operator(name="_set_l2_cache_mode", inputs=_one_or_two_inputs)
def _cache_modes(target: Target, *inputs: TensorSpec, variant: Variant) -> Launch:
    sample = _loads if len(inputs) == 1 else add_chain
    return sample.host(target, *inputs, variant=variant)


@asc.jit(index_bits=64)
def _repeat_call(*arguments: Any) -> None:
    *inputs, output, variant = arguments
    *sources, target = tensors(variant, inputs, output)
    count, name = variant["tile"], variant["kernel"].removesuffix("_repeat")
    *operands, result = slots(
        output.dtype, [place * _SLOT_BYTES for place in range(len(inputs) + 1)], count
    )
    for local, source in zip(operands, sources, strict=True):
        asc.data_copy(local, source, count)
    handover(asc.HardEvent.MTE2_V, 0)
    for _ in asc.range(variant["repeats"]):
        if len(operands) == 2:
            asc.apply(name, result, *operands, count=count)
        for call in _TRANSCENDENTALS if len(operands) == 1 else ():
            call(result, operands[0], count)
    handover(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(target, result, count)


@asc.jit(index_bits=64)
def _free_running_copy(
    x: asc.GlobalAddress, y: asc.GlobalAddress, variant: Variant, length: int
) -> None:
    """Load and store through one buffer with nothing between the pipes: a benchmark, and a race."""
    source, target = tensors(variant, [x], y)
    (local,) = slots(x.dtype, [0], variant["tile"])
    for start in range(0, length, variant["tile"]):
        asc.data_copy(local, source[start:], variant["tile"])
        asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
        asc.data_copy(target[start:], local, variant["tile"])
        asc.pipe_barrier(asc.PipeID.PIPE_MTE3)


@operator(name="_vtriton_microbench", inputs=_one_or_two_inputs)
def _microbenchmark(target: Target, *inputs: TensorSpec, variant: Variant) -> Launch:
    if variant["kernel"] == "copy":
        return Launch(_free_running_copy, 1, inputs, (variant, inputs[0].size))
    return Launch(_repeat_call, 1, inputs[:1], (variant,))


@asc.jit
def _nothing(in_threads: bool) -> None:
    if in_threads:
        (local,) = slots(asc.int32, [0], 1)  # the language has no SIMT function without a store
        asc.simt.call(lambda item: asc.simt.store(local, item, 0), count=1, threads=1)


@operator(name="_empty")
def _empty(target: Target) -> Launch:
    """The 950's launches were timed with an empty SIMT kernel."""
    return Launch(_nothing, target.cores, [], (target.chip.features.simt,))
