"""The values of the library's lane-wise calls, against float64."""

import math

import numpy as np
import pytest
from quiet import compute
from scipy import special
from workbench import A2, A5, scratch

from perfmodel import asc
from perfmodel.asc import adv

both_chips = pytest.mark.parametrize("hw", [A2, A5])
both_floats = pytest.mark.parametrize("dtype", [np.float16, np.float32])
COUNT = 301


def tanh_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def arcs_gelu(x):
    arc = 0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2
    return x * (np.sign(x) * arc + 0.5)


# The reference, the domain, and the error of float32 against the result's size plus 1.
UNARY = {
    "sin": (np.sin, -65504, 65504, 2e-6),
    "cos": (np.cos, -65504, 65504, 2e-6),
    "tan": (np.tan, -65000, 65000, 2e-5),
    "asin": (np.arcsin, -1, 1, 5e-5),
    "acos": (np.arccos, -1, 1, 5e-5),
    "atan": (np.arctan, -8, 8, 2e-5),
    "sinh": (np.sinh, -11, 11, 1e-6),
    "cosh": (np.cosh, -11, 11, 1e-6),
    "tanh": (np.tanh, -12, 12, 2e-7),
    "asinh": (np.arcsinh, -900, 900, 2e-7),
    "acosh": (np.arccosh, 1, 900, 2e-7),
    "atanh": (np.arctanh, -0.999, 0.999, 2e-7),
    "erf": (special.erf, -5, 5, 5e-7),
    "erfc": (special.erfc, -12, 12, 5e-7),
    "log": (np.log, 1e-3, 6e4, 2e-7),
    "log2": (np.log2, 1e-3, 6e4, 2e-7),
    "log10": (np.log10, 1e-3, 6e4, 2e-7),
    "floor": (np.floor, -37.5, 37.5, 0),
    "ceil": (np.ceil, -37.5, 37.5, 0),
    "round": (np.rint, -37.5, 37.5, 0),
    "trunc": (np.trunc, -37.5, 37.5, 0),
    "frac": (lambda x: np.modf(x)[0], -37.5, 37.5, 0),
    "sign": (np.sign, -37.5, 37.5, 0),
    "sigmoid": (special.expit, -20, 20, 2e-7),
    "silu": (lambda x: x * special.expit(x), -10, 10, 2e-7),
    "gelu": (tanh_gelu, -10, 10, 2e-7),
    "faster_gelu": (lambda x: x * special.expit(1.702 * x), -6, 6, 2e-7),
    "faster_gelu_v2": (arcs_gelu, -6, 7, 4e-7),
}


def assert_close(got, wanted, error):
    if error and got.dtype == np.float16:
        error = 2e-3
    np.testing.assert_allclose(got.astype(float), wanted, rtol=error, atol=error)


def span(low, high, dtype):
    return np.linspace(low, high, COUNT).astype(dtype)


@both_chips
@both_floats
@pytest.mark.parametrize("name", UNARY)
def test_a_function_is_right_over_its_domain(name, dtype, hw):
    reference, low, high, error = UNARY[name]
    x = span(low, high, dtype)

    def call(dst, src):  # scratch for two passes or more
        getattr(adv, name)(dst, src, COUNT, scratch(asc.uint8, 1024 if "lo" in name else 4096))

    assert_close(compute(call, np.zeros_like(x), x, hw=hw), reference(x.astype(float)), error)


@both_chips
@pytest.mark.parametrize("name", ["gelu", "faster_gelu", "faster_gelu_v2"])
def test_a_gelu_may_be_precise_and_hasty_in_place(name, hw):
    reference, low, high, _ = UNARY[name]
    x = span(low, high, np.float16)

    def call(tile):
        getattr(adv, name)(tile, tile, COUNT, high_precision=True, high_performance=True)

    assert_close(compute(call, x, hw=hw), reference(x.astype(float)), 5e-3)


@both_chips
@both_floats
@pytest.mark.parametrize("level", [0, 10])
def test_exp_is_right_with_and_without_its_series(level, dtype, hw):
    x = span(-10, 10, dtype)
    got = compute(lambda dst, src: adv.exp(dst, src, COUNT, level), np.zeros_like(x), x, hw=hw)
    assert_close(got, np.exp(x.astype(float)), 1e-6)


@both_chips
def test_a_short_series_is_as_rough_as_on_a_board(hw):
    x = np.float32([0.5] * 8)
    got = compute(lambda dst, src: adv.exp(dst, src, 8, 2), np.zeros_like(x), x, hw=hw)
    assert got.tolist() == [1.625] * 8


@both_chips
@both_floats
def test_power_follows_c_in_its_special_cases(dtype, hw):
    values = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, math.inf, -math.inf, math.nan]
    x, y = (each.reshape(-1).astype(dtype) for each in np.meshgrid(values, values))
    got = compute(lambda *tensors: adv.power(*tensors, x.size), np.zeros_like(x), x, y, hw=hw)
    with np.errstate(all="ignore"):
        assert_close(got, np.power(x.astype(float), y.astype(float)), 1e-6)


@both_chips
@both_floats
@pytest.mark.parametrize(
    ("call", "reference"),
    [
        (lambda dst, x, y: adv.power(dst, x, 3, COUNT), lambda dst, x, y: x**3),
        (lambda dst, x, y: adv.power(dst, 1.5, y, COUNT), lambda dst, x, y: 1.5**y),
        (lambda dst, x, y: adv.clamp_min(dst, x, 1, COUNT), lambda dst, x, y: np.maximum(x, 1)),
        (lambda dst, x, y: adv.clamp_max(dst, x, 1, COUNT), lambda dst, x, y: np.minimum(x, 1)),
        (lambda dst, x, y: adv.axpy(dst, x, 0.25, COUNT), lambda dst, x, y: dst + x / 4),
        (lambda dst, x, y: adv.swish(dst, x, COUNT, 2), lambda _, x, y: x * special.expit(2 * x)),
        (
            lambda dst, x, y: adv.swiglu(dst, x, y, 2, COUNT),
            lambda dst, x, y: x * y * special.expit(2 * y),
        ),
    ],
)
def test_calls_with_a_number(call, reference, dtype, hw):
    arrays = span(1, 2, dtype), span(-4, 4, dtype), span(3, -5, dtype)
    wanted = reference(*(each.astype(float) for each in arrays))
    assert_close(compute(call, *arrays, hw=hw), wanted, 1e-6)


@both_chips
def test_axpy_accumulates_float16_in_float32(hw):
    total, x = span(4096, 4097, np.float32), span(0, 1, np.float16)
    got = compute(lambda dst, src: adv.axpy(dst, src, 2, COUNT), total, x, hw=hw)
    assert_close(got, total.astype(float) + 2 * x.astype(float), 1e-7)


@both_chips
def test_xor(hw):
    x, y = np.random.default_rng(0).integers(-(2**15), 2**15, (2, COUNT)).astype(np.int16)
    got = compute(lambda *tensors: adv.xor(*tensors, COUNT), np.zeros_like(x), x, y, hw=hw)
    assert np.array_equal(got, x ^ y)


@both_chips
@both_floats
def test_quant_rounds_to_even_and_saturates(dtype, hw):
    x = (np.arange(-160, 160) / 2).astype(dtype)
    got = compute(lambda dst, src: adv.quant(dst, src, 2, 0.5), np.zeros(320, np.int8), x, hw=hw)
    assert np.array_equal(got, np.clip(np.rint(x.astype(float) * 2 + 0.5), -128, 127))


@both_chips
@both_floats
def test_quant_takes_a_scale_and_an_offset_for_each_column(dtype, hw):
    x = np.arange(96).reshape(3, 32).astype(dtype)
    scale, offset = (np.arange(32) / 32).astype(dtype), -np.arange(32).astype(dtype)
    got = compute(adv.quant, np.zeros(96, np.int8), x.reshape(-1), scale, offset, hw=hw)
    assert abs(got.reshape(3, 32) - (x.astype(float) * scale + offset)).max() < 0.54


@both_chips
@pytest.mark.parametrize(("dtype", "rows"), [(np.float16, 3), (np.float32, 1)])
def test_dequant_scales_each_column(dtype, rows, hw):
    x, scale = np.arange(-24, 24, dtype=np.int32), np.float32(np.arange(16) / 8)

    def call(dst, src, scales):
        adv.dequant(dst, src, scales, adv.DequantParams(rows, 48 // rows, 16))

    got = compute(call, np.zeros(48, dtype), x, scale, hw=hw)
    assert np.array_equal(got.reshape(3, 16), x.reshape(3, 16) * scale)
