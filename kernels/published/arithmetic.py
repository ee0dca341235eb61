"""The samples that stream contiguous tiles through some arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import REPEAT_BYTES

from ..common.shares import share
from .pipeline import Variant, run_tiles, slots, tensors

Body = Callable[..., None]
"""Takes the output, the inputs and a count."""

_ADD_SLOT_BYTES = {False: 32768, True: 43680}
"""The add sample's slot on a chip without and with vector registers, whatever its tile."""


@asc.jit(index_bits=64, emulate=True)
def _stream(*arguments: Any) -> None:
    *inputs, output, variant, body, layout, (rows, width) = arguments
    *sources, target = tensors(variant, inputs, output)
    first, count = share(rows, asc.get_block_num(), asc.get_block_idx())
    start, length, tile = first * width, count * width, variant["tile"]
    buffers = [slots(output.dtype, addresses, tile) for addresses in layout]

    def load(index: int, number: int) -> None:
        for source, local in zip(sources, buffers[number], strict=False):
            asc.data_copy(local, source[start + index * tile :], min(tile, length - index * tile))

    def compute(index: int, number: int) -> None:
        *operands, result = buffers[number]
        body(result, *operands, min(tile, length - index * tile))

    def store(index: int, number: int) -> None:
        asc.data_copy(
            target[start + index * tile :], buffers[number][-1], min(tile, length - index * tile)
        )

    run_tiles(variant, asc.ceildiv(length, tile), load, compute, store)


def _launch(
    blocks: int, x: TensorSpec, variant: Variant, body: Body, layout: list[list[int]]
) -> Launch:
    grid = x.shape if len(x.shape) == 2 else (x.size // variant["tile"], variant["tile"])
    return Launch(_stream, blocks, [x], (variant, body, layout, grid))


def _packed(variant: Variant, tensor_count: int, slot_bytes: int) -> list[list[int]]:
    """Lay each buffer set out after the one before."""
    return [
        [(number * tensor_count + place) * slot_bytes for place in range(tensor_count)]
        for number in range(variant["buffer_num"])
    ]


def _fused(function: Callable[..., Any]) -> Body:
    def body(result: asc.LocalTensor, *rest: Any) -> None:
        *operands, count = rest
        asc.vf_call(
            lambda: asc.reg.store_align(result, function(*map(asc.reg.load_align, operands))),
            count=count,
        )

    return body


def _scalar_add(z: asc.LocalTensor, x: asc.LocalTensor, y: asc.LocalTensor, count: int) -> None:
    for element in asc.range(count):
        z.set_value(element, x.get_value(element) + y.get_value(element))


@operator(name="_add_high_performance")
def _add(target: Target, x: TensorSpec, y: TensorSpec, *, variant: Variant) -> Launch:
    tile_bytes = variant["tile"] * x.dtype.itemsize
    slot = max(_ADD_SLOT_BYTES[target.chip.features.register_vectors], tile_bytes)
    layout = _packed(variant, 3, slot)
    if variant["ub_layout"] == "bank_shifted":
        layout = [
            [0, tile_bytes, 4 * slot],
            [2 * slot, 2 * slot + tile_bytes, 4 * slot + tile_bytes],
        ]
    body = _scalar_add if variant["kernel"] == "add_scalar_loop" else asc.add
    return _launch(target.cores, x, variant, body, layout)


@operator(name="_add_double_buffer_capi")
def add_chain(target: Target, x: TensorSpec, y: TensorSpec, *, variant: Variant) -> Launch:
    def chain(left: asc.RegTensor, right: asc.RegTensor) -> asc.RegTensor:
        value = asc.reg.add(left, right)
        for _ in range(variant.get("fused_iterations", 0)):
            value = asc.reg.add(asc.reg.mul(value, left), right)
        return value

    layout = _packed(variant, 3, variant["ub_slot_elements"] * x.dtype.itemsize)
    return _launch(target.cores, x, variant, _fused(chain), layout)


def _floor_mod(x: asc.RegTensor, y: asc.RegTensor) -> asc.RegTensor:
    """The truncated remainder, plus the divisor where it is not zero and the signs differ."""
    reg, mode = asc.reg, asc.CMPMODE
    remainder = reg.add(x, reg.muls(reg.mul(reg.div(x, y), y), -1))
    is_positive = reg.compare(remainder, 0, mode.GT), reg.compare(y, 0, mode.GT)
    is_negative = reg.compare(remainder, 0, mode.LT), reg.compare(y, 0, mode.LT)
    one_way = reg.apply("bitwise_and", is_positive[0], is_negative[1])
    other_way = reg.apply("bitwise_and", is_negative[0], is_positive[1])
    return reg.select(reg.apply("bitwise_or", one_way, other_way), reg.add(remainder, y), remainder)


def _given(target: Target, x: TensorSpec, variant: Variant) -> Body:
    """Stand in for an unpublished sequence with a fill that takes its measured time."""
    tiles = x.size // variant["tile"] // target.cores
    cycles = variant["vector_us"] * target.chip.core.clock_mhz / tiles
    launch = target.chip.registers.launch_cycles if target.chip.registers else 0
    lanes = round(cycles - launch) * (REPEAT_BYTES // x.dtype.itemsize)

    def body(result: asc.LocalTensor, *_: Any) -> None:
        asc.set_mask_count()
        asc.duplicate(result, 0, lanes, 1, 1, 0)
        asc.set_mask_norm()

    return body


@operator(name="_floor_mod")
def _remainder(target: Target, x: TensorSpec, y: TensorSpec, *, variant: Variant) -> Launch:
    body = _given(target, x, variant) if "vector_us" in variant else _fused(_floor_mod)
    return _launch(
        target.cores, x, variant, body, _packed(variant, 3, variant["tile"] * x.dtype.itemsize)
    )


@operator(name="_reg_trait_div")
def _long_division(target: Target, x: TensorSpec, y: TensorSpec, *, variant: Variant) -> Launch:
    return _launch(1, x, variant, _given(target, x, variant), _packed(variant, 3, x.nbytes))


@operator(name="_integer_fast_div")
def _division(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    def divide(item: Any, result: asc.LocalTensor, source: asc.LocalTensor) -> None:
        # A divisor that the compiler cannot see needs a real division.
        divisor = 7 if variant["kernel"] == "int_div_magic" else item * 0 + 7
        asc.simt.store(result, item, asc.simt.load(source, item) // divisor)

    def body(result: asc.LocalTensor, source: asc.LocalTensor, count: int) -> None:
        asc.simt.call(divide, result, source, count=count, threads=variant["threads"])

    return _launch(
        variant["blocks"], x, variant, body, _packed(variant, 2, variant["tile"] * x.dtype.itemsize)
    )


def gelu(variant: Variant) -> Body:
    """x / (1 + exp(-1.596 * (x + 0.0447 * x**3))), in eight dependent steps."""
    cubic, scale = 0.044715, -1.595769

    def in_registers(x: asc.RegTensor) -> asc.RegTensor:
        reg = asc.reg
        inner = reg.add(x, reg.muls(reg.mul(reg.mul(x, x), x), cubic))
        return reg.div(x, reg.adds(reg.exp(reg.muls(inner, scale)), 1))

    def through_ub(y: asc.LocalTensor, x: asc.LocalTensor, count: int) -> None:
        calls: tuple[tuple[Any, ...], ...] = (
            (asc.mul, x, x),
            (asc.mul, y, x),
            (asc.muls, y, cubic),
            (asc.add, x, y),
            (asc.muls, y, scale),
            (asc.exp, y),
            (asc.adds, y, 1),
            (asc.div, x, y),
        )
        for call, *operands in calls:
            call(y, *operands, count)
            asc.pipe_barrier(asc.PipeID.PIPE_V)

    return through_ub if variant["api"] == "membase" else _fused(in_registers)


@operator(name="_vector_function_gelu")
def _one_core_gelu(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return _launch(
        1, x, variant, gelu(variant), _packed(variant, 2, variant["tile"] * x.dtype.itemsize)
    )
