"""The samples whose tiles are rows of a matrix."""

from __future__ import annotations

from collections.abc import Sequence

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES

from ..common.shares import share
from .arithmetic import gelu
from .pipeline import Variant, copy_rows, handover, run_tiles, slots, tensors

_HADAMARD_AHEAD = 2


def _place(variant: Variant) -> tuple[int, int, int, int]:
    """Return the core grid's height and width, and this core's row and column in it."""
    down, across = map(int, variant["split"].split("x"))
    return down, across, asc.get_block_idx() % down, asc.get_block_idx() // down


@asc.jit(index_bits=64)
def _gelu_rows(
    x: asc.GlobalAddress, y: asc.GlobalAddress, variant: Variant, rows: int, width: int
) -> None:
    source, target = tensors(variant, [x], y)
    down, across, row, column = _place(variant)
    tile, height = variant["tile"], variant["bursts"]
    origin = row * (rows // down) * width + column * (width // across)
    buffers = slots(x.dtype, [place * tile * x.dtype.itemsize for place in range(4)], tile)
    shape, body = (height, variant["burst_bytes"], variant["gm_pitch_bytes"]), gelu(variant)
    run_tiles(
        variant,
        rows // down // height,
        lambda index, slot: copy_rows(
            buffers[slot], source[origin + index * height * width :], *shape
        ),
        lambda index, slot: body(buffers[2 + slot], buffers[slot], tile),
        lambda index, slot: copy_rows(
            target[origin + index * height * width :], buffers[2 + slot], *shape
        ),
    )


@operator(name="_gelu_high_performance")
def _gelu(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_gelu_rows, target.cores, [x], (variant, *x.shape))


@asc.jit(index_bits=64)
def _nd2nz(
    x: asc.GlobalAddress, y: asc.GlobalAddress, variant: Variant, rows: int, width: int
) -> None:
    """Rewrite a matrix as column strips one block wide."""
    source, target = tensors(variant, [x], y)
    down, across, row, column = _place(variant)
    itemsize, height, stride = x.dtype.itemsize, variant["bursts"], variant["store_block_stride"]
    columns, strips = variant["burst_bytes"] // itemsize, variant["out_bursts"]
    first, count = share(asc.ceildiv(rows, height), down, row)
    per_row = width // columns // across
    nbytes, padded = variant["tile"] * itemsize, strips * stride * BLOCK_BYTES
    loaded = slots(x.dtype, [0, nbytes], variant["tile"])
    turned = slots(x.dtype, [2 * nbytes, 2 * nbytes + padded], padded // itemsize)

    def corner(index: int) -> tuple[int, int, int]:
        top = (first + index // per_row) * height
        return top, (column * per_row + index % per_row) * columns, min(height, rows - top)

    def load(index: int, slot: int) -> None:
        top, left, tall = corner(index)
        copy_rows(
            loaded[slot], source[top * width + left :], tall, columns * itemsize, width * itemsize
        )

    def scatter(index: int, slot: int) -> None:
        asc.copy(
            turned[slot],
            loaded[slot],
            columns,
            corner(index)[2],
            asc.CopyRepeatParams(stride, 1, 1, strips),
        )

    def store(index: int, slot: int) -> None:
        top, left, tall = corner(index)
        params = asc.DataCopyParams(strips, tall, stride - tall, rows - tall)
        asc.data_copy(target[left * rows + top * (columns // strips) :], turned[slot], params)

    run_tiles(variant, count * per_row, load, scatter, store)


@operator(name="_bank_conflict_nd2nz")
def _relayout(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_nd2nz, target.cores, [x], (variant, *x.shape))


Rows = Sequence[tuple[asc.LocalTensor, asc.LocalTensor, asc.LocalTensor]]
"""For each row, its input, its output and a block for its statistic."""


def _softmax_through_ub(rows: Rows, scratch: asc.LocalTensor, width: int) -> None:
    for x, y, statistic in rows:
        asc.reduce_max(statistic, x, scratch, width)
        asc.adds(y, x, -statistic.get_value(0), width)
        asc.exp(y, y, width)
        asc.reduce_sum(statistic, y, scratch, width)
        asc.muls(y, y, 1 / statistic.get_value(0), width)


def _softmax_fused(rows: Rows, width: int) -> None:
    reg = asc.reg

    def maxima() -> None:
        for x, _, statistic in rows:
            reg.store_first(statistic, reg.reduce_max(reg.load_align(x)))

    def exponentials() -> None:
        for x, y, statistic in rows:
            value = reg.exp(reg.sub(reg.load_align(x), reg.load_broadcast(statistic)))
            reg.store_align(y, value)
            reg.store_first(statistic, reg.reduce_sum(value))

    def quotients() -> None:
        for _, y, statistic in rows:
            reg.store_align(y, reg.div(reg.load_align(y), reg.load_broadcast(statistic)))

    for function in (maxima, exponentials, quotients):
        asc.vf_call(function, count=width)


@asc.jit(index_bits=64)
def _softmax_rows(
    x: asc.GlobalAddress, y: asc.GlobalAddress, variant: Variant, rows: int, width: int
) -> None:
    source, target = tensors(variant, [x], y)
    first, count = share(rows, asc.get_block_num(), asc.get_block_idx())
    tile, height, itemsize = variant["tile"], variant["rows_per_tile"], x.dtype.itemsize
    *buffers, statistics, scratch = slots(
        x.dtype, [place * tile * itemsize for place in range(6)], tile
    )
    shape, together = (height, width * itemsize, width * itemsize), 1 if variant["case"] == 1 else 2

    def compute(index: int, slot: int) -> None:
        listed = [
            (
                buffers[slot][row * width :],
                buffers[2 + slot][row * width :],
                statistics[row * BLOCK_BYTES :],
            )
            for row in range(height)
        ]
        if variant["variant"] == "membase":
            _softmax_through_ub(listed, scratch, width)
        else:
            for row in range(0, height, together):
                _softmax_fused(listed[row : row + together], width)

    run_tiles(
        variant,
        count // height,
        lambda index, slot: copy_rows(
            buffers[slot], source[(first + index * height) * width :], *shape
        ),
        compute,
        lambda index, slot: copy_rows(
            target[(first + index * height) * width :], buffers[2 + slot], *shape
        ),
    )


@operator(name="_softmax_regbase_story")
def _softmax(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_softmax_rows, target.cores, [x], (variant, *x.shape))


def _butterflies(low: asc.LocalTensor, high: asc.LocalTensor) -> None:
    """One stage's instructions. The sample also de-interleaves as it loads, at no extra cost."""
    left, right = asc.reg.load_align(low), asc.reg.load_align(high)
    asc.reg.store_align(low, asc.reg.add(left, right))
    asc.reg.store_align(high, asc.reg.sub(left, right))


@asc.jit(index_bits=64)
def _hadamard_tiles(
    x: asc.GlobalAddress, y: asc.GlobalAddress, variant: Variant, length: int
) -> None:
    """In place, on tiles dealt round robin, loading two tiles ahead."""
    source, target = tensors(variant, [x], y)
    tile, sets = variant["tile"], variant["buffer_num"]
    cores, core = asc.get_block_num(), asc.get_block_idx()
    buffers = slots(x.dtype, [place * tile * x.dtype.itemsize for place in range(sets)], tile)
    starts, event = range(core * tile, length, cores * tile), asc.HardEvent

    def load(index: int) -> None:
        if index < len(starts):
            if index >= sets:
                asc.wait_flag(event.MTE3_MTE2, index % sets)
            asc.data_copy(buffers[index % sets], source[starts[index] :], tile)
            asc.set_flag(event.MTE2_V, index % sets)

    for index in range(_HADAMARD_AHEAD):
        load(index)
    for index, start in enumerate(starts):
        slot = index % sets
        load(index + _HADAMARD_AHEAD)
        asc.wait_flag(event.MTE2_V, slot)
        for _ in range(variant["stages"]):
            asc.vf_call(_butterflies, buffers[slot], buffers[slot][tile // 2 :], count=tile // 2)
        handover(event.V_MTE3, slot)
        asc.data_copy(target[start:], buffers[slot], tile)
        if index + sets < len(starts):
            asc.set_flag(event.MTE3_MTE2, slot)


@operator(name="_fast_hadamard_a5")
def _hadamard(target: Target, x: TensorSpec, *, variant: Variant) -> Launch:
    return Launch(_hadamard_tiles, target.cores, [x], (variant, x.size), in_place={0: 0})
