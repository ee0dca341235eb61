"""The sequences that the built-in operators use by default on the 950."""

import dataclasses
import itertools

import ml_dtypes
import numpy as np
import pytest
from graph_values import evaluate
from workbench import instructions_of

import perfmodel
from perfmodel.hardware.loading import load_chip
from perfmodel.kernels import Graph, tensor
from perfmodel.kernels.elementwise import refined
from perfmodel.kernels.graph.graph import rebuilt, rewrite
from perfmodel.operators.lookup import library

INPUTS = {"div": 2, "floor_div": 2, "reciprocal": 1, "sqrt": 1, "rsqrt": 1, "expm1": 1}
SMALLEST_NORMAL = np.finfo(np.float32).tiny


def any_floats(rows, count, dtype=np.float32):
    """Random bits, which spread over every exponent and include subnormals."""
    nbytes = count * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, (rows, nbytes), np.uint8).view(dtype)


def coarse(compute):
    """Return an instruction that flushes subnormals to zero, and truncates instead of rounding."""

    def flushed(values):
        return np.where(abs(values) < SMALLEST_NORMAL, values * 0, values)

    def instruction(*operands):
        exact = compute(*[flushed(each).astype(np.float64) for each in operands])
        nearest = exact.astype(np.float32)
        is_above = np.isfinite(nearest) & (abs(nearest) > abs(exact))
        return flushed(np.where(is_above, np.nextafter(nearest, np.float32(0)), nearest))

    return instruction


def on_coarse_hardware(sequence, arrays):
    def replace(node, operands):
        if node.name in ("div", "sqrt"):
            operation = dataclasses.replace(node.operation, compute=coarse(node.operation.compute))
            node = dataclasses.replace(node, operation=operation)
        return rebuilt(node, operands)

    inputs = [tensor(name, "float32") for name in "xy"[: len(arrays)]]
    return evaluate(Graph(inputs, rewrite([sequence(*inputs)], replace)), arrays)[0]


@pytest.mark.parametrize(
    ("sequence", "exact"), [(refined.divide, np.divide), (refined.sqrt, np.sqrt)]
)
def test_refining_recovers_what_a_coarse_instruction_loses(sequence, exact):
    arrays = list(any_floats(exact.nin, 50_000))
    with np.errstate(all="ignore"):
        expected = exact(*arrays)
        # The vendor's division mends the rounding, and leaves subnormals flushed.
        is_normal = np.all([abs(each) >= SMALLEST_NORMAL for each in (*arrays, expected)], axis=0)
        kept = is_normal | (exact is np.sqrt)
        assert not np.array_equal(coarse(exact)(*arrays)[kept], expected[kept], equal_nan=True)
        np.testing.assert_array_equal(on_coarse_hardware(sequence, arrays)[kept], expected[kept])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["div", "reciprocal", "sqrt", "rsqrt", "expm1"])
def test_the_bound_holds_for_any_bits(name, dtype):
    assert perfmodel.run(name, *any_floats(INPUTS[name], 20_000, dtype), cores=1).mismatch is None


@pytest.mark.parametrize("name", [*INPUTS, "addcdiv"])
@pytest.mark.parametrize(("hw", "default"), [("ascend950pr", True), ("ascend910b1", False)])
def test_refining_takes_longer_and_is_the_default_on_the_950(name, hw, default):
    runs = {
        refine: perfmodel.run(
            name, shapes=[(2000,)], dtype="float32", hw=hw, cores=1, refine=refine
        )
        for refine in (None, True, False)
    }
    assert all(each.correct for each in runs.values())
    assert runs[False].time_us < runs[True].time_us
    assert runs[None].time_us == runs[default].time_us


def test_refine_is_a_truth_value():
    with pytest.raises(perfmodel.Error, match="refine"):
        perfmodel.tiling("sqrt", shapes=[(64,)], refine="very")


def test_refined_mish_stays_accurate_where_the_softplus_rounds_to_zero():
    x = np.linspace(-80, 100, 4000, dtype=np.float32)
    exact = x * np.tanh(np.logaddexp(0, x.astype(np.float64)))
    fine, plain = (perfmodel.run("mish", x, cores=1, refine=each) for each in (True, False))
    np.testing.assert_allclose(fine.outputs[0], exact, rtol=1e-6)
    assert plain.outputs[0][0] == 0 != exact[0]


def test_exact_gelu_keeps_its_bound_out_to_the_tails():
    sizes = np.concatenate([np.geomspace(1e-30, 1e38, 2000), np.linspace(0, 8, 8000)])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    assert perfmodel.run("gelu", x, approximate="none", cores=1).mismatch is None


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_16_bit_arithmetic_is_tiled_for_nine_float32_buffers_whether_or_not_it_broadcasts(name):
    def tile(other, **knobs):
        shapes = [(1 << 16, 256), other]
        return perfmodel.tiling(name, shapes=shapes, dtype="float16", **knobs)["ubFormer"]

    ub = load_chip("ascend950pr").core.ub_bytes
    assert tile((1 << 16, 256)) == ub // 9 // 512 * 512 // 4
    assert tile((1 << 16, 256), fuse=True) == ub // 6 // 512 * 512 // 2
    assert tile((1 << 16, 1)) == ub // (9 + 1) // 4 // 256


@pytest.mark.parametrize(
    ("name", "dtype", "steps"),
    [
        ("add", "float16", ["fused"]),
        ("abs", "float16", ["abs"]),
        ("abs", "bfloat16", ["fused"]),
        ("rsqrt", "float16", ["fused"]),
        ("reciprocal", "float16", ["cast", "fused", "cast"]),
        ("div", "float32", ["fused"]),
        ("floor_div", "float16", ["cast", "cast", "fused", "cast", "cast"]),
        ("hard_sigmoid", "float16", ["cast", "muls", "adds", "cast", "mins", "maxs"]),
    ],
)
def test_steps_are_fused_only_where_the_vendor_has_its_compiler_do_so(name, dtype, steps):
    result = perfmodel.run(name, shapes=[(100,)], dtype=dtype, cores=1)
    issued = [each.operation.name for each in instructions_of(result.simulation.program.blocks[0])]
    assert [each for each in issued if not each.startswith("copy_")] == steps


@pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b1"])
def test_every_refine_knob_works_both_ways_on_both_architectures(hw):
    names = [name for name in vars(refined) if name in library() and name not in (*INPUTS, "cast")]
    assert "tanh" in names
    for name, dtype in itertools.product(names, ["float32", "bfloat16"]):
        other = hw == "ascend910b1"
        assert perfmodel.run(name, shapes=[(99,)], dtype=dtype, hw=hw, refine=other).correct, name


def test_expm1_says_that_its_threads_are_not_modelled():
    assert "SIMT" in " ".join(perfmodel.run("expm1", shapes=[(64,)]).notes)
