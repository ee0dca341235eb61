"""A product of int8 matrices, scaled by column and perhaps by row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import (
    BLOCK_BYTES,
    Array,
    Stored,
    Within,
    as_dtype,
    ceil_div,
    one_of,
    round_up,
    truth_value,
    whole_number,
)

from .common.buffers import global_tensor
from .common.flags import WITHIN_BLOCK
from .common.wide import LANES, WIDE, WIDE_BLOCK
from .matmul.declare import require_pitch, stored_in_nz
from .matmul.problem import Matrix

_SUMS_READY, _SLOT_FREE = range(2)
_SLOTS = 4
"""The tiles of sums that the workspace holds for each block."""
_STRIP_ROWS = 16
_SQUARE = 32
"""int8 is turned over in squares of this side."""
_RANGES = {"base_m": (32, 64, 128), "base_n": (64, 128, 256), "step_k": (1, 2, 4)}


class _Tile(NamedTuple):
    turn: int
    row: int
    column: int
    rows: int
    columns: int


@dataclass(frozen=True)
class _Plan:
    tiling: asc.adv.TCubeTiling
    weights: Matrix
    blocks: int

    def tiles(self, block: int) -> Iterator[_Tile]:
        """Deal tiles round robin, down the columns, so that cores read the same weights at once."""
        tiling = self.tiling
        m, n, base_m, base_n = map(int, (tiling.m, tiling.n, tiling.base_m, tiling.base_n))
        for turn in asc.range(self.turns(block)):
            across, down = divmod(block + turn * self.blocks, ceil_div(m, base_m))
            row, column = down * base_m, across * base_n
            yield _Tile(turn, row, column, int(min(base_m, m - row)), int(min(base_n, n - column)))

    def turns(self, block: int) -> int:
        return int((_tile_count(self.tiling) - block + self.blocks - 1) // self.blocks)

    def slot(self, block: int, tile: _Tile) -> int:
        return (block * _SLOTS + tile.turn % _SLOTS) * int(self.tiling.base_m * self.tiling.base_n)

    def matmul(self, result: asc.DataType) -> asc.adv.Matmul:
        place = asc.TPosition.GM, asc.CubeFormat.ND
        b_format = asc.CubeFormat.NZ if self.weights.is_nz else asc.CubeFormat.ND
        a = asc.adv.MatmulType(*place, asc.int8)
        b = asc.adv.MatmulType(asc.TPosition.GM, b_format, asc.int8, self.weights.runs_along_k)
        config = asc.adv.get_mdl_config(en_unit_flag=True, intrinsics_limit=True)
        matmul = asc.adv.Matmul(a, b, asc.adv.MatmulType(*place, result), matmul_config=config)
        matmul.init(self.tiling)
        return matmul

    def aim(
        self, matmul: asc.adv.Matmul, a: asc.GlobalAddress, b: asc.GlobalAddress, tile: _Tile
    ) -> None:
        weights = self.weights
        matmul.set_tail(tile.rows, tile.columns)
        matmul.set_tensor_a(global_tensor(a + tile.row * weights.k))
        matmul.set_tensor_b(global_tensor(b + weights.offset(tile.column, 0)), weights.runs_along_k)


def _tile_count(tiling: asc.adv.TCubeTiling) -> int:
    return int(ceil_div(tiling.m, tiling.base_m) * ceil_div(tiling.n, tiling.base_n))


@asc.jit(index_bits=64, kernel_type=asc.KernelType.AIC_ONLY)
def scaled_by_fixpipe(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    scale: asc.GlobalAddress,
    out: asc.GlobalAddress,
    plan: _Plan,
) -> None:
    matmul = plan.matmul(out.dtype)
    for tile in plan.tiles(asc.get_block_idx()):
        plan.aim(matmul, a, b, tile)
        matmul.set_quant_vector(global_tensor(scale + tile.column))
        matmul.iterate_all(global_tensor(out + tile.row * int(plan.tiling.n) + tile.column))
    matmul.end()


@asc.jit(index_bits=64, kernel_type=asc.KernelType.MIX_AIC_1_2)
def scaled_by_vector_cores(a: asc.GlobalAddress, b: asc.GlobalAddress, *rest: Any) -> None:
    *scales, out, workspace, plan = rest
    sums = global_tensor(workspace, asc.int32)
    if asc.ascend_is_aiv():
        _Scaler(plan, scales, out).run(sums, asc.get_block_idx() // 2)
        return
    matmul, block, tiling = plan.matmul(asc.int32), asc.get_block_idx(), plan.tiling
    matmul.set_org_shape(tiling.m, tiling.n, tiling.k_a, tiling.k_b, tiling.base_n)
    for tile in plan.tiles(block):
        plan.aim(matmul, a, b, tile)
        if tile.turn >= _SLOTS:
            asc.cross_core_wait_flag(_SLOT_FREE, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
        matmul.iterate_all(sums[plan.slot(block, tile) :])
        asc.cross_core_set_flag(_SUMS_READY, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
    for _ in range(min(plan.turns(block), _SLOTS)):
        asc.cross_core_wait_flag(_SLOT_FREE, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
    matmul.end()


class _Scaler:
    """A vector core, which takes every other strip of rows of each tile."""

    def __init__(
        self, plan: _Plan, scales: list[asc.GlobalAddress], out: asc.GlobalAddress
    ) -> None:
        self._plan, self._scales, self._out = plan, scales, out
        self._pitch = pitch = int(plan.tiling.base_n)
        pipe, self._queues = asc.TPipe(), {}
        loaded = {"sums": _STRIP_ROWS * pitch, "column scales": pitch, "row scales": _STRIP_ROWS}
        for name, size in loaded.items():
            self._queues[name] = asc.TQue(asc.TPosition.VECIN, name=name)
            pipe.init_buffer(self._queues[name], 2, size * WIDE.itemsize)
        self._results, spread = asc.TQue(asc.TPosition.VECOUT, name="results"), asc.TBuf()
        pipe.init_buffer(self._results, 2, _STRIP_ROWS * pitch * out.dtype.itemsize)
        pipe.init_buffer(spread, _STRIP_ROWS * BLOCK_BYTES)
        self._spread = spread.get(WIDE)

    def _load(self, name: str, source: asc.GlobalTensor, columns: int, rows: int = 1) -> Any:
        queue, spare = self._queues[name], (self._pitch - columns) * WIDE.itemsize * (rows > 1)
        local = queue.alloc_tensor(source.dtype)
        copy = asc.DataCopyExtParams(rows, columns * WIDE.itemsize, spare, spare // BLOCK_BYTES)
        asc.data_copy_pad(local, source, copy)
        queue.enque(local)
        return queue.deque(source.dtype)

    def run(self, sums: asc.GlobalTensor, block: int) -> None:
        first = int(asc.get_sub_block_idx()) * _STRIP_ROWS
        for tile in self._plan.tiles(block):
            scale = self._load(
                "column scales", global_tensor(self._scales[0] + tile.column), tile.columns
            )
            asc.cross_core_wait_flag(_SUMS_READY, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
            for row in range(first, tile.rows, 2 * _STRIP_ROWS):
                strip = tile._replace(row=tile.row + row, rows=min(_STRIP_ROWS, tile.rows - row))
                self._scale(sums[self._plan.slot(block, tile) + row * self._pitch :], scale, strip)
            asc.cross_core_set_flag(_SLOT_FREE, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
            self._queues["column scales"].free_tensor(scale)

    def _scale(self, source: asc.GlobalTensor, scale: asc.LocalTensor, strip: _Tile) -> None:
        rows, count, stride = strip.rows, strip.rows * self._pitch, self._pitch // WIDE_BLOCK
        sums = self._load("sums", source, strip.columns, rows)
        wide = sums.reinterpret_cast(WIDE)
        asc.cast(wide, sums, asc.RoundMode.CAST_RINT, count)
        for address in self._scales[1:]:
            of_rows = self._load("row scales", global_tensor(address + strip.row), rows)
            asc.brcb(self._spread, of_rows, ceil_div(rows, WIDE_BLOCK), asc.BrcbRepeatParams())
            self._queues["row scales"].free_tensor(of_rows)
        for column in range(0, strip.columns, LANES):
            part, lanes = wide[column:], min(LANES, strip.columns - column)
            by_column = asc.BinaryRepeatParams(1, 1, 1, stride, stride, 0)
            asc.mul(part, part, scale[column:], lanes, rows, by_column)
            if self._scales[1:]:
                by_row = asc.BinaryRepeatParams(1, 1, 0, stride, stride, 1)
                asc.mul(part, part, self._spread, lanes, rows, by_row)
        dtype, n = self._out.dtype, int(self._plan.tiling.n)
        narrow = self._results.alloc_tensor(dtype)
        asc.cast(narrow, wide, asc.RoundMode.CAST_RINT, count)
        self._queues["sums"].free_tensor(sums)
        self._results.enque(narrow)
        narrow = self._results.deque(dtype)
        length, in_ub, in_gm = (
            each * dtype.itemsize
            for each in (strip.columns, self._pitch - strip.columns, n - strip.columns)
        )
        copy = asc.DataCopyExtParams(rows, length, in_ub // BLOCK_BYTES, in_gm)
        asc.data_copy_pad(global_tensor(self._out + strip.row * n + strip.column), narrow, copy)
        self._results.free_tensor(narrow)


def _reference(*inputs: Array, trans_b: bool, out_dtype: Any) -> Within:
    a, b, scale, *row_scale = (each.astype(np.float64) for each in inputs)
    exact = a @ (b.T if trans_b else b) * scale * (row_scale[0][:, None] if row_scale else 1)
    info = ml_dtypes.finfo(as_dtype(out_dtype).numpy)
    # Fixpipe keeps ten bits of a scale's mantissa, and the result is rounded once.
    error = (2.0**-10 + float(info.eps)) * abs(exact) + float(info.smallest_subnormal)
    return Within(exact, np.where(abs(exact) + error < float(info.max), error, np.inf))


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    has_row_scale = truth_value("per_row", knobs.get("per_row", False))
    return ["a", "b", "scale", "row_scale"][: 3 + has_row_scale]


def _take_row_scale(
    arrays: list[Array], knobs: dict[str, Any]
) -> tuple[list[Array], dict[str, Any]]:
    return arrays, {"per_row": True} | knobs if len(arrays) == 4 else knobs


def _packed(scale: Array) -> Array:
    return scale.astype(np.float32).view(np.uint32).astype(np.uint64)


@operator(
    reference=_reference,
    ranges=_RANGES,
    dtype=["int8", "int8", "float32", "float32"],
    inputs=_input_names,
    adapt=_take_row_scale,
    kind="cube",
)
def quant_matmul(
    target: Target,
    *inputs: TensorSpec,
    per_row: bool = False,
    trans_b: bool = False,
    b_format: str = "nd",
    out_dtype: Any = "float16",
    scaled_by: str | None = None,
    base_m: int | None = None,
    base_n: int | None = None,
    step_k: int = 4,
) -> Launch:
    """Multiply int8 matrices, and scale each column and, with a fourth input, each row."""
    trans_b, result = truth_value("trans_b", trans_b), as_dtype(out_dtype)
    m, n, k = _sizes(inputs, trans_b, result)
    weights = Matrix(asc.int8, n, k, trans_b, one_of("b_format", b_format, ("nd", "nz")) == "nz")
    if weights.is_nz:  # the Matmul object loads long rows of ND one by one
        require_pitch(target.chip, "b", weights)
    stored = {1: stored_in_nz(weights)} if weights.is_nz else {}
    has_mode = result is asc.float16 or target.chip.holds("cube_has_v2_forms")
    can_fixpipe = has_mode and not truth_value("per_row", per_row)
    scaled_by = scaled_by or ("fixpipe" if can_fixpipe else "vector")
    if one_of("scaled_by", scaled_by, ("fixpipe", "vector")) == "fixpipe" and not can_fixpipe:
        raise Error(
            f"Fixpipe scales only by column, and on {target.chip.name} only to "
            f"{'16 bits' if has_mode else 'float16'}. Use scaled_by='vector'."
        )
    tiling = _tiling(m, n, k, target.cores, base_m, base_n, whole_number("step_k", step_k))
    plan = _Plan(tiling, weights, min(target.cores, _tile_count(tiling)))
    report = {"cores": plan.blocks, "tiles": _tile_count(tiling), "scaled_by": scaled_by}
    report |= {name: int(getattr(tiling, name)) for name in ("base_m", "base_n", "base_k")}
    outputs = [TensorSpec((m, n), result)]
    if scaled_by == "fixpipe":
        stored |= {2: Stored(TensorSpec(n, asc.uint64), _packed)}
        return Launch(
            scaled_by_fixpipe, plan.blocks, outputs, (plan,), tiling=report, stored=stored
        )
    workspace = plan.blocks * _SLOTS * int(tiling.base_m * tiling.base_n) * WIDE.itemsize
    return Launch(
        scaled_by_vector_cores,
        plan.blocks,
        outputs,
        (plan,),
        workspace=workspace,
        tiling=report,
        stored=stored,
    )


def _sizes(inputs: tuple[TensorSpec, ...], trans_b: bool, result: asc.DataType) -> tuple[int, ...]:
    a, b, *scales = inputs
    if result not in (asc.float16, asc.bfloat16):
        raise Error(f"out_dtype is {result}. Give float16 or bfloat16.")
    if not a.dtype is b.dtype is asc.int8 or any(each.dtype is not WIDE for each in scales):
        given = ", ".join(str(each.dtype) for each in inputs)
        raise Error(f"the inputs are {given}. Make a and b int8, and the scales float32.")
    if any(len(each.shape) != 2 or not each.size for each in (a, b)):
        raise Error(f"a is {a} and b is {b}. Give two matrices, neither of them empty.")
    (m, k), (depth, n) = a.shape, b.shape[::-1] if trans_b else b.shape
    if depth != k:
        raise Error(f"a is {a} and b is {b}. Give b {k} {'columns' if trans_b else 'rows'}.")
    for name, spec, size in zip(("scale", "row_scale"), scales, (n, m), strict=False):
        if spec.shape != (size,):
            raise Error(f"{name} is {spec}. Give it the shape ({size},).")
    return m, n, k


def _tiling(
    m: int, n: int, k: int, cores: int, base_m: int | None, base_n: int | None, step_k: int
) -> asc.adv.TCubeTiling:
    """Start from the base that fills L0C on a 910B, and narrow it until every core has a tile."""
    rows = min(round_up(m, 16), 128) if base_m is None else whole_number("base_m", base_m)
    columns = min(round_up(n, _SQUARE), 256) if base_n is None else whole_number("base_n", base_n)
    if rows % 16 or columns % _SQUARE:
        raise Error(f"the base is {rows} x {columns}. Give multiples of 16 and of {_SQUARE}.")
    while (
        base_n is None and columns > 2 * LANES and ceil_div(m, rows) * ceil_div(n, columns) < cores
    ):
        columns = round_up(columns // 2, _SQUARE)
    base_k = min(round_up(k, _SQUARE), 128)
    step_k = min(step_k, ceil_div(k, base_k))
    tiling = asc.adv.TCubeTiling(m=m, n=n, k_a=k, k_b=k, step_m=1, step_n=1, db_l0a=2, db_l0b=2)
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = rows, columns, k
    tiling.base_m, tiling.base_n, tiling.base_k = rows, columns, base_k
    tiling.step_k_a = tiling.step_k_b = step_k
    tiling.depth_a1 = tiling.depth_b1 = 2 * step_k
    return tiling
