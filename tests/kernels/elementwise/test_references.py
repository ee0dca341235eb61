"""References must catch what is wrong, and pass what is right, without the kernels' code."""

import dataclasses
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import perfmodel
from perfmodel.kernels.elementwise.rounding import converted
from perfmodel.kernels.graph import functions, text

both_chips = pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b1"])
MODES = ["rint", "round", "floor"]
ARGUMENTS = {
    "cast": "x, int16, ceil", "clip": "x, -1, y", "divs": "x, 3", "where": "x > y, x, 0.1",
    **dict.fromkeys(["equal", "not_equal", "floor_div", "floor_mod", "max", "maximum"], "x, y"),
    **dict.fromkeys(["min", "minimum", "pow", "power"], "x, y"),
}  # fmt: skip
ACROSS_ROWS = {"row_sum", "row_broadcast", "reducesum", "broadcast"}


def formula(expr, *arrays, **settings):
    return perfmodel.run("expr", *arrays, expr=expr, cores=1, **settings)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", sorted(set(text.FUNCTIONS) - ACROSS_ROWS))
def test_every_function_of_a_formula_is_within_its_bound(name, dtype):
    expr = f"{name}({ARGUMENTS.get(name, 'x')})"
    x, y = np.random.default_rng(0).normal(0, 5, (2, 400)).astype(dtype)
    assert formula(expr, *([x, y] if ", y" in expr or "> y" in expr else [x])).mismatch is None


def test_a_sine_beyond_its_domain_is_not_called_correct():
    assert formula("sin(x)", np.float32([3e4])).correct
    assert not formula("sin(x)", np.float32([3e8])).correct


@pytest.mark.parametrize("expr", ["tanh(x)", "floor(tanh(x) * 1e4)", "cast(tanh(x) * 1e4, int32)"])
def test_a_mistyped_coefficient_is_caught(expr, monkeypatch):
    x = np.linspace(-1, 1, 500, dtype=np.float32)
    assert formula(expr, x).correct
    monkeypatch.setattr(functions, "_TANH_SERIES", (-0.3332, *functions._TANH_SERIES[1:]))
    assert not formula(expr, x).correct


@pytest.mark.parametrize(
    "expr", ["tanh(x) - x", "floor(exp(log(x)))", "exp(log(x)) >= x", "1 / (expm1(log1p(x)) - x)"]
)
def test_cancellation_and_near_ties_are_not_called_wrong(expr):
    x = np.float32([*range(1, 200), *np.geomspace(1e-6, 1, 50)])
    assert formula(expr, x).mismatch is None


def test_arithmetic_must_be_right_to_the_bit(monkeypatch):
    table = perfmodel.host.VECTOR_OPERATIONS
    rough = dataclasses.replace(table["mul"], compute=lambda x, y: np.nextafter(x * y, 0))
    monkeypatch.setitem(table, "mul", rough)
    assert not formula("x * x", np.float32([1.5, 3])).correct


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(
    "expr", ["x == 0.1", "x <= 0.1", "0.1 >= abs(x)", "x * 0.7 + x * (x == 0.1) > 0.1"]
)
def test_a_number_is_compared_in_the_type_of_the_tensor(expr, dtype):
    result = formula(expr, np.array([0.1], dtype))
    assert result.correct and result.outputs[0].all()


def by_fractions(number, bits, mode):
    spacing = 2 ** max(abs(number).bit_length() - bits, 0)
    ratio = Fraction(number, spacing)
    away = math.floor(abs(ratio) + Fraction(1, 2)) * (1 if number > 0 else -1)
    return {"rint": round(ratio), "round": away, "floor": math.floor(ratio)}[mode] * spacing


@both_chips
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("source", "shift"), [("int32", 16), ("int64", 54)])
@pytest.mark.parametrize(("to", "bits"), [("bfloat16", 8), ("float32", 24)])
def test_large_integers_are_rounded_once(to, bits, source, shift, mode, hw):
    ties = [tie << shift for tie in (257, 259)] + [(2**24 + 1) << (shift - 16)]
    numbers = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    result = perfmodel.run(
        "cast", np.array(numbers, source), to=to, round_mode=mode, hw=hw, cores=1
    )
    assert [int(each) for each in result.outputs[0].astype(float)] == [
        by_fractions(each, bits, mode) for each in numbers
    ]
    assert result.correct


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("rint", [np.inf, -np.inf, 0, 2048]),
        ("floor", [65504, -np.inf, 0, 2048]),
        ("ceil", [np.inf, -65504, 2**-24, 2050]),
        ("odd", [65504, -65504, 2**-24, 2050]),
    ],
)
def test_the_reference_of_cast_at_the_edges_of_a_float(mode, expected):
    with np.errstate(all="ignore"):
        assert converted(np.float32([1e6, -1e6, 1e-9, 2049]), "float16", mode).tolist() == expected


@both_chips
@pytest.mark.parametrize("name", ["pow", "expr"])
def test_powers_of_integers_are_exact(name, hw):
    x, y = np.int32([-1, 3, 7, 2, -1, 0]), np.int32([16777217, 2, 9, -1, -3, 0])
    result = perfmodel.run(name, x, y, hw=hw, **{"expr": "x ** y"} if name == "expr" else {})
    assert result.correct and result.outputs[0].tolist() == [-1, 9, 7**9, 0, -1, 1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_an_odd_exponent_keeps_its_sign_though_a_float_cannot_hold_it(dtype):
    result = perfmodel.run("pow", np.array([-1, -1], dtype), np.int32([16777217, 2049]))
    assert result.correct and result.outputs[0].tolist() == [-1, -1]
