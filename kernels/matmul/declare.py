"""The host side of `matmul`: what it accepts, and the tiling that its knobs come to."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from perfmodel import Error, Launch, Target, TensorSpec, asc, operator
from perfmodel.host import (
    Array,
    Chip,
    Stored,
    Within,
    as_dtype,
    one_of,
    round_up,
    truth_value,
    whole_number,
)

from . import kernel, rules_910b
from .defaults import Knobs, tiling_for
from .order import ORDERS
from .plan import Conversion, Plan
from .problem import FRACTAL_ROWS, SCHEDULES, Matrix, Problem, Room, Tiling

_RANGES = {
    "base_m": (32, 64, 128, 256),
    "base_n": (32, 64, 128, 256),
    "base_k": (32, 64, 128, 256),
    "step_k": (1, 2, 4, 8),
    "split_k": (1, 2, 4, 8),
    "buffer_num": (1, 2),
    "unit_flag": (False, True),
    "order": ORDERS,
    "schedule": SCHEDULES,
}
_FLOAT_RESULTS = (asc.float16, asc.bfloat16, asc.float32)
_CONVERSIONS = ("long", "unaligned", "none")
_MOST_GAP_BLOCKS = 65535


def _reference(
    *inputs: Array, trans_a: bool, trans_b: bool, out_dtype: Any, hf32: bool
) -> Array | Within:
    a, b, *bias = (each.astype(np.float64) for each in inputs)
    a, b = a.swapaxes(-1, -2) if trans_a else a, b.swapaxes(-1, -2) if trans_b else b
    exact = a @ b + sum(bias)
    if inputs[0].dtype.kind == "i":
        return np.asarray(np.clip(exact, -(2**31), 2**31 - 1).astype(np.int32))
    # The order of the additions is open, so each may round on the scale of all the terms.
    terms = abs(a) @ abs(b) + sum(map(abs, bias))
    unit = 2.0**-23 * (4 + math.sqrt(a.shape[-1])) + 2.0**-9 * hf32
    default = inputs[0].dtype if inputs[0].itemsize > 1 else np.float32
    result = ml_dtypes.finfo(as_dtype(out_dtype or default).numpy)
    error = unit * terms + float(result.eps) * (abs(exact) + float(result.tiny))
    return Within(exact, np.nan_to_num(error, posinf=0))


def _take_bias(arrays: list[Array], knobs: dict[str, Any]) -> tuple[list[Array], dict[str, Any]]:
    """Let a bias be given as a third array, or as the value of its knob."""
    if isinstance(knobs.get("bias"), np.ndarray):
        arrays = [*arrays, knobs["bias"]]
    return arrays, knobs | {"bias": True} if len(arrays) == 3 else knobs


def _input_names(knobs: Mapping[str, Any]) -> list[str]:
    return ["a", "b", "bias"] if truth_value("bias", knobs.get("bias", False)) else ["a", "b"]


@operator(reference=_reference, ranges=_RANGES, inputs=_input_names, adapt=_take_bias, kind="cube")
def matmul(
    target: Target,
    *inputs: TensorSpec,
    trans_a: bool = False,
    trans_b: bool = False,
    bias: bool = False,
    b_format: str = "nd",
    out_dtype: Any = None,
    hf32: bool = False,
    base_m: int | None = None,
    base_n: int | None = None,
    base_k: int | None = None,
    step_k: int | None = None,
    split_k: int | None = None,
    buffer_num: int | None = None,
    unit_flag: bool | None = None,
    order: str | None = None,
    a_format: str = "nd",
    convert: str = "long",
    schedule: str | None = None,
    even_shares: bool = False,
) -> Launch:
    """Multiply matrices on the cube cores, and add any bias. Leading axes are batches."""
    one_of("a_format", a_format, ("nd", "nz"))
    one_of("b_format", b_format, ("nd", "nz"))
    one_of("convert", convert, _CONVERSIONS)
    problem, shape = _problem(
        target.chip,
        inputs,
        trans_a=truth_value("trans_a", trans_a),
        trans_b=truth_value("trans_b", trans_b),
        in_nz=(a_format == "nz", b_format == "nz"),
        out_dtype=out_dtype,
        hf32=truth_value("hf32", hf32),
    )
    room = Room.of(target.chip, target.cores)
    if schedule is not None:
        one_of("schedule", schedule, SCHEDULES)
    sizes = {"base_m": base_m, "base_n": base_n, "base_k": base_k, "step_k": step_k}
    sizes |= {"split_k": split_k, "buffer_num": buffer_num}
    knobs = Knobs(
        schedule or ("tiles" if order else None),  # like any other knob of the tiles
        unit_flag=None if unit_flag is None else truth_value("unit_flag", unit_flag),
        even_shares=truth_value("even_shares", even_shares) or None,
        **{name: None if x is None else whole_number(name, x) for name, x in sizes.items()},
    )
    tiling = tiling_for(problem, room, knobs)
    order = order or ("bands" if room.holds_square_tiles else "diagonals")
    one_of("order", order, ORDERS)
    plan = _plan(problem, tiling, room, order, convert)
    return Launch(
        kernel.mixed if plan.is_mixed else kernel.whole_k,
        plan.blocks,
        [TensorSpec(shape, problem.out_dtype)],
        (plan,),
        workspace=plan.workspace_bytes,
        tiling=_described(plan),
        stored={
            index: stored_in_nz(matrix, inputs[index].size // (matrix.side * matrix.k))
            for index, matrix in enumerate((problem.a, problem.b))
            if matrix.is_nz
        },
    )


def _described(plan: Plan) -> dict[str, Any]:
    """Return the figures of a tiling, without those that its schedule has no use for."""
    tiling = plan.tiling
    figures = dict(vars(tiling))
    if shares := figures.pop("shares"):
        figures |= {"single_m": shares.rows[1], "single_n": shares.columns[1]}
    else:
        del figures["step_m"]
    if not tiling.reload_after:
        del figures["reload_after"]
    tiles = plan.problem.tiles(tiling.base_m, tiling.base_n)
    return {"cores": plan.blocks, "tiles": tiles, **figures, "order": plan.order}


def _plan(problem: Problem, tiling: Tiling, room: Room, order: str, convert: str) -> Plan:
    """Decide which operands the vector cores convert, and check that the others can be loaded."""
    matrices, conversions = [problem.a, problem.b], []
    for index, numbers in enumerate((problem.a_batches, problem.b_batches)):
        matrix = matrices[index]
        is_long = matrix.stored_shape[1] > room.chip.limits["nz_pitch"].most
        is_unaligned = convert == "unaligned" and _is_worth_converting(problem, tiling, room, index)
        # An NZ matrix has a limit on its rows, where an ND one has it on its columns.
        is_possible = not matrix.is_nz and matrix.stored_shape[0] <= _MOST_GAP_BLOCKS
        if convert != "none" and is_possible and (is_long or is_unaligned):
            conversions.append(Conversion(index, matrix, max(numbers) + 1))
            matrices[index] = matrix._replace(is_nz=True)
        require_pitch(room.chip, "ab"[index], matrices[index])
    converted = replace(problem, a=matrices[0], b=matrices[1])
    return Plan(converted, tiling, room, order, tuple(conversions))


def _is_worth_converting(problem: Problem, tiling: Tiling, room: Room, index: int) -> bool:
    """Return whether MatMulV3 would convert an operand for its unaligned rows, in this kernel."""
    matrix = (problem.a, problem.b)[index]
    is_across_cores = tiling.schedule == "slabs" and tiling.split_k > 1
    is_exempt = index == tiling.whole or (is_across_cores and matrix.row_bytes >= 384)
    return not (room.holds_square_tiles or is_exempt) and rules_910b.is_unaligned(
        matrix, problem.hf32
    )


def stored_in_nz(matrix: Matrix, count: int = 1) -> Stored:
    return Stored(TensorSpec(count * matrix.stored_size, matrix.dtype), partial(_in_nz, matrix))


def _in_nz(matrix: Matrix, values: Array) -> Array:
    """Lay matrices out as columns of fractals, padded with zeros."""
    rows, columns = matrix.stored_shape
    shape = round_up(rows, FRACTAL_ROWS), round_up(columns, matrix.width)
    padded = np.zeros((values.size // (rows * columns), *shape), values.dtype)
    padded[:, :rows, :columns] = values.reshape(-1, rows, columns)
    return padded.reshape(len(padded), shape[0], -1, matrix.width).swapaxes(1, 2).reshape(-1)


def _problem(
    chip: Chip,
    inputs: tuple[TensorSpec, ...],
    *,
    trans_a: bool,
    trans_b: bool,
    in_nz: tuple[bool, bool],
    out_dtype: Any,
    hf32: bool,
) -> tuple[Problem, tuple[int, ...]]:
    """Check the inputs. Return what is to be done with them, and the shape of the result."""
    a, b, *bias = inputs
    for name, spec in (("a", a), ("b", b)):
        if len(spec.shape) < 2 or not spec.size:
            raise Error(
                f"{name} is {spec}, but matmul takes matrices with at least one element. "
                "Give a vector an axis of length 1."
            )
    m, k = a.shape[-2:][:: -1 if trans_a else 1]
    b_k, n = b.shape[-2:][:: -1 if trans_b else 1]
    if k != b_k:
        fix = "set trans_a or trans_b for one that is stored the other way round"
        if a.shape == b.shape:  # most likely one shape, meant as M x K x N, has served both
            fix = f"give each its own shape, as in --shape MxK --shape KxN, or {fix}"
        raise Error(
            f"a is {a} and b is {b}, so K is {k} for one and {b_k} for the other. a is [M, K] and "
            f"b is [K, N]; {fix}."
        )
    try:
        batches = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise Error(
            f"the batches of a, {a}, and of b, {b}, do not broadcast. Make each leading axis "
            "equal in both, or 1 in either."
        ) from None
    if bias and (bias[0].size != n or bias[0].shape[-1:] != (n,)):
        raise Error(f"bias is {bias[0]}. Give one value for each of the {n} columns.")
    result = _result_type(chip, inputs, out_dtype, hf32)
    shape = (*batches, m, n)
    if math.prod(b.shape[:-2]) == 1 and not trans_a:  # all rows meet one B, so they are one matrix
        m, a_batches, b_batches = m * math.prod(batches), (0,), (0,)
    else:
        a_batches, b_batches = (_numbers(spec.shape[:-2], batches) for spec in (a, b))
    left = Matrix(a.dtype, m, k, not trans_a, in_nz[0])
    right = Matrix(b.dtype, n, k, trans_b, in_nz[1])
    bias_dtype = bias[0].dtype if bias else None
    return Problem(left, right, result, bias_dtype, a_batches, b_batches, hf32), shape


def _numbers(own: tuple[int, ...], batches: tuple[int, ...]) -> Any:
    return tuple(np.broadcast_to(np.arange(math.prod(own)).reshape(own), batches).ravel().tolist())


def _result_type(
    chip: Chip, inputs: tuple[TensorSpec, ...], out_dtype: Any, hf32: bool
) -> asc.DataType:
    a, b, *bias = (spec.dtype for spec in inputs)
    offered = [asc.float16, asc.bfloat16, asc.float32, asc.int8, asc.float8_e4m3fn, asc.float8_e5m2]
    types = [each for each in offered if each.name in chip.calls["mmad"].types]
    both_float8 = a.is_float() and b.is_float() and a.itemsize == b.itemsize == 1
    if a not in types or b not in types or not (a is b or both_float8):
        raise Error(
            f"a is {a} and b is {b}, but matmul on {chip.name} takes two matrices of one type: "
            f"{', '.join(map(str, types))}. Convert them."
        )
    if hf32 and a is not asc.float32:
        raise Error(f"hf32 rounds float32 inputs, and these are {a}. Leave it out.")
    in_table = map(as_dtype, chip.calls["data_copy_bias"].types)
    biases = [each for each in in_table if each.is_float() == a.is_float()]
    if bias and bias[0] not in biases:
        raise Error(
            f"bias is {bias[0]}, but with {a} inputs the bias table of {chip.name} takes "
            f"{' or '.join(map(str, biases))}. Convert it."
        )
    results = _FLOAT_RESULTS if a.is_float() else (asc.int32,)
    result = as_dtype(out_dtype) if out_dtype else a if a in results else results[-1]
    if result not in results:
        raise Error(
            f"out_dtype is {result}, but a product of {a} is stored as "
            f"{' or '.join(map(str, results))}. To scale integer sums, use quant_matmul."
        )
    return result


def require_pitch(chip: Chip, name: str, matrix: Matrix) -> None:
    rows, columns = matrix.stored_shape
    if matrix.is_nz and rows > _MOST_GAP_BLOCKS:
        raise Error(
            f"{name} has {rows} rows, but the gap between the columns of an NZ matrix is at most "
            f'{_MOST_GAP_BLOCKS} rows. Store it transposed, or use {name}_format="nd".'
        )
    most = chip.limits["nz_pitch"].most
    if not matrix.is_nz and columns > most:
        raise Error(
            f"the rows of {name} have {columns} elements, but the pitch of a copy to L1 is at most "
            f"{most} on {chip.name}. Store it transposed (trans_{name})"
            + (', or use b_format="nz".' if name == "b" else ".")
        )
