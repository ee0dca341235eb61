"""Every element-wise operator against its NumPy reference."""

import itertools

import numpy as np
import pytest
from workbench import instructions_of

import perfmodel
from perfmodel.isa.dtypes import as_dtype
from perfmodel.operators.lookup import library

CHIPS = ["ascend950pr", "ascend910b1"]
FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
OPERATORS = {
    name: len(each.input_names({}))
    for name, each in library().items()
    if ".elementwise." in each.host.__module__
    and name not in ("expr", "broadcast_to", "foreach_addcdiv")
}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 3.0, np.inf, -np.inf, np.nan]


def mismatch(name, *inputs, **knobs):
    return perfmodel.run(name, *inputs, cores=1, **knobs).mismatch


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("name", OPERATORS)
def test_random_inputs_of_every_type(name, hw):
    for dtype in [*FLOATS, "int8", "uint8", "int32", "int64"]:
        assert mismatch(name, shapes=[(301,)], dtype=dtype, hw=hw) is None, dtype


@pytest.mark.parametrize("name", OPERATORS)
def test_zeros_infinities_and_nan(name):
    columns = np.array(list(itertools.product(SPECIAL, repeat=OPERATORS[name])), np.float32).T
    # The vendor's lerp starts from the nearer end, so its infinities and NaNs trade places.
    assert mismatch(name, *columns, **({"refine": False} if name == "lerp" else {})) is None


@pytest.mark.parametrize("name", [name for name, inputs in OPERATORS.items() if inputs == 1])
def test_the_error_bound_holds_from_tiny_to_large_arguments(name):
    largest = 30_000 if name in ("sin", "cos") else 80
    sizes = np.concatenate([np.geomspace(1e-30, largest, 4000), np.linspace(0, 8, 4000)])
    assert mismatch(name, np.concatenate([sizes, -sizes]).astype(np.float32)) is None


@pytest.mark.parametrize(
    ("name", "knobs"),
    [
        ("gelu", {"approximate": "none"}),
        ("scaled_exp", {"scale": 1.5, "shift": -1, "base": 10}),
        ("addcdiv", {"value": -0.5}),
        ("leaky_relu", {"negative_slope": 0.25}),
        ("elu", {"alpha": 2}),
        ("swish", {"scale": 3}),
        ("fill", {"value": 0.1}),
        ("muls", {"value": 0.1}),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_knobs(name, knobs, dtype):
    changed, default = (
        perfmodel.run(name, shapes=[(3000,)], dtype=dtype, **each) for each in (knobs, {})
    )
    assert changed.mismatch is None
    assert not np.array_equal(changed.outputs[0], default.outputs[0])


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("name", ["floor_div", "floor_mod"])
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integer_division_at_the_limits(name, dtype, hw):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max]
    assert (
        mismatch(name, *np.array(list(itertools.product(values, values)), dtype).T, hw=hw) is None
    )


@pytest.mark.parametrize("hw", CHIPS)
def test_floor_div_floors_the_rounded_quotient_and_a_formula_the_exact_one(hw):
    x, y = np.float32([1, -1, 6]), np.float32([0.1, -0.1, 0.6])
    vendors = perfmodel.run("floor_div", x, y, hw=hw)
    exact = perfmodel.run("expr", x, y, expr="x // y", hw=hw)
    assert vendors.correct and vendors.outputs[0].tolist() == [10, 10, 10]
    assert exact.correct and exact.outputs[0].tolist() == [9, 9, 9]


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS, "bool"])
def test_every_cast_is_numpys(source, hw):
    generator = np.random.default_rng(0)
    is_float = as_dtype(source).is_float()
    values = (
        generator.uniform(0, 127, 200) if is_float else generator.integers(-(2**40), 2**40, 200)
    )
    x = np.append(values, [0, 1]).astype(as_dtype(source).numpy)
    for target in [*FLOATS, *INTEGERS, "uint64", "bool"]:
        [output] = perfmodel.run("cast", x, to=target, hw=hw, cores=1).outputs
        with np.errstate(over="ignore"):
            assert output.tobytes() == x.astype(as_dtype(target).numpy).tobytes(), target


@pytest.mark.parametrize("to", ["int8", "int32"])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("rint", [-2, -2, 0, 2, 3]),
        ("round", [-3, -2, 1, 2, 3]),
        ("floor", [-3, -2, 0, 1, 2]),
        ("CAST_CEIL", [-2, -1, 1, 2, 3]),
        ("trunc", [-2, -1, 0, 1, 2]),
    ],
)
def test_round_modes(mode, expected, to):
    x = np.float32([-2.5, -1.5, 0.5, 1.5, 2.7])
    assert perfmodel.run("cast", x, to=to, round_mode=mode).outputs[0].tolist() == expected


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("float16", "bfloat16", "float32"),
        ("int32", "float16", "float16"),
        ("int8", "uint8", "int16"),
        ("bool", "int64", "int64"),
    ],
)
def test_promotion(left, right, expected):
    result = perfmodel.run("mul", shapes=[(70,)], dtype=[left, right])
    assert result.correct and result.outputs[0].dtype.name == expected


def test_gelu_is_the_published_chain_and_fusing_it_saves_time():
    request = {"shapes": [(1 << 16,)], "dtype": "float32", "tile": 8192, "cores": 1}
    fused, unfused = (
        perfmodel.run("gelu", fuse=fuse, timing_only=True, engine="exact", **request)
        for fuse in (True, False)
    )
    chain = instructions_of(unfused.simulation.program.blocks[0])[1:8]
    expected = ["mul", "mul", "axpy", "muls", "exp", "adds", "div"]
    assert [each.operation.name for each in chain] == expected
    assert fused.time_us < unfused.time_us


@pytest.mark.parametrize(
    ("name", "knobs", "message"),
    [
        ("sub", {"dtype": "bool"}, "truth values"),
        ("exp", {"dtype": "float64"}, "cannot run exp on float64"),
        ("cast", {"to": "float64"}, "no casts that lead from float16|float32 to float64"),
        ("cast", {"round_mode": "flor"}, "nearest is 'floor'"),
        ("cast", {"round_mode": "odd", "to": "int32"}, "float32 to float16 only"),
        ("leaky_relu", {"negative_slope": "steep"}, "must be a number"),
        ("fill", {"dtype": "int8", "value": 300}, "no int8 value"),
        ("broadcast_to", {"size": (1,)}, "larger than size"),
    ],
)
def test_refusals(name, knobs, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.tiling(name, shapes=[(64,)], **knobs)
