"""Reductions agree with NumPy, under the hazard checker."""

import dataclasses
import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfmodel
from perfmodel.operators.lookup import find

CHIPS = ["ascend950pr", "ascend910b1"]
FLOATS = ["float16", "bfloat16", "float32"]
INTEGERS = ["int8", "uint8", "int32", "int64"]
TYPES = {
    "reduce_prod": [*FLOATS, *INTEGERS, "bool"],
    "reduce_sum": [*FLOATS, *INTEGERS],
    "reduce_max": [*FLOATS, *INTEGERS, "bool"],
    "reduce_min": [*FLOATS, *INTEGERS, "bool"],
    "reduce_mean": FLOATS,
}
SMALL_UB = 32768


def run(kernel, *inputs, **knobs):
    result = perfmodel.run(kernel, *inputs, **knobs)
    assert result.correct, result.mismatch
    assert not result.findings
    return result


@st.composite
def reductions(draw):
    sizes = st.sampled_from([1, 2, 3, 5, 8, 17, 64, 130, 1000])
    shape = draw(st.lists(sizes, min_size=1, max_size=8))
    while math.prod(shape) > 12_000:
        shape[shape.index(max(shape))] //= 2
    kernel = draw(st.sampled_from(sorted(TYPES)))
    return kernel, {
        "shapes": [tuple(shape)],
        "dtype": draw(st.sampled_from(TYPES[kernel])),
        "axes": [axis for axis in range(-len(shape), 0) if draw(st.booleans())],
        "keepdims": draw(st.booleans()),
        "hw": draw(st.sampled_from(CHIPS)),
        "cores": draw(st.integers(1, 4)),
        "ub_bytes": draw(st.sampled_from([65536, None])),
    }


@settings(max_examples=40, derandomize=True, deadline=None)
@given(reductions())
def test_any_shape_and_axes(case):
    kernel, knobs = case
    run(kernel, **knobs)


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("kernel", "dtype"), [(kernel, dtype) for kernel in TYPES for dtype in TYPES[kernel]]
)
def test_every_type(kernel, dtype, hw):
    for axes in (0, 1):
        result = run(kernel, shapes=[(5, 301)], dtype=dtype, axes=axes, hw=hw, cores=1)
        assert result.outputs[0].dtype.name == dtype


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("shape", "axes", "cores"),
    [
        pytest.param((10_001,), None, 1, id="tree of paired tiles"),
        pytest.param((140_001,), None, 1, id="running total of trees"),
        pytest.param((10_001,), None, 3, id="group"),
        pytest.param((301, 70), 0, 5, id="group, kept last"),
        pytest.param((3, 2, 1100), (0, 2), 1, id="short tiles in the middle"),
        pytest.param((50, 3, 5, 3), (0, 2), 2, id="padded outputs"),
        pytest.param((9, 11, 6, 3), (1, 3), 2, id="padded runs"),
        pytest.param((2, 3) * 4, (0, 2, 4, 6), 1, id="nine fused axes"),
        pytest.param((2, 3) * 4, (1, 3, 5, 7), 1, id="eight fused axes"),
        pytest.param((700, 3), 1, 1, id="short rows"),
        pytest.param((5001,), (), 2, id="copy"),
    ],
)
def test_integer_products_are_exact(shape, axes, cores, hw):
    x = np.random.default_rng(0).integers(-999, 999, shape, np.int32) | 1
    result = run("reduce_prod", x, axes=axes, cores=cores, ub_bytes=SMALL_UB, hw=hw)
    assert np.array_equal(result.outputs[0], x.prod(axes, np.int32))


def test_a_group_with_more_rows_than_a_tile_holds():
    x = np.random.default_rng(0).integers(-999, 999, (320, 64), np.int32)
    result = run("reduce_sum", x, axes=0, cores=20, ub_bytes=SMALL_UB)
    tiling = result.tiling["tiling"]
    assert tiling["groupR"] * 256 > tiling["basicBlock"]


def test_tiles_shrink_when_partial_results_outgrow_their_room():
    settings = {"dtype": "int8", "axes": (0, 2), "cores": 1, "hw": "ascend910b1"}
    result = run("reduce_prod", shapes=[(400, 63, 2, 2)], **settings)
    assert any("partial results" in note for note in result.notes)


@pytest.mark.parametrize("hw", CHIPS)
def test_eight_bit_products_wrap_even_when_casts_saturate(hw):
    x = np.array([[100, 3, 1], [255, 255, 7], [16, 16, 1]], np.uint8)
    result = run("reduce_prod", x, axes=1, hw=hw, saturate=True)
    assert result.outputs[0].tolist() == [44, 7, 0]


@pytest.mark.parametrize("hw", CHIPS)
def test_bools(hw):
    x = np.ones((3, 300), bool)
    x[1, 299] = x[2] = False
    assert run("reduce_prod", x, axes=1, hw=hw).outputs[0].tolist() == [True, False, False]
    assert run("reduce_max", x, axes=1, hw=hw).outputs[0].tolist() == [True, True, False]


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("reduce_prod", [np.nan, -np.inf, np.nan, -np.inf]),
        ("reduce_sum", [np.nan, np.nan, np.inf, -np.inf]),
        ("reduce_mean", [np.nan, np.nan, np.inf, -np.inf]),
        ("reduce_max", [np.nan, np.inf, np.inf, -np.inf]),
        ("reduce_min", [np.nan, -np.inf, 0, -np.inf]),
    ],
)
def test_nan_and_infinities(kernel, expected, hw):
    x = np.ones((4, 75), ml_dtypes.bfloat16)
    x[0, 74], x[1, :2], x[2, 70:72], x[3] = np.nan, (np.inf, -np.inf), (np.inf, 0), -np.inf
    for array, axis in ((x, 1), (x.T, 0)):
        (output,) = run(kernel, array, axes=axis, hw=hw, cores=1).outputs
        np.testing.assert_array_equal(output.astype(np.float32), expected)


def test_narrow_floats_are_combined_in_float32():
    assert run("reduce_sum", np.ones(3000, ml_dtypes.bfloat16), cores=1).outputs[0] == 3008
    assert run("reduce_prod", np.array([1024, 2**-10] * 2, np.float16)).outputs[0] == 1


def halve(rows):
    """Combine as the vendor documents it for a tile: the overhang, then half after half."""
    rows, power = rows.copy(), 1 << (len(rows).bit_length() - 1)
    rows[: len(rows) - power] *= rows[power:]
    while power := power // 2:
        rows[:power] *= rows[power : 2 * power]
    return rows[0]


@pytest.mark.parametrize("hw", CHIPS)
def test_tiles_are_combined_in_the_vendors_order(hw):
    x = np.random.default_rng(0).uniform(0.9, 1.1, (90, 64)).astype(np.float32)
    result = run("reduce_prod", x, axes=0, cores=1, ub_bytes=SMALL_UB, hw=hw)
    assert result.tiling["tiling"]["factorRTotalCnt"] == 6
    tiles = np.split(x, 6)
    leaves = [halve(each) for each in (tiles[0] * tiles[4], tiles[1] * tiles[5], *tiles[2:4])]
    assert np.array_equal(result.outputs[0], (leaves[0] * leaves[1]) * (leaves[2] * leaves[3]))


def test_a_row_is_combined_in_the_vendors_order():
    x = np.random.default_rng(0).uniform(0.9, 1.1, (3, 1216)).astype(np.float32)
    registers = [halve(row.reshape(-1, 64)) for row in x]
    expected = [math.prod(math.prod(each.reshape(8, 8))) for each in registers]
    assert run("reduce_prod", x, axes=1, cores=1).outputs[0].tolist() == expected


@pytest.mark.parametrize("hw", CHIPS)
@pytest.mark.parametrize(
    ("kernel", "dtype", "value"),
    [
        ("reduce_prod", "float16", 1),
        ("reduce_prod", "bool", True),
        ("reduce_sum", "int64", 0),
        ("reduce_mean", "float32", np.nan),
        ("reduce_max", "float32", -np.inf),
        ("reduce_max", "bool", False),
        ("reduce_min", "uint8", 255),
        ("reduce_min", "bool", True),
    ],
)
def test_empty_tensors(kernel, dtype, value, hw):
    (output,) = run(kernel, shapes=[(3, 0, 101)], dtype=dtype, axes=1, hw=hw, cores=2).outputs
    np.testing.assert_array_equal(output, np.full((3, 101), value, dtype))
    assert run(kernel, shapes=[(0, 4)], dtype=dtype, axes=1, hw=hw, cores=2).outputs[0].size == 0


@pytest.mark.parametrize(
    ("shape", "axes", "keepdims", "expected"),
    [
        ((2, 3, 4), None, False, ()),
        ((2, 3, 4), None, True, (1, 1, 1)),
        ((2, 3, 4), (-1, 0), True, (1, 3, 1)),
        ((2, 3, 4), np.array([1]), False, (2, 4)),
        ((2, 3, 4), (), False, (2, 3, 4)),
        ((), -1, True, ()),
    ],
)
def test_output_shapes(shape, axes, keepdims, expected):
    result = run("reduce_mean", shapes=[shape], axes=axes, keepdims=keepdims)
    assert result.outputs[0].shape == expected


@pytest.mark.parametrize(
    ("kernel", "knobs", "message"),
    [
        ("reduce_prod", {"axes": 2}, r"axis 2 is out of range for shape \(4, 5\)"),
        ("reduce_prod", {"axes": (1, -1)}, "axis 1 is repeated, as 1 and -1"),
        ("reduce_prod", {"axes": (0, 1.0)}, "1.0 is not one"),
        ("reduce_prod", {"axes": "all"}, "'all' is not one"),
        ("reduce_prod", {"keepdims": "yes"}, "keepdims must be True or False"),
        ("reduce_prod", {"shapes": [(2,) * 9]}, "up to 8 axes, not 9"),
        ("reduce_prod", {"dtype": "complex64"}, "not complex64"),
        ("reduce_sum", {"dtype": "bool"}, "not bool"),
        ("reduce_mean", {"dtype": "int32"}, "not int32"),
    ],
)
def test_refusals(kernel, knobs, message):
    with pytest.raises(perfmodel.Error, match=message):
        perfmodel.run(kernel, **{"shapes": [(4, 5)]} | knobs)


@pytest.mark.parametrize("hw", CHIPS)
def test_values_do_not_change_the_time(hw):
    knobs = {"shapes": [(7, 3, 900)], "axes": (0, 2), "hw": hw, "cores": 4, "ub_bytes": 49152}
    timed = perfmodel.run("reduce_prod", timing_only=True, **knobs)
    assert timed.time_us == run("reduce_prod", **knobs).time_us


@pytest.mark.parametrize(("shape", "axes"), [((4096, 1000), 1), ((600_000,), None)])
def test_the_fast_engine_skips_tiles(shape, axes):
    knobs = {"shapes": [shape], "axes": axes, "cores": 1, "timing_only": True}
    knobs["ub_bytes"] = None if axes else SMALL_UB
    fast, exact = (perfmodel.run("reduce_sum", engine=each, **knobs) for each in ("fast", "exact"))
    [block] = fast.simulation.program.blocks
    assert sum(len(part.rows) for part in block.parts) < block.length / 2
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("kernel", ["reduce_prod", "reduce_sum"])
def test_the_check_notices_one_missing_term(kernel, dtype):
    real = find(kernel)

    def without_the_last(x, *, axes, keepdims):
        return real.reference(x[:, :-1], axes=axes, keepdims=keepdims)

    altered = dataclasses.replace(real, reference=without_the_last)
    assert not perfmodel.run(altered, shapes=[(2, 5000)], dtype=dtype, axes=1).correct
