"""The samples in which vector cores finish what a cube core has multiplied."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from perfmodel import Launch, Target, TensorSpec, asc, operator
from perfmodel.host import BLOCK_BYTES, REPEAT_BYTES, Chip

from ..common.buffers import global_tensor, scratch
from ..common.flags import WITHIN_BLOCK
from ..matmul.order import Tile
from ..matmul.pipeline import Extent, Pipeline
from .arithmetic import gelu
from .cube import Sample, multiply_tiles, share_of
from .pipeline import Variant, copy_rows, handover, slots

_TILE_READY, _SLOT_FILLED, _SLOT_FREE = 8, 5, 3
_STRIP_ROWS = 24
_FIX, _MTE2, _S, _V = (
    asc.PipeID.PIPE_FIX,
    asc.PipeID.PIPE_MTE2,
    asc.PipeID.PIPE_S,
    asc.PipeID.PIPE_V,
)


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def _product_and_gelu(
    a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, sample: Sample
) -> None:
    """As in the sample, nothing flows back to protect the buffers in UB."""
    tiling, pitch, is_direct = sample.tiling, sample.problem.n, sample.variant["handover"] == "ub"
    rows, index = tiling.base_m // 2, int(asc.get_block_idx())
    count = rows * tiling.base_n

    def store(pipeline: Pipeline, result: asc.GlobalTensor, extent: Extent) -> None:
        if is_direct:
            _store_in_both_ubs(pipeline, extent, count)
        else:
            pipeline.store(result, extent.m, extent.n, pitch)
        asc.cross_core_set_flag(_TILE_READY, WITHIN_BLOCK, _FIX)

    if asc.ascend_is_aic():
        multiply_tiles(sample, share_of(sample, index), (a, b, c), store)
        return
    sums, activated = slots(c.dtype, [0, count * c.dtype.itemsize], count)
    body = gelu({"api": "regbase" if sample.chip.features.register_vectors else "membase"})
    shape = rows, tiling.base_n * c.dtype.itemsize, pitch * c.dtype.itemsize
    for tile in share_of(sample, index // 2):
        half = global_tensor(c + (tile.row + index % 2 * rows) * pitch + tile.column)
        asc.cross_core_wait_flag(_TILE_READY, WITHIN_BLOCK, _S)
        if not is_direct:
            copy_rows(sums, half, *shape)
            handover(asc.HardEvent.MTE2_V, 0)
        body(activated, sums, count)
        handover(asc.HardEvent.V_MTE3, 0)
        copy_rows(half, activated, *shape)


def _store_in_both_ubs(pipeline: Pipeline, extent: Extent, count: int) -> None:
    halves = asc.LocalTensor(pipeline.sums.dtype, asc.TPosition.VECCALC, 0, count)
    params = asc.FixpipeParamsArch3510(
        n_size=extent.n,
        m_size=extent.m,
        src_stride=extent.m,
        dst_stride=extent.n,
        unit_flag=pipeline.storing_unit_flag,
        dual_dst_ctl=1,
    )
    asc.fixpipe(halves, pipeline.sums, params, asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True))


@operator(name="_cube_sample_with_gelu", kind="cube")
def _matmul_gelu(target: Target, a: TensorSpec, b: TensorSpec, *, variant: Variant) -> Launch:
    sample = Sample.of(target, a, b, variant)
    return Launch(_product_and_gelu, target.cores, [sample.output], (sample,))


def _shares(sample: Sample, core: int) -> Iterator[Tile]:
    """Shares are numbered along the rows and dealt round robin. A share's batch is its group."""
    problem, variant = sample.problem, sample.variant
    height, width = variant["single_m"], variant["single_n"]
    across = problem.n // width
    for number in range(core, problem.m // height * across, sample.cores):
        row, column = number // across * height, number % across * width
        yield Tile(row * variant["groups"] // problem.m, row, column, height, width)


@asc.jit(index_bits=64)
def _grouped(*arguments: Any) -> None:
    """A share has as many tiles as the ring has slots, or a multiple, so all shares are alike."""
    *addresses, workspace, sample = arguments
    x, weights, column_scales, row_scales, y = map(global_tensor, addresses)
    problem, tiling = sample.problem, sample.tiling
    helpers = 1 if asc.ascend_is_aic() else sample.variant["aivs"] // sample.cores
    core, helper = divmod(int(asc.get_block_idx()), helpers)
    ring = global_tensor(workspace, asc.int32)[core * tiling.base_m * tiling.base_n :]
    if asc.ascend_is_aic():
        operands = [
            (
                x[share.row * problem.k :],
                weights[share.batch * problem.b.stored_size + problem.b.offset(share.column, 0) :],
            )
            for share in _shares(sample, core)
        ]
        _fill_ring(sample, ring, operands)
        return
    places = [
        (
            column_scales[share.batch * problem.n + share.column :],
            row_scales[share.row :],
            y[share.row * problem.n + share.column :],
        )
        for share in _shares(sample, core)
    ]
    _empty_ring(sample, ring, places, helper, helpers)


def _slot(sample: Sample, ring: asc.GlobalTensor, number: int) -> asc.GlobalTensor:
    size = sample.tiling.base_m * sample.tiling.base_n
    return ring[number % sample.variant["workspace_slots"] * sample.cores * size :]


def _object_for(sample: Sample) -> asc.adv.Matmul:
    """Return the sample's Matmul object. A slot of L1 that has all of K stays for the share."""
    problem, given, variant = sample.problem, sample.tiling, sample.variant
    in_gm, nd, nz = (
        partial(asc.adv.MatmulType, asc.TPosition.GM),
        asc.CubeFormat.ND,
        asc.CubeFormat.NZ,
    )
    types = in_gm(nd, asc.int8), in_gm(nz, asc.int8), in_gm(nd, asc.int32)
    matmul = asc.adv.Matmul(*types, matmul_config=asc.adv.get_mdl_config(en_unit_flag=True))
    m, n, k = variant["single_m"], variant["single_n"], problem.k
    tiling = asc.adv.TCubeTiling(m=problem.m, n=problem.n, k_a=k, k_b=k, step_m=1, step_n=1)
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = m, n, k
    tiling.base_m, tiling.base_n, tiling.base_k = given.base_m, given.base_n, given.base_k
    tiling.step_k_a, tiling.depth_a1 = given.step_ka, given.l1_buffers * given.step_ka
    tiling.step_k_b, tiling.depth_b1 = given.step_kb, given.l1_buffers * given.step_kb
    tiling.db_l0a = tiling.db_l0b = given.l0_buffers
    tiling.iterate_order = 1  # the tiles of a share lie side by side
    matmul.init(tiling)
    return matmul


def _fill_ring(sample: Sample, ring: asc.GlobalTensor, operands: Sequence[tuple[Any, Any]]) -> None:
    matmul, depth = _object_for(sample), sample.variant["workspace_slots"]
    tiles = itertools.count()
    for left, right in operands:
        matmul.set_tensor_a(left)
        matmul.set_tensor_b(right)
        while matmul.iterate():
            if (number := next(tiles)) >= depth:
                asc.cross_core_wait_flag(_SLOT_FREE, WITHIN_BLOCK, _S)
            matmul.get_tensor_c(_slot(sample, ring, number), en_sequential_write=True)
            asc.cross_core_set_flag(_SLOT_FILLED, WITHIN_BLOCK, _FIX)
    for _ in range(depth):
        asc.cross_core_wait_flag(_SLOT_FREE, WITHIN_BLOCK, _S)
    matmul.end()


def _empty_ring(
    sample: Sample,
    ring: asc.GlobalTensor,
    places: Sequence[tuple[Any, Any, Any]],
    helper: int,
    helpers: int,
) -> None:
    """Scale each tile by its columns and by its rows, a strip at a time, and activate it."""
    height, width, n = sample.tiling.base_m, sample.tiling.base_n, sample.problem.n
    pipe, size = asc.TPipe(), _STRIP_ROWS * width

    def queue(position: asc.TPosition, nbytes: int) -> asc.TQue:
        made = asc.TQue(position, 1)
        pipe.init_buffer(made, 2, nbytes)
        return made

    def loaded(through: asc.TQue, source: asc.GlobalTensor, rows: int, length: int) -> Any:
        local, nbytes = through.alloc_tensor(source.dtype), length * source.dtype.itemsize
        copy_rows(local, source, rows, nbytes, nbytes)
        through.enque(local)
        return through.deque(source.dtype)

    by_column, by_row, sums_in = (queue(asc.TPosition.VECIN, 4 * x) for x in (width, height, size))
    out = queue(asc.TPosition.VECOUT, 2 * size)
    first, second = (scratch(pipe, name, asc.float32, size) for name in ("first", "second"))
    third = scratch(pipe, "third", asc.float32, 2 * size)  # the library's calls use both halves
    spare = third[size:]

    def strip(source: Any, columns: Any, row_scales: Any, target: Any, rows: int) -> None:
        sums, scales = loaded(sums_in, source, rows, width), loaded(by_row, row_scales, 1, rows)
        asc.adv.broadcast(second, scales, (rows, width), (rows, 1), third)
        by_row.free_tensor(scales)
        _dequantise(sample.chip, first, sums, columns, third, rows)
        asc.pipe_barrier(_V)
        sums_in.free_tensor(sums)
        asc.mul(third, first, second, rows * width)
        asc.pipe_barrier(_V)
        asc.adv.faster_gelu(spare, third, count=rows * width, temp_buffer=first)
        asc.pipe_barrier(_V)
        result = out.alloc_tensor(target.dtype)
        asc.cast(result, spare, asc.RoundMode.CAST_NONE, rows * width)
        asc.pipe_barrier(_V)
        out.enque(result)
        result = out.deque(target.dtype)
        copy_rows(target, result, rows, 2 * width, 2 * n)
        out.free_tensor(result)

    def share(column_scales: Any, row_scales: Any, y: Any, own: Any, parity: int) -> None:
        counted = itertools.count(1)
        for number, left in enumerate(range(0, sample.variant["single_n"], width)):
            columns, sums = (
                loaded(by_column, column_scales[left:], 1, width),
                _slot(sample, own, number),
            )
            asc.cross_core_wait_flag(_SLOT_FILLED, WITHIN_BLOCK, _S)
            for top in range(0, height, _STRIP_ROWS):
                if next(counted) % helpers == parity:
                    rows = min(_STRIP_ROWS, height - top)
                    strip(sums[top * width :], columns, row_scales[top:], y[top * n + left :], rows)
            by_column.free_tensor(columns)
            asc.cross_core_set_flag(_SLOT_FREE, WITHIN_BLOCK, _MTE2)

    asc.call_each(share, [(*each, ring, helper) for each in places], reach=1, is_last=True)


def _dequantise(chip: Chip, result: Any, sums: Any, scales: Any, spare: Any, rows: int) -> None:
    """AscendDequant: one vector function, or calls that work in scratch and then copy the result.

    The 910B's are those of asc-devkit@82b89a15f2, ascend_dequant_common_impl.h.
    """
    width = scales.get_size()
    reg, lanes, pitch = asc.reg, REPEAT_BYTES // 4, width * 4 // BLOCK_BYTES

    def in_registers() -> None:
        for row in reg.loop(rows):
            for step in reg.loop(width // lanes):
                at = row * width + step * lanes
                value = reg.cast(reg.load_align(sums, at), asc.float32)
                reg.store_align(result, reg.mul(value, reg.load_align(scales, step * lanes)), at)

    if chip.features.register_vectors:
        asc.vf_call(in_registers)
        return
    own_scales, wide = spare, spare[width:]
    asc.adds(own_scales, scales, 0, width)
    asc.pipe_barrier(_V)
    asc.cast(wide, sums, asc.RoundMode.CAST_NONE, rows * width)
    asc.pipe_barrier(_V)
    strides = asc.BinaryRepeatParams(1, 1, 1, pitch, pitch, 0)
    for column in range(0, width, lanes):
        asc.mul(wide[column:], wide[column:], own_scales[column:], lanes, rows, strides)
    asc.pipe_barrier(_V)
    asc.adds(result, wide, 0, rows * width)


@operator(name="_cube_sample_in_groups", kind="cube")
def _grouped_matmul(
    target: Target,
    x: TensorSpec,
    weights: TensorSpec,
    column_scales: TensorSpec,
    row_scales: TensorSpec,
    *,
    variant: Variant,
) -> Launch:
    """The weights are given in NZ already."""
    sample = Sample.of(target, x, weights, variant)
    is_paired = variant["aivs"] == 2 * target.cores
    cores = asc.KernelType.MIX_AIC_1_2 if is_paired else asc.KernelType.MIX_AIC_1_1
    tiles = variant["workspace_slots"] * target.cores
    nbytes = tiles * variant["base_m"] * variant["base_n"] * asc.int32.itemsize
    return Launch(
        _grouped, target.cores, [sample.output], (sample,), workspace=nbytes, kernel_type=cores
    )
