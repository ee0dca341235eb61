"""SwiGLU on the two halves of one tensor, and its gradient.

After hicann/ops-nn@e5c3fa9, activation/swi_glu (op_host/swi_glu_tiling.cpp and
op_kernel/swi_glu_bf16.hpp) and activation/swi_glu_grad/op_kernel/swi_glu_grad_bf16.hpp. SwiGlu
has the same calls on the 950, and uses no vector function of its own.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import (
    BLOCK_BYTES,
    MOST_BURSTS,
    Array,
    Within,
    round_down,
    round_up,
    truth_value,
)

from ..common.wide import WIDE, narrow, widened
from ..elementwise.declare import elementwise, parameters
from ..elementwise.knobs import Knobs
from ..elementwise.references import precisely
from ..graph import Graph, functions
from ..graph.nodes import unify
from . import checks
from .core import Core
from .tiling import LINE_BYTES, RANGES, Tile, Tiling, buffers, capacity

_MOST_GAP = 65535
"""Between the rows of a copy: in blocks if they are whole blocks, and else in bytes."""


@asc.jit(index_bits=64)
def swiglu_kernel(x_gm: asc.GlobalAddress, y_gm: asc.GlobalAddress, tiling: Tiling) -> None:
    core, half = Core(tiling, has_passes=False), tiling.columns
    gates, values = (core.input(x_gm, name, stride=2 * half) for name in ("gate", "value"))
    ys = core.output(y_gm, "y")
    is_wide = x_gm.dtype is WIDE
    result = core.wide("result")
    room = result if is_wide else core.wide("wide input")
    for tile in tiling.dealt():
        count = tile.size
        gate, value = gates.load(tile), values.load(tile, half)
        wide = widened(gate, room, count)
        if not is_wide:
            gates.free(gate)
        _one_plus_exp_of_minus(result, wide, count)
        asc.div(result, wide, result, count)
        if is_wide:
            gates.free(gate)
        with ys.writing(tile) as y:
            asc.mul(y if is_wide else result, result, widened(value, room, count), count)
            values.free(value)
            if not is_wide:
                narrow(y, result, count)


@asc.jit(index_bits=64)
def swiglu_grad_kernel(
    dy_gm: asc.GlobalAddress, x_gm: asc.GlobalAddress, dx_gm: asc.GlobalAddress, tiling: Tiling
) -> None:
    core, half = Core(tiling, has_passes=False), tiling.columns
    gates, values = (core.input(x_gm, name, stride=2 * half) for name in ("gate", "value"))
    dgates, dvalues = (core.output(dx_gm, name, stride=2 * half) for name in ("dgate", "dvalue"))
    dys = core.input(dy_gm, "dy")
    sigmoid, spare, result, x_room, dy_room = map(
        core.wide, ("sigmoid", "spare", "result", "wide x", "wide dy")
    )
    for tile in tiling.dealt():
        count = tile.size
        with gates.reading(tile) as a, values.reading(tile, half) as b, dys.reading(tile) as c:
            gate = widened(a, x_room, count)
            _one_plus_exp_of_minus(sigmoid, gate, count)
            asc.duplicate(spare, 1, count)
            asc.div(sigmoid, spare, sigmoid, count)
            asc.mul(result, sigmoid, gate, count)
            dy = widened(c, dy_room, count)
            asc.mul(result, result, dy, count)
            with dvalues.writing(tile, half) as dvalue:
                narrow(dvalue, result, count)
            # The slope of swish is sigmoid + gate * sigmoid * (1 - sigmoid).
            asc.muls(spare, sigmoid, -1, count)
            asc.adds(spare, spare, 1, count)
            asc.mul(result, sigmoid, spare, count)
            asc.mul(result, result, gate, count)
            asc.muls(result, result, 1, count)  # the vendor's beta
            asc.add(result, result, sigmoid, count)
            asc.mul(result, result, dy, count)
            asc.mul(result, result, widened(b, x_room, count), count)
        with dgates.writing(tile) as dgate:
            narrow(dgate, result, count)


def _one_plus_exp_of_minus(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    asc.muls(dst, src, -1, count)
    asc.exp(dst, dst, count)
    asc.adds(dst, dst, 1, count)


def _halved(x: TensorSpec, axis: int) -> tuple[TensorSpec, int]:
    """Return the spec of a half, and how many elements of it lie together."""
    checks.require_floats(x=x)
    axis = checks.checked_axis(axis, x)
    half, odd = divmod(x.shape[axis], 2)
    run = half * math.prod(x.shape[axis + 1 :])
    if odd or not run:
        raise Error(f"axis {axis} of x, {x}, holds the gate and the values. Give it an even size.")
    return TensorSpec((*x.shape[:axis], half, *x.shape[axis + 1 :]), x.dtype), run


def _shapes(rows: int, columns: int, most: int, itemsize: int) -> Iterator[Tile]:
    """Yield the tiles that the vendor tries: ever narrower by a line of L2, and as tall as fits."""
    block, line = BLOCK_BYTES // itemsize, LINE_BYTES // itemsize
    width = columns if columns <= most else round_down(most, line) or most
    most_gap = _MOST_GAP * block if columns % block == 0 else _MOST_GAP // itemsize
    tallest = max(min(rows, MOST_BURSTS), 1) if 2 * columns - width <= most_gap else 1
    while True:
        pitch = round_up(width, block)
        height = min(most // pitch, tallest)
        yield Tile(0, 0, height, width, pitch)
        if width <= line or height == tallest:
            return
        width = round_down(width - 1, line)


def _plan(
    target: Target,
    half: TensorSpec,
    columns: int,
    queues: int,
    wide_buffers: int,
    tile: int | None,
    buffer_num: int | None,
) -> Tiling:
    """Take the tile that keeps the most cores busy, and of those the one that needs the fewest."""
    itemsize, rows = half.dtype.itemsize, half.size // columns
    block = BLOCK_BYTES // itemsize

    def best(count: int) -> Tiling:
        per_element = count * queues * itemsize + wide_buffers * WIDE.itemsize
        most = capacity(target.ub_bytes, per_element, block, tile)
        return max(
            (
                Tiling(rows, columns, each.rows, each.columns, each, block, count)
                for each in _shapes(rows, columns, most, itemsize)
            ),
            key=lambda x: (min(x.tile_count, target.cores), -x.tile_count, x.largest.size),
        )

    chosen = best(buffers(buffer_num, 2))
    if buffer_num is None and target.cores < chosen.tile_count <= 2 * target.cores:
        single = best(1)
        return single if single.tile_count == target.cores else chosen
    return chosen


def _launch(kernel: Any, target: Target, output: TensorSpec, tiling: Tiling) -> Launch:
    blocks = max(min(tiling.tile_count, target.cores), 1)
    return Launch(kernel, blocks, [output], (tiling,), tiling=tiling.report_dealt)


def _operands(arrays: tuple[Array, ...], axis: int) -> list[Array]:
    return list(arrays) if len(arrays) == 2 else np.split(arrays[0], 2, axis)


def _reference(*arrays: Array, axis: int) -> Any:
    return precisely(lambda gate, x: gate / (1 + np.exp(-gate)) * x)(*_operands(arrays, axis))


def _magnitude(*arrays: Array, axis: int) -> Any:
    return precisely(lambda gate, x: abs(gate * x))(*_operands(arrays, axis))


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    return ["x"] if truth_value("packed", knobs.get("packed", False)) else ["gate", "x"]


@elementwise(
    reference=_reference,
    tolerance=4,
    magnitude=_magnitude,
    inputs=_input_names,
    adapt=lambda arrays, knobs: (arrays, {"packed": True} | knobs if len(arrays) == 1 else knobs),
)
def swiglu(
    target: Target, *inputs: TensorSpec, packed: bool = False, axis: int = -1, knobs: Knobs
) -> Launch:
    """swish(gate) * x, of two tensors or, if `packed`, of the halves of one."""
    if not packed:
        if axis != -1:
            raise Error("axis says where one tensor is halved. Set packed, or leave axis out.")
        nodes = parameters(("gate", "x"), inputs)
        gate, x = unify(*nodes, real=True)
        launch = knobs.launch(Graph(nodes, [functions.swish(gate) * x]), target, inputs)
        note = "Boards have timed only the packed form of swiglu, which is another kernel."
        return replace(launch, notes=[*launch.notes, note])
    for name in set(knobs.chosen) - {"tile", "buffer_num"}:
        raise Error(f"{name} is a knob of swiglu on two tensors. Leave it out, or pass two.")
    half, run = _halved(inputs[0], axis)
    tile: Any = knobs.tile
    wide_buffers = 1 if half.dtype is WIDE else 2
    tiling = _plan(target, half, run, 3, wide_buffers, tile, knobs.buffer_num)
    return _launch(swiglu_kernel, target, half, tiling)


def _gradient_reference(dy: Array, x: Array, axis: int) -> Within:
    gradient, gate, value = checks.exact(dy, *np.split(x, 2, axis))
    sigmoid = (1 + np.tanh(gate / 2)) / 2
    dgate = gradient * value * sigmoid * (1 + gate * (1 - sigmoid))
    dx = np.concatenate([dgate, gradient * gate * sigmoid], axis)
    terms = np.concatenate([gradient * value * (1 + np.abs(gate)), gradient * gate], axis)
    return checks.close_to(dx, x.dtype, terms)


@operator(reference=_gradient_reference, ranges=RANGES)
def swiglu_grad(
    target: Target,
    dy: TensorSpec,
    x: TensorSpec,
    *,
    axis: int = -1,
    tile: int | None = None,
    buffer_num: int | None = None,
) -> Launch:
    """The gradient of a packed swiglu's input."""
    half, run = _halved(x, axis)
    checks.require_alike(**{"half of x": half, "dy": dy})
    return _launch(swiglu_grad_kernel, target, x, _plan(target, half, run, 5, 5, tile, buffer_num))
