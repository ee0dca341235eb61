"""The sequences that the built-in operators use by default on the 950."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest
from graph_values import evaluate

import perfmodel
from perfmodel.kernels import Graph, tensor
from perfmodel.kernels.elementwise import refined
from perfmodel.kernels.graph.graph import rebuilt, rewrite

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
        assert not np.array_equal(coarse(exact)(*arrays), expected, equal_nan=True)
        np.testing.assert_array_equal(on_coarse_hardware(sequence, arrays), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["div", "reciprocal", "sqrt", "rsqrt", "expm1"])
def test_the_bound_holds_for_any_bits(name, dtype):
    assert perfmodel.run(name, *any_floats(INPUTS[name], 20_000, dtype), cores=1).mismatch is None


@pytest.mark.parametrize("name", [*INPUTS, "addcdiv"])
@pytest.mark.parametrize(("hw", "default"), [("ascend950pr", True), ("ascend910b1", False)])
def test_refining_takes_longer_and_is_the_default_on_the_950(name, hw, default):
    runs = {
        refine: perfmodel.run(name, shapes=[(2000,)], hw=hw, cores=1, refine=refine)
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
def test_a_16_bit_broadcast_has_the_vendors_nine_buffers_unless_it_is_fused(name):
    request = {"shapes": [(4, 64, 256), (4, 64, 1)], "dtype": "float16", "cores": 1}
    staged, fused = (perfmodel.run(name, fuse=fuse, **request) for fuse in (None, True))
    assert staged.correct and fused.correct
    assert staged.tiling["bufferCount"] == 9 > fused.tiling["bufferCount"]
